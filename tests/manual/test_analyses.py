"""The recipes in docs/analyses.md, run as printed on data whose truth is known."""

import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import signal, special, stats

from tests.support.programs import program, run

PAGE = (Path(__file__).parents[2] / "docs" / "analyses.md").read_text()
RECIPES = {
    title: (language, code)
    for title, language, code in re.findall(r"^## ([^\n]+)(?:(?!^## ).)*?^```(\w+)\n(.*?)^```", PAGE, re.M | re.S)
}


@pytest.fixture
def random():
    return np.random.default_rng(5)


@pytest.fixture
def follow(server, tmp_path):
    """Writes the files, runs a recipe, and returns the answers that it prints."""

    def follow(title, **files):
        program("curl")
        for name, columns in files.items():
            pd.DataFrame(columns).to_csv(tmp_path / f"{name}.csv", index=False)
        language, code = RECIPES[title]
        (tmp_path / "recipe").write_text(code.replace("http://127.0.0.1:8000", server.url))
        interpreter = sys.executable if language == "python" else language
        printed = run(interpreter, "recipe", cwd=tmp_path, env=os.environ | {"no_proxy": "127.0.0.1"})
        answers = json.loads(f"[{printed.replace('}{', '},{')}]")
        assert [answer["detail"] for answer in answers if "detail" in answer] == []
        return answers

    return follow


def near(answer, truth, field="mean"):
    """Within about three standard errors, which are small."""
    lower, value, upper = (np.ravel(answer["predictions"][field + end]) for end in ("_lower", "", "_upper"))
    return ((abs(value - truth) < 0.75 * (upper - lower)) & (upper < 3 * lower)).all()


def test_every_recipe_is_tested():
    assert len(RECIPES) == PAGE.count("```") / 2 == 9
    assert [title for title in RECIPES if f'"{title}"' not in Path(__file__).read_text()] == []


def test_counts(follow, random):
    chronic, insured = random.poisson(1.5, 1500), random.integers(2, size=1500)
    counts = stats.nbinom(2, 2 / (2 + np.exp(1 + 0.25 * chronic)))
    visits = counts.ppf(random.uniform(counts.pmf(0), 1)) * (random.random(1500) < special.expit(1.5 * insured))
    columns = {"visits": visits, "chronic": chronic, "insured": np.where(insured, "yes", "no")}
    ranking, fit = follow("Health-care counts", visits=columns)
    assert "hurdle" in ranking["confidence_set"]
    assert not {"poisson", "nb"} & set(ranking["confidence_set"])
    assert near(fit, special.expit([0, 1.5]) * np.exp(1.5) / (1 - (2 / (2 + np.exp(1.5))) ** 2))


def test_survival(follow, random, tmp_path):
    treated = np.arange(800) % 2
    years = (4 + 2 * treated) * random.weibull(1.6, 800)
    columns = {"years": years.clip(max=5), "died": years < 5, "arm": np.where(treated, "treated", "control")}
    (ranking,) = follow("A survival extrapolation", trial=columns)
    assert {"weibull", "exponential"} & set(ranking["confidence_set"]) == {"weibull"}
    weibull, scales = next(model for model in ranking["models"] if model["name"] == "weibull"), np.array([4, 6])
    truth = scales * special.gamma(1 + 1 / 1.6) * special.gammainc(1 / 1.6, (20 / scales) ** 1.6)
    assert near(weibull, truth, "restricted_mean")
    assert "Kaplan-Meier" in (tmp_path / "survival.svg").read_text()


def test_averaging(follow, random):
    columns = dict(zip(("cover", "slope", "rain"), random.normal(size=(3, 90)), strict=True))
    columns["area"] = random.uniform(1, 3, 90)
    means = columns["area"] * np.exp(1 + 0.5 * columns["cover"])
    plots = columns | {"birds": random.poisson(random.gamma(means / 2, 2))}
    (answer,) = follow("Averaged predictions with QAICc", plots=plots, sites=pd.DataFrame(columns)[:3])
    assert answer["c_hat"] == pytest.approx(3, abs=0.8)
    assert near(answer["averaged"], means[:3])


def test_frequency_and_severity(follow, random):
    city, exposure = np.arange(4000) % 2, random.uniform(0.2, 1, 4000)
    claims = random.poisson(exposure * (0.3 + 0.3 * city) * random.gamma(2, 0.5, 4000))
    severity = random.gamma(2 * claims, 500 - 100 * city) / np.where(claims, claims, np.nan)
    columns = {"claims": claims, "exposure": exposure, "zone": np.where(city, "city", "rural"), "severity": severity}
    frequency, severity = follow("Frequency and severity", policies=columns)
    assert near(frequency, [0.6, 0.3])
    assert near(severity, [800, 1000])


def test_survey(follow, random):
    psu = np.arange(3000) // 30
    rare = psu < 50  # a tenth of the population, and half of the sample
    school, experience = random.integers(-4, 5, 3000) + 12, random.uniform(0, 40, 3000)
    logs = np.where(rare, 0.2, 0.05) * (school - 12) + 0.01 * experience + 0.2 * random.normal(size=100)[psu]
    columns = {"wage": random.lognormal(2 + logs, 0.4), "school": school, "experience": experience, "psu": psu}
    (answer,) = follow("A wage equation with survey weights", survey=columns | {"weight": np.where(rare, 100.5, 904.5)})
    assert 0.05 < answer["coefficients"][1]["lower"] < 0.065 < answer["coefficients"][1]["upper"] < 0.08
    assert answer["df"] == 99


def test_tobit(follow, random):
    income = random.normal(size=800)
    spent = np.maximum(0.5 + income + random.normal(size=800), 0)
    (answer,) = follow("Tobit against two-part", spending={"spent": spent, "income": income})
    assert answer["summary"].startswith("The data favour tobit over two-part")


def test_levels(follow, random):
    price = random.normal(size=900)
    choice = (np.outer(price, [0, 1.5, 0.2]) + random.gumbel(size=(900, 3))).argmax(axis=1)
    columns = {"rating": np.array(["poor", "fair", "good"])[choice], "price": price}
    (ranking,) = follow("Ordered against multinomial", ratings=columns)
    assert ranking["confidence_set"] == ["multinomial"]
    assert near(ranking["models"][0], special.softmax(np.outer([-1, 1], [0, 1.5, 0.2]), 1).ravel(), "probabilities")


def test_tail(follow, random):
    loss = 10 * (1 + random.pareto(1.5, 1000))
    verdict, fit = follow("A power-law tail", losses={"loss": loss})
    assert not verdict["summary"].startswith("The data favour")
    assert fit["predictions"]["quantiles"] == [[pytest.approx(10 * 100 ** np.log(loss / 10).mean())]]
    assert fit["coefficients"][0]["lower"] < np.log(1.5) < fit["coefficients"][0]["upper"]


def test_forecasts(follow, random):
    actual = signal.lfilter([1], [1, -0.7], random.normal(size=301))
    columns = {"actual": actual[1:], "old_mean": 0, "old_sd": 1.4, "new_mean": 0.7 * actual[:-1], "new_sd": 1}
    (answer,) = follow("Two forecasts", forecasts=columns)
    assert answer["summary"].startswith("The data favour new over old")
