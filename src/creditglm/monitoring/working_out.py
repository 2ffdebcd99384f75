"""Work out a batch's outcomes from its dates or its payment history, with the code that training uses."""

import datetime
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from creditglm.arrays import Integers
from creditglm.data.loading import histories_of
from creditglm.data.outcomes.definition import Definition
from creditglm.data.outcomes.rule import CAUSES, Verdict
from creditglm.data.outcomes.timelines import Timelines
from creditglm.data.outcomes.unfinished import biases_of_timelines
from creditglm.data.tables.parted import PartedTable
from creditglm.data.tables.reading import Reader
from creditglm.data.tables.table import Table
from creditglm.errors import DataError, StudyError, listing
from creditglm.models.record import ModelRecord
from creditglm.names import Headers
from creditglm.scoring.reading import refuse_ambiguities
from creditglm.study.data import Source, Target
from creditglm.study.schema import Study

CAUSE = "(why the outcome does not count)"
# Training refuses such rows. Here they count as unknown outcomes, which raise an alert if there are many.
_ERRORS = (Verdict.UNKNOWN_STATUS, Verdict.UNREADABLE_END, Verdict.UNDATED_DEFAULT, Verdict.ENDS_BEFORE_IT_STARTS)


def target_of_version(
    definition: Definition, study: Study, as_of: datetime.date | None, history: Source | None
) -> Target:
    """Return the target by which a version is monitored. Its definition of default is always the version's own.

    While the study has the same definition, its keys are used, so that a new label or a renamed column can be given.
    """
    target, now = definition.target, study.target
    if now.is_worked_out and Definition.of(now).agrees_with(definition):
        target = now.model_copy(update={"non_event": now.non_event or target.non_event})
    if target.history and not definition.is_behavioural:
        if (source := history or study.monitoring.history or now.history_source) is None:
            raise StudyError("This version takes its outcomes from a payment history. Give that with --history FILE.")
        target = target.with_history_at(source)
    assert target.window is not None
    window = target.window.model_copy(update={"as_of": as_of or (now.window.as_of if now.window else None)})
    return target.model_copy(update={"window": window})


def with_worked_out_outcomes(
    table: PartedTable, target: Target, record: ModelRecord, date: str | None, reader: Reader, notes: list[str]
) -> PartedTable:
    """Return the batch with a column of outcomes, and one with the cause wherever there is none. It adds to `notes`."""
    headers = Headers(table.first.frame.columns)
    loan = next(filter(None, map(headers.find, filter(None, [target.loan_column, record.file_format.id_column]))), None)
    if target.history:
        needed = [loan or target.history.loan, *([target.history.period, target.column] * target.is_behavioural)]
    else:
        needed = [date or "the date of the loan", target.column, target.ended_on or ""]
    if lacking := [f'"{name}"' for name in needed if headers.find(name) is None]:
        notes.append(f"No outcome can be worked out, since the rows lack {listing(lacking)}.")
        verdicts = [np.full(rows, Verdict.EXCLUDED) for rows in table.parts.rows]
        return replace(table, parts=table.parts.viewed(partial(_with_columns, record.outcome.column, {}), verdicts))

    if target.ended_on:
        table.parts.total(partial(refuse_ambiguities, columns=[headers.require(target.ended_on)]), "Reading")
    [history] = histories_of([table], reader, target) or [None]
    for fault in (one for one in history.faults if one.rows) if history else ():
        assert history is not None
        if fault.is_fatal:
            raise DataError(f"{fault.problem(history.rows)}\n{fault.cure}")
        notes.append(f"{fault.problem(history.rows)} {fault.cure}")
    timelines = Timelines(table, target, date, loan, history)
    notes += [f"{bias.problem} {bias.cure}" for bias in biases_of_timelines(timelines)]
    causes = {
        verdict.value: f"The outcomes of {{}} do not count: they {timelines.cause(verdict)}." for verdict in CAUSES
    }
    causes[Verdict.TOO_YOUNG] += " If the extract was taken later, give that day with --as-of." * bool(target.ended_on)
    adding = partial(_with_columns, record.outcome.column, causes)
    return replace(table, parts=table.parts.viewed(adding, timelines.verdicts))


def _with_columns(outcome: str, causes: dict[int, str], table: Table, verdicts: Integers) -> Table:
    codes = np.select([verdicts <= Verdict.BAD, np.isin(verdicts, _ERRORS)], [verdicts, 2], -1)
    added = {
        outcome: pd.Categorical.from_codes(codes, ["0", "1", "unknown"]),
        CAUSE: pd.Categorical.from_codes(pd.Index(list(causes)).get_indexer(verdicts), list(causes.values())),
    }
    return replace(table, frame=table.frame.assign(**added))
