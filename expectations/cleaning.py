"""One part of a table on its way through the rules on rows. Each stage sees what the earlier ones left."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from creditglm.arrays import Integers, Mask
from creditglm.data.labels import to_numbers
from creditglm.data.loans import LoanPart, Loans
from creditglm.data.outcomes.rule import Verdict
from creditglm.data.outcomes.timelines import Timelines, with_outcomes
from creditglm.data.roles import Roles
from creditglm.data.tables.parted import PartedTable
from creditglm.data.tables.table import Table, row_hashes
from creditglm.data.target import Outcome
from creditglm.data.validated import Check
from creditglm.expectations import declared, structure
from creditglm.expectations.named import NamedRule, named_rules
from creditglm.expectations.rules import Breach, Rule
from creditglm.expectations.runner import broken_rules
from creditglm.parts import Parts
from creditglm.study.schema import Study


@dataclass(frozen=True)
class Terms:
    """What all parts of a table are judged by."""

    study: Study
    roles: Roles
    outcome: Outcome | None
    as_of: pd.Timestamp | None
    named: tuple[NamedRule, ...] = ()
    rows_by_label: dict[str, int] = field(default_factory=dict)  # of the target, without the excluded rows


class WorkedOut(NamedTuple):
    """The outcomes of one part of a table, and the column that they go into."""

    column: str
    verdicts: Integers
    reasons: dict[int, str]  # for the quarantine file, by verdict


@dataclass(frozen=True)
class Cleaning:
    """What the rules made of a part. It has positions and no values, so the part is held only once."""

    breaches: dict[object, Breach]
    rules_run: Counter[Check]
    is_kept: Mask
    reasons: pd.Series  # by position, why a row is left out
    blanked: dict[str, Integers]
    special: dict[str, Integers]  # these are blank to every rule, but the encoding gets them as they are
    ids: tuple[np.ndarray, Integers]  # hashes, and positions in the whole table; of all rows that are not excluded
    keys: np.ndarray  # of the kept rows, as `LoanPart` has them
    outcomes: WorkedOut | None = None

    def with_outcomes(self, outcomes: WorkedOut) -> Cleaning:
        """Return the cleaning that also adds these outcomes, and leaves out the rows that have none."""
        has_one = outcomes.verdicts <= Verdict.BAD
        return replace(self, is_kept=self.is_kept & has_one, keys=self.keys[has_one[self.is_kept]], outcomes=outcomes)

    def applied_to(self, table: Table, with_special_codes: bool) -> Table:
        if self.outcomes:
            table = with_outcomes(self.outcomes.column, table, self.outcomes.verdicts)
        frame = table.frame.copy(deep=False)
        for name in self.blanked | self.special:
            is_blank = np.zeros(len(frame), dtype=bool)
            is_blank[self.blanked.get(name, [])] = True
            is_blank[self.special.get(name, [])] = not with_special_codes
            frame[name] = frame[name].mask(is_blank)
        return replace(table, frame=frame if self.is_kept.all() else frame[self.is_kept])


@dataclass(frozen=True)
class CleanedTable:
    """A table, with what the rules made of each of its parts."""

    table: PartedTable
    terms: Terms
    cleanings: Parts[Cleaning]
    rows_kept: Sequence[int]  # in each part
    timelines: Timelines | None = None  # if the outcome is worked out from dates or a history

    @property
    def parts(self) -> Parts[tuple[Table, Cleaning]]:
        """Each part as it was read, beside its cleaning."""
        return self.table.parts.beside(self.cleanings)

    def loans(self) -> Parts[LoanPart]:
        """Return the rows that are kept, with their outcomes."""
        return self.parts.viewed(partial(loan_part, self.terms)).of_sizes(self.rows_kept)

    def quarantine(self) -> Parts[pd.DataFrame]:
        """Return the rows that are left out, with their places and reasons."""
        return self.parts.viewed(quarantined).of_sizes(np.subtract(self.table.parts.rows, self.rows_kept).tolist())


def loan_part(terms: Terms, both: tuple[Table, Cleaning]) -> LoanPart:
    table, cleaning = both
    loans = loans_of(terms, cleaning.applied_to(table, with_special_codes=True).frame)
    if table.start:
        loans = replace(loans, frame=loans.frame.set_axis(loans.frame.index + table.start))
    return LoanPart(loans, cleaning.keys, table.origin, table.start)


def loans_of(terms: Terms, frame: pd.DataFrame) -> Loans:
    assert terms.outcome is not None
    weights = frame[terms.roles.weights].to_numpy() if terms.roles.weights else None
    borrowers = row_hashes(frame[list(terms.roles.group)]) if terms.roles.group else None
    return Loans(frame, terms.outcome, terms.outcome.events(frame[terms.outcome.column]), weights, borrowers)


def quarantined(both: tuple[Table, Cleaning]) -> pd.DataFrame:
    table, cleaning = both
    reasons = cleaning.reasons
    if cleaning.outcomes:
        verdicts = pd.Series(cleaning.outcomes.verdicts)[~cleaning.is_kept].drop(reasons.index)
        reasons = pd.concat([reasons, verdicts.map(cleaning.outcomes.reasons).astype("str")])
    reasons = reasons.sort_index()
    rows = reasons.index.to_numpy(dtype=np.intp)
    places = table.origin.frame(rows).assign(**{"(reason)": reasons})
    return pd.concat([places, table.take(rows).with_strays().astype("str")], axis="columns")


def clean(terms: Terms, table: Table, judged_as_a_whole: list[tuple[Rule, Integers]]) -> Cleaning:
    """The last argument has the named rules that were broken by the whole table, each with its rows in this part."""
    return Cleaner(terms, table).cleaned(judged_as_a_whole)


class Cleaner:
    """It begins by blanking the special codes, and leaving out the rows that the study excludes."""

    def __init__(self, terms: Terms, table: Table) -> None:
        self._terms, self._table, self._frame = terms, table, table.frame.copy(deep=False)
        self._reasons = pd.Series(dtype="str")
        self._blanked, self._special = dict[str, Integers](), dict[str, Integers]()
        self._refused: dict[str | None, Integers] = {}  # by column, the rows whose value is no number or date
        self._breaches, self._rules_run = dict[object, Breach](), Counter[Check]()
        for column, rule in terms.roles.rules.items():
            if rule.special:
                is_special = np.isin(to_numbers(self._frame[column]), rule.special)
                self._special[column] = np.flatnonzero(is_special)
                self._frame[column] = self._frame[column].mask(is_special)
        if terms.roles.target in table.frame and len(table):
            self._run(structure.exclusion_rules(self.table, terms.study, terms.roles, terms.as_of))

    @property
    def table(self) -> Table:
        """As it stands."""
        return replace(self._table, frame=self._frame)

    def without_unread_text(self) -> pd.DataFrame:
        """Or a word among numbers would be an Inf to a rule on their mean."""
        strays = {name: one.index for name, one in self._table.strays.items()}
        return self._frame.assign(
            **{name: self._frame[name].mask(self._frame.index.isin(rows)) for name, rows in strays.items()}
        )

    def cleaned(self, judged_as_a_whole: list[tuple[Rule, Integers]]) -> Cleaning:
        study, roles, table = self._terms.study, self._terms.roles, self._table
        ids = self._frame[[roles.id]] if roles.id else self._frame.iloc[:0, :1]
        id_hashes, has_an_id = pd.Series(row_hashes(ids), ids.index), ids.iloc[:, 0].notna().to_numpy()
        if len(self._frame):
            groups = named_rules(self.without_unread_text(), table.written_dates, self._terms.named)
            named = [one for group in groups for one in self._broken(*group)]
            self._act([*self._broken(self._row_rules(), self._frame), *named, *judged_as_a_whole])
        self._run(structure.blank_rules(self.table, study, roles))
        is_kept = np.zeros(len(table), dtype=bool)
        is_kept[self._frame.index] = True
        cleaning = Cleaning(
            self._breaches,
            self._rules_run,
            is_kept,
            self._reasons,
            self._blanked,
            self._special,
            ids=(id_hashes.to_numpy()[has_an_id], ids.index.to_numpy()[has_an_id] + table.start),
            keys=id_hashes.to_numpy()[is_kept[ids.index]],
        )
        if roles.id:
            return cleaning
        contents = cleaning.applied_to(table, with_special_codes=True).frame.filter(roles.content)
        return replace(cleaning, keys=row_hashes(contents) if len(contents.columns) else np.zeros(len(contents), "u8"))

    def _row_rules(self) -> Iterable[Rule]:
        table, study, roles = self.table, self._terms.study, self._terms.roles
        if self._terms.outcome:
            yield from structure.target_rules(table, self._terms.outcome, self._terms.rows_by_label)
        yield from structure.value_rules(table, study, roles)
        yield from structure.role_rules(study, roles)
        for column, rule in roles.rules.items():
            yield from declared.column_rules(table, column, rule)

    def _run(self, rules: Iterable[Rule]) -> None:
        self._act(self._broken(rules, self._frame))

    def _broken(self, rules: Iterable[Rule], frame: pd.DataFrame) -> list[tuple[Rule, Integers]]:
        rules = list(rules)
        self._rules_run.update(rule.check for rule in rules)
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
            self._breaches[rule.identity] = Breach.of(rule, self._table.origin, rows)
            if rule.on_fail == "blank" and rule.column:
                self._blanked[rule.column] = np.union1d(self._blanked.get(rule.column, rows), rows)
                self._frame[rule.column] = self._frame[rule.column].mask(self._frame.index.isin(rows))
            elif rule.on_fail == "drop":
                dropped = self._frame.index.isin(rows)
                self._reasons = pd.concat([self._reasons, pd.Series(rule.reason, self._frame.index[dropped], "str")])
                self._frame = self._frame[~dropped]
