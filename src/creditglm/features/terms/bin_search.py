"""The rule that bins follow, and the fine groups of a number that they are joined from."""

from dataclasses import dataclass

import numpy as np

from creditglm.arrays import Floats, Integers, Mask
from creditglm.data.evidence import Evidence
from creditglm.errors import FormulaError
from creditglm.features.terms import binning
from creditglm.features.values import Value, number_list, whole_number
from creditglm.solver.kernels import compiled, place_among
from creditglm.threads import for_each_block

_USUAL_SHARE = 0.05
_DIRECTIONS: dict[object, tuple[int, ...]] = {True: (1, -1), "+": (1,), "-": (-1,), False: (), "none": ()}


@dataclass(frozen=True)
class BinRule:
    min_share: float | None = None  # if the user gave one, no bin is smaller however much it differs
    directions: tuple[int, ...] = (1, -1)  # one of which the default rate must keep; if there is none, it is free
    most_bins: int | None = None
    may_turn: bool = False

    @classmethod
    def of_arguments(cls, min_share: Value, monotone: Value, max_bins: Value) -> BinRule:
        if min_share is not None and not 0 <= number_list([min_share], "min_share")[0] <= 0.5:
            raise FormulaError("min_share is the smallest bin's share of the rows, from 0 to 0.5.")
        if monotone is not None and not (isinstance(monotone, str | bool) and monotone in _DIRECTIONS):
            raise FormulaError('monotone must be TRUE or FALSE; or "+" or "-", for a default rate that rises or falls.')
        most_bins = None if max_bins is None else whole_number(max_bins, "max_bins", 1, binning.CANDIDATES)
        return cls(min_share, _DIRECTIONS[monotone is None or monotone], most_bins, may_turn=monotone is None)

    @property
    def forces_a_direction(self) -> bool:
        return len(self.directions) == 1

    def best(self, rows: Floats, bad: Floats, total: float, may_differ: Mask | None = None) -> tuple[float, list[int]]:
        least, if_it_differs = (_USUAL_SHARE, 0) if self.min_share is None else (self.min_share, None)
        return binning.best_bins(rows, bad, least * total, self.directions, if_it_differs, may_differ, self.most_bins)

    def with_an_end_apart(self, rows: Floats, bad: Floats, total: float, is_one_value: Mask) -> list[int]:
        """Return the groups at which bins start. The lowest or the highest value may go against the trend.

        That is the column's one turn. It must be beyond doubt, as it is for a -1 that stands for "unknown".
        """
        merit, starts = self.best(rows, bad, total)
        last = len(rows) - 1
        for end, rest in ((0, slice(1, None)), (last, slice(last))) if self.may_turn and last > 1 else ():
            if is_one_value[end] and rows[end] >= max(binning.FEWEST_ROWS, (self.min_share or 0) * total):
                its_merit, its_starts = self.best(rows[rest], bad[rest], total)
                # A small bin that follows the trend pays the same price, and must win a tie.
                its_merit += binning.log_likelihood(rows, bad)[end] - binning.beyond_doubt(len(rows)) - 1
                if its_merit > merit:
                    merit = its_merit
                    starts = [*its_starts, last] if end else [1, *(start + 1 for start in its_starts)]
        return starts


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
    numbers: Floats, evidence: Evidence, edges: list[float] | None, special: list[float]
) -> tuple[list[float], Integers, Floats, Floats]:
    """Return the edges, each row's group, and what each group's rows and its bad rows are worth."""
    if edges is None:
        is_ordinary = ~(np.isnan(numbers) | np.isin(numbers, special))
        worth = None if evidence.worth is None else evidence.worth[is_ordinary]
        edges = binning.candidate_edges(numbers[is_ordinary], worth).tolist()
    places = places_of(numbers, edges, special)
    return edges, places, *evidence.by_bin(places, len(edges) + len(special) + 2)
