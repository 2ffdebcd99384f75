"""The choices that the study file and the Python functions share."""

import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, FiniteFloat, field_validator, model_validator

from creditglm.frozen import Frozen

Missing = Literal["impute", "drop", "error"]
OnFail = Literal["fail", "warn", "drop", "blank"]
Kind = Literal["number", "text", "date"]
EventIs = Literal["bad", "good"]
WeightsAre = Literal["sampling", "counts"]
LinkName = Literal["logit", "probit", "cloglog", "cauchit"]
PenaltyName = Literal["l2", "l1", "elasticnet"]
DEFAULT_LINKS: tuple[LinkName, ...] = ("logit", "probit", "cloglog")


def _as_text(value: object) -> object:
    return str(value) if isinstance(value, int | float | datetime.date) else value


def or_one(kind: Any) -> BeforeValidator:
    """A list of one may be written without its brackets."""
    return BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value], kind | list[kind])


Text = Annotated[str, BeforeValidator(_as_text, str | float | bool)]  # YAML reads a name such as 2024 as a number
Labels = Annotated[tuple[Text, ...], or_one(Text)]


class ValueRule(Frozen):
    """The values that a column may take. It is stored with a model, and applies again at scoring."""

    min: FiniteFloat | None = None
    max: FiniteFloat | None = None
    allowed: Labels = ()
    special: Annotated[tuple[FiniteFloat, ...], or_one(float)] = Field(
        default=(), description="Codes such as -999 that are not quantities; they count as blank."
    )
    on_fail: OnFail = "fail"

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max. Swap them.")
        return self


class EncodingOptions(Frozen):
    categorical: tuple[str, ...] = ()
    missing: Missing = "impute"
    median_for: tuple[str, ...] = ()  # columns whose blanks are scored though training had none
    accept_scale: tuple[str, ...] = ()  # columns that may come in any units
    weights_are: WeightsAre | None = None
    pool_below: int = Field(default=0, ge=0)
    smallest_group: int = 0  # fewer borrowers than this get no coefficient or rate of their own
    screens: dict[str, ValueRule] = Field(default_factory=dict)
    directions: dict[str, Literal["+", "-", "none"]] = Field(default_factory=dict)  # of the default rate

    # These follow from the formulas.
    codes: dict[str, tuple[float, ...]] = Field(default_factory=dict)  # the special codes that woe() declares
    grouped: dict[str, tuple[str, ...]] = Field(
        default_factory=dict
    )  # labels that woe() groups, and that stay unpooled
    blanks_kept: tuple[str, ...] = ()  # columns whose blanks drop no row
    never_pooled: frozenset[str] = frozenset()


class Search(Frozen):
    """What is looked for among a formula's terms."""

    pairs: int = Field(default=0, ge=0, le=50, description="How many pairs of the columns in s() to look for.")
    select: int | None = Field(default=None, ge=1, description="Choose at most so many of the formula's columns.")
    keep: Labels = Field(default=(), description="Columns that the selection must include.")

    @model_validator(mode="after")
    def _keeps_within_the_selection(self) -> Self:
        if self.keep and self.select is None:
            raise ValueError("keep has no effect without select. Add select, or remove keep.")
        if self.select and len(set(self.keep)) > self.select:
            raise ValueError(f"keep lists more than the {self.select} columns of select. Raise select, or keep fewer.")
        return self


class Penalty(Frozen):
    """As scikit-learn's LogisticRegression: C times the log loss, plus the penalty."""

    penalty: PenaltyName
    C: float = Field(default=1.0, gt=0, allow_inf_nan=False)
    l1_ratio: float = Field(default=0.5, gt=0, lt=1, description="The L1 share of an elastic net.")
    standardize: bool | None = Field(default=None, description="Scale numeric columns first; the default but for L2.")

    @property
    def l1_share(self) -> float:
        return {"l2": 0.0, "l1": 1.0, "elasticnet": self.l1_ratio}[self.penalty]

    @property
    def scales_columns(self) -> bool:
        return self.penalty != "l2" if self.standardize is None else self.standardize


class ReadOptions(Frozen):
    """What settles a file's ambiguities. Most files need none of it."""

    decimal: Literal[".", ","] | None = None
    day_first: bool | None = Field(default=None, description="Whether 03/04/2024 is the third of April.")
    encoding: str | None = Field(default=None, description="Needed for code pages other than Western European.")
    delimiter: str | None = Field(default=None, min_length=1, max_length=1)
    blank: Labels = Field(default=(), description="More spellings of blank.")
    not_blank: Labels = Field(default=(), description="Spellings that are real values here, such as NA for Namibia.")

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f'"{encoding}" is not an encoding. Write one like cp1250 or shift_jis.') from None
        return encoding


class ColumnType(Frozen):
    """How training read a column, so that a file of one row is read the same way."""

    kind: Kind
    delimiter: str | None = None  # the next two hold only for a file that has the same
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    unit: str = ""  # what stood beside the numbers, such as % or $
    below_one: bool | None = None  # whether a typical number was a fraction


class FileFormat(Frozen):
    """How the training file was read."""

    reading: ReadOptions = ReadOptions()
    types: dict[str, ColumnType] = Field(default_factory=dict)
    id_column: str | None = None
