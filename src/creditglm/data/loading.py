"""Read a study's tables."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

from creditglm.data.tables.locations import states_of
from creditglm.data.tables.parted import PartedTable, read_table
from creditglm.data.tables.reading import Reader
from creditglm.parts import Workers
from creditglm.study.options import ColumnType
from creditglm.study.schema import Study
from creditglm.workers import Threads
from creditglm.workspace import Workspace


@dataclass(frozen=True)
class RawData:
    file_signature: str  # from before they were read
    main: PartedTable
    test: PartedTable | None = None

    @property
    def tables(self) -> list[PartedTable]:
        return [self.main] if self.test is None else [self.main, self.test]

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256("".join(table.fingerprint for table in self.tables).encode()).hexdigest()[:16]


def file_signature(study: Study) -> str:
    """It changes when a data file does, and costs no reading."""
    states = [state for source in study.sources for state in states_of(source, study.file.parent)]
    return hashlib.sha256(repr(states).encode()).hexdigest()[:16]


def load_data(study: Study, workers: Workers | None = None) -> RawData:
    """A test file is read with the training file's types, so that nothing is learned from it."""
    text, number, date = ColumnType(kind="text"), ColumnType(kind="number"), ColumnType(kind="date")
    money = study.economics.columns() if study.economics else []
    declared = dict.fromkeys([*study.categorical, study.target.column], text)
    declared |= dict.fromkeys(filter(None, [*study.numeric, study.weights, *money]), number)
    declared |= {study.incumbent.column: number} if study.incumbent else {}
    declared |= dict.fromkeys(filter(None, [study.date, study.split.date]), date)
    reader = Reader(study.file.parent, study.read, declared, study.id)
    workers = workers or Threads(Workspace.beside(study.file))
    signature, main = file_signature(study), read_table(reader, study.data, workers)
    if study.split.test_data is None:
        return RawData(signature, main)
    like_training = replace(reader, types=main.first.types, renames=True)
    return RawData(signature, main, read_table(like_training, study.split.test_data, workers))
