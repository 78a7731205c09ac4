"""Requests that need no data."""

import math
from typing import Annotated

from pydantic import BeforeValidator, Field, FiniteFloat

from modelpick.criteria.significance import RuleName
from modelpick.options import ONE_OR_MORE, WHOLE, Count, PositiveCount, Probability, Schema
from modelpick.server.schemas.common import Timed
from modelpick.server.schemas.examples import example

_Q = Annotated[int, Field(ge=1, le=100_000), WHOLE]
_Noncentrality = Annotated[float, Field(ge=0, le=1e7)]


def _never_keep(value: object) -> object:
    """JSON has no infinity, so null and its names stand for it."""
    return math.inf if value in (None, "inf", "Inf", "Infinity", "never") else value


_CriticalValue = Annotated[float, Field(ge=0), BeforeValidator(_never_keep)]


class SignificancePointsQuery(Schema):
    n: list[PositiveCount] = Field(min_length=1, examples=[[10, 20, 50]])
    """Observations."""
    p: list[Count] = Field(min_length=1, examples=[[2, 3]])
    """Core coefficients, the intercept included."""
    q: list[_Q] = Field([1], min_length=1)
    """Optional coefficients."""
    rule: list[RuleName] = []
    """By default every rule."""
    alpha: list[Probability] = Field([0.05], min_length=1)
    """The levels of the rule `fixed_level`."""


class RiskRequest(Schema):
    """Which pre-test risk curves to compute."""

    model_config = example(q=1, df=10)

    q: _Q = 1
    """Optional coefficients."""
    df: PositiveCount = Field(20, examples=[10])
    """The full model's residual degrees of freedom."""
    critical_value: Annotated[list[_CriticalValue], Field(fail_fast=True), ONE_OR_MORE] = []
    """One curve each; `inf` never keeps the terms. By default 0, 1, the minimax-regret and 5% points, and `inf`."""
    noncentrality: Annotated[list[_Noncentrality], Field(fail_fast=True), ONE_OR_MORE] = []
    """Where to evaluate the curves; by default 81 points from 0 to 4 q + 16."""


class WeightedChiSquareRequest(Timed):
    """The distribution of the sum of weights[j] Z_j^2, for independent standard normal Z_j."""

    model_config = example(weights=[2.1, 1.3, 0.4, -0.2], x=[5, 950], probabilities=[0.95])

    weights: Annotated[list[FiniteFloat], Field(min_length=1, max_length=20_000, fail_fast=True), ONE_OR_MORE]
    """Of any sign and scale."""
    x: Annotated[list[FiniteFloat], Field(fail_fast=True), ONE_OR_MORE] = []
    """Where to evaluate the tails."""
    probabilities: Annotated[list[Probability], Field(fail_fast=True), ONE_OR_MORE] = []
    """Lower-tail probabilities whose quantiles are wanted."""
