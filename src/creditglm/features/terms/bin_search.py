"""The rule that bins follow, and the fine groups of a number that they are joined from."""

from dataclasses import dataclass

import numpy as np

from creditglm.arrays import Floats, Integers, Mask
from creditglm.errors import FormulaError
from creditglm.features.terms import binning
from creditglm.features.terms.base import Defaults, Training
from creditglm.features.values import Value, number_list, whole_number
from creditglm.solver.kernels import compiled, place_among
from creditglm.threads import for_each_block

_USUAL_SHARE = 0.05
_LARGEST_CODE = 0.1  # a value that a larger share of the rows has is part of the trend, unless it has one outcome
_DIRECTIONS: dict[object, tuple[int, ...]] = {True: (1, -1), "+": (1,), "-": (-1,), False: (), "none": ()}


@dataclass(frozen=True)
class BinRule:
    min_share: float | None = None  # if the user gave one, no bin is smaller however much it differs
    directions: tuple[int, ...] = (1, -1)  # one of which the default rate must keep; if there is none, it is free
    most_bins: int | None = None
    finds_codes: bool = False
    only_at_the_ends: bool = False

    @classmethod
    def of_arguments(cls, min_share: Value, monotone: Value, max_bins: Value) -> "BinRule":
        if min_share is not None and not 0 <= number_list([min_share], "min_share")[0] <= 0.5:
            raise FormulaError("min_share is the smallest bin's share of the rows, from 0 to 0.5.")
        if monotone is not None and not (isinstance(monotone, str | bool) and monotone in _DIRECTIONS):
            raise FormulaError('monotone must be TRUE or FALSE; or "+" or "-", for a default rate that rises or falls.')
        most_bins = None if max_bins is None else whole_number(max_bins, "max_bins", 1, binning.CANDIDATES)
        return cls(min_share, _DIRECTIONS[monotone is None or monotone], most_bins, finds_codes=monotone is None)

    @property
    def forces_a_direction(self) -> bool:
        return len(self.directions) == 1

    def best(self, rows: Floats, bad: Floats, total: float, may_differ: Mask | None = None) -> tuple[float, list[int]]:
        least, if_it_differs = (_USUAL_SHARE, 0) if self.min_share is None else (self.min_share, None)
        return binning.best_bins(rows, bad, least * total, self.directions, if_it_differs, may_differ, self.most_bins)

    def code_among(self, numbers: Floats, groups: Integers, rows: Floats, bad: Floats, ranges: int) -> float | None:
        """A single value that goes against the trend beyond doubt, as -1 or 999 does where it stands for "unknown"."""
        total, rows, bad = float(rows.sum()), rows[:ranges], bad[:ranges]
        for group in binning.unlike_their_neighbours(rows, bad)[:3] if self.finds_codes else ():
            is_pure, share = bad[group] in (0, rows[group]), rows[group] / total
            if share < (self.min_share or 0) or (share >= _LARGEST_CODE and not is_pure):
                continue
            if self.only_at_the_ends and 0 < group < ranges - 1:
                continue
            values = numbers[groups == group]
            if len(values) >= binning.FEWEST_ROWS and np.isfinite(values[0]) and (values == values[0]).all():
                of_the_rest, _ = self.best(np.delete(rows, group), np.delete(bad, group), total)
                gain = of_the_rest + binning.log_likelihood(rows, bad)[group] - self.best(rows, bad, total)[0]
                if gain > binning.beyond_doubt(len(rows)) + 1:  # a small bin that follows the trend costs as much
                    return float(values[0])
        return None


def in_single_precision(edge: float) -> float | None:
    """What a 32-bit column holds for this edge, if that is above it: 0.3 becomes 0.30000001, and is still 0.3."""
    with np.errstate(over="ignore"):
        stored = float(np.float32(edge))
    return stored if edge < stored < np.inf and stored != round(stored) else None


def places_of(numbers: Floats, edges: list[float], special: list[float]) -> Integers:
    bounds, places = np.array([*edges, np.inf]), np.empty(len(numbers), dtype=np.intp)
    twins = np.array([None, *map(in_single_precision, edges)], dtype=np.float64)

    def fill(block: slice) -> None:
        _search(bounds, twins, np.array(numbers[block]), places[block])

    for_each_block(fill, len(numbers))
    for place, code in enumerate(special, start=len(edges) + 1):
        places[numbers == code] = place
    places[np.isnan(numbers)] = len(edges) + len(special) + 1
    return places


@compiled
def _search(bounds: Floats, twins: Floats, numbers: Floats, places: Integers) -> None:
    for row in range(len(numbers)):
        place = place_among(bounds, numbers[row])
        places[row] = place - (numbers[row] == twins[np.uint64(place)])


def fine_groups(
    numbers: Floats, defaults: Defaults, edges: list[float] | None, special: list[float]
) -> tuple[list[float], Integers, Floats, Floats]:
    """The edges, each row's group, and each group's loans and defaults."""
    if edges is None:
        is_ordinary = ~(np.isnan(numbers) | np.isin(numbers, special))
        weights = None if defaults.loans is None else defaults.loans[is_ordinary]
        edges = binning.candidate_edges(numbers[is_ordinary], weights).tolist()
    places = places_of(numbers, edges, special)
    return edges, places, *defaults.by_bin(places, len(edges) + len(special) + 2)


def codes_against_the_trend(numbers: Floats, training: Training, special: list[float]) -> list[float]:
    """These codes, and any lowest or highest value that woe() would take for one."""
    rule = BinRule(finds_codes=True, only_at_the_ends=True)
    while True:
        edges, places, rows, bad = fine_groups(numbers, training.defaults, None, special)
        if (code := rule.code_among(numbers, places, rows, bad, len(edges) + 1)) is None:
            return special
        special = sorted([*special, code])
