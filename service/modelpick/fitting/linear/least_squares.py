"""Least squares for any subset of a design's terms, from one factorisation."""

import math

import numpy as np
from scipy.linalg import solve_triangular

from modelpick.arrays import Indices, Mask, Masks, Matrix, Vector, inlined, kernel
from modelpick.criteria.definitions import Context, Fits
from modelpick.data.weights import Weights
from modelpick.errors import Refusal
from modelpick.fitting.fit import Estimates
from modelpick.fitting.model import Model
from modelpick.fitting.spaces.basis import Basis
from modelpick.fitting.spaces.effects import Effects
from modelpick.fitting.spaces.spans import span_of
from modelpick.formula.design import Design
from modelpick.numerics.columns import Runs
from modelpick.numerics.factorise import ALIAS_TOLERANCE, inverse_of_lower, row_blocks
from modelpick.numerics.orthogonal import dot, extend_basis, scale_into, subtract
from modelpick.numerics.products import row_lengths

_RSS, _RANK, _PRESS, _LEVERAGED_SS, _SQUARES, _FOURTH_POWERS = range(6)
_FULL_LEVERAGE = 1e-9  # within this of 1, a row has no prediction from the others
_RESPONSE_SCALES = 1e-140, 1e140
_WORK_PER_CALL = 40_000_000


@inlined
def _extend_rows(stack: Matrix, column: Vector, rank: int, loadings: Vector, effect: float) -> None:
    """Carry one more basis vector to the data rows. Rows 3 r, 3 r + 1 and 3 r + 2 hold it, residuals and leverages."""
    unit = stack[3 * rank + 3]
    scale_into(unit, 1.0 / loadings[rank], column)
    for i in range(rank):
        subtract(unit, loadings[i] / loadings[rank], stack[3 * i + 3])
    residuals, leverages = stack[3 * rank + 4], stack[3 * rank + 5]
    earlier_residuals, earlier_leverages = stack[3 * rank + 1], stack[3 * rank + 2]
    for i in range(unit.size):
        residuals[i] = earlier_residuals[i] - effect * unit[i]
        leverages[i] = earlier_leverages[i] + unit[i] * unit[i]


@kernel
def _add_row_sums(errors: Vector, leverages: Vector, weights: Vector, sums: Matrix, model: int) -> None:
    press = leveraged = squares = fourth = 0.0
    for i in range(weights.size):
        square, free = weights[i] * errors[i] * errors[i], 1.0 - leverages[i]
        press += math.inf if free <= _FULL_LEVERAGE else square / (free * free)
        leveraged += square * leverages[i]
        squares += square
        fourth += square * errors[i] * errors[i]
    sums[_PRESS, model] += press
    sums[_LEVERAGED_SS, model] += leveraged
    sums[_SQUARES, model] += squares
    sums[_FOURTH_POWERS, model] += fourth


@kernel
def _traces(sums: Matrix, weights: Vector, n: float) -> Vector:
    """Takeuchi's count of each model's parameters: the coefficients' part, and the variance's."""
    traces, total = np.empty(sums.shape[1]), weights.sum()
    for model in range(traces.size):
        variance = sums[_RSS, model] / n
        of_variance = sums[_FOURTH_POWERS, model] / variance**2 - 2 * sums[_SQUARES, model] / variance + total
        traces[model] = sums[_LEVERAGED_SS, model] / variance + of_variance / (2 * n)
    return traces


@kernel
def _score(
    coordinates: Matrix,
    heights: Indices,
    floors: Vector,
    starts: Indices,
    masks: Masks,
    block: Matrix,
    absorbed: Vector,
    weights: Vector,
    sums: Matrix,
) -> None:
    """Score each mask of terms, reusing the basis of the leading terms that it shares with the mask before.

    `block` holds standardised data rows, or none; their sums for PRESS and TIC are added to `sums`. `absorbed`
    holds the leverages that those rows have from absorbed effects.
    """
    size, terms = coordinates.shape[1], masks.shape[1]
    basis, residuals, loadings = np.empty((size + 1, size)), np.empty((size + 1, size)), np.empty(size + 1)
    stack, rank_before = np.empty((3 * size + 3, weights.size)), np.zeros(terms + 2, np.int64)
    residuals[0], stack[1], stack[2] = coordinates[-1], block[-1], absorbed
    for model, mask in enumerate(masks):
        first = 0 if model else -1  # term -1 is the intercept
        while 0 <= first < terms and mask[first] == masks[model - 1, first]:
            first += 1
        rank = rank_before[first + 1]
        for term in range(first, terms):
            if term < 0 or mask[term]:
                for j in range(starts[term] if term >= 0 else 0, starts[term + 1]):
                    if extend_basis(basis, rank, coordinates[j, : heights[j]], loadings, floors[j]):
                        effect = dot(basis[rank], residuals[rank])
                        scale_into(residuals[rank + 1], 1.0, residuals[rank])
                        subtract(residuals[rank + 1], effect, basis[rank])
                        if weights.size:
                            _extend_rows(stack, block[j], rank, loadings, effect)
                        rank += 1
            rank_before[term + 2] = rank
        sums[_RSS, model], sums[_RANK, model] = dot(residuals[rank], residuals[rank]), rank
        _add_row_sums(stack[3 * rank + 1], stack[3 * rank + 2], weights, sums, model)


@kernel
def columns_of(starts: Indices, mask: Mask) -> Indices:
    """The design columns of the intercept and the chosen terms."""
    chosen = np.ones(starts[-1], np.bool_)
    for term, present in enumerate(mask):
        chosen[starts[term] : starts[term + 1]] = present
    return np.flatnonzero(chosen)


def centred_squares(values: Vector, weights: Vector) -> float:
    deviations = values - weights @ values / weights.sum()
    return float(np.einsum("i,i,i", weights, deviations, deviations))


class LeastSquares:
    def __init__(
        self,
        columns: Matrix | Design,
        starts: Indices,
        y: Vector,
        weights: Weights | Vector,
        log_jacobian: float = 0.0,
        effects: Effects | None = None,
    ) -> None:
        """`log_jacobian` turns the log-likelihood of `y` into that of the caller's response."""
        self.weighting = weighting = weights if isinstance(weights, Weights) else Weights("weights", weights)
        self.starts, self.weights, self._effects, intercept = starts, weighting.counts, effects, bool(starts[0])
        self.span = span_of(columns, weighting.metric, intercept, y, effects)
        self.factor = factor = self.span.factor
        self._leverages: tuple[Indices, Vector] | None = None
        if not _RESPONSE_SCALES[0] < factor.scales[-1] < _RESPONSE_SCALES[1]:
            raise Refusal("The response's scale is beyond 1e-140 to 1e140, so its squares do not fit. Rescale it.")
        if weighting.precisions is not None:
            log_jacobian += float(np.log(weighting.precisions).sum()) / 2
        self.unit = float(factor.scales[-1]) ** 2
        """Sums of squares in `factor` are in this unit."""
        self.rank = int(factor.heights[-2]) if self.span.width else 0
        response = factor.coordinates[-1]
        total_ss = self.unit * float(response[intercept:] @ response[intercept:])
        within_ss, total_ss = total_ss, centred_squares(y, weighting.metric) if effects else total_ss
        if total_ss == 0:
            raise Refusal("The response, less any offset, is constant, so there is nothing to explain.")
        self.exact_fit = bool(factor.heights[-1] == self.rank)
        self.zero_rss = 100 * ALIAS_TOLERANCE**2 * within_ss if self.exact_fit else 0.0
        n = float(weighting.n)
        full_rss = math.nan if self.exact_fit else self.unit * float(response[-1]) ** 2
        absorbed = effects.rank if effects else 0
        variance, total_df = full_rss / max(n - self.rank - absorbed, 1), n - (intercept or absorbed > 0)
        self.context = Context(
            n,
            total_ss,
            total_df,
            full_rss,
            variance,
            variance,
            log_jacobian,
            shared_parameters=1 + absorbed,
            least_squares=True,
        )

    @classmethod
    def of(cls, model: Model) -> "LeastSquares":
        y = model.linear_response - model.offset if "mean" in model.known else model.linear_response
        design, weights = model.design, model.sample.weighting
        return cls(design, design.starts, y, weights, model.linear_log_jacobian, model.effects)

    def score(self, masks: Masks, with_rows: bool = False) -> Fits:
        """A model that fits exactly has an RSS of 0. PRESS and the trace take `with_rows`."""
        factor, context = self.factor, self.context
        size = factor.coordinates.shape[1]
        one_by_one = with_rows and self.span.implied and (self.span.coded or len(masks) == 1)
        rows = self.weights.size if with_rows and not one_by_one else 0
        block_rows = max(500, 2 * size)
        widest = size if size < 64 else 1 + min(size, int((masks @ np.diff(self.starts)).max(initial=0)))
        per_call = max(1, _WORK_PER_CALL // (widest * widest * (size + min(rows, block_rows))))
        chunks = []
        for first, last in row_blocks(len(masks), max(per_call, 4096 * (size < 16))):
            sums = np.zeros((6, last - first))
            for start, stop in row_blocks(rows, block_rows) if rows else [] if one_by_one else [(0, 0)]:
                block, squares = self._rows(start, stop), self.weighting.squares[start:stop]
                absorbed = self._absorbed_leverages(start, stop)
                _score(*factor.columns, self.starts, masks[first:last], block, absorbed, squares, sums)
            for model in range(last - first) if one_by_one else ():
                sums[:, model] += self._row_sums(masks[first + model])
            chunks.append(sums)
        sums = chunks[0] if len(chunks) == 1 else np.hstack(chunks)
        rss, press = self.unit * sums[_RSS], self.unit * sums[_PRESS] if with_rows else np.full(len(masks), np.nan)
        trace = _traces(sums, self.weighting.squares, context.n) if with_rows else press
        if self.exact_fit:
            rss[rss <= self.zero_rss] = 0.0
        return Fits(context.deviance(rss), sums[_RANK] + context.shared_parameters, rss, press, trace)

    def _rows(self, start: int, stop: int) -> Matrix:
        """Standardised, and scaled so that the rows have one variance."""
        rows = self.span.standardised(start, stop)
        if self.weighting.precisions is not None:
            rows *= np.sqrt(self.weighting.precisions[start:stop])
        return rows

    def _absorbed_leverages(self, start: int, stop: int) -> Vector:
        if not self._effects or start == stop:
            return np.zeros(stop - start)
        leverages, precisions = self._effects.under(self.weighting.metric).leverages, self.weighting.precisions
        return leverages[start:stop] if precisions is None else leverages[start:stop] * precisions[start:stop]

    def _row_sums(self, mask: Mask) -> Vector:
        """Of one model, from its regressors' products and without dense rows of any factor."""
        kept, triangle, effects, rss = self.solve(columns := columns_of(self.starts, mask))
        of_columns, precisions = self.column_leverages(columns), self.weighting.precisions
        coefficients = solve_triangular(triangle.T, effects, check_finite=False) if kept.size else effects
        residuals = self.span.combined(np.append(kept, self.span.width), np.append(-coefficients, 1.0)[None])
        self._absorbed_leverages(0, 1)  # once, before threads ask for them

        def in_run(start: int, stop: int) -> tuple[Matrix]:
            sums, errors = np.zeros((6, 1)), np.zeros(stop - start)
            residuals.add_to(errors, np.ones(1), start)
            if precisions is not None:
                errors *= np.sqrt(precisions[start:stop])
            leverages = of_columns[start:stop] + self._absorbed_leverages(start, stop)
            _add_row_sums(errors, leverages, self.weighting.squares[start:stop], sums, 0)
            return (sums,)

        totals = Runs(self.weights.size).sum(in_run)[0][:, 0]
        totals[_RSS], totals[_RANK] = rss, kept.size
        return totals

    def column_leverages(self, columns: Indices, basis: Basis | None = None) -> Vector:
        """Of each row, before any sampling weight. The last are kept, since criteria and errors both ask."""
        if (known := self._leverages) is None or not np.array_equal(known[0], columns):
            regressors, precisions = (basis or self.span.basis(columns)).regressors, self.weighting.precisions
            weights = np.ones(regressors.length) if precisions is None else precisions
            known = self._leverages = columns, regressors.leverages(weights / self.span.total)
        return known[1]

    def solve(self, columns: Indices) -> tuple[Indices, Matrix, Vector, float]:
        """The columns that are not aliased, their triangle, the effects and the RSS, all in the factor's units."""
        kept, basis, triangle = self.factor.subset(columns)
        effects = basis @ self.factor.coordinates[-1]
        residual = self.factor.coordinates[-1] - effects @ basis
        return kept, triangle, effects, float(residual @ residual)

    def estimate(self, mask: Mask) -> Estimates:
        factor, columns = self.factor, columns_of(self.starts, mask)
        kept, triangle, effects, rss = self.solve(columns)
        per_effect = factor.in_own_units(kept, inverse_of_lower(triangle).T) * factor.scales[-1]
        values, std_errors = np.zeros((2, self.starts[-1]))
        values[columns] = std_errors[columns] = np.nan
        values[kept] = per_effect @ effects
        if factor.intercept:
            values[0] += factor.centres[-1]
        df = self.context.n - kept.size - (self.context.shared_parameters - 1)
        std_errors[kept] = row_lengths(per_effect) * math.sqrt(rss / df if df else math.nan)
        return Estimates(values, std_errors)

    def basis(self, mask: Mask) -> Matrix:
        """An orthonormal basis of the model's span, in the coordinates of `factor`."""
        return self.factor.subset(columns_of(self.starts, mask))[1]

    def orthonormal_rows(self, start: int, stop: int) -> Matrix:
        """At some data rows: the full model's basis, and last its residuals, each of length 1 over all rows."""
        factor, rows = self.factor, self._rows(start, stop)
        return inverse_of_lower(factor.coordinates[factor.independent]) @ rows[factor.independent]

    def aliased(self, mask: Mask) -> list[int]:
        if self.rank == self.span.width:
            return []
        columns = columns_of(self.starts, mask)
        kept = self.factor.subset(columns)[0]
        return sorted(set(columns.tolist()) - set(kept.tolist()))
