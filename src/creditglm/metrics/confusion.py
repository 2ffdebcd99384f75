"""Confusion metrics. A row is predicted to have the event if its probability is strictly above the cutoff.

| metric      | formula                  | not defined when       |
| sensitivity | TP / (TP + FN)           | there are no events    |
| specificity | TN / (TN + FP)           | all rows are events    |
| precision   | TP / (TP + FP)           | none is predicted      |
| F1          | 2 TP / (2 TP + FP + FN)  | neither of those holds |

All run from 0 to 1, and higher is better. The baseline is the accuracy of approving everyone.
"""

import numpy as np
import pandas as pd

from creditglm.arrays import Floats
from creditglm.metrics.scored import Scored, ratio

SWEEP = np.arange(101) / 100


def confusion(scored: Scored, cutoffs: Floats | None = None) -> pd.DataFrame:
    """A row for each cutoff; by default for every one that decides differently."""
    ranking = scored.ranking
    cutoffs = ranking.cutoffs() if cutoffs is None else np.asarray(cutoffs, dtype=float)
    positions = ranking.positions(cutoffs)
    events, others = scored.weights * scored.event, scored.weights * ~scored.event
    tp, fp = (ranking.above(side)[positions] for side in (events, others))
    fn, tn = (ranking.at_or_below(side)[positions] for side in (events, others))
    columns = {"tp": tp, "fp": fp, "tn": tn, "fn": fn} | {
        "accuracy": ratio(tp + tn, tp + fp + tn + fn),
        "baseline_accuracy": scored.mean(~scored.bad),
        "sensitivity": ratio(tp, tp + fn),
        "specificity": ratio(tn, tn + fp),
        "precision": ratio(tp, tp + fp),
        "f1": ratio(2 * tp, 2 * tp + fp + fn),
    }
    return pd.DataFrame(columns, pd.Index(cutoffs, name="cutoff"))


def decision_counts(scored: Scored, cutoff: float) -> pd.DataFrame:
    """The confusion matrix in rows, and in a lender's words."""
    counts = np.bincount(2 * scored.declined(cutoff) + scored.bad, scored.row_counts, 4).astype(int).reshape(2, 2)
    return pd.DataFrame(counts, pd.Index(["approved", "declined"], name="test rows"), ["good loans", "bad loans"])
