"""A formula's expressions as SQL values. A category or a truth is its level's place; NULL always spreads."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from creditglm.data.labels import BLANK, Factor, numbers_of
from creditglm.errors import FitError
from creditglm.features.columns import NumericCoding
from creditglm.features.functions import function_of, keyword_name
from creditglm.features.layout import as_factor
from creditglm.features.rows import EncodedRows, Encoding
from creditglm.features.terms.factors import factor
from creditglm.features.terms.woe import in_single_precision
from creditglm.features.values import Learned
from creditglm.formula.tree import Call, Name, Node
from creditglm.scoring.sql.arithmetic import ARITHMETIC, KINDS_OF_NUMBER, ONE, ZERO, finite, truth
from creditglm.scoring.sql.columns import NumberSql, level_sql, number_sql
from creditglm.scoring.sql.pieces import cut_sql, spline_sql
from creditglm.scoring.sql.text import NULL, Steps, case, double, literal


class Expressions:
    def __init__(self, encoding: Encoding, steps: Steps) -> None:
        self._encoding, self._steps = encoding, steps
        # Evaluated on no rows, an expression shows its kind and its levels.
        self._shapes = EncodedRows(pd.DataFrame(columns=list(encoding.columns), dtype=float), encoding)
        self._known: dict[str, list[str]] = {}
        self._finite: dict[str, str] = {}
        self._numbers: dict[str, NumberSql] = {}

    def values(self, node: Node) -> list[str]:
        """One, or one for each column of a basis."""
        values = self._unbounded_values(node)
        if node.source not in self._encoding.infinite:
            return values
        if node.source not in self._finite:
            self._finite[node.source] = self._steps.define(finite(values[0]), values[0])
        return [self._finite[node.source]]

    def _unbounded_values(self, node: Node) -> list[str]:
        """Where training had an Inf, the largest number stands for it."""
        if node.source not in self._known:
            values = self._call(node) if isinstance(node, Call) else [self._column(node)]
            is_a_number = as_factor(self._shapes.value(node)) is None
            if is_a_number and self._has_an_infinite_argument(node) and node.source not in self._encoding.infinite:
                values = [self._steps.define(finite(value), value) for value in values]
            self._known[node.source] = values
        return self._known[node.source]

    def _has_an_infinite_argument(self, node: Node) -> bool:
        return isinstance(node, Call) and any(child.source in self._encoding.infinite for child in node.children)

    def _column(self, node: Node) -> str:
        assert isinstance(node, Name)
        coding = self._encoding.columns[node.column]
        if isinstance(coding, NumericCoding):
            column = number_sql(node.column, coding, self._steps, node.source in self._encoding.infinite)
            self._numbers[node.column] = column
            return column.value
        return level_sql(node.column, coding, self._steps)

    def _call(self, call: Call) -> list[str]:
        if call.function in ("(", "I"):
            return self._unbounded_values(call.children[0])
        varying = [child for child in call.children if child.columns()]
        is_column = isinstance(self._shapes.value(call), Factor | np.ndarray)
        if is_column and len(varying) == 1 and as_factor(self._shapes.value(varying[0])):
            return [self._or_blank(call, self._by_level(call, varying[0]))]
        learned, define = self._encoding.learned.get(call.source, {}), self._steps.define
        if call.function in ARITHMETIC or call.function in ("pmin", "pmax"):
            return [self._arithmetic(call)]
        x, uses = self._number(call.arguments[0], call)
        match call.function:
            case "mean" | "median" | "sd":
                return [define(f"0 * {x} + {literal(learned['value'])}", uses)]
            case "scale":
                return [define(f"({x} - {literal(learned['center'])}) / {literal(learned['scale'])}", uses)]
            case "%in%":
                choices = np.atleast_1d(self._shapes.value(call.arguments[1]))
                return [define(truth(f"{x} IN ({', '.join(map(literal, choices))})"), uses)]
            case "cut":
                return [define(cut_sql(x, **learned), uses)]
            case "poly":
                return self._poly(define(x, uses), **learned)
            case "bs" | "ns":
                return [define(column, uses) for column in spline_sql(x, **learned)]
            case "is.na":
                return [self._or_blank(call, define(case([(f"{x} IS NOT NULL", 0)]), uses))]
            case "factor" | "as.factor" | "C":
                return [self._or_blank(call, define(self._level_of_number(call, x, **learned), uses))]
            case "woe":
                return [self._woe(call, x, uses, **learned)]
        raise FitError(f"{call.wording} cannot be written in SQL. Export JSON, or compute it as a column.")

    def _number(self, node: Node, user: Call) -> tuple[str, str]:
        """As a double, and the value that it uses."""
        if not node.columns():
            return double(literal(self._shapes.value(node))), ""
        [name] = self._unbounded_values(node) if function_of(user).takes_infinity else self.values(node)
        return double(name) if as_factor(self._shapes.value(node)) else name, name

    def _arithmetic(self, call: Call) -> str:
        arguments = [self._number(child, call) for child in call.children]
        if call.function in ARITHMETIC:
            texts, uses = zip(*arguments, strict=True)
            keywords = dict(zip((key.lower() for key, _ in call.keywords), texts[len(call.arguments) :], strict=True))
            sql = ARITHMETIC[call.function](*texts[: len(call.arguments)], **keywords)
            if as_factor(self._shapes.value(call)):
                return self._steps.define(sql, *uses)
            if call.source in self._encoding.infinite or self._has_an_infinite_argument(call):
                sql = case(self._at_infinity(call, texts), sql)
            return self._steps.define(double(sql), *uses)

        def extreme(one: tuple[str, str], other: tuple[str, str]) -> tuple[str, str]:
            x, y = one[0], other[0]
            first, second = (x, y) if call.function == "pmin" else (y, x)
            name = self._steps.define(case([(f"{x} <= {y}", first), (f"{x} > {y}", second)]), one[1], other[1])
            return name, name

        return self._steps.define(*reduce(extreme, arguments))

    def _at_infinity(self, call: Call, texts: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Where an Inf goes in or comes out, the arguments' signs decide, and the function itself is asked how."""
        choices = [
            [(f"{text} {condition}", number) for condition, number in KINDS_OF_NUMBER]
            if child.columns()
            else [("1 = 1", self._shapes.value(child))]
            for child, text in zip(call.children, texts, strict=True)
        ]
        keys = [keyword_name(key) for key, _ in call.keywords]
        for kinds in product(*choices):
            conditions, numbers = zip(*kinds, strict=True)
            given = len(call.arguments)
            with np.errstate(all="ignore"):
                result = float(
                    function_of(call).apply(*numbers[:given], **dict(zip(keys, numbers[given:], strict=True)))
                )
            if np.isinf([*numbers, result]).any():
                yield " AND ".join(conditions), NULL if np.isnan(result) else literal(result)

    def _by_level(self, call: Call, argument: Node) -> str:
        """Whatever is made from one category is a table, which the model's own functions fill in."""
        shape = self._shapes.value(argument)
        levels = (
            np.array([False, True])
            if not isinstance(shape, Factor)
            else Factor(np.arange(len(shape.levels)), shape.levels)
        )
        supposed = self._shapes.supposing({argument.source: levels})
        result = supposed.unbounded_value(call)
        found = as_factor(result)
        if not found and call.source not in self._encoding.infinite:
            result = np.where(np.isinf(result), np.nan, result)
        texts = [str(code) for code in found.codes] if found else list(map(_number_or_null, result))
        for fault in supposed.faults([call], finite=False):
            texts = [NULL if faulty else text for text, faulty in zip(texts, fault.rows, strict=True)]
        [name] = self.values(argument)
        table = case(((code, text) for code, text in enumerate(texts) if text != NULL), of=name)
        return self._steps.define(table if found else double(table), name)

    def _or_blank(self, call: Call, value: str) -> str:
        """`value`, but for blank rows, if the function tells a blank from the median that fills it."""
        if not (columns := [self._numbers[name] for name in self._encoding.blanks_seen_by(call)]):
            return value
        learned = self._encoding.learned.get(call.source, {})
        if call.function == "is.na":
            of_a_blank = "1"
        elif call.function == "woe":
            of_a_blank = _number_or_null(learned["bins"][learned.get("groups", {}).get(BLANK, -1)]["woe"])
        else:
            [code] = factor(np.array([np.nan]), **learned).codes
            of_a_blank = NULL if code < 0 else str(code)
        [argument] = self._unbounded_values(call.arguments[0])
        blank = " OR ".join(column.blank for column in columns)
        result = case([(f"{argument} IS NULL", NULL), (blank, of_a_blank)], value)
        return self._steps.define(double(result) if call.function == "woe" else result, value, argument)

    def _woe(self, call: Call, x: str, uses: str, bins: list[Learned], edges: list[float], special: list[float]) -> str:
        evidence = [_number_or_null(one["woe"]) for one in bins]
        branches = [(f"{x} IS NULL", NULL)]
        for edge, value in zip(edges, evidence, strict=False):
            twin = in_single_precision(edge)
            branches.append((f"{x} <= {literal(edge)}" + (f" OR {x} = {literal(twin)}" if twin else ""), value))
        first = call.arguments[0]
        written = self._numbers[first.column].written if isinstance(first, Name) else x
        codes = [
            (f"{written} = {literal(code)}", value)
            for code, value in zip(special, evidence[len(edges) + 1 :], strict=False)
        ]
        if written == x:  # what the median of a blank works out to is no code
            branches[1:1], codes = codes, []
        value = self._or_blank(call, self._steps.define(double(case(branches, evidence[len(edges)])), uses))
        return self._steps.define(double(case([(f"{x} IS NULL", NULL), *codes], value)), value) if codes else value

    def _level_of_number(self, call: Call, x: str, levels: list[str], **pool: Any) -> str:
        labels = [*levels, *pool.get("pooled", ())]
        numbers = numbers_of(labels)[np.isfinite(numbers_of(labels))]
        slack = 0 if isinstance(call.arguments[0], Name) else 1e-14  # a database may compute another last digit
        return case(
            (f"ABS({x} - {literal(number)}) <= {literal(slack * abs(number))}", code)
            for number, code in zip(numbers, factor(numbers, levels, **pool).codes, strict=True)
        )

    def _poly(self, x: str, centers: list[float], norms: list[float] | None) -> list[str]:
        columns = [ZERO, ONE if norms is None else literal(1 / norms[0])]
        for place, center in enumerate(centers):
            step = f"({x} - {literal(center)}) * {columns[-1]}"
            if norms:
                step = f"({step} - {literal(norms[place])} * {columns[-2]}) / {literal(norms[place + 1])}"
            columns.append(self._steps.define(step, x, *columns[-2:]))
        return columns[2:]


def _number_or_null(number: float | None) -> str:
    return NULL if number is None or np.isnan(number) else literal(number)
