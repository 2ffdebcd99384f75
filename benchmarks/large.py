"""Books of ten to a hundred million rows, from a Parquet folder."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import creditglm
from benchmarks.book import FORMULAS, GRID, LEVELS, book_in_files
from benchmarks.timing import Timed, best_of, row, timed_command
from benchmarks.whole_runs import CREDITGLM

_PEERS = [str(Path(".venv-peers/bin/python").absolute()), "-P", str(Path(__file__).with_name("large_peers.py"))]


def write_study(folder: Path, millions: int, **keys: object) -> Path:
    study = {"name": "book", "data": str(book_in_files(millions)), "target": {"column": "default", "event": 1}}
    (path := folder / "study.yaml").write_text(json.dumps(study | {"formulas": FORMULAS} | keys))
    return path


def whole_run(millions: int) -> Timed:
    with tempfile.TemporaryDirectory() as name:
        return timed_command([*CREDITGLM, "run", str(write_study(Path(name), millions)), "--json"], Path(name))


def beyond_memory() -> Iterator[str]:
    yield row("`run`, 100M rows from Parquet", "our run of 30M", whole_run(30), whole_run(100))


def against_memory() -> Iterator[str]:
    """The run's fit and AUC, beside `glm` and scikit-learn on the rows that `creditglm rows` says it used."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        study = write_study(folder, 10, formulas={"full": FORMULAS["full"]}, links=["logit"])
        [variant] = json.loads(timed_command([*CREDITGLM, "run", str(study), "--json"], folder).result)["variants"]
        writing = timed_command([*CREDITGLM, "rows", str(study), "-o", "rows.parquet"], folder)
        rows = pd.read_parquet(folder / "rows.parquet", columns=[*GRID["full"], "default", "sample"])
    model, test = creditglm.glm(FORMULAS["full"], rows[rows["sample"] == "train"]), rows[rows["sample"] == "test"]
    found = pd.DataFrame(variant["coefficients"]).set_index("term")
    estimates, errors = ((found["estimate"] - model.params) / model.bse).abs().max(), found["std_error"] / model.bse - 1
    area = variant["metrics"]["test_auc"] - roc_auc_score(test["default"] == "1", model.predict(test))
    yield (
        f"\n10M rows in parts, against memory: estimates differ by {estimates:.0e} standard errors, standard errors by "
        f"{errors.abs().max():.0e} of their size, and the AUC by {abs(area):.0e}. `rows` took {writing}.\n"
    )


def against_spark_and_h2o() -> Iterator[str]:
    """From the files to estimates and standard errors. No side's start or first, warming fit is counted."""
    with tempfile.TemporaryDirectory() as name:  # H2O reads no hidden folder, as the cache is
        yield from _against_peers(shutil.copytree(book_in_files(10), Path(name) / "book"))


def _against_peers(folder: Path) -> Iterator[str]:
    columns = [*GRID["full"], "default"]
    ours = best_of(2, lambda: creditglm.glm(FORMULAS["full"], pd.read_parquet(folder, columns=columns)))
    for peer in ("Spark", "H2O"):
        arguments = [peer, str(folder), json.dumps(GRID["full"]), json.dumps(list(LEVELS))]
        output = subprocess.run([*_PEERS, *arguments], capture_output=True, text=True, check=True).stdout
        seconds, deviance = json.loads(next(line for line in output.splitlines() if line.startswith("[")))
        np.testing.assert_allclose(deviance, ours.result.deviance, rtol=1e-6)
        yield row("one logit fit, 10M rows from Parquet", peer, Timed(seconds, None), ours)
