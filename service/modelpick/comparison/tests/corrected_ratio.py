"""The log-likelihood ratio of two models that are not nested, less its bias, with its variance.

The bias is the difference between the fits' optimisms: what each gained by fitting the noise of this sample.
"""

import math
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Vector
from modelpick.budget import map_shared, scratch
from modelpick.comparison.tests.evidence import Contender, Evidence
from modelpick.comparison.tests.ties import moments_at_a_tie
from modelpick.comparison.tests.variance import variance_of_sum
from modelpick.data.dependence import Rows
from modelpick.fitting.general.scores import score_products
from modelpick.inference.linearised import Linearised, normal_optimism
from modelpick.numerics.eigenvalues import symmetric_eigenvalues
from modelpick.numerics.tails import log_two_sided_tail
from modelpick.resampling.differences import LEAST_STD_ERROR, overlap_factor
from modelpick.results import Test

_SILENT = 1e-6  # a score's variance, beside the 1 of the information equality
_ABSURD = 5  # times the plain sandwich's optimism. Two rows to a firm, the worst honest case, give about 2.
_CORNISH_FISHER = (2 * 1.96**2 + 1) / (6 * 1.96)  # the share by which a unit of skewness moves t's 5% critical value


class CorrectedRatio(NamedTuple):
    """Positive values favour `a`."""

    value: float
    variance: float
    df: float
    tied_variance: float = 0.0
    """The variance if the two models were equally good, simulated with the tails that the sample may lack."""
    tied_third_moment: float = 0.0
    """Of the winner's lead. It is negative if the winner has rare large losses, which a sample may miss."""

    def widening(self, added: float = 0.0) -> float:
        """What critical values are multiplied by, in a test that already adds `added` to the variance."""
        if not self.tied_variance:
            return 1.0
        larger = max(self.tied_variance, self.variance) + added
        skewness = self.tied_third_moment / larger / math.sqrt(larger)
        return max(math.sqrt(self.tied_variance / (self.variance + added)), 1 - _CORNISH_FISHER * skewness, 1)

    def test(self) -> Test:
        t = self.value / math.sqrt(self.variance)
        return Test.of(t, log_two_sided_tail(t / self.widening(), self.df))


def _net_of(lr: float, *biases: float) -> float:
    """The bias lies somewhere among these, so the one that leaves the least is taken off."""
    return lr - min(max(lr, min(biases)), max(biases))


def _plausible(optimisms: Vector, model: Linearised, evidence: Evidence) -> Vector:
    """An optimism far beyond what the scores themselves show is a numerical failure, and must not decide a verdict."""
    fit, rows = model.fit, evidence.rows
    count, effect = fit.n_parameters * fit.objective.scale, evidence.design_effect
    if abs(optimisms).max() <= _ABSURD * count / 2:
        return optimisms
    plain = np.nanmax([effect * count, effect * fit.trace(), np.trace(score_products(rows, fit.whitened_scores))]) / 2
    return optimisms if abs(optimisms).max() <= _ABSURD * plain else np.append(optimisms, plain)


def _of_fits(evidence: Evidence, first: Linearised, second: Linearised, seed: int) -> CorrectedRatio:
    rows = evidence.rows
    a, b = map_shared(lambda model: model.optimism(rows), [first, second], rows.weights.size)
    net = rows.centred(evidence.differences - a.influences + b.influences)
    spread = variance_of_sum(net * np.sqrt(1 + (a.overlaps + b.overlaps) / 2), rows)
    of_a, of_b = _plausible(a.total + a.errors, first, evidence), _plausible(b.total + b.errors, second, evidence)
    biases = of_a - of_b if of_a.size == of_b.size == a.errors.size else np.subtract.outer(of_a, of_b)
    least, most = biases.min() - second.hidden_optimism(first, rows), biases.max() + first.hidden_optimism(second, rows)
    value = _net_of(evidence.lr, least, most)
    df = min(spread.design_df, evidence.residual_df)
    if not value or len({(own.fit.objective.family, own.fit.model.logged) for own in (first, second)}) == 1:
        return CorrectedRatio(value, spread.variance, df)
    # Families differ in their tails. A sample that misses those both favours the lighter and understates the variance.
    winner, loser = (first, second) if value > 0 else (second, first)
    with scratch():
        variance, third_moment = moments_at_a_tie(winner.fit, loser.fit, seed)
    effect = evidence.design_effect  # as if each simulated row came so many times
    tied_variance = max(spread.variance + effect * (rows.n * variance - evidence.plain_variance), 0)
    return CorrectedRatio(value, spread.variance, df, tied_variance, effect**2 * rows.n * third_moment)


def _adjusted_trace(model: Contender, rows: Rows) -> float:
    """Without leverages, each unit is taken to have the mean one, and a score that never varies to be all absorbed."""
    assert model.whitened_scores is not None
    variances = symmetric_eigenvalues(rows.products_by_block(model.whitened_scores, clustered=False))
    return float(np.where(variances > _SILENT, variances, 1).sum()) / max(1 - variances.size / rows.n, 1 / _ABSURD)


def corrected_ratio(evidence: Evidence, seed: int, folds: int | None = None) -> CorrectedRatio:
    """`folds` says that the log-likelihoods are from K-fold cross-validation."""
    a, b, rows = evidence.a, evidence.b, evidence.rows
    if a.linearised and b.linearised:
        return _of_fits(evidence, a.linearised, b.linearised, seed)
    variance, _, df = evidence.spread()
    if evidence.eigenvalues is not None:
        adjusted = _adjusted_trace(a, rows) - _adjusted_trace(b, rows)
        return CorrectedRatio(_net_of(evidence.lr, evidence.eigenvalues.sum() / 2, adjusted / 2), variance, df)
    extra, effect, n = evidence.extra_parameters or 0, evidence.design_effect, evidence.n
    if folds:
        return CorrectedRatio(evidence.lr, max(overlap_factor(folds) * variance, (LEAST_STD_ERROR * effect) ** 2), df)
    most = effect * (normal_optimism(a.n_parameters or 0, n) - normal_optimism(b.n_parameters or 0, n))
    # The extra parameters' gain varies too, which the rows do not show when it happens to be small.
    return CorrectedRatio(_net_of(evidence.lr, extra / 2, most), variance + abs(extra) / 2, df)
