"""Exact search by branch and bound, for any family.

No model fits better than one that holds all its terms, which bounds every branch. A branch is split on one term, in
or out, until it is small enough to list or, for linear models, suits one of the two kernels.
"""

import math
import threading
from dataclasses import dataclass

import numpy as np

from modelpick.arrays import Vector
from modelpick.budget import BUDGET
from modelpick.errors import OutOfTime
from modelpick.fitting.fit import Fit
from modelpick.selection.exact.add_tree import AddTask
from modelpick.selection.exact.drop_task import MAX_COLUMNS, DropTask
from modelpick.selection.exact.leaderboard import Leaderboard
from modelpick.selection.exact.seeding import seed
from modelpick.selection.scorer import LikelihoodScorer, LinearScorer
from modelpick.selection.space import Space

_LISTED_CELLS = 3_000_000  # masks times terms, in one slice
_MOST_SCREENED = 10**9  # past this many sets, pruning is the better bet even for small models
_DEVIANCE_MARGIN = 1e-6  # for the fitter's tolerance


@dataclass(frozen=True)
class Branch:
    space: Space
    misfit: float
    """No model of the branch has a smaller RSS, or for other families deviance."""
    k: float
    """Nor fewer parameters."""
    fit: Fit | None = None
    """For other families: the latest fit above this branch."""
    fitted: bool = False
    """Whether that fit is of this branch's own largest model."""
    importance: Vector | None = None
    """Of each term in it."""

    def unvisited(self) -> tuple[Vector, Vector]:
        return np.array([self.misfit]), np.array([self.k])


Task = Branch | DropTask | AddTask


@dataclass(frozen=True)
class Outcome:
    exact: bool
    gap: float
    """How much better than the best model found any other could be."""


class Search:
    def __init__(self, scorer: LinearScorer | LikelihoodScorer, board: Leaderboard) -> None:
        self.scorer, self.board = scorer, board
        self.widths = np.diff(scorer.model.design.starts)
        self.waiting: list[Task] = []
        self.busy = 0
        self.interrupted = False
        self.changed = threading.Condition()
        self.threads = BUDGET.get().cores

    def run(self, space: Space) -> Outcome:
        self.board.offer(space.smallest())
        self.waiting.append(Branch(space, 0.0 if self.scorer.context.linear else -math.inf, 0.0))
        try:
            with BUDGET.get().share_of_time(1.0):
                self._search(space)
        except OutOfTime:
            if not self.board.standings.losses.size:
                raise
            return Outcome(not self.waiting, self._gap())
        return Outcome(True, 0.0)

    def _search(self, space: Space) -> None:
        if isinstance(self.scorer, LinearScorer):
            seed(self.board, space)
            BUDGET.get().share(self._step)
            return
        self._step()  # the full model's fit, which bounds all others even if time runs out
        seed(self.board, space)
        while self._step():  # on one thread, since warm starts would make the last digits depend on the order
            pass

    def _step(self) -> bool:
        with self.changed:
            if not self.waiting and self.busy:
                self.changed.wait(0.01)
            if self.interrupted:  # a task that was cut short may have lost its finds, so it only bounds the gap
                return False
            if not self.waiting:
                return self.busy > 0
            task = self.waiting.pop()
            self.busy += 1
        successors: list[Task] = [task]
        try:
            successors = self._divide(task) if isinstance(task, Branch) else self._advance(task)
        except BaseException:
            self.interrupted = True
            raise
        finally:
            with self.changed:
                self.waiting += successors
                self.busy -= 1
                self.changed.notify_all()
        return True

    def _advance(self, task: DropTask | AddTask) -> list[Task]:
        successors: list[Task] = []
        if isinstance(task, DropTask):
            task.advance(self.board)
        elif crowded := task.advance(self.board):
            successors.append(Branch(crowded, task.misfit, task.k[0]))
        if task.finished:
            return successors
        other = task.split() if len(self.waiting) + self.busy <= self.threads else None
        return [task, *successors] if other is None else [other, task, *successors]

    def _hopeless(self, branch: Branch) -> bool:
        space = branch.space
        size, free = int(space.fixed.sum()), int(space.free.sum())
        cutoffs = self.board.standings.cutoffs[size : size + free + 1]
        if np.isnan(cutoffs).all():
            return True
        ks = branch.k + np.arange(self.widths[space.free].sum() + 1)
        return bool(branch.misfit > self.board.limits(np.nanmax(cutoffs, keepdims=True), ks)[0, 0])

    def _divide(self, branch: Branch) -> list[Task]:
        BUDGET.get().checkpoint()
        if self._hopeless(branch):
            return []
        if not branch.space.free.any():
            self.board.offer(branch.space.fixed[None])
            return []
        if isinstance(self.scorer, LinearScorer):
            return self._divide_linear(self.scorer, branch)
        return self._divide_by_likelihood(self.scorer, branch)

    def _divide_linear(self, scorer: LinearScorer, branch: Branch) -> list[Task]:
        space, least_squares = branch.space, scorer.least_squares
        columns, room = int(self.widths[space.free].sum()), space.most - int(space.fixed.sum())
        term = int(np.where(space.free, self.widths, -1).argmax())  # the widest, which soonest lets a kernel take over
        too_wide = columns > min(MAX_COLUMNS, least_squares.context.n)
        if (too_wide or (room <= 5 and space.count_at_most() < _MOST_SCREENED)) and AddTask.suits(space, self.widths):
            if space.fewest <= space.fixed.sum():
                self.board.offer(space.fixed[None])
            return [AddTask.plant(least_squares, space, branch.misfit)]
        if room > 2 and not too_wide:
            planted = DropTask.plant(least_squares, space, self.board)
            if isinstance(planted, DropTask):
                return [] if planted.finished else [planted]
            term = planted
        size = least_squares.factor.coordinates.shape[1]
        capacity = _LISTED_CELLS // (space.free.size + size) if too_wide or room <= 2 else 256
        if space.count_at_most() <= capacity and (masks := space.listed(capacity)) is not None:
            self.board.offer(masks)
            return []
        k = least_squares.score(space.fixed[None]).k[0]
        misfit = branch.misfit
        if not too_wide:
            misfit = (1 - 1e-6) * least_squares.score((space.fixed | space.free)[None]).rss[0]
        return [Branch(space.without_term(term), misfit, k), Branch(space.with_term(term), misfit, k)]

    def _divide_by_likelihood(self, scorer: LikelihoodScorer, branch: Branch) -> list[Task]:
        space = branch.space
        if space.most - space.fixed.sum() <= 1 and (masks := space.listed(space.free.size + 1)) is not None:
            self.board.offer(masks)
            return []
        if branch.fit is not None and branch.fitted:
            importance = scorer.importance(branch.fit) if branch.importance is None else branch.importance
            term = int(np.where(space.free, importance, -1).argmax())
            inside = space.with_term(term)
            k = branch.fit.n_parameters - scorer.independent_columns(branch.fit)[inside.free].sum()
            return [
                Branch(space.without_term(term), branch.misfit, branch.k, branch.fit),
                Branch(inside, branch.misfit, max(k, branch.k), branch.fit, True, importance),
            ]
        largest = space.fixed | space.free
        fit = scorer.attempt(largest, branch.fit)
        if space.fewest <= largest.sum() <= space.most:
            self.board.offer(largest[None])
        misfit = -2 * fit.log_likelihood - _DEVIANCE_MARGIN if fit.peak.converged else branch.misfit
        return [Branch(space, misfit, branch.k, fit, fitted=True)]

    def _gap(self) -> float:
        """The least loss that an unvisited model could have is where the limits first admit one: bisect for it."""
        if not self.waiting:
            return 0.0
        misfits, least_k = (np.concatenate(part) for part in zip(*(t.unvisited() for t in self.waiting), strict=True))
        if isinstance(self.scorer, LinearScorer) and not self.scorer.least_squares.exact_fit:
            misfits = np.maximum(misfits, (1 - 1e-9) * self.scorer.context.full_rss)
        ks = np.arange(least_k.max() + self.widths.sum() + 2)
        best = float(self.board.standings.losses[0])

        def possible(gap: float) -> bool:
            return bool((misfits <= self.board.limits(np.array([best - gap]), ks)[0, least_k.astype(np.int64)]).any())

        low, high = 0.0, abs(best) + 1.0
        if not possible(low):
            return 0.0
        while possible(high):
            if high > 1e15 * (abs(best) + 1.0) or misfits.min() <= 0 < self.scorer.context.linear:
                return math.inf
            high *= 2
        for _ in range(60):
            middle = (low + high) / 2
            low, high = (middle, high) if possible(middle) else (low, middle)
        return high
