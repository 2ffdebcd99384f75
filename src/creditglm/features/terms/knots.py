"""Choose a number's knots and jumps, among the edges that binning would consider."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from creditglm.arrays import Floats, Mask
from creditglm.features.terms import binning
from creditglm.features.terms.base import Training

_NEAR_A_JUMP = 0.03  # the share of the rows, on each side, that shows it
_LARGEST_STEP = 0.05  # a pile of more rows than this draws no more knots
_KNOTS_FOR_A_BIN, _KNOTS_FOR_A_TURN = 4, 8
_ROWS_OF_A_STEP, _MOST_STEPS = 80, 250  # more rows can place a jump more exactly
_STRONG_TREND = 0.1


class Fineness(NamedTuple):
    knots: int
    most_knots: int  # for a column whose default rate needs many bins; twice as many if it often turns around
    jumps: int
    levels: int


class Knots(NamedTuple):
    places: list[float]  # rising; one that stands twice is a step
    jumps_after: list[int]
    middle: int
    trend: int


def choose_knots(x: Floats, is_ordinary: Mask, training: Training, fineness: Fineness) -> Knots:
    defaults, values = training.defaults, x[is_ordinary]
    steps = round(np.clip(defaults.total / _ROWS_OF_A_STEP, binning.CANDIDATES, _MOST_STEPS))
    edges = binning.candidate_edges(values, None if defaults.loans is None else defaults.loans[is_ordinary], steps)
    groups = np.where(is_ordinary, edges.searchsorted(x), len(edges) + 1)
    rows, bad = (amounts[:-1] for amounts in defaults.by_bin(groups, len(edges) + 2))
    counts = np.bincount(groups, minlength=len(edges) + 2)[:-1]

    # A knot needs some rows at or beyond it on both sides, so the highest value is one only if it is a pile.
    fewest = max(training.options.smallest_group, min(binning.FEWEST_ROWS, len(values) / 20))
    top = values.max(initial=-np.inf)
    ends = np.append(edges, top if np.isfinite(top) and np.count_nonzero(values == top) >= max(fewest, 1) else np.inf)
    is_usable = np.isfinite(ends) & (np.cumsum(counts) >= fewest) & (np.cumsum(counts[::-1])[::-1] >= fewest)
    if not is_usable.any():
        return Knots([0.0], [], 0, 0)

    spread = _spread(ends[is_usable], rows[is_usable], _how_many(rows, bad, fineness))
    jumps = [float(edges[group]) for group in binning.jumps_after(rows, bad, _NEAR_A_JUMP) if is_usable[group]]
    places, jumps_after = _with_jumps(spread, jumps[: fineness.jumps], values)
    median = min(ends[np.cumsum(rows).searchsorted(rows.sum() / 2)], places[-1])
    return Knots(places, jumps_after, int(np.abs(np.array(places) - median).argmin()), _trend(rows, bad))


def _how_many(rows: Floats, bad: Floats, fineness: Fineness) -> int:
    if fineness.most_knots == fineness.knots:
        return fineness.knots
    _, starts = binning.best_bins(rows, bad, binning.FEWEST_ROWS, directions=())
    rates = np.add.reduceat(bad, [0, *starts]) / np.add.reduceat(rows, [0, *starts])
    turns = np.count_nonzero(np.diff(np.sign(np.diff(rates))))
    for_its_bins = np.clip(_KNOTS_FOR_A_BIN * len(starts), fineness.knots, fineness.most_knots)
    return int(np.clip(_KNOTS_FOR_A_TURN * turns, for_its_bins, 2 * fineness.most_knots))


def _with_jumps(spread: list[float], jumps: list[float], values: Floats) -> tuple[list[float], list[int]]:
    """Where the value after a jump is the next knot, as among counts, the jump needs no second knot."""
    knots = sorted({*(_shortened(knot, spread) for knot in spread if knot not in jumps), *jumps})
    following = dict(pairwise([*knots, np.inf]))
    knots = sorted([*knots, *(jump for jump in jumps if ((values > jump) & (values < following[jump])).any())])
    return knots, sorted(place for place in map(knots.index, jumps) if place < len(knots) - 1)


def _trend(rows: Floats, bad: Floats) -> int:
    """By the column's AUC, which must be far from a half, and by four standard errors."""
    good = rows - bad
    if (fewer := min(good.sum(), bad.sum())) <= 0:
        return 0
    excess = bad @ (np.cumsum(good) - good / 2) / (good.sum() * bad.sum()) - 0.5
    return int(np.sign(excess)) if abs(excess) > max(_STRONG_TREND, 4 / np.sqrt(6 * fewer)) else 0


def _shortened(knot: float, knots: list[float]) -> float:
    """With as few digits as keep it near its place, so that it reads well and is no borrower's own figure."""
    room = min((abs(other - knot) for other in knots if other != knot), default=0) / 4
    return next(short for digits in range(2, 18) if abs((short := float(f"{knot:.{digits}g}")) - knot) <= room)


def _spread(candidates: Floats, rows: Floats, most: int) -> list[float]:
    """Evenly by the root of their rows, which gives the tails more knots than quantiles would."""
    if len(candidates) <= most:
        return candidates.tolist()
    way = np.cumsum(np.sqrt(np.minimum(rows, _LARGEST_STEP * rows.sum())))
    chosen = np.abs(way - np.linspace(way[0], way[-1], most)[:, None]).argmin(axis=1)
    largest = np.argsort(-rows, kind="stable")[: most // 2]
    piles = largest[rows[largest] >= _LARGEST_STEP * rows.sum()]
    return candidates[np.union1d(chosen, piles)].tolist()
