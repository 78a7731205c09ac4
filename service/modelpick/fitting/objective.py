"""All that the optimiser knows of a model: a log-likelihood, with two derivatives at any theta."""

from collections.abc import Callable
from typing import Literal, NamedTuple, Protocol

from modelpick.arrays import Cube, Indices, Mask, Matrix, Vector
from modelpick.fitting.spaces.regressors import Regressors
from modelpick.numerics.factorise import RowValues

LikelihoodKind = Literal["full", "partial", "quasi"]
"""`full` is the probability of the responses, with any random effects integrated out. Kinds are never compared."""


class Point(NamedTuple):
    theta: Vector
    value: float
    gradient: Vector
    hessian: Matrix


class Deaths(NamedTuple):
    """A Cox model's rows. Each one's score is about its residual times its regressors."""

    whitened_regressors: Regressors
    died: Mask
    residuals: Vector
    """Martingale residuals: the deaths less those expected."""


class Terms(NamedTuple):
    """A log-likelihood as a sum over independent units: its rows, or groups of rows."""

    values: Vector
    """Each unit's term. A row's is not multiplied by its weight."""
    whitened_scores: RowValues
    """From a run of units to their terms' gradients, one unit to a column, times the whitening that was asked for."""
    units: Indices | None = None
    """Each row's unit, counted from 0; None if the units are the rows."""
    whitened_information: Callable[[slice], Cube] | None = None
    """From a run of units to each one's share of the information, which is what its leverage is made of."""
    deaths: Deaths | None = None


class Objective(Protocol):
    @property
    def kind(self) -> LikelihoodKind: ...

    @property
    def n(self) -> float:
        """The number of observations, which tolerances grow with."""

    @property
    def step_units(self) -> Vector:
        """For each entry of theta, the size of a large change in it."""

    def at(self, theta: Vector) -> Point:
        """Outside the parameters' range the value is NaN or minus infinity."""

    def largest_move(self, step: Vector) -> float:
        """How far a step in theta moves any row's predictor, as a share of a large change."""

    def rounding(self, value: float) -> float:
        """A bound on the rounding error of a value of about this size."""

    def terms(self, theta: Vector, whitening: Matrix) -> Terms | None:
        """None if there are no independent units, as with crossed random effects."""
