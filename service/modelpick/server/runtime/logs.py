"""JSON logs, one object per line. They never hold anything from a request's path, query or body."""

import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from pydantic_core import to_json

LOGGER = logging.getLogger("modelpick")
START = logging.getLogger("modelpick.start")  # its line is written at every level
REQUEST_LINE: ContextVar[dict[str, Any]] = ContextVar("request_line")


class JsonLines(logging.Formatter):
    """A record's level, time and message, and any `fields` in its extra."""

    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC)
        line = {"timestamp": moment, "level": record.levelname, "message": record.getMessage()}
        if record.exc_info and record.exc_info[1]:
            line |= _describe(record.exc_info[1])
        return to_json(line | getattr(record, "fields", {})).decode()


def _describe(failure: BaseException) -> dict[str, Any]:
    """The type and the frames only, since an exception's message may quote the data."""
    frames = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in traceback.extract_tb(failure.__traceback__)]
    return {"exception": type(failure).__name__, "frames": frames}


def configuration(level: str) -> dict[str, Any]:
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"json": {"()": f"{__name__}.JsonLines"}},
        "handlers": {"stdout": {"class": "logging.StreamHandler", "formatter": "json", "stream": "ext://sys.stdout"}},
        "root": {"handlers": ["stdout"], "level": "WARNING"},
        "loggers": {name: {"level": level.upper()} for name in (LOGGER.name, "uvicorn.error")}
        | {START.name: {"level": "INFO"}},
    }


def log_failure(failure: BaseException) -> None:
    LOGGER.error("failure", exc_info=failure, extra={"fields": {"request_id": REQUEST_LINE.get({}).get("request_id")}})


def add_to_request_line(**fields: str) -> None:
    REQUEST_LINE.get({}).update(fields)


def log_request(fields: dict[str, Any], routine: bool) -> None:
    level = logging.DEBUG if routine else logging.INFO
    if LOGGER.isEnabledFor(level):  # `LOGGER.log` would first search the stack for its caller
        LOGGER.handle(LOGGER.makeRecord(LOGGER.name, level, "", 0, "request", (), None, extra={"fields": fields}))
