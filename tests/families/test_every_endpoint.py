"""Each family, with every option that it takes, in every endpoint: searches and comparisons agree with single fits."""

from itertools import combinations

import numpy as np
import pytest

from modelpick.fitting.plan import fields_taken
from tests.support.family_samples import drawn, every
from tests.support.reference import table


def request_for(family):
    sample, taken, random = drawn(family, 400, seed=6), fields_taken(family), np.random.default_rng(0)
    model = {field: value for field, value in sample.model.items() if field != "formula"}
    kept = np.ones(400, bool)
    if "truncated_below" in taken and family.extra != "minimum" and not family.zero_part:
        model["truncated_below"] = float(np.quantile(sample.y, 0.02, method="lower"))
        kept = sample.y > model["truncated_below"]
    if "censored_above" in taken:
        model["censored_above"] = float(np.quantile(sample.y, 0.95))
    model |= {"dispersion_formula": "~ x2"} if "dispersion_formula" in taken else {}
    columns = {"extra": sample.extra, "w": random.integers(1, 3, 400), "firm": np.arange(400) % 50}
    data = table(
        np.c_[sample.x, random.normal(size=400)][kept], sample.y[kept], **{k: v[kept] for k, v in columns.items()}
    )
    return {"data": data, "weights": "w"}, model


@every()
def test_searches_and_comparisons_agree_with_fits(api, kernels, family):
    common, model = request_for(family)
    subsets = [terms for size in range(4) for terms in combinations(["x1", "x2", "x3"], size)]
    models = [
        model | {"formula": "y ~ " + ("+".join(terms) or "1"), "name": "+".join(terms) or "1"} for terms in subsets
    ]
    aic = {own["name"]: api.post("fits", **common, **own)["criteria"]["aic"] for own in models}

    search = api.post("subsets", **common, **models[-1], average=True)
    assert {"+".join(own["terms"]) or "1": own["criteria"]["aic"] for own in search["models"]} == pytest.approx(aic)
    assert len(search["averaged"]["full"]) == len(api.post("fits", **common, **models[-1])["coefficients"])
    selected = api.post("stepwise", **common, **models[-1], start="full")["selected"]
    assert selected["criteria"]["aic"] == pytest.approx(min(aic.values()))
    ranking = api.post("rankings", **common, models=models, clusters="firm")
    assert {own["name"]: own["criteria"]["aic"] for own in ranking["models"]} == pytest.approx(aic)

    pair = {"a": models[4], "b": models[3], "clusters": "firm"}
    answer = api.post("vuong", **common, **pair)
    extra = answer["models"][0]["n_parameters"] - answer["models"][1]["n_parameters"]
    assert answer["log_likelihood_ratio"] == pytest.approx((aic["x3"] - aic["x1+x2"]) / 2 + extra)
    assert (answer["relation"], answer["verdict"]) in [("overlapping", "a"), ("overlapping", "undecided")]
    assert api.send("plots/vuong", **common, **pair).text.rstrip().endswith("</svg>")
