"""A fitted curve is handed on as its tangent: the linear model whose columns are its Jacobian at the estimates.

The mean's part of theta is then a step from the estimates, which is 0 but for rounding. The tangent has the curve's
likelihood, scores and leverages, and for a normal curve the errors of nls.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, fields, replace
from typing import Any, cast

import numpy as np

from modelpick.arrays import Indices, Mask, Vector
from modelpick.budget import reserve_cells, scratch
from modelpick.criteria.definitions import Context
from modelpick.errors import Refusal, quote_all
from modelpick.families.family import Part
from modelpick.families.observations import Observations
from modelpick.fitting.curves.likelihood import CurveLikelihood
from modelpick.fitting.curves.starts import constant_coefficients, least_squares_start
from modelpick.fitting.fit import Coefficients, Fit, Kinship
from modelpick.fitting.general.fit import RowwiseFit
from modelpick.fitting.general.fitter import GeneralFitter
from modelpick.fitting.general.forecast import FamilyForecast
from modelpick.fitting.general.kinship import Spaces
from modelpick.fitting.linear.fit import LinearFit, LinearFitter
from modelpick.fitting.model import Model
from modelpick.fitting.new_rows import NewRows
from modelpick.fitting.newton import maximise
from modelpick.fitting.spaces.affine import AffineSubspace
from modelpick.fitting.spaces.spans import span_of
from modelpick.formula.curve_design import CurveDesign
from modelpick.formula.curves import parameters_in
from modelpick.formula.syntax import Node
from modelpick.lazy import lazy
from modelpick.numerics.jets import second

_ROUNDS = 4  # of a climb and a new tangent, which may find the peak on a boundary or bring it back from one
_CONVERGED = 1e-4  # the squared length of the tangent's step, in standard errors
_INVOLVED = 0.01  # a parameter's share of a direction that the data do not determine
_PERFECT = 2e-15  # residuals of this share of the fitted values are rounding error
_OTHER_STARTS = "Try other values in start, or a curve with fewer parameters."


def _design_of(model: Model) -> CurveDesign:
    return cast(CurveDesign, model.design)


def _shape(node: Node, order: list[int]) -> Any:
    """The expression, whatever its parameters are called and however it is parenthesised."""
    if node.kind == "parameter":
        return order.index(int(node.text))
    parts = [_shape(part, order) for part in node.parts]
    return parts[0] if node.kind == "group" else (node.kind, node.text, parts)


def _extra_coefficient(large: Model, small: Model) -> int | None:
    """Of two nested forms of one curve, if the larger has only one more column."""
    outer, inner = _design_of(large), _design_of(small)
    pairs = zip(parameters_in(outer.curve.expression), parameters_in(inner.curve.expression), strict=True)
    extra = [
        int(outer.starts[a]) + j
        for a, b in pairs
        for j, name in enumerate(outer.designs[a].names)
        if name not in inner.designs[b].names
    ]
    return extra[0] if len(extra) == len(outer.names) - len(inner.names) == 1 else None


@dataclass(frozen=True)
class CurveFit(RowwiseFit):
    @property
    def tangent_point(self) -> Vector:
        """The coefficients at which the tangent was taken."""
        return cast(Vector, _design_of(self.model).coefficients)

    def reached_coefficients(self, place: int) -> Coefficients:
        found = super().reached_coefficients(place)
        if place == 0:
            found.values[self.model.design.starts[0] :] += self.tangent_point
        return found

    @lazy
    def step(self) -> Vector:
        """From `tangent_point` to the tangent's peak."""
        return super().reached_coefficients(0).values[self.model.design.starts[0] :]

    @lazy
    def at_peak(self) -> bool:
        mean = self.objective.slices[0]
        theta = self.point.theta[mean]
        return bool(-theta @ self.point.hessian[mean, mean] @ theta < _CONVERGED * self.objective.scale)

    def problem(self, allow_separation: bool = False) -> Refusal | None:
        design = _design_of(self.model)
        if self.aliased.size:
            columns = design.columns / np.hypot.reduce(design.columns, axis=1, initial=1e-300)[:, None]
            flat = np.linalg.eigh(columns @ columns.T)[1][:, : self.aliased.size]
            names = [name for name, share in zip(design.names, abs(flat).max(axis=1), strict=True) if share > _INVOLVED]
            cause = f"tell {quote_all(names)} apart" if names[1:] else f"determine {quote_all(names)}"
            return Refusal(f"Where the fit ended, the data cannot {cause}. {_OTHER_STARTS}", "formula")
        if self.rss <= _PERFECT**2 * self.model.sample.weighting.metric @ design.values**2:
            return Refusal("The curve is a perfect fit, so its error variance is 0 and has no maximum.", "formula")
        if problem := super().problem(allow_separation):
            return problem
        if not self.at_peak:
            moves = abs(self.step) * np.hypot.reduce(design.columns[design.starts[0] :], axis=1)
            names = [design.names[design.starts[0] + j] for j in np.flatnonzero(moves > _INVOLVED * moves.max())]
            detail = f"The curve did not converge: {quote_all(names)} kept moving, and may have no finite estimate."
            return Refusal(f"{detail} {_OTHER_STARTS}", "formula")
        return None

    @property
    def context(self) -> Context:
        """The criteria of linear models, such as R^2 and Cp, do not carry over from a tangent."""
        return Context(self.model.sample.n, quasi_likelihood=self.likelihood_kind == "quasi")

    @lazy
    def spaces(self) -> Spaces | None:
        return None

    def kinship(self, other: Fit) -> Kinship | None:
        """Known only for one curve and family, with parameters whose formulas are nested."""
        if not isinstance(other, CurveFit):
            return None
        large, small = (fit.model for fit in sorted((self, other), key=lambda fit: -fit.n_parameters))
        weights, sides = large.sample.weighting.metric, []
        for model in (large, small):
            design = _design_of(model)
            order, formulas = parameters_in(design.curve.expression), model.plan.formulas
            rest = model.family, model.logged, model.offsets, model.plan.roles, formulas | {"mean": None}
            bases = [span_of(design.blocks[place], weights, False).basis().regressors for place in order]
            sides.append(
                (
                    (_shape(design.curve.expression, order), rest),
                    [AffineSubspace(basis, 0 * weights) for basis in bases],
                )
            )
        (outer_form, outer), (inner_form, inner) = sides
        if outer_form != inner_form or not all(a.holds(b, weights) for a, b in zip(outer, inner, strict=True)):
            return None
        if self.n_parameters == other.n_parameters:
            return Kinship("equivalent")
        return Kinship("nested", same_family=True, restricts=True, extra_coefficient=_extra_coefficient(large, small))

    def maximum_for(self, seen: Observations) -> float:
        return Fit.maximum_for(self, seen)

    @lazy
    def _tangents(self) -> dict[NewRows, NewRows]:
        return {}

    def forecast(self, new: NewRows, rows: slice) -> FamilyForecast:
        if new not in self._tangents:
            tangent, design = copy(new), _design_of(self.model).at(new.sample)
            tangent.columns = new.columns | {"mean": design.columns}
            tangent.known = new.known | {"mean": new.known.get("mean", 0.0) + design.values}
            self._tangents[new] = tangent
        return super().forecast(self._tangents[new], rows)

    def undetermined(self, new: NewRows) -> Iterator[tuple[Mask | slice, str]]:
        return super().undetermined(new) if self.model.designs.keys() - {"mean"} else iter(())


@dataclass(frozen=True)
class NormalCurveFit(CurveFit, LinearFit):
    pass


class CurveFitter:
    def __init__(self, model: Model) -> None:
        self.model, self._design = model, _design_of(model)

    def _tangent(self, coefficients: Vector) -> CurveFit | None:
        """None where the curve or its derivatives have no value."""
        design = self._design.linearised_at(coefficients)
        if not (np.isfinite(design.values).all() and np.isfinite(design.columns).all()):
            return None
        known: dict[Part, Vector] = {**self.model.known, "mean": self.model.offset + design.values}
        model = replace(self.model, designs=self.model.designs | {"mean": design}, known=known)
        if model.linear and not (model.linear_response - model.offset).any():
            raise Refusal("The curve is a perfect fit, so its error variance is 0 and has no maximum.", "formula")
        fit = (LinearFitter if model.linear else GeneralFitter)(model).attempt()
        return (NormalCurveFit if model.linear else CurveFit)(*(getattr(fit, field.name) for field in fields(fit)))

    def _exact(self, fit: CurveFit) -> tuple[CurveLikelihood, Vector]:
        """The curve's own likelihood, in the family that the tangent reached, and the tangent's place in it."""
        tangent, design = fit.objective, _design_of(fit.model)
        shared = tangent.family, tangent.observations, tangent.weights, tangent.parts
        theta = np.append(fit.tangent_point, fit.point.theta[tangent.slices[0].stop :])
        return CurveLikelihood(*shared, design, tangent, self.model.offset), theta

    def _with_observed_information(self, fit: CurveFit) -> CurveFit:
        """The tangent's Hessian lacks the curve's second derivatives. Least squares leaves them out, as nls does."""
        if self.model.normal_errors or fit.aliased.size or not fit.peak.regular:
            return fit
        (objective, theta), count, mean = self._exact(fit), fit.tangent_point.size, fit.objective.slices[0]
        hessian, to_coefficients = fit.point.hessian.copy(), fit.basis.to_coefficients[-count:]
        jacobian, curvatures = fit.model.design.columns[-count:], objective.weights * fit.outputs[second(0, 0)]
        lacking = objective.at(theta).hessian[:count, :count] - (jacobian * curvatures) @ jacobian.T
        hessian[mean, mean] += to_coefficients.T @ lacking @ to_coefficients
        if not np.isfinite(hessian).all() or np.linalg.eigvalsh(hessian)[-1] >= 0:
            return fit
        return replace(fit, peak=replace(fit.peak, point=fit.point._replace(hessian=hessian)))

    def _climb(self, start: Vector) -> CurveFit | None:
        fit = self._tangent(start)
        for _ in range(_ROUNDS):
            if fit is None or not np.isfinite(fit.point.theta).all():
                return fit
            with scratch():
                peak = maximise(*self._exact(fit), scale=fit.objective.scale)
            fit = self._tangent(peak.point.theta[: start.size]) or fit
            if fit.at_peak or not peak.converged:
                break
        return fit and self._with_observed_information(fit)

    def attempt(self, columns: Indices | None = None, near: CurveFit | None = None) -> CurveFit:
        model, design, seen = self.model, self._design, self.model.observations
        reserve_cells((12 * len(design.names) + 30) * model.sample.rows, "the curve's derivatives")
        if (
            near
            and near.model.design.names == design.names
            and (fit := self._climb(near.tangent_point))
            and fit.at_peak
        ):
            return fit
        target = model.family.guess(seen.y, seen.extra) - model.offset
        starts = [least_squares_start(design, target, model.sample.weighting.metric)]
        if design.curve.start and not model.normal_errors:  # the guesses are rough, and may have misled
            starts.append(constant_coefficients(design, design.curve.start))
        if not (fits := [fit for fit in map(self._climb, starts) if fit]):
            detail = "The curve or its derivatives have no finite value in some rows at the starting values."
            raise Refusal(f"{detail} {_OTHER_STARTS}", "start" if design.curve.start else "formula")
        return max(fits, key=lambda fit: (fit.at_peak, round(fit.log_likelihood, 6)))
