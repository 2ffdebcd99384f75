"""The timelines and outcomes of a table's rows, in whichever of the three forms the data comes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from creditglm.arrays import Integers, Mask
from creditglm.data.labels import rows_labelled
from creditglm.data.outcomes import endings
from creditglm.data.outcomes.months import NEVER, last_day_of, last_whole_month, latest_month, months_of
from creditglm.data.outcomes.rule import CAUSES, Timeline, Verdict, verdicts
from creditglm.data.tables.parted import PartedTable
from creditglm.data.tables.table import Table
from creditglm.errors import counted
from creditglm.names import Headers
from creditglm.study.data import Target

if TYPE_CHECKING:
    from creditglm.data.outcomes.history import History

MATERIAL_SHARE = 0.05  # the checks of outcomes pass over what affects a smaller share of the loans or of the defaults
_DOING = "Working out outcomes"


class _JoinedPart(NamedTuple):
    """The rows of one part of a table, matched to their loans in the history."""

    loans: Integers  # each row's loan number, or -1 if the history lacks its loan
    made: Integers  # the month of each row's date, or NEVER
    is_excluded: Mask
    rows: slice  # where the part lies in the whole table


class Timelines:
    """Follows the loans of one table through time.

    `date` and `loan` are the table's headers for the day of the loan and for its id in the history, where it has them.
    """

    def __init__(
        self, table: PartedTable, target: Target, date: str | None, loan: str | None, history: History | None
    ) -> None:
        assert target.window is not None
        self.table, self.target, self.window, self.history = table, target, target.window, history
        self.date, self.loan = date, loan
        headers = Headers(table.first.frame.columns)
        self.status = headers.find(target.column) if target.ended_on or target.is_behavioural else None
        self.ended_on = headers.find(target.ended_on) if target.ended_on else None
        if history is None:
            assert date and self.status and self.ended_on  # noqa: PT018
            self._columns = endings.EndingColumns(date, self.status, self.ended_on)
            self.target = endings.with_label_of_repayment(table.parts, self._columns, target)

    def __iter__(self) -> Iterator[Timeline]:
        """Yield the timeline of each part of the table."""
        if self.history is None:
            return self.table.parts.each(partial(endings.timeline_of_endings, self._columns, self.target), _DOING)
        return (self._timeline_in_history(self.history, part) for part in self._joined_parts)

    @property
    def are_dates(self) -> bool:
        """Whether the months are those of the calendar. If not, they count from the history's own period 0."""
        return self.history is None or self.history.are_dates or self.periods_are_ages

    @cached_property
    def known_until(self) -> int:
        """The last month whose defaults are all in the data."""
        stated = last_whole_month(self.window.as_of) if self.window.as_of and self.are_dates else NEVER
        if self.history is None:
            found = (
                stated
                if self.window.as_of
                else endings.month_of_the_extract(self.table.parts, self._columns, self.target)
            )
        elif self.periods_are_ages:
            ends = pd.concat(pd.Series(one.ended[~one.unusable[Verdict.NO_HISTORY]]) for one in self)
            found = latest_month(ends[ends < NEVER // 2].value_counts().to_dict())
        else:
            found = self.history.latest
        return min(stated, found) - self.window.lag

    @cached_property
    def verdicts(self) -> list[Integers]:
        """The `Verdict` on each row, for each part of the table."""
        return [verdicts(timeline, self.window, self.known_until, self.target.is_behavioural) for timeline in self]

    def cause(self, verdict: Verdict) -> str:
        """Return why rows with this verdict have no outcome, in words that follow "5 rows"."""
        if verdict != Verdict.TOO_YOUNG:
            return CAUSES[verdict]
        if not self.are_dates:
            assert self.target.history is not None
            months = self.target.history.period_months
            until = f"period {self.known_until // months}, with each period taken as {counted(months, 'month')}"
        else:
            until = f"{last_day_of(self.known_until):%Y-%m-%d}" if self.known_until > -NEVER else "any date in the data"
        lag = f", which allows {self.window.lag} months for a default to show" if self.window.lag else ""
        return CAUSES[verdict].format(known_until=until) + lag

    @cached_property
    def periods_are_ages(self) -> bool:
        """Whether the history's periods count each loan's months on book, so that a loan's date places them in time.

        They do if the loans all start at the same number, and the newest loans have not reached the highest number.
        """
        if self.history is None or self.date is None or not self.loans_start_together:
            return False
        loans = np.concatenate([part.loans for part in self._joined_parts])
        made = np.concatenate([part.made for part in self._joined_parts])
        is_usable = (loans >= 0) & (made != NEVER)
        loans, made = loans[is_usable], made[is_usable]
        return bool(len(loans)) and bool(self.history.last[loans[made == made.max()]].max() < self.history.latest)

    @property
    def loans_start_together(self) -> bool:
        """Whether the history's periods are whole numbers, and nearly every loan begins at 0 or 1."""
        if self.history is None or self.history.are_dates:
            return False
        return bool(np.isin(self.history.first, (0, self.history.step)).mean() >= 1 - MATERIAL_SHARE)

    @cached_property
    def loans_only_in_the_history(self) -> int:
        """How many loans of the history the table lacks."""
        assert self.history is not None
        is_in_the_table = np.zeros(self.history.numbers.count + 1, dtype=bool)
        for part in self._joined_parts:
            is_in_the_table[part.loans] = True
        return int(np.count_nonzero(~is_in_the_table[:-1]))

    @cached_property
    def _joined_parts(self) -> list[_JoinedPart]:
        """The table's parts, with each row matched to its loan in the history."""
        assert self.history is not None
        own, found, start = self.history.own_rows, [], 0
        read = partial(_keys_and_months, None if own else self.loan, self.date, self.status, self.target.exclude)
        for keys, made, is_excluded in self.table.parts.each(read, _DOING):
            rows = slice(start, start := start + len(made))
            loans = own.loans[rows] if own else self.history.numbers.find(keys)
            found.append(_JoinedPart(loans, made, is_excluded, rows))
        return found

    def _timeline_in_history(self, history: History, part: _JoinedPart) -> Timeline:
        loans, made, is_excluded, rows = part
        first, last, defaulted = (months.take(loans) for months in (history.first, history.last, history.defaulted))
        own = history.own_rows
        is_dated = self.periods_are_ages or (self.date is not None and history.are_dates and own is None)
        unusable = {
            Verdict.EXCLUDED: is_excluded,
            Verdict.NO_DATE: (made == NEVER) & is_dated,
            Verdict.NO_HISTORY: (loans < 0) | (first == NEVER),
        }
        shift = np.where(made == NEVER, 0, made) if self.periods_are_ages else 0
        first, last, defaulted = first + shift, last + shift, np.where(defaulted == NEVER, NEVER, defaulted + shift)
        started = made if is_dated else first
        if own is not None:
            unusable[Verdict.REPEATED] = own.is_repeated[rows]
            return Timeline(own.months[rows] + shift, first, defaulted, last, unusable)
        unusable[Verdict.ENDS_BEFORE_IT_STARTS] = np.minimum(last, defaulted) < started
        if is_dated and history.are_dates:
            # Only the loans that survived until then are in the history, and they are no fair sample.
            unusable[Verdict.OLDER_THAN_THE_HISTORY] = started + history.step < history.first.min()
        return Timeline(started, started, defaulted, last, unusable)


def with_outcomes(column: str, table: Table, found: Integers) -> Table:
    """Return a part with the column added: 1 for a bad row, 0 for a good one, and blank for a row that is left out."""
    outcomes = pd.Categorical.from_codes(np.where(found <= Verdict.BAD, found, -1), ["0", "1"])
    return replace(table, frame=table.frame.assign(**{column: outcomes}))


def _keys_and_months(
    loan: str | None, date: str | None, status: str | None, excluded: tuple[str, ...], table: Table
) -> tuple[Integers, Integers, np.ndarray]:
    from creditglm.data.outcomes.numbering import keys_of  # it imports Numba, which only a history needs

    frame = table.frame
    keys = keys_of(pa.table({"id": pa.array(frame[loan])})["id"]) if loan else np.empty(0, np.int64)
    made = months_of(frame[date]) if date else np.broadcast_to(np.int32(NEVER), len(frame))
    return (
        keys,
        made,
        rows_labelled(frame[status], excluded) if status and excluded else np.broadcast_to(False, len(frame)),
    )
