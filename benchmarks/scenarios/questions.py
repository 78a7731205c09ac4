"""The confidence set, Cox's tests and White's. Above strength 0 there is a worse or a wrong model to find."""

import numpy as np

from benchmarks.scenarios.parts import HARD, RESPONSES, Scenario, grouped, models, regressors


def confidence_set(name, slopes, kept, rivals, strength, errors="normal", asks="left_out"):
    """`kept` is a best model. At strength above 0, x1 matters and the last rival lacks it."""
    family, respond = RESPONSES[errors]

    def draw(random, lead):
        x = regressors(random, 200, len(slopes))
        return x | {"y": respond(random, np.dot(slopes, list(x.values())) + lead * x["x1"], x["x1"])}

    a, *others = (models(own, own, family)[0] for own in [kept, *rivals])
    return Scenario("Confidence set", name, draw, a, others[-1], strength, asks=asks, options={"others": others[:-1]})


def cox(name, n, strength, cluster_size=1):
    def draw(random, lead):
        x2, other, errors = (random.normal(size=n) + grouped(random, n // cluster_size, cluster_size) for _ in range(3))
        x1 = 0.6 * x2 + 0.8 * other
        errors *= abs(x1) if cluster_size == 1 else 1
        return {"y": x2 + lead * x1 + errors, "x1": x1, "x2": x2, "g": np.arange(n) // cluster_size}

    clusters = ["g"] * (cluster_size > 1)
    return Scenario("Cox", f"{name}, n = {n}", draw, *models("y ~ x1", "y ~ x2"), strength, clusters, asks="cox")


def white(family, n, strength, censoring=0.0, cluster_size=1, shared=0.0):
    """`shared` is the share of each variable's variance that is common to a cluster."""

    def draw(random, lead):
        own, common = random.normal(size=(2, n)), random.normal(size=(2, n // cluster_size)).repeat(cluster_size, 1)
        x, errors = np.sqrt(1 - shared) * own + np.sqrt(shared) * common
        errors = np.log(random.exponential(size=n)) if family == "weibull" else errors
        y = 0.5 * x + 0.7 * errors * np.exp(lead * x)
        y, ends = y if family == "gaussian" else np.exp(y), random.exponential(censoring or np.inf, n)
        return {"y": np.minimum(y, ends), "seen": 1.0 * (y <= ends), "x": x, "g": np.arange(n) // cluster_size}

    pair = models("y ~ x", "y ~ x", family, **({"event": "seen"} if censoring else {}))
    name = f"{'censored ' * bool(censoring)}{family}, n = {n}"
    name += f", {n // cluster_size} clusters that share {shared:.0%}" * (cluster_size > 1)
    return Scenario("White", name, draw, *pair, strength, ["g"] * (cluster_size > 1), asks="white", bound=HARD)


ONE_EACH = [f"y ~ x{j}" for j in range(1, 7)]
SCENARIOS = [
    confidence_set("a near tie, nested", [0.05, 0.5], "y ~ x1 + x2", ["y ~ x2"], 0.18),
    confidence_set("a near tie, from vectors", [0.05, 0.5], "y ~ x1 + x2", ["y ~ x2"], 0.4, asks="left_out_of_vectors"),
    confidence_set("the true model among six padded ones", [0] * 6, "y ~ 1", ONE_EACH[::-1], 0),
    confidence_set("six equally good models", [0.4] * 6, ONE_EACH[0], ONE_EACH[1:], 0.4),
    confidence_set(
        "negative binomial on Poisson data",
        [0, 0.5],
        {"formula": "y ~ x2", "family": "negative_binomial"},
        ["y ~ x2"],
        0.6,
        "Poisson",
    ),
    cox("heteroskedastic", 200, 0.8),
    cox("heteroskedastic", 50, 1.5),
    cox("30 clusters", 300, 0.5, 10),
    white("gaussian", 100, 0.3),
    white("weibull", 100, 0.4, censoring=2.5),
    white("lognormal", 300, 0.2, censoring=1),
    white("gaussian", 150, 0.4, cluster_size=5),
    white("gaussian", 300, 0.4, cluster_size=10, shared=0.5),
]
