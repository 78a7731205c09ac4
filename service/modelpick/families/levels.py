"""Responses that are one of several levels, ordered or not. y is the level's number, from 0."""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from scipy import special

from modelpick.arrays import Matrix, Vector, kernel
from modelpick.families import binomial, links
from modelpick.families.family import Family, Parameter, Rough, mean_with
from modelpick.families.location_scale import LOGISTIC, NORMAL, log_cdf
from modelpick.families.supports import LEVELS, ORDERED_LEVELS
from modelpick.numerics.jets import VALUE, first_row


@kernel
def _ordinal_rows(standard: int, y: Vector, predictors: Matrix) -> Matrix:
    """The predictors are eta and then the thresholds, so level j lies between predictors j and j + 1."""
    last = len(predictors) - 1
    out = np.zeros((first_row(last + 1), y.size))
    for i in range(y.size):
        if not 0 <= y[i] <= last:  # no level, and so no index either
            out[:, i] = math.nan
            continue
        # The chance is F(near) - F(far), mirrored if need be into the lower half, where F has its digits.
        level, eta = int(y[i]), predictors[0, i]
        mirrored = level == last or (level > 0 and predictors[level, i] + predictors[level + 1, i] > 2.0 * eta)
        near, far, sign = (level, level + 1, -1.0) if mirrored else (level + 1, level, 1.0)
        value, slope, curve = log_cdf(standard, sign * (predictors[near, i] - eta))
        far_slope = far_curve = cross = 0.0
        if 0 < level < last:
            far_value, far_slope, far_curve = log_cdf(standard, sign * (predictors[far, i] - eta))
            odds = 1.0 / math.expm1(value - far_value)
            bend = odds * (1.0 + odds)
            value, cross = value - math.log1p(odds), slope * far_slope * bend
            slope, curve = slope * (1.0 + odds), curve * (1.0 + odds) - slope * slope * bend
            far_slope, far_curve = -far_slope * odds, -far_curve * odds - far_slope * far_slope * bend
            row = first_row(far)
            out[row, i], out[row + 1, i], out[row + 1 + far, i] = sign * far_slope, -far_curve - cross, far_curve
            out[first_row(level + 1) + 1 + level, i] = cross
        row = first_row(near)
        out[row, i], out[row + 1, i], out[row + 1 + near, i] = sign * slope, -curve - cross, curve
        out[VALUE, i], out[1, i], out[2, i] = value, -sign * (slope + far_slope), curve + far_curve + 2.0 * cross
    return out


@kernel
def _multinomial_rows(y: Vector, predictors: Matrix) -> Matrix:
    count = len(predictors)
    out, odds = np.empty((first_row(count), y.size)), np.empty(count + 1)
    for i in range(y.size):
        if not 0 <= y[i] <= count:
            out[:, i] = math.nan
            continue
        top, likeliest, level = 0.0, 0, int(y[i])
        for j in range(count):
            top, likeliest = (predictors[j, i], j + 1) if predictors[j, i] > top else (top, likeliest)
        others = 0.0
        for j in range(count + 1):
            odds[j] = 1.0 if j == likeliest else math.exp((predictors[j - 1, i] if j else 0.0) - top)
            others += 0.0 if j == likeliest else odds[j]
        share = 1.0 / (1.0 + others)
        out[VALUE, i] = (predictors[level - 1, i] if level else 0.0) - top - math.log1p(others)
        for a in range(count):
            row, p = first_row(a), odds[a + 1] * share
            rest = others * share if a + 1 == likeliest else 1.0 - p
            out[row, i], out[row + 1 + a, i] = rest if a + 1 == level else -p, -p * rest
            for b in range(a):
                out[row + 1 + b, i] = p * odds[b + 1] * share
    return out


def _draw(
    chances: Callable[[Matrix], Matrix], random: np.random.Generator, predictors: Matrix, extra: Vector
) -> Vector:
    return np.asarray((chances(predictors)[:-1].cumsum(axis=0) < random.random(extra.size)).sum(axis=0), np.float64)


def _threshold_start(link: links.Link, level: int, rough: Rough) -> float:
    return float(link.predictor(np.average(rough.y <= level, weights=rough.weights, keepdims=True))[0])


@cache
def ordinal(link: links.Link, levels: int) -> Family:
    standard, binary = (LOGISTIC, binomial.LOGIT) if link is links.LOGIT else (NORMAL, binomial.PROBIT)

    def chances(predictors: Matrix) -> Matrix:
        cuts = np.pad(predictors[1:] - predictors[0], ((1, 1), (0, 0)), constant_values=((-np.inf, np.inf), (0, 0)))
        low, high = cuts[:-1], cuts[1:]
        return np.where(low > 0, link.value(-low) - link.value(-high), link.value(high) - link.value(low))

    thresholds = [
        Parameter(f"threshold{level + 1}", "constant", links.IDENTITY, partial(_threshold_start, link, level))
        for level in range(levels - 1)
    ]
    return Family(
        name="ordinal",
        parameters=(mean_with(link), *thresholds),
        support=ORDERED_LEVELS,
        density=lambda y, extra: partial(_ordinal_rows, standard, y),
        chances=chances,
        draw=partial(_draw, chances),
        guess=lambda y, extra: 0 * y,
        with_levels=partial(ordinal, link),
        same_as=binary if levels == 2 else None,
        has_intercept=False,
        embeds_normal_linear_model=link is links.PROBIT,
    )


@cache
def multinomial(levels: int) -> Family:
    def chances(predictors: Matrix) -> Matrix:
        return np.asarray(special.softmax(np.pad(predictors, ((1, 0), (0, 0))), axis=0))

    return Family(
        name="multinomial",
        parameters=tuple(mean_with(links.LOGIT, f"odds{level}") for level in range(1, levels)),
        support=LEVELS,
        density=lambda y, extra: partial(_multinomial_rows, y),
        chances=chances,
        draw=partial(_draw, chances),
        guess=lambda y, extra: 0 * y,
        with_levels=multinomial,
        same_as=binomial.LOGIT if levels == 2 else None,
    )
