"""A file as people save it gives the clean file's table, or a message that names the cause."""

import gzip
import zipfile

import fsspec
import numpy as np
import pandas as pd
import pytest
import sqlalchemy

from creditglm import CreditGLMError
from creditglm.data.tables import raw, reading
from creditglm.data.tables.reading import Reader
from creditglm.study.data import Source
from creditglm.study.options import ColumnType, ReadOptions
from support import book, read_whole

CLEAN = pd.DataFrame(
    {
        "income": [1200.5, 34000.0, np.nan, 1250000.25, 80.0, 7.5],
        "city": ["Köln", "Paris", "Köln", None, "Århus", "Paris"],
        "made": pd.to_datetime(["2024-01-31", "2024-02-01", "2023-12-25", "2024-03-04", "2022-07-19", "2021-10-10"]),
        "bad": [0, 1, 0, 0, 1, 0],
    }
)
TEXT = CLEAN.to_csv(index=False)


def read(folder, name="loans.csv", **settings):
    return read_whole(Reader(folder, ReadOptions(**settings)), Source(path=name))


def read_text(folder, text, **settings):
    (folder / "loans.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read(folder, **settings)


def assert_clean(table):
    assert not table.ambiguities
    assert not table.strays
    pd.testing.assert_frame_equal(table.frame.astype({"city": "str"}), CLEAN.astype({"bad": float, "made": "M8[s]"}))


def with_income(style, **options):
    return CLEAN.assign(income=CLEAN["income"].map(style, na_action="ignore")).to_csv(index=False, **options)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(TEXT, id="plain"),
        *(pytest.param(TEXT.encode(name), id=name) for name in ("utf-8-sig", "utf-16", "cp1252")),
        pytest.param(TEXT.replace("\n", "\r\n"), id="crlf"),
        pytest.param(TEXT.replace(",", "\t"), id="tabs"),
        pytest.param(TEXT.replace(",", " , "), id="spaces"),
        pytest.param(CLEAN.to_csv(index=False, sep=";", decimal=","), id="decimal commas"),
        pytest.param(with_income("${:,.2f}".format), id="dollars"),
        pytest.param(with_income("{}%".format), id="percent"),
        pytest.param(with_income(lambda x: f"{x:,.2f} €".translate({44: 46, 46: 44}), sep=";"), id="euros"),
        pytest.param("Loan extract\nRun on Monday\n\n" + TEXT + "\n,,,\n", id="titles and empty rows"),
        pytest.param(CLEAN.to_csv(), id="row numbers"),
        pytest.param(TEXT.replace("\n", "\n$,,,-\n", 1), id="units"),
        pytest.param(TEXT.replace("Paris", "PARIS ", 1).replace("PARIS ", "paris", 1), id="case"),
        *(pytest.param(CLEAN.to_csv(index=False, na_rep=blank), id=blank) for blank in ("NA", "#N/A", "NULL", "-")),
        *(
            pytest.param(CLEAN.to_csv(index=False, date_format=f), id=f)
            for f in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%Y")
        ),
    ],
)
def test_ordinary_files_equal_the_clean_one(tmp_path, text):
    assert_clean(read_text(tmp_path, text))


@pytest.mark.parametrize("written", ["^", ",", ";", "|"])
def test_a_set_delimiter_holds_for_the_files_that_have_it(tmp_path, written):
    assert_clean(read_text(tmp_path, CLEAN.to_csv(index=False, sep=written), delimiter="^"))


@pytest.mark.parametrize(("delimiter", "in_a_label"), [(",", ";"), (",", "|"), (";", ","), ("\t", ",")])
def test_a_mark_within_labels_is_no_delimiter(tmp_path, delimiter, in_a_label):
    loans = pd.DataFrame({"purpose": [f"car{in_a_label}new", f"car{in_a_label}used"] * 3, "bad": CLEAN["bad"]})
    assert read_text(tmp_path, loans.to_csv(index=False, sep=delimiter)).frame.to_dict() == loans.to_dict()


def test_every_kind_of_source(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(TEXT.encode()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("loans.csv", TEXT)
    CLEAN.to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    CLEAN.astype({"city": "category"}).to_parquet(tmp_path / "a.parquet")
    (tmp_path / "parts").mkdir()
    for month, part in enumerate((CLEAN[:2], CLEAN[2:])):
        part.to_parquet(tmp_path / "parts" / f"{month}.parquet", index=False)
        part.iloc[:, :: 1 - 2 * month].to_csv(tmp_path / f"month-{month}.csv", index=False)
    fsspec.filesystem("memory").pipe("/bucket/a.csv", TEXT.encode())
    for name in ("a.csv.gz", "a.zip", "a.xlsx", "a.parquet", "parts", "month-*.csv", "memory://bucket/a.csv"):
        assert_clean(read(tmp_path, name))


def test_a_broken_formula_in_a_workbook_is_a_stray_and_a_row_of_dashes_no_loan(tmp_path):
    pd.DataFrame({"a": ["-", *range(40), "#DIV/0!", "#N/A"], "b": [None, *[1] * 42]}).to_excel(
        tmp_path / "a.xlsx", index=False, engine="openpyxl"
    )
    table = read(tmp_path, "a.xlsx")
    assert (len(table), table.strays["a"].to_dict()) == (42, {40: "#DIV/0!"})


def test_a_workbook_with_several_tables_needs_its_sheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        CLEAN[:3].to_excel(workbook, sheet_name="Old", index=False)
        CLEAN.to_excel(workbook, sheet_name="New", index=False)
    with pytest.raises(CreditGLMError, match="several sheets: Old, New"):
        read(tmp_path, "a.xlsx")
    assert_clean(read_whole(Reader(tmp_path), Source(path="a.xlsx", sheet="new")))


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_query(tmp_path, monkeypatch, request, database):
    url = request.getfixturevalue("postgres") if database == "postgres" else f"sqlite:///{tmp_path}/loans.db"
    CLEAN.to_sql("read_me", sqlalchemy.create_engine(url), index=False, if_exists="replace")
    monkeypatch.setenv("LOANS", url)
    assert_clean(
        read_whole(Reader(tmp_path), Source(query="select * from read_me where 'a:b' like 'a%'", url_env="LOANS"))
    )
    with pytest.raises(CreditGLMError, match=r"The query failed: .*nowhere"):
        read_whole(Reader(tmp_path), Source(query="select * from nowhere", url_env="LOANS"))


def test_a_refused_connection_does_not_show_the_url(tmp_path, monkeypatch, postgres):
    monkeypatch.setenv("LOANS", postgres.replace("a-secret", "a-wrong"))
    with pytest.raises(CreditGLMError, match="LOANS refused the connection") as refusal:
        read_whole(Reader(tmp_path), Source(query="select 1", url_env="LOANS"))
    assert "a-wrong" not in str(refusal.value)
    assert refusal.value.__context__ is None


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
@pytest.mark.parametrize(
    "query",
    [
        "delete from kept returning *",
        "drop table kept",
        "alter table kept rename to other",
        "select 1; commit; drop table kept",
    ],
)
def test_a_query_cannot_change_the_database(tmp_path, monkeypatch, request, database, query):
    url = request.getfixturevalue("postgres") if database == "postgres" else f"sqlite:///{tmp_path}/my loans #1.db"
    CLEAN.to_sql("kept", engine := sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool), if_exists="replace")
    monkeypatch.setenv("LOANS", url)
    assert len(read_whole(Reader(tmp_path), Source(query="select * from kept", url_env="LOANS"))) == 6
    with pytest.raises(CreditGLMError, match="The query failed"):
        read_whole(Reader(tmp_path), Source(query=query, url_env="LOANS"))
    assert len(pd.read_sql("select * from kept", engine)) == 6


@pytest.mark.parametrize(
    ("text", "key", "setting", "value"),
    [
        ("x;y\n1,234;a\n2,500;b\n", "decimal", ",", 1.234),
        ("x;y\n1.234;a\n2.500;b\n", "decimal", ",", 1234),
        ("x,y\n03/04/2024,a\n01/02/2024,b\n", "day_first", True, pd.Timestamp("2024-04-03")),
    ],
)
def test_an_ambiguity_names_the_key_that_settles_it(tmp_path, text, key, setting, value):
    assert f"read.{key}" in read_text(tmp_path, text).ambiguities["x"].cure
    settled = read(tmp_path, **{key: setting})
    assert (settled.ambiguities, settled.frame["x"][0]) == ({}, value)


def test_codes_keep_their_text_and_none_is_a_level(tmp_path):
    text = "branch,debtor,country\n01,None,NA\n10,Spouse,DE\n"
    assert read_text(tmp_path, text).frame.iloc[0].isna().tolist() == [False, False, True]
    assert read(tmp_path, not_blank=["NA"]).frame.iloc[0].tolist() == ["01", "None", "NA"]


def test_a_stray_word_stays_a_stray_on_its_own_line(tmp_path):
    lines = ["note,amount", '"two\nlines",1', *(f"x,{n}" for n in range(3000)), "x,pending"]
    table = read_text(tmp_path, "\n".join(lines))
    assert table.types["amount"].kind == "number"
    assert table.origin.places(table.strays["amount"].index.to_numpy()) == "line 3004"


def test_one_row_is_read_with_the_types_of_training(tmp_path):
    (tmp_path / "one.csv").write_text("amount;branch\n1,234;7\n")
    types = {"amount": ColumnType(kind="number", delimiter=";", decimal=","), "branch": ColumnType(kind="text")}
    assert read_whole(Reader(tmp_path, types=types), Source(path="one.csv")).frame.iloc[0].tolist() == [1.234, "7"]


@pytest.mark.parametrize("seed", range(10))
def test_numbers_come_back_exactly(tmp_path, seed):
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(300, 3)) * 10.0 ** rng.integers(-8, 9, 3)
    numbers[rng.random(numbers.shape) < 0.1] = np.nan
    style = {"sep": ";", "decimal": ","} if seed % 2 else {}
    text = pd.DataFrame(numbers, columns=list("abc")).assign(d=1).to_csv(index=False, **style)
    np.testing.assert_array_equal(read_text(tmp_path, text).frame[list("abc")], numbers)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,a\n1,2\n", 'two columns named "a"'),
        ("a,b\n" + "1,2\n" * 70 + "1,2,3\n", "line 72: 3 fields where the header has 2"),
        ("a,b\n" + "1,2\n" * 70 + '1,"2\n3,4\n', "line 72: a quotation mark is never closed"),
        (",".join(f"c{n}" for n in range(raw.MOST_COLUMNS + 1)), "more than 5,000 columns"),
    ],
    ids=range(5),
)
def test_broken_files_are_refused_with_their_place(tmp_path, text, message):
    with pytest.raises(CreditGLMError, match=message):
        read_text(tmp_path, text)


@pytest.mark.parametrize(("limit", "unit"), [("MOST_ROWS", "rows"), ("MOST_BYTES", "bytes")])
def test_limits(tmp_path, monkeypatch, limit, unit):
    monkeypatch.setattr(reading, limit, 5)
    with pytest.raises(CreditGLMError, match=f"more than 5 {unit}"):
        read_text(tmp_path, TEXT)


@pytest.mark.parametrize("seed", range(25))
def test_utf8_is_never_taken_for_a_code_page(tmp_path, seed):
    first = [0x4E00, 0xAC00, 0x0410, 0x00C0, 0x0E01][seed % 5]
    word = "".join(map(chr, first + np.random.default_rng(seed).integers(0, 6000 if seed % 5 < 2 else 22, 4)))
    book(150).assign(home=[word] * 8 + ["own"] * 142).to_csv(tmp_path / "loans.csv", index=False)
    assert read_whole(Reader(tmp_path), Source(path="loans.csv")).frame["home"][0] == word


def test_a_folder_of_csv_files_asks_for_a_glob(tmp_path):
    book().to_csv(tmp_path / "january.csv")
    with pytest.raises(CreditGLMError, match="use a glob"):
        read_whole(Reader(tmp_path), Source(path="."))
