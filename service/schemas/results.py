"""Compute's frozen results are the response bodies: their field docstrings describe them, and pydantic encodes them."""

from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any, get_args, get_type_hints

from pydantic import ConfigDict, TypeAdapter, with_config
from pydantic_core import from_json

_CONFIG = ConfigDict(use_attribute_docstrings=True, ser_json_inf_nan="constants")


def _configure(hint: Any) -> None:
    if isinstance(hint, type) and is_dataclass(hint):
        with_config(_CONFIG)(hint)
        inner = tuple(get_type_hints(hint).values())
    else:
        inner = get_args(hint)
    for part in inner:
        _configure(part)


def encoder_for(result_type: type) -> Callable[[Any], bytes]:
    _configure(result_type)
    adapter: TypeAdapter[Any] = TypeAdapter(result_type)

    def encode(result: Any) -> bytes:
        body = adapter.dump_json(result, warnings="error")
        if b"NaN" in body or b"Infinity" in body:  # which may only be a name, so look closer
            try:
                from_json(body, allow_inf_nan=False)
            except ValueError:
                raise OverflowError from None
        return body

    return encode
