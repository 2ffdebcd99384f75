"""factor, relevel and cut: the terms that make categories. A code of -1 marks a row that has no level."""

from itertools import compress, pairwise
from typing import Self

import numpy as np

from creditglm.arrays import Integers
from creditglm.data.identifiers import refuse_id
from creditglm.data.labels import BLANK, OTHER, Factor, label_of, numbers_of, to_factor
from creditglm.errors import FormulaError
from creditglm.features.fingerprints import fingerprints_of_numbers
from creditglm.features.pooling import pool_of
from creditglm.features.terms import binning
from creditglm.features.terms.base import LearnedTerm, Training
from creditglm.features.values import (
    Basis,
    Hats,
    Value,
    column_of_numbers,
    known_level,
    number_list,
    truth,
    whole_number,
)


class Categories(LearnedTerm):
    sees_blanks = True

    levels: list[str]
    pooled: list[str] = []  # noqa: RUF012  (rare numbers, which count as the level `pooled_as`)
    fingerprints: list[float] = []  # noqa: RUF012  (of numbers that count as it too, and are too rare to be stored)
    pooled_as: str = OTHER

    @classmethod
    def learn(cls, training: Training, x: Value, levels: Value = None) -> Self:
        found = _as_factor(x)
        refuse_id(training.label, len(found.levels), len(found.codes))
        listed = list(found.levels)
        if levels is not None:
            given = map(label_of, levels if isinstance(levels, list) else [levels])
            listed = [level for level in dict.fromkeys([*given, BLANK]) if level in found.levels]
        if isinstance(x, Factor) or x.dtype == bool:  # a column's labels are pooled already
            return cls(levels=listed)
        pool = pool_of(
            found, found.levels, training.evidence, training.options, sum(training.options.grouped.values(), ())
        )
        return cls(
            levels=pool.levels_left_of(listed),
            pooled=pool.public_labels,
            fingerprints=sorted(fingerprints_of_numbers(numbers_of(pool.private_labels)).tolist()),
            pooled_as=pool.level,
        )

    def named_numbers(self, argument: int) -> list[float]:
        numbers = numbers_of([*self.levels, *self.pooled])
        return numbers[np.isfinite(numbers)].tolist()

    def apply(self, x: Value) -> Factor:
        found, pooled = _as_factor(x), set(self.pooled)
        if self.fingerprints:
            with np.errstate(invalid="ignore"):
                is_rare = np.isin(fingerprints_of_numbers(numbers_of(found.levels)), self.fingerprints)
            pooled.update(set(compress(found.levels, is_rare)) - set(self.levels))
        return found.with_levels(self.levels, dict.fromkeys(pooled, self.pooled_as))


class Relevelled(Categories):
    sees_blanks = False

    @classmethod
    def learn(cls, training: Training, x: Value, ref: Value) -> Self:  # type: ignore[override]
        if not isinstance(x, Factor):
            raise FormulaError("relevel needs categories. Wrap numbers in factor().")
        if isinstance(ref, str):
            first = known_level(x, ref)
        else:  # as in R, a number is a place among the levels
            first = x.levels[whole_number(ref, "ref, unless it is in quotes,", 1, len(x.levels)) - 1]
        return cls(levels=[first, *(level for level in x.levels if level != first)])


class Intervals(LearnedTerm):
    takes_infinity = True

    edges: list[float]
    names: list[str]  # of every interval
    levels: list[str]  # as in R's glm, only those that had training rows
    right: bool
    closed: bool

    @classmethod
    def learn(
        cls,
        training: Training,
        x: Value,
        breaks: Value,
        labels: Value = None,
        include_lowest: Value = False,
        right: Value = True,
        dig_lab: Value = 3.0,
    ) -> Self:
        edges = (
            sorted(number_list(breaks, "breaks")) if isinstance(breaks, list) else _equal_intervals(training, breaks)
        )
        if len(set(edges)) < max(len(edges), 2):
            raise FormulaError("cut needs two or more breaks, all different.")
        right, closed = truth(right, "right"), truth(include_lowest, "include.lowest")
        rows = training.evidence.borrowers_by_bin(_slots(x, edges, right, closed), len(edges) + 1)[1:-1]
        if labels is not None and not (
            isinstance(labels, list) and len(labels) == len(set(map(label_of, labels))) == len(rows)
        ):
            raise FormulaError(f"labels must give {len(rows)} different names, one for each interval.")
        bounds = [0, *binning.starts_without_small_bins(rows, training.options.smallest_group), len(rows)]
        edges = [edges[bound] for bound in bounds]
        if labels is None:
            names = _interval_labels(edges, right, closed, whole_number(dig_lab, "dig.lab", 1, 15))
        else:
            names = [label_of(labels[first + rows[first:end].argmax()]) for first, end in pairwise(bounds)]
        term = cls(edges=edges, names=names, levels=names, right=right, closed=closed)
        levels = term.apply(x).occurring_levels()
        refuse_id(training.label, len(levels), len(training.evidence.bad))
        return term.model_copy(update={"levels": levels})

    def apply(self, x: Value) -> Factor:
        return Factor(_slots(x, self.edges, self.right, self.closed), ("", *self.names, "")).with_levels(self.levels)


def _slots(x: Value, edges: list[float], right: bool, closed: bool) -> Integers:
    """From 0, which is below every interval."""
    column = column_of_numbers(x)
    slots = np.searchsorted(edges, column, side="left" if right else "right")
    if closed:
        slots[column == edges[0 if right else -1]] = 1 if right else len(edges) - 1
    return slots


def _as_factor(x: Value) -> Factor:
    if isinstance(x, Basis | Hats | list) or not (isinstance(x, Factor) or np.ndim(x) == 1):
        raise FormulaError("This needs a single column, of numbers or of labels.")
    return x if isinstance(x, Factor) else to_factor(x)


def _equal_intervals(training: Training, count: Value) -> list[float]:
    column = column_of_numbers(training.before_dropping)
    if np.isinf(column).any():
        raise FormulaError("Equal intervals cannot reach to Inf. Give the breaks, as in c(0, 30, 60, Inf).")
    low, *inner, high = np.linspace(column.min(), column.max(), whole_number(count, "breaks", 2, 1000) + 1).tolist()
    return [low - (high - low) / 1000, *inner, high + (high - low) / 1000]


def _interval_labels(edges: list[float], right: bool, closed: bool, least_digits: int) -> list[str]:
    for digits in range(least_digits, 18):
        texts = [f"{edge:.{digits}g}".replace("inf", "Inf") for edge in edges]
        if len(set(texts)) == len(texts):
            break
    if (edges[0], edges[-1]) == (-np.inf, np.inf):
        texts[-1] = " Inf"  # R pads it to the width of -Inf
    labels = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(texts)]
    if closed and right:
        labels[0] = "[" + labels[0][1:]
    elif closed:
        labels[-1] = labels[-1][:-1] + "]"
    return labels
