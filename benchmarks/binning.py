"""Scorecards beside optbinning's: the time to bin, and the test Gini. Real loan files may be named as arguments."""

import sys
from collections.abc import Iterator
from importlib import resources

import numpy as np
import pandas as pd
from optbinning import BinningProcess
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import creditglm
from benchmarks.book import GRID, loan_book
from benchmarks.timing import best_of, row

_SPLITS = 10


def measure() -> Iterator[str]:
    book = loan_book(1_000_000)
    columns, bad = book[GRID["full"]], book["default"].to_numpy()
    theirs, ours = best_of(1, lambda: _their_bins(columns, bad)), best_of(3, lambda: _our_card(columns, bad))
    their_total = theirs.result.summary()["iv"].astype(float).sum()
    np.testing.assert_allclose(sum(one["iv"].sum() for one in ours.result.woe_tables().values()), their_total, rtol=0.1)
    yield row("bin 16 columns of 1M rows (we also fit the model)", "optbinning", theirs, ours)


def mean_ginis(path: str, target: str, event: str) -> tuple[float, float]:
    """Ours and optbinning's, over the same random splits."""
    loans = pd.read_csv(path, dtype={target: str})
    columns, bad, ginis = loans.drop(columns=target), (loans[target] == event).to_numpy(), []
    for seed in range(_SPLITS):
        train, test, train_bad, test_bad = train_test_split(
            columns, bad, test_size=0.3, random_state=seed, stratify=bad
        )
        ours = _our_card(train, train_bad).score(test)["probability"].fillna(train_bad.mean())
        bins = _their_bins(train, train_bad)
        train, test = (bins.transform(side, metric_missing="empirical") for side in (train, test))
        theirs = LogisticRegression(C=np.inf, max_iter=1000).fit(train, train_bad).predict_proba(test)[:, 1]
        ginis.append([2 * roc_auc_score(test_bad, probability) - 1 for probability in (ours, theirs)])
    return tuple(np.mean(ginis, axis=0))


def _our_card(columns: pd.DataFrame, bad: np.ndarray) -> creditglm.Model:
    return creditglm.glm("bad ~ " + " + ".join(f"woe(`{name}`)" for name in columns), columns.assign(bad=bad))


def _their_bins(columns: pd.DataFrame, bad: np.ndarray) -> BinningProcess:
    labels = list(columns.select_dtypes(exclude="number"))
    return BinningProcess(list(columns), categorical_variables=labels, n_jobs=2).fit(columns, bad.astype(int))


if __name__ == "__main__":
    german = [str(resources.files("creditglm.example") / "south_german_credit.csv"), "credit_risk", "bad"]
    print("Test Gini: ours {:.4f}, optbinning's {:.4f}".format(*mean_ginis(*(sys.argv[1:] or german))))
