"""What the designs are made of."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import signal, special

USUAL = 0.065
HARD = 0.085
"""The bound where a variance rests on few effective units."""


@dataclass(frozen=True)
class Scenario:
    group: str
    name: str
    draw: Callable
    """From a random generator and a strength to a table's columns."""
    a: dict
    b: dict
    strength: float
    """For the power column."""
    clusters: list = field(default_factory=list)
    derivatives: bool = True
    asks: str = "verdict"
    """The function of the study that puts the question."""
    options: dict = field(default_factory=dict)
    """More fields of the request."""
    bound: float = USUAL
    cost: int = 1
    """It gets this many times fewer samples."""


def models(first, second, family="gaussian", **shared):
    """A model is a formula, or its fields."""
    return [
        {"family": family, **shared, **({"formula": own} if isinstance(own, str) else own)} for own in (first, second)
    ]


def autoregression(random, rho, *shape):
    """Along the last axis, with unit variance."""
    shocks = random.normal(size=shape)
    shocks[..., 1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], shocks)


def regressors(random, n, count, prefix="x"):
    return {f"{prefix}{j + 1}": random.normal(size=n) for j in range(count)}


def formula(*groups):
    return "y ~ " + " + ".join(f"{prefix}{j + 1}" for prefix, count in groups for j in range(count))


def grouped(random, count, size):
    return np.repeat(random.normal(size=count), size)


# Each takes the generator, a linear predictor, and a regressor that the variance may depend on.
RESPONSES = {
    "normal": ("gaussian", lambda random, eta, x: eta + random.normal(size=eta.size)),
    "heteroskedastic": ("gaussian", lambda random, eta, x: eta + abs(x) * random.normal(size=eta.size)),
    "t(3)": ("gaussian", lambda random, eta, x: eta + random.standard_t(3, eta.size) / 3**0.5),
    "skewed": ("gaussian", lambda random, eta, x: eta + random.exponential(size=eta.size)),
    "logit": ("binomial", lambda random, eta, x: 1.0 * (random.random(eta.size) < special.expit(2 * eta))),
    "Poisson": ("poisson", lambda random, eta, x: 1.0 * random.poisson(np.exp(0.5 + 0.7 * eta))),
    "overdispersed Poisson": ("poisson", lambda random, eta, x: 1.0 * random.poisson(random.gamma(1, np.exp(1 + eta)))),
    "negative binomial": (
        "negative_binomial",
        lambda random, eta, x: 1.0 * random.poisson(random.gamma(2, np.exp(eta))),
    ),
    "small counts": ("poisson", lambda random, eta, x: 1.0 * random.poisson(np.exp(eta - 1))),
    "large counts": ("poisson", lambda random, eta, x: 1.0 * random.poisson(np.exp(1.5 + eta))),
    "Weibull": ("weibull", lambda random, eta, x: np.exp(eta) * random.exponential(size=eta.size)),
    "lognormal as gamma": ("gamma", lambda random, eta, x: random.lognormal(eta)),
    "gamma": ("gamma", lambda random, eta, x: random.gamma(2, np.exp(0.7 * eta))),
}
