"""The outcomes of all three forms of data equal those of a plain loop."""

import datetime
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from creditglm.data.outcomes.numbering import Numbering, keys_of
from creditglm.study.loading import load_study
from creditglm.training.stages import Stages
from open_book import (
    BEHAVIOURAL,
    ENDINGS,
    OWN_HISTORY,
    WITH_HISTORY,
    behavioural_outcomes_of,
    day_in,
    month_of,
    open_book,
    outcomes_of,
    study_of,
)

BOOK = open_book()
SPELLINGS = {
    "2024-03": lambda day: f"{day:%Y-%m}",
    "Mar-2024": lambda day: f"{day:%b-%Y}",
    "Mar-24": lambda day: f"{day:%b-%y}",
    "202403": lambda day: int(f"{day:%Y%m}"),
    "20240331": lambda day: int(f"{day:%Y%m%d}"),
    "31.03.2024": lambda day: f"{day:%d.%m.%Y}",
    "3/31/2024": lambda day: f"{day.month}/{day.day}/{day.year}",
    "2024-03-01": lambda day: f"{day:%Y-%m}-01",
    "counting up": lambda day: month_of(day) + 1,
    "counting back": lambda day: month_of(day) - 39,
}


def with_window(target, **window):
    return target | {"window": {"months": 12} | window}


@pytest.mark.parametrize("seed", range(6))
def test_dates_and_a_history_give_the_same_outcomes_at_any_boundary(tmp_path, seed):
    book, rng = open_book(500, seed, hazard=0.06), np.random.default_rng(seed)
    months, last_day = int(rng.choice([1, 3, 6, 12, 18])), day_in(int(rng.choice([25, 37, 39])))  # two end a February
    for as_of in (last_day, last_day - datetime.timedelta(1), last_day + datetime.timedelta(1)):
        window, expected = {"months": months, "as_of": str(as_of)}, book.outcomes(months, as_of)
        assert outcomes_of(study_of(tmp_path, book.loans, with_window(ENDINGS, **window))) == expected
        with_history = study_of(tmp_path, book.applications, with_window(WITH_HISTORY, **window), book.history)
        assert outcomes_of(with_history) == expected


@pytest.mark.parametrize(
    ("made_on", "defaulted_on", "outcome"),
    [
        ("2021-01-31", "2022-01-31", True),
        ("2021-01-01", "2022-01-31", True),  # a year and thirty days later, and in the twelfth month
        ("2021-01-31", "2022-02-01", False),  # a year and a day later, and in the thirteenth
        ("2020-02-29", "2021-02-28", True),
        ("2020-02-29", "2021-03-01", False),
        ("2021-06-15", "2021-06-20", True),
        ("2022-04-30", "2023-04-30", True),  # its window ends on the day of the extract
        ("2022-05-01", "2022-06-01", None),  # it has defaulted, but its window has not ended
    ],
)
def test_months_are_calendar_months(tmp_path, made_on, defaulted_on, outcome):
    loans = BOOK.loans.copy()
    loans.loc[0, ["made_on", "status", "ended_on"]] = made_on, "Charged Off", defaulted_on
    assert outcomes_of(study_of(tmp_path, loans, with_window(ENDINGS, as_of="2023-04-30"))).get("1000") is outcome


@pytest.mark.parametrize("seed", range(3))
def test_a_history_alone_scores_each_row_at_risk(tmp_path, seed):
    book, months = open_book(200, seed), [12, 1, 6][seed]
    study = study_of(tmp_path, book.history.sample(frac=1, random_state=seed), with_window(BEHAVIOURAL, months=months))
    assert behavioural_outcomes_of(study) == book.behavioural_outcomes(months)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_periods_come_as_people_write_them(tmp_path, spelling):
    history = BOOK.history.assign(month=BOOK.history.month.map(SPELLINGS[spelling]))
    assert outcomes_of(study_of(tmp_path, BOOK.applications, WITH_HISTORY, history)) == BOOK.outcomes()
    rows = behavioural_outcomes_of(study_of(tmp_path, history, BEHAVIOURAL), month=lambda month: month)
    assert (len(rows), sum(rows.values())) == (len(expected := BOOK.behavioural_outcomes()), sum(expected.values()))


def test_a_loan_without_a_date_starts_with_its_history(tmp_path):
    study = study_of(tmp_path, BOOK.applications.drop(columns="made_on"), WITH_HISTORY, BOOK.history)
    assert outcomes_of(study) == BOOK.outcomes()


def test_periods_that_count_months_on_book_are_placed_by_the_date_of_the_loan(tmp_path):
    history = BOOK.history.assign(month=BOOK.history.groupby("loan_id").cumcount())
    assert outcomes_of(study_of(tmp_path, BOOK.applications, WITH_HISTORY, history)) == BOOK.outcomes()


@pytest.mark.parametrize("pattern", ["{0}Q{1}", "Q{1} {0}", "{0}-q{1}", "{0}{1}"])
def test_quarters_of_the_calendar(tmp_path, pattern):
    quarters = BOOK.history.month.map(month_of).map(lambda number: pattern.format(2010 + number // 4, number % 4 + 1))
    study = study_of(tmp_path, BOOK.history.assign(month=quarters), with_window(BEHAVIOURAL, months=36))
    rows, expected = behavioural_outcomes_of(study, month=lambda quarter: quarter), BOOK.behavioural_outcomes(12)
    assert list(rows.values()) == list(expected.values())


def test_numbered_quarters(tmp_path):
    history = BOOK.history.assign(month=BOOK.history.month.map(month_of))
    target = BEHAVIOURAL | {"history": OWN_HISTORY | {"period_months": 3}, "window": {"months": 36}}
    assert behavioural_outcomes_of(study_of(tmp_path, history, target), int) == BOOK.behavioural_outcomes(12)


def test_labels_define_default_in_a_history(tmp_path):
    history = BOOK.history.assign(dpd=BOOK.history.dpd.map({0: "C", 15: "X", 30: "1", 60: "2", 90: "3", 120: "WO"}))
    study = study_of(tmp_path, BOOK.applications, WITH_HISTORY | {"event": [3, "wo"]}, history)
    assert outcomes_of(study) == BOOK.outcomes()


@pytest.mark.parametrize("source", ["parquet", "folder", "glob", "xlsx", "query"])
def test_a_history_from_any_source_in_any_order_with_exact_repeats(tmp_path, monkeypatch, source):
    book = open_book(300)
    history = pd.concat([book.history, book.history[:50]]).sample(frac=1, random_state=0)
    data = {"parquet": "h.parquet", "folder": "h", "glob": "h-*.csv", "xlsx": "h.xlsx"}.get(source)
    if source == "query":
        with closing(sqlite3.connect(tmp_path / "h.db")) as database:
            history.astype({"month": str}).to_sql("h", database, index=False)
        monkeypatch.setenv("HISTORY_URL", f"sqlite:///{tmp_path / 'h.db'}")
        data = {"query": "SELECT * FROM h", "url_env": "HISTORY_URL"}
    elif source == "xlsx":
        history.to_excel(tmp_path / data, index=False)
    elif source == "glob":
        history[:2000].to_csv(tmp_path / "h-1.csv", index=False)
        history[2000:].astype({"loan_id": float}).to_csv(tmp_path / "h-2.csv", index=False, sep=";")
    else:
        layout = {"partition_cols": ["month"]} if source == "folder" else {"row_group_size": 500}
        history.rename(columns={"dpd": "DPD"}).to_parquet(tmp_path / data, index=False, **layout)
    target = BEHAVIOURAL | {"history": OWN_HISTORY | {"data": data}}
    assert outcomes_of(study_of(tmp_path, book.applications, target)) == book.outcomes()


def test_the_ends_of_open_loans_are_ignored(tmp_path):
    for placeholder in ("2031-01-31", "2019-01-01", "not yet"):
        loans = BOOK.loans.fillna({"ended_on": placeholder})
        assert outcomes_of(study_of(tmp_path, loans, ENDINGS | {"open": "current"})) == BOOK.outcomes()
    assert outcomes_of(study_of(tmp_path, BOOK.loans.fillna({"ended_on": "9999-12-31"}), ENDINGS)) == BOOK.outcomes()


def test_planned_ends_do_not_pass_for_the_day_of_the_extract(tmp_path):
    planned = BOOK.loans.made_on.map(lambda day: day_in(month_of(day) + 36))
    flags = BOOK.loans.assign(ended_on=BOOK.loans.ended_on.fillna(planned), status=BOOK.loans.status == "Charged Off")
    assert outcomes_of(study_of(tmp_path, flags, ENDINGS | {"event": True})) == BOOK.outcomes()


def test_one_mistyped_year_does_not_make_young_loans_old(tmp_path):
    book = open_book(2000)
    row = book.loans.index[book.loans.status == "Fully Paid"][0]
    book.loans.loc[row, "ended_on"] = datetime.date(2032, 1, 31)
    assert outcomes_of(study_of(tmp_path, book.loans, ENDINGS)) == book.outcomes()


def test_an_extract_taken_within_a_month_has_not_seen_that_month(tmp_path):
    as_of = day_in(39, 15)
    loans = BOOK.loans[BOOK.loans.made_on <= as_of].copy()
    loans.loc[loans.ended_on.fillna(as_of) > as_of, ["status", "ended_on"]] = "Current", None
    assert outcomes_of(study_of(tmp_path, loans, ENDINGS)) == BOOK.outcomes(as_of=as_of)


def test_a_history_that_stops_before_the_stated_day_is_not_taken_for_repayments(tmp_path):
    study = study_of(tmp_path, BOOK.applications, with_window(WITH_HISTORY, as_of="2024-12-31"), BOOK.history)
    assert outcomes_of(study) == BOOK.outcomes()


def test_a_lag_waits_for_defaults_to_show_and_a_default_without_a_last_payment_never_paid(tmp_path):
    loans, expected = BOOK.loans.copy(), BOOK.outcomes(as_of=day_in(34))
    is_good = loans.loan_id.astype(str).isin([loan for loan, is_bad in expected.items() if not is_bad])
    row = loans.index[(loans.status == "Charged Off") & is_good][0]
    loans.loc[row, "ended_on"] = None
    study = study_of(tmp_path, loans, with_window(ENDINGS, lag=5) | {"ended_on_is": "last_payment"})
    assert outcomes_of(study) == expected | {str(loans.loan_id[row]): True}


def test_a_table_in_parts_has_the_same_outcomes(tmp_path, in_parts):
    in_parts(rows=170)
    assert outcomes_of(study_of(tmp_path, BOOK.loans, ENDINGS)) == BOOK.outcomes()
    assert outcomes_of(study_of(tmp_path, BOOK.applications, WITH_HISTORY, BOOK.history)) == BOOK.outcomes()
    in_parts(rows=3000)
    repeating = pd.concat([BOOK.history, BOOK.history[:40]])
    assert behavioural_outcomes_of(study_of(tmp_path, repeating, BEHAVIOURAL)) == BOOK.behavioural_outcomes()


def test_a_test_file_has_its_outcomes_worked_out_too(tmp_path):

    BOOK.applications[400:].to_csv(tmp_path / "test.csv", index=False)
    study = study_of(tmp_path, BOOK.applications[:400], WITH_HISTORY, BOOK.history, split={"test_data": "test.csv"})
    test = Stages(load_study(study)).split.test
    expected = {loan: is_bad for loan, is_bad in BOOK.outcomes().items() if int(loan) >= 1400}
    assert dict(zip(test.frame.loan_id, test.bad, strict=True)) == expected


@pytest.mark.parametrize("seed", range(3))
def test_loans_are_numbered_as_pandas_numbers_them(seed):
    rng, numbers = np.random.default_rng(seed), Numbering()
    ids = np.repeat(rng.integers(-9000, 9000, 20_000) * [1, 2**20, 10**14][seed], rng.integers(1, 3, 20_000))
    found = [numbers.add(keys_of(pa.chunked_array([batch]))) for batch in np.array_split(ids, 7)]
    codes, distinct = pd.factorize(ids)
    assert np.array_equal(np.concatenate(found), codes)
    for written in (distinct.astype(str), np.char.add(distinct.astype(str), ".0 ")):
        assert np.array_equal(numbers.find(keys_of(pa.chunked_array([written]))), np.arange(len(distinct)))
    assert numbers.find(keys_of(pa.chunked_array([["L1", "", None]]))).tolist() == [-1] * 3
