"""Least squares for long runs of models that differ in their last few terms, at tens of nanoseconds each.

Gram-Schmidt takes each entering column out of all later ones, so a model costs only what it adds to the one before.
Each vector carries its coefficients on the columns taken out so far, so the response's are the estimates.
"""

import math
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Cube, Indices, Mask, Masks, Matrix, Vector, inlined, kernel, lean_kernel
from modelpick.budget import checkpoint, reserve_cells, scratch
from modelpick.fitting.least_squares import LeastSquares
from modelpick.numerics.orthogonal import dot

WIDE = 8  # columns of a term that is worth taking out first, and so only once
_WORK_PER_CALL = 40_000_000
_VARIANCES, _RESPONSE = -2, -1  # the last rows of a level
_MODEL, _TERM, _COLUMN = range(3)


class _Stack(NamedTuple):
    """The state of a run, which can be resumed."""

    levels: Cube
    """A row for each column, then the estimates' variances and the response: its coordinates, then its coefficients."""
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
    """The column of each coefficient."""
    cursor: Indices
    height: int
    most: int
    """Terms in a model."""


class Regressed(NamedTuple):
    rss: Vector
    ranks: Vector
    values: Matrix
    """A row for each column: NaN for one that the model lacks, or that is aliased in it."""
    std_errors: Matrix


class _Output(NamedTuple):
    models: Regressed
    places: Indices
    """Of each column in the design."""
    units: Vector
    residual_df: float
    """Before any coefficient."""


@inlined
def _take_out(source: Matrix, target: Matrix, j: int, stop: int, height: int, rank: int, floor: float) -> bool:
    """Take column j out of the later ones before `stop`, and of the response. Returns whether it was not aliased."""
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
    level, rank = stack.levels[stack.depths[-1]], stack.ranks[-1]
    response, variances = level[_RESPONSE], level[_VARIANCES, stack.height :]
    rss, ranks, values, std_errors = out.models
    rss[model], ranks[model] = dot(response[: stack.height], response), rank
    variance = rss[model] / (out.residual_df - rank)
    for i in range(rank if len(values) else 0):
        place = np.uint64(out.places[stack.kept[i]])
        values[place, model] = -response[stack.height + i] * out.units[place]
        std_errors[place, model] = math.sqrt(variances[i] * variance) * out.units[place]


@lean_kernel
def _run(stack: _Stack, masks: Masks, out: _Output, work: int) -> None:
    """Go on from the cursor until the masks end or `work` is spent."""
    terms, columns, cursor = masks.shape[1], len(stack.floors), stack.cursor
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
            target, rank = stack.levels[stack.depths[term + 1]], stack.ranks[term + 1]
            needed = stop if stack.sizes[term + 1] == stack.most else columns
            for j in range(max(start, resumed), stop):
                if work < 0:
                    cursor[_MODEL], cursor[_TERM], cursor[_COLUMN] = model, term, j * (j > start)
                    return
                source, stack.kept[rank] = target if j > start else stack.levels[depth], j
                rank += _take_out(source, target, j, needed, stack.height, rank, stack.floors[j])
                stack.ranks[term + 1], work = rank, work - (needed - j + 1) * (stack.height + rank)
            resumed = 0
        _write(stack, out, model)
        first = 0
        while first < terms and model + 1 < len(masks) and mask[first] == masks[model + 1, first]:
            first += 1
    cursor[_MODEL] = len(masks)


@kernel
def _survey(masks: Masks) -> tuple[Mask, int]:
    """The terms that some of the models lack, and the most terms that one has."""
    counts, most = np.zeros(masks.shape[1], np.int32), 0
    for mask in masks:
        size = 0
        for term in range(mask.size):
            counts[term] += mask[term]
            size += mask[term]
        most = max(most, size)
    return counts < len(masks), most


def entry_order(widths: Indices, optional: Mask) -> Indices:
    """Terms that all the models share, then wide ones, then the others as they come."""
    return np.lexsort([np.where(widths >= WIDE, -widths, 0), optional])


def sharing_order(masks: Masks) -> Indices:
    """An order in which neighbours share their leading terms."""
    return np.lexsort(np.packbits(masks, axis=1).T[::-1])


def _first_level(least_squares: LeastSquares, places: Indices, level: Matrix, height: int) -> None:
    """After the intercept, whose coefficient is kept in the columns' own units."""
    factor, rows = least_squares.factor, np.append(places, -1)
    intercept, own = int(factor.intercept), np.append(np.arange(places.size), _RESPONSE)
    level[own, :height] = factor.coordinates[rows, intercept:]
    if intercept:
        length = factor.coordinates[0, 0]
        level[own, height] = -factor.coordinates[rows, 0] / length - factor.centres[rows] / factor.scales[rows]
        level[_VARIANCES, height] = length**-2


def regress(least_squares: LeastSquares, masks: Masks, with_estimates: bool) -> Regressed:
    factor, starts, context = least_squares.factor, least_squares.starts, least_squares.context
    widths, width, intercept = np.diff(starts), int(starts[-1]), int(factor.intercept)
    order, (optional, most) = np.arange(widths.size), _survey(masks)
    # Which column is aliased depends on the order, though the fit does not.
    if not with_estimates or least_squares.rank == width:
        order = entry_order(widths, optional)
    models = sharing_order(masks[:, order]) if (widths >= WIDE).any() else None
    places = np.repeat(starts[order + 1] - np.cumsum(widths[order]), widths[order]) + np.arange(width - intercept)
    masks = (masks if models is None else masks[models]).take(order, axis=1)
    widths, varies = widths[order], np.logical_or.accumulate(optional[order])
    height, slots = factor.coordinates.shape[1] - intercept, intercept + int(np.sort(widths)[::-1][:most].sum()) + 1
    shape = 1 + most - int((~varies).sum()), places.size + 2, height + slots
    regressed = Regressed(*np.empty((2, len(masks))), *np.full((2, width * with_estimates, len(masks)), np.nan))
    units, df = factor.scales[-1] / factor.scales[:-1], context.n + 1.0 - context.shared_parameters
    out = _Output(regressed, np.append(places, 0), units, df)
    with scratch():
        reserve_cells(math.prod(shape), "the candidates' fits")
        (depths, sizes), ranks = np.zeros((2, widths.size + 1), np.int64), np.full(widths.size + 1, intercept)
        kept, cursor, edges = np.full(slots, places.size), np.zeros(3, np.int64), np.append(0, np.cumsum(widths))
        levels, floors = np.empty(shape), factor.floors[places]
        stack = _Stack(levels, floors, edges, varies, depths, sizes, ranks, kept, cursor, height, most)
        _first_level(least_squares, places, levels[0], height)
        while cursor[_MODEL] < len(masks):
            checkpoint()
            _run(stack, masks, out, _WORK_PER_CALL)
    return regressed if models is None else Regressed(*(part.take(models.argsort(), axis=-1) for part in regressed))
