"""Formula text to a tree. Nothing here, or later, runs the text as code."""

from functools import cache, lru_cache
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from modelpick.errors import Refusal, quote

MAX_FORMULA_LENGTH = 50_000
_MAX_DEPTH = 40

# R's precedence, loosest first. The same tree is read as terms, or inside I() and log() as arithmetic.
_GRAMMAR = r"""
formula: [sum] "~" sum
?sum: product (ADD product)* -> chain
?product: interaction (MULTIPLY interaction)* -> chain
?interaction: signed (COLON signed)* -> chain
?signed: power | ADD signed -> sign
?power: atom | atom ("^" | "**") signed -> raised
?atom: NAME -> name | QUOTED -> quoted | NUMBER -> number | "." -> dot | "(" sum ")" -> group
     | NAME "(" argument ("," argument)* ")" -> call
?argument: sum | NAME "=" atom -> keyword
ADD: "+" | "-"
MULTIPLY: /\*(?!\*)/ | "/"
COLON: ":"
NUMBER.2: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
NAME: /\.?([A-Za-z_]|[^\x00-\x7f\s])([\w.]|[^\x00-\x7f\s])*/
QUOTED: /`([^`\\]|\\.)*`/s
%ignore /\s+/
"""


class Node(NamedTuple):
    kind: str
    """name, number, dot, group, call, keyword, sign, raised or chain."""
    text: str = ""
    """The name, number, function or sign; for a chain, the operators between its parts."""
    parts: tuple["Node", ...] = ()
    depth: int = 0

    def __str__(self) -> str:
        """The node as R would label it."""
        parts = [str(part) for part in self.parts]
        match self.kind:
            case "group" | "call":
                return f"{self.text}({', '.join(parts)})"
            case "keyword":
                return f"{self.text} = {parts[0]}"
            case "sign":
                return self.text + parts[0]
            case "raised":
                return "^".join(parts)
            case "chain":
                operators = (f" {operator} " if operator in "+-*" else operator for operator in self.text)
                return parts[0] + "".join(map(str.__add__, operators, parts[1:]))
        return self.text


def _branch(kind: str, text: str, *parts: Node) -> Node:
    depth = 1 + max(part.depth for part in parts)
    if depth > _MAX_DEPTH:
        raise Refusal(f"The formula is nested more than {_MAX_DEPTH} levels deep.", "formula")
    return Node(kind, str(text), parts, depth)


@v_args(inline=True)
class _Builder(Transformer[Token, Node]):
    def formula(self, left: Node | None, right: Node) -> tuple[Node | None, Node]:
        return left, right

    def chain(self, *items: Any) -> Node:
        return _branch("chain", "".join(items[1::2]), *items[::2]) if len(items) > 1 else items[0]

    def sign(self, sign: Token, operand: Node) -> Node:
        return _branch("sign", sign, operand)

    def raised(self, base: Node, exponent: Node) -> Node:
        return _branch("raised", "", base, exponent)

    def group(self, inner: Node) -> Node:
        return _branch("group", "", inner)

    def call(self, function: Token, *arguments: Node) -> Node:
        return _branch("call", function, *arguments)

    def keyword(self, name: Token, value: Node) -> Node:
        return _branch("keyword", name, value)

    def name(self, token: Token) -> Node:
        return Node("name", str(token))

    def quoted(self, token: Token) -> Node:
        return Node("name", "\\".join(piece.replace("\\`", "`") for piece in token[1:-1].split("\\\\")))

    def number(self, token: Token) -> Node:
        return Node("number", str(token))

    def dot(self) -> Node:
        return Node("dot", ".")


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="formula", parser="lalr", transformer=_Builder())


@lru_cache(maxsize=64)
def parse(text: str) -> tuple[Node | None, Node]:
    """The two sides of a formula."""
    if "~" not in text:
        raise Refusal("A formula needs a '~', as in y ~ a + b.", "formula")
    try:
        sides: Any = _parser().parse(text)
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        position = error.pos_in_stream or 0
        place = "ends too early" if ended else f"cannot be read from {quote(text[position : position + 20])} on"
        hint = "Put backticks around a name with spaces or punctuation."
        raise Refusal(f"The formula {place}. {hint}", "formula") from None
    return sides[0], sides[1]
