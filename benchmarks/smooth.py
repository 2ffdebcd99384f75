"""The time of smooth terms: on the million-row book, and on a wide file."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import creditglm
from benchmarks.book import GRID, loan_book, wide_book
from benchmarks.timing import Timed, best_of, row, timed_command
from benchmarks.whole_runs import CREDITGLM


def measure() -> Iterator[str]:
    book = loan_book(1_000_000)[[*GRID["full"], "default"]]
    plain, smooth = (
        best_of(3, lambda terms=terms: creditglm.glm(f"default ~ {terms}", book)) for terms in (".", "s(.)")
    )
    assert smooth.result.aic < plain.result.aic * 1.001
    yield row("one `s(.)` fit, 1M rows", "our plain fit", plain, smooth)

    with tempfile.TemporaryDirectory() as name:
        wide_book(10_000, 120).to_csv(Path(name) / "wide.csv", index=False)
        commands = [["demo"], ["init", "wide.csv", "--target", "bad", "--event", "1"], ["run", "study.yaml"]]
        demo, drafting, running = (timed_command([*CREDITGLM, *words], Path(name)) for words in commands)
    both = Timed(drafting.seconds + running.seconds, None, running.peak_bytes)
    yield row("`init` and `run`, 10,000 rows of 120 columns", "our demo", demo, both)
