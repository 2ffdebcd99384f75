"""What a column's values show about its part. Its name is at most a hint."""

from collections import defaultdict

import numpy as np
import pandas as pd

from creditglm.arrays import Mask
from creditglm.data.labels import BLANK, folded, holds_numbers, to_factor
from creditglm.data.naming import mentions, words
from creditglm.metrics.screening import LEAKING_AUC, strength_alone

_LEAST_ROWS = 100
_PROTECTED_LABELS = ({"m", "f"}, {"male", "female"}, {"man", "woman"}, {"married", "single"}, {"white", "black"})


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


def has_protected_labels(column: pd.Series) -> bool:
    labels = (
        {folded(label) for label in to_factor(column).levels if label != BLANK} if column.nunique() <= 12 else set()
    )
    letters, *in_words = _PROTECTED_LABELS
    return labels - {"u", "x"} == letters or any(pair <= labels for pair in in_words)


def one_hot_families(frame: pd.DataFrame) -> list[list[str]]:
    """Columns of 0 and 1 whose names begin alike, and of which no row has two."""
    by_opening = defaultdict(list)
    for name, column in frame.items():
        if holds_numbers(column) and column.dropna().isin([0, 1]).all():
            parts = words(str(name)).split()
            for length in range(1, len(parts)):
                by_opening[tuple(parts[:length])].append(str(name))
    return [names for names in by_opening.values() if len(names) > 1 and frame[names].sum(axis=1).max() == 1]


def arises_only_from_default(column: pd.Series, bad: Mask) -> bool:
    """An amount that is zero for every good loan, and not for many bad ones, as recoveries are."""
    if not holds_numbers(column):
        return False
    is_there = (column.fillna(0) != 0).to_numpy()
    return bool(is_there[bad].sum() >= max(20, bad.sum() / 4) and bad[is_there].mean() > 0.99)


def repays_another_column(name: str, frame: pd.DataFrame, event: Mask) -> bool:
    """It is named like payments, and its ratio to the column that it follows most almost reproduces the target."""
    if not (holds_numbers(frame[name]) and mentions(name, r"pay\w*|paid|repaid|received|pymnt|pagos?|zahlung\w*")):
        return False
    others = frame.select_dtypes("number").drop(columns=name).corrwith(frame[name].where(np.isfinite)).dropna()
    closest = others.nlargest(3).index
    return any(strength_alone(frame[name] / frame[other], event) > LEAKING_AUC for other in closest)
