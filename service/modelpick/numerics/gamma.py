"""The log-gamma function in a form that does not cancel for large arguments."""

import math

from modelpick.arrays import inlined

# log Gamma(x) = (x - 1/2) log x - x + log(2 pi)/2 + sum of _STIRLING[j] / x^(2j + 1)
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)


@inlined
def stirling_remainder(x: float) -> tuple[float, float, float]:
    """log Gamma(x) less Stirling's formula, and its two derivatives in log x."""
    value = slope = curve = 0.0
    shifted = x
    while shifted < 12.0:
        log_step, product = math.log1p(1.0 / shifted), shifted * (shifted + 1.0)
        value += (shifted + 0.5) * log_step - 1.0
        slope += log_step - (shifted + 0.5) / product
        curve += 0.5 / (product * product)
        shifted += 1.0
    inverse = 1.0 / shifted
    power, order = inverse, 1.0
    for coefficient in _STIRLING:
        term = coefficient * power
        value, slope = value + term, slope - order * term * inverse
        curve += order * (order + 1.0) * term * inverse * inverse
        power, order = power * inverse * inverse, order + 2.0
    return value, x * slope, x * slope + x * x * curve
