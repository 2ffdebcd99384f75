"""`init` finds repeat borrowers, codes, protected columns, dates and leaks, and a run holds to that."""

import numpy as np
import pandas as pd
import pytest

import creditglm
import invented
from creditglm.data.borrowers import borrower_columns
from creditglm.drafting.codes import special_codes
from creditglm.study.loading import load_study
from creditglm.training.stages import Stages
from support import book, cli, data_file, write_study


def drafted(folder, loans):
    loans.to_csv(folder / "loans.csv", index=False)
    cli("init", folder / "loans.csv", "--target", "bad", "--event", 1, "-o", folder / "study.yaml")
    return load_study(folder / "study.yaml")


def assert_nobody_is_on_two_sides(study, person):
    split = Stages(study).split
    train, test = (pd.util.hash_pandas_object(side.frame[person], index=False) for side in (split.train, split.test))
    assert not set(train) & set(test)
    assert not any(set(train[fold]) & set(train[~fold]) for fold in split.folds)


@pytest.mark.parametrize("header", ["ID", "customer_no", "AccountId"])
def test_a_repeating_id_is_the_group_and_no_predictor(tmp_path, header):
    study = drafted(tmp_path, invented.account_months(300, 20).rename(columns={"ID": header}))
    assert (study.split.group, header in study.predictors) == (header, False)
    assert_nobody_is_on_two_sides(study, [header])


@pytest.mark.parametrize("months", [1, 3])
def test_a_person_under_several_ids_stays_on_one_side(tmp_path, months):
    loans, person = invented.repeat_customers(), ["days_since_birth", "days_employed", "income"]
    loans["amount"] = np.random.default_rng(0).lognormal(9, 0.5, len(loans)).round(-1)  # each loan has its own
    study = drafted(tmp_path, loans.loc[loans.index.repeat(months)])
    assert list(study.split.group) == person
    assert set(person) < set(study.predictors)
    assert_nobody_is_on_two_sides(study, person)


def test_a_study_that_names_no_group_is_tested_on_new_people_unless_it_says_that_none_repeats(tmp_path):
    loans = invented.repeat_customers().rename(columns={"bad": "default"})
    keys = {"id": "account_id", "formulas": {"a": {"formula": "default ~ s(.)", "pairs": 3}}}
    assert creditglm.run(write_study(tmp_path, loans, **keys)).leaderboard["test_auc"].max() < 0.6
    assert (
        "account_id" in Stages(load_study(write_study(tmp_path, loans, split={"group": []}, **keys))).split.description
    )


@pytest.mark.parametrize("seed", range(3))
def test_loans_that_are_merely_alike_are_no_borrower(seed):
    coarse = invented.coarse_columns(5000, seed).assign(
        rate=lambda loans: 3 + 2 * loans["grade"], branch_id=np.arange(5000) % 40
    )
    dormant = invented.ordinary(5000, seed)
    dormant.loc[:400, ["bureau_score", "income", "debt_to_income", "bad"]] = 0
    bad_first = invented.ordinary(5000, seed).sort_values("bad")
    for loans in (coarse, dormant, bad_first, invented.bureau_codes()):
        assert borrower_columns(loans, loans["bad"].to_numpy(bool), loans.columns.drop("bad")) == ()


def test_the_card_applications_have_people_under_several_ids(tmp_path):
    history = pd.read_csv(data_file("card_history.csv.gz"), dtype={"STATUS": str})
    bad = history["STATUS"].isin(list("2345")).groupby(history["ID"]).max().astype(int).rename("bad")
    study = drafted(tmp_path, pd.read_csv(data_file("card_applications.csv.gz")).join(bad, "ID", "inner"))
    assert {"DAYS_BIRTH", "DAYS_EMPLOYED", "AMT_INCOME_TOTAL"} < set(study.split.group)
    assert study.expect["DAYS_EMPLOYED"].special == (365_243,)


@pytest.mark.parametrize(
    ("ordinary", "codes"),
    [
        (range(84), [-9, -8, -7]),
        (range(10), [-1]),
        (range(12), [96, 98]),
        (range(300, 851), [9997, 9998, 9999]),
        (range(500), [-999, 999]),
        (range(300, 851), [0, 1, 4]),
        (range(1200), []),
        (range(-40, 90), []),
    ],
)
def test_special_codes(ordinary, codes):
    assert special_codes(pd.Series([*np.repeat(ordinary, 8), *np.repeat(codes, 20)], dtype=float)) == codes


def test_the_thin_negative_tail_of_a_quantity_is_no_code():
    assert special_codes(pd.Series(np.random.default_rng(0).normal(6, 2.5, 5000).round())) == []


def test_family_status_birthplace_nationality_and_sparse_free_text(tmp_path):
    loans = invented.protected_and_free_text()
    study = drafted(tmp_path, loans.assign(household=loans["family_status"]))
    assert study.prohibited == ("family_status", "etranger", "state_of_birth", "household")
    assert study.predictors == ("bureau_score", "income", "debt_to_income", "purpose")


def test_a_date_that_is_stored_as_a_number_is_no_predictor(tmp_path):
    rng, loans = np.random.default_rng(0), invented.ordinary(2000)
    day = pd.Series(pd.Timestamp("2019-01-01") + pd.to_timedelta(rng.integers(0, 1500, 2000), unit="D"))
    serial = (day - pd.Timestamp("1899-12-30")).dt.days
    dates = {
        "a": day.dt.strftime("%Y%m%d").astype(int),
        "b": day.dt.strftime("%Y%m").astype(int).mask(rng.random(2000) < 0.1, 0),
        "c": (serial - 25_569) * 86_400,
        "ApprovalDate": serial - 21_916,
        "issued_on": serial,
        "approval_year": day.dt.year,
    }
    others = {"days_since_issue": 45_000 - serial, "salary": serial, "loan_value": rng.integers(190_000, 210_000, 2000)}
    study = drafted(tmp_path, loans.assign(**dates, **others))
    assert set(study.predictors) == {*loans.columns.drop("bad"), *others}


def test_weights_are_explained(tmp_path):
    study = drafted(tmp_path, invented.sampled(20))
    assert (study.weights, study.weights_are) == ("weight", "sampling")


def test_a_leak_is_left_out_and_one_that_is_put_back_fails_a_gate_that_can_be_waived(tmp_path):
    loans = invented.leaks()
    assert drafted(tmp_path, loans).predictors == ("bureau_score", "income", "debt_to_income", "purpose")
    study = write_study(tmp_path / "edited", loans, target={"column": "bad", "event": 1}, formulas={"a": "bad ~ ."})
    [gate] = [gate for gate in creditglm.run(study).gates if gate.name == "leaks"]
    assert not gate.passed
    assert "latest_bureau_score" in gate.figure
    assert "property_value" in gate.figure
    approval = ["approve", study, 1, "--by", "validator", "--reason", "Known at application"]
    assert "leaks" in cli(*approval, code=1)
    cli(*approval, "--waive", "leaks")


def test_a_leak_that_a_model_does_not_use_fails_no_gate_of_it(tmp_path):
    loans = book().assign(recovered=lambda loans: loans["default"] * loans["income"])
    formulas = {"honest": "default ~ rate", "leaking": "default ~ rate + recovered"}
    creditglm.run(study := write_study(tmp_path, loans, formulas=formulas))
    cli("register", study, "honest-logit")
    cli("approve", study, 2, "--by", "validator", "--reason", "reviewed")


def test_a_column_that_is_filled_almost_only_for_bad_loans_is_a_leak(tmp_path):
    rng, loans = np.random.default_rng(0), invented.ordinary()
    agency = np.where((loans["bad"] == 1) & (rng.random(6000) < 0.3), rng.choice(list("abcd"), 6000), None)
    fees = (rng.random(6000) < np.where(loans["bad"], 0.4, 0.001)) * rng.uniform(5, 90, 6000)
    assert drafted(tmp_path, loans.assign(agency=agency, fees=fees)).predictors == tuple(loans.columns.drop("bad"))


def test_an_id_with_an_unknown_name_is_found_though_the_other_columns_drift(tmp_path):
    loans = invented.account_months(1500, 4).rename(columns={"ID": "CIF"})
    drift = np.random.default_rng(0).integers(-9, 10, (len(loans), 2)) * [1, 100]
    loans[["bureau_score", "income"]] += drift
    study = drafted(tmp_path, loans.drop(columns="purpose"))
    assert (study.split.group, "CIF" in study.predictors) == ("CIF", False)


def test_a_very_wide_table_has_no_borrower():
    """The chance that two of its rows agree in every column is too small for a float."""
    loans = pd.DataFrame(np.random.default_rng(0).integers(0, 100, (500, 400))).rename(columns=str)
    assert borrower_columns(loans, np.arange(500) % 3 == 0, loans.columns) == ()
