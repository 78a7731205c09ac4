"""What answers hold. Written by generate.py from the OpenAPI document: do not edit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from modelpick_client.results import Result


@dataclass(frozen=True, repr=False)
class Ancillary(Result):
    """A parameter besides the coefficients, on its natural scale."""

    name: str
    """Such as sigma, alpha, shape or df."""
    value: float | None
    """Its estimate; null where that is infinite. For least squares, sigma is sqrt(RSS/(n - p))."""
    std_error: float | None
    """By the delta method; null on the boundary."""
    lower: float | None
    """The lower end of its confidence interval, which stays within its range."""
    upper: float | None
    """The upper end."""


@dataclass(frozen=True, repr=False)
class Approximation(Result):
    """Leave-one-out on a large table, where most rows got one Newton step in place of a refit."""

    refitted_rows: int
    """The most influential rows, which were left out exactly."""
    error_bound: float
    """The most that `score` is off, if no other row's step errs by a greater share than those rows' steps did."""


@dataclass(frozen=True, repr=False)
class Averaged(Result):
    """Estimates averaged over models. The standard errors include the uncertainty about the model."""

    weights_over: Literal["all", "sampled"]
    """Whether the weights cover `all` candidates, or a `sampled` estimate of all."""
    n_models: int | None
    """How many models they cover; null if `n_candidates` is."""
    mc_error: float | None
    """If `sampled`: the largest standard error of an inclusion weight."""
    inclusion: list[Inclusion]
    """One entry per term."""
    full: list[AveragedCoefficient]
    """With 0 for a coefficient that a model lacks; null if no model estimates it, or separation makes it infinite."""
    conditional: list[AveragedCoefficient]
    """Over only the models that have the coefficient."""
    predictions: Predictions | None
    """At `new_data`: averages of the models' means, chances and survival, with the full model's intervals."""


@dataclass(frozen=True, repr=False)
class AveragedCoefficient(Result):
    """A coefficient averaged over models."""

    name: str
    """The design column: `(Intercept)`, `x`, or `site[b]` for a level of a category."""
    estimate: float | None
    """The estimate; null for an aliased column."""
    std_error: float | None
    """Its standard error; null for an aliased column or an estimate on the boundary."""
    lower: float | None
    """The lower end of the full model's robust confidence interval, stretched to hold the average."""
    upper: float | None
    """The upper end."""


@dataclass(frozen=True, repr=False)
class BayesianModel(Result):
    """One of the models. Its `difference` is in `elpd_loo`."""

    name: str
    """Its name."""
    rank: int
    """Its place, from 1."""
    difference: float
    """How far it is behind the best model; never negative."""
    difference_std_error: float
    """The standard error of that, which is paired and so usually far below either model's own."""
    confidence_p_value: float
    """It is in the confidence set when this is at least 1 - confidence_level."""
    stacking_weight: float | None
    """Its share in the mixture of the models that predicts the held-out rows best; null for a ranking or fold
    score."""
    elpd_loo: float
    """The sum of each observation's log predictive density given the others; more is better. LOOIC is -2 times it."""
    std_error: float
    """Its standard error."""
    p_loo: float
    """The effective number of parameters."""
    elpd_waic: float
    """WAIC's estimate of the same sum. WAIC is -2 times it."""
    p_waic: float
    """WAIC's effective number of parameters."""
    n_draws: int
    """The posterior draws."""
    pareto_k: list[float | None]
    """Each observation's influence; null where it is infinite, since the draws are too few or too tied for a fit."""
    pareto_k_limit: float
    """The largest k that these draws can bear: min(1 - 1/log10(n_draws), 0.7)."""
    unreliable_rows: list[int]
    """The observations with a greater k, counted from 0. Their part of `elpd_loo` tends to be too high."""


@dataclass(frozen=True, repr=False)
class BothWays(Result):
    """One test, with each model in turn as the null hypothesis."""

    null_a: Test
    """A small p-value rejects `a` in the direction of `b`."""
    null_b: Test
    """A small p-value rejects `b` in the direction of `a`."""


@dataclass(frozen=True, repr=False)
class ChosenTerm(Result):
    """How often a search inside the folds chose a term."""

    term: str
    """The term."""
    share: float
    """The share of the folds that chose it."""


@dataclass(frozen=True, repr=False)
class Coefficient(Result):
    """One estimated coefficient."""

    name: str
    """The design column: `(Intercept)`, `x`, or `site[b]` for a level of a category."""
    estimate: float | None
    """The estimate; null for an aliased column."""
    std_error: float | None
    """Its standard error; null for an aliased column or an estimate on the boundary."""


@dataclass(frozen=True, repr=False)
class CommonSubmodel(Result):
    """An overlapping pair as two nested pairs, around the largest model within both."""

    family: str
    """Its family."""
    n_parameters: int
    """Its parameters."""
    log_likelihood: float | None
    """Its log-likelihood; null for a quasi-likelihood."""
    a_test: LikelihoodRatioTest | None
    """Of it against `a`; null where that needs a bootstrap, which comparing the two directly runs."""
    b_test: LikelihoodRatioTest | None
    """Of it against `b`."""


@dataclass(frozen=True, repr=False)
class ComparedModel(Result):
    """One of the two models."""

    name: str
    """Its name, or else `a` or `b`."""
    description: str | None
    """The formula, family and options of a model fitted here."""
    n_parameters: int | None
    """All estimated parameters, if known."""
    log_likelihood: float | None
    """The total log-likelihood; null for a quasi-likelihood."""
    r2: float | None
    """For a normal linear model fitted here."""


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """Which of two models is closer to the truth. Positive statistics favour `a`."""

    n: int
    """The observations used; with frequency weights, their sum."""
    dropped_rows: list[int]
    """The rows left out for a missing value or a zero weight, counted from 0."""
    warnings: list[Notice]
    """What the caller should know about this result."""
    verdict: Literal["a", "b", "undecided", "indistinguishable"]
    """`undecided`: no significant difference. `indistinguishable`: none, and the fits may have the same limit."""
    preferred: str | None
    """The winner's name, if there is one."""
    summary: str
    """The verdict in one sentence."""
    method: Literal[
        "coinciding_fits",
        "nondegenerate",
        "centred",
        "paired_t",
        "robust_lr",
        "robust_score",
        "satterthwaite_lr",
        "boundary_mixture",
        "parametric_bootstrap",
        "z_test",
        "two_step",
        "variance_test",
        "weighted_chi_square",
        "chi_square",
        "remark_2",
    ]
    """The test that decided."""
    p_value: float
    """Of that test."""
    log10_p_value: float
    """Its logarithm."""
    alpha: float
    """The level at which it decided."""
    classical_verdict: Literal["a", "b", "undecided", "indistinguishable"]
    """What Vuong's own procedure says."""
    relation: Literal["non_nested", "overlapping", "nested", "equivalent", "unknown"]
    """How the two models relate."""
    boundary: bool
    """Whether the smaller model lies on the larger one's boundary."""
    models: list[ComparedModel]
    """`a`, then `b`."""
    n_clusters: int | None
    """The number of clusters, or of the random terms' outermost groups; of two kinds, the smaller."""
    lags: int | None
    """With `serial`: the last lag in the variances."""
    log_likelihood_ratio: float
    """lr: the sum of the rows' log f_a - log f_b."""
    omega2: float | None
    """The variance of those differences; for dependent rows, that of their sum over n. Null with crossed effects."""
    eigenvalues: list[float] | None
    """The weights of Vuong's weighted chi-squares, ascending; null without the scores that they need."""
    z_test: ZTest | None
    """Null for nested or coinciding fits."""
    variance_test: Test | None
    """Of n omega2, against the null that the fits have the same limit; null without parameter counts."""
    lr_test: LikelihoodRatioTest | None
    """For nested models."""
    robust_lr_test: RobustTest | None
    """For nested models: the test that decides by default."""
    nondegenerate_test: NondegenerateTest | None
    """For other pairs, with derivatives."""
    centred_test: Test | None
    """For other pairs: the t statistic of lr, less what the fits gained by chance."""
    remark_2_test: Test | None
    """For overlapping pairs with derivatives: 2 lr against its weighted chi-square, if one model is correct."""


@dataclass(frozen=True, repr=False)
class CoxTests(Result):
    """Whether each model can account for the other's fit."""

    n: int
    """The observations used; with frequency weights, their sum."""
    dropped_rows: list[int]
    """The rows left out for a missing value or a zero weight, counted from 0."""
    warnings: list[Notice]
    """What the caller should know about this result."""
    verdict: Literal["a", "b", "both", "neither"]
    """The models that are not rejected at `alpha`."""
    method: Literal["confirmed", "cox", "j", "encompassing", "robust_encompassing"]
    """The test that decided."""
    alpha: float
    """The level at which it decided."""
    models: list[Rival]
    """`a`, then `b`."""
    cox: BothWays
    """The Cox-Pesaran z. Negative values point towards the rival."""
    j: BothWays
    """Davidson and MacKinnon's t for the rival's fitted values."""
    encompassing: BothWays
    """The F test against the model with the terms of both."""
    robust_encompassing: BothWays
    """The same with a robust variance, which allows for unequal variances, dependence and sampling weights."""


@dataclass(frozen=True, repr=False)
class CrossValidation(Result):
    """Models in order of how well they predict rows that they were not fitted to."""

    n: int
    """The observations used; with frequency weights, their sum."""
    dropped_rows: list[int]
    """The rows left out for a missing value or a zero weight, counted from 0."""
    warnings: list[Notice]
    """What the caller should know about this result."""
    metric: Literal["log_loss", "squared_error", "absolute_error", "brier", "auc", "concordance"] | None
    """What `score` measures; null for supplied scores, where `n` counts the folds."""
    higher_is_better: bool
    """Of `score`."""
    fold_kind: Literal["random", "stratified", "clusters", "forward", "leave_one_out", "column", "supplied"]
    """How the rows were split. `stratified` folds balance a binary response, and `clusters` keep clusters whole."""
    n_folds: int
    """The folds in each repeat."""
    repeats: int
    """How many times the rows were split."""
    models: list[ValidatedModel]
    """Best first."""
    failed: list[FailedModel]
    """The models that are left out, since a fold could not be fitted or scored."""
    confidence_level: float
    """The level of the confidence set."""
    confidence_set: list[str]
    """The models that cannot be ruled out as the one that predicts best."""


@dataclass(frozen=True, repr=False)
class Decision(Result):
    """What one rule does with the optional terms."""

    rule: str
    """The rule."""
    critical_value: float | None
    """It keeps them when F exceeds this; null where the rule is undefined."""
    level: float | None
    """Its chance of keeping terms that have no effect."""
    keep_optional: bool | None
    """Whether it keeps them here."""


@dataclass(frozen=True, repr=False)
class Dispersion(Result):
    """The family's scale or shape parameter."""

    name: str
    """sigma, alpha, shape or phi."""
    value: float
    """Its maximum likelihood estimate; 0 on the boundary."""


@dataclass(frozen=True, repr=False)
class DrawsRankings(Result):
    """Bayesian models in order of leave-one-out predictive density."""

    n: int
    """The observations used; with frequency weights, their sum."""
    dropped_rows: list[int]
    """The rows left out for a missing value or a zero weight, counted from 0."""
    warnings: list[Notice]
    """What the caller should know about this result."""
    models: list[BayesianModel]
    """Best first."""
    confidence_level: float
    """The level of the confidence set."""
    confidence_set: list[str]
    """The models that cannot be ruled out as best. Its tests double the variance, as leave-one-out's do elsewhere."""


@dataclass(frozen=True, repr=False)
class Estimate(Result):
    """One coefficient."""

    name: str
    """The design column."""
    estimate: float | None
    """0 for a column that is left out; null for an aliased one."""


@dataclass(frozen=True, repr=False)
class FailedModel(Result):
    """A model that could not be fitted."""

    name: str
    """Its name."""
    detail: str
    """Why."""


@dataclass(frozen=True, repr=False)
class FittedComparison(Result):
    """Which of two models is closer to the truth. Positive statistics favour `a`."""

    n: int
    """The observations used; with frequency weights, their sum."""
    dropped_rows: list[int]
    """The rows left out for a missing value or a zero weight, counted from 0."""
    warnings: list[Notice]
    """What the caller should know about this result."""
    verdict: Literal["a", "b", "undecided", "indistinguishable"]
    """`undecided`: no significant difference. `indistinguishable`: none, and the fits may have the same limit."""
    preferred: str | None
    """The winner's name, if there is one."""
    summary: str
    """The verdict in one sentence."""
    method: Literal[
        "coinciding_fits",
        "nondegenerate",
        "centred",
        "paired_t",
        "robust_lr",
        "robust_score",
        "satterthwaite_lr",
        "boundary_mixture",
        "parametric_bootstrap",
        "z_test",
        "two_step",
        "variance_test",
        "weighted_chi_square",
        "chi_square",
        "remark_2",
    ]
    """The test that decided."""
    p_value: float
    """Of that test."""
    log10_p_value: float
    """Its logarithm."""
    alpha: float
    """The level at which it decided."""
    classical_verdict: Literal["a", "b", "undecided", "indistinguishable"]
    """What Vuong's own procedure says."""
    relation: Literal["non_nested", "overlapping", "nested", "equivalent", "unknown"]
    """How the two models relate."""
    boundary: bool
    """Whether the smaller model lies on the larger one's boundary."""
    models: list[ComparedModel]
    """`a`, then `b`."""
    n_clusters: int | None
    """The number of clusters, or of the random terms' outermost groups; of two kinds, the smaller."""
    lags: int | None
    """With `serial`: the last lag in the variances."""
    log_likelihood_ratio: float
    """lr: the sum of the rows' log f_a - log f_b."""
    omega2: float | None
    """The variance of those differences; for dependent rows, that of their sum over n. Null with crossed effects."""
    eigenvalues: list[float] | None
    """The weights of Vuong's weighted chi-squares, ascending; null without the scores that they need."""
    z_test: ZTest | None
    """Null for nested or coinciding fits."""
    variance_test: Test | None
    """Of n omega2, against the null that the fits have the same limit; null without parameter counts."""
    lr_test: LikelihoodRatioTest | None
    """For nested models."""
    robust_lr_test: RobustTest | None
    """For nested models: the test that decides by default."""
    nondegenerate_test: NondegenerateTest | None
    """For other pairs, with derivatives."""
    centred_test: Test | None
    """For other pairs: the t statistic of lr, less what the fits gained by chance."""
    remark_2_test: Test | None
    """For overlapping pairs with derivatives: 2 lr against its weighted chi-square, if one model is correct."""
    specification: list[Specification]
    """For `a`, then `b`."""
    common_submodel: CommonSubmodel | None
    """For an overlapping pair with a common family and offset."""


@dataclass(frozen=True, repr=False)
class FittedModel(Result):
    """One model, fitted by maximum likelihood."""

    n: int
    """The observations used; with frequency weights, their sum."""
    dropped_rows: list[int]
    """The rows left out for a missing value or a zero weight, counted from 0."""
    warnings: list[Notice]
    """What the caller should know about this result."""
    formula: str
    """As it was sent."""
    options: list[str]
    """The model's other fields that were sent, such as `offset: log_years`."""
    absorbed: list[str]
    """The columns whose effects were absorbed."""
    weighting: Literal["weights", "precision_weights", "sampling_weights"] | None
    """The kind of weights, if any."""
    family: str
    """The family that was asked for."""
    link: str
    """The scale of the linear predictor."""
    n_parameters: int
    """All estimated parameters, the dispersion included and aliased columns not."""
    log_likelihood: float | None
    """The maximised log-likelihood of the original response, with all constants; null for a quasi-likelihood.  For
    a Cox model it is the partial log-likelihood."""
    ratio_kind: Literal["odds", "hazard", "time", "mean", "risk"] | None
    """What exp(coefficient) is a ratio of, if anything."""
    coefficients: list[TestedCoefficient]
    """The coefficients of the formula's columns."""
    zero_coefficients: list[TestedCoefficient] | None
    """The zero part's coefficients; null for other families. Estimates are null where the part has faded out."""
    dispersion_coefficients: list[TestedCoefficient] | None
    """Of `dispersion_formula`, for the logarithm of the family's first ancillary parameter."""
    thresholds: list[TestedCoefficient] | None
    """Of an ordinal model, ascending."""
    ancillary: list[Ancillary]
    """The family's other parameters, but for one that `dispersion_formula` describes."""
    dispersion: Dispersion | None
    """The first of them, by maximum likelihood; null for a family without one, or with `dispersion_formula`."""
    covariance: Literal["robust", "model", "sandwich"]
    """Behind every standard error and interval."""
    covariance_method: Literal[
        "model",
        "hc2",
        "cluster_jackknife",
        "two_way_jackknife",
        "stratified_jackknife",
        "block_jackknife",
        "hc0",
        "hc1",
        "cr1",
        "two_way_cr1",
        "newey_west",
        "survey_linearisation",
    ]
    """The published estimator that it stands for with these data."""
    df: int | None
    """The degrees of freedom that all the statistics share; null for the normal, and where each has its own."""
    n_clusters: int | None
    """With `clusters`: their number, less any that absorbed effects fit exactly; of two kinds, the smaller."""
    lags: int | None
    """With `serial`: the last lag that was allowed for. A robust error may need fewer for its own regressor."""
    confidence_level: float
    """Of the intervals."""
    converged: bool
    """Always true: a fit that does not converge is refused."""
    boundary: bool
    """Whether the dispersion, the zero part or the random effects' covariance is at the edge of its range."""
    rss: float | None
    """The residual sum of squares of a normal linear model."""
    r2: float | None
    """The share of variation that a normal linear model explains."""
    deviance: float | None
    """As R's glm reports it. Null for other families, and with censoring, truncation or `dispersion_formula`."""
    c_hat: float | None
    """For Poisson and binomial models: Pearson's statistic over the residual df, and at least 1."""
    criteria: dict[str, float | None]
    """Each criterion's value; null where it does not apply or needs other models."""
    zeros: Zeros | None
    """For count families."""
    predictions: Predictions | None
    """If `new_data` was sent."""
    nonlinear: bool
    """Whether the formula is a curve, whose parameters are the coefficients."""
    sketch: Sketch | None
    """For a curve along one numeric column: some of the data and the fitted means, to plot."""
    spline: Spline | None
    """Of a `royston_parmar` model."""
    ties: Literal["efron", "breslow"] | None
    """Of a Cox model: the rule for tied times."""
    n_events: int | None
    """Of a Cox model. It is the n of its BIC and AICc."""
    concordance: float | None
    """Of a Cox model: Harrell's, within strata, on the rows that it was fitted to."""
    proportional_hazards: list[ProportionalHazardsTest] | None
    """Of a Cox model: a test for each term, and then for all."""
    random_effects: list[RandomEffects] | None
    """Of a mixed model: one for each random term in the formula's order, with `a/b` as `a` and then `a:b`."""
    reml_criterion: float | None
    """If the estimates are REML's: -2 times the restricted log-likelihood, as lme4 reports it."""
    r2_marginal: float | None
    """Of a normal linear mixed model: the share of variance that the fixed terms explain (Nakagawa and
    Schielzeth)."""
    r2_conditional: float | None
    """The share that the fixed and random terms explain together."""
    quadrature_points: int | None
    """Of another mixed model: the points that integrated each group's effect; 1 is Laplace's approximation."""
    parameters: list[str]
    """The names of the columns of `scores` and `hessian`."""
    tail: Tail | None
    """With `truncated_below: estimate`."""
    log_likelihoods: list[float] | None
    """If included: one per used row, not multiplied by its weight."""
    scores: list[list[float]] | None
    """If included: the derivatives of each used row's log-likelihood."""
    hessian: list[list[float]] | None
    """If included: the Hessian of the total log-likelihood."""


@dataclass(frozen=True, repr=False)
class Inclusion(Result):
    """How much of the evidence is behind one term."""

    term: str
    """The term."""
    weight: float | None
    """The total weight of the models that hold it; null if it changes no model, as when `absorb` takes it in."""


@dataclass(frozen=True, repr=False)
class InformationMatrixTest(Result):
    """White's test. A small p-value says that the model is misspecified, so the plain chi-square does not apply."""

    statistic: float
    """The test statistic."""
    p_value: float
    """The p-value; 0 when it is below about 1e-308."""
    log10_p_value: float
    """Its logarithm, which stays accurate where the p-value underflows."""
    df: int
    """The number of indicators."""


@dataclass(frozen=True, repr=False)
class LikelihoodRatioTest(Result):
    """Vuong's nested test. The statistic is twice the larger model's gain in log-likelihood.  `p_value` is from
    the weighted chi-square; without derivatives from the plain one; and for a boundary pair from the mixture of
    chi-squares or the bootstrap."""

    statistic: float
    """The test statistic."""
    p_value: float
    """The p-value; 0 when it is below about 1e-308."""
    log10_p_value: float
    """Its logarithm, which stays accurate where the p-value underflows."""
    df: int
    """The larger model's extra parameters."""
    classical_p_value: float
    """From the plain chi-square, which assumes the information equality and no boundary."""
    log10_classical_p_value: float
    """Its logarithm."""
    f_p_value: float | None
    """From the F test, for normal linear models."""


@dataclass(frozen=True, repr=False)
class Limits(Result):
    """What this deployment accepts."""

    max_body_bytes: int
    """The size of a request body."""
    max_body_values: int
    """The values in a body, where an array or object counts as five."""
    max_answer_bytes: int
    """The size of an answer."""
    max_memory_bytes: int
    """The resident memory of all workers together. Each has an equal share, and no request can have more."""
    max_design_columns: int
    """The columns of an expanded design."""
    max_design_cells: int
    """Its rows times its columns; in a ranking, also rows times models."""
    max_models: int
    """The models in a ranking."""
    max_top: int
    """`top` and `per_size`."""
    max_points: int
    """The points of a significance table, of risk curves, or of a weighted chi-square request."""
    default_time_limit_s: float
    """The seconds from a request's arrival to its answer, unless it sets `time_limit_s`."""
    max_time_limit_s: float
    """The most that `time_limit_s` may be."""


@dataclass(frozen=True, repr=False)
class ModelShare(Result):
    """How often one model was chosen."""

    terms: list[str]
    """Its terms."""
    share: float
    """Of the resamples."""


@dataclass(frozen=True, repr=False)
class NamedModel(Result):
    """One of the models."""

    rank: int | None
    """The place among all candidates under the requested criterion, from 1; null if undefined or not known."""
    n_parameters: int | None
    """All estimated parameters, the dispersion included."""
    log_likelihood: float | None
    """The maximised log-likelihood of the original response, with all constants; null for a quasi-likelihood."""
    rss: float | None
    """The residual sum of squares of a normal linear model."""
    r2: float | None
    """The share of variation that a normal linear model explains."""
    criteria: dict[str, float | None]
    """Each criterion's value; null where it does not apply or is undefined."""
    ranks: dict[str, int | None] | None
    """The place among all candidates under each criterion; null when not all were scored."""
    delta: float | None
    """How much worse than the best model this is, under the requested criterion."""
    weight: float | None
    """The Akaike weight: exp(-delta/2) as a share of that of all candidates.  Null if they were not all weighed,
    and for criteria that are not on the scale of -2 log L."""
    name: str
    """Its name."""
    description: str | None
    """The formula, family and options of a model fitted here."""
    delta_std_error: float | None
    """Of `delta`, for the criteria that penalise -2 log L; null without independent rows or groups."""
    confidence_p_value: float | None
    """It is in the confidence set when this is at least 1 - confidence_level; null with totals."""
    separated: bool
    """Whether some coefficients are infinite. It is then ranked by the supremum of its likelihood."""
    predictions: Predictions | None
    """At `new_data`."""
    score: float | None
    """With `held_out`: the mean log loss of a row."""
    std_error: float | None
    """Of `score`."""
    difference: float | None
    """`score`, less the best model's."""
    difference_std_error: float | None
    """Of `difference`."""
    stacking_weight: float | None
    """With `held_out`: its share in the mixture of the models that predicts those rows best."""


@dataclass(frozen=True, repr=False)
class NondegenerateTest(Result):
    """Shi's test: the bias-corrected likelihood ratio over a variance that is kept away from zero."""

    statistic: float
    """The test statistic."""
    p_value: float
    """The p-value; 0 when it is below about 1e-308."""
    log10_p_value: float
    """Its logarithm, which stays accurate where the p-value underflows."""
    c: float
    """The multiple of the sum of squared eigenvalues that is added to the variance."""
    critical_value: float
    """What the statistic's size must exceed at `alpha`."""


@dataclass(frozen=True, repr=False)
class Notice(Result):
    """Something that the caller should know about a result that is nonetheless valid."""

    code: str
    """A stable identifier."""
    detail: str
    """What happened, in words."""


@dataclass(frozen=True, repr=False)
class Orders(Result):
    """Every order, fitted to the same rows. An autoregression spends its first `max_order` values as lags."""

    n: int
    """The observations used; with frequency weights, their sum."""
    dropped_rows: list[int]
    """The rows left out for a missing value or a zero weight, counted from 0."""
    warnings: list[Notice]
    """What the caller should know about this result."""
    criterion: str
    """What the orders are ranked by."""
    orders: list[RankedOrder]
    """From 0 to `max_order`."""
    selected_order: int
    """The best order."""
    first_stop_order: int
    """The last order before the criterion first fails to improve."""
    coefficients: list[Coefficient]
    """Of the selected order: the intercept, then the powers of x or the lags."""
    scaled_polynomial: ScaledPolynomial | None
    """Null for an autoregression."""


@dataclass(frozen=True, repr=False)
class Performance(Result):
    """The chosen model's score by one metric, before and after allowing for the search and the fit."""

    metric: str
    """A metric of /v1/cross-validation, or `calibration_slope`: the response's slope on the linear predictor."""
    apparent: float | None
    """On the rows that chose and fitted the model."""
    optimism: float | None
    """The mean of each resample's score on itself, less its score on the original rows."""
    corrected: float | None
    """`apparent` less `optimism`: the score to expect on new rows."""


@dataclass(frozen=True, repr=False)
class Predictions(Result):
    """One value, or one list, for each row of `new_data`, before any censoring and truncation.  It is null for a
    row with a missing regressor, and where it is infinite or the data do not determine it."""

    linear_predictor: list[float | None] | None
    """With any offset. A multinomial model has none."""
    mean: list[float | None] | None
    """Of the original response, with any zero part and offset; per trial for a binomial."""
    mean_lower: list[float | None] | None
    """The lower end of its confidence interval."""
    mean_upper: list[float | None] | None
    """The upper end."""
    lower: list[float | None] | None
    """For normal linear models: the lower end of the interval for a new observation."""
    upper: list[float | None] | None
    """The upper end."""
    quantile_levels: list[float] | None
    """The request's `quantiles`."""
    quantiles: list[list[float | None] | None] | None
    """Of the fitted distribution, at each of `quantiles`."""
    times: list[float] | None
    """The request's."""
    survival: list[list[float | None] | None] | None
    """The chance of a value above each of `times`."""
    survival_lower: list[list[float | None] | None] | None
    """The lower ends of its confidence intervals."""
    survival_upper: list[list[float | None] | None] | None
    """The upper ends."""
    hazard: list[list[float | None] | None] | None
    """For a continuous family: the rate of events at each of `times`, among those who have survived to it."""
    hazard_lower: list[list[float | None] | None] | None
    """The lower ends of its confidence intervals."""
    hazard_upper: list[list[float | None] | None] | None
    """The upper ends."""
    restricted_mean: list[list[float | None] | None] | None
    """The area under the survival curve from 0 to each of `times`."""
    restricted_mean_lower: list[list[float | None] | None] | None
    """The lower ends of its confidence intervals."""
    restricted_mean_upper: list[list[float | None] | None] | None
    """The upper ends."""
    restricted_mean_difference: list[list[float | None] | None] | None
    """With several rows: each one's restricted mean less that of the first, such as the time that a treatment
    gains."""
    restricted_mean_difference_lower: list[list[float | None] | None] | None
    """The lower ends of its confidence intervals."""
    restricted_mean_difference_upper: list[list[float | None] | None] | None
    """The upper ends."""
    levels: list[str] | None
    """Of an ordinal or multinomial response."""
    probabilities: list[list[float | None] | None] | None
    """Of each of `levels`."""
    probabilities_lower: list[list[float | None] | None] | None
    """The lower ends of their confidence intervals."""
    probabilities_upper: list[list[float | None] | None] | None
    """The upper ends."""


@dataclass(frozen=True, repr=False)
class Pretest(Result):
    """The F test of the optional terms given the core, and the estimates that follow."""

    n: int
    """The observations used; with frequency weights, their sum."""
    dropped_rows: list[int]
    """The rows left out for a missing value or a zero weight, counted from 0."""
    warnings: list[Notice]
    """What the caller should know about this result."""
    p: int
    """The core coefficients, the intercept included."""
    q: int
    """The optional coefficients."""
    df: int
    """n - p - q."""
    f_statistic: float
    """F of (3.4)."""
    p_value: float
    """Its p-value."""
    log10_p_value: float
    """Its logarithm."""
    robust_p_value: float
    """Of the same terms, without assuming equal variances: that of the verdict of /v1/vuong on the two models."""
    rule: str
    """The rule behind `keep_optional` and the pre-test estimate."""
    keep_optional: bool
    """Whether that rule keeps the optional terms."""
    decisions: list[Decision]
    """Every rule's decision."""
    estimates: PretestEstimates
    """The coefficients."""
    stein_constant: float | None
    """The c of (4.1)."""
    stein_reason: str | None
    """Why there is no Stein estimate."""
    predictions: PretestPredictions | None
    """If `new_data` was sent."""


@dataclass(frozen=True, repr=False)
class PretestEstimates(Result):
    """Four estimates of all the coefficients."""

    full: list[Estimate]
    """Least squares with every term."""
    restricted: list[Estimate]
    """Least squares with the core terms."""
    pretest: list[Estimate]
    """Whichever of the two the rule chose (3.2)."""
    stein: list[Estimate] | None
    """The positive-part Stein estimate (4.1); null when q < 3."""


@dataclass(frozen=True, repr=False)
class PretestPredictions(Result):
    """The linear predictor at each row of `new_data` (3.3); null for a row with a missing value."""

    full: list[float | None]
    """From the full estimate."""
    restricted: list[float | None]
    """From the restricted estimate."""
    pretest: list[float | None]
    """From the pre-test estimate."""
    stein: list[float | None] | None
    """From the Stein estimate; null when q < 3."""


@dataclass(frozen=True, repr=False)
class ProportionalHazardsTest(Result):
    """Whether a log hazard ratio drifts with time, on the scale of the Kaplan-Meier estimate."""

    term: str
    """A term of the formula, or `GLOBAL` for all at once."""
    statistic: float | None
    """The score statistic; null where the events are at too few times, or in too few clusters, to show a drift."""
    df: int
    """Of its chi-square distribution."""
    p_value: float | None
    """A small one is evidence against proportional hazards."""


@dataclass(frozen=True, repr=False)
class RandomEffects(Result):
    """The estimated distribution of one random term's effects."""

    group: str
    """The grouping column, or `a:b` for the combinations of several."""
    n_groups: int
    """Its levels in the rows that were used."""
    terms: list[str]
    """The columns whose coefficients vary between the groups."""
    std_devs: list[float]
    """Of each of those coefficients between the groups, on the scale of the linear predictor."""
    correlations: list[list[float]] | None
    """Their full matrix, with 0 beside a standard deviation of 0; null for one term or a double bar."""


@dataclass(frozen=True, repr=False)
class RankedOrder(Result):
    """The model of one order."""

    rank: int | None
    """The place among all candidates under the requested criterion, from 1; null if undefined or not known."""
    n_parameters: int
    """All estimated parameters, the dispersion included."""
    log_likelihood: float | None
    """The maximised log-likelihood of the original response, with all constants; null for a quasi-likelihood."""
    rss: float | None
    """The residual sum of squares of a normal linear model."""
    r2: float | None
    """The share of variation that a normal linear model explains."""
    criteria: dict[str, float | None]
    """Each criterion's value; null where it does not apply or is undefined."""
    ranks: dict[str, int | None] | None
    """The place among all candidates under each criterion; null when not all were scored."""
    delta: float | None
    """How much worse than the best model this is, under the requested criterion."""
    weight: float | None
    """The Akaike weight: exp(-delta/2) as a share of that of all candidates.  Null if they were not all weighed,
    and for criteria that are not on the scale of -2 log L."""
    order: int
    """The degree, or the number of lags."""


@dataclass(frozen=True, repr=False)
class RankedSubset(Result):
    """One subset of the terms."""

    rank: int | None
    """The place among all candidates under the requested criterion, from 1; null if undefined or not known."""
    n_parameters: int
    """All estimated parameters, the dispersion included."""
    log_likelihood: float | None
    """The maximised log-likelihood of the original response, with all constants; null for a quasi-likelihood."""
    rss: float | None
    """The residual sum of squares of a normal linear model."""
    r2: float | None
    """The share of variation that a normal linear model explains."""
    criteria: dict[str, float | None]
    """Each criterion's value; null where it does not apply or is undefined."""
    ranks: dict[str, int | None] | None
    """The place among all candidates under each criterion; null when not all were scored."""
    delta: float | None
    """How much worse than the best model this is, under the requested criterion."""
    weight: float | None
    """The Akaike weight: exp(-delta/2) as a share of that of all candidates.  Null if they were not all weighed,
    and for criteria that are not on the scale of -2 log L."""
    terms: list[str]
    """Its terms, the core ones included, in the formula's order. The intercept is not a term."""
    aliased: list[str]
    """Its columns that are sums of earlier ones, and so are not counted."""
    separated: bool
    """Whether some coefficients are infinite. They count, and the log-likelihood is its supremum."""


@dataclass(frozen=True, repr=False)
class Rankings(Result):
    """Models in order."""

    n: int
    """The observations used; with frequency weights, their sum."""
    dropped_rows: list[int]
    """The rows left out for a missing value or a zero weight, counted from 0."""
    warnings: list[Notice]
    """What the caller should know about this result."""
    criterion: str
    """What they are ranked by."""
    c_hat: float | None
    """For `qaic` and `qaicc`: the overdispersion of the largest model, if all are Poisson or all binomial."""
    n_clusters: int | None
    """The number of clusters, or of the random terms' outermost groups; of two kinds, the smaller."""
    models: list[NamedModel]
    """Best first. Any for which the criterion is undefined come last."""
    failed: list[FailedModel]
    """The models that are left out of the ranking."""
    confidence_level: float
    """The level of the confidence set."""
    confidence_set: list[str] | None
    """The models that cannot be ruled out as closest to the truth, whatever the criterion; null with totals."""


@dataclass(frozen=True, repr=False)
class RiskCurve(Result):
    """The mean squared error of the optional coefficients' pre-test estimate, for one critical value."""

    critical_value: float | None
    """The terms are kept when F exceeds this; 0 always keeps them, and null never does."""
    level: float
    """The chance of keeping terms that have no effect."""
    noncentrality: list[float]
    """The points at which the curve is given."""
    risk: list[float]
    """The risk at each, in units of the error variance."""
    regret: list[float]
    """The risk less that of the better of always and never keeping the terms."""
    max_regret: float | None
    """The largest regret at any noncentrality; null where it is unbounded."""


@dataclass(frozen=True, repr=False)
class RiskCurves(Result):
    """Figure 1 of the criteria paper, as numbers."""

    q: int
    """The optional coefficients."""
    df: int
    """The full model's residual degrees of freedom."""
    curves: list[RiskCurve]
    """One per critical value."""


@dataclass(frozen=True, repr=False)
class Rival(Result):
    """One of the two models."""

    name: str
    """Its name, or else `a` or `b`."""
    description: str
    """Its formula, family and options."""


@dataclass(frozen=True, repr=False)
class RobustTest(Result):
    """The larger model's gain over what chance would give it, as an F statistic.  For one more column it is the
    square of that coefficient's robust t statistic."""

    statistic: float
    """The test statistic."""
    p_value: float
    """The p-value; 0 when it is below about 1e-308."""
    log10_p_value: float
    """Its logarithm, which stays accurate where the p-value underflows."""
    numerator_df: float
    """The extra parameters; fewer, if some of them vary more than others."""
    denominator_df: float
    """What the estimate of chance is worth; few, if a few rows or clusters carry it."""
    by_scores: bool
    """Whether the score statistic stands in for 2 lr, as it does for many effects that each rest on few rows."""


@dataclass(frozen=True, repr=False)
class ScaledPolynomial(Result):
    """The selected polynomial in t = (x - centre)/scale. Predict from this: powers of x lose digits far from 0."""

    centre: float
    """The middle of the range of x."""
    scale: float
    """Half the range of x."""
    coefficients: list[float]
    """Of 1, t, t^2 and so on."""


@dataclass(frozen=True, repr=False)
class SelectedCoefficient(Result):
    """A coefficient of the chosen model, as the model with every term estimates it. Null where that one cannot."""

    name: str
    """The design column."""
    estimate: float | None
    """In the model with every term."""
    lower: float | None
    """The lower end of a confidence interval that allows for the search, and does not assume the model's variance."""
    upper: float | None
    """The upper end."""
    p_value: float | None
    """Two-sided, of a coefficient of 0, given that its term was chosen."""


@dataclass(frozen=True, repr=False)
class SelectedModel(Result):
    """Where the search stopped. It was not compared with all subsets, so it has no rank or weight."""

    rank: int | None
    """The place among all candidates under the requested criterion, from 1; null if undefined or not known."""
    n_parameters: int
    """All estimated parameters, the dispersion included."""
    log_likelihood: float | None
    """The maximised log-likelihood of the original response, with all constants; null for a quasi-likelihood."""
    rss: float | None
    """The residual sum of squares of a normal linear model."""
    r2: float | None
    """The share of variation that a normal linear model explains."""
    criteria: dict[str, float | None]
    """Each criterion's value; null where it does not apply or is undefined."""
    ranks: dict[str, int | None] | None
    """The place among all candidates under each criterion; null when not all were scored."""
    delta: float | None
    """How much worse than the best model this is, under the requested criterion."""
    weight: float | None
    """The Akaike weight: exp(-delta/2) as a share of that of all candidates.  Null if they were not all weighed,
    and for criteria that are not on the scale of -2 log L."""
    terms: list[str]
    """Its terms, the core ones included, in the formula's order. The intercept is not a term."""
    aliased: list[str]
    """Its columns that are sums of earlier ones, and so are not counted."""
    separated: bool
    """Whether some coefficients are infinite. They count, and the log-likelihood is its supremum."""
    coefficients: list[Coefficient]
    """As if the model had been fixed in advance. For intervals and tests see `after_selection`."""


@dataclass(frozen=True, repr=False)
class SignificancePoint(Result):
    """The F above which a rule keeps the optional terms."""

    n: int
    """Observations."""
    p: int
    """Core coefficients, the intercept included."""
    q: int
    """Optional coefficients."""
    df: int
    """n - p - q."""
    rule: str
    """The rule."""
    critical_value: float | None
    """On the F scale; null where the rule is undefined, as AICc is with few degrees of freedom."""
    level: float | None
    """P(F > critical_value) when the optional terms have no effect."""


@dataclass(frozen=True, repr=False)
class SignificancePoints(Result):
    """A table of significance points."""

    points: list[SignificancePoint]
    """n varies slowest, then p, q, the rule and alpha. Combinations with n <= p + q are left out."""


@dataclass(frozen=True, repr=False)
class Sketch(Result):
    """What a plot of a fit over its data is drawn from."""

    x_name: str
    """The numeric column."""
    y_name: str
    """The response."""
    logarithmic: bool
    """Whether the formula reads only the logarithm of x."""
    groups: list[SketchedGroup]
    """One for each combination of the factors' levels in the data."""


@dataclass(frozen=True, repr=False)
class SketchedGroup(Result):
    """The rows that share one curve."""

    name: str
    """Their levels of the model's factors; empty if it has none."""
    x: list[float]
    """Of the rows; in a large table, of some that are evenly spaced in the order of x."""
    y: list[float]
    """Their responses; for a binomial, the share of successes."""
    grid: list[float]
    """Points from the group's least x to its greatest."""
    mean: list[float | None]
    """The fitted mean at each."""


@dataclass(frozen=True, repr=False)
class Specification(Result):
    """Whether one model can be expected to satisfy the information equality (section 4 of Matsuo's paper)."""

    name: str
    """The model."""
    embeds_normal_linear_model: bool
    """If so, leaving out normal regressors keeps it correct, so the equality can hold in every sub-model."""
    information_matrix_test: InformationMatrixTest | None
    """Null where no such test holds its level."""
    untested_because: str | None
    """Why it is null, if it is."""


@dataclass(frozen=True, repr=False)
class Spline(Result):
    """gamma0 + gamma1 log t + gamma2 v1(log t) + ..., in Royston and Parmar's basis."""

    knots: list[float]
    """As times, from the first event to the last."""
    coefficients: list[Coefficient]
    """The gammas, for a row whose linear predictor is 0."""


@dataclass(frozen=True, repr=False)
class Stability(Result):
    """The search, repeated on resamples."""

    n_resamples: int
    """Those on which it chose a model."""
    n_failed: int
    """Those on which it was refused, which count in no share."""
    unit: Literal["rows", "clusters", "stretches"]
    """What was resampled."""
    inclusion: list[TermShare]
    """One entry per term."""
    models: list[ModelShare]
    """The 20 that were chosen most often."""
    performance: list[Performance]
    """By each metric that suits the family."""


@dataclass(frozen=True, repr=False)
class Step(Result):
    """One term added or removed."""

    action: Literal["add", "remove"]
    """What was done."""
    term: str
    """To which term."""
    df: int
    """The coefficients gained or lost; 0 for an aliased term."""
    f_statistic: float | None
    """F for the term in the larger of the two models; for other families, the likelihood ratio statistic over df.
    Under `qaic` and `qaicc` that is divided by `c_hat`. Null where that test is not valid: with sampling
    weights, dependent rows or a quasi-likelihood."""
    p_value: float | None
    """The nominal p-value. It is not a valid test, since the term was chosen by it."""
    log10_p_value: float | None
    """Its logarithm."""
    criterion_value: float | None
    """The criterion after the step."""


@dataclass(frozen=True, repr=False)
class Stepwise(Result):
    """The path and the end of a stepwise search."""

    n: int
    """The observations used; with frequency weights, their sum."""
    dropped_rows: list[int]
    """The rows left out for a missing value or a zero weight, counted from 0."""
    warnings: list[Notice]
    """What the caller should know about this result."""
    formula: str
    """As it was sent."""
    family: str
    """Of every candidate."""
    n_clusters: int | None
    """With `clusters`; of two kinds, the fewer."""
    c_hat: float | None
    """For Poisson and binomial models: the full model's Pearson statistic over its residual df, and at least 1."""
    confidence_level: float
    """Of every interval."""
    after_selection: list[SelectedCoefficient] | None
    """The chosen model's coefficients, with intervals and p-values that hold although the data chose them."""
    after_selection_reason: str | None
    """Why `after_selection` is null."""
    predictions: Predictions | None
    """Of the chosen model, at `new_data`. The intervals are the full model's, stretched to hold the prediction."""
    stability: Stability | None
    """With `bootstrap`."""
    selected: SelectedModel
    """The model at which it stopped."""
    criterion: str
    """What `criterion_value` holds: the criterion that stopped the search, or else AIC."""
    method: Literal["forward", "backward", "both", "ordered_forward", "ordered_backward"]
    """As it was sent."""
    stopping: str
    """What stopped the search, in words."""
    start_criterion_value: float | None
    """The criterion before the first step."""
    path: list[Step]
    """Every step, in order."""
    stop_reason: Literal["no_improvement", "no_terms_left", "no_degrees_of_freedom", "would_cycle"]
    """Why there was no further step."""


@dataclass(frozen=True, repr=False)
class Subsets(Result):
    """The best subsets."""

    n: int
    """The observations used; with frequency weights, their sum."""
    dropped_rows: list[int]
    """The rows left out for a missing value or a zero weight, counted from 0."""
    warnings: list[Notice]
    """What the caller should know about this result."""
    formula: str
    """As it was sent."""
    family: str
    """Of every candidate."""
    n_clusters: int | None
    """With `clusters`; of two kinds, the fewer."""
    c_hat: float | None
    """For Poisson and binomial models: the full model's Pearson statistic over its residual df, and at least 1."""
    confidence_level: float
    """Of every interval."""
    after_selection: list[SelectedCoefficient] | None
    """The chosen model's coefficients, with intervals and p-values that hold although the data chose them."""
    after_selection_reason: str | None
    """Why `after_selection` is null."""
    predictions: Predictions | None
    """Of the chosen model, at `new_data`. The intervals are the full model's, stretched to hold the prediction."""
    stability: Stability | None
    """With `bootstrap`."""
    criterion: str
    """What `models` is ranked by."""
    terms: list[str]
    """Every term of the formula."""
    models: list[RankedSubset]
    """The best `top` models, best first."""
    by_size: list[RankedSubset]
    """The best `per_size` models of each term count, by ascending count."""
    coefficients: list[Coefficient]
    """Of the best model, as if it had been fixed in advance. For intervals and tests see `after_selection`."""
    exact: bool
    """Whether the search finished, which proves that no better model was missed."""
    gap: float | None
    """The most by which an unseen model could beat the first, in the criterion's units; null if there is no bound."""
    n_candidates: float | None
    """How many subsets are candidates; null if interactions make them too many to count, or past 1e308."""
    winners: dict[str, list[str] | None] | None
    """The best terms under each criterion; null when not all candidates were scored."""
    rank_correlations: dict[str, dict[str, float | None]] | None
    """Spearman's correlation between each two criteria over all candidates; null when not all were scored."""
    weights_over: Literal["all", "sampled"] | None
    """Whether each `weight` is a share of `all` candidates or of a `sampled` estimate of all; null if they are."""
    averaged: Averaged | None
    """If asked for, and there was time."""


@dataclass(frozen=True, repr=False)
class Tail(Result):
    """An estimated threshold. The fit is to the rows from there on, and its errors take it as known."""

    from_: float
    """The least value in the tail."""
    distance: float
    """The Kolmogorov-Smirnov distance of the tail from its fit."""


@dataclass(frozen=True, repr=False)
class TermShare(Result):
    """How often one term was chosen."""

    term: str
    """The term."""
    share: float
    """Of the resamples."""


@dataclass(frozen=True, repr=False)
class Test(Result):
    """A statistic and its p-value."""

    statistic: float
    """The test statistic."""
    p_value: float
    """The p-value; 0 when it is below about 1e-308."""
    log10_p_value: float
    """Its logarithm, which stays accurate where the p-value underflows."""


@dataclass(frozen=True, repr=False)
class TestedCoefficient(Result):
    """A coefficient with its test against 0 and its interval, which are null where `std_error` is."""

    name: str
    """The design column: `(Intercept)`, `x`, or `site[b]` for a level of a category."""
    estimate: float | None
    """The estimate; null for an aliased column."""
    std_error: float | None
    """Its standard error; null for an aliased column or an estimate on the boundary."""
    model_std_error: float | None
    """The textbook standard error, which assumes the model's variance and independent rows."""
    df: float | None
    """Of the t distribution that the statistic is referred to; null for the normal."""
    statistic: float | None
    """The estimate over its standard error."""
    p_value: float | None
    """Two-sided; 0 when it is below about 1e-308."""
    log10_p_value: float | None
    """Its logarithm, which stays accurate where the p-value underflows."""
    lower: float | None
    """The lower end of the confidence interval."""
    upper: float | None
    """The upper end."""
    ratio: float | None
    """exp(estimate), if the fit has a `ratio_kind`."""
    ratio_lower: float | None
    """The lower end of its confidence interval."""
    ratio_upper: float | None
    """The upper end."""


@dataclass(frozen=True, repr=False)
class ValidatedModel(Result):
    """One of the models."""

    name: str
    """Its name."""
    rank: int
    """Its place, from 1."""
    difference: float
    """How far it is behind the best model; never negative."""
    difference_std_error: float
    """The standard error of that, which is paired and so usually far below either model's own."""
    confidence_p_value: float
    """It is in the confidence set when this is at least 1 - confidence_level."""
    stacking_weight: float | None
    """Its share in the mixture of the models that predicts the held-out rows best; null for a ranking or fold
    score."""
    score: float
    """The metric's mean over all held-out rows; for `auc`, `concordance` and supplied scores, over the folds."""
    std_error: float
    """Its standard error, allowing for folds that share training rows."""
    description: str | None
    """Its formula and family; null for supplied scores."""
    fold_scores: list[float | None] | None
    """The score in each fold, which is null if the fold has none; null for leave-one-out."""
    chosen_terms: list[ChosenTerm] | None
    """With `select`: each candidate term."""
    approximation: Approximation | None
    """Null if the score is exact."""
    predictions: Predictions | None
    """At `new_data`, from the fit to all the rows."""


@dataclass(frozen=True, repr=False)
class WeightedChiSquare(Result):
    """Tail probabilities and quantiles of a weighted sum of chi-squares."""

    sf: list[float]
    """P(Q > x) for each x."""
    log10_sf: list[float | None]
    """Its logarithm, which stays accurate where it underflows; null where it is exactly 0."""
    cdf: list[float]
    """P(Q <= x) for each x."""
    log10_cdf: list[float | None]
    """Its logarithm; null where it is exactly 0."""
    quantiles: list[float]
    """For each probability, the x at which the cdf equals it."""


@dataclass(frozen=True, repr=False)
class ZTest(Result):
    """Vuong's z = lr/sqrt(n omega2), with a two-sided p-value."""

    statistic: float
    """The test statistic."""
    p_value: float
    """The p-value; 0 when it is below about 1e-308."""
    log10_p_value: float
    """Its logarithm, which stays accurate where the p-value underflows."""
    scaled_statistic: float
    """What the p-values belong to: z itself, or with G clusters and no strata z sqrt((G - 1)/G)."""
    df: int | None
    """Of its t distribution: the clusters less the strata, or less 1. Null for the normal distribution."""
    p_a_better: float
    """The one-sided p-value against the alternative that `a` is better."""
    p_b_better: float
    """And that `b` is."""
    aic_statistic: float | None
    """z with AIC's penalty; descriptive only."""
    bic_statistic: float | None
    """z with BIC's penalty; descriptive only."""


@dataclass(frozen=True, repr=False)
class Zeros(Result):
    """How well a count model accounts for the zeros."""

    observed: int
    """The zeros in the data."""
    expected: float
    """The zeros that the fitted model expects."""
