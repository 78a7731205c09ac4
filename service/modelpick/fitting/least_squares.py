"""Least squares for any subset of a design's terms, from one factorisation."""

import math
from dataclasses import dataclass

import numpy as np

from modelpick.arrays import Indices, Mask, Masks, Matrix, Vector, inlined, kernel
from modelpick.criteria.definitions import Context, Fits
from modelpick.data.weights import Weights
from modelpick.errors import Refusal
from modelpick.fitting.specification import Model
from modelpick.numerics.factorise import ALIAS_TOLERANCE, factorise, row_blocks, standardised_rows
from modelpick.numerics.factorise import inverse_of_lower as inverse_of_lower
from modelpick.numerics.orthogonal import dot, extend_basis, scale_into, subtract

_RSS, _RANK, _PRESS, _LEVERAGED_SS, _SQUARES, _FOURTH_POWERS = range(6)
_FULL_LEVERAGE = 1e-9  # within this of 1, a row has no prediction from the others
_RESPONSE_SCALES = 1e-140, 1e140
_SAME_SUM = 1e-6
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
def _score(
    coordinates: Matrix,
    heights: Indices,
    floors: Vector,
    starts: Indices,
    masks: Masks,
    block: Matrix,
    weights: Vector,
    sums: Matrix,
) -> None:
    """Score each mask of terms, reusing the basis of the leading terms that it shares with the mask before.

    `block` holds standardised data rows, or none; their sums for PRESS and TIC are added to `sums`.
    """
    size, terms = coordinates.shape[1], masks.shape[1]
    basis, residuals, loadings = np.empty((size + 1, size)), np.empty((size + 1, size)), np.empty(size + 1)
    stack, rank_before = np.empty((3 * size + 3, weights.size)), np.zeros(terms + 2, np.int64)
    residuals[0], stack[1], stack[2] = coordinates[-1], block[-1], 0.0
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
        errors, leverages = stack[3 * rank + 1], stack[3 * rank + 2]
        press = leveraged = squares = fourth = 0.0
        for i in range(weights.size):
            square, free = weights[i] * errors[i] * errors[i], 1.0 - leverages[i]
            press += square / (free * free) if free > _FULL_LEVERAGE else math.inf
            leveraged += square * leverages[i]
            squares += square
            fourth += square * errors[i] * errors[i]
        sums[_PRESS, model] += press
        sums[_LEVERAGED_SS, model] += leveraged
        sums[_SQUARES, model] += squares
        sums[_FOURTH_POWERS, model] += fourth


@kernel
def columns_of(starts: Indices, mask: Mask) -> Indices:
    """The design columns of the intercept and the chosen terms."""
    chosen = np.ones(starts[-1], np.bool_)
    for term, present in enumerate(mask):
        chosen[starts[term] : starts[term + 1]] = present
    return np.flatnonzero(chosen)


@dataclass(frozen=True)
class Estimates:
    """One entry per design column: 0 outside the model, and NaN for an aliased column."""

    values: Vector
    std_errors: Vector


class LeastSquares:
    def __init__(
        self, columns: Matrix, starts: Indices, y: Vector, weights: Weights | Vector, log_jacobian: float = 0.0
    ) -> None:
        """`log_jacobian` turns the log-likelihood of `y` into that of the caller's response."""
        self.weighting = weighting = weights if isinstance(weights, Weights) else Weights("weights", weights)
        self.starts, self.weights, self._parts = starts, weighting.counts, [columns, y[None]]
        intercept = bool(starts[0])
        self.factor = factor = factorise(self._parts, weighting.metric, intercept=intercept, response=True)
        if not _RESPONSE_SCALES[0] < factor.scales[-1] < _RESPONSE_SCALES[1]:
            raise Refusal("The response's scale is beyond 1e-140 to 1e140, so its squares do not fit. Rescale it.")
        if weighting.precisions is not None:
            log_jacobian += float(np.log(weighting.precisions).sum()) / 2
        self.unit = float(factor.scales[-1]) ** 2
        """Sums of squares in `factor` are in this unit."""
        self.rank = int(factor.heights[-2]) if len(columns) else 0
        response = factor.coordinates[-1]
        total_ss = self.unit * float(response[intercept:] @ response[intercept:])
        if total_ss == 0:
            raise Refusal("The response, less any offset, is constant, so there is nothing to explain.")
        self.exact_fit = bool(factor.heights[-1] == self.rank)
        self.zero_rss = 100 * ALIAS_TOLERANCE**2 * total_ss if self.exact_fit else 0.0
        n = float(weighting.n)
        full_rss = math.nan if self.exact_fit else self.unit * float(response[-1]) ** 2
        variance = full_rss / max(n - self.rank, 1)
        self.context = Context(n, total_ss, n - intercept, full_rss, variance, variance, log_jacobian)

    @classmethod
    def of(cls, model: Model) -> "LeastSquares":
        y, weights = model.linear_response, model.sample.weighting
        return cls(model.design.columns, model.design.starts, y - model.offset, weights, model.linear_log_jacobian)

    def score(self, masks: Masks, with_rows: bool = False) -> Fits:
        """A model that fits exactly has an RSS of 0. PRESS and the trace take `with_rows`."""
        factor, context = self.factor, self.context
        size = factor.coordinates.shape[1]
        rows = self.weights.size if with_rows else 0
        block_rows = max(500, 2 * size)
        widest = size if size < 64 else 1 + min(size, int((masks @ np.diff(self.starts)).max(initial=0)))
        per_call = max(1, _WORK_PER_CALL // (widest * widest * (size + min(rows, block_rows))))
        chunks = []
        for first, last in row_blocks(len(masks), max(per_call, 4096 * (size < 16))):
            sums = np.zeros((6, last - first))
            for start, stop in row_blocks(rows, block_rows) if rows else [(0, 0)]:
                block, squares = self._rows(start, stop), self.weighting.squares[start:stop]
                _score(*factor.columns, self.starts, masks[first:last], block, squares, sums)
            chunks.append(sums)
        rss, rank, press, leveraged, second, fourth = chunks[0] if len(chunks) == 1 else np.hstack(chunks)
        if with_rows:
            variance = rss / context.n
            of_variance = fourth / variance**2 - 2 * second / variance + self.weighting.squares.sum()
            trace = leveraged / variance + of_variance / (2 * context.n)
            press = self.unit * press
        else:
            trace = press = np.full(rss.size, np.nan)
        rss = self.unit * rss
        if self.exact_fit:
            rss[rss <= self.zero_rss] = 0.0
        return Fits(context.deviance(rss), rank + 1, rss, press, trace)

    def _rows(self, start: int, stop: int) -> Matrix:
        """Standardised, and scaled so that the rows have one variance."""
        rows = standardised_rows(self._parts, self.factor.centres, self.factor.scales, start, stop)
        if self.weighting.precisions is not None:
            rows *= np.sqrt(self.weighting.precisions[start:stop])
        return rows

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
        values[: self.starts[0]] += factor.centres[-1]
        df = self.context.n - kept.size
        std_errors[kept] = np.hypot.reduce(per_effect, axis=1, initial=0) * math.sqrt(rss / df if df else math.nan)
        return Estimates(values, std_errors)

    def basis(self, mask: Mask) -> Matrix:
        """An orthonormal basis of the model's span, in the coordinates of `factor`."""
        return self.factor.subset(columns_of(self.starts, mask))[1]

    def orthonormal_rows(self, start: int, stop: int) -> Matrix:
        """At some data rows: the full model's basis, and last its residuals, each of length 1 over all rows."""
        factor, rows = self.factor, self._rows(start, stop)
        return inverse_of_lower(factor.coordinates[factor.independent]) @ rows[factor.independent]

    def first_inestimable(self, columns: Matrix) -> int | None:
        """An aliased column that at these new rows is not the same sum of the others, if there is one."""
        factor = self.factor
        kept = factor.independent[: self.rank]
        rows = (columns - factor.centres[:-1, None]) / factor.scales[:-1, None]
        in_basis = inverse_of_lower(factor.coordinates[kept, : self.rank]) @ rows[kept]
        for j in np.delete(np.arange(len(columns)), kept):
            misses = abs(factor.coordinates[j, : self.rank] @ in_basis - rows[j])
            if (misses > _SAME_SUM * (1 + abs(rows).max(axis=0))).any():
                return int(j)
        return None

    def aliased(self, mask: Mask) -> list[int]:
        if self.rank == len(self._parts[0]):
            return []
        columns = columns_of(self.starts, mask)
        kept = self.factor.subset(columns)[0]
        return sorted(set(columns.tolist()) - set(kept.tolist()))
