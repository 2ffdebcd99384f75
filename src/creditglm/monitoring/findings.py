"""Hold some of a batch's rows against a version."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from creditglm.arrays import Integers, Mask
from creditglm.data.labels import Factor, in_level_order
from creditglm.errors import counted, listing
from creditglm.metrics import fairness
from creditglm.metrics.discrimination import auc
from creditglm.metrics.grades import grade_tests
from creditglm.metrics.materiality import LEAST_OF_EACH_OUTCOME
from creditglm.metrics.scored import Scored
from creditglm.metrics.segments import groups_of, note_on_small_groups
from creditglm.metrics.stability import SCORE, Profile
from creditglm.models.model import Model
from creditglm.models.predictor import Prediction
from creditglm.monitoring.drift import (
    FALSE_ALARMS,
    MATERIAL_UNUSABLE,
    OUTCOMES,
    AlertRules,
    DriftMeasure,
    book_default_rate,
)
from creditglm.monitoring.outcomes import Outcomes
from creditglm.monitoring.periods import GRADE_TOTALS, Findings, Groups, Proxy
from creditglm.monitoring.totals import Totals
from creditglm.names import Headers
from creditglm.sampling import sampled_rows
from creditglm.scoring.contributions import column_effects
from creditglm.study.decisions import PointsScale
from creditglm.study.schema import Study

_FEWEST_ROWS_OF_A_NAMED_LABEL = 5
FEW_ROWS = 100  # fewer cannot fill the ten bins of a PSI


def findings_of(totals: Totals, model: Model, study: Study, looks: int = 1) -> Findings:
    """The false alarms are shared among so many `looks`, as a file of several periods has."""
    record, profile, false_alarms = model.record, model.record.profile, FALSE_ALARMS / looks
    assert profile is not None
    grades, frame = record.grades or {}, pd.concat([frame for frame, _ in totals.samples])

    # The whole book's default rate matters most, and has half of the false alarms to itself.
    count = 3 * len(model.columns) + 2 * len(profile.remainders) + len(grades) + 4
    limits = AlertRules(study.monitoring, false_alarms / 2 / count)
    readings = [*_input_readings(totals, profile, limits), *_score_readings(totals, profile, limits)]

    notes, target = [], Headers(frame.columns).find(record.outcome.column)
    if totals.rows < FEW_ROWS:
        notes.append(f"Only {counted(totals.rows, 'row')} came, too few to show any but gross drift.")
    readings += _unknown_outcomes(totals, [] if record.outcome.definition else notes)  # their causes follow
    notes += [note.replace("{}", counted(rows, "loan"), 1) for note, rows in totals.left_out.items() if rows]
    known = totals.known if isinstance(totals.known, Scored) else totals.known.scored(record.outcome.event_is)
    area, by_grade = None, {}
    tolerance = study.gates.calibration_tolerance
    if len(known):
        readings.append(book_default_rate(known, tolerance, false_alarms / 2))
        tested = grade_tests(known, grades)
        sums = tested.assign(expected=(tested["rows"] * tested["mean_pd"]).fillna(0))[GRADE_TOTALS]
        by_grade = dict(zip(grades, sums.to_numpy().tolist(), strict=True))
    if min(known.count(known.event), known.count(~known.event)) >= LEAST_OF_EACH_OUTCOME:
        readings += [limits.auc(area := auc(known), profile), *limits.grades(tested, record.statistics.rows, tolerance)]
    elif len(known):
        notes.append(f"AUC and grades are not judged: they need {LEAST_OF_EACH_OUTCOME} new loans of each outcome.")
    else:
        lack = "no new, scored loan has an outcome yet" if target else f'there is no column "{record.outcome.column}"'
        notes.append(f"AUC and default rates are not judged: {lack}.")

    prediction, outcomes = model.prediction(frame), Outcomes.joined([own for _, own in totals.samples])
    everyone = Scored(prediction.probability, outcomes.event, outcomes.weights, record.outcome.event_is)
    is_scored = ~np.isnan(prediction.eta)
    groups = _groups(frame, everyone, outcomes.counts, is_scored & (everyone.weights > 0), model, study)
    if groups and len(frame) < totals.rows:
        notes.append(f"The batch is large, so the figures by group are of a random {counted(len(frame), 'row')}.")
    return Findings(
        rows=totals.rows,
        rows_with_outcomes=known.count(),
        readings=[*readings, *_impact_readings(groups, study.gates.min_impact_ratio, false_alarms)],
        notes=notes,
        rows_by_grade=totals.by_grade.tolist(),
        outcomes_by_grade=by_grade,
        auc=area,
        points_moved=_points_moved(model, prediction, np.flatnonzero(is_scored)),
        groups=groups,
    )


def _points_moved(model: Model, prediction: Prediction, scored: Integers) -> dict[str, float]:
    """Each column's mean effect is measured from training's. Under another link than logit, that is approximate."""
    if not len(rows := scored[sampled_rows(len(scored))]):
        return {}
    record, log_odds_per_unit = model.record, 1.0
    if record.link != "logit":
        probability = np.clip(model.link.probability(eta := prediction.eta[rows]), 1e-12, 1 - 1e-12)
        log_odds_per_unit = float(np.mean(model.link.density(eta) / (probability * (1 - probability))))
    effects = column_effects(record, prediction.design, prediction.rows)(rows).mean(axis=1)
    points = -(record.points or PointsScale()).per_log_odds * log_odds_per_unit * effects
    return dict(zip(model.columns, points.tolist(), strict=True))


def _groups(
    frame: pd.DataFrame, everyone: Scored, has_outcome: Mask, rows: Mask, model: Model, study: Study
) -> dict[str, Groups]:
    """For each prohibited column that is there."""
    headers, found, scored = Headers(frame.columns), {}, everyone.take(rows)
    assert model.record.profile is not None
    columns = {name: frame[headers.require(name)][rows] for name in model.columns} if study.prohibited else {}
    for name in filter(headers.find, study.prohibited) if rows.any() else ():
        column, edges = frame[headers.require(name)][rows], model.record.profile.group_edges
        own_edges = edges.get(Headers(edges).find(name) or "")
        groups: Factor = groups_of(column, own_edges)
        totals = fairness.group_totals(groups, scored, ~scored.declined(model.record.cutoff or 0.0), has_outcome[rows])
        proxies = fairness.proxies(groups, columns | {SCORE: pd.Series(scored.probability)})
        found[name] = Groups(
            totals=dict(zip(totals.index, totals.to_numpy().tolist(), strict=True)),
            too_small=note_on_small_groups(column, groups, own_edges),
            proxies=[Proxy(**line) for line in proxies.reset_index().to_dict("records")],
        )
    return found


def _impact_readings(groups: dict[str, Groups], least: float | None, level: float) -> Iterator[DriftMeasure]:
    """They raise an alert only where the study has a gate on the ratio."""
    for name, its_groups in groups.items():
        for one in its_groups.table().dropna(subset="impact_p").itertuples():
            alert = least is not None and one.impact_ratio < least and one.impact_p < level
            yield DriftMeasure(f"{name} = {one.Index}", "impact_ratio", one.impact_ratio, 1.0, 1 - (least or 0), alert)


def _input_readings(totals: Totals, profile: Profile, limits: AlertRules) -> Iterator[DriftMeasure]:
    for name, frozen in profile.columns.items():
        yield from limits.column(name, frozen, totals.by_column[name])
        if remainder := profile.remainders.get(name):
            yield from limits.remainder(name, remainder, totals.by_remainder[name], totals.rows, sum(frozen.counts))


def _score_readings(totals: Totals, profile: Profile, limits: AlertRules) -> Iterator[DriftMeasure]:
    scored, training_rows, material = int(totals.by_score.sum()), sum(profile.score.counts), limits.rules.rate_change
    yield limits.rate(SCORE, "unscored_rate", totals.rows - scored, totals.rows, 0.0, training_rows, material)
    if scored:
        yield limits.shift(SCORE, profile.score, totals.by_score)
        yield limits.rate(
            SCORE, "approval_rate", totals.approved, scored, profile.approval_rate, training_rows, material, both=True
        )


def _unknown_outcomes(totals: Totals, notes: list[str]) -> list[DriftMeasure]:
    """If defaults came under a new label, the rest of the book would look sound. It adds to `notes`."""
    if not (unknown := sum(totals.unknown_labels.values())):
        return []
    common = (label for label, rows in totals.unknown_labels.items() if rows >= _FEWEST_ROWS_OF_A_NAMED_LABEL)
    named = listing(f'"{label}"' for label in in_level_order(common)) or "rare labels"
    notes.append(
        f"In {counted(unknown, 'row')} the outcome is one that the model does not know ({named}), and does not "
        "count. Correct them; or if they have no outcome yet, list those labels under target.exclude."
    )
    share = unknown / totals.labelled
    return [DriftMeasure(OUTCOMES, "unknown_rate", share, 0.0, MATERIAL_UNUSABLE, share > MATERIAL_UNUSABLE)]
