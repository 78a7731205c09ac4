"""Many parameters, each shared by rows of unequal variance."""

import numpy as np

from benchmarks.scenarios.absorbing import PAIRS
from benchmarks.scenarios.parts import HARD, RESPONSES, Scenario, autoregression, models, regressors

# Each has a family, a kind of weights, and the response given a linear predictor, the weights and x1.
CAUSES = {
    "sampling weights": ("gaussian", "sampling_weights", lambda random, eta, w, x: random.normal(eta)),
    "wrong precision weights": ("gaussian", "precision_weights", lambda random, eta, w, x: random.normal(eta)),
    "right precision weights": ("gaussian", "precision_weights", lambda random, eta, w, x: random.normal(eta, w**-0.5)),
    "sampled counts": ("poisson", "sampling_weights", lambda random, eta, w, x: random.poisson(np.exp(2 + eta))),
    "overdispersed counts": (
        "poisson",
        None,
        lambda random, eta, w, x: random.poisson(random.gamma(2, np.exp(2 + eta) / 2)),
    ),
    "noise that grows with the regressor": ("gaussian", None, lambda random, eta, w, x: random.normal(eta, abs(x))),
}


def panel(kind, firms, years, cause, strength, clustered=False, **more):
    (family, weights, respond), shared = CAUSES[cause], "both" in kind

    def draw(random, lead):
        firm, x = np.repeat(np.arange(firms), years), regressors(random, firms * years, 2)
        own = random.normal(size=firms)[firm // 2 if "regions" in kind else firm]
        w = random.lognormal(size=firms)[firm] if "regions" in kind else random.lognormal(sigma=0.7, size=firm.size)
        eta = 0.7 * (x["x1"] + x["x2"] * ("in one" in kind or shared))
        eta += lead * x["x1"] + 0.7 * own if shared else lead * own * (x["x1"] if "slopes" in kind else 1)
        y, year = respond(random, eta, w, x["x1"]), np.tile(np.arange(years), firms)
        return x | {"y": y, "w": w, "firm": firm, "year": year, "region": firm // 2}

    name = f"{kind}, {firms} by {years}, {cause}" + ", clustered by firm" * clustered
    pair, options = models(*PAIRS[kind], family), {weights: "w"} if weights else {}
    return Scenario("Uneven", name, draw, *pair, strength, ["firm"] * clustered, options=options, **more)


def plants(kind, firms, per_firm, sizes, strength, errors="normal", weighted=False, **more):
    """The clusters are plants, whose rows are much alike. Each effect spans only a few of them."""
    (family, respond), shared = RESPONSES[errors], "both" in kind

    def draw(random, lead):
        count = firms * per_firm
        plant = np.repeat(np.arange(count), random.choice(sizes, count))
        firm, own = plant // per_firm, random.normal(size=firms)[plant // per_firm]
        x = {name: values[plant] for name, values in regressors(random, count, 4).items()}
        eta = 0.3 * (x["x1"] * ("both, nested" not in kind) + x["x2"] * ("in one" in kind or shared))
        eta += random.normal(size=count)[plant]
        eta += lead * x["x1"] + 0.4 * own if shared else lead * own
        w, year = random.lognormal(sigma=0.7, size=count)[plant], random.integers(5, size=plant.size)
        return x | {"y": respond(random, eta, None), "w": w, "firm": firm, "plant": plant, "year": year}

    name = (
        f"{kind}, {firms} by {per_firm} clusters of {' or '.join(map(str, sizes))}, {errors}" + ", weighted" * weighted
    )
    options = {"sampling_weights": "w"} if weighted else {}
    return Scenario("Uneven", name, draw, *models(*PAIRS[kind], family), strength, ["plant"], options=options, **more)


def crossing(kind, firms, clusters, strength):
    """Each firm has two rows, in clusters drawn at random. Regressors and errors are alike within a cluster."""

    def draw(random, lead):
        firm, cluster = np.repeat(np.arange(firms), 2), random.integers(clusters, size=2 * firms)
        errors, *x = (random.normal(size=(5, clusters))[:, cluster] + random.normal(size=(5, firm.size))) / 2**0.5
        y = (lead + 0.5 * ("nested" not in kind)) * x[0] + 0.5 * x[1] + errors
        columns = {"y": y, "firm": firm, "cluster": cluster, "year": np.arange(firm.size) % 2}
        return columns | {f"x{j + 1}": values for j, values in enumerate(x)}

    name = f"{kind}, {firms} by 2, across {clusters} clusters"
    return Scenario("Uneven", name, draw, *models(*PAIRS[kind]), strength, ["cluster"], bound=HARD, cost=2)


def policy(states, years, strength):
    """A quarter of the states adopt it halfway. Errors persist, and each state counts by its population."""

    def draw(random, lead):
        state, year = np.divmod(np.arange(states * years), years)
        adopted, people = 1.0 * ((state % 4 == 0) & (year >= years / 2)), random.lognormal(size=states)[state]
        y = lead * adopted + random.normal(size=states)[state] + autoregression(random, 0.7, states, years).ravel()
        return {"y": y, "adopted": adopted, "w": people, "state": state, "year": year}

    pair, name = models("y ~ adopted", "y ~ 1", absorb=["state", "year"]), f"a policy in {states} weighted states"
    return Scenario("Uneven", name, draw, *pair, strength, ["state"], options={"sampling_weights": "w"}, bound=HARD)


SCENARIOS = [
    panel("absorbed, nested", 500, 3, "sampling weights", 0.5),
    panel("absorbed, nested", 500, 2, "wrong precision weights", 0.6, clustered=True),
    panel("absorbed, nested", 500, 3, "sampled counts", 0.2),
    panel("absorbed, nested", 2000, 5, "overdispersed counts", 0.25, cost=4),
    panel("absorbed in one", 500, 3, "sampling weights", 0.6, clustered=True),
    panel("absorbed in both", 500, 3, "sampling weights", 0.2),
    panel("absorbed in both", 500, 3, "right precision weights", 0.2),
    panel("nested", 40, 4, "sampling weights", 0.8, clustered=True),
    panel("for regions of two", 50, 10, "sampling weights", 0.6, clustered=True),
    panel("as slopes", 80, 4, "noise that grows with the regressor", 1, cost=2),
    plants("in one", 50, 3, [2, 4, 20], 1.1, cost=2),
    plants("in both", 50, 2, [8], 0.7, cost=2),
    plants("absorbed, nested", 400, 3, [2, 4, 20], 0.5, cost=2),
    plants("absorbed, nested", 400, 3, [6], 0.5, weighted=True, cost=2),
    plants("absorbed, nested", 400, 3, [6], 0.7, "large counts", cost=4),
    plants("absorbed in one", 400, 3, [2, 4, 20], 0.6, cost=4),
    plants("absorbed in both", 400, 2, [8], 0.25, cost=4),
    plants("absorbed in both, nested by three", 300, 2, [8], 0.25, cost=2),
    crossing("absorbed in both", 1000, 30, 0.6),
    crossing("absorbed in both, nested", 1000, 50, 0.3),
    crossing("absorbed in both, nested by three", 1000, 15, 0.7),
    policy(50, 10, 1.2),
]
