"""Read a batch of new rows, and sort them into periods."""

import datetime
import re
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from creditglm.arrays import Integers
from creditglm.data.loading import types_for_outcomes
from creditglm.data.maturity import outcomes_read_on
from creditglm.data.outcomes.faults import Fault
from creditglm.data.repeats import Keyed
from creditglm.data.sides import share_to_sample
from creditglm.data.tables.parted import PartedTable, read_table
from creditglm.data.tables.reading import Reader
from creditglm.data.tables.table import Origin, Table, row_hashes
from creditglm.errors import DataError, StudyError, counted, listing
from creditglm.metrics.grades import grade_places
from creditglm.models.model import Model
from creditglm.monitoring.findings import findings_of
from creditglm.monitoring.moves import moves_by_period
from creditglm.monitoring.outcomes import outcomes_of
from creditglm.monitoring.periods import Findings
from creditglm.monitoring.totals import Totals, totals_of
from creditglm.monitoring.working_out import target_of_version, with_worked_out_outcomes
from creditglm.names import Headers
from creditglm.registry.champion import Champion
from creditglm.sampling import random_fractions
from creditglm.scoring.reading import reader_like_training, refuse_ambiguities
from creditglm.study.data import Source, Target
from creditglm.study.decisions import MONTH
from creditglm.study.options import ColumnType, ReadOptions
from creditglm.study.schema import Study
from creditglm.workers import Threads
from creditglm.workspace import Workspace

MOST_PERIODS = 600
_WHOLE = "the whole batch"


class NoRowsError(DataError):
    """The data has none in the months that were asked for."""


@dataclass(frozen=True)
class Batch:
    source: Source
    folder: Path  # where a relative path starts
    reading: ReadOptions | None = None  # in place of the study's
    as_of: datetime.date | None = None  # in place of the study's
    period: str | None = None  # of all its rows, whatever their dates
    only: tuple[str, ...] | None = None  # the months whose rows are looked at
    history: Source | None = None  # in place of the study's

    def __post_init__(self) -> None:
        if self.period is not None and not re.fullmatch(MONTH, self.period):
            raise StudyError(f'The period "{self.period}" is not a month. Write it as in 2024-09.')


@dataclass(frozen=True)
class MonitoringResult:
    version: int
    batch: str
    fingerprint: str
    whole: Findings
    periods: dict[str, Findings]  # in order
    notes: list[str]

    @property
    def alerts(self) -> list[str]:
        """Those of the whole batch; and those that only some of its periods have."""
        seen, others = {(one.subject, one.measure) for one in self.whole.alerts}, dict[tuple[str, str], list[str]]()
        for period, found in self.periods.items():
            for one in found.alerts:
                others.setdefault((one.subject, one.measure), []).append(f"{one} in {period}")
        in_some = (
            lines[-1] + (f", and in {counted(len(lines) - 1, 'earlier period')}" if lines[1:] else "")
            for key, lines in others.items()
            if key not in seen
        )
        return [*map(str, self.whole.alerts), *in_some]

    def to_dict(self) -> dict[str, object]:
        def described(found: Findings) -> dict[str, object]:
            about = found.model_dump(include={"rows", "rows_with_outcomes", "notes", "points_moved"})
            return about | {"alerts": list(map(str, found.alerts)), "readings": list(map(asdict, found.readings))}

        periods = [{"period": period} | described(found) for period, found in self.periods.items()]
        about = {"version": self.version, "batch": self.batch, **described(self.whole)}
        return about | {"notes": self.notes, "alerts": self.alerts, "periods": periods}


def observe(champion: Champion, study: Study, batch: Batch) -> MonitoringResult:
    definition = champion.model.record.outcome.definition
    target = target_of_version(definition, study, batch.as_of, batch.history) if definition else None
    if batch.history and not (target and target.history_source):
        raise StudyError(f"Version {champion.version} takes no outcomes from a separate history. Leave out --history.")
    reader = _reader(champion.model, study, batch, target)
    table = _read(champion.model, study, batch, reader)
    first, notes = table.first, list(filter(None, [table.first.origin.encoding_note]))
    dates = Headers(first.frame.columns).find(study.date_column) if study.date_column else None
    table = _without_future_dates(table, dates, study, notes) if dates else table
    if not champion.footprint.tells_rows_apart:
        notes.append("The study has no id, and new rows look like training rows, so every row counts as a new loan.")
    if target:
        history_reader = replace(reader, folder=batch.folder if batch.history else study.file.parent)
        table = with_worked_out_outcomes(table, target, champion.model.record, dates, history_reader, notes)
    if target and target.history and target.is_behavioural:  # each row is scored in its own period
        period = Headers(first.frame.columns).find(target.history.period)
        dates = period if period and first.types[period].kind == "date" else dates
    by_month, latest_days = table.parts.total(partial(_months_and_latest_day, dates), "Counting months")
    periods = _periods(by_month, len(table), dates, study, batch, notes)
    wanted = {period: month for period, month in periods.items() if batch.only is None or period in batch.only}
    if not wanted:
        raise NoRowsError(f"{first.origin.name} has no rows of {listing(batch.only or ())}")
    window = study.target.window
    window = window and window.model_copy(update={"as_of": batch.as_of or window.as_of})
    read_on = window and outcomes_read_on(window, [pd.Series(latest_days)])
    share = None if table.parts.is_whole else share_to_sample(len(table), len(first.types))

    sets = {period: [month] if month else None for period, month in wanted.items()}
    if len(wanted) > 1 or (batch.only is None and sum(by_month.values()) < len(table) and None not in sets.values()):
        sets[_WHOLE] = None if batch.only is None else list(wanted.values())
    totals = table.parts.total(partial(_totals, champion, study, read_on, dates, sets, share), "Monitoring")
    whole = findings_of(totals.get(_WHOLE) or totals[next(iter(wanted))], champion.model, study)
    moves, found = _moves(table, dates, periods, champion.model, study), {}
    for period in wanted:
        own = findings_of(totals[period], champion.model, study, len(wanted)) if _WHOLE in totals else whole
        found[period] = own.model_copy(update={"moves": moves.get(period, [])})
    return MonitoringResult(
        champion.version, first.origin.name, table.fingerprint, whole, found, [*whole.notes, *notes]
    )


def _without_future_dates(table: PartedTable, dates: str, study: Study, notes: list[str]) -> PartedTable:
    """Return the batch with future dates made blank, or one would be the latest period. It adds to `notes`."""
    today = pd.Timestamp(datetime.datetime.now(ZoneInfo(study.timezone)).date())
    fault = Fault(dates, "are dated in the future", "Their dates are set aside. Correct them.")
    for origin in table.parts.each(partial(_dated_after, today, dates), "Checking dates"):
        fault.add(origin, np.arange(len(origin.lines)))
    if not fault.rows:
        return table
    notes.append(f"{fault.problem(len(table))} {fault.cure}")
    return replace(table, parts=table.parts.viewed(partial(_undated_after, today, dates)))


def _dated_after(day: pd.Timestamp, dates: str, table: Table) -> Origin:
    return table.origin.take(np.flatnonzero(table.frame[dates] > day))


def _undated_after(day: pd.Timestamp, dates: str, table: Table) -> Table:
    return replace(table, frame=table.frame.assign(**{dates: table.frame[dates].mask(table.frame[dates] > day)}))


def _months(table: Table, dates: str | None) -> Integers:
    """Such as 202409, or 0 for a row without a date."""
    if dates is None:
        return np.zeros(len(table), dtype=int)
    return (table.frame[dates].dt.year * 100 + table.frame[dates].dt.month).fillna(0).to_numpy(int)


def _months_and_latest_day(dates: str | None, table: Table) -> tuple[dict[int, int], list[pd.Timestamp]]:
    by_month = pd.Series(_months(table, dates)).value_counts().drop(0, errors="ignore")
    return by_month.to_dict(), [table.frame[dates].max()] if dates else []


def _periods(
    by_month: dict[int, int], rows: int, dates: str | None, study: Study, batch: Batch, notes: list[str]
) -> dict[str, int]:
    """The month of each, in order; 0 for one that has all rows. It adds to `notes`."""
    if batch.period:
        return {batch.period: 0}
    if not by_month:
        period = f"{datetime.datetime.now(ZoneInfo(study.timezone)):%Y-%m}"
        notes.append(f"The rows have no dates, so they are recorded as this month, {period}. --period names another.")
        return {period: 0}
    if undated := rows - sum(by_month.values()):
        notes.append(
            f'{counted(undated, "row")} without a date in "{dates}" count in the whole batch, and in no period.'
        )
    if len(by_month) > MOST_PERIODS:
        raise DataError(f'The dates in "{dates}" span over {MOST_PERIODS} months. Correct them, or give --period.')
    return {f"{month // 100:04d}-{month % 100:02d}": month for month in sorted(by_month)}


def _totals(
    champion: Champion,
    study: Study,
    read_on: pd.Timestamp | None,
    dates: str | None,
    sets: dict[str, list[int] | None],
    share: float | None,
    table: Table,
) -> dict[str, Totals]:
    """For each set of months that this part has rows of. None stands for all rows."""
    frame, outcomes, found = table.with_strays(), outcomes_of(table.frame, champion, study, read_on), {}
    months = _months(table, dates)
    for name, wanted in sets.items():
        if len(rows := np.arange(len(frame)) if wanted is None else np.flatnonzero(np.isin(months, wanted))):
            sampled = None if share is None else np.flatnonzero(random_fractions(rows + table.start, seed=0) < share)
            found[name] = totals_of(frame.iloc[rows], outcomes.take(rows), champion.model, study, sampled)
    return found


def _moves(
    table: PartedTable, dates: str | None, periods: dict[str, int], model: Model, study: Study
) -> dict[str, list[list[int]]]:
    """By period, how many ids went from each grade, at their last showing before it, to each."""
    headers = Headers(table.first.frame.columns)
    group = study.split.group_columns
    names = [study.id, *(group if len(group) == 1 else ())]
    key = next(filter(None, map(headers.find, filter(None, names))), None)
    if key is None or len(periods) < 2:
        return {}
    showings = table.parts.viewed(partial(_showings, key, dates, list(periods.values()), model)).held("Grading")
    moves = moves_by_period(showings, len(periods), len(model.record.grades or ()))
    return {period: found.tolist() for period, found in zip(periods, moves, strict=True) if found.any()}


def _showings(key: str, dates: str | None, months: list[int], model: Model, table: Table) -> Keyed:
    pds, own = model.record.outcome.pds(model.prediction(table.with_strays()).probability), _months(table, dates)
    usable = ~np.isnan(pds) & (own > 0) & table.frame[key].notna().to_numpy()
    places = np.searchsorted(months, own[usable]), grade_places(model.record.grades or {}, pds[usable])
    return row_hashes(table.frame.loc[usable, [key]]), *(one.astype(np.int16) for one in places)


def _reader(model: Model, study: Study, batch: Batch, target: Target | None) -> Reader:
    reader, dates = reader_like_training(model, study.read, batch.reading), filter(None, [study.date_column])
    types = types_for_outcomes(target) if target else {model.record.outcome.column: ColumnType(kind="text")}
    types |= dict.fromkeys(dates, ColumnType(kind="date"))
    id_column = model.record.file_format.id_column
    return replace(reader, folder=batch.folder, types=types | dict(reader.types), id_column=id_column)


def _read(model: Model, study: Study, batch: Batch, reader: Reader) -> PartedTable:
    table = read_table(reader, batch.source, Threads(Workspace.beside(study.file)))
    for name in model.columns:
        Headers(table.first.frame.columns).require(name, table.first.origin.name)
    used = [*model.columns, *filter(None, [study.date_column] if study.target.window or not batch.period else [])]
    # Another scale is drift, and raises an alert.
    table.parts.total(partial(refuse_ambiguities, columns=used, accept_scale=used), "Reading")
    if not len(table):
        raise DataError(f"{table.first.origin.name} has no rows to monitor. Check the extract.")
    return table
