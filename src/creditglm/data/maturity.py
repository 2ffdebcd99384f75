"""The one rule for whether a loan has run long enough for its outcome to count, in training and in monitoring."""

from collections.abc import Iterable

import pandas as pd

from creditglm.arrays import Mask
from creditglm.study.data import Window


def outcomes_read_on(window: Window, dates: Iterable[pd.Series]) -> pd.Timestamp | None:
    """The study's `as_of`, or else the latest of the loans' dates. Never today, or a rerun would judge other loans."""
    if window.as_of:
        return pd.Timestamp(window.as_of)
    return max(filter(pd.notna, (column.max() for column in dates)), default=None)


def too_young(dates: pd.Series, window: Window, as_of: pd.Timestamp) -> Mask:
    return (dates > as_of - pd.DateOffset(months=window.months)).to_numpy()


def youth_wording(window: Window, as_of: pd.Timestamp) -> str:
    """It follows "5 rows"."""
    return f"were under {window.months} months old on {as_of:%Y-%m-%d}"
