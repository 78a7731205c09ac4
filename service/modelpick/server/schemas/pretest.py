"""The request for a pre-test."""

from modelpick.selection.pretest import PretestOptions
from modelpick.server.schemas.data import WithNewData
from modelpick.server.schemas.examples import HALD, example
from modelpick.server.schemas.models import OneModel


class PretestRequest(PretestOptions, WithNewData, OneModel):
    """A normal linear model whose terms outside `keep` are optional."""

    model_config = example(
        data=HALD, formula="y ~ .", keep=["x1"], new_data={"records": [{"x1": 10, "x2": 50, "x3": 10, "x4": 25}]}
    )
