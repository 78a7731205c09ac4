"""The random terms as callers see them."""

from dataclasses import dataclass

import numpy as np

from modelpick.arrays import Matrix
from modelpick.fitting.general.fit import RowwiseFit
from modelpick.fitting.mixed.structure import Structure, Term


@dataclass(frozen=True)
class RandomEffects:
    """The estimated distribution of one random term's effects."""

    group: str
    """The grouping column, or `a:b` for the combinations of several."""
    n_groups: int
    """Its levels in the rows that were used."""
    terms: list[str]
    """The columns whose coefficients vary between the groups."""
    std_devs: list[float]
    """Of each of those coefficients between the groups, on the scale of the linear predictor."""
    correlations: list[list[float]] | None
    """Their full matrix, with 0 beside a standard deviation of 0; null for one term or a double bar."""


def random_effects(structure: Structure, term: Term, root: Matrix) -> RandomEffects:
    """`root` is that of the covariance of all the structure's effects."""
    factor = term.to_effects @ root[term.columns, term.columns]
    deviations, correlations = np.hypot.reduce(factor, axis=1, initial=0), None
    if term.written.correlated and len(factor) > 1:
        directions = factor / np.where(deviations > 0, deviations, 1)[:, None]
        correlations = np.where(np.eye(len(factor)), 1, (directions @ directions.T).clip(-1, 1)).tolist()
    count = structure.groupings[term.grouping].levels
    return RandomEffects(term.written.group, count, list(term.design.names), deviations.tolist(), correlations)


def explained_shares(fixed: RowwiseFit, unit: float, root: Matrix) -> dict[str, float]:
    """Nakagawa and Schielzeth's R^2, with Johnson's mean over the rows of the random effects' variance.

    The root of the effects' covariance is relative to `unit`, the residuals' standard deviation. Both designs are
    orthonormal, so a mean square over the rows is a sum of squared coefficients.
    """
    model, slopes = fixed.model, fixed.point.theta[:-1] / unit
    metric, n = model.sample.weighting.metric, model.sample.n
    slopes[: model.design.formula.intercept] = 0.0
    mean = slopes @ fixed.basis.regressors.sums(metric, 0) / metric.sum()
    of_fixed = max(float(slopes @ slopes - mean**2), 0.0) * n / (n - 1)
    of_all = of_fixed + float(np.vdot(root, root))
    return {"r2_marginal": of_fixed / (of_all + 1), "r2_conditional": of_all / (of_all + 1)}
