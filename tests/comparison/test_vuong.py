"""Vuong's tests against the formulas written out, and what they must not depend on."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from modelpick.budget import Budget
from modelpick.comparison.pair import fit_pair
from modelpick.comparison.tests.bootstrap import Bootstrap
from modelpick.data.source import Source
from modelpick.data.table import Table, group_numbers
from modelpick.fitting.definition import ModelSpec
from tests.support.reference import close_to, numbers

RANDOM = np.random.default_rng(7)
N = 240
X = RANDOM.normal(size=(N, 4))
ETA = 0.3 * X[:, 0] + 0.25 * X[:, 1]
COLUMNS = {f"x{j + 1}": X[:, j] for j in range(4)} | {
    "total": X[:, 0] + X[:, 1],
    "f": RANDOM.choice(list("abc"), N),
    "firm": np.repeat(np.arange(40), 6),
    "year": np.tile([f"y{year}" for year in range(30)], 8),
    "y": ETA + RANDOM.normal(size=N) * (1 + 0.5 * abs(X[:, 0])),
    "time": np.exp(ETA) * RANDOM.gamma(2, size=N),
    "yes": 1.0 * (RANDOM.normal(size=N) < ETA),
    "count": RANDOM.poisson(RANDOM.gamma(3, np.exp(ETA))) * (RANDOM.random(N) < 0.8),
}
DATA = {"columns": COLUMNS}
PARTS = ["log_likelihoods", "scores", "hessian"]


def model(text):
    """`formula | family | link or zero formula`."""
    formula, family, more = [*(part.strip() for part in text.split("|")), "", ""][:3]
    return {"formula": formula, "family": family or "gaussian", "zero_formula" if "~" in more else "link": more or None}


def normal_fit(*columns):
    """Row log-likelihoods, scores and Hessian in (beta, variance), by hand."""
    x = sm.add_constant(X[:, columns])
    e = sm.OLS(COLUMNS["y"], x).fit().resid
    v = e @ e / N
    hessian = np.diag(np.full(len(columns) + 2, -N / (2 * v * v)))
    hessian[:-1, :-1] = -x.T @ x / v
    scores = np.column_stack([x * (e / v)[:, None], (e * e / v - 1) / (2 * v)])
    return {"log_likelihoods": stats.norm.logpdf(e, scale=v**0.5), "scores": scores, "hessian": hessian}


def clustered_products(values, clusters):
    def one_way(labels):
        sums = np.array([values[labels == label].sum(axis=0) for label in np.unique(labels)])
        return sums.T @ sums

    if len(clusters) < 2:
        return one_way(clusters[0] if clusters else np.arange(N))
    return one_way(clusters[0]) + one_way(clusters[1]) - one_way(np.char.add(clusters[0].astype(str), clusters[1]))


@pytest.mark.parametrize("names", [[], ["firm"], ["firm", "year"]])
def test_statistics_follow_their_definitions_at_both_endpoints(api, names):
    a, b, clusters = normal_fit(0, 2), normal_fit(1), [COLUMNS[name] for name in names]
    d = a["log_likelihoods"] - b["log_likelihoods"]
    variance = clustered_products((d - d.mean())[:, None], clusters)[0, 0]
    inverse = np.zeros((7, 7))
    inverse[:4, :4], inverse[4:, 4:] = np.linalg.inv(-a["hessian"]), np.linalg.inv(b["hessian"])
    eigenvalues = np.sort(
        np.linalg.eigvals(clustered_products(np.hstack([a["scores"], b["scores"]]), clusters) @ inverse)
    )
    z, groups = d.sum() / variance**0.5, [0, 40, 30][len(names)]
    p = 2 * (stats.t.sf(abs(z) * (1 - 1 / groups) ** 0.5, groups - 1) if groups else stats.norm.sf(abs(z)))
    simulated = np.random.default_rng(0).chisquare(1, (200_000, 7)) @ eigenvalues.real**2
    by_row = list(zip(*clusters, strict=True))
    for answer in (
        api.post("vuong/log-likelihoods", a=a, b=b, relation="overlapping", clusters=clusters),
        api.post("vuong/log-likelihoods", a=a, b=b, relation="overlapping", clusters=by_row),
        api.post("vuong", data=DATA, a=model("y ~ x1 + x3"), b=model("y ~ x2"), clusters=names),
    ):
        assert (answer["log_likelihood_ratio"], answer["omega2"]) == pytest.approx((d.sum(), variance / N))
        assert (answer["z_test"]["statistic"], answer["z_test"]["p_value"]) == pytest.approx((z, p))
        assert answer["z_test"]["bic_statistic"] == pytest.approx((d.sum() - np.log(N) / 2) / variance**0.5)
        if len(names) < 2:  # a two-way covariance may be clipped
            assert answer["eigenvalues"] == pytest.approx(eigenvalues.real, abs=1e-7)
            assert answer["variance_test"]["p_value"] == pytest.approx((simulated > variance).mean(), abs=0.004)
        assert answer["method"] == "nondegenerate"


def test_text_clusters_are_numbered_alike_in_every_process():
    labels = [f"firm {code}" for code in np.random.default_rng(0).permutation(50)]
    assert group_numbers(labels * 2).tolist() == list(range(50)) * 2  # the order of summing sets the last digits


def test_shis_constant_holds_the_level_it_was_chosen_for(api):
    answer = api.post("vuong", data=DATA, a=model("y ~ x1 + x3 + x4 + f + I(x3^2) + x3:x4"), b=model("y ~ x2"))
    test, eigenvalues = answer["nondegenerate_test"], np.array(answer["eigenvalues"])
    v, z = eigenvalues / np.linalg.norm(eigenvalues), np.random.default_rng(1).normal(size=(200_000, eigenvalues.size))
    m, quadratic, squares = abs(v).argmax(), (z * z - 1) @ v / 2, z * z @ v**2
    sizes = []
    for s in np.arange(0, 5, 0.25):
        variance = s * s + 2 * s * v[m] * z[:, m] + squares
        sizes.append(np.mean(abs(s * z[:, m] + quadratic) > test["critical_value"] * np.sqrt(variance + test["c"])))
    assert max(sizes) == pytest.approx(0.05, abs=0.006)
    spread = N * answer["omega2"] + test["c"] * eigenvalues @ eigenvalues
    shis_own = (answer["log_likelihood_ratio"] - eigenvalues.sum() / 2) / spread**0.5
    assert test["statistic"] == pytest.approx(shis_own, rel=0.06)  # ten parameters absorb little of 240 rows


def test_shis_p_value_is_the_level_at_which_the_verdict_turns(api):
    pair = {"data": DATA, "a": model("time ~ x1 | gamma"), "b": model("time ~ x1 | lognormal")}
    p = api.post("vuong", **pair)["p_value"]
    for alpha, rejects in ((1.05 * p, True), (0.95 * p, False)):
        answer = api.post("vuong", alpha=alpha, **pair)
        test = answer["nondegenerate_test"]
        assert (answer["verdict"] == "a") == (abs(test["statistic"]) > test["critical_value"]) == rejects


PAIRS = [
    ("y ~ x1 + x2", "y ~ total", "nested", False),
    ("y ~ x1 + x2", "y ~ total + x2", "equivalent", False),
    ("y ~ x1 + x3", "y ~ x2 + x3", "overlapping", False),
    ("y ~ x1 + x2", "y ~ x1 + offset(x2)", "nested", False),
    ("y ~ x1", "y ~ x1 + offset(x2)", "non_nested", False),
    ("y ~ f", "y ~ 0 + f", "equivalent", False),
    ("log(time) ~ x1", "time ~ x1 | lognormal", "equivalent", False),
    ("log(time) ~ x1 + x2", "time ~ x1 | lognormal", "nested", False),
    ("log(time) ~ x1", "time ~ x1", "non_nested", False),
    ("time ~ x1 | gamma", "time ~ x1 | exponential", "nested", False),
    ("time ~ x1 | weibull", "time ~ x1 + x2 | exponential", "overlapping", False),
    ("time ~ x1 | weibull", "time ~ x1 | gamma", "overlapping", False),
    ("yes ~ x1 | binomial | probit", "yes ~ x1 | binomial", "non_nested", False),
    ("yes ~ x1 | binomial | probit", "yes ~ 1 | binomial", "nested", False),
    ("yes ~ f | binomial | probit", "yes ~ f | binomial", "equivalent", False),
    ("count ~ x1 | negative_binomial", "count ~ x1 | poisson", "nested", True),
    ("count ~ x1 | negative_binomial", "count ~ x1 | poisson_lognormal", "overlapping", False),
    ("count ~ x1 | zero_inflated_poisson", "count ~ x1 | poisson", "nested", True),
    ("count ~ x1 | zero_inflated_poisson | ~ x2", "count ~ x1 | poisson", "nested", True),
    ("count ~ x1 | zero_inflated_negative_binomial", "count ~ x1 | poisson", "nested", True),
    ("count ~ x1 | zero_inflated_poisson | ~ x2", "count ~ x1 | zero_inflated_poisson", "nested", False),
    ("count ~ x1 | hurdle_negative_binomial", "count ~ x1 | hurdle_poisson", "nested", True),
    ("count ~ f | hurdle_poisson | ~ f", "count ~ f | poisson", "nested", False),
    ("count ~ x1 | hurdle_poisson | ~ x1", "count ~ x1 | poisson", "overlapping", False),
]


def verdicts_and_sizes(answer, swapped=False):
    names = {"a": "b", "b": "a"} if swapped else {}
    leaves = numbers({key: answer[key] for key in answer if key.endswith("_test") or key in ("omega2", "p_value", "n")})
    sizes = {path: abs(value or 0) for path, value in leaves.items() if "better" not in path}
    return sizes | {key: names.get(answer[key], answer[key]) for key in ("verdict", "classical_verdict", "method")}


@pytest.mark.parametrize(("a", "b", "relation", "boundary"), PAIRS)
def test_relation_and_invariance_to_swapping_units_order_and_weights(api, a, b, relation, boundary):
    weights = np.random.default_rng(0).integers(1, 3, N)
    answer = api.post("vuong", data={"columns": COLUMNS | {"w": weights}}, weights="w", a=model(a), b=model(b))
    assert (answer["relation"], answer["boundary"]) == (relation, boundary)
    assert (answer["z_test"] is None) == (relation in ("nested", "equivalent"))
    assert (answer["method"] == "coinciding_fits") == (relation == "equivalent")
    rows = np.random.default_rng(1).permutation(np.repeat(np.arange(N), weights))
    columns = {name: values[rows] for name, values in COLUMNS.items()}
    columns |= {"x3": 1e8 * columns["x3"] + 1e11, "time": columns["time"] * 1e-6}
    swapped = api.post("vuong", data={"columns": columns}, a=model(b), b=model(a))
    assert verdicts_and_sizes(swapped, True) == close_to(verdicts_and_sizes(answer), rel=1e-4, abs=1e-7)
    assert swapped["log_likelihood_ratio"] == pytest.approx(-answer["log_likelihood_ratio"], abs=1e-7)


@pytest.mark.parametrize("pair", [PAIRS[index] for index in (0, 2, 8, 9, 12, 15, 16)])
def test_fits_sent_on_as_vectors_give_the_same_comparison(api, pair):
    a, b, relation, boundary = pair
    fits = [api.post("fits", data=DATA, include=PARTS, **model(text)) for text in (a, b)]
    families = [model(text).get("family") for text in (a, b)]
    first, second = ({key: fit[key] for key in (*PARTS, "n_parameters")} for fit in fits)
    sent_on = api.post("vuong/log-likelihoods", a=first, b=second, relation=relation, boundary=boundary)
    direct = api.post("vuong", data=DATA, a=model(a), b=model(b))
    if direct["lr_test"]:
        direct["lr_test"]["f_p_value"] = None  # vectors do not say whether their models are linear
    for own in ("eigenvalues", "z_test", "variance_test", "lr_test"):
        assert numbers(sent_on[own]) == close_to(numbers(direct[own]), rel=1e-5, abs=1e-6)
    for own in ("classical_verdict", "method"):
        assert sent_on[own] == direct[own]
    # Only fits can be simulated, to find the tails in which two families differ. That may withhold a close verdict.
    withheld = direct["method"] == "nondegenerate" and sent_on["p_value"] < 0.05 < direct["p_value"]
    assert direct["verdict"] == ("undecided" if withheld and families[0] != families[1] else sent_on["verdict"])
    # Vectors do not show the rows' leverages, which are small here.
    assert sent_on["log10_p_value"] == pytest.approx(direct["log10_p_value"], rel=0.2)


def test_nested_and_boundary_p_values(api):
    answer = api.post("vuong", data=DATA, a=model("y ~ x1"), b=model("y ~ x1 + x2 + x3"))
    small, large = (sm.OLS(COLUMNS["y"], sm.add_constant(X[:, :count])).fit() for count in (1, 3))
    assert answer["lr_test"]["f_p_value"] == pytest.approx(large.compare_f_test(small)[1])
    assert answer["lr_test"]["classical_p_value"] == pytest.approx(large.compare_lr_test(small)[1])
    assert answer["p_value"] == answer["robust_lr_test"]["p_value"]
    test = api.post("vuong", data=DATA, a=model(PAIRS[15][0]), b=model(PAIRS[15][1]))["lr_test"]
    assert test["p_value"] == pytest.approx(stats.chi2.sf(test["statistic"], 1) / 2, rel=1e-9, abs=0)


def test_one_wild_row_does_not_hide_a_clear_nested_result(api):
    times = np.append(np.random.default_rng(0).weibull(4, 500), 3)
    answer = api.post(
        "vuong", data={"columns": {"t": times}}, a=model("t ~ 1 | weibull"), b=model("t ~ 1 | exponential")
    )
    assert answer["p_value"] < 1e-5


def test_overlapping_pair_as_two_nested_pairs(api):
    a, b, common = model("y ~ x1 + x3"), model("y ~ x2 + x3"), model("y ~ x3")
    answer = api.post("vuong", data=DATA, a=a, b=b, assume_correct_model=True)
    for side, larger in (("a_test", a), ("b_test", b)):
        assert answer["common_submodel"][side] == pytest.approx(
            api.post("vuong", data=DATA, a=larger, b=common)["lr_test"]
        )
    draws = np.random.default_rng(0).chisquare(1, (200_000, 8)) @ answer["eigenvalues"]
    above = np.mean(draws > 2 * answer["log_likelihood_ratio"])
    assert (answer["method"], answer["p_value"]) == ("remark_2", pytest.approx(2 * min(above, 1 - above), abs=0.006))


def test_information_matrix_test_holds_its_level_and_has_power(api):
    random, rejections = np.random.default_rng(0), []
    for _ in range(150):
        x = random.normal(size=(300, 2))
        y = random.poisson(np.exp(0.5 + 0.5 * x[:, 0]))
        a, b = model("y ~ x1 + x2 | poisson"), model("y ~ x2 | poisson")  # leaving out x1 overdisperses
        parts = api.post("vuong", data={"x": x, "y": y}, a=a, b=b)["specification"]
        rejections.append([part["information_matrix_test"]["p_value"] < 0.05 for part in parts])
        assert not parts[0]["embeds_normal_linear_model"]
    correct, misspecified = np.mean(rejections, axis=0)
    assert correct < 0.1
    assert misspecified > 0.8


@pytest.mark.parametrize(
    ("a", "b", "cause"),
    [
        (model("count ~ x1 | poisson"), model("count ~ x1"), "mass"),
        (model("y ~ x1"), model("time ~ x1"), "responses"),
        (model("time ~ x1 | weibull") | {"event": "yes"}, model("time ~ x1 | gamma"), "censoring"),
        (model("y ~ x1"), model("y ~ x9"), "Model 'b'"),
    ],
)
def test_models_that_cannot_be_compared(api, a, b, cause):
    assert cause in api.refusal("vuong", data=DATA, a=a, b=b)


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        (lambda fit: {"hessian": -fit["hessian"]}, "negative definite"),
        (lambda fit: {"hessian": fit["hessian"] / N}, "mean over rows"),
        (lambda fit: {"scores": fit["scores"].T}, "one row per observation"),
        (lambda fit: {"scores": fit["scores"] + 0.5}, "add up to zero"),
        (lambda fit: {"n_parameters": 5}, "dispersion"),
        (lambda fit: {"hessian": None}, "both"),
        (lambda fit: {"log_likelihoods": [True, *fit["log_likelihoods"][1:]]}, "log_likelihoods.0"),
        (lambda fit: {"log_likelihoods": [*fit["log_likelihoods"][1:], np.nan]}, "log_likelihoods.239"),
        (lambda fit: {"log_likelihoods": np.round(normal_fit(1)["log_likelihoods"] + 0.9189, 4)}, "constant"),
    ],
)
def test_slips_in_vectors_are_named(api, slip, cause):
    a = normal_fit(0, 2)
    assert cause in api.refusal("vuong/log-likelihoods", a=a | slip(a), b=normal_fit(1), relation="overlapping")


def test_without_derivatives_the_assumption_is_stated(api):
    a, b = (
        {"log_likelihoods": fit["log_likelihoods"], "n_parameters": len(fit["hessian"])}
        for fit in (normal_fit(0, 1, 2), normal_fit(3))
    )
    answer = api.post("vuong/log-likelihoods", a=a, b=b, relation="overlapping")
    variance = N * answer["omega2"]
    bias, restored = N / 2 * np.log((N - 3) / (N - 5)), variance * N / (N - 1) * N / (N - 5) + 1
    assert answer["centred_test"]["statistic"] == pytest.approx((answer["log_likelihood_ratio"] - bias) / restored**0.5)
    assert answer["variance_test"]["p_value"] == pytest.approx(stats.chi2.sf(variance, 8))
    assert (answer["method"], answer["warnings"][0]["code"]) == ("centred", "information_equality_assumed")
    assert (
        api.post("vuong/log-likelihoods", a=a, b=b, relation="overlapping", method="classical")["method"] == "two_step"
    )


def vectors(**more):
    first, second = (normal_fit(column)["log_likelihoods"] for column in (0, 1))
    return {"a": {"log_likelihoods": first, **more}, "b": {"log_likelihoods": second, **more}}, first - second


def test_held_out_rows_get_the_paired_t_test(api):
    pair, differences = vectors()
    pair["a"]["n_parameters"] = 10**6
    answer = api.post("vuong/log-likelihoods", held_out=True, **pair)
    assert (answer["method"], answer["warnings"]) == ("paired_t", [])
    assert answer["centred_test"]["statistic"] == pytest.approx(stats.ttest_1samp(differences, 0).statistic)
    assert "relate" in api.refusal("vuong/log-likelihoods", **vectors()[0])


def test_serial_variance_is_newey_and_wests(api):
    pair, differences = vectors()
    fit = sm.OLS(differences, np.ones(N)).fit(cov_type="HAC", cov_kwds={"maxlags": 4})
    for answer in (
        api.post("vuong/log-likelihoods", relation="non_nested", serial=True, lags=4, **pair),
        api.post("vuong", data=DATA, a=model("y ~ x1"), b=model("y ~ x2"), serial=True, lags=4),
    ):
        assert (answer["lags"], answer["z_test"]["statistic"]) == (4, pytest.approx(fit.tvalues[0]))
    assert "serial" in api.refusal("vuong/log-likelihoods", relation="non_nested", lags=4, **pair)


def test_dependent_rows_are_pointed_out_unless_allowed_for(api):
    x1, x2, errors = (np.convolve(X[:, j], np.ones(8))[:N] for j in range(3))
    pair = {
        "data": {"columns": {"y": x1 + x2 + errors, "x1": x1, "x2": x2}},
        "a": model("y ~ x1"),
        "b": model("y ~ x2"),
    }
    assert [warning["code"] for warning in api.post("vuong", **pair)["warnings"]] == ["serial_dependence"]
    answer = api.post("vuong", serial=True, **pair)
    assert (answer["warnings"], answer["lags"] > 7) == ([], True)


def test_shared_parameters_do_not_hide_a_clear_winner(api):
    a, b = (normal_fit(*columns)["log_likelihoods"] for columns in ((0,), (3,)))
    pair = {"a": {"log_likelihoods": a + 0.1, "n_parameters": 60}, "b": {"log_likelihoods": b, "n_parameters": 60}}
    answer = api.post("vuong/log-likelihoods", relation="unknown", **pair)
    assert (answer["verdict"], answer["p_value"]) == ("a", answer["centred_test"]["p_value"])
    classical = api.post("vuong/log-likelihoods", relation="unknown", method="classical", **pair)
    assert (classical["method"], classical["p_value"]) == ("variance_test", classical["variance_test"]["p_value"])
    assert "variance test" in classical["summary"]


def test_a_boundary_with_further_parameters_needs_the_table(api):
    a, b = normal_fit(0, 1, 2), normal_fit(0)
    assert "bootstrap" in api.refusal("vuong/log-likelihoods", a=a, b=b, relation="nested", boundary=True)


def test_summary_names_an_unnamed_model_by_formula_and_family(api):
    answer = api.post("vuong", data=DATA, a=model("time ~ x1 | gamma"), b=model("time ~ 1 | gamma") | {"name": "flat"})
    assert answer["summary"].startswith("The data favour model a ('time ~ x1', gamma) over flat at the 5% level")


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [("y ~ C(firm)", {}, "many parameters"), ("y ~ x1", {"sampling_weights": "time"}, "sampling weights")],
)
def test_a_missing_information_matrix_test_has_a_reason(api, formula, options, cause):
    part = api.post("vuong", data=DATA, a=model(formula), b=model("y ~ x2"), **options)["specification"][0]
    assert (part["information_matrix_test"], cause in part["untested_because"]) == (None, True)


def test_the_bootstrap_does_not_depend_on_the_cores(kernels, monkeypatch):
    specs = (
        ModelSpec(formula="count ~ x1", family="zero_inflated_poisson", zero_formula="~ x2"),
        ModelSpec(formula="count ~ x1", family="poisson"),
    )
    fits = fit_pair(Source(Table.of_columns({name: 1.0 * COLUMNS[name] for name in ("count", "x1", "x2")})), *specs)[0]
    alone = Bootstrap(*fits, 3).log_p(1.5, 0.05)
    monkeypatch.setattr(Budget, "cores", 5)
    assert Bootstrap(*fits, 3).log_p(1.5, 0.05) == alone < 0


def test_a_model_without_parameters_can_be_compared(api):
    answer = api.post("vuong", data=DATA, a=model("time ~ x1 | lognormal"), b=model("time ~ 0 | exponential"))
    assert (answer["verdict"], answer["models"][1]["n_parameters"]) == ("a", 0)


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
@pytest.mark.parametrize("swapped", [False, True])
def test_levels_can_be_compared_with_counts(api, family, swapped):
    data = {"columns": {"k": 1 + COLUMNS["count"].clip(max=2), "x1": COLUMNS["x1"]}}
    a, b = [model(f"k ~ x1 | {family}"), model("k ~ x1 | poisson")][:: -1 if swapped else 1]
    assert api.post("vuong", data=data, a=a, b=b)["verdict"] == "ab"[swapped]


def test_a_table_sorted_by_a_real_regressor_is_not_taken_for_a_time_series(api):
    x = np.repeat([0, 1, 2], 80)
    answer = api.post("vuong", data={"columns": {"x": x, "y": 4 * x + X[:, 0]}}, a=model("y ~ x"), b=model("y ~ 1"))
    assert (answer["verdict"], answer["warnings"]) == ("a", [])
