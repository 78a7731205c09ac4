"""Mixed models' likelihoods, estimates and refusals, against dense algebra, closed forms and their invariances."""

import numpy as np
import pytest
from scipy import special, stats

from tests.support.mixed_reference import RANDOM_PARTS, Dense, awkward_sample
from tests.support.mixed_samples import column, deviations, fit, grouped, with_an_empty_group


@pytest.mark.parametrize("random_part", RANDOM_PARTS)
def test_normal_fits_reach_the_dense_likelihoods_highest_peaks(api, random_part):
    random = np.random.default_rng(len(random_part))
    dense = awkward_sample(random, random_part)
    answer = fit(api, dense.columns, **dense.request)
    assert answer["n_parameters"] == 4 + dense.size
    assert answer["log_likelihood"] == pytest.approx(dense.highest(random, 4), abs=1e-5)
    assert answer["reml_criterion"] == pytest.approx(-2 * dense.highest(random, 3, restricted=True), abs=1e-5)


def test_further_starts_suit_a_covariance_whose_variances_tie(api):
    dense = awkward_sample(np.random.default_rng([1, 36]), "(x + w | g)")
    answer = api.post("fits", data={"columns": dense.columns}, **dense.request)
    assert answer["log_likelihood"] > dense.highest(np.random.default_rng(0), 3) - 1e-4


def test_a_higher_peak_than_the_nearest_is_found(api):
    random = np.random.default_rng([51, 6])
    dense = awkward_sample(random, "(x || g)")  # its two peaks are 3.3 apart
    assert fit(api, dense.columns, **dense.request)["log_likelihood"] == pytest.approx(
        dense.highest(random, 5), abs=1e-5
    )


@pytest.mark.parametrize(
    ("family", "random_part", "laplace"),
    [
        ("binomial", "(1 | g)", False),
        ("poisson", "(0 + x | g)", False),
        ("negative_binomial", "(1 | g)", False),
        ("zero_inflated_poisson", "(1 | g)", False),
        ("gamma", "(1 | g)", True),
        ("poisson", "(x | g)", True),
        ("negative_binomial", "(1 | g/h)", True),
        ("gamma", "(1 | g) + (1 | h)", True),
    ],
)
def test_other_families_reach_the_dense_likelihoods_highest_peak(api, family, random_part, laplace):
    random = np.random.default_rng(len(family + random_part))
    dense = awkward_sample(random, random_part, family, laplace)
    assert fit(api, dense.columns, **dense.request)["log_likelihood"] == pytest.approx(
        dense.highest(random, 2), abs=1e-4
    )


@pytest.mark.parametrize(("random_part", "laplace"), [("(1 | g)", False), ("(1 | g)", True), ("(x || g)", True)])
def test_errors_come_from_the_hessian_of_the_dense_likelihood(api, random_part, laplace):
    dense = Dense(grouped(family="poisson"), random_part, "poisson", laplace)
    answer = fit(api, dense.columns, **dense.request)
    theta = np.concatenate([column(answer, "estimate"), deviations(answer)])
    steps = 1e-3 * np.eye(theta.size)

    def value(at):
        return dense.generalised(np.insert(at, 3, 0))

    hessian = [
        [value(theta + a + b) - value(theta + a - b) - value(theta - a + b) + value(theta - a - b) for a in steps]
        for b in steps
    ]
    assert column(answer, "std_error") == pytest.approx(
        np.linalg.inv(hessian / -np.array(4e-6)).diagonal()[:3] ** 0.5, 2e-3
    )


def test_a_balanced_design_gives_the_analysis_of_variance(api):
    data = grouped()
    answer, means = fit(api, data, "y ~ w + (1 | g)"), data["y"].reshape(12, 8).mean(axis=1)
    between, within = stats.linregress(data["w"][::8], means), data["y"].reshape(12, 8).var(axis=1, ddof=1).mean()
    slope = answer["coefficients"][1]
    expected = between.slope, between.stderr, between.pvalue, 10
    assert [slope[field] for field in ("estimate", "std_error", "p_value", "df")] == pytest.approx(expected, 2e-3)
    assert answer["ancillary"][0]["value"] ** 2 == pytest.approx(within, 1e-4)
    residuals = means - between.intercept - between.slope * data["w"][::8]
    assert deviations(answer)[0] ** 2 == pytest.approx(residuals @ residuals / 10 - within / 8, 1e-4)


def test_large_counts_test_a_groups_regressor_as_a_regression_of_the_groups_does(api):
    random = np.random.default_rng(3)
    g, w, effects = np.arange(80) // 10, random.normal(size=8), random.normal(size=8)
    answer = fit(
        api, {"y": random.poisson(np.exp(12 + effects[g])), "w": w[g], "g": g}, "y ~ w + (1 | g)", family="poisson"
    )
    slope, between = answer["coefficients"][1], stats.linregress(w, effects)
    assert slope["upper"] - slope["estimate"] == pytest.approx(stats.t.ppf(0.975, 6) * between.stderr, 5e-3)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("random_part", ["(1 | g)", "(x | g) + (1 | h)"])
def test_units_offsets_labels_and_the_order_of_rows_change_nothing(api, family, random_part):
    data, formula = grouped(1, family=family), f"y ~ x + w + {random_part}"
    order, normal = np.random.default_rng(0).permutation(96), family == "gaussian"
    moved = data | {
        "x": 1.7e9 + 86400 * data["x"],
        "w": 1e-9 * data["w"],
        "g": np.char.add("site ", (-data["g"]).astype(str)),
    }
    moved["y"] = 1e8 + 100 * data["y"] if normal else data["y"]
    first = fit(api, data, formula, family=family)
    second = fit(api, {name: values[order] for name, values in moved.items()}, formula, family=family)
    assert second["log_likelihood"] + normal * 96 * np.log(100) == pytest.approx(first["log_likelihood"], abs=1e-6)
    for field in ("statistic", "df"):
        assert column(second, field)[1:] == pytest.approx(column(first, field)[1:], 2e-3)


@pytest.mark.parametrize("family", ["gaussian", "gamma"])
@pytest.mark.parametrize("random_part", ["(1 | g)", "(1 | g/h)"])
def test_frequency_weights_repeat_rows(api, family, random_part):
    data, counts, formula = grouped(family=family), 1 + np.arange(96) % 3, f"y ~ x + {random_part}"
    weighted = fit(api, data | {"n": counts}, formula, family=family, weights="n")
    repeated = fit(api, {name: values.repeat(counts) for name, values in data.items()}, formula, family=family)
    for field in ("log_likelihood", "reml_criterion", "r2_marginal", "r2_conditional"):
        assert (weighted[field] or 0) == pytest.approx(repeated[field] or 0, 1e-5)
    assert weighted["criteria"]["tic"] == pytest.approx(repeated["criteria"]["tic"], 1e-5)
    for field in ("estimate", "std_error", "df"):
        assert column(weighted, field) == pytest.approx(column(repeated, field), 1e-3)


def test_precision_weights_divide_the_rows_own_variance(api):
    data = grouped() | {"p": np.random.default_rng(0).uniform(1, 30, 96)}
    answer = fit(api, data, "y ~ x + (1 | g)", precision_weights="p", reml=False)
    covariance = np.diag(answer["ancillary"][0]["value"] ** 2 / data["p"])
    covariance += deviations(answer) ** 2 * np.equal.outer(data["g"], data["g"])
    x = np.column_stack([np.ones(96), data["x"]])
    assert answer["log_likelihood"] == pytest.approx(
        stats.multivariate_normal.logpdf(data["y"], x @ column(answer, "estimate"), covariance)
    )
    assert column(answer, "std_error") ** 2 == pytest.approx(
        np.linalg.inv(x.T @ np.linalg.solve(covariance, x)).diagonal()
    )


def test_one_group_with_all_the_counts_is_integrated_accurately(api):
    data = grouped(family="poisson")
    dense = Dense(data | {"y": data["y"] * (data["g"] == 3)}, "(1 | g)", "poisson")
    answer = fit(api, dense.columns, "y ~ x + (1 | g)", family="poisson")
    theta = np.concatenate([column(answer, "estimate"), [0, 0], deviations(answer)])
    assert theta[-1] > 5
    assert answer["log_likelihood"] == pytest.approx(dense.generalised(theta), abs=1e-4)


def test_the_second_mode_of_a_group_of_zeros_is_integrated(api):
    dense = Dense(with_an_empty_group(2), "(1 | g)", "zero_inflated_poisson")
    answer = api.post("fits", data={"columns": dense.columns}, **dense.request)
    theta = np.array([*column(answer, "estimate"), answer["zero_coefficients"][0]["estimate"], *deviations(answer)])
    assert answer["log_likelihood"] == pytest.approx(dense.generalised(theta), abs=1e-4)


def test_a_slope_beside_a_huge_intercept_is_estimated_as_beside_a_large_one(api):
    large, huge = (fit(api, grouped(deviation=ratio), "y ~ x + (x | g)") for ratio in (1e3, 1e5))
    assert deviations(huge) == pytest.approx(deviations(large) * [100, 1], 2e-3)


def test_variances_that_cannot_be_told_apart_are_pointed_out(api):
    data = grouped()
    answer = fit(api, data | {"arm": data["g"] % 2}, "y ~ x + (arm | g)")
    assert [notice["code"] for notice in answer["warnings"]] == ["unidentified_variances"]


@pytest.mark.parametrize("ratio", [1e3, 1e6, 1e8])
def test_groups_may_differ_far_more_than_rows(api, ratio):
    data = grouped(deviation=ratio)
    answer, with_dummies = (fit(api, data, f"y ~ x + {own}", covariance="model") for own in ("(1 | g)", "C(g)"))
    for field in ("estimate", "std_error"):
        assert column(answer, field)[1] == pytest.approx(column(with_dummies, field)[1], 1e-4)
    assert deviations(answer) == pytest.approx(data["y"][::8].std(ddof=1), 1e-3)


@pytest.mark.parametrize("random_part", ["(1 | g)", "(x | g)", "(1 | g/h)", "(1 | g) + (1 | h)"])
def test_a_huge_variance_leaves_the_rest_as_a_large_one_does(api, random_part):
    large, huge = (fit(api, grouped(deviation=own), f"y ~ x + w + {random_part}") for own in (1e4, 1e8))
    assert deviations(huge) / deviations(large) == pytest.approx([1e4] + [1] * (deviations(huge).size - 1), 2e-3)
    assert column(huge, "std_error") / column(large, "std_error") == pytest.approx([1e4, 1, 1e4], 2e-3)
    assert column(huge, "df") == pytest.approx(column(large, "df"), 2e-3)
    if large["criteria"]["tic"]:
        penalties = [own["criteria"]["tic"] + 2 * own["log_likelihood"] for own in (large, huge)]
        assert penalties[1] == pytest.approx(penalties[0], 2e-3)


def test_two_huge_variances_are_refused_since_rounding_would_decide(api):
    data = grouped(deviation=1e6)
    data["y"] += 1e6 * np.sin(4 * data["g"] + data["h"])
    assert "rounding" in api.refusal("fits", data={"columns": data}, formula="y ~ x + (1 | g/h)")


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_identical_groups_give_a_variance_of_zero(api, family):
    data = {"y": np.tile([1.0, 4, 2, 7], 6), "g": np.arange(24) // 4}
    answer, plain = (fit(api, data, formula, family=family) for formula in ("y ~ (1 | g)", "y ~ 1"))
    assert answer["boundary"] and deviations(answer) == 0
    assert column(answer, "df") < 5.1
    assert answer["log_likelihood"] == pytest.approx(plain["log_likelihood"], abs=1e-7)


def test_counts_without_overdispersion_end_in_the_poisson(api):
    random, g = np.random.default_rng(0), np.arange(100) // 10
    data = {"y": random.binomial(8, special.expit(random.normal(size=10))[g]), "g": g}
    poisson, larger = (fit(api, data, "y ~ (1 | g)", family=family) for family in ("poisson", "negative_binomial"))
    assert larger["boundary"] and larger["ancillary"][0]["value"] == 0
    assert larger["log_likelihood"] == pytest.approx(poisson["log_likelihood"], abs=1e-6)


def test_overdispersion_within_groups_is_pointed_out_until_rows_have_their_own_effect(api):
    random, g = np.random.default_rng(0), np.arange(200) // 10
    means = np.exp(2 + random.normal(size=20)[g])
    data = {
        "even": random.poisson(means),
        "uneven": random.poisson(random.gamma(3, means)),
        "g": g,
        "row": np.arange(200),
    }
    formulas = "even ~ (1 | g)", "uneven ~ (1 | g)", "uneven ~ (1 | g) + (1 | row)"
    codes = [[notice["code"] for notice in fit(api, data, own, family="poisson")["warnings"]] for own in formulas]
    assert codes == [[], ["overdispersion"], []]


def test_no_coefficient_has_more_degrees_of_freedom_than_the_rows_leave(api):
    answer = fit(api, grouped(family="poisson"), "y ~ x + w + (1 | g)", family="poisson")
    assert column(answer, "df")[1] == 93 and column(answer, "df")[2] < 10


def test_units_of_many_sizes_give_the_dense_likelihood(api):
    """Sites with 2 to 14 raters, who are crossed with the subjects of their site."""
    random = np.random.default_rng(0)
    site = np.repeat(np.arange(5), 40)
    g, h = 20 * site + np.arange(200) % 20, 20 * site + random.integers(np.array([2, 2, 5, 12, 14])[site])
    x, w = random.normal(size=(2, 200))
    y = random.normal(size=100)[g] + random.normal(size=100)[h] + random.normal(size=200)
    dense = Dense({"y": y, "x": x, "w": w, "g": g, "h": h}, "(1 | g) + (1 | h)")
    assert fit(api, dense.columns, **dense.request)["log_likelihood"] == pytest.approx(
        dense.highest(random, 1), abs=1e-5
    )


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("y ~ x + (1 | same)", {}, "'same' has one level"),
        ("y ~ x + (1 | row)", {}, "'row' has a level for each row"),
        ("yes ~ x + (1 | row)", {"family": "binomial"}, "'row' has a level for each row"),
        ("y ~ x + (x | pair)", {}, "96 effects for 96 rows"),
        ("y ~ x + (1 | g) + (x | g)", {}, "two variances"),
        ("y ~ x + (same | g)", {}, "constant or sums of the others: 'same'"),
        ("y ~ x + (C(pair) | g)", {}, "the limit is 20"),
        ("w ~ x + (1 | g)", {}, "no residual variance"),
        ("y ~ double + (1 | h)", {}, "perfect fit"),
        ("odd ~ x + (1 | g)", {"family": "binomial"}, "runs off"),
        ("yes ~ y + (1 | g)", {"family": "binomial"}, "separation"),
        ("y ~ x + (1 | g)", {"family": "student_t"}, "student_t family takes no random terms"),
        ("y ~ x + (1 | g)", {"censored_below": 0}, "censored_below"),
        ("row ~ x + (1 | h)", {"rounded": True}, "takes no rounded"),
        ("size ~ x + (1 | g)", {"family": "gamma"}, "no residual variance"),
        ("y ~ x + (1 | g)", {"dispersion_formula": "~ x"}, "dispersion_formula"),
        ("y ~ x + (1 | g)", {"sampling_weights": "same"}, "sampling_weights"),
        ("yes ~ x + (1 | g)", {"family": "binomial", "reml": True}, "reml"),
        ("yes ~ x + (x | g)", {"family": "binomial", "quadrature_points": 7}, "one effect"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_cause(api, formula, options, cause):
    data = grouped() | {"same": np.ones(96), "row": np.arange(96), "pair": np.arange(96) // 2}
    data |= {"yes": 1 * (data["y"] > 0), "size": np.exp(data["w"]), "odd": data["g"] % 2, "double": 2 * data["y"]}
    assert cause in api.refusal("fits", data={"columns": data}, formula=formula, **options)


def test_too_many_crossed_levels_are_refused(api):
    random = np.random.default_rng(0)
    data = {"y": random.normal(size=30_000), "a": random.integers(6000, size=30_000), "b": np.arange(30_000) % 5000}
    assert "4000 linked effects" in api.refusal("fits", data={"columns": data}, formula="y ~ (1 | a) + (1 | b)")
