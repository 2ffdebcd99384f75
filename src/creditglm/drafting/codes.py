"""The one detector of special codes: numbers that are no quantities, as 98 is among counts of late payments.

What it finds is written into the study, where a validator can read and edit it. No term looks for codes by itself.
"""

import re

import numpy as np
import pandas as pd

_MOST_CODES = 9  # at one end; credit bureaus use -1 to -9
_FEWEST_ORDINARY_VALUES = 5
_FEWEST_ROWS = 5  # of a pile
_GAP, _GAP_BELOW_A_SCORE = 3, 0.5  # in widths of the range of the ordinary values
_THIN_TAIL = 0.01  # of the rows
_NINES = r"-?9{2,}[6-9]|-99"  # such as 999, 9997 and -9999


def special_codes(column: pd.Series) -> list[int]:
    """Return the whole numbers at either end of a column that seem to be codes."""
    counts = column[np.isfinite(column)].value_counts().sort_index()
    codes = {*_standing_apart(counts), *_standing_apart(counts[::-1])}
    codes.update(_bureau_codes(counts.drop(list(codes))))
    return sorted(map(int, codes))


def _standing_apart(counts: pd.Series) -> list[float]:
    """Return the last few values, if a wide gap parts them from the rest and they are a pile or look like codes."""
    values = counts.index.to_numpy(dtype=float)
    for apart in range(min(_MOST_CODES, len(values) - 2), 0, -1):
        codes, rows, ordinary = values[-apart:], counts.iloc[-apart:], values[:-apart]
        if (codes != codes.round()).any():
            continue
        gap = abs(codes[0] - ordinary[-1])
        # A score of 0 or 1 means that there is none. Such a digit needs a smaller gap than a large number does.
        are_digits = codes.min() >= 0 and codes.max() < 10 < ordinary.min()
        is_far = gap > (_GAP_BELOW_A_SCORE if are_digits else _GAP) * np.ptp(ordinary)
        is_a_pile = rows.max() >= _FEWEST_ROWS and len(ordinary) >= _FEWEST_ORDINARY_VALUES
        are_nines = all(re.fullmatch(_NINES, f"{code:.0f}") for code in codes)
        looks_like_a_code = all(re.fullmatch(r"-?(\d)\1{2,}|10{6,}", f"{code:.0f}") for code in codes)
        if (is_far and (is_a_pile or looks_like_a_code)) or (are_nines and rows.max() > 1 and gap > 1):
            return codes.tolist()
    return []


def _bureau_codes(counts: pd.Series) -> list[float]:
    """Return the few whole values from -9 to -1 in a column that is otherwise never negative.

    If they count down from -1 and thin out, they are no codes but the tail of an ordinary quantity.
    """
    negative = counts[counts.index < 0]
    values = negative.index.to_numpy(dtype=float)
    are_few = 0 < len(values) <= (len(counts) - len(values)) / 3 and values[0] >= -_MOST_CODES
    if not are_few or (values != values.round()).any() or negative.max() < _FEWEST_ROWS:
        return []
    is_a_tail = 1 < len(values) == -values[0] and negative.is_monotonic_increasing
    return [] if is_a_tail and negative.iloc[0] < _THIN_TAIL * counts.sum() else values.tolist()
