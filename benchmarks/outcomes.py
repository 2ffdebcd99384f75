"""Twelve-month outcomes from 50 million loan-months of Parquet, beside one DuckDB query that gives the same.

Each side runs in a new process, and is timed from the files to an array of outcomes.
"""

import contextlib
import json
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import Timed, row, timed_command

LOANS = 2_320_000  # they have about 22 months each
LAYOUTS = {  # the order of the rows, and what stands before the number of each id
    "sorted by loan": ("loan_id, month", ""),
    "sorted by month": ("month, loan_id", ""),
    "sorted by loan, with text for ids": ("loan_id, month", "L"),
}
STUDY = {
    "name": "history",
    "data": "applications.parquet",
    "date": "made_on",
    "target": {
        "column": "days_past_due",
        "event": {"at_least": 90},
        "history": {"data": "history.parquet", "loan": "loan_id", "period": "month"},
        "window": {"months": 12},
    },
    "formulas": {"score": "days_past_due ~ score"},
}
QUERY = """
WITH loans AS (
  SELECT loan_id, min(month) FILTER (days_past_due >= 90) AS defaulted, max(month) AS last
  FROM 'history.parquet' GROUP BY loan_id
)
SELECT loan_id, coalesce(date_diff('month', made_on, defaulted) <= 12, false) AS is_bad
FROM 'applications.parquet' JOIN loans USING (loan_id)
WHERE date_diff('month', made_on, (SELECT max(last) FROM loans)) >= 12
"""


def measure() -> Iterator[str]:
    for name, layout in LAYOUTS.items():
        with tempfile.TemporaryDirectory() as folder:
            rows = write_book(Path(folder), *layout)
            theirs, ours = (min((_in_a_process(side, folder) for _ in range(4)), key=_seconds) for side in SIDES)
            assert theirs.result == ours.result, (theirs.result, ours.result)
            yield row(f"outcomes from {rows / 1e6:.0f}M loan-months, {name}", "DuckDB", theirs, ours)
            command = timed_command([sys.executable, "-m", "creditglm", "vintages", "study.yaml"], Path(folder))
            yield row("the whole command `vintages` on those", "that query", theirs, command)


def write_book(folder: Path, order: str, prefix: str) -> int:
    """Write five years of loans with their history, and return how many rows the history has."""
    import duckdb

    rng = np.random.default_rng(0)
    made, score = rng.integers(0, 60, LOANS), rng.normal(size=LOANS)
    to_default, to_repayment = rng.geometric(0.006 * np.exp(-0.7 * score)), rng.geometric(0.012, LOANS).clip(max=48)
    last_age = np.minimum.reduce([to_default, to_repayment, 59 - made])
    loans = pd.DataFrame({"loan_id": 10**7 + np.arange(LOANS), "made": made, "score": score})
    database = duckdb.connect()
    database.register("loans", loans.assign(last_age=last_age, to_default=to_default))
    made_on = "(DATE '2020-01-01' + to_months(made::INT))::DATE"
    loan_id = f"'{prefix}' || loan_id" if prefix else "loan_id"
    database.sql(
        f"SELECT {loan_id} AS loan_id, {made_on} + (loan_id % 28)::INT AS made_on, score FROM loans"
    ).write_parquet(str(folder / "applications.parquet"))
    database.sql(f"""
        SELECT {loan_id} AS loan_id, last_day({made_on} + to_months(age::INT)) AS month,
               30 * greatest(3 - (to_default - age), (hash(loan_id, age) % 50 = 0)::INT) AS days_past_due,
               round(1e4 * exp(score / 2) * (1 - age / 60), 2) AS balance
        FROM (SELECT *, unnest(range(last_age + 1)) AS age FROM loans) ORDER BY {order}
    """).write_parquet(str(folder / "history.parquet"))
    (folder / "study.yaml").write_text(json.dumps(STUDY))
    return int((last_age + 1).sum())


def by_duckdb() -> tuple[float, np.ndarray, np.ndarray]:
    import duckdb

    started = time.perf_counter()
    found = duckdb.sql(QUERY).fetchnumpy()
    return time.perf_counter() - started, found["loan_id"], found["is_bad"]


def by_creditglm() -> tuple[float, np.ndarray, np.ndarray]:
    """This also finds the history's repeats, gaps and roll rates."""
    from creditglm.data.loading import load_data
    from creditglm.data.outcomes.numbering import Numbering
    from creditglm.data.outcomes.rule import Verdict
    from creditglm.data.outcomes.timelines import Timelines
    from creditglm.study.loading import load_study

    study = load_study(Path("study.yaml"))
    Numbering().add(np.arange(1))  # imports are not timed on either side, and Numba leaves many until its first call
    started = time.perf_counter()
    raw = load_data(study)
    verdicts = np.concatenate(Timelines(raw.main, study.target, "made_on", "loan_id", raw.histories[0]).verdicts)
    seconds = time.perf_counter() - started
    ids = pd.concat(raw.main.parts.each(lambda part: part.frame["loan_id"], "Reading")).to_numpy()
    has_outcome = verdicts <= Verdict.BAD
    return seconds, ids[has_outcome], verdicts[has_outcome] == Verdict.BAD


SIDES = {"duckdb": by_duckdb, "creditglm": by_creditglm}


def _in_a_process(side: str, folder: str) -> Timed:
    timed = timed_command([sys.executable, "-m", __spec__.name, side, folder], Path(__file__).parent.parent)
    seconds, *checksums = json.loads(timed.result)
    return replace(timed, seconds=seconds, result=checksums)


def _seconds(timed: Timed) -> float:
    return timed.seconds


if __name__ == "__main__":
    with contextlib.chdir(sys.argv[2]):
        seconds, ids, is_bad = SIDES[sys.argv[1]]()
    ids = pd.Series(ids).astype(str).str.lstrip("L").astype(int)
    print(json.dumps([seconds, len(ids), int(ids.sum()), int(ids[is_bad].sum())]))
