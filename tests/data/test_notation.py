"""A row is read from its own file's evidence, and every part of a source is read."""

import datetime
import tarfile
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import creditglm
from creditglm import CreditGLMError
from creditglm.data.tables.reading import Reader
from creditglm.study.data import Source
from creditglm.study.options import ColumnType
from support import book, cli, edit, lender, read_whole, scored, write_study

HEADER = "loan_id,income,years,dti,flag,region,fee"
GERMAN = HEADER.replace(",", ";") + "\nA;21.000;2;48;1;10;5\n"
ENGLISH = HEADER + '\nB,"21,000",2,48,1,10,5\n'
APPLICANT = {"income": 21_000, "years": 2, "dti": 48, "flag": 1, "region": "10"}


def probabilities(study, *options, **files):
    for name, text in files.items():
        study.with_name(f"new-{name}.csv").write_text(text)
    return scored(study, "new-*.csv", *options)["probability"].tolist()


def read(folder, name):
    return read_whole(Reader(folder), Source(path=name))


def test_trainings_decimal_mark_holds_only_for_a_file_written_like_it(lending):
    right = pytest.approx(creditglm.load(lending, 1).predict(APPLICANT).tolist())
    lending.with_name("new-a.csv").write_text(GERMAN)
    assert "Set read.decimal" in scored(lending, "new-a.csv", code=1)
    assert probabilities(lending, "--decimal", ",") == right
    assert probabilities(lending, a=GERMAN.replace(";48;", ";48,0;")) == right
    assert probabilities(lending, a=GERMAN.replace(";5\n", ";5,50\n")) == right  # shown by a column that is not used
    assert probabilities(lending, a=ENGLISH) == right
    edit(lending, read={"decimal": ","})
    assert probabilities(lending, a=GERMAN) == right


def test_nor_does_the_mark_that_the_study_set_for_training(tmp_path):
    lender(600).to_csv(tmp_path / "loans.csv", sep=";", decimal=",", index=False)
    study = write_study(tmp_path, data="loans.csv", read={"decimal": ","}, formulas={"a": "default ~ income + dti"})
    right = pytest.approx(creditglm.run(study).models["a-logit"].predict(APPLICANT).tolist())
    study.with_name("new-a.csv").write_text(ENGLISH)
    assert "--decimal" in scored(study, "new-a.csv", code=1)
    study.with_name("new-a.csv").write_text(GERMAN.replace(";", ","))
    assert "--decimal" in scored(study, "new-a.csv", code=1)
    assert probabilities(study, a=ENGLISH.replace(",48,", ",48.0,")) == right
    assert probabilities(study, a=GERMAN) == right


@pytest.mark.parametrize("order", [1, -1])
def test_one_files_mark_is_never_applied_to_another(lending, order):
    files = dict(zip("ab"[::order], [GERMAN.replace(";48;", ";48,0;"), ENGLISH], strict=True))
    assert probabilities(lending, **files) == pytest.approx(2 * creditglm.load(lending, 1).predict(APPLICANT).tolist())
    table = read(lending.parent, "new-*.csv")  # in training, nothing settles the second
    assert table.frame["income"][0 if order == 1 else 1] == 21_000
    assert table.origin.places(table.ambiguities["income"].rows).endswith(f"new-{'ab'[::order][1]}.csv line 2")


def test_training_reads_numbers_and_dates_a_file_at_a_time(tmp_path):
    (tmp_path / "a.csv").write_text("x;made\n1.234;03/04/2024\n2,5;25/04/2024\n")
    (tmp_path / "b.csv").write_text("x,made\n1.234,03/04/2024\n2.5,04/25/2024\n")
    pd.DataFrame({"x": [1.234], "made": pd.to_datetime(["2024-01-02"])}).to_excel(tmp_path / "c.xlsx", index=False)
    table = read(tmp_path, "*")
    assert (table.ambiguities, table.frame["x"].tolist()) == ({}, [1234, 2.5, 1.234, 2.5, 1.234])
    assert table.frame["made"].dt.strftime("%m-%d").tolist() == ["04-03", "04-25", "03-04", "04-25", "01-02"]


def test_training_files_in_percent_and_in_fractions_are_in_doubt(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n40%,1\n35%,0\n")
    (tmp_path / "b.csv").write_text("x,y\n0.4,1\n")
    assert read(tmp_path, "*.csv").ambiguities["x"].rows.tolist() == [2]


@pytest.mark.parametrize("name", ["two.zip", "two.tar", "two.tar.gz", "two.tgz"])
def test_every_member_of_an_archive_is_read(tmp_path, name):
    (parts := tmp_path / "parts").mkdir()
    book(30).to_csv(parts / "a.csv", index=False)
    book(20, 1).to_excel(parts / "b.xlsx", index=False)
    (parts / ".DS_Store").write_text("x")

    def pack():
        if name.endswith("zip"):
            with zipfile.ZipFile(tmp_path / name, "w") as archive:
                for path in parts.iterdir():
                    archive.write(path, path.name)
        else:
            with tarfile.open(tmp_path / name, "w" if name.endswith("tar") else "w:gz") as archive:
                archive.add(parts, "parts")

    pack()
    assert read(tmp_path, name).frame["income"].tolist() == [*book(30)["income"], *book(20, 1)["income"]]
    (parts / "readme.txt").write_text("Loans of 2024, by month\n")
    pack()
    with pytest.raises(CreditGLMError, match=r"readme\.txt and .* differ in their columns"):
        read(tmp_path, name)


@pytest.mark.parametrize("source", ["hive", "hive/*", "hive/*/*/*.parquet"])
def test_a_partition_keeps_its_zero_and_every_part_is_read(lending, source):
    applicants = lender(30, seed=4).assign(year=2024)
    applicants.to_parquet(folder := lending.with_name("hive"), partition_cols=["region", "year"], index=False)
    part = next(folder.rglob("*.parquet"))
    part.rename(part.with_name("_first.parquet"))
    (folder / "_SUCCESS").touch()
    written = scored(lending, source, ending="parquet").sort_values("loan_id")
    assert (written["region"].tolist(), set(written["year"])) == (applicants["region"].tolist(), {2024})
    np.testing.assert_allclose(written["probability"], creditglm.load(lending, 1).predict(applicants))


@pytest.mark.parametrize("source", ["parts", "parts/*.parquet"])
@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
def test_parts_that_differ_in_their_types_are_unified(lending, source, ending):
    (folder := lending.with_name("parts")).mkdir()
    first = APPLICANT | {"note": None, "account": 7, "key": 2**60 + 1, "share": np.float32(0.3)}
    second = APPLICANT | {"dti": 48.5, "note": "late", "account": "007", "key": 1.5, "share": 0.25}
    for place, row in enumerate([first, dict(reversed(second.items()))]):
        pq.write_table(pa.table({name: pa.array([value]) for name, value in row.items()}), folder / f"{place}.parquet")
    written = scored(lending, source, ending=ending)
    np.testing.assert_allclose(
        written["probability"], creditglm.load(lending, 1).predict(pd.DataFrame([first, second]))
    )
    assert written[["dti", "account", "key", "share"]].map(
        lambda value: str(value).removesuffix(".0")
    ).to_numpy().tolist() == [["48", "7", str(2**60 + 1), "0.3"], ["48.5", "007", "1.5", "0.25"]]
    assert written["note"].fillna("").tolist() == ["", "late"]
    assert read(lending.parent, source).frame[["dti", "share"]].to_numpy().tolist() == [[48, 0.3], [48.5, 0.25]]


@pytest.mark.parametrize("source", ["table", "table/*/*.parquet", "table/year=2024"])
@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/hoodie.properties", "metadata/v1.metadata.json"])
def test_a_table_with_a_log_of_removed_files_is_refused(tmp_path, source, log):
    (tmp_path / "table" / "year=2024").mkdir(parents=True)
    for name in "ab":
        book(5).to_parquet(tmp_path / "table" / "year=2024" / f"{name}.parquet")
    (tmp_path / "table" / log).parent.mkdir()
    (tmp_path / "table" / log).write_text("{}")
    with pytest.raises(CreditGLMError, match=r"table is an? \w+ table, and its files may hold rows that are no longer"):
        read(tmp_path, source)


def test_sparks_last_day_does_not_wrap_around(tmp_path):
    table = pa.table({"closed": [datetime.datetime(9999, 12, 31)], "x": [1]})
    pq.write_table(table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert str(read(tmp_path, "a.parquet").frame["closed"][0].date()) == "9999-12-31"


def test_a_far_off_cell_is_refused_before_the_sheet_is_loaded_and_far_off_formatting_is_no_matter(tmp_path):
    book(50).to_excel(path := tmp_path / "a.xlsx", index=False)
    workbook = openpyxl.load_workbook(path)
    workbook.active["AZ1048576"].number_format = "0.00"
    workbook.save(path)
    assert len(read(tmp_path, "a.xlsx")) == 50
    workbook.active["AZ1048576"] = "x"
    workbook.save(path)
    with pytest.raises(CreditGLMError, match="as far as AZ1048576"):
        read(tmp_path, "a.xlsx")


@pytest.mark.parametrize(
    ("labels", "levels"), [("0 N Y T", 4), ("0 N", 2), ("Y N 1 0", 4), ("Y yes N No TRUE", 2), ("1 yes 0 no", 2)]
)
def test_codes_that_only_look_like_yes_and_no_stay_apart(tmp_path, labels, levels):
    book(400).assign(revolving=np.resize(labels.split(), 400)).to_csv(tmp_path / "loans.csv", index=False)
    assert read(tmp_path, "loans.csv").frame["revolving"].nunique() == levels


def test_an_assumed_code_page_is_named_and_a_set_one_does_not_garble_utf8(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans = book().replace({"home": {"own": "własne"}})
    for encoding in ("cp1250", "utf-8", "utf-16"):
        loans.to_csv(f"{encoding}.csv", index=False, encoding=encoding)
    assert "encoding: cp1252 # assumed" in cli(
        "init", "cp1250.csv", "--target", "default", "--event", 1, "-o", "a.yaml"
    )
    study = write_study(tmp_path, data="cp1250.csv", formulas={"a": "default ~ home + rate"})
    assert "read as Windows-1252 (cp1252).\nIf that garbles its letters, set read.encoding" in cli("check", study)
    edit(study, read={"encoding": "cp1250"})
    assert "homewłasne" in creditglm.run(study).models["a-logit"].params
    for name in ("cp1250.csv", "utf-8.csv", "utf-16.csv"):
        written = scored(study, name)
        assert (set(written["status"]), written["home"].tolist()) == ({"ok"}, loans["home"].tolist())


@pytest.mark.parametrize(("plain", "read_as"), [(38, 48.5), (0.38, 0.485)])
def test_a_cell_that_shows_a_percentage_among_plain_ones_is_on_their_scale(tmp_path, plain, read_as):
    sheet = (workbook := openpyxl.Workbook()).active
    for row in (["id", "dti"], ["A", plain], ["B", 0.485], ["C", plain]):
        sheet.append(row)
    sheet["B3"].number_format = "0.0%"
    workbook.save(tmp_path / "a.xlsx")
    table = read(tmp_path, "a.xlsx")
    assert (table.frame["dti"].tolist(), table.ambiguities) == ([plain, read_as, plain], {})


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ('"a" "b" "c"\n"1" 1.5 "x y" 2\n', ["a", "b", "c"]),
        ("Type of home\nown big house\n", ["Type of home"]),
        ("Loan book export\na b c,d\n1 2 3,4\n", ["a b c", "d"]),
    ],
)
def test_spaces_part_the_columns_only_where_nothing_else_can(tmp_path, text, columns):
    (tmp_path / "a.txt").write_text(text)
    assert list(read(tmp_path, "a.txt").frame) == columns


def test_amounts_in_two_currencies_are_not_taken_for_one(tmp_path):
    (tmp_path / "a.csv").write_text("id,amount\nA,$100\nB,$250\nC,€300\n", encoding="utf-8")
    ambiguity = read(tmp_path, "a.csv").ambiguities["amount"]
    assert ambiguity.rows.tolist() == [2]


def test_a_declared_date_that_is_stored_as_a_number(tmp_path):
    pd.DataFrame({"made": [20240131, 202402, 45352, None, 20241341]}).to_parquet(tmp_path / "a.parquet")
    table = read_whole(Reader(tmp_path, types={"made": ColumnType(kind="date")}), Source(path="a.parquet"))
    assert table.frame["made"].dropna().astype(str).tolist() == ["2024-01-31", "2024-02-01", "2024-03-01"]
    assert table.strays["made"].index.tolist() == [4]
