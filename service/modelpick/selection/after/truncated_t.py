"""Inference for a mean from one t-distributed estimate that is seen only if it falls outside an interval, the gap.

Distances are in standard errors, and signs are such that the gap lies below the estimate: from `near` to `far` below.
"""

import math

from modelpick.arrays import inlined, kernel
from modelpick.numerics.tails import log_t_tail

_MOST_STEPS = 100
_TOLERANCE = 1e-9  # of a log p-value


@inlined
def _log_upper_tail(x: float, near: float, far: float, df: float) -> float:
    """Of an estimate that lies x above its mean."""
    above, below = log_t_tail(x - near, df), log_t_tail(far - x, df)
    return log_t_tail(x, df) - max(above, below) - math.log1p(math.exp(-abs(above - below)))


@kernel
def truncated_test(x: float, near: float, far: float, df: float, critical: float) -> tuple[float, float]:
    """The two-sided p-value of a mean that is x below the estimate, and how far below it the interval reaches.

    `critical` is the untruncated reach. A mean above the estimate gets the untruncated test, which is conservative.
    """
    p_value = min(2 * math.exp(min(_log_upper_tail(x, near, far, df), log_t_tail(-x, df))), 1.0)
    target, low, high = log_t_tail(critical, df), critical, 2 * critical + far
    at_low = _log_upper_tail(low, near, far, df) - target
    if at_low <= _TOLERANCE:  # the gap is too far off to matter
        return p_value, critical
    at_high = _log_upper_tail(high, near, far, df) - target
    for _ in range(_MOST_STEPS):  # the Illinois method: false position, which halves the value of an end that stays
        if not abs(at_high) > _TOLERANCE or not at_low * at_high < 0.0:
            break
        new = high - at_high * (high - low) / (at_high - at_low)
        at_new = _log_upper_tail(new, near, far, df) - target
        low, at_low = (high, at_high) if at_new * at_high < 0.0 else (low, at_low / 2)
        high, at_high = new, at_new
    return p_value, high
