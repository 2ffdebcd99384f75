"""Scored rows of any number, as some thousands of groups that have all but the same probability.

A group has one outcome, and spans a thousandth of a unit of log-odds. No given cutoff falls inside one, so counts at
those are exact. On a million rows, the AUC and the losses are right to about six digits.
"""

from dataclasses import dataclass

import numpy as np

from creditglm.arrays import Floats
from creditglm.metrics.scored import Scored
from creditglm.metrics.strategy import Stakes
from creditglm.study.options import EventIs

_GROUPS_PER_UNIT, _FARTHEST = 1024, 40.0


@dataclass(frozen=True)
class Grouped:
    """Those of several parts add up, if they have the same cutoffs."""

    keys: np.ndarray
    sums: Floats  # a line each for rows, weights, squared weights, and the weighted probability, loss and income

    @classmethod
    def of(cls, scored: Scored, cutoffs: Floats, stakes: Stakes | None = None) -> Grouped:
        """The cutoffs rise, and are on the scale of the probabilities."""
        probability, weights = scored.probability, scored.weights
        with np.errstate(divide="ignore"):
            log_odds = np.log(probability / (1 - probability)).clip(-_FARTHEST, _FARTHEST)
        steps = ((log_odds + _FARTHEST) * _GROUPS_PER_UNIT).astype(np.intp) + cutoffs.searchsorted(probability)
        money = [weights * stakes.loss, weights * stakes.income] if stakes else []
        amounts = [scored.row_counts, weights, scored.squared_weights, weights * probability, *money]
        return _summed(2 * steps + scored.event, amounts)

    def __add__(self, other: Grouped) -> Grouped:
        return _summed(np.append(self.keys, other.keys), list(np.hstack([self.sums, other.sums])))

    def scored(self, event_is: EventIs) -> Scored:
        """The two outcomes of one span get the same probability, or chance and rounding would rank them."""
        rows, weights, squares, weighted = self.sums[:4]
        _, spans = np.unique(self.keys // 2, return_inverse=True)
        probability = np.minimum(np.bincount(spans, weighted) / np.bincount(spans, weights), 1).take(spans)
        return Scored(probability, self.keys % 2 == 1, weights, event_is, rows, squares)

    def stakes(self) -> Stakes | None:
        return Stakes(*self.sums[4:] / self.sums[1]) if len(self.sums) > 4 else None


def _summed(keys: np.ndarray, amounts: list[Floats]) -> Grouped:
    first = keys.min(initial=np.iinfo(np.int32).max)
    sums = np.array([np.bincount(keys - first, one) for one in amounts], dtype=float)
    found = np.flatnonzero(sums[0])
    return Grouped(found + first, sums[:, found])
