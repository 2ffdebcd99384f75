"""The rules that a study declares for a column, under `expect`."""

from collections.abc import Iterator

import numpy as np

from creditglm.data.column_rules import conditions
from creditglm.data.labels import numbers_of, to_factor
from creditglm.data.tables.table import Table
from creditglm.errors import StudyError
from creditglm.expectations.rules import Rule, count_rule, mask_rule
from creditglm.study.data import ColumnRule


def column_rules(table: Table, column: str, rule: ColumnRule) -> Iterator[Rule]:
    series = table.frame[column]
    cure = f"Correct them, or set expect.{column}.on_fail to drop or blank."
    found = None if table.types[column].kind == "number" else to_factor(series)
    if found and (rule.min is not None or rule.max is not None) and np.isinf(numbers_of(found.levels)).any():
        raise StudyError(f'expect.{column} has a min or max, but "{column}" does not hold numbers. Use allowed.')
    for condition in conditions(rule):
        if found:
            broken = condition.broken_by_labels(found.levels).take(found.codes)
        else:  # what is not finite has a rule of its own
            broken = condition.broken_by(series.to_numpy()) & np.isfinite(series.to_numpy())
        yield mask_rule("study_rules", broken, condition.breach, cure, column, rule.on_fail)


def blank_share_rules(rules: dict[str, ColumnRule], blanks: dict[str, int], rows: int) -> Iterator[Rule]:
    for column, count in blanks.items():
        allowed, on_fail = rules[column].max_blank or 0.0, rules[column].on_fail
        cause = f"{count / rows:.1%} of the rows are blank, and the study allows {allowed:.1%}"
        cure = f"Check the extract, or raise expect.{column}.max_blank."
        yield count_rule("study_rules", count / rows, cause, cure, column, on_fail, within=(None, allowed + 1e-12))
