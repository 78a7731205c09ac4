"""Each family against scipy's densities, numerical derivatives and a general-purpose optimiser."""

import mpmath
import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats

from modelpick.families.family import FIRST, OUTPUTS, SECOND, VALUE
from modelpick.families.registry import FAMILIES, find_family
from modelpick.fitting.likelihood import observe
from tests.support.reference import close_to, table

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(150)
LINKS = {"logit": special.expit, "probit": special.ndtr, "cloglog": lambda eta: -np.expm1(-np.exp(eta))}
DISTRIBUTIONS = {
    "gaussian": lambda eta, d: stats.norm(eta, d),
    "lognormal": lambda eta, d: stats.lognorm(d, scale=np.exp(eta)),
    "exponential": lambda eta, d: stats.expon(scale=np.exp(eta)),
    "gamma": lambda eta, d: stats.gamma(d, scale=np.exp(eta) / d),
    "weibull": lambda eta, d: stats.weibull_min(d, scale=np.exp(eta)),
    "inverse_gaussian": lambda eta, d: stats.invgauss(np.exp(eta) * d, scale=1 / d),
}


def log_mass(name, y, eta, dispersion):
    if name.endswith("negative_binomial"):
        return stats.nbinom.logpmf(y, 1 / dispersion, 1 / (1 + dispersion * np.exp(eta)))
    if name == "poisson_lognormal":
        chances = stats.poisson.pmf(y, np.exp(eta + dispersion * _NODES[:, None]))
        return np.log(_WEIGHTS @ chances / _WEIGHTS.sum())
    return stats.poisson.logpmf(y, np.exp(eta))


def log_density(family, y, extra, eta, dispersion, zeta):
    """The reference case of every family."""
    if family.name == "binomial":
        return stats.binom.logpmf(y, extra, LINKS[family.link](eta))
    if family.name in DISTRIBUTIONS:
        distribution = DISTRIBUTIONS[family.name](eta, dispersion)
        return np.where(extra, distribution.logpdf(y), distribution.logsf(y))
    counts, chance = log_mass(family.name, y, eta, dispersion), special.expit(zeta)
    if family.zero_part == "inflation":
        return np.log(chance * (y == 0) + (1 - chance) * np.exp(counts))
    if family.zero_part == "hurdle":
        positive = np.log(chance) + counts - np.log(-np.expm1(log_mass(family.name, 0 * y, eta, dispersion)))
        return np.where(y == 0, np.log1p(-chance), positive)
    return counts


def sample(family, n=300, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, 2))
    log_dispersion = np.full(n, -0.7 if family.dispersion else 0.0)
    predictors = np.array([0.6 + x @ [0.4, -0.3], log_dispersion, -0.4 + 0.8 * x[:, 0]])
    extra = 1.0 * random.integers(1, 6, n) if family.extra == "trials" else np.ones(n)
    y = family.draw(random, predictors, extra)
    if family.extra == "event":
        extra = 1.0 * (random.random(n) < 0.7)
    model = {"formula": "y ~ x1 + x2", "family": family.name, "link": family.link}
    model |= ({family.extra: "extra"} if family.extra else {}) | ({"zero_formula": "~ x1"} if family.zero_part else {})
    return x, y, extra, predictors, model


def outputs(family, y, extra, predictors):
    out = np.zeros((OUTPUTS, len(y)))
    family.rows(observe(family, np.array(y, float), np.array(extra, float)), np.array(predictors, float), out)
    return out


every_family = pytest.mark.parametrize("family", FAMILIES, ids=lambda family: f"{family.name}-{family.link}")


@every_family
def test_rows_are_the_density_and_its_derivatives(kernels, family):
    _, y, extra, predictors, _ = sample(family)
    if family.support == "count" and family.name != "poisson_lognormal":
        y[:3] = 63, 64, 150  # either side of the end of the negative binomial's table
        predictors[0, :3] = 4
    out = outputs(family, y, extra, predictors)
    eta, log_dispersion, zeta = predictors
    assert out[VALUE] == pytest.approx(log_density(family, y, extra, eta, np.exp(log_dispersion), zeta), abs=1e-8)
    parts = [0] + [1] * bool(family.dispersion) + [2] * bool(family.zero_part)
    for a in parts:
        step = 1e-5 * np.eye(3)[a, :, None]
        slopes = (outputs(family, y, extra, predictors + step) - outputs(family, y, extra, predictors - step)) / 2e-5
        assert out[FIRST + a] == pytest.approx(slopes[VALUE], rel=1e-6, abs=1e-6)
        for b in parts:
            assert out[SECOND[a, b]] == pytest.approx(slopes[FIRST + b], rel=1e-6, abs=1e-6)


@every_family
def test_draws_have_a_mean_score_of_zero(kernels, family):
    _, y, extra, predictors, _ = sample(family, n=20_000)
    scores = outputs(family, y, extra if family.extra == "trials" else np.ones(y.size), predictors)[FIRST:][:3]
    for score in scores[[True, bool(family.dispersion), bool(family.zero_part)]]:
        assert abs(score.mean()) < 4 * stats.sem(score)


@every_family
def test_fit_is_the_maximum_and_its_derivatives_are_in_the_callers_units(api, family):
    x, y, extra, _, model = sample(family)
    fit = api.post("fits", data=table(x, y, extra=extra), include=["log_likelihoods", "scores", "hessian"], **model)

    def rows(theta):
        zeta = theta[-2] + theta[-1] * x[:, 0]
        return log_density(family, y, extra, theta[0] + x @ theta[1:3], theta[3] if family.dispersion else 1, zeta)

    mean, zero = fit["coefficients"], fit["zero_coefficients"] or []
    dispersion = [fit["dispersion"]["value"]] if family.dispersion else []
    theta = np.array([*(c["estimate"] for c in mean), *dispersion, *(c["estimate"] for c in zero)])
    assert fit["n_parameters"] == theta.size
    assert fit["log_likelihoods"] == pytest.approx(rows(theta), abs=1e-8)
    assert fit["log_likelihood"] == pytest.approx(rows(theta).sum())
    scores = sm.tools.numdiff.approx_fprime(theta, rows, centered=True)
    hessian = sm.tools.numdiff.approx_hess(theta, lambda point: rows(point).sum())
    assert np.array(fit["scores"]) == pytest.approx(scores, rel=1e-4, abs=1e-5)
    assert scores.sum(axis=0) == pytest.approx(0, abs=1e-4)
    assert np.array(fit["hessian"]) == pytest.approx(hessian, rel=1e-3, abs=1e-2)
    covariance = np.linalg.inv(-hessian)
    errors = np.delete(np.sqrt(np.diag(covariance)), [3] * len(dispersion)) * (
        (300 / 297) ** 0.5 if family.name == "gaussian" else 1
    )
    assert [c["std_error"] for c in mean + zero] == pytest.approx(errors, rel=1e-3)
    tic = -2 * rows(theta).sum() + 2 * np.trace(scores.T @ scores @ covariance)
    assert fit["criteria"]["tic"] == pytest.approx(tic, abs=1e-2)
    if family.support == "count":
        zeta = theta[-2] + theta[-1] * x[:, 0]
        chances = np.exp(log_density(family, 0 * y, extra, theta[0] + x @ theta[1:3], (dispersion or [1])[0], zeta))
        assert fit["zeros"] == {"observed": (y == 0).sum(), "expected": pytest.approx(chances.sum())}


@every_family
def test_fit_ignores_units_and_order_and_weights_are_repeats(api, family):
    x, y, extra, _, model = sample(family, n=120, seed=1)
    random = np.random.default_rng(0)
    weights = random.integers(0, 4, 120)
    rows = random.permutation(np.repeat(np.arange(120), weights))
    weighted = api.post("fits", data=table(x, y, extra=extra, w=weights), weights="w", **model)
    repeated = api.post("fits", data=table(x[rows] * [1e-9, 1e7] + [0, 1e12], y[rows], extra=extra[rows]), **model)
    assert weighted["n"] == repeated["n"]
    assert weighted["criteria"] == close_to(repeated["criteria"], rel=1e-7)
    for field in ("estimate", "std_error"):
        assert weighted["coefficients"][1][field] == pytest.approx(1e-9 * repeated["coefficients"][1][field], rel=1e-5)


@pytest.mark.parametrize(("y", "eta", "sigma"), [(0, 0, 4), (0, 9, 1), (1, -5, 3), (5000, 8, 0.01), (9000, 2, 2.5)])
def test_poisson_lognormal_quadrature(kernels, y, eta, sigma):
    def log_integrand(t):
        return y * t - mpmath.exp(t) - mpmath.loggamma(y + 1) - (t - eta) ** 2 / (2 * sigma**2)

    mode = optimize.brentq(lambda t: y - np.exp(t) - (t - eta) / sigma**2, -50, 50)
    cuts = mode + (np.exp(mode) + sigma**-2) ** -0.5 * np.array([-60, -20, -8, -3, 0, 1, 2, 4, 10])
    with mpmath.workdps(30):
        peak = log_integrand(mpmath.mpf(mode))
        area = mpmath.quad(lambda t: mpmath.exp(log_integrand(t) - peak), cuts) / (sigma * mpmath.sqrt(2 * mpmath.pi))
    out = outputs(find_family("poisson_lognormal", None), [y], [1], [[eta], [np.log(sigma)], [0]])
    assert out[VALUE, 0] == pytest.approx(float(peak + mpmath.log(area)), abs=1e-9)


def test_no_row_underflows(kernels):
    probit = outputs(find_family("binomial", "probit"), [1, 0], [1, 1], [[-45, 31], [0, 0], [0, 0]])
    assert probit[VALUE] == pytest.approx(special.log_ndtr([-45, -31]), rel=1e-12)
    gamma = outputs(find_family("gamma", None), [1000], [0], [[0], [np.log(2)], [0]])
    assert gamma[VALUE, 0] == pytest.approx(np.log(2001) - 2000)
    inflated = outputs(find_family("zero_inflated_poisson", None), [0, 1], [1, 1], [[8, 8], [0, 0], [-900, 0]])
    assert inflated[VALUE] == pytest.approx([-900, 8 - np.exp(8) - np.log(2)])


@pytest.mark.parametrize("seed", range(8))
def test_zero_inflated_fit_is_no_worse_than_many_random_starts(api, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(150, 2))
    structural = random.logistic(size=150) < random.normal(-1, 1) + x @ random.normal(size=2)
    y = random.poisson(random.gamma(1, np.exp(random.normal() + x @ random.normal(size=2) / 2))) * ~structural
    ones = sm.add_constant(x)

    def loss(theta):
        size, mean, zeta = np.exp(theta[3]), np.exp(ones @ theta[:3]), ones @ theta[4:]
        counts = special.gammaln(y + size) - special.gammaln(size) - special.gammaln(y + 1)
        counts += y * np.log(mean / (mean + size)) - size * np.log1p(mean / size)
        return -(np.logaddexp(np.where(y == 0, zeta, -np.inf), counts) - np.logaddexp(0, zeta)).sum()

    with np.errstate(all="ignore"):
        climbs = [optimize.minimize(loss, random.normal(size=7), bounds=[(-9, 9)] * 7) for _ in range(12)]
    model = {"formula": "y ~ .", "family": "zero_inflated_negative_binomial", "zero_formula": "~ ."}
    assert api.post("fits", data=table(x, y), **model)["log_likelihood"] >= -np.nanmin([c.fun for c in climbs]) - 1e-5


@pytest.mark.parametrize("family", ["negative_binomial", "poisson_lognormal", "zero_inflated_negative_binomial"])
def test_boundary_is_reported_and_counted(api, family):
    y = np.tile([2, 3, 4, 3, 0, 3, 2, 4, 3, 3, 2, 3, 4, 3, 3, 2, 3, 4, 3, 3, 2, 3, 3, 3, 3], 2)
    fit = api.post("fits", data={"columns": {"y": y}}, formula="y ~ 1", family=family, include=["scores", "hessian"])
    assert fit["boundary"]
    assert fit["dispersion"]["value"] == 0
    assert fit["log_likelihood"] == pytest.approx(stats.poisson.logpmf(y, y.mean()).sum())
    assert fit["n_parameters"] == len(fit["hessian"]) == len(fit["scores"][0]) == 2 + family.startswith("zero")


def test_a_large_table_is_fitted_from_a_pilot(api):
    random = np.random.default_rng(0)
    x = np.column_stack([random.normal(size=30_000), np.arange(30_000) < 6])  # too rare for the pilot to see
    y = 1.0 * (random.logistic(size=30_000) < x[:, 0])
    y[:6] = 0, 1, 0, 1, 1, 0
    for count in (1, 2):
        fit = api.post("fits", data={"x": x[:, :count], "y": y}, family="binomial")
        expected = sm.Logit(y, sm.add_constant(x[:, :count])).fit(disp=0)
        assert [c["estimate"] for c in fit["coefficients"]] == pytest.approx(expected.params, abs=1e-7)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("n", [40, 30_000])
def test_separation_is_refused_and_an_outlier_is_not(api, link, n):
    random = np.random.default_rng(1)
    x = random.normal(size=n)
    y = 1.0 * (random.logistic(size=n) < x)
    model = {"formula": "y ~ .", "family": "binomial", "link": link}
    assert "separation" in api.refusal("fits", data={"columns": {"x": x, "y": 1.0 * (x > 0.1)}}, **model)
    rare = np.arange(n) == y.argmax()
    detail = api.refusal("fits", data={"columns": {"x": x, "rare": rare, "y": y}}, **model)
    assert "separation" in detail
    assert "'rare'" in detail
    without = api.post("fits", data={"columns": {"x": x, "y": y}}, **model)
    outlying = api.post("fits", data={"columns": {"x": np.append(x, 1e5), "y": np.append(y, 1)}}, **model)
    assert outlying["log_likelihood"] == pytest.approx(without["log_likelihood"], abs=1e-6)


@pytest.mark.parametrize(
    ("y", "model", "cause"),
    [
        ([1, 2, 3, 0, 0, 0], {"family": "poisson"}, "separation"),
        ([1, 2, 3, 0, 2.5, 1], {"family": "poisson"}, "row 4 has 2.5"),
        ([1, 2, 3, 0, 2, 1], {"family": "gamma"}, "positive, but row 3"),
        ([1, 2, 1, 0, 1, 1], {"family": "binomial"}, "0 or 1"),
        ([1, 2, 3, 1, 2, 1], {"family": "hurdle_poisson"}, "zeros"),
        ([1, 1, 1, 2, 2, 2], {"family": "gaussian"}, "perfect fit"),
        ([1, 1, 1, 2, 2, 2], {"family": "gamma"}, "perfect fit"),
        ([1, 1, 1, 2, 2, 2], {"family": "weibull"}, "perfect fit"),
        ([1, 2, 3, 1, 2, 5], {"family": "weibull", "event": "g"}, "event"),
        ([1, 2, 3, 1, 2, 5], {"family": "weibull", "event": "first"}, "separation"),
        ([1, 2, 3, 1, 2, 5], {"family": "poisson", "link": "probit"}, "link"),
        ([1, 2, 3, 1, 2, 5], {"family": "poisson", "trials": "y"}, "trials"),
    ],
)
def test_unanswerable_fits_name_their_cause(api, y, model, cause):
    columns = {"y": y, "g": list("aaabbb"), "first": [1, 1, 1, 0, 0, 0]}
    assert cause in api.refusal("fits", data={"columns": columns}, formula="y ~ g", **model)


def test_aliased_columns_are_reported_and_not_counted(api):
    x, y, _, _, _ = sample(find_family("poisson", None))
    start, duration = 1.7e9 + 1e5 * x[:, 0], x[:, 1]
    columns = {"start": start, "end": start + duration, "duration": duration, "y": y}
    fit = api.post("fits", data={"columns": columns}, formula="y ~ .", family="poisson")
    assert fit["n_parameters"] == 3
    assert fit["coefficients"][3] == {"name": "duration", "estimate": None, "std_error": None}
    assert fit["warnings"][0]["code"] == "aliased_columns"
    assert fit["log_likelihood"] == pytest.approx(sm.Poisson(y, sm.add_constant(x)).fit(disp=0).llf, abs=1e-4)
