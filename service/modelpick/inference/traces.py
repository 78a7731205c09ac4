"""The trace of the variance of a fit's whitened scores in many directions at once, which is twice its optimism there.

It is the trace of HC2 or CR2. A cluster's errors are split along the eigenvectors of its block of the hat matrix. Where
the leverage nears 1, as for a cluster's own dummy, the cluster falls back on its rows, and a row on the model.
"""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Cube, IndexRows, Indices, Matrix, Vector
from modelpick.budget import reserve_cells, scratch
from modelpick.data.dependence import Rows, add_by_code, runs_of
from modelpick.data.groups import crossed
from modelpick.inference.jackknife import LIGHT, two_way
from modelpick.inference.satterthwaite import lowered_df, mean_and_noise
from modelpick.inference.variances import RowVariances, shrinkage
from modelpick.inference.working import Factor, WorkingRegression, cluster_batches, hat_blocks

_NEGLIGIBLE, _TIED = 1e-12, 1e-7  # a leverage, and a difference between two
_HIDDEN = 0.95  # a leverage from which a cluster alone determines a direction
_LITTLE_FALLBACK = 1e-7  # a share of a row's variance that is not worth a second product


@dataclass(frozen=True)
class Trace:
    """Of M, the variance of the scores in some directions. By chance, 2 lr is a sum of its eigenvalues times Z^2."""

    value: float = 0.0
    of_square: float = 0.0
    """tr M^2."""
    mean: float = 0.0
    """Of the value, if the errors were independent and standard normal."""
    noise: float = 0.0
    """Half its variance then."""
    observed_noise: float = 0.0
    """A bound on half its variance, from the squares of the units' terms."""

    def __add__(self, other: "Trace") -> "Trace":
        return Trace(*map(sum, zip(vars(self).values(), vars(other).values(), strict=True)))

    def times(self, share: float) -> "Trace":
        return Trace(*(share * field for field in astuple(self)))

    @property
    def df(self) -> float:
        return float(
            lowered_df(self.mean**2 / max(self.noise, 1e-300), self.value**2 / max(self.observed_noise, 1e-300))
        )


class TraceByUnits(NamedTuple):
    trace: Trace
    off_block: Vector
    """For each observation, the sum of the squared entries of the mean's hat matrix outside its own unit."""
    terms: Vector
    """Each observation's part of the value. A unit's own term is shared among its rows."""


def _squared_lengths(vectors: Matrix) -> Vector:
    return np.asarray(np.einsum("ij,ij->j", vectors, vectors))


class _Sums:
    """Over units, in the chosen directions. Unless `for_test`, of the trace's value alone."""

    def __init__(self, variances: Sequence[RowVariances], maps: Sequence[Matrix], for_test: bool) -> None:
        self.variances, self.for_test, self.size = variances, for_test, len(maps[0])
        self.regressions = [predictor.regression for predictor in variances]
        self.repeats = self.regressions[0].rows.repeats
        self.mapped = [one.regressors.mixed(to_chosen) for one, to_chosen in zip(self.regressions, maps, strict=True)]
        self.width = self.size + sum(to_chosen.shape[1] for to_chosen in maps)
        self._products, self._pooled = np.zeros((self.size * for_test,) * 2), np.zeros(len(maps))
        self._value = self._observed_noise = 0.0
        self.by_row = np.zeros(self.repeats.size)
        self.terms: list[Matrix] = []
        """For Satterthwaite's rule: some units' counts, means and sizes."""

    def designs(self, rows: slice) -> list[Matrix]:
        """For each predictor, what a residual is multiplied by to give the score in the chosen directions."""
        return [mapped.rows(rows) * one.roots[rows] for one, mapped in zip(self.regressions, self.mapped, strict=True)]

    def add_units(self, scores: Matrix, repeats: Vector, twins: Vector | float = 1.0) -> Vector:
        """Returns their terms. `twins` is how many times over, at most, the residuals repeat one another."""
        squares = _squared_lengths(scores)
        self._value += float(repeats @ squares)
        if self.for_test:
            self._products += (scores * repeats) @ scores.T
            self._observed_noise += float(repeats @ (squares * squares * twins)) / 2
        return squares

    def add_rows(self, rows: slice | Indices, designs: Sequence[Matrix]) -> None:
        repeats, adjusted = self.repeats[rows], [predictor.adjusted(rows) for predictor in self.variances]
        scores = reduce(np.add, (design * one.residuals for design, one in zip(designs, adjusted, strict=True)))
        terms = self.add_units(scores, repeats, adjusted[0].factors.clip(1, 2))
        for place, (design, (weights, factors, _, fallback)) in enumerate(zip(designs, adjusted, strict=True)):
            if (some := weights > _LITTLE_FALLBACK).any():
                terms[some] += _squared_lengths(design[:, some]) * fallback[some]
                weighted = design[:, some] * (repeats * fallback)[some]
                self._value += float(np.vdot(weighted, design[:, some]))
                self._products += weighted @ design[:, some].T if self.for_test else 0
            if self.for_test and (squares := _squared_lengths(design)).any():
                self._pooled[place] += repeats @ (squares * weights)
                self.terms.append(np.array([repeats, squares * (1 - weights), squares * factors]))
        self.by_row[rows] = terms

    def trace(self) -> Trace:
        if not (self.for_test and self.terms):
            return Trace(self._value)
        mean, noise = mean_and_noise(np.hstack(self.terms))
        noise += sum(pooled**2 / one.residual_df for pooled, one in zip(self._pooled, self.regressions, strict=True))
        return Trace(
            self._value, float(np.sum(self._products**2)), mean + self._pooled.sum(), noise, self._observed_noise
        )


def _by_rows(sums: _Sums) -> TraceByUnits:
    for run in runs_of(sums.repeats.size, sums.width):
        sums.add_rows(run, sums.designs(run))
    leverages = sums.regressions[0].leverages
    return TraceByUnits(sums.trace(), leverages * (1 - leverages), sums.by_row)


def leverages_of_means(regression: WorkingRegression, codes: Indices) -> Vector:
    """Of each cluster's mean, beyond what a constant gives it; or 1 if the cluster alone determines it."""
    weights, sizes = regression.row_weights, np.bincount(codes, regression.row_weights)
    fitted = _squared_lengths(regression.whitened.sums_by_code(weights, codes, sizes.size))
    for factor in regression.factors:
        cells = crossed(factor.codes, codes)
        fitted += np.bincount(codes, weights * np.bincount(cells, regression.rows.repeats * factor.leverages)[cells])
    leverages = fitted / sizes
    return np.where(leverages < _HIDDEN, leverages - sizes / sizes.sum(), 1)


class _WorkingVariances(NamedTuple):
    """Of the mean's errors, where large clusters vary more than independent rows would."""

    variances: Vector
    mixing_root: Matrix

    def corrections(self, members: IndexRows, leverages: Matrix, vectors: Cube, mixed: Cube) -> Matrix:
        """A residual holds (1 - h)^2 of its cluster's variance and h (1 - h) of the others', which may be smaller."""
        within = (self.variances[members][:, None] @ vectors**2)[:, 0]
        shown = (1 - leverages) ** 2 * within + np.maximum(np.sum(mixed**2, axis=2) - leverages**2 * within, 0)
        tied = abs(leverages[:, :, None] - leverages[:, None]) < _TIED  # their eigenvectors depend on the rows' order
        within, shown = np.einsum("cij,vcj->vci", tied, [within, shown])
        return np.asarray(np.divide((1 - leverages) * within, shown, out=np.ones_like(shown), where=shown > 0).clip(1))


class _ByClusters:
    def __init__(self, sums: _Sums, codes: Indices) -> None:
        self._sums, self._codes, self._count, mean = sums, codes, int(codes.max()) + 1, sums.regressions[0]
        self._residuals, self._off_block = [one.residuals() for one in sums.regressions], mean.column_leverages.copy()
        self._spanned = np.zeros(codes.size)
        for factor in mean.factors:  # an effect takes from a cluster's residuals only as far as it reaches beyond it
            cells, shares = _cell_shares(factor, sums.repeats, codes)
            self._spanned += factor.leverages * (1 - shares[cells])
            totals = np.bincount(cells, sums.repeats * mean.roots * self._residuals[0])
            steps = np.sqrt(shrinkage(shares)[1]) - 1  # CR2 along each cell's mean
            self._residuals[0] += mean.roots * (steps * totals / np.bincount(cells, mean.row_weights))[cells]
        self._hidden = np.zeros((3, self._count))
        """Of what each cluster alone determines: its share of the directions, the sum of its rows' standard deviations
        under the model, and its variance if those rows are independent."""
        self._centring = np.ones(self._count) if mean.rows.strata is None else mean.rows.centring_factors

    def _scores(self) -> Iterator[tuple[slice, list[Matrix], Matrix]]:
        for run in runs_of(self._codes.size, self._sums.width):
            designs = self._sums.designs(run)
            yield run, designs, reduce(np.add, map(np.multiply, designs, (values[run] for values in self._residuals)))

    def _design_effects(self) -> Vector:
        """Of each cluster, 1 + (size - 1) times the correlation of the scores within clusters."""
        repeats, codes, sizes = self._sums.repeats, self._codes, np.bincount(self._codes, self._sums.repeats)
        if not np.ptp(sizes):
            return np.ones(sizes.size)  # they would all be the same
        totals, squares = np.zeros((self._sums.size, sizes.size)), np.zeros((1, sizes.size))
        for run, _, scores in self._scores():
            add_by_code(totals, scores, repeats[run], codes[run])
            add_by_code(squares, _squared_lengths(scores)[None], repeats[run], codes[run])
        taken = leverages_of_means(self._sums.regressions[0], codes)
        taken *= taken < 1
        between = (_squared_lengths(totals) / (1 - taken) - squares[0]) @ sizes**-2
        within = (squares[0] * (sizes - 1)) @ sizes**-2
        return np.asarray(1 + (min(between / within, 1.0) if between > 0 < within else 0.0) * (sizes - 1))

    def _working_variances(self) -> _WorkingVariances | None:
        mean = self._sums.variances[0]
        variances = self._design_effects()[self._codes] * (mean.function.variances if mean.function else 1)
        return _WorkingVariances(variances, mean.mixing_root(variances)) if np.ptp(variances) else None

    def _adjust(self, members: IndexRows, working: _WorkingVariances | None) -> None:
        """Scale up these clusters' residuals, and add the part of their variance that falls back on their rows."""
        sums, centring, fallback_designs = self._sums, self._centring[self._codes[members[:, 0]]], []
        roots = np.sqrt(sums.repeats[members])[..., None]
        for place, (regression, residuals) in enumerate(zip(sums.regressions, self._residuals, strict=True)):
            touched, columns = regression.regressors.columns.touched(members.ravel())
            columns = columns.T.reshape(*members.shape, -1) * (roots * regression.roots[members][..., None])
            whitening = regression.regressors.unmixed(regression.whitening)[:, touched]
            whitened = (
                columns @ (np.asarray(np.linalg.qr(whitening, "r")) if touched.size < len(whitening) else whitening).T
            )
            leverages, loadings = hat_blocks(whitened)
            vectors = whitened @ loadings.mT / np.where(leverages > _NEGLIGIBLE, leverages, np.inf)[:, None]
            leverages, turned = leverages.clip(0, 1), vectors.mT @ columns
            weights, factors = shrinkage(leverages)
            if working and not place:
                factors *= working.corrections(members, leverages, vectors, turned @ working.mixing_root[:, touched].T)
            steps = np.sqrt(factors)[..., None] - 1
            residuals[members] += (vectors @ (steps * (vectors.mT @ (residuals[members][..., None] * roots))) / roots)[
                ..., 0
            ]
            mapped = turned @ sums.mapped[place].unmixed(np.eye(sums.size))[:, touched].T
            if sums.for_test:
                scaled = mapped * np.sqrt(factors)[..., None]
                kernels, free = scaled @ scaled.mT, 1 - leverages
                means, noises = np.einsum("cii,ci->c", kernels, free), np.einsum("cij,ci->c", kernels**2, free)
                sums.terms.append(np.array([np.ones(means.size), means, noises * centring / means.clip(1e-300)]))
                hidden = leverages + self._spanned[members].mean(axis=1, keepdims=True) > _HIDDEN
                if hidden.any():
                    loadings = vectors @ (hidden[..., None] * mapped) / roots
                    self._note_hidden(place, members.ravel(), np.sum(loadings**2, axis=2).ravel())
            if not place:
                self._off_block[members] = (vectors**2 @ (leverages * (1 - leverages))[..., None] / roots**2)[..., 0]
            design = vectors @ (np.sqrt(weights)[..., None] * mapped) / roots
            fallback_designs.append(design.reshape(members.size, sums.size).T)
        sums.add_rows(members.ravel(), fallback_designs)

    def _note_hidden(self, place: int, rows: Indices, squares: Vector) -> None:
        regression, (_, _, residuals, fallback) = (
            self._sums.regressions[place],
            self._sums.variances[place].adjusted(rows),
        )
        deviations = np.sqrt(squares * regression.dispersion * regression.rows.scales[rows])
        terms = np.array([squares, deviations, squares * (residuals**2 + fallback)])
        add_by_code(self._hidden, terms, self._sums.repeats[rows], self._codes[rows])

    def _unseen_dependence(self) -> Trace:
        """What terms that rest on one cluster would add if its rows moved together, which no residual can rule out.

        Where most clusters have such terms, as with firm effects, that movement is what the terms stand for.
        """
        shares, deviations, independent = self._hidden
        if not 0 < np.count_nonzero(shares > 1 - _HIDDEN) < self._count / 2:
            return Trace()
        excess = (deviations**2 / np.maximum(shares, 1) - independent).clip(0)
        return Trace(float(excess.sum()), float(excess @ excess))

    def trace(self) -> TraceByUnits:
        sums, codes, count = self._sums, self._codes, self._count
        heavy = np.any([np.bincount(codes, sums.repeats * one.column_leverages) > LIGHT for one in sums.regressions], 0)
        reserve_cells(
            count * sums.size + 8 * sums.width * np.bincount(codes)[heavy].max(initial=0), "the clusters' sums"
        )
        working = self._working_variances() if heavy.any() else None
        for members in cluster_batches(codes, heavy, sums.width):
            self._adjust(members, working)
        totals, means = np.zeros((sums.size, count)), np.zeros((1, count))
        for run, designs, scores in self._scores():
            add_by_code(totals, scores, sums.repeats[run], codes[run])
            if sums.for_test:
                add_by_code(means, reduce(np.add, map(_squared_lengths, designs))[None], sums.repeats[run], codes[run])
        sums.regressions[0].rows.centre_in_strata(totals)
        terms = [sums.add_units(totals[:, run], np.ones(run.stop - run.start)) for run in runs_of(count, sums.size)]
        sums.by_row += (np.concatenate(terms) / np.bincount(codes, sums.repeats))[codes]
        sums.terms.append(np.array([np.ones(count), means[0], means[0] * self._centring]).compress(~heavy, axis=1))
        unseen = Trace() if sums.regressions[0].rows.serial else self._unseen_dependence()  # a series shows its memory
        return TraceByUnits(sums.trace() + unseen, self._off_block + self._spanned, sums.by_row)


def _cell_shares(factor: Factor, repeats: Vector, codes: Indices) -> tuple[Indices, Vector]:
    """The cells in which levels meet clusters, and each cell's share of its level's weight."""
    cells = crossed(factor.codes, codes)
    return cells, np.bincount(cells, repeats * factor.shares).clip(0, 1)


def _of_effects(variances: RowVariances, factor: Factor, codes: Indices | None) -> tuple[Trace, Vector]:
    """The same for an absorbed factor, whose hat blocks are known: one eigenvector for each level in a cluster."""
    regression, repeats = variances.regression, variances.regression.rows.repeats
    by_row, by_cell, eigenvalues = factor.leverages, Trace(), np.zeros(factor.codes.max() + 1)
    between = np.zeros(by_row.size)
    if codes is not None:
        (cells, shares), taken = _cell_shares(factor, repeats, codes), regression.column_leverages
        sizes, of_cells = np.bincount(cells, regression.row_weights), np.bincount(cells, repeats * by_row)
        for other in regression.factors:  # each takes from a cell's sum through the rows that share one of its levels
            alike = crossed(cells, other.codes)
            taken = taken + np.bincount(alike, repeats * other.leverages)[alike]
        shares = np.maximum(shares, np.bincount(cells, regression.row_weights * taken) / sizes).clip(0, 1)
        weights, factors = shrinkage(shares)
        squares = np.bincount(cells, regression.rows.weights * regression.predictor.slopes) ** 2 / sizes
        levels = np.empty(shares.size, np.int64)
        levels[cells] = factor.codes
        corrections, design_effects = variances.of_cells(cells, levels, shares, squares)
        terms = of_cells * factors * corrections * squares
        eigenvalues += np.bincount(levels, terms)
        between = (terms / np.bincount(cells, repeats))[cells]
        noises = (of_cells * factors) ** 2 @ (1 - shares), terms**2 @ factors.clip(1, 2) / 2
        by_cell, by_row = Trace(0, 0, 0, *map(float, noises)), by_row * (weights * design_effects)[cells]
    terms, noise, pooled, observed = repeats * by_row, 0.0, 0.0, 0.0
    for run in runs_of(terms.size, WorkingRegression.CELLS):
        (weights, factors, residuals, fallback), leverages = variances.adjusted(run), by_row[run]
        terms[run] *= residuals**2 + fallback
        noise += float(repeats[run] @ ((leverages * factors) ** 2 * (1 - regression.leverages[run])))
        pooled += float(repeats[run] @ (leverages * weights))
        observed += float(repeats[run] @ ((leverages * residuals**2) ** 2 * factors.clip(1, 2))) / 2
    eigenvalues += np.bincount(factor.codes, terms)
    noise += pooled**2 / regression.residual_df
    fields = eigenvalues.sum(), eigenvalues @ eigenvalues, repeats @ factor.leverages, noise, observed
    return by_cell + Trace(*map(float, fields)), between + terms / repeats


def adjusted_trace(
    variances: Sequence[RowVariances],
    maps: Sequence[Matrix],
    rows: Rows,
    effects: Sequence[tuple[Factor, float]] = (),
    for_test: bool = True,
) -> TraceByUnits:
    """`maps` take each predictor's scores to the chosen directions. Each of `effects` counts by the given share."""

    def by_units(codes: Indices | None) -> TraceByUnits:
        with scratch():
            reserve_cells((8 + 8 * len(variances) + 8 * bool(effects)) * rows.weights.size, "the rows' errors")
            sums = _Sums(variances, maps, for_test)
            trace, off_block, terms = _by_rows(sums) if codes is None else _ByClusters(sums, codes).trace()
            for factor, share in effects:
                of_factor, its_terms = _of_effects(variances[0], factor, codes)
                trace, terms = trace + of_factor.times(share), terms + share * its_terms
            return TraceByUnits(trace, off_block, terms)

    if rows.lags:
        traces, *by_row = zip(*(by_units(codes) for codes in rows.staggered_stretches()), strict=True)
        return TraceByUnits(sum(traces, Trace()).times(1 / len(traces)), *np.mean(by_row, axis=1))
    if len(rows.codes) < 2:
        return by_units(rows.codes[0] if rows.codes else None)
    first, second, both = (by_units(codes) for codes, _ in rows.groupings)
    a, b = first.trace, second.trace
    value = float(two_way(a.value, b.value, both.trace.value))
    of_square = max(one.of_square * (value / one.value) ** 2 if one.value else 0.0 for one in (a, b))
    trace = Trace(value, of_square, a.mean, a.noise + b.noise, a.observed_noise + b.observed_noise)
    return TraceByUnits(trace, np.minimum(first.off_block, second.off_block), first.terms + second.terms - both.terms)
