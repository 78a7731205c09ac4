import numpy as np
import pytest
from scipy import stats

from modelpick.comparison.confidence_set import confidence_p_values
from modelpick.comparison.evidence import Rows
from tests.support.reference import HALD, criteria, design

BLOCKS = {name: np.array(values, float) for name, values in HALD["columns"].items()}


def test_linear_models_get_every_criterion_against_their_union(api):
    terms = [["x1", "x2"], ["x4"], ["x1", "x4"]]
    models = [{"name": "+".join(chosen), "formula": "y ~ " + "+".join(chosen)} for chosen in terms]
    answer = api.post("rankings", data=HALD, models=models, criterion="cp")
    assert [model["name"] for model in answer["models"]] == ["x1+x2", "x1+x4", "x4"]
    for model in answer["models"]:
        expected = criteria(
            design(BLOCKS, model["name"].split("+"), 13), BLOCKS["y"], design(BLOCKS, ["x1", "x2", "x4"], 13)
        )
        assert model["criteria"] == pytest.approx({name: expected.get(name) for name in model["criteria"]})
    assert answer["confidence_set"] == ["x1+x2", "x1+x4"]


def test_mixed_scales_are_ranked_by_likelihood_only(api):
    models = [{"formula": "y ~ x1"}, {"formula": "log(y) ~ x1"}, {"formula": "y ~ x1", "family": "gamma"}]
    answer = api.post("rankings", data=HALD, models=models)
    logs = np.log(BLOCKS["y"])
    logged = next(model for model in answer["models"] if model["name"] == "model2")
    x = design(BLOCKS, ["x1"], 13)
    assert logged["criteria"]["aic"] == pytest.approx(criteria(x, logs, x)["aic"] + 2 * logs.sum())
    assert logged["criteria"]["press"] is logged["criteria"]["cp"] is None
    assert "normal linear" in api.refusal("rankings", data=HALD, models=models, criterion="adjusted_r2")


def test_totals_give_weights_but_no_confidence_set(api):
    models = [{"log_likelihood": -10, "n_parameters": 3}, {"log_likelihood": -11, "n_parameters": 1}]
    answer = api.post("rankings/log-likelihoods", models=models, n=4, criterion="aic")
    assert [(m["name"], m["delta"]) for m in answer["models"]] == [("model2", 0), ("model1", 2)]
    assert answer["models"][0]["weight"] == pytest.approx(1 / (1 + np.exp(-1)))
    assert answer["confidence_set"] is None
    undefined = api.post("rankings/log-likelihoods", models=models, n=4, criterion="aicc")["models"][1]
    assert undefined["rank"] is undefined["criteria"]["aicc"] is None
    assert "n, the number" in api.refusal("rankings/log-likelihoods", models=models)


def test_a_total_beside_its_rows_must_be_their_sum(api):
    vectors, weights = -np.random.default_rng(0).exponential(size=(2, 50)), np.arange(50) % 3
    models = [{"log_likelihoods": rows, "n_parameters": 2} for rows in vectors]
    both = [model | {"log_likelihood": round(model["log_likelihoods"] @ weights, 2)} for model in models]
    path = "rankings/log-likelihoods"
    assert api.post(path, models=both, weights=weights) == api.post(path, models=models, weights=weights)
    assert f"add up to {vectors[0].sum():.8g}" in api.refusal(path, models=both)


def test_two_models_reduce_to_a_t_test_in_any_order(api):
    random = np.random.default_rng(0)
    first, noise = -random.exponential(size=400), stats.zscore(random.normal(size=400))
    models = [
        {"name": name, "log_likelihoods": rows, "n_parameters": 2}
        for name, rows in (("a", first), ("b", first + noise - 0.09))
    ]
    answer = api.post("rankings/log-likelihoods", models=models)
    assert answer["models"][1]["confidence_p_value"] == pytest.approx(2 * stats.t.sf(1.8, 399), abs=0.012)
    assert answer["confidence_set"] == ["a", "b"]
    assert answer == api.post("rankings/log-likelihoods", models=models[::-1])
    assert api.post("rankings/log-likelihoods", models=models, confidence_level=0.8)["confidence_set"] == ["a"]


@pytest.mark.parametrize("clustered", [False, True])
def test_confidence_set_covers_the_equally_good_and_drops_the_bad(kernels, clustered):
    random, covered, dropped = np.random.default_rng(0), [], []
    labels = np.repeat(np.arange(30.0), 10)
    for _ in range(300):
        values = random.normal(size=(6, 300)) + clustered * np.repeat(random.normal(size=(6, 30)), 10, axis=1)
        values[-1] -= 1.5
        p_values = confidence_p_values(values, np.ones(6), Rows(np.ones(300), [labels] * clustered), 0)
        covered.append((p_values[:-1] >= 0.05).all())
        dropped.append(p_values[-1] < 0.05)
    assert 0.92 <= np.mean(covered) <= 0.99
    assert np.mean(dropped) > 0.95


def test_extra_parameters_do_not_push_the_true_model_out(api):
    random, kept = np.random.default_rng(0), []
    models = [{"name": "true", "formula": "y ~ x1"}, {"name": "padded", "formula": "y ~ ."}]
    for _ in range(60):
        x = random.normal(size=(200, 20))
        kept += api.post("rankings", data={"x": x, "y": x[:, 0] + random.normal(size=200)}, models=models)[
            "confidence_set"
        ]
    assert kept.count("true") >= 57
