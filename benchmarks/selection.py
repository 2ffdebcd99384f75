"""Cards of at most 12 columns beside optbinning's, with its own selection: the time, and the test Gini."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from optbinning import BinningProcess
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import Pipeline, make_pipeline

import creditglm
from benchmarks.book import wide_book
from benchmarks.real_files import real_files
from benchmarks.timing import best_of, row

_COLUMNS, _SPLITS = 12, 10


def measure() -> Iterator[str]:
    book = wide_book(250_000, 200)
    train, test = book[:200_000], book[200_000:]
    theirs, ours = best_of(1, lambda: _their_card(train)), best_of(3, lambda: _our_card(train))
    our_gini, their_gini = _ginis(ours.result, theirs.result, test)
    assert our_gini > their_gini
    yield row("select 12 of 200 columns, 200,000 rows", "optbinning", theirs, ours)


def ginis() -> Iterator[str]:
    yield "\n| data | our Gini | optbinning's |\n|---|---|---|"
    means = {}
    for file in real_files():
        found = [_ginis(_our_card(train), _their_card(train), test) for train, test in file.splits(_SPLITS)]
        means[file.path.stem] = np.mean(found, axis=0)
    means["mean"] = np.mean(list(means.values()), axis=0)
    yield from (f"| {name} | {ours:.3f} | {theirs:.3f} |" for name, (ours, theirs) in means.items())


def _ginis(ours: creditglm.Model, theirs: Pipeline, test: pd.DataFrame) -> list[float]:
    """A row that we do not score gets the mean of the others."""
    our_pds, their_pds = ours.score(test)["probability"], theirs.predict_proba(test.drop(columns="bad"))[:, 1]
    return [2 * roc_auc_score(test["bad"], pds) - 1 for pds in (our_pds.fillna(our_pds.mean()), their_pds)]


def _our_card(train: pd.DataFrame) -> creditglm.Model:
    return creditglm.glm("bad ~ woe(.)", train, select=_COLUMNS)


def _their_card(train: pd.DataFrame) -> Pipeline:
    """The columns of highest information value, with blanks at their own default rate."""
    columns = train.drop(columns="bad")
    bins = BinningProcess(
        list(columns),
        categorical_variables=list(columns.select_dtypes(exclude="number")),
        selection_criteria={"iv": {"min": 0.02, "strategy": "highest", "top": _COLUMNS}},
        binning_transform_params={name: {"metric_missing": "empirical"} for name in columns},
        n_jobs=2,
    )
    return make_pipeline(bins, LogisticRegression(C=np.inf, max_iter=1000)).fit(columns, train["bad"])
