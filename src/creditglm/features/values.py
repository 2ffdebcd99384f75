"""What an expression can evaluate to, and the checks that functions make of their arguments."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from creditglm.arrays import Floats
from creditglm.data.labels import BLANK, Factor, label_of, match_levels
from creditglm.errors import FormulaError, suggestion


@dataclass(frozen=True)
class Basis:
    """Several numeric columns that come from one, as a spline's do; one line each."""

    columns: Floats


@dataclass(frozen=True)
class Hats:
    """Many columns of which a row fills few: in each slot one, with a weight or else with 1."""

    width: int
    slots: list[tuple[Any, Any]]


# An array of floats or of booleans, a Factor, a Basis, Hats, a constant, or a list of constants.
Value = Any


def as_factor(value: Value) -> Factor | None:
    """R treats a comparison as a factor with the levels FALSE and TRUE."""
    if isinstance(value, np.ndarray) and value.dtype == bool:
        return Factor(value.view(np.int8), ("FALSE", "TRUE"))
    return value if isinstance(value, Factor) else None


def is_logical(value: Value) -> bool:
    if isinstance(value, Factor):
        return bool({"FALSE", "TRUE"} >= set(value.levels) - {BLANK} > set())
    return isinstance(value, bool) or (isinstance(value, np.ndarray) and value.dtype == bool)


def known_level(x: Factor, wanted: Value) -> str:
    if not isinstance(wanted, str | float | bool):
        raise FormulaError('Categories can be compared only with a level, as in grade == "A".')
    [level] = match_levels([label := label_of(wanted)], x.levels)
    if level is None:
        cause = f'No training row has the level "{label}", or so few have it that it is pooled.'
        raise FormulaError(f"{cause} {suggestion(label, x.levels)}")
    return level


def numbers(value: Value) -> Floats:
    if isinstance(value, Factor) and is_logical(value):
        if BLANK in value.levels:
            raise FormulaError("This column of TRUE and FALSE has blanks. Write x == TRUE, or set missing to drop.")
        return value.is_level("TRUE").astype(np.float64)
    if isinstance(value, Factor):
        raise FormulaError("This needs numbers, but gets categories. Compare them with == or %in%.")
    if isinstance(value, Basis | Hats | str | list):
        raise FormulaError("This needs one number for each row.")
    return np.asarray(value, dtype=np.float64)


def column_of_numbers(value: Value) -> Floats:
    column = numbers(value)
    if column.ndim == 0:
        raise FormulaError("This needs a column, but gets a constant. Name a column.")
    return column


def whole_number(value: Value, name: str, least: int, most: int) -> int:
    if not isinstance(value, float | int) or value not in range(least, most + 1):
        raise FormulaError(f"{name} must be a whole number from {least} to {most}.")
    return int(value)


def number_list(value: Value, name: str) -> list[float]:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, float | int) and item == item for item in items):
        raise FormulaError(f"{name} must be numbers, as in c(25, 40).")
    return [float(item) for item in items]


def truth(value: Value, name: str) -> bool:
    if not isinstance(value, bool):
        raise FormulaError(f"{name} must be TRUE or FALSE.")
    return value
