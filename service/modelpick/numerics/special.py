"""Special functions with two derivatives, in forms that do not cancel: for kernels, and for jets."""

import math

import numpy as np

from modelpick.arrays import Matrix, Vector, inlined, kernel
from modelpick.numerics.jets import Jet, compose

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
# log Gamma(x) = (x - 1/2) log x - x + log(2 pi)/2 + sum of STIRLING[j] / x^(2j + 1)
STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)
_STIRLING_FROM = 10
_FAR_TAIL = -30.0
_NORMAL_CDF, _MILLS, _STIRLING_REMAINDER, _RISING, _EXPREL, _EXPREL_2 = range(6)


@inlined
def log_logistic(x: float) -> tuple[float, float, float]:
    """log p, p and 1 - p for p = 1/(1 + exp(-x))."""
    small = math.exp(-abs(x))
    large = 1.0 / (1.0 + small)
    log_p = min(x, 0.0) + (math.log(large) if small > 1e-5 else small * (small * (0.5 - small / 3.0) - 1.0))
    return log_p, large if x >= 0.0 else small * large, small * large if x >= 0.0 else large


@inlined
def _hazard_excess(x: float) -> float:
    """phi(x)/Phi(x) + x far below 0, by Laplace's continued fraction."""
    excess = 0.0
    for depth in range(8, 0, -1):
        excess = depth / (excess - x)
    return excess


@inlined
def log_normal_cdf(x: float) -> tuple[float, float, float]:
    """log Phi(x) and its two derivatives."""
    if x > _FAR_TAIL:
        tail = 0.5 * math.erfc(abs(x) * math.sqrt(0.5))
        cdf = tail if x < 0.0 else 1.0 - tail
        ratio = math.exp(-0.5 * x * x - LOG_ROOT_TWO_PI) / cdf
        return math.log(cdf) if x < 3.0 else math.log1p(-tail), ratio, -ratio * (x + ratio)
    excess = _hazard_excess(x)
    ratio = excess - x
    return -0.5 * x * x - LOG_ROOT_TWO_PI - math.log(ratio), ratio, -ratio * excess


@inlined
def _log_mills(x: float) -> tuple[float, float, float]:
    if x > _FAR_TAIL:
        value, slope, curve = log_normal_cdf(x)
        return value + 0.5 * x * x + LOG_ROOT_TWO_PI, slope + x, curve + 1.0
    excess = _hazard_excess(x)
    return -math.log(excess - x), excess, 1.0 - (excess - x) * excess


@inlined
def stirling_remainder(x: float) -> tuple[float, float, float]:
    """log Gamma(x) less Stirling's formula, and its two derivatives in log x."""
    value = slope = curve = 0.0  # the derivatives are in x, times x and x^2
    shifted = x
    if x < _STIRLING_FROM:
        product, steps = 1.0, _STIRLING_FROM - int(max(x, 0.0))
        for j in range(steps):
            share = x / (x + j)
            product, slope, curve = product * (x + j), slope - share, curve + share * share
        shifted = x + steps
        log_x, log_shifted, share = math.log(x), math.log(shifted), x / shifted
        value = (shifted - 0.5) * log_shifted - (x - 0.5) * log_x - steps - math.log(product)
        slope += x * (log_shifted - log_x) + 0.5 * (1.0 - share)
        curve += x * (share - 1.0) + 0.5 * (share * share - 1.0)
    inverse = 1.0 / shifted
    power, order, share = inverse, 1.0, x * inverse
    for coefficient in STIRLING:
        term = coefficient * power
        value, slope = value + term, slope - order * term * share
        curve += order * (order + 1.0) * term * share * share
        power, order = power * inverse * inverse, order + 2.0
    return value, slope, slope + curve


@inlined
def log_rising(y: float, alpha: float) -> tuple[float, float, float]:
    """The sum of log(1 + j alpha) over j < y, extended to any y, and its two derivatives in log alpha."""
    size, log_ratio, share = 1.0 / alpha, math.log1p(y * alpha), y * alpha / (1.0 + y * alpha)
    top, top_slope, top_curve = stirling_remainder(size + y)
    base, base_slope, base_curve = stirling_remainder(size)
    value = (size + y - 0.5) * log_ratio - y + top - base
    slope = y - size * log_ratio - 0.5 * share - top_slope * (1.0 - share) + base_slope
    top_bend = (1.0 - share) * (top_curve * (1.0 - share) + top_slope * share)
    return value, slope, size * (log_ratio - share) - 0.5 * share * (1.0 - share) + top_bend - base_curve


@inlined
def _exponential_remainders(x: float) -> tuple[float, float, float, float]:
    """e^x less the first 1 to 4 terms of its series, over x to that power."""
    if abs(x) > 1.0:
        one = math.expm1(x) / x
        two = (one - 1.0) / x
        three = (two - 0.5) / x
        return one, two, three, (three - 1.0 / 6.0) / x
    four = 1.0
    for order in range(20, 4, -1):
        four = 1.0 + four * x * (1.0 / order)
    three = (1.0 + 0.25 * x * four) / 6.0
    two = 0.5 + x * three
    return 1.0 + x * two, two, three, four / 24.0


@kernel
def _tabulate(function: int, x: Vector, y: Vector) -> Matrix:
    out = np.empty((3, x.size))
    for i in range(x.size):
        if function == _NORMAL_CDF:
            found = log_normal_cdf(x[i])
        elif function == _MILLS:
            found = _log_mills(x[i])
        elif function == _STIRLING_REMAINDER:
            found = stirling_remainder(math.exp(x[i]))
        elif function == _RISING:
            found = log_rising(y[i], math.exp(x[i]))
        else:
            one, two, three, four = _exponential_remainders(x[i])
            if function == _EXPREL:
                found = one, one - two, one - 2.0 * (two - three)
            else:
                found = two, two - 2.0 * three, two - 4.0 * three + 6.0 * four
        out[0, i], out[1, i], out[2, i] = found
    return out


def _of_jet(function: int, x: Jet) -> Jet:
    return compose(_tabulate(function, x.value, x.value), x)


def log_phi(x: Jet) -> Jet:
    """Of the normal distribution function."""
    return _of_jet(_NORMAL_CDF, x)


def log_mills(x: Jet) -> Jet:
    """Of Phi(x)/phi(x)."""
    return _of_jet(_MILLS, x)


def stirling(log_x: Jet) -> Jet:
    return _of_jet(_STIRLING_REMAINDER, log_x)


def rising(y: Vector, log_alpha: Jet) -> Jet:
    values, counts = (np.array(array) for array in np.broadcast_arrays(log_alpha.value, y))
    return compose(_tabulate(_RISING, values, counts), log_alpha)


def exprel(x: Jet) -> Jet:
    """(e^x - 1)/x."""
    return _of_jet(_EXPREL, x)


def exprel_2(x: Jet) -> Jet:
    """(e^x - 1 - x)/x^2."""
    return _of_jet(_EXPREL_2, x)
