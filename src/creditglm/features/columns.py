"""What training learns about each column: its kind, its levels, and what a blank becomes."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from creditglm.arrays import Floats, Integers, Mask, are_finite
from creditglm.data.column_rules import labels_under_rule, under_rule
from creditglm.data.evidence import Evidence
from creditglm.data.identifiers import refuse_id
from creditglm.data.labels import (
    BLANK,
    OTHER,
    Factor,
    holds_dates,
    holds_numbers,
    in_level_order,
    is_ordered,
    label_of,
    match_levels,
    read_numbers,
    to_factor,
)
from creditglm.data.sides import Side
from creditglm.errors import DataError
from creditglm.features import causes
from creditglm.features.faults import Fault
from creditglm.features.fingerprints import fingerprint_of_text
from creditglm.features.pooling import pool_of
from creditglm.features.ranges import TrainingRange, is_a_flag, learn_range
from creditglm.features.scale import Scale
from creditglm.frozen import Frozen
from creditglm.sampling import sampled_rows
from creditglm.study.options import EncodingOptions, ValueRule


class Column(NamedTuple):
    values: Floats | Factor
    blank: Mask | None  # the blank rows, unless they have a level or there are none
    faults: tuple[Fault, ...] = ()
    infinite: Mask | None = None  # whether that is a fault depends on the expression that uses them

    @property
    def is_blank(self) -> Mask:
        """With the rows whose blank has a level."""
        if isinstance(self.values, Factor):
            return self.values.is_level(BLANK)
        return np.zeros(len(self.values), dtype=bool) if self.blank is None else self.blank

    @property
    def present(self) -> Floats:
        """Of a column of numbers, those that are not blank."""
        return np.asarray(self.values) if self.blank is None else np.asarray(self.values)[~self.blank]

    def take(self, rows: Integers) -> Column:
        values = self.values
        some = Factor(values.codes[rows], values.levels) if isinstance(values, Factor) else values[rows]
        faults = tuple(replace(fault, rows=fault.rows[rows]) for fault in self.faults)
        return Column(some, None if self.blank is None else self.blank[rows], faults)


class NumericCoding(Frozen):
    kind: Literal["numeric"] = "numeric"
    fill: float | None  # the training median; without it neither a blank nor a special code can be scored
    had_blanks: bool  # enough of them, or of special codes, to learn from
    screen: ValueRule | None = None
    takes_blanks: bool = True  # false if a blank is as unknown as an unseen level
    is_flag: bool = False  # it held only 0 and 1, for which no and yes may stand
    range: TrainingRange | None = None
    scale: Scale | None = None

    def apply(self, name: str, written: Floats, words: Mask | None = None) -> Column:
        numbers, broken = under_rule(written, self.screen)
        faults = [] if broken is None else [Fault(broken, *causes.breaks_the_rule(name))]
        if are_finite(numbers):
            return Column(numbers, None, tuple(faults))
        blank, infinite = np.isnan(numbers), np.isinf(numbers)
        if words is not None:
            faults.append(Fault(words & infinite, *causes.not_finite(name)))
            numbers, infinite = np.where(words, np.nan, numbers), infinite & ~words
        if self.fill is None:
            faults.append(Fault(blank, *causes.blank(name)))
        elif not self.takes_blanks:
            unknown = blank & ~np.isin(written, self.screen.special if self.screen else ())
            faults.append(Fault(unknown & np.isnan(written), *causes.never_blank(name)))
            faults.append(Fault(unknown, *causes.counts_as_blank(name)))
        filled = np.where(np.isnan(numbers), self.fill or 0.0, numbers)
        return Column(filled, blank if blank.any() else None, tuple(faults), infinite if infinite.any() else None)

    def far_outside(self, name: str, column: Column) -> Fault | None:
        if self.range is None or (rows := self.range.far_outside(np.asarray(column.values))) is None:
            return None
        cause = causes.far_outside(name, str(self.range))
        return Fault(rows if column.blank is None else rows & ~column.blank, *cause)

    def quantities(self, written: Floats) -> Floats:
        """With NaN for codes. What the study's rule would make blank stays, or it would hide another scale."""
        codes = [*(self.range.codes if self.range else ()), *(self.screen.special if self.screen else ())]
        return np.where(np.isin(written, codes), np.nan, written) if codes else written


class CategoricalCoding(Frozen):
    kind: Literal["categorical"] = "categorical"
    levels: tuple[str, ...] = Field(min_length=1)
    pooled: tuple[str, ...] = ()  # rare labels, which count as the level `pooled_as`
    pooled_as: str = OTHER
    fingerprints: tuple[int, ...] = ()  # of labels that count as it too, and are too rare to be stored
    private: tuple[int, ...] = ()  # format 2 has those labels in `pooled`, at these places
    screen: ValueRule | None = None
    merges_all_truths: bool = True  # as format 1 did; otherwise Y, T and 1 are one label only if no other pair occurs

    @cached_property
    def places(self) -> dict[str, int]:
        places = {level: place for place, level in enumerate(self.levels)}
        return places | dict.fromkeys(self.pooled, places.get(self.pooled_as, -1))

    @property
    def rare_labels(self) -> int:
        """How many labels count as the level `pooled_as`."""
        return len(self.pooled) + len(self.fingerprints)

    @cached_property
    def _lone_rows(self) -> dict[str, Column]:
        return {}

    def apply_to_one(self, name: str, value: object) -> Column:
        """The answer for a known label is remembered."""
        label = value if type(value) is str else BLANK if pd.isna(value) else label_of(value)
        if (column := self._lone_rows.get(label)) is None:
            column = self.apply(name, Factor(np.zeros(1, dtype=np.int8), (label_of(label),)))
            if label in self.places:
                self._lone_rows[label] = column
        return column

    def labels_of(self, level: str) -> list[str]:
        """What a table may show for a level: the labels that count as it, with OTHER for the private ones."""
        if level != self.pooled_as or not self.rare_labels:
            return [level]
        private = set(self.private)
        shown = [OTHER if place in private else label for place, label in enumerate(self.pooled)]
        shown += [OTHER] if self.fingerprints else []
        return list(dict.fromkeys(shown if level == OTHER else [level, *shown]))

    def apply(self, name: str, found: Factor) -> Column:
        if found.levels == self.levels:
            return Column(found, None)
        places, labels = self.places, labels_under_rule(found.levels, self.screen)
        codes = [places.get(level or "", -1) for level in match_levels(labels, places, self.merges_all_truths)]
        if self.fingerprints and -1 in codes:
            rare = set(self.fingerprints)
            for place, label in enumerate(labels):
                if codes[place] < 0 and label != BLANK and fingerprint_of_text(label) in rare:
                    codes[place] = places[self.pooled_as]
        faults, blank = [], None
        if -1 in codes:
            unknown, blank = np.equal(codes, -1).take(found.codes), found.is_level(BLANK)
            faults.append(Fault(unknown & ~blank, *causes.unseen_level(name)))
            faults.append(Fault(unknown & blank, *causes.never_blank(name)))
        return Column(found.recoded([max(code, 0) for code in codes], self.levels), blank, tuple(faults))


Coding = Annotated[NumericCoding | CategoricalCoding, Field(discriminator="kind")]


def learn_coding(
    name: str, series: pd.Series, options: EncodingOptions, evidence: Evidence, side: Side | None = None
) -> tuple[Coding, Column]:
    """The rows may be the sample of a `side`."""
    if holds_dates(series):
        raise DataError(f'Column "{name}" holds dates. Use a number made from it, such as an age in months.')
    if holds_numbers(series) and name not in options.categorical:
        numbers, _ = read_numbers(series)
        numeric = _learn_numeric(name, numbers, options, evidence, side.typical if side else None)
        return numeric, numeric.apply(name, numbers)
    found = to_factor(series)
    categorical = _learn_categorical(name, found, options, evidence, is_ordered(series), side)
    return categorical, categorical.apply(name, found)


def _learn_numeric(
    name: str, written: Floats, options: EncodingOptions, evidence: Evidence, typical: Integers | None
) -> NumericCoding:
    screen, codes = options.screens.get(name), options.codes.get(name, ())
    numbers, _ = under_rule(written, screen)
    is_finite = np.isfinite(numbers)
    if not is_finite.any():
        raise DataError(f'Column "{name}" is blank or infinite in every training row. Leave it out of the formula.')
    finite, others = (numbers, numbers[:0]) if is_finite.all() else (numbers[is_finite], numbers[~is_finite])
    blanks = int(np.count_nonzero(np.isnan(others)))
    coded_blanks = int(np.count_nonzero(np.isin(written, screen.special))) if screen else 0
    is_filled = options.missing == "impute" or name in (*options.median_for, *options.blanks_kept)
    may_be_used = blanks or screen or name in options.median_for  # otherwise it only stands in for unscored rows

    quantities = finite[~np.isin(finite, codes)] if codes else finite
    seen = learn_range(quantities, codes, screen, others[np.isinf(others)]) if len(quantities) else None
    if typical is not None and is_finite[typical].any():
        finite_and_typical = numbers[typical][is_finite[typical]]
    else:
        finite_and_typical = finite if may_be_used else finite[sampled_rows(len(finite), 20_000)]
    return NumericCoding(
        fill=float(np.median(finite_and_typical)) if is_filled else None,
        had_blanks=blanks > 0 and evidence.borrowers_among(np.isnan(numbers)) >= options.smallest_group,
        screen=screen,
        takes_blanks=blanks > coded_blanks or name in options.median_for,
        is_flag=is_a_flag(finite),
        range=seen,
        scale=None if name in options.accept_scale else Scale.of(quantities),
    )


def _learn_categorical(
    name: str, found: Factor, options: EncodingOptions, evidence: Evidence, ordered: bool, side: Side | None
) -> CategoricalCoding:
    refuse_id(name, len(found.levels), len(found.codes))
    screen = options.screens.get(name)
    labels = labels_under_rule(found.levels, screen)
    pool = pool_of(
        found, labels, evidence, options, options.grouped.get(name, ()), side.census.get(name) if side else None
    )
    levels = pool.levels_left_of(labels)
    in_own_order = sorted(levels, key=lambda level: (level == BLANK, level == OTHER))
    return CategoricalCoding(
        levels=tuple(in_own_order if ordered else in_level_order(levels)),
        pooled=tuple(pool.public_labels),
        pooled_as=pool.level,
        fingerprints=tuple(sorted(fingerprint_of_text(label) for label in pool.private_labels)),
        merges_all_truths=False,
        screen=screen,
    )
