import numpy as np
import pandas as pd
import pytest

from creditglm import CreditGLMError
from creditglm.data.loading import load_data
from creditglm.data.splitting import split_rows
from creditglm.expectations.validation import validate
from creditglm.study.loading import load_study
from support import book, write_study

LOANS = book(1000).assign(
    loan_id=range(1000), borrower=np.arange(1000) // 4, made=pd.date_range("2020-01-01", periods=1000)
)


def split(folder, loans=LOANS, **keys):
    study = load_study(write_study(folder, loans, **keys))
    return split_rows(validate(load_data(study), study).passed_data(), study.split)


def test_the_default_is_stratified_and_seeded(tmp_path):
    one, same, other = (split(tmp_path, LOANS.drop(columns="borrower"), split={"seed": seed}) for seed in (1, 1, 2))
    assert len(one.test) == 300
    assert one.test.event.sum() == round(0.3 * LOANS["default"].sum())
    assert one.test.frame.index.equals(same.test.frame.index)
    assert not one.test.frame.index.equals(other.test.frame.index)
    assert np.sum(one.folds, axis=0).tolist() == [1] * 700


def test_a_loan_stays_on_its_side_as_the_book_grows(tmp_path):
    before, after = split(tmp_path, LOANS[:600], id="loan_id"), split(tmp_path, LOANS[::-1], id="loan_id")
    assert set(before.test.frame["loan_id"]) < set(after.test.frame["loan_id"])
    assert set(before.train.frame["loan_id"]) < set(after.train.frame["loan_id"])


def test_a_borrower_is_on_one_side_and_in_one_fold(tmp_path):
    found = split(tmp_path, split={"group": "borrower"})
    borrowers = found.train.frame["borrower"]
    assert set(borrowers).isdisjoint(found.test.frame["borrower"])
    assert all(set(borrowers[fold]).isdisjoint(borrowers[~fold]) for fold in found.folds)


@pytest.mark.parametrize(
    ("rule", "first"), [({"test_from": "2022-01-01"}, "2022-01-01"), ({"test_size": 0.1}, "2022-06-19")]
)
def test_out_of_time(tmp_path, rule, first):
    found = split(tmp_path, split={"date": "made", **rule})
    assert found.train.frame["made"].max() < found.test.frame["made"].min() == pd.Timestamp(first)


def test_a_test_file_may_not_repeat_training_loans(tmp_path):
    LOANS[990:].to_csv(tmp_path / "test.csv", index=False)
    with pytest.raises(CreditGLMError, match=r"10 of 10 rows are also in loans\.csv"):
        split(tmp_path, id="loan_id", split={"test_data": "test.csv"})
