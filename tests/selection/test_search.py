"""The exact search against brute force, on designs that are meant to upset it."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from modelpick.criteria import definitions as criteria
from modelpick.data.source import Source
from modelpick.data.table import Table
from modelpick.data.weights import Weights
from modelpick.errors import OutOfTime, Refusal
from modelpick.fitting.definition import ModelSpec
from modelpick.fitting.general.fit import RowwiseFit
from modelpick.fitting.linear.least_squares import LeastSquares
from modelpick.fitting.model import prepare
from modelpick.selection import subsets
from modelpick.selection.exact import linear_branch
from modelpick.selection.exact.leverage import leverage_floor
from modelpick.selection.scoring import linear, regressions
from tests.support.api import Api
from tests.support.reference import CRITERIA, dummies, every_subset
from tests.support.searches import KINDS, Impatient, larger_problem, problem, search, under
from tests.support.serving import serving


def ordered_values(candidates, criterion):
    values = [value for fit in candidates if np.isfinite(value := fit[criterion])]
    return sorted(values, reverse=criterion.endswith("r2"))


def check(result, truth, criterion, top, per_size):
    assert result.exact
    assert result.n_candidates == len(truth)
    close = {"rel": 1e-6, "abs": 1e-6}
    best = ordered_values(truth.values(), criterion)[:top]
    assert [model.criteria[criterion] for model in result.models] == pytest.approx(best, **close)
    assert len({tuple(model.terms) for model in result.models}) == len(best)
    by_size = [
        value
        for size in range(20)
        for value in ordered_values([fit for terms, fit in truth.items() if len(terms) == size], criterion)[:per_size]
    ]
    assert [model.criteria[criterion] for model in result.by_size] == pytest.approx(by_size, **close)
    for model in result.models + result.by_size:
        fit = truth[tuple(model.terms)]
        assert model.n_parameters == fit["k"]
        assert model.criteria[criterion] == pytest.approx(fit[criterion], **close)


@pytest.mark.parametrize("limits", [{}, {"keep": ["x2"], "max_terms": 4}, {"min_terms": 3, "max_terms": 3}])
@pytest.mark.parametrize("kind", KINDS)
def test_a_tabu_search_offers_only_candidates(kernels, monkeypatch, kind, limits):
    monkeypatch.setattr(subsets, "MAX_FULLY_RANKED", 0)
    monkeypatch.setattr("modelpick.selection.exact.search._HARD_AFTER_S", 0)
    columns, blocks, y = problem(kind, 5)
    sizes = range(limits.get("min_terms", 0), limits.get("max_terms", len(blocks)) + 1)
    truth = every_subset(blocks, y, limits.get("keep", ()), sizes, True)
    check(search(columns, blocks, top=7, per_size=1, **limits), truth, "aic", 7, 1)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", KINDS)
def test_search_and_listing_equal_brute_force(kernels, monkeypatch, kind, seed):
    columns, blocks, y = problem(kind, seed)
    limits = [{}, {"keep": ["x2"]}, {"min_terms": 3, "max_terms": 6}, {"marginality": False}, {"max_terms": 4}][
        seed % 5
    ]
    sizes = range(limits.get("min_terms", 0), limits.get("max_terms", len(blocks)) + 1)
    truth = every_subset(blocks, y, limits.get("keep", ()), sizes, limits.get("marginality", True))
    for index, criterion in enumerate(CRITERIA):
        top, per_size = [(1, 0), (7, 0), (1, 1), (30, 2)][(index + seed) % 4]
        options = limits | {"criterion": criterion, "top": top, "per_size": per_size}
        listed = search(columns, blocks, **options)
        with monkeypatch.context() as patch:
            patch.setattr(subsets, "MAX_FULLY_RANKED", 0)
            searched = search(columns, blocks, **options)
        assert listed.winners is not None
        assert searched.winners is None
        for result in (listed, searched):
            check(result, truth, criterion, top, per_size)
        assert [model.terms for model in searched.models] == [model.terms for model in listed.models]


@pytest.mark.parametrize(("offset", "closest"), [(0, -7.5), (1e4, -7.5), (1e9, -1)])
def test_rounding_does_not_disturb_the_count_of_aliased_columns(kernels, offset, closest):
    masks = np.array(list(itertools.product([False, True], repeat=8)))
    # a, b, c, d, near = a + b + a little, and then c + d, near + c and 3 d, each as a sum of the first five.
    recipes = np.vstack([np.eye(5), [0, 0, 1, 1, 0], [0, 0, 1, 0, 1], [0, 0, 0, 3, 0]])
    ranks = np.array([np.linalg.matrix_rank(recipes[mask]) if mask.any() else 0 for mask in masks])
    for seed in range(150):
        random = np.random.default_rng(seed)
        sources, order = random.normal(size=(5, 25)), random.permutation(8)
        sources[4] = sources[0] + sources[1] + 10 ** random.uniform(closest, closest / 2) * sources[4]
        columns = {f"x{j}": values + offset for j, values in enumerate((recipes @ sources)[order])}
        model = prepare(Source(Table.of_columns(columns | {"y": random.normal(size=25)})), ModelSpec(formula="y ~ ."))
        assert (LeastSquares.of(model).score(np.ascontiguousarray(masks[:, order])).k == ranks + 2).all(), seed


@pytest.mark.parametrize("criterion", ["press", "tic"])
@pytest.mark.parametrize(
    "kind", ["plain", "heavy_tails", "heteroskedastic", "weights", "precision_weights", "sampling_weights", "aliased"]
)
def test_the_leverage_bound_admits_every_model_at_its_own_loss(kernels, criterion, kind):
    random = np.random.default_rng(2)
    x = random.standard_t(3 if kind == "heavy_tails" else 50, (8, 400)) + random.normal(size=400)
    x[7] = x[0] - x[1] if kind == "aliased" else x[7]
    errors = random.normal(size=400) * (np.exp(x[2] / 2) if kind == "heteroskedastic" else 1)
    weights = Weights(kind, 1.0 * random.integers(1, 5, 400)) if kind.endswith("weights") else Weights.equal(400)
    fitter = LeastSquares(np.vstack([np.ones(400), x]), np.arange(1, 10), 0.2 * x[0] + errors, weights)
    fits = fitter.score(np.array(list(itertools.product([False, True], repeat=8))), with_rows=True)
    rule = criteria.CRITERIA[criterion]
    losses, bounded = rule.loss(fits, fitter.context), replace(fitter.context, leverage_floor=leverage_floor(fitter))
    assert (fits.rss <= rule.worst_fit(losses, fits.k, bounded)).all()
    assert (rule.worst_fit(losses, fits.k, bounded) < rule.worst_fit(losses, fits.k, fitter.context)).mean() > 0.4


def test_a_search_goes_on_if_the_leverage_bound_runs_out_of_time(kernels, monkeypatch):
    def too_slow(least_squares):
        raise OutOfTime

    columns, blocks, y = problem("plain", 0)
    monkeypatch.setattr(subsets, "MAX_FULLY_RANKED", 0)
    monkeypatch.setattr(linear_branch, "leverage_floor", too_slow)
    check(search(columns, blocks, criterion="press", top=5), every_subset(blocks, y), "press", 5, 0)


def every_rss(blocks, y):
    """Every subset's RSS, terms and columns, by sweeping one term at a time out of all the Gram matrices so far."""
    stacked = np.column_stack([*blocks, y])
    centred = stacked - stacked.mean(axis=0)
    grams, sizes, columns = (centred.T @ centred)[None], np.zeros(1, np.int8), np.zeros(1, np.int8)
    for block in blocks:
        width, swept = block.size // y.size, grams
        for _ in range(width):
            swept = swept[:, 1:, 1:] - swept[:, 1:, :1] * swept[:, :1, 1:] / swept[:, :1, :1]
        grams = np.concatenate([grams[:, width:, width:], swept])
        sizes, columns = np.concatenate([sizes, sizes + 1]), np.concatenate([columns, columns + width])
    return grams.ravel(), sizes, columns


@pytest.mark.parametrize(("factors", "criterion", "penalty"), [(0, "aic", 2), (3, "bic", np.log(90)), (9, "aic", 2)])
def test_bands_of_sizes_and_long_lists_miss_nothing(kernels, factors, criterion, penalty):
    columns, y = larger_problem(factors, k=23)
    for j in range(factors):
        ranks = columns[f"x{j + 1}"].argsort().argsort()
        columns[f"x{j + 1}"] = [f"L{level}" for level in ranks * (3 + j % 3) // 90]
    rss, sizes, widths = every_rss([dummies(v)[:, 1:] if isinstance(v, list) else v for v in columns.values()], y)
    losses = 90 * (np.log(2 * np.pi * rss / 90) + 1) + penalty * (widths + 2.0)

    def found(part, **options):
        result = search(columns | {"y": y}, columns, criterion=criterion, **options)
        return pytest.approx([model.criteria[criterion] for model in getattr(result, part)], rel=1e-9)

    assert [losses[sizes == size].min() for size in range(24)] == found("by_size", per_size=1, top=1)
    for fewest, most in ((0, 23), (0, 6), (17, 23)):
        best = np.sort(np.partition(losses[(fewest <= sizes) & (sizes <= most)], 100)[:100])
        assert best == found("models", top=100, min_terms=fewest, max_terms=most)


@pytest.mark.parametrize("duplicates", [0, 3])
def test_more_terms_than_rows(kernels, duplicates):
    blocks, y = larger_problem(1, k=22, n=14)
    blocks |= {f"x{20 + j}": 2 * blocks["x1"] for j in range(duplicates)}
    truth = every_subset(blocks, y, sizes=range(5))
    for criterion, top in (("bic", 10), ("press", 3), ("aicc", 600)):
        result = search(blocks | {"y": y}, blocks, max_terms=4, criterion=criterion, top=top, per_size=1)
        check(result, truth, criterion, top, 1)


@pytest.mark.parametrize("criterion", ["aic", "sawa_bic", "adjusted_r2"])
def test_gap_is_a_true_bound_wherever_the_search_is_cut(kernels, criterion):
    blocks, y = larger_problem(3, k=34, n=50)
    best = search(blocks | {"y": y}, blocks, criterion=criterion).models[0].criteria[criterion]
    cut = 0
    for checkpoints in range(0, 150, 2):
        result = under(Impatient(checkpoints), search, blocks | {"y": y}, blocks, criterion=criterion)
        cut += not result.exact
        assert abs(result.models[0].criteria[criterion] - best) <= result.gap + 1e-9
    assert cut > 5


@pytest.mark.parametrize(("n", "levels", "options"), [(200, [4] * 4, {"per_size": 1}), (1500, [4, 120, 300], {})])
def test_a_few_factors_do_not_make_an_easy_search_hard(kernels, n, levels, options):
    random = np.random.default_rng(1)
    columns, y = {f"x{j}": random.normal(size=n) for j in range(40)}, random.normal(size=n)
    columns |= {f"f{j}": [f"L{code}" for code in random.integers(count, size=n)] for j, count in enumerate(levels)}
    budget = Impatient(300)  # a count of slices, so that the machine's speed does not matter
    assert under(budget, search, columns | {"y": y}, columns, criterion="bic", **options).exact


def one_hot_problem(sets, levels, effect, rows=400):
    random = np.random.default_rng(sets)
    x = np.hstack([random.normal(size=(rows, 6)), *np.eye(levels)[random.integers(levels, size=(sets, rows))]])
    y = x @ (effect * random.normal(size=x.shape[1])) + random.normal(size=rows)
    return {f"x{j}": column for j, column in enumerate(x.T.copy())} | {"y": y}


@pytest.mark.parametrize("effect", [0.05, 0.3, 30])
def test_full_sets_of_one_hot_columns_do_not_multiply_the_work(kernels, effect):
    assert under(Impatient(200), search, one_hot_problem(6, 5, effect), ["."]).exact


@pytest.mark.parametrize("effect", [0.1, 30])
@pytest.mark.parametrize(
    "options", [{"top": 40}, {"per_size": 3}, {"min_terms": 13}, {"keep": ["x7"], "max_terms": 12}]
)
def test_twins_among_one_hot_columns_come_in_the_order_of_a_full_list(kernels, monkeypatch, effect, options):
    columns = one_hot_problem(3, 3, effect)
    monkeypatch.setattr(subsets, "MAX_FULLY_RANKED", 0)
    searched = search(columns, ["."], **options)
    monkeypatch.setattr(subsets, "MAX_FULLY_RANKED", 2**15)
    listed = search(columns, ["."], **options)
    assert (searched.winners, bool(listed.winners)) == (None, True)
    assert [m.terms for m in searched.models + searched.by_size] == [m.terms for m in listed.models + listed.by_size]


def test_collinear_products_are_searched_in_few_slices(kernels):
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 9))
    x[:, 4] = x[:, 5] + 0.4 * x[:, 6] + 0.4 * x[:, 7] + 0.1 * x[:, 4]  # as a total is nearly the sum of its parts
    columns = [*x.T, *(x[:, i] * x[:, j] for i in range(9) for j in range(i, 9))]
    table = {f"x{j}": column for j, column in enumerate(columns)} | {
        "y": x[:, :5].sum(axis=1) + 3 * random.normal(size=300)
    }
    assert under(Impatient(200), search, table, ["."]).exact


@pytest.mark.parametrize("kind", ["factors", "empty_cells"])
def test_taking_huge_terms_out_first_changes_nothing(kernels, monkeypatch, kind):
    columns, blocks, y = problem(kind, 0)
    for module in (linear, regressions):
        monkeypatch.setattr(module, "WIDE", 2)
        monkeypatch.setattr(module, "HUGE", 3)
    truth = every_subset(blocks, y)
    for most in (4096, 0):
        monkeypatch.setattr(subsets, "MAX_FULLY_RANKED", most)
        check(search(columns, blocks, per_size=1), truth, "aic", 10, 1)


def test_press_and_tic_are_left_out_where_they_would_slow_the_search(kernels):
    blocks, y = larger_problem(0, k=8, n=8000)
    result = search(blocks | {"y": y + np.arange(8000) % 3, "g": [f"L{row % 300}" for row in range(8000)]}, ["."])
    assert (result.exact, result.n_candidates, result.winners["aic"]) == (True, 512, result.models[0].terms)
    assert result.winners["press"] is result.models[0].criteria["tic"] is None


@pytest.mark.parametrize(
    ("family", "options"),
    [("poisson", {}), ("poisson", {"criterion": "tic"}), ("gaussian", {"criterion": "cp", "cp_variance": "smallest"})],
)
def test_every_path_answers_when_time_runs_out(kernels, family, options):
    blocks, y = larger_problem(0, k=8)
    columns = blocks | {"y": np.round(np.exp(y / 2))}
    best = search(columns, blocks, family, **options).models[0].criteria[options.get("criterion", "aic")]
    for checkpoints in (0, 5, 12):
        result = under(Impatient(checkpoints), search, columns, blocks, family, **options)
        assert (result.exact, result.warnings[-1].code) == (False, "time_limit")
        assert result.gap is None or result.models[0].criteria[result.criterion] - result.gap <= best


def test_a_candidate_without_a_proper_fit_ends_a_search_only_if_it_is_the_best(kernels, monkeypatch):
    blocks, y = larger_problem(0, k=3)
    columns, diagnose = blocks | {"y": np.round(np.exp(y / 2))}, RowwiseFit.problem
    result = search(columns, blocks, "poisson")

    def fail(terms):
        wanted = [0, *(int(term[1]) for term in terms)]
        monkeypatch.setattr(
            RowwiseFit,
            "problem",
            lambda fit, **how: Refusal("Stuck.") if fit.columns.tolist() == wanted else diagnose(fit, **how),
        )

    fail(result.models[-1].terms)
    flawed = search(columns, blocks, "poisson")
    assert flawed.models[0].terms == result.models[0].terms
    assert "failed_candidates" in [warning.code for warning in flawed.warnings]
    fail(result.models[0].terms)
    with pytest.raises(Refusal, match="Stuck"):
        search(columns, blocks, "poisson")


def test_answer_does_not_depend_on_the_threads(api):
    blocks, y = larger_problem(0, k=46, n=300)
    body = {"data": {"columns": {name: values.tolist() for name, values in (blocks | {"y": y}).items()}}}
    body |= {"formula": "y ~ .", "per_size": 2}
    answers = []
    for cores in (1, 4):
        with serving(cores=cores) as server, server.client() as client:
            answers.append(Api(client).post("subsets", **body))
    assert answers[0]["exact"]
    assert answers[0] == answers[1] == api.post("subsets", **body)


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial", "weibull"])
def test_search_over_other_families_equals_fitting_them_all(kernels, monkeypatch, family):
    random = np.random.default_rng(5)
    x = random.normal(size=(150, 6)) + random.normal(size=(150, 1))
    eta = 0.4 * x[:, 0] - 0.3 * x[:, 3] + 0.1 * x[:, 4]
    y = {
        "binomial": 1.0 * (random.logistic(size=150) < 2 * eta),
        "weibull": np.exp(eta) * random.weibull(2, 150),
    }.get(family, 1.0 * random.poisson(random.gamma(3, np.exp(eta))))
    columns = {f"x{j}": x[:, j] for j in range(6)} | {"f": random.choice(["a", "b", "c"], 150).tolist(), "y": y}

    def run():
        result = search(columns, [".", "x0:f"], family, top=5, per_size=1)
        return [(m.terms, pytest.approx(m.criteria["aic"])) for m in result.models + result.by_size]

    listed = run()
    monkeypatch.setattr(subsets, "MAX_FULLY_RANKED", 0)
    assert run() == listed
