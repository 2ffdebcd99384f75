"""What a batch of new rows says about a model in use."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from creditglm.arrays import Floats, Mask
from creditglm.errors import DataError, counted
from creditglm.evaluation.discrimination import auc
from creditglm.evaluation.drift import FALSE_ALARMS, Limits, Reading
from creditglm.evaluation.grades import grade_tests
from creditglm.evaluation.scored import Scored
from creditglm.evaluation.stability import SCORE, as_column
from creditglm.labels import rows_labelled, to_numbers
from creditglm.models.file_scoring import reader_like_training, refuse_doubts
from creditglm.names import Headers
from creditglm.study.data import Source
from creditglm.study.options import ColumnType
from creditglm.study.schema import Study
from creditglm.training.champion import Champion

_LEAST_OF_EACH_CLASS = 10
_FEW_ROWS = 100  # fewer cannot fill the ten bins of a PSI


@dataclass(frozen=True)
class Observation:
    version: int
    batch: str
    fingerprint: str
    rows: int
    rows_with_outcomes: int
    readings: list[Reading]
    grades: pd.DataFrame | None
    notes: list[str]  # what could not be judged

    @property
    def alerts(self) -> list[Reading]:
        return [reading for reading in self.readings if reading.alert]

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(map(asdict, self.readings)).set_index("subject")

    def to_dict(self) -> dict[str, object]:
        about = {name: getattr(self, name) for name in ("version", "batch", "rows", "rows_with_outcomes", "notes")}
        return about | {"alerts": list(map(str, self.alerts)), "readings": list(map(asdict, self.readings))}


def observe(champion: Champion, study: Study, source: Source, folder: Path) -> Observation:
    model, record, profile = champion.model, champion.model.record, champion.model.record.profile
    assert profile is not None
    reader = reader_like_training(model, study.read)
    types = {record.outcome.column: ColumnType(kind="text")}
    types |= dict.fromkeys(filter(None, [study.date_column]), ColumnType(kind="date"))
    table = replace(
        reader, folder=folder, types=types | dict(reader.types), id_column=record.file_format.id_column
    ).read(source)
    for name in model.columns:
        Headers(table.frame.columns).require(name, table.origin.name)
    refuse_doubts(table, [*model.columns, *filter(None, [study.date_column] if study.target.window else [])])
    if not len(table):
        raise DataError(f"{table.origin.name} has no rows to monitor. Check the extract.")

    rows = model.encode(table.frame)
    probability = model.probabilities(rows)
    scored = probability[~np.isnan(probability)]
    limits = Limits(study.monitoring, FALSE_ALARMS / (3 * len(model.columns) + len(record.grades or ()) + 4))
    readings = [
        reading
        for name, frozen in profile.columns.items()
        for reading in limits.column(name, frozen, frozen.counts_of(rows.column(name)))
    ]
    training_rows, material = sum(profile.score.counts), study.monitoring.rate_change
    readings.append(
        limits.rate(SCORE, "unscored_rate", len(table) - len(scored), len(table), 0.0, training_rows, material)
    )
    if len(scored):
        approved = int(np.count_nonzero(~model.declines(scored, record.cutoff or 0.0)))
        readings += [
            limits.shift(SCORE, profile.score, profile.score.counts_of(as_column(scored))),
            limits.rate(
                SCORE, "approval_rate", approved, len(scored), profile.approval_rate, training_rows, material, True
            ),
        ]

    outcomes, grades = _outcomes(table.frame, probability, champion, study), None
    if min(np.count_nonzero(outcomes.event), np.count_nonzero(~outcomes.event)) >= _LEAST_OF_EACH_CLASS:
        grades = grade_tests(outcomes, record.grades or {})
        readings.append(limits.auc(auc(outcomes), profile))
        readings += limits.grades(grades, record.statistics.rows, study.gates.calibration_tolerance)
    notes = [f"Only {counted(len(table), 'row')} came, too few to show any but gross drift."] * (len(table) < _FEW_ROWS)
    if grades is None:
        lack = f"they need {_LEAST_OF_EACH_CLASS} new loans of each outcome, and {len(outcomes):,} have any"
        if Headers(table.frame.columns).find(record.outcome.column) is None:
            lack = f'there is no column "{record.outcome.column}"'
        notes.append(f"AUC and default rates are not judged: {lack}.")
    return Observation(
        champion.version, table.origin.name, table.fingerprint, len(table), len(outcomes), readings, grades, notes
    )


def _outcomes(frame: pd.DataFrame, probability: Floats, champion: Champion, study: Study) -> Scored:
    """The scored rows whose outcome is known and mature, and that the model was not trained on."""
    outcome, headers = champion.model.record.outcome, Headers(frame.columns)
    target = frame.get(headers.find(outcome.column), pd.Series(np.full(len(frame), np.nan)))
    event = rows_labelled(target, outcome.event)
    known = (event | rows_labelled(target, outcome.non_event)) & ~np.isnan(probability)
    weights = (
        to_numbers(frame[name]) if study.weights and (name := headers.find(study.weights)) else np.ones(len(frame))
    )
    known &= np.isfinite(weights) & (weights > 0)
    if known.any():
        known &= _mature(frame, study)
        if (trained_on := champion.footprint.holds(frame)) is not None:
            known &= ~trained_on
    return Scored(probability, event, weights, outcome.event_is).take(known)


def _mature(frame: pd.DataFrame, study: Study) -> Mask | bool:
    """Young loans show only their early defaults, which would look like a failing model."""
    if not (study.target.window and study.date_column):
        return True
    if (header := Headers(frame.columns).find(study.date_column)) is None:
        return False
    return (frame[header] <= pd.Timestamp.now() - pd.DateOffset(months=study.target.window.months)).to_numpy()
