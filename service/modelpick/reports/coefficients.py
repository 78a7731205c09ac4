"""Tables of coefficients."""

import math
from collections.abc import Sequence
from dataclasses import replace

from modelpick.fitting.least_squares import Estimates
from modelpick.fitting.specification import Model
from modelpick.formula.design import Design
from modelpick.results import Coefficient, defined


def coefficient_table(design: Design, estimates: Estimates, columns: Sequence[int] | None = None) -> list[Coefficient]:
    values, std_errors = estimates.values.tolist(), estimates.std_errors.tolist()
    return [
        Coefficient(design.names[j], defined(values[j]), defined(std_errors[j]))
        for j in (range(len(values)) if columns is None else columns)
        if j not in design.spare or math.isfinite(values[j])
    ]


def mean_coefficients(model: Model, estimates: Estimates, columns: Sequence[int] | None = None) -> list[Coefficient]:
    """Of the formula's columns: level by level for a multinomial, and without the intercept for an ordinal model."""
    width, names, table = len(model.design.names), model.coefficient_names, []
    shown = [j for j in (range(width) if columns is None else columns) if j or model.family.has_intercept]
    for start in range(0, len(names), width or 1):
        own = slice(start, start + width)
        level = names[start].removesuffix(model.design.names[0])
        rows = coefficient_table(model.design, Estimates(estimates.values[own], estimates.std_errors[own]), shown)
        table += [replace(row, name=level + row.name) for row in rows] if level else rows
    return table
