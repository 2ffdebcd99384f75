"""Parsed expressions, and their text as R prints it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from creditglm.errors import FormulaError
from creditglm.names import r_name

_SPACED = frozenset({"~", "+", "-", "*", "<", "<=", ">", ">=", "==", "!=", "&", "|", "%in%"})
OPERATORS = _SPACED | {"/", "^", ":", "!", "("}


@dataclass(frozen=True)
class Place:
    formula: str
    start: int
    end: int

    def error(self, message: str) -> FormulaError:
        """An error that shows the formula, with this place underlined."""
        first = max(0, self.start - 60)
        shown = ("..." if first else "") + " ".join(self.formula[first : self.start + 60].split("\n"))
        indent = self.start - first + (3 if first else 0)
        return FormulaError(f"{message}\n  {shown}\n  {' ' * indent}{'^' * min(60, max(1, self.end - self.start))}")


@dataclass(frozen=True, eq=False)
class Node:
    place: Place = field(repr=False)

    @cached_property
    def source(self) -> str:
        """Text that names columns by their exact headers: what identifies and stores an expression."""
        return self.text(lambda name: backticked(name.column), qualified=False)

    @cached_property
    def label(self) -> str:
        """What R would call it."""
        return self.text(lambda name: name.spelling)

    @cached_property
    def wording(self) -> str:
        """For messages: with the headers as they are."""
        return self.text(lambda name: name.column)

    def text(self, spell: Callable[[Name], str], qualified: bool = True) -> str:
        raise NotImplementedError

    def walk(self) -> Iterator[Node]:
        """Every part, the inner ones first."""
        yield self

    @cached_property
    def names(self) -> list[Name]:
        return [node for node in self.walk() if isinstance(node, Name)]

    def columns(self) -> list[str]:
        return columns_of([self])


@dataclass(frozen=True, eq=False)
class Name(Node):
    column: str
    spelling: str

    def text(self, spell: Callable[[Name], str], qualified: bool = True) -> str:
        return spell(self)


@dataclass(frozen=True, eq=False)
class Constant(Node):
    value: float | str | bool

    def text(self, spell: Callable[[Name], str], qualified: bool = True) -> str:
        if isinstance(self.value, str):
            return quoted_text(self.value)
        return str(self.value).upper() if isinstance(self.value, bool) else _number_text(self.value)


@dataclass(frozen=True, eq=False)
class Call(Node):
    """A function, an operator or a pair of brackets."""

    function: str
    arguments: tuple[Node, ...]
    keywords: tuple[tuple[str, Node], ...] = ()
    package: str = ""  # such as "splines::", which shows in R's names and means nothing more

    @property
    def children(self) -> tuple[Node, ...]:
        return self.arguments + tuple(value for _, value in self.keywords)

    def text(self, spell: Callable[[Name], str], qualified: bool = True) -> str:
        parts = [argument.text(spell, qualified) for argument in self.arguments]
        if self.function == "(":
            return f"({parts[0]})"
        if self.function not in OPERATORS:
            parts += [f"{key} = {value.text(spell, qualified)}" for key, value in self.keywords]
            return f"{self.package if qualified else ''}{self.function}({', '.join(parts)})"
        if len(parts) == 1:
            return self.function + parts[0]
        return (f" {self.function} " if self.function in _SPACED else self.function).join(parts)

    def walk(self) -> Iterator[Node]:
        for child in self.children:
            yield from child.walk()
        yield self


def columns_of(nodes: Iterable[Node]) -> list[str]:
    """The table's columns that they read, in the order in which they first appear."""
    return list(dict.fromkeys(name.column for node in nodes for name in node.names))


def backticked(name: str) -> str:
    return _quoted(name, "`")


def in_formula(header: str) -> str:
    """With backticks only where they are needed."""
    return header if r_name(header) == header else backticked(header)


def quoted_text(text: str) -> str:
    return _quoted(text, '"')


def _quoted(text: str, mark: str) -> str:
    return mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark) + mark


def _number_text(number: float) -> str:
    """Plain or scientific, whichever is shorter, so that 100000 is 1e+05."""
    if number == float("inf"):
        return "Inf"
    digits, exponent = f"{number:.14e}".split("e")
    digits = digits.rstrip("0").rstrip(".")
    decimals = max(0, len(digits.replace(".", "")) - 1 - int(exponent))
    return min(f"{number:.{decimals}f}", f"{digits}e{exponent}", key=len)
