"""What validation hands on: its findings, and loans only if the data passed."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from creditglm.data.loans import LoanPart
from creditglm.data.roles import Roles
from creditglm.data.target import Outcome
from creditglm.errors import DataError, counted
from creditglm.parts import Parts
from creditglm.study.options import FileFormat, OnFail

Check = Literal["columns", "target", "values", "unique_ids", "size", "study_rules", "warnings"]


@dataclass(frozen=True)
class Finding:
    """A broken rule. Its text gives counts and line numbers but no borrower's value, so it may be logged."""

    check: Check
    action: OnFail
    problem: str
    cure: str
    suspect: str | None = None  # a predictor that perhaps no model should use
    leak: str | None = None  # why that predictor seems to be known only after the outcome

    def __str__(self) -> str:
        return f"{self.problem}\n{self.cure}" if self.cure else self.problem


@dataclass(frozen=True)
class ValidatedData:
    roles: Roles
    parts: Parts[LoanPart]
    test_parts: Parts[LoanPart] | None  # from a test file
    outcome: Outcome
    findings: tuple[Finding, ...]
    rows_read: int
    fingerprint: str
    file_signature: str
    file_format: FileFormat

    @property
    def rows_used(self) -> int:
        return sum(sum(parts.rows) for parts in (self.parts, self.test_parts) if parts)


@dataclass(frozen=True)
class Validation:
    findings: tuple[Finding, ...]
    rules_run: dict[Check, int]
    quarantine: list[Parts[pd.DataFrame]]  # for each table, the rows left out, with their places and reasons
    _data: ValidatedData | None

    @property
    def rows_quarantined(self) -> int:
        return sum(sum(parts.rows) for parts in self.quarantine)

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.action == "fail"]

    def passed_data(self) -> ValidatedData:
        """The only way to the rows, so that data that failed can never be fitted."""
        if self._data is None:
            heading = [f"The data has {counted(len(self.failures), 'problem')}."] if len(self.failures) > 1 else []
            raise DataError("\n\n".join([*heading, *map(str, self.failures)]))
        return self._data
