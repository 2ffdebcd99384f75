"""Rows with their outcomes and weights."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from creditglm.arrays import Floats, Keys, Mask
from creditglm.data.labels import BLANK, holds_numbers, to_factor
from creditglm.data.target import Outcome, of_default
from creditglm.errors import DataError, counted
from creditglm.study.options import EncodingOptions

if TYPE_CHECKING:
    from creditglm.data.tables.table import Origin

BLANKS_CURE = "Fill them in, or set missing to impute or drop."


@dataclass(frozen=True)
class Loans:
    """Rows with their outcomes."""

    frame: pd.DataFrame
    outcome: Outcome
    event: Mask
    weights: Floats | None = None
    borrowers: Keys | None = None  # rows with the same key are one borrower's

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, rows: np.ndarray) -> Loans:
        weights = None if self.weights is None else self.weights[rows]
        borrowers = None if self.borrowers is None else self.borrowers[rows]
        return Loans(self.frame.iloc[rows], self.outcome, self.event[rows], weights, borrowers)

    @staticmethod
    def joined(parts: Sequence[Loans]) -> Loans:
        has_weights = any(part.weights is not None for part in parts)
        weights = np.concatenate([part.row_weights for part in parts]) if has_weights else None
        frame, event = pd.concat([part.frame for part in parts]), np.concatenate([part.event for part in parts])
        borrowers = [part.borrowers for part in parts if part.borrowers is not None]
        return Loans(frame, parts[0].outcome, event, weights, np.concatenate(borrowers) if borrowers else None)

    @property
    def bad(self) -> Mask:
        return of_default(self.event, self.outcome.event_is)

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights


@dataclass(frozen=True)
class LoanPart:
    """The valid rows of one part of a table. Their index is their position in the whole."""

    loans: Loans
    keys: np.ndarray  # the hash of each one's id, or else of what it says
    origin: Origin  # of all rows of the part
    start: int

    def take(self, rows: np.ndarray) -> LoanPart:
        return LoanPart(self.loans.take(rows), self.keys[rows], self.origin, self.start)


def without_blanks(predictors: Iterable[str], options: EncodingOptions) -> list[str]:
    """The columns in which a blank drops its row or fails the fit."""
    return [] if options.missing == "impute" else [name for name in predictors if name not in options.blanks_kept]


def usable_loans(loans: Loans, predictors: Iterable[str], options: EncodingOptions) -> Loans:
    """Leave out rows of no weight and, if that is the rule, rows with a blank."""
    usable = np.ones(len(loans), dtype=bool) if loans.weights is None else loans.weights > 0
    for column in without_blanks(predictors, options):
        blank = blank_rows(loans.frame[column])
        if options.missing == "error" and blank.any():
            raise DataError(f'Column "{column}" is blank in {counted(np.count_nonzero(blank), "row")}. {BLANKS_CURE}')
        usable &= ~blank
    return loans if usable.all() else loans.take(usable)


def blank_rows(column: pd.Series) -> Mask:
    return column.isna().to_numpy() if holds_numbers(column) else to_factor(column).is_level(BLANK)
