"""What a part adds to the figures by which a table is judged as a whole."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from creditglm.arrays import Integers
from creditglm.data.labels import to_factor
from creditglm.data.repeats import Keyed
from creditglm.data.roles import Roles
from creditglm.data.tables.table import Table, row_hashes
from creditglm.expectations import sanity
from creditglm.expectations.cleaning import Cleaner, Cleaning, Terms, loans_of
from creditglm.expectations.rules import Breach
from creditglm.expectations.runner import broken_rules

Glimpsing = Callable[[Table], Table]


class InScope(NamedTuple):
    """Of the rows that the study does not exclude."""

    rows_by_file: Integers
    rows_by_label: dict[str, int]
    blanks: dict[str, int]
    glimpses: list[Table]
    whole_columns: list[pd.DataFrame]  # for the named rules that cannot be judged part by part
    written_dates: dict[str, list[pd.Categorical]]


class Kept(NamedTuple):
    """Of the rows that are left after cleaning."""

    rows: int
    events: int
    filled: dict[str, int]
    values: dict[str, list[object]]  # a predictor's one value; or two different ones, if it has several
    glimpses: list[Table]


def target_and_latest_day(roles: Roles, table: Table) -> tuple[dict[str, int], list[pd.Timestamp]]:
    target, dates = table.frame.get(roles.target), table.frame.get(roles.date)
    return {} if target is None else to_factor(target).rows_by_level(), [] if dates is None else [dates.max()]


def in_scope(terms: Terms, glimpsing: Glimpsing, whole: Sequence[str] | None, raw: Table) -> InScope:
    cleaner, roles = Cleaner(terms, raw), terms.roles
    table = cleaner.table
    columns = [] if whole is None else [cleaner.without_unread_text()[whole].set_axis(table.frame.index + raw.start)]
    return InScope(
        np.bincount(table.origin.file_of_row[table.frame.index], minlength=len(table.origin.files)),
        to_factor(table.frame[roles.target]).rows_by_level() if terms.outcome else {},
        {name: table.frame[name].isna().sum() for name, rule in roles.rules.items() if rule.max_blank is not None},
        [glimpsing(table)],
        columns,
        {name: [dates] for name, dates in raw.written_dates.items() if name in (whole or ())},
    )


def kept(terms: Terms, glimpsing: Glimpsing, both: tuple[Table, Cleaning]) -> Kept:
    table = both[1].applied_to(both[0], with_special_codes=False)
    columns = {name: table.frame[name] for name in terms.roles.predictors}
    return Kept(
        len(table),
        int(loans_of(terms, table.frame).event.sum()),
        {name: column.count() for name, column in columns.items()},
        {name: _one_or_two_values(column) for name, column in columns.items()},
        [glimpsing(table)],
    )


def outliers(bounds: dict[str, tuple[float, float]], both: tuple[Table, Cleaning]) -> dict[str | None, Breach]:
    table = both[1].applied_to(both[0], with_special_codes=False)
    broken = broken_rules(list(sanity.outlier_rules(table.frame, bounds)), table.frame) if len(table) else ()
    return {rule.column: Breach.of(rule, table.origin, rows) for rule, rows in broken}


def contents(roles: Roles, both: tuple[Table, Cleaning]) -> Keyed:
    table, cleaning = both
    frame = cleaning.applied_to(table, with_special_codes=False).frame
    said = row_hashes(frame[roles.content]) if roles.id or cleaning.special else cleaning.keys
    return said ^ row_hashes(frame[[roles.outcome]]), frame.index.to_numpy() + table.start


def keys(terms: Terms, column: str, raw: Table) -> Keyed:
    frame = Cleaner(terms, raw).table.frame[[column]].dropna()
    return row_hashes(frame), frame.index.to_numpy() + raw.start


def _one_or_two_values(column: pd.Series) -> list[object]:
    is_constant = all((some == column.iloc[0]).all() for some in (column.iloc[:100], column) if len(column))
    return column.iloc[:1].tolist() if is_constant else [0, 1]
