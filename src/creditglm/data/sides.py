"""The training rows, or the test rows: all of them in parts, and a sample that is in memory.

A small table is its own sample. In that of a large one, each row's lot depends on its position and the seed alone. The
rarer outcome, rare values and blanks are drawn more often than the typical row, and so weigh less.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from creditglm.arrays import Floats, Integers, are_whole
from creditglm.data.evidence import design_effect
from creditglm.data.loans import LoanPart, Loans
from creditglm.data.roles import Roles
from creditglm.parts import Parts, added
from creditglm.sampling import random_fractions, sampled_rows

SAMPLE_ROWS, SAMPLE_CELLS = 1_000_000, 60_000_000  # of the training and test rows together
_LEAST_SHARE_OF_THE_RARER = 0.14
_FEW_VALUES = 100  # a number with more is followed only at its ends and its blanks
_SHARE_FOR_RARE_VALUES = 0.03  # of the sample, in one column
_ROWS_OF_A_VALUE = (30, 200)  # at least and at most, for a rare one that has so many
_SEED_OF_THE_SAMPLE = 2**32  # beyond any that splits the rows


class Counts(NamedTuple):
    """By outcome, the other one first."""

    rows: Integers
    weights: Floats
    fractional_parts: int  # those with a weight that is not a whole number

    @classmethod
    def of(cls, loans: Loans) -> Counts:
        is_fractional = loans.weights is not None and not are_whole(loans.weights)
        weights = np.bincount(loans.event, loans.weights, 2).astype(float)
        return cls(np.bincount(loans.event, minlength=2), weights, int(is_fractional))


@dataclass(frozen=True)
class Side:
    parts: Parts[LoanPart]
    counts: Counts
    sample: Loans
    share: float = 1.0  # of the typical rows that are in the sample, where they keep their own weights
    typical: Integers | None = None  # the sample's rows that a plain random draw would have; none if all are
    in_use: tuple[str, ...] = ()  # the columns that the formulas have
    census: dict[str, pd.DataFrame] = field(default_factory=dict)  # by column, each label's rows and loans

    def __len__(self) -> int:
        return int(self.counts.rows.sum())

    @property
    def is_sampled(self) -> bool:
        return not self.parts.is_whole

    @property
    def has_whole_weights(self) -> bool:
        """Whether all weights are whole numbers and some are above one, so that they could be counts."""
        return not self.counts.fractional_parts and float(self.counts.weights.sum()) > len(self)

    @property
    def event_rate(self) -> float:
        return float(self.counts.weights[1] / self.counts.weights.sum())

    def design_effect(self) -> float:
        """Return the design effect of repeat borrowers in all rows. A sample has only a share of each one's rows."""
        loans = self.sample if self.typical is None else self.sample.take(self.typical)
        share = self.share if self.is_sampled else 1.0
        return 1 + (design_effect(loans.bad, loans.row_weights, loans.borrowers) - 1) / share

    def typical_rows(self) -> Integers:
        """Enough of them to show a distribution."""
        if self.typical is None:
            return sampled_rows(len(self.sample))
        return self.typical[sampled_rows(len(self.typical))]

    def with_rows(self, positions: Integers) -> Side:
        """The sample has these rows too, each standing for itself alone."""
        rows = list(self.parts.each(partial(_at, np.setdiff1d(positions, self.sample.frame.index)), "Finding rows"))
        more = Loans.joined(rows)
        return replace(self, sample=Loans.joined([self.sample, replace(more, weights=more.row_weights * self.share)]))


def count_rows(parts: Parts[LoanPart]) -> tuple[Parts[LoanPart], Counts]:
    by_part = list(parts.each(_counts, "Counting rows"))
    return parts.of_sizes([int(one.rows.sum()) for one in by_part]), reduce(added, by_part)


def sampled(parts: Parts[LoanPart], counts: Counts, share: float, roles: Roles, seed: int) -> Side:
    """It has every label of the columns that a run looks at, and every value of those numbers that have few."""
    if parts.is_whole:
        [part] = parts.values("Sampling")
        return Side(parts, counts, part.loans)
    columns = list(dict.fromkeys([*roles.predictors, *roles.prohibited, *roles.segments]))
    census = _merged(parts.each(partial(_census, columns), "Counting levels"))
    by_outcome = np.maximum(share, _LEAST_SHARE_OF_THE_RARER * share * counts.rows.sum() / counts.rows).clip(max=1)
    by_value = {}
    for name, table in census.items():
        chances = (
            np.clip(_SHARE_FOR_RARE_VALUES * share * counts.rows.sum() / len(table), *_ROWS_OF_A_VALUE) / table["rows"]
        )
        if (chances > share).any():
            by_value[name] = chances[chances > share].clip(upper=1)
    drawn, are_typical = zip(*parts.each(partial(_drawn, share, by_outcome, by_value, seed), "Sampling"), strict=True)
    if counts.fractional_parts or roles.options.weights_are == "sampling":
        census = {name: table.assign(loans=table["rows"]) for name, table in census.items()}
    typical = np.flatnonzero(np.concatenate(are_typical))
    return Side(parts, counts, Loans.joined(drawn), share, typical, tuple(roles.predictors), census)


def share_to_sample(rows: int, columns: int) -> float:
    return min(SAMPLE_ROWS / rows, SAMPLE_CELLS / columns / rows, 1.0)


def _counts(part: LoanPart) -> Counts:
    return Counts.of(part.loans)


def _at(positions: Integers, part: LoanPart) -> Loans:
    return part.loans.take(part.loans.frame.index.isin(positions))


def _census(columns: list[str], part: LoanPart) -> dict[str, tuple[pd.DataFrame, bool]]:
    """With whether a column has too many values to count them all."""
    found, weights = {}, part.loans.weights
    for name in columns:
        column, has_many = part.loans.frame[name], False
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes, values = column.array.codes.astype(np.intp) + 1, column.cat.categories.insert(0, np.nan)
        elif column.dtype.kind == "f":
            if has_many := column.iloc[:5_000].nunique() > _FEW_VALUES:
                column = column[_is_at_an_end(column.to_numpy())]
            codes, values = pd.factorize(column, use_na_sentinel=False)
        else:
            continue
        rows = np.bincount(codes, minlength=len(values))
        loans = rows if weights is None or has_many else np.bincount(codes, weights, len(values))
        found[name] = pd.DataFrame({"rows": rows, "loans": loans}, values)[rows > 0], has_many
    return found


def _is_at_an_end(numbers: Floats) -> np.ndarray:
    return np.isnan(numbers) | (numbers == np.fmin.reduce(numbers)) | (numbers == np.fmax.reduce(numbers))


def _merged(by_part: Iterable[dict[str, tuple[pd.DataFrame, bool]]]) -> dict[str, pd.DataFrame]:
    merged, have_many = dict[str, pd.DataFrame](), set()
    for found in by_part:
        for name, (table, has_many) in found.items():
            table = pd.concat([merged.get(name), table]).groupby(level=0, dropna=False).sum()
            if has_many or name in have_many or (table.index.dtype.kind == "f" and table.index.nunique() > _FEW_VALUES):
                have_many.add(name)
                table = table[_is_at_an_end(table.index.to_numpy())]
            merged[name] = table
    return merged


def _drawn(
    share: float, by_outcome: Floats, by_value: dict[str, pd.Series], seed: int, part: LoanPart
) -> tuple[Loans, np.ndarray]:
    loans = part.loans
    chances = by_outcome.take(loans.event.view(np.int8))
    for name, of_rare in by_value.items():
        rows = np.flatnonzero(loans.frame[name].isin(of_rare.index))
        own = of_rare.to_numpy().take(of_rare.index.get_indexer(loans.frame[name].iloc[rows].to_numpy()))
        chances[rows] = np.maximum(chances[rows], own)
    drawn = random_fractions(loans.frame.index.to_numpy(), _SEED_OF_THE_SAMPLE + seed)
    sample = loans.take(rows := np.flatnonzero(drawn < chances))
    if (factors := share / chances[rows]).min(initial=1) < 1:
        sample = replace(sample, weights=sample.row_weights * factors)
    return sample, drawn[rows] < share
