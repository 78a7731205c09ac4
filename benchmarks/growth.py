"""How the time of each kind of request grows with its rows, levels, clusters and models, and with robust errors."""

import itertools
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.cases import ARROW, FILES, Case, named
from benchmarks.client import send
from benchmarks.large_fits import panel, regressors, right_side
from benchmarks.peers import best_of, shown

USUAL = {"rows": 20_000, "levels": 100, "clusters": 200, "models": 5}
SMALL = {"rows": 200, "levels": 4, "clusters": 20, "models": 2}
_ALL = right_side(8)


def _table(random, rows, levels, clusters, models):
    (x, eta), level = regressors(random, rows, 8), random.integers(levels, size=rows)
    eta += np.sin(level) / 3
    times, limits = np.exp(eta) * random.weibull(1.5, rows), random.exponential(4, rows)
    return named(
        x,
        eta + random.normal(size=rows),
        count=random.poisson(np.exp(eta) * random.gamma(3, 1 / 3, rows)),
        amount=random.gamma(random.poisson(np.exp(eta)), 1.0),
        grade=np.searchsorted([-1, 0, 1], eta + random.logistic(size=rows)),
        time=np.minimum(times, limits),
        event=1.0 * (times < limits),
        level=level,
        firm=random.integers(10 * levels, size=rows),
        year=random.integers(5, size=rows),
        cluster=random.integers(clusters, size=rows),
        weight=random.uniform(0.5, 2, rows),
    )


def _requests(models):
    """Each one's name, path and body, and the sizes besides the rows that it depends on."""

    def model(response, terms=_ALL, family="gaussian", **fields):
        return {"formula": f"{response} ~ {terms}", "family": family, **fields}

    def several(response, **fields):
        subsets = itertools.islice(itertools.combinations(_ALL.split(" + "), 4), models)
        return {"models": [model(response, " + ".join(terms), **fields) for terms in subsets]}

    def pair(response, **fields):
        return {"a": model(response, "x1 + x2 + x4", **fields), "b": model(response, "x1 + x3 + x5", **fields)}

    effects, clustered, survival = {"absorb": ["firm", "year"]}, {"clusters": ["cluster"]}, {"event": "event"}
    for family, response, fields in (
        ("generalized_gamma", "time", survival),
        ("gompertz", "time", survival),
        ("student_t", "y", {}),
        ("tweedie", "amount", {}),
        ("hurdle_gamma", "amount", {}),
        ("multinomial", "grade", {}),
        ("gaussian", "y", {"dispersion_formula": "~ x1 + x2"}),
    ):
        yield f"fit, {', '.join([family, *fields])}", "fits", model(response, family=family, **fields), ()
    for family, response in (("gaussian", "y"), ("negative_binomial", "count")):
        body = model(response, f"{_ALL} + C(level)", family)
        yield f"fit, {family}, a factor, clusters", "fits", body | clustered, ("levels", "clusters")
    yield "fit, sampling weights", "fits", model("count", family="poisson", sampling_weights="weight"), ()
    yield "fit, serial", "fits", model("y", serial=True), ()
    yield "fit, two kinds of cluster", "fits", model("y", clusters=["cluster", "year"]), ("clusters",)
    yield "fit, predictions for as many rows", "fits", model("time", family="weibull", quantiles=[0.5], **survival), ()
    for family, response in (("gaussian", "y"), ("poisson", "count")):
        absorbed, sizes = {"family": family, **effects}, ("levels", "clusters")
        yield f"fit, {family}, absorbed, clusters", "fits", model(response, **absorbed) | clustered, sizes
        yield f"stepwise, {family}, absorbed", "stepwise", model(response, **absorbed), ("levels",)
        yield f"Vuong, {family}, absorbed, clusters", "vuong", pair(response, **absorbed) | clustered, sizes
    yield "subsets, gaussian, absorbed", "subsets", model("y", **effects), ("levels",)
    yield "subsets, gaussian, a factor", "subsets", model("y", f"{_ALL} + C(level)"), ("levels",)
    yield "subsets, gaussian, averaged", "subsets", model("y", average=True), ()
    yield "subsets, poisson, averaged", "subsets", model("count", right_side(6), "poisson", average=True), ()
    yield "Vuong, serial", "vuong", pair("y") | {"serial": True}, ()
    yield "Cox, clusters", "cox", pair("y") | clustered, ("clusters",)
    yield "rankings, absorbed, clusters", "rankings", several("y", **effects) | clustered, USUAL
    yield "rankings, poisson", "rankings", several("count", family="poisson"), ("models",)
    curves = several("time", family="weibull", **survival)
    yield "survival plot", "plots/survival", curves, ("models",)


def _cases(random, sizes):
    columns = _table(random, **sizes)
    for name, path, body, depends in _requests(sizes["models"]):
        yield Case(name, f"/v1/{path}", columns, body, upload=ARROW, predicts="predictions" in name), depends
    for name in FILES:
        yield Case(f"linear fit from {name}", "/v1/fits", columns, {"formula": f"y ~ {_ALL}"}, upload=name), ()
    vectors = -(random.normal(size=sizes["rows"]) ** 2) + random.normal(0, 0.2, (sizes["models"], sizes["rows"]))
    body = {"models": [{"log_likelihoods": own} for own in vectors], "held_out": True, "clusters": columns["cluster"]}
    yield (
        Case("rankings of held-out vectors, as JSON", "/v1/rankings/log-likelihoods", {}, body),
        ("clusters", "models"),
    )


def _seconds(server, case):
    content = case.content()
    send(server, case.path, *content)  # a first request may load a library
    return best_of(lambda: send(server, case.path, *content), 1.0)[0]


def growth(server, random, wanted):
    """The lines of a table."""
    seconds = partial(_seconds, server)
    yield f"Small: {SMALL}. Usual: {USUAL}. Ten times the levels are absorbed.\n"
    yield f"| Work | Small | Usual | {' | '.join(f'10x {size}' for size in USUAL)} |\n|---|{'--:|' * 6}"
    variants = [SMALL, USUAL, *(USUAL | {size: 10 * count} for size, count in USUAL.items())]
    for (small, _), (usual, depends), *larger in zip(*(_cases(random, sizes) for sizes in variants), strict=True):
        if wanted(usual):
            base, grows = seconds(usual), {"rows", *depends}
            ratios = [
                f"{seconds(case) / base:.1f}x" if size in grows else ""
                for size, (case, _) in zip(USUAL, larger, strict=True)
            ]
            yield f"| {usual.name} | {shown(seconds(small))} | {shown(base)} | {' | '.join(ratios)} |"


def _fits_to_give_errors(random):
    for rows, terms in ((2000, 6), (200_000, 10), (100_000, 60)):
        x, eta = regressors(random, rows, terms)
        groups = {"firm": random.integers(max(rows // 200, 40), size=rows), "year": random.integers(25, size=rows)}
        for family, y in (("gaussian", eta + random.normal(size=rows)), ("binomial", random.logistic(size=rows) < eta)):
            body = {"formula": f"y ~ {right_side(terms)}", "family": family}
            yield Case(f"{family}, {rows:,} x {terms}", "/v1/fits", named(x, y, **groups), body, upload=ARROW)
    for family, columns in zip(("gaussian", "poisson"), panel(random, 900_000, 40_000), strict=True):
        body = {"formula": "y ~ .", "family": family, "absorb": ["firm", "year"]}
        yield Case(f"{family}, absorbed, 900,000 x 6", "/v1/fits", columns, body, upload=ARROW)


def cost_of_errors(server, random, wanted):
    """The lines of a table: a fit's time under `model` errors, and as multiples of it under the default ones."""
    kinds = {"covariance": "model"}, {}, {"clusters": ["firm"]}, {"clusters": ["firm", "year"]}, {"serial": True}
    yield f"| Work | model | Rows | Clusters | Two kinds | serial |\n|---|{'--:|' * 5}"
    for case in filter(wanted, _fits_to_give_errors(random)):
        base, *others = (_seconds(server, replace(case, body=case.body | fields)) for fields in kinds)
        yield f"| {case.name} | {shown(base)} | {' | '.join(f'{seconds / base:.1f}x' for seconds in others)} |"
