"""JSON logs, one object per line. They never hold anything from a request's path, query or body."""

import logging
import traceback
from contextvars import ContextVar
from typing import Any

LOGGER = logging.getLogger("modelpick")
REQUEST_ID: ContextVar[str] = ContextVar("request_id", default="")


def configuration(level: str) -> dict[str, Any]:
    formatter = {
        "()": "pythonjsonlogger.json.JsonFormatter",
        "fmt": "{levelname}{message}",
        "style": "{",
        "rename_fields": {"levelname": "level"},
        "reserved_attrs": [*vars(logging.makeLogRecord({})), "message", "color_message"],
        "timestamp": True,
    }
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"json": formatter},
        "handlers": {"stdout": {"class": "logging.StreamHandler", "formatter": "json", "stream": "ext://sys.stdout"}},
        "root": {"handlers": ["stdout"], "level": "WARNING"},
        "loggers": {"modelpick": {"level": level.upper()}, "uvicorn.error": {"level": level.upper()}},
    }


def log_failure(failure: BaseException) -> None:
    """The type and the frames only, since an exception's message may quote the data."""
    frames = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in traceback.extract_tb(failure.__traceback__)]
    LOGGER.error(
        "failure", extra={"request_id": REQUEST_ID.get(), "exception": type(failure).__name__, "frames": frames}
    )
