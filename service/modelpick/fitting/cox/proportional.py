"""The score test of proportional hazards (Grambsch and Therneau, 1994), as R's cox.zph computes it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from modelpick.arrays import Matrix
from modelpick.fitting.cox.risks import Risks
from modelpick.numerics.tails import log_chi_square_tail

_NO_TREND = 1e-9  # of a trend's information: if the coefficients leave less of it, it cannot be tested


@dataclass(frozen=True)
class ProportionalHazardsTest:
    """Whether a log hazard ratio drifts with time, on the scale of the Kaplan-Meier estimate."""

    term: str
    """A term of the formula, or `GLOBAL` for all at once."""
    statistic: float | None
    """The score statistic; null where the events are at too few times to show a drift."""
    df: int
    """Of its chi-square distribution."""
    p_value: float | None
    """A small one is evidence against proportional hazards."""


def proportional_hazards_tests(
    risks: Risks, whitening: Matrix, columns: Mapping[str, Matrix]
) -> list[ProportionalHazardsTest]:
    """Of adding each term's columns times the share that has failed. `columns` are combinations of regressors."""
    clock = risks.cohort.share_failed()
    clock = clock - np.average(clock, weights=risks.cohort.deaths) if np.ptp(clock) else 0 * clock
    score, crossed = risks.score_and_information(clock)
    trend = risks.score_and_information(clock**2)[1]
    explained = whitening @ crossed
    score = score - (whitening @ risks.score_and_squares[0]) @ explained  # the risks may be a hair off the peak
    left = trend - explained.T @ explained

    def test(term: str, combinations: Matrix) -> ProportionalHazardsTest:
        directions, df = np.linalg.qr(combinations.T)[0], len(combinations)
        variances, axes = np.linalg.eigh(directions.T @ left @ directions)
        if not variances[0] > _NO_TREND * np.trace(directions.T @ trend @ directions):
            return ProportionalHazardsTest(term, None, df, None)
        statistic = float(((score @ directions @ axes) ** 2 / variances).sum())
        return ProportionalHazardsTest(term, statistic, df, math.exp(min(log_chi_square_tail(statistic, df), 0.0)))

    return [test(*item) for item in columns.items()] + [test("GLOBAL", np.eye(score.size))]
