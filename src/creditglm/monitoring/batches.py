"""What a batch of new rows says about a model in use."""

import datetime
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from creditglm.arrays import Floats
from creditglm.data.labels import BLANK, rows_labelled, to_factor, to_numbers
from creditglm.data.maturity import outcomes_read_on, too_young, youth_wording
from creditglm.data.tables.table import Table
from creditglm.data.target import Outcome, declined
from creditglm.errors import DataError, counted, listing
from creditglm.features.rows import EncodedRows
from creditglm.metrics.discrimination import auc
from creditglm.metrics.grades import grade_tests
from creditglm.metrics.scored import Scored
from creditglm.metrics.stability import SCORE, Profile, as_column
from creditglm.models.model import Model
from creditglm.monitoring.drift import (
    FALSE_ALARMS,
    MATERIAL_UNUSABLE,
    OUTCOMES,
    AlertRules,
    DriftMeasure,
    book_default_rate,
)
from creditglm.names import Headers
from creditglm.registry.champion import Champion
from creditglm.scoring.reading import reader_like_training, refuse_ambiguities
from creditglm.study.data import Source
from creditglm.study.options import ColumnType, ReadOptions
from creditglm.study.schema import Study

_LEAST_OF_EACH_CLASS = 10
_FEWEST_ROWS_OF_A_NAMED_LABEL = 5
_FEW_ROWS = 100  # fewer cannot fill the ten bins of a PSI


@dataclass(frozen=True)
class Batch:
    source: Source
    folder: Path  # where a relative path starts
    reading: ReadOptions | None = None  # in place of the study's
    as_of: datetime.date | None = None  # in place of the study's


@dataclass(frozen=True)
class MonitoringResult:
    version: int
    batch: str
    fingerprint: str
    rows: int
    rows_with_outcomes: int
    readings: list[DriftMeasure]
    grades: pd.DataFrame | None
    notes: list[str]  # what could not be judged

    @property
    def alerts(self) -> list[DriftMeasure]:
        return [reading for reading in self.readings if reading.alert]

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(map(asdict, self.readings)).set_index("subject")

    def to_dict(self) -> dict[str, object]:
        about = {name: getattr(self, name) for name in ("version", "batch", "rows", "rows_with_outcomes", "notes")}
        return about | {"alerts": list(map(str, self.alerts)), "readings": list(map(asdict, self.readings))}


def observe(champion: Champion, study: Study, batch: Batch) -> MonitoringResult:
    model, record, profile = champion.model, champion.model.record, champion.model.record.profile
    assert profile is not None
    table = _read(model, study, batch)
    prediction = model.prediction(table.with_strays())
    rows, probability = prediction.rows, prediction.probability

    # The whole book's default rate matters most, and has half of the false alarms to itself.
    count = 3 * len(model.columns) + 2 * len(profile.remainders) + len(record.grades or ()) + 4
    limits = AlertRules(study.monitoring, FALSE_ALARMS / 2 / count)
    readings = [*_input_readings(rows, profile, limits), *_score_readings(model, probability, profile, limits)]

    notes = list(filter(None, [table.origin.encoding_note]))
    if len(table) < _FEW_ROWS:
        notes.append(f"Only {counted(len(table), 'row')} came, too few to show any but gross drift.")
    if target := Headers(table.frame.columns).find(record.outcome.column):
        readings += _unknown_outcomes(table.frame[target], record.outcome, study, notes)
    outcomes, grades = _outcomes(table.frame, probability, champion, study, batch, notes), None
    tolerance = study.gates.calibration_tolerance
    if len(outcomes):
        readings.append(book_default_rate(outcomes, tolerance, FALSE_ALARMS / 2))
    if min(np.count_nonzero(outcomes.event), np.count_nonzero(~outcomes.event)) >= _LEAST_OF_EACH_CLASS:
        grades = grade_tests(outcomes, record.grades or {})
        readings += [limits.auc(auc(outcomes), profile), *limits.grades(grades, record.statistics.rows, tolerance)]
    elif len(outcomes):
        notes.append(f"AUC and grades are not judged: they need {_LEAST_OF_EACH_CLASS} new loans of each outcome.")
    else:
        lack = "no new, scored loan has an outcome yet" if target else f'there is no column "{record.outcome.column}"'
        notes.append(f"AUC and default rates are not judged: {lack}.")
    return MonitoringResult(
        champion.version, table.origin.name, table.fingerprint, len(table), len(outcomes), readings, grades, notes
    )


def _read(model: Model, study: Study, batch: Batch) -> Table:
    reader, dates = reader_like_training(model, study.read, batch.reading), filter(None, [study.date_column])
    types = {model.record.outcome.column: ColumnType(kind="text")} | dict.fromkeys(dates, ColumnType(kind="date"))
    id_column = model.record.file_format.id_column
    table = replace(reader, folder=batch.folder, types=types | dict(reader.types), id_column=id_column).read(
        batch.source
    )
    for name in model.columns:
        Headers(table.frame.columns).require(name, table.origin.name)
    used = [*model.columns, *filter(None, [study.date_column] if study.target.window else [])]
    refuse_ambiguities(table, used, accept_scale=used)  # another scale is drift, and raises an alert
    if not len(table):
        raise DataError(f"{table.origin.name} has no rows to monitor. Check the extract.")
    return table


def _input_readings(rows: EncodedRows, profile: Profile, limits: AlertRules) -> Iterator[DriftMeasure]:
    for name, frozen in profile.columns.items():
        yield from limits.column(name, frozen, frozen.counts_of(rows.column_with_all_faults(name)))
        if remainder := profile.remainders.get(name):
            counts = remainder.counts_of(rows.column(name))
            yield from limits.remainder(name, remainder, counts, len(rows), sum(frozen.counts))


def _score_readings(model: Model, probability: Floats, profile: Profile, limits: AlertRules) -> Iterator[DriftMeasure]:
    scored, rows = probability[~np.isnan(probability)], len(probability)
    training_rows, material = sum(profile.score.counts), limits.rules.rate_change
    yield limits.rate(SCORE, "unscored_rate", rows - len(scored), rows, 0.0, training_rows, material)
    if len(scored):
        approved = int(np.count_nonzero(~declined(scored, model.record.cutoff or 0.0, model.record.outcome.event_is)))
        yield limits.shift(SCORE, profile.score, profile.score.counts_of(as_column(scored)))
        yield limits.rate(
            SCORE, "approval_rate", approved, len(scored), profile.approval_rate, training_rows, material, both=True
        )


def _unknown_outcomes(target: pd.Series, outcome: Outcome, study: Study, notes: list[str]) -> list[DriftMeasure]:
    """If defaults came under a new label, the rest of the book would look sound. It adds to `notes`."""
    unknown = outcome.unknown(target, study.target.exclude)
    if not unknown.any():
        return []
    found = to_factor(target[unknown])
    counts = zip(found.levels, found.counts(), strict=True)
    named = listing(f'"{label}"' for label, rows in counts if rows >= _FEWEST_ROWS_OF_A_NAMED_LABEL) or "rare labels"
    notes.append(
        f"In {counted(unknown.sum(), 'row')} the outcome is one that the model does not know ({named}), and does not "
        "count. Correct them; or if they have no outcome yet, list those labels under target.exclude."
    )
    share = float(unknown.sum() / np.count_nonzero(~rows_labelled(target, (*study.target.exclude, BLANK))))
    return [DriftMeasure(OUTCOMES, "unknown_rate", share, 0.0, MATERIAL_UNUSABLE, share > MATERIAL_UNUSABLE)]


def _outcomes(
    frame: pd.DataFrame, probability: Floats, champion: Champion, study: Study, batch: Batch, notes: list[str]
) -> Scored:
    """The scored rows whose outcome is known and mature, and that the model was not trained on. It adds to `notes`."""
    outcome, headers = champion.model.record.outcome, Headers(frame.columns)
    target = frame.get(headers.find(outcome.column), pd.Series(np.full(len(frame), np.nan)))
    event = outcome.events(target)
    known = (event | rows_labelled(target, outcome.non_event)) & ~np.isnan(probability)
    weights = (
        to_numbers(frame[name]) if study.weights and (name := headers.find(study.weights)) else np.ones(len(frame))
    )
    known &= np.isfinite(weights) & (weights > 0)
    if known.any() and (trained_on := champion.footprint.holds(frame)) is not None:
        known &= ~trained_on
    if known.any() and (window := study.target.window) and study.date_column:
        window = window.model_copy(update={"as_of": batch.as_of or window.as_of})
        dates = frame.get(headers.find(study.date_column), pd.Series(pd.NaT, frame.index, "datetime64[s]"))
        if undated := np.count_nonzero(known & dates.isna()):
            notes.append(f'{counted(undated, "outcome")} cannot count, for want of a date in "{study.date_column}".')
        known &= dates.notna().to_numpy()
        # Young loans show only their early defaults, which would look like a failing model.
        if (as_of := outcomes_read_on(window, [dates])) and (young := known & too_young(dates, window, as_of)).any():
            notes.append(
                f"The outcomes of {counted(young.sum(), 'loan')} do not count: they {youth_wording(window, as_of)}. "
                "If outcomes were read later, give that day with --as-of or target.window.as_of."
            )
            known &= ~young
    return Scored(probability, event, weights, outcome.event_is).take(known)
