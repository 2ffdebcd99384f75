"""Commands from start to exit, each in a new folder: imports, the first store and the report all count."""

import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.parquet

from benchmarks.book import FORMULAS, loan_book
from benchmarks.timing import Timed, row, timed_command

CREDITGLM = [sys.executable, "-m", "creditglm"]
_PLAIN = [sys.executable, "-P", str(Path(__file__).with_name("plain_pipeline.py")), json.dumps(FORMULAS)]
_COPY = """
import pyarrow.parquet as pq
with pq.ParquetFile("book.parquet") as source, pq.ParquetWriter("copy.parquet", source.schema_arrow) as copy:
    for batch in source.iter_batches(262_144):
        copy.write_batch(batch)
"""


def small() -> Iterator[str]:
    yield _against_plain(10_000, repeats=3)
    yield _against_plain(100_000)


def large() -> Iterator[str]:
    yield _against_plain(1_000_000)


def huge() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        million, ten_million = _run(folder, 1_000_000, "book.csv"), _run(folder, 10_000_000, "book.parquet")
        yield row("`run`, 10M rows from Parquet", "our run of 1M", million, ten_million)

        copy = [sys.executable, "-c", _COPY]
        score = [*CREDITGLM, "score", "study.yaml", "book.parquet", "--version", "1", "-o", "scored.parquet"]
        theirs, ours = _quickest([(timed_command(copy, folder), timed_command(score, folder)) for _ in range(3)])
        scored = pyarrow.parquet.read_table(folder / "scored.parquet", columns=["default", "probability"]).to_pandas()
        np.testing.assert_allclose(scored["probability"].sum(), scored["default"].sum(), rtol=0.01)
        yield row("`score`, 10M rows of Parquet", "PyArrow, copying the file", theirs, ours)


def _against_plain(rows: int, repeats: int = 1) -> str:
    pairs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as name:
            pairs.append((_run(Path(name), rows, "book.csv"), timed_command(_PLAIN, Path(name))))
    ours, theirs = _quickest(pairs)
    deviances = json.loads(theirs.result.splitlines()[-1])
    for variant in json.loads(ours.result)["variants"]:  # both draw the split with scikit-learn, from one seed
        if variant["estimator"] == "ml":
            np.testing.assert_allclose(variant["metrics"]["residual_deviance"], deviances[variant["name"]], rtol=1e-6)
    return row(f"`run` from CSV, 12 variants, {rows:,} rows", "the plain pipeline", theirs, ours)


def _quickest(pairs: list[tuple[Timed, Timed]]) -> list[Timed]:
    """Of each side. A command of a few seconds may take a fifth longer by chance."""
    return [min(side, key=lambda timed: timed.seconds) for side in zip(*pairs, strict=True)]


def _run(folder: Path, rows: int, file_name: str) -> Timed:
    book = loan_book(rows)
    book.to_csv(folder / file_name, index=False) if file_name.endswith(".csv") else book.to_parquet(folder / file_name)
    del book
    study = {"name": "book", "data": file_name, "target": {"column": "default", "event": 1}, "formulas": FORMULAS}
    (folder / "study.yaml").write_text(json.dumps(study))
    shutil.rmtree(folder / ".creditglm", ignore_errors=True)
    return timed_command([*CREDITGLM, "run", "study.yaml", "--json"], folder)
