"""`init` drafts the outcome, and the draft runs as it is."""

import pandas as pd
import pytest

from creditglm.study.loading import load_study
from open_book import behavioural_outcomes_of, day_in, loans_of, month_of, open_book, outcomes_of
from support import cli, data_file

BOOK = open_book(1000)


def drafted(folder, data, *options):
    if isinstance(data, pd.DataFrame):
        data.to_csv(folder / "loans.csv", index=False)
        data = folder / "loans.csv"
    cli("init", data, *options, "-o", folder / "study.yaml")
    return folder / "study.yaml"


@pytest.mark.parametrize(
    "options", [[], ["--exclude", "Current"], ["--non-event", "Current", "--non-event", "Fully Paid"]]
)
def test_from_a_status_and_dates(tmp_path, options):
    run = BOOK.loans.ended_on.fillna(day_in(39)).map(month_of) - BOOK.loans.made_on.map(month_of)
    planned = BOOK.loans.made_on.map(lambda day: day_in(month_of(day) + 36))
    loans = BOOK.loans.assign(instalments=run, maturity_date=planned)
    study = drafted(tmp_path, loans, "--target", "status", "--event", "Charged Off", *options)
    assert (load_study(study).target.open, load_study(study).predictors) == (("Current",), ("score",))
    assert "Left out: instalments (a likely leak: it measures how long the loan has run)" in study.read_text()
    assert outcomes_of(study) == BOOK.outcomes()


def test_the_start_is_the_latest_date_before_the_end(tmp_path):
    loans = BOOK.loans.rename(columns={"made_on": "T1"})
    loans.insert(0, "T0", loans.T1.map(lambda day: day_in(month_of(day) - 30)))
    assert outcomes_of(drafted(tmp_path, loans, "--target", "status", "--event", "Charged Off")) == BOOK.outcomes()


def test_a_word_among_the_arrears_is_named(tmp_path):
    BOOK.history.assign(dpd=BOOK.history.dpd.astype(str).mask(BOOK.history.index % 200 == 1, "XX")).to_csv(
        tmp_path / "h.csv", index=False
    )
    study = drafted(tmp_path, BOOK.applications, "--history", tmp_path / "h.csv", "--target", "dpd", "--at-least", 90)
    assert load_study(study).target.non_event == ("XX",)


def test_from_a_flag_and_dates_that_are_numbers(tmp_path):
    loans = BOOK.loans[["loan_id", "score"]].assign(bad=BOOK.loans.status == "Charged Off")
    loans["orig_month"] = BOOK.loans.made_on.map("{:%Y%m}".format)
    loans["default_month"] = BOOK.loans.ended_on[loans.bad].map("{:%Y%m}".format)
    assert outcomes_of(drafted(tmp_path, loans, "--target", "bad", "--event", "TRUE")) == BOOK.outcomes()


@pytest.mark.parametrize("event", [["--at-least", 90], ["--event", 90]])
def test_from_a_history(tmp_path, event):
    BOOK.history.drop(columns="score").to_csv(history := tmp_path / "history.csv", index=False)
    study = drafted(tmp_path, BOOK.loans, "--history", history, "--target", "dpd", *event)
    assert load_study(study).predictors == ("score",)  # the table's own status gives the outcome away
    assert outcomes_of(study) == BOOK.outcomes()


def test_from_a_history_alone(tmp_path):
    study = drafted(tmp_path, BOOK.history, "--history", tmp_path / "loans.csv", "--target", "dpd", "--at-least", 90)
    assert load_study(study).predictors == ("dpd", "score")
    assert behavioural_outcomes_of(study) == BOOK.behavioural_outcomes()


def test_a_large_table_is_drafted_from_a_glimpse(tmp_path, in_parts):
    in_parts(rows=4000)
    study = drafted(tmp_path, BOOK.history.sort_values("month"), "--target", "dpd", "--at-least", 90)
    assert load_study(study).predictors == ("dpd", "score")


def test_a_book_that_is_too_young_is_refused(tmp_path):
    BOOK.loans[BOOK.loans.made_on > day_in(30)].to_csv(data := tmp_path / "loans.csv", index=False)
    refusal = cli("init", data, "--target", "status", "--event", "Charged Off", "-o", tmp_path / "study.yaml", code=1)
    assert "has no row with a 12-month outcome" in refusal


def test_lending_club_has_only_the_last_payment(tmp_path):
    data = data_file("lending_club_raw.csv")
    study = drafted(tmp_path, data, "--target", "loan_status", "--event", "Charged Off")
    assert "a default is dated by the loan's last payment" in study.read_text()
    loans = pd.read_csv(data, dtype={"id": str}).set_index("id")
    made, paid = (pd.to_datetime(loans[name], format="%b-%Y") for name in ("issue_d", "last_pymnt_d"))
    is_bad = loans.loan_status.isin(["Charged Off", "Default"]) & ~(paid > made + pd.DateOffset(months=12))
    frame, bad = loans_of(study)
    assert dict(zip(frame.id, bad, strict=True)) == is_bad[made <= "2014-08-01"].to_dict()


def test_cards_have_numbered_months_and_no_date(tmp_path):
    events = [word for label in "2345" for word in ("--event", label)]
    data, history = data_file("card_applications.csv.gz"), data_file("card_history.csv.gz")
    study = drafted(tmp_path, data, "--history", history, "--target", "STATUS", *events)
    rows = pd.read_csv(history, dtype={"ID": str, "STATUS": str})
    start = rows.groupby("ID").MONTHS_BALANCE.min()
    default = rows[rows.STATUS.isin(list("2345"))].groupby("ID").MONTHS_BALANCE.min().reindex(start.index)
    is_used = (start <= -12) & start.index.isin(pd.read_csv(data, dtype=str).ID)
    frame, bad = loans_of(study)
    assert dict(zip(frame.ID, bad, strict=True)) == (default <= start + 12)[is_used].to_dict()
