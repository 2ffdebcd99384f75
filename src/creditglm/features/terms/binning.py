"""Join small ordered groups of rows into the bins that fit the defaults best."""

import math

import numpy as np
from scipy.special import xlogy

from creditglm.arrays import Floats, Integers, Mask
from creditglm.solver.kernels import compiled

CANDIDATES = 100
FEWEST_ROWS = 5  # of a bin that stands alone because it differs
_COST_OF_A_BIN = {True: 0.1, False: 3.0}  # in log-likelihood; bins that may go up and down chase more noise
_MOST_PILES, _LEAST_SHARE_OF_A_PILE = 10, 0.002


def candidate_ends(rows: Floats, steps: int = CANDIDATES) -> Integers:
    """Given the rows of each ordered value, the values after which a bin may end.

    These are so many even steps through the rows, finer steps in both tails, and both sides of each large pile.
    """
    if len(rows) <= steps:
        return np.arange(len(rows) - 1)
    reached, total = np.cumsum(rows), float(rows.sum())
    tail = FEWEST_ROWS * 3.0 ** np.arange(20)
    tail = tail[tail < total / steps][-4:]
    ranks = np.concatenate([(total - 1) * np.arange(1, steps) // steps, tail - 1, total - tail - 1])
    piles = np.flatnonzero(rows >= max(FEWEST_ROWS, _LEAST_SHARE_OF_A_PILE * total, 3 * total / len(rows)))
    piles = piles[np.argsort(-rows[piles], kind="stable")[:_MOST_PILES]]
    ends = np.unique(np.concatenate([reached.searchsorted(ranks, "right"), piles - 1, piles]))
    return ends[(ends >= 0) & (ends < len(rows) - 1)]


def candidate_edges(values: Floats, weights: Floats | None = None, steps: int = CANDIDATES) -> Floats:
    """Upper edges of bins to choose among, each with as few digits as its place allows."""
    if weights is None:
        distinct, counts = np.unique(values, return_counts=True)
        rows = counts.astype(np.float64)
    else:
        distinct, places = np.unique(values, return_inverse=True)
        rows = np.bincount(places, weights, len(distinct)).astype(np.float64)
    ends = candidate_ends(rows, steps)
    ends = ends[np.isfinite(distinct[ends])]
    edges = distinct[ends]
    following = np.append(edges[1:], distinct[-1:])[: len(edges)]
    # Rounding may take in a few more rows, but never a pile, nor half of the next step.
    is_a_pile_next = rows[ends + 1] >= FEWEST_ROWS
    limits = edges + (np.where(is_a_pile_next, distinct[ends + 1], following) - edges) / 2
    shortest = edges
    for decimals in range(12, -10, -1):
        with np.errstate(over="ignore"):
            rounded = edges.round(decimals)
        shortest = np.where((edges <= rounded) & (rounded < limits), rounded, shortest)
    return shortest + 0.0  # without a negative zero


def beyond_doubt(looks: int) -> float:
    """The gain in log-likelihood that chance gives to one of so many groups less than once in a thousand times."""
    return 5.0 + math.log(max(looks, 1))


def log_likelihood(rows: Floats, defaults: Floats) -> Floats:
    """Of each group at its own default rate."""
    with np.errstate(all="ignore"):
        rate = np.clip(defaults / rows, 0, 1)
        return np.where(rows > 0, rows * (xlogy(rate, rate) + xlogy(1 - rate, 1 - rate)), 0.0)


def gain_of_standing_apart(
    rows: Floats, defaults: Floats, all_rows: Floats | float, all_defaults: Floats | float
) -> Floats:
    """In log-likelihood, if a group has another default rate than the rest of some larger group."""
    apart = log_likelihood(rows, defaults) + log_likelihood(all_rows - rows, all_defaults - defaults)
    return apart - log_likelihood(np.asarray(all_rows), np.asarray(all_defaults))


def jumps_after(rows: Floats, defaults: Floats, near: float) -> list[int]:
    """The groups after which the rate changes beyond doubt within a share `near` of the rows, clearest first."""
    reached, defaulted = np.append(0, np.cumsum(rows)), np.append(0, np.cumsum(defaults))
    edge = np.arange(1, len(rows))
    first = np.minimum(np.maximum(reached.searchsorted(reached[edge] - near * reached[-1], "right") - 1, 0), edge - 1)
    end = np.clip(reached.searchsorted(reached[edge] + near * reached[-1]), edge + 1, len(rows))
    sums = (amounts[stop] - amounts[first] for stop in (edge, end) for amounts in (reached, defaulted))
    gain, found = gain_of_standing_apart(*sums), list[int]()
    for group in np.argsort(-gain, kind="stable")[: np.count_nonzero(gain > beyond_doubt(len(rows)))]:
        if not any(first[group] < clearer + 1 < end[group] for clearer in found):  # or it only sees that one
            found.append(int(group))
    return found


def starts_without_small_bins(rows: Integers, fewest: int) -> list[int]:
    """Of bins that a user fixed, those that still start one once each small bin has joined its nearest neighbour."""
    sizes = {place: int(size) for place, size in enumerate(rows)}
    while len(filled := [place for place in sizes if sizes[place]]) > 1:
        small = min(filled, key=sizes.__getitem__)
        if sizes[small] >= fewest:
            break
        nearest = min(set(filled) - {small}, key=lambda place: (abs(place - small), sizes[place], place))
        first, last = sorted([small, nearest])
        sizes[first] += sum(sizes.pop(place) for place in list(sizes) if first < place <= last)
    return list(sizes)[1:]


def starts_in_one_direction(rows: Floats, defaults: Floats, direction: int) -> list[int]:
    """Of bins that a user fixed, those that still start one once each that goes the wrong way has joined the last."""
    from scipy.optimize import isotonic_regression

    filled = np.flatnonzero(rows)
    rates = direction * defaults[filled] / rows[filled] + 1e-12 * filled  # equal rates stay apart
    return filled[isotonic_regression(rates, weights=rows[filled]).blocks[1:-1]].tolist() if len(filled) else []


def best_bins(
    rows: Floats,
    defaults: Floats,
    least_rows: float,
    directions: tuple[int, ...],
    least_if_it_differs: float | None = None,
    may_differ: Mask | None = None,
    most: int | None = None,
) -> tuple[float, list[int]]:
    """The bins' merit and the groups at which a new one starts: the exact optimum, by dynamic programming.

    The default rate keeps one of the `directions`, 1 for rising and -1 for falling, if any is given.
    A bin of one outcome, or of under `least_rows` but at least `least_if_it_differs`, must earn its place beyond
    doubt. If `may_differ` is given, most of its rows must also be in those groups.
    """
    size, bad = _totals_of_runs(rows), _totals_of_runs(defaults)
    with np.errstate(all="ignore"):
        rate = np.clip(bad / size, 0, 1)
    merit = log_likelihood(size, bad)
    is_ordinary = (size >= least_rows) & (size > 0) & (rate > 1e-12) & (rate < 1 - 1e-12)
    could_differ = size >= max(FEWEST_ROWS, least_rows if least_if_it_differs is None else least_if_it_differs)
    if may_differ is not None:
        could_differ &= _totals_of_runs(rows * may_differ) > size / 2
    cost = np.select([is_ordinary, could_differ], [_COST_OF_A_BIN[bool(directions)], beyond_doubt(len(rows))], np.inf)
    return max(_best_path(merit - cost, sign * rate, most or 0) for sign in directions or (0,))


def _totals_of_runs(amounts: Floats) -> Floats:
    """Entry i, j is the total of the groups from i up to j."""
    reached = np.append(0, np.cumsum(amounts))
    return reached - reached[:, None]


@compiled
def _best_path(merit: Floats, rising: Floats, most: int) -> tuple[float, list[int]]:
    """Entry k, j, i is for paths whose last bin is from i to j. If `most` is not zero, they have up to k + 1 bins."""
    size, layers, back = len(merit), max(most, 1), min(most, 1)
    total, came_from = np.full((layers, size, size), -np.inf), np.zeros((layers, size, size), dtype=np.int16)
    for layer in range(layers):
        total[layer, :, 0] = merit[0]
        for start in range(1, size - 1 if layer >= back else 0):
            before, rates = total[layer - back, start], rising[:, start].copy()
            for end in range(start + 1, size):
                best = -np.inf
                for earlier in range(start if merit[start, end] > -np.inf else 0):
                    if before[earlier] > best and rates[earlier] <= rising[start, end]:
                        best, came_from[layer, end, start] = before[earlier], earlier
                total[layer, end, start] = best + merit[start, end]
    layer, start, end = layers - 1, int(np.argmax(total[-1, -1])), size - 1
    best, starts = total[layer, end, start], []
    while start:
        starts.append(start)
        layer, start, end = layer - back, came_from[layer, end, start], start
    return best, starts[::-1]
