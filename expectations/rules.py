"""A rule: an expectation, what follows if it fails, and the words for that."""

from dataclasses import dataclass, field, replace

import great_expectations.expectations as gxe
import numpy as np
import pandas as pd
from great_expectations.expectations.expectation import Expectation

from creditglm.arrays import Integers, Mask
from creditglm.data.tables.table import Origin
from creditglm.data.validated import Check, Finding
from creditglm.study.options import OnFail

_PLACES_KEPT = 9  # one more than a finding shows
_CONSEQUENCES = {"drop": "They are left out.", "blank": "They count as blank."}


@dataclass(frozen=True)
class Rule:
    check: Check
    expectation: Expectation
    cause: str  # follows "5 of 100 rows" if rows are at fault, and otherwise stands alone
    cure: str
    column: str | None = None
    on_fail: OnFail = "fail"
    names_rows: bool = True
    finds_unread_text: bool = False  # such as a word among numbers, which no other rule then reports again
    cause_alone: str = ""  # for a rule that may or may not name rows
    columns: dict[str, pd.Series | np.ndarray] = field(default_factory=dict)  # derived for this rule
    place: int = 0  # it tells apart named rules that are worded alike

    @property
    def identity(self) -> tuple[object, ...]:
        """The same in every part of a table."""
        return self.check, self.column, self.cause, self.on_fail, self.place

    @property
    def reason(self) -> str:
        """For the quarantine file."""
        return f"{self.column + ': ' if self.column else ''}rows that {self.cause}"


@dataclass(frozen=True)
class Breach:
    """A broken rule, with how many rows break it and where the first ones are. Those of several parts add up."""

    rule: Rule
    rows: int
    first: Origin

    @classmethod
    def of(cls, rule: Rule, origin: Origin, rows: Integers | None = None) -> Breach:
        rows = np.arange(0) if rows is None else rows
        return cls(replace(rule, columns={}), len(rows), origin.take(rows[:_PLACES_KEPT]))

    def __add__(self, other: Breach) -> Breach:
        both = Origin.joined([self.first, other.first])
        return Breach(self.rule, self.rows + other.rows, both.take(np.arange(len(both.lines))[:_PLACES_KEPT]))

    def finding(self, table_rows: int) -> Finding:
        rule = self.rule
        place = self.first.name + (f', column "{rule.column}"' if rule.column else "")
        if self.rows:
            places = self.first.places(np.arange(len(self.first.lines)))
            problem = f"{place}: {self.rows:,} of {table_rows:,} rows {rule.cause} ({places})."
        else:
            problem = f"{place}: {rule.cause_alone or rule.cause}."
        if rule.on_fail in _CONSEQUENCES and self.rows:
            return Finding(rule.check, rule.on_fail, f"{problem} {_CONSEQUENCES[rule.on_fail]}", "")
        # With no rows named, there is nothing to drop or blank.
        return Finding(rule.check, "warn" if rule.on_fail == "warn" else "fail", problem, rule.cure)


def count_rule(
    check: Check,
    count: float,
    cause: str,
    cure: str,
    column: str | None = None,
    on_fail: OnFail = "fail",
    within: tuple[float | None, float | None] = (None, 0),
) -> Rule:
    """A rule on a figure of the whole table, which by default must be zero."""
    name = f"({column}: {cause})"
    expectation = gxe.ExpectColumnValuesToBeBetween(column=name, min_value=within[0], max_value=within[1])
    return Rule(check, expectation, cause, cure, column, on_fail, names_rows=False, columns={name: np.array([count])})


def mask_rule(
    check: Check, at_fault: Mask, cause: str, cure: str, column: str | None = None, on_fail: OnFail = "fail"
) -> Rule:
    """A rule on a fact that we derive for each row."""
    name = f"({column}: rows that {cause})"
    expectation = gxe.ExpectColumnValuesToNotBeInSet(column=name, value_set=[1])
    return Rule(check, expectation, cause, cure, column, on_fail, columns={name: at_fault.view(np.int8)})
