"""Smooth terms: their time on the million-row book, and their accuracy beside the Explainable Boosting Machine's.

`python -m benchmarks.smooth SPLITS FILE TARGET EVENT [FILE TARGET EVENT ...]` makes the second comparison.
"""

import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import train_test_split

import creditglm
from benchmarks.book import GRID, loan_book
from benchmarks.timing import best_of, row


def measure() -> Iterator[str]:
    book = loan_book(1_000_000)[[*GRID["full"], "default"]]
    plain, smooth = (
        best_of(3, lambda terms=terms: creditglm.glm(f"default ~ {terms}", book)) for terms in (".", "s(.)")
    )
    assert smooth.result.aic < plain.result.aic * 1.001
    yield row("one `s(.)` fit, 1M rows", "our plain fit", plain, smooth)


def _ours(train: pd.DataFrame, bad: np.ndarray, test: pd.DataFrame) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=creditglm.UnscoredRowsWarning):
        return creditglm.glm("bad ~ s(.)", train.assign(bad=bad), pairs=10).predict(test).fillna(bad.mean()).to_numpy()


def _theirs(train: pd.DataFrame, bad: np.ndarray, test: pd.DataFrame) -> np.ndarray:
    from interpret.glassbox import ExplainableBoostingClassifier

    train, test = (side.astype(dict.fromkeys(side.select_dtypes(exclude="number"), object)) for side in (train, test))
    return ExplainableBoostingClassifier(n_jobs=1).fit(train, bad).predict_proba(test)[:, 1]


def compared(splits: int, path: str, target: str, event: str) -> str:
    """A row of the manual's table: mean test AUC, log loss and CPU seconds, ours and then theirs."""
    loans = pd.read_csv(path, dtype={target: str})
    columns, bad = loans.drop(columns=[target, "ID"], errors="ignore"), (loans[target] == event).to_numpy()
    _ours(columns[:500], bad[:500], columns[:5])  # loads the compiled loops
    cells = []
    for fit in (_ours, _theirs):
        figures = []
        for seed in range(splits):
            train, test, train_bad, test_bad = train_test_split(
                columns, bad, test_size=0.3, random_state=seed, stratify=bad
            )
            started, pds = time.process_time(), fit(train, train_bad, test)
            figures.append([roc_auc_score(test_bad, pds), log_loss(test_bad, pds), time.process_time() - started])
        cells.append("{:.3f} | {:.3f} | {:.2f} s".format(*np.mean(figures, axis=0)))
    return f"| {Path(path).name} | {' | '.join(cells)} |"


if __name__ == "__main__":
    count, *files = sys.argv[1:]
    for start in range(0, len(files), 3):
        print(compared(int(count), *files[start : start + 3]), flush=True)
