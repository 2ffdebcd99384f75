"""What the SQL of a term is given."""

from collections.abc import Callable
from dataclasses import dataclass

from creditglm.scoring.sql.steps import Steps


@dataclass(frozen=True)
class Argument:
    """The term's first argument."""

    number: str  # with blanks filled; NULL where the row cannot be scored
    written: str | None  # the cell as it stands, special codes and all, if the argument is a column
    or_blank: Callable[[str], str]  # wraps an expression, to give blank rows what the term gives a blank
    steps: Steps  # for values that later ones build on
