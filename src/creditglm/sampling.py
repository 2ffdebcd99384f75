"""Evenly spaced rows, and quantiles."""

from collections.abc import Sequence

import numpy as np

from creditglm.arrays import Floats, Integers

SAMPLE_ROWS = 200_000  # enough to show a distribution


def quantiles(values: Floats, shares: Sequence[float]) -> list[float]:
    """As np.quantile for rising shares; that leaves NumPy's vectorised path, and takes five times as long."""
    rest, skipped, found = values.copy(), 0, []
    for share in shares:
        whole, part = divmod(share * (len(values) - 1), 1)
        rest.partition(place := int(whole) - skipped)
        rest, skipped = rest[place:], int(whole)
        found.append(float(rest[0] * (1 - part) + rest[1:].min() * part if part else rest[0]))
    return found


def evenly_spaced(rows: int, most: int = SAMPLE_ROWS) -> Integers:
    count = min(rows, most)
    return np.arange(count) * rows // max(count, 1)


def quantile_edges(values: Floats, bins: int) -> Floats:
    """The upper edges of all but the last of some bins of about equal size. Ties can make fewer bins."""
    ordered = np.sort(values[evenly_spaced(len(values))])
    if not len(ordered):
        return ordered
    edges = np.unique(ordered[(len(ordered) - 1) * np.arange(1, bins) // bins])
    return edges[edges < ordered[-1]]
