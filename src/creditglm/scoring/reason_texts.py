"""The words of a decline reason, which say in which way the applicant's value is wrong."""

import numpy as np

from creditglm.arrays import Integers
from creditglm.data.labels import BLANK, OTHER, Factor, label_of, match_levels, to_numbers
from creditglm.errors import listing
from creditglm.features.columns import NumericCoding
from creditglm.features.rows import EncodedRows
from creditglm.models.record import ModelRecord
from creditglm.scoring.effect_curves import EffectCurve, named_numbers
from creditglm.study.decisions import ReasonWording

_FIRST_FORMAT_WITH_DIRECTIONS = 3  # an older model keeps the texts that its users' letters were built on


class ReasonTexts:
    """Every text that one column's reason can have.

    A category has one for each level. A number has one for each stretch between its `bounds`, then one for each of
    its `named` values, and last one for a blank. If the study gives a single wording, that is the only text.
    """

    def __init__(self, record: ModelRecord, name: str) -> None:
        self.name = name
        self.bounds: tuple[float, ...] = ()
        self.named: list[float] = []
        coding = record.encoding.columns[name]
        group = next((group for group, members in record.reason_groups.items() if name in members), name)
        of_the_group = record.reasons.get(group)
        wording = of_the_group if isinstance(of_the_group, str) else record.reasons.get(name, ReasonWording())
        if isinstance(wording, str) or record.format_version < _FIRST_FORMAT_WITH_DIRECTIONS:
            self.all = [wording if isinstance(wording, str) else name]
        elif isinstance(coding, NumericCoding):
            self.all = self._of_a_number(record, coding, wording)
        else:
            self.all = [self._of_a_value(level, coding.levels, wording, "is") for level in coding.levels]

    def places(self, rows: EncodedRows, these: Integers) -> Integers:
        """Return the place in `all` of the text for each of these rows."""
        if len(self.all) == 1:
            return np.zeros(len(these), dtype=np.intp)
        column = rows.column(self.name)
        if isinstance(column.values, Factor):
            return column.values.codes[these].astype(np.intp)
        places = np.searchsorted(self.bounds, column.values[these])
        if column.blank is not None:
            places[column.blank[these]] = len(self.all) - 1
        if self.named:
            written = to_numbers(rows.series(self.name).iloc[these])  # the encoded column has a blank for a code
            is_flag_word = np.isinf(written)
            written = np.where(is_flag_word, column.values[these], written)
            for place, value in enumerate(self.named, start=len(self.bounds) + 1):
                places[written == value] = place
        return places

    def _of_a_number(self, record: ModelRecord, coding: NumericCoding, wording: ReasonWording) -> list[str]:
        self.named = named_numbers(record, self.name)
        curve = EffectCurve(record, self.name)
        stretches = [f"{self.name} in combination with {listing(curve.partners)}" if curve.partners else self.name]
        if sides := curve.sides():
            self.bounds = sides.bounds
            by_way = {
                -1: wording.low or f"{self.name} is too low",
                1: wording.high or f"{self.name} is too high",
                0: self.name,
            }
            if coding.had_blanks or self.named:
                by_way[0] = wording.present or f"{self.name} has a value, and a blank or a code is safer"
            stretches = [by_way[way] for way in sides.ways]
        labels = tuple(map(label_of, self.named))
        values = [
            self._of_a_value(label, labels, wording, "is" if coding.is_flag else "has the code") for label in labels
        ]
        or_invalid = " or not valid" if coding.screen and coding.screen.on_fail == "blank" else ""
        return [*stretches, *values, wording.missing or f"{self.name} is missing{or_invalid}"]

    def _of_a_value(self, label: str, labels: tuple[str, ...], wording: ReasonWording, verb: str) -> str:
        worded = dict(zip(match_levels(map(label_of, wording.values), labels), wording.values.values(), strict=True))
        if label in worded:
            return worded[label]
        if label == BLANK:
            return wording.missing or f"{self.name} is missing"
        return f"{self.name} has a rare value" if label == OTHER else f"{self.name} {verb} {label}"
