"""Read a batch of new rows, and sort them into periods."""

import datetime
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from creditglm.arrays import Integers
from creditglm.data.labels import BLANK, to_factor
from creditglm.data.tables.table import Table
from creditglm.errors import DataError, StudyError, counted, listing
from creditglm.metrics.grades import grade_places
from creditglm.models.model import Model
from creditglm.monitoring.findings import findings_of
from creditglm.monitoring.outcomes import outcomes_of
from creditglm.monitoring.periods import Findings
from creditglm.names import Headers
from creditglm.registry.champion import Champion
from creditglm.scoring.reading import reader_like_training, refuse_ambiguities
from creditglm.study.data import Source
from creditglm.study.decisions import MONTH
from creditglm.study.options import ColumnType, ReadOptions
from creditglm.study.schema import Study

MOST_PERIODS = 600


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
    model, table = champion.model, _read(champion.model, study, batch)
    frame, notes = table.with_strays(), list(filter(None, [table.origin.encoding_note]))
    outcomes, rows_of = outcomes_of(table.frame, champion, study, batch.as_of), _periods(table, study, batch, notes)
    moves = _moves(frame, rows_of, model, study)
    rows_of = {period: rows for period, rows in rows_of.items() if batch.only is None or period in batch.only}
    if not rows_of:
        raise NoRowsError(f"{table.origin.name} has no rows of {listing(batch.only or ())}")
    every = np.arange(len(frame)) if batch.only is None else np.sort(np.concatenate(list(rows_of.values())))

    def findings(rows: Integers, looks: int) -> Findings:
        return findings_of(frame.iloc[rows], outcomes.take(rows), model, study, looks)

    whole, periods = findings(every, looks=1), {}
    for period, rows in rows_of.items():
        found = whole if len(rows) == len(every) else findings(rows, len(rows_of))
        periods[period] = found.model_copy(update={"moves": moves.get(period, [])})
    return MonitoringResult(
        champion.version, table.origin.name, table.fingerprint, whole, periods, [*whole.notes, *notes]
    )


def _periods(table: Table, study: Study, batch: Batch, notes: list[str]) -> dict[str, Integers]:
    """The rows of each, in order. It adds to `notes`."""
    column = Headers(table.frame.columns).find(study.date_column) if study.date_column else None
    if batch.period or column is None or table.frame[column].isna().all():
        period = batch.period or f"{datetime.datetime.now(ZoneInfo(study.timezone)):%Y-%m}"
        if not batch.period:
            notes.append(
                f"The rows have no dates, so they are recorded as this month, {period}. --period names another."
            )
        return {period: np.arange(len(table))}
    dates = table.frame[column]
    if undated := int(dates.isna().sum()):
        notes.append(
            f'{counted(undated, "row")} without a date in "{column}" count in the whole batch, and in no period.'
        )
    months = dates.groupby(dates.dt.year * 100 + dates.dt.month).indices
    if len(months) > MOST_PERIODS:
        raise DataError(f'The dates in "{column}" span over {MOST_PERIODS} months. Correct them, or give --period.')
    return {f"{int(month) // 100:04d}-{int(month) % 100:02d}": months[month] for month in sorted(months)}


def _moves(frame: pd.DataFrame, rows_of: dict[str, Integers], model: Model, study: Study) -> dict[str, list[list[int]]]:
    """By period, how many ids went from each grade, at their last showing before it, to each."""
    headers, grades = Headers(frame.columns), model.record.grades or {}
    key = next(filter(None, map(headers.find, filter(None, [study.id, study.split.group]))), None)
    if key is None or len(rows_of) < 2 or frame[key].is_unique:
        return {}
    ids, pds = to_factor(frame[key]), model.record.outcome.pds(model.prediction(frame).probability)
    places, is_usable = grade_places(grades, pds), ~(np.isnan(pds) | ids.is_level(BLANK))
    last_seen, found = np.full(len(ids.levels), -1), {}
    for period, rows in rows_of.items():
        now = np.full(len(ids.levels), -1)
        now[ids.codes[rows[is_usable[rows]]]] = places[rows[is_usable[rows]]]
        if (again := (last_seen >= 0) & (now >= 0)).any():
            cells = np.bincount(last_seen[again] * len(grades) + now[again], minlength=len(grades) ** 2)
            found[period] = cells.reshape(len(grades), -1).tolist()
        last_seen = np.where(now >= 0, now, last_seen)
    return found


def _read(model: Model, study: Study, batch: Batch) -> Table:
    reader, dates = reader_like_training(model, study.read, batch.reading), filter(None, [study.date_column])
    types = {model.record.outcome.column: ColumnType(kind="text")} | dict.fromkeys(dates, ColumnType(kind="date"))
    id_column = model.record.file_format.id_column
    table = replace(reader, folder=batch.folder, types=types | dict(reader.types), id_column=id_column).read(
        batch.source
    )
    for name in model.columns:
        Headers(table.frame.columns).require(name, table.origin.name)
    used = [*model.columns, *filter(None, [study.date_column] if study.target.window or not batch.period else [])]
    refuse_ambiguities(table, used, accept_scale=used)  # another scale is drift, and raises an alert
    if not len(table):
        raise DataError(f"{table.origin.name} has no rows to monitor. Check the extract.")
    return table
