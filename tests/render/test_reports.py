"""Reports as pages and as text, from the live service."""

import re
from typing import get_args

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from modelpick.comparison.tests.verdict import Method as TestMethod
from modelpick.criteria.definitions import CRITERIA
from modelpick.criteria.significance import RuleName
from modelpick.inference.covariance import Method as CovarianceMethod
from modelpick.render.content.comparisons import PROCEDURES
from modelpick.render.content.criteria import CRITERION_NAMES
from modelpick.render.content.errors import ESTIMATORS
from modelpick.render.content.pretest import RULE_NAMES
from modelpick.server.negotiation import wanted_form
from tests.support.reference import HALD
from tests.support.reports import Page, ask, text_report


@pytest.fixture(scope="module")
def patients():
    random = np.random.default_rng(24)
    dose, ward = random.normal(size=240), np.arange(240) % 20
    days = random.weibull(1.5, 240) * np.exp(0.5 * dose)
    columns = {"dose": dose, "noise": random.normal(size=240), "ward": ward, "days": np.minimum(days, 2)}
    columns |= {"died": 1 * (days < 2), "cured": random.binomial(1, 1 / (1 + np.exp(-dose)))}
    return {"columns": columns | {"score": dose + random.normal(size=20)[ward] + random.normal(size=240)}}


def examples(api):
    document = api.client.get("/openapi.json").json()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if operation["tags"][0] in ("plots", "operations"):
                continue
            query = {p["name"]: p["example"] for p in operation.get("parameters", []) if "example" in p}
            body = None
            if method == "post":
                name = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"].split("/")[-1]
                body = document["components"]["schemas"][name]["examples"][0]
            yield {"method": method, "url": path, "params": query, "json": body}


def test_every_analysis_has_a_page_and_a_text_that_say_the_same(api):
    requests = list(examples(api))
    assert len(requests) >= 16
    for request in requests:
        html, text = (api.client.request(**request, headers={"Accept": f"text/{kind}"}) for kind in ("html", "plain"))
        assert html.headers["content-type"] == "text/html; charset=utf-8", request["url"]
        assert text.headers["content-type"] == "text/plain; charset=utf-8"
        page, words = Page(html.text), " ".join(text.text.split())
        assert " ".join(text.text.split("\n\n")[0].split()) in page.words
        assert all(word in words for row in page.rows[:10] for cell in row for word in cell.split())
        assert page.plots or re.search("significance|chi-square", request["url"])
        assert not re.search(r"\b(None|nan)\b|\d\.\d{7}", words)
        lines = text.text.splitlines()
        assert (len(lines) <= 60, max(map(len, lines)) <= 100) == (True, True), request["url"]
        cited = set(re.findall(r"[(;] ?([A-Z]\w+)[^(),;]*, (\d{4})", words))
        assert cited == set(re.findall(r"^([A-Z]\w+), [A-Z]\..*?\((\d{4})\)\.", text.text, re.M))


def test_a_page_stands_alone_under_a_strict_policy(api):
    response = ask(api, "text/html", "subsets", data=HALD, formula="y ~ .")
    policy = response.headers["content-security-policy"]
    assert policy.startswith("default-src 'none'")
    assert not re.search("unsafe|script|self|http|[*]", re.sub("'sha256-.*?'", "", policy))
    assert response.headers["x-content-type-options"] == "nosniff"
    assert not {"script", "link", "a", "iframe"} & set(Page(response.text).tags)
    assert not re.search(r'(src|href)="(?!data:)', response.text)


def test_halds_table_has_the_published_numbers(api):
    page = Page(ask(api, "text/html", "subsets", data=HALD, formula="y ~ .", criterion="cp", top=3).text)
    assert "By Cp, the best model has x1 and x2" in page.words
    assert [row[:2] for row in page.rows[1:4]] == [
        ["x1 + x2", "2.68"],
        ["x1 + x2 + x4", "3.02"],
        ["x1 + x2 + x3", "3.04"],
    ]
    assert "(Mallows, 1973)" in page.words


def test_an_odds_ratio_is_that_of_statsmodels(api, patients):
    fit = smf.logit("cured ~ dose", pd.DataFrame(patients["columns"])).fit(disp=False)
    ratio, (lower, upper) = np.exp(fit.params["dose"]), np.exp(fit.conf_int().loc["dose"])
    text = text_report(api, "fits", data=patients, formula="cured ~ dose", family="binomial", covariance="model")
    assert text.startswith(
        f"The odds ratio for dose is {ratio:.2f} (95% interval {lower:.2f} to {upper:.2f}, p < 0.001)."
    )


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        (
            {},
            [
                "linear regression 'score ~ dose'",
                "240 observations by least squares",
                "HC2",
                "Bell and McCaffrey, 2002",
            ],
        ),
        ({"covariance": "model"}, ["the model's own"]),
        ({"clusters": "ward"}, ["in 20 clusters", "one cluster at a time", "Hansen, 2026"]),
        ({"clusters": "ward", "covariance": "sandwich"}, ["CR1 (Liang and Zeger, 1986)"]),
        ({"serial": True, "lags": 3, "covariance": "sandwich"}, ["up to lag 3 (Newey and West, 1987)"]),
        (
            {"formula": "score ~ dose + (1 | ward)"},
            ["restricted maximum likelihood", "20 levels of ward", "Satterthwaite, 1946", "Random effects Grouping"],
        ),
        ({"formula": "cured ~ dose + (1 | ward)", "family": "binomial", "quadrature_points": 1}, ["Laplace's"]),
        (
            {"censored_below": -1, "offset": "noise"},
            ["likelihood, with the offset noise and censoring at or below -1."],
        ),
        ({"absorb": "ward"}, ["with fixed effects for ward"]),
        ({"formula": "days ~ dose", "family": "poisson"}, ["quasi-likelihood (Wedderburn, 1974)", "ratio of means"]),
        (
            {"formula": "Surv(days, died) ~ dose + noise", "family": "cox", "ties": "breslow"},
            ["hazard ratio is below 1 for dose", "partial likelihood (Cox, 1972)", "Breslow's method", "Grambsch"],
        ),
        ({"formula": "Surv(days, died) ~ dose", "family": "cox", "clusters": "ward"}, ["by robust score tests"]),
        ({"formula": "Surv(days, died) ~ dose", "family": "royston_parmar", "knots": 2}, ["2 inner knots"]),
    ],
)
def test_the_methods_paragraph_follows_the_fit(api, patients, fields, said):
    text = text_report(api, "fits", data=patients, **{"formula": "score ~ dose"} | fields)
    assert [phrase for phrase in said if phrase not in text] == []


@pytest.mark.parametrize(
    ("path", "fields", "said"),
    [
        (
            "subsets",
            {},
            ["normal model 'score ~ dose + noise'", "AIC (Akaike, 1974)", "allow for the search", "Liu et al."],
        ),
        ("subsets", {"clusters": "ward"}, ["in 20 clusters", "TIC (Takeuchi, 1976)", "one cluster at a time"]),
        ("subsets", {"average": True}, ["averaged over all the candidates", "Inclusion weights Term Share dose 1.00"]),
        ("stepwise", {"bootstrap": 20}, ["20 bootstrap resamples of the rows", "Efron, 1983", "calibration slope"]),
        ("stepwise", {"method": "backward", "criterion": "bic"}, ["backward elimination, until", "Schwarz, 1978"]),
        ("stepwise", {"f_enter": 4}, ["both directions, with F to enter 4"]),
    ],
)
def test_the_methods_paragraph_follows_the_search(api, patients, path, fields, said):
    text = text_report(api, path, data=patients, formula="score ~ dose + noise", **fields)
    assert [phrase for phrase in said if phrase not in text] == []


@pytest.mark.parametrize(
    ("rival", "fields", "said"),
    [
        ("score ~ noise", {}, ["two overlapping models", "nondegenerate form", "Shi, 2015"]),
        ("score ~ 1", {}, ["two nested models", "as in HC2"]),
        ("score ~ 1", {"clusters": "ward"}, ["20 clusters, by the cluster jackknife"]),
        ("score ~ noise", {"method": "classical"}, ["the variance test, then the z test (Vuong, 1989)"]),
        ("score ~ I(2 * dose)", {}, ["no test was needed"]),
    ],
)
def test_the_methods_paragraph_follows_the_comparison(api, patients, rival, fields, said):
    text = text_report(api, "vuong", data=patients, a={"formula": "score ~ dose"}, b={"formula": rival}, **fields)
    assert [phrase for phrase in said if phrase not in text] == []


def test_survival_is_given_by_time_and_each_models_gain_side_by_side(api, patients):
    models = [
        {"name": family, "formula": "Surv(days, died) ~ dose", "family": family} for family in ("weibull", "gamma")
    ]
    request = {"data": patients, "models": models, "new_data": {"columns": {"dose": [0, 1]}}, "times": [2, 1]}
    answer, rows = api.post("rankings", **request), Page(ask(api, "text/html", "rankings", **request).text).rows
    for model in answer["models"]:
        (gain,) = (row[1] for row in rows if row[0] == model["name"] and len(row) == 3)
        assert float(gain) == pytest.approx(model["predictions"]["restricted_mean_difference"][1][0], abs=0.001)
    (last,) = (row for row in rows if row[:2] == ["1", "1"])
    assert last[2] == f"{answer['models'][0]['predictions']['survival'][1][1]:.3f}"


def test_a_power_law_is_told_by_its_index(api):
    y = 1 + np.random.default_rng(5).pareto(1.5, 300)
    text = text_report(api, "fits", data={"columns": {"y": y}}, formula="y ~ 1", family="pareto", truncated_below=1)
    assert text.startswith(f"The power law has a tail index of {1 / np.log(y).mean():.2f} (95% interval")


def test_every_method_that_a_result_can_name_has_its_words():
    assert {*PROCEDURES, "coinciding_fits"} == set(get_args(TestMethod))
    assert set(ESTIMATORS) == set(get_args(CovarianceMethod))
    assert set(CRITERION_NAMES) == set(CRITERIA)
    assert set(RULE_NAMES) >= set(get_args(RuleName.__value__))


@pytest.mark.parametrize("path", ["rankings", "cross-validation", "plots/rankings"])
def test_unnamed_models_show_their_formulas(api, patients, path):
    models = [{"formula": formula} for formula in ("score ~ dose", "score ~ noise", "score ~ noise")]
    text = text_report(api, path, data=patients, models=models)
    assert all(name in text for name in ("score ~ dose", "score ~ noise #2"))
    assert not re.search(r"model\d", text)


def test_a_model_that_fails_shows_its_formula_and_json_keeps_its_names(api, patients):
    models = [{"formula": "days ~ dose", "family": "gamma"}, {"formula": "days ~ dose + I(2 * days)"}]
    assert "left out Model Why days ~ dose + I(2 * days) (gaussian)" in text_report(
        api, "rankings", data=patients, models=models
    )
    assert api.post("rankings", data=patients, models=models)["failed"][0]["name"] == "model2"


def test_a_callers_text_stays_text(api):
    names = ["<script>alert(1)</script>", '"><img src=x>{{7*7}}', "red\x1b[31m\u202e\nline", "石灰"]
    data = {"columns": dict(zip([*names, "y"], HALD["columns"].values(), strict=True))}
    plain = Page(ask(api, "text/html", "fits", data=HALD, formula="y ~ .").text)
    page = Page(ask(api, "text/html", "fits", data=data, formula="y ~ .").text)
    assert page.tags == plain.tags
    assert all(name in page.words and name in "".join(page.plots[0].itertext()) for name in names[:2])
    text = ask(api, "text/plain", "fits", data=data, formula="y ~ .").text
    assert all(line.isprintable() for line in [*text.split("\n"), *page.words.split("\n")])
    header, lime = (next(line for line in text.split("\n") if line.startswith(start)) for start in ("Term", "石灰"))
    assert len(lime) + 2 == len(header)  # each of those characters fills two cells


def test_a_long_result_gives_a_short_report(api):
    columns = dict(zip(map("x{}".format, range(11)), np.random.default_rng(1).normal(size=(11, 40)), strict=True))
    request = {"data": {"columns": columns}, "formula": "x0 ~ .", "top": 1000}
    assert "... and 975 more rows" in text_report(api, "subsets", **request)


def test_the_report_may_come_beside_the_json(api):
    many_rows = {"columns": {"x1": list(range(30_000))}}  # which are written a stretch at a time
    for request in ({}, {"new_data": many_rows}):
        request |= {"data": HALD, "formula": "y ~ x1"}
        both = api.client.post("/v1/fits", json=request, headers={"Prefer": "report"}).json()
        report = both.pop("report")
        assert both == api.post("fits", **request)
        assert report["text"] == ask(api, "text/plain", "fits", **request).text
        assert (Page(report["html"]).plots, "Coefficients" in report["html"]) == ([], True)


@pytest.mark.parametrize(
    ("accept", "form"),
    [
        ("", "json"),
        ("*/*", "json"),
        ("application/xml", "json"),
        ("application/json, text/plain, */*", "json"),  # axios
        ("text/plain, application/json, application/*+json, */*", "json"),  # Spring
        ("text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2", "json"),  # Java
        ("text/html;q=0", "json"),
        ("text/html;q=0.5, application/json", "json"),
        ("text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8", "html"),  # a browser
        ("TEXT/HTML; charset=utf-8", "html"),
        ("text/plain, application/json; q=0.9", "text"),
        ("text/*", "text"),
    ],
)
def test_json_is_the_default(accept, form):
    assert wanted_form([(b"accept", accept.encode())]) == form


def test_caches_are_told_and_refusals_stay_problems(api):
    headers = {"Accept": "text/html"}
    assert "Accept" in api.client.get("/v1/pretest/risk", params={"q": 1, "df": 9}).headers["vary"]
    refused = api.client.post("/v1/fits", json={"data": HALD, "formula": "y ~ absent"}, headers=headers)
    assert (refused.status_code, refused.json()["errors"][0]["pointer"]) == (422, "/formula")
