"""How expressions use their columns, as far as their text tells."""

from collections.abc import Iterable, Iterator

from creditglm.data.labels import label_of
from creditglm.features.functions import function_of, keyword_name
from creditglm.formula.tree import Call, Constant, Name, Node, columns_of


def filled_names(node: Node) -> Iterator[Name]:
    """The columns whose blanks this expression sees only as the median that fills them."""
    if isinstance(node, Name):
        yield node
    elif isinstance(node, Call):
        for child in node.children[1:] if sees_blanks(node) else node.children:
            yield from filled_names(child)


def sees_blanks(call: Call) -> bool:
    """Whether its first argument comes with its blanks unfilled."""
    function = function_of(call)
    return function.follows_blanks or (function.sees_blanks and isinstance(call.arguments[0], Name))


def only_tested_for_blanks(variables: Iterable[Node]) -> list[str]:
    """The columns that stand in is.na() and nowhere else. R drops no row for a blank in one of them."""
    variables = list(variables)
    elsewhere = {column for variable in variables for column in _columns_outside(variable, {"is.na"})}
    return [column for column in columns_of(variables) if column not in elsewhere]


def always_capped(variables: Iterable[Node]) -> list[str]:
    """The columns that are used only through a cap, a comparison or bins, all of which can take an Inf."""
    variables, caps = list(variables), {"pmin", "pmax", "cut", "woe", "is.na", "<", "<=", ">", ">=", "==", "!="}
    elsewhere = {column for variable in variables for column in _columns_outside(variable, caps)}
    return [column for column in columns_of(variables) if column not in elsewhere]


def needing_finite_values(variable: Node) -> Iterator[Node]:
    """The inner parts of a variable in which an Inf is a fault."""
    for node in variable.walk():
        if isinstance(node, Call) and not function_of(node).takes_infinity:
            yield from node.children


def special_arguments(variables: Iterable[Node]) -> Iterator[tuple[str, Node]]:
    """Each column that a woe() gives special codes, with the expression that lists them."""
    for node in (node for variable in variables for node in variable.walk()):
        if isinstance(node, Call) and node.function == "woe":
            listed = [value for key, value in node.keywords if keyword_name(key) == "special" and not value.columns()]
            yield from ((column, value) for column in node.arguments[0].columns() for value in listed)


def constant_labels(variables: Iterable[Node]) -> set[str]:
    """Every constant, as a label: the levels that a formula may be naming."""
    return {label_of(node.value) for variable in variables for node in variable.walk() if isinstance(node, Constant)}


def _columns_outside(node: Node, functions: set[str]) -> Iterator[str]:
    if isinstance(node, Name):
        yield node.column
    elif isinstance(node, Call) and node.function not in functions:
        for child in node.children:
            yield from _columns_outside(child, functions)
