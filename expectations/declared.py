"""The rules that a study declares: by column, by an expectation's name, or in a suite file."""

import json
from collections.abc import Iterator
from typing import Any

import great_expectations.expectations as gxe
import numpy as np
from great_expectations.exceptions import GreatExpectationsError
from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.registry import get_expectation_impl, list_registered_expectation_implementations

from creditglm.errors import StudyError, listing, suggestion
from creditglm.expectations.rules import Rule, mask_rule
from creditglm.labels import BLANK, label_of, numbers_of, rows_labelled, to_numbers
from creditglm.names import Headers
from creditglm.study.data import ColumnRule
from creditglm.study.options import OnFail
from creditglm.study.schema import Study
from creditglm.tables.table import Table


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


def named_rules(table: Table, study: Study) -> Iterator[Rule]:
    headers = Headers(table.frame.columns)
    declared = [(one.type, one.kwargs, one.on_fail, "expectations") for one in study.expectations]
    for kind, kwargs, on_fail, place in [*declared, *_suite_entries(study)]:
        kwargs = {
            key: _with_headers(value, headers) if key.startswith("column") else value for key, value in kwargs.items()
        }
        expectation = _built(kind, kwargs, place)
        column = kwargs.get("column")
        if on_fail == "blank" and column is None:
            raise StudyError(f"{place}: {kind} has no single column to blank. Set on_fail to drop.")
        cure = f"Correct the data, or change the rule under {place}."
        yield Rule("study_rules", expectation, f"fail {kind}", cure, column, on_fail)


def _with_headers(value: Any, headers: Headers) -> Any:
    if isinstance(value, list):
        return [_with_headers(item, headers) for item in value]
    return headers.find(value) or value if isinstance(value, str) else value


def _built(kind: str, kwargs: dict[str, Any], place: str) -> Expectation:
    known = {name.replace("_", ""): name for name in list_registered_expectation_implementations()}
    name = known.get(kind.lower().replace("_", ""))
    if name is None:
        raise StudyError(f'{place}: there is no expectation "{kind}". {suggestion(kind, known.values())}')
    try:
        return get_expectation_impl(name)(**kwargs)
    except (ValueError, TypeError, GreatExpectationsError) as error:
        raise StudyError(f"{place}: the kwargs do not fit {name}: {' '.join(str(error).split())}") from None


def _suite_entries(study: Study) -> list[tuple[str, dict[str, Any], OnFail, str]]:
    """An expectation of less than critical severity warns."""
    if study.suite is None:
        return []
    content = study.suite_content() or b""
    try:
        entries = json.loads(content)["expectations"]
        return [
            (
                entry["type"],
                dict(entry["kwargs"]),
                "fail" if entry.get("severity", "critical") == "critical" else "warn",
                study.suite,
            )
            for entry in entries
        ]
    except (ValueError, KeyError, TypeError):
        raise StudyError(
            f"{study.suite} is not a Great Expectations suite. Save one with suite.to_json_dict()."
        ) from None
