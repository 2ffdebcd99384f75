"""Evenly spaced rows, and quantiles."""

from collections.abc import Sequence

import numpy as np

from creditglm.arrays import Floats, Integers, Mask

SAMPLE_ROWS = 200_000  # enough to show a distribution
_GUIDING_ROWS = 10_000
_NEAR = 0.02  # as a share of the rows: four standard errors of their median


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


def exact_quantiles(values: Floats, shares: Sequence[float]) -> list[float]:
    """As np.quantile, but a sample tells roughly where each lies, and only the values near there are put in order."""
    sample, found = np.sort(values[evenly_spaced(len(values), _GUIDING_ROWS)]), []
    for share in shares:
        low, high = sample.take([int((share + side) * len(sample)) for side in (-_NEAR, _NEAR)], mode="clip")
        below, fraction = divmod(share * (len(values) - 1), 1)
        near, place = values[(values >= low) & (values <= high)], int(below - np.count_nonzero(values < low))
        if not 0 <= place < len(near) - 1:  # the rows are few, or their order misled the sample
            near, place = values.copy(), int(below)
        near.partition(place)
        found.append(near[place] + fraction * (near[place + 1 :].min(initial=near[-1]) - near[place]))
    return found
