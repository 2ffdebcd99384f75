"""A formula's expressions as SQL values. A category or a truth is its level's place; NULL always spreads."""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import product

import numpy as np
import pandas as pd

from creditglm.data.labels import BLANK, Factor
from creditglm.errors import FitError
from creditglm.features.columns import NumericCoding
from creditglm.features.faults import rows_at_fault
from creditglm.features.functions import FUNCTIONS, function_of, keyword_name
from creditglm.features.rows import EncodedRows, Encoding
from creditglm.features.terms.axes import Axis, LevelAxis
from creditglm.features.terms.choice import Choice, labelled
from creditglm.features.terms.smooth import Smooth
from creditglm.features.values import Value, as_factor, numbers
from creditglm.formula.tree import Call, Name, Node
from creditglm.scoring.sql.arithmetic import ARITHMETIC, KINDS_OF_NUMBER, finite, truth
from creditglm.scoring.sql.columns import NumberSql, level_sql, number_sql
from creditglm.scoring.sql.steps import Steps
from creditglm.scoring.sql.terms import TERM_SQL
from creditglm.scoring.sql.terms.argument import Argument
from creditglm.scoring.sql.terms.smooth import level_cell, number_places
from creditglm.scoring.sql.text import NULL, among, case, double, literal, number_or_null


class Expressions:
    def __init__(self, encoding: Encoding, steps: Steps) -> None:
        self._encoding, self.steps = encoding, steps
        # Evaluated on no rows, an expression shows its kind and its levels.
        self._shapes = EncodedRows(pd.DataFrame(columns=list(encoding.columns), dtype=float), encoding)
        self._known: dict[str, list[str]] = {}
        self.levels: dict[str, str] = {}  # the value of each column of categories
        self.numbers: dict[str, NumberSql] = {}

    def values(self, node: Node) -> list[str]:
        """One, or one for each column of a basis."""
        values = self.unbounded_values(node)
        return [self.steps.define(finite(values[0]))] if self.may_be_infinite(node) else values

    def may_be_infinite(self, node: Node) -> bool:
        return node.source in self._encoding.infinite

    def has_levels(self, node: Node) -> bool:
        return isinstance(self._shapes.value(node), Factor)

    def unbounded_values(self, node: Node) -> list[str]:
        """Where training had an Inf, the largest number stands for it."""
        if node.source not in self._known:
            values = self._call(node) if isinstance(node, Call) else [self._column(node)]
            is_a_number = as_factor(self._shapes.value(node)) is None
            if is_a_number and self._has_an_infinite_argument(node) and node.source not in self._encoding.infinite:
                values = [self.steps.define(finite(value)) for value in values]
            self._known[node.source] = values
        return self._known[node.source]

    def _has_an_infinite_argument(self, node: Node) -> bool:
        return isinstance(node, Call) and any(child.source in self._encoding.infinite for child in node.children)

    def _column(self, node: Node) -> str:
        assert isinstance(node, Name)
        coding = self._encoding.columns[node.column]
        if not isinstance(coding, NumericCoding):
            self.levels[node.column] = level_sql(node.column, coding, self.steps)
            return self.levels[node.column]
        self.numbers[node.column] = number_sql(node.column, coding, self.steps, node.source in self._encoding.infinite)
        return self.numbers[node.column].value

    def _call(self, call: Call) -> list[str]:
        if call.function in ("(", "I"):
            return self.unbounded_values(call.children[0])
        if isinstance(smooth := self._encoding.learned.get(call.source), Smooth):
            return [
                one
                for axis, argument in zip(smooth.axes, call.arguments, strict=True)
                for one in self._places(call, axis, argument)
            ]
        varying = [child for child in call.children if child.columns()]
        is_column = isinstance(self._shapes.value(call), Factor | np.ndarray)
        if is_column and len(varying) == 1 and as_factor(self._shapes.value(varying[0])):
            return [self._by_level(call, varying[0])]
        if call.function in ARITHMETIC or call.function in ("pmin", "pmax"):
            return [self._arithmetic(call)]
        first, term = call.arguments[0], self._encoding.learned.get(call.source)
        x = self.number(first, call)
        if isinstance(term, Choice):
            return [self._choice(call, term, x)]
        if call.function == "%in%":
            return [self.steps.define(truth(among(x, np.atleast_1d(self._shapes.value(call.arguments[1])))))]
        if call.function == "is.na":
            return [self.steps.define(self._or_blank(call, case([(f"{x} IS NOT NULL", 0)])))]
        if type(term) not in TERM_SQL or term is None:
            raise FitError(f"{call.wording} cannot be written in SQL. Export JSON, or compute it as a column.")
        return TERM_SQL[type(term)](term, Argument(x, self._written(first), partial(self._or_blank, call), self.steps))

    def _places(self, call: Call, axis: Axis, argument: Node) -> list[str]:
        """Where the row lies along one axis of a smooth term."""
        [name] = self.unbounded_values(argument)
        blank = " OR ".join(self.numbers[column].blank for column in self._encoding.blanks_seen_by(call, argument))
        if isinstance(axis, LevelAxis):
            return [self.steps.define(level_cell(axis, self._shapes.value(argument).levels, name, blank))]
        number = self.number(argument, call)
        return [self.steps.define(sql) for sql in number_places(axis, number, self._written(argument), blank)]

    def _written(self, node: Node) -> str | None:
        return self.numbers[node.column].written if isinstance(node, Name) and node.column in self.numbers else None

    def number(self, node: Node, user: Call) -> str:
        """As a double, and as the function `user` gets it."""
        shape = self._shapes.value(node)
        if not node.columns():
            return double(literal(shape))
        [name] = self.unbounded_values(node) if function_of(user).takes_infinity else self.values(node)
        if as_factor(shape) is None:
            return name
        return double(case(enumerate(map(literal, numbers(_each_level(shape)))), of=name))

    def _arithmetic(self, call: Call) -> str:
        texts = [self.number(child, call) for child in call.children]
        if call.function in ARITHMETIC:
            keywords = dict(zip((key.lower() for key, _ in call.keywords), texts[len(call.arguments) :], strict=True))
            sql = ARITHMETIC[call.function](*texts[: len(call.arguments)], **keywords)
            if as_factor(self._shapes.value(call)):
                return self.steps.define(sql)
            if call.source in self._encoding.infinite or self._has_an_infinite_argument(call):
                sql = case(self._at_infinity(call, texts), sql)
            return self.steps.define(double(sql))

        def extreme(x: str, y: str) -> str:
            first, second = (x, y) if call.function == "pmin" else (y, x)
            return self.steps.define(case([(f"{x} <= {y}", first), (f"{x} > {y}", second)]))

        return self.steps.define(reduce(extreme, texts))

    def _at_infinity(self, call: Call, texts: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Where an Inf goes in or comes out, the arguments' signs decide, and the function itself is asked how."""
        choices = [
            [(f"{text} {condition}", number) for condition, number in KINDS_OF_NUMBER]
            if child.columns()
            else [("1 = 1", self._shapes.value(child))]
            for child, text in zip(call.children, texts, strict=True)
        ]
        keys, given = [keyword_name(key) for key, _ in call.keywords], len(call.arguments)
        for kinds in product(*choices):
            conditions, values = zip(*kinds, strict=True)
            with np.errstate(all="ignore"):
                result = FUNCTIONS[call.function].apply(*values[:given], **dict(zip(keys, values[given:], strict=True)))
            if np.isinf([*values, result]).any():
                yield " AND ".join(conditions), number_or_null(result)

    def _by_level(self, call: Call, argument: Node) -> str:
        """Whatever is made from one category is a table, which the model's own functions fill in."""
        supposed = self._shapes.supposing({argument.source: _each_level(self._shapes.value(argument))})
        result = supposed.unbounded_value(call)
        texts = _as_sql(result)
        is_faulty = rows_at_fault(
            supposed.faults([call], finite=call.source not in self._encoding.infinite), len(texts)
        )
        [name] = self.values(argument)
        table = self._or_blank(
            call, case(((code, text) for code, text in enumerate(texts) if not is_faulty[code]), of=name)
        )
        return self.steps.define(table if as_factor(result) else double(table))

    def _or_blank(self, call: Call, sql: str) -> str:
        """`sql`, but for blank rows, if the function tells a blank from the median that fills it."""
        if not (columns := [self.numbers[name] for name in self._encoding.blanks_seen_by(call, call.arguments[0])]):
            return sql
        first = call.arguments[0]
        is_a_category = isinstance(self._shapes.value(first), Factor)
        blank = Factor(np.zeros(1, dtype=np.int8), (BLANK,)) if is_a_category else np.array([np.nan])
        [of_a_blank] = _as_sql((self._encoding.learned.get(call.source) or FUNCTIONS[call.function]).apply(blank))
        [argument] = self.unbounded_values(first)
        return case([(f"{argument} IS NULL", NULL), (" OR ".join(column.blank for column in columns), of_a_blank)], sql)

    def _choice(self, call: Call, term: Choice, test: str) -> str:
        """A branch may be NULL where it is not taken, but a column that cannot be read spoils the row."""
        branches = []
        for branch in call.arguments[1:]:
            if term.levels is None:
                branches.append(self.number(branch, call))
                continue
            codes = _as_sql(_each_level(labelled(self._shapes.value(branch))).with_levels(term.levels))
            name = self.values(branch)[0] if branch.columns() else ""
            branches.append(case(enumerate(codes), of=name) if name else codes[0])
        columns = [self.unbounded_values(node)[0] for node in call.names]
        unread = " OR ".join(f"{column} IS NULL" for column in dict.fromkeys(columns))
        sql = case([(unread, NULL), (f"{test} <> 0", branches[0]), (f"{test} = 0", branches[1])])
        return self.steps.define(sql)


def _each_level(shape: Value) -> Value:
    """A row for each level of a category or a truth."""
    return Factor(np.arange(len(shape.levels)), shape.levels) if isinstance(shape, Factor) else np.array([False, True])


def _as_sql(values: Value) -> list[str]:
    if found := as_factor(values):
        return [NULL if code < 0 else str(code) for code in found.codes]
    return list(map(number_or_null, values))
