"""Every selection rule as a critical value for F (3.4): keep q optional terms, given p core ones, when F exceeds it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np
from scipy import optimize, special
from typing_extensions import TypeAliasType

from modelpick.budget import check_points, checkpoint
from modelpick.criteria.definitions import PENALTIES
from modelpick.criteria.risk import minimax_regret_point, upper_f_point
from modelpick.errors import Refusal
from modelpick.results import defined

_POINT_TOLERANCE = 1e-14  # relative, since a point may be near 0
_MAX_MINIMAX_POINTS = 1_000
Rule = Callable[[int, int, int, float], float]
"""From n, p, q and alpha."""


def _tie(name: str) -> Rule:
    """The F at which the two models have the same value of a penalised likelihood."""

    def point(n: int, p: int, q: int, alpha: float) -> float:
        smaller, larger = PENALTIES[name](np.array([p + 1.0, p + q + 1.0]), n)
        return float(np.expm1((larger - smaller) / n)) * (n - p - q) / q

    return point


def _sawa_point(n: int, p: int, q: int, alpha: float) -> float:
    """The first root of (6.4), sought in u = -log W. The expression is 2q at u = 0."""

    def excess(u: float) -> float:
        shortfall = -math.expm1(-u)  # 1 - W
        return 2 * q - n * u + 2 * shortfall * (p + shortfall)

    # The expression may rise before it falls, but it crosses zero once: its slope in W is zero at most once below 1.
    high = 2 * (p + q + 2) / n
    return math.expm1(optimize.brentq(excess, 0, high, xtol=math.ulp(0), rtol=_POINT_TOLERANCE)) * (n - p - q) / q


RULES: dict[str, Rule] = {
    **{name: _tie(name) for name in PENALTIES},  # (6.3) for AIC
    "sawa_bic": _sawa_point,
    "cp": lambda n, p, q, alpha: 2.0,
    "adjusted_r2": lambda n, p, q, alpha: 1.0,
    "double_adjusted_r2": lambda n, p, q, alpha: (2 * (n - p) - q - 1) / (n - p - q - 1) if n > p + q + 1 else math.nan,
    "unbiased": lambda n, p, q, alpha: float(special.ncfdtri(q, n - p - q, q, 0.5)),  # section 8
    "minimax_regret": lambda n, p, q, alpha: minimax_regret_point(q, n - p - q),  # (3.5)
    "fixed_level": lambda n, p, q, alpha: upper_f_point(alpha, q, n - p - q),
}

if TYPE_CHECKING:
    RuleName: TypeAlias = str
else:
    RuleName = TypeAliasType("Rule", Literal[*RULES])


@dataclass(frozen=True)
class SignificancePoint:
    """The F above which a rule keeps the optional terms."""

    n: int
    """Observations."""
    p: int
    """Core coefficients, the intercept included."""
    q: int
    """Optional coefficients."""
    df: int
    """n - p - q."""
    rule: str
    """The rule."""
    critical_value: float | None
    """On the F scale; null where the rule is undefined, as AICc is with few degrees of freedom."""
    level: float | None
    """P(F > critical_value) when the optional terms have no effect."""


@dataclass(frozen=True)
class SignificancePoints:
    """A table of significance points."""

    points: list[SignificancePoint]
    """n varies slowest, then p, q, the rule and alpha. Combinations with n <= p + q are left out."""


def significance_point(rule: str, n: int, p: int, q: int, alpha: float) -> SignificancePoint:
    checkpoint()
    critical_value = RULES[rule](n, p, q, alpha)
    level = float(special.fdtrc(q, n - p - q, critical_value))
    return SignificancePoint(n, p, q, n - p - q, rule, defined(critical_value), defined(level))


def significance_table(
    ns: Sequence[int], ps: Sequence[int], qs: Sequence[int], rules: Sequence[str], alphas: Sequence[float]
) -> SignificancePoints:
    variants = [(rule, alpha) for rule in rules or RULES for alpha in alphas[: None if rule == "fixed_level" else 1]]
    check_points(len(ns) * len(ps) * len(qs) * len(variants), "n")
    cells = [(n, p, q) for n, p, q in product(ns, ps, qs) if n > p + q]
    if not cells:
        raise Refusal("No degrees of freedom are left: n must exceed p + q.", "n")
    roots = len({(q, n - p - q) for n, p, q in cells}) if not rules or "minimax_regret" in rules else 0
    if roots > _MAX_MINIMAX_POINTS:
        raise Refusal(f"The query asks for {roots} minimax-regret points; the limit is {_MAX_MINIMAX_POINTS}.", "rule")
    return SignificancePoints([significance_point(rule, *cell, alpha) for cell in cells for rule, alpha in variants])
