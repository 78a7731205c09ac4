"""Tables of coefficients."""

import math
from collections.abc import Sequence

from modelpick.fitting.least_squares import Estimates
from modelpick.formula.design import Design
from modelpick.results import Coefficient, defined


def coefficient_table(design: Design, estimates: Estimates, columns: Sequence[int] | None = None) -> list[Coefficient]:
    values, std_errors = estimates.values.tolist(), estimates.std_errors.tolist()
    return [
        Coefficient(design.names[j], defined(values[j]), defined(std_errors[j]))
        for j in (range(len(values)) if columns is None else columns)
        if j not in design.spare or math.isfinite(values[j])
    ]
