"""A simulated lender's applications, with a payment history up to the end of 2024. Many of the loans are still open."""

from pathlib import Path

import numpy as np
import pandas as pd

from creditglm.data.tables.writing import write_frame
from creditglm.example import write_example

_LOANS, _MONTHS, _TERM = 10_000, 48, 36
_FIRST_MONTH = np.datetime64("2021-01")
_CHANCE_OF_A_CURE = np.array([0.0, 0.45, 0.2, 0.0])  # by the number of missed payments


def write_history_example(folder: Path) -> Path:
    """Write the study and its two tables, and return the study file. Files that are there already are kept."""
    study = write_example(folder, {"study.yaml": "history.yaml"})
    rng = np.random.default_rng(0)
    month_made = np.sort(rng.integers(0, _MONTHS, _LOANS))
    applications = _applications(rng, month_made)
    for name, table in {
        "applications.csv": applications,
        "payments.csv": _payments(rng, applications, month_made),
    }.items():
        if not (folder / name).exists():
            write_frame(table, folder / name)
    return study


def _applications(rng: np.random.Generator, month_made: np.ndarray) -> pd.DataFrame:
    days = (_FIRST_MONTH + month_made).astype("datetime64[D]") + rng.integers(0, 28, _LOANS)
    return pd.DataFrame(
        {
            "loan_id": [f"L{number:05d}" for number in range(_LOANS)],
            "made_on": days.astype(str),
            "bureau_score": rng.normal(680, 50, _LOANS).round().astype(int),
            "income": rng.lognormal(10.7, 0.45, _LOANS).round(-2).astype(int),
            "debt_to_income": rng.gamma(4, 6, _LOANS).round(1),
            "channel": np.where(rng.random(_LOANS) < 0.1 + 0.5 * month_made / _MONTHS, "online", "branch"),
        }
    )


def _payments(rng: np.random.Generator, applications: pd.DataFrame, month_made: np.ndarray) -> pd.DataFrame:
    """Return a row for each loan and month, until the loan is repaid, has missed three payments, or the data ends."""
    log_odds_of_a_miss = (
        -4.4
        - 0.014 * (applications["bureau_score"] - 680)
        - 0.5 * (np.log(applications["income"]) - 10.7)
        + 0.02 * (applications["debt_to_income"] - 24)
        + 0.4 * (applications["channel"] == "online")
    ).to_numpy()
    missed, is_open, by_age = np.zeros(_LOANS, dtype=int), np.ones(_LOANS, dtype=bool), []
    for age in range(_MONTHS):
        is_open &= month_made + age < _MONTHS
        months = (_FIRST_MONTH + month_made + age).astype(str)
        by_age.append(applications[["loan_id"]].assign(month=months, days_past_due=30 * missed)[is_open])
        is_repaid = (missed == 0) & ((age >= _TERM) | (rng.random(_LOANS) < 0.01))
        is_open &= ~is_repaid & (missed < 3)
        misses = rng.logistic(size=_LOANS) < log_odds_of_a_miss - 0.04 * age  # trouble mostly shows early
        is_cured = rng.random(_LOANS) < _CHANCE_OF_A_CURE[missed]
        missed = np.where(missed == 0, misses, np.where(is_cured, 0, np.minimum(missed + 1, 3)))
    return pd.concat(by_age).sort_index(kind="stable").reset_index(drop=True)
