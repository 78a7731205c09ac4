"""The time, cores and memory that the current computation may use."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class Budget:
    """One core and no deadline. The runtime supplies a subclass that schedules and interrupts."""

    max_design_columns = 2_000
    max_design_cells = 50_000_000
    cores = 1

    def checkpoint(self) -> None:
        """Raise if the work must stop; wait if it must yield. Long loops call this every few milliseconds."""

    def allow_wrap_up(self) -> None:
        """Give work that has run out of time a moment to report what it found."""

    def share_of_time(self, share: float) -> AbstractContextManager[None]:
        """Within this context, time runs out after that share of what is left."""
        return nullcontext()

    def share(self, step: Callable[[], bool]) -> None:
        """Call `step`, here and on any spare cores, until it returns False."""
        while step():
            self.checkpoint()


BUDGET: ContextVar[Budget] = ContextVar("budget", default=Budget())  # noqa: B039 - it has no state


def checkpoint() -> None:
    BUDGET.get().checkpoint()


def map_shared(function: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """`map` over spare cores. The first item to fail is the one reported, however the threads ran."""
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

    BUDGET.get().share(step)
    if failures:
        raise failures[min(failures)]
    return [outcomes[index] for index in range(len(items))]
