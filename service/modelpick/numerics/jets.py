"""Values that carry their first two derivatives, so that a density is written once and never differentiated by hand.

A jet is a matrix with one column per data row. Its rows are the value, and then for each variable in turn the
derivative in it and the second derivatives in it and each variable up to it. So a jet in fewer variables is a prefix.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from modelpick.arrays import Cube, Indices, Mask, Matrix, Vector, inlined, kernel

VALUE = 0
Plain: TypeAlias = float | Vector


def first(variable: int) -> int:
    """The row of a first derivative, which is also the height of a jet in that many variables."""
    return (variable + 1) * (variable + 2) // 2


def second(a: int, b: int) -> int:
    return first(max(a, b)) + 1 + min(a, b)


@inlined
def first_row(variable: int) -> int:
    """`first`, for kernels."""
    return (variable + 1) * (variable + 2) // 2


@inlined
def _add_product(target: Vector, a: Vector, b: Vector) -> None:
    for i in range(target.size):
        target[i] += a[i] * b[i]


@kernel
def _product(f: Matrix, g: Matrix) -> Matrix:
    out, a = np.zeros(f.shape), 0
    _add_product(out[VALUE], f[VALUE], g[VALUE])
    for row in range(1, len(f)):
        _add_product(out[row], f[row], g[VALUE])
        _add_product(out[row], f[VALUE], g[row])
    while first_row(a) < len(f):
        for b in range(a + 1):
            _add_product(out[first_row(a) + 1 + b], f[first_row(a)], g[first_row(b)])
            _add_product(out[first_row(a) + 1 + b], f[first_row(b)], g[first_row(a)])
        a += 1
    return out


@kernel
def _chain(outer: Matrix, inners: Cube) -> Matrix:
    out, bent = np.zeros(inners.shape[1:]), np.empty(inners.shape[2])
    for i in range(bent.size):
        out[VALUE, i] = outer[VALUE, i]
    for u in range(len(inners)):
        for row in range(1, len(out)):
            _add_product(out[row], outer[first_row(u)], inners[u, row])
        a = 0
        while first_row(a) < len(out):
            bent[:] = 0.0
            for v in range(len(inners)):
                _add_product(bent, outer[first_row(max(u, v)) + 1 + min(u, v)], inners[v, first_row(a)])
            for b in range(a + 1):
                _add_product(out[first_row(a) + 1 + b], bent, inners[u, first_row(b)])
            a += 1
    return out


@kernel
def scatter(target: Matrix, rows: Indices, source: Matrix) -> None:
    """target[:, rows] = source, several times as fast."""
    for j in range(len(source)):
        for i in range(rows.size):
            target[j, rows[i]] = source[j, i]


class Jet:
    """One column stands for a value that is the same in every row."""

    __array_ufunc__ = None  # so that numpy leaves `array * jet` to the jet

    def __init__(self, rows: Matrix) -> None:
        self.rows = rows

    @classmethod
    def variables(cls, values: Matrix) -> list["Jet"]:
        jets = []
        for index, row in enumerate(values):
            rows = np.zeros((first(len(values)), 1 if row[0] == row[-1] and (row == row[0]).all() else row.size))
            rows[VALUE], rows[first(index)] = row[: rows.shape[1]], 1.0
            jets.append(cls(rows))
        return jets

    @property
    def value(self) -> Vector:
        value: Vector = self.rows[VALUE]
        return value

    def spread(self, width: int) -> Matrix:
        return self.rows if self.rows.shape[1] >= width else self.rows.repeat(width, axis=1)

    def __getitem__(self, rows: Indices) -> "Jet":
        return self if self.rows.shape[1] == 1 else Jet(self.rows.take(rows, axis=1))

    def __add__(self, other: "Jet | Plain") -> "Jet":
        if isinstance(other, Jet):
            return Jet(self.rows + other.rows)
        value = self.value + other
        rows = self.rows.repeat(value.size // self.value.size, axis=1)
        rows[VALUE] = value
        return Jet(rows)

    def __mul__(self, other: "Jet | Plain") -> "Jet":
        if isinstance(other, Jet):
            return Jet(_product(self.spread(other.value.size), other.spread(self.value.size)))
        return Jet(self.rows * other)

    def __neg__(self) -> "Jet":
        return Jet(-self.rows)

    def __sub__(self, other: "Jet | Plain") -> "Jet":
        return Jet(self.rows - other.rows) if isinstance(other, Jet) else self + -other

    def __rsub__(self, other: Plain) -> "Jet":
        return -self + other

    __radd__, __rmul__ = __add__, __mul__

    def through(self, value: Vector, slope: Vector, curve: Vector) -> "Jet":
        """A function of this jet, from that function's value and two derivatives."""
        return compose(np.array([value, slope, curve]), self)


def compose(outer: Matrix, *inners: Jet) -> Jet:
    """The chain rule, for a function that is given as a jet in its own arguments."""
    width = outer.shape[1]
    stacked = inners[0].spread(width)[None] if len(inners) == 1 else np.array([jet.spread(width) for jet in inners])
    return Jet(_chain(outer, stacked))


def values_of(*jets: Jet) -> list[Vector]:
    width = max(jet.value.size for jet in jets)
    return [jet.value.repeat(width // jet.value.size) for jet in jets]


def piecewise(
    condition: Mask, chosen: Callable[..., Jet], otherwise: Callable[..., Jet], *arguments: Jet | Vector
) -> Jet:
    """Each function sees only its own rows of the arguments."""
    if condition.all() or not condition.any():
        return (chosen if condition[0] else otherwise)(*arguments)
    parts = [(chosen, np.flatnonzero(condition)), (otherwise, np.flatnonzero(~condition))]
    pieces = [(rows, function(*(whole[rows] for whole in arguments)).spread(rows.size)) for function, rows in parts]
    return Jet(joined(pieces, condition.size))


def joined(pieces: Sequence[tuple[Indices, Matrix]], width: int) -> Matrix:
    """The jet with those pieces at those rows, and 0 elsewhere."""
    whole = np.zeros((len(pieces[0][1]), width))
    for rows, piece in pieces:
        scatter(whole, rows, piece)
    return whole


def exp(x: Jet) -> Jet:
    value = np.exp(x.value)
    return x.through(value, value, value)


def expm1(x: Jet) -> Jet:
    slope = np.exp(x.value)
    return x.through(np.expm1(x.value), slope, slope)


def log(x: Jet) -> Jet:
    slope = 1 / x.value
    return x.through(np.log(x.value), slope, -slope * slope)


def log1p(x: Jet) -> Jet:
    slope = 1 / (1 + x.value)
    return x.through(np.log1p(x.value), slope, -slope * slope)


def log_expit(x: Jet) -> Jet:
    """log(1/(1 + e^-x))."""
    small = np.exp(-abs(x.value))
    large = 1 / (1 + small)
    rest = np.where(x.value > 0, small * large, large)
    return x.through(np.minimum(x.value, 0) - np.log1p(small), rest, -small * large * large)


def log_complement(x: Jet) -> Jet:
    """log(1 - e^x)."""
    rest, chance = -np.expm1(x.value), np.exp(x.value)
    return x.through(np.where(chance < 0.5, np.log1p(-chance), np.log(rest)), -chance / rest, -chance / rest / rest)


def log_sum(a: Jet, b: Jet) -> Jet:
    """log(e^a + e^b)."""

    def larger_first(large: Jet, small: Jet) -> Jet:
        return large - log_expit(large - small)

    return piecewise(a.value >= b.value, larger_first, lambda a, b: larger_first(b, a), a, b)


def polynomial(coefficients: Vector, x: Jet) -> Jet:
    """Highest power first."""
    return x.through(*(np.polyval(np.polyder(coefficients, order), x.value) for order in range(3)))
