"""Expand a formula into terms for one table, in R's order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from creditglm.errors import DataError, FormulaError
from creditglm.formula.parser import parse
from creditglm.formula.tree import Call, Constant, Name, Node, Place, backticked, columns_of
from creditglm.names import Headers, r_name

MOST_COLUMNS = 5_000
_DEEPEST = 120
_OF_EACH_COLUMN = ("s", "woe")  # as in s(.)
_ALGEBRA = frozenset({"+", "-", "*", "/", ":", "^", "(", "%in%"})

Term = tuple[Node, ...]
_Terms = list[frozenset[str]]  # each term as the sources of its variables


@dataclass(frozen=True)
class Formula:
    text: str
    response: str
    intercept: bool
    terms: tuple[Term, ...]
    offsets: tuple[Node, ...]

    def variables(self) -> list[Node]:
        nodes = [*(variable for term in self.terms for variable in term), *self.offsets]
        return list({node.source: node for node in nodes}.values())

    def columns(self) -> list[str]:
        """The table's columns that it reads, other than the response."""
        return columns_of(self.variables())

    def columns_named(self, names: Sequence[str], key: str) -> set[str]:
        """Their headers. `key` is what an error calls the list."""
        headers = Headers(self.columns())
        for name in (name for name in names if headers.find(name) is None):
            raise FormulaError(f'{key} names "{name}", which is not among the formula\'s columns. {headers.hint(name)}')
        return set(map(headers.require, names))

    def without(self, terms: Sequence[Term]) -> Formula:
        return replace(self, terms=tuple(term for term in self.terms if term not in terms))


def sides(text: str) -> tuple[Name, Node]:
    """The response and the right-hand side, checked as far as they can be without a table."""
    tree = parse(text)
    if not (isinstance(tree, Call) and tree.function == "~"):
        raise tree.place.error('A formula needs the target and a "~", as in "default ~ age + grade".')
    response, right = tree.arguments
    if not isinstance(response, Name):
        raise response.place.error("The left side must be the target column alone; the event says what counts.")
    for _, part in _summands(right):
        _check_shape(part)
    return response, right


def variables_in(text: str) -> Iterator[Node]:
    """The expressions that the term algebra of the right-hand side joins."""
    waiting = [sides(text)[1]]
    while waiting:
        node = waiting.pop()
        if isinstance(node, Call) and node.function in _ALGEBRA:
            waiting += reversed(node.children)
        else:
            yield node


def _check_shape(node: Node, depth: int = 0) -> None:
    if depth > _DEEPEST:
        raise node.place.error("This expression is too long. Compute it as a column of the table.")
    if isinstance(node, Call):
        if node.function == "~":
            raise node.place.error('A formula has only one "~".')
        for child in node.children:
            _check_shape(child, depth + 1)


def expand(text: str, headers: Sequence[str], not_in_dot: Iterable[str] = (), looks_ahead: bool = False) -> Formula:
    """Return the formula's terms. `.` stands for every column but the response and those in `not_in_dot`.

    If the formula `looks_ahead`, its left side stands for the column's later values. The present one may then predict.
    """
    response, right = sides(text)
    expansion = _Expansion(Headers(headers), response, set(not_in_dot), looks_ahead)
    found = expansion.terms(right, adding=True)
    order = {source: place for place, source in enumerate(expansion.variables)}
    terms = [
        tuple(expansion.variables[source] for source in sorted(term, key=order.__getitem__))
        for term in sorted(found, key=len)
    ]
    for term in terms:
        for variable in term:
            if expansion.response in variable.columns() and not looks_ahead:
                raise variable.place.error("The target cannot also be a predictor. Remove it here.")
            if _is_offset(variable) and len(term) > 1:
                raise variable.place.error("An offset cannot be part of an interaction. Add it with +.")
    offsets = tuple(term[0] for term in terms if _is_offset(term[0]))
    terms = _without_overruled([term for term in terms if not _is_offset(term[0])], expansion.from_the_dot)
    if not terms and not expansion.intercept:
        raise right.place.error("This leaves nothing to fit. Keep the intercept, or add a predictor.")
    return Formula(text, expansion.response, expansion.intercept, tuple(terms), offsets)


def _is_the_dot(node: Node) -> bool:
    return isinstance(node, Name) and node.spelling == "."


def _without_overruled(terms: list[Term], from_the_dot: set[str]) -> list[Term]:
    """In s(.) + s(x, monotone = "+"), the second takes the place of the s(x) in the first."""

    def subject(term: Term) -> object:
        call = term[0]
        return (
            isinstance(call, Call)
            and call.function in _OF_EACH_COLUMN
            and len(term) == 1
            and (call.function, call.arguments[0].source, call.function == "s" and len(call.arguments))
        )

    written = {subject(term) for term in terms if term[0].source not in from_the_dot} - {False}
    return [term for term in terms if term[0].source not in from_the_dot or subject(term) not in written]


def _is_offset(variable: Node) -> bool:
    return isinstance(variable, Call) and variable.function == "offset"


def _summands(node: Node) -> Iterator[tuple[bool, Node]]:
    """The parts of a + b - c from the left, each with whether it is added; a loop, as sums run long."""
    parts = []
    while isinstance(node, Call) and node.function in ("+", "-") and len(node.arguments) == 2:
        parts.append((node.function == "+", node.arguments[1]))
        node = node.arguments[0]
    if isinstance(node, Call) and node.function in ("+", "-"):
        parts.append((node.function == "+", node.arguments[0]))
    else:
        parts.append((True, node))
    return reversed(parts)


class _Expansion:
    def __init__(self, headers: Headers, response: Name, not_in_dot: set[str], looks_ahead: bool) -> None:
        self._headers = headers
        self.response = self._resolved_name(response).column
        left_out = not_in_dot if looks_ahead else not_in_dot | {self.response}
        self._dot = [header for header in headers.all if header not in left_out]
        self.variables: dict[str, Node] = {}
        self.from_the_dot: set[str] = set()
        self.intercept = True

    def terms(self, node: Node, adding: bool) -> _Terms:
        if isinstance(node, Constant):
            if isinstance(node.value, str) or node.value not in (0, 1):
                raise node.place.error("Only 0 and 1 stand alone in a formula. Put a column's name in backticks.")
            self.intercept = bool(node.value) == adding
            return []
        if _is_the_dot(node):
            return [self._term(Name(node.place, header, r_name(header))) for header in self._dot]
        if isinstance(node, Call) and node.function in _OF_EACH_COLUMN and any(map(_is_the_dot, node.arguments[:1])):
            names = (Name(node.place, header, r_name(header)) for header in self._dot)
            calls = [self._resolved(replace(node, arguments=(name, *node.arguments[1:]))) for name in names]
            self.from_the_dot |= {call.source for call in calls} - set(self.variables)
            return list(map(self._term, calls))
        if not isinstance(node, Call) or node.function not in _ALGEBRA:
            self.from_the_dot.discard(self._resolved(node).source)
            return [self._term(self._resolved(node))]
        if node.function == "(":
            return self.terms(node.arguments[0], adding)
        if node.function in ("+", "-"):
            return self._sum(node, adding)
        if node.function == "^":
            return self._power(node, adding)

        left, right = (self.terms(side, adding) for side in node.arguments)
        if node.function == "/":
            return _unique(left + _crossed([frozenset().union(*left)], right, node.place), node.place)
        if node.function == "%in%":
            return _crossed(left, [frozenset().union(*right)], node.place)
        crossed = _crossed(left, right, node.place)
        return crossed if node.function == ":" else _unique(left + right + crossed, node.place)

    def _sum(self, node: Call, adding: bool) -> _Terms:
        total: dict[frozenset[str], None] = {}
        for added, part in _summands(node):
            for term in self.terms(part, adding == added):
                if added:
                    total[term] = None
                else:
                    total.pop(term, None)
        return _unique(total, node.place)

    def _power(self, node: Call, adding: bool) -> _Terms:
        base, power = node.arguments
        if not (isinstance(power, Constant) and isinstance(power.value, float) and power.value in range(1, 99)):
            raise power.place.error('Here "^" crosses terms and needs a whole number. For a power, use I(x^2).')
        terms = crossed = self.terms(base, adding)
        for _ in range(int(power.value) - 1):
            crossed = _crossed(terms, crossed, node.place)
        return crossed

    def _term(self, variable: Node) -> frozenset[str]:
        if isinstance(variable, Call) and variable.function == "|":
            raise variable.place.error('Grouping with "|" is not offered. For "or", use I(a | b).')
        self.variables.setdefault(variable.source, variable)
        return frozenset([variable.source])

    def _resolved(self, node: Node) -> Node:
        if isinstance(node, Name):
            is_truth = node.spelling in ("T", "F") and node.spelling not in self._headers.all
            return Constant(node.place, node.spelling == "T") if is_truth else self._resolved_name(node)
        if not isinstance(node, Call):
            return node
        keywords = tuple((key, self._resolved(value)) for key, value in node.keywords)
        return replace(node, arguments=tuple(map(self._resolved, node.arguments)), keywords=keywords)

    def _resolved_name(self, name: Name) -> Name:
        try:
            header = self._headers.find(name.column)
        except DataError as ambiguous:
            raise name.place.error(f"{ambiguous} Backticks keep spaces and punctuation.") from None
        if header is None:
            hint = self._headers.hint(name.column)
            raise name.place.error(f'There is no column "{name.column}". {hint}')
        keeps_backticks = name.spelling.startswith("`") and r_name(header) != header
        return Name(name.place, header, backticked(header) if keeps_backticks else r_name(header))


def _crossed(left: _Terms, right: _Terms, place: Place) -> _Terms:
    return _unique((one | other for one in left for other in right), place)


def _unique(terms: Iterable[frozenset[str]], place: Place) -> _Terms:
    unique: dict[frozenset[str], None] = {}
    for term in terms:
        unique[term] = None
        if len(unique) > MOST_COLUMNS:
            raise place.error(f"This makes more than {MOST_COLUMNS:,} terms, the limit. Use fewer.")
    return [term for term in unique if term]
