"""The rules that every table must meet, row by row."""

import sys
from collections.abc import Iterator
from dataclasses import replace

import great_expectations.expectations as gxe
import numpy as np
import pandas as pd

from creditglm.arrays import Integers
from creditglm.data.labels import BLANK, in_level_order, rows_labelled
from creditglm.data.loans import BLANKS_CURE, without_blanks
from creditglm.data.maturity import too_young, youth_wording
from creditglm.data.roles import SMALLEST_GROUP, Roles
from creditglm.data.tables.table import Origin, Table
from creditglm.data.target import Outcome
from creditglm.errors import listing
from creditglm.expectations.rules import Rule, count_rule, mask_rule
from creditglm.features.scale import Scale
from creditglm.features.uses import always_capped
from creditglm.names import Headers
from creditglm.study.schema import Study

_MOST_LABELS_NAMED = 12  # a column with more is no target, and its values may be borrowers' own


def presence_rules(table: Table, needed: dict[str, str]) -> Iterator[Rule]:
    for column, key in needed.items():
        cause = f'there is no column "{column}", which the study names under {key}'
        cure = Headers(table.frame.columns).hint(column)
        yield Rule("columns", gxe.ExpectColumnToExist(column=column), cause, cure, names_rows=False)


def file_rules(origin: Origin, rows_by_file: Integers) -> Iterator[Rule]:
    if len(origin.files) > 1:
        empty = np.array(origin.files)[rows_by_file == 0]
        yield count_rule(
            "warnings", len(empty), f"there are no rows in {listing(empty)}", "Check the extract.", on_fail="warn"
        )
    if note := origin.encoding_note:
        cause, _, cure = note.partition(". ")
        assumed = len(origin.in_an_assumed_encoding)
        yield count_rule("warnings", assumed, cause[0].lower() + cause[1:], cure, on_fail="warn")


def scale_rules(
    table: Table, main: Table, largest: int, roles: Roles, rows_by_file: Integers
) -> Iterator[tuple[Rule, int, Integers]]:
    """Each of several files, and a test file, must be in the units of the largest training file.

    The tables may be glimpses. Each rule comes with the file that breaks it, and some of its rows.
    """
    file_of_row = table.origin.file_of_row[table.frame.index]
    in_files = pd.Series(file_of_row).groupby(file_of_row).indices
    for column in roles.predictors:
        if table.types[column].kind != "number" or column in roles.options.accept_scale:
            continue
        codes = [*roles.options.codes.get(column, ()), *(roles.rules[column].special if column in roles.rules else ())]
        usual, numbers = (one.frame[column].mask(one.frame[column].isin(codes)).to_numpy() for one in (main, table))
        scale = Scale.of(usual[main.origin.file_of_row[main.frame.index] == largest])
        for file, rows in in_files.items():
            if scale and (difference := scale.difference(numbers[rows])):
                cause = f"are {difference} than those of {main.origin.files[largest]}, as if in other units"
                cure = "Convert them; or if they are meant as they are, list the column under accept_scale."
                yield count_rule("values", rows_by_file[file], cause, cure, column), file, table.frame.index[rows]
                break


def exclusion_rules(table: Table, study: Study, roles: Roles, as_of: pd.Timestamp | None) -> Iterator[Rule]:
    """Rows that are no part of the sample. They go first, so that no other rule minds them."""
    if study.target.exclude:
        excluded = rows_labelled(table.frame[roles.target], study.target.exclude)
        yield mask_rule("target", excluded, "have an outcome that the study excludes", "", roles.target, "drop")
    if (window := study.target.window) and roles.date and as_of:
        young = too_young(table.frame[roles.date], window, as_of)
        yield mask_rule("target", young, youth_wording(window, as_of), "", roles.date, "drop")


def target_rules(table: Table, outcome: Outcome, rows_by_label: dict[str, int]) -> Iterator[Rule]:
    name, cure = outcome.column, f'Fill them in, or add "{BLANK}" to target.exclude.'
    yield Rule("target", gxe.ExpectColumnValuesToNotBeNull(column=name), "are blank", cure, name)
    if _outcomes_found(outcome, rows_by_label) == 2:
        cause = f"are neither {outcome.labels(True)} nor {outcome.labels(False)}"
        cure = "Correct them, or list each under target.event, target.non_event or target.exclude."
        unknown = outcome.unknown(table.frame[name])
        yield mask_rule("target", unknown, cause, f"Here {_values_in_words(rows_by_label)}. {cure}", name)


def outcome_rules(outcome: Outcome, rows_by_label: dict[str, int]) -> Iterator[Rule]:
    lacking = f"no row is {outcome.labels(True)}" if outcome.non_event else f"every row is {outcome.labels(True)}"
    cause = f"{lacking}; {_values_in_words(rows_by_label)}"
    cure = "A model needs both outcomes. Check target.event, and the extract."
    yield count_rule("target", _outcomes_found(outcome, rows_by_label), cause, cure, outcome.column, within=(2, 2))


def _outcomes_found(outcome: Outcome, rows_by_label: dict[str, int]) -> int:
    return int(outcome.events(pd.Series(list(rows_by_label), dtype="str")).any()) + bool(outcome.non_event)


def _values_in_words(rows_by_label: dict[str, int]) -> str:
    """A value that few rows have may have slipped in from another column."""
    labels = in_level_order(set(rows_by_label) - {BLANK})
    if len(labels) > _MOST_LABELS_NAMED:
        return f"it has {len(labels):,} values"
    shown = (f'"{label}"' if rows_by_label[label] >= SMALLEST_GROUP else "some in very few rows" for label in labels)
    return f"the values are {listing(dict.fromkeys(shown), _MOST_LABELS_NAMED)}"


def value_rules(table: Table, study: Study, roles: Roles) -> Iterator[Rule]:
    frame, largest = table.frame, sys.float_info.max
    may_be_infinite = set(always_capped(roles.variables)) - {*roles.essential, *roles.rules}
    for column in dict.fromkeys([*roles.predictors, *roles.essential, *roles.rules, *filter(None, [roles.incumbent])]):
        action = roles.rules[column].on_fail if column in roles.rules else "fail"
        action = "fail" if action == "warn" else action  # such a value cannot be fitted
        setting = f"set expect.{column}.on_fail to drop or blank"
        unread = frame.index.isin(table.strays[column].index) if column in table.strays else None
        ambiguity = table.ambiguities.get(column)
        if ambiguity and not (ambiguity.is_about_scale and column in roles.options.accept_scale):
            yield mask_rule("values", frame.index.isin(ambiguity.rows), ambiguity.cause, ambiguity.cure, column)
        if table.types[column].kind == "number":
            cause = "are not a finite number"
            cure = f"Correct them, add the word to read.blank, {setting}, or list the column under categorical."
            if column not in may_be_infinite:
                finite = gxe.ExpectColumnValuesToBeBetween(column=column, min_value=-largest, max_value=largest)
                yield Rule("values", finite, cause, cure, column, action, finds_unread_text=True)
            elif unread is not None:
                yield replace(mask_rule("values", unread, cause, cure, column, action), finds_unread_text=True)
        elif unread is not None:
            rule = mask_rule("values", unread, "are not a date", f"Correct them, or {setting}.", column, action)
            yield replace(rule, finds_unread_text=True)


def blank_rules(table: Table, study: Study, roles: Roles) -> Iterator[Rule]:
    """These run once other rules have blanked what they blank."""
    for column in roles.essential:
        drops = column in roles.rules and roles.rules[column].on_fail == "drop"
        cure = f"Every loan needs one. Fill them in, or set expect.{column}.on_fail to drop."
        present = gxe.ExpectColumnValuesToNotBeNull(column=column)
        yield Rule("values", present, "are blank", cure, column, "drop" if drops else "fail")
    for column in without_blanks(roles.predictors, roles.options):
        present = gxe.ExpectColumnValuesToNotBeNull(column=column)
        yield Rule("values", present, "are blank", BLANKS_CURE, column, "drop" if study.missing == "drop" else "fail")


def role_rules(study: Study, roles: Roles) -> Iterator[Rule]:
    if weights := roles.weights:
        positive = gxe.ExpectColumnValuesToBeBetween(column=weights, min_value=0)
        yield Rule("values", positive, "are negative", "Give each row a weight of zero or more.", weights)
        not_zero = gxe.ExpectColumnValuesToNotBeInSet(column=weights, value_set=[0])
        yield Rule("values", not_zero, "have no weight", "", weights, "drop")
    if roles.incumbent:
        present = gxe.ExpectColumnValuesToNotBeNull(column=roles.incumbent)
        cure = "They are left out of every comparison with the incumbent. Fill them in if it did score them."
        yield Rule("warnings", present, "have no incumbent score", cure, roles.incumbent, "warn")
    for share in (study.economics.lgd, study.economics.margin) if study.economics else ():
        if isinstance(share, str) and share in roles.money:
            is_share = gxe.ExpectColumnValuesToBeBetween(column=roles.money[share], min_value=-1, max_value=1.5)
            yield Rule("values", is_share, "are not a share of the exposure", "Write 45% as 0.45.", roles.money[share])


def unique_id_rule(column: str, repeats: int) -> Rule:
    cure = "Remove the repeats. If a borrower may have several rows, name the column under split.group, not id."
    return count_rule("unique_ids", repeats, "share their id with another row", cure, column)


def overlap_rule(key: str, main: str, rows: int) -> Rule:
    cure = "Test rows must be new to the model. Remove them from one of the two files."
    return count_rule("unique_ids", rows, f"are also in {main}", cure, key)
