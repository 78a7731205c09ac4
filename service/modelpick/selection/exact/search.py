"""Exact search by branch and bound, for any family.

No model fits better than one that holds all its terms, which bounds every branch. The scorer supplies the first task,
and each task does a few milliseconds of work and leaves others.
"""

import math
import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from modelpick.arrays import Vector
from modelpick.budget import BUDGET, checkpoint
from modelpick.errors import OutOfTime
from modelpick.selection.exact.leaderboard import Leaderboard
from modelpick.selection.exact.seeding import seed
from modelpick.selection.space import Space

_WAIT_S = 0.01  # for another thread's work, between checkpoints
_HALVINGS = 60
_DOUBLINGS = 50  # a gap beyond these is no bound


class Task(Protocol):
    def advance(self, board: Leaderboard, idle_threads: bool) -> list["Task"]:
        """Offer what it finds, and return what is left, the next to be done last."""

    def unvisited(self) -> tuple[Vector, Vector]:
        """Lower bounds on the misfit and k of each group of models that is left."""


@dataclass(frozen=True)
class Branch(ABC):
    """A part of the space that is yet to be divided."""

    space: Space
    misfit: float
    """No model of the branch has a smaller RSS, or for other families deviance."""
    k: float
    """Nor fewer parameters."""

    @abstractmethod
    def divide(self, board: Leaderboard) -> list[Task]: ...

    def advance(self, board: Leaderboard, idle_threads: bool) -> list[Task]:
        checkpoint()
        if self._hopeless(board):
            return []
        if not self.space.free.any():
            board.offer(self.space.fixed[None])
            return []
        return self.divide(board)

    def _hopeless(self, board: Leaderboard) -> bool:
        size, free = int(self.space.fixed.sum()), int(self.space.free.sum())
        cutoffs = board.standings.cutoffs[size : size + free + 1]
        if np.isnan(cutoffs).all():
            return True
        ks = self.k + np.arange(board.parameters[self.space.free].sum() + 1)
        return bool(self.misfit > board.limits(np.nanmax(cutoffs, keepdims=True), ks)[0, 0])

    def unvisited(self) -> tuple[Vector, Vector]:
        return np.array([self.misfit]), np.array([self.k])


@dataclass(frozen=True)
class Outcome:
    exact: bool
    gap: float
    """How much better than the best model found any other could be."""


class Search:
    def __init__(self, board: Leaderboard) -> None:
        self.board = board
        self.waiting: list[Task] = []
        self.busy = 0
        self.interrupted = False
        self.changed = threading.Condition()
        self.threads = BUDGET.get().cores if board.scorer.threaded else 1

    def run(self, space: Space, share_of_time: float = 1.0) -> Outcome:
        self.board.offer(space.smallest())
        root = self.board.scorer.root(self.board, space)
        self.waiting.append(root)
        try:
            with BUDGET.get().share_of_time(share_of_time):
                seed(self.board, space)
                self._work()
        except OutOfTime:
            if not self.board.standings.losses.size:
                raise
            return Outcome(not self.waiting, self._gap(float(root.unvisited()[0].min())))
        return Outcome(True, 0.0)

    def _work(self) -> None:
        if self.board.scorer.threaded:
            BUDGET.get().share(self._step)
        while self._step():
            checkpoint()

    def _step(self) -> bool:
        with self.changed:
            if not self.waiting and self.busy:
                self.changed.wait(_WAIT_S)
            if self.interrupted:  # a task that was cut short may have lost its finds, so it only bounds the gap
                return False
            if not self.waiting:
                return self.busy > 0
            task = self.waiting.pop()
            self.busy += 1
            idle_threads = len(self.waiting) + self.busy <= self.threads
        successors = [task]
        try:
            successors = task.advance(self.board, idle_threads)
        except BaseException:
            self.interrupted = True
            raise
        finally:
            with self.changed:
                self.waiting += successors
                self.busy -= 1
                self.changed.notify_all()
        return True

    def _gap(self, least_misfit: float) -> float:
        """The least loss that an unvisited model could have is where the limits first admit one: bisect for it."""
        if not self.waiting:
            return 0.0
        misfits, least_k = (np.concatenate(part) for part in zip(*(t.unvisited() for t in self.waiting), strict=True))
        misfits, ks = np.maximum(misfits, least_misfit), np.arange(least_k.max() + self.board.parameters.sum() + 2)
        best = float(self.board.standings.losses[0])

        def possible(gap: float) -> bool:
            return bool((misfits <= self.board.limits(np.array([best - gap]), ks)[0, least_k.astype(np.int64)]).any())

        if not possible(0.0):
            return 0.0
        gaps = (abs(best) + 1) * 2.0 ** np.arange(_DOUBLINGS)
        low, high = 0.0, next((gap for gap in gaps if not possible(gap)), math.inf)
        for _ in range(_HALVINGS if high < math.inf else 0):
            middle = (low + high) / 2
            low, high = (middle, high) if possible(middle) else (low, middle)
        return float(high)
