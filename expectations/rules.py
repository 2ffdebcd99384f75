"""A rule: an expectation, what follows if it fails, and the words for that."""

from dataclasses import dataclass, field

import great_expectations.expectations as gxe
import numpy as np
import pandas as pd
from great_expectations.expectations.expectation import Expectation

from creditglm.arrays import Integers, Mask
from creditglm.data.tables.table import Table
from creditglm.data.validated import Check, Finding
from creditglm.study.options import OnFail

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

    def finding(self, table: Table, rows: Integers) -> Finding:
        place = table.origin.name + (f', column "{self.column}"' if self.column else "")
        if len(rows):
            problem = f"{place}: {len(rows):,} of {len(table):,} rows {self.cause} ({table.origin.places(rows)})."
        else:
            problem = f"{place}: {self.cause_alone or self.cause}."
        if self.on_fail in _CONSEQUENCES and len(rows):
            return Finding(self.check, self.on_fail, f"{problem} {_CONSEQUENCES[self.on_fail]}", "")
        # With no rows named, there is nothing to drop or blank.
        return Finding(self.check, "warn" if self.on_fail == "warn" else "fail", problem, self.cure)

    @property
    def reason(self) -> str:
        """For the quarantine file."""
        return f"{self.column + ': ' if self.column else ''}rows that {self.cause}"


def mask_rule(
    check: Check, at_fault: Mask, cause: str, cure: str, column: str | None = None, on_fail: OnFail = "fail"
) -> Rule:
    """A rule on a fact that we derive for each row."""
    name = f"({column}: rows that {cause})"
    expectation = gxe.ExpectColumnValuesToNotBeInSet(column=name, value_set=[1])
    return Rule(check, expectation, cause, cure, column, on_fail, columns={name: at_fault.view(np.int8)})
