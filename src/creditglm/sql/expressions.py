"""A formula's expressions as SQL values. A category or a truth is its level's place; NULL always spreads."""

import math
from collections.abc import Callable
from functools import reduce
from itertools import pairwise

import numpy as np
import pandas as pd

from creditglm.encoding.columns import NumericCoding
from creditglm.encoding.layout import as_factor
from creditglm.encoding.rows import EncodedRows, Encoding
from creditglm.errors import FitError
from creditglm.formula.bases import bs_spline, ns_spline
from creditglm.formula.tree import Call, Name, Node
from creditglm.formula.values import Learned, Value
from creditglm.labels import BLANK, Factor, numbers_of
from creditglm.sql.columns import level_sql, number_sql
from creditglm.sql.text import NULL, Steps, case, double, literal, polynomial

_ONE, _ZERO = literal(1), literal(0)


def _truth(condition: str) -> str:
    return case([(condition, 1), (f"NOT ({condition})", 0)])


def exp(x: str) -> str:
    """PostgreSQL raises an error where the others overflow or underflow."""
    return case([(f"{x} < -600", _ZERO), (f"{x} < 709.78", f"EXP({x})")])


def _log(x: str, base: str | None = None) -> str:
    if base is None:
        return case([(f"{x} > 0", f"LN({x})")])
    return f"{_log(x)} / NULLIF({_log(base)}, 0)"


def _power(x: str, y: str) -> str:
    branches = [
        (f"{x} = 0", case([(f"{y} > 0", _ZERO), (f"{y} = 0", _ONE)])),
        (f"{x} < 0 AND {y} <> ROUND({y})", NULL),
        (f"{y} * LN(ABS({x})) < -600", _ZERO),
        (f"{y} * LN(ABS({x})) < 709.78", f"POWER({x}, {y})"),
    ]
    return case(branches)


def _comparison(sign: str) -> Callable[..., str]:
    return lambda x, y: _truth(f"{x} {sign} {y}")


_ARITHMETIC: dict[str, Callable[..., str]] = {
    "offset": lambda x: x,
    **{name: _comparison(name) for name in ("<", "<=", ">", ">=")},
    "==": _comparison("="),
    "!=": _comparison("<>"),
    "+": lambda x, y=_ZERO: f"{x} + {y}",
    "-": lambda x, y=None: f"0 - {x}" if y is None else f"{x} - {y}",
    "*": lambda x, y: f"{x} * {y}",
    "/": lambda x, y: f"{x} / NULLIF({y}, 0)",
    "^": _power,
    "&": lambda x, y: f"{_truth(f'{x} <> 0')} * {_truth(f'{y} <> 0')}",
    "|": lambda x, y: _truth(f"ABS({x}) + ABS({y}) > 0"),
    "!": lambda x: _truth(f"{x} = 0"),
    "abs": lambda x: f"ABS({x})",
    "exp": exp,
    "sqrt": lambda x: case([(f"{x} >= 0", f"SQRT({x})")]),
    "log": _log,
    "log1p": lambda x: case([(f"ABS({x}) < 1e-5", f"{x} * (1 - {x} / 2)")], _log(f"1 + {x}")),
    "log2": lambda x: f"{_log(x)} / {literal(math.log(2))}",
    "log10": lambda x: f"{_log(x)} / {literal(math.log(10))}",
}


class Expressions:
    def __init__(self, encoding: Encoding, steps: Steps) -> None:
        self._encoding, self._steps = encoding, steps
        # Evaluated on no rows, an expression shows its kind and its levels.
        self._shapes = EncodedRows(pd.DataFrame(columns=list(encoding.columns), dtype=float), encoding)
        self._known: dict[str, list[str]] = {}

    def values(self, node: Node) -> list[str]:
        """One, or one for each column of a basis."""
        if node.source not in self._known:
            self._known[node.source] = self._call(node) if isinstance(node, Call) else [self._column(node)]
        return self._known[node.source]

    def _column(self, node: Node) -> str:
        assert isinstance(node, Name)
        coding = self._encoding.columns[node.column]
        if isinstance(coding, NumericCoding):
            return self._steps.define(number_sql(node.column, coding).value)
        return self._steps.define(level_sql(node.column, coding))

    def _call(self, call: Call) -> list[str]:
        if call.function in ("(", "I"):
            return self.values(call.children[0])
        varying = [child for child in call.children if child.columns()]
        is_column = isinstance(self._shapes.value(call), Factor | np.ndarray)
        if is_column and len(varying) == 1 and as_factor(self._shapes.value(varying[0])):
            return [self._by_level(call, varying[0])]
        learned, define = self._encoding.learned.get(call.source, {}), self._steps.define
        if call.function in _ARITHMETIC or call.function in ("pmin", "pmax"):
            return [self._arithmetic(call)]
        x, uses = self._number(call.arguments[0])
        match call.function:
            case "mean" | "median" | "sd":
                return [define(f"0 * {x} + {literal(learned['value'])}", uses)]
            case "scale":
                return [define(f"({x} - {literal(learned['center'])}) / {literal(learned['scale'])}", uses)]
            case "%in%":
                choices = np.atleast_1d(self._shapes.value(call.arguments[1]))
                return [define(_truth(f"{x} IN ({', '.join(map(literal, choices))})"), uses)]
            case "cut":
                return [define(_cut(x, **learned), uses)]
            case "poly":
                return self._poly(define(x, uses), **learned)
            case "bs" | "ns":
                return [define(column, uses) for column in _spline(x, **learned)]
            case "is.na" | "factor" | "as.factor" | "C" | "woe":
                return [self._with_blanks(call, x, uses, learned)]
        raise FitError(f"{call.wording} cannot be written in SQL. Export JSON, or compute it as a column.")

    def _number(self, node: Node) -> tuple[str, str]:
        """As a double, and the value that it uses."""
        if not node.columns():
            return double(literal(self._shapes.value(node))), ""
        [name] = self.values(node)
        return double(name) if as_factor(self._shapes.value(node)) else name, name

    def _arithmetic(self, call: Call) -> str:
        arguments = list(map(self._number, call.children))
        if call.function in _ARITHMETIC:
            texts, uses = zip(*arguments, strict=True)
            keywords = dict(zip((key.lower() for key, _ in call.keywords), texts[len(call.arguments) :], strict=True))
            sql = _ARITHMETIC[call.function](*texts[: len(call.arguments)], **keywords)
            return self._steps.define(sql if as_factor(self._shapes.value(call)) else double(sql), *uses)

        def extreme(one: tuple[str, str], other: tuple[str, str]) -> tuple[str, str]:
            x, y = one[0], other[0]
            first, second = (x, y) if call.function == "pmin" else (y, x)
            name = self._steps.define(case([(f"{x} <= {y}", first), (f"{x} > {y}", second)]), one[1], other[1])
            return name, name

        return self._steps.define(*reduce(extreme, arguments))

    def _by_level(self, call: Call, argument: Node) -> str:
        """Whatever is made from one category is a table, which the model's own functions fill in."""
        shape = self._shapes.value(argument)
        levels = (
            np.array([False, True])
            if not isinstance(shape, Factor)
            else Factor(np.arange(len(shape.levels)), shape.levels)
        )
        supposed = self._shapes.supposing({argument.source: levels})
        result = supposed.value(call)
        found = as_factor(result)
        texts = [str(code) for code in found.codes] if found else list(map(literal, result))
        for fault in supposed.faults([call]):
            texts = [NULL if faulty else text for text, faulty in zip(texts, fault.rows, strict=True)]
        [name] = self.values(argument)
        table = case(((code, text) for code, text in enumerate(texts) if text != NULL), of=name)
        return self._steps.define(table if found else double(table), name)

    def _with_blanks(self, call: Call, x: str, uses: str, learned: Learned) -> str:
        """The functions that tell a blank, or a special code, from the median that fills it."""
        argument, blank, raw = call.arguments[0], "0", x
        if isinstance(argument, Name) and isinstance(coding := self._encoding.columns[argument.column], NumericCoding):
            column = number_sql(argument.column, coding)
            blank = self._steps.define(case([(column.blank, 1)], 0))
            if learned.get("special"):
                raw = self._steps.define(column.raw)
        if call.function == "is.na":
            return self._steps.define(case([(f"{x} IS NOT NULL", blank)]), uses, blank)
        if call.function == "woe":
            evidence, edges = [literal(one["woe"]) for one in learned["bins"]], learned["edges"]
            codes = zip(learned["special"], evidence[len(edges) + 1 :], strict=False)
            branches = [*((f"{raw} = {literal(code)}", value) for code, value in codes), (f"{blank} = 1", evidence[-1])]
            branches += [(f"{x} <= {literal(edge)}", value) for edge, value in zip(edges, evidence, strict=False)]
            return self._steps.define(
                double(case([(f"{x} IS NULL", NULL), *branches], evidence[len(edges)])), uses, blank, raw
            )
        levels = learned["levels"]
        branches = [(f"{x} IS NULL", NULL), (f"{blank} = 1", str(levels.index(BLANK)) if BLANK in levels else NULL)]
        branches += [(f"{x} = {literal(n)}", str(code)) for code, n in enumerate(numbers_of(levels)) if np.isfinite(n)]
        return self._steps.define(case(branches), uses, blank)

    def _poly(self, x: str, centers: list[float], norms: list[float] | None) -> list[str]:
        columns = [_ZERO, _ONE if norms is None else literal(1 / norms[0])]
        for place, center in enumerate(centers):
            step = f"({x} - {literal(center)}) * {columns[-1]}"
            if norms:
                step = f"({step} - {literal(norms[place])} * {columns[-2]}) / {literal(norms[place + 1])}"
            columns.append(self._steps.define(step, x, *columns[-2:]))
        return columns[2:]


def _cut(x: str, edges: list[float], names: list[str], levels: list[str], right: bool, closed: bool) -> str:
    branches = []
    for place, name in enumerate(names):
        low = ">=" if not right or (closed and place == 0) else ">"
        high = "<=" if right or (closed and place == len(names) - 1) else "<"
        if name in levels:
            bounds = [literal(float(edge)) for edge in edges[place : place + 2]]
            branches.append((f"{x} {low} {bounds[0]} AND {x} {high} {bounds[1]}", levels.index(name)))
    return case(branches)


def _spline(x: str, knots: list[float], degree: int | None = None) -> list[str]:
    """Each column as polynomial pieces. A natural spline, which has no degree, is straight beyond its ends."""
    spline: Value = ns_spline(knots) if degree is None else bs_spline(knots, degree)
    starts = sorted(set(knots))
    pieces = [(start, end, degree or 3) for start, end in pairwise(starts)]
    if degree is None:
        pieces = [(starts[0], starts[0], 1), *pieces, (starts[-1], np.inf, 1)]
    texts = []
    for start, _, highest in pieces:
        taylor = np.array([spline(start, nu=power) / math.factorial(power) for power in range(highest + 1)])
        texts.append([polynomial(f"({x} - {literal(start)})", column) for column in taylor.T])
    conditions = [f"{x} < {literal(end)}" for _, end, _ in pieces[:-1]]
    return [case(zip(conditions, column, strict=False), column[-1]) for column in zip(*texts, strict=True)]
