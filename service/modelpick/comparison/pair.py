"""Vuong's test from a table and two formulas."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from modelpick.budget import map_shared
from modelpick.comparison.evidence import Contender, Evidence
from modelpick.comparison.information import InformationMatrixTest, information_matrix_test
from modelpick.comparison.nested import LikelihoodRatioTest, Nesting, likelihood_ratio_test
from modelpick.comparison.relation import (
    Kinship,
    check_comparable,
    common_likelihood,
    has_idle_slopes,
    relate,
    sub_families,
)
from modelpick.comparison.simulation import bootstrap_log_p
from modelpick.comparison.verdict import Comparison
from modelpick.comparison.vuong import VuongOptions, compare
from modelpick.data.source import Source
from modelpick.errors import about
from modelpick.families.family import Family
from modelpick.fitting.fit import Fit, fit_model, whitener
from modelpick.fitting.peaks import highest_peak
from modelpick.fitting.specification import Model, ModelSpec, plan_models, realise_all
from modelpick.fitting.summary import r_squared
from modelpick.numerics.jets import VALUE


@dataclass(frozen=True)
class Specification:
    """Whether one model can be expected to satisfy the information equality (section 4 of Matsuo's paper)."""

    name: str
    """The model."""
    embeds_normal_linear_model: bool
    """If so, leaving out normal regressors keeps it correct, so the equality can hold in every sub-model."""
    information_matrix_test: InformationMatrixTest | None
    """Null where the fit has no such test, as when it is saturated, runs off to a limit or has too few clusters."""


@dataclass(frozen=True)
class CommonSubmodel:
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


@dataclass(frozen=True, kw_only=True)
class FittedComparison(Comparison):
    """Which of two models is closer to the truth. Positive statistics favour `a`."""

    specification: list[Specification]
    """For `a`, then `b`."""
    common_submodel: CommonSubmodel | None
    """For an overlapping pair with a common family and offset."""


def _fit(model: Model) -> tuple[Fit, Contender]:
    with about(model.spec.subject, *model.spec.path):
        fit = fit_model(model)
    return fit, Contender(
        model.spec.name, fit.row_log_likelihoods, fit.n_parameters, fit.whitened_scores, r_squared(fit)
    )


def _adds_inflation(large: Fit, small: Family) -> bool:
    return large.model.family.zero_part == "inflation" and not small.zero_part


def _needs_bootstrap(large: Fit, small: Family, boundary_parameters: int) -> bool:
    """With two boundaries, or slopes that mean nothing on one, no chi-square applies."""
    return boundary_parameters > 1 or (boundary_parameters > 0 and has_idle_slopes(large, small))


def _nesting(a: Fit, b: Fit, kinship: Kinship, seed: int) -> Nesting:
    if kinship.relation != "nested":
        return Nesting()
    large, small = (a, b) if a.n_parameters > b.n_parameters else (b, a)
    bootstrap = partial(bootstrap_log_p, large, small, seed)
    if _needs_bootstrap(large, small.model.family, kinship.boundary_parameters):
        return Nesting(kinship.boundary_parameters, bootstrap)
    # Extra zeros and a dispersion explain much the same, and the mixture then rejects up to 9% of true nulls.
    confirmation = bootstrap if _adds_inflation(large, small.model.family) and small.model.family.dispersion else None
    return Nesting(kinship.boundary_parameters, confirmation=confirmation, residual_df=_residual_df(large))


def _residual_df(fit: Fit) -> float | None:
    return fit.model.sample.n - fit.basis.kept.size if fit.model.linear else None


def _common_submodel(fits: Sequence[Fit], evidence: Evidence, kinship: Kinship, alpha: float) -> CommonSubmodel | None:
    (a, b), family, weights = fits, kinship.common_family, evidence.rows.weights
    if family is None or (likelihood := common_likelihood(a, b, family)) is None:
        return None
    peak = highest_peak(likelihood)
    if not peak.converged:
        return None
    outputs = peak.likelihood.outputs(peak.point.theta)
    values, whitening = outputs[VALUE] + a.model.log_jacobians, whitener(peak.point.hessian)
    common = Contender(
        "common", values, likelihood.size, lambda rows: whitening @ peak.likelihood.scores(outputs, rows)
    )
    tests = []
    for fit, contender in zip(fits, (evidence.a, evidence.b), strict=True):
        boundary, extra = (
            sub_families(fit.model.family.same_as or fit.model.family)[family],
            fit.n_parameters - likelihood.size,
        )
        nesting = Nesting(boundary, residual_df=_residual_df(fit))
        testable = extra > 0 and not _needs_bootstrap(fit, family, boundary)
        tests.append(
            likelihood_ratio_test(Evidence(contender, common, evidence.rows), extra, nesting, alpha)
            if testable
            else None
        )
    return CommonSubmodel(family.name, likelihood.size, float(weights @ values), *tests)


def fit_pair(source: Source, a: ModelSpec, b: ModelSpec) -> tuple[list[Fit], Evidence]:
    plans, sample = plan_models(source, [a, b])
    models = realise_all(plans, sample)
    with about("", *b.path):
        check_comparable(*models)
    rows = source.rows(sample)
    (fit_a, first), (fit_b, second) = map_shared(_fit, models, sample.rows)
    return [fit_a, fit_b], Evidence(first, second, rows)


def judge_fits(fits: Sequence[Fit], evidence: Evidence, options: VuongOptions) -> tuple[Comparison, Kinship]:
    a, b = fits
    kinship, summary = relate(a, b), a.model.sample.summary(*a.notices(), *b.notices())
    return compare(evidence, kinship.relation, _nesting(a, b, kinship, options.seed), options, summary), kinship


def compare_fits(fits: Sequence[Fit], evidence: Evidence, options: VuongOptions) -> FittedComparison:
    comparison, kinship = judge_fits(fits, evidence, options)
    sample = fits[0].model.sample
    test = partial(information_matrix_test, rows=evidence.rows, seed=options.seed)
    specification = [
        Specification(fit.model.spec.name, fit.model.family.embeds_normal_linear_model, result)
        for fit, result in zip(fits, map_shared(test, fits, sample.rows), strict=True)
    ]
    common = _common_submodel(fits, evidence, kinship, options.alpha)
    return FittedComparison(**vars(comparison), specification=specification, common_submodel=common)
