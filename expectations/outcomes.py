"""The stage between validation and the split: give each row a 0/1 outcome, and judge whether the outcomes are fair."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from creditglm.arrays import Floats, Mask
from creditglm.data.labels import to_numbers
from creditglm.data.outcomes.rule import CAUSES, Timeline
from creditglm.data.outcomes.timelines import Timelines
from creditglm.data.outcomes.unfinished import Bias, biases_of_labels, biases_of_timelines
from creditglm.data.outcomes.vintages import Vintages
from creditglm.data.tables.table import Table
from creditglm.data.target import Outcome
from creditglm.data.validated import Finding, Validation
from creditglm.expectations.cleaning import CleanedTable, Cleaning, WorkedOut
from creditglm.expectations.judging import Judge
from creditglm.expectations.rules import count_rule
from creditglm.expectations.timelines import column_at_fault, verdicts_on_kept_rows
from creditglm.expectations.usable_rows import judge_usable_rows
from creditglm.metrics.leaks import sign_of_hindsight
from creditglm.sampling import sampled_rows

_DOING = "Working out outcomes"


def work_out_outcomes(validation: Validation) -> Validation:
    """Take a validation that passed. Return it with an outcome for every kept row, and with this stage's findings."""
    main = validation.tables[0]
    if main.timelines is None:
        biases = [one for table in validation.tables for one in _findings(_biases_as_recorded(table), table)]
        return replace(validation, findings=(*validation.findings, *biases))

    judges = [Judge(cleaned.table) for cleaned in validation.tables]
    tables = [_with_outcomes(cleaned, judge) for cleaned, judge in zip(validation.tables, judges, strict=True)]
    [(table, cleaning)] = tables[0].parts.first().values(_DOING)
    roles, frame = main.terms.roles, cleaning.applied_to(table, with_special_codes=False).frame
    if main.terms.study.split.group is None and not roles.group:
        roles = roles.with_repeat_borrowers(frame, (frame[roles.outcome] == "1").to_numpy())
        tables = [replace(one, terms=replace(one.terms, roles=roles)) for one in tables]
    for cleaned, judge in zip(tables, judges, strict=True):
        assert cleaned.timelines is not None
        judge_usable_rows(cleaned, judge, is_test_file=cleaned is not tables[0])
        judge.findings += _findings(biases_of_timelines(cleaned.timelines), cleaned)
    known_leaks = {finding.suspect for finding in judges[0].findings if finding.leak}
    candidates = [name for name in roles.predictors if name not in (*known_leaks, roles.target)]
    judges[0].findings += _columns_with_hindsight(frame[candidates], main.timelines)
    return replace(
        validation,
        tables=tables,
        findings=(*validation.findings, *(finding for judge in judges for finding in judge.findings)),
        rules_run=sum((judge.rules_run for judge in judges), Counter(validation.rules_run)),
        vintages=vintages_of(main),
    )


def vintages_of(cleaned: CleanedTable) -> Vintages:
    """Return the vintages of a validated table. Young loans count too, as far as they have been followed."""
    timelines, weights = cleaned.timelines, cleaned.terms.roles.weights
    assert timelines is not None

    def loans() -> Iterator[tuple[Timeline, Mask, Floats | None]]:
        by_part = cleaned.parts.each(partial(_kept_and_weights, weights), "Counting vintages")
        for timeline, (is_kept, own_weights) in zip(timelines, by_part, strict=True):
            is_usable = ~np.logical_or.reduce(list(timeline.unusable.values()))
            if timelines.target.is_behavioural:  # a loan's first row stands for it, even if a rule dropped that row
                yield timeline, is_usable & (timeline.scored == timeline.started), own_weights
            else:
                yield timeline, is_usable & is_kept, own_weights

    return Vintages.of(timelines, loans())


def _with_outcomes(cleaned: CleanedTable, judge: Judge) -> CleanedTable:
    """Return the table with its outcomes, and count the rows that have none by their cause."""
    timelines, column, reasons = cleaned.timelines, cleaned.terms.roles.outcome, {}
    assert timelines is not None
    for verdict, (count, positions) in verdicts_on_kept_rows(cleaned).items():
        if count and verdict in CAUSES:
            rule = count_rule(
                "target", count, timelines.cause(verdict), "", column_at_fault(verdict, timelines), "drop"
            )
            judge.apply_at(rule, count, positions)
            reasons[verdict.value] = rule.reason
    by_part = [WorkedOut(column, verdicts, reasons) for verdicts in timelines.verdicts]
    cleanings = cleaned.cleanings.viewed(Cleaning.with_outcomes, by_part).held(_DOING)
    terms = replace(cleaned.terms, outcome=Outcome.worked_out(timelines.target, column))
    return replace(cleaned, terms=terms, cleanings=cleanings, rows_kept=list(cleanings.each(_rows_kept, _DOING)))


def _biases_as_recorded(cleaned: CleanedTable) -> Iterator[Bias]:
    terms, window = cleaned.terms, cleaned.terms.study.target.window
    assert terms.outcome is not None
    latest_day = terms.as_of - pd.DateOffset(months=window.months) if window and terms.as_of else None
    return biases_of_labels(cleaned.table, terms.study.target, terms.outcome, terms.roles.date, latest_day)


def _findings(biases: Iterable[Bias], cleaned: CleanedTable) -> list[Finding]:
    return [Finding("bias", "warn", f"{cleaned.table.first.origin.name}: {one.problem}", one.cure) for one in biases]


def _columns_with_hindsight(frame: pd.DataFrame, timelines: Timelines) -> Iterator[Finding]:
    """Yield a finding for each column that gives away how or when loans ended. The frame is of the first part."""
    frame = frame.iloc[sampled_rows(len(frame))]
    timeline = next(iter(timelines)).take(frame.index.to_numpy())
    for name in frame:
        if sign := sign_of_hindsight(frame[name], timeline, timelines.known_until):
            problem = f'{timelines.table.first.origin.name}, column "{name}": it {sign}.'
            cure = "If it is not known when the loan is scored, take it out of the formulas."
            yield Finding("warnings", "warn", problem, cure, suspect=name, leak=sign)


def _kept_and_weights(column: str | None, both: tuple[Table, Cleaning]) -> tuple[Mask, Floats | None]:
    table, cleaning = both
    return cleaning.is_kept, np.nan_to_num(to_numbers(table.frame[column]), posinf=0).clip(0) if column else None


def _rows_kept(cleaning: Cleaning) -> int:
    return int(np.count_nonzero(cleaning.is_kept))
