"""The route class of every computation.

An endpoint is a plain function from a request model to a result. FastAPI documents it from that signature, but this
class reads, validates, runs and encodes it, within the limits and off the event loop.
"""

import time
from collections.abc import Callable, Coroutine
from io import BytesIO
from typing import Any, get_type_hints

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from modelpick.server.body import parse_json, query_fields, read_body
from modelpick.server.problems import response_for
from modelpick.server.runtime.job import Job
from modelpick.server.runtime.pool import SMALL_BODY_BYTES, Pool
from modelpick.server.schemas.problem import PROBLEM_RESPONSES
from modelpick.server.schemas.results import encoder_for


class ComputeRoute(APIRoute):
    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        hints = get_type_hints(endpoint)
        result = hints.pop("return")
        (self._schema,) = hints.values()
        self._encode = None if issubclass(result, Response) else encoder_for(result)
        super().__init__(path, endpoint, **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self._handle

    async def _handle(self, request: Request) -> Response:
        arrival = time.monotonic()
        pool: Pool = request.app.state.pool
        try:
            with pool.admission() as reserve:
                body = await read_body(request, pool.settings, arrival, reserve)
                # Plots are never quick, and cannot be interrupted.
                small = body.tell() <= SMALL_BODY_BYTES and self._encode is not None
                return await pool.run(
                    lambda job: self._answer(request, body, pool, job), arrival, small, request.receive
                )
        except Exception as failure:
            return response_for(failure)

    def _answer(self, request: Request, body: BytesIO, pool: Pool, job: Job) -> Response:
        try:
            if request.method == "GET":
                arguments = self._schema.model_validate(query_fields(request, self._schema), strict=False)
            else:
                document = parse_json(body.getvalue(), pool.settings)
                if body.tell() > SMALL_BODY_BYTES:
                    body.close()
                arguments = self._schema.model_validate(document)
                del document
            job.set_time_limit(getattr(arguments, "time_limit_s", None))
            result = self.endpoint(arguments)
            return Response(self._encode(result), media_type="application/json") if self._encode else result
        except Exception as failure:
            return response_for(failure)


def compute_router(tag: str) -> APIRouter:
    return APIRouter(prefix="/v1", tags=[tag], route_class=ComputeRoute, responses=PROBLEM_RESPONSES)
