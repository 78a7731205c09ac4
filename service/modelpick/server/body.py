"""A request's body or query, read within the limits."""

import asyncio
import codecs
import time
from collections.abc import Callable
from io import BytesIO
from typing import Any, get_origin

import jiter
import numpy as np
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from modelpick.server.settings import Limits

_CONTAINER_COST = 5  # an array or object takes the memory of about this many numbers
_CHUNK = 1 << 18


def _too_large(detail: str) -> HTTPException:
    return HTTPException(413, detail)


async def read_body(request: Request, limits: Limits, arrival: float, reserve: Callable[[int], None]) -> BytesIO:
    body, size = BytesIO(), int(request.headers.get("content-length", 0))
    while size <= limits.max_body_bytes:
        # A stalled upload gets the default time limit; a slow one, the longest.
        patience = min(limits.default_time_limit_s, arrival + limits.max_time_limit_s - time.monotonic())
        try:
            async with asyncio.timeout(patience):
                message = await request.receive()
        except TimeoutError:
            raise HTTPException(
                408, "The body did not arrive within the time limit.", {"Connection": "close"}
            ) from None
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        body.write(message.get("body", b""))
        size = body.tell()
        reserve(size)
        if size <= limits.max_body_bytes and not message.get("more_body"):
            return body
    raise _too_large(f"The body is larger than the limit of {limits.max_body_bytes} bytes.")


def _count_values(body: bytes) -> int:
    """At least the number of values, counted from the punctuation before any of them is built."""
    count = 0
    for start in range(0, len(body), _CHUNK):
        text = np.frombuffer(body[start : start + _CHUNK], np.uint8)
        containers = np.count_nonzero(text | 0x20 == ord("{"))  # which takes in "["
        count += int(np.count_nonzero(text == ord(",")) + (_CONTAINER_COST - 1) * containers)
    return count


def parse_json(body: bytes, limits: Limits) -> Any:
    if 2 * len(body) > limits.max_body_values and _count_values(body) > limits.max_body_values:
        raise _too_large(f"The body holds more than the limit of {limits.max_body_values} values.")
    try:
        return jiter.from_json(body.removeprefix(codecs.BOM_UTF8), catch_duplicate_keys=True)
    except ValueError as error:
        raise HTTPException(400, f"The body is not JSON in UTF-8 with distinct keys: {str(error)[:200]}.") from None


def query_fields(request: Request, schema: type[BaseModel]) -> dict[str, Any]:
    """A field that is not a list stays one when it is repeated, and so is refused."""
    fields: dict[str, list[str]] = {}
    for name, value in request.query_params.multi_items():
        fields.setdefault(name, []).append(value)
    lists = {name for name, field in schema.model_fields.items() if get_origin(field.annotation) is list}
    return {name: values if name in lists or len(values) > 1 else values[0] for name, values in fields.items()}
