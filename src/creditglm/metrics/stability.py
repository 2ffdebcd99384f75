"""The population stability index, on bins that are frozen at training."""

import numpy as np
from pydantic import Field

from creditglm.arrays import Floats, Integers
from creditglm.data.labels import BLANK, Factor
from creditglm.features.columns import Column
from creditglm.frozen import Frozen
from creditglm.sampling import quantile_edges, sampled_rows

_BINS = 10
_MOST_ROWS = 0.5
SCORE = "(the score)"


class Histogram(Frozen):
    """Counts by bin or level, then of blanks, then of values that could not be used."""

    edges: tuple[float, ...] | None  # each bin's highest value; none for levels
    counts: tuple[int, ...]

    @classmethod
    def of(cls, column: Column) -> Histogram:
        edges = None if isinstance(column.values, Factor) else tuple(quantile_edges(column.present, _BINS).tolist())
        return cls(edges=edges, counts=tuple(_counts(column, edges).tolist()))

    def counts_of(self, column: Column) -> Integers:
        return _counts(column, self.edges)

    def bins_of(self, column: Column) -> Integers:
        return _bins(column, self.edges)[0]

    def psi(self, column: Column) -> float:
        return psi(np.array(self.counts), self.counts_of(column))


class Remainder(Frozen):
    """The values of a column other than the one that most rows have. Tenths of all rows would not tell them apart."""

    usual: float
    histogram: Histogram

    @classmethod
    def of(cls, column: Column) -> Remainder | None:
        if isinstance(column.values, Factor):
            return None
        present = column.present
        distinct, counts = np.unique(present[sampled_rows(len(present))], return_counts=True)
        if not len(distinct) or counts.max() < _MOST_ROWS * counts.sum():
            return None
        others = _other_than(usual := float(distinct[counts.argmax()]), column)
        return cls(usual=usual, histogram=Histogram.of(others)) if len(others.values) else None  # type: ignore[arg-type]

    def counts_of(self, column: Column) -> Integers:
        return self.histogram.counts_of(_other_than(self.usual, column))


def _other_than(usual: float, column: Column) -> Column:
    return Column(column.present[column.present != usual], None)


def psi(expected: Integers, actual: Integers) -> float:
    """The sum of (a - e) ln(a / e) over the bins' shares. A bin that only one side fills gets half a row."""
    used = (expected > 0) | (actual > 0)
    before, after = (np.maximum(counts[used], 0.5) / counts.sum() for counts in (expected, actual))
    return float(np.sum((after - before) * np.log(after / before)))


def as_column(values: Floats) -> Column:
    return Column(values, np.isnan(values))


def _counts(column: Column, edges: tuple[float, ...] | None) -> Integers:
    bins, count = _bins(column, edges)
    return np.bincount(bins, minlength=count)


def _bins(column: Column, edges: tuple[float, ...] | None) -> tuple[Integers, int]:
    """Each row's, and how many there are."""
    if isinstance(column.values, Factor):
        size = len(column.values.levels)
        bins = np.where(column.values.is_level(BLANK), size, column.values.codes.astype(np.intp))
    else:
        size = len(edges or ()) + 1
        bins = np.searchsorted(edges or (), column.values)
    if column.blank is not None:
        bins[column.blank] = size
    for fault in column.faults:
        bins[fault.rows & (bins != size)] = size + 1
    return bins, size + 2


class Profile(Frozen):
    """The training rows in counts, and the test rows' AUC."""

    score: Histogram
    columns: dict[str, Histogram]
    remainders: dict[str, Remainder] = Field(default_factory=dict)  # of the columns that mostly have one value
    rows_by_grade: tuple[int, ...] = ()
    group_edges: dict[str, tuple[float, ...]] = Field(default_factory=dict)  # of the prohibited numbers
    approval_rate: float
    auc: float
    auc_std_error: float
