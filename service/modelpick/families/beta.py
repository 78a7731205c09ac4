"""Shares: the beta distribution, and the binomial whose chance has it."""

import math

import numpy as np
from scipy import special

from modelpick.arrays import Matrix, Vector
from modelpick.families import binomial
from modelpick.families.family import Evaluate, Family, Parameter, Restriction, differentiated, mean_with, scale
from modelpick.families.links import LOG, LOGIT
from modelpick.families.summed import summed_tail
from modelpick.families.supports import SUCCESSES, UNIT_INTERVAL
from modelpick.numerics.incomplete import log_beta_kernel, log_beta_tail
from modelpick.numerics.jets import Jet, log_complement, log_expit
from modelpick.numerics.special import rising


def _shapes(logits: Vector, precisions: Vector) -> tuple[Vector, Vector]:
    return special.expit(logits) * precisions, special.expit(-logits) * precisions


def _beta_density(y: Vector, extra: Vector) -> Evaluate:
    log_y, log_rest = np.log(y), np.log1p(-y)
    return differentiated(lambda eta, log_size: log_beta_kernel(log_size, eta, log_y, log_rest) - (log_y + log_rest))


def _beta_tail(y: Vector, extra: Vector, upper: bool) -> Evaluate:
    def formula(eta: Jet, log_size: Jet) -> Jet:
        return log_beta_tail(log_size + log_expit(eta), log_size + log_expit(-eta), 0.0 * eta + special.logit(y), upper)

    return differentiated(formula)


def _beta_binomial_density(y: Vector, trials: Vector) -> Evaluate:
    constants, failures = binomial.log_choose(y, trials), trials - y

    def formula(eta: Jet, log_rho: Jet) -> Jet:
        log_p, log_q, log_odds = log_expit(eta), log_expit(-eta), log_rho - log_complement(log_rho)
        excess = rising(y, log_odds - log_p) + rising(failures, log_odds - log_q) - rising(trials, log_odds)
        return log_p * y + log_q * failures + excess + constants

    return differentiated(formula)


def _draw_beta_binomial(random: np.random.Generator, predictors: Matrix, trials: Vector) -> Vector:
    chances = random.beta(*np.maximum(_shapes(predictors[0], np.expm1(-predictors[1])), 1e-300))
    return random.binomial(trials.astype(np.int64), chances).astype(np.float64)


BETA = Family(
    name="beta",
    parameters=(mean_with(LOGIT), scale("precision", -2, lambda rough: math.log(1 + 4 / rough.spread**2))),
    support=UNIT_INTERVAL,
    density=_beta_density,
    tail=_beta_tail,
    survival=lambda y, eta, extra: np.asarray(special.betaincc(*_shapes(eta[0], np.exp(eta[1])), y)),
    quantile=lambda p, eta, extra: np.asarray(special.betaincinv(*_shapes(eta[0], np.exp(eta[1])), p)),
    mean=binomial.LOGIT.mean,
    guess=lambda y, extra: special.logit(y),
)
BETA_BINOMIAL = Family(
    name="beta_binomial",
    parameters=(
        mean_with(LOGIT),
        Parameter("rho", "dispersion", LOG, lambda rough: math.log(0.1), power=2, at_infinity="boundary"),
    ),
    support=SUCCESSES,
    density=_beta_binomial_density,
    tail=summed_tail(_beta_binomial_density, has_trials=True),
    mean=binomial.LOGIT.mean,
    draw=_draw_beta_binomial,
    guess=binomial.LOGIT.guess,
    extra="trials",
    restrictions=(Restriction(binomial.LOGIT, "boundary", 0.0),),
    when_stuck="If rows are all successes or all failures, rho is 1: fit a binomial with one trial for each such row.",
)
