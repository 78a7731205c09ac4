"""Vuong's tests and the verdict. Both comparison endpoints end here."""

import math
from dataclasses import dataclass

import numpy as np

from modelpick.comparison.evidence import Contender, Evidence
from modelpick.comparison.nested import LikelihoodRatioTest, Nesting, likelihood_ratio_test, robust_nested_test
from modelpick.comparison.nondegenerate import NondegenerateTest, nondegenerate_test
from modelpick.comparison.verdict import ComparedModel, Comparison, Method, Relation, Verdict, ZTest
from modelpick.data.sample import Summary
from modelpick.errors import Refusal
from modelpick.numerics.tails import log_chi_square_tail, log_two_sided_tail
from modelpick.numerics.weighted_chi_square import log_tails
from modelpick.results import Notice, Test

_METHOD_NAMES: dict[Method, str] = {
    "nondegenerate": "Shi's non-degenerate test",
    "centred": "the centred Vuong test",
    "robust_lr": "the robust likelihood ratio test",
    "boundary_mixture": "the likelihood ratio test on the boundary",
    "parametric_bootstrap": "the bootstrapped likelihood ratio test",
    "z_test": "Vuong's z test",
    "two_step": "Vuong's two-step test",
    "weighted_chi_square": "Vuong's nested test",
    "chi_square": "the likelihood ratio test",
    "remark_2": "the likelihood ratio test, assuming that one model is correct",
}


@dataclass(frozen=True)
class VuongOptions:
    alpha: float = 0.05
    classical: bool = False
    assume_correct_model: bool = False
    seed: int = 0


@dataclass(frozen=True)
class _Decision:
    method: Method
    verdict: Verdict
    test: Test


def _z_test(evidence: Evidence) -> ZTest:
    z, clusters = evidence.lr / math.sqrt(evidence.variance), evidence.rows.clusters
    log_p = log_two_sided_tail(z * math.sqrt(1 - 1 / clusters), clusters - 1) if clusters else log_two_sided_tail(z)
    near, extra, scale = math.exp(log_p) / 2, evidence.extra_parameters, math.sqrt(evidence.variance)
    return ZTest.of(
        z,
        log_p,
        p_a_better=near if z > 0 else 1 - near,
        p_b_better=1 - near if z > 0 else near,
        aic_statistic=None if extra is None else z - extra / scale,
        bic_statistic=None if extra is None else z - extra * math.log(evidence.rows.n) / 2 / scale,
    )


def _variance_test(evidence: Evidence) -> Test | None:
    a, b = evidence.a.n_parameters, evidence.b.n_parameters
    if a is None or b is None:
        return None
    if evidence.coincide:
        return Test.of(evidence.variance, 0.0)
    if evidence.eigenvalues is not None and evidence.eigenvalues.any():
        return Test.of(evidence.variance, log_tails(evidence.eigenvalues**2, evidence.variance)[0])
    return Test.of(evidence.variance, log_chi_square_tail(evidence.variance, max(a + b, 1)))


def _centred_test(evidence: Evidence, extra: int) -> Test:
    """Clustering may inflate the bias by anything up to the design effect, so the least favourable is taken off."""
    low, high = sorted((extra / 2, extra / 2 * evidence.design_effect))
    z = (evidence.lr - min(max(evidence.lr, low), high)) / math.sqrt(evidence.variance)
    factor, df = evidence.small_sample_correction
    return Test.of(z, log_two_sided_tail(z * math.sqrt(factor), df))


def _remark_2_test(evidence: Evidence) -> tuple[Test, float] | None:
    """The two-sided test, and the side on which 2 lr lies."""
    if evidence.eigenvalues is None:
        return None
    upper, lower = log_tails(evidence.eigenvalues, 2 * evidence.lr)
    return Test.of(2 * evidence.lr, max(min(upper, lower) + math.log(2), -1e300)), lower - upper


def _weaker(*tests: Test) -> Test:
    return max(tests, key=lambda test: test.log10_p_value)


class _Judge:
    def __init__(self, evidence: Evidence, relation: Relation, nesting: Nesting, options: VuongOptions) -> None:
        self.evidence, self.relation, self.options = evidence, relation, options
        self.variance = _variance_test(evidence)
        self.z: ZTest | None = None
        self.lr: LikelihoodRatioTest | None = None
        self.robust: Test | None = None
        self.shi: NondegenerateTest | None = None
        self.centred: Test | None = None
        self.remark_2: Test | None = None
        extra = evidence.extra_parameters
        if relation == "nested" and extra:
            self.lr = likelihood_ratio_test(evidence, extra, nesting, options.alpha)
        if evidence.coincide or relation == "equivalent":
            self.default = self.classical = _Decision("coinciding_fits", "indistinguishable", Test.of(0.0, 0.0))
        elif not evidence.variance > 1e-20 * evidence.unclustered_variance:
            raise Refusal("The differences in log-likelihood do not vary between rows or clusters, so no test applies.")
        elif self.lr and extra:
            self.default, self.classical = self._nested(self.lr, extra, nesting)
        else:
            self.default, self.classical = self._not_nested()

    def _decide(self, method: Method, test: Test, side: float) -> _Decision:
        if test.p_value < self.options.alpha:
            return _Decision(method, "a" if side > 0 else "b", test)
        return _Decision(method, "indistinguishable" if self._same_limit() else "undecided", test)

    def _same_limit(self) -> bool:
        return (
            self.relation == "overlapping" and self.variance is not None and self.variance.p_value >= self.options.alpha
        )

    def _after_variance_test(self, decision: _Decision) -> _Decision:
        if self.variance and self._same_limit():
            return _Decision(decision.method, "indistinguishable", self.variance)
        return decision

    def _nested(self, lr: LikelihoodRatioTest, extra: int, nesting: Nesting) -> tuple[_Decision, _Decision]:
        if nesting.boundary_parameters:
            decision = self._decide("parametric_bootstrap" if nesting.bootstrap else "boundary_mixture", lr, extra)
            if nesting.confirmation and self.options.alpha / 1000 < lr.p_value < self.options.alpha:
                log_p = nesting.confirmation(lr.statistic / self.evidence.design_effect, self.options.alpha)
                return self._decide("parametric_bootstrap", _weaker(lr, Test.of(lr.statistic, log_p)), extra), decision
            return decision, decision
        classical = self._decide(
            "chi_square" if self.evidence.eigenvalues is None else "weighted_chi_square", lr, extra
        )
        self.robust = robust_nested_test(self.evidence, extra)
        # Vuong's test rejects too often in small samples, so the robust one has to agree.
        return self._decide("robust_lr", _weaker(self.robust, lr), extra), classical

    def _not_nested(self) -> tuple[_Decision, _Decision]:
        evidence, options, overlapping = self.evidence, self.options, self.relation == "overlapping"
        self.z = _z_test(evidence)
        classical = self._after_variance_test(
            self._decide("two_step" if overlapping else "z_test", self.z, evidence.lr)
        )
        default = classical
        if evidence.extra_parameters is not None:
            self.centred = _centred_test(evidence, evidence.extra_parameters)
            default = self._after_variance_test(self._decide("centred", self.centred, self.centred.statistic))
        if evidence.eigenvalues is not None and evidence.eigenvalues.any():
            self.shi = nondegenerate_test(
                evidence.lr,
                evidence.variance,
                evidence.eigenvalues,
                options.alpha,
                options.seed,
                evidence.rows.clusters,
            )
            default = self._decide("nondegenerate", self.shi, self.shi.statistic)
        if overlapping and (remark := _remark_2_test(evidence)):
            self.remark_2 = remark[0]
            if options.assume_correct_model:
                default = classical = self._decide("remark_2", *remark)
        return default, classical


def _sentence(decision: _Decision, evidence: Evidence, alpha: float) -> str:
    a, b = (f"model {name}" if name in ("a", "b") else name for name in (evidence.a.name, evidence.b.name))
    if decision.method == "coinciding_fits":
        return f"The fits of {a} and {b} coincide, so the data cannot tell them apart."
    p = decision.test.p_value
    grounds = f"{_METHOD_NAMES[decision.method]}, " + (f"p = {p:.2g}" if p >= 1e-4 else "p < 0.0001")
    if decision.verdict == "indistinguishable":
        return f"The fits of {a} and {b} are too alike for these data to tell apart ({grounds})."
    if decision.verdict == "undecided":
        return f"The data favour neither {a} nor {b} at the {100 * alpha:g}% level ({grounds})."
    winner, loser = (a, b) if decision.verdict == "a" else (b, a)
    return f"The data favour {winner} over {loser} at the {100 * alpha:g}% level ({grounds})."


def _describe(model: Contender, evidence: Evidence) -> ComparedModel:
    total = float(np.dot(evidence.rows.weights, model.log_likelihoods))
    return ComparedModel(model.name, model.n_parameters, total, model.r2)


def compare(
    evidence: Evidence, relation: Relation, nesting: Nesting, options: VuongOptions, base: Summary
) -> Comparison:
    judge = _Judge(evidence, relation, nesting, options)
    decision, a, b = judge.classical if options.classical else judge.default, evidence.a, evidence.b
    warnings = [*base["warnings"], *evidence.rows.warnings]
    if evidence.extra_parameters is None:
        detail = "Without n_parameters the test assumes models of equal size; otherwise it favours the larger."
        warnings.append(Notice("parameter_counts_unknown", detail))
    elif evidence.eigenvalues is None:
        detail = "Without scores and Hessians, the chi-square and centred tests assume the information equality."
        warnings.append(Notice("information_equality_assumed", detail))
    return Comparison(
        n=base["n"],
        dropped_rows=base["dropped_rows"],
        warnings=list(dict.fromkeys(warnings)),
        verdict=decision.verdict,
        preferred={"a": a.name, "b": b.name}.get(decision.verdict),
        summary=_sentence(decision, evidence, options.alpha),
        method=decision.method,
        p_value=decision.test.p_value,
        log10_p_value=decision.test.log10_p_value,
        alpha=options.alpha,
        classical_verdict=judge.classical.verdict,
        relation=relation,
        boundary=nesting.boundary_parameters > 0,
        models=[_describe(a, evidence), _describe(b, evidence)],
        n_clusters=evidence.rows.clusters,
        log_likelihood_ratio=evidence.lr,
        omega2=evidence.variance / evidence.rows.n,
        eigenvalues=None if evidence.eigenvalues is None else evidence.eigenvalues.tolist(),
        z_test=judge.z,
        variance_test=judge.variance,
        lr_test=judge.lr,
        robust_lr_test=judge.robust,
        nondegenerate_test=judge.shi,
        centred_test=judge.centred,
        remark_2_test=judge.remark_2,
    )
