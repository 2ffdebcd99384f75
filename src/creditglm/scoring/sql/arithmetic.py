"""Operators and plain functions in SQL: NULL wherever Python gets no finite number, and never an error."""

import math
from collections.abc import Callable

from creditglm.scoring.sql.text import LARGEST, NULL, case, literal

ONE, ZERO = literal(1), literal(0)
# A condition for each kind of value, with one value of that kind. The largest number stands for Inf.
KINDS_OF_NUMBER = [
    (f"= {literal(math.inf)}", math.inf),
    (f"= {literal(-math.inf)}", -math.inf),
    ("= 0", 0.0),
    (f"BETWEEN 1e-300 AND {literal(LARGEST / 2)}", 2.0),
    (f"BETWEEN {literal(-LARGEST / 2)} AND -1e-300", -2.0),
]


def finite(x: str) -> str:
    return case([(f"ABS({x}) < {literal(LARGEST)}", x)])


def truth(condition: str) -> str:
    return case([(condition, 1), (f"NOT ({condition})", 0)])


def exp(x: str) -> str:
    """PostgreSQL raises an error where the others overflow or underflow."""
    return case([(f"{x} < -600", ZERO), (f"{x} < 709.78", f"EXP({x})")])


def _log(x: str, base: str | None = None) -> str:
    if base is None:
        return case([(f"{x} > 0", f"LN({x})")])
    return case([(f"{base} = 0", f"0 * {_log(x)}")], f"{_log(x)} / NULLIF({_log(base)}, 0)")


def _power(x: str, y: str) -> str:
    branches = [
        (f"{x} = 0", case([(f"{y} > 0", ZERO), (f"{y} = 0", ONE)])),
        (f"{x} < 0 AND {y} <> FLOOR({y})", NULL),
        (f"{y} * LN(ABS({x})) < -600", ZERO),
        (f"{y} * LN(ABS({x})) < 709.78", f"POWER({x}, {y})"),
    ]
    return case(branches)


def _comparison(sign: str) -> Callable[..., str]:
    return lambda x, y: truth(f"{x} {sign} {y}")


ARITHMETIC: dict[str, Callable[..., str]] = {
    **dict.fromkeys(["offset", "as.numeric"], lambda x: x),
    "as.integer": lambda x: case([(f"{x} < 0", f"CEIL({x})")], f"FLOOR({x})"),
    **{name: _comparison(name) for name in ("<", "<=", ">", ">=")},
    "==": _comparison("="),
    "!=": _comparison("<>"),
    "+": lambda x, y=ZERO: f"{x} + {y}",
    "-": lambda x, y=None: f"0 - {x}" if y is None else f"{x} - {y}",
    "*": lambda x, y: f"{x} * {y}",
    "/": lambda x, y: f"{x} / NULLIF({y}, 0)",
    "^": _power,
    "&": lambda x, y: f"{truth(f'{x} <> 0')} * {truth(f'{y} <> 0')}",
    "|": lambda x, y: truth(f"ABS({x}) + ABS({y}) > 0"),
    "!": lambda x: truth(f"{x} = 0"),
    "abs": lambda x: f"ABS({x})",
    "exp": exp,
    "sqrt": lambda x: case([(f"{x} >= 0", f"SQRT({x})")]),
    "log": _log,
    "log1p": lambda x: case([(f"ABS({x}) < 1e-5", f"{x} * (1 - {x} / 2)")], _log(f"1 + {x}")),
    "log2": lambda x: f"{_log(x)} / {literal(math.log(2))}",
    "log10": lambda x: f"{_log(x)} / {literal(math.log(10))}",
}
