"""What is said of each applicant beside the probability: decision, grade, points, reasons and status."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from creditglm.arrays import Floats, Mask
from creditglm.data.labels import Factor, label_of
from creditglm.data.target import declined
from creditglm.features.faults import Fault
from creditglm.features.rows import EncodedRows
from creditglm.metrics.grades import grade_places
from creditglm.models.predictor import Prediction
from creditglm.models.record import ModelRecord
from creditglm.scoring.reasons import DeclineReasons
from creditglm.scoring.scorecard import points_of

OK = "ok"
_TEXT = pd.StringDtype(na_value=np.nan)
Scores = dict[str, Floats | Factor | pd.arrays.IntegerArray]  # a code of -1 is a blank


def scores_of(record: ModelRecord, reasons: DeclineReasons, prediction: Prediction, cutoff: float | None) -> Scores:
    """Without a cutoff, there are no decisions and no reasons."""
    rows, probability = prediction.rows, prediction.probability
    unscored, pds = np.isnan(probability), record.outcome.pds(probability)
    scores: Scores = {"probability": probability}
    if cutoff is not None:
        scores["decision"] = decided = decisions(record, probability, cutoff)
    if record.grades:
        scores["rating_grade"] = Factor(np.where(unscored, -1, grade_places(record.grades, pds)), tuple(record.grades))
    if record.whole_points:
        totals = record.whole_points.totals(prediction.eta)
        scores["points"] = pd.arrays.IntegerArray(np.nan_to_num(totals).astype(np.int64), unscored)
    elif record.points:
        scores["points"] = points_of(pds, record.points)
    if cutoff is not None:
        ranked = reasons.of_rows(prediction.design, rows, np.flatnonzero(decided.is_level("decline")))
        scores |= {f"reason_{rank}": texts for rank, texts in enumerate(ranked, start=1)}
    return scores | {"status": _statuses(rows, prediction.faults), "filled": _filled_columns(rows, unscored)}


def decisions(record: ModelRecord, probability: Floats, cutoff: float) -> Factor:
    """With the code -1 where there is no probability."""
    codes = declined(probability, cutoff, record.outcome.event_is).view(np.int8) - np.isnan(probability)
    return Factor(codes, ("approve", "decline"))


def beside_scores(inputs: Iterable[str], scores: Collection[str]) -> list[str]:
    """The names of input columns, with a prefix for each that a score has taken."""
    names: list[str] = []
    for name in inputs:
        while name.lower() in scores or name in names:
            name = f"input_{name}"
        names.append(name)
    return names


def as_frame(scores: Scores, index: pd.Index) -> pd.DataFrame:
    columns = {name: _as_text(one) if isinstance(one, Factor) else one for name, one in scores.items()}
    return pd.DataFrame(columns, index=index, copy=False)


def _as_text(factor: Factor) -> pd.api.extensions.ExtensionArray:
    levels = pa.array([*factor.levels, None], pa.large_string())
    return _TEXT.__from_arrow__(levels.take(factor.codes.astype(np.intp) % len(levels)))


def _statuses(rows: EncodedRows, faults: list[Fault]) -> Factor:
    """For each row, OK or its first fault with the value at fault."""
    codes, known = np.zeros(len(rows), dtype=np.int32), [OK]
    for fault in faults:
        places = np.flatnonzero(fault.rows & (codes == 0))
        codes[places] = len(known)
        if fault.shows:
            value_codes, values = pd.factorize(rows.series(fault.shows).iloc[places], use_na_sentinel=False)
            codes[places] += value_codes
            known += [f"{fault.cause}: {label_of('' if pd.isna(value) else value)}" for value in values]
        else:
            known.append(fault.cause)
    return Factor(codes, tuple(known))


def _filled_columns(rows: EncodedRows, unscored: Mask) -> Factor:
    """For each row, the blank numbers that took the median though training had too few blanks to learn from."""
    blanks = {
        name: blank & ~unscored
        for name, coding in rows.encoding.columns.items()
        if coding.kind == "numeric" and not coding.had_blanks and (blank := rows.column(name).blank) is not None
    }
    codes, known = np.zeros(len(rows), dtype=np.int32), [""]
    for name, blank in blanks.items():
        places, before = pd.factorize(codes[blank])
        codes[blank] = len(known) + places
        known += [f"{known[code]}, {name}" if code else name for code in before]
    return Factor(codes - 1, tuple(known[1:]))
