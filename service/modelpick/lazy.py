"""An attribute that is computed on first use."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class lazy(Generic[Value]):
    """Python 3.11's `cached_property` has one lock for all instances, so a paused request would block the others."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type) -> Value:
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
