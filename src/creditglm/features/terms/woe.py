"""woe(x): each bin's weight of evidence, ln(share of good loans / share of bad loans).

The bins of a number are its ranges, then each special code, then the blanks. A range without training rows has
no weight of evidence, and a value in it is not scored.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betainc

from creditglm.arrays import Floats, Mask
from creditglm.data.evidence import Evidence
from creditglm.data.labels import BLANK, Factor, label_of
from creditglm.errors import FormulaError, listing
from creditglm.features.terms import binning
from creditglm.features.terms.base import LearnedTerm, Training
from creditglm.features.terms.bin_search import BinRule, fine_groups, places_of
from creditglm.features.terms.level_groups import given_groups
from creditglm.features.values import Value, column_of_numbers, number_list
from creditglm.frozen import Frozen

_PRIOR_ROWS = 20  # levels are ordered by their default rates, as if each also had this many average rows
_DEFAULTS_TO_JUDGE = 5  # a bin in which fewer are expected is too small to judge
_SIGNIFICANT = 0.05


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
        max_bins: Value = None,
        groups: Value = None,
    ) -> Woe:
        if monotone is None and not isinstance(x, Factor):
            monotone = training.direction
        rule = BinRule.of_arguments(min_share, monotone, max_bins)
        if max_bins is not None and not (edges is None and groups is None):
            raise FormulaError("max_bins is for bins that are learned. Leave it out, or give fewer edges or groups.")
        if isinstance(x, Factor):
            if not (edges is None and special is None) or rule.forces_a_direction:
                raise FormulaError(
                    "edges, special and a direction are for numbers, and this has categories. Leave them out."
                )
            given = [] if groups is None else given_groups(groups, x, training)
            return _bins_of_levels(x, training.evidence, BinRule(min_share, most_bins=rule.most_bins), given)
        if groups is not None:
            raise FormulaError("groups are for categories. Give edges, or list this column under categorical.")
        codes = sorted({*training.special_codes[0], *(_finite_numbers(special, "special") or ())})
        return _bins_of_numbers(column_of_numbers(x), training, rule, _finite_numbers(edges, "edges"), codes)

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Woe:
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

    def named_numbers(self, argument: int) -> list[float]:
        return self.special

    def apply(self, x: Value) -> Floats:
        return self._evidence().take(places_of(column_of_numbers(x), self.edges, self.special))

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


def _finite_numbers(given: Value, name: str) -> list[float] | None:
    return None if given is None else sorted(set(filter(np.isfinite, number_list(given, name))))


def _bins_of_numbers(
    numbers: Floats, training: Training, rule: BinRule, given_edges: list[float] | None, special: list[float]
) -> WoeOfNumbers:
    evidence = training.evidence
    fine, places, rows, bad = fine_groups(numbers, evidence, given_edges, special)
    counts = evidence.borrowers_by_bin(places, len(rows))
    fewest = training.options.smallest_group
    ranges = len(fine) + 1
    if given_edges is None:
        is_one_value = np.zeros(ranges, dtype=bool)
        for end in (0, ranges - 1):
            values = numbers[places == end]
            is_one_value[end] = len(values) and (values == values[0]).all()
        starts = rule.with_an_end_apart(rows[:ranges], bad[:ranges], evidence.total, is_one_value)
    else:
        starts = binning.starts_without_small_bins(counts[:ranges], fewest)
        if rule.forces_a_direction:
            sizes, defaulted = (np.add.reduceat(amounts[:ranges], [0, *starts]) for amounts in (rows, bad))
            kept = binning.starts_in_one_direction(sizes, defaulted, rule.directions[0])
            starts = [starts[place - 1] for place in kept]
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
    bins = _described(labels, rows, bad, evidence, is_given)
    of_the_median = bins[middle].woe or 0.0
    for place, was_seen in enumerate(has_rows, start=ranges):
        if bins[place].woe is None:  # a blank that training never had is scored only where the median is asked for
            woe = of_the_median if labels[place] == BLANK and not was_seen else min(of_the_median, 0.0)
            bins[place] = bins[place].model_copy(update={"woe": woe})
    return WoeOfNumbers(edges=edges, special=special, bins=bins)


def _bins_of_levels(x: Factor, evidence: Evidence, rule: BinRule, given: list[list[str]]) -> WoeOfLevels:
    """The groups that were given come first, then those learned from the other levels, then the blanks."""
    rows, bad = evidence.by_bin(x.codes, len(x.levels))
    placed = {level: place for place, group in enumerate(given) for level in group}
    # Among many levels, the luckiest would seem to differ together; so each must do so by itself.
    differs = binning.gain_of_standing_apart(rows, bad, rows.sum(), bad.sum()) > binning.beyond_doubt(len(rows))
    prior_rows = np.where(differs, 0, _PRIOR_ROWS)
    order = np.argsort((bad + prior_rows * bad.sum() / rows.sum()) / (rows + prior_rows), kind="stable")
    order = order[[x.levels[code] != BLANK and x.levels[code] not in placed for code in order]]

    fine = binning.candidate_ends(rows[order]).searchsorted(np.arange(len(order)))
    sizes, defaulted, differing = (np.bincount(fine, amounts[order], 1) for amounts in (rows, bad, rows * differs))
    _, starts = rule.best(sizes.astype(np.float64), defaulted.astype(np.float64), evidence.total, differing > sizes / 2)
    learned = len(given) + np.searchsorted(starts, fine, "right")
    placed |= zip((x.levels[code] for code in order), learned.tolist(), strict=True)
    count = len(set(placed.values()))
    groups = {level: placed.get(level, count) for level in x.levels}

    members = [[level for level, group in groups.items() if group == place] for place in sorted({*groups.values()})]
    labels = [listing(levels, 6) for levels in members]
    labels = [f"{label} [{place + 1}]" if labels.count(label) > 1 else label for place, label in enumerate(labels)]
    rows, bad = (np.bincount(list(groups.values()), amounts).astype(np.float64) for amounts in (rows, bad))
    bins = _described(labels, rows, bad, evidence, is_given=(np.arange(len(labels)) >= count) | bool(given))
    return WoeOfLevels(groups=groups, bins=bins)


def _described(labels: list[str], rows: Floats, bad: Floats, evidence: Evidence, is_given: Mask) -> list[Bin]:
    """`is_given` marks the bins that the search did not choose, and that can therefore be of any size.

    A bin that lacks one outcome gets half a row of the rarer class, and the other in proportion.
    """
    good = np.maximum(rows - bad, 0)
    extra = ((good < 1e-9) | (bad == 0)) * 0.5 / min(good.sum(), bad.sum())
    good_share, bad_share = good / good.sum(), bad / bad.sum()
    woe = np.log((good_share + extra) / (bad_share + extra))
    woe[is_given & (woe > 0) & _may_be_luck(rows, bad)] = 0.0
    values = (good_share - bad_share) * woe
    loans, defaults = evidence.in_loans(rows, bad)
    return [
        Bin(label=label, rows=size, defaults=defaulted, woe=one if size else None, iv=value)
        for label, size, defaulted, one, value in zip(
            labels, loans.tolist(), defaults.tolist(), woe.tolist(), values.tolist(), strict=True
        )
    ]


def _may_be_luck(rows: Floats, bad: Floats) -> Mask:
    """The bins that are too small to judge, and whose few defaults an average bin would often have too."""
    rate = bad.sum() / rows.sum()
    chance_of_so_few = betainc(np.maximum(rows - bad, 1e-9), bad + 1, 1 - rate)
    return (rows * min(rate, 1 - rate) < _DEFAULTS_TO_JUDGE) & (chance_of_so_few >= _SIGNIFICANT)
