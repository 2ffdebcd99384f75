"""What each column does in a model, set beside what it does alone."""

import numpy as np
import pandas as pd

from creditglm.features.sample import Sample
from creditglm.metrics.discrimination import auc
from creditglm.metrics.scored import Scored
from creditglm.models.model import Model
from creditglm.sampling import sampled_rows
from creditglm.scoring.contributions import column_effects

_MOST_ROWS = 20_000
_CLEAR = 4.0  # standard errors by which a column alone must differ from chance
_FIRM, _MATERIAL = 0.5, 0.1  # the correlation of a number's ranks with its effect, and the spread of that effect


def strongest_columns(model: Model, loans: pd.DataFrame) -> list[str]:
    """By the spread of their effects."""
    return _effects(model, loans).std().sort_values(ascending=False).index.tolist()


def opposed_columns(model: Model, sample: Sample) -> list[str]:
    """The numbers whose effect clearly goes one way, and whose default rates clearly go the other."""
    rows, opposed = sampled_rows(len(sample.loans), _MOST_ROWS), []
    effects, bad, weights = _effects(model, sample.loans.frame), sample.loans.bad[rows], sample.loans.row_weights[rows]
    for name, coding in model.record.encoding.columns.items():
        column = sample.rows.column(name)
        filled = ~column.is_blank[rows]
        if coding.kind == "numeric" and effects[name][filled].std() > _MATERIAL and 0 < bad[filled].mean() < 1:
            numbers = np.asarray(column.values)[rows][filled]
            alone = auc(Scored(numbers, bad[filled], weights[filled]))
            ranks = pd.Series(numbers).rank()
            trend = np.corrcoef(ranks, effects[name][filled])[0, 1] if numbers.min() < numbers.max() else 0
            if abs(alone.value - 0.5) > _CLEAR * alone.std_error and trend * np.sign(alone.value - 0.5) < -_FIRM:
                opposed.append(name)
    return opposed


def _effects(model: Model, loans: pd.DataFrame) -> pd.DataFrame:
    prediction = model.prediction(loans.iloc[sampled_rows(len(loans), _MOST_ROWS)], extrapolating=True)
    effects = column_effects(model.record, prediction.design, prediction.rows)
    return pd.DataFrame(effects(np.arange(len(prediction.eta))).T, columns=model.columns)
