"""Cumulative default by months on book for each vintage, and the roll rates of a payment history."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from creditglm.arrays import Floats, Mask
from creditglm.data.outcomes.rule import Timeline
from creditglm.data.outcomes.timelines import MATERIAL_SHARE, Timelines
from creditglm.data.roles import SMALLEST_GROUP
from creditglm.errors import counted

MONTHS_OF_A_VINTAGE = {"month": 1, "quarter": 3, "year": 12}
_MOST_VINTAGES = 24  # more lines cannot be told apart in a chart
_NO_DEFAULT = -1


@dataclass(frozen=True)
class Vintages:
    """The loans of a book, counted by the month in which they were made and by their age when they defaulted."""

    counts: pd.DataFrame  # with the columns started, age_at_default, rows and loans; loans are weighted
    known_until: int
    window_months: int
    period_months: int | None  # None if the months are those of the calendar
    moves: pd.DataFrame | None  # those of the history, if there is one
    step: int  # the months from one period of the history to the next

    @classmethod
    def of(cls, timelines: Timelines, parts: Iterable[tuple[Timeline, Mask, Floats | None]]) -> Self:
        """Count the loans. Each part is a timeline, a mask that picks one row for each loan, and the rows' weights."""
        counts = pd.concat(_counts(*part, timelines.known_until) for part in parts)
        history, keys = timelines.history, timelines.target.history
        return cls(
            counts=counts.groupby(["started", "age_at_default"], as_index=False).sum(),
            known_until=timelines.known_until,
            window_months=timelines.window.months,
            period_months=keys.period_months if keys and not timelines.are_dates else None,
            moves=history.moves if history else None,
            step=history.step if history else 1,
        )

    def table(self, by: str | None = None) -> pd.DataFrame:
        """Return a row for each vintage and each age that all of its loans have reached.

        `by` is "month", "quarter" or "year". By default it is the finest that gives at most 24 vintages.
        """
        started = self.counts["started"]
        fitting = (size for size in MONTHS_OF_A_VINTAGE.values() if (started // size).nunique() <= _MOST_VINTAGES)
        size = MONTHS_OF_A_VINTAGE[by] if by else next(fitting, 12)
        lines = []
        for number, own in self.counts.groupby(started // size):
            if own["rows"].sum() >= SMALLEST_GROUP:
                ages, loans = range(self.known_until - own["started"].max() + 1), own["loans"].sum()
                defaults = own.groupby("age_at_default")["loans"].sum().reindex(ages, fill_value=0).cumsum()
                name = self._name(number * size, size)
                lines += [(name, age, loans, count, count / loans) for age, count in defaults.items()]
        columns = ["vintage", "months_on_book", "loans", "defaults", "cumulative_default_rate"]
        return pd.DataFrame(lines, columns=columns).set_index("vintage")

    def roll_rates(self) -> pd.DataFrame | None:
        """Return the share of the loans in each arrears bucket that are in each bucket a period later."""
        if self.moves is None:
            return None
        totals = self.moves.sum(axis="columns")
        rare = totals.index[totals < SMALLEST_GROUP]
        rates = self.moves.div(totals, axis="index").drop(index=rare, columns=rare)
        rates.insert(0, "loan_periods", totals, allow_duplicates=True)
        return rates.rename_axis("from")

    @cached_property
    def book_curve(self) -> pd.Series:
        """The cumulative default rate of the whole book, by months on book.

        Each month adds the defaults at that age over the loans that are old enough to show them, as a chain ladder
        does. The curve stops where under a twentieth of the loans are old enough.
        """
        loans = self.counts["loans"]
        by_age_now = loans.groupby(self.known_until - self.counts["started"]).sum()
        ages = range(int(by_age_now.index.max()) + 1 if len(loans) else 0)
        old_enough = by_age_now.reindex(ages, fill_value=0)[::-1].cumsum()[::-1]
        defaults = loans.groupby(self.counts["age_at_default"]).sum().reindex(ages, fill_value=0)
        return (defaults / old_enough).cumsum()[old_enough >= MATERIAL_SHARE * loans.sum()]

    @property
    def share_caught(self) -> float | None:
        """The share of the eventual defaults that fall within the window, or None if the data cannot tell."""
        curve = self.book_curve
        if len(curve) <= self.window_months + 1 or not curve.iloc[-1]:
            return None
        return float(curve[self.window_months] / curve.iloc[-1])

    def what_the_window_catches(self) -> str:
        """Return, in sentences, what share of the eventual defaults falls within the window."""
        curve, months = self.book_curve, self.window_months
        if self.share_caught is None:
            return (
                f"Too few loans have been followed beyond {counted(months, 'month')} to say what share of the "
                "eventual defaults the window catches."
            )
        longest = len(curve) - 1
        is_still_rising = curve.iloc[-1] - curve.get(longest - 12, 0) > MATERIAL_SHARE * curve.iloc[-1]
        return (
            f"The {months}-month window catches {'at most ' if is_still_rising else ''}{self.share_caught:.0%} of the "
            f"eventual defaults. With young loans counted as far as they have run, {curve[months]:.1%} of the loans "
            f"default within {counted(months, 'month')} and {curve.iloc[-1]:.1%} within {longest} months. "
            + (
                "Loans were still defaulting at that age, and few are older."
                if is_still_rising
                else "Few loans are older."
            )
        )

    def _name(self, first_month: int, size: int) -> str:
        if self.period_months:
            first, last = -(-first_month // self.period_months), (first_month + size - 1) // self.period_months
            last = min(last, self.known_until // self.period_months)
            return f"period {first}" if first == last else f"periods {first} to {last}"
        year, month = 1970 + first_month // 12, first_month % 12
        return {1: f"{year}-{month + 1:02d}", 3: f"{year} Q{month // 3 + 1}", 12: str(year)}[size]


def _counts(timeline: Timeline, is_a_loan: Mask, weights: Floats | None, known_until: int) -> pd.DataFrame:
    rows = is_a_loan & (timeline.started <= known_until)
    started, defaulted = timeline.started[rows], timeline.defaulted[rows]
    ages = np.where(defaulted <= known_until, defaulted - started, _NO_DEFAULT)
    loans = pd.DataFrame({"started": started, "age_at_default": ages, "rows": 1})
    loans["loans"] = 1 if weights is None else weights[rows]
    return loans.groupby(["started", "age_at_default"], as_index=False).sum()
