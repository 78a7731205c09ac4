"""The error response (RFC 9457)."""

from typing import Any

from pydantic import BaseModel

MEDIA_TYPE = "application/problem+json"


class ProblemError(BaseModel, use_attribute_docstrings=True):
    """One fault in a request."""

    pointer: str
    """A JSON Pointer to the field at fault; empty for the request as a whole."""
    detail: str
    """What is wrong there."""


class Problem(BaseModel, use_attribute_docstrings=True):
    """Why a request was refused."""

    type: str = "about:blank"
    """Always `about:blank`: the status says what kind of problem it is."""
    title: str
    """The status's name."""
    status: int
    """The HTTP status."""
    detail: str
    """The cause, with the field or column."""
    errors: list[ProblemError]
    """The first few faults."""


def problem_responses(descriptions: dict[int, str]) -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": description, "content": content} for status, description in descriptions.items()}


PROBLEM_RESPONSES = problem_responses(
    {
        400: "The body is not valid JSON, gzip or multipart, or has a key twice in one object.",
        401: "The deployment requires an API key.",
        408: "The body did not arrive in time.",
        413: "The body is too large.",
        415: "The body or a file is in a format that the service does not read.",
        422: "The request is invalid or unanswerable.",
        503: "The service is full. Try again after `Retry-After` seconds.",
    }
)
