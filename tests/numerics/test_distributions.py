"""Tail probabilities against mpmath."""

import mpmath
import numpy as np
import pytest
from scipy import stats

from modelpick.numerics.tails import log_chi_square_tail, log_f_tail
from tests.support.reference import close_to


def paired_tail(weights, x):
    """P(Q > x) when every weight appears twice: a sum of exponentials, by partial fractions."""
    with mpmath.workdps(600):
        weights, sign = [mpmath.mpf(w) for w in weights], 1 if x >= 0 else -1
        beyond = sum(
            mpmath.exp(-x / (2 * w)) * mpmath.fprod(w / (w - other) for other in weights if other != w)
            for w in weights
            if sign * w > 0
        )
        upper = beyond if x >= 0 else 1 - beyond
        return [float(mpmath.log10(tail)) if tail > 0 else None for tail in (upper, 1 - upper if x >= 0 else beyond)]


@pytest.mark.parametrize("seed", range(40))
def test_weighted_chi_square_in_both_tails(api, seed):
    random = np.random.default_rng(seed)
    count = random.choice([1, 2, 3, 6, 25])
    signs = random.choice([-1, 1], count, p=[(0, 1), (0.5, 0.5), (0.9, 0.1)][seed % 3])
    weights = signs * 10 ** (random.uniform(-random.choice([0.5, 3, 9]), 0, count) + random.uniform(-30, 30))
    x = abs(weights).max() * np.array([-900, -20, -1, -1e-7, 1e-9, 1e-3, 0.3, 2, 7, 60, 460, 800])
    answer = api.post("weighted-chi-square", weights=np.repeat(weights, 2), x=x)
    for point, upper, lower in zip(x, answer["log10_sf"], answer["log10_cdf"], strict=True):
        expected = dict(enumerate(paired_tail(weights, point)))
        assert dict(enumerate([upper, lower])) == close_to(expected, abs=1e-9, rel=1e-15)


@pytest.mark.parametrize(
    ("weights", "x"),
    [([1, -1e-160], -1e-10), ([1, -1e-160], -1e-161), ([-1e200, 1e-200, 3e-200], 1e-199), ([1e90, -1e-90], 1e-150)],
)
def test_weights_of_very_different_sizes(api, weights, x):
    answer = api.post("weighted-chi-square", weights=np.repeat(weights, 2), x=x, probabilities=1e-30, time_limit_s=5)
    assert answer["log10_sf"] + answer["log10_cdf"] == pytest.approx(paired_tail(weights, x), abs=1e-9, rel=1e-14)


@pytest.mark.parametrize("x", [0, 1e-12, 1e-3, 1, 30])
def test_difference_of_two_squares_near_its_singularity(api, x):
    expected = mpmath.quad(lambda t: mpmath.besselk(0, t / 2) / (2 * mpmath.pi), [x, x + 1, x + 10, x + 200])
    assert api.post("weighted-chi-square", weights=[1, -1], x=x)["sf"][0] == pytest.approx(float(expected), rel=1e-9)


def test_one_large_weight_against_many_small_ones(api):
    expected = stats.chi2(1000).expect(lambda small: stats.chi2.cdf(small / 1000 - 0.1, 1), lb=600, ub=1500)
    answer = api.post("weighted-chi-square", weights=[-1] + [1e-3] * 1000, x=0.1)
    assert answer["sf"][0] == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("df", [1, 3, 500])
def test_quantiles_and_far_logarithms(api, df):
    probabilities = [1e-100, 1e-6, 0.3, 0.95, 1 - 1e-12]
    answer = api.post("weighted-chi-square", weights=[2] * df, x=[2e6], probabilities=probabilities)
    assert answer["quantiles"] == pytest.approx(2 * stats.chi2.ppf(probabilities, df), rel=1e-8, abs=0)
    far = mpmath.log10(mpmath.gammainc(df / 2, 5e5, regularized=True))
    assert (answer["sf"], answer["log10_sf"]) == ([0], [pytest.approx(float(far), rel=1e-12)])


@pytest.mark.parametrize(("x", "q", "df"), [(0.1, 3, 7), (9, 1, 1), (4e3, 2, 900), (2500, 1, 1e5), (1e200, 4, 9)])
def test_log_tails(kernels, x, q, df):
    with mpmath.workdps(50):
        f_tail = mpmath.betainc(df / 2, q / 2, 0, df / (df + q * mpmath.mpf(x)), regularized=True)
        chi_square_tail = mpmath.gammainc(q / 2, x / 2, regularized=True)
    assert log_f_tail(x, q, df) == pytest.approx(float(mpmath.log(f_tail)), rel=1e-10)
    assert log_chi_square_tail(x, q) == pytest.approx(float(mpmath.log(chi_square_tail)), rel=1e-10)
