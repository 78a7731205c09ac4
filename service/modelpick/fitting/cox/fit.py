"""A fitted Cox model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from modelpick.arrays import Indices, Mask, Matrix, Vector
from modelpick.budget import map_shared, scratch
from modelpick.criteria.definitions import Context
from modelpick.data.dependence import Rows
from modelpick.errors import Refusal, quote, quote_all
from modelpick.fitting.cox.baseline import Baseline
from modelpick.fitting.cox.cohort import Cohort
from modelpick.fitting.cox.concordance import concordance
from modelpick.fitting.cox.forecast import CoxForecast
from modelpick.fitting.cox.likelihood import PartialLikelihood
from modelpick.fitting.cox.proportional import ProportionalHazardsTest, proportional_hazards_tests
from modelpick.fitting.cox.risks import LARGEST_PREDICTOR, Risks
from modelpick.fitting.fit import Coefficients, Fit, Kinship
from modelpick.fitting.model import Model
from modelpick.fitting.new_rows import NewRows
from modelpick.fitting.newton import Peak
from modelpick.fitting.objective import Point, Terms
from modelpick.fitting.spaces.affine import AffineSubspace
from modelpick.fitting.spaces.regressors import Regressors
from modelpick.formula.design import aliasing_notices
from modelpick.lazy import lazy
from modelpick.results import Notice, defined

_INVOLVED = 1e-3  # a coefficient's share of the largest move along a direction of recession


@dataclass(frozen=True)
class CoxFit(Fit):
    model: Model
    columns: Indices
    regressors: Regressors
    """Orthonormal over the rows at risk, net of the groups that risk sets link."""
    kept: Indices
    """The design columns that have a coefficient."""
    to_coefficients: Matrix
    """From theta to those."""
    peak: Peak[PartialLikelihood]

    @property
    def objective(self) -> PartialLikelihood:
        return self.peak.likelihood

    @property
    def point(self) -> Point:
        return self.peak.point

    @property
    def cohort(self) -> Cohort:
        return self.objective.cohort

    @property
    def n_parameters(self) -> int:
        return self.kept.size

    @property
    def aliased(self) -> Indices:
        return np.setdiff1d(self.columns[1:], self.kept)

    @property
    def n_events(self) -> int:
        return int(self.cohort.tied.sum())

    @property
    def context(self) -> Context:
        """The information grows with the events, so they are the n of BIC (Volinsky and Raftery, 2000)."""
        return Context(self.n_events, pseudo_likelihood=self.cohort.weighting.kind == "sampling_weights")

    @property
    def separated(self) -> bool:
        """The log-likelihood is concave, and curved wherever it is finite: only a monotone one has a drift."""
        return self.peak.drift is not None

    @property
    def boundary(self) -> bool:
        return self.separated

    def _moved_by(self, direction: Vector | None) -> Indices:
        """The columns whose coefficients move in a direction of theta, each measured by its own precision."""
        if direction is None:
            return np.arange(0)
        moves = abs(self.to_coefficients @ direction) / np.hypot.reduce(self.to_coefficients, axis=1)
        return self.kept.compress(moves > _INVOLVED * moves.max())

    def _moving(self, direction: Vector | None) -> str:
        return quote_all([self.model.design.names[j] for j in self._moved_by(direction)])

    def coefficients(self, place: int) -> Coefficients:
        gradient = np.zeros((len(self.model.design.names), self.kept.size))
        gradient[self.kept] = self.to_coefficients
        values = gradient @ self.point.theta
        values[self.aliased] = np.nan
        return Coefficients(values, gradient, self._moved_by(self.peak.drift))

    def problem(self, allow_separation: bool = False) -> Refusal | None:
        if self.peak.converged and (allow_separation or not self.separated):
            return None
        advice = "Remove the term, merge its sparse categories, or check it for extreme values."
        if self.separated:
            cause = f"who has the next event can be told from {self._moving(self.peak.drift)}"
            detail = f"There is separation (a monotone likelihood): in some rows {cause}, so a coefficient is infinite."
            return Refusal(f"{detail} {advice}", "formula")
        if self.objective.largest_move(self.point.theta) > LARGEST_PREDICTOR / 2:
            detail = f"The hazard ratios of {self._moving(self.point.theta)} grow without end, as under separation."
            return Refusal(f"{detail} {advice}", "formula")
        return Refusal("The cox fit did not converge. Check for extreme values, in any offset too.", "formula")

    def notices(self) -> list[Notice]:
        notices = aliasing_notices(self.model.design, self.aliased)
        if notices and (self.cohort.strata is not None or self.cohort.entries is not None):
            detail = "That includes a column that varies only by stratum or time, which the baseline hazard holds."
            notices = [Notice(notices[0].code, f"{notices[0].detail} {detail}")]
        if self.separated:
            detail = f"There is separation by {self._moving(self.peak.drift)}, so a coefficient is infinite."
            notices.append(Notice("separation", f"{detail} The log-likelihood is its supremum."))
        return [Notice(notice.code, self.model.spec.about(notice.detail)) for notice in notices]

    @lazy
    def _risks(self) -> Risks:
        return self.objective.risks(self.point.theta)

    @lazy
    def terms(self) -> Terms:
        return self._risks.terms(self.whitening)

    def _proportional_hazards(self, rows: Rows) -> list[ProportionalHazardsTest]:
        if not self.kept.size:
            return []
        design, sizes = self.model.design, np.hypot.reduce(self.to_coefficients, axis=1)
        combinations = np.linalg.inv(self.to_coefficients / sizes[:, None]).T
        edges = pairwise(np.searchsorted(self.kept, design.starts).tolist())
        columns = {label: combinations[a:b] for label, (a, b) in zip(design.labels, edges, strict=True) if a < b}
        return proportional_hazards_tests(self._risks, self.whitening, columns, rows)

    def _concordance(self) -> float | None:
        with scratch():
            return defined(concordance(self._risks.predictor, self.cohort.sets, self.model.sample.weights))

    def details(self, rows: Rows) -> dict[str, Any]:
        work: dict[str, Callable[[], object]] = {
            "concordance": self._concordance,
            "proportional_hazards": partial(self._proportional_hazards, rows),
        }
        found = map_shared(lambda name: work[name](), list(work), self._risks.predictor.size)
        ties = "efron" if self.cohort.efron else "breslow"
        return {"ties": ties, "n_events": self.n_events, **dict(zip(work, found, strict=True))}

    def check_comparable(self, other: Fit) -> None:
        assert isinstance(other, CoxFit)
        names = f"{quote(self.model.spec.name)} and {quote(other.model.spec.name)}"
        ours, theirs = self.cohort.stratum_codes, other.cohort.stratum_codes
        relabelled = np.zeros(ours.max() + 1, np.int64)
        relabelled[ours] = theirs
        if ours.max() != theirs.max() or (relabelled[ours] != theirs).any():
            detail = f"{names} have different strata, so their partial likelihoods are of different events."
            raise Refusal(f"{detail} Give both the same strata().", "formula")
        if self.cohort.efron != other.cohort.efron and self.cohort.tied.max() > 1:
            raise Refusal(f"{names} have different rules for ties. Give both the same.", "ties")

    def kinship(self, other: Fit) -> Kinship | None:
        if not isinstance(other, CoxFit):
            return None
        ordered, metric = sorted((self, other), key=lambda fit: fit.n_parameters), self.cohort.metric
        small, large = (AffineSubspace(fit.regressors, fit.model.offset, fit.cohort.constants) for fit in ordered)
        if not large.holds(small, metric):
            return Kinship("overlapping" if large.meets(small, metric) else "non_nested")
        if large.size == small.size:
            return Kinship("equivalent")
        return Kinship("nested", same_family=True, restricts=True)

    @lazy
    def _baseline(self) -> Baseline:
        return Baseline(self, self.cohort)

    def forecast(self, new: NewRows, rows: slice) -> CoxForecast:
        offset, strata = new.known["mean"][rows] if "mean" in new.known else 0.0, self._baseline.strata_of(new)[rows]
        return CoxForecast(self._baseline, new.columns["mean"][:, rows], offset, strata, with_errors=not new.held_out)

    def undetermined(self, new: NewRows) -> Iterator[tuple[Mask | slice, str]]:
        return self._baseline.undetermined(new, self.kept, self.aliased)
