"""Finding the columns that say which row this is, and so can predict nothing."""

import re

import numpy as np
import pandas as pd

from creditglm.data.labels import holds_dates, holds_numbers
from creditglm.data.naming import words
from creditglm.errors import DataError

_ROW_NUMBER_HEADER = re.compile(r"(|X|Unnamed: \d+|index|\.\.\.1|row ?(no|num|number|names?)?|#)", re.IGNORECASE)
_ID_HEADER = re.compile(r"(?i:(^|[\W_])(id|uuid|key|ref|nr|no|number)\.?$|^id[\W_])|[a-z](Id|ID)$")
_BORROWER_HEADER = re.compile(
    r"id|(id )?(customer|client|borrower|debtor|obligor)"
    r"|(cust(omer)?|client|borrower|debtor|obligor|applicant|member|person|user|acc(oun)?t|loan|contract|kunden)"
    r" ?(id|no|nr|num|number|nummer|key|ref)"
)
_LEAST_ROWS_TO_TELL = 30


def not_predictors(frame: pd.DataFrame) -> list[str]:
    """What `.` leaves out by itself."""
    return [str(name) for name, column in frame.items() if holds_dates(column) or identifies_rows(column)]


def keys_of(frame: pd.DataFrame) -> list[str]:
    """The columns that could be a study's `id`, those that are headed like one first."""

    def is_a_key(column: pd.Series) -> bool:
        if holds_numbers(column) or holds_dates(column):
            return numbers_the_rows(column) and _is_headed_like_an_id(column)
        has_spaces = column.iloc[:50].astype("str").str.contains(" ").any()
        return bool(column.is_unique and column.notna().all() and not has_spaces)

    keys = [column for _, column in frame.items() if is_a_key(column)]
    return [str(column.name) for column in sorted(keys, key=_is_headed_like_an_id, reverse=True)]


def identifies_rows(column: pd.Series) -> bool:
    """A row number, or an id that may repeat, as a borrower's does."""
    if numbers_the_rows(column):
        return True
    names_a_borrower = _BORROWER_HEADER.fullmatch(words(str(column.name)).strip())
    if not (names_a_borrower or _is_headed_like_an_id(column)):
        return False
    if holds_numbers(column) and (column.astype(float) % 1 > 0).any():
        return False
    return column.nunique() > max(0 if names_a_borrower else len(column) / 10, _LEAST_ROWS_TO_TELL)


def is_a_borrower_id(column: pd.Series) -> bool:
    """Return whether the column is an id that repeats, and that every row has."""
    return not holds_dates(column) and identifies_rows(column) and not column.is_unique and bool(column.notna().all())


def refuse_id(name: str, levels: int, rows: int) -> None:
    """An id would make a model of the borrowers, and put each of them into the coefficients' names."""
    if levels >= _LEAST_ROWS_TO_TELL and levels > rows / 2:
        raise DataError(
            f'"{name}" has {levels:,} levels in {rows:,} rows, so it is probably an id or free text. '
            "Leave it out of the formula, or name it as the study's id."
        )


def numbers_the_rows(column: pd.Series) -> bool:
    """Whole numbers that differ in every row, and either count up or are headed like an id."""
    if len(column) < 2 or not holds_numbers(column):
        return False
    first = column.iloc[:200].to_numpy(dtype=float, na_value=np.nan)
    if (first != first.round()).any() or len(np.unique(first)) < len(first):
        return False
    counts_up = len(column) >= _LEAST_ROWS_TO_TELL and bool((np.diff(first) == 1).all())
    headed = column.name != "x" and (_ROW_NUMBER_HEADER.fullmatch(str(column.name)) or _is_headed_like_an_id(column))
    return bool(counts_up or headed) and (column.is_monotonic_increasing or column.is_unique)


def _is_headed_like_an_id(column: pd.Series) -> bool:
    return bool(_ID_HEADER.search(str(column.name)))
