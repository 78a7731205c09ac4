"""A formula's tree to its terms, by R's rules."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from modelpick.budget import BUDGET, checkpoint
from modelpick.data.sample import ColumnUse
from modelpick.data.table import Table
from modelpick.errors import Refusal, quote
from modelpick.formula.syntax import Node, parse
from modelpick.formula.variables import CATEGORY_FUNCTIONS, check_variable

Term = tuple[Node, ...]
"""The variables that are multiplied together, in their order of first appearance."""

_MAX_PRODUCTS = 400_000
_MAX_DEGREE = 12


@dataclass(frozen=True)
class Formula:
    response: str | None
    log_response: bool
    intercept: bool
    terms: list[Term]
    """Main effects first, then interactions by degree."""
    offsets: list[Node]

    def predictor_uses(self) -> list[ColumnUse]:
        variables = dict.fromkeys([*(variable for term in self.terms for variable in term), *self.offsets])
        return [use for variable in variables for use in uses_of(variable)]


def uses_of(node: Node) -> list[ColumnUse]:
    if node.kind == "name":
        return [(node.text, "as_given")]
    if node.kind == "call" and node.text in CATEGORY_FUNCTIONS:
        return [(node.parts[0].text, "categories")]
    return [use for part in node.parts if part.kind != "keyword" for use in uses_of(part)]


def _resolved(node: Node, table: Table) -> Node:
    if node.kind == "name":
        return Node("name", table.resolve(node.text, "formula"))
    if node.kind == "keyword":
        return node
    return node._replace(parts=tuple(_resolved(part, table) for part in node.parts))


class _Expander:
    """A term is a bit set of variables here, and a list of terms is a dict, which keeps order and drops repeats."""

    def __init__(self, table: Table, reserved: Collection[str]) -> None:
        self.table = table
        self.reserved = reserved
        self.variables: dict[Node, int] = {}
        self.offsets: dict[Node, None] = {}
        self.intercept = True
        self.products = 0
        self.max_terms = BUDGET.get().max_design_columns

    def expand(self, node: Node, adding: bool = True) -> dict[int, None]:
        match node.kind:
            case "number":
                if float(node.text) not in (0, 1):
                    detail = f"{quote(node)} is not a term. Put backticks around a name, or I() around arithmetic."
                    raise Refusal(detail, "formula")
                self.intercept = (float(node.text) == 1) == adding
                return {}
            case "dot":
                names = [name for name in self.table.names if name not in self.reserved]
                self._spend(len(names), len(names))
                return dict.fromkeys(self._bit(Node("name", name)) for name in names)
            case "group":
                return self.expand(node.parts[0], adding)
            case "sign":
                terms = self.expand(node.parts[0], adding == (node.text == "+"))
                return terms if node.text == "+" else {}
            case "raised":
                return self._raise(self.expand(node.parts[0], adding), node.parts[1])
            case "chain":
                return self._chain(node, adding)
        variable = _resolved(node, self.table)
        if variable.kind == "call" and variable.text == "offset" and len(variable.parts) == 1:
            check_variable(Node("call", "I", variable.parts))
            self.offsets[variable.parts[0]] = None
            return {}
        check_variable(variable)
        return {self._bit(variable): None}

    def _bit(self, variable: Node) -> int:
        return self.variables.setdefault(variable, 1 << len(self.variables))

    def _chain(self, node: Node, adding: bool) -> dict[int, None]:
        terms = self.expand(node.parts[0], adding)
        for operator, part in zip(node.text, node.parts[1:], strict=True):
            right = self.expand(part, adding != (operator == "-"))
            match operator:
                case "+":
                    terms |= right
                case "-":
                    for term in right:
                        terms.pop(term, None)
                case ":":
                    terms = self._cross(terms, right)
                case "*":
                    terms = terms | right | self._cross(terms, right)
                case "/":
                    whole = 0
                    for term in terms:
                        whole |= term
                    terms |= self._cross([whole], right)
            self._spend(len(terms) // 16, len(terms))
        return terms

    def _raise(self, base: dict[int, None], exponent: Node) -> dict[int, None]:
        if exponent.kind != "number" or float(exponent.text) < 1 or float(exponent.text) % 1 != 0:
            raise Refusal("A power of terms needs a whole exponent of at least 1. For arithmetic use I().", "formula")
        terms = base
        for _ in range(int(min(float(exponent.text), len(base))) - 1):
            terms = self._cross(base, terms)
        return terms

    def _cross(self, left: Collection[int], right: Collection[int]) -> dict[int, None]:
        terms: dict[int, None] = {}
        for first in left:
            terms.update((first | second, None) for second in right)
            self._spend(len(right), len(terms))
        return terms

    def _spend(self, products: int, terms: int) -> None:
        checkpoint()
        self.products += products
        if terms > self.max_terms:
            raise Refusal(f"The formula expands to more terms than the limit of {self.max_terms} columns.", "formula")
        if self.products > _MAX_PRODUCTS:
            raise Refusal(f"Expanding the formula takes more than the limit of {_MAX_PRODUCTS} products.", "formula")

    def named(self, terms: Iterable[int]) -> list[Term]:
        variables, named = list(self.variables), []
        for bits in sorted(terms, key=int.bit_count):
            if bits.bit_count() > _MAX_DEGREE:
                raise Refusal(f"An interaction has more than the limit of {_MAX_DEGREE} variables.", "formula")
            term = []
            while bits:
                term.append(variables[(bits & -bits).bit_length() - 1])
                bits &= bits - 1
            named.append(tuple(term))
        return named


def read_formula(text: str, table: Table, reserved: Collection[str] = ()) -> Formula:
    """`reserved` columns have another role, so `.` leaves them out, as it does the response and any offset."""
    left, right = parse(text)
    response, logged = None, False
    if left is not None:
        logged = left.kind == "call" and left.text == "log" and len(left.parts) == 1
        column = left.parts[0] if logged else left
        if column.kind != "name":
            raise Refusal(f"The left side must be a column or log(column), not {quote(left)}.", "formula")
        response = table.resolve(column.text, "formula")
    own = {response} if response is not None else set()
    expander = _Expander(table, {*reserved, *own, *_offset_columns(right, table)})
    terms = expander.named(expander.expand(right))
    formula = Formula(response, logged, expander.intercept, terms, list(expander.offsets))
    if any(term == (Node("name", name),) for name in own for term in terms):
        raise Refusal(f"The response {quote(response)} is also on the right side of the formula.", "formula")
    return formula


def _offset_columns(node: Node, table: Table) -> list[str]:
    if node.kind == "call":
        return [table.resolve(name, "formula") for name, _ in uses_of(node)] if node.text == "offset" else []
    return [name for part in node.parts for name in _offset_columns(part, table)]
