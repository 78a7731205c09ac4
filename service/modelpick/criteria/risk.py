"""The risk and regret of the pre-test estimator (section 3 and Figure 1 of the criteria paper)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import optimize, special

from modelpick.arrays import Vector
from modelpick.budget import check_points, checkpoint
from modelpick.errors import Refusal
from modelpick.results import defined

_POINT_TOLERANCE = 1e-9
_SHIFTS = np.array([2.0, 4.0, 6.0])
_FLAT = 1e-14  # far past the peak the slope underflows to 0, which must not pass for the peak
_MAX_WIDENINGS = 60  # of a bracket
_PEAK_TOLERANCE = 1e-6  # the regret is flat at its peak, so it is far more exact than this
_MAX_THRESHOLD = 1e8  # the regret peaks near c q, and the noncentral F takes ever longer out there


def _chances(q: int, df: int, critical_value: float, noncentrality: float) -> list[float]:
    """h(2), h(4) and h(6), where h(j) = P(F'(q + j, df, noncentrality) <= c q/(q + j))."""
    checkpoint()
    chances = special.ncfdtr(q + _SHIFTS, df, noncentrality, critical_value * q / (q + _SHIFTS))
    # scipy gives NaN where the probability underflows.
    return [chance if chance == chance else 0.0 for chance in chances.tolist()]


def risk(q: int, df: int, critical_value: float, noncentrality: float) -> float:
    """In units of the error variance."""
    if critical_value == math.inf:
        return noncentrality
    h2, h4, _ = _chances(q, df, critical_value, noncentrality)
    return q + (2 * noncentrality - q) * h2 - noncentrality * h4


def _regret_peaks(q: int, df: int, critical_value: float) -> tuple[float, float]:
    """The largest regret (3.5) where the optional terms are better left out (d < q), and where better kept."""

    def slope(d: float, less: float) -> float:
        h2, h4, h6 = _chances(q, df, critical_value, d)  # dh(j)/dd = (h(j + 2) - h(j))/2
        return 2 * h2 - h4 + (2 * d - q) * (h4 - h2) / 2 - d * (h6 - h4) / 2 - less

    below = [0.0, float(q)]
    if slope(0, 1) > 0 > slope(q, 1):
        below.append(optimize.brentq(slope, 0, q, args=(1,), xtol=_PEAK_TOLERANCE, rtol=_PEAK_TOLERANCE / 10))
    low, high = float(q), q + 2.0
    for _ in range(_MAX_WIDENINGS):
        if not slope(high, _FLAT) > 0:
            break
        low, high = high, 2 * high - q
    above = (
        optimize.brentq(slope, low, high, args=(_FLAT,), xtol=_PEAK_TOLERANCE, rtol=_PEAK_TOLERANCE / 10)
        if slope(low, _FLAT) > 0
        else low
    )
    return max(risk(q, df, critical_value, d) - d for d in below), risk(q, df, critical_value, above) - q


@lru_cache(maxsize=4096)
def minimax_regret_point(q: int, df: int) -> float:
    def imbalance(critical_value: float) -> float:
        below, above = _regret_peaks(q, df, critical_value)
        return above - below

    low, high = 1.8, 2.1
    for _ in range(_MAX_WIDENINGS):
        if imbalance(high) < 0:
            low, high = high, 1.5 * high
        elif imbalance(low) > 0:
            low, high = low / 1.5, low
        else:
            break
    return optimize.brentq(imbalance, low, high, xtol=_POINT_TOLERANCE)


@dataclass(frozen=True)
class RiskCurve:
    """The mean squared error of the optional coefficients' pre-test estimate, for one critical value."""

    critical_value: float | None
    """The terms are kept when F exceeds this; 0 always keeps them, and null never does."""
    level: float
    """The chance of keeping terms that have no effect."""
    noncentrality: list[float]
    """The points at which the curve is given."""
    risk: list[float]
    """The risk at each, in units of the error variance."""
    regret: list[float]
    """The risk less that of the better of always and never keeping the terms."""
    max_regret: float | None
    """The largest regret at any noncentrality; null where it is unbounded."""


@dataclass(frozen=True)
class RiskCurves:
    """Figure 1 of the criteria paper, as numbers."""

    q: int
    """The optional coefficients."""
    df: int
    """The full model's residual degrees of freedom."""
    curves: list[RiskCurve]
    """One per critical value."""


def risk_curves(q: int, df: int, critical_values: Sequence[float], noncentralities: Sequence[float]) -> RiskCurves:
    five_percent = upper_f_point(0.05, q, df)
    points: Vector = np.array(noncentralities) if noncentralities else np.linspace(0, 4 * q + 16, 81)
    check_points(max(points.size, 20) * (len(critical_values) or 5), "noncentrality")
    curves = []
    for critical_value in critical_values or (0.0, 1.0, minimax_regret_point(q, df), five_percent, math.inf):
        if _MAX_THRESHOLD / q < critical_value < math.inf:
            raise Refusal(
                f"The limit on critical_value times q is {_MAX_THRESHOLD:g}; inf never keeps.", "critical_value"
            )
        risks = [risk(q, df, critical_value, noncentrality) for noncentrality in points.tolist()]
        curves.append(
            RiskCurve(
                critical_value=defined(critical_value),
                level=float(special.fdtrc(q, df, critical_value)),
                noncentrality=points.tolist(),
                risk=risks,
                regret=np.maximum(risks - np.minimum(points, q), 0).tolist(),
                max_regret=max(_regret_peaks(q, df, critical_value)) if critical_value < math.inf else None,
            )
        )
    return RiskCurves(q, df, curves)


def upper_f_point(alpha: float, q: int, df: int) -> float:
    """Both shares are inverted directly, since either may be too near 1 to subtract from it."""
    return float(df / q * special.betainccinv(q / 2, df / 2, alpha) / special.betaincinv(df / 2, q / 2, alpha))
