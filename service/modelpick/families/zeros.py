"""The zero-inflated and hurdle forms of any count family."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from modelpick.arrays import Matrix, Vector, kernel
from modelpick.families.binomial import log_logistic
from modelpick.families.family import DISPERSION, FIRST, MEAN, SECOND, VALUE, ZERO, Family, Y


@kernel
def _inflate(observed: Matrix, predictors: Matrix, out: Matrix) -> None:
    for i in range(out.shape[1]):
        zeta = predictors[ZERO, i]
        log_counted, counted, structural = log_logistic(-zeta)
        # Given a zero: the chances that it came from the count part, and that it is structural.
        log_own, own, other = log_logistic(out[VALUE, i] - zeta) if observed[Y, i] == 0.0 else (0.0, 1.0, 0.0)
        out[VALUE, i] = log_counted + (out[VALUE, i] - log_own if own > 0.5 else zeta - math.log(other))
        out[FIRST + ZERO, i] = other * counted - own * structural
        out[SECOND[ZERO, ZERO], i] = own * other - structural * counted
        for a in (MEAN, DISPERSION):
            slope = out[FIRST + a, i]
            out[SECOND[a, ZERO], i] = -own * other * slope
            for b in range(a, ZERO):
                out[SECOND[a, b], i] = own * out[SECOND[a, b], i] + own * other * slope * out[FIRST + b, i]
            out[FIRST + a, i] = own * slope


@kernel
def _truncate(observed: Matrix, predictors: Matrix, at_zero: Matrix, out: Matrix) -> None:
    for i in range(out.shape[1]):
        zeta = predictors[ZERO, i]
        log_crossed, crossed, stopped = log_logistic(zeta)
        if observed[Y, i] == 0.0:
            out[:, i] = 0.0
            out[VALUE, i], out[FIRST + ZERO, i] = log_crossed - zeta, -crossed
        else:
            positive = -math.expm1(at_zero[VALUE, i])
            odds = (1.0 - positive) / positive
            out[VALUE, i] += log_crossed - math.log(positive)
            out[FIRST + ZERO, i] = stopped
            for a in (MEAN, DISPERSION):
                slope = odds * at_zero[FIRST + a, i]
                out[FIRST + a, i] += slope
                out[SECOND[a, ZERO], i] = 0.0
                for b in range(a, ZERO):
                    out[SECOND[a, b], i] += odds * at_zero[SECOND[a, b], i] + slope * at_zero[FIRST + b, i] / positive
        out[SECOND[ZERO, ZERO], i] = -crossed * stopped


def zero_inflated(counts: Family, at_zero_dispersion: Family | None = None) -> Family:
    def rows(observed: Matrix, predictors: Matrix, out: Matrix) -> None:
        counts.rows(observed, predictors, out)
        _inflate(observed, predictors, out)

    def draw(random: np.random.Generator, predictors: Matrix, extra: Vector) -> Vector:
        counted = random.random(extra.size) > special.expit(predictors[ZERO])
        return np.where(counted, counts.draw(random, predictors, extra), 0.0)

    return replace(
        counts,
        name=f"zero_inflated_{counts.name}",
        rows=rows,
        draw=draw,
        zero_part="inflation",
        several_peaks=True,
        count_part=counts,
        at_zero_dispersion=at_zero_dispersion,
    )


def hurdle(counts: Family, at_zero_dispersion: Family | None = None) -> Family:
    def rows(observed: Matrix, predictors: Matrix, out: Matrix) -> None:
        at_zero = np.empty_like(out)
        counts.rows(np.zeros_like(observed), predictors, at_zero)
        counts.rows(observed, predictors, out)
        _truncate(observed, predictors, at_zero, out)

    def draw(random: np.random.Generator, predictors: Matrix, extra: Vector) -> Vector:
        y = np.zeros(extra.size)
        waiting = np.flatnonzero(random.random(extra.size) < special.expit(predictors[ZERO]))
        for _ in range(100):
            y[waiting] = counts.draw(random, predictors[:, waiting], extra[waiting])
            waiting = waiting[y[waiting] == 0]
            if not waiting.size:
                break
        y[waiting] = 1.0  # the mean is tiny in these rows, so a positive count is almost surely 1
        return y

    return replace(
        counts,
        name=f"hurdle_{counts.name}",
        rows=rows,
        draw=draw,
        zero_part="hurdle",
        count_part=counts,
        at_zero_dispersion=at_zero_dispersion,
    )
