"""A table in parts is read and validated as it would be whole; and what goes wrong on the way is no silent fit."""

import errno
import os
import sqlite3
import subprocess
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from creditglm import parts
from creditglm.data.loading import load_data
from creditglm.data.tables import agreement, parted, text_reader
from creditglm.expectations.validation import validate
from creditglm.parts import Parts, Task
from creditglm.study.loading import load_study
from creditglm.training.stages import Stages
from creditglm.workers import Threads
from support import book, cli, write_study

ROWS = 2000
PLACE = np.arange(ROWS)


def expecting(kind, on_fail="fail", **kwargs):
    return {"expectations": [{"type": f"expect_{kind}", "kwargs": kwargs, "on_fail": on_fail}]}


def day_first(loans):
    return (pd.Timestamp("2023-03-01") + pd.to_timedelta(PLACE // 100, unit="D")).strftime("%d/%m/%Y")


# What is changed in the book, the study's keys, and words that a finding must have.
CASES = {
    "ids far apart": ({"key": np.where(PLACE == 1900, 5, PLACE)}, {"id": "key"}, "2 of 2,000 rows share their id"),
    "a third outcome": ({"default": lambda t: t.default.mask(PLACE > 1990, 2)}, {}, "9 of 2,000 rows are neither"),
    "a late word": ({"rate": lambda t: t.rate.astype(str).mask(PLACE == 1500, "high")}, {}, "(line 1502)"),
    "late labels": ({"grade": lambda t: t.grade.mask(PLACE < 900, (PLACE % 3).astype(str))}, {}, ""),
    "yes and no, until late": (
        {"home": np.where(PLACE < 1500, np.where(PLACE % 3, "y", "yes"), np.where(PLACE % 3, "maybe", "yes"))},
        {},
        "",
    ),
    "a spelling that wins overall": (
        {"home": np.where((PLACE % 9 < 5) & (PLACE < 1400), "OWN", "own")},
        {"formulas": {"a": "default ~ rate"}},
        "",
    ),
    "a condition on late labels": (
        {"kind": np.where(PLACE < 1900, (PLACE % 3).astype(str), "x"), "n": PLACE},
        {"categorical": ["kind"]}
        | expecting(
            "column_values_to_be_between",
            "drop",
            column="n",
            max_value=99,
            row_condition="kind == 1",
            condition_parser="pandas",
        ),
        "",
    ),
    "late numbers": ({"age": lambda t: t.age.mask(PLACE < 900)}, {"expect": {"age": {"max_blank": 0.4}}}, "45.0%"),
    "enough numbers": ({"age": lambda t: t.age.mask(PLACE < 700)}, {"expect": {"age": {"max_blank": 0.4}}}, ""),
    "days that tell late": ({"made": day_first}, {"date": "made"}, ""),
    "young loans": (
        {"made": pd.Timestamp("2020-01-01") + pd.to_timedelta(PLACE, unit="D")},
        {"date": "made", "target": {"column": "default", "event": 1, "window": {"months": 24}}},
        "were under 24 months old",
    ),
    "dropped": ({}, {"expect": {"age": {"max": 60, "on_fail": "drop"}}}, "are above 60"),
    "blanked": ({}, {"expect": {"age": {"max": 60, "on_fail": "blank", "special": [69]}}}, "count as blank"),
    "nearly constant": ({"age": np.where(PLACE == 1999, 1, 0)}, {}, ""),
    "constant": ({"age": 7}, {}, "has the same value in every row"),
    "outliers": ({"rate": lambda t: t.rate.mask(PLACE % 700 == 0, 900)}, {}, "3 of 2,000 rows are extreme outliers"),
    "a mean": ({"n": PLACE}, expecting("column_mean_to_be_between", column="n", min_value=990, max_value=1010), ""),
    "a row count": ({}, expecting("table_row_count_to_be_between", max_value=1999), "it fails"),
    "a column count": ({}, expecting("table_column_count_to_equal", value=6), ""),
    "mostly": (
        {"n": PLACE},
        expecting("column_values_to_be_between", "drop", column="n", max_value=1899, mostly=0.9),
        "",
    ),
    "not mostly": (
        {"n": PLACE},
        expecting("column_values_to_be_between", "drop", column="n", max_value=899, mostly=0.9),
        "1,100 of 2,000 rows fail",
    ),
    "unique": ({"n": PLACE % 1999}, expecting("column_values_to_be_unique", column="n"), "(lines 2, 2001)"),
    "by row": ({}, expecting("column_values_to_be_in_set", "drop", column="home", value_set=["own", "rent"]), "fail"),
}


def verdict(study):
    loaded = load_study(study)
    validation = validate(raw := load_data(loaded), loaded)
    left_out = [frame for some in validation.quarantine for frame in some.values("") if len(frame)]
    rows = [] if validation.failures else [part.loans.frame for part in validation.passed_data().parts.values("")]
    as_text = (pd.concat(frames).to_csv(index=False) if frames else None for frames in (left_out, rows))
    return len(raw.main.parts.rows), [sorted(map(str, validation.findings)), raw.fingerprint, *as_text]


@pytest.mark.parametrize("case", CASES)
def test_findings_and_rows_are_those_of_the_whole_table(tmp_path, in_parts, case):
    changes, keys, words = CASES[case]
    study = write_study(tmp_path, book(ROWS).assign(**changes), **keys)
    _, whole = verdict(study)
    assert words in "".join(whole[0]) if words else not whole[0]
    in_parts(450)
    assert verdict(study) == (5, whole)


def test_a_borrower_has_one_spelling_though_only_some_parts_have_very_many(tmp_path, in_parts, monkeypatch):
    for module in (agreement, text_reader):
        monkeypatch.setattr(module, "MOST_LABELS", 300)
    borrowers = np.where(PLACE < 1000, PLACE, PLACE % 50).astype(str).astype(object) + ".0"
    study = write_study(tmp_path, book(ROWS).assign(borrower=borrowers), categorical=["borrower"])
    in_parts(500)
    table = load_data(load_study(study)).main
    assert pd.concat(part.frame["borrower"] for part in table.parts.values("")).tolist() == borrowers.tolist()


def test_a_glimpse_misses_no_month_of_a_table_by_account_and_month(tmp_path, in_parts, monkeypatch):
    study = write_study(tmp_path, book(6000).assign(month=np.arange(6000) % 12))
    in_parts(2000)
    monkeypatch.setattr(parted, "_GLIMPSE_ROWS", 500)
    table = load_data(load_study(study)).main
    months = pd.concat(part.frame["month"] for part in table.parts.each(table.glimpsing(), ""))
    assert (months.nunique(), len(months)) == (12, pytest.approx(500, rel=0.2))


def test_a_small_test_file_weighs_no_more_than_its_rows_beside_a_sample(tmp_path, in_parts):
    book(90, seed=1).to_csv(tmp_path / "test.csv", index=False)
    study = write_study(tmp_path, book(9000), split={"test_data": "test.csv"})
    in_parts(2000, sample=2000)
    weights = Stages(load_study(study)).all_loans.weights
    assert weights[-90:].sum() / weights.sum() == pytest.approx(90 / 9090, rel=0.1)


def test_files_are_held_against_each_other(tmp_path, in_parts):
    loans = book(ROWS).assign(key=PLACE)
    loans[:1500].to_csv(tmp_path / "a.csv", index=False)
    pd.concat([loans[1500:], loans[:3]]).eval("rate = rate / 100").to_csv(tmp_path / "b.csv", index=False)
    loans[:0].to_csv(tmp_path / "c.csv", index=False)
    pd.concat([book(400, seed=1).assign(key=PLACE[:400] + 5000), loans[7:9]]).to_csv(tmp_path / "t.txt", index=False)
    study = write_study(tmp_path, data="*.csv", id="key", split={"test_data": "t.txt"})
    _, whole = verdict(study)
    for words in ("503 of 2,003 rows are about 100 times", "6 of 2,003 rows share", "2 of 402 rows are also", "c.csv"):
        assert words in "".join(whole[0])
    in_parts(300)
    assert verdict(study)[1] == whole


def test_repeats_a_query_and_partitions(tmp_path, in_parts, monkeypatch):
    loans = pd.concat([book(ROWS), book(ROWS)[40:44]], ignore_index=True)
    loans.to_sql("loans", sqlite3.connect(tmp_path / "loans.db"), index=False)
    loans.to_parquet(tmp_path / "folder", partition_cols=["grade"], index=False)
    monkeypatch.setenv("LOANS", f"sqlite:///{tmp_path}/loans.db")
    studies = [
        write_study(tmp_path / "query", data={"query": "select * from loans", "url_env": "LOANS"}),
        write_study(tmp_path / "parquet", data="../folder"),
    ]
    whole = [verdict(study)[1] for study in studies]
    assert all("4 of 2,004 rows repeat an earlier row" in found[0][0] for found in whole)
    in_parts(300)
    assert [verdict(study)[1] for study in studies] == whole


def test_a_large_file_is_drafted_from_a_sample(tmp_path, in_parts, monkeypatch):
    book(9000).assign(loan_id=np.arange(9000)).to_csv(tmp_path / "loans.csv", index=False)
    in_parts(2000)
    monkeypatch.setattr(parted, "_GLIMPSE_ROWS", 3000)
    text = cli("init", tmp_path / "loans.csv", "--target", "default", "--event", 1, "-o", tmp_path / "study.yaml")
    assert "id: loan_id" in text
    assert "9,000 rows read" in cli("check", tmp_path / "study.yaml")


def test_a_file_that_changes_while_it_is_read_is_refused(tmp_path, in_parts):
    book(ROWS).to_parquet(path := tmp_path / "loans.parquet", row_group_size=500)
    study, read = write_study(tmp_path, data="loans.parquet"), parted._read_ranges
    in_parts(500)

    def meanwhile_replaced(reader, heading, ranges):
        if ranges[0][1].start == 1000:
            book(ROWS, seed=1).to_parquet(path.with_suffix(".new"), row_group_size=500)
            path.with_suffix(".new").replace(path)
        return read(reader, heading, ranges)

    with mock.patch.object(parted, "_read_ranges", meanwhile_replaced):
        assert "loans.parquet changed while this run was reading it" in cli("run", study, code=1)


def test_a_full_disk_is_named_and_leaves_nothing(tmp_path, in_parts):
    study = write_study(tmp_path, book(ROWS))
    in_parts(500)
    with mock.patch("creditglm.workers._OnDisk", side_effect=OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))):
        assert "No space left on device. They need about" in cli("run", study, code=1)
    assert not list(tmp_path.rglob(".creditglm-draft-*"))


def test_parts_on_disk_are_private_and_go_with_the_next_run_after_a_kill(tmp_path):
    study = write_study(tmp_path, book(ROWS))
    script = f"""
import os
from creditglm.data.loading import load_data
from creditglm.data.tables import parted
from creditglm.study.loading import load_study
parted.MOST_ROWS_OF_ONE_PART = parted.PART_ROWS = 500
raw = load_data(load_study({str(study)!r}))
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    [folder] = (tmp_path / ".creditglm").glob(".creditglm-draft-*-parts")
    assert (len(list(folder.iterdir())), folder.stat().st_mode & 0o777) == (4, 0o700)
    assert len(Stages(load_study(study)).raw.main) == ROWS
    assert not folder.exists()


def test_a_long_pass_tells_the_rows_done_and_the_time_left(caplog):
    hundreds = Parts([Task(int)] * 4, [100] * 4, Threads())
    with mock.patch.object(parts, "time") as clock, mock.patch.object(parts, "_last_report", 0.0):
        clock.monotonic.side_effect = range(1, 100, 4)
        with caplog.at_level("INFO", "creditglm"):
            list(hundreds.values("Fitting"))
    assert caplog.messages == ["Fitting: 200 of 400 rows, 8 s left in this pass"]
