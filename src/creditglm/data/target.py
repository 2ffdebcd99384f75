"""The outcome that is modelled, and the weight of each row."""

from typing import Self

import numpy as np
import pandas as pd

from creditglm.arrays import Floats, Mask
from creditglm.data.labels import (
    BLANK,
    as_in_table,
    in_level_order,
    label_of,
    rows_labelled,
    sameness,
    to_factor,
    to_numbers,
)
from creditglm.data.outcomes.definition import Definition
from creditglm.errors import DataError, counted, listing
from creditglm.frozen import Frozen
from creditglm.names import squeezed
from creditglm.study.data import Target
from creditglm.study.options import EventIs


class Outcome(Frozen):
    """The column whose labels a model predicts, and the definition of default behind them."""

    column: str
    event: tuple[str, ...]
    non_event: tuple[str, ...]
    event_is: EventIs = "bad"
    definition: Definition | None = None  # only if the column was worked out from dates or a history
    least_months_on_book: int | None = None  # the window of a column that was read as it stands

    @classmethod
    def worked_out(cls, target: Target, column: str) -> Self:
        """Return the outcome that is 1 for a default within the target's window, and otherwise 0."""
        return cls(column=column, event=("1",), non_event=("0",), definition=Definition.of(target))

    @classmethod
    def of(cls, target: Target, rows_by_label: dict[str, int], column: str) -> Self:
        """In the column's spelling. Unless the target says, the other outcome is the commonest label that is left."""
        levels = tuple(in_level_order(rows_by_label))
        event, others, excluded = (
            as_in_table(labels, levels) for labels in (target.event_labels, target.non_event, target.exclude)
        )
        left = sorted(levels, key=lambda label: -rows_by_label[label])
        left = [label for label in left if label not in (*event, *excluded, BLANK)]
        return cls(
            column=column,
            event=event,
            non_event=others or tuple(left[:1]),
            event_is=target.event_is,
            least_months_on_book=target.window.months if target.window else None,
        )

    @property
    def wording(self) -> str:
        """What counts as a default, such as "90 or more days past due within 12 months"."""
        if self.definition:
            return self.definition.wording
        default = f"{self.column} = {self.labels(of_event=self.event_is == 'bad')}"
        if self.least_months_on_book:
            return f"{default} as recorded, for loans at least {counted(self.least_months_on_book, 'month')} old"
        return f"{default} as recorded, with no stated horizon"

    def predicts_the_same_as(self, other: Outcome) -> bool:
        """Return whether both count the same loans as defaults, whichever of the two outcomes is their event."""
        if self.definition or other.definition:
            return bool(self.definition and other.definition and self.definition.agrees_with(other.definition))
        ours, theirs = (one.event if one.event_is == "bad" else one.non_event for one in (self, other))
        spelling = sameness([*ours, *theirs], merges_all_truths=True)
        return squeezed(self.column) == squeezed(other.column) and {*map(spelling, ours)} == {*map(spelling, theirs)}

    def events(self, column: pd.Series) -> Mask:
        return rows_labelled(column, self.event)

    def unknown(self, column: pd.Series, excluded: tuple[str, ...] = ()) -> Mask:
        """The rows with a label that is neither outcome."""
        return ~rows_labelled(column, (*self.event, *self.non_event, *excluded, BLANK))

    @property
    def toward_default(self) -> int:
        """The sign of a change in the linear predictor that raises the PD."""
        return 1 if self.event_is == "bad" else -1

    def pds(self, probability: Floats) -> Floats:
        return of_default(probability, self.event_is)

    def labels(self, of_event: bool) -> str:
        return " or ".join(f'"{label}"' for label in (self.event if of_event else self.non_event))


def of_default[Side: (Mask, Floats)](of_event: Side, event_is: EventIs) -> Side:
    """Outcomes or probabilities of the event, as those of default."""
    if event_is == "bad":
        return of_event
    return ~of_event if of_event.dtype == bool else 1 - of_event  # type: ignore[misc, return-value]


def declined(probability: Floats, cutoff: float, event_is: EventIs) -> Mask:
    """The event is predicted strictly above the cutoff. A row without a probability is not declined."""
    return probability > cutoff if event_is == "bad" else probability <= cutoff


def read_outcome(column: pd.Series, event: object, event_is: EventIs = "bad") -> tuple[Outcome, Mask]:
    """Only a 0/1 or true/false target may leave its event unsaid."""
    found = to_factor(column)
    place = f'The target "{column.name}"'
    if BLANK in found.levels:
        blanks = counted(np.count_nonzero(found.is_level(BLANK)), "row")
        raise DataError(f"{place} is blank in {blanks}. Fill them in, or leave those rows out.")
    values = listing(f'"{level}"' for level in found.levels)
    if len(found.levels) != 2:
        has = f"only the value {values}" if len(found.levels) == 1 else f"{len(found.levels):,} values: {values}"
        raise DataError(f"{place} has {has}. It needs two: the event, and one for the other rows.")
    if event is None and found.levels not in (("0", "1"), ("FALSE", "TRUE")):
        raise DataError(f"{place} has the values {values}. Say which one is the event.")

    [level] = as_in_table((found.levels[1] if event is None else label_of(event),), found.levels)
    if level not in found.levels:
        raise DataError(f'{place} is never "{level}". Set the event to one of {values}.')
    other = tuple(label for label in found.levels if label != level)
    return Outcome(column=str(column.name), event=(level,), non_event=other, event_is=event_is), found.is_level(level)


def read_weights(column: pd.Series) -> Floats:
    weights = to_numbers(column)
    if unusable := np.count_nonzero(~(np.isfinite(weights) & (weights >= 0))):
        raise DataError(
            f"The weights are blank, negative or not numbers in {counted(unusable, 'row')}. "
            "Give each row a weight of zero or more."
        )
    return weights
