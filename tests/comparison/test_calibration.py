"""Slices of both studies of error rates, large enough to catch a gross failure."""

import pytest
from scipy import stats

from benchmarks.calibration import rates
from benchmarks.random_nulls import study
from benchmarks.scenarios import SCENARIOS

SAMPLES = 100
NAMES = [scenario.name for scenario in SCENARIOS]


@pytest.mark.parametrize(
    "name",
    [
        "3 extra, heteroskedastic, n = 50",
        "nested, 40 by 10, normal, clustered by firm",
        "in one, 50 by 3, large counts, clustered by firm",
        "nested, 40 by 3, gamma, clustered by firm",
        "in both, 50 by 2, normal",
        "absorbed, nested, 3000 by 2, normal",
        "absorbed, nested, 500 by 3, sampling weights",
        "absorbed, nested, 2000 by 5, overdispersed counts",
        "as slopes, 80 by 4, noise that grows with the regressor",
        "in both, 50 by 2 clusters of 8, normal",
        "absorbed, nested, 400 by 3 clusters of 2 or 4 or 20, normal",
        "absorbed, nested, 400 by 3 clusters of 6, normal, weighted",
        "absorbed in one, 400 by 3 clusters of 2 or 4 or 20, normal",
        "absorbed in both, 400 by 2 clusters of 8, normal",
        "absorbed in both, nested by three, 300 by 2 clusters of 8, normal",
        "absorbed in both, nested by three, 1000 by 2, across 15 clusters",
        "a dummy on 1 of 300 rows, normal",
        "nested, 5 clusters",
        "nested, one of 41 holds 80% of the rows, and is among 14 treated",
        "one of 25 states is treated, AR(0.7), y ~ policy",
        "nested, AR(0.7), n = 200",
        "a break, AR(0.99), n = 100",
        "year effects, AR(0.7)",
        "absorbed year effects, AR(0.7)",
        "year effects in one, AR(0.7)",
        "a spline in time, AR(0.7)",
        "sampling weights, lognormal, nested, gaussian, n = 100",
        "poisson within negative binomial, heavy tails, n = 500",
        "a near tie, nested",
        "heteroskedastic, n = 200",
        "gaussian, n = 150, 30 clusters that share 0%",
    ],
)
def test_false_answers_are_rare_and_right_ones_usual(kernels, name):
    index = NAMES.index(name)
    scenario = SCENARIOS[index]
    assert rates(index, 0, SAMPLES, 0)[0] <= stats.binom.ppf(0.99, SAMPLES, scenario.bound) / SAMPLES
    # Twenty samples settle it for most designs, but not for one whose power is near a half.
    assert any(rates(index, scenario.strength, count, 0)[0] >= 0.5 for count in (20, 1000))


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 4, 5, 6, 7, 21, 35, 68, 74, 112])
def test_null_designs_drawn_at_random_raise_no_flag(kernels, seed):
    design, cells = study(seed, 30)
    assert not [name for name, (*_, flagged) in cells.items() if flagged], (design, cells)
