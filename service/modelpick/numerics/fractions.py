"""The series and continued fractions of the incomplete gamma and beta functions, with derivatives in every argument.

A number here is one row of a jet in three variables, as a tuple. The variables are the arguments' logarithms.
"""

import math
from typing import TypeAlias

import numpy as np

from modelpick.arrays import Matrix, Vector, inlined, kernel

Number: TypeAlias = tuple[float, float, float, float, float, float, float, float, float, float]

_MOST_TERMS = 20_000  # enough for shapes up to 1e8
_CONVERGED = 1e-15
_SLOPES_CONVERGED = 1e-10  # at a whole shape a fraction ends early, but its derivatives do not


@inlined
def _line(value: float, a: float, b: float, x: float) -> Number:
    """A sum of a constant and these multiples of the arguments."""
    return value, a, a, x, 0.0, x, b, 0.0, 0.0, b


@inlined
def _plus(f: Number, g: Number) -> Number:
    low = f[0] + g[0], f[1] + g[1], f[2] + g[2], f[3] + g[3], f[4] + g[4]
    return low[0], low[1], low[2], low[3], low[4], f[5] + g[5], f[6] + g[6], f[7] + g[7], f[8] + g[8], f[9] + g[9]


@inlined
def _times(f: Number, g: Number) -> Number:
    return (
        f[0] * g[0],
        f[1] * g[0] + f[0] * g[1],
        f[2] * g[0] + f[0] * g[2] + 2.0 * f[1] * g[1],
        f[3] * g[0] + f[0] * g[3],
        f[4] * g[0] + f[0] * g[4] + f[3] * g[1] + f[1] * g[3],
        f[5] * g[0] + f[0] * g[5] + 2.0 * f[3] * g[3],
        f[6] * g[0] + f[0] * g[6],
        f[7] * g[0] + f[0] * g[7] + f[6] * g[1] + f[1] * g[6],
        f[8] * g[0] + f[0] * g[8] + f[6] * g[3] + f[3] * g[6],
        f[9] * g[0] + f[0] * g[9] + 2.0 * f[6] * g[6],
    )


@inlined
def _over(f: Number, g: Number) -> Number:
    inverse = 1.0 / g[0]
    value = f[0] * inverse
    a, x, b = (f[1] - value * g[1]) * inverse, (f[3] - value * g[3]) * inverse, (f[6] - value * g[6]) * inverse
    return (
        value,
        a,
        (f[2] - value * g[2] - 2.0 * a * g[1]) * inverse,
        x,
        (f[4] - value * g[4] - x * g[1] - a * g[3]) * inverse,
        (f[5] - value * g[5] - 2.0 * x * g[3]) * inverse,
        b,
        (f[7] - value * g[7] - b * g[1] - a * g[6]) * inverse,
        (f[8] - value * g[8] - b * g[3] - x * g[6]) * inverse,
        (f[9] - value * g[9] - 2.0 * b * g[6]) * inverse,
    )


@inlined
def _steed_step(numerator: Number, denominator: Number, below: Number, term: Number) -> tuple[Number, Number]:
    """A continued fraction as a series: the next ratio of its denominators, and the next term."""
    ratio = _over(numerator, below)
    below = _plus(denominator, ratio)
    return below, _times(_times(term, _line(-1.0, 0.0, 0.0, 0.0)), _over(ratio, below))


@inlined
def _negligible(term: Number, total: Number, slopes: float) -> bool:
    return not (abs(term[0]) > _CONVERGED * abs(total[0]) or slopes > _SLOPES_CONVERGED * abs(total[0]))


@kernel
def gamma_fractions(shapes: Vector, points: Vector) -> Matrix:
    """The tail away from the mean over x^a e^-x/Gamma(a): the lower if x < a + 1. A jet in log a and log x."""
    out = np.empty((6, shapes.size))
    for i in range(shapes.size):
        a, x = shapes[i], points[i]
        below = _line(a, a, 0.0, 0.0) if x < a + 1.0 else _line(x + 1.0 - a, -a, 0.0, x)
        term = total = _over(_line(1.0, 0.0, 0.0, 0.0), below)
        for j in range(1, _MOST_TERMS):
            if x < a + 1.0:
                term = _times(term, _over(_line(x, 0.0, 0.0, x), _line(a + j, a, 0.0, 0.0)))
            else:
                numerator = _line(j * (a - j), j * a, 0.0, 0.0)
                below, term = _steed_step(numerator, _line(x + 1.0 - a + 2 * j, -a, 0.0, x), below, term)
            total = _plus(total, term)
            if _negligible(term, total, abs(term[1]) + abs(term[2])):
                break
        out[0, i], out[1, i], out[2, i], out[3, i], out[4, i], out[5, i] = total[:6]
    return out


@kernel
def beta_fractions(firsts: Vector, points: Vector, seconds: Vector) -> Matrix:
    """I_x(a, b) over x^a (1 - x)^b/(a B(a, b)), below the mean (DLMF 8.17.22). A jet in log a, log x and log b."""
    out = np.empty((10, firsts.size))
    for i in range(firsts.size):
        a, x, b = firsts[i], points[i], seconds[i]
        one = below = term = total = _line(1.0, 0.0, 0.0, 0.0)
        settled = 0
        for j in range(1, _MOST_TERMS):
            m = j // 2
            left = _line(-a - m, -a, 0.0, 0.0) if j % 2 else _line(1.0 * m, 0.0, 0.0, 0.0)
            right = _line(a + b + m, a, b, 0.0) if j % 2 else _line(b - m, 0.0, b, 0.0)
            divisor = _times(_line(a + j - 1, a, 0.0, 0.0), _line(a + j, a, 0.0, 0.0))
            numerator = _over(_times(_times(left, right), _line(x, 0.0, 0.0, x)), divisor)
            below, term = _steed_step(numerator, one, below, term)
            total = _plus(total, term)
            settled = (settled + 1) * _negligible(term, total, abs(term[1]) + abs(term[6]))
            if settled == 2 or math.isnan(total[0]):  # odd and even terms can differ by many orders
                break
        for row in range(10):
            out[row, i] = total[row]
    return out
