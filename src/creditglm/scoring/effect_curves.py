"""Trace a column's effect by scoring invented applicants, to learn where it is safest and which way is worse.

It needs only the stored model, and works alike for every kind of term.
"""

from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from creditglm.arrays import Floats, Integers
from creditglm.features.columns import NumericCoding
from creditglm.features.faults import rows_at_fault
from creditglm.features.layout import Layout
from creditglm.features.rows import EncodedRows
from creditglm.formula.tree import Call, Name
from creditglm.models.record import ModelRecord
from creditglm.scoring.contributions import parts_by_column

_STEPS = 60  # across a number's range, on a straight and on a logarithmic scale
_PARTNERS = 12  # how many mixes of values the other columns of its terms take
_FLAT = 1e-6  # a smaller difference in an effect is rounding


class Sides(NamedTuple):
    """Which way a number is wrong, in each stretch of its values."""

    ways: tuple[int, ...]  # -1 where it is too low, 1 where it is too high, and 0 where no other quantity is safer
    bounds: tuple[float, ...]  # the highest value of each stretch but the last


class EffectCurve:
    """One column's effect on the risk, over the values that training had."""

    def __init__(self, record: ModelRecord, name: str) -> None:
        self._record = record
        self._name = name
        placed = [(term, span) for term, span in record.layout.placed_terms if name in term.source_columns()]
        offsets = tuple(part for part in record.layout.offsets if name in part.node.columns())
        self._layout = Layout(intercept=False, terms=tuple(term for term, _ in placed), offsets=offsets)
        self._beta = record.beta()[[place for _, span in placed for place in range(span.start, span.stop)]]

    @property
    def partners(self) -> list[str]:
        """The other columns of its terms."""
        return [name for name in self._layout.columns if name != self._name]

    def safest_contribution(self) -> float:
        """Return its least contribution. Only the training deciles are tried, if stored, so that no outlier sets it."""
        values = self._values
        if (profile := self._record.profile) and (deciles := profile.columns[self._name].edges):
            values = np.array(deciles)
        own = parts_by_column(self._layout, self._beta, self._record.encoding)[:-1]
        with suppress(ValueError):  # no invented applicant can be scored
            risks = self._risks(values, own[:, self._layout.columns.index(self._name)])
            average = self._record.outcome.toward_default * self._record.baseline[self._name]
            return min(float(risks.mean().min()) - average, 0.0)
        return 0.0

    def sides(self) -> Sides | None:
        """Return which way a number is wrong at each value; or None, if that depends on the other columns.

        A value is too high if a lower one would be much safer. That also holds just past a slight peak, where a higher
        value would help only a little.
        """
        try:
            risks = self._risks(self._values, self._beta)
        except ValueError:
            return None
        values, curves = risks.columns.to_numpy(), risks.to_numpy()
        middle = 0 if self._median is None else min(int(values.searchsorted(self._median)), len(values) - 1)
        goals = _safer_places(curves.mean(axis=0), middle)
        if (curves < curves[:, goals] - 0.01).any():  # for some applicants, that way would raise the risk
            return None
        is_at_its_goal = np.abs(curves - curves[:, goals]).max(axis=0) < _FLAT
        ways = np.where(is_at_its_goal, 0, np.sign(np.arange(len(goals)) - goals))
        ends = np.flatnonzero(np.diff(ways))
        # A value between two that were tried is at its safest only if both of them are.
        bounds = np.where(ways[ends + 1] == 0, values[ends + 1] - 1e-9 * np.diff(values)[ends], values[ends])
        return Sides((*ways[ends].tolist(), int(ways[-1])), tuple(bounds.tolist()))

    @property
    def _median(self) -> float | None:
        coding = self._record.encoding.columns[self._name]
        return coding.fill if isinstance(coding, NumericCoding) else None

    @cached_property
    def _values(self) -> np.ndarray:
        return _values_to_try(self._record, self._name)

    def _risks(self, values: np.ndarray, beta: Floats) -> pd.DataFrame:
        """Return the risk at each value that can be scored, with a row for each mix of the other columns' values."""
        others = self.partners
        mixes = _PARTNERS if others else 1
        applicants = {self._name: np.tile(values, mixes)}
        for seed, name in enumerate(others):
            its_values = _values_to_try(self._record, name)
            places = np.linspace(0, len(its_values) - 1, mixes).round().astype(int)
            applicants[name] = np.repeat(its_values[np.roll(places, 5 * seed)], len(values))
        rows = EncodedRows(pd.DataFrame(applicants), self._record.encoding, extrapolating=True)
        with np.errstate(all="ignore"):
            design, faults = self._layout.design(rows)
            offset = self._layout.offset(rows)
            risks = self._record.outcome.toward_default * (design.times(beta) + (0 if offset is None else offset))
        risks[rows_at_fault(faults, len(risks))] = np.nan
        table = pd.DataFrame(risks.reshape(mixes, -1), columns=values).dropna(how="all").dropna(axis="columns")
        if table.empty:
            raise ValueError("no invented applicant can be scored")
        return table


def named_numbers(record: ModelRecord, name: str) -> list[float]:
    """Return the values of a numeric column that are no quantities: its codes, a flag's 0 and 1, and its levels."""
    coding = record.encoding.columns[name]
    assert isinstance(coding, NumericCoding)
    named = {*(coding.screen.special if coding.screen else ()), *((0.0, 1.0) if coding.is_flag else ())}
    for node in (node for variable in record.layout.variables for node in variable.walk()):
        if isinstance(node, Call) and (term := record.encoding.learned.get(node.source)):
            for place, argument in enumerate(node.arguments[: term.applied_arguments]):
                if isinstance(argument, Name) and argument.column == name:
                    named.update(term.named_numbers(place))
    return sorted(named)


def _values_to_try(record: ModelRecord, name: str) -> np.ndarray:
    coding = record.encoding.columns[name]
    if not isinstance(coding, NumericCoding):
        return np.array(coding.levels, dtype=object)
    named = named_numbers(record, name)
    if coding.is_flag or coding.range is None:  # a model of format 1 has no ranges
        return np.unique([*named, coding.fill or 1.0])
    low, high = np.nan_to_num([coding.range.low, coding.range.high], posinf=1e12, neginf=-1e12)
    unit = coding.scale.percentiles[0] if coding.scale else 1.0
    logarithmic = unit * np.sinh(np.linspace(np.arcsinh(low / unit), np.arcsinh(high / unit), _STEPS))
    values = np.concatenate([np.linspace(low, high, _STEPS), logarithmic, logarithmic.round()]).clip(low, high)
    return np.setdiff1d(values, named)


def _safer_places(risks: Floats, middle: int) -> Integers:
    """Return, for each place on a curve, the bottom of the safe valley on its own side of any ridge.

    A valley is safe if it lies in the lower half of the curve, or holds the `middle` place, which is the median's.
    """
    safe = np.flatnonzero(risks <= max((risks.min() + risks.max()) / 2, risks[middle]))
    valleys = np.split(safe, np.flatnonzero(np.diff(safe) > 1) + 1)
    bottoms = np.array([valley[risks[valley].argmin()] for valley in valleys])
    ridges = []  # between two valleys; an applicant on the very top is sent toward the median
    for left, right in pairwise(bottoms):
        top = left + np.flatnonzero(risks[left:right] > risks[left:right].max() - _FLAT)
        ridges.append(top[-1] + 1 if middle < top[0] else top[0] - 2)
    return bottoms[np.searchsorted(ridges, np.arange(len(risks)))]
