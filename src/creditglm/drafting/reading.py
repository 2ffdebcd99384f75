"""Read a table for which there is no study yet."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from creditglm.data.naming import mentions
from creditglm.data.tables.parted import read_table
from creditglm.data.tables.reading import Reader
from creditglm.data.tables.table import Table
from creditglm.data.tables.text import blank_spellings
from creditglm.study.data import Source
from creditglm.study.options import ColumnType, ReadOptions
from creditglm.workers import Threads

_MOST_CODES, _ROWS_IN_A_RUN = 200, 256
_CODES = r"id|nr|no|number|key|ref|code|zip\w*|post\w*|plz|account|phone|branch"


def keeping_labels(reading: ReadOptions, outcomes: Iterable[str]) -> ReadOptions:
    """An outcome such as "-" would be read as a blank."""
    labels = sorted(set(outcomes) & set(blank_spellings(reading).to_pylist()) - {""})
    return reading.model_copy(update={"not_blank": (*reading.not_blank, *labels)}) if labels else reading


def table_with_padded_amounts(source: Source, reading: ReadOptions) -> tuple[Table, list[str]]:
    """Numbers with zeros in front are read as codes; but those with very many values, which repeat, are amounts."""
    table = _glimpse(Reader(Path(), reading), source)
    padded = []
    for name, kind in table.types.items():
        values = table.frame[name].dropna()
        may_be_amounts = _MOST_CODES < values.nunique() < len(values) and not mentions(name, _CODES)
        if kind.kind == "text" and may_be_amounts and values.astype("str").str.fullmatch(r"\d{1,12}").all():
            padded.append(name)
    if padded:
        table = _glimpse(Reader(Path(), reading, dict.fromkeys(padded, ColumnType(kind="number"))), source)
    return table, padded


def _glimpse(reader: Reader, source: Source) -> Table:
    """All of a small table. Of a large one, runs of neighbouring rows, which show row numbers and repeated ids."""
    table = read_table(reader, source, Threads())
    glimpse = Table.joined(list(table.parts.each(table.glimpsing(run=_ROWS_IN_A_RUN), "Sampling")))
    return replace(glimpse, ambiguities=table.first.ambiguities)
