"""A search that spares its candidates their further starts must still give each its highest peak."""

import numpy as np
import pytest

from modelpick.data.dependence import Rows
from modelpick.data.source import Source
from modelpick.data.table import Table
from modelpick.fitting.definition import ModelSpec
from modelpick.fitting.kinds import fitter_for
from modelpick.fitting.linear.least_squares import columns_of
from modelpick.fitting.model import prepare
from modelpick.selection.candidates import scorer_for
from modelpick.selection.scoring.shortcut import nearest_peak

EVERY_SUBSET = (np.arange(128)[:, None] >> np.arange(7) & 1).astype(bool)


def model_of(family, rows, random_part=""):
    random = np.random.default_rng(0)
    x, g = random.normal(size=(7, rows)), np.arange(rows) % 8
    eta = 0.3 * x[:3].sum(axis=0)
    y = {
        "student_t": eta + random.standard_t(3, rows),
        "binomial": random.logistic(size=rows) < eta + random.normal(size=8)[g],
        "zero_inflated_poisson": random.poisson(np.exp(eta)) * (random.random(rows) > 0.3),
    }[family]
    columns = {f"x{j}": column for j, column in enumerate(x)}
    zero = {"zero_formula": "~ x0 + x1"} if family.startswith("zero") else {}
    spec = ModelSpec(formula=f"y ~ {' + '.join(columns)}{random_part}", family=family, **zero)
    return prepare(Source(Table.of_columns(columns | {"y": 1.0 * y, "g": g})), spec, "any_subsets")


@pytest.mark.parametrize(
    ("family", "rows", "random_part", "one_peak"),
    [("student_t", 400, "", True), ("binomial", 200, " + (1 | g)", True), ("zero_inflated_poisson", 86, "", False)],
)
def test_every_candidate_has_the_likelihood_of_its_own_fit(kernels, family, rows, random_part, one_peak):
    model = model_of(family, rows, random_part)
    with np.errstate(all="ignore"):
        scorer, fitter = scorer_for(model, Rows(model.sample.weighting), "aic"), fitter_for(model)
        subsets, full = [columns_of(model.design.starts, mask) for mask in EVERY_SUBSET], fitter.attempt()
        alone = np.array([fitter.attempt(columns).log_likelihood for columns in subsets])
        assert scorer.score_many(EVERY_SUBSET).deviance / -2 == pytest.approx(alone, abs=1e-4)
        nearest = [nearest_peak(fitter, columns, full) for columns in subsets]
    assert one_peak == all(own.log_likelihood > best - 1e-4 for own, best in zip(nearest, alone, strict=True) if own)
    assert one_peak == bool(scorer._unchecked)
