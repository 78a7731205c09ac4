"""Independent rows or equal clusters, and few parameters."""

import numpy as np
from scipy import stats

from benchmarks.scenarios.parts import RESPONSES, Scenario, formula, grouped, regressors


def rivals(errors, n, many, few, signal, strength, derivatives=True):
    """Each model has its own regressors, and the two sets explain equally much."""
    family, respond = RESPONSES[errors]

    def draw(random, lead):
        x, z = regressors(random, n, many), regressors(random, n, few, "z")
        first, second = sum(x.values()) / many**0.5, sum(z.values()) / few**0.5
        eta = (signal + lead) * first + signal * second
        return x | z | {"y": respond(random, eta, (first + second) / 2**0.5)}

    models = [{"formula": formula(own), "family": family} for own in (("x", many), ("z", few))]
    name = f"{many} against {few} regressors, signal {signal:g}, {errors}, n = {n}"
    return Scenario("Overlapping" if derivatives else "No derivatives", name, draw, *models, strength, [], derivatives)


def nested(errors, n, extra, strength, derivatives=True):
    family, respond = RESPONSES[errors]

    def draw(random, lead):
        x, z = regressors(random, n, extra), regressors(random, n, 2, "z")
        return x | z | {"y": respond(random, 0.3 * z["z1"] + lead * x["x1"], x["x1"])}

    models = [{"formula": text, "family": family} for text in (formula(("z", 2), ("x", extra)), formula(("z", 2)))]
    name = f"{'' if derivatives else 'nested, '}{extra} extra, {errors}, n = {n}"
    return Scenario("Nested" if derivatives else "No derivatives", name, draw, *models, strength, [], derivatives)


def shape(family, n, strength):
    def draw(random, lead):
        x = regressors(random, n, 2)
        return x | {"y": np.exp(0.5 * x["x1"]) * random.weibull(1 + lead, n)}

    models = [{"formula": "y ~ x1 + x2", "family": name} for name in (family, "exponential")]
    return Scenario("Nested", f"exponential within {family}, n = {n}", draw, *models, strength)


def panel(name, clusters, a, b, signal, strength, two_way=False, derivatives=True):
    """Half of each variable's variance is common to a cluster, and with `two_way` some to a period too."""
    size = 30 if two_way else 10

    def draw(random, lead):
        def variable():
            period = np.tile(random.normal(size=size), clusters) if two_way else 0
            return (grouped(random, clusters, size) + period + random.normal(size=clusters * size)) / 2**0.5

        columns = {name: variable() for name in ("x1", "x2", "x3", "z1")}
        y = (signal + lead) * columns["x1"] + signal * columns["z1"] + variable()
        ids = {"firm": np.repeat(np.arange(clusters) * 1.0, size), "year": np.tile(np.arange(size) * 1.0, clusters)}
        return columns | ids | {"y": y}

    return Scenario(
        "Clustered" if derivatives else "No derivatives",
        f"{name}, {clusters} clusters" + (f" by {size}" if two_way else ""),
        draw,
        {"formula": a},
        {"formula": b},
        strength,
        ["firm", "year"] if two_way else ["firm"],
        derivatives,
    )


def boundary(larger, smaller, n, strength, zero_formula=None, shape=3):
    def draw(random, lead):
        x = regressors(random, n, 2)
        rate = np.exp(0.7 + 0.4 * x["x1"]) * (
            random.gamma(shape, 1 / shape, n) if smaller == "negative_binomial" else 1
        )
        if larger.startswith("zero"):
            rate = rate * (random.random(n) >= lead)
        elif lead:
            rate = rate * random.gamma(1 / lead, lead, n)
        return x | {"y": 1.0 * random.poisson(rate)}

    a = {"formula": "y ~ x1 + x2", "family": larger, "zero_formula": zero_formula}
    name = f"{smaller} within {larger}{f' ({zero_formula})' if zero_formula else ''}, n = {n}".replace("_", " ")
    return Scenario(
        "Boundary",
        name,
        draw,
        a,
        {"formula": "y ~ x1 + x2", "family": smaller},
        strength,
        cost=4 if zero_formula else 1,
    )


def clustered_boundary(count, size, strength):
    """A normal copula ties a cluster's counts together, so that each is still negative binomial."""

    def draw(random, lead):
        x, errors = (
            0.6**0.5 * grouped(random, count, size) + 0.4**0.5 * random.normal(size=count * size) for _ in "xe"
        )
        y = stats.nbinom.ppf(stats.norm.cdf(errors), 2, 0.4) * (random.random(x.size) >= lead)
        return {"x": x, "y": y, "g": np.repeat(np.arange(count), size)}

    a = {"formula": "y ~ x", "family": "zero_inflated_negative_binomial"}
    b = {"formula": "y ~ 1", "family": "negative_binomial"}
    name = f"a slope and a zero part, {count} clusters"
    return Scenario("Boundary", name, draw, a, b, strength, clusters=["g"])


def two_shapes(n, strength):
    """Gamma and Weibull tie when the truth is exponential."""

    def draw(random, lead):
        x = regressors(random, n, 2)
        return x | {"y": np.exp(0.5 * x["x1"]) * random.gamma(1 + lead, size=n)}

    models = [{"formula": "y ~ x1 + x2", "family": name} for name in ("gamma", "weibull")]
    return Scenario("Overlapping", f"gamma against Weibull, exponential truth, n = {n}", draw, *models, strength)


SCENARIOS = [
    rivals("normal", 250, 15, 1, 0, 0.45),
    rivals("normal", 250, 15, 1, 0.2, 0.3),
    rivals("normal", 100, 15, 1, 1, 0.6),
    rivals("normal", 100, 2, 2, 0.5, 0.4),
    rivals("heteroskedastic", 100, 6, 1, 0.5, 0.5),
    rivals("t(3)", 100, 6, 1, 0.5, 0.5),
    rivals("logit", 200, 6, 1, 0.4, 0.4),
    rivals("Poisson", 200, 6, 1, 0.4, 0.3),
    rivals("negative binomial", 200, 6, 1, 0.3, 0.3),
    rivals("gamma", 100, 3, 1, 0.5, 0.4),
    two_shapes(300, 5),
    nested("normal", 50, 1, 0.4),
    nested("normal", 50, 3, 0.5),
    nested("normal", 50, 10, 0.7),
    nested("heteroskedastic", 50, 1, 0.7),
    nested("heteroskedastic", 50, 3, 0.8),
    nested("heteroskedastic", 200, 1, 0.35),
    nested("heteroskedastic", 200, 3, 0.4),
    nested("t(3)", 50, 1, 0.4),
    nested("skewed", 50, 3, 0.5),
    nested("logit", 50, 1, 0.5),
    nested("logit", 100, 3, 0.4),
    nested("Poisson", 50, 1, 0.45),
    nested("overdispersed Poisson", 50, 1, 0.5),
    nested("overdispersed Poisson", 200, 3, 0.3),
    nested("gamma", 50, 1, 0.4),
    shape("weibull", 50, 0.4),
    shape("gamma", 50, 0.4),
    panel("overlapping", 30, "y ~ x1", "y ~ z1", 0.5, 0.4),
    panel("overlapping, 3 against 1", 30, "y ~ x1 + x2 + x3", "y ~ z1", 0.3, 0.5),
    panel("overlapping", 30, "y ~ x1", "y ~ z1", 0.5, 0.4, two_way=True),
    panel("nested, 1 extra", 30, "y ~ x1 + z1", "y ~ z1", 0, 0.3),
    panel("nested, 3 extra", 30, "y ~ x1 + x2 + x3 + z1", "y ~ z1", 0, 0.4),
    panel("nested, 1 extra", 30, "y ~ x1 + z1", "y ~ z1", 0, 0.3, two_way=True),
    boundary("negative_binomial", "poisson", 100, 0.2),
    boundary("poisson_lognormal", "poisson", 100, 0.2),
    boundary("zero_inflated_poisson", "poisson", 100, 0.1),
    boundary("zero_inflated_negative_binomial", "negative_binomial", 200, 0.2),
    boundary("zero_inflated_negative_binomial", "negative_binomial", 100, 0.5, shape=1),
    boundary("zero_inflated_poisson", "poisson", 100, 0.15, "~ x1"),
    clustered_boundary(40, 10, 0.4),
    rivals("normal", 250, 15, 1, 0.2, 0.3, derivatives=False),
    rivals("normal", 100, 15, 1, 1, 0.6, derivatives=False),
    rivals("heteroskedastic", 100, 6, 1, 0.5, 0.5, derivatives=False),
    rivals("t(3)", 100, 2, 2, 0.5, 0.4, derivatives=False),
    rivals("overdispersed Poisson", 200, 6, 1, 0.3, 0.4, derivatives=False),
    nested("heteroskedastic", 50, 3, 0.8, derivatives=False),
    panel("overlapping, 3 against 1", 30, "y ~ x1 + x2 + x3", "y ~ z1", 0.3, 0.5, derivatives=False),
]
