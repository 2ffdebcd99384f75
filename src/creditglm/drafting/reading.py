"""Read a table for which there is no study yet."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from creditglm.arrays import Integers
from creditglm.data.naming import mentions
from creditglm.data.tables.parted import PartedTable, read_table
from creditglm.data.tables.reading import Reader
from creditglm.data.tables.table import Table
from creditglm.data.tables.text import blank_spellings
from creditglm.study.data import Source
from creditglm.study.options import ColumnType, Kind, ReadOptions
from creditglm.workers import Threads

_MOST_CODES, _ROWS_IN_A_RUN = 200, 256
_POSITION = "(position in the table)"
_CODES = r"id|nr|no|number|key|ref|code|zip\w*|post\w*|plz|account|phone|branch"


def keeping_labels(reading: ReadOptions, outcomes: Iterable[str]) -> ReadOptions:
    """An outcome such as "-" would be read as a blank."""
    labels = sorted(set(outcomes) & set(blank_spellings(reading).to_pylist()) - {""})
    return reading.model_copy(update={"not_blank": (*reading.not_blank, *labels)}) if labels else reading


@dataclass(frozen=True)
class Glimpse:
    """A table, and the rows of it from which a study is drafted.

    Those are all rows of a small table. Of a large one they are runs of neighbours, which show row numbers and repeats.
    """

    whole: PartedTable
    table: Table
    positions: Integers  # of its rows in the whole
    reader: Reader
    source: Source

    @classmethod
    def of(cls, reader: Reader, source: Source) -> Self:
        """Read the source, and take the glimpse."""
        whole = read_table(reader, source, Threads())
        taking = partial(_with_positions, whole.glimpsing(run=_ROWS_IN_A_RUN))
        table = Table.joined(list(whole.parts.each(taking, "Sampling")))
        rows = replace(table, frame=table.frame.drop(columns=_POSITION), ambiguities=whole.first.ambiguities)
        return cls(whole, rows, table.frame[_POSITION].to_numpy(), reader, source)

    def read_again(self, columns: Iterable[str], kind: Kind) -> Self:
        """Return the glimpse with these columns read as this kind. The source is read again only if it must be."""
        types = {name: ColumnType(kind=kind) for name in columns if self.table.types[name].kind != kind}
        return self.of(replace(self.reader, types={**self.reader.types, **types}), self.source) if types else self


def padded_amounts(table: Table) -> list[str]:
    """Numbers with zeros in front are read as codes; but those with very many values, which repeat, are amounts."""
    padded = []
    for name, kind in table.types.items():
        values = table.frame[name].dropna()
        may_be_amounts = _MOST_CODES < values.nunique() < len(values) and not mentions(name, _CODES)
        if kind.kind == "text" and may_be_amounts and values.astype("str").str.fullmatch(r"\d{1,12}").all():
            padded.append(name)
    return padded


def _with_positions(glimpsing: Callable[[Table], Table], table: Table) -> Table:
    return glimpsing(replace(table, frame=table.frame.assign(**{_POSITION: table.frame.index + table.start})))
