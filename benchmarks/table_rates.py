"""How often a default coefficient table calls a zero slope significant at 5%, beside the plain sandwich."""

import argparse
from contextlib import suppress

import numpy as np
from scipy import signal

from modelpick.data.source import Source
from modelpick.data.table import Table
from modelpick.errors import Refusal
from modelpick.fitting.definition import ModelSpec
from modelpick.fitting.model import prepare
from modelpick.reports.fit_report import FitOptions, report_fit
from modelpick.server.app import warm_up

CLUSTERED = {"clusters": ["g"]}


def autoregression(random, rho, *shape):
    shocks = random.normal(size=shape) * np.where(np.arange(shape[-1]), (1 - rho**2) ** 0.5, 1)
    return signal.lfilter([1], [1, -rho], shocks)


def uneven(random):
    x = random.lognormal(0, 0.6, 150)
    return {"x": x, "y": x * random.normal(size=150)}


def overdispersed(random):
    return {"x": random.lognormal(0, 0.6, 150), "y": random.negative_binomial(2, 0.3, 150)}


def small_arm(random):
    return {"x": np.arange(400) < 30, "y": random.random(400) < 0.08}


def costs(random):
    return {"x": random.normal(size=50), "y": random.lognormal(0, 1.2, 50)}


def random_walk(random):
    return {"x": np.arange(100), "y": random.normal(size=100).cumsum()}


def groups(sizes, respond=lambda random, effects: effects + random.normal(size=effects.size)):
    def draw(random):
        g = np.repeat(np.arange(len(sizes)), sizes)
        x, effects = random.normal(size=(2, len(sizes)))[:, g]
        return {"x": x, "y": respond(random, 0.6 * effects), "g": g, "stratum": g // 2}

    return draw


def policy(random):
    g, year = np.divmod(np.arange(250), 10)
    return {"x": (g < 3) & (year > 4), "y": autoregression(random, 0.7, 25, 10).ravel(), "g": g, "year": year}


def series(rho, n):
    return lambda random: dict(zip("xy", autoregression(random, rho, 2, n), strict=True))


def binary(random, effects):
    return effects > random.logistic(size=effects.size)


DESIGNS = {
    "The variance grows with a skewed regressor": (uneven, {}, {}),
    "Overdispersed counts in a Poisson model": (overdispersed, {"family": "poisson"}, {}),
    "Rare events in an arm of 30 rows": (small_arm, {}, {}),
    "Lognormal costs in a gamma model, 50 rows": (costs, {"family": "gamma"}, {}),
    "6 clusters": (groups([20] * 6), {}, CLUSTERED),
    "12 clusters, logit": (groups([30] * 12, binary), {"family": "binomial"}, CLUSTERED),
    "One of 25 clusters has 60% of the rows": (groups([180] + [5] * 24), {}, CLUSTERED),
    "3 of 25 states treated, with state and year effects": (policy, {"absorb": ["g", "year"]}, CLUSTERED),
    "10 strata of 2 clusters": (groups([10] * 20), {}, CLUSTERED | {"strata": "stratum"}),
    "100 rows of AR(0.7)": (series(0.7, 100), {}, {"serial": True}),
    "300 rows of AR(0.95)": (series(0.95, 300), {}, {"serial": True}),
    "A trend in a random walk of 100 rows": (random_walk, {}, {"serial": True}),
}


def rejections(columns, model, dependence):
    table = Table.of_columns({name: 1.0 * values for name, values in columns.items()})
    source = Source(table, **dependence)
    prepared = prepare(source, ModelSpec(formula="y ~ x", **model))
    answers = (report_fit(prepared, source, FitOptions(covariance=name)) for name in ("robust", "sandwich"))
    return [(answer.coefficients[-1].p_value or 0) < 0.05 for answer in answers]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=1000)
    replications = parser.parse_args().replications
    warm_up()
    print("| Design | `robust` | `sandwich` |\n|---|--:|--:|")
    for name, (draw, model, dependence) in DESIGNS.items():
        random, found = np.random.default_rng(list(name.encode())), []
        for _ in range(replications):
            with np.errstate(all="ignore"), suppress(Refusal):
                found.append(rejections(draw(random), model, dependence))
        print("| {} | {:.1%} | {:.1%} |".format(name, *np.mean(found, axis=0)), flush=True)


if __name__ == "__main__":
    main()
