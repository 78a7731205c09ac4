"""The request for one fit."""

from typing import Annotated, Literal

from pydantic import (
    Field,
)

from modelpick.options import ONE_OR_MORE
from modelpick.server.schemas.examples import VISITS, example
from modelpick.server.schemas.models import OneModel


class FitRequest(OneModel):
    """One model to fit."""

    model_config = example(data=VISITS, formula="visits ~ age", family="negative_binomial")

    include: Annotated[list[Literal["log_likelihoods", "scores", "hessian"]], Field(fail_fast=True), ONE_OR_MORE] = []
    """Parts to return, in the form that the log-likelihood endpoints take."""
