"""A normal linear model, whose fit is in closed form."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np
from scipy import special

from modelpick.arrays import Indices, Matrix, Vector
from modelpick.criteria.definitions import Context
from modelpick.fitting.general.fit import RowwiseFit
from modelpick.fitting.general.fitter import GeneralFitter
from modelpick.fitting.general.forecast import FamilyForecast
from modelpick.fitting.linear.least_squares import LeastSquares
from modelpick.fitting.model import Model
from modelpick.fitting.new_rows import NewRows
from modelpick.fitting.newton import Peak
from modelpick.fitting.objective import Point


@dataclass(frozen=True, kw_only=True)
class NormalForecast(FamilyForecast):
    n: float
    residual_df: float

    def observation_interval(self, margins: Callable[[Matrix], Vector], level: float) -> list[Matrix] | None:
        if self.gradients is None:
            return None
        (locations, log_sigmas), df = self.distribution.predictors, self.residual_df
        noise = special.stdtrit(df, (1 - level) / 2) * math.sqrt(self.n / df) * np.exp(log_sigmas)
        reach, link = np.hypot(noise, margins(self.gradients[0])), self.distribution.family.parameters[0].link
        ends = [link.value(locations + side * reach)[:, None] for side in (-1, 1)]
        return [np.exp(end) for end in ends] if self.distribution.logged else ends


@dataclass(frozen=True)
class LinearFit(RowwiseFit):
    least_squares: LeastSquares
    """The factorisation of the whole design, of which this fit may use some columns."""

    @property
    def residual_df(self) -> float:
        return self.model.sample.n - self.mean_rank

    @property
    def rss(self) -> float:
        return self.model.sample.n * math.exp(2 * self.point.theta[-1])

    @property
    def deviance(self) -> float:
        return self.rss

    @property
    def context(self) -> Context:
        return self.least_squares.context

    def column_leverages(self) -> Vector:
        return self.least_squares.column_leverages(self.columns, self.basis)

    def criteria_inputs(self, trace: float | None = None) -> list[float]:
        if self.least_squares.span.implied:
            self.column_leverages()  # from this fit's basis, which saves building another
        present = np.zeros(self.model.design.starts[-1] + 1, np.bool_)
        present[self.columns] = True
        fits = self.least_squares.score(present[self.model.design.starts[:-1]][None], with_rows=True)
        return [*(float(field[0]) for field in fits[:-1]), float(fits.trace[0]) if trace is None else trace]

    def forecast(self, new: NewRows, rows: slice) -> FamilyForecast:
        plain = super().forecast(new, rows)
        given = (getattr(plain, field.name) for field in fields(plain))
        return NormalForecast(*given, n=self.model.sample.n, residual_df=self.residual_df)


class LinearFitter(GeneralFitter):
    fit_class = LinearFit

    def __init__(self, model: Model) -> None:
        self.least_squares = LeastSquares.of(model)
        super().__init__(model, self.least_squares.span)

    def attempt(self, columns: Indices | None = None, near: RowwiseFit | None = None) -> LinearFit:
        """In an orthonormal basis the estimates are the effects and the Hessian is diagonal, so no row is read."""
        model, columns, least_squares = self.model, self.all_or(columns), self.least_squares
        factor, total = least_squares.factor, self.span.total
        kept, _, effects, rss = least_squares.solve(columns)
        bases, likelihood = self.likelihood_of(columns)
        rss, n = np.float64(rss * least_squares.unit), model.sample.n
        rss *= rss > least_squares.zero_rss
        theta, hessian = np.empty(kept.size + 1), np.zeros((kept.size + 1, kept.size + 1))
        theta[:-1], theta[-1] = effects * (factor.scales[-1] / math.sqrt(total)), np.log(rss / n) / 2
        if factor.intercept:
            theta[0] += factor.centres[-1]
        hessian.flat[:: theta.size + 1], hessian[-1, -1] = -total * n / rss, -2 * n
        jacobian = model.sample.weights @ model.log_jacobians if model.logged else 0.0
        value = float(-least_squares.context.deviance(np.asarray(rss)) / 2 - jacobian)
        peak = Peak(likelihood, Point(theta, value, np.zeros(theta.size), hessian), True)
        return self.fit_class(model, columns, bases, likelihood, peak, least_squares)
