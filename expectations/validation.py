"""Validate a study's data: find every problem at once, and clean what the study says to clean."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from creditglm.arrays import Integers
from creditglm.data.labels import to_factor, to_numbers
from creditglm.data.loading import RawData
from creditglm.data.loans import Loans
from creditglm.data.maturity import outcomes_read_on
from creditglm.data.roles import Roles, assign_roles
from creditglm.data.tables.table import Table
from creditglm.data.target import Outcome
from creditglm.data.validated import Check, Finding, ValidatedData, Validation
from creditglm.errors import listing, suggestion
from creditglm.expectations import declared, sanity, structure
from creditglm.expectations.named import named_rules
from creditglm.expectations.rules import Rule
from creditglm.expectations.runner import broken_rules
from creditglm.features.contrasts import INTERCEPT
from creditglm.features.learning import with_formulas
from creditglm.names import squeezed
from creditglm.study.options import FileFormat
from creditglm.study.schema import Study


def validate(raw: RawData, study: Study) -> Validation:
    roles = assign_roles(study, raw.main.frame)
    roles = replace(roles, options=with_formulas(roles.options, roles.formulas.values()))
    findings = [Finding("columns", "fail", error, "") for error in roles.formula_errors]
    findings += _study_findings(study, roles)
    inspections = [_Inspection(table, study, roles, raw) for table in raw.tables]
    main, *test = (inspection.usable_loans() for inspection in inspections)
    findings += [finding for inspection in inspections for finding in inspection.findings]

    data = None
    if main is not None and all(finding.action != "fail" for finding in findings):
        file_format = FileFormat(reading=study.read, types=raw.main.types, id_column=roles.id)
        rows_read = sum(map(len, raw.tables))
        data = ValidatedData(
            roles,
            main,
            next(iter(test), None),
            tuple(findings),
            rows_read,
            raw.fingerprint,
            raw.file_signature,
            file_format,
        )
    rules_run = sum((inspection.rules_run for inspection in inspections), Counter[Check]())
    quarantine = pd.concat([inspection.quarantine() for inspection in inspections], ignore_index=True)
    return Validation(tuple(findings), dict(rules_run), quarantine, data)


def _study_findings(study: Study, roles: Roles) -> Iterator[Finding]:
    """What would otherwise show only at the end of a run."""
    used = [[name for name in formula.columns() if name in roles.prohibited] for formula in roles.formulas.values()]
    if len(used) == len(study.formulas) and all(used):
        names = listing(dict.fromkeys(name for some in used for name in some), 12)
        problem = f"No variant can win, since every formula uses a prohibited column: {names}."
        yield Finding("columns", "fail", problem, "Take them out of at least one formula.")
    for name in study.gates.signs:
        if not any(squeezed(column) in squeezed(name) for column in [*roles.predictors, INTERCEPT]):
            problem = f'gates.signs names "{name}", which is in no formula, so that gate will fail.'
            yield Finding("warnings", "warn", problem, suggestion(name, roles.predictors))


class _Inspection:
    """One table on its way through the rules. Each stage sees what the earlier ones left."""

    def __init__(self, table: Table, study: Study, roles: Roles, raw: RawData) -> None:
        self._table, self._study, self._roles, self._raw = table, study, roles, raw
        self._is_test_file = table is not raw.main
        self._frame = table.frame.copy(deep=False)
        self._reasons = pd.Series(dtype="str")
        self._refused: dict[str | None, Integers] = {}  # by column, the rows whose value is no number or date
        self.findings: list[Finding] = []
        self.rules_run = Counter[Check]()

    def usable_loans(self) -> Loans | None:
        needed = self._roles.named | dict.fromkeys(self._roles.predictors, "formulas")
        self._run(structure.presence_rules(self._table, needed))
        self._act(self._broken(*structure.file_rules(self._table)))
        roles = self._roles.within(set(self._frame.columns) & set(self._raw.main.frame.columns))
        outcome = None
        if all(roles.target in table.frame for table in (self._table, self._raw.main)):
            outcome = Outcome.of(self._study.target, to_factor(self._raw.main.frame[roles.target]), roles.target)

        # Special codes are blank to every rule, but the encoding gets them as they are.
        specials = self._blank_special_codes(roles)
        if outcome and len(self._frame):
            self._run(structure.exclusion_rules(self._view(), self._study, roles, self._as_of(roles)))
        if len(self._frame):
            groups = named_rules(self._without_unread_text(), self._table.written_dates, self._study)
            named = [one for group in groups for one in self._broken(*group)]
            self._act([*self._broken(self._row_rules(roles, outcome), self._frame), *named])
        self._run(structure.blank_rules(self._view(), self._study, roles))
        if outcome is None:
            return None

        event = outcome.events(self._frame[roles.target])
        weights = self._frame[roles.weights].to_numpy() if roles.weights else None
        loans = Loans(self._frame, outcome, event, weights)
        if not any(finding.check == "target" and finding.action == "fail" for finding in self.findings):
            self._judge_as_a_whole(loans, roles)
        restored = {column: self._frame[column].fillna(codes) for column, codes in specials.items()}
        return replace(loans, frame=self._frame.assign(**restored))

    def quarantine(self) -> pd.DataFrame:
        reasons = self._reasons.sort_index()
        rows = reasons.index.to_numpy(dtype=np.intp)
        places = self._table.origin.frame(rows).assign(**{"(reason)": reasons})
        values = self._table.take(rows).with_strays().astype("str")
        return pd.concat([places, values], axis="columns")

    def _view(self) -> Table:
        return replace(self._table, frame=self._frame)

    def _as_of(self, roles: Roles) -> pd.Timestamp | None:
        dates = [table.frame[roles.date] for table in self._raw.tables if roles.date in table.frame]
        return outcomes_read_on(window, dates) if (window := self._study.target.window) else None

    def _without_unread_text(self) -> pd.DataFrame:
        """Or a word among numbers would be an Inf to a rule on their mean."""
        strays = {name: one.index for name, one in self._table.strays.items()}
        return self._frame.assign(
            **{name: self._frame[name].mask(self._frame.index.isin(rows)) for name, rows in strays.items()}
        )

    def _blank_special_codes(self, roles: Roles) -> dict[str, pd.Series]:
        specials = {}
        for column, rule in roles.rules.items():
            if rule.special:
                is_special = np.isin(to_numbers(self._frame[column]), rule.special)
                specials[column] = self._frame[column][is_special]
                self._frame[column] = self._frame[column].mask(is_special)
        return specials

    def _row_rules(self, roles: Roles, outcome: Outcome | None) -> Iterable[Rule]:
        table, study = self._view(), self._study
        if outcome:
            yield from structure.target_rules(table, outcome)
        yield from structure.value_rules(table, study, roles)
        yield from structure.scale_rules(table, self._raw.main if self._is_test_file else table, roles)
        yield from structure.role_rules(table, study, roles)
        if self._is_test_file and (key := roles.group or roles.id):
            yield structure.overlap_rule(table, self._raw.main, key)
        for column, rule in roles.rules.items():
            yield from declared.column_rules(table, column, rule)

    def _judge_as_a_whole(self, loans: Loans, roles: Roles) -> None:
        rules = list(sanity.size_rules(loans, self._is_test_file))
        if self._is_test_file or len(loans) < sanity.LEAST_ROWS:
            self._run(rules)
            return
        rules += [*sanity.filled_rules(loans, roles), sanity.repeat_rule(loans, roles)]
        self._run(rules)
        outliers = self._broken(sanity.column_warnings(loans, roles), self._frame)
        if outliers[1:]:
            self.findings.append(sanity.outliers_together(self._table, outliers))
        else:
            self._act(outliers)
        for rule, places in self._broken(*sanity.profile_rules(loans, roles)):
            for place in places:
                about_one = replace(rule, column=roles.predictors[place], cause=f"it {rule.cause}")
                self.findings.append(replace(about_one.finding(self._table, np.arange(0)), suspect=about_one.column))

    def _run(self, rules: Iterable[Rule]) -> None:
        self._act(self._broken(rules, self._frame))

    def _broken(self, rules: Iterable[Rule], frame: pd.DataFrame) -> list[tuple[Rule, Integers]]:
        rules = list(rules)
        self.rules_run.update(rule.check for rule in rules)
        return list(broken_rules(rules, frame))

    def _act(self, broken: list[tuple[Rule, Integers]]) -> None:
        for rule, rows in broken:
            if rule.finds_unread_text and rule.on_fail == "fail":
                self._refused[rule.column] = rows
        for rule, rows in broken:
            if rule.column in self._refused and len(rows) and not rule.finds_unread_text:
                rows = np.setdiff1d(rows, self._refused[rule.column])
                if not len(rows):
                    continue
            self.findings.append(rule.finding(self._table, rows))
            if rule.on_fail == "blank" and rule.column:
                self._frame[rule.column] = self._frame[rule.column].mask(self._frame.index.isin(rows))
            elif rule.on_fail == "drop":
                dropped = self._frame.index.isin(rows)
                self._reasons = pd.concat([self._reasons, pd.Series(rule.reason, self._frame.index[dropped], "str")])
                self._frame = self._frame[~dropped]
