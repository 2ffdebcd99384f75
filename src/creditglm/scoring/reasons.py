"""Why an applicant is declined: the columns that put them furthest behind the average training applicant.

The columns of a reason group count by their summed contribution, and the reason names the one that is furthest
behind. A strict cutoff can decline someone who is behind the average in nothing. That decline still gets its
principal reason: the column that is furthest behind its own safest value.
"""

from functools import cached_property

import numpy as np

from creditglm.arrays import Floats, Integers
from creditglm.data.labels import Factor
from creditglm.features.rows import EncodedRows
from creditglm.models.record import ModelRecord
from creditglm.scoring.contributions import column_effects
from creditglm.scoring.effect_curves import EffectCurve
from creditglm.scoring.reason_texts import ReasonTexts
from creditglm.solver.design import Design
from creditglm.solver.kernels import compiled
from creditglm.threads import for_each_block

MOST_REASONS = 4  # Regulation B's commentary finds that more are unlikely to help an applicant
_NEGLIGIBLE, _NEGLIGIBLE_IF_SMOOTH = 1e-9, 0.01  # a smooth term that shrank away is not quite zero


class DeclineReasons:
    """A model's rules for decline reasons, which Python and the SQL export share.

    A column is given as its position in `columns`.
    """

    def __init__(self, record: ModelRecord) -> None:
        self.record = record
        self.columns = record.layout.columns
        self.negligible = _NEGLIGIBLE_IF_SMOOTH if record.smooths else _NEGLIGIBLE
        # Subtracting these tiny amounts lets the first of two equal columns lead, in Python and in SQL alike.
        self.tie_breaks = np.arange(len(self.columns), dtype=np.float64) * 1e-12
        self.groups = [sorted(map(self.columns.index, members)) for members in record.groups_of_columns().values()]
        self._texts: dict[int, ReasonTexts] = {}

    @cached_property
    def safest(self) -> Floats:
        """Each column's contribution at its safest value."""
        return np.array([EffectCurve(self.record, name).safest_contribution() for name in self.columns])

    def texts(self, column: int) -> ReasonTexts:
        """Return the texts that a reason for this column can have."""
        if column not in self._texts:
            self._texts[column] = ReasonTexts(self.record, self.columns[column])
        return self._texts[column]

    def of_rows(self, design: Design, rows: EncodedRows, declined: Integers) -> list[Factor]:
        """Return each row's first reason, its second, and so on. The code is -1 where a row has none."""
        named = self._columns_named(design, rows, declined)
        slots = (np.arange(MOST_REASONS)[:, None] * len(design) + declined).ravel()
        by_column = named.ravel().argsort(kind="stable")
        ends = np.cumsum(np.bincount(named.ravel() + 1))  # the first run is of the slots without a reason
        codes = np.full(MOST_REASONS * len(design), -1, dtype=np.int32)
        texts: list[str] = []
        for column in np.flatnonzero(np.diff(ends)).tolist():
            its_slots = slots[by_column[ends[column] : ends[column + 1]]]
            codes[its_slots] = len(texts) + self.texts(column).places(rows, its_slots % len(design))
            texts += self.texts(column).all
        return [Factor(of_a_rank, tuple(texts)) for of_a_rank in codes.reshape(MOST_REASONS, -1)]

    def _columns_named(self, design: Design, rows: EncodedRows, declined: Integers) -> Integers:
        named = np.full((MOST_REASONS, len(declined)), -1, dtype=np.int16)
        if not (self.columns and len(declined)):
            return named
        contributions = column_effects(self.record, design, rows)

        def fill(block: slice) -> None:
            behind = self._by_group(contributions(declined[block]))
            _rank(behind, self.negligible, np.arange(block.start, block.stop), named)
            if len(without := block.start + np.flatnonzero(named[0, block] < 0)):
                behind = self._by_group(contributions(declined[without]) - self.safest[:, None])
                named[0, without] = behind.argmax(axis=0)

        for_each_block(fill, len(declined))
        return named

    def _by_group(self, behind: Floats) -> Floats:
        """Give each group's sum to its member that is furthest behind, and take the others out of the running."""
        behind -= self.tie_breaks[:, None]
        for members in self.groups:
            own = behind[members]
            is_furthest = np.arange(len(members))[:, None] == own.argmax(axis=0)
            behind[members] = np.where(is_furthest, own.sum(axis=0), -np.inf)
        return behind


@compiled
def _rank(behind: Floats, negligible: float, rows: Integers, named: Integers) -> None:
    """Write the columns that are furthest behind into `named`. The rows are the inner loop, which is quicker."""
    for rank in range(len(named)):
        most, worst = np.full(len(rows), negligible), np.full(len(rows), -1)
        for column in range(len(behind)):
            effects = behind[column]
            for place in range(len(rows)):
                effect, so_far, its_column = effects[place], most[place], worst[place]
                most[place] = effect if effect > so_far else so_far
                worst[place] = column if effect > so_far else its_column
        for place, row in enumerate(rows):
            named[rank, row] = worst[place]
            behind[max(worst[place], 0), place] = 0
