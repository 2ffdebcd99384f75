"""Validate a study's data: find every problem at once, and clean what the study says to clean."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial, reduce
from operator import attrgetter

import numpy as np
import pandas as pd

from creditglm.arrays import Integers
from creditglm.data import repeats
from creditglm.data.borrowers import borrower_columns
from creditglm.data.labels import OTHER, holds_numbers, label_of, match_levels, rows_labelled, to_factor
from creditglm.data.loading import RawData
from creditglm.data.loans import LoanPart
from creditglm.data.maturity import outcomes_read_on
from creditglm.data.roles import Roles, assign_roles
from creditglm.data.tables.parted import PartedTable
from creditglm.data.tables.table import Table
from creditglm.data.target import Outcome
from creditglm.data.validated import Check, Finding, ValidatedData, Validation
from creditglm.errors import listing, suggestion
from creditglm.expectations import declared, sanity, structure, totals
from creditglm.expectations.cleaning import Cleaning, Terms, clean, loan_part, loans_of, quarantined
from creditglm.expectations.named import NamedRule, named_in, named_rules, whole_frame
from creditglm.expectations.rules import Breach, Rule
from creditglm.expectations.runner import broken_rules
from creditglm.features.contrasts import INTERCEPT
from creditglm.features.learning import with_formulas
from creditglm.metrics.leaks import LEAK_SIGNS
from creditglm.names import squeezed
from creditglm.parts import Parts, added
from creditglm.study.options import FileFormat
from creditglm.study.schema import Study

_DOING = "Validating"


def validate(raw: RawData, study: Study) -> Validation:
    roles = assign_roles(study, raw.main.first.frame)
    roles = replace(roles, options=with_formulas(roles.options, roles.formulas.values()))
    if study.split.group is None:
        roles = replace(roles, group=_repeat_borrowers(raw.main.first.frame, study, roles))
    findings = [Finding("columns", "fail", error, "") for error in roles.formula_errors]
    findings += [*_study_findings(study, roles), *_unused_wordings(raw.main.first.frame, roles)]
    terms = _terms(raw, study, roles)
    inspections = [main := _Inspection(raw.main, terms, None)]
    if raw.test is not None:
        inspections.append(_Inspection(raw.test, terms, main))
    findings += [finding for inspection in inspections for finding in inspection.findings]

    data = None
    if terms.outcome and all(finding.action != "fail" for finding in findings):
        data = ValidatedData(
            roles,
            main.loans(),
            inspections[1].loans() if raw.test else None,
            terms.outcome,
            tuple(findings),
            sum(map(len, raw.tables)),
            raw.fingerprint,
            raw.file_signature,
            FileFormat(reading=study.read, types=raw.main.first.types, id_column=roles.id),
        )
    rules_run = sum((inspection.rules_run for inspection in inspections), Counter[Check]())
    return Validation(tuple(findings), dict(rules_run), [one.quarantine() for one in inspections], data)


def _repeat_borrowers(frame: pd.DataFrame, study: Study, roles: Roles) -> tuple[str, ...]:
    """A study that names no group must not let the same person be on both sides of its split either."""
    if roles.target not in frame:
        return ()
    frame = frame[~rows_labelled(frame[roles.target], study.target.exclude)] if study.target.exclude else frame
    others = {roles.target, roles.id, roles.weights, roles.date, roles.split_date}
    columns = [name for name in frame if name not in others]
    return borrower_columns(frame, rows_labelled(frame[roles.target], study.target.event), columns)


def _terms(raw: RawData, study: Study, roles: Roles) -> Terms:
    found = [table.parts.total(partial(totals.target_and_latest_day, roles), _DOING) for table in raw.tables]
    outcome = Outcome.of(study.target, found[0][0], roles.target) if roles.target in raw.main.first.frame else None
    window = study.target.window
    return Terms(study, roles, outcome, window and outcomes_read_on(window, (pd.Series(days) for _, days in found)))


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


def _unused_wordings(frame: pd.DataFrame, roles: Roles) -> Iterator[Finding]:
    """A mistyped wording would otherwise leave the default text in an applicant's letter."""
    for name, wording in roles.reasons.items():
        if isinstance(wording, str) or name not in frame:
            continue
        is_a_number = holds_numbers(frame[name]) and name not in roles.options.categorical
        if not is_a_number and (wording.high or wording.low or wording.present):
            problem = f"reasons.{name} has high, low or present, but that column is a category, so they are never used."
            yield Finding("warnings", "warn", problem, "Word its levels under values.")
        labels = [*to_factor(frame[name]).levels, OTHER] if wording.values else []
        for typed, label in zip(wording.values, match_levels(map(label_of, wording.values), labels), strict=True):
            if label is None:
                problem = f'reasons.{name}.values has "{typed}", which that column does not have.'
                yield Finding("warnings", "warn", problem, "Check its spelling.")


class _Inspection:
    """Of one table. Rules on rows run part by part, and the others on figures that the parts add up to."""

    def __init__(self, table: PartedTable, terms: Terms, main: "_Inspection | None") -> None:
        """A test file has the inspection of the `main` table."""
        self._table, self._main = table, main
        self.findings, self.rules_run = list[Finding](), Counter[Check]()
        first, roles = table.first, terms.roles
        self._judge(structure.presence_rules(first, roles.named | dict.fromkeys(roles.predictors, "formulas")), first)
        self._judge(structure.file_rules(first.origin, table.rows_by_file))
        columns = set(first.frame.columns) & set((main or self)._table.first.frame.columns)
        self._terms: Terms = replace(
            terms, roles=roles.within(columns), outcome=terms.outcome if roles.target in columns else None
        )
        self._clean()
        if self._scope.rows_by_file.any():
            self._judge_rows_together()
        if self._terms.outcome and not any(one.check == "target" and one.action == "fail" for one in self.findings):
            self._judge_what_is_left()

    def loans(self) -> Parts[LoanPart]:
        return self._cleaned.viewed(partial(loan_part, self._terms)).of_sizes(self._rows_kept)

    def quarantine(self) -> Parts[pd.DataFrame]:
        return self._cleaned.viewed(quarantined).of_sizes(np.subtract(self._cleaned.rows, self._rows_kept).tolist())

    def _clean(self) -> None:
        table, named = self._table, named_in(self._terms.study)
        by_part = tuple(rule for rule in named if table.parts.is_whole or rule.goes_row_by_row)
        across = [rule for rule in named if rule not in by_part]
        whole = [name for name in table.first.frame if any(rule.may_use(name) for rule in across)] if across else None
        self._scope = table.parts.total(partial(totals.in_scope, self._terms, table.glimpsing(), whole), _DOING)
        self._terms = replace(self._terms, named=by_part, rows_by_label=self._scope.rows_by_label)
        self._cleanings = table.parts.viewed(partial(clean, self._terms), self._broken_across(across)).held(_DOING)
        self._cleaned = table.parts.beside(self._cleanings)
        breaches, rules_run, self._rows_kept = zip(*self._cleanings.each(_outcome_of_cleaning, _DOING), strict=True)
        self.rules_run += max(rules_run, key=Counter.total)
        self._report(reduce(added, breaches).values())

    def _broken_across(self, named: list[NamedRule]) -> list[list[tuple[Rule, Integers]]]:
        """For each part, the rules that the whole table breaks, with their rows in that part."""
        by_part: list[list[tuple[Rule, Integers]]] = [[] for _ in self._table.parts.rows]
        if named and self._scope.rows_by_file.any():
            frame, dates = whole_frame(self._scope.whole_columns, self._scope.written_dates, self._table)
            for rules, seen in named_rules(frame, dates, named):
                self.rules_run.update(rule.check for rule in rules)
                for rule, positions in broken_rules(rules, seen):
                    for own, rows in zip(by_part, self._table.within_parts(np.sort(positions)), strict=True):
                        own.append((replace(rule, columns={}), rows))
        self._scope.whole_columns.clear()
        return by_part

    def _judge_rows_together(self) -> None:
        """Before any row is dropped, but for those that the study excludes."""
        table, scope, roles, main = self._table, self._scope, self._terms.roles, self._main or self
        if self._terms.outcome:
            self._judge(structure.outcome_rules(self._terms.outcome, scope.rows_by_label))
        self._judge(declared.blank_share_rules(roles.rules, scope.blanks, int(scope.rows_by_file.sum())))
        if main is not self or len(table.rows_by_file) > 1:
            glimpse, usual = (Table.joined(one._scope.glimpses) for one in (self, main))
            largest = int(main._table.rows_by_file.argmax())
            for rule, file, rows in structure.scale_rules(glimpse, usual, largest, roles, scope.rows_by_file):
                self._judge([rule], at_fault=(int(scope.rows_by_file[file]), glimpse, rows))
        if roles.id:
            count, positions = repeats.repeated(self._cleanings.viewed(attrgetter("ids")), with_the_first=True)
            found = table.rows_at(positions) if count else table.first.take(positions)
            if count == len(positions):  # among many millions, two ids can have the same hash
                found = found.take(np.flatnonzero(found.frame[roles.id].duplicated(keep=False)))
                count = len(found)
            self._judge([structure.unique_id_rule(roles.id, count)], at_fault=(count, found, found.frame.index))
        if main is not self and (key := (roles.borrower_id if self._terms.study.split.group else None) or roles.id):
            ours, theirs = (one._table.parts.viewed(partial(totals.keys, one._terms, key)) for one in (self, main))
            count, positions = repeats.also_in(ours.held(_DOING), theirs.held(_DOING))
            self._judge_positions(structure.overlap_rule(key, main._table.first.origin.name, count), count, positions)

    def _judge_what_is_left(self) -> None:
        terms, roles = self._terms, self._terms.roles
        assert terms.outcome is not None
        kept = self._cleaned.total(partial(totals.kept, terms, self._table.glimpsing()), _DOING)
        self._judge(sanity.size_rules(kept.rows, kept.events, terms.outcome, is_test_file=self._main is not None))
        if self._main or kept.rows < sanity.LEAST_ROWS:
            return
        self._judge(sanity.filled_rules(kept.filled))
        count, positions = repeats.repeated(self._cleaned.viewed(partial(totals.contents, roles)).held(_DOING), False)
        self._judge_positions(sanity.repeats_rule(count), count, positions)

        loans = loans_of(terms, Table.joined(kept.glimpses).frame)
        bounds = sanity.bounds_of_outliers(loans.frame, roles.predictors)
        self.rules_run["warnings"] += len(bounds)
        outliers = self._cleaned.total(partial(totals.outliers, bounds), _DOING) if bounds else {}
        if len(outliers) > 1:
            self.findings.append(sanity.outliers_together([outliers[name] for name in bounds if name in outliers]))
        else:
            self._report(outliers.values())
        constant = {name for name, values in kept.values.items() if len(set(values)) == 1}
        rules, profile = sanity.profile_rules(loans, roles, constant)
        self.rules_run["warnings"] += len(rules)
        for rule, places in broken_rules(rules, profile):
            for name in (roles.predictors[place] for place in places):
                about_one = Breach.of(replace(rule, column=name, cause=f"it {rule.cause}"), self._table.first.origin)
                self.findings.append(
                    replace(
                        about_one.finding(len(self._table)),
                        suspect=name,
                        leak=rule.cause if rule.cause in LEAK_SIGNS else None,
                    )
                )

    def _judge_positions(self, rule: Rule, count: int, positions: Integers) -> None:
        found = self._table.rows_at(positions) if count else self._table.first
        self._judge([rule], at_fault=(count, found, np.arange(len(positions))))

    def _judge(
        self, rules: Iterable[Rule], on: Table | None = None, at_fault: tuple[int, Table, Iterable[int]] | None = None
    ) -> None:
        """The rules bring their own figures, unless they are `on` a table. `at_fault` is a count, and some rows."""
        rules = list(rules)
        self.rules_run.update(rule.check for rule in rules)
        count, table, rows = at_fault or (0, self._table.first, ())
        for rule, _ in broken_rules(rules, on.frame.iloc[:0] if on is not None else pd.DataFrame(index=[0])):
            self._report([replace(Breach.of(rule, table.origin, np.asarray(rows, dtype=np.intp)), rows=count)])

    def _report(self, breaches: Iterable[Breach]) -> None:
        self.findings += [breach.finding(len(self._table)) for breach in breaches]


def _outcome_of_cleaning(cleaning: Cleaning) -> tuple[dict[object, Breach], Counter[Check], int]:
    return cleaning.breaches, cleaning.rules_run, int(np.count_nonzero(cleaning.is_kept))
