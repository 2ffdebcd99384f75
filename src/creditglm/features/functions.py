"""Everything that a formula may call. These two lists are the whole language."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, reduce

import numpy as np

from creditglm.arrays import Floats, Mask
from creditglm.data.labels import BLANK, OTHER, Factor, numbers_of
from creditglm.errors import FormulaError, suggestion
from creditglm.features.terms import categories, choice, polynomial, smooth, splines, summaries, woe
from creditglm.features.terms.base import LearnedTerm
from creditglm.features.values import Value, column_of_numbers, is_logical, known_level, number_list, numbers
from creditglm.formula.terms import variables_in
from creditglm.formula.tree import Call

_LONGEST_SEQUENCE = 10_000

TERMS: dict[str, type[LearnedTerm]] = {
    "mean": summaries.Mean,
    "median": summaries.Median,
    "sd": summaries.StandardDeviation,
    "scale": summaries.Scaled,
    "poly": polynomial.Polynomial,
    "bs": splines.BSpline,
    "ns": splines.NaturalSpline,
    "s": smooth.Smooth,
    "woe": woe.Woe,
    "cut": categories.Intervals,
    "relevel": categories.Relevelled,
    "ifelse": choice.Choice,
    **dict.fromkeys(["factor", "as.factor", "C"], categories.Categories),
}


@dataclass(frozen=True)
class Function:
    """One that learns nothing. Its flags mean what those of a `LearnedTerm` do."""

    apply: Callable[..., Value]
    takes_infinity: bool = True  # as in R, so that a cap, a comparison or a bin further out can make use of it
    sees_blanks: bool = False
    follows_blanks: bool = False


def _unary(operation: Callable[..., Value], takes_infinity: bool = True) -> Function:
    return Function(lambda x: operation(numbers(x)), takes_infinity)


def _binary(operation: Callable[..., Value], takes_infinity: bool = True) -> Function:
    return Function(lambda x, y: operation(numbers(x), numbers(y)), takes_infinity)


def _signed(operation: Callable[..., Value]) -> Function:
    return Function(lambda x, y=None: operation(0.0, numbers(x)) if y is None else operation(numbers(x), numbers(y)))


def _is_blank(x: Value) -> Mask:
    return x.is_level(BLANK) if isinstance(x, Factor) else np.isnan(column_of_numbers(x))


def _is_among(x: Value, choices: Value) -> Mask:
    choices = choices if isinstance(choices, list) else [choices]
    if not isinstance(x, Factor):
        return np.isin(column_of_numbers(x), number_list(choices, "What numbers are compared with"))
    return np.isin(x.codes, [x.levels.index(known_level(x, one)) for one in choices])


def _equal(x: Value, y: Value) -> Value:
    if isinstance(y, Factor):
        x, y = y, x
    if isinstance(x, Factor) and not isinstance(y, list) and not (is_logical(x) and isinstance(y, Factor | np.ndarray)):
        return _is_among(x, y)
    return numbers(x) == numbers(y)


def _constants(first: Value, *others: Value) -> list[Value]:
    items = [one for item in (first, *others) for one in (item if isinstance(item, list) else [item])]
    if not all(isinstance(item, str | float | bool) for item in items):
        raise FormulaError("c() lists constants, not columns. Write numbers or quoted labels in it.")
    return items


def _groups(first: Value, *others: Value) -> list[list[Value]]:
    return [_constants(group) for group in (first, *others)]


def _sequence(first: Value, last: Value) -> list[float]:
    if not (isinstance(first, float) and isinstance(last, float) and abs(last - first) < _LONGEST_SEQUENCE):
        raise FormulaError(f'Here ":" lists up to {_LONGEST_SEQUENCE:,} numbers, as 1:3 does. For a product, use "*".')
    step = 1.0 if last >= first else -1.0
    return [first + step * count for count in range(int(abs(last - first) + 1e-10) + 1)]


def _as_numeric(x: Value) -> Floats:
    """As for R's factors, a level's place. Where R would give the number in a label instead, neither is guessed."""
    if not isinstance(x, Factor) or is_logical(x):
        return numbers(x)
    written, places = numbers_of(x.levels), np.arange(1, len(x.levels) + 1, dtype=np.float64)
    if {BLANK, OTHER} & set(x.levels):
        raise FormulaError(
            "Blank and pooled labels have no place among the levels. Use ifelse() to give each a number."
        )
    if np.isfinite(written).any() and not (written == places).all():
        raise FormulaError(
            "These labels look like numbers, and R would give either their values or their places among the levels. "
            "Read the column as numbers."
        )
    return places.take(x.codes)


def _log(x: Value, base: Value = None) -> Value:
    return np.log(numbers(x)) if base is None else np.log(numbers(x)) / np.log(numbers(base))


FUNCTIONS: dict[str, Function] = {
    **dict.fromkeys(["(", "I"], Function(lambda x: x)),
    "+": _signed(np.add),
    "-": _signed(np.subtract),
    "*": _binary(np.multiply),
    "/": _binary(lambda x, y: x / (y + 0.0)),  # a negative zero would turn an Inf around
    "^": _binary(np.power, takes_infinity=False),
    "<": _binary(np.less),
    "<=": _binary(np.less_equal),
    ">": _binary(np.greater),
    ">=": _binary(np.greater_equal),
    "==": Function(_equal),
    "!=": Function(lambda x, y: ~_equal(x, y)),
    "%in%": Function(_is_among, takes_infinity=False),
    "&": _binary(np.logical_and, takes_infinity=False),
    "|": _binary(np.logical_or, takes_infinity=False),
    "!": _unary(np.logical_not, takes_infinity=False),
    ":": Function(_sequence),
    "c": Function(_constants),
    "list": Function(_groups),
    "offset": Function(lambda x: column_of_numbers(x), takes_infinity=False),
    "abs": _unary(np.abs),
    "exp": _unary(np.exp),
    "sqrt": _unary(np.sqrt),
    "log": Function(_log),
    "log1p": _unary(np.log1p),
    "log2": _unary(np.log2),
    "log10": _unary(np.log10),
    "pmin": Function(lambda x, *others: reduce(np.minimum, map(numbers, others), numbers(x))),
    "pmax": Function(lambda x, *others: reduce(np.maximum, map(numbers, others), numbers(x))),
    "as.numeric": Function(_as_numeric),
    "as.integer": Function(lambda x: np.trunc(_as_numeric(x)) + 0.0, takes_infinity=False),
    "is.na": Function(_is_blank, sees_blanks=True, follows_blanks=True),
}


def function_of(call: Call) -> Function | type[LearnedTerm]:
    if found := FUNCTIONS.get(call.function) or TERMS.get(call.function):
        return found
    hint = suggestion(call.function, (name for name in (*FUNCTIONS, *TERMS) if name[0].isalpha()))
    raise call.place.error(f'A formula cannot compute "{call.function}". {hint}')


def keyword_name(typed: str) -> str:
    return typed.replace(".", "_").lower()


def check_formula(text: str) -> None:
    """Refuse unknown functions and arguments, before any data is read."""
    for node in (node for variable in variables_in(text) for node in variable.walk()):
        if isinstance(node, Call):
            check_call(node)


def check_call(call: Call) -> None:
    signature, keywords = _signature(function_of(call)), [keyword_name(key) for key, _ in call.keywords]
    try:
        signature.bind(*call.arguments, **dict.fromkeys(keywords))
        if not call.arguments or len(set(keywords)) < len(keywords):
            raise TypeError
    except TypeError:
        takes = ", ".join(signature.parameters).replace("_", ".").replace("boundary", "Boundary")
        raise call.place.error(f"These arguments do not fit {call.function}({takes}).") from None


@cache
def _signature(function: Function | type[LearnedTerm]) -> inspect.Signature:
    if isinstance(function, Function):
        return inspect.signature(function.apply)
    _, *in_a_formula = inspect.signature(function.learn).parameters.values()
    return inspect.Signature(in_a_formula)
