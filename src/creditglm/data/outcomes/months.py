"""Calendar months as whole numbers, in which 0 is January 1970."""

import datetime
from collections.abc import Mapping

import numpy as np
import pandas as pd

from creditglm.arrays import Integers

NEVER = 2**30  # the month of something that has no date, which is later than any other
_LAST_REAL_YEAR = 2199  # a date such as 9999-12-31 stands for "not yet"
_LEAST_SHARE_OF_A_USUAL_MONTH = 0.05


def months_of(dates: pd.Series) -> Integers:
    """Return the month of each date, or NEVER for a blank or a placeholder."""
    codes, days = pd.factorize(dates)
    months = np.where(days.year <= _LAST_REAL_YEAR, (days.year - 1970) * 12 + days.month - 1, NEVER)
    return np.append(months, NEVER).astype(np.int32).take(codes)


def last_whole_month(day: datetime.date) -> int:
    """Return the latest month that has ended by the close of this day."""
    return (day.year - 1970) * 12 + day.month - 1 - (not pd.Timestamp(day).is_month_end)


def last_day_of(month: int) -> pd.Timestamp:
    """Return the day on which a month ends."""
    return pd.Timestamp(np.datetime64(month + 1, "M") - np.timedelta64(1, "D"))


def latest_month(records_by_month: Mapping[int, int]) -> int:
    """Return the latest month that has more than a few stray records.

    If one mistyped year were taken for the day of the extract, every young loan would seem to have had its window.
    """
    least = _LEAST_SHARE_OF_A_USUAL_MONTH * np.median(list(records_by_month.values()))
    return max(month for month, records in records_by_month.items() if records >= least)
