"""Interpret the different periods and states that a payment history has."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from creditglm.arrays import Floats, Integers, Mask
from creditglm.data.labels import BLANK, in_level_order, rows_labelled, to_factor
from creditglm.data.outcomes.history_rows import Coded, HistoryRows
from creditglm.data.outcomes.months import NEVER, months_of
from creditglm.data.tables.reading import Reader
from creditglm.data.tables.table import Table
from creditglm.data.tables.typed import Ambiguity
from creditglm.errors import DataError
from creditglm.study.data import AtLeast, Target
from creditglm.study.options import ColumnType, Kind

# The code of a loan's state in one period. The arrears buckets short of default follow these.
NO_ROW, NOT_KNOWN, DEFAULT, FIRST_BUCKET = range(4)
_MOST_BUCKETS = 250
_LARGEST_PERIOD_NUMBER = 9_999  # a larger number is a date, such as 202403
_DAYS_OF_A_BUCKET = 30


@dataclass(frozen=True)
class Periods:
    """What the periods mean. The arrays follow the `Coded.values` of all batches, laid end to end."""

    months: Integers  # NEVER for a value that is no period
    are_dates: bool
    ambiguity: Ambiguity | None


@dataclass(frozen=True)
class States:
    """What the states mean. The arrays follow the `Coded.values` of all batches, laid end to end."""

    codes: Integers
    buckets: list[str]  # the names of the codes from FIRST_BUCKET on
    is_blank: Mask


def read_periods(batches: Sequence[HistoryRows], reader: Reader, period_months: int) -> Periods:
    """Read the periods as quarters if all are, and else as dates or as whole numbers, whichever suits more of them."""
    columns = [batch.periods for batch in batches]
    if (quarters := _ends_of_quarters(_typed(batches, columns, reader, "text").frame["value"])) is not None:
        return Periods(quarters, True, None)
    as_dates = _typed(batches, columns, reader, "date")
    months = months_of(as_dates.frame["value"])
    numbers = _typed(batches, columns, reader, "number").frame["value"].to_numpy()
    is_a_number = (numbers == numbers.round()) & (np.abs(numbers) <= _LARGEST_PERIOD_NUMBER)
    if np.count_nonzero(is_a_number) > np.count_nonzero(months != NEVER):
        return Periods(np.where(is_a_number, numbers * period_months, NEVER).astype(np.int32), False, None)
    return Periods(months, True, as_dates.ambiguities.get("value"))


def read_states(batches: Sequence[HistoryRows], reader: Reader, target: Target) -> States:
    """Sort the states into default and arrears buckets. A state that fits none is NOT_KNOWN."""
    columns = [batch.states for batch in batches]
    labels = _typed(batches, columns, reader, "text").frame["value"]
    is_listed = rows_labelled(labels, target.non_event)
    factor = to_factor(labels)
    names = pd.Series(np.array(factor.levels, dtype=object).take(factor.codes))
    if isinstance(target.event, AtLeast):
        numbers = _typed(batches, columns, reader, "number").frame["value"].to_numpy()
        is_a_number = np.isfinite(numbers) & ~is_listed
        is_default = is_a_number & (numbers >= target.event.at_least)
        is_short_of_default = is_a_number & ~is_default
        order = np.flatnonzero(is_short_of_default)[numbers[is_short_of_default].argsort()]
        names[order] = _arrears_buckets(numbers[order], target.event.at_least)
        buckets = list(dict.fromkeys([*names[order], *in_level_order(names[is_listed])]))
    else:
        is_default = rows_labelled(labels, target.event)
        buckets = in_level_order(names[is_listed if target.non_event else ~is_default & (names != BLANK)])
    if len(buckets) > _MOST_BUCKETS:
        raise DataError(
            f'{batches[0].heading.name}, column "{target.column}": there are over {_MOST_BUCKETS} different states. '
            'If it counts the days past due, define default as in "event: {at_least: 90}".'
        )
    places = pd.Index(buckets, dtype=object).get_indexer(names)
    codes = np.select([is_default, places >= 0], [DEFAULT, FIRST_BUCKET + places], NOT_KNOWN)
    return States(codes.astype(np.uint8), buckets, factor.is_level(BLANK))


def _ends_of_quarters(labels: pd.Series) -> Integers | None:
    """Return the last month of each quarter such as 2024Q1, Q1 2024 or 20241, or None unless all labels are such."""
    texts = labels.astype("str").str.replace(r"(?i)^Q([1-4])\W*(\d{4})$", r"\2Q\1", regex=True)
    parts = texts.str.extract(r"(?i)^((?:19|20)\d\d)(?:\W*Q)?([1-4])$").astype(float)
    if not 0 < parts[0].count() == labels.count():
        return None
    return ((parts[0] - 1970) * 12 + parts[1] * 3 - 1).fillna(NEVER).to_numpy(np.int32)


def _arrears_buckets(arrears: Floats, default: float) -> list[str]:
    """Return the usual buckets of 30 days if the arrears are days, and otherwise one for each whole number."""
    if default < _DAYS_OF_A_BUCKET:
        return [f"{number:.0f}" for number in np.floor(arrears)]
    starts = arrears // _DAYS_OF_A_BUCKET * _DAYS_OF_A_BUCKET
    return [
        f"{max(start, 1):.0f} to {min(start + _DAYS_OF_A_BUCKET, default) - 1:.0f}" if days > 0 else "0"
        for days, start in zip(arrears, starts, strict=True)
    ]


def _typed(batches: Sequence[HistoryRows], columns: Sequence[Coded], reader: Reader, kind: Kind) -> Table:
    """Return the values of all batches as one column, read as any other table's would be."""
    raws = [
        replace(batch.heading, cells=pa.table({"value": column.values}), lines=np.arange(len(column.values)))
        for batch, column in zip(batches, columns, strict=True)
    ]
    return Reader(reader.folder, reader.reading, {"value": ColumnType(kind=kind)}).typed_together(raws)
