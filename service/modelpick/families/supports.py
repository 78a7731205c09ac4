"""The values that a family's response can take."""

import math
from dataclasses import dataclass

import numpy as np

from modelpick.arrays import Mask, Vector

LARGEST_COUNT = 1e12


@dataclass(frozen=True)
class Support:
    """An interval, or the whole numbers in it."""

    description: str
    low: float = -math.inf
    high: float = math.inf
    discrete: bool = False
    zero_mass: bool = False
    """Whether a response that is otherwise continuous can be exactly 0."""

    def holds(self, y: Vector) -> Mask:
        if self.discrete:
            return np.asarray((y >= self.low) & (y <= self.high) & (y == np.floor(y)))
        return (y >= self.low if self.zero_mass else y > self.low) & (y < self.high)

    @property
    def floor(self) -> float:
        """A value that every response is above."""
        return self.low - (self.discrete or self.zero_mass)


REAL = Support("a number")
POSITIVE = Support("positive", 0.0)
NONNEGATIVE = Support("0 or positive", 0.0, zero_mass=True)
UNIT_INTERVAL = Support("above 0 and below 1", 0.0, 1.0)
COUNTS = Support("a count up to 1e12", 0.0, LARGEST_COUNT, discrete=True)
SUCCESSES = Support("a count up to the trials", 0.0, LARGEST_COUNT, discrete=True)
ORDERED_LEVELS = Support("one of some ordered levels", 0.0, discrete=True)
LEVELS = Support("one of some levels", 0.0, discrete=True)
