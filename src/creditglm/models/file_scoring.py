"""Score a source of any size, a batch at a time."""

import logging
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from creditglm.arrays import Floats
from creditglm.errors import DataError, counted
from creditglm.labels import Factor
from creditglm.models.model import Model
from creditglm.names import Headers
from creditglm.study.data import Source
from creditglm.study.options import Reading
from creditglm.tables.raw import RawRows
from creditglm.tables.reading import Reader
from creditglm.tables.table import Table
from creditglm.tables.text import as_text
from creditglm.tables.writing import write_table
from creditglm.threads import ahead

log = logging.getLogger(__name__)
_ROWS_BETWEEN_REPORTS = 1_000_000


@dataclass
class Tally:
    rows: int = 0
    unscored: int = 0
    declined: int = 0
    filled: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def refuse_above(self, most_unscored: float) -> None:
        if self.unscored > most_unscored * self.rows:
            raise DataError(
                f"{self.unscored:,} of {counted(self.rows, 'row')} cannot be scored, over {most_unscored:.1%}, "
                "so nothing was written. Without --max-unscored, the status column says why."
            )

    def count(self, scores: dict[str, Floats | Factor]) -> None:
        decisions, filled = scores["decision"], scores["filled"]
        assert isinstance(decisions, Factor)
        assert isinstance(filled, Factor)
        self.filled += int(np.count_nonzero(filled.codes >= 0))
        before, self.rows = self.rows, self.rows + len(decisions.codes)
        self.unscored += int(np.count_nonzero(decisions.codes < 0))
        self.declined += int(np.count_nonzero(decisions.is_level("decline")))
        if self.rows // _ROWS_BETWEEN_REPORTS > before // _ROWS_BETWEEN_REPORTS:
            log.info("Scored %s", counted(self.rows, "row"))


def score_file(
    model: Model, version: int, source: Source, output: Path, reading: Reading | None = None, most_unscored: float = 1.0
) -> Tally:
    """Write each row as it came, with the model's columns after it."""
    tally = Tally()

    def batches() -> Iterator[pa.Table]:
        for raw, table in ahead(_read_like_training(model, source, reading)):
            scores = model.scores(model.encode(table.with_strays()))
            tally.count(scores)
            columns = {name: _as_arrow(values) for name, values in scores.items()}
            columns["model_version"] = pa.array(np.full(len(table), version, dtype=np.int32))
            yield _beside(_passed_through(raw, table, source, output), pa.table(columns))
        tally.refuse_above(most_unscored)

    write_table(ahead(batches()), output)
    return tally


def reader_like_training(model: Model, reading: Reading | None) -> Reader:
    """It gives the model's columns the names and types of training."""
    stored, settings = model.record.file_format, reading.model_dump(exclude_unset=True) if reading else {}
    return Reader(Path(), stored.reading.model_copy(update=settings), stored.types, renames=True)


def refuse_doubts(table: Table, columns: list[str]) -> None:
    for name in filter(table.doubts.__contains__, columns):
        doubt = table.doubts[name]
        rows = f"{counted(len(doubt.rows), 'row')} {doubt.cause} ({table.origin.places(doubt.rows)})"
        raise DataError(f'{table.origin.name}, column "{name}": {rows}.\n{doubt.cure}')


def _read_like_training(model: Model, source: Source, reading: Reading | None) -> Iterator[tuple[RawRows, Table]]:
    """Each batch as it is, and the model's columns of it."""
    reader = reader_like_training(model, reading)
    for raw in _without_needless_empties(reader.raw_batches(source)):
        headers = Headers(raw.cells.column_names)
        used = raw.cells.select([headers.require(name, raw.name) for name in model.columns] or headers.all[:1])
        table = reader.typed([replace(raw, cells=used)])
        refuse_doubts(table, model.columns)
        # What this batch showed about the file holds for the batches after it.
        shown = {name: kind for name, kind in table.types.items() if kind.below_one is not None}
        reader = replace(reader, types={**reader.types, **shown})
        yield raw, table


def _as_arrow(values: Floats | Factor) -> pa.Array:
    if not isinstance(values, Factor):
        return pa.array(values, from_pandas=True)
    places = {level: place for place, level in enumerate(dict.fromkeys(values.levels))}  # reasons may share a wording
    distinct = values.recoded([places[level] for level in values.levels], places)
    codes = distinct.codes.astype(np.int32)
    return pa.DictionaryArray.from_arrays(codes, pa.array(distinct.levels, pa.string()), values.codes < 0, safe=False)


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
