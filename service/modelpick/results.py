"""The parts that many results share."""

import math
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Notice:
    """Something that the caller should know about a result that is nonetheless valid."""

    code: str
    """A stable identifier."""
    detail: str
    """What happened, in words."""


@dataclass(frozen=True, kw_only=True)
class Result:
    n: int
    """The observations used; with frequency weights, their sum."""
    dropped_rows: list[int]
    """The rows left out for a missing value or a zero weight, counted from 0."""
    warnings: list[Notice]
    """What the caller should know about this result."""


@dataclass(frozen=True, kw_only=True)
class Test:
    """A statistic and its p-value."""

    statistic: float
    """The test statistic."""
    p_value: float
    """The p-value; 0 when it is below about 1e-308."""
    log10_p_value: float
    """Its logarithm, which stays accurate where the p-value underflows."""

    @classmethod
    def of(cls, statistic: float, log_p: float, **more: object) -> Self:
        log_p = min(log_p, 0.0)
        return cls(statistic=statistic, p_value=math.exp(log_p), log10_p_value=log_p / math.log(10), **more)


@dataclass(frozen=True)
class Coefficient:
    """One estimated coefficient."""

    name: str
    """The design column: `(Intercept)`, `x`, or `site[b]` for a level of a category."""
    estimate: float | None
    """The estimate; null for an aliased column."""
    std_error: float | None
    """Its standard error; null for an aliased column or an estimate on the boundary."""


def defined(value: float) -> float | None:
    """A number that may be undefined by design, as it goes into a result."""
    return float(value) if math.isfinite(value) else None
