"""Everything that a formula may call. This list is the whole language."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from creditglm.data.labels import Factor
from creditglm.errors import FormulaError, suggestion
from creditglm.features.terms import bases, factors, woe
from creditglm.features.values import Learned, Value, column_of_numbers, numbers, truth
from creditglm.formula.tree import Call, Node

_DEEPEST = 120


@dataclass(frozen=True)
class Function:
    """With `learn`, the call's arguments go to it, and `apply` gets the first one and what was learned."""

    apply: Callable[..., Value]
    learn: Callable[..., Learned] | None = None
    sees_blanks: bool = False  # a numeric column comes with its blanks unfilled
    follows_blanks: bool = False  # so does an expression, which is blank where one of its columns is
    takes_infinity: bool = False  # for any other function, an infinite argument is a fault
    teach: Callable[..., Learned] | None = None  # after `learn`: also gets the first argument and the defaults

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.learn or self.apply)


def keyword_name(typed: str) -> str:
    return typed.replace(".", "_").lower()


def _unary(operation: Callable[..., Value]) -> Function:
    return Function(lambda x: operation(numbers(x)))


def _binary(operation: Callable[..., Value]) -> Function:
    return Function(lambda x, y: operation(numbers(x), numbers(y)))


def _signed(operation: Callable[..., Value]) -> Function:
    return Function(lambda x, y=None: operation(0.0, numbers(x)) if y is None else operation(numbers(x), numbers(y)))


def _summary(statistic: Callable[..., Value]) -> Function:
    def learn(x: Value, na_rm: Value = False) -> Learned:
        truth(na_rm, "na.rm")  # blanks are filled by now, so it changes nothing
        return {"value": float(statistic(column_of_numbers(x)))}

    return Function(lambda x, value: value, learn)


def _equal(x: Value, y: Value) -> Value:
    if isinstance(y, Factor):
        x, y = y, x
    if isinstance(x, Factor) and not isinstance(y, list):
        return factors.is_among(x, y)
    return numbers(x) == numbers(y)


def _constants(first: Value, *others: Value) -> list[Value]:
    if not all(isinstance(item, str | float | bool) for item in (first, *others)):
        raise FormulaError("c() lists constants, not columns.")
    return [first, *others]


def _log(x: Value, base: Value = None) -> Value:
    return np.log(numbers(x)) if base is None else np.log(numbers(x)) / np.log(numbers(base))


FUNCTIONS: dict[str, Function] = {
    "(": Function(lambda x: x),
    "+": _signed(np.add),
    "-": _signed(np.subtract),
    "*": _binary(np.multiply),
    "/": _binary(lambda x, y: x / (y + 0.0)),  # a negative zero would turn an Inf around
    "^": _binary(np.power),
    "<": _binary(np.less),
    "<=": _binary(np.less_equal),
    ">": _binary(np.greater),
    ">=": _binary(np.greater_equal),
    "==": Function(_equal),
    "!=": Function(lambda x, y: ~_equal(x, y)),
    "%in%": Function(factors.is_among),
    "&": _binary(np.logical_and),
    "|": _binary(np.logical_or),
    "!": _unary(np.logical_not),
    "I": Function(lambda x: x),
    "c": Function(_constants),
    "offset": Function(lambda x: column_of_numbers(x)),
    "abs": _unary(np.abs),
    "exp": _unary(np.exp),
    "sqrt": _unary(np.sqrt),
    "log": Function(_log),
    "log1p": _unary(np.log1p),
    "log2": _unary(np.log2),
    "log10": _unary(np.log10),
    "pmin": Function(lambda x, *others: reduce(np.minimum, map(numbers, others), numbers(x))),
    "pmax": Function(lambda x, *others: reduce(np.maximum, map(numbers, others), numbers(x))),
    "mean": _summary(np.mean),
    "median": _summary(np.median),
    "sd": _summary(lambda x: np.std(x, ddof=1)),
    "scale": Function(bases.scale, bases.learn_scale),
    "poly": Function(bases.poly, bases.learn_poly),
    "bs": Function(bases.bs, bases.learn_bs),
    "ns": Function(bases.ns, bases.learn_ns),
    "is.na": Function(factors.is_blank, sees_blanks=True, follows_blanks=True),
    "woe": Function(woe.woe, woe.learn_woe, sees_blanks=True, follows_blanks=True, teach=woe.teach_woe),
    "cut": Function(factors.cut, factors.learn_cut),
    "relevel": Function(factors.factor, factors.learn_relevel),
    **dict.fromkeys(["factor", "as.factor", "C"], Function(factors.factor, factors.learn_factor, sees_blanks=True)),
}
# As in R, an Inf passes through arithmetic, and a cap, a comparison or a bin can make it a usable value.
_TAKING_INFINITY = "( I + - * / < <= > >= == != abs exp sqrt log log1p log2 log10 pmin pmax is.na woe cut"
FUNCTIONS |= {name: replace(FUNCTIONS[name], takes_infinity=True) for name in _TAKING_INFINITY.split()}


def check_calls(node: Node, depth: int = 0) -> None:
    """Refuse unknown functions and arguments, before any data is read."""
    if not isinstance(node, Call):
        return
    if depth > _DEEPEST:
        raise node.place.error("This expression is too long. Compute it as a column of the table.")
    if node.function == "~":
        raise node.place.error('A formula has only one "~".')
    if node.function != ":":
        keywords = [keyword_name(key) for key, _ in node.keywords]
        signature = function_of(node).signature
        try:
            signature.bind(*node.arguments, **dict.fromkeys(keywords))
            if not node.arguments or len(set(keywords)) < len(keywords):
                raise TypeError
        except TypeError:
            takes = ", ".join(signature.parameters).replace("_", ".").replace("boundary", "Boundary")
            raise node.place.error(f"These arguments do not fit {node.function}({takes}).") from None
    for child in node.children:
        check_calls(child, depth + 1)


def function_of(call: Call) -> Function:
    if call.function not in FUNCTIONS:
        hint = suggestion(call.function, (name for name in FUNCTIONS if name[0].isalpha()))
        raise call.place.error(f'A formula cannot compute "{call.function}". {hint}')
    return FUNCTIONS[call.function]
