"""Intervals after a search, against the coefficient table, scipy and searches along the line that they condition on."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, stats

from modelpick.data.dependence import Rows
from modelpick.data.source import Source
from modelpick.data.table import Table
from modelpick.fitting.definition import ModelSpec
from modelpick.fitting.model import prepare
from modelpick.numerics.tails import log_t_tail
from modelpick.selection.after.descent import rivals
from modelpick.selection.after.truncated_t import truncated_test
from modelpick.selection.candidates import scorer_for
from modelpick.selection.exact.search import best_subset
from modelpick.selection.space import candidate_space
from tests.support.searches import larger_problem, problem, search


def as_data(columns):
    return {"columns": {name: np.asarray(values).tolist() for name, values in columns.items()}}


def numbers(rows):
    return np.array([[row.estimate, row.lower, row.upper, row.p_value] for row in rows], float)


@pytest.mark.parametrize("df", [1, 2.5, 30, 5e4, np.inf])
def test_the_compiled_t_tail(kernels, df):
    for x in (-30.0, -2.0, -0.3, 0.0, 1e-3, 1.0, 1.8, 6.0, 35.0):
        assert log_t_tail(x, df) == pytest.approx(stats.t.logsf(x, df), rel=1e-7, abs=1e-12)


@pytest.mark.parametrize(("near", "far", "df"), [(0, 0, 9), (0.1, 3, 90), (1.5, 4.5, 6), (0, 9, np.inf), (30, 33, 50)])
def test_the_truncated_interval_inverts_the_test(kernels, near, far, df):
    def tail(x):
        return stats.t.sf(x, df) / (stats.t.sf(x - near, df) + stats.t.cdf(x - far, df))

    p_value, reach = truncated_test(2.5, near, far, df, stats.t.isf(0.025, df))
    assert p_value == pytest.approx(min(2 * tail(2.5), 1))
    assert reach == pytest.approx(optimize.brentq(lambda x: tail(x) - 0.025, 0, 12), rel=1e-6)


def test_the_gap_is_where_the_search_drops_the_term(kernels):
    """With one free term, the ends of the gap follow from AIC's critical F."""
    blocks, y = larger_problem(3, k=3, n=400)
    design = sm.add_constant(np.column_stack(list(blocks.values())))
    fit = sm.OLS(y, design).fit()
    direction = design @ fit.normalized_cov_params[3] / fit.normalized_cov_params[3, 3]

    def at(estimate, **options):
        return search(blocks | {"y": y + (estimate - fit.params[3]) * direction}, blocks, **options)

    edge = fit.bse[3] * np.sqrt(np.expm1(2 / 400) * fit.df_resid)
    assert [len(at(share * edge, keep=["x1", "x2"]).models[0].terms) for share in (0.99, 1.01)] == [2, 3]
    plain, found = (at(1.6 * edge, keep=keep).after_selection[-1] for keep in (list(blocks), ["x1", "x2"]))
    error = fit.HC2_se[3]
    df = optimize.brentq(lambda df: 2 * stats.t.sf(plain.estimate / error, df) - plain.p_value, 2, 400)
    assert found.p_value == pytest.approx(plain.p_value / (2 * stats.t.sf(edge / error, df)), rel=0.01)
    assert found.lower < plain.lower and found.upper == pytest.approx(plain.upper)


@pytest.mark.parametrize("path", ["subsets", "stepwise"])
@pytest.mark.parametrize("fields", [{}, {"family": "poisson"}, {"clusters": ["g"]}, {"absorb": ["g"]}])
def test_intervals_hold_those_of_the_full_model(api, path, fields):
    blocks, y = larger_problem(1, k=5, n=120)
    request = {"data": as_data(blocks | {"y": np.round(np.exp(y / 2)), "g": np.arange(120) % 20}), **fields}
    request |= {"formula": "y ~ x1 + x2 + x3 + x4 + x5", "new_data": as_data(dict.fromkeys([*blocks, "g"], (0, 1)))}
    full, answer = api.post("fits", **request), api.post(path, keep=["x2"], **request)
    table = {row["name"]: row for row in full["coefficients"]}
    assert len(answer["after_selection"]) > 1
    for row in answer["after_selection"]:
        plain = table[row["name"]]
        assert row["estimate"] == pytest.approx(plain["estimate"], rel=1e-5)
        assert row["lower"] <= plain["lower"] + 1e-6 and row["upper"] >= plain["upper"] - 1e-6
        if row["name"] in ("x2", "(Intercept)"):  # nothing chose them
            assert [row[end] for end in ("lower", "upper", "p_value")] == pytest.approx(
                [plain[end] for end in ("lower", "upper", "p_value")], rel=1e-4
            )
    if "absorb" not in fields:
        expected = np.minimum(full["predictions"]["mean_lower"], answer["predictions"]["mean"])
        assert answer["predictions"]["mean_lower"] == pytest.approx(expected, rel=1e-5)


def test_idle_terms_that_tic_chose_on_few_clusters_are_covered(api):
    random, firm, misses = np.random.default_rng(0), np.arange(120) % 8, []
    for _ in range(250):
        *x, noise = random.normal(size=(6, 120)) + random.normal(size=(6, 8))[:, firm]
        data = as_data({f"x{j}": column for j, column in enumerate(x)} | {"y": 2 * x[0] + x[1] + noise, "firm": firm})
        rows = api.post("subsets", data=data, formula="y ~ . - firm", clusters="firm")["after_selection"]
        misses += [not row["lower"] <= 0 <= row["upper"] for row in rows if row["name"] in ("x2", "x3", "x4")]
    assert len(misses) > 150 and np.mean(misses) < 0.05


def test_a_warning_of_only_the_full_models_predictions_says_so(api):
    blocks, y = larger_problem(1, k=2, n=60)
    request = {"data": as_data(blocks | {"twin": 2 * blocks["x2"], "y": y + blocks["x1"]}), "formula": "y ~ ."}
    answer = api.post("subsets", max_terms=1, new_data=as_data({"x1": [0], "x2": [1], "twin": [0]}), **request)
    (detail,) = [warning["detail"] for warning in answer["warnings"] if warning["code"] == "no_prediction"]
    assert detail.startswith("The predictions' intervals come from the model with every term")
    assert answer["predictions"]["mean"][0] is not None and answer["predictions"]["mean_lower"] == [None]


def test_terms_chosen_from_noise_are_covered(kernels):
    random, misses = np.random.default_rng(0), []
    for _ in range(400):
        x = random.normal(size=(6, 60)) + random.normal(size=60)
        columns = {f"x{j}": column for j, column in enumerate(x)}
        rows = search(columns | {"y": random.normal(size=60)}, columns, criterion="bic").after_selection[1:]
        assert all((row.p_value < 0.05) == (not row.lower <= 0 <= row.upper) for row in rows)
        misses += [row.p_value < 0.05 for row in rows]
    assert len(misses) > 80 and np.mean(misses) < 0.09


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_units_order_and_top_change_nothing(kernels, monkeypatch, family):
    blocks, y = larger_problem(2, k=6, n=150)
    columns = blocks | {"y": y if family == "gaussian" else 1.0 * (y > 0)}
    listed = numbers(search(columns, blocks, family).after_selection)
    moved = {name: values[::-1] * (1 if name == "y" else -1e7) for name, values in columns.items()}
    found = numbers(search(moved, blocks, family, top=1).after_selection)
    assert found[1:, [0, 2, 1, 3]] * [-1e7, -1e7, -1e7, 1] == pytest.approx(listed[1:], rel=1e-5)
    monkeypatch.setattr("modelpick.selection.subsets.MAX_FULLY_RANKED", 0)  # the rivals are then found by descent
    assert numbers(search(columns, blocks, family, top=1).after_selection) == pytest.approx(listed, rel=1e-5)


def test_without_a_full_model_there_is_a_reason(kernels):
    blocks, y = larger_problem(0, k=12, n=10)
    wide = search(blocks | {"y": y}, blocks, max_terms=2, average=True)
    assert wide.after_selection is None and "as many coefficients" in wide.after_selection_reason
    assert {row.lower for row in wide.averaged.full} == {None}
    blocks, y = larger_problem(0, k=2)
    total = blocks["x1"] + blocks["x2"]
    redundant = search(blocks | {"total": total, "y": y / 9 + 3 * total}, ["x1", "x2", "total"], max_terms=1)
    assert redundant.after_selection is None and "'total'" in redundant.after_selection_reason


def test_the_pretests_robust_p_value_is_the_verdicts(api):
    blocks, y = larger_problem(0, k=4)
    data = as_data(blocks | {"y": y * np.exp(blocks["x4"] / 2)})
    for keep in (["x1"], ["x1", "x2", "x3"]):
        pair = {"a": {"formula": "y ~ ."}, "b": {"formula": "y ~ " + " + ".join(keep)}}
        found = api.post("pretest", data=data, formula="y ~ .", keep=keep)["robust_p_value"]
        assert found == pytest.approx(api.post("vuong", data=data, **pair)["p_value"])


@pytest.mark.parametrize("kind", ["correlated", "sums", "one_hot", "factors", "interactions", "empty_cells"])
@pytest.mark.parametrize("limits", [{}, {"max_terms": 3}, {"min_terms": 5}])
def test_the_descent_ends_on_candidates_with_the_fits_that_it_reports(kernels, kind, limits):
    columns, blocks, _ = problem(kind, 0)
    model = prepare(Source(Table.of_columns(columns)), ModelSpec(formula="y ~ " + "+".join(blocks)), "marginal_subsets")
    scorer = scorer_for(model, Rows(model.sample.weighting), "aic")
    space = candidate_space(model.design, model.sample.table, **limits)
    chosen = best_subset(scorer, space)
    terms, price = np.flatnonzero(chosen), 2 * scorer.context.full_variance
    masks, fits = rivals(scorer.quadratic, space, chosen, terms, price * scorer.term_parameters)
    refitted = scorer.score(masks)
    assert terms.size and not masks[np.arange(len(masks)), terms.repeat(2)].any()
    assert space.admits(masks[1::2]).all()
    assert np.array([fits.rss, fits.k]) == pytest.approx(np.array([refitted.rss, refitted.k]))
