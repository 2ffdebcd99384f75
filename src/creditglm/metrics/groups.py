"""Look for a group of loans, by one column, whose default rate is far from its mean PD."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from creditglm.arrays import Floats, Integers
from creditglm.data.labels import BLANK, Factor, label_of
from creditglm.features.columns import Column
from creditglm.features.terms.bin_search import places_of
from creditglm.features.terms.binning import candidate_edges
from creditglm.metrics.recalibration import times_odds
from creditglm.metrics.scored import Scored
from creditglm.metrics.segments import LEAST_ROWS
from creditglm.sampling import sampled_rows

TOLERANCE = 1.5  # the factor in the odds that a group must be shown to exceed
LEAST_DIFFERENCE = 0.02
FALSE_ALARMS = 0.02


@dataclass(frozen=True)
class Cells:
    """A column's rows by level; or by small ranges, of which any run is a group too, and then the blanks."""

    codes: Integers
    levels: tuple[str, ...] = ()
    edges: tuple[float, ...] = ()

    @classmethod
    def of(cls, *parts: Column) -> Cells:
        """The rows of several tables, one after another."""
        if isinstance(first := parts[0].values, Factor):
            return cls(np.concatenate([part.values.codes for part in parts]), first.levels)  # type: ignore[union-attr]
        numbers = np.concatenate([np.where(part.is_blank, np.nan, np.asarray(part.values)) for part in parts])
        sample = numbers[sampled_rows(len(numbers))]
        edges = candidate_edges(sample[np.isfinite(sample)]).tolist()
        return cls(places_of(numbers, edges, []).astype(np.int16), edges=tuple(edges))

    def groups(self) -> tuple[Integers, Integers]:
        """The first cell of each, and the one after its last."""
        if self.levels:
            return np.arange(len(self.levels)), np.arange(len(self.levels)) + 1
        first, end = np.triu_indices(blank := len(self.edges) + 2, 1)
        return np.append(first, blank - 1), np.append(end, blank)

    def wording(self, first: int, end: int) -> str:
        if self.levels or first > len(self.edges):
            level = self.levels[first] if self.levels else BLANK
            return "is blank" if level == BLANK else f'is "{level}"'
        bounds = [f"above {label_of(self.edges[first - 1])}"] if first else []
        bounds += [f"at most {label_of(self.edges[end - 1])}"] if end <= len(self.edges) else []
        return f"is {' and '.join(bounds) or 'not blank'}"


@dataclass(frozen=True)
class MisjudgedGroup:
    wording: str
    rows: int
    default_rate: float
    mean_pd: float
    p_value: float  # after allowing for the number of groups


def worst_group(held_out: Scored, columns: Mapping[str, Cells]) -> MisjudgedGroup | None:
    """Each group has a binomial test against the nearer end of the tolerance, with Bonferroni's correction.

    Rows without a probability do not count.
    """
    is_scored = ~np.isnan(held_out.probability)
    weights = held_out.weights * is_scored
    amounts = [
        is_scored,
        weights,
        held_out.squared_weights * is_scored,
        weights * held_out.bad,
        weights * np.nan_to_num(held_out.pd),
    ]
    looks, found = sum(2 * len(cells.groups()[0]) for cells in columns.values()), []
    for name, cells in columns.items():
        first, end = cells.groups()
        reached = (np.append(0, np.cumsum(np.bincount(cells.codes, one, end.max()))) for one in amounts)
        rows, weight, squares, defaults, expected = (total[end] - total[first] for total in reached)
        is_far = (rows >= LEAST_ROWS) & (np.abs(defaults - expected) > LEAST_DIFFERENCE * weight) & (squares > 0)
        if len(far := np.flatnonzero(is_far)):
            rate, mean_pd = (np.clip(one[far] / weight[far], 0, 1) for one in (defaults, expected))
            chance = _chance(weight[far] ** 2 / squares[far], rate, mean_pd) * looks
            # Of groups that are all beyond doubt, the one with the most misjudged loans.
            worst = np.lexsort([-np.abs(rate - mean_pd) * rows[far], np.maximum(chance, 1e-100)])[0]
            words = f"{name} {cells.wording(first[far[worst]], end[far[worst]])}"
            found.append(MisjudgedGroup(words, int(rows[far[worst]]), rate[worst], mean_pd[worst], chance[worst]))
    return min((one for one in found if one.p_value < FALSE_ALARMS), key=lambda one: one.p_value, default=None)


def _chance(rows: Floats, rate: Floats, mean_pd: Floats) -> Floats:
    """Of a rate so far out. `rows` is Kish's effective size, and need not be whole."""
    is_higher = rate > mean_pd
    share = np.where(is_higher, rate, 1 - rate)
    allowed = times_odds(np.where(is_higher, mean_pd, 1 - mean_pd), TOLERANCE)
    return special.betainc(rows * share, rows * (1 - share) + 1, allowed)
