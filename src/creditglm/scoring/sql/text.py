"""Pieces of SQL text. Users' text gets in only through `quoted` and `literal`."""

import math
import sys
from collections.abc import Iterable, Sequence

from creditglm.errors import FitError

LARGEST = sys.float_info.max
NULL = "NULL"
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
    return chained(parts, f"{gap}+ ") or literal(0)


def chained(parts: Sequence[str], operator: str) -> str:
    if len(parts) <= _LONGEST_CHAIN:
        return operator.join(parts)
    chains = (parts[start : start + _LONGEST_CHAIN] for start in range(0, len(parts), _LONGEST_CHAIN))
    return chained([f"({chained(chain, operator)})" for chain in chains], operator)


def polynomial(x: str, coefficients: Sequence[float]) -> str:
    """By Horner's rule, with the constant first."""
    text = literal(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        text = f"({text} * {x} + {literal(coefficient)})"
    return text
