"""The exported query against Python, on four real databases."""

import re
import sqlite3
import warnings

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot

import creditglm
from creditglm.scoring.sql.query import model_sql
from creditglm.study.decisions import PointsScale
from databases import assert_same_scores, in_database, scores_in
from support import LINKS, book, cli, fitted, wide_extract

ODD = 'it\'s "x" 5%'
NUMBERS = [
    *("{x}", "log({x})", "log1p({x})", "log({x}, base = 3)", "log10({x})", "sqrt({x})", "I({x}^2)", "I({x}^-0.5)"),
    *("exp(-{x} / 5e4)", "abs({x} - 12)", "I(1 / {x})", "I({x} - mean({x}))", "scale({x})", "pmin({x}, 15, 40)"),
    *("pmax({x}, 10)", "poly({x}, 3)", "poly({x}, 2, raw = TRUE)", "ns({x}, 3)", "bs({x}, df = 5)", "woe({x})"),
    *(
        "bs({x}, degree = 1, df = 2)",
        "woe({x}, special = 7)",
        "I(2 * ({x} > 12))",
        "I(-{x} * (grade == 'A'))",
        "woe(log({x}))",
    ),
]
CATEGORIES = [
    *("grade", "home", "flag", "factor(code)", "woe(grade)", "woe(home)", "relevel(grade, 'C')", "I(grade != 'A')"),
    *(
        "I(grade %in% c('A', 'C'))",
        "I(code %in% c(1, 2))",
        "cut(age, 3)",
        "cut(age, c(18, 30, 50, Inf), right = FALSE)",
    ),
    *(
        "cut(age, c(18, 40, 69), include.lowest = TRUE)",
        "I(age > 30 & !(code == 1) | flag == TRUE)",
        "is.na(age)",
        "factor(age > 40)",
    ),
]


def table(seed, hostile):
    rng = np.random.default_rng(seed)
    loans = book(700, seed).rename(columns={"rate": ODD}).replace({"home": {"own": "O'Neil \\ É", "other": '"; drop'}})
    loans = loans.assign(n=range(700), code=rng.integers(1, 4, 700), flag=rng.random(700) < 0.4).astype({"age": float})
    for column in ("age", "home", ODD):
        loans.loc[rng.random(700) < 0.05, column] = None
    loans.loc[::9, ODD] = 7
    for column, values in {
        "grade": ["Z", None, " a", "b"],
        "income": [0, -5, np.nan, 3e5],
        "age": [5, 200],
        "code": [9],
        ODD: [0, 99],
    }.items():
        if hostile:
            loans.loc[rng.choice(700, len(values)), column] = values
    return loans


@pytest.fixture(params=["duckdb", "sqlite://", "postgres", "mariadb"])
def database(request):
    return request.getfixturevalue(request.param) if request.param in ("postgres", "mariadb") else request.param


def assert_agree(model, database, applicants):
    """With all that a run adds to a model."""
    grades, reasons = {"A": 0.1, "it's B": 0.4, "C": 1.0}, {"age": "Too 'young' \\ or old", ODD: "v1"}
    model = model.changed(cutoff=0.3, grades=grades, points=PointsScale(), reasons=reasons)
    assert_same_scores(scores_in(database, model, applicants), model.score(applicants))


@pytest.mark.parametrize("seed", range(len(NUMBERS)))
def test_random_formulas(database, seed):
    rng = np.random.default_rng(seed)
    forms = [NUMBERS[seed], *rng.choice(NUMBERS, 2)]
    one, two, three = (form.format(x=x) for form, x in zip(forms, [f"`{ODD}`", "income", "age"], strict=True))
    first, second = CATEGORIES[seed % len(CATEGORIES)], rng.choice(CATEGORIES)
    shape = rng.choice(
        [
            "{a} * {f} + {b} + {g}",
            "0 + {f} + {a} + {c} + {b}:{g}",
            "{f} * {g} + {a} + {b} + offset(log(income) / 9)",
            "{a}:{c} + {f}",
        ]
    )
    formula = "default ~ " + shape.format(a=one, b=two, c=three, f=first, g=second)
    with warnings.catch_warnings(action="ignore", category=creditglm.SeparationWarning):
        model = creditglm.glm(
            formula, table(seed, False), link=LINKS[seed % 4], missing="drop" if seed % 5 == 4 else "impute"
        )
    assert_agree(model.changed(odds_factor=1 + seed % 3), database, table(seed + 100, hostile=True))


@pytest.mark.parametrize("link", LINKS)
def test_links_hold_in_both_tails(database, link):
    applicants = pd.DataFrame({"rate": [*np.linspace(-400, 400, 801), -1e9, 1e9]}).reset_index(names="n")
    model = fitted("default ~ rate", book(), link, screens={"rate": {"min": -1e9, "max": 1e9}})
    assert model.score(applicants)["probability"].notna().all()
    assert_agree(model, database, applicants)


@pytest.mark.parametrize("on_fail", ["fail", "blank", "warn"])
def test_the_studys_rules_and_pooled_levels_hold(database, on_fail):
    loans = table(0, False)
    loans.loc[:5, "grade"] = ["E", "F"] * 3
    screens = {
        ODD: {"min": 1, "max": 50, "special": 7},
        "code": {"allowed": [1, 2, 3]},
        "grade": {"allowed": list("ABCDEF")},
    }
    screens = {name: rule | {"on_fail": on_fail} for name, rule in screens.items()}
    model = fitted(f"default ~ woe(`{ODD}`) + `{ODD}` + code + grade", loans, pool_below=5, screens=screens)
    applicants = table(1, hostile=True)
    applicants.loc[:1, "grade"] = "E", "f"
    assert_agree(model, database, applicants)


def test_sqlite_takes_no_word_for_a_zero_and_no_missing_column_for_a_string():
    query = model_sql(creditglm.glm("default ~ rate", book(), median_for="rate"))
    database = sqlite3.connect(":memory:")
    database.executescript("create table applicants (rate text); insert into applicants values ('5.5'), (''), ('high')")
    assert [found is not None for _, found, *_ in database.execute(query)] == [True, True, False]
    database.execute("alter table applicants rename rate to other")
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        database.execute(query)


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery", "spark"])
def test_other_dialects_mean_the_same(dialect):
    applicants = table(1, hostile=True)
    model = creditglm.glm(f"default ~ ns(`{ODD}`, 2) + log(income) + home", table(0, False), link="probit")
    [back] = sqlglot.transpile(model_sql(model, dialect=dialect, id_column="n"), dialect, "duckdb")
    found = duckdb.connect().register("applicants", applicants).sql(back).df().sort_values("n")
    np.testing.assert_allclose(found["probability"], model.score(applicants)["probability"], atol=1e-9)


def test_the_command(live):
    output, applicants = live.with_name("model.sql"), pd.read_csv(live.with_name("loans.csv"))
    assert 'Did you mean "snowflake"' in cli(
        "export", live, "--format", "sql", "--dialect", "snowflak", "-o", output, code=1
    )
    assert not output.exists()
    cli("export", live, "--format", "sql", "--table", "main.new loans", "-o", output)
    database = sqlite3.connect(":memory:")
    applicants.to_sql("new loans", database)
    found = pd.read_sql(output.read_text(), database)
    assert found["loan_id"].tolist() == applicants["loan_id"].tolist()
    np.testing.assert_allclose(found["probability"], creditglm.load(live).predict(applicants), atol=1e-12)


@pytest.mark.parametrize("right", ["log(age, code - 1)", "factor(log10(code + 20))"])
def test_corners_of_arithmetic(database, right):
    loans = table(0, False)
    assert_agree(creditglm.glm(f"default ~ {right}", loans[loans["code"] != 2]), database, table(1, hostile=True))


def test_an_infinite_ratio_under_a_cap_scores_as_in_python(database):
    loans = table(0, False)
    model = creditglm.glm("default ~ pmin(income / (code - 1), 60000) + log(pmin(1 / (code - 1), 2))", loans)
    assert_agree(model, database, table(1, hostile=True))


def test_t_sql_has_none_of_the_forms_that_sql_server_refuses_or_misreads():
    model = creditglm.glm("default ~ I(income^0.3) + as.integer(age / 7) + home", table(0, False)).changed(cutoff=0.3)
    query = model_sql(model, dialect="tsql", id_column="n")
    assert not re.findall(r"\b(?:ROUND|LN|LENGTH|SUBSTR|CEIL)\(|\bLIMIT\b|\|\||AS (?:TEXT|VARCHAR)", query)
    assert not [text for text in re.findall(r"N?'(?:[^']|'')*'", query) if not text.isascii() and text[0] != "N"]


@pytest.mark.processes
def test_a_wide_smooth_model_with_its_reasons(database):
    loans = wide_extract(1500, noise=110).drop(columns=["loan_id", "made_on"])
    assert_agree(creditglm.glm("default ~ s(.) + s(score, use)", loans), database, loans[:40].reset_index(names="n"))


def test_a_column_whose_name_a_score_takes_gets_a_prefix():
    loans = book().rename(columns={"grade": "Status"})
    found = in_database("duckdb", model_sql(creditglm.glm("default ~ Status", loans)), loans)
    assert list(found) == ["input_Status", "probability", "status", "filled"]


def test_the_query_gives_the_same_groups_words_and_principal_reasons(database):
    loans = book(1500).astype({"age": float})
    loans.loc[::9, "age"], loans.loc[1::9, "age"] = np.nan, -9
    model = creditglm.glm("default ~ income + s(rate) + grade + s(age, special = -9)", loans)
    model = model.changed(cutoff=0.08, reason_groups={"cost": ("rate", "income")})
    found = scores_in(database, model, loans.reset_index(names="n"))
    assert found["reason_1"].nunique() >= 5
    assert_same_scores(found, model.score(loans)[found.columns])


def test_the_query_scores_rare_labels_without_naming_them(database):
    loans = book().assign(branch=np.resize([1.0, 2, 3], 600))
    loans.loc[:5, "grade"] = ["Ann Example", "Bob O'Name", "Zo\u00eb 7", "E12", "1.5", "x"]
    loans.loc[:5, "branch"] = 86_753_091 + np.arange(6)
    model = fitted("default ~ grade + factor(branch)", loans, smallest_group=5).changed(cutoff=0.3)
    for private in ("example", "name", "86753"):
        assert private not in model_sql(model).lower()
    applicants = loans[:9].copy()
    applicants.loc[6:, "grade"] = [" ann  EXAMPLE", "E21", "Ann Sample"]
    scores = model.score(applicants)
    assert scores["probability"].notna().tolist() == [True] * 7 + [False] * 2
    found = scores_in(database, model, applicants.reset_index(names="n"))
    assert_same_scores(found, scores[found.columns])
