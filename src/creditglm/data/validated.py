"""What validation hands on: its findings, and loans only if the data passed."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import pandas as pd

from creditglm.data.loading import RawData
from creditglm.data.loans import LoanPart
from creditglm.data.outcomes.vintages import Vintages
from creditglm.data.roles import Roles
from creditglm.data.target import Outcome
from creditglm.errors import DataError, counted
from creditglm.parts import Parts
from creditglm.study.options import FileFormat, OnFail

if TYPE_CHECKING:
    from creditglm.expectations.cleaning import CleanedTable

Check = Literal["columns", "target", "history", "values", "unique_ids", "size", "study_rules", "warnings", "bias"]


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
    vintages: Vintages | None  # if the outcome is worked out from dates or a history

    @property
    def rows_used(self) -> int:
        return sum(sum(parts.rows) for parts in (self.parts, self.test_parts) if parts)


@dataclass(frozen=True)
class Validation:
    """A study's tables with what the rules found. The stage `outcomes` takes one, and gives a completed one."""

    raw: RawData
    tables: list[CleanedTable]  # the main table, and the test file if there is one
    findings: tuple[Finding, ...]
    rules_run: dict[Check, int]
    vintages: Vintages | None = None

    @property
    def quarantine(self) -> list[Parts[pd.DataFrame]]:
        """For each table, the rows that are left out, with their places and reasons."""
        return [table.quarantine() for table in self.tables]

    @property
    def rows_kept(self) -> int:
        return sum(sum(table.rows_kept) for table in self.tables)

    @property
    def rows_quarantined(self) -> int:
        return sum(map(len, self.raw.tables)) - self.rows_kept

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.action == "fail"]

    @property
    def biases(self) -> list[Finding]:
        """The findings that fail the gate `outcomes`."""
        return [finding for finding in self.findings if finding.check == "bias"]

    def refuse_failures(self) -> None:
        """Raise a `DataError` that lists every failure, if there is any."""
        if self.failures:
            heading = [f"The data has {counted(len(self.failures), 'problem')}."] if len(self.failures) > 1 else []
            raise DataError("\n\n".join([*heading, *map(str, self.failures)]))

    def passed_data(self) -> ValidatedData:
        """Return the loans. This is the only way to them, so that data that failed can never be fitted."""
        self.refuse_failures()
        (main, *others), raw = self.tables, self.raw
        terms = main.terms
        assert terms.outcome is not None
        return ValidatedData(
            roles=terms.roles,
            parts=main.loans(),
            test_parts=others[0].loans() if others else None,
            outcome=terms.outcome,
            findings=self.findings,
            rows_read=sum(map(len, raw.tables)),
            fingerprint=raw.fingerprint,
            file_signature=raw.file_signature,
            file_format=FileFormat(
                reading=terms.study.read, types=raw.main.first.types, id_column=terms.roles.id or terms.roles.loan
            ),
            vintages=self.vintages,
        )
