"""The words for why a row cannot be scored, which Python and the SQL export share."""

from typing import NamedTuple

from creditglm.formula.tree import Name, Node

NOT_FINITE, NO_LEVEL = "is not a finite number", "has no level for the value"


class Cause(NamedTuple):
    """The last two fields of a `Fault`."""

    text: str
    shows: str | None = None


TOO_LARGE = Cause("the values are too large to score")


def breaks_the_rule(name: str) -> Cause:
    return Cause(f'"{name}" breaks the rule of the study', name)


def not_finite(name: str) -> Cause:
    return Cause(f'"{name}" {NOT_FINITE}', name)


def blank(name: str) -> Cause:
    return Cause(f'"{name}" is blank')


def never_blank(name: str) -> Cause:
    return Cause(f'"{name}" is blank, as it never was in training')


def counts_as_blank(name: str) -> Cause:
    return Cause(f'"{name}" counts as blank, as it never did in training', name)


def far_outside(name: str, training_range: str) -> Cause:
    return Cause(f'"{name}" is far outside its training range of {training_range}', name)


def unseen_level(name: str) -> Cause:
    return Cause(f'"{name}" has a level unseen in training', name)


def unseen_cell(term: str) -> Cause:
    return Cause(f"{term} takes a level or a combination unseen in training")


def without_a_value(node: Node, lacks: str = NOT_FINITE) -> Cause:
    columns = node.columns()
    subject = f'"{node.column}"' if isinstance(node, Name) else node.wording
    return Cause(f"{subject} {lacks}", columns[0] if len(columns) == 1 else None)
