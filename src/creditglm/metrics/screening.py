"""Measures of one column, behind the warnings of validation and the advice of `creditglm init`."""

import numpy as np
import pandas as pd

from creditglm.arrays import Floats, Integers, Mask
from creditglm.data.labels import holds_numbers, to_factor, to_numbers
from creditglm.metrics.discrimination import auc
from creditglm.metrics.scored import Scored
from creditglm.sampling import quantile_edges, random_fractions, sampled_rows

MOST_ROWS = 50_000
_BINS = 20
_FENCE = 2.5


def outlier_bounds(numbers: Floats) -> tuple[float, float] | None:
    """Beyond these a value is far from even the outer hundredth. None where hardly any values differ."""
    sample = numbers[sampled_rows(len(numbers), MOST_ROWS)]
    sample = sample[np.isfinite(sample)]
    if not len(sample):
        return None
    ordered = np.sort(sample)
    if len(gaps := np.flatnonzero(np.diff(ordered) > _FENCE * (ordered[:-1] - ordered[0]))):
        last = gaps[-1]  # past it, some rows stand apart, as scores that are ten times too large do
        if 0.8 < last / len(ordered) < 0.99 and len(np.unique(ordered[:last])) >= _BINS:
            return float(ordered[0]), float(ordered[last])
    low, middle, high = np.quantile(sample, [0.01, 0.5, 0.99], method="nearest")
    if middle > 0 and low > 0 and high > 4 * middle:  # amounts spread by factors, not by steps
        return float(low - _FENCE * (high - low)), float(high * (high / middle) ** 1.5)
    return (float(low - _FENCE * (high - low)), float(high + _FENCE * (high - low))) if high > low else None


def strength_alone(column: pd.Series, event: Mask) -> float:
    """The AUC of a column's event rates by level or band."""
    rows = sampled_rows(len(column), MOST_ROWS)
    if (event := event[rows]).all() or not event.any():
        return 0.5
    return auc(Scored(crossed_rates(column.iloc[rows], event, prior_rows=1), event, np.ones(len(event)))).value


def crossed_rates(column: pd.Series, event: Mask, prior_rows: float) -> Floats:
    """Each half of the rows gets the other half's rates, so that noise does not pass for strength."""
    codes = _bands(column)
    halves, rates = random_fractions(np.arange(len(event)), seed=0) < 0.5, np.empty(len(event))
    for half in (halves, ~halves):
        events, counts = (np.bincount(codes[~half], amounts, codes.max() + 1) for amounts in (event[~half], None))
        rates[half] = ((events + prior_rows * event.mean()) / (counts + prior_rows))[codes[half]]
    return rates


def _bands(column: pd.Series) -> Integers:
    if not holds_numbers(column):
        return to_factor(column).codes.astype(np.intp)
    numbers = to_numbers(column)
    blank = np.isnan(numbers)
    edges = quantile_edges(numbers[~blank], _BINS)
    # A value on an edge gets a band of its own, as the zeros of a column of recoveries need.
    bands = np.searchsorted(edges, numbers) + np.searchsorted(edges, numbers, side="right")
    return np.where(blank, 2 * len(edges) + 1, bands)
