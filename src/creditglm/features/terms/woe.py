"""woe(x): each bin's weight of evidence, ln(share of good loans / share of bad loans).

The bins of a number are its ranges, then each special code, then the blanks. A range without training rows has
no weight of evidence, and a value in it is not scored.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import betainc

from creditglm.arrays import Floats, Integers, Mask
from creditglm.data.labels import BLANK, Factor, label_of
from creditglm.errors import FormulaError, listing
from creditglm.features.terms import binning
from creditglm.features.values import Learned, Value, column_of_numbers, number_list, truth
from creditglm.threads import for_each_block

_USUAL_SHARE = 0.05
_PRIOR_ROWS = 20  # levels are ordered by their default rates, as if each also had this many average rows
_DEFAULTS_TO_JUDGE = 5  # a bin in which fewer are expected is too small to judge
_SIGNIFICANT = 0.05


@dataclass(frozen=True)
class Defaults:
    """What a supervised function learns from."""

    bad: Mask
    weights: Floats | None
    smallest_group: int = 0  # a code or blank with fewer rows must not show a rate of its own

    @cached_property
    def loans(self) -> Floats | None:
        """How many loans each row stands for: its weight if the weights are counts, and otherwise one on average."""
        if self.weights is None or binning.are_counts(self.weights):
            return self.weights
        return self.weights / self.weights.mean()

    @property
    def total(self) -> float:
        return float(len(self.bad) if self.loans is None else self.loans.sum())

    def by_bin(self, bins: Integers, count: int) -> tuple[Floats, Floats]:
        """Loans and defaults."""
        counts = np.bincount(2 * bins.astype(np.intp) + self.bad, self.loans, 2 * count).reshape(-1, 2)
        return counts.sum(axis=1, dtype=np.float64), counts[:, 1].astype(np.float64)


@dataclass(frozen=True)
class _BinRule:
    min_share: float | None  # if the user gave one, no bin is smaller however much it differs
    monotone: bool

    def starts(self, rows: Floats, bad: Floats, total: float, may_differ: Mask | None = None) -> list[int]:
        if self.min_share is None:
            return binning.best_starts(rows, bad, _USUAL_SHARE * total, self.monotone, 0, may_differ)
        return binning.best_starts(rows, bad, self.min_share * total, self.monotone, None, may_differ)


def learn_woe(
    x: Value, edges: Value = None, *, special: Value = None, min_share: Value = None, monotone: Value = True
) -> Learned:
    """This only reads the arguments; `teach_woe` has the outcomes."""
    if min_share is not None and not 0 <= number_list([min_share], "min_share")[0] <= 0.5:
        raise FormulaError("min_share is the smallest bin's share of the rows, from 0 to 0.5.")
    if isinstance(x, Factor) and not (edges is None and special is None):
        raise FormulaError("edges and special are for numbers, and this has categories.")
    given = {"edges": edges, "special": special}
    lists = {name: sorted(set(filter(np.isfinite, number_list(v, name)))) for name, v in given.items() if v is not None}
    return {"min_share": min_share, "monotone": truth(monotone, "monotone"), **lists}


def teach_woe(x: Value, defaults: Defaults, min_share: float | None, monotone: bool, **lists: list[float]) -> Learned:
    if isinstance(x, Factor):
        return _bins_of_levels(x, defaults, _BinRule(min_share, monotone=True))
    numbers, rule = column_of_numbers(x), _BinRule(min_share, monotone)
    return _bins_of_numbers(numbers, defaults, rule, lists.get("edges"), lists.get("special", []))


def woe(
    x: Value,
    bins: list[Learned],
    groups: dict[str, int] | None = None,
    edges: list[float] | None = None,
    special: list[float] | None = None,
) -> Floats:
    evidence = np.array([one["woe"] for one in bins], dtype=np.float64)
    if groups is not None:
        return evidence.take([groups[level] for level in x.levels]).take(x.codes)
    return evidence.take(_places(column_of_numbers(x), edges or [], special or []))


def in_single_precision(edge: float) -> float | None:
    """What a 32-bit column holds for this edge, if that is above it: 0.3 becomes 0.30000001, and is still 0.3."""
    with np.errstate(over="ignore"):
        stored = float(np.float32(edge))
    return stored if edge < stored < np.inf and stored != round(stored) else None


def _places(numbers: Floats, edges: list[float], special: list[float]) -> Integers:
    bounds, places = np.array(edges), np.empty(len(numbers), dtype=np.intp)
    twins = np.array([None, *map(in_single_precision, edges)], dtype=np.float64)

    def fill(block: slice) -> None:
        found = bounds.searchsorted(numbers[block])
        places[block] = found - (numbers[block] == twins.take(found))

    for_each_block(fill, len(numbers))
    for place, code in enumerate(special, start=len(edges) + 1):
        places[numbers == code] = place
    places[np.isnan(numbers)] = len(edges) + len(special) + 1
    return places


def _bins_of_numbers(
    numbers: Floats, defaults: Defaults, rule: _BinRule, given_edges: list[float] | None, special: list[float]
) -> Learned:
    fine = given_edges
    if fine is None:
        is_ordinary = ~(np.isnan(numbers) | np.isin(numbers, special))
        weights = None if defaults.loans is None else defaults.loans[is_ordinary]
        fine = binning.candidate_edges(numbers[is_ordinary], weights).tolist()
    places, ranges = _places(numbers, fine, special), len(fine) + 1
    rows, bad = defaults.by_bin(places, ranges + len(special) + 1)
    starts = rule.starts(rows[:ranges], bad[:ranges], defaults.total) if given_edges is None else range(1, ranges)
    edges = [fine[start - 1] for start in starts]

    is_hidden = (np.bincount(places, minlength=len(rows)) < defaults.smallest_group)[ranges:]
    has_rows = rows[ranges:] > 0
    rows, bad = (np.add.reduceat(amounts, [0, *starts, *range(ranges, len(amounts))]) for amounts in (rows, bad))
    ranges = len(edges) + 1
    middle = int(np.cumsum(rows[:ranges]).searchsorted(rows[:ranges].sum() / 2))
    for amounts in (rows, bad):
        amounts[middle] += amounts[ranges:][is_hidden].sum()
        amounts[ranges:][is_hidden] = 0

    texts = ["-Inf", *map(label_of, edges), "Inf"]
    labels = [*(f"({low}, {high}]" for low, high in pairwise(texts)), *map(label_of, special), BLANK]
    is_given = np.arange(len(rows)) >= (ranges if given_edges is None else 0)
    bins = _described(labels, rows, bad, is_given)
    of_the_median = bins[middle]["woe"] or 0.0
    for one, was_seen in zip(bins[ranges:], has_rows, strict=True):
        if one["woe"] is None:  # a blank that training never had is scored only where the median is asked for
            one["woe"] = of_the_median if one["label"] == BLANK and not was_seen else min(of_the_median, 0.0)
    return {"edges": edges, "special": special, "bins": bins}


def _bins_of_levels(x: Factor, defaults: Defaults, rule: _BinRule) -> Learned:
    rows, bad = defaults.by_bin(x.codes, len(x.levels))
    # Among many levels, the luckiest would seem to differ together; so each must do so by itself.
    gain = binning.log_likelihood(rows, bad) + binning.log_likelihood(rows.sum() - rows, bad.sum() - bad)
    differs = gain - binning.log_likelihood(rows.sum(), bad.sum()) > binning.beyond_doubt(len(rows))
    prior_rows = np.where(differs, 0, _PRIOR_ROWS)
    order = np.argsort((bad + prior_rows * bad.sum() / rows.sum()) / (rows + prior_rows), kind="stable")
    order = order[[x.levels[code] != BLANK for code in order]]

    fine = binning.candidate_ends(rows[order]).searchsorted(np.arange(len(order)))
    sizes, defaulted, differing = (np.bincount(fine, amounts[order], 1) for amounts in (rows, bad, rows * differs))
    starts = rule.starts(sizes.astype(np.float64), defaulted.astype(np.float64), defaults.total, differing > sizes / 2)
    placed = dict(zip((x.levels[code] for code in order), np.searchsorted(starts, fine, "right").tolist(), strict=True))
    count = len(set(placed.values()))
    groups = {level: placed.get(level, count) for level in x.levels}

    members = [[level for level, group in groups.items() if group == place] for place in sorted({*groups.values()})]
    labels = [listing(levels, 6) for levels in members]
    labels = [f"{label} [{place + 1}]" if labels.count(label) > 1 else label for place, label in enumerate(labels)]
    rows, bad = (np.bincount(list(groups.values()), amounts).astype(np.float64) for amounts in (rows, bad))
    bins = _described(labels, rows, bad, is_given=np.arange(len(labels)) >= count)
    return {"groups": groups, "bins": bins}


def _described(labels: list[str], rows: Floats, bad: Floats, is_given: Mask) -> list[Learned]:
    """`is_given` marks the bins that the search did not choose, and that can therefore be of any size.

    A bin that lacks one outcome gets half a row of the rarer class, and the other in proportion.
    """
    good = np.maximum(rows - bad, 0)
    extra = ((good < 1e-9) | (bad == 0)) * 0.5 / min(good.sum(), bad.sum())
    good_share, bad_share = good / good.sum(), bad / bad.sum()
    evidence = np.log((good_share + extra) / (bad_share + extra))
    evidence[is_given & (evidence > 0) & _may_be_luck(rows, bad)] = 0.0
    values = (good_share - bad_share) * evidence
    return [
        {"label": label, "rows": size, "defaults": defaulted, "woe": one if size else None, "iv": value}
        for label, size, defaulted, one, value in zip(
            labels, rows.tolist(), bad.tolist(), evidence.tolist(), values.tolist(), strict=True
        )
    ]


def _may_be_luck(rows: Floats, bad: Floats) -> Mask:
    """The bins that are too small to judge, and whose few defaults an average bin would often have too."""
    rate = bad.sum() / rows.sum()
    chance_of_so_few = betainc(np.maximum(rows - bad, 1e-9), bad + 1, 1 - rate)
    return (rows * min(rate, 1 - rate) < _DEFAULTS_TO_JUDGE) & (chance_of_so_few >= _SIGNIFICANT)
