"""What a family is. A family is one record like this and one line in the registry.

A row's log-density depends on up to three predictors: the mean's, the log of the dispersion, and the zero part's.
`rows(observed, predictors, out)` writes to `out`, for each row, the log-density and its derivatives in them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from modelpick.arrays import Matrix, Vector, inlined

# The rows of `observed`. EXTRA is the trials or the event flag; CONSTANT is the family's `constant`.
Y, EXTRA, CONSTANT = range(3)
# The rows of `predictors`.
MEAN, DISPERSION, ZERO = range(3)
# The rows of `out`: the log-density, then FIRST + predictor, then SECOND[predictor, predictor].
VALUE, FIRST, OUTPUTS = 0, 1, 10
SECOND = np.array([[4, 5, 7], [5, 6, 8], [7, 8, 9]])

Rows = Callable[[Matrix, Matrix, Matrix], None]
Support = Literal["real", "positive", "count", "successes"]


@inlined
def store(
    out: Matrix, i: int, value: float, m: float, mm: float, d: float = 0.0, md: float = 0.0, dd: float = 0.0
) -> None:
    """Write a log-density with its derivatives in the mean's (m) and the dispersion's (d) predictors."""
    out[VALUE, i], out[FIRST + MEAN, i], out[FIRST + DISPERSION, i] = value, m, d
    out[SECOND[MEAN, MEAN], i], out[SECOND[MEAN, DISPERSION], i], out[SECOND[DISPERSION, DISPERSION], i] = mm, md, dd


@dataclass(frozen=True, eq=False)
class Family:
    name: str
    link: str
    support: Support
    rows: Rows
    constant: Callable[[Vector, Vector], Vector]
    """From y and the extra column, the one value per row that `rows` would otherwise compute at every step."""
    guess: Callable[[Vector, Vector], Vector]
    """From the same, a rough value of the mean's predictor in each row."""
    draw: Callable[[np.random.Generator, Matrix, Vector], Vector]
    """Random responses, from the predictors and the extra column."""
    dispersion: str | None = None
    first_dispersion: Callable[[float, Vector], float] = lambda spread, y: 0.0
    """A starting log dispersion, from the standard deviation of the guesses about their regression."""
    extra: Literal["trials", "event"] | None = None
    zero_part: Literal["inflation", "hurdle"] | None = None
    count_part: "Family | None" = None
    """The family that the zero part modifies."""
    at_zero_dispersion: "Family | None" = None
    at_unit_dispersion: "Family | None" = None
    several_peaks: bool = False
    """Whether the likelihood may have local maxima, so that a neighbour's fit is no safe start."""
    least_squares: bool = False
    """Whether least squares on the guesses is the exact fit, when no row is censored."""
    embeds_normal_linear_model: bool = False
    """Definition 5 of Matsuo's paper."""

    @property
    def discrete(self) -> bool:
        return self.support in ("count", "successes")
