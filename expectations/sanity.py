"""Rules on the table as a whole, once it is cleaned: is there enough to fit, and is anything suspect?"""

from collections.abc import Iterator

import great_expectations.expectations as gxe
import numpy as np
import pandas as pd

from creditglm.arrays import Integers
from creditglm.data.labels import holds_numbers
from creditglm.data.loans import Loans
from creditglm.data.naming import sounding_later, sounds_protected
from creditglm.data.roles import Roles
from creditglm.data.tables.table import Table, row_hashes
from creditglm.data.validated import Finding
from creditglm.errors import listing
from creditglm.expectations.rules import Rule, mask_rule
from creditglm.metrics.screening import LEAKING_AUC, outlier_bounds, strength_alone

LEAST_ROWS, LEAST_OF_EACH_CLASS = 20, 8
_LEAST_TEST_ROWS, _LEAST_TEST_CLASS = 4, 2


def size_rules(loans: Loans, is_test_file: bool) -> Iterator[Rule]:
    rows, each = (_LEAST_TEST_ROWS, _LEAST_TEST_CLASS) if is_test_file else (LEAST_ROWS, LEAST_OF_EACH_CLASS)
    cure = "Add rows, or loosen the rules that leave some out."
    cause = f"{len(loans):,} rows can be used, and at least {rows} are needed"
    yield Rule("size", gxe.ExpectTableRowCountToBeBetween(min_value=rows), cause, cure, names_rows=False)
    for of_event in (True, False) if len(loans) >= rows else ():
        name, members = f"(event is {of_event})", loans.event == of_event
        enough = gxe.ExpectColumnValuesToBeInSet(column=name, value_set=[1], mostly=(each - 0.5) / len(loans))
        cause = f"{members.sum():,} usable rows are {loans.outcome.labels(of_event)}, and at least {each} are needed"
        yield Rule(
            "size", enough, cause, cure, loans.outcome.column, names_rows=False, columns={name: members.view(np.int8)}
        )


def filled_rules(loans: Loans, roles: Roles) -> Iterator[Rule]:
    for column in roles.predictors:
        some = gxe.ExpectColumnValuesToNotBeNull(column=column, mostly=0.5 / len(loans))
        cure = f'Check the extract, or take it out of the formulas, as in ". - {column}".'
        yield Rule("values", some, "it is blank in every row", cure, column, names_rows=False)


def repeat_rule(loans: Loans, roles: Roles) -> Rule:
    repeats = pd.Series(row_hashes(loans.frame[[*roles.content, roles.target]])).duplicated().to_numpy()
    cure = "If they are the same loans, remove them: a loan on both sides of the split flatters the model."
    return mask_rule("warnings", repeats, "repeat an earlier row", cure, on_fail="warn")


def column_warnings(loans: Loans, roles: Roles) -> Iterator[Rule]:
    for column in roles.predictors:
        if holds_numbers(loans.frame[column]) and (bounds := outlier_bounds(loans.frame[column].to_numpy())):
            name, finite = f"({column}: finite)", loans.frame[column].where(np.isfinite)  # others have their own rule
            within = gxe.ExpectColumnValuesToBeBetween(column=name, min_value=bounds[0], max_value=bounds[1])
            cure = f"For errors set expect.{column}.min and max, and for codes its special; or try log() or pmin()."
            yield Rule("warnings", within, "are extreme outliers", cure, column, "warn", columns={name: finite})


def outliers_together(table: Table, broken: list[tuple[Rule, Integers]]) -> Finding:
    columns = listing((f"{rule.column} ({len(rows):,})" for rule, rows in broken), 12)
    cure = "For errors set expect.COLUMN.min and max, and for codes its special. s() and woe() need neither."
    return Finding(
        "warnings", "warn", f"{table.origin.name}: {len(broken)} columns have extreme outliers: {columns}.", cure
    )


def profile_rules(loans: Loans, roles: Roles) -> tuple[list[Rule], pd.DataFrame]:
    """Rules on a table that has a row for each predictor."""
    columns = [loans.frame[column] for column in roles.predictors]
    later = sounding_later(loans.frame.columns)
    profile = pd.DataFrame(
        {
            "constant": [column.notna().all() and (column == column.iloc[0]).all() for column in columns],
            "auc": [strength_alone(column, loans.event) for column in columns],
            "later": [name in later for name in roles.predictors],
            "protected": [sounds_protected(name) and name not in roles.prohibited for name in roles.predictors],
        },
        dtype=np.float64,
    )
    take_out = "If it is known only after the outcome, take it out of the formulas."
    limits = {
        "constant": (0, "has the same value in every row", "It can tell nothing; take it out of the formulas."),
        "auc": (LEAKING_AUC, f"almost reproduces the target by itself, with an AUC above {LEAKING_AUC}", take_out),
        "later": (0, "is named like something that is known only once the loan has run", take_out),
        "protected": (0, "is named like a protected characteristic", "If the law forbids it, list it as prohibited."),
    }
    return [
        Rule("warnings", gxe.ExpectColumnValuesToBeBetween(column=key, max_value=most), cause, cure, on_fail="warn")
        for key, (most, cause, cure) in limits.items()
    ], profile
