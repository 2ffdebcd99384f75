"""What every kind of term has: it learns from training rows, applies to any rows, and describes itself."""

from dataclasses import dataclass
from typing import Any, ClassVar

from creditglm.data.evidence import Evidence
from creditglm.features.causes import NOT_FINITE
from creditglm.features.values import Value
from creditglm.frozen import Frozen
from creditglm.study.options import EncodingOptions


@dataclass(frozen=True)
class Training:
    """What a term may learn from, beside its own arguments."""

    label: str  # of the term, for messages
    evidence: Evidence
    options: EncodingOptions
    special_codes: list[tuple[float, ...]]  # the study's, for each applied argument that is a column as it stands
    before_dropping: Value  # the first argument, with the rows that were dropped; R takes knots and means from those
    direction: str | None = None  # of the default rate, if the study gives one for the column that is its argument


class LearnedTerm(Frozen):
    """A call in a formula whose meaning is learned from the training rows. Its fields are stored with the model.

    A new kind is a subclass that `functions.TERMS` lists, and a function that `scoring/sql/terms` lists.
    """

    sees_blanks: ClassVar[bool] = False  # a numeric column comes with its blanks unfilled
    follows_blanks: ClassVar[bool] = False  # so does an expression, which is blank where one of its columns is
    sees_special_codes: ClassVar[bool] = False  # otherwise they are blanks
    takes_infinity: ClassVar[bool] = False
    applied_arguments: ClassVar[int] = 1  # how many of the call's arguments `apply` gets; the rest are settings
    without_a_value: ClassVar[str] = NOT_FINITE  # the status of a row for which `apply` gives NaN
    one_unit: ClassVar[str | None] = None  # what a rise of one in its value is, in the words of a report

    @classmethod
    def learn(cls, training: Training, *arguments: Any, **keywords: Any) -> LearnedTerm:
        """Its parameters after `training` are those of the call in a formula."""
        raise NotImplementedError

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> LearnedTerm:
        return cls.model_validate(fields)

    def apply(self, *arguments: Any) -> Value:
        """Numbers, a `Basis` or a `Factor`. NaN, or the code -1, marks a row that it has no value for."""
        raise NotImplementedError

    def named_numbers(self, argument: int) -> list[float]:
        """Return the values of this argument that it takes for codes or levels, and not for quantities."""
        return []

    def steps(self) -> dict[str, float]:
        """If its values are few numbers, those that training had, by their labels."""
        return {}
