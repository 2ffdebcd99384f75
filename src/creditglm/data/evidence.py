"""How much the training rows can teach, counted in independent borrowers.

Knots, smoothness, pairs, bins and selection all ask here. Two things make a row worth more or less than one borrower.

- A count stands for that many loans. A sampling weight stands for loans that were never seen, so it adds no evidence:
  each outcome is worth its effective sample size, (sum of w)^2 / (sum of w^2) (Kish, Survey Sampling, 1965).
- The rows of one borrower tend to share an outcome. All rows are divided by the design effect of that: ten rows that
  always agree are worth one, and rows whose outcomes are independent keep their worth.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from creditglm.arrays import Floats, Integers, Keys, Mask, are_whole
from creditglm.errors import StudyError
from creditglm.study.options import WeightsAre


@dataclass(frozen=True)
class Evidence:
    """The outcomes of some training rows, and what each row is worth."""

    bad: Mask
    weights: Floats | None = None
    weights_are: WeightsAre | None = None
    borrowers: Keys | None = None  # rows with the same key are one borrower's

    @cached_property
    def counts(self) -> Floats | None:
        """The weights, if they say how many loans each row stands for."""
        return self.weights if self.weights_are != "sampling" and are_whole(self.weights) else None

    @cached_property
    def loans(self) -> Floats | None:
        """Each row's part of the book, as tables show it: its count, or its sampling weight over the mean weight."""
        if self.weights is None or self.counts is not None:
            return self.weights
        return self.weights / self.weights.mean()

    @cached_property
    def worth(self) -> Floats | None:
        """How many independent borrowers each row is worth. None means that each is worth one."""
        if self.weights is None and self.borrowers is None:
            return None
        worth = (1.0 if self.loans is None else self.loans) * self._worth_of_a_loan.take(self.bad)
        return worth.astype(np.float32).astype(np.float64)  # so that 0.9999999999 and 1 give the same knots

    @property
    def total(self) -> float:
        """The number of independent borrowers that all rows are worth."""
        return float(len(self.bad) if self.worth is None else self.worth.sum())

    @property
    def of_the_rarer_outcome(self) -> float:
        """The number of independent borrowers who have the rarer outcome, which is what limits a model."""
        return float(np.bincount(self.bad, self.worth, 2).min())

    @property
    def weight_scale(self) -> float:
        """The factor by which to multiply the weights, so that a weighted fit is no surer than the evidence allows.

        It makes the variance of the overall log-odds of default, 1 / good + 1 / bad, the same for both.
        """
        good, bad = np.bincount(self.bad, self.worth, 2)
        weighted_good, weighted_bad = np.bincount(self.bad, self.weights, 2)
        return float((1 / weighted_good + 1 / weighted_bad) / (1 / good + 1 / bad))

    def by_bin(self, bins: Integers, count: int) -> tuple[Floats, Floats]:
        """Return what the rows of each bin are worth, and what its bad rows are."""
        totals = np.bincount(2 * bins.astype(np.intp) + self.bad, self.worth, 2 * count).reshape(-1, 2)
        return totals.sum(axis=1, dtype=np.float64), totals[:, 1].astype(np.float64)

    def in_loans(self, worth: Floats, worth_of_bad: Floats) -> tuple[Floats, Floats]:
        """Turn the totals of `by_bin` into loans and defaults, which have the book's own default rate."""
        good = (worth - worth_of_bad) / self._worth_of_a_loan[0]
        bad = worth_of_bad / self._worth_of_a_loan[1]
        return good + bad, bad

    def borrowers_by_bin(self, bins: Integers, count: int) -> Integers:
        """Return how many different borrowers have a row in each bin, whatever their weights."""
        if self.borrowers is not None:
            bins = np.unique(self._borrower_numbers * count + bins) % count
        return np.bincount(bins, minlength=count)

    def borrowers_among(self, rows: Mask) -> int:
        """Return how many different borrowers these rows belong to."""
        return int(np.count_nonzero(rows) if self.borrowers is None else len(pd.unique(self.borrowers[rows])))

    @cached_property
    def _borrower_numbers(self) -> Integers:
        return pd.factorize(self.borrowers)[0]

    @cached_property
    def _worth_of_a_loan(self) -> Floats:
        """What one good loan is worth, and what one bad loan is."""
        loans = np.ones(len(self.bad)) if self.loans is None else self.loans
        worth = np.ones(2)
        if self.weights is not None and self.counts is None:
            worth = np.bincount(self.bad, loans, 2) / np.bincount(self.bad, loans**2, 2)
        return worth / design_effect(self.bad, loans * worth.take(self.bad), self.borrowers)


def design_effect(bad: Mask, weights: Floats, borrowers: Keys | None) -> float:
    """Return the variance of the default rate over what it would be if no two rows were one borrower's."""
    if borrowers is None or bad.all() or not bad.any():
        return 1.0
    residuals = weights * (bad - np.average(bad, weights=weights))
    by_borrower = np.bincount(pd.factorize(borrowers)[0], residuals)
    return max(float(by_borrower @ by_borrower / (residuals @ residuals)), 1.0)


def unexplained_weights(formula: str) -> StudyError:
    """Return the refusal for whole weights that meet a learned term while nothing says what they are."""
    return StudyError(
        f"The weights are whole numbers, and {formula} learns bins, shapes or a choice of columns from the data, so it "
        'must know what they mean. Set weights_are to "sampling" if the rows were drawn from a larger book, or to '
        '"counts" if a row of weight 20 stands for 20 loans whose outcomes were all observed.'
    )
