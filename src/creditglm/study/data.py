"""The study's keys about its data: where it is, what the outcome is, its rules and its split."""

import datetime
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from creditglm.frozen import Frozen
from creditglm.study.options import EventIs, Labels, OnFail, Text, ValueRule


class Source(Frozen):
    path: str | None = Field(default=None, description="A file, a folder, a glob or an fsspec URL.")
    sheet: Text | None = None
    query: str | None = Field(default=None, description="SQL, run on the database named by `url_env`.")
    url_env: str | None = Field(default=None, description="The environment variable that holds a SQLAlchemy URL.")

    @model_validator(mode="after")
    def _is_a_file_or_a_query(self) -> Self:
        if (self.path is None) == (self.query is None) or (self.query is None) != (self.url_env is None):
            raise ValueError("give either a path, or a query with its url_env.")
        if self.url_env is not None and not self.url_env.isidentifier():
            raise ValueError("url_env is the name of an environment variable, not the URL itself.")
        return self


def _from_path(value: object) -> object:
    return {"path": value} if isinstance(value, str) else value


SourceOrPath = Annotated[Source, BeforeValidator(_from_path, json_schema_input_type=str | Source)]


class Window(Frozen):
    """How long a loan must have run for its outcome to count."""

    months: int = Field(gt=0, le=600)
    as_of: datetime.date | None = Field(
        default=None, description="When outcomes were read; the latest date by default."
    )


class Target(Frozen):
    column: Text
    event: Labels = Field(min_length=1)
    non_event: Labels = Field(default=(), description="Needed only if several labels are not the event.")
    exclude: Labels = Field(default=(), description="Labels whose rows are left out; (blank) stands for a blank.")
    event_is: EventIs = "bad"
    window: Window | None = None

    @model_validator(mode="after")
    def _has_one_meaning_a_label(self) -> Self:
        labels = [label.casefold() for group in (self.event, self.non_event, self.exclude) for label in set(group)]
        if twice := [label for label in labels if labels.count(label) > 1]:
            raise ValueError(f'"{twice[0]}" is listed twice. Keep it in one of event, non_event and exclude.')
        return self


class ColumnRule(ValueRule):
    max_blank: float | None = Field(default=None, ge=0, le=1, description="The largest share of blanks.")

    def screen(self) -> ValueRule:
        return ValueRule(**self.model_dump(exclude={"max_blank"}))


class Expectation(Frozen):
    """Any Great Expectations expectation."""

    type: str
    kwargs: dict[str, Any] = Field(default_factory=dict)
    on_fail: OnFail = "fail"


class SplitRule(Frozen):
    test_size: float = Field(default=0.3, gt=0, lt=1)
    seed: int = Field(default=1, ge=0, lt=2**32)
    test_data: SourceOrPath | None = None
    date: Text | None = Field(default=None, description="Test on the latest loans by this column.")
    test_from: datetime.date | None = None
    group: Text | tuple[Text, ...] | None = Field(
        default=None,
        description="The column, or the columns, in which the rows of one borrower agree. [] says that none repeats.",
    )

    @property
    def group_columns(self) -> tuple[str, ...]:
        """The columns of `group`, whether it names one or lists several."""
        return (self.group,) if isinstance(self.group, str) else self.group or ()

    @model_validator(mode="after")
    def _is_one_rule(self) -> Self:
        if self.test_data and (self.date or self.test_from):
            raise ValueError("give either test_data or a date to split by, not both.")
        if "test_size" in self.model_fields_set and (self.test_data or self.test_from):
            raise ValueError("test_size has no effect beside test_data or test_from. Remove one.")
        return self
