"""Run rules about one table, and collect what they find."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from creditglm.arrays import Integers
from creditglm.data.outcomes.faults import Fault
from creditglm.data.tables.parted import PartedTable
from creditglm.data.tables.table import Table
from creditglm.data.validated import Check, Finding
from creditglm.expectations.rules import Breach, Rule, count_rule
from creditglm.expectations.runner import broken_rules


class Judge:
    """Holds the findings on one table, and how many rules of each kind were run."""

    def __init__(self, table: PartedTable) -> None:
        self._table = table
        self.findings = list[Finding]()
        self.rules_run = Counter[Check]()

    def apply(
        self, rules: Iterable[Rule], on: Table | None = None, at_fault: tuple[int, Table, Iterable[int]] | None = None
    ) -> None:
        """Run rules, which bring their own figures unless they are `on` a table.

        `at_fault` says how many rows break them, and gives a table with the places of some of those rows in it.
        """
        count, table, rows = at_fault or (0, self._table.first, ())
        for rule in self._broken(list(rules), on):
            self.report([replace(Breach.of(rule, table.origin, np.asarray(rows, dtype=np.intp)), rows=count)])

    def apply_at(self, rule: Rule, count: int, positions: Integers) -> None:
        """Run a rule that so many rows break, the first of which are at these positions in the table."""
        found = self._table.rows_at(positions) if count else self._table.first
        self.apply([rule], at_fault=(count, found, np.arange(len(positions))))

    def expect_none_of(self, check: Check, faults: list[Fault], table_rows: int) -> None:
        """Expect that no row has any of the faults. They may be those of another table, such as a history."""
        rules = [
            count_rule(check, fault.rows, fault.cause, fault.cure, fault.column, "fail" if fault.is_fatal else "warn")
            for fault in faults
        ]
        broken = {rule.identity for rule in self._broken(rules, None)}
        self.findings += [
            Finding(check, rule.on_fail, fault.problem(table_rows), fault.cure)
            for rule, fault in zip(rules, faults, strict=True)
            if rule.identity in broken
        ]

    def report(self, breaches: Iterable[Breach]) -> None:
        """Add the findings of rules that were run elsewhere."""
        self.findings += [breach.finding(len(self._table)) for breach in breaches]

    def _broken(self, rules: list[Rule], on: Table | None) -> list[Rule]:
        self.rules_run.update(rule.check for rule in rules)
        return [rule for rule, _ in broken_rules(rules, pd.DataFrame(index=[0]) if on is None else on.frame.iloc[:0])]
