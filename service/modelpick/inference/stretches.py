"""How many stretches of time a series can be cut into, and still have them nearly independent."""

import numpy as np
from scipy import fft

from modelpick.arrays import Indices, Matrix, Vector
from modelpick.inference.working import WorkingRegression

_FEWEST = 4
_MEMORIES_PER_STRETCH = 8
_LONGEST_SERIES = 2048  # a longer one is summed down to this, which still allows 256 stretches
_SHARE_OF_LAGS = 10  # autocorrelations are summed up to a tenth of the series
_MOST_AUTOCORRELATION = 0.99


def stretch_counts(memories: Vector, length: int) -> Indices:
    """length/(8 memory), between 4 and 0.4 length^(2/3) + 2, and rounded to a power of sqrt(2).

    A memory is how many successive values are worth one independent one: 1 + 2 x the sum of the autocorrelations.
    """
    counts = np.minimum(length / _MEMORIES_PER_STRETCH / np.maximum(memories, 1), 0.4 * length ** (2 / 3) + 2)
    counts = np.rint(2 ** (np.rint(2 * np.log2(counts)) / 2))
    return np.asarray(counts.clip(min(_FEWEST, length)).astype(np.int64))


def _shortfalls(memories: Vector | float, rows_per_stretch: float) -> Vector:
    """How many times too short such stretches are, or 1. They then miss about as much of a variance."""
    memories = np.maximum(memories, 1)
    return np.asarray(np.maximum(_MEMORIES_PER_STRETCH * (memories - 1 / memories) / rows_per_stretch, 1))


def _periods(codes: Indices) -> int:
    """The levels of a factor, if each is one run of time. Otherwise 0."""
    count = int(codes.max()) + 1
    return count if np.count_nonzero(np.diff(codes)) < count else 0


def _design_effect_of_periods(autocorrelation: float, rows_per_period: float) -> float:
    """For their means, from the residuals within them, as a first-order autoregression without Kendall's bias."""
    rho = _MOST_AUTOCORRELATION
    if rows_per_period > 3:
        rho = min((autocorrelation * rows_per_period + 1) / (rows_per_period - 3), rho)
    memory = max((1 + rho) / (1 - rho), 1)
    return memory * float(_shortfalls(memory, rows_per_period))


class Persistence:
    """The memory of a regression's scores in any direction, from its regressors' and residuals' autocorrelations.

    Their product is the scores' autocorrelation, and is far less noisy than that one's own estimate.
    """

    def __init__(self, regression: WorkingRegression) -> None:
        rows, roots = regression.rows, regression.roots
        times = rows.stretches(int(min(rows.n, _LONGEST_SERIES)))
        self.length = length = int(times[-1]) + 1
        residuals = np.bincount(times, rows.repeats * regression.residuals())
        regressors = regression.whitened.sums_by_code(rows.repeats * roots, times, length)
        size, lags = fft.next_fast_len(2 * length, real=True), length // _SHARE_OF_LAGS
        window = fft.irfft(abs(fft.rfft(residuals, size)) ** 2, size)
        squares = max(window[0], 1e-300)
        window /= squares
        autocorrelation = float(window[1])
        window[lags + 1 : size - lags] = 0.0
        smoothed = fft.irfft(fft.rfft(regressors, size) * fft.rfft(window), size)[:, :length]
        self._long_run, self._short_run = smoothed @ regressors.T, regressors @ regressors.T
        self.of_mean = float(window.sum())
        """The memory for a constant regressor, which is the longest unless the residuals oscillate."""

        # Year effects, or a spline in time, fit the slow movements and leave no residual to show their variance.
        cosines = fft.dct(regressors, norm="ortho") * (length / rows.n) ** 0.5
        fitted = int(np.argmin(np.append(np.sum(cosines**2, axis=0) > 0.5, False)))
        self._slow, self._slow_variance = cosines[:, :fitted], 0.0
        self._periods = periods = max([fitted, *map(_periods, regression.absorbed_codes)])
        if periods > _FEWEST:
            variance = max(squares / rows.n, regression.dispersion)
            self._slow_variance = variance * _design_effect_of_periods(autocorrelation, length / periods)

    def memories(self, directions: Matrix) -> Vector:
        long_run, short_run = (
            np.sum(directions @ form * directions, axis=1) for form in (self._long_run, self._short_run)
        )
        return np.where(short_run > 0, long_run / np.maximum(short_run, 1e-300), self.of_mean)

    def shortfalls(self, memories: Vector) -> Vector:
        """What variances are multiplied by where even the fewest stretches are not nearly independent.

        It is squared, since so short a series also understates its own memory.
        """
        return _shortfalls(memories, self.length / _FEWEST) ** 2

    def least_variances(self, directions: Matrix) -> Vector:
        """By the square of a direction's share in the slow movements, which spares a regressor beside year effects."""
        return np.asarray(self._slow_variance * np.sum((directions @ self._slow) ** 2, axis=1) ** 2)

    def slow_trace(self) -> tuple[int, float]:
        """How many slow movements the regression fits, and the sum of their least variances."""
        return self._periods, self._periods * self._slow_variance

    def least_variance_of_effects(self, codes: Indices) -> float:
        """The same, for each of an absorbed factor's."""
        return self._slow_variance if _periods(codes) else 0.0
