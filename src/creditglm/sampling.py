"""Evenly spaced rows, and quantiles."""

import numpy as np

from creditglm.arrays import Floats, Integers, Mask

SAMPLE_ROWS = 200_000  # enough to show a distribution


def evenly_spaced(rows: int, most: int = SAMPLE_ROWS) -> Integers:
    count = min(rows, most)
    return np.arange(count) * rows // max(count, 1)


def keeping_the_rarer(event: Mask, most: int) -> Integers:
    """Evenly spaced rows of each outcome, in order. The rarer one has up to half of them."""
    rarer, commoner = sorted([np.flatnonzero(event), np.flatnonzero(~event)], key=len)
    rarer = rarer[evenly_spaced(len(rarer), most // 2)]
    return np.sort(np.append(rarer, commoner[evenly_spaced(len(commoner), most - len(rarer))]))


def quantile_edges(values: Floats, bins: int) -> Floats:
    """The upper edges of all but the last of some bins of about equal size. Ties can make fewer bins."""
    ordered = np.sort(values[evenly_spaced(len(values))])
    if not len(ordered):
        return ordered
    edges = np.unique(ordered[(len(ordered) - 1) * np.arange(1, bins) // bins])
    return edges[edges < ordered[-1]]
