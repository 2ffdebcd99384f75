"""Pieces of SQL text, and the steps of a query. Users' text gets in only through `quoted` and `literal`."""

import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from creditglm.errors import FitError

LARGEST = sys.float_info.max
NULL = "NULL"
_MOST_VALUES = 1_500  # PostgreSQL takes 1,664 columns in a SELECT
_LONGEST_CHAIN = 40  # SQLite limits the depth of an expression


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: str | float) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    if math.isnan(value):
        raise FitError("A constant of the formula is not a number, which SQL cannot say. Correct the formula.")
    text = repr(min(max(float(value), -LARGEST), LARGEST))
    text = text if "e" in text else text + "e0"  # without an exponent, DuckDB reads a DECIMAL
    return f"({text})" if text.startswith("-") else text


def number_or_null(number: float | None) -> str:
    return NULL if number is None or math.isnan(number) else literal(number)


def among(value: str, numbers: Iterable[float]) -> str:
    return f"{value} IN ({', '.join(map(literal, numbers)) or literal(math.inf)})"


def double(expression: str) -> str:
    return f"CAST({expression} AS DOUBLE PRECISION)"


def case(branches: Iterable[tuple[object, object]], otherwise: object = NULL, of: str = "") -> str:
    whens = [f"WHEN {condition} THEN {result}" for condition, result in branches]
    if not whens:
        return str(otherwise)
    gap = " " if len(whens) < 3 else "\n      "
    if otherwise != NULL:
        whens.append(f"ELSE {otherwise}")
    return gap.join([f"CASE {of}".strip(), *whens, "END"])


def total(parts: Sequence[str], gap: str = " ") -> str:
    if len(parts) <= _LONGEST_CHAIN:
        return f"{gap}+ ".join(parts) or literal(0)
    chains = (parts[start : start + _LONGEST_CHAIN] for start in range(0, len(parts), _LONGEST_CHAIN))
    return total([f"({total(chain, gap)})" for chain in chains], gap)


def polynomial(x: str, coefficients: Sequence[float]) -> str:
    """By Horner's rule, with the constant first."""
    text = literal(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        text = f"({text} * {x} + {literal(coefficient)})"
    return text


@dataclass
class Steps:
    """Named values. Each goes into the first step that comes after all the values it uses."""

    layers: list[dict[str, str]] = field(default_factory=list)
    _depths: dict[str, int] = field(default_factory=dict)
    _readings: set[str] = field(default_factory=set)

    def define(self, expression: str, *uses: str) -> str:
        name = f"v{len(self._depths) + 1}"
        self._depths[name] = depth = max((self._depths.get(used, -1) for used in uses), default=-1) + 1
        self.layers += [{} for _ in range(depth + 1 - len(self.layers))]
        self.layers[depth][name] = expression
        if max(len(self._depths) - len(self._readings), len(self.layers[0])) > _MOST_VALUES:
            raise FitError(
                f"The SQL would need over {_MOST_VALUES:,} values for a row. Export JSON, or a smaller model."
            )
        return name

    def read(self, expression: str) -> str:
        """A value of the first step that only the second one uses."""
        self._readings.add(name := self.define(expression))
        return name

    def selections(self) -> Iterator[list[str]]:
        """What each step selects."""
        for depth, layer in enumerate(self.layers):
            carried = [name for name in self.layers[0] if name not in self._readings] if depth == 1 else []
            if depth > 1:
                carried = ["*"]
            yield [*carried, *(f"{expression} AS {name}" for name, expression in layer.items())]
