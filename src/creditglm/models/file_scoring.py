"""Score a source of any size, a batch at a time."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from creditglm.errors import DataError, counted
from creditglm.models.model import Model
from creditglm.names import Headers
from creditglm.study.data import Source
from creditglm.study.options import Reading
from creditglm.tables.columns import as_text
from creditglm.tables.raw import RawRows
from creditglm.tables.reading import Reader
from creditglm.tables.table import Table
from creditglm.tables.writing import write_table

log = logging.getLogger(__name__)
_ROWS_BETWEEN_REPORTS = 1_000_000


@dataclass
class Tally:
    rows: int = 0
    unscored: int = 0
    decisions: Counter[str] = field(default_factory=Counter)


def score_file(model: Model, version: int, source: Source, output: Path, reading: Reading | None = None) -> Tally:
    """Write each row as it came, with the model's columns after it."""
    tally = Tally()

    def batches() -> Iterator[pa.Table]:
        for raw, table in read_like_training(model, source, reading):
            scores = pa.Table.from_pandas(model.score(table.with_strays()), preserve_index=False)
            scores = scores.append_column("model_version", pa.array(np.full(len(table), version)))
            if (tally.rows + len(table)) // _ROWS_BETWEEN_REPORTS > tally.rows // _ROWS_BETWEEN_REPORTS:
                log.info("Scored %s", counted(tally.rows + len(table), "row"))
            tally.rows += len(table)
            tally.unscored += scores["probability"].null_count
            tally.decisions.update(
                dict(zip(*map(pa.Array.to_pylist, pc.value_counts(scores["decision"]).flatten()), strict=True))
            )
            yield _beside(_passed_through(raw, table, source, output), scores)

    write_table(batches(), output)
    return tally


def read_like_training(model: Model, source: Source, reading: Reading | None) -> Iterator[tuple[RawRows, Table]]:
    """Each batch as it is, and the model's columns of it under the names and types of training."""
    stored = model.record.file_format
    settings = reading.model_dump(exclude_unset=True) if reading else {}
    reader = Reader(Path(), stored.reading.model_copy(update=settings), stored.types, renames=True)
    for raw in _without_needless_empties(reader.raw_batches(source)):
        headers = Headers(raw.cells.column_names)
        used = raw.cells.select([headers.require(name, raw.name) for name in model.columns] or headers.all[:1])
        table = reader.typed([replace(raw, cells=used)])
        for name, doubt in table.doubts.items():
            rows = f"{counted(len(doubt.rows), 'row')} {doubt.cause} ({table.origin.places(doubt.rows)})"
            raise DataError(f'{raw.name}, column "{name}": {rows}.\n{doubt.cure}')
        # What this batch showed about the file holds for the batches after it.
        shown = {name: kind for name, kind in table.types.items() if kind.below_one is not None}
        reader = replace(reader, types={**reader.types, **shown})
        yield raw, table


def _without_needless_empties(batches: Iterator[RawRows]) -> Iterator[RawRows]:
    any_rows = False
    for batch in batches:
        if len(batch.cells):
            any_rows = True
            yield batch
    if not any_rows:
        yield batch


def _passed_through(raw: RawRows, table: Table, source: Source, output: Path) -> pa.Table:
    """Only Parquet has types that hold from batch to batch. Other columns stay text, but for the model's numbers."""
    if not raw.is_laid_out and source.query is None:
        return raw.cells
    headers = Headers(raw.cells.column_names)
    cells = {name: as_text(raw.cells[name]) for name in headers.all}
    for name, kind in table.types.items() if output.suffix.lower() != ".csv" else ():
        if kind.kind == "number":
            numbers = table.frame[name].to_numpy()
            cells[headers.require(name)] = pa.array(numbers, mask=~np.isfinite(numbers))
    return pa.table(cells)


def _beside(inputs: pa.Table, scores: pa.Table) -> pa.Table:
    names = []
    for name in inputs.column_names:
        while name.lower() in scores.column_names or name in names:
            name = f"input_{name}"
        names.append(name)
    return pa.table([*inputs.columns, *scores.columns], [*names, *scores.column_names])
