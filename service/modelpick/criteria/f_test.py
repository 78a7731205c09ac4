"""The classical test of q coefficients that a normal linear model adds to a smaller one."""

from modelpick.numerics.tails import log_f_tail


def f_test(rss_ratio: float, q: float, df: float) -> tuple[float, float]:
    """F and its log p-value, from the smaller model's RSS over the larger's, and the larger's residual df."""
    f = max(float(rss_ratio) - 1, 0.0) * df / q
    return f, log_f_tail(f, q, df)
