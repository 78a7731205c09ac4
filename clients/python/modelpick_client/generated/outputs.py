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
    """Its maximum likelihood estimate; null where that is infinite."""
    std_error: float | None
    """By the delta method; null on the boundary."""
    lower: float | None
    """The lower end of its confidence interval, which is made on a scale where it has no bounds."""
    upper: float | None
    """The upper end."""


@dataclass(frozen=True, repr=False)
class Averaged(Result):
    """Estimates averaged over models. The standard errors include the uncertainty about the model."""

    weights_over: Literal["all", "sampled", "returned"]
    """Whether the weights cover `all` candidates, a `sampled` estimate of all, or for lack of time only `models`."""
    n_models: int | None
    """How many models they cover; null if `n_candidates` is."""
    mc_error: float | None
    """If `sampled`: the largest standard error of an inclusion weight."""
    inclusion: list[Inclusion]
    """One entry per term."""
    full: list[Coefficient]
    """With 0 for a coefficient that a model lacks; null if no model estimates it, or separation makes it infinite."""
    conditional: list[Coefficient]
    """Over only the models that have the coefficient."""
    predictions: Predictions | None
    """At `new_data`: averages of the models' means, chances and restricted means."""


@dataclass(frozen=True, repr=False)
class BothWays(Result):
    """One test, with each model in turn as the null hypothesis."""

    null_a: Test
    """A small p-value rejects `a` in the direction of `b`."""
    null_b: Test
    """A small p-value rejects `b` in the direction of `a`."""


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
    log_likelihood: float
    """Its log-likelihood."""
    a_test: LikelihoodRatioTest | None
    """Of it against `a`; null where that needs a bootstrap, which comparing the two directly runs."""
    b_test: LikelihoodRatioTest | None
    """Of it against `b`."""


@dataclass(frozen=True, repr=False)
class ComparedModel(Result):
    """One of the two models."""

    name: str
    """Its name, or else `a` or `b`."""
    n_parameters: int | None
    """All estimated parameters, if known."""
    log_likelihood: float
    """The total log-likelihood."""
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
    relation: Literal["non_nested", "overlapping", "nested", "equivalent"]
    """How the two models relate."""
    boundary: bool
    """Whether the smaller model lies on the larger one's boundary."""
    models: list[ComparedModel]
    """`a`, then `b`."""
    n_clusters: int | None
    """The number of clusters; of two kinds, the smaller."""
    lags: int | None
    """With `serial`: the last lag in the variances."""
    log_likelihood_ratio: float
    """lr: the sum of the rows' log f_a - log f_b."""
    omega2: float
    """The variance of those differences; with clusters or `serial`, that of their sum over n."""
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
    cox: BothWays
    """The Cox-Pesaran z. Negative values point towards the rival."""
    j: BothWays
    """Davidson and MacKinnon's t for the rival's fitted values."""
    encompassing: BothWays
    """The F test against the model with the terms of both."""
    robust_encompassing: BothWays
    """The same with a robust variance, which allows for unequal variances, dependence and sampling weights."""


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
    relation: Literal["non_nested", "overlapping", "nested", "equivalent"]
    """How the two models relate."""
    boundary: bool
    """Whether the smaller model lies on the larger one's boundary."""
    models: list[ComparedModel]
    """`a`, then `b`."""
    n_clusters: int | None
    """The number of clusters; of two kinds, the smaller."""
    lags: int | None
    """With `serial`: the last lag in the variances."""
    log_likelihood_ratio: float
    """lr: the sum of the rows' log f_a - log f_b."""
    omega2: float
    """The variance of those differences; with clusters or `serial`, that of their sum over n."""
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
    family: str
    """The family that was asked for."""
    link: str
    """The scale of the linear predictor."""
    n_parameters: int
    """All estimated parameters, the dispersion included and aliased columns not."""
    log_likelihood: float
    """The maximised log-likelihood of the original response, with all constants."""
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
    """The first of them; null for a family without one, or with `dispersion_formula`."""
    covariance: Literal["model", "robust"]
    """Behind every standard error and interval."""
    df: int | None
    """Of the t distribution that the statistics are referred to; null for the normal."""
    n_clusters: int | None
    """With `clusters`: their number; of two kinds, the smaller."""
    lags: int | None
    """With `serial`: the last lag with a Bartlett weight."""
    confidence_level: float
    """Of the intervals."""
    converged: bool
    """Always true: a fit that does not converge is refused."""
    boundary: bool
    """Whether the dispersion or the zero part is at the edge of its range."""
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
    parameters: list[str]
    """The names of the columns of `scores` and `hessian`."""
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
    weight: float
    """The total weight of the models that hold it."""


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
class NamedModel(Result):
    """One of the models."""

    rank: int | None
    """The place among all candidates under the requested criterion, from 1; null if undefined or not known."""
    n_parameters: int
    """All estimated parameters, the dispersion included."""
    log_likelihood: float
    """The maximised log-likelihood of the original response, with all constants."""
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
    """The Akaike weight exp(-delta/2), normalised; null for criteria that are not on the scale of -2 log L."""
    name: str
    """Its name."""
    confidence_p_value: float | None
    """It is in the confidence set when this is at least 1 - confidence_level; null with totals."""
    separated: bool
    """Whether some coefficients are infinite. It is then ranked by the supremum of its likelihood."""
    predictions: Predictions | None
    """At `new_data`."""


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
    quantiles: list[list[float | None] | None] | None
    """Of the fitted distribution, at each of `quantiles`."""
    survival: list[list[float | None] | None] | None
    """The chance of a value above each of `times`."""
    survival_lower: list[list[float | None] | None] | None
    """The lower ends of its confidence intervals."""
    survival_upper: list[list[float | None] | None] | None
    """The upper ends."""
    restricted_mean: list[list[float | None] | None] | None
    """The area under the survival curve from 0 to each of `times`."""
    restricted_mean_lower: list[list[float | None] | None] | None
    """The lower ends of its confidence intervals."""
    restricted_mean_upper: list[list[float | None] | None] | None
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
class RankedOrder(Result):
    """The model of one order."""

    rank: int | None
    """The place among all candidates under the requested criterion, from 1; null if undefined or not known."""
    n_parameters: int
    """All estimated parameters, the dispersion included."""
    log_likelihood: float
    """The maximised log-likelihood of the original response, with all constants."""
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
    """The Akaike weight exp(-delta/2), normalised; null for criteria that are not on the scale of -2 log L."""
    order: int
    """The degree, or the number of lags."""


@dataclass(frozen=True, repr=False)
class RankedSubset(Result):
    """One subset of the terms."""

    rank: int | None
    """The place among all candidates under the requested criterion, from 1; null if undefined or not known."""
    n_parameters: int
    """All estimated parameters, the dispersion included."""
    log_likelihood: float
    """The maximised log-likelihood of the original response, with all constants."""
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
    """The Akaike weight exp(-delta/2), normalised; null for criteria that are not on the scale of -2 log L."""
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
class RobustTest(Result):
    """The larger model's gain over what chance would give it, as an F statistic."""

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
class SelectedModel(Result):
    """Where the search stopped. It was not compared with all subsets, so it has no rank or weight."""

    rank: int | None
    """The place among all candidates under the requested criterion, from 1; null if undefined or not known."""
    n_parameters: int
    """All estimated parameters, the dispersion included."""
    log_likelihood: float
    """The maximised log-likelihood of the original response, with all constants."""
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
    """The Akaike weight exp(-delta/2), normalised; null for criteria that are not on the scale of -2 log L."""
    terms: list[str]
    """Its terms, the core ones included, in the formula's order. The intercept is not a term."""
    aliased: list[str]
    """Its columns that are sums of earlier ones, and so are not counted."""
    separated: bool
    """Whether some coefficients are infinite. They count, and the log-likelihood is its supremum."""
    coefficients: list[Coefficient]
    """Their standard errors ignore the selection."""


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
    Under `qaic` and `qaicc` that is divided by `c_hat`. Null with sampling weights."""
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
    selected: SelectedModel
    """The model at which it stopped."""
    criterion: str
    """What `criterion_value` holds: the criterion that stopped the search, or else AIC."""
    c_hat: float | None
    """For Poisson and binomial models: the overdispersion in `qaic`; null if the full model was not fitted."""
    start_criterion_value: float | None
    """The criterion before the first step."""
    path: list[Step]
    """Every step, in order."""
    stop_reason: Literal["no_improvement", "no_terms_left", "no_degrees_of_freedom", "would_cycle"]
    """Why there was no further step."""
    predictions: Predictions | None
    """Of the selected model, at `new_data`. Their intervals ignore the selection."""


@dataclass(frozen=True, repr=False)
class Subsets(Result):
    """The best subsets."""

    n: int
    """The observations used; with frequency weights, their sum."""
    dropped_rows: list[int]
    """The rows left out for a missing value or a zero weight, counted from 0."""
    warnings: list[Notice]
    """What the caller should know about this result."""
    criterion: str
    """What `models` is ranked by."""
    terms: list[str]
    """Every term of the formula."""
    models: list[RankedSubset]
    """The best `top` models, best first."""
    by_size: list[RankedSubset]
    """The best `per_size` models of each term count, by ascending count."""
    coefficients: list[Coefficient]
    """Of the best model. Their standard errors ignore the selection."""
    predictions: Predictions | None
    """Of the best model, at `new_data`. Their intervals ignore the selection."""
    exact: bool
    """Whether the search finished, which proves that no better model was missed."""
    gap: float | None
    """The most by which an unseen model could beat the first, in the criterion's units; null if there is no bound."""
    n_candidates: float | None
    """How many subsets are candidates; null if interactions make them too many to count, or past 1e308."""
    c_hat: float | None
    """For Poisson and binomial models: the full model's Pearson statistic over its residual df, and at least 1."""
    winners: dict[str, list[str] | None] | None
    """The best terms under each criterion; null when not all candidates were scored."""
    rank_correlations: dict[str, dict[str, float | None]] | None
    """Spearman's correlation between each two criteria over all candidates; null when not all were scored."""
    weights_over: Literal["all", "sampled", "returned"]
    """Whether each `weight` is a share of `all` candidates, of a `sampled` estimate of all, or only of `models`."""
    averaged: Averaged | None
    """If asked for."""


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
