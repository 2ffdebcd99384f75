"""What a validator asks beside accuracy: how often an effect turns, and how many decisions hang on the sample."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

import creditglm
from benchmarks.real_files import real_files
from creditglm.data.column_rules import under_rule

_APPLICANTS, _VALUES = 200, 300
_SPLITS, _RESAMPLES = 3, 4
_MODELS = [("s(.)", {"pairs": 10}), ("s(.)", {}), ("woe(.)", {"select": 12})]


def most_turns(model: creditglm.Model, train: pd.DataFrame, test: pd.DataFrame) -> int:
    """Return the most changes of direction in the PD of some test applicants, as any one of their numbers grows."""
    most = 0
    for name, coding in model.record.encoding.columns.items():
        if coding.kind == "numeric":
            known = pd.Series(under_rule(train[name].to_numpy(float), coding.screen)[0])  # codes become blanks
            values = np.unique(known.quantile(np.linspace(0, 1, _VALUES), "nearest"))
            rows = test.iloc[np.arange(_APPLICANTS).repeat(len(values))].assign(**{name: np.tile(values, _APPLICANTS)})
            for line in model.prediction(rows, extrapolating=True).eta.reshape(_APPLICANTS, -1):
                steps = np.diff(line[~np.isnan(line)])
                most = max(most, np.count_nonzero(np.diff(np.sign(steps[np.abs(steps) > 1e-7]))))
    return most


def flips() -> Iterator[str]:
    yield "\n| data | `s(.)` with pairs | without pairs | the card |\n|---|---|---|---|"
    for file in real_files():
        shares = np.mean([[_flips(*split, *model) for model in _MODELS] for split in file.splits(_SPLITS)], axis=0)
        yield f"| {file.path.stem} | " + " | ".join(f"{share:.1%}" for share in shares) + " |"


def _flips(train: pd.DataFrame, test: pd.DataFrame, terms: str, settings: dict) -> float:
    """Return the share of the test rows that two fits on 90% of the training rows decide differently, on average."""
    resamples = (train.sample(frac=0.9, random_state=seed) for seed in range(1, _RESAMPLES + 1))
    models = (creditglm.glm(f"bad ~ {terms}", rows, **settings) for rows in resamples)
    decisions = [model.score(test, train["bad"].mean())["decision"].fillna("") for model in models]
    return float(np.mean([(one != other).mean() for one, other in combinations(decisions, 2)]))
