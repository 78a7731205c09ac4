"""An ordinary grouped table, and the parts of a mixed model's answer."""

import numpy as np


def grouped(seed=0, groups=12, size=8, family="gaussian", deviation=0.8):
    random = np.random.default_rng(seed)
    g, h = np.divmod(np.arange(groups * size), size)
    x, w = random.normal(size=g.size), random.normal(size=groups)[g]
    eta = 0.5 + 0.4 * x + deviation * random.normal(size=groups)[g] + 0.5 * random.normal(size=groups)[g] * x
    eta += 0.5 * random.normal(size=4)[h % 4]
    y = {
        "gaussian": lambda: eta + random.normal(size=g.size),
        "poisson": lambda: random.poisson(np.exp(eta)),
        "binomial": lambda: random.logistic(size=g.size) < eta,
        "gamma": lambda: random.gamma(3, np.exp(eta)),
    }[family]()
    return {"y": 1.0 * y, "x": x, "w": w, "g": g, "h": h % 4}


def fit(api, columns, formula, **options):
    return api.post("fits", data={"columns": columns}, formula=formula, **options)


def column(answer, field):
    return np.array([row[field] for row in answer["coefficients"]], float)


def deviations(answer):
    return np.concatenate([term["std_devs"] for term in answer["random_effects"]])


def with_an_empty_group(seed, groups=40, size=8):
    """Zero-inflated counts. The first group's zeros may all be structural, or its effect may be far below the rest."""
    random = np.random.default_rng(seed)
    g = np.repeat(np.arange(groups), size)
    x, w = random.normal(size=(2, g.size))
    level, deviation = random.choice([2, 4]), random.choice([0.3, 0.6, 1.2])
    counts = random.poisson(np.exp(level + 0.3 * x + deviation * random.normal(size=groups)[g]))
    return {"y": 1.0 * counts * (random.random(g.size) > 0.2) * (g > 0), "x": x, "w": w, "g": g, "h": g}
