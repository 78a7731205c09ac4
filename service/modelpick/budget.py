"""The time, cores and memory that the current computation may use."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

from modelpick.errors import Refusal

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class NoRoom(Exception):
    """The service cannot take this request now. Like `TooLarge` it is no `Refusal`, since no model is at fault."""

    def __init__(self, detail: str, code: str) -> None:
        super().__init__(detail)
        self.code = code


class TooLarge(Exception):
    """The request needs more memory than it could ever get."""


class Budget:
    """One core and no deadline. The runtime supplies a subclass that schedules and interrupts."""

    max_design_columns = 2_000
    max_design_cells = 50_000_000
    max_models = 1_000
    max_top = 10_000
    max_points = 10_000
    cores = 1

    def checkpoint(self) -> None:
        """Raise if the work must stop; wait if it must yield. Long loops call this every few milliseconds."""

    def reserve(self, size: int, what: str) -> None:
        """Claim bytes for the rest of the request before spending them. `what` names them in a refusal."""

    def spare_cells(self) -> float:
        """How many more this request could ever claim."""
        return math.inf

    def scratch(self) -> AbstractContextManager[None]:
        """What is reserved within this context is given back at its end."""
        return nullcontext()

    def allow_overtime(self) -> None:
        """Give a moment past the time limit to work that answers with what it has found by then."""

    def share_of_time(self, share: float) -> AbstractContextManager[None]:
        """Within this context, time runs out after that share of what is left, overtime aside."""
        return nullcontext()

    def share(self, step: Callable[[], bool], at_once: bool = False) -> None:
        """Call `step` until it returns False: here, and `at_once` or after a few milliseconds on spare cores."""
        while step():
            self.checkpoint()


BUDGET: ContextVar[Budget] = ContextVar("budget", default=Budget())  # noqa: B039 - it has no state


def checkpoint() -> None:
    BUDGET.get().checkpoint()


def reserve_cells(cells: float, what: str) -> None:
    BUDGET.get().reserve(8 * int(cells), what)


def scratch() -> AbstractContextManager[None]:
    return BUDGET.get().scratch()


def check_points(count: int, *path: str) -> None:
    if count > (limit := BUDGET.get().max_points):
        raise Refusal(f"The request asks for {count} points; the limit is {limit}.", *path)


def map_shared(function: Callable[[Item], Outcome], items: Sequence[Item], rows: float = math.inf) -> list[Outcome]:
    """`map` over spare cores. The first item to fail is the one reported, however the threads ran."""
    if rows <= 20_000:  # on small tables, threads only fight over the interpreter
        return list(map(function, items))
    outcomes: dict[int, Outcome] = {}
    failures: dict[int, Exception] = {}
    indices = iter(range(len(items)))

    def step() -> bool:
        index = None if failures else next(indices, None)
        if index is None:
            return False
        try:
            outcomes[index] = function(items[index])
        except Exception as failure:
            failures[index] = failure
        return True

    try:
        BUDGET.get().share(step, at_once=True)
        if failures:
            raise failures[min(failures)]
        return [outcomes[index] for index in range(len(items))]
    finally:
        failures.clear()  # their tracebacks lead back here, and that cycle would keep the request's arrays
