"""What training learns about each column: its kind, its levels, and what a blank becomes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from creditglm.arrays import Floats, Mask
from creditglm.encoding.faults import Fault
from creditglm.encoding.screens import screened, screened_labels
from creditglm.errors import DataError
from creditglm.frozen import Frozen
from creditglm.labels import (
    BLANK,
    OTHER,
    Factor,
    holds_dates,
    holds_numbers,
    in_level_order,
    match_levels,
    to_factor,
    to_numbers,
)
from creditglm.sampling import quantiles
from creditglm.study.options import EncodingOptions, Screen

_LEAST_LEVELS_OF_AN_ID = 30


@dataclass(frozen=True)
class Column:
    values: Floats | Factor
    blank: Mask | None  # the blank rows, unless they have a level or there are none
    faults: tuple[Fault, ...] = ()


class NumericCoding(Frozen):
    kind: Literal["numeric"] = "numeric"
    fill: float | None  # the training median; without it a blank cannot be scored
    had_blanks: bool
    screen: Screen | None = None

    def apply(self, name: str, numbers: Floats) -> Column:
        numbers, faults = screened(name, numbers, self.screen)
        finite = np.isfinite(numbers)
        if finite.all():
            return Column(numbers, None, tuple(faults))
        blank = np.isnan(numbers)
        faults.append(Fault(~finite & ~blank, f'"{name}" is not a finite number', shows=name))
        if self.fill is None:
            faults.append(Fault(blank, f'"{name}" is blank'))
        filled = np.where(finite, numbers, self.fill or 0.0)
        return Column(filled, blank if blank.any() else None, tuple(faults))


class CategoricalCoding(Frozen):
    kind: Literal["categorical"] = "categorical"
    levels: tuple[str, ...] = Field(min_length=1)
    pooled: tuple[str, ...] = ()  # rare levels, which count as OTHER
    screen: Screen | None = None

    @cached_property
    def places(self) -> dict[str, int]:
        places = {level: place for place, level in enumerate(self.levels)}
        return places | dict.fromkeys(self.pooled, places.get(OTHER, -1))

    def apply(self, name: str, found: Factor) -> Column:
        if found.levels == self.levels:
            return Column(found, None)
        places, labels = self.places, screened_labels(found.levels, self.screen)
        codes = [places.get(level or "", -1) for level in match_levels(labels, places)]
        faults, blank = [], None
        if -1 in codes:
            unknown, blank = np.equal(codes, -1).take(found.codes), found.is_level(BLANK)
            faults.append(Fault(unknown & ~blank, f'"{name}" has a level unseen in training', shows=name))
            faults.append(Fault(unknown & blank, f'"{name}" is blank, as it never was in training'))
        return Column(found.recoded([max(code, 0) for code in codes], self.levels), blank, tuple(faults))


Coding = Annotated[NumericCoding | CategoricalCoding, Field(discriminator="kind")]


def apply_coding(coding: Coding, name: str, series: pd.Series) -> Column:
    if isinstance(coding, NumericCoding):
        return coding.apply(name, to_numbers(series))
    return coding.apply(name, to_factor(series))


def learn_coding(name: str, series: pd.Series, options: EncodingOptions) -> tuple[Coding, Column]:
    if holds_dates(series):
        raise DataError(f'Column "{name}" holds dates. Use a number made from it, such as an age in months.')
    if holds_numbers(series) and name not in options.categorical:
        numbers = to_numbers(series)
        numeric = _learn_numeric(name, numbers, options)
        return numeric, numeric.apply(name, numbers)
    found = to_factor(series)
    categorical = _learn_categorical(name, found, options)
    return categorical, categorical.apply(name, found)


def refuse_id(name: str, levels: int, rows: int) -> None:
    """An id would make a model of the borrowers, and put each of them into the coefficients' names."""
    if levels >= _LEAST_LEVELS_OF_AN_ID and levels > rows / 2:
        raise DataError(
            f'"{name}" has {levels:,} levels in {rows:,} rows, so it is probably an id or free text. '
            "Leave it out of the formula, or name it as the study's id."
        )


def _learn_numeric(name: str, numbers: Floats, options: EncodingOptions) -> NumericCoding:
    screen = options.screens.get(name)
    numbers, _ = screened(name, numbers, screen)
    blank = np.isnan(numbers)
    if blank.all():
        raise DataError(f'Column "{name}" is blank in every training row. Leave it out of the formula.')
    had_blanks = bool(blank.any())
    fill = quantiles(numbers[~blank] if had_blanks else numbers, [0.5])[0] if options.missing == "impute" else None
    return NumericCoding(fill=fill, had_blanks=had_blanks, screen=screen)


def _learn_categorical(name: str, found: Factor, options: EncodingOptions) -> CategoricalCoding:
    refuse_id(name, len(found.levels), len(found.codes))
    screen = options.screens.get(name)
    labels = screened_labels(found.levels, screen)
    rare: tuple[str, ...] = ()
    if options.pool_below:
        counts = zip(labels, found.counts(), strict=True)
        rare = tuple(label for label, count in counts if count < options.pool_below and label not in (BLANK, OTHER))
    levels = set(labels).difference(rare) | ({OTHER} if rare else set())
    return CategoricalCoding(levels=tuple(in_level_order(levels)), pooled=rare, screen=screen)
