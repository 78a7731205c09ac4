"""A normal model's rows, summarised once for all the subsets of its columns."""

import math
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Matrix, Vector
from modelpick.budget import reserve_cells
from modelpick.fitting.mixed.marginal import Marginal
from modelpick.fitting.mixed.structure import Structure
from modelpick.fitting.model import Model
from modelpick.fitting.spaces.basis import Basis

_NEARLY_EXACT = 1e-11  # a residual, as a share of the response, that may be only rounding


class Subset(NamedTuple):
    least_squares: Vector
    """The coefficients of its basis that ignore the random terms."""
    combinations: Matrix
    """Of the marginal's columns: its regressors, and then its least-squares residual."""


class NormalSummary:
    """The marginal's response is the least-squares residual over `unit`, and its weights have a mean of 1.

    So the climb sees neither the response's units and offset, nor those of any precision weights.
    """

    def __init__(self, model: Model, structure: Structure, basis: Basis) -> None:
        """`basis` is that of the whole design."""
        sample, metric = model.sample, model.sample.weighting.metric
        reserve_cells((basis.regressors.size + 5) * sample.rows, "the design")
        self._basis, self._intercept = basis, model.design.formula.intercept
        self.mean_weight = float(metric.sum()) / sample.n
        self.weights = metric / self.mean_weight
        self.log_precisions = np.log(self.weights / sample.weights) if sample.weighting.precisions is not None else None
        columns = basis.regressors.mixed(np.eye(basis.regressors.size + 1)[:, :-1]).rows(slice(None))  # one line spare
        regressors, residuals = columns[:-1], np.subtract(model.linear_response, model.offset, out=columns[-1])
        size, self._least_squares = float(abs(residuals).max()), np.zeros(len(regressors))
        for _ in range(2):  # the second pass recovers what a large mean rounds away
            step = regressors @ (self.weights * residuals) / sample.n
            residuals -= step @ regressors
            self._least_squares += step
        largest = float(abs(residuals).max())
        self.unit, self.nearly_exact = largest or 1.0, largest <= _NEARLY_EXACT * size
        residuals /= self.unit
        self.marginal = Marginal(structure.groupings, structure.z, columns, self.weights)
        of_precisions = 0.0 if self.log_precisions is None else float(self.log_precisions.sum()) / 2
        self.log_jacobian = of_precisions - sample.n * math.log(self.unit)
        """What turns the log-likelihood of the marginal's response into that of the model's linear response."""

    def subset(self, basis: Basis) -> Subset:
        rotation, size = basis.coordinates @ self._basis.coordinates.T, self._least_squares.size
        combinations = np.zeros((len(rotation) + 1, size + 1))
        combinations[:-1, :-1], combinations[-1, -1] = rotation, 1.0
        if len(rotation) < size:
            slopes = self._least_squares.copy()
            slopes[: self._intercept] = 0.0  # every subset has it, and it may be huge
            combinations[-1, :-1] = (slopes - (rotation @ slopes) @ rotation) / self.unit
        return Subset(rotation @ self._least_squares, combinations)
