"""The rules that a study declares for a column, under `expect`."""

from collections.abc import Iterator

import great_expectations.expectations as gxe
import numpy as np

from creditglm.data.labels import BLANK, label_of, numbers_of, rows_labelled, to_numbers
from creditglm.data.tables.table import Table
from creditglm.errors import StudyError, listing
from creditglm.expectations.rules import Rule, mask_rule
from creditglm.study.data import ColumnRule


def column_rules(table: Table, column: str, rule: ColumnRule) -> Iterator[Rule]:
    series = table.frame[column]
    cure = f"Correct them, or set expect.{column}.on_fail to drop or blank."
    is_number = table.types[column].kind == "number"
    if rule.min is not None or rule.max is not None:
        numbers, name = to_numbers(series), f"({column}: as numbers)"
        if not is_number and np.isinf(numbers).any():
            raise StudyError(f'expect.{column} has a min or max, but "{column}" does not hold numbers. Use allowed.')
        derived = {name: np.where(np.isinf(numbers), np.nan, numbers)}  # those have a rule of their own
        for key, side, bound in (("min_value", "below", rule.min), ("max_value", "above", rule.max)):
            if bound is not None:
                within = gxe.ExpectColumnValuesToBeBetween(column=name, **{key: bound})  # type: ignore[arg-type]
                yield Rule(
                    "study_rules", within, f"are {side} {label_of(bound)}", cure, column, rule.on_fail, columns=derived
                )
    if rule.allowed:
        cause = f"are not one of {listing(rule.allowed, 8)}"
        if is_number:
            values = numbers_of(map(label_of, rule.allowed)).tolist()
            yield Rule(
                "study_rules",
                gxe.ExpectColumnValuesToBeInSet(column=column, value_set=values),
                cause,
                cure,
                column,
                rule.on_fail,
            )
        else:
            outside = ~rows_labelled(series, (*rule.allowed, BLANK))
            yield mask_rule("study_rules", outside, cause, cure, column, rule.on_fail)
    if rule.max_blank is not None and len(series):
        cause = f"{series.isna().mean():.1%} of the rows are blank, and the study allows {rule.max_blank:.1%}"
        filled = gxe.ExpectColumnValuesToNotBeNull(column=column, mostly=max(0, 1 - rule.max_blank - 1e-12))
        cure = f"Check the extract, or raise expect.{column}.max_blank."
        yield Rule(
            "study_rules", filled, cause, cure, column, "warn" if rule.on_fail == "warn" else "fail", names_rows=False
        )
