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
    assert study.predictors == ("age", "income", "Rate (%)", "grade", "home", "branch_code")
    assert "600 used" in cli("check", "study.yaml")
    assert "exists already" in cli("init", "My Loans.csv", "--target", "default", "--event", "1", code=1)


@pytest.mark.processes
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
        kids=rng.poisson(0.5, 3000),
        cards=rng.poisson(2, 3000),
        tier=rng.integers(1, 5, 3000),
        twin=lambda frame: frame["rate"] * 2,
        paid_fees=1.0,
    )
    loans.loc[:1, ["age", "paid_fees"]] = 666, 5
    loans.loc[:9, "home"] = ["boat", "tent"] * 5
    study = draft(loans)
    assert (study.categorical, study.expect["age"].special, study.pool_below) == (("tier",), (666,), 20)
    assert "paid_fees" not in study.predictors
    assert (list(study.formulas), study.formulas["pairs"].pairs) == (["smooth", "pairs", "card", "full"], 10)


def test_too_few_defaults_for_all_columns_get_a_penalty(draft):
    loans = book(2000).assign(town=np.resize([f"t{n}" for n in range(40)], 2000))
    study = draft(loans.assign(default=loans["default"] * (loans.index < 150)))
    assert study.formulas["full"].penalty == "l2"


@pytest.mark.parametrize(("target", "event_is"), [("repaid", "good"), ("not_repaid", "bad"), ("good_bad", "bad")])
def test_which_side_the_event_is(tmp_path, target, event_is):
    book().rename(columns={"default": target}).to_csv(tmp_path / "loans.csv", index=False)
    cli("init", tmp_path / "loans.csv", "--target", target, "--event", 1, "-o", tmp_path / "study.yaml")
    assert load_study(tmp_path / "study.yaml").target.event_is == event_is


def test_ids_and_what_is_known_only_afterwards_are_found_from_their_values(draft):
    rng, loans = np.random.default_rng(0), book(2000)
    repaid = np.where(loans["default"], rng.uniform(0, 0.8, 2000), rng.uniform(1, 1.3, 2000))
    study = draft(
        loans.assign(
            LoanNumber=rng.permutation(90_000)[:2000],
            Acct=10**9 + rng.permutation(900_000)[:2000],
            received=(loans["income"] * repaid).round(2),
            extra=loans["default"] * rng.integers(0, 2, 2000) * rng.uniform(5, 90, 2000),
            monthly_payment=(loans["income"] * rng.uniform(0.01, 0.03, 2000)).round(2),
        )
    )
    assert study.predictors == ("age", "income", "rate", "grade", "home", "monthly_payment")


def test_protected_columns_are_known_by_name_label_and_family(draft):
    place = np.resize([0, 1, 2], 600)
    columns = {"MARRIAGE": place, "Geschlecht": place % 2, "x7": np.resize(["Male", "Female"], 600)}
    columns |= {f"status_{name}": (place == code).astype(int) for code, name in enumerate(["Married", "Other"])}
    assert draft(book().assign(**columns, has_car=place % 2)).prohibited == tuple(columns)


@pytest.mark.parametrize("name", ["weight", "w"])
def test_a_sampling_weight_is_used_as_one(draft, name):
    loans = book().assign(car_weight=np.arange(600) % 300 + 900)
    study = draft(loans.assign(**{name: np.where(loans["default"], 1, 5)}))
    assert (study.weights, "car_weight" in study.predictors) == (name, True)


def test_codes_that_stand_apart_are_special_and_a_long_tail_is_not(draft):
    loans = book(3000).assign(late=np.random.default_rng(0).poisson(1, 3000))
    loans.loc[:20, "late"], loans.loc[21, "late"] = 98, 96
    assert {name: rule.special for name, rule in draft(loans).expect.items() if rule.special} == {"late": (96, 98)}


def test_padded_amounts_are_numbers_and_a_minus_can_be_the_event(draft):
    loans = book(2000).assign(limit=lambda frame: (frame["income"] // 50).map("{:05.0f}".format))
    study = draft(loans.assign(default=np.where(loans["default"], "-", "+")), "--event", "-")
    assert (study.numeric, study.target.event) == (("limit",), ("-",))
    assert "2,000 used" in cli("check", "study.yaml")


def test_a_file_that_is_parted_by_spaces_is_drafted(tmp_path):
    book().replace({"own": "own home"}).to_csv(tmp_path / "loans.asc", sep=" ", index=False)
    cli("init", tmp_path / "loans.asc", "--target", "default", "--event", 1, "-o", tmp_path / "study.yaml")
    assert "600 used" in cli("check", tmp_path / "study.yaml")


def test_scores_that_are_ten_times_too_large_are_pointed_out_and_outliers_take_one_line(draft):
    loans = book(1000).assign(score=np.random.default_rng(0).integers(550, 800, 1000))
    loans.loc[:49, "score"] *= 10
    loans.loc[0, "income"] = 123_456_789
    draft(loans)
    assert "2 columns have extreme outliers: income (1), score (50)." in cli("check", "study.yaml")


def test_columns_that_overlap_stay_in_the_fit_and_form_a_reason_group(tmp_path):
    loans, rng = book(4000), np.random.default_rng(0)
    late = rng.random(4000) < 0.1
    loans = loans.assign(quoted=loans["rate"] + rng.normal(0, 0.8, 4000))
    loans = loans.assign(days=late * rng.integers(1, 90, 4000), arrears=late * rng.integers(1, 900, 4000))
    loans.to_csv(tmp_path / "loans.csv", index=False)
    cli("init", tmp_path / "loans.csv", "--target", "default", "--event", 1, "-o", tmp_path / "study.yaml")
    study = load_study(tmp_path / "study.yaml")
    assert list(study.reason_groups.values()) == [("rate", "quoted"), ("days", "arrears")]
    assert study.formulas["pairs"].formula == "default ~ s(.)"
    assert "The data passed" in cli("check", tmp_path / "study.yaml")


def test_a_postcode_is_not_drafted_as_a_quantity(tmp_path):
    book(900).assign(zip_code=np.random.default_rng(0).integers(10_000, 10_400, 900)).to_csv(
        tmp_path / "a.csv", index=False
    )
    text = cli("init", tmp_path / "a.csv", "--target", "default", "--event", 1, "-o", tmp_path / "study.yaml")
    assert "Left out: zip_code (a postcode" in text
