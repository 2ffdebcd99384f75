import json
import re

import numpy as np
import pandas as pd
import pytest

from support import book, cli, write_study


def check(folder, loans, code=0, **keys):
    return cli("check", write_study(folder, loans, **keys), code=code)


def changed(rows=600, **cells):
    """The book with some cells replaced; data row n is on line n + 2."""
    loans = book(rows).astype(object)
    for column, values in cells.items():
        for row, value in values.items():
            loans.loc[row, column] = value
    return loans


def test_every_problem_is_reported_at_once_with_its_lines(tmp_path):
    loans = changed(age={1: 144, 5: 101}, rate={8: "pending", 9: "inf"}, default={20: 2}, grade={30: "X"})
    loans["loan_id"] = [1, *range(1, 600)]
    rules = {"age": {"max": 100}, "grade": {"allowed": list("ABCD")}}
    text = check(tmp_path, loans, code=1, expect=rules, id="loan_id", segments=["regoin"])
    for expected in (
        "The data has 6 problems.",
        'loans.csv, column "age": 2 of 600 rows are above 100 (lines 3, 7).\nCorrect them, or set expect.age.on_fail',
        '"rate": 2 of 600 rows are not a finite number (lines 10, 11)',
        '"default": 1 of 600 rows are neither "1" nor "0" (line 22)',
        '"grade": 1 of 600 rows are not one of A, B, C, D (line 32)',
        '"loan_id": 2 of 600 rows share their id with another row (lines 2, 3)',
        'there is no column "regoin"',
    ):
        assert expected in text


@pytest.mark.parametrize(
    ("loans", "message"),
    [
        (book()[:0], "0 rows can be used"),
        (book()[:12], "12 rows can be used"),
        (book().assign(age=None), '"age": it is blank in every row'),
        (book().assign(default=0), 'no row is "1"'),
        (book().assign(default=1), 'every row is "1"'),
        (book().assign(default=[1] * 7 + [0] * 593), '7 usable rows are "1", and at least 8'),
        (book().drop(columns="rate"), 'no column "rate"'),
        (book().rename(columns={"default": "defalt"}), 'Did you mean "defalt"'),
    ],
    ids=range(8),
)
def test_what_range_checks_would_let_through(tmp_path, loans, message):
    assert message in check(tmp_path, loans, code=1, expect={"age": {"min": 18}})


def test_rows_in_are_used_or_quarantined(tmp_path):
    loans = changed(2000, age=dict.fromkeys(range(500), 150), rate={0: 99, 700: 99, 701: -999})
    rules = {"age": {"max": 100, "on_fail": "drop"}, "rate": {"min": 0, "max": 30, "special": -999, "on_fail": "blank"}}
    text = check(tmp_path, loans, expect=rules)
    assert "2,000 rows read, 1,500 used, 500 quarantined" in text
    assert '"rate": 2 of 2,000 rows are above 30 (lines 2, 702). They count as blank.' in text
    quarantine = pd.read_csv(tmp_path / ".creditglm" / "book-quarantine.csv")
    assert quarantine["(line)"].tolist() == list(range(2, 502))
    assert set(zip(quarantine["(reason)"], quarantine["age"], strict=True)) == {("age: rows that are above 100", 150)}


def test_warnings_do_not_stop_the_data(tmp_path):
    loans = book().assign(flat=1, recovered=lambda frame: frame["default"] * frame["income"])
    loans.loc[3, "age"] = 9000
    text = check(tmp_path, pd.concat([loans, loans[:2]]), formulas={"all": "default ~ ."})
    for expected in (
        "2 of 602 rows repeat",
        '"flat": it has the same value',
        '"recovered": it almost',
        "outliers (line 5)",
    ):
        assert expected in text


def test_expectations_by_name_and_from_a_suite(tmp_path):
    suite = [
        {
            "type": "expect_column_mean_to_be_between",
            "kwargs": {"column": "rate", "max_value": 1},
            "severity": "warning",
        },
        {"type": "expect_column_values_to_match_regex", "kwargs": {"column": "Grade", "regex": "[A-D]"}},
    ]
    (tmp_path / "suite.json").write_text(json.dumps({"name": "loans", "expectations": suite}))
    named = [
        {"type": "ExpectColumnValuesToNotBeNull", "kwargs": {"column": "absent"}},
        {
            "type": "expect_column_pair_values_a_to_be_greater_than_b",
            "kwargs": {"column_A": "income", "column_B": "age"},
        },
    ]
    loans = changed(grade={4: "Q"}, income={6: 1}, home=dict.fromkeys(range(100)))
    text = check(tmp_path, loans, code=1, suite="suite.json", expectations=named, expect={"home": {"max_blank": 0.1}})
    for expected in (
        'Warning: loans.csv, column "rate": it fails expect_column_mean_to_be_between',
        "match_regex (line 6)",
        "greater_than_b (line 8)",
        "could not run (there is no such column)",
        "16.7% of the rows are blank",
    ):
        assert expected in text


def test_labels_are_mapped_and_young_loans_left_out(tmp_path):
    loans = book().assign(made=pd.date_range("2022-01-01", periods=600))
    loans["default"] = np.where(loans["default"], np.resize(["Charged Off", "Default"], 600), "Paid")
    loans.loc[:9, "default"] = "Current"
    target = {"column": "default", "event": ["charged off", "Default"], "exclude": "Current", "window": {"months": 3}}
    text = check(tmp_path, loans, target=target, date="made")
    assert "92 of 600 rows were under 3 months old on 2023-08-23" in text
    assert "498 used, 102 quarantined" in text


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"formula": {}}, 'unknown key "formula". Did you mean "formulas"?'),
        ({"split": {"test_sise": 0.2}}, 'Did you mean "test_size"?'),
        ({"data": "lons.csv"}, "There is no file"),
        ({"links": ["logistic"]}, "'logit'"),
        ({"cutoff": "profit"}, "needs economics"),
        ({"formulas": {"a": "age ~ rate"}}, "left side must be the target"),
        ({"format_version": 2}, "Upgrade creditglm"),
    ],
)
def test_a_wrong_study_gets_one_message(tmp_path, keys, message):
    assert message in check(tmp_path, book(), code=1, **keys)


def test_what_a_run_would_show_only_at_its_end(tmp_path):
    loans = book().rename(columns={"home": "gender", "income": "total_pymnt"})
    text = check(tmp_path, loans, formulas={"all": "default ~ ."}, gates={"signs": {"rat": "+", "gradeB": "+"}})
    for expected in ('"gender": it is named like a protected', '"total_pymnt": it is named like', 'names "rat"'):
        assert expected in text
    assert "gradeB" not in text
    assert "every formula uses a prohibited column: rate" in check(tmp_path, loans, code=1, prohibited=["rate"])


def test_one_of_several_files_without_rows_is_noticed(tmp_path):
    book().to_csv(tmp_path / "w1.csv", index=False)
    book()[:0].to_csv(tmp_path / "w2.csv", index=False)
    assert "there are no rows in w2.csv" in cli("check", write_study(tmp_path, data="w*.csv"))


def test_a_row_is_not_quoted_as_a_header_nor_a_slipped_cell_as_an_outcome(tmp_path):
    study = write_study(tmp_path, changed(default={3: "Secretname"}))
    assert "Secretname" not in cli("check", study, code=1)
    book().assign(home="Secretname").to_csv(tmp_path / "loans.csv", header=False, index=False)
    text = cli("check", study, code=1)
    assert ("Secretname" in text, "first row holds the names" in text) == (False, True)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"missing": "error", "expect": {"income": {"allowed": list(range(200_000, 200_003)), "max": 1e9}}},
        {
            "expectations": [
                {"type": "expect_column_mean_to_be_between", "kwargs": {"column": "income", "max_value": 1e6}}
            ]
        },
    ],
)
def test_a_word_among_numbers_is_reported_once(tmp_path, keys):
    loans = book().assign(income=lambda frame: frame.index % 3 + 200_000).astype({"income": object})
    loans.loc[7, "income"] = "pending"
    said = cli("check", write_study(tmp_path, loans, formulas={"a": "default ~ income"}, **keys), code=1)
    assert said.count('column "income"') == 1
    assert "1 of 600 rows are not a finite number (line 9)" in said


@pytest.mark.parametrize(
    ("right", "message"),
    [("ns(rate, 1000000)", "df must be a whole number"), ("bs(rate, 90):bs(income, 90)", "needs 8,101 columns")],
)
def test_check_refuses_a_formula_that_a_run_would(tmp_path, right, message):
    study = write_study(tmp_path, formulas={"fine": "default ~ rate", "wide": f"default ~ {right}"})
    assert re.match(f"formulas.wide: .*{message}", cli("check", study, code=1))


@pytest.mark.parametrize("form", ["[{}]", "{{<<: [{}]}}"])
def test_aliases_that_multiply_are_refused_at_once(tmp_path, form):
    lines = ["k0: &a0 {a: 1}", *(f"k{n}: &a{n} " + form.format(",".join([f"*a{n - 1}"] * 10)) for n in range(1, 12))]
    (tmp_path / "study.yaml").write_text("\n".join(lines))
    assert "once its aliases are written out" in cli("check", tmp_path / "study.yaml", code=1)
