"""Score a source of any size, a batch at a time."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from creditglm.data.labels import Factor
from creditglm.data.tables.raw import RawRows
from creditglm.data.tables.reading import Reader
from creditglm.data.tables.table import Table
from creditglm.data.tables.writing import write_table
from creditglm.errors import DataError, counted
from creditglm.models.model import Model
from creditglm.names import Headers
from creditglm.scoring.decisions import Scores, beside_scores, scores_of
from creditglm.scoring.reading import FileScales, refuse_ambiguities
from creditglm.study.data import Source
from creditglm.threads import ahead

log = logging.getLogger(__name__)
_ROWS_BETWEEN_REPORTS = 1_000_000
_NULLS = {None, "", "NA", "NaN", "nan", "NULL", "\\N"}  # as programs write a blank; a person's "unknown" says more
_LIKE_A_CODE = r"^\s*[+-]?(0\d|\d{16})"


@dataclass
class Tally:
    rows: int = 0
    unscored: int = 0
    declined: int = 0
    filled: int = 0

    def __add__(self, other: Tally) -> Tally:
        return Tally(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def refuse_above(self, most_unscored: float) -> None:
        if self.unscored > most_unscored * self.rows:
            raise DataError(
                f"{self.unscored:,} of {counted(self.rows, 'row')} cannot be scored, over {most_unscored:.1%}, "
                "so nothing was written. Without --max-unscored, the status column says why."
            )

    def count(self, scores: Scores) -> None:
        decisions, filled = scores["decision"], scores["filled"]
        assert isinstance(decisions, Factor)
        assert isinstance(filled, Factor)
        self.filled += int(np.count_nonzero(filled.codes >= 0))
        before, self.rows = self.rows, self.rows + len(decisions.codes)
        self.unscored += int(np.count_nonzero(decisions.codes < 0))
        self.declined += int(np.count_nonzero(decisions.is_level("decline")))
        if self.rows // _ROWS_BETWEEN_REPORTS > before // _ROWS_BETWEEN_REPORTS:
            log.info("Scored %s", counted(self.rows, "row"))


@dataclass(frozen=True)
class ScoringJob:
    model: Model
    version: int
    reader: Reader  # from `reader_like_training`
    most_unscored: float = 1.0
    accept_scale: Sequence[str] = ()


def score_file(job: ScoringJob, source: Source, output: Path) -> Tally:
    """Write each row as it came, with the model's columns after it."""
    model, tally, scales = job.model, Tally(), FileScales(job.accept_scale)

    def batches() -> Iterator[pa.Table]:
        notes = set()
        for raw, table in _ahead_if_text(job.reader.batches(source, model.columns)):
            refuse_ambiguities(table, model.columns, job.accept_scale)
            if (note := table.origin.encoding_note) and note not in notes:
                notes.add(note)
                log.warning("%s", note)
            prediction = model.prediction(table.with_strays())
            scales.add(raw.name, prediction.rows)
            tally.count(scores := scores_of(model.record, model.decline_reasons, prediction, model.record.cutoff))
            columns = {name: _as_arrow(values) for name, values in scores.items()}
            columns["model_version"] = pa.array(np.full(len(table), job.version, dtype=np.int32))
            yield _beside(_passed_through(raw, table, output), pa.table(columns))
        scales.finish_file()
        tally.refuse_above(job.most_unscored)

    write_table(ahead(batches()), output)
    return tally


def _ahead_if_text(batches: Iterator[tuple[RawRows, Table]]) -> Iterator[tuple[RawRows, Table]]:
    """Typing text is worth a thread. For a file with types, one would only take the writer's core."""
    raw, table = next(batches)
    return chain([(raw, table)], batches if raw.delimiter is None else ahead(batches))


def _as_arrow(values: object) -> pa.Array:
    if not isinstance(values, Factor):
        return pa.array(values, from_pandas=True)
    places = {level: place for place, level in enumerate(dict.fromkeys(values.levels))}  # reasons may share a wording
    distinct = values.recoded([places[level] for level in values.levels], places)
    is_filled = pa.py_buffer(np.packbits(values.codes >= 0, bitorder="little"))  # Arrow's own masking is far slower
    codes = pa.Array.from_buffers(pa.int32(), len(values.codes), [is_filled, pa.py_buffer(distinct.codes.astype("i4"))])
    return pa.DictionaryArray.from_arrays(codes, pa.array(distinct.levels, pa.string()), safe=False)


def _passed_through(raw: RawRows, table: Table, output: Path) -> pa.Table:
    """Delimited text stays text; but outside CSV, a number of the model's is written as one if that loses nothing."""
    cells = raw.cells
    if raw.delimiter is None:
        if raw.is_laid_out:
            from creditglm.data.tables.spreadsheet import without_marks

            return pa.table(list(map(without_marks, cells.columns)), cells.column_names)
        return cells
    headers = Headers(cells.column_names)
    for name, kind in table.types.items() if output.suffix.lower() != ".csv" else ():
        if kind.kind == "number" and not kind.unit and name not in table.strays:
            header, numbers = headers.require(name), table.frame[name].to_numpy()
            blanks = pc.utf8_trim_whitespace(cells[header].filter(np.isnan(numbers)))
            is_like_a_code = pc.any(pc.match_substring_regex(cells[header], _LIKE_A_CODE)).as_py()
            if set(blanks.unique().to_pylist()) <= _NULLS and not is_like_a_code:
                cells = cells.set_column(headers.all.index(header), header, pa.array(numbers, from_pandas=True))
    return cells


def _beside(inputs: pa.Table, scores: pa.Table) -> pa.Table:
    names = beside_scores(inputs.column_names, scores.column_names)
    return pa.table([*inputs.columns, *scores.columns], [*names, *scores.column_names])
