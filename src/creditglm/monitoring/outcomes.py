"""Which of a batch's outcomes count: those that are known and mature, of loans that the model did not train on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from creditglm.arrays import Floats, Mask
from creditglm.data.labels import rows_labelled, to_numbers
from creditglm.data.maturity import too_young, youth_wording
from creditglm.monitoring.working_out import CAUSE
from creditglm.names import Headers
from creditglm.registry.champion import Champion
from creditglm.study.schema import Study

_BY_ROW = ("event", "weights", "counts")
_TRAINED_ON = (
    "The outcomes of {} do not count, since the version seems to have been trained on them. "
    "About one new loan in a hundred is mistaken for such a loan."
)


@dataclass(frozen=True)
class Outcomes:
    """Each array has an entry for every row."""

    event: Mask
    weights: Floats  # zero where a row has none that can be used
    counts: Mask
    left_out: dict[str, Mask]  # by the note, in which {} stands for their number

    def take(self, rows: np.ndarray) -> Outcomes:
        left_out = {note: mask[rows] for note, mask in self.left_out.items()}
        return Outcomes(self.event[rows], self.weights[rows], self.counts[rows], left_out)

    @staticmethod
    def joined(parts: list[Outcomes]) -> Outcomes:
        """Without the notes."""
        event, weights, counts = (np.concatenate([getattr(one, key) for one in parts]) for key in _BY_ROW)
        return Outcomes(event, weights, counts, {})


def outcomes_of(frame: pd.DataFrame, champion: Champion, study: Study, read_on: pd.Timestamp | None) -> Outcomes:
    """`read_on` is the day on which the batch's outcomes were read."""
    outcome, headers, left_out = champion.model.record.outcome, Headers(frame.columns), {}
    target = frame.get(headers.find(outcome.column), pd.Series(np.full(len(frame), np.nan)))
    event, weights = outcome.events(target), np.ones(len(frame))
    if study.weights and (name := headers.find(study.weights)):
        weights = np.nan_to_num(to_numbers(frame[name]), posinf=0).clip(0)
    known = (event | rows_labelled(target, outcome.non_event)) & (weights > 0)
    if CAUSE in frame:
        left_out = {note: (frame[CAUSE] == note).to_numpy() for note in frame[CAUSE].cat.categories}
    if known.any() and (trained_on := champion.footprint.holds(frame)) is not None:
        left_out[_TRAINED_ON] = known & trained_on
        known &= ~trained_on
    if known.any() and (window := study.target.window) and study.date_column and not outcome.definition:
        dates = frame.get(headers.find(study.date_column), pd.Series(pd.NaT, frame.index, "datetime64[s]"))
        undated = f'The outcomes of {{}} cannot count, for want of a date in "{study.date_column}".'
        left_out[undated] = known & dates.isna().to_numpy()
        known &= dates.notna().to_numpy()
        # Young loans show only their early defaults, which would look like a failing model.
        if read_on:
            note = (
                f"The outcomes of {{}} do not count: they {youth_wording(window, read_on)}. "
                "If outcomes were read later, give that day with --as-of or target.window.as_of."
            )
            left_out[note] = known & too_young(dates, window, read_on)
            known &= ~left_out[note]
    return Outcomes(event, weights, known, left_out)
