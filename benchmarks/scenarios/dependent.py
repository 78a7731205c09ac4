"""Few or unequal clusters, time series, and weights."""

import numpy as np

from benchmarks.scenarios.parts import HARD, Scenario, autoregression, models, regressors

NESTED, OVERLAPPING = ("y ~ x1 + x2", "y ~ x2"), ("y ~ x1", "y ~ x2")


def _kind(pair):
    """Its name, and the slope of x1 at which the pair ties."""
    return ("nested", 0) if pair is NESTED else ("overlapping", 1)


def groups(name, sizes, pair, strength, treated=0, **more):
    """x1 is constant within a cluster, and so is half of the error."""
    kind, tie = _kind(pair)

    def draw(random, lead):
        group = np.repeat(np.arange(len(sizes)), sizes)
        x1, x2, shocks = random.normal(size=(3, len(sizes)))[:, group]
        x1, x2 = 1.0 * (group < treated) if treated else x1, x2 if tie else random.normal(size=group.size)
        return {"y": (tie + lead) * x1 + x2 + shocks + random.normal(size=group.size), "x1": x1, "x2": x2, "g": group}

    return Scenario("Few clusters", f"{kind}, {name}", draw, *models(*pair), strength, ["g"], bound=HARD, **more)


def one_treated_state(formula, strength):
    def draw(random, lead):
        state, year = np.divmod(np.arange(250), 10)
        since = (state == 0) * (year - 5).clip(0)
        y = lead * (since > 0) + autoregression(random, 0.7, 25, 10).ravel()
        return {"y": y, "policy": since > 0, "since": since, "g": state, "year": year}

    pair = [model | {"absorb": ["g", "year"]} for model in models(formula, "y ~ 1")]
    return Scenario("Few clusters", f"one of 25 states is treated, AR(0.7), {formula}", draw, *pair, strength, ["g"])


def series(n, rho, pair, strength, x1=None, **more):
    kind, tie = _kind(pair)
    fixed = {"a trend": np.linspace(-1.7, 1.7, n), "a break": 1.0 * (np.arange(n) > 0.8 * n)}

    def draw(random, lead):
        first, second, errors = autoregression(random, rho, 3, n)
        first = fixed.get(x1, first)
        return {"y": (tie + lead) * first + second + errors, "x1": first, "x2": second}

    name = f"{x1 or kind}, AR({rho:g}), n = {n}" + ", from vectors" * ("derivatives" in more)
    return Scenario("Serial", name, draw, *models(*pair), strength, options={"serial": True}, bound=HARD, **more)


def in_time(name, model, rho, strength):
    """Terms that can fit the slow movements of twenty years of monthly errors."""
    month = np.arange(240)
    columns = {"month": month, "year": month // 12, "episode": np.select([month // 12 == 3, month // 12 == 13], [1, 2])}

    effect = columns["episode"] > 0 if "episode" in model["formula"] else np.sin(columns["year"] / 2)

    def draw(random, lead):
        return columns | {"y": lead * effect + autoregression(random, rho, 240)}

    pair = models(model, "y ~ 1")
    return Scenario("Serial", f"{name}, AR({rho:g})", draw, *pair, strength, options={"serial": True}, bound=HARD)


def years_against_a_regressor(rho, strength):
    def draw(random, lead):
        (x1, x2, errors), year = autoregression(random, rho, 3, 240), np.arange(240) // 12
        return {"y": 0.5 * (x1 + x2) + lead * x1 + errors, "x1": x1, "x2": x2, "year": year}

    pair, name = models("y ~ x1 + C(year)", "y ~ x2"), f"year effects in one, AR({rho:g})"
    return Scenario("Serial", name, draw, *pair, strength, options={"serial": True}, bound=HARD)


def forecasts(n, horizon, strength):
    """Each forecast's error is a sum of `horizon` shocks, and half of it is its own."""

    def draw(random, lead):
        shared, a, b = (np.convolve(random.normal(size=n + horizon - 1), np.ones(horizon), "valid") for _ in range(3))
        return {"a": -((shared + a) ** 2) / (4 * horizon), "b": -((shared + (1 + lead) * b) ** 2) / (4 * horizon)}

    name, bound = f"forecasts {horizon} ahead, n = {n}", {"bound": HARD} if horizon > 1 else {}
    return Scenario("Held out", name, draw, {}, {}, strength, asks="held_out", options={"serial": True}, **bound)


def sharp_and_blunt(n, strength):
    """Two normal forecasts of a standard normal, too narrow and too wide. Their differences are very skewed."""

    def draw(random, lead):
        y, variances = random.normal(size=n), {"a": 0.6 + 0.4 * lead, "b": 1.8505}
        return {side: -(np.log(variance) + y**2 / variance) / 2 for side, variance in variances.items()}

    return Scenario(
        "Held out", f"too narrow against too wide, n = {n}", draw, {}, {}, strength, asks="held_out", bound=HARD
    )


def weighted(kind, name, n, pair, strength, noise, family="gaussian"):
    """`noise` gives each row's standard deviation from its weight."""
    relation, tie = _kind(pair)

    def draw(random, lead):
        x, weights = regressors(random, n, 2), random.lognormal(sigma=0.8, size=n)
        eta = (0.5 * tie + lead) * x["x1"] + 0.5 * x["x2"]
        if family == "gamma":
            return x | {"y": np.exp(eta) * random.gamma(4 * weights, 1 / (4 * weights)), "w": weights}
        y = eta + noise(weights) * random.normal(size=n)
        return x | {"y": 1.0 * (y > 0) if family == "binomial" else y, "w": weights}

    name = f"{kind.replace('_', ' ')}, {name}, {relation}, {family}, n = {n}"
    return Scenario("Weights", name, draw, *models(*pair, family), strength, options={kind: "w"})


def survey(strength):
    """Rows with a high response are drawn more often, in 40 villages."""

    def draw(random, lead):
        village, x = np.repeat(np.arange(40), 30), regressors(random, 1200, 2)
        x["x1"] += random.normal(size=40)[village]
        y = lead * x["x1"] + 0.5 * x["x2"] + 0.5 * random.normal(size=40)[village] + random.normal(size=1200)
        chances = np.where(y + x["x1"] > 0, 0.6, 0.15)
        drawn = random.random(1200) < chances
        return {name: values[drawn] for name, values in (x | {"y": y, "w": 1 / chances, "g": village}).items()}

    name, options = "sampling weights, drawn by the response, nested, 40 clusters", {"sampling_weights": "w"}
    return Scenario("Weights", name, draw, *models(*NESTED), strength, ["g"], options=options)


SCENARIOS = [
    groups("5 clusters", [8] * 5, NESTED, 3),
    groups("6 clusters, from vectors", [10] * 6, NESTED, 4, derivatives=False),
    groups("one of 30 holds 58% of the rows, from vectors", [200] + [5] * 29, OVERLAPPING, 3, derivatives=False),
    groups("10 clusters", [8] * 10, OVERLAPPING, 3),
    groups("one of 40 holds 39% of the rows", [100] + [4] * 39, NESTED, 1),
    groups("one of 40 holds 39% of the rows", [100] + [4] * 39, OVERLAPPING, 2),
    groups("one of 30 holds 58% of the rows", [200] + [5] * 29, NESTED, 1),
    groups("one of 41 holds 80% of the rows, and is among 14 treated", [800] + [5] * 40, NESTED, 2.5, treated=14),
    groups("30 clusters of 1 to 150 rows", np.geomspace(1, 150, 30).astype(int), NESTED, 1),
    groups("3 of 40 clusters are treated", [10] * 40, NESTED, 3, treated=3),
    groups("1 of 25 clusters is treated", [10] * 25, NESTED, 5, treated=1),
    one_treated_state("y ~ policy", 5),
    one_treated_state("y ~ C(since)", 6),
    series(200, 0.7, NESTED, 0.4),
    series(200, 0.7, OVERLAPPING, 0.5),
    series(400, 0.9, NESTED, 0.5),
    series(120, 0.95, OVERLAPPING, 3),
    series(60, 0.5, OVERLAPPING, 0.8),
    series(200, 0.7, NESTED, 0.6, "a trend"),
    series(200, 0.7, NESTED, 2, "a break"),
    series(100, 0.99, NESTED, 5, "a break"),
    in_time("year effects", {"formula": "y ~ C(year)"}, 0.7, 3),
    in_time("absorbed year effects", {"formula": "y ~ 1", "absorb": ["year"]}, 0.7, 5),
    in_time("a spline in time", {"formula": "y ~ ns(month, 15)"}, 0.7, 5),
    years_against_a_regressor(0.7, 1.5),
    in_time("two short episodes", {"formula": "y ~ C(episode)"}, 0.9, 5),
    series(200, 0.7, NESTED, 0.5, derivatives=False),
    forecasts(100, 1, 0.4),
    forecasts(200, 6, 0.6),
    sharp_and_blunt(100, 1),
    weighted("precision_weights", "right", 60, NESTED, 0.35, lambda weights: weights**-0.5),
    weighted("precision_weights", "wrong", 100, NESTED, 0.4, np.ones_like),
    weighted("precision_weights", "right", 100, OVERLAPPING, 0.4, lambda weights: weights**-0.5),
    weighted("precision_weights", "right", 100, OVERLAPPING, 0.2, None, "gamma"),
    weighted("sampling_weights", "lognormal", 100, NESTED, 0.4, np.ones_like),
    weighted("sampling_weights", "lognormal", 200, OVERLAPPING, 0.4, np.ones_like),
    weighted("sampling_weights", "lognormal", 200, NESTED, 0.4, np.ones_like, "binomial"),
    survey(0.25),
]
