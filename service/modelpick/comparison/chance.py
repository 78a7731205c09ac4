"""What a fit gains by chance: the variance of its scores, with the part that the fit absorbed restored.

A unit is a row, a cluster or a stretch of time. Its errors are split along the eigenvectors of its block of the hat
matrix. What is gone of a cluster is taken from its rows, and what is gone of a row from the model's own variance.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Cube, IndexRows, Indices, Mask, Matrix, Vector
from modelpick.budget import reserve_cells, scratch
from modelpick.comparison.working import Factor, Predictor, WorkingModel, split
from modelpick.data.dependence import Rows, add_by_code, crossed, runs_of
from modelpick.fitting.regressors import Regressors

_LIGHT = 0.01  # a cluster with less leverage than this is left as it is, so that few ever need eigenvectors
_STAGGERS = 4  # Bartlett's weights are the mean over all ways to cut time into stretches; this many are taken
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Chance:
    """Of M, the variance of the scores in some directions. By chance, 2 lr is a sum of its eigenvalues times Z^2."""

    trace: float = 0.0
    square: float = 0.0
    """tr M^2."""
    expected: float = 0.0
    """The trace's mean, if the errors were independent and standard normal."""
    expected_noise: float = 0.0
    """Half its variance then."""
    seen_noise: float = 0.0
    """A bound on half its variance, from the squares of the units' own contributions."""

    def __add__(self, other: "Chance") -> "Chance":
        return Chance(*(own + more for own, more in zip(vars(self).values(), vars(other).values(), strict=True)))

    def times(self, share: float) -> "Chance":
        return Chance(*(share * own for own in vars(self).values()))

    @property
    def design_df(self) -> float:
        """Satterthwaite's, for the trace (Bell and McCaffrey, 2002)."""
        return max(self.expected**2 / max(self.expected_noise, 1e-300), 1.0)

    @property
    def df(self) -> float:
        """Fewer where a few units carry the variance, down to its root: one wild unit has swollen the trace already."""
        return max(min(self.design_df, self.trace**2 / max(self.seen_noise, 1e-300)), self.design_df**0.5)


class Restored(NamedTuple):
    chance: Chance
    leaks: Vector
    """For each observation, the squared entries of the first predictor's hat matrix outside its own unit."""


def _squares(values: Matrix) -> Vector:
    squares: Vector = np.einsum("ij,ij->j", values, values)
    return squares


class _Tally:
    """Sums over the units. Unless `in_full`, of the trace alone."""

    def __init__(self, models: Sequence[WorkingModel], maps: Sequence[Matrix], in_full: bool) -> None:
        self.models, self.maps, self.in_full, self.size = models, maps, in_full, len(maps[0])
        self.repeats = models[0].repeats
        self._mapped = [model.predictor.regressors.mixed(own) for model, own in zip(models, maps, strict=True)]
        self.width = self.size + sum(own.shape[1] for own in maps)
        self.products = np.zeros((self.size * in_full,) * 2)
        self.trace = self.expected = self.expected_noise = self.seen_noise = 0.0
        # The noise has a term for each two units, whose sum is the squared size of one of these matrices.
        self.across = [np.zeros((own.shape[1] * in_full,) * 2) for own in maps]
        self.row_weights = np.zeros((len(models), self.repeats.size * in_full))
        self.pooled = np.zeros(len(models))

    def designs(self, rows: slice) -> list[Matrix]:
        """For each predictor, what a residual is multiplied by to give the score in the chosen directions."""
        return [own.rows(rows) * model.roots[rows] for model, own in zip(self.models, self._mapped, strict=True)]

    def add_units(self, scores: Matrix, repeats: Vector, twins: Vector | float = 1.0) -> None:
        """`twins` is how many times over, at most, the residuals repeat one another."""
        sizes = _squares(scores)
        self.trace += float(repeats @ sizes)
        if self.in_full:
            self.products += (scores * repeats) @ scores.T
            self.seen_noise += float(repeats @ (sizes * sizes * twins)) / 2

    def add_rows(self, rows: slice | Indices, designs: Sequence[Matrix]) -> None:
        repeats, errors = self.repeats[rows], [model.errors(rows) for model in self.models]
        scores = reduce(np.add, (design * own.restored for design, own in zip(designs, errors, strict=True)))
        self.add_units(scores, repeats, errors[0].restoring.clip(1, 2))
        for place, (model, design, own) in enumerate(zip(self.models, designs, errors, strict=True)):
            if (some := own.gone > _NEGLIGIBLE).any():
                filled = design[:, some] * (repeats * own.filled)[some]
                self.trace += float(np.vdot(filled, design[:, some]))
                self.products += filled @ design[:, some].T if self.in_full else 0
            if not self.in_full:
                continue
            sizes = _squares(design)
            self.pooled[place] += repeats @ (sizes * own.gone)
            weights, dense = sizes * own.restoring, model.dense_leverages[rows]
            free = 1 - model.leverages[rows] + dense
            self.expected_noise += float(repeats @ (weights * weights * free * (1 - 2 * dense)))
            self.row_weights[place, rows] = repeats * weights

    def add_hat_blocks(self, place: int, columns: Cube, leverages: Matrix, restoring: Matrix) -> None:
        """The noise from clusters, whose rows have been turned to the eigenvectors of their hat blocks."""
        scaled = columns @ self.maps[place].T * np.sqrt(restoring)[..., None]
        kernels = scaled @ scaled.mT
        self.expected_noise += float(np.sum(kernels**2 * (1 - leverages[:, :, None] - leverages[:, None, :])))
        self.across[place] += np.tensordot(columns, kernels @ columns, ((0, 1), (0, 1)))

    def chance(self) -> Chance:
        if not self.in_full:
            return Chance(self.trace)
        noise = self.expected_noise
        for model, across, weights, pooled in zip(self.models, self.across, self.row_weights, self.pooled, strict=True):
            if weights.any():
                across += model.predictor.regressors.products(model.predictor.regressors, weights * model.roots**2, 0)
            noise += np.sum((model.whitening @ across @ model.whitening.T) ** 2) + pooled**2 / model.residual_df
        return Chance(self.trace, float(np.sum(self.products**2)), self.expected, float(noise), self.seen_noise)


def _by_rows(tally: _Tally) -> Restored:
    for run in runs_of(tally.repeats.size, tally.width):
        designs = tally.designs(run)
        tally.add_rows(run, designs)
        if tally.in_full:
            tally.expected += sum(float(tally.repeats[run] @ _squares(design)) for design in designs)
    leverages = tally.models[0].leverages
    return Restored(tally.chance(), leverages * (1 - leverages))


def _batches(codes: Indices, chosen: Mask, width: int) -> Iterator[IndexRows]:
    """The rows of the chosen clusters, one cluster to a row, for several of one size at a time."""
    rows = np.flatnonzero(chosen[codes])
    rows = rows[np.argsort(codes[rows].astype(np.min_scalar_type(chosen.size)), kind="stable")]
    sizes = np.bincount(codes[rows])
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 0]).tolist():
        alike = starts[sizes == size]
        for run in runs_of(alike.size, size * width, least=1):
            yield rows[alike[run, None] + np.arange(size)]


def _hat_blocks(columns: Cube) -> tuple[Matrix, Cube]:
    """For each matrix X, the eigenvalues and eigenvectors of X X', less some whose eigenvalue is 0."""
    if columns.shape[1] <= columns.shape[2]:
        leverages, vectors = np.linalg.eigh(columns @ columns.mT)
    else:
        leverages, vectors = np.linalg.eigh(columns.mT @ columns)
        vectors = columns @ (vectors / np.sqrt(np.where(leverages > _NEGLIGIBLE, leverages, np.inf))[:, None])
    return leverages.clip(0, 1), vectors


def _restore_batch(tally: _Tally, members: IndexRows, residuals: Sequence[Vector], leaks: Vector) -> None:
    """Scale up what is left of these clusters' residuals, and take what is gone from their rows."""
    roots, gone_designs = np.sqrt(tally.repeats[members])[..., None], []
    for place, (model, errors) in enumerate(zip(tally.models, residuals, strict=True)):
        columns = model.predictor.regressors.rows(members.ravel()).T.reshape(*members.shape, -1)
        columns = columns * (roots * model.roots[members][..., None])
        leverages, vectors = _hat_blocks(columns @ model.whitening.T)
        (gone, restoring), turned = split(leverages), vectors.mT @ columns
        shown = vectors.mT @ (errors[members][..., None] * roots)
        errors[members] += (vectors @ ((np.sqrt(restoring) - 1)[..., None] * shown) / roots)[..., 0]
        if tally.in_full:
            tally.add_hat_blocks(place, turned, leverages, restoring)
        if place == 0:
            leaks[members] = (vectors**2 @ (leverages * (1 - leverages))[..., None] / roots**2)[..., 0]
        design = vectors @ (np.sqrt(gone)[..., None] * turned @ tally.maps[place].T) / roots
        gone_designs.append(design.reshape(members.size, tally.size).T)
    tally.add_rows(members.ravel(), gone_designs)


def _shares_within(factor: Factor, repeats: Vector, codes: Indices) -> tuple[Indices, Vector]:
    """The cells in which levels meet clusters, and each cell's share of its level's weight."""
    cells = crossed(factor.codes, codes)
    return cells, np.bincount(cells, repeats * factor.shares).clip(0, 1)


def _by_clusters(tally: _Tally, codes: Indices) -> Restored:
    first, repeats, count = tally.models[0], tally.repeats, int(codes.max()) + 1
    residuals, leaks = [model.residuals() for model in tally.models], first.dense_leverages.copy()
    outside = np.zeros(codes.size)
    for factor in first.factors:  # an effect takes from a cluster's residuals only as far as it reaches beyond it
        cells, shares = _shares_within(factor, repeats, codes)
        outside += factor.leverages * (1 - shares[cells])
    if first.factors:
        residuals[0] *= np.sqrt(1 + outside / np.maximum(1 - first.leverages, 0.5) ** 2)
    heavy = np.any([np.bincount(codes, repeats * model.dense_leverages) > _LIGHT for model in tally.models], axis=0)
    reserve_cells(count * tally.size + 8 * tally.width * np.bincount(codes)[heavy].max(initial=0), "the clusters' sums")
    for members in _batches(codes, heavy, tally.width):
        _restore_batch(tally, members, residuals, leaks)
    sums, sizes = np.zeros((tally.size, count)), np.zeros((len(residuals), count))
    for run in runs_of(codes.size, tally.width):
        designs = tally.designs(run)
        scores = reduce(np.add, (design * errors[run] for design, errors in zip(designs, residuals, strict=True)))
        add_by_code(sums, scores, repeats[run], codes[run])
        if tally.in_full:
            add_by_code(sizes, np.array([_squares(design) for design in designs]), repeats[run], codes[run])
    for run in runs_of(count, tally.size):
        tally.add_units(sums[:, run], np.ones(run.stop - run.start))
    tally.expected += float(sizes.sum())
    tally.expected_noise += float(np.sum(sizes[:, ~heavy] ** 2))
    return Restored(tally.chance(), leaks + outside)


def _of_effects(model: WorkingModel, factor: Factor, codes: Indices | None) -> Chance:
    """The same for an absorbed factor, whose hat blocks are known: one eigenvector for each level in a cluster."""
    repeats, by_row, by_cell = model.repeats, factor.leverages, Chance()
    eigenvalues = np.zeros(factor.codes.max() + 1)
    if codes is not None:
        cells, shares = _shares_within(factor, repeats, codes)
        weights = repeats * model.roots**2
        sizes, leverages, taken = (
            np.bincount(cells, weights),
            np.bincount(cells, repeats * by_row),
            model.dense_leverages,
        )
        for other in model.factors:  # each takes from a cell's sum through the rows that share one of its levels
            alike = crossed(cells, other.codes)
            taken = taken + np.bincount(alike, repeats * other.leverages)[alike]
        shares = np.maximum(shares, np.bincount(cells, weights * taken) / sizes).clip(0, 1)
        gone, restoring = split(shares)
        parts = leverages * restoring * np.bincount(cells, repeats * model.scales * model.predictor.slopes) ** 2 / sizes
        levels = np.empty(shares.size, np.int64)
        levels[cells] = factor.codes
        eigenvalues += np.bincount(levels, parts)
        noise = float((leverages * restoring) ** 2 @ (1 - shares))
        by_cell = Chance(0, 0, 0, noise, float(parts**2 @ restoring.clip(1, 2)) / 2)
        by_row = by_row * gone[cells]
    parts, noise, pooled, seen = repeats * by_row, 0.0, 0.0, 0.0
    for run in model.runs():
        errors, own = model.errors(run), by_row[run]
        parts[run] *= errors.restored**2 + errors.filled
        noise += float(repeats[run] @ ((own * errors.restoring) ** 2 * (1 - model.leverages[run])))
        pooled += float(repeats[run] @ (own * errors.gone))
        seen += float(repeats[run] @ ((own * errors.restored**2) ** 2 * errors.restoring.clip(1, 2))) / 2
    eigenvalues += np.bincount(factor.codes, parts)
    noise += pooled**2 / model.residual_df
    sums = eigenvalues.sum(), eigenvalues @ eigenvalues, repeats @ factor.leverages, noise, seen
    return by_cell + Chance(*map(float, sums))


def _over_units(rows: Rows, restore_in: Callable[[Indices | None], Restored]) -> Restored:
    if rows.lags:
        width, times = rows.lags + 1, np.cumsum(rows.repeats).astype(np.int64) - 1
        count = min(width, _STAGGERS)
        each = [restore_in((times + j * width // count) // width) for j in range(count)]
        total = sum((own.chance for own in each), Chance())
        return Restored(total.times(1 / count), np.mean([own.leaks for own in each], axis=0))
    if len(rows.codes) < 2:
        return restore_in(rows.codes[0] if rows.codes else None)
    (a, leaks), (b, other_leaks), (both, _) = (restore_in(codes) for codes, _ in rows.groupings)
    # V1 + V2 - V12 is noisy, so it is never taken as less than either (MacKinnon, Nielsen and Webb, 2024).
    trace = max(a.trace + b.trace - both.trace, a.trace, b.trace)
    square = max(own.square * (trace / own.trace) ** 2 if own.trace else 0.0 for own in (a, b))
    noises = a.expected_noise + b.expected_noise, a.seen_noise + b.seen_noise
    return Restored(Chance(trace, square, a.expected, *noises), np.minimum(leaks, other_leaks))


def restore(
    models: Sequence[WorkingModel],
    maps: Sequence[Matrix],
    rows: Rows,
    effects: Sequence[tuple[Factor, float]] = (),
    in_full: bool = True,
) -> Restored:
    """`maps` take each predictor's scores to the chosen directions. Each of `effects` counts by the given share."""

    def restore_in(codes: Indices | None) -> Restored:
        with scratch():
            reserve_cells((4 + 2 * len(models) + 8 * bool(models[0].factors)) * rows.weights.size, "the rows' errors")
            tally = _Tally(models, maps, in_full)
            chance, leaks = _by_rows(tally) if codes is None else _by_clusters(tally, codes)
            absorbed = (_of_effects(models[0], factor, codes).times(share) for factor, share in effects)
            return Restored(sum(absorbed, chance), leaks)

    return _over_units(rows, restore_in)


def variance_of_sum(values: Vector, rows: Rows) -> Chance:
    """The same for a mean, whose one parameter absorbs each unit's share of the rows. The variance is the trace."""
    with scratch():
        reserve_cells((WorkingModel.CELLS + 1) * values.size, "the rows' differences")
        ones = np.ones(values.size)
        model = WorkingModel(Predictor(Regressors.of(ones[None]), rows.centred(values), ones), rows)
        return restore([model], [np.ones((1, 1))], rows).chance
