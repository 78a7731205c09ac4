"""The variance and the bias correction of the log-likelihood ratio."""

import numpy as np
import pytest
from scipy import linalg, stats

from modelpick.comparison.pair import fit_pair, judge_fits
from modelpick.comparison.tests.corrected_ratio import CorrectedRatio
from modelpick.comparison.tests.ties import moments_at_a_tie
from modelpick.comparison.tests.variance import variance_of_sum
from modelpick.comparison.tests.vuong import VuongOptions
from modelpick.data.dependence import Rows
from modelpick.data.source import Source
from modelpick.data.table import Table
from modelpick.fitting.definition import ModelSpec
from modelpick.inference.linearised import Linearised


def test_the_variance_of_a_sum_is_bell_and_mccaffreys():
    random = np.random.default_rng(0)
    labels, values = np.repeat(np.arange(7.0), [1, 2, 3, 5, 8, 13, 21]), random.normal(size=53)
    residual_maker, contrasts = np.eye(53) - 1 / 53, []
    for members in labels == np.unique(labels)[:, None]:
        adjustment = linalg.fractional_matrix_power(residual_maker[np.ix_(members, members)], -0.5)
        contrasts.append(adjustment.sum(axis=0) @ residual_maker[members])
    eigenvalues = np.linalg.eigvalsh(np.inner(contrasts, contrasts))
    expected = np.sum(np.dot(contrasts, values) ** 2), eigenvalues.sum() ** 2 / np.sum(eigenvalues**2)
    assert variance_of_sum(values, Rows(np.ones(53), [labels]))[:2] == pytest.approx(expected)


def test_strata_take_their_own_differences_out_of_the_variance(api):
    values = np.random.default_rng(0).normal(size=(4, 10)) + 5 * np.arange(4)[:, None]
    found = variance_of_sum(values.ravel(), Rows(np.ones(40), strata=np.repeat(np.arange(4.0), 10)))
    assert found[:2] == pytest.approx((10 * values.var(axis=1, ddof=1).sum(), 36))
    a, b = {"log_likelihoods": values.ravel() - 7}, {"log_likelihoods": np.zeros(40)}
    test = api.post("vuong/log-likelihoods", a=a, b=b, held_out=True, strata=np.repeat(list("nesw"), 10))["z_test"]
    assert test["p_value"] == pytest.approx(2 * stats.t.sf(abs(np.sum(values - 7)) / found.variance**0.5, 36))


@pytest.mark.parametrize("side", ["a", "b"])
def test_an_absurd_correction_never_names_a_winner(kernels, monkeypatch, side):
    x, z, y = np.random.default_rng(0).normal(size=(3, 200))
    specs, optimism = (ModelSpec(formula="y ~ x", name="a"), ModelSpec(formula="y ~ z", name="b")), Linearised.optimism

    def broken(self, rows):
        found = optimism(self, rows)
        return found._replace(total=1e5) if self.fit.model.spec.name == side else found

    monkeypatch.setattr(Linearised, "optimism", broken)
    fits, evidence = fit_pair(Source(Table.of_columns({"x": x, "z": z, "y": y})), *specs)
    assert judge_fits(fits, evidence, VuongOptions())[0].p_value > 0.2


def test_the_moments_at_a_tie_are_those_under_the_geometric_mean_of_the_densities(kernels):
    y = np.random.default_rng(0).gamma(12, size=300)
    specs = [ModelSpec(formula="y ~ 1", family=family) for family in ("gamma", "lognormal")]
    evidence = fit_pair(Source(Table.of_columns({"y": y})), *specs)[1]
    grid = np.linspace(1e-3, 100, 200_000)
    winner, loser = (family(*family.fit(y, floc=0)).logpdf(grid) for family in (stats.gamma, stats.lognorm))
    shares, lead = np.exp((winner + loser) / 2), winner - loser
    centred = lead - np.average(lead, weights=shares)
    expected = [np.average(centred**power, weights=shares) for power in (2, 3)]
    fits = evidence.a.linearised.fit, evidence.b.linearised.fit
    assert np.mean([moments_at_a_tie(*fits, seed) for seed in range(200)], axis=0) == pytest.approx(expected, rel=0.2)


def test_a_winners_rare_large_losses_widen_the_critical_value():
    """The critical value of a studentised mean of 200 rows that are 1 less an exponential, by simulation."""
    rows = 1 - np.random.default_rng(0).exponential(size=(40_000, 200))
    critical = np.quantile(rows.mean(axis=1) / stats.sem(rows, axis=1), 0.975)
    losses, gains = (CorrectedRatio(1, 200, 199, 200, 200 * third).widening() for third in (-2, 2))
    assert (stats.t.ppf(0.975, 199) * losses, gains) == (pytest.approx(critical, rel=0.025), 1)


def test_folds_widen_the_paired_t_test_as_nadeau_and_bengio_do(api):
    a, b = np.random.default_rng(0).normal(size=(2, 300))
    body = {"a": {"log_likelihoods": a + 0.2}, "b": {"log_likelihoods": b}}
    test = api.post("vuong/log-likelihoods", held_out=True, folds=5, **body)["centred_test"]
    assert test["statistic"] == pytest.approx(stats.ttest_rel(a + 0.2, b).statistic / np.sqrt(1 + 5 / 4))
    assert "held_out" in api.refusal("vuong/log-likelihoods", relation="non_nested", folds=5, **body)


@pytest.mark.parametrize("smaller", [{"formula": "y ~ x + C(g)"}, {"formula": "y ~ x", "absorb": ["g"]}])
@pytest.mark.parametrize(("inflation", "verdicts"), [(0, ("undecided", "indistinguishable")), (0.15, ("a",))])
def test_a_bootstrap_takes_a_wide_factor(api, smaller, inflation, verdicts):
    random, group = np.random.default_rng(1), np.arange(600) % 60
    x = random.normal(size=600)
    y = random.poisson(np.exp(1 + 0.3 * x + 0.3 * random.normal(size=60)[group])) * (random.random(600) > inflation)
    larger = {"formula": "y ~ x + C(g)", "family": "zero_inflated_poisson", "zero_formula": "~ x"}
    answer = api.post(
        "vuong", data={"columns": {"y": y, "x": x, "g": group}}, a=larger, b=smaller | {"family": "poisson"}
    )
    assert (answer["method"], answer["verdict"] in verdicts) == ("parametric_bootstrap", True)


@pytest.mark.parametrize("seed", range(4))
def test_copies_of_a_row_in_its_cluster_add_no_evidence_on_a_boundary(api, seed):
    random = np.random.default_rng(seed)
    y = random.negative_binomial(4, 0.5, 300) * (random.random(300) > 0.08)
    a, b = ({"formula": "y ~ 1", "family": f"{prefix}negative_binomial"} for prefix in ("zero_inflated_", ""))
    once = api.post("vuong", data={"columns": {"y": y}}, a=a, b=b)
    copies = {"y": np.repeat(y, 5), "g": np.repeat(np.arange(300), 5)}
    clustered = api.post("vuong", data={"columns": copies}, clusters="g", a=a, b=b)
    assert clustered["robust_lr_test"]["statistic"] == pytest.approx(once["robust_lr_test"]["statistic"], rel=0.02)
