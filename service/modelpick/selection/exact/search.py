"""Exact search by branch and bound, for any family.

No model fits better than one that holds all its terms, which bounds every branch. Each task
does a few milliseconds of work and leaves others.
"""

import math
import threading
import time
from dataclasses import dataclass

import numpy as np

from modelpick.arrays import Mask
from modelpick.budget import BUDGET, checkpoint
from modelpick.criteria.ordering import undefined_criterion
from modelpick.errors import OutOfTime
from modelpick.selection.exact.leaderboard import Leaderboard
from modelpick.selection.exact.likelihood_branch import likelihood_root
from modelpick.selection.exact.linear_branch import linear_root
from modelpick.selection.exact.seeding import seed, tabu_search
from modelpick.selection.exact.small_search import small_search
from modelpick.selection.exact.task import Task
from modelpick.selection.scoring.likelihood import LikelihoodScorer
from modelpick.selection.scoring.linear import LinearScorer
from modelpick.selection.scoring.scorer import Scorer
from modelpick.selection.space import Space

_WAIT_S = 0.01  # for another thread's work, between checkpoints
_MOST_LISTED, _QUICK_LISTING = 2048, 2e-3  # candidates and seconds; up to these, a search saves nothing
_HARD_AFTER_S, _TABU_S = 0.25, 0.03  # a search that lasts so long repays so much for better models to prune by
_HALVINGS = 60
_DOUBLINGS = 50  # a gap beyond these is no bound


@dataclass(frozen=True)
class Outcome:
    exact: bool
    gap: float
    """How much better than the best model found any other could be."""


def _root(board: Leaderboard, space: Space) -> Task:
    """The task of searching the whole space."""
    if isinstance(board.scorer, LinearScorer):
        return linear_root(board.scorer, space)
    assert isinstance(board.scorer, LikelihoodScorer)
    return likelihood_root(board.scorer, space)


class Search:
    def __init__(self, board: Leaderboard) -> None:
        self.board = board
        self.waiting: list[Task] = []
        self.busy = 0
        self.interrupted = False
        self.changed = threading.Condition()
        self.threads = BUDGET.get().cores if board.scorer.threaded else 1

    def run(self, space: Space, share_of_time: float = 1.0, start: Mask | None = None) -> Outcome:
        """`start` is a good candidate, if one is known."""
        self.board.offer(space.smallest() if start is None else start[None])
        root = _root(self.board, space)
        self.waiting.append(root)
        try:
            with BUDGET.get().share_of_time(share_of_time):
                if start is None:
                    seed(self.board, space)
                if self.board.scorer.context.least_squares and not self.board.criterion.needs_rows:
                    self._work(time.monotonic() + _HARD_AFTER_S)
                    if self.waiting and self.board.standings.losses.size:
                        tabu_search(self.board, space, _TABU_S)
                self._work()
        except OutOfTime:
            if not self.board.standings.losses.size:
                raise
            return Outcome(not self.waiting, self._gap(float(root.unvisited()[0].min())))
        return Outcome(True, 0.0)

    def _work(self, until: float = math.inf) -> None:
        def step() -> bool:
            return time.monotonic() < until and self._step()

        if self.board.scorer.threaded and self.waiting:
            BUDGET.get().share(step)
        while step():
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


def best_subset(scorer: Scorer, space: Space, likely: Mask | None = None) -> Mask:
    """The best candidate alone, for callers that search many times. A `likely` one saves looking for a start."""
    found = small_search(scorer, space, likely) if likely is not None and isinstance(scorer, LinearScorer) else None
    if found is not None:
        return found
    board = Leaderboard(scorer, scorer.criterion, space, top=1, per_size=0)
    masks = space.listed(_MOST_LISTED) if space.count_at_most() <= _MOST_LISTED else None
    if masks is not None and scorer.cost(masks, scorer.criterion.needs_rows) <= _QUICK_LISTING:
        board.offer(masks)
    elif not Search(board).run(space, start=likely).exact:
        raise OutOfTime
    if not board.standings.losses.size:
        raise undefined_criterion(scorer.criterion_name, scorer.context, "every candidate")
    best: Mask = board.standings.masks[0]
    return best
