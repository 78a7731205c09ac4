"""White's (1982) test of the information equality, which is what makes Vuong's weighted chi-square a plain one."""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from modelpick.arrays import Matrix
from modelpick.comparison.evidence import Rows
from modelpick.comparison.simulation import representative_rows
from modelpick.families.distribution import redraw
from modelpick.fitting.fit import Fit, whitener
from modelpick.fitting.likelihood import Likelihood
from modelpick.numerics.jets import first, second
from modelpick.numerics.tails import log_chi_square_tail
from modelpick.results import Test

_SIMULATED_ROWS = 6000


@dataclass(frozen=True, kw_only=True)
class InformationMatrixTest(Test):
    """White's test. A small p-value says that the model is misspecified, so the plain chi-square does not apply."""

    df: int
    """The number of indicators."""


def _indicators(likelihood: Likelihood, outputs: Matrix, fitted: Matrix) -> Matrix:
    """A few sums of entries of s s' + H that do not depend on how the design is written.

    They are the entry for each two predictors, and the mean's entry times the leverage and times the fitted value.
    """
    pairs = combinations_with_replacement(range(len(likelihood.blocks)), 2)
    entries = [outputs[second(a, b)] + outputs[first(a)] * outputs[first(b)] for a, b in pairs]
    vectors = likelihood.blocks[0].regressors.rows(slice(None))
    leverages = np.einsum("ij,ij->j", vectors, vectors)
    return np.array([*entries, entries[0] * leverages, entries[0] * fitted])


def information_matrix_test(fit: Fit, rows: Rows, seed: int) -> InformationMatrixTest | None:
    """The indicators' variance is simulated from the fitted model, since their sample variance is far too noisy.

    Censoring and clustering cannot be simulated, so those cases use the sample's.
    """
    if fit.peak.drift is not None or (rows.clusters or math.inf) < 2 * fit.n_parameters:
        return None
    likelihood, theta = fit.peak.likelihood, fit.peak.point.theta
    fitted = fit.predictors[0] - fit.model.offset
    fitted = fitted - rows.weights @ fitted / rows.n
    indicators = _indicators(likelihood, fit.outputs, fitted)
    totals, count = indicators @ rows.weights, len(indicators)
    if rows.clusters or (likelihood.observations.bounds is not None and likelihood.observations.limits is None):
        products = rows.products(np.vstack([indicators, fit.scores()]))
    else:
        chosen = representative_rows(fit, _SIMULATED_ROWS)
        model = likelihood.at_rows(chosen, np.ones(chosen.size))
        random, predictors = np.random.default_rng(seed), fit.predictors.take(chosen, axis=1)
        model = model.with_observations(redraw(model.family, random, predictors, model.observations))
        outputs = model.outputs(theta)
        both = np.vstack([_indicators(model, outputs, fitted[chosen]), model.scores(outputs)])
        products = both @ both.T * (rows.n / chosen.size)
    if not (np.isfinite(products).all() and np.diag(products).min() >= 0):  # a two-way variance can be negative
        return None
    # Estimating the parameters takes from the indicators what the scores explain of them.
    explained = products[:count, count:] @ whitener(-products[count:, count:]).T
    own = np.diag(products)[:count]
    scales = np.where(own > 1e-16 * own[0], np.sqrt(own), np.inf)
    variances, directions = np.linalg.eigh(
        (products[:count, :count] - explained @ explained.T) / np.outer(scales, scales)
    )
    informative = variances > 1e-7
    if not informative.any():
        return None
    statistic = float(((totals / scales @ directions[:, informative]) ** 2 / variances[informative]).sum())
    df = int(informative.sum())
    return InformationMatrixTest.of(statistic, log_chi_square_tail(statistic, df), df=df)
