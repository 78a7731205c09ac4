"""The variance of a fit's whitened scores, over all its predictors, for one way to cut the rows into units."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector, kernel
from modelpick.budget import map_shared
from modelpick.data.dependence import gram_of
from modelpick.inference.hc2 import hc2
from modelpick.inference.jackknife import ClusterJackknife
from modelpick.inference.satterthwaite import Design, Units
from modelpick.inference.working import WorkingRegression
from modelpick.lazy import lazy
from modelpick.numerics.products import times

_RARE_EVENTS = 6  # where no more than this many are expected, the model's variance is the least


def quadratic_forms(matrix: Matrix | None, directions: Matrix) -> Vector:
    """c'Mc for each row c of `directions`. None stands for a matrix of zeros."""
    return np.zeros(len(directions)) if matrix is None else np.vecdot(times(directions, matrix), directions)


def _squared_lengths(directions: Matrix) -> Vector:
    return np.asarray(np.vecdot(directions, directions))


class LeaveOut(ABC):
    """A predictor is asked for nothing unless some direction touches it."""

    def __init__(self, maps: Sequence[Matrix]) -> None:
        """`maps` take each predictor's whitened scores to the fit's."""
        self._maps = maps

    @abstractmethod
    def _design(self, place: int) -> Design: ...

    @abstractmethod
    def _units(self, place: int) -> Units: ...

    @abstractmethod
    def _meat_along(self, parts: dict[int, Matrix], count: int) -> Vector:
        """The variances of the whitened scores along `count` directions."""

    def _parts(self, directions: Matrix) -> dict[int, Matrix]:
        """The directions within each predictor that they touch."""
        parts = [times(directions, to_fit) for to_fit in self._maps]
        return {place: part for place, part in enumerate(parts) if np.count_nonzero(part)}

    def variances(self, directions: Matrix) -> Matrix:
        """Two rows: the variances, rescaled to be unbiased under independent errors, and their shares that are seen."""
        parts = self._parts(directions)
        variances, designs = self._meat_along(parts, len(directions)), list(map(self._design, parts))
        if all(design.hidden is None and design.excess is None for design in designs):
            return np.array([variances, np.ones(variances.size)])
        total, hidden, excess = np.zeros((3, len(directions)))
        for part, design in zip(parts.values(), designs, strict=True):
            total += _squared_lengths(part)
            hidden += quadratic_forms(design.hidden, part)
            excess += quadratic_forms(design.excess, part if design.numeric is None else part @ design.numeric.T)
        seen = np.maximum(total - hidden, 0)
        return np.array([variances * total / np.maximum(seen + excess, 1e-9 * total), seen / total])

    def degrees_of_freedom(self, directions: Matrix) -> Vector:
        """The roots of the predictors' noises are added, as if their terms were perfectly correlated."""
        sums = np.zeros((2, len(directions)))
        for place, part in self._parts(directions).items():
            design = self._design(place)
            if design.numeric is None or design.dummy_noise is None:
                sums += self._units(place).moments(part)
            else:
                sums += self._units(place).moments(in_units := part @ design.numeric.T)
                sums[0] += _squared_lengths(part) - _squared_lengths(in_units)
                sums[1] += _squared_lengths(times(part, design.dummy_noise))
        return _df_from_moments(sums)


@kernel
def _df_from_moments(sums: Matrix) -> Vector:
    df = np.ones(sums.shape[1])
    for i in range(df.size):
        if sums[0, i] > sums[1, i] > 0:
            df[i] = (sums[0, i] / sums[1, i]) ** 2
    return df


class ByRows(LeaveOut):
    def __init__(self, regressions: Sequence[WorkingRegression], maps: Sequence[Matrix]) -> None:
        super().__init__(maps)
        self._regressions = regressions
        self._adjusted: dict[int, tuple[Vector, Design, Units]] = {}
        self._meats: dict[tuple[int, int], Matrix] = {}

    def _hc2(self, place: int) -> tuple[Vector, Design, Units]:
        if place not in self._adjusted:
            self._adjusted[place] = hc2(self._regressions[place])
        return self._adjusted[place]

    def _design(self, place: int) -> Design:
        return self._hc2(place)[1]

    def _units(self, place: int) -> Units:
        return self._hc2(place)[2]

    def _meat(self, a: int, b: int) -> Matrix:
        """The covariance of two predictors' whitened scores."""
        if (a, b) not in self._meats:
            first, second, weights = self._regressions[a], self._regressions[b], self._hc2(a)[0] * self._hc2(b)[0]
            if first.rows.weighted:
                weights *= first.rows.weighting.squares
            self._meats[a, b] = first.whitened.products(second.whitened, weights, 0)
        return self._meats[a, b]

    def _meat_along(self, parts: dict[int, Matrix], count: int) -> Vector:
        variances = np.zeros(count)
        for a, b in combinations_with_replacement(parts, 2):
            variances += np.vecdot(times(parts[a], self._meat(a, b)), parts[b] if a == b else 2 * parts[b])
        return variances

    @lazy
    def hides(self) -> bool:
        """Whether some rows' errors show in no residual. A further predictor that is constant has no such rows."""
        places = [place for place, one in enumerate(self._regressions) if not (place and one.constant)]
        return any(self._design(place).hidden is not None for place in places)

    def trace(self) -> float:
        """Takeuchi's, with the dispersion for each absorbed effect."""
        mean, of_meat = self._regressions[0], self._meat_along(dict(enumerate(self._maps)), len(self._maps[0])).sum()
        return float(of_meat) + (mean.absorbed_rank * mean.dispersion if mean.absorbed_rank else 0.0)

    def floored(self, variances: Vector, directions: Matrix) -> Vector:
        """A small group of rows may lack the rare large errors of a skewed response, and then has small residuals too.

        An estimate of skewness s rests on about 1/s^2 such errors. So its variance is at least 6 s^2 of the model's.
        """
        for place, regression in enumerate(self._regressions):
            if regression.predictor.binary or regression.constant:
                continue
            pooled, factor = regression.tails.mean_square, _RARE_EVENTS * regression.tails.skewness**2
            if (low := variances < pooled * min(factor * regression.column_leverages.max(initial=0), 1)).any():
                in_predictor = directions[low] @ self._maps[place]
                shares = np.minimum(factor * self._units(place).skewness(in_predictor) ** 2, 1)
                variances[low] = np.maximum(variances[low], pooled * shares * _squared_lengths(in_predictor).clip(0, 1))
        return variances


class ByClusters(LeaveOut):
    def __init__(self, regressions: Sequence[WorkingRegression], maps: Sequence[Matrix], codes: Indices) -> None:
        super().__init__(maps)
        self._rows, self._to_fit, count = regressions[0].rows, np.hstack(maps), int(codes.max()) + 1
        self._jackknives = map_shared(lambda one: ClusterJackknife(one, codes, count), regressions, codes.size)
        self._moves = self._joined([jackknife.moves for jackknife in self._jackknives])

    def _design(self, place: int) -> Design:
        return self._jackknives[place].design

    def _units(self, place: int) -> Units:
        return self._jackknives[place].units

    @lazy
    def _meat(self) -> Matrix:
        return gram_of(self._moves)

    def _meat_along(self, parts: dict[int, Matrix], count: int) -> Vector:
        joined = np.hstack([parts.get(place, np.zeros((count, one.shape[1]))) for place, one in enumerate(self._maps)])
        scores, clusters = self._moves.shape
        if clusters < scores:
            return _squared_lengths(times(joined, self._moves))
        return quadratic_forms(self._meat, joined)

    def _joined(self, sums: list[Matrix]) -> Matrix:
        self._rows.centre_in_strata(joined := np.vstack(sums))
        return joined

    def trace(self) -> float:
        """Takeuchi's, from each cluster's score times its move: to first order, what it loses by being left out."""
        scores = self._joined([jackknife.scores for jackknife in self._jackknives])
        seen = float(np.trace(np.linalg.multi_dot([self._to_fit, scores, self._moves.T, self._to_fit.T])))
        return seen + sum(jackknife.unseen_trace() for jackknife in self._jackknives)
