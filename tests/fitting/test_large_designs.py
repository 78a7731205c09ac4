"""A large design is used where it lies, with factors as codes. It must give what dense dummies and QR give."""

import time

import numpy as np
import pytest

from modelpick.comparison.pair import fit_pair, judge_of
from modelpick.comparison.tests.vuong import VuongOptions
from modelpick.data.source import Source
from modelpick.data.table import Table
from modelpick.fitting.definition import ModelSpec
from modelpick.fitting.general.scores import score_products
from modelpick.fitting.kinds import fit_model
from modelpick.fitting.model import prepare
from modelpick.fitting.spaces import spans
from modelpick.fitting.spaces.regressors import Regressors
from modelpick.inference.covariance import covariance_of
from modelpick.numerics.columns import Columns
from modelpick.server.runtime.cores import Cores
from modelpick.server.runtime.job import Job
from modelpick.server.settings import Settings
from tests.support.searches import under

ROWS = 9000


def table():
    random = np.random.default_rng(0)
    g, h, (x, z, noise) = random.integers(24, size=ROWS), random.integers(10, size=ROWS), random.normal(size=(3, ROWS))
    eta = 0.4 * x + np.sin(g) / 2
    columns = {
        **{"g": g, "h": h, "coarse": g // 2, "partly": np.where(h < 3, 0, g % 4), "x": x, "z": z, "size": np.cos(g)},
        **{
            "time": 1.7e9 + np.round(64 * z),
            "near": x + 1e-5 * z,
            "sum": x + z,
            "huge": 1e200 * z,
            "same": 0 * x + 0.1,
        },
        **{
            "y": eta + noise,
            "count": random.poisson(np.exp(eta + noise / 2)),
            "level": (eta + noise).round().clip(-1, 1),
        },
        "w": np.exp(3 * random.normal(size=ROWS)),
    }
    return {name: values.astype(float).tolist() for name, values in columns.items()}


COLUMNS = table()
TERMS = [
    "x + time",
    "x + near + sum + huge",
    "x + C(g) + z + C(h)",
    "0 + x + C(g) + C(h)",
    "0 + C(g)",
    "size + C(coarse) + same + C(g) + x + near + sum",
    "C(g) + size + huge + time",
    "x + C(h) * C(partly)",
]


def fitted(terms, response, kind=None, **fields):
    source = Source(Table.of_columns(COLUMNS), *(["w", kind] if kind else []))
    fit = fit_model(prepare(source, ModelSpec(formula=f"{response} ~ {terms}", **fields)))
    estimates = fit.estimates()
    return fit, [
        fit.criteria_inputs(),
        estimates.std_errors,
        estimates.values / estimates.std_errors,
        fit.row_log_likelihoods,
    ]


@pytest.mark.parametrize("terms", TERMS)
@pytest.mark.parametrize(
    "model",
    [
        {"response": "y"},
        {"response": "y", "kind": "precision_weights"},
        {"response": "count", "family": "poisson", "kind": "sampling_weights"},
        {"response": "count", "family": "zero_inflated_poisson", "zero_formula": "~ z"},
        {"response": "y", "dispersion_formula": "~ z + C(h)"},
        {"response": "level", "family": "ordinal"},
    ],
    ids=lambda model: "-".join(model.values()),
)
def test_codes_and_products_equal_dummies_and_qr(kernels, monkeypatch, terms, model):
    monkeypatch.setattr(spans, "_LARGE_CELLS", 0)
    fit, found = fitted(terms, **model)
    assert ("columns" in vars(fit.model.design)) == (terms == TERMS[1])
    monkeypatch.setattr(spans, "_LARGE_CELLS", np.inf)
    for ours, expected in zip(found, fitted(terms, **model)[1], strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("clusters", [[], ["g"], ["h", "time"]], ids=str)
def test_sandwiches_and_joint_scores_by_codes_equal_those_by_dummies(kernels, monkeypatch, clusters):
    def figures(large):
        monkeypatch.setattr(spans, "_LARGE_CELLS", large)
        source = Source(Table.of_columns(COLUMNS), "w", "sampling_weights", clusters)
        specs = [ModelSpec(formula=f"count ~ {terms}", family="negative_binomial") for terms in TERMS[2:4]]
        fits = [fit_model(prepare(source, spec)) for spec in specs]
        rows = source.rows(fits[0].model.sample)
        gradients = fits[0].coefficients(0).gradient
        margins = [covariance_of(fits[0], rows, name).margins(gradients, 0.95) for name in ("sandwich", "robust")]
        joint = np.linalg.eigvalsh(score_products(rows, *(fit.whitened_scores for fit in fits)))
        return np.concatenate([*margins, joint])

    np.testing.assert_allclose(figures(0), figures(np.inf), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("clusters", [[], ["g"], ["coarse"], ["h", "time"]], ids=str)
@pytest.mark.parametrize("smaller", ["x + C(h)", "z + I(x^2) + C(coarse)"])
def test_verdicts_by_codes_equal_those_by_dummies(kernels, monkeypatch, smaller, clusters):
    def figures(large):
        monkeypatch.setattr(spans, "_LARGE_CELLS", large)
        specs = [ModelSpec(formula=f"y ~ {terms}") for terms in (TERMS[2], smaller)]
        fits, evidence = fit_pair(Source(Table.of_columns(COLUMNS), "w", "sampling_weights", clusters), *specs)
        test = judge_of(fits, evidence, VuongOptions())[0].default.test
        return test.statistic, test.log10_p_value

    np.testing.assert_allclose(figures(0), figures(np.inf), rtol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("absorb", [[], ["g", "h"], ["worker", "firm"]], ids=str)
def test_a_fit_on_four_threads_gives_the_digits_of_one(kernels, family, absorb):
    columns = {name: COLUMNS[name] * 5 for name in ("count", "x", "z", "g", "h")}
    columns["worker"], columns["firm"] = np.random.default_rng(2).integers(1500, size=(2, 5 * ROWS)).tolist()

    def figures():
        spec = ModelSpec(formula="count ~ x * z + C(h)", family=family, absorb=absorb)
        fit = fit_model(prepare(Source(Table.of_columns(columns)), spec))
        return np.concatenate([fit.criteria_inputs(), fit.estimates().values, fit.estimates().std_errors])

    job = Job(Settings(), Cores(4, 1), time.monotonic())
    with job:
        shared = under(job, figures)
    np.testing.assert_array_equal(shared, figures())


@pytest.mark.parametrize("counts", [(1, 1), (5, 3), (9, 0), (30, 21)])
def test_products_equal_numpys(kernels, counts):
    random, rows, pairs = np.random.default_rng(1), 1100, []
    for count in counts:
        numbers, centres = random.normal(size=(count, rows)), random.normal(size=count)
        codes = count + np.array([random.integers(3, size=rows), random.integers(3, 7, size=rows)])
        dense = np.vstack([numbers - centres[:, None], (codes[:, None] == count + np.arange(7)[:, None]).sum(axis=0)])
        pairs.append((Columns(list(numbers), centres, codes.astype(np.uint32), 7), dense[:, 50:]))
    values = random.normal(size=rows - 50)
    for left, dense in pairs:
        np.testing.assert_allclose(left.sums(values, 50), dense @ values)
        for right, other in pairs:
            np.testing.assert_allclose(left.products(right, values, 50), dense * values @ other.T, atol=1e-10)


@pytest.mark.parametrize(("count", "size"), [(0, 1), (3, 2), (4, 5), (6, 3), (13, 14)])
def test_passes_over_a_long_table_with_an_intercept_equal_numpys(kernels, count, size):
    random, rows = np.random.default_rng(count), 70_001
    numbers, centres = random.normal(size=(count, rows)), np.append(0, random.normal(size=count))
    columns, mixing = Columns([None, *numbers], centres), np.tril(random.normal(size=(size, count + 1)))
    regressors = Regressors(size, rows, lambda: columns, mixing)
    dense, values = mixing @ np.vstack([np.ones(rows), numbers - centres[1:, None]]), random.normal(size=rows)
    codes = random.integers(50, size=rows)
    np.testing.assert_allclose(regressors.products(regressors, values, 0), dense * values @ dense.T, atol=1e-8)
    np.testing.assert_allclose(regressors.leverages(values), values * (dense**2).sum(axis=0), atol=1e-10)
    np.testing.assert_allclose(regressors.rows(codes), dense[:, codes], atol=1e-12)
    by_code = [np.bincount(codes, values * row) for row in dense]
    np.testing.assert_allclose(regressors.sums_by_code(values, codes, 50), by_code, atol=1e-9)
