"""The rules that a study declares for a column, under `expect`."""

from collections.abc import Iterator

import great_expectations.expectations as gxe
import numpy as np

from creditglm.data.column_rules import conditions
from creditglm.data.labels import numbers_of, to_factor
from creditglm.data.tables.table import Table
from creditglm.errors import StudyError
from creditglm.expectations.rules import Rule, mask_rule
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
    if rule.max_blank is not None and len(series):
        cause = f"{series.isna().mean():.1%} of the rows are blank, and the study allows {rule.max_blank:.1%}"
        filled = gxe.ExpectColumnValuesToNotBeNull(column=column, mostly=max(0, 1 - rule.max_blank - 1e-12))
        cure = f"Check the extract, or raise expect.{column}.max_blank."
        yield Rule(
            "study_rules", filled, cause, cure, column, "warn" if rule.on_fail == "warn" else "fail", names_rows=False
        )
