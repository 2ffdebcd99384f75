"""How expressions use their columns, as far as their text tells."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from creditglm.data.labels import label_of
from creditglm.features.functions import function_of, keyword_name
from creditglm.formula.tree import Call, Constant, Name, Node, columns_of


def filled_names(node: Node) -> Iterator[Name]:
    """The columns whose blanks this expression sees only as the median that fills them."""
    return _names_outside(node, unfilled_arguments)


def unfilled_arguments(call: Call) -> tuple[Node, ...]:
    """Those that come with their blanks unfilled."""
    function = function_of(call)
    if function.follows_blanks or (function.sees_blanks and isinstance(call.arguments[0], Name)):
        return call.arguments[: getattr(function, "applied_arguments", 1)]
    return ()


def only_tested_for_blanks(variables: Sequence[Node]) -> list[str]:
    """The columns that stand in is.na() and nowhere else. R drops no row for a blank in one of them."""
    return _only_inside(variables, {"is.na"})


def always_capped(variables: Sequence[Node]) -> list[str]:
    """The columns that are used only through a cap, a comparison or bins, all of which can take an Inf."""
    return _only_inside(variables, {"pmin", "pmax", "cut", "woe", "s", "is.na", "<", "<=", ">", ">=", "==", "!="})


def keyword_arguments(variables: Iterable[Node], keyword: str) -> Iterator[tuple[str, Node]]:
    """Each column for which a woe() or an s() lists constants under this keyword, with the list."""
    for node in (node for variable in variables for node in variable.walk()):
        if isinstance(node, Call) and node.function in ("woe", "s"):
            listed = [value for key, value in node.keywords if keyword_name(key) == keyword and _is_a_list(value)]
            yield from ((column, value) for column in node.arguments[0].columns() for value in listed)


def constant_labels(variables: Iterable[Node]) -> set[str]:
    """Every constant, as a label: the levels that a formula may be naming."""
    return {label_of(node.value) for variable in variables for node in variable.walk() if isinstance(node, Constant)}


def _is_a_list(node: Node) -> bool:
    return not node.columns() and all(
        part.function in ("c", "list", ":", "-", "+", "(") for part in node.walk() if isinstance(part, Call)
    )


def _only_inside(variables: Sequence[Node], functions: set[str]) -> list[str]:
    def shielded(call: Call) -> tuple[Node, ...]:
        return (unfilled_arguments(call) or call.arguments[:1]) if call.function in functions else ()

    outside = (name for one in variables for name in _names_outside(one, shielded))
    elsewhere = {name.column for name in outside}
    return [column for column in columns_of(variables) if column not in elsewhere]


def _names_outside(node: Node, shielded: Callable[[Call], tuple[Node, ...]]) -> Iterator[Name]:
    """Those in none of a call's first arguments that are `shielded`, nor behind a test as in ifelse(is.na(x), 0, x)."""
    if isinstance(node, Name):
        yield node
    elif isinstance(node, Call):
        for child in node.children[len(shielded(node)) :]:
            known_to_be_filled = _tested_before(node, child)
            yield from (name for name in _names_outside(child, shielded) if name.column not in known_to_be_filled)


def _tested_before(call: Call, branch: Node) -> list[str]:
    """The columns that have a value in every row that takes this branch of an ifelse."""
    if call.function != "ifelse":
        return []
    test, yes, no = call.arguments
    if isinstance(test, Call) and test.function == "!":
        test, no = test.arguments[0], yes
    return test.columns() if branch is no and isinstance(test, Call) and test.function == "is.na" else []
