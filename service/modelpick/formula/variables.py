"""The values of one variable of a formula: a column, a function of columns, a category or a polynomial."""

from dataclasses import dataclass

import numpy as np

from modelpick.arrays import Matrix, Vector
from modelpick.budget import checkpoint
from modelpick.data.sample import Sample
from modelpick.data.table import Column
from modelpick.errors import Refusal, quote
from modelpick.formula.syntax import Node

CATEGORY_FUNCTIONS = ("C", "factor", "as.factor")
MAX_POLYNOMIAL_DEGREE = 100
_FUNCTIONS = {
    "I": np.positive,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.abs,
}
_OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}


def check_variable(node: Node) -> None:
    if node.kind == "call" and node.text in CATEGORY_FUNCTIONS:
        if len(node.parts) != 1 or node.parts[0].kind != "name":
            raise Refusal(f"{node.text}() takes one column name, unlike {quote(node)}.", "formula")
    elif is_polynomial(node):
        polynomial_options(node)
        _check_arithmetic(node.parts[0])
    else:
        _check_arithmetic(node)


def _check_arithmetic(node: Node) -> None:
    if node.kind == "call" and node.text not in _FUNCTIONS:
        known = ", ".join([*_FUNCTIONS, "and at the top of a term C, poly and offset"])
        raise Refusal(f"The function {quote(node.text)} is not allowed here. There are {known}.", "formula")
    if node.kind in ("dot", "keyword") or (node.kind == "chain" and ":" in node.text):
        raise Refusal(f"{quote(node)} is not arithmetic on columns.", "formula")
    if node.kind == "call" and len(node.parts) != 1:
        raise Refusal(f"{node.text}() takes one argument, unlike {quote(node)}.", "formula")
    for part in node.parts:
        _check_arithmetic(part)


def is_polynomial(node: Node) -> bool:
    return node.kind == "call" and node.text == "poly"


def polynomial_options(node: Node) -> tuple[int, bool]:
    """The degree, and whether plain powers are wanted."""
    options = {
        (part.text if part.kind == "keyword" else "degree"): str(part.parts[0] if part.kind == "keyword" else part)
        for part in node.parts[1:]
    }
    repeated = len(options) < len(node.parts) - 1
    degree, raw = options.pop("degree", "1"), options.pop("raw", "FALSE").upper()
    if options or repeated or raw not in ("TRUE", "T", "FALSE", "F"):
        raise Refusal(f"Write poly(x, 3) or poly(x, 3, raw = TRUE), not {quote(node)}.", "formula")
    if degree not in map(str, range(1, MAX_POLYNOMIAL_DEGREE + 1)):
        raise Refusal(f"The degree in {quote(node)} must be from 1 to the limit of {MAX_POLYNOMIAL_DEGREE}.", "formula")
    return int(degree), raw.startswith("T")


def evaluate(node: Node, sample: Sample) -> Column:
    if node.kind == "name":
        return sample.column(node.text)
    if node.kind == "call" and node.text in CATEGORY_FUNCTIONS:
        return sample.column(node.parts[0].text, "categories")
    return evaluate_numbers(node, sample)


def evaluate_numbers(node: Node, sample: Sample) -> Vector:
    with np.errstate(all="ignore"):
        values = _arithmetic(node, sample)
    sample.require(np.isfinite(values), values, f"{quote(node)} must be a finite number", "formula")
    return values


def _arithmetic(node: Node, sample: Sample) -> Vector:
    checkpoint()
    if node.kind == "name":
        return sample.numbers(node.text, "The operands of a function")
    if node.kind == "number":
        return np.full(sample.rows, float(node.text))
    values = _arithmetic(node.parts[0], sample)
    match node.kind:
        case "call":
            values = _FUNCTIONS[node.text](values)
        case "sign" if node.text == "-":
            values = -values
        case "raised":
            values = values ** _arithmetic(node.parts[1], sample)
        case "chain":
            for operator, part in zip(node.text, node.parts[1:], strict=True):
                values = _OPERATORS[operator](values, _arithmetic(part, sample))
    return values


@dataclass(frozen=True)
class Polynomials:
    """Polynomials that are orthonormal on a sample, as R's poly(). They come from a recurrence, never from powers."""

    centre: float
    scale: float
    recurrence: Matrix
    """Row d holds the loadings of x times polynomial d on polynomials 0 to d + 1."""
    constant: float

    @classmethod
    def fit(cls, x: Vector, weights: Vector, degree: int, name: str, *path: str) -> tuple["Polynomials", Matrix]:
        """The polynomials of degree 0 to `degree`, and their values at `x`."""
        centre, scale = float(x.min() / 2 + x.max() / 2), float(x.max() / 2 - x.min() / 2) or 1.0
        position = (x - centre) / scale
        values, recurrence = np.empty((degree + 1, x.size)), np.zeros((degree, degree + 1))
        values[0] = constant = float(weights.sum()) ** -0.5
        for d in range(degree):
            checkpoint()
            new = position * values[d]
            for _ in range(2):
                loadings = values[: d + 1] @ (weights * new)
                new -= loadings @ values[: d + 1]
                recurrence[d, : d + 1] += loadings
            recurrence[d, d + 1] = np.sqrt(new @ (weights * new))
            if recurrence[d, d + 1] < 1e-12:
                raise Refusal(f"{name} has too few distinct values for degree {degree}; the most is {d}.", *path)
            values[d + 1] = new / recurrence[d, d + 1]
        return cls(centre, scale, recurrence, constant), values

    def at(self, x: Vector) -> Matrix:
        position = (x - self.centre) / self.scale
        values = np.full((len(self.recurrence) + 1, x.size), self.constant)
        for d, loadings in enumerate(self.recurrence):
            values[d + 1] = (position * values[d] - loadings[: d + 1] @ values[: d + 1]) / loadings[d + 1]
        return values

    def in_powers(self, centre: float, scale: float) -> Matrix:
        """Row d holds polynomial d's coefficients on 1, x, x^2, ..., where x has this centre and scale."""
        powers = np.zeros((len(self.recurrence) + 1,) * 2)
        powers[0, 0] = self.constant
        for d, loadings in enumerate(self.recurrence):
            shifted = (np.roll(powers[d], 1) - centre * powers[d]) / scale
            powers[d + 1] = (shifted - loadings[: d + 1] @ powers[: d + 1]) / loadings[d + 1]
        return powers
