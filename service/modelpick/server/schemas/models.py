"""A model in a request, and the table that it is for."""

from dataclasses import replace
from typing import Annotated

from pydantic import (
    Field,
)

from modelpick.data.source import Source
from modelpick.fitting.specification import Model, ModelSpec, prepare
from modelpick.formula.design import Purpose
from modelpick.options import ONE_OR_MORE, Name, Names, Schema
from modelpick.server.schemas.common import FamilyName, FormulaText, LinkName, Timed
from modelpick.server.schemas.data import Data


class ModelDefinition(Schema):
    """A model for the request's table."""

    formula: FormulaText | None = None
    """In R's notation, such as `y ~ a + b*c`. With a design matrix the default is `y ~ .`."""
    family: FamilyName = "gaussian"
    """The distribution of the response."""
    link: LinkName | None = None
    """Only `binomial` has a choice: `logit` (the default), `probit` or `cloglog`."""
    offset: Name | None = None
    """A column that is added to the linear predictor."""
    trials: Name | None = None
    """For `binomial`: the column with each row's number of trials."""
    event: Name | None = None
    """For `lognormal`, `exponential`, `gamma` and `weibull`: a column that is 1 if observed, 0 if right-censored."""
    zero_formula: FormulaText | None = None
    """For zero-inflated and hurdle families: the zero part's terms, by default `~ 1`."""
    name: Name | None = None
    """What the response calls the model, where there are several."""

    def spec(self, default_name: str = "", *path: str | int) -> ModelSpec:
        parts = (self.formula, self.family, self.link, self.offset, self.trials, self.event, self.zero_formula)
        return ModelSpec(*parts, name=self.name or default_name, path=path)


class WithData(Timed):
    data: Data
    """The table."""
    weights: Name | None = None
    """A column of frequency weights: how many times each row was observed."""

    def source(self) -> Source:
        return Source(self.data.take_table(), self.weights)


class OneModel(ModelDefinition, WithData):
    def prepare(self, purpose: Purpose = "fit") -> Model:
        return prepare(self.source(), self.spec(), purpose)


class Clustered(WithData):
    clusters: Annotated[list[Name], Field(max_length=2), ONE_OR_MORE] = []
    """One or two columns that identify groups of dependent rows."""

    def source(self) -> Source:
        return replace(super().source(), clusters=self.clusters)


class WithCore(OneModel):
    keep: Names = Field(default_factory=list)
    """The core terms, which every model holds."""
