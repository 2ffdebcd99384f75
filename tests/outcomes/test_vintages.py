from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from creditglm.study.loading import load_study
from creditglm.training.stages import Stages
from open_book import BEHAVIOURAL, ENDINGS, WITH_HISTORY, month_of, open_book, study_of
from support import cli, write_study

BOOK = open_book(1500)


@pytest.mark.parametrize(("by", "months"), [("month", 1), ("quarter", 3), ("year", 12)])
@pytest.mark.parametrize("form", ["endings", "history", "behavioural"])
def test_vintages_equal_a_plain_count(tmp_path, form, by, months):
    table, target = {
        "endings": (BOOK.loans, ENDINGS),
        "history": (BOOK.applications, WITH_HISTORY),
        "behavioural": (BOOK.history, BEHAVIOURAL),
    }[form]
    cli("vintages", study_of(tmp_path, table, target, BOOK.history), "--by", by, "-o", tmp_path / "vintages.csv")
    made = BOOK.loans.made_on.map(month_of)
    age_at_default = BOOK.loans.ended_on[BOOK.loans.status == "Charged Off"].map(month_of).reindex(made.index) - made
    expected = [
        (age, len(own), (own <= age).mean())
        for _, own in age_at_default.groupby(made // months)
        for age in range(BOOK.months - made[own.index].max())
    ]
    found = pd.read_csv(tmp_path / "vintages.csv", dtype={"vintage": str})
    np.testing.assert_allclose(found[["months_on_book", "loans", "cumulative_default_rate"]], expected)
    assert found.vintage[0] == {"month": "2020-01", "quarter": "2020 Q1", "year": "2020"}[by]


def test_roll_rates_equal_a_plain_count(tmp_path):
    buckets, moves = {0: "0", 15: "1 to 29", 30: "30 to 59", 60: "60 to 89"}, Counter()
    for _, rows in BOOK.history.groupby("loan_id"):
        states = [buckets.get(dpd, "(default)") for dpd in rows.dpd]
        if "(default)" in states:
            states = states[: states.index("(default)") + 1]
        elif month_of(rows.month.max()) < BOOK.months - 1:
            states.append("(closed)")
        moves.update(pairwise(states))
    study = study_of(tmp_path, BOOK.applications, WITH_HISTORY, BOOK.history.sample(frac=1, random_state=0))
    assert "Roll rates" in cli("vintages", study, "--roll-rates", tmp_path / "rolls.csv")
    found = pd.read_csv(tmp_path / "rolls.csv", index_col="from")
    assert list(found.index) == list(buckets.values())
    counts = found.drop(columns="loan_periods").mul(found.loan_periods, axis="index").round().stack()
    assert counts[counts > 0].to_dict() == moves


def test_the_share_that_the_window_catches_is_that_of_the_finished_book(tmp_path):
    book = open_book(12_000, months=90)
    old = book.loans[book.loans.made_on.map(month_of) < 48]
    defaults = old[old.status == "Charged Off"]
    in_the_end = (defaults.ended_on.map(month_of) - defaults.made_on.map(month_of) <= 12).mean()
    study = study_of(tmp_path, old, ENDINGS | {"window": {"months": 12, "as_of": "2023-12-31"}})
    assert Stages(load_study(study)).vintages.share_caught == pytest.approx(in_the_end, abs=0.03)


def test_vintages_need_dates_but_not_enough_outcomes_for_a_model(tmp_path):
    assert "Add target.ended_on or target.history" in cli("vintages", write_study(tmp_path), code=1)
    study = study_of(tmp_path, BOOK.loans, ENDINGS | {"window": {"months": 48}})
    assert "Too few loans have been followed beyond 48 months" in cli("vintages", study)
    assert "0 rows can be used" in cli("check", study, code=1)
