"""CSV and its kin. Libraries find the encoding and the delimiter, and PyArrow parses."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import IO, NamedTuple

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from creditglm.arrays import Integers
from creditglm.data.tables.header import ROWS_SEARCHED, column_names, header_place
from creditglm.data.tables.raw import ASSUMED_ENCODING, RawRows
from creditglm.errors import DataError, counted
from creditglm.names import looks_like_a_value
from creditglm.study.options import ReadOptions
from creditglm.threads import side_by_side

Opener = Callable[[], AbstractContextManager[IO[bytes]]]
_SAMPLE_BYTES = 2**22
_BLOCK_BYTES = 2**23
_MOST_LINES_IN_A_FIELD = 200
_NOTE = re.compile(r"\W*|.*\b(rows?|records?|total)\b.*", re.IGNORECASE)  # such as "(1000 rows affected)"
_DELIMITERS = [",", ";", "\t", "|"]
_UNICODE = ["utf_8", "utf_16", "utf_16_le"]


@dataclass(frozen=True)
class _Shape:
    encoding: str
    encoding_is_assumed: bool
    delimiter: str
    names: list[str]
    header_lines: int  # up to and including the column names
    space_before_quotes: bool


def read_delimited(opener: Opener, name: str, reading: ReadOptions) -> Iterator[RawRows]:
    try:
        with opener() as file:
            shape = _shape_of(file.read(_SAMPLE_BYTES), name, reading)
        with opener() as file:
            yield from _batches(file, shape, name)
    except (UnicodeError, pa.ArrowInvalid, csv.Error) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            cause = "is not text in one encoding that could be told. Save it as UTF-8, or set read.encoding."
        else:
            cause = "cannot be read as a table. Look for a quotation mark that is never closed."
    else:
        return
    raise DataError(f"{name} {cause}")  # out here, the parser's message with its row is not chained on


def _shape_of(sample: bytes, name: str, reading: ReadOptions) -> _Shape:
    if len(sample) == _SAMPLE_BYTES:  # end it between characters
        sample = sample[: next((end for end in range(len(sample), 0, -2) if sample[end - 1] < 0x40), 0)]
    # Guessing among more code pages garbles labels.
    matches = charset_normalizer.from_bytes(sample, cp_isolation=[*_UNICODE, ASSUMED_ENCODING], threshold=1.0)
    # It ranks by how natural the words look, but bytes beyond ASCII are not valid UTF-8 by chance.
    match = max(matches, key=lambda one: one.encoding == "utf_8" and not sample.isascii(), default=None)
    encoding = match.encoding if match else "utf_8"
    if reading.encoding and not (match and (match.bom or (encoding == "utf_8" and not sample.isascii()))):
        encoding = reading.encoding  # it is for the files that do not show their own
    is_assumed = not reading.encoding and encoding == ASSUMED_ENCODING and not sample.isascii()
    lines = list(islice(io.StringIO(sample.decode(encoding).removeprefix("\ufeff"), newline=None), ROWS_SEARCHED))

    opening = "".join(lines)[:20_000].replace("\0", "")
    delimiter = _delimiter(opening, [" "] if _is_parted_by_spaces(lines) else _DELIMITERS, reading.delimiter)
    records = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, ends = zip(([], 0), *((row, records.line_num) for row in records), strict=True)
    place = header_place(rows, name)
    header = list(rows[place])
    widths = [len(row) for row in rows[place + 1 : -1] or rows[place + 1 :] if any(map(str.strip, row))]
    if widths and set(widths) == {len(header) + 1}:
        # Either each row ends with a delimiter, or R's write.table gave the row names no heading.
        trailing = not any(row[-1].strip() for row in rows[place + 1 :] if len(row) > len(header))
        header = [*header, ""] if trailing else ["", *header]
    spaced = f'{delimiter} "' in opening and f'{delimiter}"' not in opening
    return _Shape(encoding, is_assumed, delimiter, column_names(header, name), ends[place], spaced)


def _delimiter(opening: str, candidates: list[str], setting: str | None) -> str:
    if setting and setting in opening:
        return setting
    if all(mark == "," or mark not in opening for mark in candidates):  # there is nothing to choose from
        return ","
    import clevercsv  # slow to import

    dialect = clevercsv.Detector().detect(opening, delimiters=candidates)
    return (dialect.delimiter if dialect else setting) or ","


def _is_parted_by_spaces(lines: list[str]) -> bool:
    """As R's write.table leaves it, perhaps with row names. A table of one column has rows of other widths."""
    header, *rows = [row for row in csv.reader(lines, delimiter=" ") if row] or [[]]
    has_no_other = not any(mark in cell for row in (header, *rows[:1]) for cell in row for mark in _DELIMITERS)
    is_a_table = len(header) > 2 and {len(row) - len(header) for row in rows} in ({0}, {1})
    return has_no_other and is_a_table and any(map(looks_like_a_value, rows[0]))


def _batches(file: IO[bytes], shape: _Shape, name: str) -> Iterator[RawRows]:
    no_cells = pa.table([pa.array([], pa.string())] * len(shape.names), shape.names)
    nothing = RawRows(name, no_cells, np.arange(0), "line", True, shape.delimiter, shape.encoding_is_assumed)
    text, lines_before = io.TextIOWrapper(file, encoding=shape.encoding, newline=None), shape.header_lines
    for _ in range(shape.header_lines):
        text.readline()
    # PyArrow gets whole blocks, so that no thread of its own is left reading from Python.
    for block in side_by_side(partial(_parsed, shape), iter(partial(_whole_records, text), "")):
        yield replace(nothing, cells=block.cells, lines=_lines_of(block, lines_before, shape, name))
        lines_before += block.line_count
    yield nothing


class _Block(NamedTuple):
    cells: pa.Table
    odd_rows: list[pyarrow.csv.InvalidRow]  # of another width than the header
    line_count: int


def _parsed(shape: _Shape, block: str) -> _Block:
    if shape.space_before_quotes:
        block = block.replace(f'{shape.delimiter} "', f'{shape.delimiter}"')
    encoded, places, odd_rows = block.encode(), [str(place) for place in range(len(shape.names))], []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd_rows.append(row)
        return "skip"

    cells = pyarrow.csv.read_csv(
        pa.py_buffer(encoded),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(encoded) + 1, column_names=places),
        pyarrow.csv.ParseOptions(
            delimiter=shape.delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(places, pa.string()), null_values=[""], strings_can_be_null=True
        ),
    )
    line_count = np.count_nonzero(np.frombuffer(encoded, np.uint8) == ord("\n"))  # unlike count, without the GIL
    return _Block(cells.rename_columns(shape.names), odd_rows, int(line_count))


def _whole_records(text: IO[str]) -> str:
    """A block of lines that does not end inside a quoted field."""
    lines = [text.read(_BLOCK_BYTES) + text.readline(_BLOCK_BYTES)]
    quotes = lines[0].count('"') if '"' in lines[0] else 0
    while quotes % 2 and len(lines) < _MOST_LINES_IN_A_FIELD and (line := text.readline(_BLOCK_BYTES)):
        lines.append(line)
        quotes += line.count('"')
    block = "".join(lines)
    return block if not block or block.endswith("\n") else block + "\n"


def _lines_of(block: _Block, lines_before: int, shape: _Shape, name: str) -> Integers:
    """The line of the file on which each row starts. Rows of another width are refused."""
    cells, odd, line_count = block
    is_row = np.ones(len(cells) + len(odd), dtype=bool)
    is_row[[row.number - 1 for row in odd]] = False
    heights = np.ones(len(is_row), dtype=np.int64)
    if line_count > len(is_row):
        for column in cells.columns:
            heights[is_row] += pc.count_substring(column, "\n").fill_null(0).to_numpy()
    lines = lines_before + np.cumsum(heights) - heights + 1

    for row in odd:
        is_note = row.actual_columns == 1 and _NOTE.fullmatch(row.text)
        if not is_note and row.text.strip(f' "{shape.delimiter}'):
            is_cut = row.number == len(is_row) and row.actual_columns < row.expected_columns
            if_cut = "If the file was cut short, export it again. " if is_cut else ""
            raise DataError(
                f"{name}, line {lines[row.number - 1]}: {counted(row.actual_columns, 'field')} where the "
                f"header has {row.expected_columns}. {if_cut}"
                f"Put quotes around values that contain {shape.delimiter!r}, close any open quote, and "
                "remove notes from among the rows."
            )
    tall, last_line = np.flatnonzero(heights > _MOST_LINES_IN_A_FIELD), lines[-1] + heights[-1] - 1
    if tall.size or last_line > lines_before + line_count:
        line = lines[tall[0] if tall.size else -1]
        raise DataError(f"{name}, line {line}: a quotation mark is never closed. Close or remove it.")
    return lines[is_row]
