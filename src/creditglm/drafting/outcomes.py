"""Draft a study's target, and give the rows the outcomes that a run would give them."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from creditglm.arrays import Mask
from creditglm.data.identifiers import keys_of
from creditglm.data.labels import rows_labelled, to_factor
from creditglm.data.loading import histories_of
from creditglm.data.naming import sounds_like_the_day_of_the_loan
from creditglm.data.outcomes.definition import Definition
from creditglm.data.outcomes.rule import Timeline, Verdict
from creditglm.data.outcomes.timelines import Timelines
from creditglm.data.tables.table import Table
from creditglm.drafting import endings, histories
from creditglm.drafting.labels import Given, target_as_recorded
from creditglm.drafting.reading import Glimpse
from creditglm.errors import DataError, StudyError
from creditglm.metrics.leaks import sign_of_hindsight
from creditglm.names import Headers
from creditglm.study.data import Source, Target


@dataclass(frozen=True)
class DraftedOutcomes:
    """A drafted target, with the outcomes that it gives to the rows that `init` looks at."""

    target: Target
    table: Table
    has_outcome: Mask
    event: Mask  # of the rows that have an outcome
    own_columns: list[str]  # those that the target uses, and that are no predictors
    unsorted: list[str]  # the labels whose meaning cannot be guessed
    assumptions: dict[str, str] = field(default_factory=dict)  # by the key of the target that each is about
    date: str | None = None
    loan: str | None = None
    timeline: Timeline | None = None  # of the rows that have an outcome
    known_until: int = 0

    def hindsight(self, column: pd.Series) -> str | None:
        """Return a sign that a column gives away how or when the loans ended, if their timeline is known."""
        return sign_of_hindsight(column, self.timeline, self.known_until) if self.timeline else None


def draft_outcomes(glimpse: Glimpse, given: Given) -> DraftedOutcomes:
    """Draft the target from a history if one is given, else from the days on which loans ended, or from a flag."""
    if given.history or given.at_least is not None:
        return _from_a_history(glimpse, given)
    if given.loan or given.period:
        raise StudyError("--loan and --period are columns of a payment history. Add --history FILE.")
    table = glimpse.table
    status = table.frame[Headers(table.frame.columns).require(given.target, table.origin.name)]
    target = target_as_recorded(str(status.name), to_factor(status).levels, given)
    is_event, dates = rows_labelled(status, target.event_labels), endings.dates_in(table)
    if target.event_is == "bad" and (found := endings.start_and_end(dates, is_event)):
        made_on, ended_on = found
        target, assumptions = endings.target_with_endings(target, status, dates[ended_on])
        glimpse = glimpse.read_again([made_on, ended_on], "date")
        return _worked_out(glimpse, target, assumptions, made_on, None, _unlisted(status, target))
    has_outcome, others = ~rows_labelled(status, target.exclude), _unlisted(status, target)
    unsorted = others if len(others) > (not given.non_event) else []
    return DraftedOutcomes(target, table, has_outcome, is_event[has_outcome], [target.column], unsorted)


def _unlisted(status: pd.Series, target: Target) -> list[str]:
    listed = (*target.event_labels, *target.non_event, *target.open, *target.exclude)
    return [label for label in to_factor(status).levels if label not in listed]


def _from_a_history(glimpse: Glimpse, given: Given) -> DraftedOutcomes:
    table, own_path = glimpse.table, Path(glimpse.source.path or "").resolve()
    source = Source(path=given.history) if given.history and Path(given.history).resolve() != own_path else None
    history = histories.first_rows(glimpse.reader, source) if source else table
    target, assumptions = histories.target_with_history(history, source, table.frame, given)
    assert target.history is not None
    loan = Headers(table.frame.columns).find(target.history.loan) or next(iter(keys_of(table.frame)), None)
    if loan is None:
        raise DataError(f'{table.origin.name} has no column "{target.history.loan}", and no other id. Add one.')
    # Another date, such as that of an employment, would start every window at the wrong time.
    dates = endings.dates_in(table).drop(columns=target.history.period, errors="ignore")
    made_on = endings.day_of_the_loan(dates[list(filter(sounds_like_the_day_of_the_loan, dates))])
    if made_on is None and source:
        assumptions["history"] += " The table has no date of the loan, so each loan starts with its history."
    return _worked_out(glimpse.read_again(filter(None, [made_on]), "date"), target, assumptions, made_on, loan, [])


def _worked_out(
    glimpse: Glimpse, target: Target, assumed: dict[str, str], date: str | None, loan: str | None, unsorted: list[str]
) -> DraftedOutcomes:
    [history] = histories_of([glimpse.whole], glimpse.reader, target) or [None]
    timelines = Timelines(glimpse.whole, target, date, loan, history)
    verdicts = np.concatenate(timelines.verdicts)[glimpse.positions]
    has_outcome = verdicts <= Verdict.BAD
    if not has_outcome.any():
        cause = timelines.cause(Verdict(int(np.bincount(verdicts).argmax())))
        raise DataError(
            f"{glimpse.table.origin.name} has no row with a 12-month outcome: most {cause}. "
            "Check the extract, or write the study by hand with a shorter target.window."
        )
    if len(np.unique(verdicts[has_outcome])) < 2:
        raise DataError(
            f"{'Every' if verdicts[has_outcome].any() else 'No'} loan in {glimpse.table.origin.name} has "
            f"{Definition.of(target).wording}. A model needs both outcomes. Check the event, and the extract."
        )
    if target.history and target.is_behavioural:
        own_columns = [target.history.loan, target.history.period]
        date = date if timelines.periods_are_ages else None  # a row is scored in its period, whenever the loan was made
    else:
        own_columns = list(filter(None, [timelines.status, timelines.ended_on, loan]))
    return DraftedOutcomes(
        target=target,
        table=glimpse.table,
        has_outcome=has_outcome,
        event=verdicts[has_outcome] == Verdict.BAD,
        own_columns=own_columns,
        unsorted=unsorted,
        assumptions=assumed,
        date=date,
        loan=loan,
        timeline=Timeline.joined(list(timelines)).take(glimpse.positions[has_outcome]),
        known_until=timelines.known_until,
    )
