"""The study's keys about its data: where it is, what the outcome is, its rules and its split."""

import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, FiniteFloat, Tag, model_validator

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
    """The months after a loan is scored in which a default counts. This is the horizon of the PD."""

    months: int = Field(gt=0, le=600)
    as_of: datetime.date | None = Field(
        default=None, description="The day on which the extract was taken. By default it is the data's latest date."
    )
    lag: int = Field(default=0, ge=0, le=600, description="The months that a default takes to show in the data.")


class AtLeast(Frozen):
    """A default that is defined by a number, such as 90 days past due."""

    at_least: FiniteFloat


class PaymentHistory(Frozen):
    """A table with one row for each loan and period."""

    data: SourceOrPath | None = Field(default=None, description="Without it, the study's own table is the history.")
    loan: Text = Field(description="The column with the loan's id.")
    period: Text = Field(description="The column with the period, as a date or a whole number.")
    period_months: int = Field(default=1, gt=0, le=12, description="How many months a numbered period lasts.")


def _form_of_event(value: object) -> str:
    return "AtLeast" if isinstance(value, dict | AtLeast) else "Labels"


Event = Annotated[
    Annotated[Labels, Field(min_length=1), Tag("Labels")] | Annotated[AtLeast, Tag("AtLeast")],
    Discriminator(_form_of_event),
]


class Target(Frozen):
    """What counts as a default, and where the data says whether and when a loan defaulted."""

    column: Text
    event: Event
    non_event: Labels = Field(default=(), description="Needed only if several labels are not the event.")
    exclude: Labels = Field(default=(), description="Labels whose rows are left out; (blank) stands for a blank.")
    event_is: EventIs = "bad"
    window: Window | None = None
    ended_on: Text | None = Field(default=None, description="The column with the day of default or of repayment.")
    ended_on_is: Literal["end", "last_payment"] = Field(
        default="end", description="With last_payment, a default that has no date is a loan that never paid."
    )
    open: Labels = Field(default=(), description="The labels of running loans, whose ended_on is ignored.")
    history: PaymentHistory | None = None

    @property
    def event_labels(self) -> tuple[str, ...]:
        """The labels of the event. There are none if a number defines it."""
        return () if isinstance(self.event, AtLeast) else self.event

    @property
    def is_worked_out(self) -> bool:
        """Whether the outcome is worked out from dates or a history, and not read from a column as it stands."""
        return self.ended_on is not None or self.history is not None

    @property
    def is_behavioural(self) -> bool:
        """Whether the study's own table is the history, so that a loan is scored in each of its periods."""
        return self.history is not None and self.history.data is None

    @property
    def loan_column(self) -> str | None:
        """The history's column with the loan's id, if there is a history."""
        return self.history.loan if self.history else None

    @property
    def history_source(self) -> Source | None:
        """Where the history is, if it is a table of its own."""
        return self.history.data if self.history else None

    def with_history_at(self, source: Source | None) -> Self:
        """Return the same target, with its history read from another place."""
        return self.model_copy(update={"history": self.history and self.history.model_copy(update={"data": source})})

    @model_validator(mode="after")
    def _has_one_meaning_a_label(self) -> Self:
        groups = (self.event_labels, (*self.non_event, *self.open), self.exclude)
        labels = [label.casefold() for group in groups for label in set(group)]
        if twice := [label for label in labels if labels.count(label) > 1]:
            keys = "event, non_event, open and exclude" if self.open else "event, non_event and exclude"
            raise ValueError(f'"{twice[0]}" is listed twice. Keep it in one of {keys}.')
        return self

    @model_validator(mode="after")
    def _is_one_form_of_data(self) -> Self:
        if self.ended_on and self.history:
            raise ValueError("give either ended_on or history, not both.")
        if not self.ended_on and (self.open or self.ended_on_is != "end"):
            raise ValueError('open and ended_on_is need the day on which each loan ended. Add "ended_on: <column>".')
        if isinstance(self.event, AtLeast) and not self.history:
            raise ValueError("at_least is for a column of a payment history. Add history, or list the event's labels.")
        if self.exclude and self.history_source:
            raise ValueError("exclude is for labels in the study's own table, and not in its history. Remove it.")
        if not self.is_worked_out:
            if self.window and self.window.lag:
                raise ValueError("window.lag needs ended_on or history. Add one of them, or remove it.")
            return self
        if self.window is None:
            raise ValueError('a PD needs a horizon. Add "window: {months: 12}".')
        if self.event_is == "good":
            raise ValueError("with ended_on or history, the event must be the default. Remove event_is.")
        if self.history and self.window.months % self.history.period_months:
            raise ValueError("the window must be a whole number of periods. Change window.months.")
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
