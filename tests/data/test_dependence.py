"""Variances of sums under clusters, order in time and each kind of weight."""

import numpy as np
import pytest
from statsmodels.stats.sandwich_covariance import S_hac_simple

from modelpick.data.dependence import Rows
from modelpick.data.weights import Weights
from modelpick.errors import Refusal

VALUES = np.random.default_rng(0).normal(size=(3, 60))
COUNTS = np.random.default_rng(1).integers(1, 4, 60)
EQUAL = Weights.equal(60)

pytestmark = pytest.mark.usefixtures("kernels")


@pytest.mark.parametrize("lags", [0, 1, 7, 59])
def test_serial_products_are_newey_and_wests(lags):
    assert Rows(EQUAL, serial=True, lags=lags).products(VALUES) == pytest.approx(S_hac_simple(VALUES.T, lags))


def test_lags_grow_with_the_autocorrelation():
    noise = np.random.default_rng(2).normal(size=2000)
    series = [noise, np.convolve(noise, 0.5 ** np.arange(30), "same"), np.convolve(noise, 0.9 ** np.arange(99), "same")]
    lags = [Rows(Weights.equal(2000), serial=True).with_lags_for(values[None]).lags for values in series]
    assert lags[0] < 12 < 30 < lags[1] < 50 < 80 < lags[2]


@pytest.mark.parametrize("kinds", [0, 1, 2, "serial"])
def test_frequencies_are_repeated_rows(kinds):
    serial, copies = kinds == "serial", np.repeat(np.arange(60), COUNTS)
    labels = [np.arange(60) // 5 * 1.5, np.arange(60.0) % 7][: 0 if serial else kinds]
    weighted = Rows(Weights("weights", 1.0 * COUNTS), labels, serial)
    repeated = Rows(Weights.equal(copies.size), [kind[copies] for kind in labels], serial)
    assert weighted.products(VALUES) == pytest.approx(repeated.products(VALUES[:, copies]))


def test_sampling_weights_are_squared():
    scaled = VALUES * COUNTS / COUNTS.mean()
    assert Rows(Weights("sampling_weights", 1.0 * COUNTS)).products(VALUES) == pytest.approx(scaled @ scaled.T)


@pytest.mark.parametrize(
    ("options", "cause"), [({"clusters": [np.arange(60.0)]}, "not both"), ({"lags": 60}, "less than")]
)
def test_refusals(options, cause):
    with pytest.raises(Refusal, match=cause):
        Rows(EQUAL, serial=True, **options)


def test_a_series_of_repeated_rows_has_a_limit():
    with pytest.raises(Refusal, match="add up to at most"):
        Rows(Weights("weights", 1e6 * COUNTS), serial=True)
