"""Families with another link for their mean."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from modelpick.arrays import Matrix, Vector
from modelpick.families import links
from modelpick.families.family import Climb, Evaluate, Family, Parameter, Start, mean_with, scale
from modelpick.families.gamma import GAMMA
from modelpick.families.location_scale import GAUSSIAN, typical_deviation
from modelpick.families.starts import scattered
from modelpick.numerics.jets import Jet, compose, exp, log

_FEW_ROWS = 50  # per coefficient


def _relinked(base: Family, to_base: Callable[[Jet], Jet], parameters: tuple[Parameter, ...], **more: Any) -> Family:
    """`to_base` turns the mean's predictor into that of `base`."""
    link, tail = parameters[0].link, base.tail
    assert tail is not None

    def converted(predictors: Matrix) -> Matrix:
        return np.array([base.parameters[0].link.predictor(link.value(predictors[0])), *predictors[1:]])

    def composed(evaluate: Evaluate) -> Evaluate:
        def evaluate_here(predictors: Matrix) -> Matrix:
            eta, *others = Jet.variables(predictors)
            return compose(evaluate(converted(predictors)), to_base(eta), *others).rows

        return evaluate_here

    def adapted(function: Any) -> Any:
        """Each of these takes the predictors and the extras last."""
        return function and (lambda *arguments: function(*arguments[:-2], converted(arguments[-2]), arguments[-1]))

    return replace(
        base,
        parameters=parameters,
        density=lambda y, extra: composed(base.density(y, extra)),
        tail=lambda y, extra, upper: composed(tail(y, extra, upper)),
        **{field: adapted(getattr(base, field)) for field in ("survival", "quantile", "mean", "draw")},
        saturated=lambda y, extra: link.predictor(y),
        restrictions=(),
        base=base,
        least_squares=False,
        embeds_normal_linear_model=False,
        **more,
    )


def _log_size(y: Vector, extra: Vector) -> Vector:
    return np.asarray(np.log(np.maximum(y, 0.1 * abs(y).mean())))


def _further_starts(climb: Climb, best: Matrix, doubtful: bool) -> list[Start]:
    """A steep curve can fit a few large responses and give up on the rest."""
    return scattered(GAUSSIAN_BY_LOG, climb) if climb.y.size < _FEW_ROWS * climb.width("mean") else []


GAUSSIAN_BY_LOG = _relinked(
    GAUSSIAN,
    exp,
    (mean_with(links.LOG), scale("sigma", start=lambda rough: math.log(typical_deviation(rough.y)))),
    guess=_log_size,
    further_starts=_further_starts,
    several_peaks=True,
)
GAMMA_BY_INVERSE = _relinked(
    GAMMA,
    lambda eta: -log(eta),
    (
        Parameter("mean", "mean", links.INVERSE, unit=lambda y: 1 / y.mean()),
        scale("shape", -2, lambda rough: -2 * math.log(typical_deviation(np.log(rough.y)))),
    ),
    when_stuck="The inverse link needs a positive predictor in every row, which these data press against. Use log.",
    guess=lambda y, extra: np.full(y.size, 1 / y.mean()),  # a regression on 1/y could start below 0
)
