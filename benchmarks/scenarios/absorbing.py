"""Fits that absorb much of some rows' or clusters' errors."""

import numpy as np

from benchmarks.scenarios.parts import HARD, RESPONSES, Scenario, autoregression, models, regressors

PAIRS = {
    "nested": ("y ~ x1 + C(firm)", "y ~ x1"),
    "in one": ("y ~ x1 + C(firm)", "y ~ x2"),
    "in both": ("y ~ x1 + C(firm)", "y ~ x2 + C(firm)"),
    "in both, nested": ("y ~ x1 + x2 + C(firm)", "y ~ x2 + C(firm)"),
    "as slopes": ("y ~ x1 + x1:C(firm)", "y ~ x1"),
    "for regions of two": ("y ~ x1 + C(region)", "y ~ x1"),
    "for years": ("y ~ x1 + C(year)", "y ~ x1"),
    "absorbed, nested": ({"formula": "y ~ x1", "absorb": ["firm"]}, "y ~ x1"),
    "absorbed in one": ({"formula": "y ~ x1", "absorb": ["firm", "year"]}, "y ~ x2"),
    "absorbed in both": ({"formula": "y ~ x1", "absorb": ["firm"]}, {"formula": "y ~ x2", "absorb": ["firm"]}),
    "absorbed in both, nested by three": (
        {"formula": "y ~ x1 + x2 + x3 + x4", "absorb": ["firm"]},
        {"formula": "y ~ x2", "absorb": ["firm"]},
    ),
    "absorbed in both, nested": (
        {"formula": "y ~ x1 + x2", "absorb": ["firm", "year"]},
        {"formula": "y ~ x2", "absorb": ["firm", "year"]},
    ),
}


def effects(kind, firms, years, errors="normal", clusters=(), strength=0.5, slope=0.3, **more):
    """With a range of `years` the panel is unbalanced, and its shorter series are the noisier."""
    (family, respond), shared = RESPONSES[errors], "both" in kind

    def draw(random, lead):
        sizes = np.resize(years, firms)
        firm, year = np.repeat(np.arange(firms), sizes), np.concatenate([np.arange(size) for size in sizes])
        x, own = regressors(random, firm.size, 2), random.normal(size=(2, firms))
        first = 0 if "both, nested" in kind else slope
        second = slope if "in one" in kind or shared else 0
        if shared:
            eta = (first + lead) * x["x1"] + second * x["x2"] + 0.4 * own[0][firm]
        else:
            effect = {
                "as slopes": own[0][firm] * x["x1"],
                "for years": own[1][year % firms],
                "for regions of two": own[0][firm // 2],
            }.get(kind, own[0][firm])
            eta = first * x["x1"] + second * x["x2"] + lead * effect
        y = respond(random, eta, np.sqrt(sizes.mean() / sizes)[firm])
        return x | {"y": y, "firm": firm, "year": year, "region": firm // 2}

    span = f"{years[0]} to {years[-1]}" if isinstance(years, range) else years
    name = f"{kind}, {firms} by {span}, {errors}" + f", clustered by {' and '.join(clusters)}" * bool(clusters)
    group = "Firm effects" if more.get("derivatives", True) and "asks" not in more else "Firm effects, from vectors"
    return Scenario(group, name, draw, *models(*PAIRS[kind], family), strength, list(clusters), **more)


def lasting_errors(kind, firms, years, strength):
    """The regressors and the errors persist within each firm."""

    def draw(random, lead):
        x1, x2, errors = autoregression(random, 0.8, 3, firms, years).reshape(3, -1)
        firm = np.repeat(np.arange(firms), years)
        y = (lead + 0.5 * ("nested" not in kind)) * x1 + 0.5 * x2 + random.normal(size=firms)[firm] + errors
        return {"y": y, "x1": x1, "x2": x2, "firm": firm, "year": np.tile(np.arange(years), firms)}

    name = f"{kind}, {firms} by {years}, AR(0.8) within firms, clustered by firm"
    return Scenario("Firm effects", name, draw, *models(*PAIRS[kind]), strength, ["firm"])


def noisy_firms(firms, years, strength, **more):
    def draw(random, lead):
        firm = np.repeat(np.arange(firms), years)
        errors = random.lognormal(sigma=0.5, size=firms)[firm] * random.normal(size=firm.size)
        return {"y": lead * random.normal(size=firms)[firm] + errors, "firm": firm}

    name = f"nested, {firms} by {years}, each firm with its own variance"
    return Scenario("Firm effects", name, draw, *models("y ~ C(firm)", "y ~ 1"), strength, **more)


def shapes_with_dummies(firms, years, strength):
    """So many dummies bias the estimate of the shape."""

    def draw(random, lead):
        firm = np.repeat(np.arange(firms), years)
        return {"y": np.exp(random.normal(size=firms))[firm] * random.weibull(1 + lead, firm.size), "firm": firm}

    pair = models({"family": "weibull"}, {"family": "exponential"}, formula="y ~ C(firm)")
    return Scenario("Firm effects", f"in both, exponential within Weibull, {firms} by {years}", draw, *pair, strength)


def movers(workers, firms, clusters, strength, nested=True):
    """Three years, in each of which a fifth of the workers change firms."""

    def draw(random, lead):
        jobs = random.integers(firms, size=(workers, 3))
        for year in (1, 2):
            jobs[:, year] = np.where(random.random(workers) < 0.2, jobs[:, year], jobs[:, year - 1])
        worker, firm, x = np.repeat(np.arange(workers), 3), jobs.ravel(), random.normal(size=3 * workers)
        z = random.normal(size=x.size)
        y = 0.3 * (x + z) + random.normal(size=workers)[worker] + lead * random.normal(size=firms)[firm]
        return {"y": y + random.normal(size=y.size), "x": x, "z": z, "worker": worker, "firm": firm}

    smaller = {"absorb": ["worker"], "formula": "y ~ x" if nested else "y ~ z"}
    pair = models({"absorb": ["worker", "firm"]}, smaller, formula="y ~ x")
    name = (
        f"absorbed{', nested' if nested else ' in one'}, {firms} firms beside {workers} workers"
        + ", clustered by worker" * bool(clusters)
    )
    return Scenario("Firm effects", name, draw, *pair, strength, clusters, cost=4)


def dummy(rows, n, errors, strength, each=False):
    family, respond = RESPONSES[errors]

    def draw(random, lead):
        x, event = random.normal(size=n), (np.arange(n) < rows) * (1 + np.arange(n) * each)
        return {"y": respond(random, 0.3 * x + lead * (event > 0), 1 + (event > 0)), "x": x, "event": event}

    name = f"{f'a dummy for each of {rows}' if each else f'a dummy on {rows}'} of {n} rows, {errors}"
    return Scenario("Few rows", name, draw, *models("y ~ x + C(event)", "y ~ x", family), strength)


def skewed_regressor(n, power, strength, **more):
    def draw(random, lead):
        x, z = random.normal(size=n), random.lognormal(size=n)
        return {"y": x + lead * z + z**power * random.normal(size=n), "x": x, "z": z}

    name = f"a lognormal regressor{' that drives the variance' * bool(power)}, n = {n}"
    return Scenario("Few rows", name, draw, *models("y ~ x + z", "y ~ x"), strength, **more)


SCENARIOS = [
    effects("nested", 40, 10, clusters=["firm"], strength=0.3),
    effects("nested", 50, 2, strength=0.8),
    effects("nested", 40, range(2, 13), "heteroskedastic", ["firm"]),
    effects("nested", 30, 30, clusters=["firm", "year"], strength=0.3, cost=2),
    effects("nested", 40, 6, clusters=["region"]),
    effects("nested", 40, 10, "large counts", ["firm"], 0.15),
    effects("nested", 30, 20, "logit", ["firm"], 0.3),
    effects("nested", 40, 3, "gamma", ["firm"], 0.9),
    effects("nested", 40, 4, "Weibull", strength=0.7),
    effects("nested", 30, 6, "negative binomial", ["firm"]),
    effects("as slopes", 40, 10, clusters=["firm"], strength=0.3),
    effects("for regions of two", 40, 10, clusters=["firm"]),
    effects("for years", 40, 10, clusters=["firm"], strength=0.3),
    effects("in one", 50, 4, clusters=["firm"], strength=0.8),
    effects("in one", 100, 3, strength=0.8, cost=2),
    effects("in one", 60, 2, strength=3, slope=2),
    effects("in one", 50, range(2, 9), "heteroskedastic", ["firm"], 1),
    effects("in one", 30, 20, "logit", ["firm"]),
    effects("in one", 50, 3, "gamma", strength=1.2),
    effects("in one", 50, 3, "Weibull", strength=1.2),
    effects("in one", 40, 6, "negative binomial", strength=0.8),
    effects("nested", 40, 4, "lognormal as gamma", strength=0.9),
    effects("in one", 40, 6, "lognormal as gamma", ["firm"], 1),
    effects("in one", 50, 3, "large counts", ["firm"]),
    effects("in both", 50, 2, strength=0.8, slope=1),
    effects("in both", 50, range(1, 7), "heteroskedastic", slope=1),
    effects("in both", 50, 2, "gamma", strength=1, slope=1),
    effects("in both", 40, 3, "large counts", ["firm"], 0.3),
    effects("in both, nested", 50, 2, strength=0.4),
    effects("in both, nested", 25, 24, "logit", strength=0.15),
    lasting_errors("in both", 40, 8, 0.4),
    lasting_errors("in both, nested", 40, 8, 0.3),
    noisy_firms(30, 5, 0.8),
    noisy_firms(30, 2, 1.5, bound=HARD),
    shapes_with_dummies(50, 4, 0.6),
    effects("nested", 60, 3, clusters=["firm"], strength=0.7, asks="vectors"),
    effects("in one", 50, 4, clusters=["firm"], strength=1, asks="vectors"),
    effects("in one", 100, 2, strength=1.5, derivatives=False, cost=2),
    effects("in both", 100, 8, strength=0.2, slope=0.5, derivatives=False, cost=4),
    effects("absorbed, nested", 3000, 2, strength=0.25, cost=4),
    effects("absorbed, nested", 2000, range(2, 6), "heteroskedastic", ["firm"], 0.2, cost=4),
    effects("absorbed, nested", 2000, 3, "large counts", ["firm"], 0.1, cost=4),
    effects("absorbed, nested", 2000, 3, "small counts", strength=0.4, cost=4),
    effects("absorbed in one", 3000, 2, strength=0.4, cost=4),
    effects("absorbed in one", 2000, 3, clusters=["firm"], strength=0.3, cost=4),
    effects("absorbed in one", 3000, 2, "large counts", ["firm"], 0.3, cost=4),
    effects("absorbed in one", 2000, 3, "small counts", strength=0.6, cost=4),
    effects("absorbed in both", 3000, 2, strength=0.08, slope=1, cost=4),
    effects("absorbed in both", 2000, 3, "large counts", ["firm"], 0.03, cost=4),
    effects("absorbed in both", 3000, 2, "small counts", strength=0.15, cost=4),
    effects("absorbed in both, nested", 3000, 2, clusters=["firm"], strength=0.05, cost=4),
    effects("absorbed in both, nested", 3000, 2, "small counts", strength=0.08, cost=4),
    movers(2000, 200, [], 0.25),
    movers(2000, 1500, ["worker"], 0.6),
    movers(2000, 600, ["worker"], 0.6, nested=False),
    dummy(1, 300, "normal", 4),
    dummy(2, 300, "normal", 9),
    dummy(5, 300, "normal", 2),
    dummy(10, 300, "heteroskedastic", 2),
    dummy(10, 200, "normal", 1.5, each=True),
    dummy(1, 200, "large counts", 1.2),
    dummy(4, 200, "gamma", 2.5),
    dummy(1, 200, "Weibull", 3),
    dummy(20, 200, "logit", 0.8),
    skewed_regressor(100, 0, 0.2),
    skewed_regressor(100, 0.5, 0.6, bound=HARD),
]
