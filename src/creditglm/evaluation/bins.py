"""Bins of about equal size."""

import numpy as np

from creditglm.arrays import Floats
from creditglm.solver.problem import evenly_spaced

MOST_ROWS = 200_000  # enough to show a distribution


def quantile_edges(values: Floats, bins: int) -> Floats:
    """The upper edges of all bins but the last. Ties can make fewer bins."""
    ordered = np.sort(values[evenly_spaced(len(values), MOST_ROWS)])
    if not len(ordered):
        return ordered
    edges = np.unique(ordered[(len(ordered) - 1) * np.arange(1, bins) // bins])
    return edges[edges < ordered[-1]]
