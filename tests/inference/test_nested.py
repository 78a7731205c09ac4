"""The default tests against exact ones, and against their definitions written out with whole hat matrices."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import linalg, optimize, stats

from tests.support.reference import close_to, numbers

RANDOM = np.random.default_rng(11)
SIZES = np.resize([1, 2, 3, 6, 12], 20)
FIRM, N = np.repeat(np.arange(20), SIZES), SIZES.sum()
X1, X2 = RANDOM.normal(size=(2, N))
COLUMNS = {
    "x1": X1,
    "x2": X2,
    "firm": FIRM,
    "region": FIRM // 3,
    "year": np.concatenate([np.arange(size) for size in SIZES]),
    "first": 1 * (np.arange(N) == 0),
    "w": RANDOM.lognormal(size=N),
    "times": RANDOM.integers(1, 4, N),
    "y": 0.4 * X1 + RANDOM.normal(size=20)[FIRM] + RANDOM.normal(size=N) * (0.5 + abs(X2)),
    "count": 1 + RANDOM.poisson(np.exp(2 + 0.2 * X1)),
    "time": RANDOM.weibull(2, N),
}
DATA = {"columns": COLUMNS}
SMALL = sm.add_constant(X1)
EXTRA = {
    "x2 + first": np.c_[X2, COLUMNS["first"]],
    "C(firm)": np.eye(20)[FIRM, 1:],
    "C(region)": np.eye(7)[FIRM // 3, 1:],
}


def nested(api, term, **options):
    answer = api.post("vuong", data=DATA, a={"formula": f"y ~ x1 + {term}"}, b={"formula": "y ~ x1"}, **options)
    assert (answer["method"], answer["p_value"]) == ("robust_lr", answer["robust_lr_test"]["p_value"])
    return answer["robust_lr_test"]


def of_blocks(hat, units, function):
    """The block diagonal matrix of a function of each unit's eigenvalues, and its eigenvectors among all the rows."""
    total = np.zeros_like(hat)
    for own in np.unique(units)[:, None] == units:
        values, vectors = np.linalg.eigh(hat[np.ix_(own, own)])
        vectors = np.eye(N)[:, own] @ vectors
        total += (vectors * function(values.clip(0, 1), vectors)) @ vectors.T
    return total


def own_over_shown(hat, variances, vectors):
    """The variance of the errors along each vector, over what their residual shows of it once divided by 1 - h."""
    left = vectors - hat @ vectors
    free, shown = np.sum(left * vectors, axis=0), variances @ left**2
    return np.where(free > 1e-9, free * (variances @ vectors**2) / np.maximum(shown, 1e-300), 1)


def fitted_variances(hat, errors, weights):
    h, free = np.diag(hat), np.diag(np.eye(N) - hat)
    if h @ h <= (0.01 if np.ptp(weights) else 1):
        return None
    by_leverage = np.where(free > 1e-9, h, h[free > 1e-9].mean())
    shapes = [weights**power for power in (1, 1, 2, -1)] if np.ptp(weights) else [by_leverage]
    shapes = np.array([np.ones(N), *(shape / shape.mean() for shape in shapes)])
    expected, parts = (shapes @ (np.eye(N) - hat) ** 2)[:, free > 1e-9], np.ones(len(shapes))
    for _ in range(2):
        scales = free[free > 1e-9] / (parts @ expected)
        parts = optimize.lsq_linear((expected * scales).T, errors[free > 1e-9] ** 2 * scales, (0, np.inf), tol=1e-14).x
    return parts @ shapes


def design_effects(scores, units, hat, scales):
    sizes, together, products = np.bincount(units)[units], units == units[:, None], scores @ scores.T
    means = together * scales / np.sqrt(together @ scales**2)[:, None]
    leverages = np.diag(means @ hat @ means.T)
    taken = np.where(leverages < 0.95, leverages - together @ scales**2 / (scales @ scales), 0)
    between = np.sum(products * (together / (1 - taken) - np.eye(N)) / sizes**2)
    return 1 + np.clip(between / (np.diag(products) @ ((sizes - 1) / sizes**2)), 0, 1) * (sizes - 1)


def written_out(term, units, scales):
    """F, (tr M)^2/tr M^2 before any noise is taken out, and Bell and McCaffrey's degrees of freedom."""
    small, y = SMALL * scales[:, None], COLUMNS["y"] * scales
    large = np.column_stack([SMALL, EXTRA[term]]) * scales[:, None]
    hat, extra = large @ np.linalg.pinv(large), linalg.orth(large - small @ np.linalg.pinv(small) @ large, 1e-9)
    errors, h = y - hat @ y, np.diag(hat)
    left = lambda h: np.sqrt(sum(h**power for power in range(8)))  # noqa: E731
    if (variances := fitted_variances(hat, errors, scales**2)) is None:
        variances = np.full(N, errors @ errors / (N - large.shape[1]))
    rows = (left(h) * errors) ** 2 * own_over_shown(hat, variances, np.eye(N)) + h**8 * variances
    if units is None:
        variance, restore = np.diag(rows), np.diag(left(h))
    else:
        variances *= design_effects(extra * errors[:, None], units, hat, scales)
        restore = of_blocks(hat, units, lambda h, u: left(h) * np.sqrt(own_over_shown(hat, variances, u).clip(1)))
        gone = of_blocks(hat, units, lambda h, u: h**4)
        variance = np.outer(restore @ errors, restore @ errors) * (units == units[:, None]) + gone * rows @ gone
    m, together = extra.T @ variance @ extra, np.eye(N) if units is None else units == units[:, None]
    form = restore @ (extra @ extra.T * together) @ restore @ (np.eye(N) - hat)
    return (
        np.sum((extra.T @ y) ** 2) / m.trace(),
        m.trace() ** 2 / np.sum(m * m),
        form.trace() ** 2 / (form @ form).trace(),
    )


@pytest.mark.parametrize("weights", [{}, {"precision_weights": "w"}])
@pytest.mark.parametrize("clusters", [[], ["firm"], ["region"]])
@pytest.mark.parametrize("term", EXTRA)
def test_nested_test_follows_its_definition(api, term, clusters, weights):
    test = nested(api, term, clusters=clusters, **weights)
    f, df, most = written_out(term, COLUMNS[clusters[0]] if clusters else None, COLUMNS["w"] ** (0.5 * bool(weights)))
    assert test["statistic"] == pytest.approx(f, rel=2e-3)  # light clusters are left as they are
    assert 0.998 * df <= test["numerator_df"] <= EXTRA[term].size / N + 1e-9
    if term == "C(region)" and not clusters:  # no row falls back on the model, whose variance has more df
        assert 1 <= test["denominator_df"] <= most
    assert test["p_value"] == pytest.approx(stats.f.sf(test["statistic"], test["numerator_df"], test["denominator_df"]))


def test_degrees_of_freedom_of_two_groups_are_welchs(api):
    even = {"columns": {"y": np.tile([1.0, -1], 30) + (np.arange(60) < 6), "event": 1 * (np.arange(60) < 6)}}
    answer = api.post("vuong", data=even, a={"formula": "y ~ event"}, b={"formula": "y ~ 1"})
    assert answer["robust_lr_test"]["denominator_df"] == pytest.approx(
        (1 / 6 + 1 / 54) ** 2 / (1 / 180 + 1 / 154548), 1e-5
    )


def test_one_regressor_has_the_hc2_statistic(api):
    fit = sm.OLS(COLUMNS["y"], np.column_stack([SMALL, X2])).fit(cov_type="HC2")
    assert nested(api, "x2")["statistic"] == pytest.approx(fit.tvalues[-1] ** 2, rel=1e-5)
    answer = api.post("cox", data=DATA, a={"formula": "y ~ x1"}, b={"formula": "y ~ x2"})
    statistics = [answer["robust_encompassing"][null]["statistic"] for null in ("null_b", "null_a")]
    assert statistics == pytest.approx(fit.tvalues[1:] ** 2, rel=1e-5)


@pytest.mark.parametrize("clusters", [[], ["firm"]])
def test_firm_dummies_in_a_balanced_panel_have_the_f_statistic(api, clusters):
    y, firm = COLUMNS["y"][:90], np.arange(90) // 6
    models = {"a": {"formula": "y ~ C(firm)"}, "b": {"formula": "y ~ 1"}}
    test = api.post("vuong", data={"columns": {"y": y, "firm": firm}}, clusters=clusters, **models)["robust_lr_test"]
    assert test["statistic"] == pytest.approx(stats.f_oneway(*y.reshape(15, 6)).statistic)


def test_one_treated_cluster_counts_as_one_row(api):
    school = np.arange(1000) // 10
    random = np.random.default_rng(3)
    y = random.normal(size=100)[school] + 0.01 * random.normal(size=1000) + 3 * (school == 0)
    data = {"columns": {"y": y, "school": school, "treated": 1 * (school == 0)}}
    answer = api.post("vuong", data=data, a={"formula": "y ~ treated"}, b={"formula": "y ~ 1"}, clusters="school")
    means = y.reshape(100, 10).mean(axis=1)
    assert answer["robust_lr_test"]["statistic"] == pytest.approx(
        stats.ttest_ind(means[:1], means[1:])[0] ** 2, rel=0.05
    )


def test_cox_with_clusters_has_the_nested_test_and_refuses_the_classical_ones(api):
    pair = {"data": DATA, "a": {"formula": "y ~ x1"}, "b": {"formula": "y ~ x2"}, "clusters": ["firm"]}
    robust = api.post("cox", **pair)["robust_encompassing"]["null_a"]
    assert robust["p_value"] == pytest.approx(nested(api, "x2", clusters=["firm"])["p_value"])
    assert "simple random sample" in api.refusal("cox", method="j", **pair)


@pytest.mark.parametrize("clusters", [[], ["firm"]])
@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("count", "poisson")])
@pytest.mark.parametrize(("small", "shared"), [("x1", False), ("x2", False), ("x2", True), ("1", True)])
def test_absorbed_effects_are_judged_nearly_as_their_dummies(api, small, shared, response, family, clusters):
    def statistic(effects):
        a, b = ({"formula": f"{response} ~ {terms}", "family": family} for terms in ("x1", small))
        answer = api.post("vuong", data=DATA, a=effects(a), b=effects(b) if shared else b, clusters=clusters)
        return (answer["robust_lr_test"] or answer["centred_test"])["statistic"]

    absorbed = statistic(lambda model: model | {"absorb": ["firm"]})
    dummies = statistic(lambda model: model | {"formula": model["formula"] + " + C(firm)"})
    assert absorbed == pytest.approx(dummies, rel=0.1, abs=0.03)


@pytest.mark.parametrize("clusters", [[], ["firm"], ["firm", "year"]])
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ({"formula": "y ~ x1 + C(firm)"}, {"formula": "y ~ x1"}),
        ({"formula": "y ~ x1", "absorb": ["firm", "year"]}, {"formula": "y ~ x2"}),
        (
            {"formula": "count ~ x1", "absorb": ["firm"], "family": "poisson"},
            {"formula": "count ~ 1", "family": "poisson"},
        ),
        ({"formula": "time ~ C(firm)", "family": "weibull"}, {"formula": "time ~ 1", "family": "weibull"}),
    ],
)
def test_frequencies_are_repeated_rows_in_any_order(api, a, b, clusters):
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(N), COLUMNS["times"]))
    repeated = {"columns": {name: values[rows] for name, values in COLUMNS.items()}}
    weighted, plain = (
        api.post("vuong", a=a, b=b, clusters=clusters, **data)
        for data in ({"data": DATA, "weights": "times"}, {"data": repeated})
    )
    for test in ("robust_lr_test", "centred_test"):
        assert numbers(weighted[test]) == close_to(numbers(plain[test]), rel=1e-5)


def test_sampling_weights_have_no_scale_and_equal_ones_change_nothing(api):
    def p_value(weights):
        data = {"columns": COLUMNS | {"w": weights}}
        return api.post(
            "vuong", data=data, a={"formula": "y ~ x1 + x2"}, b={"formula": "y ~ x1"}, sampling_weights="w"
        )["p_value"]

    assert p_value(COLUMNS["w"]) == pytest.approx(p_value(1000 * COLUMNS["w"]))
    assert p_value(np.full(N, 7.0)) == pytest.approx(nested(api, "x2")["p_value"])
