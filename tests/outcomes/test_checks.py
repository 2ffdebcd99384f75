"""What is refused, what is left out, and what fails the gate `outcomes`."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from creditglm.study.loading import load_study
from creditglm.training.stages import Stages
from open_book import (
    BEHAVIOURAL,
    ENDINGS,
    OWN_HISTORY,
    WITH_HISTORY,
    day_in,
    month_of,
    open_book,
    outcomes_of,
    study_of,
)
from support import cli

BOOK = open_book()
FLAG = {"column": "flag", "event": 1}
STATUS = {"column": "status", "event": "Charged Off"}
WINDOW = {"window": {"months": 12}}


@cache
def large_book():
    return open_book(8000, months=60, hazard=0.008)


def changed(table, row, **values):
    table = table.astype(dict.fromkeys(values, object))
    table.loc[row, list(values)] = list(values.values())
    return table


def biases(study):
    return " ".join(map(str, Stages(load_study(study)).outcomes.biases))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"status": "Charged Off", "ended_on": None}, "1 of 600 rows are defaults that have no date (line 5)"),
        ({"status": "Fully Paid", "ended_on": "2019-01-01"}, "1 of 600 rows are of loans that end or default before"),
        ({"status": "Fully Paid", "ended_on": "soon"}, "1 of 600 rows have an end that is not a date (line 5)"),
        ({"status": "Sold", "ended_on": "2023-04-30"}, 'does not list (line 5).\nOnly "Fully Paid" is taken to mean'),
        ({"status": "In default", "ended_on": None}, "1 of 600 rows have a status that the study does not list"),
        ({"status": None}, "1 of 600 rows have no status (line 5)"),
        ({"made_on": None}, '"made_on": 1 of 600 rows are blank (line 5)'),
    ],
)
def test_a_loan_whose_outcome_cannot_be_told_is_refused(tmp_path, values, message):
    assert message in cli("check", study_of(tmp_path, changed(BOOK.loans, 3, **values), ENDINGS), code=1)


def test_such_a_loan_can_be_dropped_and_is_then_counted(tmp_path):
    loans = changed(BOOK.loans, 3, status="Charged Off", ended_on=None)
    said = cli("check", study_of(tmp_path, loans, ENDINGS, expect={"ended_on": {"on_fail": "drop"}}))
    assert "1 of 600 rows are defaults that have no date (line 5). They are left out." in said


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"month": "2021-13"}, 'history.csv, column "month": 1 of {} rows are blank, or are not a period (line 5)'),
        ({"loan_id": None}, 'history.csv, column "loan_id": 1 of {} rows are blank (line 5)'),
        ({"dpd": "CO"}, 'history.csv, column "dpd": 1 of {} rows are not a number (line 5)'),
        ({"month": BOOK.history.month[2], "dpd": 95}, "earlier row, with another dpd (line 5)"),
    ],
)
def test_a_history_with_a_fault_is_refused(tmp_path, values, message):
    study = study_of(tmp_path, BOOK.applications, WITH_HISTORY, changed(BOOK.history, 3, **values))
    assert message.format(f"{len(BOOK.history):,}") in cli("check", study, code=1)


def test_tables_that_do_not_belong_together_are_refused(tmp_path):
    def refusal(applications=BOOK.applications, history=BOOK.history, target=WITH_HISTORY):
        return cli("check", study_of(tmp_path, applications, target, history), code=1)

    assert "none of its ids is in history.csv" in refusal(history=BOOK.history.assign(loan_id=BOOK.history.loan_id * 7))
    late = changed(BOOK.applications, 3, made_on="2025-01-01")
    assert "1 of 600 rows are of loans that end or default before they start (line 5)" in refusal(late)
    assert "no loan in history.csv has 180 or more days" in refusal(target=WITH_HISTORY | {"event": {"at_least": 180}})
    assert 'There is no column "dpd" in history.csv' in refusal(history=BOOK.history.drop(columns="dpd"))
    assert "history.csv has no rows" in refusal(history=BOOK.history[:0])
    assert "no value is a period" in refusal(history=BOOK.history.assign(month="never"))
    first_days = BOOK.history.month.map("01/{:%m/%Y}".format)
    assert "read.day_first" in refusal(history=BOOK.history.assign(month=first_days))


def test_a_behavioural_history_must_agree_with_itself_in_every_column(tmp_path):
    study = study_of(tmp_path, pd.concat([BOOK.history, BOOK.history[:1].assign(score=9.0)]), BEHAVIOURAL)
    assert f"earlier row, with other values (line {len(BOOK.history) + 2})" in cli("check", study, code=1)


def test_every_row_that_is_left_out_is_counted_with_its_cause(tmp_path):
    made = BOOK.applications.set_index("loan_id").made_on.map(month_of)
    absent = made.index[made.between(10, 20)][:7]
    history = BOOK.history[~BOOK.history.loan_id.isin(absent) & (BOOK.history.month >= day_in(4))]
    history = history.drop(history.index[history.groupby("loan_id").cumcount() == 5][:1])
    study = study_of(tmp_path, BOOK.applications[:-5], WITH_HISTORY, history)
    made, said = made[:-5], cli("check", study)
    has_history = made.index.isin(history.loan_id)
    expected = {
        "have no rows in the history": (~has_history).sum(),
        "are of loans whose first months came before the history begins": (has_history & (made < 3)).sum(),
        "have a window that had not ended by 2023-04-30": (made > 27).sum(),
    }
    reasons = pd.read_csv(tmp_path / ".creditglm" / "book-quarantine.csv")["(reason)"]
    assert reasons.str.partition("rows that ")[2].value_counts().to_dict() == expected
    assert all(f"{count} of 595 rows {cause}" in said for cause, count in expected.items())
    assert "it lacks 5 of the" in said
    assert f"1 of {len(history):,} rows come after a gap" in said
    assert len(outcomes_of(study)) == 595 - sum(expected.values())


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (ENDINGS | {"window": None}, "a PD needs a horizon"),
        (ENDINGS | {"history": OWN_HISTORY}, "either ended_on or history"),
        (ENDINGS | {"event_is": "good"}, "the event must be the default"),
        (ENDINGS | {"open": "Charged Off"}, "is listed twice"),
        (STATUS | {"open": "Current"}, 'Add "ended_on: <column>"'),
        (STATUS | {"event": {"at_least": 90}}, "at_least is for a column of a payment history"),
        (BEHAVIOURAL | {"event": {"atleast": 90}}, 'unknown key "target.event.atleast". Did you mean "at_least"?'),
        (BEHAVIOURAL | {"history": OWN_HISTORY | {"period_months": 5}}, "a whole number of periods"),
        (ENDINGS | {"ended_on": "closed_on"}, 'no column "closed_on", which the study names under target.ended_on'),
    ],
)
def test_keys_that_do_not_fit_together(tmp_path, target, message):
    assert message in cli("check", study_of(tmp_path, BOOK.loans, target), code=1)


def test_how_and_when_a_loan_ended_is_no_predictor(tmp_path):
    def study(right, loans=BOOK.loans):
        return study_of(tmp_path, loans, ENDINGS, formulas={"f": f"status ~ {right}"})

    assert Stages(load_study(study("."))).data.roles.predictors == ["score"]
    assert "says when a loan ended" in cli("check", study("score + is.na(ended_on)"), code=1)
    assert "cannot also be a predictor" in cli("check", study('score + I(status == "Current")'), code=1)

    made = BOOK.loans.made_on.map(month_of)
    later = BOOK.loans.assign(
        run=BOOK.loans.ended_on.fillna(day_in(39)).map(month_of) - made,
        age=39 - made,
        sold=(BOOK.loans.status == "Charged Off") * np.arange(600),
    )
    findings = Stages(load_study(study(".", later))).data.findings
    assert {finding.suspect for finding in findings if finding.leak} == {"run", "age", "sold"}


def test_a_behavioural_model_is_split_by_loan_and_may_use_the_present_arrears(tmp_path):
    stages = Stages(load_study(study_of(tmp_path, BOOK.history, BEHAVIOURAL, formulas={"f": "dpd ~ . + dpd"})))
    assert stages.data.roles.predictors == ["score", "dpd"]
    assert not set(stages.split.train.frame.loan_id) & set(stages.split.test.frame.loan_id)
    assert stages.split.train.frame.dpd.max() == 60


@pytest.mark.parametrize(
    ("target", "keys", "message"),
    [
        (STATUS | {"exclude": "Current"} | WINDOW, {}, 'left out as "Current"'),
        (STATUS | {"exclude": "Current"}, {"date": None}, 'left out as "Current"'),
        ({"column": "code", "event": "B", "exclude": "A"} | WINDOW, {}, 'left out as "A"'),
        (STATUS | {"non_event": ["Current", "Fully Paid"]} | WINDOW, {}, 'still open ("Current") and count as good'),
        (FLAG, {}, "have defaulted so far"),
        (FLAG, {"date": None}, "have defaulted so far"),
        (FLAG | WINDOW, {}, "have defaulted so far"),
        (ENDINGS | {"exclude": "Current"}, {}, "List them under target.open"),
    ],
)
def test_an_unfinished_book_is_found(tmp_path, target, keys, message):
    code = large_book().loans.status.map({"Current": "A", "Charged Off": "B", "Fully Paid": "C"})
    loans = large_book().loans.assign(code=code, flag=(code == "B").astype(int))
    found = biases(study_of(tmp_path, loans, target, **keys))
    assert message in found
    assert "target." in found


def test_so_is_an_extract_of_only_finished_loans_and_a_history_that_hides_open_ones(tmp_path):
    assert "No loan is open" in biases(study_of(tmp_path, large_book().loans.dropna(), ENDINGS))
    sparse = BOOK.history[(BOOK.history.dpd > 0) | ~BOOK.history.loan_id.duplicated()]
    assert "has no state for" in biases(study_of(tmp_path, BOOK.applications, WITH_HISTORY, sparse))
    ages = BOOK.history.assign(month=BOOK.history.groupby("loan_id").cumcount())
    undated = BOOK.applications.drop(columns="made_on")
    assert "seems to count months on book" in biases(study_of(tmp_path, undated, WITH_HISTORY, ages))


def test_so_is_an_extract_that_is_dated_too_late_or_has_lost_loans(tmp_path):
    book = large_book()
    late = ENDINGS | {"window": {"months": 12, "as_of": "2025-06-30"}}
    assert "Loans stop ending in 2024-12" in biases(study_of(tmp_path, book.loans, late))
    closed_long_ago = book.loans.loan_id[book.loans.ended_on.fillna(day_in(99)) < day_in(42)]
    purged = book.history[~book.history.loan_id.isin(closed_long_ago)]
    assert "closed loans had been removed" in biases(study_of(tmp_path, book.applications, WITH_HISTORY, purged))
    declined = book.history[book.history.loan_id % 3 > 0]
    assert not biases(study_of(tmp_path, book.applications, WITH_HISTORY, declined))

    defaults = BOOK.history[BOOK.history.dpd >= 90].groupby("loan_id").month.min()[::2]
    moved = BOOK.history[~(BOOK.history.month > BOOK.history.loan_id.map(defaults).fillna(day_in(99)))]
    moved = moved.assign(dpd=moved.dpd.mask(moved.loan_id.isin(defaults.index) & (moved.dpd == 90), 60))
    assert '"60 to 89" have no next period' in biases(study_of(tmp_path, BOOK.applications, WITH_HISTORY, moved))


def test_the_length_of_a_numbered_period_is_stated(tmp_path):
    study = study_of(tmp_path, BOOK.history.assign(month=BOOK.history.month.map(month_of)), BEHAVIOURAL)
    assert "by period 39, with each period taken as 1 month" in cli("check", study)


def test_a_month_that_no_loan_has_is_named(tmp_path):
    study = study_of(tmp_path, BOOK.applications, WITH_HISTORY, BOOK.history[BOOK.history.month != day_in(17)])
    assert "No loan has a row for 2021-06." in cli("check", study)


def test_sound_books_pass(tmp_path):
    book, longer = large_book(), open_book(4000, months=100, hazard=0.012)
    finished = longer.loans[longer.loans.made_on <= day_in(59)]
    flag = finished.loan_id.astype(str).map(longer.outcomes()).astype(int)
    is_young, rng = finished.made_on > day_in(47), np.random.default_rng(0)
    so_far = flag * (finished.ended_on <= day_in(59))
    in_a_crisis = flag | ((finished.made_on < day_in(18)) & (rng.random(len(flag)) < 0.2))
    for column, target in [
        (flag, FLAG),
        (so_far, FLAG | WINDOW),
        (in_a_crisis.astype(int), FLAG),
        (flag.mask(is_young), FLAG | {"exclude": "(blank)"}),
        (flag.astype(str).mask(rng.random(len(flag)) < 0.3, "Rejected"), FLAG | {"exclude": "Rejected"}),
    ]:
        assert not biases(study_of(tmp_path, finished[["loan_id", "made_on", "score"]].assign(flag=column), target))
    assert not biases(study_of(tmp_path, finished, ENDINGS))
    assert not biases(study_of(tmp_path, finished, STATUS))
    assert not biases(study_of(tmp_path, book.loans, ENDINGS))
