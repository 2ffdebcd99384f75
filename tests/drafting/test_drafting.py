import json

import numpy as np
import pandas as pd
import pytest

from creditglm.data.naming import sounding_later, sounds_protected
from creditglm.study.loading import load_study
from support import book, cli, data_file


@pytest.fixture
def draft(tmp_path, monkeypatch):
    def drafted(loans, *options):
        monkeypatch.chdir(tmp_path)
        loans.to_csv("loans.csv", index=False)
        cli("init", "loans.csv", "--target", "default", *(options or ("--event", 1)))
        return load_study("study.yaml")

    return drafted


def test_init_drafts_a_study_that_passes_unedited(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    book().rename(columns={"rate": "Rate (%)"}).assign(
        LoanID=range(1000, 1600),
        opened=pd.date_range("2022-01-01", periods=600),
        gender=np.resize(["f", "m"], 600),
        branch_code=np.resize([11, 12, 13], 600),
        remark=[f"called on day {n}" for n in range(600)],
    ).to_csv("My Loans.csv", sep=";", decimal=",", index=False)
    cli("init", "My Loans.csv", "--target", "Default", "--event", "1")
    study = load_study("study.yaml")
    assert (study.id, study.date, study.prohibited, study.categorical) == (
        "LoanID",
        "opened",
        ("gender",),
        ("branch_code",),
    )
    assert study.formulas["full"].formula == "default ~ age + income + `Rate (%)` + grade + home + branch_code"
    assert "600 used" in cli("check", "study.yaml")
    assert "exists already" in cli("init", "My Loans.csv", "--target", "default", "--event", "1", code=1)


def test_a_real_messy_file_goes_from_init_to_a_leaderboard(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("init", data_file("consumer_loans_raw.csv"), "--target", "loan_status", "--event", "1")
    text = cli("check", "study.yaml")
    assert '"person_age": 5 of 32,581 rows are above 100 (lines 83, 185, 577, 749, 32299)' in text
    assert '"person_emp_length": 2 of 32,581 rows are above 70 (lines 2, 212)' in text
    result = json.loads(cli("run", "study.yaml", "--json"))
    assert result["variants"][0]["metrics"]["test_auc"] > 0.85
    assert result["counts"]["rows_quarantined"] == 5


def test_several_outcomes_are_sorted_on_the_command_line(draft):
    loans = book()
    loans["default"] = np.where(loans["default"], np.resize(["Late", "Lost"], 600), "Paid")
    loans.loc[:19, "default"] = ["Current", None] * 10
    target = draft(loans, "--event", "late", "--event", "Lost", "--exclude", "Current").target
    assert (target.event, target.exclude) == (("Late", "Lost"), ("Current", "(blank)"))
    assert "580 used" in cli("check", "study.yaml")


def test_names_that_sound_protected_or_known_only_later():
    protected = ["black", "White", "hispan", "is_male", "applicantRace", "Sex & Marital Status"]
    assert list(filter(sounds_protected, [*protected, "black_list", "white collar", "trace", "email"])) == protected
    later = ["paid_total", "total_pymnt", "out_prncp", "recoveries", "last_pymnt_amnt", "balance"]
    assert sounding_later([*later, "Account Balance", "installment", "months_since_paid_off_loan"]) == later
    assert sounding_later(["balance", "income"]) == []


def test_counts_stay_numbers_and_codes_are_found(draft):
    rng = np.random.default_rng(0)
    loans = book(3000).assign(
        kids=rng.poisson(0.5, 3000), tier=rng.integers(1, 5, 3000), twin=lambda frame: frame["rate"] * 2, paid_fees=1.0
    )
    loans.loc[:1, ["age", "paid_fees"]] = 666, 5
    loans.loc[:9, "home"] = ["boat", "tent"] * 5
    study = draft(loans)
    assert (study.categorical, study.expect["age"].special, study.pool_below) == (("tier",), (666,), 20)
    assert "paid_fees" not in study.formulas["full"].formula
    small = set(study.formulas["small"].formula.split())
    assert (len(small & {"rate", "twin"}), "grade" in small) == (1, True)


def test_too_few_defaults_for_all_columns_get_a_penalty(draft):
    loans = book(2000).assign(town=np.resize([f"t{n}" for n in range(40)], 2000))
    study = draft(loans.assign(default=loans["default"] * (loans.index < 150)))
    assert study.formulas["full"].penalty == "l2"


@pytest.mark.parametrize(("target", "event_is"), [("repaid", "good"), ("not_repaid", "bad"), ("good_bad", "bad")])
def test_which_side_the_event_is(tmp_path, target, event_is):
    book().rename(columns={"default": target}).to_csv(tmp_path / "loans.csv", index=False)
    cli("init", tmp_path / "loans.csv", "--target", target, "--event", 1, "-o", tmp_path / "study.yaml")
    assert load_study(tmp_path / "study.yaml").target.event_is == event_is
