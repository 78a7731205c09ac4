"""The default errors against their definitions written out with whole hat matrices, and their invariances."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from modelpick.data.source import Source
from modelpick.data.table import Table
from modelpick.fitting.definition import ModelSpec
from modelpick.fitting.kinds import fit_model
from modelpick.fitting.model import prepare
from modelpick.inference import hc2, jackknife
from modelpick.inference.covariance import covariance_of
from tests.support.family_samples import drawn, every

RANDOM = np.random.default_rng(5)
SIZES = np.resize([2, 3, 6, 12, 25], 12)
FIRM, N = np.repeat(np.arange(12), SIZES), SIZES.sum()
X, Z = RANDOM.normal(size=12)[FIRM] + RANDOM.normal(size=N) / 2, RANDOM.normal(size=N)
SHOCK = RANDOM.normal(size=12)[FIRM]
COLUMNS = {
    "x": X,
    "z": Z,
    "firm": FIRM,
    "region": FIRM // 3,
    "year": np.arange(N) % 5,
    "w": RANDOM.lognormal(0, 0.5, N),
    "times": RANDOM.integers(1, 4, N),
    "y": 0.3 * X + SHOCK + RANDOM.normal(size=N),
    "count": RANDOM.poisson(np.exp(2 + 0.2 * X + 0.3 * SHOCK)),
    "time": RANDOM.weibull(2, N) * np.exp(0.3 * SHOCK),
    "died": 1 * (RANDOM.random(N) < 0.8),
}
DESIGN, STRETCH = np.c_[np.ones(N), X, Z], ((np.arange(N) + 0.5) * 6 / N).astype(int)
DEPENDENCE = [{}, {"clusters": ["firm"]}, {"clusters": ["firm", "year"]}, {"serial": True}]
SURVEY = {"strata": "region", "clusters": ["firm"], "sampling_weights": "w"}


def fit(api, formula, columns=COLUMNS, **options):
    return api.post("fits", data={"columns": columns}, formula=formula, **options)


def figures(answer, names=("x", "z")):
    return np.array([[row["std_error"], row["df"]] for row in answer["coefficients"] if row["name"] in names])


def written_out(design, y, units, power):
    """Each slope's error and df, with residuals times (I - H)^-power: 1/2 is HC2, and 1 the jackknife."""
    weights = np.linalg.pinv(design)
    free, found = np.eye(len(y)) - design @ weights, []
    for own in weights[1:3]:
        terms = np.zeros((len(y), units.max() + 1))
        for unit, members in enumerate(np.arange(units.max() + 1)[:, None] == units):
            values, vectors = np.linalg.eigh(free[np.ix_(members, members)])
            terms[members, unit] = (
                vectors * np.where(values > 1e-9, values, np.inf) ** -power @ vectors.T @ own[members]
            )
        gram = terms.T @ free @ terms
        variance = np.sum((y @ free @ terms) ** 2) * (own @ own) / gram.trace()
        df, squares = gram.trace() ** 2 / np.sum(gram**2), (y @ free @ terms) ** 2
        if power < 1:
            df = np.clip(2 * squares.sum() ** 2 / (squares @ squares), df**0.5, df)
        found.append([variance**0.5, df])
    return np.array(found)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("options", "units", "power"),
    [({}, np.arange(N), 0.5), ({"clusters": "firm"}, FIRM, 1), ({"serial": True, "lags": 16}, STRETCH, 1)],
)
def test_linear_errors_and_df_follow_their_definitions(api, options, units, power, weighted):
    roots = COLUMNS["w"] ** (0.5 * weighted)
    answer = fit(api, "y ~ x + z", precision_weights="w" if weighted else None, **options)
    assert figures(answer) == pytest.approx(written_out(DESIGN * roots[:, None], COLUMNS["y"] * roots, units, power))


@pytest.mark.parametrize(("options", "units", "power"), [({}, np.arange(N), 0.5), ({"clusters": "firm"}, FIRM, 1)])
@pytest.mark.parametrize("level", [0.95, 1 - 1e-9])
def test_each_of_many_predictions_has_its_own_df(api, options, units, power, level):
    x, z = np.random.default_rng(0).standard_t(2, (2, 3000))
    new = {"columns": {"x": x, "z": z}}
    found = fit(api, "y ~ x + z", new_data=new, confidence_level=level, **options)["predictions"]
    for row in (0, 2999, abs(x).argmax(), abs(z).argmax()):
        shifted = np.c_[X - x[row], np.ones(N), Z - z[row]]  # the prediction is its intercept
        error, df = written_out(shifted, COLUMNS["y"], units, power)[0]
        assert found["mean_upper"][row] - found["mean"][row] == pytest.approx(error * stats.t.isf((1 - level) / 2, df))


def test_hc2_is_that_of_statsmodels(api):
    assert figures(fit(api, "y ~ x + z"))[:, 0] == pytest.approx(sm.OLS(COLUMNS["y"], DESIGN).fit().HC2_se[1:])


def test_counts_have_the_jackknife_of_their_working_regression(api):
    means = sm.GLM(COLUMNS["count"], DESIGN, sm.families.Poisson()).fit(tol=1e-12).fittedvalues
    expected = written_out(DESIGN * means[:, None] ** 0.5, (COLUMNS["count"] - means) / means**0.5, FIRM, 1)
    assert figures(fit(api, "count ~ x + z", family="poisson", clusters="firm")) == pytest.approx(expected, rel=1e-5)


def test_a_gamma_mean_has_the_jackknife_of_its_observed_curvatures(api):
    y = np.exp(COLUMNS["y"])
    ratios = y / sm.GLM(y, DESIGN, sm.families.Gamma(sm.families.links.Log())).fit(tol=1e-12).fittedvalues
    roots = np.maximum(ratios, np.minimum((ratios - 1) ** 2 / np.mean((ratios - 1) ** 2), 1)) ** 0.5
    weighted = DESIGN * roots[:, None]
    slopes = np.linalg.inv(DESIGN.T * ratios @ DESIGN)[1:] @ weighted.T
    free, variances, means = np.eye(N) - weighted @ np.linalg.pinv(weighted), 0, 0
    for own in np.arange(12)[:, None] == FIRM:
        moves = slopes[:, own] @ np.linalg.inv(free[np.ix_(own, own)])
        variances += (moves @ ((ratios - 1) / roots)[own]) ** 2
        means += np.sum(moves * slopes[:, own], axis=1)
    found = figures(fit(api, "y ~ x + z", COLUMNS | {"y": y}, family="gamma", clusters="firm"))[:, 0]
    assert found**2 == pytest.approx(variances * np.sum(slopes**2, axis=1) / means, rel=1e-4)


def test_one_wild_error_is_no_evidence_of_unequal_variances(api):
    y, arm = np.random.default_rng(2).normal(size=100), np.arange(100) % 2
    y[1] = 15
    found = fit(api, "y ~ 1", {"y": y, "arm": arm}, dispersion_formula="~ arm")["dispersion_coefficients"][-1]
    assert found["estimate"] > 4 * found["model_std_error"]
    assert found["p_value"] > 0.05


def test_two_kinds_of_cluster_are_never_less_than_either(api):
    first, second, both = (
        written_out(DESIGN, COLUMNS["y"], np.unique(codes, return_inverse=True)[1], 1)
        for codes in (FIRM, COLUMNS["year"], 5 * FIRM + COLUMNS["year"])
    )
    a, b, c = (own[:, 0] ** 2 for own in (first, second, both))
    expected = np.c_[np.sqrt(np.max([a + b - c, a, b], axis=0)), np.minimum(first, second)[:, 1]]
    assert figures(fit(api, "y ~ x + z", clusters=["firm", "year"])) == pytest.approx(expected)


def test_tic_with_clusters_is_what_leaving_each_out_costs(api):
    """To first order, which for the coefficients of least squares is exact."""
    answer, y = fit(api, "y ~ x + z", clusters="firm"), COLUMNS["y"]
    errors, trace = sm.OLS(y, DESIGN).fit().resid, 0.0
    for own in np.arange(12)[:, None] == FIRM:
        held_out = y[own] - DESIGN[own] @ np.linalg.lstsq(DESIGN[~own], y[~own])[0]
        trace += errors[own] @ (held_out - errors[own]) / errors.var()
        trace += np.sum(errors[own] ** 2 / errors.var() - 1) ** 2 / (2 * (N - own.sum()))
    assert answer["criteria"]["tic"] == pytest.approx(2 * trace - 2 * answer["log_likelihood"])


@pytest.mark.parametrize("dependence", [*DEPENDENCE, SURVEY], ids=str)
@pytest.mark.parametrize(
    ("response", "family"),
    [("y", "gaussian"), ("count", "poisson"), ("Surv(time, died)", "weibull"), ("Surv(time, died)", "cox")],
)
def test_the_nested_verdict_on_a_column_is_its_coefficients_test(api, response, family, dependence):
    table = fit(api, f"{response} ~ z + x", family=family, **dependence)
    a, b = ({"formula": f"{response} ~ {terms}", "family": family} for terms in ("z + x", "z"))
    verdict = api.post("vuong", data={"columns": COLUMNS}, a=a, b=b, **dependence)
    assert verdict["p_value"] == pytest.approx(table["coefficients"][-1]["p_value"], rel=1e-5)


@pytest.mark.parametrize("dependence", DEPENDENCE, ids=str)
@pytest.mark.parametrize(
    ("formula", "family", "part"),
    [
        ("y ~ x", "gaussian", "dispersion"),
        ("time ~ x", "weibull", "dispersion"),
        ("visits ~ x", "hurdle_poisson", "zero"),
    ],
)
def test_so_is_that_on_a_column_of_another_part(api, formula, family, part, dependence):
    columns = COLUMNS | {"visits": COLUMNS["count"] * COLUMNS["died"]}
    a, b = ({"formula": formula, "family": family, f"{part}_formula": terms} for terms in ("~ z", "~ 1"))
    table = api.post("fits", data={"columns": columns}, **a, **dependence)
    verdict = api.post("vuong", data={"columns": columns}, a=a, b=b, **dependence)
    assert verdict["p_value"] == pytest.approx(table[f"{part}_coefficients"][-1]["p_value"], rel=1e-5)


@pytest.mark.parametrize("dependence", DEPENDENCE[:3], ids=str)
@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("count", "negative_binomial")])
def test_frequencies_are_repeated_rows_in_any_order_and_units(api, response, family, dependence):
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(N), COLUMNS["times"]))
    repeated = {name: values[rows] for name, values in (COLUMNS | {"x": 1e6 * X + 1e8}).items()}
    weighted = fit(api, f"{response} ~ x + z", family=family, weights="times", **dependence)
    plain = fit(api, f"{response} ~ x + z", repeated, family=family, **dependence)
    assert figures(plain) * [[1e6, 1], [1, 1]] == pytest.approx(figures(weighted), rel=1e-5)


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("count", "poisson")])
@pytest.mark.parametrize(("dependence", "tolerance"), [({}, 1e-5), ({"clusters": "firm"}, 0.05)])
def test_absorbed_effects_have_the_errors_of_their_dummies(api, response, family, dependence, tolerance):
    absorbed = fit(api, f"{response} ~ x + z", family=family, absorb=["firm", "year"], **dependence)
    dummies = fit(api, f"{response} ~ x + z + C(firm) + C(year)", family=family, **dependence)
    assert figures(absorbed)[:, 0] == pytest.approx(figures(dummies)[:, 0], rel=tolerance)
    shares = figures(absorbed)[:, 1] / figures(dummies)[:, 1]  # effects that span units enter the df by a bound
    assert ((shares > 0.5) & (shares < 1.05)).all()


def test_strata_with_effects_of_their_own_are_not_centred_again(api):
    stratified = fit(api, "y ~ x + z + C(region)", **SURVEY)
    clustered = fit(api, "y ~ x + z + C(region)", clusters="firm", sampling_weights="w")
    assert figures(stratified) == pytest.approx(figures(clustered))


def test_strata_remove_the_variance_between_them(api):
    columns = COLUMNS | {"y": 10.0 * COLUMNS["region"] + Z}
    stratified, plain = (
        fit(api, "y ~ 1", columns, **strata)["coefficients"][0] for strata in ({"strata": "region"}, {})
    )
    within = sum(own.sum() * Z[own].var(ddof=1) for own in np.arange(4)[:, None] == COLUMNS["region"]) ** 0.5 / N
    assert stratified["std_error"] == pytest.approx(within, rel=0.01)
    assert plain["std_error"] > 5 * within


def test_a_lone_rows_dummy_has_one_error_whether_or_not_effects_are_absorbed(api):
    columns = COLUMNS | {"lone": 1 * (np.arange(N) == N - 1)}
    absorbed = fit(api, "y ~ x + lone", columns, absorb=["firm"])
    expected = figures(fit(api, "y ~ x + lone + factor(firm)", columns), ["lone"])[0, 0]
    assert figures(absorbed, ["lone"])[0, 0] == pytest.approx(expected, rel=0.01)


def test_a_cox_model_has_no_error_for_one_treated_cluster(api):
    columns = COLUMNS | {"treated": 1 * (FIRM == 4)}
    other, treated = fit(api, "Surv(time, died) ~ z + treated", columns, family="cox", clusters="firm")["coefficients"]
    assert other["std_error"] > 0
    assert treated["std_error"] is None


def test_a_lone_rows_dummy_has_the_models_error(api):
    spike = fit(api, "y ~ x + spike", COLUMNS | {"spike": 1 * (np.arange(N) == 7)})["coefficients"][-1]
    assert spike["std_error"] == pytest.approx(spike["model_std_error"], rel=0.02)


@pytest.mark.parametrize("dependence", DEPENDENCE, ids=str)
@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_the_responses_units_do_not_matter(api, dependence, unit):
    scaled = fit(api, "y ~ x + z", COLUMNS | {"y": unit * COLUMNS["y"]}, **dependence)
    assert figures(scaled) / [unit, 1] == pytest.approx(figures(fit(api, "y ~ x + z", **dependence)))


def test_a_saturated_table_has_the_errors_of_its_counts(api):
    table = {"k": [10, 25], "n": [100, 100], "treated": [0, 1]}
    found = fit(api, "k ~ treated", table, family="binomial", trials="n")["coefficients"][-1]
    error = np.sqrt(1 / 10 + 1 / 90 + 1 / 25 + 1 / 75)
    assert (found["std_error"], found["upper"]) == pytest.approx((error, np.log(3) + 1.959964 * error), rel=1e-5)


def test_a_small_arm_without_events_is_not_significant(api):
    arm = 1 * (np.arange(300) < 20)
    found = fit(api, "y ~ arm", {"arm": arm, "y": (1 - arm) * (np.arange(300) % 10 == 0)})["coefficients"][-1]
    assert found["p_value"] > 0.05


@every()
def test_a_true_model_has_robust_errors_near_its_own(api, family):
    sample = drawn(family, 800)
    columns = {"x1": sample.x[:, 0], "x2": sample.x[:, 1], "y": sample.y, "extra": sample.extra}
    answer = api.post("fits", data={"columns": columns}, **sample.model)
    ratios = [row["std_error"] / row["model_std_error"] for row in answer["coefficients"]]
    assert ratios == pytest.approx([1] * len(ratios), abs=0.25)


@pytest.mark.parametrize("clusters", [[], ["store"], ["buyer"], ["item"]], ids=str)
def test_shortcuts_for_large_designs_are_close_to_the_exact_errors(kernels, monkeypatch, clusters):
    random, n = np.random.default_rng(1), 6000
    groups = {
        name: 1.0 * random.integers(count, size=n) for name, count in (("item", 40), ("store", 20), ("buyer", 1500))
    }
    x = random.normal(size=n) + random.normal(size=20)[groups["store"].astype(int)]
    source = Source(Table.of_columns(groups | {"x": x, "y": random.normal(size=n)}), clusters=clusters)
    fitted = fit_model(prepare(source, ModelSpec(formula="y ~ x + C(item)")))

    def errors_and_df():
        return covariance_of(fitted, source.rows(fitted.model.sample)).errors_and_df(fitted.coefficients(0).gradient)

    monkeypatch.setattr(jackknife, "_EXACT_WORK", 0)
    errors, df = errors_and_df()
    monkeypatch.setattr(jackknife, "_EXACT_WORK", np.inf)
    for module in (hc2, jackknife):
        monkeypatch.setattr(module, "SAMPLED_UNITS", n)
    exact_errors, exact_df = errors_and_df()
    np.testing.assert_allclose(errors, exact_errors, rtol=0.03)
    known = np.isfinite(errors)
    assert ((df / exact_df > 0.3) & (df / exact_df < 1.3))[known].all()


@pytest.mark.parametrize("options", [{}, {"clusters": ["firm"]}])
def test_the_df_of_many_units_ignore_the_order_of_the_rows(api, options):
    random, n = np.random.default_rng(0), 6000
    columns = {"x": random.lognormal(size=n), "y": random.standard_t(4, n), "firm": random.integers(2500, size=n)}
    order = random.permutation(n)
    first, second = (
        fit(api, "y ~ x", {name: values[rows] for name, values in columns.items()}, **options)["coefficients"]
        for rows in (slice(None), order)
    )
    assert [row["df"] for row in first] == pytest.approx([row["df"] for row in second])


@pytest.mark.parametrize(("firms", "years"), [(100, 7), (100, 20), (1000, 3)])
def test_a_balanced_panel_whose_leverages_are_round_numbers_ignores_order_and_units(api, firms, years):
    random, (firm, year) = np.random.default_rng(firms + years), np.divmod(np.arange(firms * years), years)
    x, z, y = random.normal(size=(3, firm.size))
    columns, found = {"x": x, "z": z, "y": y + random.normal(size=firms)[firm], "firm": firm, "year": year}, []
    a, b = ({"formula": formula, "absorb": ["year"]} for formula in ("y ~ x", "y ~ z"))
    for scale in np.linspace(1, 2, 8):
        order = random.permutation(firm.size)
        moved = {name: values[order] for name, values in (columns | {"y": scale * columns["y"]}).items()}
        rows = {"data": {"columns": moved}, "clusters": ["firm"]}
        table, verdict = api.post("fits", **rows, **a), api.post("vuong", **rows, a=a, b=b)
        found.append([table["coefficients"][0]["p_value"], verdict["centred_test"]["statistic"]])
    np.testing.assert_allclose(found, [found[0]] * len(found), rtol=1e-7)


def test_effects_that_cross_the_clusters_leak_alike_in_any_form_order_and_units(api):
    random = np.random.default_rng(3)
    worker, employer = np.repeat(np.arange(150), 2), random.integers(10, size=300)
    x, y = random.normal(size=(2, 10))[:, employer] + random.normal(size=(2, 300)) / 3
    columns, order = {"x": x, "y": y, "worker": worker, "employer": employer}, random.permutation(300)
    moved = {name: values[order] for name, values in (columns | {"y": 1e6 * y}).items()}
    absorbed, other = (
        figures(fit(api, "y ~ x", own, absorb=["worker"], clusters=["employer"]))[0, 0] for own in (columns, moved)
    )
    assert other == pytest.approx(1e6 * absorbed)
    dummies = figures(fit(api, "y ~ x + C(worker)", columns, clusters=["employer"]))[0, 0]
    assert dummies == pytest.approx(absorbed, rel=0.05)
