"""Validate a study's data: find every problem at once, and clean what the study says to clean."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from operator import attrgetter

import numpy as np
import pandas as pd

from creditglm.arrays import Integers
from creditglm.data import repeats
from creditglm.data.labels import OTHER, holds_numbers, label_of, match_levels, rows_labelled, to_factor
from creditglm.data.loading import RawData
from creditglm.data.maturity import outcomes_read_on
from creditglm.data.roles import Roles, assign_roles
from creditglm.data.tables.parted import PartedTable
from creditglm.data.tables.table import Table
from creditglm.data.target import Outcome
from creditglm.data.validated import Check, Finding, Validation
from creditglm.errors import listing, suggestion
from creditglm.expectations import declared, structure, totals
from creditglm.expectations.cleaning import CleanedTable, Cleaning, Terms, clean
from creditglm.expectations.judging import Judge
from creditglm.expectations.named import NamedRule, named_in, named_rules, whole_frame
from creditglm.expectations.rules import Breach, Rule
from creditglm.expectations.runner import broken_rules
from creditglm.expectations.timelines import with_timelines
from creditglm.expectations.usable_rows import judge_usable_rows
from creditglm.features.contrasts import INTERCEPT
from creditglm.features.learning import with_formulas
from creditglm.names import squeezed
from creditglm.parts import added
from creditglm.study.schema import Study

_DOING = "Validating"


def validate(raw: RawData, study: Study) -> Validation:
    """Run every rule. Those that need the outcome wait for the next stage if it has still to be worked out."""
    roles = assign_roles(study, raw.main.first.frame)
    roles = replace(roles, options=with_formulas(roles.options, roles.formulas.values()))
    if study.split.group is None and not study.target.is_worked_out and roles.target in raw.main.first.frame:
        frame, target = raw.main.first.frame, study.target
        frame = frame[~rows_labelled(frame[roles.target], target.exclude)] if target.exclude else frame
        roles = roles.with_repeat_borrowers(frame, rows_labelled(frame[roles.target], target.event_labels))
    findings = [Finding("columns", "fail", error, "") for error in roles.formula_errors]
    findings += [*_study_findings(study, roles), *_unused_wordings(raw.main.first.frame, roles)]
    terms = _terms(raw, study, roles)
    inspections = [main := _Inspection(raw.main, terms, None)]
    if raw.test is not None:
        inspections.append(_Inspection(raw.test, terms, main))
    tables, judges = [one.cleaned for one in inspections], [one.judge for one in inspections]
    if study.target.is_worked_out and all(one.has_every_column for one in inspections):
        tables = with_timelines(tables, raw.histories, judges)
    findings += [finding for judge in judges for finding in judge.findings]
    return Validation(raw, tables, tuple(findings), sum((judge.rules_run for judge in judges), Counter[Check]()))


def _terms(raw: RawData, study: Study, roles: Roles) -> Terms:
    if study.target.is_worked_out:
        return Terms(study, roles, None, None)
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

    def __init__(self, table: PartedTable, terms: Terms, main: _Inspection | None) -> None:
        """A test file has the inspection of the `main` table."""
        self._table, self._main = table, main
        self.judge = judge = Judge(table)
        first, roles = table.first, terms.roles
        judge.apply(structure.presence_rules(first, roles.named | dict.fromkeys(roles.predictors, "formulas")), first)
        self.has_every_column = not judge.findings
        judge.apply(structure.file_rules(first.origin, table.rows_by_file))
        columns = set(first.frame.columns) & set((main or self)._table.first.frame.columns)
        self._terms: Terms = replace(
            terms, roles=roles.within(columns), outcome=terms.outcome if roles.target in columns else None
        )
        self._clean()
        if self._scope.rows_by_file.any():
            self._judge_rows_together()
        if self._terms.outcome and not any(one.check == "target" and one.action == "fail" for one in judge.findings):
            judge_usable_rows(self.cleaned, judge, is_test_file=main is not None)

    def _clean(self) -> None:
        table, named = self._table, named_in(self._terms.study)
        by_part = tuple(rule for rule in named if table.parts.is_whole or rule.goes_row_by_row)
        across = [rule for rule in named if rule not in by_part]
        whole = [name for name in table.first.frame if any(rule.may_use(name) for rule in across)] if across else None
        self._scope = table.parts.total(partial(totals.in_scope, self._terms, table.glimpsing(), whole), _DOING)
        self._terms = replace(self._terms, named=by_part, rows_by_label=self._scope.rows_by_label)
        self._cleanings = table.parts.viewed(partial(clean, self._terms), self._broken_across(across)).held(_DOING)
        breaches, rules_run, rows_kept = zip(*self._cleanings.each(_outcome_of_cleaning, _DOING), strict=True)
        self.cleaned = CleanedTable(table, self._terms, self._cleanings, rows_kept)
        self.judge.rules_run += max(rules_run, key=Counter.total)
        self.judge.report(reduce(added, breaches).values())

    def _broken_across(self, named: list[NamedRule]) -> list[list[tuple[Rule, Integers]]]:
        """For each part, the rules that the whole table breaks, with their rows in that part."""
        by_part: list[list[tuple[Rule, Integers]]] = [[] for _ in self._table.parts.rows]
        if named and self._scope.rows_by_file.any():
            frame, dates = whole_frame(self._scope.whole_columns, self._scope.written_dates, self._table)
            for rules, seen in named_rules(frame, dates, named):
                self.judge.rules_run.update(rule.check for rule in rules)
                for rule, positions in broken_rules(rules, seen):
                    for own, rows in zip(by_part, self._table.within_parts(np.sort(positions)), strict=True):
                        own.append((replace(rule, columns={}), rows))
        self._scope.whole_columns.clear()
        return by_part

    def _judge_rows_together(self) -> None:
        """Before any row is dropped, but for those that the study excludes."""
        table, scope, roles, main = self._table, self._scope, self._terms.roles, self._main or self
        if self._terms.outcome:
            self.judge.apply(structure.outcome_rules(self._terms.outcome, scope.rows_by_label))
        self.judge.apply(declared.blank_share_rules(roles.rules, scope.blanks, int(scope.rows_by_file.sum())))
        if main is not self or len(table.rows_by_file) > 1:
            glimpse, usual = (Table.joined(one._scope.glimpses) for one in (self, main))
            largest = int(main._table.rows_by_file.argmax())
            for rule, file, rows in structure.scale_rules(glimpse, usual, largest, roles, scope.rows_by_file):
                self.judge.apply([rule], at_fault=(int(scope.rows_by_file[file]), glimpse, rows))
        if roles.id:
            count, positions = repeats.repeated(self._cleanings.viewed(attrgetter("ids")), with_the_first=True)
            found = table.rows_at(positions) if count else table.first.take(positions)
            if count == len(positions):  # among many millions, two ids can have the same hash
                found = found.take(np.flatnonzero(found.frame[roles.id].duplicated(keep=False)))
                count = len(found)
            self.judge.apply([structure.unique_id_rule(roles.id, count)], at_fault=(count, found, found.frame.index))
        is_grouped = self._terms.study.split.group or self._terms.study.target.is_behavioural
        if main is not self and (key := (roles.borrower_id if is_grouped else None) or roles.id):
            ours, theirs = (one._table.parts.viewed(partial(totals.keys, one._terms, key)) for one in (self, main))
            count, positions = repeats.also_in(ours.held(_DOING), theirs.held(_DOING))
            self.judge.apply_at(structure.overlap_rule(key, main._table.first.origin.name, count), count, positions)


def _outcome_of_cleaning(cleaning: Cleaning) -> tuple[dict[object, Breach], Counter[Check], int]:
    return cleaning.breaches, cleaning.rules_run, int(np.count_nonzero(cleaning.is_kept))
