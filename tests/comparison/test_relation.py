"""How the families relate, and which pairs cannot be compared."""

import numpy as np
import pytest

RANDOM = np.random.default_rng(11)
N = 300
X, Z = RANDOM.normal(size=(2, N))
LATENT = 0.5 * X + RANDOM.standard_t(5, N)
TIME = np.exp(0.4 * X) * RANDOM.gamma(2, size=N)
DATA = {
    "columns": {
        "x": X,
        "z": Z,
        "f": RANDOM.choice(list("abc"), N),
        "y": LATENT,
        "time": TIME,
        "tail": 1 + TIME,
        "spent": np.maximum(LATENT, 0),
        "yes": 1 * (LATENT > 0),
        "grade": np.digitize(LATENT, [-0.5, 0.7]),
        "hits": RANDOM.binomial(8, RANDOM.beta(2, 3, N)),
        "total": np.full(N, 8),
        "count": RANDOM.poisson(TIME),
    }
}


def model(formula, family="gaussian", **more):
    return {"formula": formula, "family": family, **more}


TAIL = {"truncated_below": 1}
PAIRS = [
    (model("time ~ x", "generalized_gamma"), model("time ~ x", "weibull"), "nested", False),
    (model("time ~ x", "generalized_gamma"), model("time ~ 1", "gamma"), "nested", False),
    (model("time ~ x", "generalized_gamma"), model("time ~ x", "exponential"), "nested", False),
    (model("time ~ x", "generalized_gamma"), model("log(time) ~ x"), "nested", False),
    *[
        (
            model("time ~ x", "generalized_gamma", dispersion_formula="~ z"),
            model("time ~ x", own, dispersion_formula="~ z"),
            relation,
            False,
        )
        for own, relation in (("weibull", "nested"), ("gamma", "overlapping"))
    ],
    (model("time ~ x + offset(-z)", "gompertz"), model("time ~ x + offset(z)", "exponential"), "nested", False),
    (model("time ~ x + offset(z)", "gompertz"), model("time ~ x + offset(z)", "exponential"), "non_nested", False),
    (model("time ~ x", "gompertz"), model("time ~ x", "weibull"), "overlapping", False),
    (model("time ~ x", "loglogistic"), model("time ~ x", "weibull"), "non_nested", False),
    (model("time ~ x", "tweedie"), model("time ~ x", "gamma"), "nested", True),
    (model("time ~ x", "gamma", link="inverse"), model("time ~ x", "gamma"), "non_nested", False),
    (model("time ~ f", "gamma", link="inverse"), model("time ~ f", "gamma"), "equivalent", False),
    (model("time ~ f", link="log"), model("time ~ 1"), "nested", False),
    (model("y ~ x", "student_t"), model("y ~ x"), "nested", True),
    (model("log(time) ~ x", "student_t"), model("log(time) ~ x"), "nested", True),
    (model("log(time) ~ x", "student_t"), model("time ~ z", "lognormal"), "overlapping", False),
    (model("y ~ x", dispersion_formula="~ x"), model("y ~ x"), "nested", False),
    (model("y ~ x", dispersion_formula="~ x"), model("y ~ x", dispersion_formula="~ z"), "overlapping", False),
    (model("y ~ x", "student_t"), model("y ~ x", dispersion_formula="~ z"), "overlapping", False),
    (model("count ~ x", "negative_binomial", dispersion_formula="~ z"), model("count ~ x", "poisson"), "nested", True),
    (model("hits ~ x", "beta_binomial", trials="total"), model("hits ~ 1", "binomial", trials="total"), "nested", True),
    (model("spent ~ x", censored_below=0), model("spent ~ x", "hurdle_gamma"), "non_nested", False),
    (model("spent ~ x", censored_below=0), model("y ~ x", censored_below=0), "equivalent", False),
    (model("spent ~ x", "tweedie"), model("spent ~ x", "hurdle_lognormal"), "non_nested", False),
    (model("spent ~ x", "hurdle_gamma", zero_formula="~ x"), model("spent ~ x", "hurdle_gamma"), "nested", False),
    (model("tail ~ 1", "lognormal", **TAIL), model("tail ~ 1", "pareto", **TAIL), "overlapping", False),
    (model("grade ~ x", "multinomial"), model("grade ~ x", "ordinal"), "overlapping", False),
    (model("grade ~ f", "multinomial"), model("grade ~ f", "ordinal"), "nested", False),
    (model("grade ~ x", "ordinal", link="probit"), model("grade ~ 1", "multinomial"), "nested", False),
    (model("grade ~ x + z", "ordinal"), model("grade ~ x", "ordinal"), "nested", False),
    (model("grade ~ x", "ordinal"), model("grade ~ z", "ordinal"), "overlapping", False),
    (model("grade ~ x", "multinomial"), model("grade ~ z", "multinomial"), "overlapping", False),
    (model("yes ~ x", "ordinal", link="probit"), model("yes ~ x", "binomial", link="probit"), "equivalent", False),
    (model("yes ~ x + z", "multinomial"), model("yes ~ x", "ordinal"), "nested", False),
    (model("yes ~ x", "ordinal"), model("yes ~ z", "binomial"), "overlapping", False),
]


@pytest.mark.parametrize(("a", "b", "relation", "boundary"), PAIRS)
def test_relation_either_way_round(api, a, b, relation, boundary):
    answer, swapped = api.post("vuong", data=DATA, a=a, b=b), api.post("vuong", data=DATA, a=b, b=a)
    assert (
        (answer["relation"], answer["boundary"]) == (swapped["relation"], swapped["boundary"]) == (relation, boundary)
    )
    assert answer["p_value"] == pytest.approx(swapped["p_value"], rel=1e-4)
    if relation != "overlapping" and relation != "non_nested":
        assert answer["log_likelihood_ratio"] > -1e-7


@pytest.mark.parametrize(
    ("a", "b", "cause"),
    [
        (model("spent ~ x"), model("spent ~ x", "hurdle_gamma"), "mass"),
        (model("spent ~ x"), model("spent ~ x", "tweedie"), "mass"),
        (model("spent ~ x"), model("spent ~ x", censored_below=0), "censoring"),
        (model("spent ~ x", censored_below=0.1), model("spent ~ x", "hurdle_gamma"), "censoring"),
        (model("y ~ x", censored_below=-1), model("y ~ x", censored_below=-2), "censoring"),
        (model("count ~ x", censored_below=0), model("count ~ x", "poisson"), "mass"),
        (model("grade ~ x", "ordinal"), model("grade ~ x"), "mass"),
        (model("tail ~ x", "pareto", **TAIL), model("tail ~ x", "lognormal"), "truncated_below"),
    ],
)
def test_rows_must_be_the_same_events(api, a, b, cause):
    assert cause in api.refusal("vuong", data=DATA, a=a, b=b)
