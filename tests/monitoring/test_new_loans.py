"""The outcomes of new loans count, even if those loans resemble training rows."""

import json

import numpy as np
import pandas as pd
import pytest

import creditglm
from support import book, cli, write_study


def coarse(rows, seed, shift=0.0):
    rng = np.random.default_rng(seed)
    loans = pd.DataFrame({"grade": rng.integers(1, 6, rows), "home": rng.choice(["own", "rent"], rows)})
    log_odds = -3.5 + shift + 0.45 * loans.grade + 0.4 * (loans.home == "rent")
    return loans.assign(default=(rng.logistic(size=rows) < log_odds).astype(int))


def monitored(study, loans, code):
    loans.to_csv(new := study.with_name("new.csv"), index=False)
    return json.loads(cli("monitor", study, new, "--version", 1, "--json", code=code))


@pytest.mark.parametrize("has_ids", [False, True])
def test_doubled_odds_raise_an_alert_though_columns_are_coarse_and_ids_restart(tmp_path, has_ids):
    def numbered(loans):
        return loans.assign(loan_id=loans.index + 1) if has_ids else loans

    keys = {"formulas": {"f": "default ~ grade + home"}, "id": "loan_id" if has_ids else None}
    creditglm.run(study := write_study(tmp_path, numbered(coarse(6000, 1)), **keys))
    found = monitored(study, numbered(coarse(3000, 2, shift=0.7)), code=1)
    assert found["rows_with_outcomes"] == 3000
    assert any("default rate is" in alert for alert in found["alerts"])


def test_training_loans_are_left_out_and_counted_even_after_a_column_is_refreshed(tmp_path):
    loans = book(1500).assign(loan_id=lambda frame: frame.index + 1)
    trained_on = creditglm.run(study := write_study(tmp_path, loans, id="loan_id")).counts["train_rows"]
    found = monitored(study, loans.assign(age=loans.age + 1), code=0)
    left_out = 1500 - found["rows_with_outcomes"]
    assert trained_on <= left_out < trained_on + 20
    assert any(f"{left_out:,} loans do not count, since the version seems" in note for note in found["notes"])


def test_a_date_in_the_future_is_named_and_is_no_period(tmp_path):
    creditglm.run(study := write_study(tmp_path, book(1500).assign(made="2023-05-10"), date="made"))
    new = book(500, seed=1).assign(made="2024-02-10")
    new.loc[3, "made"] = "2142-02-10"
    found = monitored(study, new, code=0)
    assert [period["period"] for period in found["periods"]] == ["2024-02"]
    assert any('"made": 1 of 500 rows are dated in the future (line 5)' in note for note in found["notes"])
