import json

import mlflow
import numpy as np
import openpyxl
import pandas as pd
import pytest

import creditglm
from creditglm.data.tables import delimited
from support import book, cli, store_of, write_study

APPLICANTS = pd.DataFrame(
    {
        "loan_id": ["007", "=1+1", "3", "4"],
        "rate": [19.5, 4, 10, 10],
        "age": pd.array([20, None, 40, 40], "Int64"),
        "grade": ["d", "A", "Z", None],
    }
)


def score(study, applicants, ending="csv", **options):
    applicants.to_csv(study.with_name("new.csv"), index=False, **options)
    output = study.with_name(f"scored.{ending}")
    return cli("score", study, study.with_name("new.csv"), "-o", output), output


def test_the_cli_python_and_pyfunc_agree(live):
    text, output = score(live, APPLICANTS.rename(columns=str.upper), sep=";", decimal=",")
    assert "4 rows" in text
    assert "1 approved, 1 declined, 2 not scored" in text
    written, model = pd.read_csv(output, dtype={"LOAN_ID": str}), creditglm.load(live)
    assert written["LOAN_ID"].tolist() == ["007", "'=1+1", "3", "4"]
    assert set(written["model_version"]) == {1}

    beta = model.params
    assert written["probability"][0] == pytest.approx(
        1 / (1 + np.exp(-beta[["(Intercept)", "rate", "age", "gradeD"]] @ [1, 19.5, 20, 1]))
    )
    assert written.loc[0, ["decision", "reason_1", "status"]].tolist() == ["decline", "The rate is high", "ok"]
    source = store_of(live).client.get_model_version_by_alias("book", "champion").source
    for scores in (
        model.score(APPLICANTS),
        mlflow.pyfunc.load_model(source).predict(APPLICANTS.astype({"grade": "category"})),
    ):
        assert written["filled"].isna().all()  # training had blank ages
        for column in scores:
            assert scores[column].dropna().tolist() == pytest.approx(
                written[column]
                .dropna()
                .astype(int if column == "rating_grade" else object)
                .astype(scores[column].dtype)
                .tolist()
            )


def test_parquet_and_xlsx_keep_ids_and_text(live):
    assert pd.read_parquet(score(live, APPLICANTS, "parquet")[1])["loan_id"].tolist() == APPLICANTS["loan_id"].tolist()
    sheet = openpyxl.load_workbook(score(live, APPLICANTS, "xlsx")[1]).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:3]] == [("007", "s"), ("=1+1", "s")]


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_many_batches_keep_every_row_in_order(live, monkeypatch, ending):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 2000)
    applicants = book(1000, seed=9).assign(loan_id=range(1000))
    applicants.loc[900, "grade"] = "Z"
    written = getattr(pd, f"read_{ending}")(score(live, applicants, ending)[1])
    assert written["loan_id"].astype(int).tolist() == list(range(1000))
    np.testing.assert_allclose(written["probability"], creditglm.load(live).score(applicants)["probability"])


def test_a_failure_midway_leaves_the_old_output(live, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 2000)
    _, output = score(live, book())
    before, files = output.read_bytes(), set(live.parent.iterdir())
    with live.with_name("new.csv").open("a") as file:
        file.write("1,2\n")
    assert "line 602" in cli("score", live, live.with_name("new.csv"), "-o", output, code=1)
    assert (output.read_bytes(), set(live.parent.iterdir())) == (before, files)


def test_a_blank_that_takes_the_median_on_request_is_named():
    model = creditglm.glm("default ~ rate + age + income", book(), median_for=["rate", "age"])
    blanks = pd.DataFrame({"rate": [None, 9, None, 9], "age": [None, None, 30, 30], "income": 40_000})
    scores = model.score(blanks)
    assert scores["filled"].fillna("").tolist() == ["rate, age", "age", "rate", ""]
    np.testing.assert_allclose(scores["probability"], model.predict(blanks.fillna(book()[["rate", "age"]].median())))


def test_too_many_unscored_rows_can_be_refused(live):
    _, output = score(live, APPLICANTS)
    arguments = ("score", live, live.with_name("new.csv"), "-o", other := live.with_name("other.csv"), "--max-unscored")
    assert "2 of 4 rows cannot be scored" in cli(*arguments, 0.4, code=1)
    assert not other.exists()
    cli(*arguments, 0.5)
    assert other.read_bytes() == output.read_bytes()
    assert "is the data itself" in cli("score", live, live.with_name("n*.csv"), "-o", live.with_name("new.csv"), code=1)


def test_a_file_without_rows_or_without_a_column(live):
    assert "0 rows" in score(live, APPLICANTS[:0])[0]
    APPLICANTS.drop(columns="age").to_csv(live.with_name("new.csv"))
    assert 'no column "age" in new.csv' in cli(
        "score", live, live.with_name("new.csv"), "-o", live.with_name("x.csv"), code=1
    )


def test_a_good_event_gives_the_same_decisions_reasons_and_points(tmp_path):
    scores = []
    for target in ({"event": 1}, {"event": 0, "event_is": "good"}):
        keys = {
            "target": {"column": "default", **target},
            "cutoff": 0.3 if target["event"] else 0.7,
            "id": "n",
            "points": {},
        }
        result = creditglm.run(
            write_study(tmp_path, book().assign(n=range(600)), formulas={"a": "default ~ rate + grade"}, **keys)
        )
        scores.append(result.models["a-logit"].score(book(seed=1)))
    np.testing.assert_allclose(scores[0]["probability"], 1 - scores[1]["probability"])
    pd.testing.assert_frame_equal(*(one.drop(columns="probability") for one in scores))
    assert scores[0]["decision"].eq("decline").equals(scores[0]["probability"] > 0.3)


def test_an_exported_model_scores_alike(live):
    cli("export", live, "--format", "json", "-o", path := live.with_name("model.json"))
    pd.testing.assert_frame_equal(creditglm.Model.read(path).score(APPLICANTS), creditglm.load(live).score(APPLICANTS))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 4}))
    with pytest.raises(creditglm.CreditGLMError, match="Upgrade creditglm"):
        creditglm.Model.read(path)
