"""The distribution of sum(w_j Z_j^2) (Definition 1 of Matsuo's paper), for weights of any sign and scale.

The upper tail is the integral of M(s) exp(-s x) / (2 pi i s) along any contour that crosses the real axis between 0
and the first branch point. On the path of steepest descent through the saddle point the integrand is a Gaussian
times a smooth factor, so the trapezoid rule keeps its relative accuracy however small the tail is.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from modelpick.arrays import Vector, inlined, kernel
from modelpick.budget import check_points, checkpoint
from modelpick.errors import Refusal
from modelpick.results import defined

_STEP = 0.14  # the rule's error is below 1e-11 at this step
_FAR = 1e24  # beyond this many of the largest weight, the logarithm of the tail is its leading term to the last digit
_HUGE = 1e60  # beyond this, a negative weight only scales the tail, by its inverse square root


@inlined
def _saddle_gap(weights: Vector, top: float, x: float) -> float:
    """The saddle point c as 1/c - 2 top, which stays exact when c nearly meets the branch point."""
    low, high = -700.0, 700.0
    for _ in range(64):
        middle = 0.5 * (low + high)
        gap = math.exp(middle)
        slope = -1.0 - x / (gap + 2.0 * top)
        for weight in weights:
            slope += weight / (gap + 2.0 * (top - weight))
        if slope > 0.0:
            low = middle
        else:
            high = middle
    return math.exp(0.5 * (low + high))


@inlined
def _exponent(rates: Vector, drift: float, u: complex) -> tuple[complex, complex, complex]:
    """-sum(log(1 - rate u))/2 - drift u and two derivatives, in the upper half-plane, with one logarithm."""
    first_re = first_im = second_re = second_im = 0.0
    for rate in rates:
        re, im = 1.0 - rate * u.real, rate * u.imag
        size = rate / (re * re + im * im)
        re, im = re * size, im * size
        first_re, first_im = first_re + re, first_im + im
        second_re, second_im = second_re + re * re - im * im, second_im + re * im
    product, log_size, turns = 1.0 + 0.0j, 0.0, 0
    for rate in rates:
        was_above = product.imag >= 0.0
        product *= complex(1.0 - rate * u.real, -rate * u.imag)
        # Each factor turns the product by less than pi, so a crossing of the branch cut shows in the signs.
        if was_above != (product.imag >= 0.0) and was_above == (rate < 0.0):
            turns += 1 if was_above else -1
        size = abs(product.real) + abs(product.imag)
        if not 1e-60 < size < 1e60:
            product, log_size = product / size, log_size + math.log(size)
    log_size += 0.5 * math.log(product.real**2 + product.imag**2)
    angle = math.atan2(product.imag + 0.0, product.real) + 2.0 * math.pi * turns
    value = -0.5 * complex(log_size, angle) - drift * u
    return value, 0.5 * complex(first_re, first_im) - drift, complex(0.5 * second_re, second_im)


@inlined
def _integrate(weights: Vector, x: float) -> float:
    top = max(weights.max(), 0.0)
    gap = _saddle_gap(weights, top, x)
    inverse_saddle = gap + 2.0 * top
    drift = x / inverse_saddle
    log_peak = -drift
    # The contour is s = c (1 + u); the pole at 0 acts as two more factors with rate -1.
    rates = np.full(weights.size + 2, -1.0)
    for j, weight in enumerate(weights):
        distance = gap + 2.0 * (top - weight)
        rates[j] = 2.0 * weight / distance
        log_peak -= 0.5 * (math.log(distance) - math.log(inverse_saddle))
    unit = np.abs(rates).max()
    rates /= unit
    drift /= unit

    u, velocity, acceleration = 0.0j, 1.0j / math.sqrt(0.5 * (rates * rates).sum()), 0.0j
    total = 0.5 * velocity.imag
    for node in range(1, 200):
        t = node * _STEP
        change = _STEP * (velocity + 0.5 * _STEP * acceleration)
        for _ in range(60):
            for _ in range(60):  # stay in the upper half-plane
                if u.imag + change.imag > 0.0:
                    break
                change *= 0.5
            u += change
            value, first, second = _exponent(rates, drift, u)
            miss, inverse = value + 0.5 * t * t, 1.0 / first
            change = -miss * inverse * (1.0 + 0.5 * miss * second * inverse * inverse)  # Chebyshev's method
            if abs(miss.real) + abs(miss.imag) < 2e-6 * t * t:
                break
        u += change
        inverse = 1.0 / (first + second * change)
        velocity = -t * inverse
        acceleration = -(1.0 + second * velocity * velocity) * inverse
        height = math.exp(-0.5 * t * t)
        total += height * velocity.imag
        if height * (abs(velocity.real) + abs(velocity.imag)) < 1e-13 * total:
            break
    return log_peak + math.log(total * _STEP / math.pi) - math.log(unit)


@kernel
def _log_upper_tail(weights: Vector, x: float) -> float:
    """The problem is first brought to the scale of its saddle point, so that no square overflows or vanishes."""
    top = max(weights.max(), 0.0)
    if top == 0.0 and x >= 0.0:
        return -math.inf
    if x / _FAR > top:
        return -0.5 * (x / top)
    scale = max(top, -x)
    scaled, log_factor = weights / scale, 0.0
    for j, weight in enumerate(weights):
        if scaled[j] < -_HUGE:
            scaled[j] = -_HUGE
            log_factor -= 0.5 * (math.log(-weight) - math.log(scale) - math.log(_HUGE))
    return log_factor + _integrate(scaled, x / scale)


def log_tails(weights: Vector, x: float) -> tuple[float, float]:
    """log P(Q > x) and log P(Q <= x). The tail away from the mean is integrated, and the other is its complement."""
    scale = float(np.abs(weights).max(initial=0.0))
    if scale == 0.0 or math.isinf(x):
        return (-math.inf, 0.0) if x >= 0 else (0.0, -math.inf)
    upper = x / scale >= (weights / scale).sum()
    far = _log_upper_tail(weights, x) if upper else _log_upper_tail(-weights, -x)
    near = math.log1p(-math.exp(far))
    return (far, near) if upper else (near, far)


def quantile(weights: Vector, probability: float) -> float:
    scale = float(np.abs(weights).max())
    unit_weights = weights / scale
    side, target = (1, math.log(probability)) if probability < 0.5 else (0, math.log1p(-probability))

    def excess(x: float) -> float:
        checkpoint()
        return max(log_tails(unit_weights, x)[side] - target, -1e6) * (1 if side else -1)

    # The root is sought in log |x|, since a quantile may lie arbitrarily close to 0.
    sign = 1.0 if excess(0.0) < 0 else -1.0
    low, high = -640.0, math.log(4000.0 + 4 * weights.size)
    if sign * excess(sign * math.exp(low)) >= 0:
        return 0.0
    root = optimize.brentq(lambda log_x: excess(sign * math.exp(log_x)), low, high, xtol=1e-14, maxiter=300)
    return sign * scale * math.exp(root)


@dataclass(frozen=True)
class WeightedChiSquare:
    """Tail probabilities and quantiles of a weighted sum of chi-squares."""

    sf: list[float]
    """P(Q > x) for each x."""
    log10_sf: list[float | None]
    """Its logarithm, which stays accurate where it underflows; null where it is exactly 0."""
    cdf: list[float]
    """P(Q <= x) for each x."""
    log10_cdf: list[float | None]
    """Its logarithm; null where it is exactly 0."""
    quantiles: list[float]
    """For each probability, the x at which the cdf equals it."""


def evaluate(weights: Vector, points: list[float], probabilities: list[float]) -> WeightedChiSquare:
    if not weights.any():
        raise Refusal("Every weight is zero, so there is no distribution.", "weights")
    check_points(len(points) + len(probabilities), "x")
    tails, quantiles = [], []
    for x in points:
        checkpoint()
        tails.append(log_tails(weights, x))
    for probability in probabilities:
        quantiles.append(quantile(weights, probability))
    return WeightedChiSquare(
        sf=[math.exp(upper) for upper, _ in tails],
        log10_sf=[defined(upper / math.log(10)) for upper, _ in tails],
        cdf=[math.exp(lower) for _, lower in tails],
        log10_cdf=[defined(lower / math.log(10)) for _, lower in tails],
        quantiles=quantiles,
    )
