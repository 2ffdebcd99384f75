"""Great Expectations' own rules, which a study names or brings in a suite file."""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from great_expectations.core.suite_parameters import build_suite_parameters
from great_expectations.exceptions import GreatExpectationsError
from great_expectations.expectations.expectation import (
    ColumnMapExpectation,
    ColumnPairMapExpectation,
    Expectation,
    MulticolumnMapExpectation,
)
from great_expectations.expectations.registry import get_expectation_impl, list_registered_expectation_implementations
from pandas.api.types import union_categoricals

from creditglm.data.labels import holds_dates, holds_numbers, label_of, match_levels, numbers_of
from creditglm.data.tables.parted import PartedTable
from creditglm.errors import StudyError, suggestion
from creditglm.expectations.dates import on_dates
from creditglm.expectations.rules import Rule
from creditglm.names import Headers, squeezed
from creditglm.study.data import Expectation as Entry
from creditglm.study.schema import Study

_PLAIN_NUMBER = r"-?(0|[1-9]\d{0,14})(\.\d+)?"
_TRUTHS = {"TRUE": True, "FALSE": False}
_IN_CONDITIONS = {"between", "isin", "isna", "isnull", "notna", "notnull", "dt", "day", "month", "year"}
_IN_CONDITIONS |= {"str", "contains", "endswith", "len", "lower", "match", "startswith", "upper"}
_NEEDS_EVERY_ROW = re.compile("unique|increasing|decreasing|zscore|type")  # though it names the rows at fault


class NamedRule(NamedTuple):
    entry: Entry
    written_in: str
    place: int

    @property
    def goes_row_by_row(self) -> bool:
        """Then each part of a table can be judged by itself."""
        kind = _implementation(self.entry.type, self.written_in)
        is_a_map = issubclass(kind, (ColumnMapExpectation, ColumnPairMapExpectation, MulticolumnMapExpectation))
        # A condition could mean one thing where all of a part's labels are numbers, and another elsewhere.
        is_plain = self.entry.kwargs.get("mostly", 1) == 1 and not self.entry.kwargs.get("row_condition")
        return is_a_map and is_plain and not _NEEDS_EVERY_ROW.search(squeezed(self.entry.type))

    def may_use(self, column: str) -> bool:
        naming = [value for key, value in self.entry.kwargs.items() if key.startswith(("column", "row_condition"))]
        return squeezed(column) in squeezed(str(naming)) and "tablecolumn" not in squeezed(self.entry.type)


def named_in(study: Study) -> list[NamedRule]:
    entries = [*((entry, "expectations") for entry in study.expectations), *_suite_entries(study)]
    return [NamedRule(*entry, place) for place, entry in enumerate(entries, start=1)]


def named_rules(
    frame: pd.DataFrame, written_dates: Mapping[str, pd.Categorical], named: Sequence[NamedRule]
) -> Iterator[tuple[list[Rule], pd.DataFrame]]:
    """Groups of rules, each with the table as they expect to see it. `written_dates` go by the frame's index."""
    groups: dict[frozenset[str], list[NamedRule]] = defaultdict(list)
    for rule in named:
        groups[frozenset(_taken_as_text(rule.entry, frame))].append(rule)
    used = [name for name in frame if any(rule.may_use(name) for rule in named)]
    plain = frame.assign(**{name: _as_pandas_reads(frame[name]) for name in used})
    for texts, rules in groups.items():
        seen = plain.assign(**{name: frame[name].astype("str") for name in texts})
        yield [replace(_rule(*rule[:2], seen, written_dates), place=rule.place) for rule in rules], seen


def whole_frame(
    pieces: list[pd.DataFrame], written_dates: dict[str, list[pd.Categorical]], table: PartedTable
) -> tuple[pd.DataFrame, dict[str, pd.Categorical]]:
    """Some columns of all parts. The table's other columns are there by name, and take no room."""
    frame = pd.concat(pieces)
    nothing = pd.arrays.SparseArray(np.broadcast_to(np.nan, len(frame)))
    columns = {name: frame.get(name, nothing) for name in table.first.frame}
    dates = {name: union_categoricals(some) for name, some in written_dates.items() if len(some) == len(pieces)}
    return pd.DataFrame(columns, frame.index, copy=False), dates


def _taken_as_text(entry: Entry, frame: pd.DataFrame) -> Iterator[str]:
    """The columns of labels that a rule measures as text, or compares with a value in quotes."""
    labelled = [name for name, column in frame.items() if not (holds_numbers(column) or holds_dates(column))]
    if re.search("regex|length", entry.type, re.IGNORECASE):
        yield from filter(None, [Headers(labelled).find(str(entry.kwargs.get("column")))])
    for clause in _clauses(entry.kwargs.get("row_condition")):
        if re.search(r"""["'](-?[\d.]+|TRUE|FALSE)["']|\.str\b""", clause):
            yield from (name for name in labelled if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", clause))


def _clauses(condition: object) -> list[str]:
    if isinstance(condition, dict) and isinstance(parts := condition.get("conditions"), list):
        return [clause for part in parts for clause in _clauses(part)]
    return re.split(r"\band\b|\bor\b|[&|]", str(condition))


def _as_pandas_reads(column: pd.Series) -> pd.Series:
    """Suites are written against read_csv's types, where a 0/1 target, a code and an id are all integers."""
    if holds_dates(column):
        return column
    if not holds_numbers(column):
        column = column.astype("str")
        labels = column.dropna().drop_duplicates()
        if len(labels) and labels.isin(_TRUTHS).all():
            return column.map(_TRUTHS)
        if not labels.str.fullmatch(_PLAIN_NUMBER).all():
            return column
        column = column.astype(np.float64)
    return column.astype(np.int64) if ((column % 1 == 0) & (column.abs() < 2**53)).all() else column


def _rule(entry: Entry, place: str, frame: pd.DataFrame, written_dates: Mapping[str, pd.Categorical]) -> Rule:
    headers = Headers(frame.columns)
    kwargs = {
        key: _with_headers(value, headers) if key.startswith("column") else value for key, value in entry.kwargs.items()
    }
    column, derived = kwargs.get("column"), {}
    if entry.on_fail == "blank" and column is None:
        raise StudyError(f"{place}: {entry.type} has no single column to blank. Set on_fail to drop.")
    if isinstance(column, str) and column in frame and holds_dates(frame[column]):
        kwargs, text = on_dates(entry.type, kwargs, frame[column], written_dates.get(column))
        if text is not None:  # under another name, since a row_condition may still need the dates
            kwargs["column"] = f"({column}: as written)"
            derived[kwargs["column"]] = text
    elif isinstance(column, str) and column in frame:
        kwargs |= _in_the_columns_terms(kwargs, frame[column])
    _refuse_code(kwargs.get("row_condition"), place)
    cure = f"Correct the data, or change the rule under {place}."
    expectation, rows_fail, it_fails = _built(entry.type, kwargs, place), f"fail {entry.type}", f"it fails {entry.type}"
    return Rule(
        "study_rules", expectation, rows_fail, cure, column, entry.on_fail, cause_alone=it_fails, columns=derived
    )


def _with_headers(value: Any, headers: Headers) -> Any:
    if isinstance(value, list):
        return [_with_headers(item, headers) for item in value]
    return headers.find(value) or value if isinstance(value, str) else value


def _in_the_columns_terms(kwargs: dict[str, Any], column: pd.Series) -> Iterator[tuple[str, Any]]:
    """A value that is only written another way would match nothing, and a rule against it would always pass."""
    if isinstance(values := kwargs.get("value_set"), list):
        labels = list(map(label_of, values))
        if holds_numbers(column):
            found = [float(number) if np.isfinite(number) else None for number in numbers_of(labels)]
        else:
            present = {label_of(value): value for value in column.dropna().unique().tolist()}
            found = [present.get(level or "") for level in match_levels(labels, present)]
        yield "value_set", [given if match is None else match for given, match in zip(values, found, strict=True)]


def _refuse_code(condition: object, place: str) -> None:
    """pandas evaluates a condition that is text, and would call any method that it names."""
    text = condition.get("pass_through_filter") if isinstance(condition, dict) else condition
    if not isinstance(text, str):
        return
    try:
        nodes = ast.walk(ast.parse(re.sub(r"`[^`'\"\n]*`", "column", text).strip(), mode="eval"))
        if {node.attr.lower() for node in nodes if isinstance(node, ast.Attribute)} <= _IN_CONDITIONS:
            return
    except SyntaxError, ValueError, RecursionError:
        pass
    raise StudyError(
        f"{place}: the row_condition {text!r} cannot be used. Write one from columns, comparisons, "
        f"and these: {', '.join(sorted(_IN_CONDITIONS))}."
    )


def _implementation(kind: str, place: str) -> type[Expectation]:
    known = {name.replace("_", ""): name for name in list_registered_expectation_implementations()}
    if (name := known.get(kind.lower().replace("_", ""))) is None:
        raise StudyError(f'{place}: there is no expectation "{kind}". {suggestion(kind, known.values())}')
    return get_expectation_impl(name)


def _built(kind: str, kwargs: dict[str, Any], place: str) -> Expectation:
    implementation = _implementation(kind, place)
    try:
        return implementation(**kwargs)
    except (ValueError, TypeError, GreatExpectationsError) as error:
        cause = " ".join(str(error).split())
        raise StudyError(f"{place}: the kwargs do not fit {implementation.expectation_type}: {cause}") from None


def _suite_entries(study: Study) -> Iterator[tuple[Entry, str]]:
    """An expectation of less than critical severity warns."""
    if study.suite is None:
        return
    content = study.suite_content() or b""
    try:
        suite = json.loads(content)
        for one in suite["expectations"]:
            kwargs, _ = build_suite_parameters(dict(one["kwargs"]), suite.get("suite_parameters") or {})
            is_critical = one.get("severity", "critical") == "critical"
            yield Entry(type=one["type"], kwargs=kwargs, on_fail="fail" if is_critical else "warn"), study.suite
    except GreatExpectationsError as error:
        raise StudyError(f"{study.suite}: {error} Give it under suite_parameters.") from None
    except ValueError, KeyError, TypeError:
        raise StudyError(
            f"{study.suite} is not a Great Expectations suite. Save one with suite.to_json_dict()."
        ) from None
