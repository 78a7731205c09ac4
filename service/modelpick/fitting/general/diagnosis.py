"""What it means that a climb ended where it did: a fit, a fit on the boundary, separation, or no fit."""

from dataclasses import dataclass

import numpy as np

from modelpick.arrays import Indices, Matrix
from modelpick.errors import Refusal, quote, quote_all
from modelpick.families.family import Parameter, Part
from modelpick.families.splines import SplineFamily
from modelpick.fitting.general.likelihood import Likelihood
from modelpick.fitting.general.peaks import fitted_values, project_exactly
from modelpick.fitting.model import Model
from modelpick.fitting.newton import Peak
from modelpick.fitting.plan import FORMULA_FIELDS
from modelpick.fitting.spaces.basis import Basis
from modelpick.formula.coding import INTERCEPT
from modelpick.formula.design import aliasing_notices
from modelpick.lazy import lazy
from modelpick.results import Notice

_DRIFTING = 0.01  # a predictor's share of the largest move
_INVOLVED = 1e-3  # a coefficient's
_RUNAWAY = 1e3  # a coefficient of an orthonormal basis
_ROUNDING_OF_SIZE, _ROUNDING_OF_RANGE = 4e-15, 1e-13  # what is left of a response that is fitted exactly
_UNLOGGED_RANGE = 15.0  # a logged offset that spans more would stand for exposures a million times apart


@dataclass(frozen=True)
class Diagnosis:
    model: Model
    columns: Indices
    bases: dict[Part, Basis]
    peak: Peak[Likelihood]

    @property
    def in_tail(self) -> bool:
        """Whether the peak is the power law that a truncated model only tends to."""
        reached = self.peak.likelihood.family
        return any(limit.kind == "tail" and limit.family is reached for limit in self.model.family.restrictions)

    @lazy
    def _moves(self) -> Matrix:
        """As shares of the largest."""
        assert self.peak.drift is not None
        moves = self.peak.likelihood.moves(self.peak.drift)
        return np.asarray(moves / moves.max())

    @lazy
    def _drifting(self) -> dict[int, Parameter]:
        if self.peak.drift is None:
            return {}
        parameters = self.peak.likelihood.family.parameters
        return {place: parameters[place] for place in np.flatnonzero(self._moves.max(axis=1) > _DRIFTING).tolist()}

    def running_off(self, place: int) -> Indices:
        """The columns whose coefficients move along the drift, each measured by its own precision."""
        if self.peak.drift is None or place not in self._drifting:
            return np.arange(0)
        basis, direction = self.bases[self._drifting[place].part], self.peak.drift[self.peak.likelihood.slices[place]]
        moves = abs(basis.to_coefficients @ direction) / np.hypot.reduce(basis.to_coefficients, axis=1, initial=1e-300)
        involved: Indices = basis.kept[moves > _INVOLVED * moves.max(initial=0)]
        return involved

    @lazy
    def _cause(self) -> Parameter | None:
        """The parameter that explains the drift. The mean may follow a dispersion, so that comes first."""
        drifting = list(self._drifting.values())
        hurdle = [
            parameter for parameter in drifting if parameter.part == "zero" and parameter.at_infinity == "separation"
        ]
        ancillary = [
            parameter for parameter in drifting if parameter.part != "zero" and parameter.at_infinity != "separation"
        ]
        return next(iter(hurdle + ancillary + drifting), None)

    @lazy
    def separated_part(self) -> Part | None:
        if self._cause is None or self._cause.at_infinity != "separation" or not self.peak.converged:
            return None
        seen, support = self.model.observations, self.model.family.support
        # A chance cannot pass 1, but a density can have a proper limit as its location runs off.
        densities = seen.exact & (not support.discrete) & ~(support.zero_mass & (seen.y == 0))
        densities &= self.model.family.has_intercept  # or else constants make up for a centred predictor's move
        if self._cause.part == "mean" and (self._moves[0, densities] > _DRIFTING).any():
            return None
        return "mean" if self._cause.part == "constant" else self._cause.part  # thresholds stand for an intercept

    def problem(self, allow_separation: bool) -> Refusal | None:
        family = self.model.family
        if family.dispersion and family.dispersion.at_infinity == "no_fit" and self._fits_exactly():
            return Refusal(self._exact_fit_cause(), "formula")
        if falling := self._negative_hazard():
            return falling
        # Truncation can turn what would be a degenerate limit into a distribution, as for a gamma whose shape is 0.
        truncated = self.model.observations.entry is not None and self._cause is family.dispersion
        truncated &= "constant" not in family.index
        if self.peak.converged and (self._cause is None or self._cause.at_infinity != "no_fit" or truncated):
            return None if allow_separation or self.separated_part is None else self._separation(self.separated_part)
        if unlogged := self._unlogged_offset():
            return unlogged
        advice = family.when_stuck or "Check for extreme values, or for more parameters than the data can support."
        if self.peak.converged and self._cause:
            detail = f"The {family.name} likelihood has no peak here: it rises for ever as {self._cause.name} runs off."
            return Refusal(f"{detail} {advice}", "formula")
        if family.discrete and abs(self.peak.point.theta).max() > _RUNAWAY:
            advice = "Its coefficients keep growing, as they do under separation."
        elif "dispersion" in self.model.designs and not family.discrete:
            advice = "If dispersion_formula singles out rows that are fitted exactly, the likelihood has no maximum."
        if self.model.observations.entry is not None and not family.discrete:
            advice += " With truncated_below, a tail that is too heavy for the family leaves no peak; try pareto."
        return Refusal(f"The {family.name} fit did not converge. {advice}", "formula")

    def _negative_hazard(self) -> Refusal | None:
        if not (isinstance(family := self.model.family, SplineFamily) and self.peak.converged):
            return None
        return family.negative_hazard(self.peak.point.theta[self.peak.likelihood.slices[1].start :])

    def _unlogged_offset(self) -> Refusal | None:
        model, offset = self.model, self.model.offset
        if model.family.link == "identity" or offset.min() < 0 or np.ptp(offset) < _UNLOGGED_RANGE:
            return None
        name = model.offsets[-1]
        detail = f"The {model.family.name} fit failed, and its offset {quote(name)} runs up to {offset.max():.6g}."
        advice = "An offset is added to the linear predictor, so an exposure needs its logarithm: offset(log(...))."
        return Refusal(f"{detail} {advice}", "formula" if model.spec.offset is None else "offset")

    def _fits_exactly(self) -> bool:
        """Whether the predictor can pass through every observed response, so that the density has no bound."""
        model, regressors = self.model, self.bases["mean"].regressors
        if model.linear:
            return self.peak.value == np.inf or regressors.size >= model.sample.n
        if not model.observations.exact.any():
            return False
        targets = (model.family.saturated or model.family.guess)(model.observations.y, model.observations.extra)
        y = targets - model.offset
        spread = abs(
            y - fitted_values(regressors, project_exactly(regressors, model.sample.weighting.metric, y), y.size)
        )
        return bool(spread.max() <= _ROUNDING_OF_SIZE * abs(targets).max() + _ROUNDING_OF_RANGE * np.ptp(y))

    def _exact_fit_cause(self) -> str:
        design, n = self.model.design, self.model.sample.n
        if self.bases["mean"].kept.size < n:
            return "The model is a perfect fit, so its error variance is 0 and its likelihood has no maximum."
        widest = design.labels[int(np.diff(design.starts).argmax())] if design.labels else INTERCEPT
        return f"The model has as many coefficients as the {n} rows, so it is a perfect fit; {quote(widest)} has most."

    def _culprits(self, part: Part) -> str:
        design, places = (
            self.model.designs[part],
            [place for place, parameter in self._drifting.items() if parameter.part == part],
        )
        involved = np.unique(np.concatenate([np.arange(0), *map(self.running_off, places)]))
        names = [design.names[j] for j in (self.columns[involved] if part == "mean" else involved)]
        return quote_all([name for name in names if name != INTERCEPT] or names or design.labels)

    def _separation(self, part: Part) -> Refusal:
        family = self.model.family
        if part == "mean" and family.zero_part == "hurdle" and family.discrete and self.model.response.max() == 1:
            return Refusal("Every positive count is 1, which leaves a hurdle no counts to fit. Use binomial.", "family")
        if part == "zero" or family.extra == "trials" or self.model.levels:
            outcome = "the outcome"
        elif family.discrete:
            outcome = "the lowest counts"
        else:
            outcome = "a zero" if self.model.observations.bounds is None else "censoring"
        return self._unlogged_offset() or Refusal(
            f"There is separation: in some rows {outcome} can be predicted perfectly from {self._culprits(part)}, so a "
            "coefficient is infinite. Remove the term or merge its sparse categories.",
            FORMULA_FIELDS[part],
        )

    def notices(self) -> list[Notice]:
        model, reached, notices = self.model, self.peak.likelihood.family, []
        for part, design in model.designs.items():
            columns = self.columns if part == "mean" else np.arange(len(design.names))
            if (kept := self.bases[part].kept).size < columns.size:
                notices += aliasing_notices(design, np.delete(columns, kept))
        if reached is not model.family:
            notices.append(Notice("boundary", f"The maximum is on the boundary, where the model is {reached.name}."))
        if self.separated_part:
            detail = f"There is separation by {self._culprits(self.separated_part)}, so a coefficient is infinite."
            notices.append(Notice("separation", f"{detail} The log-likelihood is its supremum."))
        elif self._cause:
            what = f"{self._cause.name} is at the end of its range"
            what = "some rows' chance of a structural zero is 0 or 1" if self._cause.part == "zero" else what
            notices.append(
                Notice("boundary", f"The maximum is on the boundary: {what}. The estimates involved mean little.")
            )
        return [Notice(notice.code, model.spec.about(notice.detail)) for notice in notices]
