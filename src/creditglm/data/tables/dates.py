"""Dates as spreadsheets and people write them. The time of day is dropped."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

_TIME = r"([ T]\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([AaPp][Mm])? ?(Z|UTC|[+-]\d\d:?(\d\d)?)?)$"
_SHAPE = (
    r"\d{4}-\d\d?(-\d\d?)?|\d\d?-\d\d?-(\d\d|\d{4})|(\d\d?-)?[A-Za-z]{3,9}-(\d\d?-)?(\d\d|\d{4})|\d\d?[A-Za-z]{3}\d{4}"
)
_PLAIN_FORMATS = (
    *("%Y-%m-%d", "%Y-%m", "%d%b%Y"),
    *(f"{start}-{year}" for start in ("%d-%b", "%d-%B", "%b-%d", "%B-%d", "%b", "%B") for year in ("%Y", "%y")),
)
_SPREADSHEET_EPOCH = "1899-12-30"
DATE_TYPE = "datetime64[s]"


@dataclass(frozen=True)
class WrittenDates:
    """A column's distinct texts, read with the day first and with the month first."""

    day_first: np.ndarray
    month_first: np.ndarray

    @classmethod
    def of(cls, texts: pd.Series) -> WrittenDates:
        days = texts.str.replace(_TIME, "", regex=True)
        dashed = days.str.replace(r"[/.,\s-]+", "-", regex=True).where(lambda text: text.str.fullmatch(_SHAPE))
        plain = _first_that_fits(dashed, _PLAIN_FORMATS)
        day_first = plain.fillna(_first_that_fits(dashed[plain.isna()], ("%d-%m-%Y", "%d-%m-%y")))
        month_first = plain.fillna(_first_that_fits(dashed[plain.isna()], ("%m-%d-%Y", "%m-%d-%y")))
        month_first = month_first.mask(days.str.contains(".", regex=False), day_first)  # points mean day first
        return cls(day_first.to_numpy(DATE_TYPE), month_first.to_numpy(DATE_TYPE))

    @property
    def readable(self) -> np.ndarray:
        return ~(np.isnat(self.day_first) & np.isnat(self.month_first))

    @property
    def ambiguous(self) -> np.ndarray:
        return ~np.isnat(self.day_first) & ~np.isnat(self.month_first) & (self.day_first != self.month_first)

    def evident_day_first(self) -> bool | None:
        misses, other_misses = np.isnat(self.day_first).sum(), np.isnat(self.month_first).sum()
        return None if misses == other_misses else bool(misses < other_misses)


def dates_from_numbers(numbers: np.ndarray) -> np.ndarray:
    """20240131, 202401, or a spreadsheet's count of days."""
    whole = pd.Series(np.floor(numbers)).where(lambda number: number.between(10_000, 99_999_999))
    serial = pd.to_datetime(whole.where(whole < 80_000), unit="D", origin=_SPREADSHEET_EPOCH)
    digits = whole.where(whole >= 1e7, whole.where(whole >= 1e5) * 100 + 1).astype("Int64").astype("str")
    return serial.fillna(pd.to_datetime(digits, format="%Y%m%d", errors="coerce")).to_numpy(DATE_TYPE)


def _first_that_fits(texts: pd.Series, formats: tuple[str, ...]) -> pd.Series:
    dates = pd.Series(pd.NaT, index=texts.index, dtype=DATE_TYPE)
    for pattern in formats:
        if not len(left := texts[dates.isna()].dropna()):
            break
        dates = dates.fillna(pd.to_datetime(left, format=pattern, errors="coerce").astype(DATE_TYPE))
    return dates
