"""The timeline of a table that has one row for each loan, with a status and the day on which the loan ended."""

from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from creditglm.arrays import Mask
from creditglm.data.labels import BLANK, in_level_order, rows_labelled, to_factor
from creditglm.data.naming import sounds_defaulted
from creditglm.data.outcomes.months import NEVER, last_whole_month, latest_month, months_of
from creditglm.data.outcomes.rule import Timeline, Verdict
from creditglm.data.tables.table import Table
from creditglm.parts import Parts
from creditglm.study.data import Target

_DOING = "Reading the loans' dates"


class EndingColumns(NamedTuple):
    """The table's headers for the day of the loan, the status, and the day on which the loan ended."""

    date: str
    status: str
    ended_on: str


def with_label_of_repayment(parts: Parts[Table], columns: EndingColumns, target: Target) -> Target:
    """Return the target with its status for repaid loans. By default that is the commonest among ended, good loans."""
    if target.non_event:
        return target
    rows_by_label = parts.total(partial(_labels_of_repayment, columns, target), _DOING)
    commonest = sorted(in_level_order(rows_by_label), key=lambda label: -rows_by_label[label])[:1]
    return target.model_copy(update={"non_event": tuple(commonest)})


def timeline_of_endings(columns: EndingColumns, target: Target, table: Table) -> Timeline:
    """Return the timeline of one part of a table."""
    status, started = table.frame[columns.status], months_of(table.frame[columns.date])
    is_default, is_open = rows_labelled(status, target.event_labels), rows_labelled(status, target.open)
    ended = np.where(is_open, NEVER, months_of(table.frame[columns.ended_on]))
    unreadable = table.strays[columns.ended_on].index if columns.ended_on in table.strays else []
    is_unreadable = table.frame.index.isin(unreadable) & ~is_open
    if target.ended_on_is == "last_payment":
        ended = np.where(is_default & (ended == NEVER), started, ended)
    is_unlisted = ~(is_default | is_open | rows_labelled(status, target.non_event))
    # Any other label without an end is an open loan's, unless it says that the loan has defaulted.
    like_a_default = tuple(filter(sounds_defaulted, to_factor(status).levels))
    unusable = {
        Verdict.EXCLUDED: rows_labelled(status, target.exclude),
        Verdict.NO_DATE: started == NEVER,
        Verdict.NO_STATUS: is_unlisted & rows_labelled(status, (BLANK,)),
        Verdict.UNKNOWN_STATUS: is_unlisted & ((ended != NEVER) | rows_labelled(status, like_a_default)),
        Verdict.UNREADABLE_END: is_unreadable,
        Verdict.UNDATED_DEFAULT: is_default & (ended == NEVER),
        Verdict.ENDS_BEFORE_IT_STARTS: ended < started,
    }
    return Timeline(started, started, np.where(is_default, ended, NEVER), ended, unusable)


def month_of_the_extract(parts: Parts[Table], columns: EndingColumns, target: Target) -> int:
    """Return the last complete month that the table's dates cover, for a study that gives no `as_of`."""
    starts, defaults, repayments, open_loans = parts.total(partial(_rows_by_day, columns, target), _DOING)
    # If no loan is open, the ends of the good loans may be planned ones, which lie in the future.
    ends = Counter(defaults) + Counter(repayments if open_loans else {})
    by_day = pd.Series(Counter(starts) + ends, dtype=np.int64)
    months = months_of(pd.Series(pd.to_datetime(by_day.index)))
    by_day, months = by_day[months != NEVER], months[months != NEVER]
    if by_day.empty:
        return -NEVER
    latest = latest_month(by_day.groupby(months).sum().to_dict())
    name_whole_months = all(day.day == 1 for day in ends or starts)  # as "Mar-2024" does
    return latest if name_whole_months else min(latest, last_whole_month(by_day.index.max()))


def _is_repaid(columns: EndingColumns, target: Target, table: Table) -> Mask:
    others = (*target.event_labels, *target.open, *target.exclude, BLANK)
    return ~rows_labelled(table.frame[columns.status], others) & (months_of(table.frame[columns.ended_on]) != NEVER)


def _labels_of_repayment(columns: EndingColumns, target: Target, table: Table) -> dict[str, int]:
    return to_factor(table.frame[columns.status][_is_repaid(columns, target, table)]).rows_by_level()


def _rows_by_day(columns: EndingColumns, target: Target, table: Table) -> tuple[dict, dict, dict, int]:
    """Return how many loans were made, defaulted and were repaid on each day, and how many are open."""
    ends, is_repaid = table.frame[columns.ended_on], _is_repaid(columns, target, table)
    is_default = rows_labelled(table.frame[columns.status], target.event_labels)
    starts, defaults, repayments = (
        days.value_counts().to_dict() for days in (table.frame[columns.date], ends[is_default], ends[is_repaid])
    )
    return starts, defaults, repayments, int(np.count_nonzero(~is_default & ~is_repaid))
