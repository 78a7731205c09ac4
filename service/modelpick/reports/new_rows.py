"""A model's designs at the rows of `new_data`, built once for all its fits."""

from typing import NamedTuple

import numpy as np

from modelpick.arrays import Indices, Mask, Matrix, Vector
from modelpick.data.table import Table
from modelpick.errors import quote
from modelpick.families.family import Part
from modelpick.families.supports import COUNTS
from modelpick.fitting.fit import Fit
from modelpick.fitting.specification import Model, sum_of_offsets
from modelpick.formula.variables import evaluate_numbers, uses_of
from modelpick.numerics.factorise import Factor, factorise, inverse_of_lower
from modelpick.results import Notice

_SAME_SUM = 1e-6


class Untied(NamedTuple):
    """Where an aliased column is not the sum of the others that it was in the fit, which leaves a prediction open."""

    rows: Mask
    column: str

    @property
    def detail(self) -> str:
        cause = f"In new_data, {quote(self.column)} is not tied to the other columns as it was in the fit"
        return f"{cause}, where it was aliased, so the data do not determine the prediction."


class NewRows:
    """Arrays cover the complete rows; `sample.spread` puts the others back."""

    def __init__(self, model: Model, table: Table, with_trials: bool = False) -> None:
        self.model, family, roles, fitted = model, model.family, model.plan.roles, model.sample
        extra = roles["truncated_below"] if family.extra == "minimum" else roles.get("trials") if with_trials else None
        offsets = {part: formula.offsets for part, formula in model.plan.formulas.items() if formula.offsets}
        nodes = [*(node for own in offsets.values() for node in own), *([extra] if extra else [])]
        uses = [use for design in model.designs.values() for use in design.formula.predictor_uses()]
        uses += [use for node in nodes for use in uses_of(node)]
        self.sample = sample = fitted.new_rows(table, uses)
        self.columns = {part: design.at(sample).columns for part, design in model.designs.items()}
        self.known = {part: sum_of_offsets(own, sample) for part, own in offsets.items()}
        self.extra = np.ones(sample.rows) if extra is None else evaluate_numbers(extra, sample)
        if family.extra == "minimum":
            sample.require(self.extra > 0, self.extra, "A power law's truncated_below must be positive")
        elif extra:
            sample.require(COUNTS.holds(self.extra), self.extra, "The trials must be whole numbers from 0 to 1e12")
        self.precisions = np.ones(sample.rows)
        self._factors: dict[Part, Factor] = {}
        for notice in (*sample.table.warnings, *sample.warnings):
            fitted.warnings.append(Notice(f"new_{notice.code}", f"In new_data: {notice.detail}"))

    def linear_predictors(self, coefficients: Matrix) -> Matrix:
        """For each line of coefficients of the formula's columns, in which NaN marks an aliased one."""
        return np.asarray(np.nan_to_num(coefficients) @ self.columns["mean"] + self.known.get("mean", 0.0))

    def untied(self, fit: Fit) -> Untied | None:
        rows, name = np.zeros(self.sample.rows, np.bool_), None
        for part, design in self.model.designs.items():
            columns = fit.columns if part == "mean" else np.arange(len(design.names))
            if (aliased := np.delete(columns, fit.bases[part].kept)).size:
                misses = self._misses(self._factor(fit, part), self.columns[part], columns, aliased)
                rows |= misses.any(axis=0)
                name = name or next((design.names[j] for j in aliased[misses.any(axis=1)]), None)
        return Untied(rows, name) if name else None

    def _factor(self, fit: Fit, part: Part) -> Factor:
        if part not in self._factors:
            design, metric = self.model.designs[part], self.model.sample.weighting.metric
            own = fit.least_squares.factor if fit.least_squares else None
            self._factors[part] = own or factorise([design.columns], metric, intercept=design.formula.intercept)
        return self._factors[part]

    @staticmethod
    def _misses(factor: Factor, values: Matrix, columns: Indices, aliased: Indices) -> Mask:
        def standardised(chosen: Indices) -> Matrix:
            return np.asarray((values[chosen] - factor.centres[chosen, None]) / factor.scales[chosen, None])

        kept, basis, triangle = factor.subset(columns)
        multiples, others = factor.coordinates[aliased] @ basis.T @ inverse_of_lower(triangle), standardised(kept)
        sizes: Vector = 1 + abs(others).max(axis=0, initial=0)
        return np.asarray(abs(multiples @ others - standardised(aliased)) > _SAME_SUM * sizes)
