"""How much two families' log-likelihoods would differ from row to row if they were equally close to the truth."""

from dataclasses import replace

import numpy as np
from scipy import special

from modelpick.arrays import Vector
from modelpick.budget import reserve_cells
from modelpick.families.observations import Observations
from modelpick.families.simulation import can_simulate, simulate
from modelpick.fitting.general.fit import RowwiseFit
from modelpick.fitting.general.thinning import representative_rows
from modelpick.fitting.model import Model
from modelpick.numerics.jets import VALUE

_TIED_ROWS = 2000


def _as_seen_by(model: Model, own: Observations, drawn: Observations, logged: bool) -> Observations:
    """Another model's draws, which are logarithms if `logged`, as observations of this one."""

    def converted(values: Vector) -> Vector:
        return values if logged == model.logged else np.exp(values) if logged else np.log(values.clip(0))

    if drawn.bounds is None or own.bounds is None:
        return own.with_values(converted(drawn.y))
    return replace(own, y=converted(drawn.y), bounds=converted(drawn.bounds))


def moments_at_a_tie(winner: RowwiseFit, loser: RowwiseFit, seed: int) -> tuple[float, float]:
    """Second and third central moments of the winner's lead in a row, under the two densities' geometric mean."""
    if not can_simulate(loser.model.observations) or winner.model.levels != loser.model.levels:
        return 0.0, 0.0  # a model of levels sees codes, which mean nothing to another
    reserve_cells(_TIED_ROWS * (winner.n_parameters + loser.n_parameters + 60), "the simulated rows")
    rows, ones = representative_rows(loser, _TIED_ROWS, winner), np.ones(_TIED_ROWS)
    first, second = (fit.objective.at_rows(rows, ones) for fit in (winner, loser))
    drawn = simulate(
        second.family, np.random.default_rng(seed), loser.predictors.take(rows, axis=1), second.observations
    )
    seen, differences = _as_seen_by(winner.model, first.observations, drawn, loser.model.logged), 0 * ones
    for fit, likelihood, own, sign in ((winner, first, seen, 1), (loser, second, drawn, -1)):
        values = likelihood.with_observations(own).outputs(fit.point.theta)[VALUE]
        differences += sign * (values - own.y * own.exact if fit.model.logged else values)
    support = first.family.support
    differences = differences[np.isfinite(differences) & (support.low <= seen.y) & (seen.y <= support.high)]
    if not differences.size:
        return 0.0, 0.0
    shares = special.softmax(differences / 2)
    centred = differences - shares @ differences
    return float(shares @ centred**2), float(shares @ centred**3)
