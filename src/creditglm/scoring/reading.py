"""Read new rows for a model, and refuse a file that cannot be taken to mean what training's did."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from creditglm.arrays import Floats
from creditglm.data.tables.reading import Reader
from creditglm.data.tables.table import Table
from creditglm.errors import DataError, counted
from creditglm.features.rows import EncodedRows
from creditglm.features.scale import Scale
from creditglm.models.model import Model
from creditglm.models.predictor import scaled_quantities
from creditglm.names import Headers
from creditglm.sampling import random_fractions
from creditglm.study.options import ReadOptions

_VALUES_KEPT_OF_A_FILE = 20_000


def reader_like_training(model: Model, of_study: ReadOptions, given: ReadOptions | None = None) -> Reader:
    """It gives the model's columns the names and types of training. `given` is for this one source, and so prevails.

    A decimal mark that was set for the training file is stored with the types, where it holds only for its like.
    """
    stored = model.record.file_format
    reading = stored.reading.model_copy(update=of_study.model_dump(exclude_unset=True))
    if reading.decimal == stored.reading.decimal and any(kind.delimiter for kind in stored.types.values()):
        reading = reading.model_copy(update={"decimal": None})
    if given:
        reading = reading.model_copy(update=given.model_dump(exclude_defaults=True))
    return Reader(Path(), reading, stored.types, renames=True)


def refuse_ambiguities(table: Table, columns: Sequence[str], accept_scale: Sequence[str] = ()) -> None:
    accepted = set(map(Headers(columns).find, accept_scale))
    for name in filter(table.ambiguities.__contains__, columns):
        ambiguity = table.ambiguities[name]
        if ambiguity.is_about_scale and name in accepted:
            continue
        cure = f"{ambiguity.cure} {_if_it_is_meant(name)}" if ambiguity.is_about_scale else ambiguity.cure
        for key in ("decimal", "day_first"):
            if f"read.{key}" in ambiguity.cure:
                cure += f" For this file alone, give --{key.replace('_', '-')}."
        rows = f"{len(ambiguity.rows):,} of {counted(len(table), 'row')} {ambiguity.cause}"
        raise DataError(
            f'{table.origin.name}, column "{name}": {rows} ({table.origin.places(ambiguity.rows)}).\n{cure}'
        )


class FileScales:
    """Follows each file to its end, since one batch of a sorted file would always look too small or too large."""

    def __init__(self, accepted: Sequence[str]) -> None:
        self._accepted, self._file = accepted, ""
        self._samples: dict[str, tuple[Scale, Floats]] = {}
        self._rows_seen = 0
        self._draws = np.zeros(0)  # of the rows that are kept, which are those with the lowest

    def add(self, file: str, rows: EncodedRows) -> None:
        if file != self._file:
            self.finish_file()
            self._file = file
        positions = self._rows_seen + np.arange(len(rows))
        self._rows_seen += len(rows)
        draws = np.append(self._draws, random_fractions(positions, seed=0))
        kept = np.flatnonzero(draws * self._rows_seen <= _VALUES_KEPT_OF_A_FILE)
        self._draws = draws[kept]
        for name, (scale, numbers) in scaled_quantities(rows, self._accepted).items():
            earlier = self._samples[name][1] if name in self._samples else numbers[:0]
            self._samples[name] = scale, np.append(earlier, numbers)[kept]

    def finish_file(self) -> None:
        for name, (scale, numbers) in self._samples.items():
            if difference := scale.difference(numbers):
                raise DataError(
                    f'{self._file}, column "{name}": the values are {difference} than in training, so they seem to '
                    f"be on another scale, as fractions are for percentages. Nothing was written.\n"
                    f"Convert them. {_if_it_is_meant(name)}"
                )
        self._samples = {}
        self._rows_seen = 0
        self._draws = np.zeros(0)


def _if_it_is_meant(column: str) -> str:
    return f"If the file is meant as it is, add --accept-scale {shlex.quote(column)}."
