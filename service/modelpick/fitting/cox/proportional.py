"""The score test of proportional hazards (Grambsch and Therneau, 1994). For a random sample it is R's cox.zph."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from modelpick.arrays import Matrix
from modelpick.data.dependence import Rows, gram_of
from modelpick.fitting.cox.risks import Risks
from modelpick.numerics.factorise import RowValues
from modelpick.numerics.tails import log_chi_square_tail

_NO_TREND = 1e-9  # of a trend's information: if the coefficients leave less of it, it cannot be tested


@dataclass(frozen=True)
class ProportionalHazardsTest:
    """Whether a log hazard ratio drifts with time, on the scale of the Kaplan-Meier estimate."""

    term: str
    """A term of the formula, or `GLOBAL` for all at once."""
    statistic: float | None
    """The score statistic; null where the events are at too few times, or in too few clusters, to show a drift."""
    df: int
    """Of its chi-square distribution."""
    p_value: float | None
    """A small one is evidence against proportional hazards."""


def _robust_variances(rows: Rows, scores: RowValues) -> list[Matrix]:
    """About zero, so that a few large clusters cannot make a large statistic. Any survey strata are left out.

    Two kinds of cluster give a noisy variance, so each kind's own comes with it, and the least statistic counts.
    """
    rows = Rows(rows.weighting, [codes.astype(np.float64) for codes in rows.codes], rows.serial, rows.lags)
    if len(rows.codes) < 2:
        return [rows.products_by_block(scores)]
    first, second, both = (gram_of(rows.sums(scores, codes)) for codes, _ in rows.groupings)
    return [first, second, first + second - both]


def proportional_hazards_tests(
    risks: Risks, whitening: Matrix, columns: Mapping[str, Matrix], rows: Rows
) -> list[ProportionalHazardsTest]:
    """Of adding each term's columns times the share that has failed. `columns` are combinations of regressors."""
    clock = risks.cohort.share_failed()
    clock = clock - np.average(clock, weights=risks.cohort.deaths) if np.ptp(clock) else 0 * clock
    score, crossed = risks.score_and_information(clock)
    trend = risks.score_and_information(clock**2)[1]
    explained = whitening @ crossed
    score = score - (whitening @ risks.score_and_squares[0]) @ explained  # the risks may be a hair off the peak
    variances = [trend - explained.T @ explained]
    if rows.dependent or rows.sampled:
        of_trend, of_coefficients = risks.scores(np.eye(score.size), clock), risks.scores(explained.T @ whitening)
        variances = _robust_variances(rows, lambda run: of_trend(run) - of_coefficients(run))

    def test(term: str, combinations: Matrix) -> ProportionalHazardsTest:
        directions, df = np.linalg.qr(combinations.T)[0], len(combinations)
        least = _NO_TREND * np.trace(directions.T @ trend @ directions)
        spectra = (np.linalg.eigh(directions.T @ variance @ directions) for variance in variances)
        statistics = [((score @ directions @ axes) ** 2 / sizes).sum() for sizes, axes in spectra if sizes[0] > least]
        if not statistics or df >= (rows.clusters or math.inf):
            return ProportionalHazardsTest(term, None, df, None)
        statistic = float(min(statistics))
        return ProportionalHazardsTest(term, statistic, df, math.exp(min(log_chi_square_tail(statistic, df), 0.0)))

    return [test(*item) for item in columns.items()] + [test("GLOBAL", np.eye(score.size))]
