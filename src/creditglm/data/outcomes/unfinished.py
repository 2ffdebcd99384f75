"""Find signs that an unfinished book is passing for a finished one. Each fails the gate `outcomes`."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from creditglm.data.labels import rows_labelled, to_factor
from creditglm.data.naming import sounds_like_months_on_book, sounds_like_the_day_of_the_loan, sounds_open
from creditglm.data.outcomes.months import NEVER, last_day_of, last_whole_month, latest_month
from creditglm.data.outcomes.rule import Timeline, Verdict
from creditglm.data.outcomes.timelines import MATERIAL_SHARE, Timelines
from creditglm.data.tables.parted import PartedTable
from creditglm.data.tables.table import Table
from creditglm.data.target import Outcome
from creditglm.errors import listing
from creditglm.study.data import AtLeast, Target

_BEYOND_CHANCE = 3.5  # standard errors
# A flag of default so far gives the newest loans a far lower rate than the oldest, and one that is still falling.
_MOST_OF_THE_OLDEST_RATE, _MOST_OF_THE_RECENT_RATE = 2 / 3, 0.85
_GIVE_THE_ENDS = "Give the day on which each loan ended as target.ended_on, or give target.history."
_NO_DAY = pd.Timestamp(0)


class Bias(NamedTuple):
    """What is wrong with the outcomes, and its cure."""

    problem: str
    cure: str


def biases_of_labels(
    table: PartedTable, target: Target, outcome: Outcome, date: str | None, latest_day: pd.Timestamp | None
) -> Iterator[Bias]:
    """Look at a column that is read as it stands. Loans made after `latest_day` are left out, and do not count here."""
    dates = (name for name, kind in table.first.types.items() if kind.kind == "date")
    date = date or next(filter(sounds_like_the_day_of_the_loan, dates), None)
    if date is None and not target.exclude and len(outcome.event) == len(outcome.non_event) == 1:
        return
    counts = _rows_by_day_and_label(table, outcome.column, date)[:latest_day]
    yield from _open_loans_left_out(counts, target, _GIVE_THE_ENDS)

    bad, good = (outcome.event, outcome.non_event)[:: outcome.toward_default]
    counts = counts[_among(counts, (*bad, *good))]
    goods = _among(counts, good)
    still_open = [one for one in goods if sounds_open(one) and (date is None or _rises_with_time(counts, one))]
    if len(goods) > 1 and (share := _share(counts, still_open)) > MATERIAL_SHARE:
        problem = f"{share:.0%} of the loans are still open ({_quoted(still_open)}) and count as good"
        yield Bias(f"{problem}, though they may yet default.", _GIVE_THE_ENDS)
    elif date is not None:
        yield from _young_loans_counted_as_good(counts, _among(counts, bad))


def biases_of_timelines(timelines: Timelines) -> Iterator[Bias]:
    """Look at outcomes that are worked out from dates or a history."""
    if timelines.history is not None:
        yield from _biases_of_a_history(timelines)
        return
    assert timelines.status is not None
    if timelines.target.exclude:
        counts = _rows_by_day_and_label(timelines.table, timelines.status, timelines.date)
        counts = counts[: last_day_of(timelines.known_until - timelines.window.months)]
        if found := list(_open_loans_left_out(counts, timelines.target, "List them under target.open, not exclude.")):
            yield from found
            return
    yield from _only_finished_loans(timelines)
    yield from _extract_dated_too_late(timelines)


def _open_loans_left_out(counts: pd.DataFrame, target: Target, cure: str) -> Iterator[Bias]:
    excluded = _among(counts, target.exclude)
    has_outcomes = counts.drop(columns=excluded).any(axis="columns")
    if not has_outcomes.any():
        return
    # Outcomes may be blank for all loans made after some day. That biases nothing, so those loans are not counted.
    counts = counts[: has_outcomes[has_outcomes].index.max()]
    still_open = [label for label in excluded if sounds_open(label) or _rises_with_time(counts, label)]
    others = [label for label in excluded if label not in still_open]
    if (share := _share(counts.drop(columns=others), still_open)) > MATERIAL_SHARE:
        problem = f"{share:.0%} of the loans are left out as {_quoted(still_open)}, and seem to be still open."
        yield Bias(f"{problem} Those that have ended hold too many defaults.", cure)


def _young_loans_counted_as_good(counts: pd.DataFrame, bad: list[str]) -> Iterator[Bias]:
    oldest, recent, newest = (_between(counts, *shares) for shares in ((0, 0.5), (0.6, 0.9), (0.9, 1)))
    rate, oldest_rate = _share(newest, bad), _share(oldest, bad)
    is_falling = recent.empty or rate <= _MOST_OF_THE_RECENT_RATE * _share(recent, bad)
    if rate < _MOST_OF_THE_OLDEST_RATE * oldest_rate and is_falling and _is_higher(oldest, newest, bad):
        yield Bias(
            f"The default rate is {oldest_rate:.1%} in the older half of the loans and {rate:.1%} in the newest tenth, "
            "as if the column said which loans have defaulted so far.",
            f"{_GIVE_THE_ENDS} If it does mean default within a fixed time, set target.window to that time.",
        )


def _only_finished_loans(timelines: Timelines) -> Iterator[Bias]:
    """Find an extract from which the open loans were removed: its newer loans had no time to run as long as others."""
    used = Timeline.joined(list(timelines)).take(np.flatnonzero(np.concatenate(timelines.verdicts) <= Verdict.BAD))
    started, ended = used.started, used.ended
    if not len(ended) or (ended == NEVER).any():
        return
    is_old = started <= np.median(started)
    time_of_the_newer = ended.max() - np.quantile(started, 0.9)
    if ((ended - started)[is_old] > time_of_the_newer).mean() > MATERIAL_SHARE:
        yield Bias(
            "No loan is open, though the newer loans have not had time to run as long as the older ones did. "
            "The extract seems to hold only the loans that have ended, which have too many defaults.",
            "Take an extract that has the open loans too.",
        )


def _extract_dated_too_late(timelines: Timelines) -> Iterator[Bias]:
    """Find an `as_of` that lies after the data's end: loans are open, and yet none has ended for months."""
    if timelines.window.as_of is None:
        return
    loans = Timeline.joined(list(timelines))
    ends, stated = loans.ended[loans.ended != NEVER], last_whole_month(timelines.window.as_of)
    if not 0 < len(ends) < len(loans.ended):
        return
    latest = latest_month(pd.Series(ends).value_counts().to_dict())
    expected_ends = (stated - latest) * np.count_nonzero(ends > latest - 12) / 12
    used = loans.started[np.concatenate(timelines.verdicts) <= Verdict.BAD]
    if expected_ends > _BEYOND_CHANCE**2 and (used + timelines.window.months > latest).any():
        yield Bias(
            f"Loans stop ending in {last_day_of(latest):%Y-%m}, but the extract is said to be of "
            f"{timelines.window.as_of}. Young loans then count as good.",
            "Set target.window.as_of to the day on which the extract was taken, or remove it.",
        )


def _old_loans_purged(timelines: Timelines) -> Iterator[Bias]:
    """Find a history that has lost its closed loans. Applications that never became loans would be of every age."""
    verdicts = np.concatenate(timelines.verdicts)
    started = np.concatenate([timeline.started for timeline in timelines])
    is_missing = verdicts == Verdict.NO_HISTORY
    rows = (verdicts <= Verdict.BAD) | is_missing
    if not is_missing.any() or not (used := started[verdicts <= Verdict.BAD]).size:
        return
    rows &= (used.min() <= started) & (started <= used.max())
    counts = pd.DataFrame({"missing": is_missing[rows], "present": ~is_missing[rows]}).groupby(started[rows]).sum()
    older, newer = _between(counts, 0, 0.5), _between(counts, 0.5, 1)
    if _share(counts, ["missing"]) > MATERIAL_SHARE and _is_higher(older, newer, ["missing"]):
        yield Bias(
            f"The history lacks {_share(older, ['missing']):.0%} of the older loans and "
            f"{_share(newer, ['missing']):.0%} of the newer ones, as if closed loans had been removed from it.",
            "Take a history that has the closed loans too, or use only the vintages for which it is complete.",
        )


def _defaults_that_leave_the_history(moves: pd.DataFrame) -> Iterator[Bias]:
    """Find histories that stop in deep arrears, as they do if a defaulted loan is moved to another system."""
    buckets = [name for name in moves.index if name.lstrip("-")[0].isdigit()]
    if len(buckets) < 2:
        return
    best, worst = moves.loc[buckets[:1]], moves.loc[buckets[-1:]]
    excess = (_share(worst, ["(closed)"]) - _share(best, ["(closed)"])) * worst.to_numpy().sum()
    if excess > MATERIAL_SHARE * moves["(default)"].sum() and _is_higher(worst, best, ["(closed)"]):
        yield Bias(
            f'{_share(worst, ["(closed)"]):.0%} of the loans in the arrears bucket "{buckets[-1]}" have no next '
            "period. They count as repaid, but have probably defaulted.",
            "Add the period in which each of them defaulted, or lower target.event.at_least.",
        )


def _biases_of_a_history(timelines: Timelines) -> Iterator[Bias]:
    history, keys = timelines.history, timelines.target.history
    assert history is not None
    assert keys is not None
    if isinstance(timelines.target.event, AtLeast):
        yield from _defaults_that_leave_the_history(history.moves)
    if timelines.date and timelines.are_dates and not timelines.target.is_behavioural:
        yield from _old_loans_purged(timelines)
    if history.unknown_share > MATERIAL_SHARE:
        yield Bias(
            f"Its history has no state for {history.unknown_share:.0%} of the periods, which may hide defaults.",
            f'Give it a row for every period in which a loan is open, and check how "{keys.period}" is written.',
        )
    if timelines.loans_start_together and not timelines.periods_are_ages:
        stops_early = ((history.last < history.latest) & (history.defaulted == NEVER)).mean()
        if stops_early > (MATERIAL_SHARE if sounds_like_months_on_book(keys.period) else 0.5):
            yield Bias(
                f'"{keys.period}" seems to count months on book, so a young loan looks like one that was repaid.',
                "Give the day on which each loan was made as date, or use the calendar month as the period.",
            )


def _rows_by_day_and_label(table: PartedTable, column: str, date: str | None) -> pd.DataFrame:
    by_part = list(table.parts.each(partial(_count_labels, column, date), "Counting outcomes by day"))
    return pd.concat(by_part).groupby(level=0).sum()


def _count_labels(column: str, date: str | None, table: Table) -> pd.DataFrame:
    labels = to_factor(table.frame[column])
    days, distinct = pd.factorize(table.frame[date]) if date else (np.zeros(len(table), np.intp), pd.Index([_NO_DAY]))
    width = len(labels.levels)
    counts = np.bincount((days * width + labels.codes)[days >= 0], minlength=len(distinct) * width)
    return pd.DataFrame(counts.reshape(len(distinct), width), distinct, labels.levels)


def _among(counts: pd.DataFrame, labels: tuple[str, ...]) -> list[str]:
    return counts.columns[rows_labelled(counts.columns.to_series(), labels)].tolist()


def _between(counts: pd.DataFrame, start: float, end: float) -> pd.DataFrame:
    """Return a slice of the book in order of time, such as its newest tenth for 0.9 and 1, in whole days or months."""
    rows = counts.sum(axis="columns")
    reached = rows.cumsum() / max(rows.sum(), 1)
    return counts[(reached > start) & (reached <= end)]


def _share(counts: pd.DataFrame, labels: list[str]) -> float:
    return float(counts[labels].to_numpy().sum() / max(counts.to_numpy().sum(), 1))


def _rises_with_time(counts: pd.DataFrame, label: str) -> bool:
    return _is_higher(_between(counts, 0.5, 1), _between(counts, 0, 0.5), [label])


def _is_higher(one: pd.DataFrame, other: pd.DataFrame, labels: list[str]) -> bool:
    """Return whether the labels have a larger share in `one` than in `other`, by the two-sample test of proportions."""
    sizes, pooled = np.array([one.to_numpy().sum(), other.to_numpy().sum()]), _share(pd.concat([one, other]), labels)
    if not sizes.all():
        return False
    std_error = np.sqrt(pooled * (1 - pooled) * (1 / sizes).sum())
    return bool(_share(one, labels) - _share(other, labels) > _BEYOND_CHANCE * std_error)


def _quoted(labels: list[str]) -> str:
    return listing((f'"{label}"' for label in labels), 3)
