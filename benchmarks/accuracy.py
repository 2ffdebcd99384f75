"""On the real files: `s(.)` with pairs beside two boosted peers, and beside an unedited study."""

import json
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score
from threadpoolctl import threadpool_limits

import creditglm
from benchmarks.ebm import ebm_pds
from benchmarks.monotone_boosting import monotone_boosting_pds
from benchmarks.real_files import real_files
from benchmarks.steadiness import most_turns
from benchmarks.timing import timed_command
from benchmarks.whole_runs import CREDITGLM

_SPLITS = 3
_HEADINGS = (
    "our AUC | log loss | time | EBM's AUC | log loss | time | monotone XGBoost's AUC | log loss | time | "
    "unedited winner's AUC | ours on its columns | most turns"
)


def measure() -> Iterator[str]:
    yield f"\n| data | {_HEADINGS} |\n{'|---' * 13}|"
    by_file = {}
    for file in real_files():
        by_file[file.path.stem] = _summary([_figures(*split) for split in file.splits(_SPLITS)])
        yield _row(file.path.stem, by_file[file.path.stem])
    yield _row("all five", _summary(list(by_file.values())))


def _summary(figures: list[list[float]]) -> list[float]:
    """Return the means, and the most turns."""
    return [*np.mean(figures, axis=0)[:-1], np.max(figures, axis=0)[-1]]


def _row(name: str, figures: list[float]) -> str:
    return ("| {} |" + " {:.4f} | {:.4f} | {:.2f} s |" * 3 + " {:.4f} | {:.4f} | {:.0f} |").format(name, *figures)


def _figures(train: pd.DataFrame, test: pd.DataFrame) -> list[float]:
    winner = _unedited_winner(train, test)
    _, on_its_columns, _ = _smooth_fit(train[[*winner.columns, "bad"]], test)  # which also loads the compiled loops
    model, *ours = _smooth_fit(train, test)
    figures = []
    for pds, seconds in (ours, ebm_pds(train, test), monotone_boosting_pds(train, test)):
        figures += [roc_auc_score(test["bad"], pds), log_loss(test["bad"], pds), seconds]
    figures += [roc_auc_score(test["bad"], pds) for pds in (_pds(winner, train, test), on_its_columns)]
    return [*figures, max(most_turns(one, train, test) for one in (model, winner))]


def _pds(model: creditglm.Model, train: pd.DataFrame, test: pd.DataFrame) -> pd.Series:
    """A row that is not scored gets the training rows' default rate."""
    with warnings.catch_warnings(action="ignore", category=creditglm.UnscoredRowsWarning):
        return model.predict(test).fillna(train["bad"].mean())


def _smooth_fit(train: pd.DataFrame, test: pd.DataFrame) -> tuple[creditglm.Model, pd.Series, float]:
    started = time.process_time()
    with threadpool_limits(1, "blas"):  # idle threads spin, which would count as CPU time
        model = creditglm.glm("bad ~ s(.)", train, pairs=10)
        pds = _pds(model, train, test)
    return model, pds, time.process_time() - started


def _unedited_winner(train: pd.DataFrame, test: pd.DataFrame) -> creditglm.Model:
    """The only key that is added names the test rows."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        train.to_csv(folder / "train.csv", index=False)
        test.to_csv(folder / "test.csv", index=False)
        timed_command([*CREDITGLM, "init", "train.csv", "--target", "bad", "--event", "1"], folder)
        with (folder / "study.yaml").open("a") as study:
            study.write(f"split: {json.dumps({'test_data': 'test.csv'})}\n")
        timed_command([*CREDITGLM, "run", "study.yaml"], folder)
        timed_command([*CREDITGLM, "export", "study.yaml", "--version", "1", "-o", "model.json"], folder)
        return creditglm.Model.read(folder / "model.json")
