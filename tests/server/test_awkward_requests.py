"""Well-formed requests with degenerate or extreme contents get an answer that fits the schema, or a refusal."""

import json
import os

import jsonschema_rs
import numpy as np
import pytest

from modelpick.criteria.significance import RULES
from modelpick.families import supports
from modelpick.families.registry import FAMILIES
from modelpick.fitting.plan import fields_taken
from tests.server.test_openapi import DOCUMENT
from tests.support.reference import CRITERIA

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 120))
RIGHT_SIDES = [
    "1",
    "0",
    "a",
    "a + b",
    "a*f",
    "0 + f + a",
    ". - u - t",
    "f*g",
    "(a + b + f)^2",
    "poly(a, 2)",
    "a + offset(b)",
    "0 + b",
    "ns(a, 2)",
    "scale(a) * e",
    "I(a > b) + relevel(f, 1)",
]
OPTIONAL_FIELDS = {
    "zero_formula": [f"~ {right}" for right in RIGHT_SIDES[:6]],
    "dispersion_formula": ["~ a", "~ f"],
    "trials": ["t"],
    "event": ["e"],
    "upper": ["u"],
    "censored_below": [0, 1, "b"],
    "censored_above": [1, 1e6],
    "truncated_below": [0, 1e-301, "b"],
}


class Maker:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.n = self.pick(1, 2, 3, 4, 6, 10, 10, 25, 25, 25, 60, 60)
        self.support = self.pick(*(family.support for family in FAMILIES), *[supports.REAL] * 10)

    def pick(self, *options):
        return options[self.random.integers(len(options))]

    def some(self, **fields):
        return {name: self.pick(*options) for name, options in fields.items() if self.random.random() < 0.25}

    def numbers(self, n=None):
        values = self.random.normal(size=n or self.n)
        tame = (values, values, values, values, np.round(values), values**7)
        return self.pick(*tame, *tame, 0 * values, values * 1e200, values * 1e-200, values + 1e14, 1.0 * (values > 1))

    def data(self):
        a, n = self.numbers(), self.n
        y = self.pick(self.numbers(), self.numbers(), a + self.random.normal(size=n), a)
        counts = self.random.poisson(self.pick(0.2, 2, 5, 1e3, 1e9), n) * (self.random.random(n) < 0.8)
        y = {
            supports.REAL: y,
            supports.POSITIVE: abs(y) + 1e-300,
            supports.NONNEGATIVE: abs(y) * (counts > 0),
            supports.UNIT_INTERVAL: (0.5 + np.arctan(y) / np.pi).clip(1e-300, 1 - 1e-16),
            supports.COUNTS: counts,
            supports.SUCCESSES: 1 * (y > 0),
        }.get(self.support, counts % 3)
        labels = {name: self.random.choice(list("uvwxyz")[: self.pick(1, 2, 3, 6)], n) for name in "fg"}
        others = {"w": self.random.integers(0, self.pick(2, 4, 10**6), n), "e": self.random.random(n) < 0.8}
        others |= {"t": self.random.integers(1, 5, n), "u": y + self.random.choice([0, 1, np.nan], n)}
        return {"columns": {"y": y, "a": a, "b": self.pick(self.numbers(), self.numbers(), 2 * a)} | labels | others}

    def model(self):
        family = self.pick(*(family for family in FAMILIES if family.support == self.support))
        model = {"formula": f"y ~ {self.pick(*RIGHT_SIDES)}", "family": family.name, "link": family.link}
        fields = self.some(**{name: OPTIONAL_FIELDS[name] for name in fields_taken(family) if name in OPTIONAL_FIELDS})
        return model | dict(self.pick([], *([field] for field in fields.items()), list(fields.items())))

    def supplied(self, derivatives):
        k = self.pick(1, 2, 5)
        scores = np.array([self.numbers() for _ in range(k)]).T
        scores -= scores.mean(axis=0)
        parts = {"scores": scores, "hessian": -np.nan_to_num(scores.T @ scores) - np.eye(k)} if derivatives else {}
        return {"log_likelihoods": self.numbers(), "n_parameters": k} | parts

    def predictions(self, table):
        points = self.some(quantiles=[[1e-300, 0.5, 1 - 1e-16]], times=[[0, 2], [1e-300, 1e300]])
        return self.pick({}, {"new_data": self.pick(table["data"], self.data())} | points)

    def request(self, path):
        self.support = supports.REAL if path in ("cox", "pretest") else self.support
        table = {"data": self.data()} | self.some(
            **{self.pick("weights", "precision_weights", "sampling_weights"): ["w"]}
        )
        clusters, criterion = self.some(clusters=[["f"], ["f", "g"]]), self.some(criterion=CRITERIA)
        vuong = self.some(alpha=[1e-9, 0.5], assume_correct_model=[True], method=["classical"])
        arrays = self.some(clusters=[np.arange(self.n) % 3, [np.arange(self.n) % 3, np.arange(self.n) // 4]])
        dependence = clusters or ({"serial": True} if self.n % 2 else {})
        arrays = (arrays or dependence) if "serial" in dependence else arrays | {"held_out": self.n % 3 == 0}
        derivatives = self.pick(True, False)
        search = self.some(keep=[["a"]], marginality=[False]) | criterion
        return {
            "fits": lambda: (
                table
                | self.model()
                | {"include": ["scores", "hessian", "log_likelihoods"]}
                | self.pick(clusters, {"serial": True}, {"covariance": "robust"})
                | self.predictions(table)
            ),
            "subsets": lambda: (
                table
                | self.model()
                | search
                | self.some(max_terms=[0, 1, 3], min_terms=[1], per_size=[2], average=[True], cp_variance=["smallest"])
            ),
            "stepwise": lambda: (
                table
                | self.model()
                | search
                | {"method": self.pick("forward", "backward", "both", "ordered_forward", "ordered_backward")}
                | self.some(order=["correlation"], rule=list(RULES), f_enter=[0, 2])
            ),
            "pretest": lambda: table | self.model() | self.some(keep=[["a"]], rule=list(RULES), new_data=[self.data()]),
            "cox": lambda: table | {"a": self.model(), "b": {"formula": "y ~ b + g"}},
            "vuong": lambda: table | {"a": self.model(), "b": self.model()} | dependence | vuong,
            "rankings": lambda: (
                table | {"models": [self.model() for _ in range(self.pick(1, 3))]} | dependence | criterion
            ),
            "orders": lambda: (
                {
                    "kind": self.pick("polynomial", "autoregression"),
                    "y": self.numbers(),
                    "max_order": self.pick(0, 1, 4),
                }
                | self.pick({}, {"x": self.numbers()})
                | criterion
            ),
            "vuong/log-likelihoods": lambda: (
                {side: self.supplied(derivatives) for side in "ab"}
                | {"relation": self.pick("nested", "non_nested", "unknown")}
                | arrays
                | vuong
            ),
            "rankings/log-likelihoods": lambda: (
                {"models": [self.supplied(False) for _ in range(self.pick(1, 4))]} | arrays | criterion
            ),
            "weighted-chi-square": lambda: {
                "weights": self.numbers(),
                "x": self.numbers(3),
                "probabilities": [self.pick(1e-300, 0.5, 1 - 1e-16)],
            },
        }[path]()


PATHS = [
    "fits",
    "subsets",
    "stepwise",
    "pretest",
    "cox",
    "vuong",
    "rankings",
    "orders",
    "vuong/log-likelihoods",
    "rankings/log-likelihoods",
    "weighted-chi-square",
]


@pytest.mark.parametrize("path", PATHS)
def test_answer_or_refusal(api, path):
    schema = DOCUMENT["paths"][f"/v1/{path}"]["post"]["responses"]["200"]["content"]["application/json"]["schema"]
    validator, statuses = jsonschema_rs.validator_for(schema | {"components": DOCUMENT["components"]}), {}
    for seed in range(ROUNDS):
        with np.errstate(all="ignore"):
            response = api.send(path, **Maker(seed).request(path), time_limit_s=10)
        statuses.setdefault(response.status_code, []).append(seed)
        assert "time limit" not in response.text, seed
        if response.status_code == 200:
            validator.validate(json.loads(response.text))
    assert statuses.keys() <= {200, 422}, statuses.get(500)
    assert 200 in statuses


@pytest.mark.parametrize("n", [3, 4, 1000, 10**12])
def test_extreme_significance_points_and_risks(api, n):
    points = api.get("significance-points", n=n, p=[0, 1, n - 2], q=[1, 2, 997, 100_000], alpha=[1e-12, 0.999])[
        "points"
    ]
    undefined = {point["rule"] for point in points if point["critical_value"] is None}
    assert undefined <= {"aicc", "double_adjusted_r2"}
    assert all(point["critical_value"] > 0 for point in points if point["rule"] not in undefined)
    curves = api.get("pretest/risk", q=1000, df=n - 2, critical_value=[1e-300, 1e5], noncentrality=[0, 1e7])["curves"]
    assert all(0 <= regret <= curve["max_regret"] + 1e-6 for curve in curves for regret in curve["regret"])
    assert api.client.get("/v1/pretest/risk?q=9&critical_value=1.7e308").status_code == 422
