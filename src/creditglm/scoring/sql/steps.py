"""A query as a chain of steps, each of which names some values for the later ones."""

import re
from collections.abc import Iterable

from creditglm.errors import FitError

_MOST_VALUES = 1_500  # PostgreSQL takes 1,664 columns in a SELECT
_QUOTED_OR_A_VALUE = re.compile(r"""'[^']*'|"[^"]*"|\b(v\d+)\b""")


class Steps:
    """Each value goes into the first step that comes after all the values it uses. Only the first reads the table."""

    def __init__(self) -> None:
        self._expressions: dict[str, str] = {}
        self._names: dict[str, str] = {}  # by expression
        self._depths: dict[str, int] = {}

    def define(self, expression: str) -> str:
        if expression not in self._names:
            self._names[expression] = name = f"v{len(self._names) + 1}"
            self._expressions[name] = expression
            self._depths[name] = max(map(self._depths.__getitem__, _values_in([expression])), default=-1) + 1
        return self._names[expression]

    def selections(self, results: Iterable[str]) -> list[list[str]]:
        """What each step selects, so that the last has the values in `results`. Nothing else is carried along."""
        needed, steps = _values_in(results), []
        for depth in range(max(map(self._depths.__getitem__, needed), default=0), -1, -1):
            if len(needed) > _MOST_VALUES:
                raise FitError(
                    f"The SQL would need over {_MOST_VALUES:,} values for a row. Export JSON, or a smaller model."
                )
            in_order = sorted(needed, key=lambda name: int(name[1:]))
            carried = [name for name in in_order if self._depths[name] < depth]
            made = {name: self._expressions[name] for name in in_order if self._depths[name] == depth}
            steps.append([*filter(None, [", ".join(carried)]), *(f"{sql} AS {name}" for name, sql in made.items())])
            needed = _values_in(made.values()).union(carried)
        return steps[::-1]


def _values_in(expressions: Iterable[str]) -> set[str]:
    return {name for expression in expressions for name in _QUOTED_OR_A_VALUE.findall(expression) if name}
