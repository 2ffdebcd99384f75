"""woe(x): each bin's weight of evidence, ln(share of good loans / share of bad loans).

The bins of a number are its ranges, then each special code, then the blanks. A range without training rows has
no weight of evidence, and a value in it is not scored.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betainc

from creditglm.arrays import Floats, Integers, Mask
from creditglm.data.labels import BLANK, Factor, label_of
from creditglm.errors import FormulaError, listing
from creditglm.features.terms import binning
from creditglm.features.terms.base import Defaults, LearnedTerm, Training
from creditglm.features.values import Value, column_of_numbers, number_list, truth
from creditglm.frozen import Frozen
from creditglm.threads import for_each_block

_USUAL_SHARE = 0.05
_PRIOR_ROWS = 20  # levels are ordered by their default rates, as if each also had this many average rows
_DEFAULTS_TO_JUDGE = 5  # a bin in which fewer are expected is too small to judge
_SIGNIFICANT = 0.05
_LARGEST_CODE = 0.1  # a value that a larger share of the rows has is part of the trend, unless it has one outcome


class Bin(Frozen):
    label: str
    rows: float
    defaults: float
    woe: float | None  # none if it had no training rows
    iv: float


class Line(NamedTuple):
    """What a scorecard shows for a bin of numbers, or for one level of a group."""

    label: str
    woe: float
    above: float | None = None
    up_to: float | None = None


class Woe(LearnedTerm):
    sees_blanks = follows_blanks = sees_special_codes = takes_infinity = True
    without_a_value = "has no training row in the bin of the value"
    one_unit = "A bin that is one unit of WoE safer"

    bins: list[Bin]

    @classmethod
    def learn(
        cls,
        training: Training,
        x: Value,
        edges: Value = None,
        *,
        special: Value = None,
        min_share: Value = None,
        monotone: Value = None,
    ) -> "Woe":
        if min_share is not None and not 0 <= number_list([min_share], "min_share")[0] <= 0.5:
            raise FormulaError("min_share is the smallest bin's share of the rows, from 0 to 0.5.")
        rule = _BinRule(min_share, monotone is None or truth(monotone, "monotone"), finds_codes=monotone is None)
        if isinstance(x, Factor):
            if not (edges is None and special is None):
                raise FormulaError("edges and special are for numbers, and this has categories.")
            return _bins_of_levels(x, training.defaults, _BinRule(min_share, monotone=True))
        codes = sorted({*training.special_codes[0], *(_finite_numbers(special, "special") or ())})
        return _bins_of_numbers(column_of_numbers(x), training, rule, _finite_numbers(edges, "edges"), codes)

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> "Woe":
        return (WoeOfLevels if "groups" in fields else WoeOfNumbers).model_validate(fields)

    def steps(self) -> dict[str, float]:
        return {one.label: one.woe for one in self.bins if one.rows and one.woe is not None}

    def scoring_bins(self, takes_blanks: bool) -> list[Bin]:
        """Those that an applicant can get a probability from."""
        return [one for one in self.bins if one.woe is not None and (one.rows or one.label != BLANK or takes_blanks)]

    def lines(self, takes_blanks: bool) -> Iterator[Line]:
        raise NotImplementedError

    def _evidence(self) -> Floats:
        return np.array([one.woe for one in self.bins], dtype=np.float64)


class WoeOfNumbers(Woe):
    edges: list[float]
    special: list[float]

    def apply(self, x: Value) -> Floats:
        return self._evidence().take(_places(column_of_numbers(x), self.edges, self.special))

    def lines(self, takes_blanks: bool) -> Iterator[Line]:
        bounds = dict(zip((one.label for one in self.bins), pairwise([None, *self.edges, None]), strict=False))
        for one in self.scoring_bins(takes_blanks):
            yield Line(one.label, one.woe or 0.0, *bounds.get(one.label, ()))


class WoeOfLevels(Woe):
    groups: dict[str, int]  # each level's bin

    def apply(self, x: Factor) -> Floats:
        return self._evidence().take([self.groups[level] for level in x.levels]).take(x.codes)

    def lines(self, takes_blanks: bool) -> Iterator[Line]:
        for level, place in self.groups.items():
            if (evidence := self.bins[place].woe) is not None:
                yield Line(level, evidence)


@dataclass(frozen=True)
class _BinRule:
    min_share: float | None  # if the user gave one, no bin is smaller however much it differs
    monotone: bool
    finds_codes: bool = False
    only_at_the_ends: bool = False

    def best(self, rows: Floats, bad: Floats, total: float, may_differ: Mask | None = None) -> tuple[float, list[int]]:
        if self.min_share is None:
            return binning.best_bins(rows, bad, _USUAL_SHARE * total, self.monotone, 0, may_differ)
        return binning.best_bins(rows, bad, self.min_share * total, self.monotone, None, may_differ)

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


def _finite_numbers(given: Value, name: str) -> list[float] | None:
    return None if given is None else sorted(set(filter(np.isfinite, number_list(given, name))))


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


def _fine_groups(
    numbers: Floats, defaults: Defaults, edges: list[float] | None, special: list[float]
) -> tuple[list[float], Integers, Floats, Floats]:
    """The edges, each row's group, and each group's loans and defaults."""
    if edges is None:
        is_ordinary = ~(np.isnan(numbers) | np.isin(numbers, special))
        weights = None if defaults.loans is None else defaults.loans[is_ordinary]
        edges = binning.candidate_edges(numbers[is_ordinary], weights).tolist()
    places = _places(numbers, edges, special)
    return edges, places, *defaults.by_bin(places, len(edges) + len(special) + 2)


def codes_against_the_trend(numbers: Floats, training: Training, special: list[float]) -> list[float]:
    """These codes, and any lowest or highest value that woe() would take for one."""
    rule = _BinRule(None, monotone=True, finds_codes=True, only_at_the_ends=True)
    while True:
        edges, places, rows, bad = _fine_groups(numbers, training.defaults, None, special)
        if (code := rule.code_among(numbers, places, rows, bad, len(edges) + 1)) is None:
            return special
        special = sorted([*special, code])


def _bins_of_numbers(
    numbers: Floats, training: Training, rule: _BinRule, given_edges: list[float] | None, special: list[float]
) -> WoeOfNumbers:
    defaults = training.defaults
    fine, places, rows, bad = _fine_groups(numbers, defaults, given_edges, special)
    while given_edges is None and (code := rule.code_among(numbers, places, rows, bad, len(fine) + 1)) is not None:
        fine, places, rows, bad = _fine_groups(numbers, defaults, None, special := sorted([*special, code]))
    counts, fewest, ranges = np.bincount(places, minlength=len(rows)), training.options.smallest_group, len(fine) + 1
    if given_edges is None:
        _, starts = rule.best(rows[:ranges], bad[:ranges], defaults.total)
    else:
        starts = binning.starts_without_small_bins(counts[:ranges], fewest)
    edges = [fine[start - 1] for start in starts]

    is_hidden = counts[ranges:] < fewest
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
    of_the_median = bins[middle].woe or 0.0
    for place, was_seen in enumerate(has_rows, start=ranges):
        if bins[place].woe is None:  # a blank that training never had is scored only where the median is asked for
            evidence = of_the_median if labels[place] == BLANK and not was_seen else min(of_the_median, 0.0)
            bins[place] = bins[place].model_copy(update={"woe": evidence})
    return WoeOfNumbers(edges=edges, special=special, bins=bins)


def _bins_of_levels(x: Factor, defaults: Defaults, rule: _BinRule) -> WoeOfLevels:
    rows, bad = defaults.by_bin(x.codes, len(x.levels))
    # Among many levels, the luckiest would seem to differ together; so each must do so by itself.
    differs = binning.gain_of_standing_apart(rows, bad, rows.sum(), bad.sum()) > binning.beyond_doubt(len(rows))
    prior_rows = np.where(differs, 0, _PRIOR_ROWS)
    order = np.argsort((bad + prior_rows * bad.sum() / rows.sum()) / (rows + prior_rows), kind="stable")
    order = order[[x.levels[code] != BLANK for code in order]]

    fine = binning.candidate_ends(rows[order]).searchsorted(np.arange(len(order)))
    sizes, defaulted, differing = (np.bincount(fine, amounts[order], 1) for amounts in (rows, bad, rows * differs))
    _, starts = rule.best(sizes.astype(np.float64), defaulted.astype(np.float64), defaults.total, differing > sizes / 2)
    placed = dict(zip((x.levels[code] for code in order), np.searchsorted(starts, fine, "right").tolist(), strict=True))
    count = len(set(placed.values()))
    groups = {level: placed.get(level, count) for level in x.levels}

    members = [[level for level, group in groups.items() if group == place] for place in sorted({*groups.values()})]
    labels = [listing(levels, 6) for levels in members]
    labels = [f"{label} [{place + 1}]" if labels.count(label) > 1 else label for place, label in enumerate(labels)]
    rows, bad = (np.bincount(list(groups.values()), amounts).astype(np.float64) for amounts in (rows, bad))
    bins = _described(labels, rows, bad, is_given=np.arange(len(labels)) >= count)
    return WoeOfLevels(groups=groups, bins=bins)


def _described(labels: list[str], rows: Floats, bad: Floats, is_given: Mask) -> list[Bin]:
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
        Bin(label=label, rows=size, defaults=defaulted, woe=one if size else None, iv=value)
        for label, size, defaulted, one, value in zip(
            labels, rows.tolist(), bad.tolist(), evidence.tolist(), values.tolist(), strict=True
        )
    ]


def _may_be_luck(rows: Floats, bad: Floats) -> Mask:
    """The bins that are too small to judge, and whose few defaults an average bin would often have too."""
    rate = bad.sum() / rows.sum()
    chance_of_so_few = betainc(np.maximum(rows - bad, 1e-9), bad + 1, 1 - rate)
    return (rows * min(rate, 1 - rate) < _DEFAULTS_TO_JUDGE) & (chance_of_so_few >= _SIGNIFICANT)
