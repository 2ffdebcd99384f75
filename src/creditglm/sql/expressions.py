"""A formula's expressions as SQL values. A category or a truth is its level's place; NULL always spreads."""

from functools import reduce

import numpy as np
import pandas as pd

from creditglm.encoding.columns import NumericCoding
from creditglm.encoding.layout import as_factor
from creditglm.encoding.rows import EncodedRows, Encoding
from creditglm.errors import FitError
from creditglm.formula.tree import Call, Name, Node
from creditglm.formula.values import Learned
from creditglm.labels import BLANK, Factor, numbers_of
from creditglm.sql.arithmetic import ARITHMETIC, ONE, ZERO, truth
from creditglm.sql.columns import level_sql, number_sql
from creditglm.sql.pieces import cut_sql, spline_sql
from creditglm.sql.text import NULL, Steps, case, double, literal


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
        if call.function in ARITHMETIC or call.function in ("pmin", "pmax"):
            return [self._arithmetic(call)]
        x, uses = self._number(call.arguments[0])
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
        if call.function in ARITHMETIC:
            texts, uses = zip(*arguments, strict=True)
            keywords = dict(zip((key.lower() for key, _ in call.keywords), texts[len(call.arguments) :], strict=True))
            sql = ARITHMETIC[call.function](*texts[: len(call.arguments)], **keywords)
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
        slack = 0 if isinstance(argument, Name) else 1e-14  # a database may compute another last digit
        for code, number in enumerate(numbers_of(levels)):
            if np.isfinite(number):
                branches.append((f"ABS({x} - {literal(number)}) <= {literal(slack * abs(number))}", str(code)))
        return self._steps.define(case(branches), uses, blank)

    def _poly(self, x: str, centers: list[float], norms: list[float] | None) -> list[str]:
        columns = [ZERO, ONE if norms is None else literal(1 / norms[0])]
        for place, center in enumerate(centers):
            step = f"({x} - {literal(center)}) * {columns[-1]}"
            if norms:
                step = f"({step} - {literal(norms[place])} * {columns[-2]}) / {literal(norms[place + 1])}"
            columns.append(self._steps.define(step, x, *columns[-2:]))
        return columns[2:]
