"""Read a study's tables."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from creditglm.data.tables.locations import states_of
from creditglm.data.tables.parted import PartedTable, read_table
from creditglm.data.tables.reading import Reader
from creditglm.parts import Workers
from creditglm.study.data import AtLeast, Target
from creditglm.study.options import ColumnType, Kind
from creditglm.study.schema import Study
from creditglm.workers import Threads
from creditglm.workspace import Workspace

if TYPE_CHECKING:
    from creditglm.data.outcomes.history import History


@dataclass(frozen=True)
class RawData:
    file_signature: str  # from before they were read
    main: PartedTable
    test: PartedTable | None = None
    histories: tuple[History, ...] = field(default=(), kw_only=True)  # one for each table, or none

    @property
    def tables(self) -> list[PartedTable]:
        return [self.main] if self.test is None else [self.main, self.test]

    @cached_property
    def fingerprint(self) -> str:
        fingerprints = [table.fingerprint for table in self.tables] + [one.fingerprint for one in self.histories]
        return hashlib.sha256("".join(fingerprints).encode()).hexdigest()[:16]


def file_signature(study: Study) -> str:
    """It changes when a data file does, and costs no reading."""
    states = [state for source in study.sources for state in states_of(source, study.file.parent)]
    return hashlib.sha256(repr(states).encode()).hexdigest()[:16]


def load_data(study: Study, workers: Workers | None = None) -> RawData:
    """Read a study's tables. A test file is read with the training file's types, so that nothing is learned from it."""
    text, number, date = ColumnType(kind="text"), ColumnType(kind="number"), ColumnType(kind="date")
    money, target = study.economics.columns() if study.economics else [], study.target
    declared = dict.fromkeys(study.categorical, text) | types_for_outcomes(target)
    declared |= dict.fromkeys(filter(None, [*study.numeric, study.weights, *money]), number)
    declared |= {study.incumbent.column: number} if study.incumbent else {}
    declared |= dict.fromkeys(filter(None, [study.date, study.split.date]), date)
    reader = Reader(study.file.parent, study.read, declared, study.id or target.loan_column)
    workers = workers or Threads(Workspace.beside(study.file))
    signature = file_signature(study)
    tables = [read_table(reader, study.data, workers)]
    if study.split.test_data is not None:
        like_training = replace(reader, types=tables[0].first.types, renames=True)
        tables.append(read_table(like_training, study.split.test_data, workers))
    return RawData(signature, *tables, histories=histories_of(tables, reader, target))


def types_for_outcomes(target: Target) -> dict[str, ColumnType]:
    """Return the types of the columns from which a table's outcomes are read."""
    kinds: dict[str | None, Kind] = {target.ended_on: "date", target.loan_column: "text"}
    # The arrears of a behavioural model stay numbers, since they may be a predictor too.
    kinds[target.column] = "number" if isinstance(target.event, AtLeast) and not target.non_event else "text"
    return {name: ColumnType(kind=kind) for name, kind in kinds.items() if name}


def histories_of(tables: list[PartedTable], reader: Reader, target: Target) -> tuple[History, ...]:
    """Return the payment history of each table, or nothing if the target has none."""
    if target.history is None:
        return ()
    from creditglm.data.outcomes.history import read_history  # it imports Numba

    if target.is_behavioural:
        return tuple(read_history(reader, target, table.parts) for table in tables)
    return (read_history(reader, target, tables[0].parts),) * len(tables)
