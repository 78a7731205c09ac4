"""Why a computation gives no answer."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

Path = tuple[str | int, ...]

# The fields that belong to a request as a whole, and not to one of its models.
_SHARED_FIELDS = {
    (name,) for name in ("data", "new_data", "weights", "precision_weights", "sampling_weights", "clusters")
}


class Refusal(Exception):
    """The input is invalid or unanswerable. `path` leads to the part of the input at fault."""

    def __init__(self, detail: str, *path: str | int) -> None:
        super().__init__(detail)
        self.detail = detail
        self.path: Path = path


class OutOfTime(Refusal):
    def __init__(self) -> None:
        super().__init__(
            "The work did not finish within the time limit. Raise time_limit_s or send less.", "time_limit_s"
        )


@contextmanager
def about(subject: str, *prefix: str | int) -> Iterator[None]:
    """Say which of several models or tables a refusal is about."""
    try:
        yield
    except OutOfTime:
        raise
    except Refusal as refusal:
        path = refusal.path if refusal.path[:1] in _SHARED_FIELDS else prefix + refusal.path
        raise Refusal(f"{subject}: {refusal.detail}" if subject else refusal.detail, *path) from None


def quote(text: object) -> str:
    """A user's text for a message, cut short."""
    shown = str(text)
    return f"'{shown[:60]}...'" if len(shown) > 60 else f"'{shown}'"


def quote_all(texts: Iterable[object]) -> str:
    shown = [quote(text) for text in islice(texts, 9)]
    return ", ".join(shown[:8]) + (" and more" if len(shown) > 8 else "")
