"""Rows that share a key, wherever in a table they lie. The keys' hashes are gathered a share at a time."""

from collections.abc import Iterator
from functools import partial
from typing import cast

import numpy as np
import pandas as pd

from creditglm.arrays import Integers
from creditglm.parts import Parts

ROWS_AT_A_TIME = 12_000_000
MOST_POSITIONS = 10_000
Keyed = tuple[np.ndarray, ...]  # hashes, and then other arrays with an entry for each


def by_shares(*tables: Parts[Keyed]) -> Iterator[list[Keyed]]:
    """For each table, its rows whose hashes are in one share of all hashes; in their order."""
    shares = max(-(-sum(sum(parts.rows) for parts in tables) // ROWS_AT_A_TIME), 1)
    for share in range(shares):
        doing = f"Comparing keys ({share + 1} of {shares})"
        found = (zip(*parts.each(partial(_share_of, share, shares), doing), strict=True) for parts in tables)
        yield [tuple(map(np.concatenate, arrays)) for arrays in found]


def repeated(keys: Parts[Keyed], with_the_first: bool) -> tuple[int, Integers]:
    """From hashes and positions: how many rows repeat another, and the first positions of those."""
    keep = False if with_the_first else "first"
    return _tallied(
        positions[pd.Index(hashes).duplicated(keep)]
        for [(hashes, positions)] in by_shares(keys)
        if not np.diff(np.sort(hashes)).all()  # far quicker than finding the rows
    )


def also_in(keys: Parts[Keyed], others: Parts[Keyed]) -> tuple[int, Integers]:
    """As `repeated`, for the rows whose hash is among the others."""
    return _tallied(places[pd.Index(hashes).isin(known)] for (hashes, places), (known, _) in by_shares(keys, others))


def _tallied(positions_by_share: Iterator[Integers]) -> tuple[int, Integers]:
    count, first = 0, cast(Integers, np.arange(0))
    for found in positions_by_share:
        count, first = count + len(found), np.union1d(first, found[:MOST_POSITIONS])[:MOST_POSITIONS]
    return count, first


def _share_of(share: int, shares: int, keyed: Keyed) -> Keyed:
    if shares == 1:
        return keyed
    rows = np.flatnonzero((keyed[0] >> np.uint64(32)) * np.uint64(shares) >> np.uint64(32) == share)
    return tuple(array[rows] for array in keyed)
