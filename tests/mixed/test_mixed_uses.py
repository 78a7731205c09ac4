"""Mixed models in predictions, searches, comparisons and cross-validation."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import integrate, special, stats

from tests.support.mixed_samples import column, deviations, fit, grouped


def normal_covariance(answer, first, second):
    """Between the effects at two sets of rows, under (1 | g) + (1 | h)."""
    return sum(
        own**2 * np.equal.outer(first[name], second[name]) for own, name in zip(deviations(answer), "gh", strict=True)
    )


def test_normal_predictions_are_the_best_linear_unbiased_ones(api):
    data = {name: values[5:] for name, values in grouped().items()}
    new = {"x": np.array([0.0, 1, 2, -1]), "g": np.array([0, 3, 99, 99]), "h": np.array([0, 9, 2, 9])}
    answer = fit(api, data, "y ~ x + (1 | g) + (1 | h)", new_data={"columns": new})
    x, at = (np.column_stack([own["x"] ** 0, own["x"]]) for own in (data, new))
    inverse = np.linalg.inv(normal_covariance(answer, data, data) + answer["ancillary"][0]["value"] ** 2 * np.eye(91))
    cross, estimates, predictions = (
        normal_covariance(answer, new, data),
        column(answer, "estimate"),
        answer["predictions"],
    )
    assert predictions["mean"] == pytest.approx(at @ estimates + cross @ inverse @ (data["y"] - x @ estimates))
    # Henderson's error of prediction, to which a new group adds nothing, since its mean is the population's.
    left = at - cross @ inverse @ x
    variances = (left @ np.linalg.inv(x.T @ inverse @ x) @ left.T - cross @ inverse @ cross.T).diagonal()
    variances = variances + np.array([[1, 1], [1, 0], [0, 1], [0, 0]]) @ deviations(answer) ** 2
    critical = np.subtract(predictions["mean_upper"], predictions["mean"]) / np.sqrt(variances)
    assert (critical > 1.96).all() and (critical < stats.t.ppf(0.975, 3)).all()
    assert (np.subtract(predictions["upper"], predictions["mean_upper"]) > 0.5).all()


def test_the_mean_at_a_new_or_absent_group_is_averaged_over_the_effects(api):
    data = grouped(family="binomial", deviation=2)
    answers = [
        fit(api, data, "y ~ x + (1 | g)", family="binomial", new_data={"columns": {"x": [1.5], **group}})
        for group in ({}, {"g": [99]}, {"g": [None]})
    ]
    eta, (deviation,) = column(answers[0], "estimate") @ [1, 1.5], deviations(answers[0])
    mean = integrate.quad(lambda u: special.expit(eta + deviation * u) * stats.norm.pdf(u), -9, 9)[0]
    for predictions in (answer["predictions"] for answer in answers):
        assert predictions["linear_predictor"] + predictions["mean"] == pytest.approx([eta, mean])
        assert predictions["mean_lower"][0] < mean - 0.05 < mean + 0.02 < predictions["mean_upper"][0]


@pytest.mark.parametrize(
    ("family", "random_part"), [("gaussian", "(x | g)"), ("poisson", "(1 | g)"), ("gamma", "(1 | g) + (1 | h)")]
)
def test_a_search_scores_each_subset_as_its_own_fit_by_maximum_likelihood(api, family, random_part):
    data = grouped(2, family=family)
    found = api.post("subsets", data={"columns": data}, formula=f"y ~ x + w + {random_part}", family=family)
    assert len(found["models"]) == 4
    for model in found["models"]:
        alone = fit(api, data, " + ".join(["y ~ 1", *model["terms"], random_part]), family=family)
        assert model["n_parameters"] == alone["n_parameters"]
        assert model["log_likelihood"] == pytest.approx(alone["log_likelihood"], abs=1e-4)


def test_the_bootstrap_of_a_search_equals_a_loop_over_statsmodels(api):
    data, random = grouped(5, deviation=1.5), np.random.default_rng(3)
    y, design, copies = data["y"], np.column_stack([np.ones(96), data["x"], data["w"]]), np.arange(96) // 8
    held, errors = [], []
    for _ in range(6):
        rows = (8 * random.integers(12, size=12)[:, None] + np.arange(8)).ravel()
        fits = {
            columns: sm.MixedLM(y[rows], design[rows][:, columns], copies).fit(reml=False, method="powell")
            for columns in [(0,), (0, 1), (0, 2), (0, 1, 2)]
        }
        columns = min(fits, key=lambda own: fits[own].aic)
        squares = (y - design[:, columns] @ fits[columns].fe_params) ** 2
        held.append([1 in columns, 2 in columns])
        errors.append(squares[rows].mean() - squares.mean())
    found = api.post("subsets", data={"columns": data}, formula="y ~ x + w + (1 | g)", bootstrap=6, seed=3)["stability"]
    assert [row["share"] for row in found["inclusion"]] == pytest.approx(np.mean(held, axis=0))
    optimisms = {row["metric"]: row["optimism"] for row in found["performance"]}
    assert optimisms["squared_error"] == pytest.approx(np.mean(errors), 1e-3)


@pytest.mark.parametrize(
    ("path", "options"), [("subsets", {"family": "poisson"}), ("stepwise", {"clusters": ["pair"], "criterion": "aic"})]
)
def test_a_bootstrap_takes_nested_groups_whole_and_refuses_crossed_ones(api, path, options):
    data = grouped(1, family="poisson")
    body = {"data": {"columns": data | {"pair": data["g"] // 2}}, "bootstrap": 4, **options}
    found = api.post(path, formula="y ~ x + w + (1 | g/h)", **body)["stability"]
    assert (found["unit"], found["n_resamples"]) == ("clusters", 4)
    assert "Crossed" in api.refusal(path, formula="y ~ x + (1 | g) + (1 | h)", **body)


@pytest.mark.parametrize(
    ("a", "b", "relation", "boundary"),
    [
        ("x + (1 | g)", "x", "nested", True),
        ("x + (x | g)", "x + (1 | g)", "nested", True),
        ("x + (x || g)", "x", "nested", True),
        ("(0 + C(arm) || g)", "(1 | g)", "nested", False),
        ("x + (x | g)", "x + (x || g)", "nested", False),
        ("x + w + (1 | g)", "x + (1 | g)", "nested", False),
        ("x + (1 | g) + (1 | h)", "x + (1 | g)", "nested", True),
        ("(C(h) | g)", "(1 | g/h)", "nested", False),
        ("x + (x | g)", "x + (I(3 * x + 5) | label)", "equivalent", False),
        ("x + (1 | g)", "x + (1 | g:h)", "overlapping", False),
        ("x + (1 | g)", "x + w", "overlapping", False),
        ("x + (x || g)", "x + (I(x + 5) || g)", "overlapping", False),
    ],
)
def test_relations_see_the_random_terms(api, a, b, relation, boundary):
    data = grouped()
    data |= {"label": 100 - data["g"], "arm": data["g"] % 2}
    for first, second in ((a, b), (b, a)):
        answer = api.post(
            "vuong", data={"columns": data}, a={"formula": f"y ~ {first}"}, b={"formula": f"y ~ {second}"}
        )
        assert (answer["relation"], answer["boundary"]) == (relation, boundary)


def test_links_that_agree_without_random_terms_differ_with_them(api):
    a, b = ({"formula": "y ~ (1 | g)", "family": "binomial", "link": link} for link in ("logit", "cloglog"))
    assert api.post("vuong", data={"columns": grouped(family="binomial")}, a=a, b=b)["relation"] == "overlapping"


def test_one_model_that_needs_laplace_gives_it_to_all(api):
    data, formulas = grouped(family="binomial", deviation=2), ["y ~ x + (1 | g)", "y ~ x + (x | g)"]
    models = [{"name": formula, "formula": formula, "family": "binomial"} for formula in formulas]
    ranked = {model["name"]: model for model in api.post("rankings", data={"columns": data}, models=models)["models"]}
    laplace, exact = (fit(api, data, formulas[0], family="binomial", **own) for own in ({"quadrature_points": 1}, {}))
    assert ranked[formulas[0]]["log_likelihood"] == pytest.approx(laplace["log_likelihood"], abs=1e-6)
    assert exact["log_likelihood"] - laplace["log_likelihood"] > 0.01


def held_out_score(api, data, formula, **options):
    models = [{"name": "mixed", "formula": formula, **options}, {"name": "plain", "formula": "y ~ x", **options}]
    answer = api.post("cross-validation", data={"columns": data}, folds="fold", models=models)
    return next(model["score"] for model in answer["models"] if model["name"] == "mixed")


def folds_of(data):
    for fold in (0, 1):
        yield [
            {name: values[(data["fold"] == fold) == held] for name, values in data.items()} for held in (False, True)
        ]


def test_a_held_out_row_is_scored_given_the_training_rows_of_its_groups(api):
    data, formula, logs = grouped() | {"fold": np.arange(96) // 3 % 2}, "y ~ x + (1 | g) + (1 | h)", []
    for train, test in folds_of(data):
        answer = fit(api, train, formula, reml=False)
        (intercept, slope), noise = column(answer, "estimate"), answer["ancillary"][0]["value"] ** 2
        cross = normal_covariance(answer, test, train)
        gains = cross @ np.linalg.inv(normal_covariance(answer, train, train) + noise * np.eye(48))
        means = intercept + slope * test["x"] + gains @ (train["y"] - intercept - slope * train["x"])
        variances = noise + (deviations(answer) ** 2).sum() - (gains * cross).sum(axis=1)
        logs.append(stats.norm.logpdf(test["y"], means, np.sqrt(variances)))
    assert held_out_score(api, data, formula) == pytest.approx(-np.mean(logs), 1e-5)


def test_a_held_out_group_is_scored_over_the_effects(api):
    data, grid, logs = grouped(family="poisson"), np.linspace(-8, 8, 2001), []
    data["fold"] = data["g"] % 2
    for train, test in folds_of(data):
        answer = fit(api, train, "y ~ x + (1 | g)", family="poisson")
        intercept, slope = column(answer, "estimate")
        rates = np.exp(intercept + slope * test["x"][:, None] + deviations(answer) * grid)
        logs.append(np.log(stats.poisson.pmf(test["y"][:, None], rates) @ stats.norm.pdf(grid) * 0.008))
    assert held_out_score(api, data, "y ~ x + (1 | g)", family="poisson") == pytest.approx(-np.mean(logs), 1e-5)
