"""What the fits of all mixed models have in common."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Protocol
from weakref import WeakKeyDictionary, proxy

import numpy as np

from modelpick.arrays import Cube, Indices, Mask, Matrix, Vector
from modelpick.budget import reserve_cells
from modelpick.data.dependence import Rows
from modelpick.errors import Refusal
from modelpick.families.observations import Observations
from modelpick.families.simulation import simulate
from modelpick.fitting.fit import Coefficients, Fit, Kinship
from modelpick.fitting.general.fit import RowwiseFit
from modelpick.fitting.mixed.forecast import MixedForecast, Mixture
from modelpick.fitting.mixed.kinship import mixed_kinship
from modelpick.fitting.mixed.posterior import EffectsAt, Posterior, effects_at, information_by_unit
from modelpick.fitting.mixed.report import random_effects
from modelpick.fitting.mixed.roots import Roots, symmetric_power
from modelpick.fitting.mixed.structure import Structure
from modelpick.fitting.model import Model
from modelpick.fitting.new_rows import NewRows
from modelpick.fitting.objective import Terms
from modelpick.lazy import lazy
from modelpick.results import Notice

_FLAT = 1e-3  # a curvature of the log-likelihood, over a change as large as the standard deviations themselves
_UNIDENTIFIED = (
    "The data cannot tell some of the random effects' variances apart, so only their sum means anything. Usual causes "
    "are a slope on a column that is constant within groups, and a double bar on a column that is far from 0."
)
_SINGULAR = (
    "The fit is singular: a variance of the random effects is 0, or some of them are perfectly correlated. This is "
    "the maximum, and no failure to converge; the data support a simpler random part."
)


def without_residuals() -> Refusal:
    return Refusal(
        "The fixed and random terms together leave no residual variance, or too little to tell from rounding. If the "
        "response is the same throughout each group, fit one row for each group.",
        "formula",
    )


class MixedFitter(Protocol):
    def __init__(self, model: Model, structure: Structure) -> None: ...

    def attempt(self, columns: Indices | None = None, near: Any = None, thorough: bool = True) -> Fit:
        """Unless `thorough`, a climb that converges has no further starts."""


class MixedFit(Fit):
    """theta is that of `fixed`, and then the parameters of `roots`."""

    default_covariance = "model"
    fitter_class: type[MixedFitter]
    effect_unit = 1.0
    """What turns the root of `roots` into that of the effects' covariance."""

    def __init__(self, fixed: RowwiseFit, structure: Structure, roots: Roots, parameters: Vector) -> None:
        self.fixed = fixed
        """The model at these estimates, for a group whose effects are all 0."""
        self.model, self.columns, self.structure = fixed.model, fixed.columns, structure
        self.roots, self.parameters = roots, parameters
        self._effects_at: WeakKeyDictionary[NewRows, EffectsAt] = WeakKeyDictionary()

    @property
    @abstractmethod
    def posterior(self) -> Posterior: ...

    @property
    @abstractmethod
    def doubtful(self) -> bool:
        """Whether a thorough fit that had reached this peak would try further starts."""

    @property
    def root(self) -> Matrix:
        return self.effect_unit * self.roots.root(self.parameters)

    @lazy
    def _rounded(self) -> tuple[Matrix, bool]:
        return self.roots.rounded(self.parameters)

    @property
    def n_parameters(self) -> int:
        return self.fixed.n_parameters + self.roots.size

    @property
    def aliased(self) -> Indices:
        return self.fixed.aliased

    def coefficients(self, place: int) -> Coefficients:
        values, gradient, infinite = self.fixed.coefficients(place)
        return Coefficients(values, np.concatenate([gradient, np.zeros((values.size, self.roots.size))], 1), infinite)

    @property
    def boundary(self) -> bool:
        return self.fixed.boundary or self._rounded[1]

    @property
    def separated(self) -> bool:
        return self.fixed.separated

    def _findings(self) -> Iterator[tuple[str, str]]:
        """The code and detail of each notice about the random terms."""
        size = self.roots.size
        if self._rounded[1]:
            yield "boundary", _SINGULAR
        elif size > 1 and np.linalg.eigvalsh(-self.point.hessian[-size:, -size:])[0] < _FLAT:
            yield "unidentified_variances", _UNIDENTIFIED

    def notices(self) -> list[Notice]:
        prefix = f"{self.model.spec.subject}: " if self.model.spec.path else ""
        return self.fixed.notices() + [Notice(code, prefix + detail) for code, detail in self._findings()]

    def details(self, rows: Rows) -> dict[str, Any]:
        root = self.effect_unit * self._rounded[0]
        return {"random_effects": [random_effects(self.structure, term, root) for term in self.structure.terms]}

    @abstractmethod
    def unit_terms(self) -> Terms | None:
        """`terms`, but for the units' information."""

    @lazy
    def terms(self) -> Terms | None:
        if (terms := self.unit_terms()) is None:
            return None
        fit = proxy(self)  # a cycle would keep the fit's arrays
        return terms._replace(whitened_information=lambda run: fit._unit_information[run])

    @lazy
    def _unit_information(self) -> Cube:
        """Whitened. On the mean's coefficients each unit has its own, and of the rest an equal share."""
        regressors, information = self.fixed.basis.regressors, -self.point.hessian
        size, count = regressors.size, self.structure.layout.unit_count
        reserve_cells(3 * count * information.size + 4 * size * regressors.length, "the groups' information")
        shares = np.zeros((count, *information.shape))
        shares[:, :size, :size] = information_by_unit(self.structure, self.posterior, regressors.rows(slice(None)))
        shares[:, size:, size:] = information[size:, size:] / count
        shares = self.whitening @ shares @ self.whitening.T
        to_identity = symmetric_power(shares.sum(axis=0) + 1e-12 * np.eye(len(information)), -0.5)
        return np.asarray(to_identity @ shares @ to_identity)

    # Comparisons

    def kinship(self, other: Fit) -> Kinship | None:
        fixed, structure = (other.fixed, other.structure) if isinstance(other, MixedFit) else (other, None)
        if not (isinstance(fixed, RowwiseFit) and fixed.spaces and self.fixed.spaces):
            return None
        return mixed_kinship(self.fixed.spaces, self.structure, fixed.spaces, structure)

    def simulate(self, random: np.random.Generator) -> Observations:
        layout, predictors = self.structure.layout, self.fixed.predictors.copy()
        predictors[0] += layout.spread(self.root.T @ self.structure.z, random.standard_normal((1, layout.size)))[0]
        return simulate(self.fixed.objective.family, random, predictors, self.model.observations)

    def maximum_for(self, seen: Observations) -> float:
        """A second peak is too rare to matter among a bootstrap's draws."""
        fitter = self.fitter_class(replace(self.model, observations=seen), self.structure)
        return fitter.attempt(self.columns, thorough=False).point.value

    # Predictions

    def _variance_gradients(self, z: Matrix) -> Matrix:
        """Of the variance of the effects at each row of a design, in theta."""
        gradients = np.zeros((z.shape[1], self.point.theta.size))
        in_root = 2 * self.effect_unit * z[:, None] * (self.root.T @ z)
        gradients[:, -self.roots.size :] = self.roots.gradient(in_root).T
        return gradients

    def forecast(self, new: NewRows, rows: slice) -> MixedForecast:
        regressors = self.fixed.basis.regressors
        if (effects := self._effects_at.get(new)) is None:
            lines = np.empty((0, regressors.length)) if new.held_out else regressors.rows(slice(None))
            effects = self._effects_at[new] = effects_at(self.structure, self.posterior, new, lines)
        plain, z = self.fixed.forecast(new, rows), effects.new_z[:, rows]
        given, gradients, recession = plain.distribution.moved(0, effects.modes[rows]), plain.gradients, plain.recession
        variances = np.square(self.effect_unit * self._rounded[0].T @ z).sum(axis=0)
        if gradients is not None:
            gradients = np.pad(gradients, ((0, 1), (0, 0), (0, self.roots.size)))
            gradients[0, :, : regressors.size] -= effects.shrinkage[:, rows].T
            gradients[-1] = self._variance_gradients(z)
        return MixedForecast(
            distribution=Mixture(
                given.family,
                np.vstack([given.predictors, variances]),
                given.extra,
                given.logged,
                warnings=self.model.sample.warnings,
            ),
            gradients=gradients,
            whitening=self.whitening if gradients is not None else np.empty((0, 0)),
            units=np.append(plain.units, plain.units[0] ** 2),
            recession=recession and replace(recession, moves=np.pad(recession.moves, ((0, 1), (0, 0)))),
            known_variances=effects.known_variances[rows],
            degrees_of_freedom=self.model_df,
        )

    def undetermined(self, new: NewRows) -> Iterator[tuple[Mask | slice, str]]:
        return self.fixed.undetermined(new)
