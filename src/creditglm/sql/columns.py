"""Read a table's column as the model's encoding does. NULL marks a row that cannot be scored."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from creditglm.encoding.columns import CategoricalCoding, NumericCoding, apply_coding
from creditglm.errors import FitError
from creditglm.labels import BLANK, TRUTHS, folded, label_of, numbers_of
from creditglm.sql.text import LARGEST, NULL, case, double, literal, quoted
from creditglm.study.options import Screen


@dataclass(frozen=True)
class NumberSql:
    value: str  # with blanks filled
    blank: str  # a condition
    raw: str  # the cell as a number, if it is not empty


def source(name: str) -> str:
    return f"a.{quoted(name)}"  # SQLite would take an unknown bare name for a string


def number_sql(name: str, coding: NumericCoding) -> NumberSql:
    cell, screen = source(name), coding.screen or Screen(on_fail="warn")
    raw = double(cell)
    empty = f"{cell} IS NULL OR LOWER(CAST({cell} AS TEXT)) IN ('', 'nan')"
    blank = [empty]
    usable = [f"{cell} = {raw}", f"ABS({raw}) <= {literal(LARGEST)}"]  # SQLite casts a word to 0
    if screen.special:
        blank.append(f"({usable[0]} AND {raw} IN ({', '.join(map(literal, screen.special))}))")
    if screen.on_fail != "warn":
        bounds = ((">=", screen.min), ("<=", screen.max))
        usable += [f"{raw} {sign} {literal(bound)}" for sign, bound in bounds if bound is not None]
        if screen.allowed:
            allowed = np.nan_to_num(numbers_of(map(label_of, screen.allowed)), nan=np.inf)
            usable.append(f"{raw} IN ({', '.join(map(literal, allowed))})")
    if screen.on_fail == "blank":
        blank.append(f"NOT ({' AND '.join(usable)})")
    fill = NULL if coding.fill is None else literal(coding.fill)
    return NumberSql(
        case([(" OR ".join(blank), fill), (" AND ".join(usable), raw)]),
        " OR ".join(blank),
        case([(f"NOT ({empty})", raw)]),
    )


def level_sql(name: str, coding: CategoricalCoding) -> str:
    """The place of the row's level. The encoding itself says what each spelling stands for."""
    screen = coding.screen or Screen()
    if screen.on_fail == "blank" and (screen.min is not None or screen.max is not None):
        raise FitError(f'SQL cannot blank the category "{name}" by min or max. List its values under allowed.')
    known = [*coding.levels, *coding.pooled]
    spellings = [*known, *map(label_of, [*screen.special, *screen.allowed]), *TRUTHS, ""]
    spellings += [f"{label}.0" for label in spellings if re.fullmatch(r"-?\d+", label)]
    *codes, otherwise = _codes(name, coding, [*spellings, "\0 a level that no table has"])

    text = f"COALESCE(TRIM(CAST({source(name)} AS TEXT)), '')"
    ignores_case = len(set(map(folded, known))) == len(known)
    branches: dict[str, object] = {}
    for spelling, code in zip(spellings, codes, strict=True):
        if code != otherwise and spelling != BLANK:
            # SQLite lowers ASCII only, so other text is lowered by the database on both sides.
            lowered = literal(spelling.lower()) if spelling.isascii() else f"LOWER({literal(spelling)})"
            branches.setdefault(lowered if ignores_case else literal(spelling), code)
    return case(branches.items(), otherwise, of=f"LOWER({text})" if ignores_case else text)


def _codes(name: str, coding: CategoricalCoding, labels: list[str]) -> list[object]:
    column = apply_coding(coding, name, pd.Series(labels, dtype=object))
    faulty = np.any([np.zeros(len(labels), dtype=bool), *(fault.rows for fault in column.faults)], axis=0)
    return [NULL if bad else int(code) for code, bad in zip(column.values.codes, faulty, strict=True)]  # type: ignore[union-attr]
