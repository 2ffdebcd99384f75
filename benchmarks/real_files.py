"""The public loan files that accuracy is measured on. One ships; LOAN_FILES names a folder with the others."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

_OUTCOMES = {
    "south_german_credit.csv": ("credit_risk", "bad"),
    "consumer_loans_raw.csv": ("loan_status", "1"),
    "home_equity.csv": ("BAD", "1"),
    "taiwan_cards.csv": ("default.payment.next.month", "1"),
    "give_me_some_credit.csv": ("SeriousDlqin2yrs", "1"),
}


@dataclass(frozen=True)
class RealFile:
    path: Path
    target: str
    event: str

    def splits(self, count: int) -> Iterator[list[pd.DataFrame]]:
        """Training and test rows. They have every column but the id, and the outcome as `bad`."""
        loans = pd.read_csv(self.path, dtype={self.target: str}).drop(columns="ID", errors="ignore")
        loans["bad"] = (loans.pop(self.target) == self.event).astype(int)
        for seed in range(count):
            yield train_test_split(loans, test_size=0.3, random_state=seed, stratify=loans["bad"])


def real_files() -> list[RealFile]:
    folders = filter(None, [os.environ.get("LOAN_FILES"), str(resources.files("creditglm.example"))])
    found = {path.name: path for folder in folders for path in Path(folder).rglob("*.csv")}
    return [RealFile(found[name], *outcome) for name, outcome in _OUTCOMES.items() if name in found]
