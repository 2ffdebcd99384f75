"""Choose a number's knots and jumps, among the edges that binning would consider."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from creditglm.arrays import Floats, Mask
from creditglm.features.terms import binning
from creditglm.features.terms.base import Training

_NEAR_A_JUMP = 0.03  # the share of the rows on each side of a jump, whose default rates are compared
_BORROWERS_OF_A_STEP, _MOST_STEPS = 40, 400  # more evidence can place a jump more exactly than a percentile does


class Knots(NamedTuple):
    """Where a number's effect may bend or jump."""

    places: list[float]  # rising; one that stands twice is a step
    jumps_after: list[int]
    middle: int  # the knot that is nearest to the median


def choose_knots(x: Floats, is_ordinary: Mask, training: Training, most_knots: int, most_jumps: int | None) -> Knots:
    """Spread knots over the values that are neither blank nor a code, and add one wherever the default rate jumps."""
    evidence, values = training.evidence, x[is_ordinary]
    steps = round(np.clip(evidence.total / _BORROWERS_OF_A_STEP, binning.CANDIDATES, _MOST_STEPS))
    edges = binning.candidate_edges(values, None if evidence.worth is None else evidence.worth[is_ordinary], steps)
    groups = np.where(is_ordinary, edges.searchsorted(x), len(edges) + 1)
    rows, bad = (amounts[:-1] for amounts in evidence.by_bin(groups, len(edges) + 2))
    counts = evidence.borrowers_by_bin(groups, len(edges) + 2)[:-1]

    # A knot needs some borrowers at or beyond it on both sides, so the highest value is one only if it is a pile.
    fewest = max(training.options.smallest_group, min(binning.FEWEST_ROWS, len(values) / 20))
    top = values.max(initial=-np.inf)
    ends = np.append(edges, top if np.isfinite(top) and evidence.borrowers_among(x == top) >= fewest else np.inf)
    is_usable = np.isfinite(ends) & (np.cumsum(counts) >= fewest) & (np.cumsum(counts[::-1])[::-1] >= fewest)
    if not is_usable.any():
        return Knots([0.0], [], 0)

    spread = _spread(ends[is_usable], rows[is_usable], most_knots)
    jumps = [float(edges[group]) for group in binning.jumps_after(rows, bad, _NEAR_A_JUMP) if is_usable[group]]
    places, jumps_after = _with_jumps(spread, jumps[:most_jumps], values)
    median = min(ends[np.cumsum(rows).searchsorted(rows.sum() / 2)], places[-1])
    return Knots(places, jumps_after, int(np.abs(np.array(places) - median).argmin()))


def _with_jumps(spread: list[float], jumps: list[float], values: Floats) -> tuple[list[float], list[int]]:
    """Where the value after a jump is the next knot, as among counts, the jump needs no second knot."""
    knots = sorted({*(_shortened(knot, spread) for knot in spread if knot not in jumps), *jumps})
    following = dict(pairwise([*knots, np.inf]))
    knots = sorted([*knots, *(jump for jump in jumps if ((values > jump) & (values < following[jump])).any())])
    return knots, sorted(place for place in map(knots.index, jumps) if place < len(knots) - 1)


def _shortened(knot: float, knots: list[float]) -> float:
    """With as few digits as keep it near its place, so that it reads well and is no borrower's own figure."""
    room = min((abs(other - knot) for other in knots if other != knot), default=0) / 4
    return next(short for digits in range(2, 18) if abs((short := float(f"{knot:.{digits}g}")) - knot) <= room)


def _spread(candidates: Floats, rows: Floats, most: int) -> list[float]:
    """Evenly by the root of their rows, which gives the tails more knots than quantiles would."""
    if len(candidates) <= most:
        return candidates.tolist()
    way = np.cumsum(np.sqrt(rows))
    chosen = np.abs(way - np.linspace(way[0], way[-1], most)[:, None]).argmin(axis=1)
    return candidates[np.unique(chosen)].tolist()
