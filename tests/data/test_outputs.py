"""Every input row, column and key is in the output unchanged, and no command overwrites what it depends on."""

import datetime
import sqlite3
import subprocess
import sys
import uuid
from decimal import Decimal

import duckdb
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from creditglm.data.tables import delimited
from creditglm.data.tables.writing import write_table
from creditglm.files import written_whole
from support import cli, edit, lender, scored

ENDINGS = ["csv", "parquet", "xlsx"]
APPLICANTS = lender(3, seed=2).drop(columns="default")


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("name", ["new.csv", "new.parquet", "new.xlsx"])
def test_a_key_in_an_unnamed_index_is_kept(lending, name, ending):
    keyed = APPLICANTS.set_index("loan_id").rename_axis(None)
    {"csv": keyed.to_csv, "parquet": keyed.to_parquet, "xlsx": keyed.to_excel}[name[4:]](lending.with_name(name))
    written = scored(lending, name, ending=ending)
    assert APPLICANTS["loan_id"].tolist() in [written[column].tolist() for column in written]


def test_a_key_that_pandas_stores_as_a_range_is_kept(lending):
    APPLICANTS.set_axis(pd.RangeIndex(1000, 1003, name="account")).to_parquet(lending.with_name("new.parquet"))
    assert scored(lending, "new.parquet")["account"].tolist() == ["1000", "1001", "1002"]


@pytest.mark.parametrize(
    ("last", "rows"),
    [
        ("Sum,21000,2,40,0,01,car,", 2),
        ("Total,,2,40,0,01,car,", 2),
        ("Total,21000,2,40,0,01,,", 1),
        ("Total,42000,,,,,,", 1),
    ],
)
def test_a_last_row_is_a_total_only_if_it_is_no_loan(lending, last, rows):
    text = f"branch,income,years,dti,flag,region,purpose,phone\nNorth,21000,2,40,0,01,car,\n{last}\n"
    lending.with_name("new.csv").write_text(text)
    assert len(scored(lending, "new.csv")) == rows


@pytest.mark.parametrize("last", ["Total,42000,4,80,0,2", "Total,42000,4,80,0,"])
def test_a_total_under_numbered_loans_is_left_out_however_full_it_is(lending, last):
    text = f"number,income,years,dti,flag,region\n1,21000,2,40,0,01\n2,21000,2,40,0,01\n{last}\n"
    lending.with_name("new.csv").write_text(text)
    assert len(scored(lending, "new.csv")) == 2


@pytest.mark.parametrize("ending", ["parquet", "xlsx"])
@pytest.mark.parametrize("word", ["21k", "unknown", "$21,000", "0021000"])
def test_what_is_no_plain_number_in_a_models_column_is_kept(lending, monkeypatch, ending, word):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 300)
    applicants = lender(40, seed=3).astype({"income": object})
    applicants.loc[39, "income"] = word
    applicants.to_csv(lending.with_name("new.csv"), index=False)
    written = scored(lending, "new.csv", ending=ending)
    assert written["income"][39] == word
    assert written["income"][:39].astype(float).tolist() == applicants["income"][:39].tolist()
    assert written["dti"].tolist() == applicants["dti"].tolist()  # as numbers


AWKWARD = {
    "long": ([202401150000000001, 202401150000000002, 5], "202401150000000001"),
    "long_float": ([2024011500000002.0, 1.0, 2.0], "2024011500000002"),
    "exact": ([Decimal("12345678901234567.89"), None, Decimal(1)], "12345678901234567.89"),
    "tags": ([["a", "é"], [], None], '["a", "é"]'),
    "nested": ([{"a": 1}, None, {"a": 2}], '{"a": 1}'),
    "raw": ([b"\xff\x00", b"", None], "ff00"),
    "wait": ([datetime.timedelta(days=2), None, None], "2 days, 0:00:00"),
    "zoned": (
        pa.array([datetime.datetime(2024, 1, 31, 12)] * 3, pa.timestamp("ms", "UTC")),
        "2024-01-31 12:00:00.000Z",
    ),
    "born": ([datetime.date(1890, 5, 1), None, None], "1890-05-01"),
    "uuid": (pa.array([uuid.UUID(int=7).bytes] * 3, pa.uuid()), str(uuid.UUID(int=7))),
    "markup": (["<r><t>x</t></r>", "b", "c"], "<r><t>x</t></r>"),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_type_of_column_passes_through(lending, ending):
    table = pa.Table.from_pandas(APPLICANTS)
    for name, (values, _) in AWKWARD.items():
        table = table.append_column(name, pa.array(values))
    pq.write_table(table, lending.with_name("new.parquet"))
    written = scored(lending, "new.parquet", ending=ending)
    assert written["status"].tolist() == ["ok"] * 3
    if ending == "parquet":
        stored, given = (
            pq.read_table(lending.with_name(name), columns=list(AWKWARD)) for name in ("out.parquet", "new.parquet")
        )
        assert stored.equals(given)
    else:
        assert written.loc[0, list(AWKWARD)].to_dict() == {name: text for name, (_, text) in AWKWARD.items()}


def test_an_interval_from_a_database_stays_readable(lending):
    query = "select *, interval 14 months + interval 90 seconds as term from applicants"
    duckdb.connect().register("applicants", APPLICANTS).sql(query).write_parquet(str(lending.with_name("new.parquet")))
    assert scored(lending, "new.parquet")["term"][0] == "P14M0DT90S"


def test_a_workbook_keeps_its_numbers_dates_and_mixed_cells(lending):
    extra = {"fee": [1.125, 2, 3], "made": pd.to_datetime(["2024-01-31 08:30"] * 3), "mixed": [1.234, "n/a", "x"]}
    APPLICANTS.assign(**extra).to_excel(lending.with_name("new.xlsx"), index=False)
    scored(lending, "new.xlsx", ending="xlsx")
    cells = [cell.value for cell in openpyxl.load_workbook(lending.with_name("out.xlsx")).active[2][6:9]]
    assert cells == [1.125, datetime.datetime(2024, 1, 31, 8, 30), "1.234"]


def test_text_too_long_for_a_cell_is_refused(lending):
    APPLICANTS.assign(note=["ok", "x" * 33_000, "ok"]).to_csv(lending.with_name("new.csv"), index=False)
    assert 'Column "note" has 33,000 characters in row 2' in scored(lending, "new.csv", ending="xlsx", code=1)
    assert len(scored(lending, "new.csv")["note"][1]) == 33_000


@pytest.mark.parametrize("command", ["score", "export", "report", "rows"])
def test_no_command_overwrites_the_study_or_its_data(lending, command):
    APPLICANTS.to_csv(new := lending.with_name("new.csv"))
    lending.with_name("rules.json").write_text("{}")
    lending.with_name("link.csv").hardlink_to(lending.with_name("loans.csv"))
    edit(lending, suite="rules.json", data="loan*.csv")
    before = {path: path.read_bytes() for path in lending.parent.iterdir() if path.is_file()}
    names = ["study.yaml", "loans.csv", "test.csv", "rules.json", "link.csv", "loans-2.csv", ".creditglm/mlflow.db"]
    arguments = [new] if command == "score" else []
    for name in [*names, *arguments]:
        refusal = cli(command, lending, *arguments, "--version", 1, "-o", lending.parent / name, code=1)
        assert refusal.endswith("Name another output file.")
    assert {path: path.read_bytes() for path in lending.parent.iterdir() if path.is_file()} == before


def test_nor_a_part_of_its_input_folder_or_its_database(lending, monkeypatch):
    (folder := lending.with_name("parts")).mkdir()
    APPLICANTS.to_parquet(part := folder / "a.parquet")
    assert "is inside the data" in cli("score", lending, folder, "--version", 1, "-o", part, code=1)
    APPLICANTS.to_sql("loans", sqlite3.connect(database := lending.with_name("loans.db")))
    monkeypatch.setenv("LOANS", f"sqlite:///{database}")
    edit(lending, data={"query": "select * from loans", "url_env": "LOANS"})
    assert "is the data itself" in cli("export", lending, "--version", 1, "-o", database, code=1)


def test_the_next_writer_removes_a_killed_ones_draft_and_spares_a_living_ones(tmp_path):
    script = (
        "import sys, pathlib; from creditglm.files import written_whole\n"
        "with written_whole(pathlib.Path(sys.argv[1])) as draft:\n"
        "    draft.write_text('rows'); print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    killed, living = (subprocess.Popen([sys.executable, "-c", script, tmp_path / name], **pipes) for name in "ab")
    for process in (killed, living):
        process.stdout.readline()
    killed.kill()
    killed.wait()
    assert len(list(tmp_path.glob(".*/?"))) == 2
    with written_whole(tmp_path / "c") as draft:
        draft.write_text("rows")
    living.communicate()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b", "c"]


@pytest.mark.parametrize("as_labels", [False, True])
def test_a_formula_is_disarmed_whatever_stands_beside_it(tmp_path, as_labels):
    safe, risky = ["0", "99", "9:", "A", "zz", "é", "#1", "-5", "<1"], ["=A1", "+A1", "-A1", "@A1", " =A1", "\tA1"]
    pairs = [[one, other] for one in safe for other in safe + risky]
    batches = [pa.table({"note": pa.array(pair).dictionary_encode() if as_labels else pair}) for pair in pairs]
    write_table(batches, tmp_path / "notes.csv")
    written = pd.read_csv(tmp_path / "notes.csv", dtype=str)["note"].tolist()
    assert written == [f"'{note}" if note in risky else note for pair in pairs for note in pair]
