"""What a column's values show about its part. Its name is at most a hint."""

from collections import defaultdict

import numpy as np
import pandas as pd

from creditglm.arrays import Mask
from creditglm.data.labels import BLANK, folded, holds_numbers, to_factor
from creditglm.data.naming import mentions, words
from creditglm.metrics.screening import strength_alone

_LEAST_ROWS = 100
_LEAKING_AUC_OF_A_RATIO = 0.95  # stricter than for one column, since the leak may be in the other of the two
MOST_CODES, MOST_LEVELS = 12, 200  # of a column of numbers that are labels, and of any category
_DATE_WORDS = (
    r"dates?|\w*dt|\w{3,}(?<!candi)(?<!man)(?<!up)date|datetime|timestamp|datum|\w+datum|fecha|dob|yyyymm(dd)?"
)
_TIME_WORDS = r"d|day|month|year|yr|time|period|vintage|cohort|on|at|opened|closed|issued|created|start|end|jahr|a[nñ]o"
_SPANS = r"since|(year|month|paid) to date|days|months|years|age|amount|amnt|income|salary|balance|per"
_MOST_DAYS_OF_A_SPAN = 100  # a column that is named like a date and starts lower is a day of the month, or a count
_SPELT_OUT = (
    r"(19|20)\d\d(0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?)?|(0?[1-9]|[12]\d|3[01])[0-3]\d(19|20)\d\d"
)
_PROTECTED_LABELS = ({"m", "f"}, {"male", "female"}, {"man", "woman"}, {"white", "black"})
_TITLES = ({"mr", "mrs"}, {"mr", "ms"}, {"herr", "frau"}, {"sr", "sra"}, {"m", "mme"})
_FAMILY_STATUS = r"(un)?married|divorced|separated|widow(ed|er)?|verheiratet|geschieden|casad[oa]|mari[eé]e?"


def is_a_serial_number(column: pd.Series) -> bool:
    """Whole numbers that never repeat, and that are long, or are named as such numbers are."""
    if len(column) < _LEAST_ROWS or not holds_numbers(column) or not column.is_unique or (column % 1 != 0).any():
        return False
    is_long = column.min() >= 1e7 and column.max() < 10 * column.min() and (column % 10 == 0).mean() < 0.3
    return bool(is_long or mentions(str(column.name), "id|nr|no|num|number|key|ref"))


def is_a_sampling_weight(column: pd.Series, event: Mask) -> bool:
    """It is positive, and either is named as one and has few values, or is 1 for one outcome and more for the other."""
    if not holds_numbers(column) or not ((column > 0) & np.isfinite(column)).all() or column.nunique() < 2:
        return False
    name = str(column.name)
    if mentions(name, r"weights?|wgt|wt|gewicht\w*|peso|poids|ponderador"):
        return column.nunique() <= 50 or mentions(name, r"sampl\w*|survey|case|design|stichprobe\w*")
    return bool((column.groupby(event).nunique() == 1).all() and column.min() == 1 and column.max() > 2)


def is_named_like_counts(header: str) -> bool:
    """Return whether a column of weights says that it counts loans, as "frequency weight" does."""
    return mentions(header, r"freq\w*|counts?")


def has_protected_labels(column: pd.Series) -> bool:
    labels = (
        {folded(label) for label in to_factor(column).levels if label != BLANK} if column.nunique() <= 12 else set()
    )
    letters, *in_words = _PROTECTED_LABELS
    names_a_family_status = any(mentions(label, _FAMILY_STATUS) for label in labels)
    return (
        names_a_family_status or labels - {"u", "x"} == letters or any(pair <= labels for pair in (*in_words, *_TITLES))
    )


def one_hot_families(frame: pd.DataFrame) -> list[list[str]]:
    """Columns of 0 and 1 whose names begin alike, and of which no row has two."""
    by_opening = defaultdict(list)
    for name, column in frame.items():
        if holds_numbers(column) and column.dropna().isin([0, 1]).all():
            parts = words(str(name)).split()
            for length in range(1, len(parts)):
                by_opening[tuple(parts[:length])].append(str(name))
    return [names for names in by_opening.values() if len(names) > 1 and frame[names].sum(axis=1).max() == 1]


def is_free_text(column: pd.Series) -> bool:
    """Return whether a text column has too many labels for a category, or hardly repeats any where it is filled."""
    distinct = column.nunique()
    return distinct > min(MOST_LEVELS, max(min(len(column) / 10, column.count() / 2), MOST_CODES))


def is_a_date_as_a_number(column: pd.Series) -> bool:
    """Return whether a column of numbers holds calendar dates, which no later applicant will share."""
    values = column[np.isfinite(column) & (column > 0)].drop_duplicates()  # a zero or a -1 stands for no date
    name = str(column.name)
    if len(values) < 2 or mentions(name, _SPANS):
        return False
    if mentions(name, _DATE_WORDS):
        return bool(values.min() > _MOST_DAYS_OF_A_SPAN)
    years = values.between(1900, 2100).all()
    as_text = values.astype("int64").astype(str) if (values % 1 == 0).all() and values.max() < 1e18 else None
    if as_text is None or years:
        return bool(years and mentions(name, _TIME_WORDS))
    is_spelt_out = as_text.str.fullmatch(_SPELT_OUT).all() and (len(values) > MOST_CODES or mentions(name, _TIME_WORDS))
    is_a_timestamp = any(values.between(6e8 * unit, 2.2e9 * unit).all() for unit in (1, 1e3, 1e6, 1e9))
    is_a_serial = (
        values.between(10_000, 55_000).all() and mentions(name, _TIME_WORDS) and values.min() > values.max() / 2
    )
    return bool(is_spelt_out or is_a_timestamp or is_a_serial)


def repays_another_column(name: str, frame: pd.DataFrame, event: Mask) -> bool:
    """It is named like payments, and its ratio to the column that it follows most almost reproduces the target."""
    if not (holds_numbers(frame[name]) and mentions(name, r"pay\w*|paid|repaid|received|pymnt|pagos?|zahlung\w*")):
        return False
    others = frame.select_dtypes("number").drop(columns=name).corrwith(frame[name].where(np.isfinite)).dropna()
    closest = others.nlargest(3).index
    return any(strength_alone(frame[name] / frame[other], event) > _LEAKING_AUC_OF_A_RATIO for other in closest)
