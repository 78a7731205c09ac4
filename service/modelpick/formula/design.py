"""Terms to design columns."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate, product
from typing import Literal

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector
from modelpick.budget import checkpoint
from modelpick.data.sample import Sample, check_design_size
from modelpick.data.table import Categories
from modelpick.errors import Refusal, quote, quote_all
from modelpick.formula.syntax import Node
from modelpick.formula.terms import Formula, Term
from modelpick.formula.variables import (
    Polynomials,
    evaluate,
    evaluate_numbers,
    is_polynomial,
    polynomial_options,
)
from modelpick.results import Notice

INTERCEPT = "(Intercept)"
Values = Matrix | Categories
Purpose = Literal["fit", "marginal_subsets", "any_subsets"]
_Baseline = Literal["kept", "dropped", "spare"]
_LARGEST_SATURATED_TABLE = 30  # a small table of counts may rightly have a level for each row


@dataclass(frozen=True)
class Design:
    formula: Formula
    columns: Matrix
    """One row per design column: the intercept, if any, and then each term's columns."""
    names: list[str]
    labels: list[str]
    """The terms' names."""
    starts: Indices
    """Term t owns columns starts[t] to starts[t + 1]."""
    spare: frozenset[int]
    """Baseline columns that only count in sub-models that lack the term's margin."""
    constant_column: str | None
    """The caller's own column that serves as the intercept."""
    choices: list[list[tuple[int, ...]]]
    """For each column of each term, the level or degree of each of the term's variables."""
    learned: dict[Node, list[str] | Polynomials]

    def columns_at(self, sample: Sample) -> Matrix:
        """The same design at other rows."""
        values = {}
        for variable in _variables(self.formula):
            values[variable] = _recoded(variable, _evaluate(variable, sample, self.learned), self.learned)
        return _fill(self.formula, self.choices, values, len(self.names), sample)


def aliasing_notices(design: Design, aliased: Iterable[int]) -> list[Notice]:
    names = [design.names[j] for j in aliased if j not in design.spare]
    detail = f"Sums of other columns, and so not counted in a model that has those too: {quote_all(names)}."
    return [Notice("aliased_columns", detail)] if names else []


def _variables(formula: Formula) -> list[Node]:
    return list(dict.fromkeys(variable for term in formula.terms for variable in term))


def _evaluate(variable: Node, sample: Sample, learned: dict[Node, list[str] | Polynomials]) -> Values:
    if not is_polynomial(variable):
        column = evaluate(variable, sample)
        return column if isinstance(column, Categories) else column[None]
    degree, raw = polynomial_options(variable)
    x = evaluate_numbers(variable.parts[0], sample)
    if raw:
        return x ** np.arange(1.0, degree + 1)[:, None]
    if isinstance(known := learned.get(variable), Polynomials):
        return known.at(x)[1:]
    learned[variable], values = Polynomials.fit(x, sample.weights, degree, quote(variable.parts[0]), "formula")
    return values[1:]


def _recoded(variable: Node, values: Values, learned: dict[Node, list[str] | Polynomials]) -> Values:
    levels = learned.get(variable)
    if isinstance(levels, list) != isinstance(values, Categories):
        kind = "categories" if isinstance(levels, list) else "numbers"
        raise Refusal(f"{quote(variable)} must hold {kind}, as it did in the fit.")
    if not isinstance(levels, list) or not isinstance(values, Categories):
        return values
    code_of = {level: code for code, level in enumerate(levels)}
    for level in values.levels:
        if level not in code_of:
            raise Refusal(f"{quote(variable)} has the category {quote(level)}, which the fit never saw.")
    return Categories(np.array([code_of[level] for level in values.levels])[values.codes], levels)


def _fill(
    formula: Formula, choices: list[list[tuple[int, ...]]], values: dict[Node, Values], count: int, sample: Sample
) -> Matrix:
    columns = np.empty((count, sample.rows))
    row = int(formula.intercept)
    columns[:row] = 1.0
    for term, term_choices in zip(formula.terms, choices, strict=True):
        sources = [values[variable] for variable in term]
        for choice in term_choices:
            checkpoint()
            first, *others = (
                source.codes == part if isinstance(source, Categories) else source[part]
                for source, part in zip(sources, choice, strict=True)
            )
            column: Vector = columns[row]
            column[:] = first
            for other in others:
                column *= other
            if others or is_polynomial(term[0]):
                sample.require(np.isfinite(column), column, f"{quote(_label(term))} must be finite", "formula")
            row += 1
    return columns


def _label(term: Term) -> str:
    return ":".join(map(str, term))


def _own_intercept(formula: Formula, sample: Sample) -> tuple[Formula, str | None]:
    """In a design matrix, a constant column is the intercept and not a term."""
    for term in formula.terms if sample.table.form == "x" and sample.rows > 1 else ():
        column = sample.column(term[0].text) if len(term) == 1 and term[0].kind == "name" else None
        if isinstance(column, np.ndarray) and column[0] == column[-1] != 0 and (column == column[0]).all():
            detail = f"Column {quote(term[0])} is constant, so it is the intercept and not a term."
            sample.warnings.append(Notice("constant_column_is_intercept", detail))
            terms = [other for other in formula.terms if other != term]
            return replace(formula, intercept=True, terms=terms), term[0].text
    return formula, None


def _baselines(formula: Formula, factors: set[Node], purpose: Purpose) -> list[list[_Baseline]]:
    """What becomes of the baseline level of each variable of each term.

    As in R, a factor loses its baseline when the rest of the term is already in the model. A sub-model may lack that
    margin, though. Then the baseline stays as a spare: it comes last, so it is aliased wherever it is not needed.
    """
    earlier: dict[frozenset[Node], None] = {}
    spans_constant = formula.intercept
    baselines = []
    for term in formula.terms:
        fates: list[_Baseline] = []
        for variable in term:
            if variable not in factors:
                fates.append("kept")
            elif rest := frozenset(term) - {variable}:
                present = rest in earlier or any(rest <= other for other in earlier)
                assured = purpose == "fit" or (purpose == "marginal_subsets" and rest in earlier)
                fates.append("kept" if not present else "dropped" if assured else "spare")
            else:
                assured = purpose == "fit" or formula.intercept
                fates.append("kept" if not spans_constant else "dropped" if assured else "spare")
                spans_constant = True
        baselines.append(fates)
        if factors:
            earlier[frozenset(term)] = None
    return baselines


def _part_names(variable: Node, values: Values) -> list[str]:
    if isinstance(values, Categories):
        return [f"{variable}[{level}]" for level in values.levels]
    return (
        [f"{variable}[{degree + 1}]" for degree in range(len(values))] if is_polynomial(variable) else [str(variable)]
    )


def _evaluate_all(formula: Formula, sample: Sample, learned: dict[Node, list[str] | Polynomials]) -> dict[Node, Values]:
    variables = _variables(formula)
    check_design_size(sum(polynomial_options(v)[0] if is_polynomial(v) else 1 for v in variables), sample.rows)
    values = {variable: _evaluate(variable, sample, learned) for variable in variables}
    for variable, column in values.items():
        if isinstance(column, Categories):
            learned[variable] = column.levels
            if len(column.levels) == sample.n > _LARGEST_SATURATED_TABLE:
                detail = f"{quote(variable)} has a different category in every row, like an identifier. Leave it out."
                raise Refusal(detail, "formula")
    return values


def build_design(formula: Formula, sample: Sample, purpose: Purpose = "fit") -> Design:
    formula, constant_column = _own_intercept(formula, sample)
    learned: dict[Node, list[str] | Polynomials] = {}
    values = _evaluate_all(formula, sample, learned)
    part_names = {variable: _part_names(variable, column) for variable, column in values.items()}
    baselines = _baselines(formula, {v for v, column in values.items() if isinstance(column, Categories)}, purpose)

    labels = [_label(term) for term in formula.terms]
    if len(set(labels)) < len(labels):  # a column is named like another term, such as 'a:b'
        repeated = {label for label, count in Counter(labels).items() if count > 1}
        plain = [len(term) == 1 and term[0].kind == "name" for term in formula.terms]
        labels = [
            f"`{label}`" if label in repeated and own else label for label, own in zip(labels, plain, strict=True)
        ]
    widths = [
        math.prod(max(1, len(part_names[v]) - (fate == "dropped")) for v, fate in zip(term, fates, strict=True))
        for term, fates in zip(formula.terms, baselines, strict=True)
    ]
    widest = max(widths, default=1)
    cause = f" {quote(labels[widths.index(widest)])} alone takes {widest} columns." if widest > 1 else ""
    check_design_size(formula.intercept + sum(widths), sample.rows, cause)

    names, choices = [INTERCEPT] if formula.intercept else [], []
    spare: set[int] = set()
    for term, fates in zip(formula.terms, baselines, strict=True):
        # A factor with one level keeps it, to be reported as aliased.
        parts = [
            range(fate == "dropped" and len(part_names[v]) > 1, len(part_names[v]))
            for v, fate in zip(term, fates, strict=True)
        ]
        # The first variable varies fastest, as in R.
        combinations = [backwards[::-1] for backwards in product(*parts[::-1])]
        is_spare = {choice: ("spare", 0) in zip(fates, choice, strict=True) for choice in combinations}
        choices.append(sorted(combinations, key=is_spare.__getitem__))
        names += [":".join(part_names[v][part] for v, part in zip(term, choice, strict=True)) for choice in choices[-1]]
        spare.update(range(len(names) - sum(is_spare.values()), len(names)))
    return Design(
        formula=formula,
        columns=_fill(formula, choices, values, len(names), sample),
        names=names,
        labels=labels,
        starts=np.array(list(accumulate(widths, initial=int(formula.intercept)))),
        spare=frozenset(spare),
        constant_column=constant_column,
        choices=choices,
        learned=learned,
    )
