"""Which levels are too rare to stand alone, and what they then count as."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from creditglm.data.evidence import Evidence
from creditglm.data.labels import BLANK, OTHER, Factor, match_levels
from creditglm.study.options import EncodingOptions


class Pool(NamedTuple):
    labels: tuple[str, ...] = ()
    level: str = OTHER  # what they count as
    private: frozenset[str] = frozenset()  # those of so few borrowers that they may be named nowhere

    @property
    def public_labels(self) -> list[str]:
        """Those that may be stored as text."""
        return [label for label in self.labels if label not in self.private or label == BLANK]

    @property
    def private_labels(self) -> list[str]:
        """Those that may be stored only as fingerprints."""
        return [label for label in self.labels if label in self.private and label != BLANK]

    def levels_left_of(self, labels: Sequence[str]) -> list[str]:
        pooled = set(self.labels)
        kept = [label for label in labels if label not in pooled]
        return list(dict.fromkeys([*kept, self.level] if pooled else kept))


def pool_of(
    found: Factor,
    labels: Sequence[str],
    evidence: Evidence,
    options: EncodingOptions,
    spared: Sequence[str] = (),
    census: pd.DataFrame | None = None,
) -> Pool:
    """`labels` has what each of the factor's levels counts as before pooling. The `spared` ones stay levels.

    A pool that is itself too small joins the commonest level, or its coefficient would tell how its rows paid.
    Where the factor is of a sample, the `census` has the whole table's counts.
    """
    if not (options.pool_below or options.smallest_group):
        return Pool()
    if census is None:
        rows = _by_label(labels, found.counts())
        loans = _by_label(labels, np.bincount(found.codes, evidence.counts, len(labels)))
    else:
        whole = census.set_axis(census.index.fillna(BLANK)).loc[list(found.levels)]
        rows, loans = (_by_label(labels, whole[key].to_numpy()) for key in ("rows", "loans"))
    if evidence.borrowers is not None:  # a sample has dozens of rows of each label, or all that there are
        rows = _by_label(labels, evidence.borrowers_by_bin(found.codes, len(labels)))
    private = {label for label in rows if rows[label] < options.smallest_group and label not in options.never_pooled}
    rare = {label for label in rows if loans[label] < options.pool_below and label != BLANK}
    too_rare = (private | rare).difference(match_levels(spared, rows))
    pooled = tuple(label for label in rows if label in too_rare and label != OTHER)
    kept = [label for label in rows if label not in too_rare and label != OTHER]
    if pooled and kept and sum(rows[label] for label in (*pooled, OTHER)) < options.smallest_group:
        return Pool(pooled, max(kept, key=rows.__getitem__), frozenset(private))
    return Pool(pooled, OTHER, frozenset(private))


def _by_label(labels: Sequence[str], amounts: np.ndarray) -> Counter[str]:
    totals = Counter[str]()
    for label, amount in zip(labels, amounts.tolist(), strict=True):
        totals[label] += amount
    return totals
