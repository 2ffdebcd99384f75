"""Write a table as CSV, Parquet or xlsx: in batches, whole or not at all, and with every value as it came."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from creditglm.data.tables.text import as_text
from creditglm.data.tables.unifying import common_type, converted
from creditglm.errors import DataError
from creditglm.files import written_whole
from creditglm.threads import side_by_side

_FORMULA_START = r"^\s*[=+\-@]|^[\t\r]"
_SIGNED_NUMBER = r"^\s*[+-]([\d.,' ]+([eE][+-]?\d+)?%?)?\s*$"


def write_table(batches: Iterable[pa.Table], path: Path) -> None:
    """The format follows the file's ending. There must be a batch, though it may be empty.

    The batches have the same names, and may differ in their types.
    """
    writers = {".csv": _write_csv, ".parquet": _write_parquet, ".xlsx": _write_xlsx}
    if path.suffix.lower() not in writers:
        raise DataError(f"{path} has an ending that cannot be written. Use .csv, .parquet or .xlsx.")
    with written_whole(path) as draft:
        writers[path.suffix.lower()](iter(batches), draft)


def write_frames(frames: Iterable[pd.DataFrame], path: Path) -> None:
    """One after another, without their indexes."""
    write_table((pa.Table.from_pandas(frame, preserve_index=False) for frame in frames), path)


def write_frame(frame: pd.DataFrame, path: Path) -> None:
    """A named index is written too."""
    write_frames([frame.reset_index(drop=not any(frame.index.names))], path)


def _write_parquet(batches: Iterator[pa.Table], path: Path) -> None:
    """A file has one type for a column, which only the last batch settles. Until then, each change starts a piece."""
    pieces: dict[Path, pa.Schema] = {}
    for schema, alike in groupby(batches, lambda batch: batch.schema):
        pieces[piece := path.with_name(f"{len(pieces)}-{path.name}")] = schema
        _write_parquet_file(alike, schema, piece)
    if len(pieces) == 1:
        piece.replace(path)
        return

    def batches_of(columns: list[str] | None = None) -> Iterator[pa.Table]:
        for piece in pieces:
            with pyarrow.parquet.ParquetFile(piece, pre_buffer=False) as file:
                yield from (pa.Table.from_batches([batch]) for batch in file.iter_batches(columns=columns))

    def type_of(name: str) -> pa.DataType:
        types = (schema.field(name).type for schema in pieces.values())
        return common_type(types, lambda: (batch[name] for batch in batches_of([name])))

    whole = pa.schema({name: type_of(name) for name in schema.names})
    unified = (
        pa.table(list(map(converted, batch.columns, whole.types, strict=True)), schema=whole) for batch in batches_of()
    )
    _write_parquet_file(unified, whole, path)


def _write_parquet_file(batches: Iterable[pa.Table], schema: pa.Schema, path: Path) -> None:
    # A third of the time would go on the range of each column of labels, and on dictionaries of probabilities.
    ranged = [field.name for field in schema if not pa.types.is_dictionary(field.type)]
    with pyarrow.parquet.ParquetWriter(
        path, schema, write_statistics=ranged, dictionary_pagesize_limit=2**16, write_batch_size=2**14
    ) as writer:
        for batch in batches:
            writer.write_table(batch)


def _write_csv(batches: Iterator[pa.Table], path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(side_by_side(_csv_lines, enumerate(batches)))


def _csv_lines(numbered: tuple[int, pa.Table]) -> pa.Buffer:
    place, batch = numbered
    names, lines = _for_csv(pa.chunked_array([batch.column_names])).to_pylist(), pa.BufferOutputStream()
    safe = pa.table([_for_csv(column) for column in batch.columns], names)
    pyarrow.csv.write_csv(safe, lines, pyarrow.csv.WriteOptions(include_header=place == 0))
    return lines.getvalue()


def _for_csv(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """An apostrophe goes before text that a spreadsheet would run as a formula."""
    if pa.types.is_dictionary(column.type):
        labels = pa.chunked_array([chunk.dictionary for chunk in column.chunks], column.type.value_type)
        column = column.cast(labels.type)
        if _for_csv(labels).equals(labels):  # far fewer to search than the rows
            return column
    kind = column.type
    if pa.types.is_floating(kind):  # Arrow would write an id of eleven digits with an exponent
        return as_text(column) if (pc.max(pc.abs(column.cast(pa.float64()))).as_py() or 0) >= 1e10 else column
    is_plain = (pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean, pa.types.is_date, pa.types.is_timestamp)
    if any(test(kind) for test in is_plain):
        return column
    column = as_text(column)
    first, last = (end.as_py() or "" for end in pc.min_max(column).values())
    if first >= "A" or "0" <= first <= last < ":":  # all start with a letter, or all with a digit
        return column
    risky = pc.match_substring_regex(column, _FORMULA_START)
    if not pc.any(risky).as_py():
        return column
    risky = pc.and_not(risky, pc.match_substring_regex(column, _SIGNED_NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(column, 0, 0, "'"), column)


def _write_xlsx(batches: Iterator[pa.Table], path: Path) -> None:
    from creditglm.data.tables.spreadsheet_writing import write_spreadsheet  # its library is slow to import

    write_spreadsheet(batches, path)
