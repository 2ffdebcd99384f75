"""The rules on the dates and the payment history from which outcomes are worked out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING

import numpy as np

from creditglm.arrays import Integers
from creditglm.data import repeats
from creditglm.data.labels import BLANK
from creditglm.data.outcomes.definition import default_in_words
from creditglm.data.outcomes.faults import Fault
from creditglm.data.outcomes.months import NEVER
from creditglm.data.outcomes.rule import CAUSES, Verdict
from creditglm.data.outcomes.timelines import Timelines
from creditglm.data.tables.table import Table, row_hashes
from creditglm.data.validated import Check
from creditglm.expectations.cleaning import CleanedTable
from creditglm.expectations.judging import Judge
from creditglm.expectations.rules import count_rule

if TYPE_CHECKING:
    from creditglm.data.outcomes.history import History

_DOING = "Checking dates"
_POSITIONS_KEPT = 9  # one more than a finding shows


def with_timelines(tables: list[CleanedTable], histories: Sequence[History], judges: list[Judge]) -> list[CleanedTable]:
    """Return the tables with their timelines, and add what is wrong with those to each table's findings."""
    target, found = tables[0].terms.study.target, []
    for place, (cleaned, judge) in enumerate(zip(tables, judges, strict=True)):
        roles, history = cleaned.terms.roles, histories[place] if histories else None
        timelines = Timelines(cleaned.table, target, roles.date, roles.loan, history)
        target = timelines.target  # a test file's labels mean what the training file's do
        found.append(replace(cleaned, timelines=timelines))
        if history and (place == 0 or target.is_behavioural):
            judge.expect_none_of("history", history.faults, history.rows)
        if history:
            _judge_against_the_table(history, timelines, judge, is_the_only_table=len(tables) == 1)
        elif timelines.ended_on:
            judge.expect_none_of("values", list(_doubts_about_dates(timelines)), len(cleaned.table))
        _judge_rows(found[-1], timelines, judge)
    return found


def verdicts_on_kept_rows(cleaned: CleanedTable) -> dict[Verdict, tuple[int, Integers]]:
    """Return how many of the rows that validation kept have each verdict, with the positions of the first ones."""
    assert cleaned.timelines is not None
    is_kept = np.concatenate(list(cleaned.cleanings.each(attrgetter("is_kept"), _DOING)))
    verdicts, found = np.concatenate(cleaned.timelines.verdicts), dict[Verdict, tuple[int, Integers]]()
    for verdict in Verdict:
        positions = np.flatnonzero((verdicts == verdict.value) & is_kept)
        found[verdict] = len(positions), positions[:_POSITIONS_KEPT].copy()
    return found


def column_at_fault(verdict: Verdict, timelines: Timelines) -> str | None:
    """Return the column of the table that a message about this verdict points to."""
    if verdict in (Verdict.EXCLUDED, Verdict.NO_STATUS, Verdict.UNKNOWN_STATUS, Verdict.IN_DEFAULT):
        return timelines.status
    if verdict in (Verdict.UNREADABLE_END, Verdict.UNDATED_DEFAULT, Verdict.ENDS_BEFORE_IT_STARTS):
        return timelines.ended_on or timelines.date
    if verdict == Verdict.NO_HISTORY:
        return timelines.loan
    return None if timelines.target.is_behavioural else timelines.date


def _judge_rows(cleaned: CleanedTable, timelines: Timelines, judge: Judge) -> None:
    """Fail the rows whose outcome cannot be told. The next stage leaves them out, if the study says to drop them."""
    found, target, rules = verdicts_on_kept_rows(cleaned), timelines.target, cleaned.terms.roles.rules
    check: Check = "history" if timelines.history else "target"
    for verdict, cure in _cures(timelines).items():
        column, (count, positions) = column_at_fault(verdict, timelines), found[verdict]
        if column and not (column in rules and rules[column].on_fail == "drop"):
            cure = cure.replace("{drop}", f"set expect.{column}.on_fail to drop")
            judge.apply_at(count_rule(check, count, CAUSES[verdict], cure, column), count, positions)

    name = timelines.history.name if timelines.history else "the table"
    defaults = sum(int(np.count_nonzero(one.defaulted != NEVER)) for one in timelines)
    cause = f"no loan in {name} has {default_in_words(target)}" + (" with a date" if timelines.ended_on else "")
    cure = "A model needs defaults. Check target.event, and the extract."
    judge.apply([count_rule("target", defaults, cause, cure, within=(1, None))])


def _cures(timelines: Timelines) -> dict[Verdict, str]:
    """Return the cure for each verdict that means an error in the data."""
    cures = {Verdict.ENDS_BEFORE_IT_STARTS: "Correct the dates, or {drop}."}
    if timelines.history:
        return {} if timelines.target.is_behavioural else cures
    repaid = " or ".join(f'"{label}"' for label in timelines.target.non_event) or "no label"
    return cures | {
        Verdict.NO_STATUS: f'Fill them in, or add "{BLANK}" to target.open or target.exclude.',
        Verdict.UNKNOWN_STATUS: (
            f"Only {repaid} is taken to mean repaid. List each other label under target.event if it is a default, "
            "target.non_event if the loan was repaid, or target.open if it is still running."
        ),
        Verdict.UNREADABLE_END: "Correct them, list the status under target.open if the loan is running, or {drop}.",
        Verdict.UNDATED_DEFAULT: (
            "Fill them in. If the column holds the last payment, and these loans never paid, set target.ended_on_is "
            "to last_payment. To leave them out, which lowers every PD, {drop}."
        ),
    }


def _doubts_about_dates(timelines: Timelines) -> Iterator[Fault]:
    """Yield a fault if `ended_on` has dates such as 01/02/2024, which could be read with the day or the month first."""
    assert timelines.ended_on is not None
    found = filter(None, timelines.table.parts.each(partial(_ambiguity, timelines.ended_on), _DOING))
    if fault := next(found, None):
        for other in found:
            fault.rows += other.rows
        yield fault


def _ambiguity(column: str, table: Table) -> Fault | None:
    if (ambiguity := table.ambiguities.get(column)) is None:
        return None
    fault = Fault(column, ambiguity.cause, ambiguity.cure)
    fault.add(table.origin, ambiguity.rows)
    return fault


def _judge_against_the_table(history: History, timelines: Timelines, judge: Judge, is_the_only_table: bool) -> None:
    if history.own_rows is not None:
        _judge_repeated_periods(np.flatnonzero(history.own_rows.is_repeated), timelines, judge)
        return
    unmatched, loans = timelines.loans_only_in_the_history, history.numbers.count
    if unmatched == loans:
        cause = f"none of its ids is in {history.name}"
        cure = "Check that target.history.loan names the same id in both tables."
        judge.apply([count_rule("history", unmatched, cause, cure, timelines.loan)])
    elif is_the_only_table:
        cause = f"it lacks {unmatched:,} of the {loans:,} loans in {history.name}"
        cure = "Those loans cannot be used. Check that both extracts are of the same book."
        judge.apply([count_rule("history", unmatched, cause, cure, timelines.loan, "warn")])


def _judge_repeated_periods(repeated: Integers, timelines: Timelines, judge: Judge) -> None:
    """Every column of a behavioural history may be a predictor, so a repeated period must agree in all of them."""
    assert timelines.target.history is not None
    if len(repeated):
        hashes = np.concatenate(list(timelines.table.parts.each(_hashes, _DOING)))
        firsts = np.delete(hashes, repeated)
        repeated = repeated[~np.isin(hashes[repeated], firsts)]
    cause = "repeat the loan and period of an earlier row, with other values"
    rule = count_rule(
        "history", len(repeated), cause, "Keep one row for each loan and month.", timelines.target.history.period
    )
    judge.apply_at(rule, len(repeated), repeated[: repeats.MOST_POSITIONS])


def _hashes(table: Table) -> np.ndarray:
    return row_hashes(table.frame)
