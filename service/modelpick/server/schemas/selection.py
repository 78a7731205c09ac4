"""Requests that choose terms."""

from typing import Annotated, Literal, Self

from pydantic import Field, FiniteFloat, model_validator

from modelpick.formula.design import Purpose
from modelpick.options import Count, Level, PositiveCount, Probability
from modelpick.selection.stepwise import Method
from modelpick.server.schemas.common import (
    CriterionName,
    NumberCells,
    RuleName,
    Timed,
)
from modelpick.server.schemas.examples import HALD, example
from modelpick.server.schemas.models import WithCore

_FValue = Annotated[FiniteFloat, Field(ge=0)]


class Selection(WithCore):
    marginality: bool = True
    """Whether an interaction needs its main effects."""

    @property
    def purpose(self) -> Purpose:
        return "marginal_subsets" if self.marginality else "any_subsets"


class SubsetsRequest(Selection):
    """Which subsets of the formula's terms to rank, and how."""

    model_config = example(data=HALD, formula="y ~ x1 + x2 + x3 + x4", criterion="aic", top=5)

    criterion: CriterionName = "aic"
    """What to rank by."""
    top: PositiveCount = 10
    """How many of the best models to return."""
    per_size: Count = 0
    """How many of the best models of each term count to return in `by_size`."""
    min_terms: Count = 0
    """The fewest terms in a model, the core ones included."""
    max_terms: Count | None = None
    """The most terms in a model, the core ones included. Required with more columns than rows."""
    average: bool = False
    """Whether to average the coefficients over models."""
    cp_variance: Literal["full", "smallest"] = "full"
    """The error variance in Cp: the full model's, or the smallest of any candidate."""
    error_variance: Annotated[FiniteFloat, Field(gt=0)] | None = None
    """A known error variance for Cp, in place of an estimate."""

    @model_validator(mode="after")
    def _has_one_variance(self) -> Self:
        if self.error_variance is not None and self.cp_variance == "smallest":
            raise ValueError("Give error_variance or cp_variance, not both")
        return self


class StepwiseRequest(Selection):
    """A stepwise search. It stops by one of `criterion` (AIC if none is given), `rule`, F values and levels."""

    model_config = example(data=HALD, formula="y ~ .", method="both", f_enter=2, f_remove=2)

    method: Method = "both"
    """The ordered methods take the terms in a fixed order and stop at the first that fails."""
    start: Literal["empty", "full"] = "empty"
    """Where `both` starts."""
    order: Literal["formula", "correlation"] = "formula"
    """For the ordered methods: the formula's order, or falling correlation with the response."""
    criterion: CriterionName | None = None
    """Stop when no step improves this criterion."""
    rule: RuleName | None = None
    """Stop by this rule's significance point."""
    alpha: Level = 0.05
    """The level of the rule `fixed_level`."""
    f_enter: _FValue | None = None
    """Add a term whose F exceeds this. Defaults to `f_remove`."""
    f_remove: _FValue | None = None
    """Remove a term whose F does not exceed this. Defaults to `f_enter`."""
    alpha_enter: Probability | None = None
    """Add a term whose p-value is below this. Defaults to `alpha_remove`."""
    alpha_remove: Probability | None = None
    """Remove a term whose p-value is not below this. Defaults to `alpha_enter`."""

    @property
    def f_values(self) -> tuple[float, float] | None:
        return _pair(self.f_enter, self.f_remove)

    @property
    def levels(self) -> tuple[float, float] | None:
        return _pair(self.alpha_enter, self.alpha_remove)

    @model_validator(mode="after")
    def _stops_in_one_way(self) -> Self:
        if sum(way is not None for way in (self.criterion, self.rule, self.f_values, self.levels)) > 1:
            raise ValueError("Give only one way to stop: criterion, rule, f_enter/f_remove or alpha_enter/alpha_remove")
        if self.alpha != 0.05 and self.rule != "fixed_level":
            raise ValueError(
                "alpha goes with the rule fixed_level; to stop by levels give alpha_enter and alpha_remove"
            )
        if self.method == "both" and self.f_values and self.f_values[0] < self.f_values[1]:
            raise ValueError("f_remove must not exceed f_enter, or a term could cycle in and out")
        if self.method == "both" and self.levels and self.levels[0] > self.levels[1]:
            raise ValueError("alpha_enter must not exceed alpha_remove, or a term could cycle in and out")
        return self


def _pair(enter: float | None, remove: float | None) -> tuple[float, float] | None:
    given = [value for value in (enter, remove) if value is not None]
    return (given[0], given[-1]) if given else None


class OrdersRequest(Timed):
    """A series, or pairs of x and y, whose order is to be chosen."""

    model_config = example(kind="polynomial", x=HALD["columns"]["x4"], y=HALD["columns"]["y"], max_order=4)

    kind: Literal["polynomial", "autoregression"]
    """A polynomial in `x`, or a regression on the lags of `y`. Both have an intercept."""
    y: NumberCells
    """The response; for an autoregression in time order, without gaps."""
    x: NumberCells | None = None
    """The regressor of a polynomial. For an autoregression, optional times, which are checked for gaps."""
    max_order: Count
    """The highest degree or lag."""
    criterion: CriterionName = "aic"
    """What to rank by."""
