"""Probabilities beside outcomes. One sort of them gives every cutoff."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from creditglm.arrays import Floats, Integers, Mask
from creditglm.data.evidence import design_effect
from creditglm.data.loans import Loans
from creditglm.data.target import declined, of_default
from creditglm.metrics.recalibration import times_odds
from creditglm.sampling import sampled_rows
from creditglm.study.options import EventIs


@dataclass(frozen=True)
class Ranking:
    """Position k is any cutoff that has the k lowest distinct probabilities at or below it."""

    distinct: Floats  # rising
    rank: Integers  # each row's place among them

    def per_rank(self, amounts: Floats) -> Floats:
        return np.bincount(self.rank, amounts, len(self.distinct)).astype(np.float64, copy=False)

    def at_or_below(self, amounts: Floats) -> Floats:
        """The rows' total at each position."""
        return np.append(0.0, np.cumsum(self.per_rank(amounts)))

    def above(self, amounts: Floats) -> Floats:
        return np.append(np.cumsum(self.per_rank(amounts)[::-1])[::-1], 0.0)

    def positions(self, cutoffs: Floats) -> Integers:
        return np.searchsorted(self.distinct, cutoffs, side="right")

    def cutoffs(self) -> Floats:
        """One for each position, midway between its neighbours so that rounding cannot move a tie."""
        low, high = self.distinct[:-1], self.distinct[1:]
        middles = (low + high) / 2
        return np.concatenate([[0.0], np.where(middles < high, middles, low), [1.0]])


@dataclass(frozen=True)
class Scored:
    probability: Floats  # of the event
    event: Mask
    weights: Floats
    event_is: EventIs = "bad"
    rows: Floats | None = None  # where an entry is a group of rows: how many,
    squares: Floats | None = None  # and the sum of their squared weights, times any design effect

    @classmethod
    def of(cls, loans: Loans, probability: Floats) -> Scored:
        """Set probabilities beside these loans' outcomes. Every interval and test then allows for repeat borrowers."""
        scored = cls(probability, loans.event, loans.row_weights, loans.outcome.event_is)
        if loans.borrowers is None:
            return scored
        return replace(scored, squares=scored.weights**2 * design_effect(loans.bad, scored.weights, loans.borrowers))

    def __len__(self) -> int:
        return len(self.event)

    def take(self, rows: np.ndarray | slice) -> Scored:
        of_groups = (None if amounts is None else amounts[rows] for amounts in (self.rows, self.squares))
        return Scored(self.probability[rows], self.event[rows], self.weights[rows], self.event_is, *of_groups)

    @property
    def row_counts(self) -> Floats:
        return np.ones(len(self)) if self.rows is None else self.rows

    @property
    def squared_weights(self) -> Floats:
        return self.weights**2 if self.squares is None else self.squares

    def count(self, entries: Mask | slice = slice(None)) -> int:
        """Of rows."""
        return round(self.row_counts[entries].sum())

    def of_typical_rows(self, values: Floats) -> Floats:
        """A group's value is repeated by its size."""
        if self.rows is None:
            return values
        return values[np.cumsum(self.rows).searchsorted(sampled_rows(self.count()), side="right")]

    @cached_property
    def ranking(self) -> Ranking:
        distinct, rank = np.unique(self.probability, return_inverse=True)
        return Ranking(distinct, rank.astype(np.int32))

    @property
    def bad(self) -> Mask:
        return of_default(self.event, self.event_is)

    @property
    def pd(self) -> Floats:
        return of_default(self.probability, self.event_is)

    @property
    def effective_weights(self) -> Floats:
        """Scaled to add up to Kish's effective sample size, so that tests ignore the weights' unit."""
        return self.weights * (self.weights.sum() / self.squared_weights.sum())

    def declined(self, cutoff: float) -> Mask:
        return declined(self.probability, cutoff, self.event_is)

    def mean(self, values: np.ndarray) -> float:
        return float(values @ self.weights / self.weights.sum())

    def recalibrated(self, odds_factor: float) -> Scored:
        """The same rows with the probabilities that a recalibrated model gives."""
        return self if odds_factor == 1 else replace(self, probability=times_odds(self.probability, odds_factor))

    def reweighted(self, odds_factor: float) -> Scored:
        """Weighted to the population whose odds of the event are that many times ours."""
        if odds_factor == 1:
            return self
        factors = np.where(self.event, odds_factor, 1)
        return replace(self, weights=self.weights * factors, squares=self.squared_weights * factors**2)

    def in_population(self, odds_factor: float) -> Scored:
        return self.recalibrated(odds_factor).reweighted(odds_factor)


def ratio(part: Floats, whole: Floats) -> Floats:
    """NaN where it is not defined."""
    return np.divide(part, whole, out=np.full(np.broadcast(part, whole).shape, np.nan), where=whole != 0)
