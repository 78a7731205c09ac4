"""Fixed effects that are absorbed: factors that stay codes, and whose coefficients are never reported."""

from collections.abc import Sequence

import numpy as np

from modelpick.arrays import Indices, Vector, inlined, kernel
from modelpick.budget import reserve_cells, scratch
from modelpick.data.groups import determines
from modelpick.data.sample import Sample
from modelpick.fitting.spaces.projection import Levels, Projection
from modelpick.lazy import lazy
from modelpick.numerics.columns import Codes
from modelpick.results import Notice

_NULL = 1e-6  # a singular value of what random effects of size 1 leave undetermined
_PROBING_CELLS = 1e8  # rows times probes
_LEVERAGE_PROBES = 16
_ESTIMATED_TIC = Notice(
    "estimated_tic",
    "The absorbed factors have so many levels that their share of tic is estimated. Its error is nearly the same in "
    "all models with these effects, so compare only those.",
)


@inlined
def _root(parents: Indices, level: int) -> int:
    while parents[level] != level:  # parents have lower numbers
        parents[level] = parents[parents[level]]
        level = parents[level]
    return level


@kernel
def _roots(codes: Codes, first: int, second: int, size: int) -> Indices:
    """For each level, the lowest that rows link it to."""
    parents = np.arange(size)
    for i in range(codes.shape[1]):
        a, b = _root(parents, int(codes[first, i])), _root(parents, int(codes[second, i]))
        parents[max(a, b)] = min(a, b)
    for level in range(size):
        parents[level] = parents[parents[level]]
    return parents


class Effects:
    def __init__(self, codes: Sequence[Indices], names: Sequence[str] = (), probes: int = 0) -> None:
        """Each factor's codes run from 0 without a gap."""
        ordered = sorted(
            ((int(level_codes.max()) + 1, level_codes) for level_codes in codes), key=lambda factor: -factor[0]
        )
        needed = [
            (count, level_codes)
            for place, (count, level_codes) in enumerate(ordered)
            if not any(determines(finer, level_codes) for _, finer in ordered[:place])
        ]
        self.names, self._all_codes = frozenset(names), codes
        self.codes = [level_codes for _, level_codes in needed]
        """The widest first, and without any that only groups the levels of another."""
        self.levels = Levels(self.codes, [count for count, _ in needed], probes)
        self._projection: Projection | None = None

    @classmethod
    def of(cls, sample: Sample, names: Sequence[str]) -> "Effects":
        reserve_cells(3 * len(names) * sample.rows, "the absorbed effects")
        # Under sampling weights tic is the only criterion, so an estimate of it is better than none.
        probes = _LEVERAGE_PROBES * (sample.weighting.kind == "sampling_weights")
        effects = cls([sample.groups(name)[0] for name in sorted(names)], names, probes)
        if probes and not effects.under(sample.weighting.metric).direct:
            sample.warnings.append(_ESTIMATED_TIC)
        return effects

    def under(self, weights: Vector) -> Projection:
        """The last is kept, since models with the same effects all ask for it."""
        if (known := self._projection) is None or known.weights is not weights:
            known = self._projection = Projection(self.levels, weights)
        return known

    def _components(self, a: int, b: int) -> Indices:
        """For each level of two factors, which of the sets that rows connect it lies in."""
        edges, codes = self.levels.edges, self.levels.codes
        roots = _roots(codes, a, b, self.levels.size)[edges[b] : edges[b + 1]]
        return np.unique(roots, return_inverse=True)[1]

    @lazy
    def _rank(self) -> tuple[int, bool]:
        """And whether it is exact, and not just an upper bound."""
        if len(self.codes) == 1:
            return self.levels.size, True
        of_two = self.levels.edges[2] - int(self._components(0, 1).max()) - 1
        if len(self.codes) == 2:
            return of_two, True
        # The third factor's effects are lost where they are constant on the sets that it forms with either other.
        lost = Effects([self._components(0, 2), self._components(1, 2)])
        further, exact = self._lost_to_both(lost)
        return of_two + lost.codes[0].size - lost.rank - further, exact

    def _lost_to_both(self, lost: "Effects") -> tuple[int, bool]:
        """Further dependencies, as of age, period and cohort: what least squares fails to recover of random effects."""
        levels, count, random = self.levels, lost.codes[0].size, np.random.default_rng(0)
        ones, fitted, missed = np.ones(self.codes[0].size), np.empty(self.codes[0].size), np.empty((0, count))
        with scratch():
            projection, zeros = Projection(levels, ones), np.zeros(ones.size)
            for _ in range(count):
                effects = random.normal(size=(min(max(len(missed), 2), 32), levels.size))
                sums = np.empty(effects.shape)
                for drawn, into in zip(effects, sums, strict=True):
                    levels.subtract(drawn, zeros, fitted)
                    into[:] = levels.sums(ones, fitted)
                errors = (effects + projection.solve(sums, ones.size))[:, -count:]
                missed = np.vstack([missed, lost.under(ones[:count]).partial_out(list(errors))[0]])
                found = int(np.linalg.matrix_rank(missed, _NULL * count**0.5))
                if found < len(missed) or len(missed) * max(ones.size, count * len(missed) / 10) > _PROBING_CELLS:
                    break
        return found, found < len(missed)

    @property
    def rank(self) -> int:
        return self._rank[0]

    def rank_beside(self, clusters: Sequence[Indices]) -> int:
        """Factors that are nested in a kind of cluster count as one constant."""
        nested = [factor for factor in self._all_codes if any(determines(factor, cluster) for cluster in clusters)]
        if len(nested) == len(self._all_codes):
            return 1
        of_nested = 1 if not nested else int(nested[0].max()) + 1 if len(nested) == 1 else Effects(nested).rank
        return self.rank - of_nested + 1

    def extend(self, values: Vector, weights: Vector, new_codes: Sequence[Indices]) -> Vector:
        """A sum of effects, from its values in the rows that have a weight, at new rows; -inf at a level with none.

        `new_codes` go by the sorted names. The sum is NaN at a code of -1, and at levels that no rows link.
        """
        order = sorted(range(len(new_codes)), key=lambda place: -int(self._all_codes[place].max()))
        codes = [self._all_codes[place] for place in order]
        levels, ones = Levels(codes, [int(factor.max()) + 1 for factor in codes]), np.ones(weights.size)
        probe, probed = np.random.default_rng(0).normal(size=levels.size), np.empty(weights.size)
        levels.subtract(-probe, 0 * ones, probed)
        unit = float(abs(values).max(where=weights > 0, initial=0)) or 1.0
        sums = np.array([levels.sums(weights, vector) for vector in (values / unit, probed)])
        effects, recovered = Projection(levels, weights).solve(sums, float(weights.sum()))
        new = np.array([new_codes[place] for place in order])
        at = new + np.array(levels.edges[:-1])[:, None]
        extended = np.where(abs((probe - recovered)[at].sum(axis=0)) < _NULL, unit * effects[at].sum(axis=0), np.nan)
        extended[(levels.sums(weights, ones)[at] == 0).any(axis=0)] = -np.inf
        return np.where((new >= 0).all(axis=0), extended, np.nan)

    def notices(self) -> list[Notice]:
        detail = "The three absorbed factors have too many dependencies to count, so n_parameters is an upper bound."
        return [] if self._rank[1] else [Notice("absorbed_rank", detail)]
