"""Each group's integral over one scalar effect, by adaptive quadrature. One point is Laplace's approximation."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special

from modelpick.arrays import Cube, Indices, Matrix, Vector
from modelpick.budget import checkpoint
from modelpick.families.family import Evaluate, Family
from modelpick.families.observations import Observations
from modelpick.fitting.mixed import quadrature_kernels as kernels
from modelpick.fitting.mixed.layout import Grouping
from modelpick.fitting.mixed.quadrature_kernels import (
    ABOVE,
    BELOW,
    BEST,
    CENTRE,
    CURVATURE,
    FLAT_MODE,
    MODE,
    REACH,
    STEP,
)
from modelpick.numerics.jets import first

RUN_ROWS = 6000  # their jets at all the nodes stay in the cache
_MOST_STEPS = 100
_PROBE = 1e-3  # of the predictor, for the third and fourth derivatives
_AT_MODE, _NEAR_MODE = 1e-6, 1e-3  # steps in posterior standard deviations; many points hardly depend on their centre
_MANY_POINTS = 9
_MOST_HERMITE_POINTS = 100
_REACH, _EVEN_REACH = 40.0, 5.0  # of a longer rule, in posterior standard deviations: in all, and evenly spaced


@cache
def _rule(points: int) -> tuple[Vector, Vector]:
    """Nodes for a standard normal, and the logs of their weights over its density, after the centre and the probes."""
    if points <= _MOST_HERMITE_POINTS:
        nodes, weights = special.roots_hermitenorm(points)
        logs = np.log(weights / weights.sum()) + nodes**2 / 2
    else:  # the trapezoid rule, whose spacing falls faster with its points, on a scale that stretches the tails
        steps = np.linspace(-1, 1, points) * math.asinh(_REACH / _EVEN_REACH)
        nodes = _EVEN_REACH * np.sinh(steps)
        logs = np.log(_EVEN_REACH * np.cosh(steps) * (steps[1] - steps[0]) / math.sqrt(2 * math.pi))
    central = abs(nodes) < 1e-9
    firsts = [logs[central][0] if central.any() else -math.inf, -math.inf, -math.inf]
    return np.append(np.zeros(3), nodes[~central]), np.append(firsts, logs[~central])


class Run(NamedTuple):
    """Some whole groups."""

    groups: slice
    rows: Indices
    """In the order of their groups."""
    starts: Indices
    observations: Observations
    weights: Vector
    z: Vector
    reach: Vector
    """Each group's largest z."""


def runs_of(grouping: Grouping, z: Vector, seen: Observations, weights: Vector) -> list[Run]:
    codes = grouping.codes
    order = np.argsort(codes.astype(np.min_scalar_type(grouping.levels)), kind="stable")
    starts = np.append(0, np.bincount(codes, minlength=grouping.levels).cumsum())
    edges = np.unique(np.append(np.searchsorted(starts, np.arange(0, codes.size, RUN_ROWS)), grouping.levels))
    runs = []
    for low, high in pairwise(edges.tolist()):
        stretch, own = slice(starts[low], starts[high]), starts[low : high + 1] - starts[low]
        rows = order[stretch]
        reach = np.maximum.reduceat(abs(z[rows]), own[:-1])
        runs.append(Run(slice(low, high), rows, own, seen.take(rows), weights[rows], z[rows], reach))
    return runs


class Integrals(NamedTuple):
    values: Vector
    scores: Matrix
    """A line for each group. The last entry is for the effect's standard deviation."""
    factors: Cube
    """As `integrate` leaves them."""
    curvatures: Matrix
    """The rows' weighted second derivatives, averaged over the nodes, as the lines of a jet."""


def find_modes(
    run: Run, density: Evaluate, predictors: Matrix, scale: float, start: Vector, tolerance: float
) -> tuple[Matrix, Matrix]:
    """The search's state, and the rows' jet at the modes. A curvature is NaN where there is none."""
    state, moved = np.empty((5, start.size)), predictors.copy()
    state[MODE], state[STEP], state[REACH], state[BEST] = start, start, run.reach, -math.inf
    for _ in range(_MOST_STEPS):
        kernels.shift(predictors[0], run.z, run.starts, scale, state[MODE], moved[0])
        jet = density(moved)
        if kernels.step_to_modes(jet, run.weights, run.z, run.starts, scale, tolerance, state):
            return state, jet
    state[CURVATURE] = np.nan
    return state, jet


def integrate_run(
    run: Run,
    family: Family,
    predictors: Matrix,
    lines: Matrix,
    slopes: Indices,
    scale: float,
    points: int,
    modes: Vector,
) -> Integrals:
    """`lines` and `slopes` are those of `sum_at_node`. `modes` starts the search, and receives its result."""
    density, (offsets, log_weights) = run.observations.log_likelihoods(family, 0, run.z.size), _rule(points)
    state, jet = find_modes(run, density, predictors, scale, modes, _AT_MODE if points < _MANY_POINTS else _NEAR_MODE)
    modes[:], count, size = state[MODE], modes.size, len(lines) - 1
    widths = np.maximum(state[CURVATURE], FLAT_MODE) ** -0.5
    nodes, probes = modes + offsets[:, None] * widths, _PROBE / (abs(scale) * run.reach + _PROBE)
    nodes[BELOW], nodes[ABOVE] = modes - probes, modes + probes
    sums, jets, moved = np.empty((offsets.size, count, 2, len(lines))), [], predictors.copy()
    for node, effects in enumerate(nodes):
        if node != CENTRE:
            checkpoint()
            kernels.shift(predictors[0], run.z, run.starts, scale, effects, moved[0])
            jet = density(moved)
        kernels.sum_at_node(jet, lines, run.z, slopes, run.starts, sums[node])
        jets += [jet] if size > 1 else []
    shares, scores, factors = np.empty(nodes.shape), np.zeros((count, size)), np.zeros((count, 6 + len(nodes), size))
    values = kernels.integrate(sums.reshape(*nodes.shape, -1), nodes, log_weights, scale, shares, scores, factors)
    curvatures = np.zeros(jet.shape)
    for jet, share in zip(jets, shares, strict=False):
        kernels.add_weighted(jet, run.starts, share, curvatures)
    return Integrals(values, scores, factors, curvatures)


def log_integrals(
    runs: Sequence[Run], family: Family, predictors: Matrix, scale: float, points: int, modes: Vector
) -> Vector:
    """Each group's log-likelihood, for an effect of that standard deviation."""
    values, slopes = [], np.array([first(0), 0])
    for run in runs:
        checkpoint()
        lines, own = np.array([run.weights * run.z, run.weights]), predictors.take(run.rows, axis=1)
        values.append(integrate_run(run, family, own, lines, slopes, scale, points, modes[run.groups].copy()).values)
    return np.concatenate(values)
