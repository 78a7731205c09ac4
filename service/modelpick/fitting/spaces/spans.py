"""The cheapest factorisation of a design that is as accurate as QR.

A large design is factorised from its Gram matrix and then used where it lies. That squares its condition number, so
it is done only if no column is nearly a sum of the others. Otherwise the numbers go through QR: whole, or
net of the factors, whose products are a cross-tabulation and lose nothing.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from modelpick.arrays import Indices, Matrix, Vector
from modelpick.budget import checkpoint, reserve_cells
from modelpick.data.sample import check_design_size
from modelpick.fitting.spaces.basis import Span
from modelpick.fitting.spaces.effects import Effects
from modelpick.fitting.spaces.regressors import Regressors
from modelpick.formula.coding import widest_term
from modelpick.formula.design import Design
from modelpick.numerics.columns import NO_CODES, SAFE_SQUARES, Columns, rough_centre
from modelpick.numerics.factorise import ROUNDING, Factor, factor_of, factorise, independent_part, inverse_of_lower
from modelpick.numerics.products import row_lengths, times

_LARGE_CELLS = 200_000  # in a smaller design, a basis is cheaper to build than to imply
_CODED_FROM = 8  # columns of one term
_MOST_INFLATION = 1e4  # of a column's variance by the others; the Gram matrix then gives twelve digits
_EMPTY_PIVOT = 1e-10  # of a dummy's sum of squares; counts that leave less leave nothing


class _Implied(Span):
    """Each standardised column is a row of `expression` times columns that are well conditioned."""

    implied = True

    def __init__(self, columns: Columns, expression: Matrix, factor: Factor, width: int, weights: Vector) -> None:
        self.width, self.length, self.total = width, weights.size, float(weights.sum())
        self.factor, self._columns, self._expression, self.coded = factor, columns, expression, len(columns.codes) > 0

    def standardised(self, start: int, stop: int) -> Matrix:
        columns, expression = self._columns, self._expression
        return Regressors(len(expression), self.length, lambda: columns, expression).rows(slice(start, stop))

    def combined(self, columns: Indices, mixing: Matrix) -> Regressors:
        """Of the columns of numbers, only those that are needed are kept."""
        whole, expression = self._columns, self._expression[columns]
        count, needed = len(whole.numbers), np.asarray(expression.any(axis=0))
        needed[count:] = needed[count:].any()
        numbers, dummies = np.flatnonzero(needed[:count]), int(needed[count:].sum())

        def build() -> Columns:
            codes = whole.codes[: len(whole.codes) * bool(dummies)]
            if dummies and numbers.size < count:
                reserve_cells(codes.size, "a model's factors")
                codes = codes - np.uint32(count - numbers.size)
            return Columns([whole.numbers[j] for j in numbers.tolist()], whole.centres[numbers], codes, dummies)

        return Regressors(len(mixing), self.length, build, times(mixing, expression[:, needed]))


class _Layout(NamedTuple):
    columns: Columns
    places: Indices
    """Of each of the design's columns, and of any response, among those."""
    intercept: bool

    @property
    def dummies(self) -> Indices:
        """With the intercept, and without the last column, which collects the rows of baselines."""
        return np.append(np.arange(int(self.intercept)), np.arange(len(self.columns.numbers), self.columns.size - 1))

    @property
    def numbers(self) -> Indices:
        return np.arange(int(self.intercept), len(self.columns.numbers))


def _lay_out(design: Design | Matrix, y: Vector | None, intercept: bool) -> _Layout:
    numbers: list[Vector] = []
    coded: list[tuple[Indices, int, int]] = []
    if isinstance(design, np.ndarray):
        numbers, width = list(design[int(intercept) :]), len(design)
    else:
        width, widths = len(design.names), np.diff(design.starts).tolist()
        for term, (start, stop) in enumerate(pairwise(design.starts.tolist())):
            if stop - start >= _CODED_FROM and (level_codes := design.term_codes(term)) is not None:
                coded.append((level_codes, start, stop))
                widths[term] = 1
        check_design_size(sum(widths) + intercept, design.sample.rows, widest_term(design.labels, widths))
        firsts = {start for _, start, _ in coded}
        for term, start in enumerate(design.starts[:-1].tolist()):
            numbers += [] if start in firsts else list(design.term_columns(term))
    numbers += [] if y is None else [y]
    centres = np.array([0.0, *map(rough_centre, numbers)]) if intercept else None
    is_dummy = np.zeros(width + (y is not None), np.bool_)
    for _, start, stop in coded:
        is_dummy[start:stop] = True
    places = np.argsort(np.argsort(is_dummy, kind="stable"))
    reserve_cells(2 * sum(level_codes.size for level_codes, _, _ in coded), "the factors' codes")
    codes = [
        np.append(places[start:stop], places.size).astype(np.uint32)[level_codes] for level_codes, start, stop in coded
    ]
    table = np.array(codes) if codes else NO_CODES
    columns = Columns([None] * intercept + numbers, centres, table, int(is_dummy.sum()) + bool(coded))
    return _Layout(columns, places, intercept)


def _gram(columns: Columns, weights: Vector) -> Matrix:
    regressors = Regressors(columns.size, weights.size, lambda: columns)
    return regressors.products(regressors, weights, 0)


def _well_conditioned(left: Matrix, squares: Vector) -> Matrix | None:
    """The Cholesky factor of what is left of some columns' products, if it can be trusted."""
    if not ((squares > SAFE_SQUARES[0]) & (squares < SAFE_SQUARES[1])).all():
        return None
    lower, failed = lapack.dpotrf(left, lower=1) if left.size else (left, 0)
    inflation = row_lengths(inverse_of_lower(lower).T) ** 2 * squares
    return lower if not failed and (inflation < _MOST_INFLATION).all() else None


def _net_of_dummies(
    layout: _Layout, frame: Indices, lower: Matrix, weights: Vector, response: bool
) -> tuple[Columns, Matrix, Matrix, Indices]:
    """Columns whose numbers are an orthonormal basis of what the dummies leave, by QR of the residuals.

    With them: each old number's coefficients on the frame's dummies, its coordinates in that basis, and the basis's
    places among the new columns.
    """
    old, numbers = layout.columns, layout.numbers
    reserve_cells((2 * numbers.size + 2) * weights.size, "the design")
    dummies = Columns([None] * len(old.numbers), None, old.codes, old.dummies)
    residuals, coefficients = old.block(0, weights.size)[layout.intercept :], np.zeros((numbers.size, old.size))
    blur = ROUNDING * (np.array([abs(residual).max() for residual in residuals]) + abs(old.centres[numbers]))
    for residual, on_dummies in zip(residuals, coefficients, strict=True):
        for _ in range(2):  # the second pass recovers what the first rounds away
            checkpoint()
            step = np.zeros(old.size)
            step[frame] = lapack.dpotrs(lower, dummies.sums(weights * residual, 0)[frame], lower=1)[0]
            dummies.add_to(residual, -step, 0)
            on_dummies += step
    span = Span(
        residuals, weights, False, factorise([residuals], weights, intercept=False, response=response, blur=blur)
    )
    kept = span.factor.independent
    basis = list(span.combined(kept, inverse_of_lower(span.factor.coordinates[kept])).rows(slice(None)))
    filler: list[Vector | None] = [None] * (numbers.size - len(basis))
    new = Columns([None] * layout.intercept + basis + filler, None, old.codes, old.dummies)
    return new, coefficients, span.factor.coordinates * span.factor.scales[:, None], numbers[: len(basis)]


def _dummies_first(
    layout: _Layout, gram: Matrix, weights: Vector, response: bool
) -> tuple[Columns, Matrix, Matrix] | None:
    """Well-conditioned columns, each of the layout's in terms of those, and its coordinates. Some may be aliased."""
    columns, dummies, numbers = layout.columns, layout.dummies, layout.numbers
    counts = gram if (weights == 1).all() else _gram(columns, np.ones(weights.size))
    frame = dummies[np.sort(independent_part(counts[np.ix_(dummies, dummies)], _EMPTY_PIVOT)[0])]
    lower, failed = lapack.dpotrf(gram[np.ix_(frame, frame)], lower=1) if frame.size else (np.empty((0, 0)), 0)
    if failed or (np.diag(lower) ** 2 < _EMPTY_PIVOT * np.diag(gram)[frame]).any():
        return None
    on_frame = solve_triangular(lower, gram[frame], lower=True, check_finite=False).T
    left = gram[np.ix_(numbers, numbers)] - on_frame[numbers] @ on_frame[numbers].T
    expression, net_coordinates = np.eye(columns.size), _well_conditioned(left, np.diag(gram)[numbers])
    if net_coordinates is None:
        columns, coefficients, net_coordinates, basis = _net_of_dummies(layout, frame, lower, weights, response)
        coefficients[:, basis] = net_coordinates
        expression[numbers], on_frame[numbers] = coefficients, coefficients[:, frame] @ lower
    coordinates = np.pad(on_frame, ((0, 0), (0, net_coordinates.shape[1])))
    coordinates[numbers, frame.size :] = net_coordinates
    return columns, expression[layout.places], coordinates[layout.places]


def _implied(layout: _Layout, weights: Vector, response: bool) -> Span | None:
    columns, places, intercept = layout
    reserve_cells(6 * columns.size**2, "the design's products")
    gram = _gram(columns, weights)
    if (coordinates := _well_conditioned(gram.take(places, 0).take(places, 1), np.diag(gram)[places])) is not None:
        expression = 1.0 * (places[:, None] == np.arange(columns.size))
    elif len(columns.codes) and (found := _dummies_first(layout, gram, weights, response)):
        columns, expression, coordinates = found
    else:
        return None
    centres, total = np.pad(layout.columns.centres, (0, columns.size))[places], float(weights.sum())
    if intercept:
        shifts = coordinates[1:, 0] / coordinates[0, 0]
        centres[1:], expression[1:, 0], coordinates[1:, 0] = centres[1:] + shifts, expression[1:, 0] - shifts, 0.0
    scales = row_lengths(coordinates) / np.sqrt(total)
    scales[scales == 0] = 1.0
    factor = factor_of(coordinates / scales[:, None], centres, scales, total, intercept, response)
    return _Implied(columns, expression / scales[:, None], factor, places.size - response, weights)


def span_of(
    design: Design | Matrix, weights: Vector, intercept: bool, y: Vector | None = None, effects: Effects | None = None
) -> Span:
    """With `effects`, of what they leave of the columns and the response."""
    width, blur = len(design) if isinstance(design, np.ndarray) else len(design.names), None
    if effects:
        check_design_size(width, weights.size)
        if isinstance(design, np.ndarray):
            vectors = list(design)
        else:
            vectors = [column for term in range(len(design.labels)) for column in design.term_columns(term)]
        residuals, blur = effects.under(weights).partial_out(vectors if y is None else [*vectors, y])
        design, y = residuals[:width], None if y is None else residuals[width]
    reserve_cells(6 * width**2, "the design's factorisation")
    if width * weights.size >= _LARGE_CELLS and weights.size > 2 * width:
        span = _implied(_lay_out(design, y, intercept), weights, y is not None)
        if span and (blur is None or (_MOST_INFLATION * blur < span.factor.scales).all()):
            return span
    return Span.with_response(design if isinstance(design, np.ndarray) else design.columns, y, weights, intercept, blur)
