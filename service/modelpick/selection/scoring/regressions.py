"""Least squares for long runs of models that differ in their last few terms, at tens of nanoseconds each.

Gram-Schmidt takes each entering column out of all later ones, so a model costs only what it adds to the one before.
Each vector carries its coefficients on the columns taken out so far, so the response's are the estimates.
"""

import math
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Indices, Mask, Masks, Matrix, Vector, inlined, kernel, lean_kernel
from modelpick.budget import checkpoint, reserve_cells, scratch
from modelpick.criteria.definitions import Fits
from modelpick.fitting.linear.least_squares import LeastSquares
from modelpick.numerics.factorise import inverse_of_lower
from modelpick.numerics.orthogonal import dot
from modelpick.numerics.products import times

WIDE, HUGE, _MOST_HUGE = 8, 100, 4  # a term's columns, and a count of terms
_WORK_PER_CALL = 40_000_000
_VARIANCES, _RESPONSE = -2, -1  # the last rows of a level
_MODEL, _TERM, _COLUMN = range(3)


class _Stack(NamedTuple):
    """The state of a run, which can be resumed."""

    rows: Matrix
    """Coordinates, then coefficients. Each level has its columns, then the estimates' variances and the response."""
    ends: Indices
    """Of each level's rows."""
    places: Indices
    """Of each column in the design."""
    floors: Vector
    starts: Indices
    varies: Mask
    """Whether the models differ up to the term. If not, its level replaces the one before."""
    depths: Indices
    """The level before each term."""
    sizes: Indices
    """And the terms."""
    ranks: Indices
    """And the rank."""
    kept: Indices
    """The place of each coefficient."""
    cursor: Indices
    height: int
    most: int
    """Terms in a model. Nothing follows one with so many, so it updates the response alone."""


class Regressed(NamedTuple):
    rss: Vector
    ranks: Vector
    values: Matrix
    """A row for each column: NaN for one that the model lacks, or that is aliased in it."""
    std_errors: Matrix


class _Output(NamedTuple):
    models: Regressed
    units: Vector
    residual_df: float
    """Before any coefficient."""


@inlined
def _take_out(stack: _Stack, depths: tuple[int, int], j: int, stop: int, rank: int) -> bool:
    """Take column j out of the later ones before `stop`, and of the response. Returns whether it was not aliased."""
    old_end, new_end, rows = stack.ends[depths[0]], stack.ends[depths[1]], stack.ends[0]
    source, target = stack.rows[old_end - rows : old_end], stack.rows[new_end - rows : new_end]
    height, floor, stack.kept[rank] = stack.height, stack.floors[stack.places[j]], stack.places[j]
    pivot, variances = source[j, : height + rank], target[_VARIANCES, height:]
    square = dot(pivot[:height], pivot)
    inverse = 1.0 / square if square > floor * floor else 0.0
    for later in range(j + 1, stop + 1):
        row = later if later < stop else len(source) + _RESPONSE
        old, new = source[row], target[row]
        multiple = dot(pivot[:height], old) * inverse
        for i in range(pivot.size):
            new[i] = old[i] - multiple * pivot[i]
        new[pivot.size] = -multiple
    earlier, coefficients = source[_VARIANCES, height:], pivot[height:]
    for i in range(rank):
        variances[i] = earlier[i] + coefficients[i] * coefficients[i] * inverse
    variances[rank] = inverse
    return inverse > 0.0


@inlined
def _write(stack: _Stack, out: _Output, model: int) -> None:
    level, rank = stack.rows[: stack.ends[stack.depths[-1]]], stack.ranks[-1]
    response, variances = level[_RESPONSE], level[_VARIANCES, stack.height :]
    rss, ranks, values, std_errors = out.models
    rss[model], ranks[model] = dot(response[: stack.height], response), rank
    variance = rss[model] / (out.residual_df - rank)
    for i in range(rank if len(values) else 0):
        place = np.uint64(stack.kept[i])
        values[place, model] = -response[stack.height + i] * out.units[place]
        std_errors[place, model] = math.sqrt(variances[i] * variance) * out.units[place]


@lean_kernel
def _run(stack: _Stack, masks: Masks, out: _Output, work: int) -> None:
    """Go on from the cursor until the masks end or `work` is spent."""
    terms, columns, cursor = masks.shape[1], stack.places.size, stack.cursor
    first, resumed = cursor[_TERM], cursor[_COLUMN]
    for model in range(cursor[_MODEL], len(masks)):
        mask = masks[model]
        for term in range(first, terms):
            depth, start, stop = stack.depths[term], stack.starts[term], stack.starts[term + 1]
            if not resumed:
                stack.depths[term + 1] = depth + (mask[term] and stack.varies[term])
                stack.ranks[term + 1] = stack.ranks[term]
                stack.sizes[term + 1] = stack.sizes[term] + mask[term]
            if not mask[term]:
                continue
            below, rank = stack.depths[term + 1], stack.ranks[term + 1]
            needed = stop if stack.sizes[term + 1] == stack.most else columns
            for j in range(max(start, resumed), stop):
                if work < 0:
                    cursor[_MODEL], cursor[_TERM], cursor[_COLUMN] = model, term, j * (j > start)
                    return
                rank += _take_out(stack, (below if j > start else depth, below), j, needed, rank)
                stack.ranks[term + 1], work = rank, work - (needed - j + 1) * (stack.height + rank)
            resumed = 0
        _write(stack, out, model)
        first = 0
        while first < terms and model + 1 < len(masks) and mask[first] == masks[model + 1, first]:
            first += 1
    cursor[_MODEL] = len(masks)


@kernel
def _survey(masks: Masks) -> tuple[Mask, int]:
    """The terms in which the models differ, and the most terms that one has."""
    counts, most = np.zeros(masks.shape[1], np.int32), 0
    for mask in masks:
        size = 0
        for term in range(mask.size):
            counts[term] += mask[term]
            size += mask[term]
        most = max(most, size)
    return (counts > 0) & (counts < len(masks)), most


class _Start(NamedTuple):
    """The level after the intercept and some huge terms, for the other terms' columns."""

    level: Matrix
    kept: Indices


class Regressions:
    """Wide terms go first, so that they are taken out seldom, and each choice of the huge ones only once."""

    def __init__(self, least_squares: LeastSquares, with_estimates: bool) -> None:
        self._least_squares, self._with_estimates = least_squares, with_estimates
        factor, starts = least_squares.factor, least_squares.starts
        self._widths = widths = np.diff(starts)
        self._full_rank = least_squares.rank == starts[-1]
        # Which column is aliased depends on the order, though the fit does not.
        any_order = not with_estimates or self._full_rank
        order = np.argsort(np.where(widths >= WIDE, -widths, 0) * any_order, kind="stable")
        self._huge, self._others = np.split(order, [min(int((widths >= HUGE).sum()), _MOST_HUGE) * any_order])
        self._height = factor.coordinates.shape[1] - factor.intercept
        self._starts: dict[bytes, _Start] = {}

    def __call__(self, masks: Masks) -> Regressed:
        """A model's numbers do not depend on the others that it comes with."""
        if not (self._widths >= WIDE).any() or len(masks) == 1:
            return self._regress(masks)
        order = self._sharing_order(masks)
        changes = np.flatnonzero(np.diff(masks[order][:, self._huge], axis=0).any(axis=1)) + 1
        whole = self._blank(len(masks))
        for own in np.split(order, changes):
            for target, part in zip(whole, self._regress(masks[own]), strict=True):
                target[..., own] = part
        return whole

    def _sharing_order(self, masks: Masks) -> Indices:
        return np.lexsort(np.packbits(masks[:, np.append(self._huge, self._others)], axis=1).T[::-1])

    def products(self, masks: Masks) -> float:
        """About how many multiplications these models take, once the huge terms are out."""
        widths = self._widths[self._others]
        masks = masks[self._sharing_order(masks)][:, self._others]
        return float(added_terms(masks).sum(axis=0) @ (widths * np.cumsum(widths[::-1] + 1)[::-1]) * self._height)

    def _blank(self, count: int) -> Regressed:
        width = int(self._least_squares.starts[-1]) * self._with_estimates
        return Regressed(*np.empty((2, count)), *np.full((2, width, count), np.nan))

    def _places(self, terms: Indices) -> Indices:
        widths = self._widths[terms]
        shifts = self._least_squares.starts[terms + 1] - np.cumsum(widths)
        return np.asarray(np.repeat(shifts, widths) + np.arange(widths.sum()))

    def _after_intercept(self, terms: Indices) -> _Start:
        """The intercept's coefficient is kept in the columns' own units."""
        factor, rows = self._least_squares.factor, np.append(self._places(terms), [-1, -1])
        level, intercept = np.zeros((rows.size, self._height + factor.intercept)), int(factor.intercept)
        level[:, : self._height] = factor.coordinates[rows, intercept:]
        if intercept:
            length = factor.coordinates[0, 0]
            level[:, -1] = -factor.coordinates[rows, 0] / length - factor.centres[rows] / factor.scales[rows]
            level[_VARIANCES, -1] = length**-2
        return _Start(level, np.zeros(intercept, np.int64))

    def _start(self, mask: Mask) -> _Start:
        huge = self._huge[mask[self._huge]]
        if huge.tobytes() not in self._starts:
            terms = np.append(huge, self._others)
            start = self._after_intercept(terms)
            if huge.size and self._full_rank:
                start = self._without_huge(start, self._places(huge))
            elif huge.size:
                stack = self._run(start, terms, (np.arange(terms.size) < huge.size)[None], self._blank(1), final=False)
                rank, rows = stack.ranks[-1], self._widths[self._others].sum() + 2
                start = _Start(stack.rows[-rows:, : self._height + rank].copy(), stack.kept[:rank])
            self._starts[huge.tobytes()] = start
        return self._starts[huge.tobytes()]

    def _without_huge(self, start: _Start, places: Indices) -> _Start:
        """From the design's dual basis, in which the other columns' duals span all that these ones do not."""
        factor, height = self._least_squares.factor, self._height
        first, width = int(factor.intercept), len(factor.coordinates) - 1
        duals = np.zeros((height, width - first))
        duals[: width - first] = inverse_of_lower(factor.coordinates[first:width, first:width])
        others = np.linalg.qr(np.delete(duals, places - first, axis=1))[0]
        duals = duals[:, places - first]
        duals -= times(others, times(others.T, duals))  # now of these columns alone
        huge, rest = np.split(start.level, [places.size])
        multiples = times(rest[:, :height], duals)
        level = np.hstack([rest - times(multiples, huge), -multiples])
        of_intercept = rest[_VARIANCES, height:] + np.sum((duals @ huge[:, height:]) ** 2, axis=0)
        level[_VARIANCES, height:] = np.append(of_intercept, np.vecdot(duals.T, duals.T))
        return _Start(level, np.append(start.kept, places))

    def _regress(self, masks: Masks) -> Regressed:
        """For models with the same huge terms."""
        regressed = self._blank(len(masks))
        self._run(self._start(masks[0]), self._others, masks.take(self._others, axis=1), regressed, final=True)
        return regressed

    def _run(self, start: _Start, terms: Indices, masks: Masks, regressed: Regressed, final: bool) -> _Stack:
        factor, context, widths = self._least_squares.factor, self._least_squares.context, self._widths[terms]
        (optional, most), places, edges = _survey(masks), self._places(terms), np.append(0, np.cumsum(widths))
        varies = np.logical_or.accumulate(optional)
        shared, slots = int((~varies).sum()), start.kept.size + int(np.sort(widths)[::-1][:most].sum()) + 1
        # A level needs no rows for the terms that must come before it.
        deepest = most - int(masks[0, :shared].sum())
        ends = np.cumsum(places.size + 2 - np.append(0, edges[shared : shared + deepest]))
        out = _Output(regressed, factor.scales[-1] / factor.scales[:-1], context.n + 1.0 - context.shared_parameters)
        with scratch():
            reserve_cells(ends[-1] * (self._height + slots) + start.level.size, "the candidates' fits")
            stack = _Stack(
                rows=np.empty((ends[-1], self._height + slots)),
                ends=ends,
                places=places,
                floors=factor.floors,
                starts=edges,
                varies=varies,
                depths=np.zeros(edges.size, np.int64),
                sizes=np.zeros(edges.size, np.int64),
                ranks=np.full(edges.size, start.kept.size),
                kept=np.append(start.kept, np.zeros(slots, np.int64)),
                cursor=np.zeros(3, np.int64),
                height=self._height,
                most=most if final else -1,
            )
            stack.rows[: ends[0], : start.level.shape[1]] = start.level
            while stack.cursor[_MODEL] < len(masks):
                checkpoint()
                _run(stack, masks, out, _WORK_PER_CALL)
        return stack


def fits_from(least_squares: LeastSquares, scaled_rss: Vector, ranks: Vector) -> Fits:
    """From what was found in the factor's units. A perfect fit has an RSS of 0, and a saturated one NaN."""
    context, undefined = least_squares.context, np.full(ranks.size, np.nan)
    rss, k = scaled_rss * least_squares.unit, ranks + context.shared_parameters
    if least_squares.exact_fit:
        rss[rss <= least_squares.zero_rss] = 0.0
        rss[k > context.n] = np.nan
    return Fits(context.deviance(rss), k, rss, undefined, undefined.copy())


def added_terms(masks: Masks) -> Masks:
    """Each model's terms from the first in which it differs from the one before, which is what it pays for."""
    return np.asarray(masks & np.logical_or.accumulate(masks ^ np.vstack([~masks[:1], masks[:-1]]), axis=1))
