"""A model gives no probability for a row, or a file, that is unlike anything it was trained on."""

import json

import mlflow
import numpy as np
import openpyxl
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from mlflow.models import Model as MlflowModel
from mlflow.pyfunc import PyFuncModel, scoring_server
from sklearn.model_selection import train_test_split

import creditglm
from creditglm import GLMClassifier, glm
from creditglm.data.tables import delimited
from creditglm.tracking.pyfunc import Scorer
from support import cli, edit, fitted, lender, read, scored, store_of, write_study

RISKY = {"income": 21_000, "years": 2, "dti": 58.5, "flag": 1, "region": "10"}
FAR_OUT = [("income", 2_100_000), ("years", 999), ("dti", -999), ("income", -1), ("income", 21), ("flag", 2)]


def test_a_far_out_value_gets_no_probability_through_any_interface(lending):
    applicants = pd.DataFrame([RISKY, *(RISKY | {column: value} for column, value in FAR_OUT)])
    applicants.to_csv(lending.with_name("new.csv"), index=False)
    model = creditglm.load(lending, 1)
    pyfunc = mlflow.pyfunc.load_model(store_of(lending).client.get_model_version("book", "1").source)
    for scores in (scored(lending, "new.csv"), model.score(applicants), pyfunc.predict(applicants)):
        assert scores["decision"].fillna("").tolist() == ["decline"] + [""] * len(FAR_OUT)
        assert scores["status"][2] == '"years" is far outside its training range of 0 to 39: 999'
        for status, (column, value) in zip(scores["status"][1:], FAR_OUT, strict=True):
            assert status.startswith(f'"{column}" is far outside')
            assert status.endswith(f": {value}")
    with pytest.warns(creditglm.UnscoredRowsWarning, match="6 rows"):
        assert model.predict(applicants).count() == 1


def test_the_range_is_rounded_and_leaves_a_mistyped_row_out(lending):
    text, incomes = creditglm.load(lending, 1).to_json(), lender()["income"][1:]
    seen = json.loads(text)["encoding"]["columns"]["income"]["range"]
    assert incomes.min() - 100 < seen["low"] <= incomes.min()
    assert incomes.max() <= seen["high"] < incomes.max() + 10_000
    assert "7654321" not in text
    assert f"{incomes.max():.0f}" not in text


@pytest.mark.parametrize("term", ["years", "woe(years)", "pmin(years, 30)", "ns(years, 2)", "offset(years / 50)"])
def test_it_holds_under_every_term_and_a_value_just_outside_is_scored(term):
    scores = glm(f"default ~ {term}", lender()).score(pd.DataFrame({"years": [45, 999]}))
    assert scores["probability"].notna().tolist() == [True, False]


def test_predict_on_a_fit_still_extrapolates():
    model = glm("default ~ years", loans := lender())
    assert model.predict({"years": 200}).item() == pytest.approx(1 / (1 + np.exp(-model.params @ [1, 200])))
    classifier = GLMClassifier().fit(loans[["years"]], loans["default"])
    assert classifier.predict(pd.DataFrame({"years": [200]})).tolist() == [0]


def test_declared_codes_pass_and_the_studys_limits_prevail():
    loans, applicants = lender(), pd.DataFrame({"years": [-9, 150, 250, 999, None]})
    by_rule = fitted("default ~ years", loans, screens={"years": {"special": -9, "min": 0, "max": 200}})
    assert by_rule.score(applicants)["status"].str[:22].tolist() == [
        *("ok", "ok", '"years" breaks the rul', '"years" breaks the rul', '"years" is blank, as i')
    ]
    only_warned = fitted("default ~ years", loans, screens={"years": {"max": 200, "on_fail": "warn"}})
    assert only_warned.score(applicants)["probability"].notna().tolist() == [False, True, False, False, False]
    loans.loc[:99, "years"] = 999
    in_formula = glm("default ~ woe(years, special = c(-9, 999))", loans)
    assert in_formula.score(applicants)["probability"].notna().tolist() == [True, False, False, True, False]


@pytest.mark.parametrize("term", ["years", "woe(years)", "woe(log1p(years))"])
def test_a_blank_that_training_never_had_is_unknown_unless_the_median_is_allowed(term):
    loans, blank = lender(), {"years": None}
    assert (
        glm(f"default ~ {term}", loans).score(blank)["status"].item() == '"years" is blank, as it never was in training'
    )
    allowed = glm(f"default ~ {term}", loans, median_for="years")
    assert allowed.predict(blank).item() == allowed.predict({"years": loans["years"].median()}).item()


def test_a_value_that_a_rule_blanks_is_as_unknown_as_a_blank():
    model = fitted("default ~ years", lender(), screens={"years": {"max": 70, "on_fail": "blank"}})
    assert model.score({"years": 999})["status"].item() == '"years" counts as blank, as it never did in training: 999'


def test_the_study_can_allow_the_median(tmp_path):
    study = write_study(tmp_path, lender(600), formulas={"a": "default ~ years + dti"}, median_for=["Years"])
    scores = creditglm.run(study).models["a-logit"].score(pd.DataFrame({"years": [None, 3], "dti": [30, None]}))
    assert scores[["status", "filled"]].fillna("").to_numpy().tolist() == [
        ["ok", "years"],
        ['"dti" is blank, as it never was in training', ""],
    ]


@pytest.mark.parametrize(
    ("column", "factor", "rows"),
    [("dti", 0.01, 500), ("dti", 0.01, 4), ("income", 0.001, 50), ("income", 1 / 12, 200), ("years", 12, 80)],
)
def test_a_file_on_another_scale_is_refused_unless_it_is_meant(lending, column, factor, rows):
    applicants = lender(rows, seed=5)
    applicants[column] *= factor
    applicants.to_csv(lending.with_name("new.csv"), index=False)
    refusal = scored(lending, "new.csv", code=1)
    assert f'column "{column}": the values are about' in refusal
    assert f"--accept-scale {column}" in refusal
    model = creditglm.load(lending, 1)
    with pytest.warns(UserWarning, match=f'"{column}" is about'):
        together = model.score(applicants)
    alone = pd.concat(model.score(applicants[row : row + 1]) for row in range(4))
    np.testing.assert_array_equal(together["probability"][:4], alone["probability"])
    meant = scored(lending, "new.csv", "--accept-scale", column.upper())
    np.testing.assert_allclose(meant["probability"], model.score(applicants, accept_scale=[column])["probability"])
    edit(lending, accept_scale=[column])
    assert len(scored(lending, "new.csv")) == rows


def test_each_file_is_judged_alone_and_to_its_end(lending, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 500)
    rising = lender(900, seed=6).sort_values("years")
    rising.to_csv(lending.with_name("month-1.csv"), index=False)
    assert (scored(lending, "month-1.csv")["status"] == "ok").all()
    lending.with_name("out.csv").unlink()
    rising[:40].assign(dti=rising["dti"] / 100).to_csv(lending.with_name("month-2.csv"), index=False)
    assert 'month-2.csv, column "dti"' in scored(lending, "month-*.csv", code=1)


@pytest.mark.filterwarnings("error:.*than in training throughout")
@pytest.mark.parametrize("rows", [1, 2, 3, 5, 20, 300])
def test_files_from_the_same_book_are_not_taken_for_another_scale(lending, rows):
    model = creditglm.load(lending, 1)
    assert all(model.score(lender(rows, seed))["status"].eq("ok").all() for seed in range(10, 60))


@pytest.mark.parametrize("rows", [1, 30])
def test_a_workbook_that_shows_percentages_is_refused(lending, rows):
    applicants = lender(rows, seed=5)
    applicants.assign(dti=applicants["dti"] / 100).to_excel(path := lending.with_name("new.xlsx"), index=False)
    workbook = openpyxl.load_workbook(path)
    for cell in workbook.active["D"][1:]:
        cell.number_format = "0.0%"
    workbook.save(path)
    assert "show a percentage but hold a fraction" in scored(lending, "new.xlsx", code=1)


@pytest.mark.parametrize("block_bytes", [10, 10_000])
def test_a_fraction_among_percentages_is_refused_and_a_bare_percentage_is_not(lending, monkeypatch, block_bytes):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 60 if block_bytes == 10 else block_bytes)

    def with_ratios(*ratios):
        pd.DataFrame([RISKY | {"dti": ratio} for ratio in ratios]).to_csv(lending.with_name("new.csv"), index=False)
        return "new.csv"

    assert "0.4 beside 40% (line 14)" in scored(lending, with_ratios(*["40%"] * 12, "0.4"), code=1)
    assert "0.4 beside 40%" in scored(lending, with_ratios("0.4", *["30"] * 12, "40%"), code=1)
    assert scored(lending, with_ratios("40%", "40"))["probability"].nunique() == 1


def test_training_refuses_a_file_on_another_scale_than_the_rest(tmp_path):
    lender(600).to_csv(tmp_path / "a.csv", index=False)
    lender(200, seed=1).assign(income=lambda loans: loans["income"] * 100).to_csv(tmp_path / "b.csv", index=False)
    formulas = {"a": "default ~ income + dti"}
    for keys in ({"data": "?.csv"}, {"data": "a.csv", "split": {"test_data": "b.csv"}}):
        assert "100 times larger than those of a.csv" in cli(
            "check", write_study(tmp_path, formulas=formulas, **keys), code=1
        )
    cli("check", write_study(tmp_path, data="?.csv", formulas=formulas, accept_scale="income"))


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("south_german_credit.csv", "credit_risk"),
        ("german_credit_coded.csv", "Creditability"),
        ("loans_train.csv", "loan_status"),
        ("consumer_loans_raw.csv", "loan_status"),
        ("home_equity.csv", "BAD"),
        ("give_me_some_credit.csv", "SeriousDlqin2yrs"),
        ("taiwan_cards.csv", "default.payment.next.month"),
    ],
)
def test_under_one_held_out_row_in_a_thousand_is_turned_away(name, target):
    loans = read(name)
    loans = loans.select_dtypes("number").assign(**{target: loans[target] == loans[target][0]})
    for seed in range(5):
        train, test = train_test_split(loans, test_size=0.3, random_state=seed, stratify=loans[target])
        model = glm(f"`{target}` ~ .", train, penalty="l2", standardize=True).changed(extrapolates=False)
        assert model.score(test)["probability"].isna().mean() < 0.001


def test_a_small_percentage_that_arrives_as_a_fraction_is_far_outside():
    model = glm("default ~ rate", lender().assign(rate=lambda loans: 5 + loans["dti"] / 4))
    assert model.score(pd.DataFrame({"rate": [4, 0.12]}))["probability"].notna().tolist() == [True, False]


def test_a_rule_that_blanks_values_does_not_hide_another_scale():
    loans = lender()
    fit = fitted("default ~ dti", loans, screens={"dti": {"max": 100, "on_fail": "blank"}}, median_for=["dti"])
    with pytest.warns(UserWarning, match="100 times larger"):
        fit.changed(extrapolates=False).score(loans.assign(dti=loans["dti"] * 100))


def test_a_rest_request_that_lacks_a_column_is_told_which(lending):
    served = PyFuncModel(MlflowModel(), Scorer(creditglm.load(lending, 1), is_served=False))
    served._model_impl._is_served = True  # without replacing this process's reader of CSV
    request = json.dumps({"dataframe_records": [{key: value for key, value in RISKY.items() if key != "dti"}]})
    with pytest.raises(MlflowException) as refusal:
        scoring_server.invocations(request, "application/json", served, None)
    assert 'There is no column "dti"' in refusal.value.message
