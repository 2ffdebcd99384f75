"""Read a table's column as the model's encoding does. NULL marks a row that cannot be scored."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from creditglm.data.column_rules import enforced_conditions
from creditglm.data.labels import BLANK, TRUTHS, folded, label_of, numbers_of, to_factor, unpadded
from creditglm.errors import FitError
from creditglm.features import causes
from creditglm.features.causes import Cause
from creditglm.features.columns import CategoricalCoding, NumericCoding
from creditglm.features.faults import rows_at_fault
from creditglm.scoring.sql.cells import exact_text, fingerprint, folded_text, number_in
from creditglm.scoring.sql.steps import Steps
from creditglm.scoring.sql.text import LARGEST, NULL, among, case, literal
from creditglm.study.options import ValueRule


@dataclass(frozen=True)
class NumberSql:
    value: str  # with blanks filled
    blank: str  # a condition, true also for a special code
    written: str  # the cell as a number
    checks: list[tuple[str, Cause]]  # where the value is NULL, the first condition that holds says why


def number_sql(name: str, coding: NumericCoding, steps: Steps, may_be_infinite: bool) -> NumberSql:
    written, empty = number_in(name, steps, truths=coding.is_flag)
    screen = coding.screen or ValueRule()
    follows_rule = [f"ABS({written}) {'<=' if may_be_infinite else '<'} {literal(LARGEST)}"]
    for condition in enforced_conditions(screen):
        is_a_set = condition.operator == "IN"
        follows_rule.append(
            among(written, condition.numbers)
            if is_a_set
            else f"{written} {condition.operator} {literal(condition.numbers[0])}"
        )
    usable = " AND ".join(follows_rule)
    blank = f"{written} IS NULL OR NOT ({usable})" if screen.on_fail == "blank" else f"{empty} = 1"
    is_finite, checks = f"ABS({written}) < {literal(LARGEST)}", []
    if follows_rule[1:]:
        checks.append((f"{is_finite} AND NOT ({usable})", causes.breaks_the_rule(name)))
    checks.append((f"{written} IS NULL OR NOT ({follows_rule[0]})", causes.not_finite(name)))
    if seen := coding.range:
        checks.append((f"{written} IS NOT NULL", causes.far_outside(name, str(seen))))
        in_range = f"{written} BETWEEN {literal(seen.lowest_scored)} AND {literal(seen.highest_scored)}"
        usable += f" AND ({in_range} OR {among(written, seen.codes)})" if seen.codes else f" AND {in_range}"

    fill = NULL if coding.fill is None else literal(coding.fill)
    branches = [(blank, fill if coding.takes_blanks else NULL), (usable, written)]
    if screen.special:
        branches.insert(0, (among(written, screen.special), fill))
        blank = f"{among(written, screen.special)} OR {blank}"
    if coding.fill is None:
        checks.insert(0, (blank, causes.blank(name)))
    elif not coding.takes_blanks:
        checks[:0] = [(f"{empty} = 1", causes.never_blank(name)), (blank, causes.counts_as_blank(name))]
    return NumberSql(steps.define(case(branches)), blank, written, checks)


def level_sql(name: str, coding: CategoricalCoding, steps: Steps) -> str:
    """The place of the row's level. The encoding itself says what each spelling stands for."""
    screen = coding.screen or ValueRule()
    if screen.on_fail == "blank" and (screen.min is not None or screen.max is not None):
        raise FitError(f'SQL cannot blank the category "{name}" by min or max. List its values under allowed.')
    known = [*coding.levels, *coding.pooled]
    spellings = list(dict.fromkeys([*known, *map(label_of, [*screen.special, *screen.allowed]), *TRUTHS, BLANK, ""]))
    *codes, otherwise = _codes(name, coding, [*spellings, "\0 a level that no table has"])
    sharing = Counter(map(_key, known))
    exactly, loosely = dict[str, object](), dict[str, object]()
    for spelling, code in zip(spellings, codes, strict=True):
        if sharing[_key(spelling)] > 1:  # such levels differ only as typing would, so they must be typed exactly
            exactly |= {literal(text): code for text in (spelling, _with_a_point(spelling))}
        elif code != otherwise:
            for key in _key_literals(spelling):
                loosely.setdefault(key, code)

    matched = [spelling for spelling, code in zip(spellings, codes, strict=True) if code != otherwise]
    key = folded_text(name, steps, unpads=bool(coding.fingerprints or np.isfinite(numbers_of(matched)).any()))
    if coding.fingerprints:
        key = steps.define(key)
        is_rare = f"{fingerprint(key, steps)} IN ({', '.join(map(str, coding.fingerprints))})"
        otherwise = case([(f"{key} <> '' AND {is_rare}", coding.places[coding.pooled_as])], otherwise)
    level = case(loosely.items(), otherwise, of=key)
    if exactly:
        level = case(exactly.items(), level, of=steps.define(exact_text(name)))
    return steps.define(level)


def _key(label: str) -> str:
    return unpadded(folded(label))


def _with_a_point(label: str) -> str:
    return f"{label}.0" if re.fullmatch(r"-?\d+", label) else label


def _key_literals(label: str) -> list[str]:
    """SQLite lowers ASCII only and no database normalises, so other text is listed in its usual forms."""
    if label.isascii():
        return [literal(_key(label))]
    plain = " ".join(label.split()).removesuffix(".")
    cases = (plain, plain.lower(), plain.upper(), plain.title(), plain.capitalize())
    forms = dict.fromkeys(unicodedata.normalize(form, text) for text in cases for form in ("NFC", "NFD", "NFKC"))
    return [f"LOWER({literal(text)})" for text in dict.fromkeys([plain, *forms])]


def _codes(name: str, coding: CategoricalCoding, labels: list[str]) -> list[object]:
    column = coding.apply(name, to_factor(pd.Series(labels, dtype=object)))
    faulty = rows_at_fault(column.faults, len(labels))
    return [NULL if bad else int(code) for code, bad in zip(column.values.codes, faulty, strict=True)]  # type: ignore[union-attr]
