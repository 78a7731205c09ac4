"""The request for a pre-test."""

from typing import Annotated

from pydantic import Field, FiniteFloat

from modelpick.options import Level
from modelpick.server.schemas.common import (
    RuleName,
)
from modelpick.server.schemas.data import WithNewData
from modelpick.server.schemas.examples import HALD, example
from modelpick.server.schemas.models import WithCore


class PretestRequest(WithNewData, WithCore):
    """A normal linear model whose terms outside `keep` are optional."""

    model_config = example(
        data=HALD, formula="y ~ .", keep=["x1"], new_data={"records": [{"x1": 10, "x2": 50, "x3": 10, "x4": 25}]}
    )

    rule: RuleName = "minimax_regret"
    """The rule that decides the pre-test estimate."""
    alpha: Level = 0.05
    """The level of the rule `fixed_level`."""
    stein_constant: Annotated[FiniteFloat, Field(ge=0)] | None = None
    """The c of the Stein estimate; by default the middle of the range in which it beats least squares."""
