"""Rules on the table as a whole, once it is cleaned: is there enough to fit, and is anything suspect?"""

from collections.abc import Iterator

import great_expectations.expectations as gxe
import numpy as np
import pandas as pd

from creditglm.data.labels import holds_numbers
from creditglm.data.loans import Loans
from creditglm.data.naming import sounding_later, sounds_protected
from creditglm.data.roles import Roles
from creditglm.data.target import Outcome
from creditglm.data.validated import Finding
from creditglm.errors import listing
from creditglm.expectations.rules import Breach, Rule, count_rule, mask_rule
from creditglm.metrics.leaks import LEAK_SIGNS, sign_of_a_leak
from creditglm.metrics.screening import outlier_bounds
from creditglm.threads import for_each

LEAST_ROWS, LEAST_OF_EACH_CLASS = 20, 8
_LEAST_TEST_ROWS, _LEAST_TEST_CLASS = 4, 2


def size_rules(rows: int, events: int, outcome: Outcome, is_test_file: bool) -> Iterator[Rule]:
    least, each = (_LEAST_TEST_ROWS, _LEAST_TEST_CLASS) if is_test_file else (LEAST_ROWS, LEAST_OF_EACH_CLASS)
    cure = "Add rows, or loosen the rules that leave some out."
    cure += " If many loans are too young, shorten target.window." if outcome.definition else ""
    cause = f"{rows:,} rows can be used, and at least {least} are needed"
    yield count_rule("size", rows, cause, cure, within=(least, None))
    for of_event, count in ((True, events), (False, rows - events)) if rows >= least else ():
        cause = f"{count:,} usable rows are {outcome.labels(of_event)}, and at least {each} are needed"
        cause += f"; a default is {outcome.wording}" if outcome.definition else ""
        yield count_rule("size", count, cause, cure, outcome.column, within=(each, None))


def repeats_rule(count: int) -> Rule:
    cure = "If they are the same loans, remove them: a loan on both sides of the split flatters the model."
    return count_rule("warnings", count, "repeat an earlier row", cure, on_fail="warn")


def filled_rules(filled: dict[str, int]) -> Iterator[Rule]:
    for column, count in filled.items():
        cure = f'Check the extract, or take it out of the formulas, as in ". - {column}".'
        yield count_rule("values", count, "it is blank in every row", cure, column, within=(1, None))


def bounds_of_outliers(frame: pd.DataFrame, columns: list[str]) -> dict[str, tuple[float, float]]:
    numeric = (name for name in columns if holds_numbers(frame[name]))
    return {name: bounds for name in numeric if (bounds := outlier_bounds(frame[name].to_numpy()))}


def outlier_rules(frame: pd.DataFrame, bounds: dict[str, tuple[float, float]]) -> Iterator[Rule]:
    for column, (low, high) in bounds.items():
        numbers = frame[column].to_numpy()
        if (is_far := np.isfinite(numbers) & ((numbers < low) | (numbers > high))).any():  # an Inf has its own rule
            cure = f"For errors set expect.{column}.min and max, and for codes its special; or try log() or pmin()."
            yield mask_rule("warnings", is_far, "are extreme outliers", cure, column, "warn")


def outliers_together(breaches: list[Breach]) -> Finding:
    columns = listing((f"{one.rule.column} ({one.rows:,})" for one in breaches), 12)
    problem = f"{breaches[0].first.name}: {len(breaches)} columns have extreme outliers: {columns}."
    cure = "For errors set expect.COLUMN.min and max, and for codes its special. s() and woe() need neither."
    return Finding("warnings", "warn", problem, cure)


def profile_rules(loans: Loans, roles: Roles, constant: set[str]) -> tuple[list[Rule], pd.DataFrame]:
    """Rules on a table that has a row for each predictor."""
    later, bad = sounding_later(loans.frame.columns), loans.bad
    signs = for_each(
        lambda name: sign_of_a_leak(loans.frame[name], bad, name in later), roles.predictors, 2 * len(loans)
    )
    take_out = "If it is known only after the outcome, take it out of the formulas."
    # The arrears of the period that a behavioural model scores are known then, however well they predict.
    signs = [None if name == roles.target else sign for name, sign in zip(roles.predictors, signs, strict=True)]
    suspects = {
        ("has the same value in every row", "It can tell nothing; take it out of the formulas."): [
            name in constant for name in roles.predictors
        ],
        **{(sign, take_out): [found == sign for found in signs] for sign in LEAK_SIGNS},
        ("is named like a protected characteristic", "If the law forbids it, list it as prohibited."): [
            sounds_protected(name) and name not in roles.prohibited for name in roles.predictors
        ],
    }
    profile = pd.DataFrame({cause: flags for (cause, _), flags in suspects.items()}, dtype=np.float64)
    return [
        Rule("warnings", gxe.ExpectColumnValuesToBeBetween(column=cause, max_value=0), cause, cure, on_fail="warn")
        for cause, cure in suspects
    ], profile
