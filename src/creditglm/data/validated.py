"""What validation hands on: its findings, and loans only if the data passed."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from creditglm.data.loans import Loans
from creditglm.data.roles import Roles
from creditglm.errors import DataError, counted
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

    def __str__(self) -> str:
        return f"{self.problem}\n{self.cure}" if self.cure else self.problem


@dataclass(frozen=True)
class ValidatedData:
    roles: Roles
    loans: Loans
    test_loans: Loans | None  # from a test file
    findings: tuple[Finding, ...]
    rows_read: int
    fingerprint: str
    file_signature: str
    file_format: FileFormat

    @property
    def rows_used(self) -> int:
        return len(self.loans) + len(self.test_loans or ())


@dataclass(frozen=True)
class Validation:
    findings: tuple[Finding, ...]
    rules_run: dict[Check, int]
    quarantine: pd.DataFrame  # the rows left out, each with its place and reason
    _data: ValidatedData | None

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.action == "fail"]

    def passed_data(self) -> ValidatedData:
        """The only way to the rows, so that data that failed can never be fitted."""
        if self._data is None:
            heading = [f"The data has {counted(len(self.failures), 'problem')}."] if len(self.failures) > 1 else []
            raise DataError("\n\n".join([*heading, *map(str, self.failures)]))
        return self._data
