"""Weights, which carry their kind."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from modelpick.arrays import Vector
from modelpick.errors import Refusal
from modelpick.lazy import lazy

WeightKind = Literal["weights", "precision_weights", "sampling_weights"]
"""The request's field. `weights` are frequencies."""

_MOST_OBSERVATIONS = 1e12


def check_weights(values: Vector, kind: WeightKind) -> None:
    faulty = (values < 0) | ((values % 1 > 0) & (kind == "weights"))
    if faulty.any():
        row = int(faulty.argmax())
        found = f"row {row} has {values[row].item()!r}"
        if values[row] < 0:
            raise Refusal(f"The {kind} must be at least 0, but {found}.", kind)
        advice = "For inverse variances send precision_weights, and for a survey's send sampling_weights."
        raise Refusal(f"The weights are frequencies, so each is a whole number; {found}. {advice}", kind)
    if kind == "weights" and np.nansum(values) > _MOST_OBSERVATIONS:
        raise Refusal("The weights add up to more than 1e12 observations.", kind)


@dataclass(frozen=True)
class Weights:
    kind: WeightKind
    values: Vector
    """As the caller gave them, each positive."""

    @classmethod
    def equal(cls, rows: int) -> "Weights":
        return cls("weights", np.ones(rows))

    @lazy
    def n(self) -> int:
        """The number of observations."""
        return int(self.values.sum()) if self.kind == "weights" else self.values.size

    @lazy
    def counts(self) -> Vector:
        """What each row's log-density is multiplied by. They add up to n."""
        if self.kind == "precision_weights":
            return np.ones(self.values.size)
        return self.values if self.kind == "weights" else self.values / self.values.mean()

    @lazy
    def squares(self) -> Vector:
        """What each row's square is multiplied by in the variance of a sum: a frequency stands for independent rows."""
        return self.counts**2 if self.kind == "sampling_weights" else self.counts

    @property
    def metric(self) -> Vector:
        """What least squares multiplies each squared residual by."""
        return self.values if self.kind == "precision_weights" else self.counts

    @property
    def precisions(self) -> Vector | None:
        """What each row's variance is divided by."""
        return self.values if self.kind == "precision_weights" else None
