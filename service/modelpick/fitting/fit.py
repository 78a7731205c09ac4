"""A fitted model of any kind, as tables, searches, comparisons and cross-validation see it.

A kind of model overrides what it can do. What it does not override is None, NaN or refused, and never guessed.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np

from modelpick.arrays import Indices, Mask, Matrix, Vector
from modelpick.criteria.definitions import Context
from modelpick.data.dependence import Rows
from modelpick.errors import Refusal
from modelpick.families.family import Family, Part
from modelpick.families.observations import Observations
from modelpick.fitting.forecast import Forecast
from modelpick.fitting.model import Model
from modelpick.fitting.new_rows import NewRows
from modelpick.fitting.objective import LikelihoodKind, Objective, Point, Terms
from modelpick.fitting.ratios import RatioKind, ratio_kind
from modelpick.lazy import lazy
from modelpick.numerics.columns import Runs
from modelpick.numerics.products import row_lengths, times
from modelpick.numerics.whitening import whitener
from modelpick.results import Notice

Relation = Literal["non_nested", "overlapping", "nested", "equivalent", "unknown"]


@dataclass(frozen=True)
class Kinship:
    """How two models relate. Of a nested pair, the larger is the one with more parameters."""

    relation: Relation
    boundary_parameters: int = 0
    """How many of the larger model's parameters are on the edge of their range in the smaller."""
    idle_parameters: bool = False
    """Whether others of its parameters mean nothing there, so that no mixture of chi-squares applies."""
    same_family: bool = False
    restricts: bool = False
    """Whether the smaller model is the larger with some coefficients fixed within their range."""
    extra_coefficient: int | None = None
    """If the smaller is the larger with one coefficient of the mean at 0, and spans cannot show which: that one."""
    common_family: Family | None = None
    """For an overlapping pair, the largest family within both."""


class Coefficients(NamedTuple):
    """Of one parameter's predictor: an entry for each column of its design, or one if it has none."""

    values: Vector
    """0 outside the model; NaN for an aliased column, or where the fit has lost the parameter on its boundary."""
    gradient: Matrix
    """Their derivatives in theta, which carry any covariance of theta over to them."""
    infinite: Indices
    """Those that run off without end, and only stopped where the likelihood no longer changed."""


@dataclass(frozen=True)
class Estimates:
    """One entry per design column: 0 outside the model, and NaN for an aliased column."""

    values: Vector
    std_errors: Vector


@dataclass(frozen=True)
class Zeros:
    """How well a count model accounts for the zeros."""

    observed: int
    """The zeros in the data."""
    expected: float
    """The zeros that the fitted model expects."""


class Fit(ABC):
    model: Model
    columns: Indices
    """The design columns in this model; a search fits subsets."""
    default_covariance: ClassVar[Literal["robust", "model"]] = "robust"

    @property
    @abstractmethod
    def objective(self) -> Objective:
        """What was maximised."""

    @property
    @abstractmethod
    def point(self) -> Point:
        """Its maximum."""

    @property
    @abstractmethod
    def n_parameters(self) -> int:
        """All that were estimated, on their boundary or not, and whether or not they are in theta."""

    @property
    @abstractmethod
    def aliased(self) -> Indices:
        """Those of `columns` that are sums of earlier ones."""

    @abstractmethod
    def coefficients(self, place: int) -> Coefficients:
        """Of the parameter at that place in the model's family."""

    @abstractmethod
    def problem(self, allow_separation: bool = False) -> Refusal | None:
        """Why this fit must not be reported, if so."""

    def notices(self) -> list[Notice]:
        return []

    @property
    def log_likelihood(self) -> float:
        """Of the response on the caller's scale."""
        return self.point.value

    @property
    def likelihood_kind(self) -> LikelihoodKind:
        return self.objective.kind

    @property
    def converged(self) -> bool:
        return self.problem(allow_separation=True) is None

    @property
    def boundary(self) -> bool:
        return False

    @property
    def separated(self) -> bool:
        """Whether the likelihood is at its supremum, with some coefficients infinite."""
        return False

    @property
    def reported(self) -> "Fit":
        """The fit whose estimates a table shows, which need not be the one by maximum likelihood."""
        return self

    def details(self, rows: Rows) -> dict[str, Any]:
        """The fields that this kind of model adds to the answer of /v1/fits."""
        return {}

    @property
    def ratio_kind(self) -> RatioKind | None:
        return ratio_kind(self.model)

    # For errors and tests

    @lazy
    def whitening(self) -> Matrix:
        """W'W is the inverse of the information in theta."""
        return whitener(self.point.hessian)

    @lazy
    def terms(self) -> Terms | None:
        """Their values are on the caller's scale, and their scores are whitened by `whitening`."""
        return self.objective.terms(self.point.theta, self.whitening)

    @property
    def residual_df(self) -> float:
        """n - p for least squares, and otherwise infinite."""
        return math.inf

    def model_df(self, gradients: Matrix) -> Vector:
        """Of the t distribution that goes with the model's own error, for each gradient in theta."""
        return np.full(len(gradients), self.residual_df)

    def estimates(self, part: Part = "mean") -> Estimates:
        """Of each of the part's parameters in turn, with the model's own errors."""
        df, pieces = self.residual_df, []
        whitening = self.whitening * (math.sqrt(self.model.sample.n / df) if math.isfinite(df) else 1.0)
        for place, parameter in enumerate(self.model.family.parameters):
            if parameter.part == part:
                values, gradient, infinite = self.coefficients(place)
                errors = row_lengths(times(gradient, whitening.T)) + 0 * values
                errors[infinite] = np.nan
                if self.separated and parameter.at_infinity == "separation":
                    values[infinite] = np.nan
                pieces.append((values, errors))
        return Estimates(*np.concatenate(pieces, axis=1))

    # For criteria

    @property
    def context(self) -> Context:
        """What the criteria know of all the subsets of this model, such as the n of BIC."""
        return Context(self.model.sample.n, quasi_likelihood=self.likelihood_kind == "quasi")

    @property
    def rss(self) -> float:
        """The residual sum of squares of a least-squares fit."""
        return math.nan

    @property
    def deviance(self) -> float:
        """As R's glm reports it."""
        return math.nan

    @property
    def r_squared(self) -> float | None:
        return 1 - self.rss / self.context.total_ss if self.context.least_squares else None

    @property
    def zeros(self) -> Zeros | None:
        return None

    def criteria_inputs(self, trace: float | None = None) -> list[float]:
        """Its entry in each field of `criteria.definitions.Fits`. Dependent rows come with a `trace` of their own."""
        trace = self.trace() if trace is None else trace
        return [-2 * self.log_likelihood, self.n_parameters, self.rss, math.nan, trace]

    def pearson_statistic(self) -> float:
        """NaN unless the family's mean fixes its variance."""
        return math.nan

    def trace(self) -> float:
        """Takeuchi's count of parameters, tr(S'S I^-1), over independent units."""
        if (terms := self.terms) is None:
            return math.nan
        weights = self.model.sample.weighting.squares if terms.units is None else np.ones(terms.values.size)

        def in_run(start: int, stop: int) -> tuple[float]:
            block = terms.whitened_scores(slice(start, stop))
            return (float(np.einsum("ij,ij->j", block, block) @ weights[start:stop]),)

        return Runs(weights.size, height=len(self.whitening) + 1).sum(in_run)[0]

    # For comparisons

    def check_comparable(self, other: "Fit") -> None:
        """Refuse a fit of the same kind of likelihood that is still no rival, such as one with other strata."""
        return

    def kinship(self, other: "Fit") -> Kinship | None:
        """None leaves it to the other fit, and if that cannot tell either, the relation is unknown."""
        return None

    def simulate(self, random: np.random.Generator) -> Observations:
        """Responses drawn from this fit, for a parametric bootstrap."""
        raise Refusal(f"This pair needs a bootstrap, and {self.model.plan.description} cannot be simulated.")

    def maximum_for(self, seen: Observations) -> float:
        """The greatest value of this model's objective for other responses in the same rows."""
        raise Refusal(f"This pair needs a bootstrap, which cannot refit {self.model.plan.description}.")

    # For predictions

    def forecast(self, new: NewRows, rows: slice) -> Forecast:
        raise Refusal(f"There are no predictions from {self.model.plan.description}.", "new_data")

    def undetermined(self, new: NewRows) -> Iterator[tuple[Mask | slice, str]]:
        """New rows whose predictions the data leave open, each time with the cause."""
        return iter(())


class Fitter(Protocol):
    """Fits one model, or any subset of its mean's columns, from what they have in common."""

    model: Model

    def attempt(self, columns: Indices | None = None, near: Any = None) -> Fit:
        """The fit may have a `problem`. `near` is a fit of this plan to start from: of other columns, or other rows."""
