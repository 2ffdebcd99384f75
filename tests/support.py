"""Data that several test files use."""

import json
from importlib import resources
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

DATA = Path(__file__).parent / "data"
ROOT = Path(__file__).parent.parent
CHECK_ONLY = ROOT.parent / "shared" / "data" / "check-only"
GERMAN = Path(str(resources.files("creditglm.example") / "south_german_credit.csv"))
LINKS = ["logit", "probit", "cloglog", "cauchit"]
R_CASES = {case["name"]: case for case in json.loads((DATA / "r_glm.json").read_text())}


def data_file(name):
    """The path of a data set; the test is skipped if it is one that may not ship and is absent."""
    name = Path(name).name
    for path in (DATA / name, GERMAN.with_name(name), CHECK_ONLY / name):
        if path.exists():
            return path
    return pytest.skip(f"{name} is not distributed with the project")


def read(name):
    return pd.read_csv(data_file(name), keep_default_na=False, na_values=["", "NA"])


def german():
    return read(GERMAN.name)


def book(rows=600, seed=0):
    """A small simulated loan book."""
    rng = np.random.default_rng(seed)
    loans = pd.DataFrame(
        {
            "age": rng.integers(18, 70, rows),
            "income": np.exp(rng.normal(10.5, 0.5, rows)).round(),
            "rate": rng.uniform(3, 20, rows).round(2),
            "grade": rng.choice(list("ABCD"), rows),
            "home": rng.choice(["own", "rent", "other"], rows, p=[0.4, 0.4, 0.2]),
        }
    )
    log_odds = -1 + 0.15 * (loans.rate - 11) - 0.02 * (loans.age - 44) + 0.8 * loans.grade.isin(["C", "D"])
    return loans.assign(default=(rng.random(rows) < 1 / (1 + np.exp(0.4 - log_odds))).astype(int))
