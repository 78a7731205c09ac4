"""Logarithms of the tails of the gamma and beta distributions, as jets."""

import numpy as np
from scipy import special

from modelpick.arrays import Mask, Matrix, Vector
from modelpick.numerics.fractions import beta_fractions, gamma_fractions
from modelpick.numerics.jets import (
    Jet,
    compose,
    exp,
    log,
    log1p,
    log_complement,
    log_expit,
    log_sum,
    piecewise,
    polynomial,
    values_of,
)
from modelpick.numerics.special import LOG_ROOT_TWO_PI, STIRLING, exprel_2, log_mills, log_phi, stirling

_NEARLY_NORMAL = 0.05  # below this |q| the gamma's shape 1/q^2 passes 400, and expansions in q take over
_TINY_SHAPE = 40.0  # above this |q|
_NEAR_THE_MEAN = 0.5  # in log(x/shape); further out the fractions are quick for any shape


def _temme_coefficients(length: int = 16) -> Matrix:
    """The power series of c0 to c2 in DLMF 8.12.12, highest power first."""
    alpha = [0.0, 1.0]
    for n in range(2, length + 6):
        alpha.append((alpha[n - 1] - sum(j * alpha[j] * alpha[n + 1 - j] for j in range(2, n))) / (n + 1))
    rows = [np.array([-1 / 3, *((n + 2) * alpha[n + 2] for n in range(1, length + 4))])]
    for stirling_term in (-1 / 12, 1 / 288):
        rows.append(stirling_term * rows[0][: rows[-1].size - 2] + np.arange(2, rows[-1].size) * rows[-1][2:])
    return np.array([row[:length][::-1] for row in rows])


_TEMME = _temme_coefficients()
_ORDERS = np.arange(20.0, 0, -1)
_TINY_SHAPE_SERIES = [
    np.append((-1) ** (_ORDERS + power) / special.factorial(_ORDERS) / _ORDERS ** (power + 1), 0)
    for power in (3, 2, 1, 0)
]
_LOG_GAMMA_NEAR_ONE = np.append(
    (-1) ** _ORDERS[-6:-1] * special.zeta(_ORDERS[-6:-1]) / _ORDERS[-6:-1], [-np.euler_gamma, 0]
)


def _tail_from(log_tail: Jet, is_wanted: Mask) -> Jet:
    return piecewise(is_wanted, lambda own: own, log_complement, log_tail)


def log_gamma_density(q: Jet, w: Jet) -> Jet:
    """Of w = log(q^2 G)/q, where G is gamma with shape 1/q^2. At q = 0 it is the standard normal (Prentice, 1974)."""

    def by_series(q: Jet) -> Jet:
        square = q * q
        return square * polynomial(np.array(STIRLING[2::-1]), square * square)

    remainder = piecewise(abs(q.value) < _NEARLY_NORMAL, by_series, lambda q: stirling(-log(q * q)), q)
    return -(w * w * exprel_2(q * w) + remainder + LOG_ROOT_TWO_PI)


def log_gamma_tail(q: Jet, w: Jet, upper: bool) -> Jet:
    """Of the same w."""
    side = 1.0 if upper else -1.0

    def by_expansion(q: Jet, w: Jet) -> Jet:
        root = w * exp(0.5 * log(2.0 * exprel_2(q * w)))
        c0, c1, c2 = (polynomial(series, q * root) for series in _TEMME)
        normal, square = log_phi(-side * root), q * q
        hazard = exp(-log_mills(-side * root))
        return normal + log1p(side * q * hazard * (c0 + square * (c1 + square * c2)))

    def by_fraction(q: Jet, w: Jet) -> Jet:
        log_shape = -log(q * q)
        log_x = log_shape + q * w
        shape, x = np.exp(values_of(log_shape, log_x))
        fraction = compose(gamma_fractions(shape, x), log_shape, log_x)
        away = log_gamma_density(q, w) + 0.5 * log_shape + log(fraction)
        return _tail_from(away, ((x >= shape + 1) == (q.value > 0)) == upper)

    def at_tiny_shape(q: Jet, w: Jet) -> Jet:
        """The lower tail is nearly 1, so its logarithm is summed from terms that are all small (DLMF 8.7.3)."""
        log_shape = -log(q * q)
        shape, log_x = exp(log_shape), log_shape + q * w
        x, series = exp(log_x), 0.0 * w
        for coefficients in _TINY_SHAPE_SERIES:
            series = (series + polynomial(coefficients, x)) * shape
        lower = shape * log_x - polynomial(_LOG_GAMMA_NEAR_ONE, shape) + log1p(series)
        return _tail_from(lower, (q.value < 0) == upper)

    def off_normal(q: Jet, w: Jet) -> Jet:
        tiny = (abs(q.value) > _TINY_SHAPE) & (q.value * w.value < np.log(q.value**2))
        return piecewise(tiny, at_tiny_shape, by_fraction, q, w)

    near = (abs(q.value) < _NEARLY_NORMAL) & (abs(q.value * w.value) < _NEAR_THE_MEAN)
    return piecewise(near, by_expansion, off_normal, q, w)


def log_beta_kernel(log_size: Jet, mean_logit: Jet, log_x: Jet | Vector, log_rest: Jet | Vector) -> Jet:
    """log(x^a (1 - x)^b/B(a, b)), where a + b is the size and a/(a + b) the mean."""
    log_mean = log_expit(mean_logit)
    log_other = log_expit(-mean_logit)
    log_a, log_b = log_size + log_mean, log_size + log_other
    divergence = exp(log_a) * (log_mean - log_x) + exp(log_b) * (log_other - log_rest)
    rest = stirling(log_size) - LOG_ROOT_TWO_PI
    return 0.5 * (log_a + log_other) - divergence + rest - stirling(log_a) - stirling(log_b)


def log_beta_tail(log_a: Jet, log_b: Jet, logit: Jet, upper: bool) -> Jet:
    """Of the beta distribution, at the point with that logit."""

    def lower(log_a: Jet, log_b: Jet, logit: Jet) -> Jet:
        log_x = log_expit(logit)
        fraction = compose(beta_fractions(*np.exp(values_of(log_a, log_x, log_b))), log_a, log_x, log_b)
        return log_beta_kernel(log_sum(log_a, log_b), log_a - log_b, log_x, log_expit(-logit)) - log_a + log(fraction)

    below = logit.value < np.logaddexp(log_a.value, 0) - np.logaddexp(log_b.value, 0)
    return _tail_from(piecewise(below, lower, lambda a, b, x: lower(b, a, -x), log_a, log_b, logit), below != upper)
