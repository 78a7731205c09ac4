"""False answers at a nominal 5% on null designs that are themselves drawn at random.

Chosen designs only show the faults that somebody has thought of. Here a seed picks the family, parts, weights,
dependence, group sizes, regressors and question. Rows are tied together by a normal copula, so that each row's own
distribution, and with it the null hypothesis, is exact under any dependence.
"""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import astuple, dataclass
from functools import partial

import numpy as np
from scipy import special, stats

from benchmarks.scenarios.parts import HARD, autoregression
from modelpick.comparison.pair import judge_fits
from modelpick.errors import Refusal
from modelpick.server.app import warm_up
from modelpick.server.routes.comparison import fit_both, rankings
from modelpick.server.routes.fits import fits
from modelpick.server.schemas.comparison import RankingsRequest, VuongRequest
from modelpick.server.schemas.fits import FitRequest

ALPHA, ABSURD_P, FALSE_ALARMS, LEAST_ANSWERED = 0.05, 1e-8, 0.002, 0.7

# The family that is fitted, and the response's quantile at a chance u and a linear predictor.
RESPONSES = {
    "normal": ("gaussian", lambda u, eta: eta + special.ndtri(u)),
    "t(4)": ("gaussian", lambda u, eta: eta + special.stdtrit(4, u)),
    "skewed": ("gaussian", lambda u, eta: eta - np.log(u) - 1),
    "Poisson": ("poisson", lambda u, eta: stats.poisson.ppf(u, np.exp(1 + 0.7 * eta))),
    "overdispersed": ("poisson", lambda u, eta: stats.nbinom.ppf(u, 2, 2 / (2 + np.exp(1.5 + 0.7 * eta)))),
    "negative binomial": ("negative_binomial", lambda u, eta: stats.nbinom.ppf(u, 2, 2 / (2 + np.exp(1 + 0.7 * eta)))),
    "logit": ("binomial", lambda u, eta: 1.0 * (u < special.expit(eta - 0.5))),
    "gamma": ("gamma", lambda u, eta: special.gammaincinv(3, u) * np.exp(0.5 * eta)),
    "Weibull": ("weibull", lambda u, eta: (-np.log(u)) ** 0.7 * np.exp(0.7 * eta)),
    "lognormal": ("lognormal", lambda u, eta: np.exp(eta + special.ndtri(u))),
    "ordinal": ("ordinal", lambda u, eta: 1.0 * np.digitize(eta + special.logit(u), [-1, 0.5, 1.5])),
}
# Parts that model `a` has to no purpose, since the response is from its base family.
IDLE_PARTS = {
    "Poisson": [
        {"family": "negative_binomial"},
        {"family": "negative_binomial", "dispersion_formula": "~ d + z"},
        {"family": "zero_inflated_poisson", "zero_formula": "~ d"},
    ],
    "negative binomial": [{"dispersion_formula": "~ d"}, {"family": "zero_inflated_negative_binomial"}],
    "normal": [{"dispersion_formula": "~ d + z"}, {"family": "student_t"}],
    "gamma": [{"dispersion_formula": "~ z"}],
    "Weibull": [{"dispersion_formula": "~ d"}],
}
SIZES = {
    "equal": lambda random, count, n: np.full(count, max(n // count, 2)),
    "unequal": lambda random, count, n: np.ceil(random.lognormal(size=count) * n / count / 1.65).astype(int),
    "one huge": lambda random, count, n: np.r_[n // 2, np.full(count - 1, max(n // (2 * count), 2))],
    "lone rows": lambda random, count, n: np.r_[np.full(count, max(n // (2 * count), 3)), np.ones(n // 2, int)],
}
REGRESSORS = {"normal": lambda x: x, "skewed": lambda x: np.exp(0.7 * x) - 1.3, "binary": lambda x: 1.0 * (x > 0.5)}


@dataclass(frozen=True)
class Design:
    question: str
    """`slope`: a table's coefficient and the nested verdict. `set`: the confidence set. Or a verdict on `rivals`, on
    three `joint` slopes, or on idle `effects`."""
    response: str
    n: int
    dependence: str
    strength: float
    """The share of variance that a group has in common, or the autocorrelation."""
    groups: int
    sizes: str
    effects: str
    span: int
    """The groups that one effect spans."""
    weights: str
    regressor: str
    noise: str
    idle: dict
    slope: float
    """That the rivals' regressors all have."""


def draw_design(seed):
    random = np.random.default_rng([seed, 0])

    def pick(*options):
        return options[random.integers(len(options))]

    question, response = (
        pick("slope", "slope", "rivals", "rivals", "set", "joint"),
        pick("normal", "Poisson", *RESPONSES),
    )
    family = RESPONSES[response][0]
    dependence = pick("none", "none", "clusters", "clusters", "two-way", "serial", "strata")
    effects = "none"
    if family in ("gaussian", "poisson") and dependence != "serial":
        effects = pick("none", "absorbed", "dummies" if family == "gaussian" else "absorbed")
    span = 1 if effects == "none" else pick(1, 2, 3)
    if span > 1:  # otherwise what a group has in common is its effect
        question = pick(question, question, "effects")
    third = "precision_weights" if family in ("gaussian", "gamma") else "none"
    weights = pick("none", "none", "sampling_weights", third)
    exact = effects == "none" and weights != "precision_weights"
    idle = pick({}, *IDLE_PARTS.get(response, [])) if exact else {}
    noise = pick("even", "by regressor", "by weight") if family == "gaussian" and not idle else "even"
    strength = pick(0.5, 0.8, 0.95) if dependence == "serial" else 0.0 if dependence == "none" else pick(0.1, 0.3, 0.6)
    n, groups, sizes, regressor = pick(80, 150, 400), pick(8, 12, 30, 60), pick(*SIZES), pick(*REGRESSORS)
    if effects == "absorbed":  # a small bias in each effect shows only when there are many
        n, groups = pick((n, groups), (10 * n, 10 * groups))
    slope = pick(0.0, 0.15, 0.5) if question in ("rivals", "set") and not idle else 0.0
    dimensions = n, dependence, strength, groups, sizes, effects, span, weights, regressor, noise, idle, slope
    return Design(question, response, *dimensions)


def _normals(design, random, groups, years):
    """Five standard normal variables, each with the design's dependence."""
    shape = 5, groups.size
    if design.dependence == "serial":
        return autoregression(random, design.strength, *shape)
    shared = random.normal(size=(5, groups.max() + 1))[:, groups]
    if design.dependence == "two-way":
        shared = (shared + random.normal(size=(5, years.max() + 1))[:, years]) / np.sqrt(2)
    return np.sqrt(design.strength) * shared + np.sqrt(1 - design.strength) * random.normal(size=shape)


def draw_table(design, random):
    """x0, x1 and x2 are exchangeable."""
    sizes = SIZES[design.sizes](random, design.groups, design.n)
    groups = np.repeat(np.arange(sizes.size), sizes)
    years, weights = random.integers(12, size=groups.size), random.lognormal(sigma=0.7, size=groups.size)
    *latent, z, errors = _normals(design, random, groups, years)
    x = REGRESSORS[design.regressor](np.array(latent))
    eta = design.slope * x.sum(axis=0) + 0.4 * z
    if design.effects != "none" and design.question != "effects":
        eta += 0.5 * random.normal(size=sizes.size)[groups // design.span]
    noise = {"even": 1, "by regressor": np.exp(0.3 * sum(latent)), "by weight": np.sqrt(weights)}[design.noise]
    y = RESPONSES[design.response][1](special.ndtr(errors), eta / noise) * noise
    columns = {"y": y, "z": z, "d": random.integers(2, size=y.size), "w": weights, "g": groups, "year": years}
    return (
        columns
        | {"stratum": groups % 3, "level": groups // design.span}
        | {f"x{j}": column for j, column in enumerate(x)}
    )


def p_values(design, columns):
    """For each answer that the design asks about."""
    rows = {
        "none": {},
        "clusters": {"clusters": ["g"]},
        "two-way": {"clusters": ["g", "year"]},
        "serial": {"serial": True},
        "strata": {"clusters": ["g"], "strata": "stratum"},
    }[design.dependence] | ({} if design.weights == "none" else {design.weights: "w"})

    def body(**fields):
        return {"data": {"columns": {name: values.tolist() for name, values in columns.items()}}, **rows, **fields}

    def model(term="", effects=design.effects, **parts):
        formula = "y ~ z" + " + C(level)" * (effects == "dummies") + term
        absorb = {"absorb": ["level"]} if effects == "absorbed" else {}
        return {"formula": formula, "family": RESPONSES[design.response][0], **absorb, **parts}

    first = model(" + x0" + " + x1 + x2" * (design.question == "joint"), **design.idle)
    if design.question == "set":
        models = [first | {"name": "first"}, model(" + x1"), model(" + x2")]
        ranked = rankings(RankingsRequest.model_validate(body(models=models))).models
        return {"set": min(model.confidence_p_value for model in ranked)}
    second = {"rivals": model(" + x1"), "effects": model(" + x0", "none")}.get(design.question, model())
    request = VuongRequest.model_validate(body(a=first, b=second))
    found = {"verdict": judge_fits(*fit_both(request), request)[0].p_value}
    if design.question == "slope":
        with suppress(Refusal):
            table = {row.name: row.p_value for row in fits(FitRequest.model_validate(body(**first))).coefficients}
            found |= {} if table["x0"] is None else {"table": table["x0"]}
    return found


def study(seed, replications):
    """The design, and for each answer the share that are false, the least p-value, and whether it is flagged."""
    design, random, answers = draw_design(seed), np.random.default_rng([seed, 1]), {}
    for _ in range(replications):
        with np.errstate(all="ignore"), suppress(Refusal):
            for name, p in p_values(design, draw_table(design, random)).items():
                answers.setdefault(name, []).append(p)
    cells = {}
    for name, found in (answers or {"refused": [np.nan]}).items():
        false, least = np.count_nonzero(np.less(found, ALPHA)), min(found)
        too_many = false > stats.binom.isf(FALSE_ALARMS, len(found), HARD)
        flagged = too_many or least < ABSURD_P or len(found) < LEAST_ANSWERED * replications
        cells[name] = (len(found), false / len(found), least, bool(flagged))
    return design, cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", type=int, default=300)
    parser.add_argument("--first", type=int, default=0, help="the first design's seed")
    parser.add_argument("--replications", type=int, default=400)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    options = parser.parse_args()
    seeds, flags = range(options.first, options.first + options.designs), 0
    print("| Seed | Design | Answer | Samples | False | Least p | |\n|--:|---|---|--:|--:|--:|---|")
    with ProcessPoolExecutor(options.processes, initializer=warm_up) as pool:
        results = pool.map(partial(study, replications=options.replications), seeds)
        for seed, (design, cells) in zip(seeds, results, strict=True):
            for name, (count, share, least, flagged) in cells.items():
                flags += flagged
                figures = f"{count} | {share:.1%} | {least:.1g} | {'FLAGGED' * flagged}"
                print(f"| {seed} | {', '.join(map(str, astuple(design)))} | {name} | {figures} |", flush=True)
    print(f"\n{flags} answers are flagged.")
    return int(flags > 0)


if __name__ == "__main__":
    sys.exit(main())
