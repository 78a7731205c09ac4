"""How the rows count in a variance: their weights, strata, and the clusters or order in time that tie them together."""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import starmap
from typing import Self

import numpy as np
from pydantic import model_validator

from modelpick.arrays import Indices, Matrix, Vector, kernel
from modelpick.budget import reserve_cells
from modelpick.data.groups import crossed, dense_codes, determines
from modelpick.data.weights import Weights
from modelpick.errors import Refusal
from modelpick.lazy import lazy
from modelpick.numerics.factorise import RowValues, row_blocks, weighted_products
from modelpick.options import Count, Schema
from modelpick.results import Notice

_FEW_CLUSTERS = 30
_STAGGERS = 4
_FITTED = 1e-6  # a sum of residuals, as a share of the sum of their sizes
_LONGEST_REPEATED = 1_000_000
_BLOCK_CELLS = 100_000
_MOST_AUTOCORRELATION = 0.97
_BANDWIDTH = 0.785  # Lazarus, Lewis, Stock and Watson's 1.3 sqrt(n), which is for an autocorrelation of 0.7


class SerialOptions(Schema):
    serial: bool = False
    """Whether the rows are in time order and may be dependent."""
    lags: Count | None = None
    """With `serial`: how many rows apart two rows may be and still depend. By default it is chosen from the data."""

    @model_validator(mode="after")
    def _lags_go_with_serial(self) -> Self:
        if self.lags is not None and not self.serial:
            raise ValueError("lags applies only with serial: true")
        return self


def runs_of(count: int, width: int, least: int = 256) -> Iterator[slice]:
    """Runs of `count` items, few enough at a time to stay in cache if each has `width` cells."""
    return starmap(slice, row_blocks(count, max(least, _BLOCK_CELLS // max(width, 1))))


@kernel
def add_by_code(sums: Matrix, values: Matrix, weights: Vector, codes: Indices) -> None:
    for j in range(len(values)):
        for i in range(codes.size):
            sums[j, codes[i]] += weights[i] * values[j, i]


def autocorrelation(values: Matrix) -> float:
    """The largest of the variables' first autocorrelations, about zero."""
    squares = np.einsum("ij,ij->i", values, values)
    lagged = np.einsum("ij,ij->i", values[:, 1:], values[:, :-1])
    return float(np.max(lagged / np.where(squares > 0, squares, np.inf), initial=0.0))


def few_clusters_notices(count: int | None) -> list[Notice]:
    if count is None or count >= _FEW_CLUSTERS:
        return []
    detail = f"With only {count} clusters, variances are rough. The default errors and tests allow for that and lose"
    return [Notice("few_clusters", f"{detail} power; sandwich errors and the classical tests reject too often.")]


class Rows:
    """`clusters` holds each row's label, for up to two kinds of cluster."""

    def __init__(
        self,
        weights: Weights | Vector,
        clusters: Sequence[Vector] = (),
        serial: bool = False,
        lags: int | None = None,
        strata: Vector | None = None,
    ) -> None:
        self.weighting = weights if isinstance(weights, Weights) else Weights("weights", weights)
        self.weights, self.n = self.weighting.counts, float(self.weighting.n)
        self.sampled = self.weighting.kind == "sampling_weights"
        self.weighted = self.sampled or self.n != self.weights.size
        self.serial, self.lags, self.lags_given = serial, lags, lags is not None
        if self.n < 2:
            raise Refusal("Estimating a variance takes at least two observations.")
        if serial and clusters:
            raise Refusal("Send clusters or serial, not both. Clusters allow any dependence within each.", "serial")
        if serial and self.n > max(self.weights.size, _LONGEST_REPEATED):
            detail = (
                f"With serial a weight repeats its row in time, and they may add up to at most {_LONGEST_REPEATED}."
            )
            raise Refusal(detail, "weights")
        if lags is not None and lags >= self.n:
            raise Refusal(f"lags must be less than the {self.n:.0f} observations.", "lags")
        self.codes = [dense_codes(labels)[0] for labels in clusters]
        """For each kind of cluster, each row's, counted from 0."""
        self.strata = None if strata is None else self._nest_clusters_in(dense_codes(strata)[0])
        """Each cluster's stratum, counted from 0."""
        self.clusters = min((int(codes.max()) + 1 for codes in self.codes), default=None)
        """The number of clusters; of two kinds, the smaller."""
        if self.clusters == 1:
            raise Refusal("All rows are in one cluster, so the variance cannot be estimated.", "clusters")
        self.warnings = few_clusters_notices(self.clusters)

    def _nest_clusters_in(self, strata: Indices) -> Indices:
        """A label that recurs in another stratum is another cluster. Without clusters, each row is one."""
        if self.serial or len(self.codes) > 1:
            raise Refusal("strata go with at most one kind of cluster, and not with serial.", "strata")
        if not self.codes and self.n != self.weights.size:
            raise Refusal("With frequency weights, strata need clusters. A survey's are sampling_weights.", "strata")
        self.codes = [crossed(self.codes[0], strata) if self.codes else np.arange(strata.size)]
        of_clusters = np.empty(self.codes[0].max() + 1, np.int64)
        of_clusters[self.codes[0]] = strata
        if of_clusters.size == strata.max() + 1:
            raise Refusal("Every stratum has only one cluster or row, so the variance cannot be estimated.", "strata")
        return of_clusters

    def centre_in_strata(self, sums: Matrix) -> None:
        """Turn clusters' sums, one cluster to a column, into terms whose squares add up to the stratified variance.

        A stratum's only cluster stays centred at the grand mean, which is 0.
        """
        if self.strata is not None:
            sizes = np.bincount(self.strata)
            means = np.zeros((len(sums), sizes.size))
            add_by_code(means, sums, ((sizes > 1) / sizes)[self.strata], self.strata)
            sums -= means[:, self.strata]
            sums *= np.sqrt(self.centring_factors)

    @property
    def centring_factors(self) -> Vector:
        """For each cluster of a stratum that has m of them, m/(m - 1); and 1 if it is alone."""
        assert self.strata is not None
        sizes = np.bincount(self.strata)
        return np.asarray((sizes / np.maximum(sizes - 1, 1))[self.strata])

    def without_fitted_strata(self, residuals: Vector) -> "Rows":
        """A stratum with an effect of its own is centred already, and centring it again would cancel its scores."""
        if self.strata is None:
            return self
        of_rows, weighted, split = self.strata[self.codes[0]], self.weights * residuals, copy(self)
        fitted = abs(np.bincount(of_rows, weighted)) <= _FITTED * np.bincount(of_rows, abs(weighted))
        split.strata = dense_codes(np.where(fitted[self.strata], -1.0 - np.arange(self.strata.size), self.strata))[0]
        return split

    def over(self, units: Indices | None) -> "Rows":
        """For a likelihood whose terms are those of groups of rows: how the groups count. None stands for the rows."""
        if units is None:
            return self
        if self.serial or not all(determines(units, codes) for codes in self.codes):
            detail = "Each of the model's groups must lie within one cluster, and they have no order in time."
            raise Refusal(detail, "serial" if self.serial else "clusters")
        members = np.empty(units.max() + 1, np.int64)
        members[units] = np.arange(units.size)
        return self._of_rows(members, self.codes or [units])

    def each_repeated(self, times: int) -> "Rows":
        """For clustered rows without weights that each become several."""
        return self._of_rows(np.arange(self.weights.size).repeat(times), self.codes)

    def _of_rows(self, members: Indices, clusters: list[Indices]) -> "Rows":
        strata = None if self.strata is None else self.strata[self.codes[0][members]].astype(float)
        return Rows(np.ones(members.size), [codes[members].astype(float) for codes in clusters], strata=strata)

    def stretches(self, count: int) -> Indices:
        """Each row's place among `count` equal stretches of time, or fewer if a frequency outlasts one."""
        times = np.cumsum(self.repeats) - self.repeats / 2
        return dense_codes(np.floor(times * count / self.n))[0]

    @property
    def dependent(self) -> bool:
        return self.serial or bool(self.codes)

    @lazy
    def groupings(self) -> list[tuple[Indices, int]]:
        """The codes by which rows are summed before squaring, each with its sign: V1 + V2 - V12 for two kinds."""
        groupings = [(codes, 1) for codes in self.codes]
        if len(groupings) == 2:
            groupings.append((crossed(*self.codes), -1))
        return groupings

    def with_lags_for(self, values: Matrix) -> "Rows":
        """With `lags` settled, if it is still open, for variables of mean zero that are the rows of `values`.

        The bandwidth is the one that suits tests, not estimates, under a first-order autoregression.
        """
        if not self.serial or self.lags is not None:
            return self
        rho = min(autocorrelation(self._in_time(values)), _MOST_AUTOCORRELATION)
        return self.with_lags(int(min(_BANDWIDTH * math.sqrt(self.n * 2 * rho / (1 - rho**2)), self.n / 2)))

    def with_lags(self, lags: int | None) -> "Rows":
        settled = copy(self)
        settled.lags = lags
        return settled

    def staggered_stretches(self) -> list[Indices]:
        """Some ways to cut time into stretches of `lags` + 1 rows. The mean over all of them has Bartlett's weights."""
        width, times = (self.lags or 0) + 1, np.cumsum(self.repeats) - 1
        count = min(width, _STAGGERS)
        return [dense_codes(np.floor((times + j * width // count) / width))[0] for j in range(count)]

    def _in_time(self, values: Matrix) -> Matrix:
        """A frequency stands for rows that follow one another."""
        if self.n == self.weights.size:
            return values * self.weights
        reserve_cells(4 * len(values) * self.n, "the series that the weights stand for")
        return np.repeat(values, self.weights.astype(np.int64), axis=1)

    def _windows(self, values: Matrix) -> Matrix:
        """Moving sums, whose products carry Bartlett's weights."""
        width = (self.with_lags_for(values).lags or 0) + 1
        running = np.cumsum(np.pad(self._in_time(values), ((0, 0), (width, width - 1))), axis=1)
        windows: Matrix = (running[:, width:] - running[:, :-width]) / math.sqrt(width)
        return windows

    def sums(self, values_at: RowValues, codes: Indices) -> Matrix:
        """Each variable's weighted sum in each group, centred in any strata."""
        shape = len(values_at(slice(0))), int(codes.max()) + 1
        reserve_cells(math.prod(shape), "the clusters' sums")
        sums = np.zeros(shape)
        for rows in runs_of(codes.size, len(sums)):
            add_by_code(sums, np.ascontiguousarray(values_at(rows)), self.weights[rows], codes[rows])
        self.centre_in_strata(sums)
        return sums

    def products(self, values: Matrix, clustered: bool = True) -> Matrix:
        """The variance of the weighted sums of variables of mean zero, which are the rows of `values`.

        Unless `clustered`, the rows are taken as independent.
        """
        return self.products_by_block(lambda rows: values[:, rows], clustered)

    def products_by_block(self, values_at: RowValues, clustered: bool = True) -> Matrix:
        if not (clustered and self.dependent):
            return weighted_products(values_at, self.weighting.squares)
        if self.serial:
            reserve_cells(4 * len(values_at(slice(0))) * self.weights.size, "the moving sums")
            return gram_of(self._windows(values_at(slice(None))))
        parts = [sign * gram_of(self.sums(values_at, codes)) for codes, sign in self.groupings]
        total: Matrix = np.sum(parts, axis=0)
        if len(parts) > 1 and len(total) == 1 and total[0, 0] <= 0:
            detail = "The two-way variance was not positive, so the larger one-way variance stands in for it."
            self.warnings.append(Notice("two_way_variance", detail))
            return np.maximum(parts[0], parts[1])
        return total

    def centred(self, values: Vector) -> Vector:
        centred: Vector = values - self.weights @ values / self.n
        return centred

    def spread(self, values: Vector, clustered: bool = True) -> float:
        """The variance of the weighted sum."""
        return float(self.products(self.centred(values)[None], clustered)[0, 0])

    @lazy
    def repeats(self) -> Vector:
        """How many observations each row stands for."""
        return self.weights if self.weighting.kind == "weights" else np.ones(self.weights.size)

    @lazy
    def scales(self) -> Vector:
        """What each of those observations is multiplied by: its sampling weight."""
        return self.weights if self.sampled else np.broadcast_to(1.0, self.weights.size)


def gram_of(values: Matrix) -> Matrix:
    return weighted_products(lambda rows: values[:, rows], np.ones(values.shape[1]))


def square_root(products: Matrix) -> Matrix:
    """The symmetric root, with negative variances taken as zero (Cameron, Gelbach and Miller)."""
    variances, directions = np.linalg.eigh(products)
    root: Matrix = (directions * np.sqrt(np.maximum(variances, 0))) @ directions.T
    return root
