"""Which levels are too rare to stand alone, and what they then count as."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from creditglm.arrays import Floats
from creditglm.data.labels import BLANK, OTHER, Factor, match_levels
from creditglm.data.loans import are_counts
from creditglm.solver.design import Design
from creditglm.study.options import EncodingOptions


class Pool(NamedTuple):
    labels: tuple[str, ...] = ()
    level: str = OTHER  # what they count as
    private: frozenset[str] = frozenset()  # those so rare that only the model file may name them

    def levels_left_of(self, labels: Sequence[str]) -> list[str]:
        pooled = set(self.labels)
        kept = [label for label in labels if label not in pooled]
        return list(dict.fromkeys([*kept, self.level] if pooled else kept))


def pool_of(
    found: Factor, labels: Sequence[str], weights: Floats | None, options: EncodingOptions, spared: Sequence[str] = ()
) -> Pool:
    """`labels` has what each of the factor's levels counts as before pooling. The `spared` ones stay levels.

    A pool that is itself too small joins the commonest level, or its coefficient would tell how its rows paid.
    """
    if not (options.pool_below or options.smallest_group):
        return Pool()
    rows = _by_label(labels, found.counts())
    loans = _by_label(labels, np.bincount(found.codes, weights, len(labels))) if are_counts(weights) else rows
    private = {label for label in rows if rows[label] < options.smallest_group and label not in options.never_pooled}
    rare = {label for label in rows if loans[label] < options.pool_below and label != BLANK}
    too_rare = (private | rare).difference(match_levels(spared, rows))
    pooled = tuple(label for label in rows if label in too_rare and label != OTHER)
    kept = [label for label in rows if label not in too_rare and label != OTHER]
    if pooled and kept and sum(rows[label] for label in (*pooled, OTHER)) < options.smallest_group:
        return Pool(pooled, max(kept, key=rows.__getitem__), frozenset(private))
    return Pool(pooled, OTHER, frozenset(private))


def empty_columns_of_small_groups(design: Design, fewest: int, has_an_intercept: bool, spared: set[int]) -> None:
    """A column that sets only a few rows apart, as a rare flag or combination does, is emptied and so not estimated."""
    for line in design.dense:
        usual = np.median(line[: 2 * fewest - 1])
        if np.count_nonzero(line[:1000] != usual) < fewest and 0 < np.count_nonzero(line != usual) < fewest:
            line[:] = 0
    for place, cells in enumerate(design.cells):
        if cells[0] in spared:
            continue
        rows = np.bincount(cells, minlength=design.width + 1)
        emptied, in_no_column = np.flatnonzero((rows[:-1] > 0) & (rows[:-1] < fewest)), rows[-1]
        would_stand_alone = in_no_column < fewest and (in_no_column or len(emptied))
        if would_stand_alone and has_an_intercept and place >= len(design.values):
            emptied = np.append(emptied, rows.argmax())  # the largest group shares the intercept with them
        if len(emptied):
            cells[np.isin(cells, emptied)] = design.width


def _by_label(labels: Sequence[str], amounts: np.ndarray) -> Counter[str]:
    totals = Counter[str]()
    for label, amount in zip(labels, amounts.tolist(), strict=True):
        totals[label] += amount
    return totals
