"""The options that every search of terms takes."""

from typing import Annotated

from pydantic import Field, FiniteFloat

from modelpick.data.source import Source
from modelpick.fitting.definition import ModelSpec
from modelpick.fitting.model import Model, prepare
from modelpick.formula.coding import Purpose
from modelpick.options import WHOLE, Seeded
from modelpick.reports.predictions import PredictionOptions
from modelpick.selection.groups import outermost_groups
from modelpick.selection.space import CoreOptions


class SearchOptions(Seeded, PredictionOptions, CoreOptions):
    marginality: bool = True
    """Whether an interaction needs its main effects."""
    c_hat: Annotated[FiniteFloat, Field(ge=1)] | None = None
    """The overdispersion for `qaic` and `qaicc`, in place of the full model's."""
    bootstrap: Annotated[int, Field(ge=0, le=100_000), WHOLE] = 0
    """How many resamples of the rows or clusters to repeat the whole search on, for `stability`."""

    @property
    def purpose(self) -> Purpose:
        return "marginal_subsets" if self.marginality else "any_subsets"

    def candidates_of(self, source: Source, spec: ModelSpec) -> Model:
        """The model with every term, coded so that each subset of its terms is the model that R would fit."""
        model = prepare(source, spec, self.purpose)
        if self.bootstrap:
            outermost_groups(model)  # crossed effects are refused before the search
        return model
