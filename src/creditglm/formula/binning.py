"""Join small ordered groups of rows into the bins that fit the defaults best."""

import numpy as np
from scipy.special import xlogy

from creditglm.arrays import Floats
from creditglm.sampling import quantile_edges

CANDIDATES = 100
_COST_OF_A_BIN = {True: 0.1, False: 3.0}  # in log-likelihood; bins that may go up and down chase more noise


def candidate_edges(values: Floats) -> Floats:
    """About every hundredth, each with as few digits as its place allows."""
    edges = quantile_edges(values, CANDIDATES)
    limits = edges + np.diff(edges, append=values.max(initial=-np.inf))[: len(edges)] / 2
    shortest = edges
    for decimals in range(12, -10, -1):
        rounded = np.array([round(edge, decimals) for edge in edges.tolist()])
        shortest = np.where((edges <= rounded) & (rounded < limits), rounded, shortest)
    return shortest + 0.0  # without a negative zero


def best_starts(rows: Floats, defaults: Floats, least_rows: float, monotone: bool) -> list[int]:
    """The groups at which a new bin starts: the exact optimum, by dynamic programming."""
    size, bad = (np.subtract.outer(ends, ends).T for ends in (np.append(0, np.cumsum(x)) for x in (rows, defaults)))
    with np.errstate(all="ignore"):  # entry i, j is the bin of the groups from i up to j
        rate = np.clip(bad / size, 0, 1)
        merit = size * (xlogy(rate, rate) + xlogy(1 - rate, 1 - rate)) - _COST_OF_A_BIN[monotone]
    usable = (size >= least_rows) & (rate > 1e-12) & (rate < 1 - 1e-12)
    merit = np.where(usable, merit, -np.inf)
    return max(_best_path(merit, sign * rate) for sign in ((1, -1) if monotone else (0,)))[1]


def _best_path(merit: Floats, rising: Floats) -> tuple[float, list[int]]:
    total, came_from = merit.copy(), np.zeros(merit.shape, dtype=int)
    for start in range(1, len(merit) - 1):
        earlier = np.where(rising[:start, start, None] <= rising[start], total[:start, start, None], -np.inf)
        came_from[start] = earlier.argmax(axis=0)
        total[start] += earlier.max(axis=0)
    start, end, starts = int(total[:-1, -1].argmax()), len(merit) - 1, []
    best = float(total[start, end])
    while start:
        starts.append(start)
        start, end = int(came_from[start, end]), start
    return best, starts[::-1]
