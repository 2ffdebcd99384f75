"""Read R's expression grammar into a tree. Nothing here, or later, hands text to an interpreter."""

import re
from dataclasses import dataclass, replace

from creditglm.formula.tree import Call, Constant, Name, Node, Place

MOST_CHARACTERS = 200_000
_DEEPEST = 60
_TOKEN = re.compile(
    r"""(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?L?(?![\w.]))
      | (?P<package>(?:base|stats|splines)::)
      | (?P<name>[\w.]+)
      | (?P<backticked>`(?:[^`\\]|\\.)+`)
      | (?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
      | (?P<symbol>%in%|\*\*|[<>=!]=|[-+*/^:~<>=!&|(),])
      | (?P<stray>\S)""",
    re.VERBOSE | re.DOTALL,
)
_BINDING = {"~": 1, "|": 2, "&": 3, **dict.fromkeys(["<", "<=", ">", ">=", "==", "!="], 5)} | {
    "+": 6, "-": 6, "*": 7, "/": 7, "%in%": 8, ":": 9, "^": 11,
}  # fmt: skip
_PREFIX_BINDING = {"!": 4, "+": 10, "-": 10}
_WORDS: dict[str, float | bool] = {"TRUE": True, "FALSE": False, "Inf": float("inf")}


@dataclass(frozen=True)
class _Token:
    kind: str
    text: str
    place: Place


def parse(text: str) -> Node:
    if len(text) > MOST_CHARACTERS:
        raise Place(text, 0, 1).error(f'A formula may have {MOST_CHARACTERS:,} characters. Use "." for all.')
    parser = _Parser(text)
    tree = parser.expression(0, 0)
    parser.expect("", "an operator such as +, or backticks around a name that has spaces")
    return tree


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        tokens = [
            _Token(found.lastgroup or "", "^" if found[0] == "**" else found[0], Place(text, *found.span()))
            for found in _TOKEN.finditer(text)
        ]
        self._ahead = [_Token("end", "", Place(text, len(text), len(text))), *reversed(tokens)]

    def expression(self, binding: int, depth: int) -> Node:
        left = self._operand(depth + 1)
        while _BINDING.get(operator := self._ahead[-1].text, 0) > binding:
            self._ahead.pop()
            right = self.expression(_BINDING[operator] - (operator == "^"), depth + 1)
            left = Call(self._span(left.place, right.place), operator, (left, right))
        return left

    def expect(self, text: str, description: str) -> _Token:
        if self._ahead[-1].text != text:
            raise self._unexpected(self._ahead[-1], description)
        return self._ahead.pop()

    def _operand(self, depth: int) -> Node:
        token = self._ahead.pop()
        if depth > _DEEPEST:
            raise token.place.error("The formula is nested too deeply here. Simplify it.")
        if token.text in _PREFIX_BINDING:
            operand = self.expression(_PREFIX_BINDING[token.text], depth)
            return Call(self._span(token.place, operand.place), token.text, (operand,))
        if token.text == "(":
            inner = self.expression(0, depth)
            return Call(self._span(token.place, self.expect(")", "a closing bracket").place), "(", (inner,))
        if token.kind == "number":
            return Constant(token.place, float(token.text.rstrip("L")))
        if token.kind == "text":
            return Constant(token.place, _unquoted(token.text))
        if token.kind == "backticked":
            return Name(token.place, _unquoted(token.text), token.text)
        if token.kind == "package" and self._ahead[-1].kind == "name" and self._ahead[-2].text == "(":
            return replace(self._call(self._ahead.pop(), depth), package=token.text)
        if token.kind != "name":
            raise self._unexpected(token, "a column, a number or a function")
        if self._ahead[-1].text == "(":
            return self._call(token, depth)
        if token.text in _WORDS:
            return Constant(token.place, _WORDS[token.text])
        return Name(token.place, token.text, token.text)

    def _call(self, function: _Token, depth: int) -> Call:
        self._ahead.pop()
        arguments, keywords = [], []
        while True:
            if self._ahead[-1].kind == "name" and self._ahead[-2].text == "=":
                key, _ = self._ahead.pop(), self._ahead.pop()
                keywords.append((key.text, self.expression(0, depth)))
            else:
                arguments.append(self.expression(0, depth))
            if self._ahead[-1].text != ",":
                break
            self._ahead.pop()
        place = self._span(function.place, self.expect(")", "a comma or a closing bracket").place)
        return Call(place, function.text, tuple(arguments), tuple(keywords))

    def _span(self, first: Place, last: Place) -> Place:
        return Place(self._text, first.start, last.end)

    @staticmethod
    def _unexpected(token: _Token, wanted: str) -> Exception:
        found = "the end of the formula" if token.kind == "end" else f'"{token.text}"'
        return token.place.error(f"Found {found} where there should be {wanted}.")


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1], flags=re.DOTALL)
