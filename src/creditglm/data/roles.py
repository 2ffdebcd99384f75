"""Which of a table's columns plays which part in a study."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd

from creditglm.arrays import Mask
from creditglm.data.borrowers import borrower_columns
from creditglm.data.identifiers import not_predictors, numbers_the_rows
from creditglm.data.labels import holds_dates
from creditglm.data.outcomes.definition import outcome_column
from creditglm.errors import FormulaError
from creditglm.formula.terms import Formula, expand
from creditglm.formula.tree import Node
from creditglm.names import Headers
from creditglm.study.data import AtLeast, ColumnRule
from creditglm.study.decisions import ReasonWording
from creditglm.study.options import EncodingOptions, ValueRule
from creditglm.study.schema import Study

SMALLEST_GROUP = 5  # the coefficient or rate of fewer borrowers would tell how each of them paid
_OPPOSITE: dict[str, Literal["+", "-"]] = {"+": "-", "-": "+"}


@dataclass(frozen=True)
class Roles:
    """Names here are the table's headers. One that the table lacks stays as typed, for validation to report."""

    target: str  # if it is a column of a separate history, the table need not have it
    outcome: str  # the column that is modelled: the target, or the one that is worked out from it
    ended_on: str | None
    loan: str | None  # the loan's id in a payment history
    id: str | None
    date: str | None
    split_date: str | None
    group: tuple[str, ...]  # the columns in which the rows of one borrower agree
    weights: str | None
    incumbent: str | None
    money: dict[str, str]  # by the name in the study
    prohibited: tuple[str, ...]
    segments: tuple[str, ...]
    rules: dict[str, ColumnRule]
    reasons: dict[str, str | ReasonWording]  # by column or by reason group
    reason_groups: dict[str, tuple[str, ...]]
    named: dict[str, str]  # every column that the study names, with a key that names it
    content: list[str]  # the columns that describe a loan: all but the target, the id and row numbers
    candidates: list[str]  # what . stands for
    formulas: dict[str, Formula]
    formula_errors: tuple[str, ...]
    options: EncodingOptions

    @property
    def borrower_id(self) -> str | None:
        """The group's column, if it has only one. Several columns describe a borrower, and may be predictors too."""
        return self.group[0] if len(self.group) == 1 else None

    @property
    def predictors(self) -> list[str]:
        return list(dict.fromkeys(column for formula in self.formulas.values() for column in formula.columns()))

    @property
    def variables(self) -> list[Node]:
        return [variable for formula in self.formulas.values() for variable in formula.variables()]

    @property
    def essential(self) -> list[str]:
        """The columns, other than target and predictors, without which a row cannot be used."""
        named = [self.id, self.date, self.split_date, self.borrower_id, self.weights, *self.money.values()]
        return list(dict.fromkeys(filter(None, named)))

    def with_repeat_borrowers(self, frame: pd.DataFrame, event: Mask) -> Roles:
        """Return the roles with the group that the rows suggest, so that no person is on both sides of the split."""
        others = {self.target, self.outcome, self.ended_on, self.id, self.weights, self.date, self.split_date}
        return replace(self, group=borrower_columns(frame, event, [name for name in frame if name not in others]))

    def within(self, columns: set[str]) -> Roles:
        """Without the parts whose columns are missing, so that the rest can still be validated."""
        singles = ("id", "date", "split_date", "weights", "incumbent")
        return replace(
            self,
            **{key: None for key in singles if getattr(self, key) not in columns},  # type: ignore[arg-type]
            group=self.group if columns.issuperset(self.group) else (),
            money={name: column for name, column in self.money.items() if column in columns},
            rules={column: rule for column, rule in self.rules.items() if column in columns},
            formulas={name: one for name, one in self.formulas.items() if columns.issuperset(one.columns())},
        )


def assign_roles(study: Study, frame: pd.DataFrame) -> Roles:
    headers, named = Headers(frame.columns), dict[str, str]()

    def header(name: str, key: str) -> str:
        found = headers.find(name) or name
        named.setdefault(found, key)
        return found

    def optional(name: str | None, key: str) -> str | None:
        return None if name is None else header(name, key)

    history, is_behavioural = study.target.history, study.target.is_behavioural
    if history and not is_behavioural:
        target = headers.find(study.target.column) or study.target.column
    else:
        target = header(study.target.column, "target.column")
    id_column, ended_on = optional(study.id, "id"), optional(study.target.ended_on, "target.ended_on")
    loan = period = None
    if history:
        loan = header(headers.find(history.loan) or id_column or history.loan, "target.history.loan")
        period = header(history.period, "target.history.period") if is_behavioural else None
    split_date = optional(study.split.date or (study.date if study.split.test_from else None), "split.date")
    date = optional(study.date_column, "date")
    group = tuple(header(name, "split.group") for name in study.split.group_columns)
    if loan and period:
        id_column, group = None if id_column == loan else id_column, group or (loan,)
        date = date or (period if period in frame and holds_dates(frame[period]) else None)
    elif loan and loan not in group:
        id_column = id_column or loan
    weights = optional(study.weights, "weights")
    incumbent = header(study.incumbent.column, "incumbent") if study.incumbent else None
    prohibited = tuple(header(name, "prohibited") for name in study.prohibited)
    rules = {header(name, "expect"): rule for name, rule in study.expect.items()}
    for name in study.numeric:
        header(name, "numeric")

    unfit = not_predictors(frame)
    counters = {target, ended_on, id_column, *(column for column in unfit if numbers_the_rows(frame[column]))}
    not_in_dot = {ended_on, loan, period, id_column, date, split_date, weights, incumbent, *prohibited, *unfit}
    not_in_dot.update(group if len(group) == 1 else ())
    listed = [header(name, "predictors") for name in study.predictors]
    if not (is_behavioural and target in listed):
        not_in_dot.add(target)
    listed = listed or headers.all
    candidates = [column for column in headers.all if column in listed and column not in not_in_dot]
    formulas, errors = {}, []
    names = headers.all if target in named else list(dict.fromkeys([*headers.all, target]))
    for name, spec in study.formulas.items() if target in names else ():
        try:
            formula = expand(spec.formula, names, set(names) - set(candidates), is_behavioural)
            if ended_on in formula.columns():
                raise FormulaError(f'"{ended_on}" says when a loan ended, so it cannot be a predictor. Remove it.')
            formulas[name] = formula
            if formulas[name].response != target:
                errors.append(f'formulas.{name}: the left side must be the target, "{target}".')
            formulas[name].columns_named(spec.keep, "keep")
        except FormulaError as error:
            errors.append(f"formulas.{name}: {error}")

    options = EncodingOptions(
        categorical=tuple(header(name, "categorical") for name in study.categorical),
        missing=study.missing,
        median_for=tuple(header(name, "median_for") for name in study.median_for),
        accept_scale=tuple(header(name, "accept_scale") for name in study.accept_scale),
        weights_are=study.weights_are,
        pool_below=study.pool_below,
        smallest_group=SMALLEST_GROUP,
        directions={
            headers.find(name) or name: sign if study.target.event_is == "bad" else _OPPOSITE[sign]
            for name, sign in study.gates.signs.items()
        },
        screens={column: rule.screen() for column, rule in rules.items()} | _short_of_default(study, target, rules),
    )
    return Roles(
        target=target,
        outcome=outcome_column(study.target, headers) if study.target.is_worked_out else target,
        ended_on=ended_on,
        loan=loan,
        id=id_column,
        date=date,
        split_date=split_date,
        group=group,
        weights=weights,
        incumbent=incumbent,
        money={name: header(name, "economics") for name in (study.economics.columns() if study.economics else ())},
        prohibited=prohibited,
        segments=tuple(header(name, "segments") for name in study.segments),
        rules=rules,
        reasons={
            name if name in study.reason_groups else header(name, "reasons"): wording
            for name, wording in study.reasons.items()
        },
        reason_groups={
            name: tuple(header(column, "reason_groups") for column in members)
            for name, members in study.reason_groups.items()
        },
        named=named,
        content=[column for column in headers.all if column not in counters] or [target],
        candidates=candidates,
        formulas=formulas,
        formula_errors=tuple(errors),
        options=options,
    )


def _short_of_default(study: Study, arrears: str, rules: dict[str, ColumnRule]) -> dict[str, ValueRule]:
    """Return the rule by which a behavioural model gives no PD to a loan that is in default already."""
    if not (study.target.is_behavioural and isinstance(study.target.event, AtLeast)):
        return {}
    default, own = study.target.event.at_least, rules.get(arrears, ColumnRule()).screen()
    most = default - 1 if default.is_integer() and default > 1 else math.nextafter(default, -math.inf)
    return {arrears: own.model_copy(update={"max": min(most, most if own.max is None else own.max), "on_fail": "fail"})}
