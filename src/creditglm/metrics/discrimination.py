"""How well probabilities rank. AUC counts a tie as half; Gini is 2 AUC - 1; intervals are DeLong's."""

import numpy as np
import pandas as pd

from creditglm.arrays import Floats
from creditglm.metrics.normal import Estimated
from creditglm.metrics.scored import Scored, ratio


def auc(scored: Scored) -> Estimated:
    return _from_placements(scored, _placements(scored))


def auc_difference(one: Scored, other: Scored) -> Estimated:
    """DeLong's paired comparison of two models on the same rows."""
    return _from_placements(one, _placements(one) - _placements(other))


def ks(scored: Scored) -> float:
    """The widest gap between the two classes' distributions of the probability."""
    events, others = (scored.ranking.at_or_below(scored.weights * side) for side in (scored.event, ~scored.event))
    return float(np.abs(events / events[-1] - others / others[-1]).max())


def ks_difference(one: Scored, other: Scored) -> Estimated:
    """Compare the KS of two models on the same rows, each at the cutoff where its own gap is widest."""
    on_the_right_side = []
    for scored in (one, other):
        events, others = (scored.ranking.at_or_below(scored.weights * side) for side in (scored.event, ~scored.event))
        widest = np.argmax(others / others[-1] - events / events[-1])
        on_the_right_side.append(((scored.ranking.rank >= widest) == scored.event).astype(float))
    error = _from_placements(one, on_the_right_side[0] - on_the_right_side[1]).std_error
    return Estimated(ks(one) - ks(other), error)


def average_precision(scored: Scored) -> float:
    """The area under the precision-recall curve, as a sum of steps."""
    events, rows = (scored.ranking.above(amounts) for amounts in (scored.weights * scored.event, scored.weights))
    return float(np.sum(-np.diff(events) / events[0] * events[:-1] / rows[:-1]))


def gains(scored: Scored, shares: Floats) -> pd.DataFrame:
    """The share of all defaults among each riskiest share of the rows; tied rows count in proportion."""
    riskiest_first = slice(None, None, -1 if scored.event_is == "bad" else 1)
    rows, defaults = (
        np.append(0.0, np.cumsum(scored.ranking.per_rank(amounts)[riskiest_first]))
        for amounts in (scored.weights, scored.weights * scored.bad)
    )
    captured = np.interp(shares, rows / rows[-1], defaults / defaults[-1])
    return pd.DataFrame({"captured": captured, "lift": ratio(captured, shares)}, pd.Index(shares, name="riskiest"))


def _placements(scored: Scored) -> Floats:
    """For each row, the share of the other class that is on the right side of it."""
    ranking = scored.ranking
    others, events = (ranking.at_or_below(scored.weights * ~scored.event), ranking.above(scored.weights * scored.event))
    beaten, beating = ((total[:-1] + total[1:]) / (2 * total.max()) for total in (others, events))
    return np.where(scored.event, beaten[ranking.rank], beating[ranking.rank])


def _from_placements(scored: Scored, placements: Floats) -> Estimated:
    value, variance = 0.0, 0.0
    for side in (~scored.event, scored.event):
        weights, rows = scored.weights[side], scored.count(side)
        value = float(weights @ placements[side] / weights.sum())
        spread = scored.squared_weights[side] @ (placements[side] - value) ** 2 / weights.sum() ** 2
        variance += float(spread) * rows / (rows - 1) if rows > 1 else np.nan
    return Estimated(value, float(np.sqrt(variance)))
