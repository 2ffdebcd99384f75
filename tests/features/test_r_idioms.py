"""What R users type gives R's names and numbers, and the same in a stored model and in SQL."""

import json

import duckdb
import numpy as np
import pandas as pd
import pytest

import creditglm
from creditglm import CreditGLMError, Model, glm
from creditglm.scoring.sql.query import model_sql
from support import DATA, book, write_study

GRADES = ["low", "medium", "high"]
LOANS = pd.read_csv(DATA / "r_blanks.csv").assign(
    owner=lambda loans: loans["w"] > 1,
    late=lambda loans: loans["debt"] > 60,
    arrears=lambda loans: loans["x"].where(loans["debt"] > 70, 0),
    grade=lambda loans: pd.Categorical.from_codes(loans["income"] % 3, GRADES, ordered=True),
)


@pytest.mark.parametrize("missing", ["impute", "drop"])
@pytest.mark.parametrize("case", json.loads((DATA / "r_idioms.json").read_text()), ids=lambda case: case["formula"])
def test_names_and_numbers_equal_r(case, missing):
    model = glm(case["formula"], LOANS, missing=missing)
    assert list(model.params.index) == case["terms"]
    assert model.deviance == pytest.approx(case["deviance"], rel=1e-8)
    np.testing.assert_allclose(model.params, np.array(case["estimate"], dtype=float), rtol=1e-5)

    applicants = LOANS.astype({"grade": "str"}).reset_index(names="n")
    applicants.loc[:2, ["x", "grade"]] = [[1e6, "low"], [np.nan, "low"], [7, "unheard of"]]
    stored = Model.from_json(model.to_json(), "it").score(applicants)["probability"]
    np.testing.assert_allclose(stored[3:], model.fitted_values[3:])
    in_sql = duckdb.connect().register("applicants", applicants).sql(model_sql(model, id_column="n")).df()
    np.testing.assert_allclose(in_sql.sort_values("n")["probability"].astype(float), stored, atol=1e-9)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("ifelse(x > 1, log(x - 5), 0)", r"log\(x - 5\) is not a finite number"),
        ("ifelse(x > 8, 'high', debt)", "One branch has labels"),
        ("ifelse(x > 8, 1)", "do not fit ifelse"),
        ("as.numeric(factor(debt > 50 & w) ) + as.numeric(factor(w * 10))", "either their values or their places"),
        ("I(x:debt)", 'For a product, use "\\*"'),
        ("I(x %in% 1:1e9)", "lists up to 10,000"),
        ("os::system(x)", "where there should be"),
    ],
)
def test_what_is_unclear_is_refused(right, message):
    with pytest.raises(CreditGLMError, match=message):
        glm(f"y ~ {right}", LOANS)


def test_a_blank_truth_is_not_taken_for_true():
    with pytest.raises(CreditGLMError, match="has blanks"):
        glm("y ~ I(owner & x > 8)", LOANS.assign(owner=LOANS["owner"].astype("boolean").mask(LOANS.index < 9)))


def test_a_run_keeps_the_order_of_an_ordered_column_in_parquet(tmp_path):
    book().astype({"grade": pd.CategoricalDtype(list("DBAC"), ordered=True)}).to_parquet(tmp_path / "loans.parquet")
    study = write_study(tmp_path, data="loans.parquet", formulas={"a": "default ~ grade"})
    assert list(creditglm.run(study).models["a-logit"].params.index[1:]) == ["gradeB", "gradeA", "gradeC"]
