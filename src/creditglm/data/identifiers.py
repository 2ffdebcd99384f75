"""The columns that `.` leaves out by itself, because they say which row this is or when."""

import re

import numpy as np
import pandas as pd

from creditglm.data.labels import holds_dates, holds_numbers

_ROW_NUMBER_HEADER = re.compile(r"(|X|Unnamed: \d+|index|\.\.\.1|row ?(no|num|number|names?)?|#)", re.IGNORECASE)
_ID_HEADER = re.compile(r"(?i:(^|[\W_])(id|uuid|key|ref|nr|no|number)\.?$|^id[\W_])|[a-z](Id|ID)$")
_LEAST_ROWS_TO_TELL = 30


def not_predictors(frame: pd.DataFrame) -> list[str]:
    return [str(name) for name, column in frame.items() if holds_dates(column) or numbers_the_rows(column)]


def numbers_the_rows(column: pd.Series) -> bool:
    """Whole numbers that differ in every row, and either count up or are headed like an id."""
    if len(column) < 2 or not holds_numbers(column):
        return False
    first = column.iloc[:200].to_numpy(dtype=float, na_value=np.nan)
    if (first != first.round()).any() or len(np.unique(first)) < len(first):
        return False
    counts_up = len(column) >= _LEAST_ROWS_TO_TELL and bool((np.diff(first) == 1).all())
    header = str(column.name)
    headed = header != "x" and (_ROW_NUMBER_HEADER.fullmatch(header) or is_headed_like_an_id(header))
    return bool(counts_up or headed) and (column.is_monotonic_increasing or column.is_unique)


def is_headed_like_an_id(header: str) -> bool:
    return bool(_ID_HEADER.search(header))
