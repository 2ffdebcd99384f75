"""Read a table for which there is no study yet."""

from collections.abc import Iterable
from pathlib import Path

from creditglm.data.naming import mentions
from creditglm.data.tables.reading import Reader
from creditglm.data.tables.table import Table
from creditglm.data.tables.text import blank_spellings
from creditglm.study.data import Source
from creditglm.study.options import ColumnType, ReadOptions

_MOST_CODES = 200
_CODES = r"id|nr|no|number|key|ref|code|zip\w*|post\w*|plz|account|phone|branch"


def keeping_labels(reading: ReadOptions, outcomes: Iterable[str]) -> ReadOptions:
    """An outcome such as "-" would be read as a blank."""
    labels = sorted(set(outcomes) & set(blank_spellings(reading).to_pylist()) - {""})
    return reading.model_copy(update={"not_blank": (*reading.not_blank, *labels)}) if labels else reading


def table_with_padded_amounts(source: Source, reading: ReadOptions) -> tuple[Table, list[str]]:
    """Numbers with zeros in front are read as codes; but those with very many values, which repeat, are amounts."""
    table = Reader(Path(), reading).read(source)
    padded = []
    for name, kind in table.types.items():
        values = table.frame[name].dropna()
        may_be_amounts = _MOST_CODES < values.nunique() < len(values) and not mentions(name, _CODES)
        if kind.kind == "text" and may_be_amounts and values.astype("str").str.fullmatch(r"\d{1,12}").all():
            padded.append(name)
    if padded:
        table = Reader(Path(), reading, dict.fromkeys(padded, ColumnType(kind="number"))).read(source)
    return table, padded
