"""What some rows of a batch add to the figures of their period. Those of several parts add up."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from creditglm.arrays import Integers
from creditglm.data.labels import BLANK, rows_labelled, to_factor
from creditglm.data.target import declined
from creditglm.metrics.grades import grade_places
from creditglm.metrics.grouping import Grouped
from creditglm.metrics.scored import Scored
from creditglm.metrics.stability import as_column
from creditglm.models.model import Model
from creditglm.monitoring.outcomes import Outcomes
from creditglm.names import Headers
from creditglm.study.schema import Study


class Totals(NamedTuple):
    rows: int
    by_column: dict[str, Integers]  # in the bins of the model's profile, as are the next two
    by_remainder: dict[str, Integers]
    by_score: Integers
    by_grade: Integers
    approved: int
    labelled: int  # the rows with an outcome that the study does not exclude
    unknown_labels: dict[str, int]
    left_out: dict[str, int]  # scored rows whose outcomes do not count, by the note on that
    known: Scored | Grouped  # the scored rows whose outcomes count
    samples: list[tuple[pd.DataFrame, Outcomes]]


def totals_of(frame: pd.DataFrame, outcomes: Outcomes, model: Model, study: Study, sampled: Integers | None) -> Totals:
    """In a large batch, only the `sampled` rows are kept as they are."""
    record, profile, prediction = model.record, model.record.profile, model.prediction(frame)
    assert profile is not None
    rows, is_scored, grades = prediction.rows, ~np.isnan(prediction.eta), record.grades or {}
    everyone = Scored(prediction.probability, outcomes.event, outcomes.weights, record.outcome.event_is)
    scored, known = everyone.take(is_scored), everyone.take(outcomes.counts & is_scored)
    target = frame.get(Headers(frame.columns).find(record.outcome.column), pd.Series(dtype="str"))
    edges = np.sort(record.outcome.pds(np.array(list(grades.values()))))
    sample = (frame, outcomes) if sampled is None else (frame.iloc[sampled], outcomes.take(sampled))
    return Totals(
        rows=len(frame),
        by_column={name: one.counts_of(rows.column_with_all_faults(name)) for name, one in profile.columns.items()},
        by_remainder={name: one.counts_of(rows.column(name)) for name, one in profile.remainders.items()},
        by_score=profile.score.counts_of(as_column(scored.probability)),
        by_grade=np.bincount(grade_places(grades, scored.pd), minlength=len(grades)),
        approved=int(np.count_nonzero(~declined(scored.probability, record.cutoff or 0.0, scored.event_is))),
        labelled=int(np.count_nonzero(~rows_labelled(target, (*study.target.exclude, BLANK)))),
        unknown_labels=to_factor(target[record.outcome.unknown(target, study.target.exclude)]).rows_by_level(),
        left_out={note: int(np.count_nonzero(mask & is_scored)) for note, mask in outcomes.left_out.items()},
        known=known if sampled is None else Grouped.of(known, edges),
        samples=[sample],
    )
