"""woe(x): each bin's weight of evidence, ln(share of good loans / share of bad loans).

The bins of a number are its ranges, then each special code, then the blanks.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from creditglm.arrays import Floats, Integers, Mask
from creditglm.errors import FormulaError, listing
from creditglm.formula.binning import CANDIDATES, best_starts, candidate_edges
from creditglm.formula.values import Learned, Value, column_of_numbers, number_list, truth
from creditglm.labels import BLANK, Factor, label_of
from creditglm.threads import for_each_block

_PRIOR_ROWS = 20  # levels are ordered by their default rates, as if each also had this many average rows


@dataclass(frozen=True)
class Defaults:
    """What a supervised function learns from."""

    bad: Mask
    weights: Floats | None

    def by_bin(self, bins: Integers, count: int) -> tuple[Floats, Floats]:
        """Rows and defaults, with weights scaled to a mean of one."""
        counts = np.bincount(2 * bins.astype(np.intp) + self.bad, self.weights, 2 * count).reshape(-1, 2)
        counts = counts * (len(bins) / counts.sum())
        return counts.sum(axis=1), counts[:, 1]


def learn_woe(
    x: Value, edges: Value = None, *, special: Value = None, min_share: Value = 0.05, monotone: Value = True
) -> Learned:
    """This only reads the arguments; `teach_woe` has the outcomes."""
    [share] = number_list([min_share], "min_share")
    if not 0 <= share <= 0.5:
        raise FormulaError("min_share is the smallest bin's share of the rows, from 0 to 0.5.")
    if isinstance(x, Factor) and not (edges is None and special is None):
        raise FormulaError("edges and special are for numbers, and this has categories.")
    given = {"edges": edges, "special": special}
    lists = {name: sorted(set(filter(np.isfinite, number_list(v, name)))) for name, v in given.items() if v is not None}
    return {"min_share": share, "monotone": truth(monotone, "monotone"), **lists}


def teach_woe(x: Value, defaults: Defaults, min_share: float, monotone: bool, **lists: list[float]) -> Learned:
    least_rows = min_share * len(defaults.bad)
    if isinstance(x, Factor):
        groups = _grouped_levels(x, defaults, least_rows)
        labels = [listing((level for level, g in groups.items() if g == bin), 6) for bin in sorted({*groups.values()})]
        labels = [f"{label} [{place + 1}]" if labels.count(label) > 1 else label for place, label in enumerate(labels)]
        return {"groups": groups, "bins": _described(labels, *defaults.by_bin(_bins(x, groups), len(labels)))}

    numbers, special = column_of_numbers(x), lists.get("special", [])
    ordinary = numbers[~(np.isnan(numbers) | np.isin(numbers, special))]
    fine = np.array(lists["edges"]) if "edges" in lists else candidate_edges(ordinary)
    counts = defaults.by_bin(_bins(numbers, None, fine.tolist(), special), len(fine) + len(special) + 2)
    starts = list(range(1, len(fine) + 1))
    if "edges" not in lists:
        starts = best_starts(counts[0][: len(fine) + 1], counts[1][: len(fine) + 1], least_rows, monotone)
    edges = [float(fine[start - 1]) for start in starts]
    joined = (np.add.reduceat(count, [0, *starts, *range(len(fine) + 1, len(count))]) for count in counts)
    texts = ["-Inf", *map(label_of, edges), "Inf"]
    labels = [*(f"({low}, {high}]" for low, high in pairwise(texts)), *map(label_of, special), BLANK]
    bins = _described(labels, *joined)
    for unseen in (one for one in bins[len(edges) + 1 :] if not one["rows"] and len(ordinary)):
        unseen["woe"] = bins[int(np.searchsorted(edges, np.median(ordinary[:: len(ordinary) // 50_000 + 1])))]["woe"]
    return {"edges": edges, "special": special, "bins": bins}


def woe(
    x: Value,
    bins: list[Learned],
    groups: dict[str, int] | None = None,
    edges: list[float] | None = None,
    special: list[float] | None = None,
) -> Floats:
    return np.array([one["woe"] for one in bins]).take(_bins(x, groups, edges, special))


def _bins(
    x: Value, groups: dict[str, int] | None, edges: list[float] | None = None, special: list[float] | None = None
) -> Integers:
    if groups is not None:
        return np.array([groups[level] for level in x.levels]).take(x.codes)
    numbers, bounds, codes = column_of_numbers(x), np.array(edges), special or []
    bins = np.empty(len(numbers), dtype=np.intp)
    for_each_block(lambda block: np.copyto(bins[block], bounds.searchsorted(numbers[block])), len(numbers))
    for place, code in enumerate(codes, start=len(bounds) + 1):
        bins[numbers == code] = place
    bins[np.isnan(numbers)] = len(bounds) + len(codes) + 1
    return bins


def _grouped_levels(x: Factor, defaults: Defaults, least_rows: float) -> dict[str, int]:
    rows, bad = defaults.by_bin(x.codes, len(x.levels))
    order = np.argsort((bad + _PRIOR_ROWS * bad.sum() / rows.sum()) / (rows + _PRIOR_ROWS), kind="stable")
    order = order[[x.levels[code] != BLANK for code in order]]
    fine = np.arange(len(order))
    if len(order) > CANDIDATES:
        fine = np.unique(np.cumsum(rows[order]) * CANDIDATES // rows.sum(), return_inverse=True)[1]
    counts = np.array([np.bincount(fine, amounts[order], 1) for amounts in (rows, bad)])
    starts = best_starts(counts[0], counts[1], least_rows, monotone=True)
    groups = dict(zip((x.levels[code] for code in order), np.searchsorted(starts, fine, "right").tolist(), strict=True))
    return {level: groups.get(level, len(set(groups.values()))) for level in x.levels}


def _described(labels: list[str], rows: Floats, bad: Floats) -> list[Learned]:
    """A bin that lacks one outcome gets half a row of the rarer class, and the other in proportion."""
    good = np.maximum(rows - bad, 0)
    extra = ((good < 1e-9) | (bad == 0)) * 0.5 / min(good.sum(), bad.sum())
    good_share, bad_share = good / good.sum(), bad / bad.sum()
    evidence = np.log((good_share + extra) / (bad_share + extra))
    columns = zip(
        labels, *(x.tolist() for x in (rows, bad, evidence, (good_share - bad_share) * evidence)), strict=True
    )
    return [dict(zip(("label", "rows", "defaults", "woe", "iv"), column, strict=True)) for column in columns]
