"""The rules that every table must meet, row by row."""

import sys
from collections.abc import Iterator
from dataclasses import replace

import great_expectations.expectations as gxe
import numpy as np
import pandas as pd

from creditglm.data.labels import BLANK, rows_labelled, to_factor
from creditglm.data.loans import BLANKS_CURE, without_blanks
from creditglm.data.maturity import too_young, youth_wording
from creditglm.data.roles import SMALLEST_GROUP, Roles
from creditglm.data.tables.table import Table
from creditglm.data.target import Outcome
from creditglm.errors import listing
from creditglm.expectations.rules import Rule, mask_rule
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


def file_rules(table: Table) -> tuple[list[Rule], pd.DataFrame]:
    """On a table that has a row for each of several files."""
    files = table.origin.files
    rows = pd.Series(np.bincount(table.origin.file_of_row, minlength=len(files)), files)
    cause = f"there are no rows in {listing(rows.index[rows == 0])}"
    filled = gxe.ExpectColumnValuesToBeBetween(column="rows", min_value=1)
    rule = Rule("warnings", filled, cause, "Check the extract.", on_fail="warn", names_rows=False)
    rules = [rule] if len(files) > 1 else []
    if note := table.origin.encoding_note:
        is_unicode = gxe.ExpectColumnValuesToNotBeInSet(column="assumed", value_set=[True])
        cause, _, cure = note.partition(". ")
        rules.append(Rule("warnings", is_unicode, cause[0].lower() + cause[1:], cure, on_fail="warn", names_rows=False))
    return rules, pd.DataFrame({"rows": rows, "assumed": rows.index.isin(table.origin.in_an_assumed_encoding)})


def scale_rules(table: Table, main: Table, roles: Roles) -> Iterator[Rule]:
    """Each of several files, and a test file, must be in the units of the largest training file."""
    if table is main and len(table.origin.files) == 1:
        return
    file_of_row = table.origin.file_of_row[table.frame.index]
    largest = np.bincount(main.origin.file_of_row, minlength=1).argmax()
    in_files = pd.Series(file_of_row).groupby(file_of_row).indices
    for column in roles.predictors:
        if table.types[column].kind != "number" or column in roles.options.accept_scale:
            continue
        codes = [*roles.options.codes.get(column, ()), *(roles.rules[column].special if column in roles.rules else ())]
        usual, numbers = (one.frame[column].mask(one.frame[column].isin(codes)).to_numpy() for one in (main, table))
        scale = Scale.of(usual[main.origin.file_of_row[main.frame.index] == largest])
        for file, rows in in_files.items() if scale else ():
            if scale and (difference := scale.difference(numbers[rows])):
                cause = f"are {difference} than those of {main.origin.files[largest]}, as if in other units"
                cure = "Convert them; or if they are meant as they are, list the column under accept_scale."
                yield mask_rule("values", file_of_row == file, cause, cure, column)
                break


def exclusion_rules(table: Table, study: Study, roles: Roles, as_of: pd.Timestamp | None) -> Iterator[Rule]:
    """Rows that are no part of the sample. They go first, so that no other rule minds them."""
    if study.target.exclude:
        excluded = rows_labelled(table.frame[roles.target], study.target.exclude)
        yield mask_rule("target", excluded, "have an outcome that the study excludes", "", roles.target, "drop")
    if (window := study.target.window) and roles.date and as_of:
        young = too_young(table.frame[roles.date], window, as_of)
        yield mask_rule("target", young, youth_wording(window, as_of), "", roles.date, "drop")


def target_rules(table: Table, outcome: Outcome) -> Iterator[Rule]:
    name, found = outcome.column, to_factor(table.frame[outcome.column])
    cure = f'Fill them in, or add "{BLANK}" to target.exclude.'
    yield Rule("target", gxe.ExpectColumnValuesToNotBeNull(column=name), "are blank", cure, name)

    labels = [level for level in found.levels if level != BLANK]
    # A value that few rows have may have slipped in from another column.
    counts = dict(zip(found.levels, found.counts(), strict=True))
    shown = listing(
        dict.fromkeys(f'"{label}"' if counts[label] >= SMALLEST_GROUP else "some in very few rows" for label in labels),
        _MOST_LABELS_NAMED,
    )
    values = f"the values are {shown}" if len(labels) <= _MOST_LABELS_NAMED else f"it has {len(labels):,} values"
    if not outcome.events(table.frame[name]).any() or not outcome.non_event:
        lacking = f"no row is {outcome.labels(True)}" if outcome.non_event else f"every row is {outcome.labels(True)}"
        cure = "A model needs both outcomes. Check target.event, and the extract."
        both = gxe.ExpectColumnDistinctValuesToContainSet(column="(is event)", value_set=[True, False])
        is_event = outcome.events(table.frame[name]) | (not outcome.non_event)
        yield Rule(
            "target", both, f"{lacking}; {values}", cure, name, names_rows=False, columns={"(is event)": is_event}
        )
        return
    cause = f"are neither {outcome.labels(True)} nor {outcome.labels(False)}"
    cure = f"Here {values}. Correct them, or list each under target.event, target.non_event or target.exclude."
    yield mask_rule("target", outcome.unknown(table.frame[name]), cause, cure, name)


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


def role_rules(table: Table, study: Study, roles: Roles) -> Iterator[Rule]:
    if roles.id:
        cure = "Remove the repeats. If a borrower may have several rows, name the column under split.group, not id."
        yield Rule(
            "unique_ids",
            gxe.ExpectColumnValuesToBeUnique(column=roles.id),
            "share their id with another row",
            cure,
            roles.id,
        )
    if weights := roles.weights:
        positive = gxe.ExpectColumnValuesToBeBetween(column=weights, min_value=0)
        yield Rule("values", positive, "are negative", "Give each row a weight of zero or more.", weights)
        yield Rule(
            "values",
            gxe.ExpectColumnValuesToNotBeInSet(column=weights, value_set=[0]),
            "have no weight",
            "",
            weights,
            "drop",
        )
    if roles.incumbent:
        present = gxe.ExpectColumnValuesToNotBeNull(column=roles.incumbent)
        cure = "They are left out of every comparison with the incumbent. Fill them in if it did score them."
        yield Rule("warnings", present, "have no incumbent score", cure, roles.incumbent, "warn")
    for share in (study.economics.lgd, study.economics.margin) if study.economics else ():
        if isinstance(share, str) and share in roles.money:
            is_share = gxe.ExpectColumnValuesToBeBetween(column=roles.money[share], min_value=-1, max_value=1.5)
            yield Rule("values", is_share, "are not a share of the exposure", "Write 45% as 0.45.", roles.money[share])


def overlap_rule(test: Table, main: Table, key: str) -> Rule:
    seen = test.frame[key].isin(main.frame[key].dropna()).to_numpy()
    cure = "Test rows must be new to the model. Remove them from one of the two files."
    return mask_rule("unique_ids", seen, f"are also in {main.origin.name}", cure, key)
