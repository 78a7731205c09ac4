"""Cox models, against the definitions written out row by row, and against statsmodels."""

import itertools

import numpy as np
import pytest
from scipy import optimize, special, stats
from statsmodels.duration.hazard_regression import PHReg

from modelpick.data.source import Source
from modelpick.data.table import Table
from modelpick.fitting.cox.concordance import concordance
from modelpick.fitting.cox.risk_sets import RiskSets
from modelpick.fitting.cox.ties import denominators
from modelpick.fitting.definition import ModelSpec
from modelpick.fitting.kinds import fit_model
from modelpick.fitting.model import prepare

FORMULA = "Surv(entry, time, event) ~ a + b + strata(site)"
NEW = {"a": [0.0, 1.0, -0.5], "b": [0.0, 1.0, 1.0], "site": [0, 0, 1]}


def patients(n=90, seed=0):
    """With ties, delayed entry, strata and clusters."""
    random = np.random.default_rng(seed)
    a, b, site = random.normal(size=n), 1.0 * random.integers(2, size=n), random.integers(2, size=n)
    life, limit = random.exponential(6, n) * np.exp(0.6 * b - 0.5 * a), random.exponential(15, n)
    time = np.ceil(np.minimum(life, limit))
    entry = np.floor(time * random.random(n)) * (random.random(n) < 0.5)
    more = {"w": 1.0 + random.integers(3, size=n), "ward": np.arange(n) % 12, "c": random.normal(size=n)}
    columns = {"a": a, "b": b, "site": site, "entry": entry, "time": time, "event": life < limit} | more
    return {name: 1.0 * column for name, column in columns.items()}


def fitted(api, columns, formula=FORMULA, **fields):
    return api.post("fits", data={"columns": columns}, formula=formula, family="cox", **fields)


def field(table, name="estimate"):
    return np.array([row[name] for row in table], float)


def deaths_in_turn(d, eta, weights, efron):
    """For each death: its stratum, time and weight, and each row's share of the denominator's risk."""
    for site, time in sorted({*zip(d["site"][d["event"] > 0], d["time"][d["event"] > 0], strict=True)}):
        at_risk = (d["site"] == site) & (d["entry"] < time) & (d["time"] >= time)
        dying = at_risk & (d["time"] == time) & (d["event"] > 0)
        for gone in np.arange(dying.sum()) / dying.sum():
            yield site, time, weights[dying].mean(), weights * np.exp(eta) * (at_risk - efron * gone * dying)


def log_partial(d, eta, weights, efron=True):
    logs = sum(weight * np.log(risks.sum()) for _, _, weight, risks in deaths_in_turn(d, eta, weights, efron))
    return (weights * d["event"]) @ eta - logs


def predictor(d, beta):
    return beta[0] * np.asarray(d["a"]) + beta[1] * np.asarray(d["b"])


def predictions(d, beta, weights, end):
    """Each new row's survival at `end`, and then its restricted mean."""
    steps = [
        (site, time, w / risks.sum()) for site, time, w, risks in deaths_in_turn(d, predictor(d, beta), weights, 1)
    ]

    def survival(time):
        hazards = [sum(step for own, at, step in steps if own == site and at <= time) for site in NEW["site"]]
        return np.exp(-np.exp(predictor(NEW, beta)) * hazards)

    return np.array([survival(end), sum(survival(time) for time in range(end))])


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_the_fit_is_that_of_statsmodels(api, ties):
    d = patients()
    x = np.column_stack([d["a"], d["b"]])
    expected = PHReg(d["time"], x, d["event"], entry=d["entry"] + 0.5, strata=d["site"], ties=ties).fit()
    found = fitted(api, d, ties=ties, covariance="model")
    assert found["log_likelihood"] == pytest.approx(expected.llf, rel=1e-10)
    assert field(found["coefficients"], "ratio") == pytest.approx(np.exp(expected.params))
    assert field(found["coefficients"], "std_error") == pytest.approx(expected.bse)
    assert found["criteria"]["bic"] == pytest.approx(-2 * expected.llf + 2 * np.log(d["event"].sum()))


def test_a_large_design_with_a_wide_factor_and_an_offset(api):
    """It takes the pilot fit, and columns that are never built."""
    random, n = np.random.default_rng(1), 40_000
    a, group, known = random.normal(5, 1, n), random.integers(10, size=n), random.normal(50, 0.3, n)
    time = np.ceil(10 * random.exponential(size=n) * np.exp(52.5 - 0.5 * a - 0.1 * group - known)).clip(max=30)
    d = {"a": a, "group": group, "known": known, "time": time, "event": 1.0 * (time < 30)}
    found = fitted(api, d, "Surv(time, event) ~ a + factor(group) + offset(known)", ties="breslow", covariance="model")
    x = np.column_stack([a, np.eye(10)[group, 1:]])
    model, beta = PHReg(time, x, d["event"], offset=known - 50), field(found["coefficients"])
    assert found["log_likelihood"] == pytest.approx(model.loglike(beta), rel=1e-11)
    assert model.score(beta) == pytest.approx(0, abs=1e-5)
    errors = np.sqrt(np.diag(np.linalg.inv(-model.hessian(beta))))
    assert field(found["coefficients"], "std_error") == pytest.approx(errors, rel=1e-5)


@pytest.mark.parametrize("outlier", [1.0, 1e5])
def test_a_large_fit_without_ties_against_running_sums(api, outlier):
    """It takes its columns in batches, and its first step from a share of the rows that lacks the outlier."""
    random, n = np.random.default_rng(2), 60_000
    x = random.gamma(2, size=(5, n))
    time, event = random.exponential(size=n) * np.exp(0.2 * x[1] - 0.4 * x[0]), random.random(n) < 0.7
    x[0, time.argmin()] *= -outlier
    d = {f"x{j}": column for j, column in enumerate(x)} | {"time": time, "event": 1.0 * event}
    found = fitted(api, d, "Surv(time, event) ~ .", covariance="model")
    x, event = x[:, (latest_first := np.argsort(-time))], event[latest_first]
    risks = np.exp(field(found["coefficients"]) @ x)
    means = (x * risks).cumsum(axis=1) / (totals := risks.cumsum())
    hazards, moments = (np.cumsum((event * part / totals)[..., ::-1], axis=-1)[..., ::-1] for part in (1.0, means))
    scores = event * (x - means) - risks * (x * hazards - moments)
    inverse = np.linalg.inv(x * risks * hazards @ x.T - event * means @ means.T)
    assert inverse @ scores.sum(axis=1) == pytest.approx(0, abs=1e-10)
    assert field(found["coefficients"], "std_error") == pytest.approx(np.diag(inverse) ** 0.5, rel=1e-7)
    penalty = found["criteria"]["tic"] / 2 + found["log_likelihood"]
    assert penalty == pytest.approx(np.trace(inverse @ scores @ scores.T), rel=1e-6)


def test_the_rows_terms_are_their_influences(kernels):
    d = patients(50)
    source = Source(Table.of_columns(d), "w", kind="sampling_weights")
    fit = fit_model(prepare(source, ModelSpec(formula=FORMULA, family="cox", ties="breslow")))
    (beta, gradient, _), weights = fit.coefficients(0), d["w"] / d["w"].mean()

    def influences(beta):
        moved = [
            [log_partial(d, predictor(d, beta), weights + h * row, False) for row in np.eye(50)] for h in (1e-4, -1e-4)
        ]
        return np.subtract(*moved) / 2e-4

    assert fit.terms.values - d["event"] == pytest.approx(influences(beta[1:]), abs=1e-6)
    assert weights @ fit.terms.values == pytest.approx(fit.log_likelihood)
    step = 1e-3 * gradient[1:] @ fit.whitening[0]
    slopes = (influences(beta[1:] + step) - influences(beta[1:] - step)) / 2e-3
    assert fit.terms.whitened_scores(slice(None))[0] == pytest.approx(slopes, abs=1e-5)


def test_sampling_weights_leave_efrons_stages_one_to_a_row(api):
    d = patients(50)
    weights = d["w"] / d["w"].mean()
    expected = optimize.minimize(lambda beta: -log_partial(d, predictor(d, beta), weights), [0, 0])
    found = fitted(api, d, sampling_weights="w")
    assert field(found["coefficients"]) == pytest.approx(expected.x, abs=1e-5)
    assert found["n_events"] == d["event"].sum()


def test_the_test_of_proportional_hazards_is_the_score_test_of_a_trend(api):
    d = patients()
    found = fitted(api, d)
    beta, x, ones = field(found["coefficients"]), np.array([d["a"], d["b"]]), np.ones(d["a"].size)
    times = np.unique(d["time"])
    hazards = [d["event"][d["time"] == t].sum() / ((d["entry"] < t) & (d["time"] >= t)).sum() for t in times]
    clock = dict(zip(times, 1 - np.append(1, 1 - np.array(hazards)).cumprod(), strict=False))
    scores = np.zeros((4, ones.size))
    information = np.zeros((4, 4))
    for site, time, _, risks in deaths_in_turn(d, predictor(d, beta), ones, True):
        both, dying = np.vstack([x, x * clock[time]]), d["event"] * (d["site"] == site) * (d["time"] == time)
        scores += (both - (both @ risks / risks.sum())[:, None]) * (dying / dying.sum() - risks / risks.sum())
        information += np.cov(both, aweights=risks, bias=True)
    score, places = scores.sum(axis=1), ([0, 1, 2], [0, 1, 3], [0, 1, 2, 3])
    expected = [score[own] @ np.linalg.solve(information[np.ix_(own, own)], score[own]) for own in places]
    assert field(found["proportional_hazards"], "statistic") == pytest.approx(expected)
    assert field(found["proportional_hazards"], "p_value") == pytest.approx(stats.chi2.sf(expected, [1, 1, 2]))

    efficient = scores[2:] - information[2:, :2] @ np.linalg.solve(information[:2, :2], scores[:2])
    sums = efficient @ (d["ward"][:, None] == np.arange(12))
    expected = [*score[2:] ** 2 / (sums**2).sum(axis=1), score[2:] @ np.linalg.solve(sums @ sums.T, score[2:])]
    assert field(fitted(api, d, clusters="ward")["proportional_hazards"], "statistic") == pytest.approx(expected)


def test_wards_whose_hazards_differ_in_shape_do_not_pass_for_a_drift(api):
    random, ward, p_values = np.random.default_rng(0), np.arange(400) % 10, []
    for _ in range(100):
        time = random.exponential(size=400) ** random.lognormal(0, 0.4, 10)[ward]
        columns = {"time": time, "event": np.ones(400), "x": random.normal(size=10)[ward], "ward": 1.0 * ward}
        p_values.append(fitted(api, columns, "Surv(time, event) ~ x", clusters="ward")["proportional_hazards"][0])
    assert np.mean(field(p_values, "p_value") < 0.05) < 0.08


@pytest.mark.parametrize("seed", range(5))
def test_concordance_counts_every_pair(kernels, seed):
    d = patients(150, seed)
    risks, column = d["a"].round(1) * (seed > 0), lambda name: d[name][:, None]
    outlives = (d["time"] > column("time")) | ((d["time"] == column("time")) & (d["event"] == 0))
    pairs = (
        column("event")
        * column("w")
        * d["w"]
        * outlives
        * (d["entry"] < column("time"))
        * (d["site"] == column("site"))
    )
    sets = RiskSets.of(d["time"], d["event"] > 0, d["entry"], d["site"].astype(np.int64))
    expected = np.average((np.sign(risks[:, None] - risks) + 1) / 2, weights=pairs)
    assert concordance(risks * (1 + 2e-16 * d["ward"]), sets, d["w"]) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(("deaths", "surviving"), [(3, 0), (5000, 0), (5000, 1e6), (1e11, 0), (1e11, 5e10)])
def test_efrons_sums_for_any_number_of_ties(kernels, deaths, surviving):
    """Each death has a risk of 1, so the denominators are consecutive numbers."""
    found = denominators(*np.array([[surviving], [deaths], [deaths], [deaths]], float))
    ends = np.array([surviving, surviving + deaths]) + 1
    assert found.logs == pytest.approx(np.diff(special.gammaln(ends)), rel=1e-11)
    assert found.hazards == pytest.approx(np.diff(special.digamma(ends)), rel=1e-10)


def test_a_huge_risk_that_has_left_takes_no_digits_from_the_rest(kernels):
    sets = RiskSets.of(np.array([1.0, 2, 4, 5]), np.ones(4, bool), np.array([0.0, 0, 3, 3]))
    assert sets.totals(np.array([1.0, 2, 1e40, 3e40])).tolist() == [[2, 0, 3e40, 0], [1, 2, 1e40, 3e40]]


def test_predictions_and_their_intervals_with_clusters(api):
    """The errors are those of the infinitesimal jackknife, but for the sandwich's factor on the coefficients' part."""
    d = patients(72, seed=3)
    d["time"] = np.ceil(d["time"] * np.exp(np.sin(2 * d["ward"]) + 1) / 3) + d["entry"]
    found = fitted(api, d, clusters=["ward"], covariance="sandwich", new_data={"columns": NEW}, times=[6, 1e4])
    beta, answer = field(found["coefficients"]), found["predictions"]

    def refitted(weights):
        def score(beta):
            means = (
                w * np.array([d["a"], d["b"]]) @ risks / risks.sum()
                for *_, w, risks in deaths_in_turn(d, predictor(d, beta), weights, 1)
            )
            return np.array([d["a"], d["b"]]) @ (weights * d["event"]) - sum(means)

        return predictions(d, optimize.fsolve(score, beta), weights, 6)

    values = refitted(np.ones(72))
    influences = np.array([(refitted(1 + 1e-5 * (d["ward"] == ward)) - values) / 1e-5 for ward in range(12)])
    assert np.array([answer["survival"], answer["restricted_mean"]], float)[:, :, 0] == pytest.approx(values)
    assert [row[1] for row in answer["survival"] + answer["restricted_mean"]] == [None] * 6
    critical = stats.t.ppf(0.975, 11)
    upper = np.array(answer["survival_upper"], float)[:, 0]
    errors = (special.logit(upper) - special.logit(values[0])) * values[0] * (1 - values[0]) / critical
    assert errors == pytest.approx(np.linalg.norm(influences[:, 0], axis=0), rel=0.05)
    gain, gain_upper = (np.array(answer[f"restricted_mean_difference{end}"], float)[:, 0] for end in ("", "_upper"))
    assert gain == pytest.approx(values[1] - values[1, 0])
    expected = np.linalg.norm(influences[:, 1] - influences[:, 1, :1], axis=0)
    # The baseline's part is never less than under independence, which here it would be.
    assert ((gain_upper - gain)[1:] / critical / expected[1:]).tolist() == [pytest.approx(1.1, abs=0.1)] * 2


def test_without_regressors_survival_is_nelson_and_aalens(api):
    found = fitted(
        api, {"time": [1, 2, 3, 4], "event": [1, 0, 1, 0]}, "Surv(time, event) ~ 1", times=3, quantiles=[0.5, 0.9]
    )
    survival, answer = np.exp(-1 / 4 - 1 / 2), found["predictions"]
    reach = stats.norm.ppf(0.975) * np.hypot(1 / 4, 1 / 2) / (1 - survival)
    assert answer["survival_upper"][0] == pytest.approx([special.expit(special.logit(survival) + reach)])
    assert answer["quantiles"] == [[3, None]]


def summary(answer, criterion="tic"):
    tests, curves = answer["proportional_hazards"], answer["predictions"]
    numbers = [field(answer["coefficients"], "p_value"), field(tests, "statistic"), *curves["survival_lower"]]
    return np.concatenate([[answer["log_likelihood"], answer["concordance"], answer["criteria"][criterion]], *numbers])


def test_what_must_not_matter(api):
    d = patients()
    rows = np.random.default_rng(0).permutation(np.arange(90).repeat(d["w"].astype(int)))
    expected = summary(fitted(api, d, weights="w", new_data={"columns": NEW}, times=[3, 7]))
    repeated = {name: column[rows] for name, column in d.items()}
    assert summary(fitted(api, repeated, new_data={"columns": NEW}, times=[3, 7])) == pytest.approx(expected)
    # Other units, an origin that differs by stratum, and tied times that rounding has set apart.
    start = 2000 + d["c"]
    moved = d | {
        "a": 1e-4 * d["a"] + 100 * d["site"],
        "time": (start + d["time"] / 10) - start,
        "entry": d["entry"] / 10,
    }
    new = NEW | {"a": 1e-4 * np.array(NEW["a"]) + 100 * np.array(NEW["site"])}
    assert summary(fitted(api, moved, weights="w", new_data={"columns": new}, times=[0.3, 0.7])) == pytest.approx(
        expected
    )


def test_splitting_a_row_in_time_changes_nothing(api):
    d = patients()
    late = (d["entry"] < 2.5) & (d["time"] > 2.5)
    halves = d | {"time": np.where(late, 2.5, d["time"]), "event": d["event"] * ~late}, d | {"entry": np.full(90, 2.5)}
    split = {name: np.append(halves[0][name], halves[1][name][late]) for name in d}
    options = {"clusters": ["ward"], "covariance": "sandwich", "new_data": {"columns": NEW}, "times": [3, 7]}
    # The clusters' leverages in TIC are approximate, and depend a little on the rows.
    assert summary(fitted(api, split, **options), "bic") == pytest.approx(summary(fitted(api, d, **options), "bic"))


def test_what_the_baseline_holds_is_aliased(api):
    d = patients()
    d["urban"] = 3 * d["site"] + 1
    new = {"a": [0, 0, 0], "b": [1, 1, 1], "site": [1, 1, 7], "urban": [4, 1, 4]}
    found = fitted(api, d, FORMULA + " + urban", new_data={"columns": new}, times=3)
    plain = fitted(api, d, new_data={"columns": new}, times=3)
    assert (found["n_parameters"], found["coefficients"][2]["estimate"]) == (2, None)
    assert found["predictions"]["survival"] == [pytest.approx(plain["predictions"]["survival"][0]), None, None]
    assert {warning["code"] for warning in found["warnings"]} == {"aliased_columns", "no_prediction"}
    # A column that varies only in a row that leaves before the first event.
    d["time"][0], d["entry"][0], d["event"][0], d["early"] = 0.5, 0, 0, 1e9 * (np.arange(90) == 0)
    assert fitted(api, d, "Surv(entry, time, event) ~ a + early")["coefficients"][1]["estimate"] is None


@pytest.mark.parametrize("left", ["Surv(time, event)", "Surv(entry, time, event)"])
@pytest.mark.parametrize("culprit", ["never dies", "dies first", "is the time"])
def test_a_monotone_likelihood_is_separation(api, left, culprit):
    d = patients()
    d["time"] += np.linspace(0, 0.5, 90)
    d["z"] = {"never dies": (1 - d["event"]) * d["b"], "dies first": 1.0 * (d["time"] < 2), "is the time": d["time"]}[
        culprit
    ]
    detail = api.refusal("fits", data={"columns": d}, formula=f"{left} ~ a + z", family="cox")
    assert "separation" in detail
    assert "'z'" in detail


def test_the_search_is_exact(api):
    d, terms = patients(), ["a", "b", "c", "w"]
    formula = "Surv(entry, time, event) ~ strata(site)"
    found = api.post(
        "subsets", data={"columns": d}, formula=" + ".join([formula, *terms]), family="cox", criterion="bic", top=16
    )
    expected = {}
    for subset in itertools.chain(*(itertools.combinations(terms, size) for size in range(1, 5))):
        x = np.column_stack([d[name] for name in subset])
        fit = PHReg(d["time"], x, d["event"], entry=d["entry"] + 0.5, strata=d["site"], ties="efron").fit()
        expected[subset] = -2 * fit.llf + len(subset) * np.log(d["event"].sum())
    expected[()] = -2 * log_partial(d, np.zeros(90), np.ones(90))
    assert {tuple(model["terms"]): model["criteria"]["bic"] for model in found["models"]} == pytest.approx(expected)


def rivals(a, b, **of_b):
    left = "Surv(entry, time, event) ~ "
    return {"a": {"formula": left + a, "family": "cox"}, "b": {"formula": left + b, "family": "cox"} | of_b}


@pytest.mark.parametrize(
    ("a", "b", "relation"),
    [
        ("a + b", "a", "nested"),
        ("a", "1", "nested"),
        ("a", "offset(a)", "nested"),
        ("a", "b", "overlapping"),
        ("a", "b + offset(c)", "non_nested"),
        ("a + strata(site)", "I(2 * a + site) + strata(site)", "equivalent"),
    ],
)
def test_relations(api, a, b, relation):
    forth, back = (api.post("vuong", data={"columns": patients()}, **rivals(*pair)) for pair in ((a, b), (b, a)))
    assert forth["relation"] == back["relation"] == relation
    assert forth["log_likelihood_ratio"] == pytest.approx(-back["log_likelihood_ratio"], abs=1e-9)


@pytest.mark.parametrize(
    ("pair", "words"),
    [
        (rivals("a", "a + strata(site)"), "different strata"),
        (rivals("a + strata(b)", "a + strata(site)"), "different strata"),
        (rivals("a", "b", ties="breslow"), "rules for ties"),
        (rivals("a", "a", family="weibull"), "partial"),
    ],
)
def test_likelihoods_of_different_events_are_not_compared(api, pair, words):
    assert words in api.refusal("vuong", data={"columns": patients()}, **pair)
    assert words in api.refusal("rankings", data={"columns": patients()}, models=list(pair.values()))


def test_intervals_are_refused(api):
    detail = api.refusal("fits", data={"columns": patients()}, formula="entry ~ a", upper="time", family="cox")
    assert "right censoring only" in detail
