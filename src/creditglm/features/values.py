"""What an expression can evaluate to, and the checks that functions make of their arguments."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from creditglm.arrays import Floats
from creditglm.data.labels import Factor
from creditglm.errors import FormulaError


@dataclass(frozen=True)
class Basis:
    """Several numeric columns that come from one, as a spline's do; one line each."""

    columns: Floats


# An array of floats or of booleans, a Factor, a Basis, a constant, or a list of constants.
Value = Any
Learned = dict[str, Any]  # what a function learned from the training rows, as JSON


def numbers(value: Value) -> Floats:
    if isinstance(value, Factor):
        raise FormulaError("This needs numbers, but gets categories. Compare them with == or %in%.")
    if isinstance(value, Basis | str | list):
        raise FormulaError("This needs one number for each row.")
    return np.asarray(value, dtype=np.float64)


def column_of_numbers(value: Value) -> Floats:
    column = numbers(value)
    if column.ndim == 0:
        raise FormulaError("This needs a column, but gets a constant.")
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
