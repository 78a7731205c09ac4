"""The denominators of the partial likelihood where deaths are tied, by Efron's rule or Breslow's."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Matrix, Vector, kernel
from modelpick.numerics.columns import Runs

_RUN_SHARE = 1 / 256  # the most that a denominator may grow in a run of stages, which two points then sum to 3e-13


class Denominators(NamedTuple):
    """Sums over each risk set's deaths.

    At each death the denominator is the survivors' risk plus a fraction of the risk of those who die then.
    """

    logs: Vector
    hazards: Vector
    """Of their reciprocals, which is the step of the baseline's cumulative hazard."""
    hazard_variances: Vector
    """Of the reciprocals' squares."""
    survivors_squared: Vector
    """Of the square of the survivors' share of the denominator."""
    crossed: Vector
    """Of the product of their share and that of the dying."""
    dying_squared: Vector


@kernel
def _sums(surviving: Vector, dying: Vector, deaths: Vector, stages: Vector, out: Matrix, start: int, stop: int) -> None:
    for k in range(start, stop):
        logs = hazard = variance = survivors_squared = crossed = dying_squared = done = 0.0
        per_stage = 1.0 / stages[k]
        while done < stages[k]:
            # Gauss's two-point rule for sums, which keeps the work bounded when weights tie billions of deaths.
            room = _RUN_SHARE * (done + stages[k] * surviving[k] / dying[k]) if stages[k] > 1.0 else 0.0
            run = min(np.floor(room) if room > 1.0 else 1.0 if room >= 0.0 else math.inf, stages[k] - done)
            points, reach = (1, 0.0) if run == 1.0 else (2, math.sqrt((run * run - 1.0) / 12.0))
            mass = deaths[k] * per_stage * (run if points == 1 else run / 2.0)
            for point in range(points):
                left = dying[k] * (done + (run + 1.0) / 2.0 + (2 * point - 1) * reach) * per_stage
                reciprocal = 1.0 / (surviving[k] + left)
                alive, dead = surviving[k] * reciprocal, left * reciprocal
                logs -= mass * math.log(reciprocal)
                hazard += mass * reciprocal
                variance += mass * reciprocal * reciprocal
                survivors_squared += mass * alive * alive
                crossed += mass * alive * dead
                dying_squared += mass * dead * dead
            done += run
        out[0, k], out[1, k], out[2, k] = logs, hazard, variance
        out[3, k], out[4, k], out[5, k] = survivors_squared, crossed, dying_squared


def denominators(surviving: Vector, dying: Vector, deaths: Vector, stages: Vector) -> Denominators:
    """From each set's sums of risk, its weight of deaths, and the number of equal stages in which the dying leave.

    Efron's rule has a stage for each death, and Breslow's one for all.
    """
    Runs(deaths.size).each(partial(_sums, surviving, dying, deaths, stages, out := np.empty((6, deaths.size))))
    return Denominators(*out)
