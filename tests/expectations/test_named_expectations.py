"""A rule gives the verdict that Great Expectations itself gives on the file, as read_csv reads it."""

import json

import great_expectations as gx
import numpy as np
import pandas as pd
import pytest
from great_expectations.expectations.registry import get_expectation_impl
from great_expectations.expectations.row_conditions import Column

from creditglm.data.loading import load_data
from creditglm.expectations.validation import validate
from creditglm.study.loading import load_study
from support import book, cli, write_study

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated as of GX Core")
LOANS = book().assign(id=range(600), code=np.resize([1, 2, 3], 600), flag=np.resize([True, False], 600))
LOANS.loc[3, "home"] = None
PANDAS = {"condition_parser": "pandas"}
RULES = [
    ("table_columns_to_match_ordered_list", {"column_list": list(LOANS)}),
    ("table_column_count_to_equal", {"value": 9}),
    ("column_values_to_be_in_set", {"column": "default", "value_set": [0, 1]}),
    ("column_values_to_not_be_in_set", {"column": "code", "value_set": [3]}),
    ("column_values_to_not_be_in_set", {"column": "flag", "value_set": [True]}),
    ("column_distinct_values_to_equal_set", {"column": "grade", "value_set": list("ABCD")}),
    ("column_mean_to_be_between", {"column": "default", "max_value": 0.5}),
    ("column_values_to_be_increasing", {"column": "id"}),
    ("column_values_to_be_of_type", {"column": "age", "type_": "int64"}),
    ("column_values_to_match_regex", {"column": "age", "regex": r"^[2-9]\d$"}),
    ("column_pair_values_to_be_equal", {"column_A": "grade", "column_B": "home"}),
    ("column_values_to_be_between", {"column": "age", "max_value": 60, "row_condition": "default == 1", **PANDAS}),
    ("column_values_to_be_between", {"column": "age", "max_value": 60, "row_condition": "`home`.notna()", **PANDAS}),
    ("column_values_to_be_between", {"column": "age", "max_value": 60, "mostly": 0.5}),
]


def problems(folder, loans=LOANS, **keys):
    study = load_study(write_study(folder, loans, id="id", categorical=["code"], **keys))
    return [one.problem for one in validate(load_data(study), study).findings if one.check == "study_rules"]


@pytest.mark.parametrize(("kind", "kwargs"), RULES)
def test_verdict_and_count(tmp_path, kind, kwargs):
    found = problems(tmp_path, expectations=[{"type": f"expect_{kind}", "kwargs": kwargs}])
    batch = gx.get_context(mode="ephemeral").data_sources.pandas_default.read_csv(tmp_path / "loans.csv")
    expected = batch.validate(get_expectation_impl(f"expect_{kind}")(**kwargs))
    assert (not found) == expected.success
    assert expected.success or f": {expected.result['unexpected_count']} of 600 rows" in found[0]


def test_a_suite_with_parameters_dates_and_values_written_another_way(tmp_path):
    rules = [
        ("be_between", {"column": "age", "max_value": {"$PARAMETER": "oldest"}}),
        ("be_between", {"column": "made", "min_value": "2022-01-08"}),
        ("not_be_in_set", {"column": "code", "value_set": ["3"]}),
        ("not_be_in_set", {"column": "grade", "value_set": ["a"]}),
    ]
    entries = [{"type": f"expect_column_values_to_{kind}", "kwargs": kwargs} for kind, kwargs in rules]
    (tmp_path / "suite.json").write_text(json.dumps({"expectations": entries, "suite_parameters": {"oldest": 60}}))
    found = problems(tmp_path, LOANS.assign(made=pd.date_range("2022-01-01", periods=600)), suite="suite.json")
    counts = [(LOANS["age"] > 60).sum(), 7, 200, (LOANS["grade"] == "A").sum()]
    assert [int(problem.split(": ")[1].split()[0]) for problem in found] == counts


@pytest.mark.parametrize(
    "condition",
    [
        {"row_condition": 'code == "1" and default == 1', **PANDAS},
        {"row_condition": "code == 1 and default == '1'", **PANDAS},
        {"row_condition": ((Column("code") == "1") & (Column("default") == 1)).dict()},
    ],
)
def test_a_condition_may_quote_a_code(tmp_path, condition):
    rule = {"type": "expect_column_values_to_be_between", "kwargs": {"column": "age", "max_value": 0, **condition}}
    [found] = problems(tmp_path, expectations=[rule])
    assert f": {len(LOANS.query('code == 1 and default == 1'))} of 600" in found


def test_a_code_with_blanks_keeps_its_length(tmp_path):
    rules = [
        {"type": "expect_column_value_lengths_to_equal", "kwargs": {"column": "code", "value": 1}},
        {"type": "expect_column_values_to_be_between", "kwargs": {"column": "code", "min_value": 1}},
    ]
    assert problems(tmp_path, LOANS.assign(code=[None, *"123" * 199, "1", "2"]), expectations=rules) == []


def test_a_condition_calls_nothing(tmp_path):
    kwargs = {"column": "age", "row_condition": f"age.to_csv('{tmp_path}/ages.csv')", **PANDAS}
    study = write_study(tmp_path, expectations=[{"type": "expect_column_values_to_not_be_null", "kwargs": kwargs}])
    assert "cannot be used" in cli("check", study, code=1)
    assert not (tmp_path / "ages.csv").exists()


@pytest.mark.parametrize("style", ["%Y-%m-%d", "%d/%m/%Y"])
@pytest.mark.parametrize(
    ("kind", "kwargs"),
    [
        ("unique_value_count_to_be_between", {"min_value": 3, "max_value": 2030}),
        ("unique_value_count_to_be_between", {"min_value": 2000}),
        ("proportion_of_unique_values_to_be_between", {"min_value": 0, "max_value": 1}),
        ("values_to_match_strftime_format", {"strftime_format": "%Y-%m-%d"}),
        ("values_to_match_strftime_format", {"strftime_format": "%d/%m/%Y"}),
        ("values_to_match_regex", {"regex": "^2024"}),
        (
            "values_to_be_in_set",
            {"value_set": ["2024-01-31", "2024-02-29", "2024-03-31", "31/01/2024", "29/02/2024", "31/03/2024"]},
        ),
        ("values_to_be_in_set", {"value_set": ["2024-01-31", "31/01/2024"]}),
        ("values_to_not_be_in_set", {"value_set": ["2024-01-31", "31/01/2024"]}),
        ("values_to_be_unique", {}),
    ],
)
def test_a_rule_on_dates_gives_what_great_expectations_gives_on_the_file(tmp_path, style, kind, kwargs):
    made = pd.to_datetime(np.resize(["2024-01-31", "2024-02-29", "2024-03-31"], 600)).strftime(style)
    rule = {"type": f"expect_column_{kind}", "kwargs": {"column": "made", **kwargs}}
    study = write_study(tmp_path, book().assign(made=made), expectations=[rule], date="made")
    batch = gx.get_context(mode="ephemeral").data_sources.pandas_default.read_csv(tmp_path / "loans.csv")
    theirs = batch.validate(get_expectation_impl(rule["type"])(**rule["kwargs"]))
    said = cli("check", study, code=0 if theirs.success else 1)
    if count := theirs.result.get("unexpected_count"):
        assert f"{count} of 600 rows fail" in said
