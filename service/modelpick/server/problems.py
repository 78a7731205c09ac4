"""Every failure as an RFC 9457 problem: short, naming the cause, and never echoing the body."""

import traceback
from collections.abc import Iterable, Mapping, Sequence
from http import HTTPStatus

import numpy as np
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from modelpick.budget import NoRoom, TooLarge
from modelpick.errors import Refusal
from modelpick.server.runtime.job import Abandoned
from modelpick.server.runtime.logs import log_failure
from modelpick.server.schemas.problem import MEDIA_TYPE, Problem, ProblemError

_MAX_ERRORS = 6
_MAX_DETAIL = 700
_HUNG_UP = 499  # nginx's code; it only ever reaches the log


def _steps(path: Iterable[str | int]) -> list[str]:
    return [str(step)[:60] for step in path][:6]


def _pointer(path: Iterable[str | int]) -> str:
    return "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in _steps(path))


def problem(
    status: int, detail: str, errors: Sequence[ProblemError] = (), headers: Mapping[str, str] | None = None
) -> Response:
    detail = detail[:_MAX_DETAIL]
    errors = errors or [ProblemError(pointer="", detail=detail)]
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, errors=list(errors))
    return Response(body.model_dump_json(), status, headers, MEDIA_TYPE)


def _invalid(failure: ValidationError) -> Response:
    found = failure.errors(include_url=False, include_input=False, include_context=False)
    # A misspelt field also shows as a missing one, and the misspelling is the cause.
    found = sorted(found, key=lambda error: error["type"] != "extra_forbidden")[:_MAX_ERRORS]
    errors = []
    for error in found:
        message = "Unknown field" if error["type"] == "extra_forbidden" else error["msg"].removeprefix("Value error, ")
        message = message.replace("a valid dictionary or instance of", "a JSON object:").replace(
            "an instance of list", "a valid list"
        )
        where = ".".join(_steps(error["loc"])) or "The request"
        errors.append(ProblemError(pointer=_pointer(error["loc"]), detail=f"{where}: {message.rstrip('.')}."[:400]))
    return problem(422, " ".join(error.detail for error in errors[:3]), errors)


def response_for(failure: Exception) -> Response:
    try:
        match failure:
            case Refusal():
                error = ProblemError(pointer=_pointer(failure.path), detail=failure.detail[:_MAX_DETAIL])
                return problem(422, failure.detail, [error])
            case TooLarge():
                return problem(422, str(failure))
            case ValidationError():
                return _invalid(failure)
            case HTTPException():
                return problem(failure.status_code, failure.detail, headers=failure.headers)
            case NoRoom() | MemoryError():
                detail = str(failure) if isinstance(failure, NoRoom) else "The service is short of memory."
                return problem(503, f"{detail} Try again shortly.", headers={"Retry-After": "2"})
            case Abandoned() | ClientDisconnect():
                return Response(status_code=_HUNG_UP)
            case ArithmeticError() | np.linalg.LinAlgError():
                return problem(422, "The numbers are too extreme for double precision. Rescale the data.")
        log_failure(failure)
        return problem(500, "The service failed. Its log has the details under this request's X-Request-ID.")
    finally:
        traceback.clear_frames(failure.__traceback__)  # or they would hold the data until the next collection
