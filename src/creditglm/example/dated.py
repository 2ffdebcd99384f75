"""A simulated lender, for following a model through its life. In mid-2024 a new broker channel changes the book."""

from pathlib import Path

import numpy as np
import pandas as pd

from creditglm.data.tables.writing import write_frame
from creditglm.example import write_example

_FILES = {  # first day, days, rows, whether the book has changed, whether outcomes are known
    "book/2022-2023.csv": ("2022-01-01", 730, 12_000, False, True),
    "applications/2024-01.csv": ("2024-01-01", 31, 1_000, False, False),
    "applications/2024-09.csv": ("2024-09-01", 30, 1_000, True, False),
    "matured/2024.csv": ("2024-07-01", 184, 8_000, True, True),
}


def write_dated_example(folder: Path) -> Path:
    """Returns the study file. Files that are there already are left as they are."""
    study = write_example(folder, {"study.yaml": "dated.yaml"})
    for seed, (name, (start, days, rows, has_changed, has_outcomes)) in enumerate(_FILES.items()):
        if not (path := folder / name).exists():
            rng = np.random.default_rng(seed)
            loans = _loans(rng, rows, has_changed)
            loans.insert(0, "loan_id", [f"L{seed}{number:05d}" for number in range(rows)])
            loans.insert(1, "made_on", np.datetime64(start) + np.sort(rng.integers(0, days, rows)))
            path.parent.mkdir(exist_ok=True)
            write_frame(loans.astype({"made_on": "str"}).iloc[:, : None if has_outcomes else -1], path)
    return study


def _loans(rng: np.random.Generator, rows: int, has_changed: bool) -> pd.DataFrame:
    channel = rng.choice(["branch", "online", "broker"], rows, p=[0.3, 0.4, 0.3] if has_changed else [0.5, 0.5, 0])
    loans = pd.DataFrame(
        {
            "bureau_score": rng.normal(680, 50, rows).round(),
            "income": rng.lognormal(10.7, 0.45, rows).round(-2),
            "debt_to_income": (rng.gamma(4, 6, rows) + 9 * has_changed).round(1),
            "years_employed": np.where(rng.random(rows) < 0.06, np.nan, rng.exponential(6, rows).round()),
            "purpose": rng.choice(["car", "home", "debts", "business", "other"], rows, p=[0.3, 0.2, 0.3, 0.08, 0.12]),
            "channel": channel,
        }
    )
    log_odds = (
        -2.9
        - 0.016 * (loans["bureau_score"] - 680)
        - 0.7 * (np.log(loans["income"]) - 10.7)
        + (0.055 if has_changed else 0.025) * (loans["debt_to_income"] - 24)
        + np.where(loans["years_employed"] >= 2, 0, 0.5)
        + loans["purpose"].map({"debts": 0.4, "business": 0.8}).fillna(0)
        + pd.Series(channel).map({"online": 0.3, "broker": 0.9}).fillna(0)
    )
    return loans.assign(outcome=np.where(rng.logistic(size=rows) < log_odds, "default", "repaid"))
