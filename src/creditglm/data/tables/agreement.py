"""Each part of a table is read by itself. This gives them one type for a column, and one spelling for a label."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from creditglm.data.labels import label_of, sameness
from creditglm.data.tables.dates import DATE_TYPE
from creditglm.data.tables.table import Table
from creditglm.data.tables.text import MOST_LABELS
from creditglm.data.tables.typed import agreed_type
from creditglm.errors import DataError
from creditglm.study.options import ColumnType

_SHARE_OF_TEXT = 0.05  # of the filled rows; below it, words are taken for strays among numbers or dates


@dataclass(frozen=True)
class Survey:
    """Of one part."""

    types: dict[str, ColumnType]
    filled: dict[str, int]
    in_doubt: set[str]
    labels: dict[str, dict[str, int]]  # rows by label, unless there are too many
    ordered: set[str]
    rows_by_file: dict[str, int]
    in_an_assumed_encoding: tuple[str, ...]

    @classmethod
    def of(cls, table: Table) -> Survey:
        origin, coded = table.origin, table.frame.select_dtypes("category")
        by_file = np.bincount(origin.file_of_row, minlength=len(origin.files))
        return cls(
            table.types,
            {name: column.count() + len(table.strays.get(name, ())) for name, column in table.frame.items()},
            set(table.ambiguities),
            {name: column.value_counts(sort=False).to_dict() for name, column in coded.items()},
            {name for name, column in coded.items() if column.cat.ordered},
            dict(zip(origin.files, by_file.tolist(), strict=True)),
            origin.in_an_assumed_encoding,
        )


class Agreement:
    def __init__(self, surveys: list[Survey]) -> None:
        self._surveys, self._by_file = surveys, Counter[str]()
        for survey in surveys:
            self._by_file.update(survey.rows_by_file)
        self.rows_by_file = np.array(list(self._by_file.values()))
        self._types = {name: self._type_of(name) for name in surveys[0].types}

    def types_to_read_again_with(self, given: Mapping[str, ColumnType]) -> Mapping[str, ColumnType]:
        """`given`, and the type of each column on which the parts differ, or one can settle another's doubt."""
        types = dict(given)
        for name, agreed in self._types.items():
            filled = [survey for survey in self._surveys if survey.filled[name]]
            differ = len({(survey.types[name].kind, survey.types[name].unit) for survey in filled}) > 1
            is_open = given.get(name, bare := ColumnType(kind=agreed.kind)) == bare
            if len(self._by_file) > 1:  # no file's notation is applied to another's rows
                agreed = agreed.model_copy(update=dict.fromkeys(("decimal", "day_first", "delimiter")))
            can_settle = agreed.decimal or agreed.day_first is not None
            if is_open and (differ or (can_settle and any(name in survey.in_doubt for survey in filled))):
                types[name] = agreed
        return types

    def conforming(self) -> Callable[[Table, int], Table]:
        """It takes a part, and the position of its first row."""
        assumed = tuple(dict.fromkeys(name for survey in self._surveys for name in survey.in_an_assumed_encoding))
        labels = {name: self._labels_of(name) for name, kind in self._types.items() if kind.kind == "text"}
        return partial(_conformed, self._types, labels, tuple(self._by_file), assumed)

    def _type_of(self, name: str) -> ColumnType:
        rows = Counter[str]()
        for survey in self._surveys:
            rows[survey.types[name].kind] += survey.filled[name]
        kind = "text" if rows["text"] > _SHARE_OF_TEXT * rows.total() else rows.most_common(1)[0][0]
        alike = [survey for survey in self._surveys if survey.types[name].kind == kind]
        return agreed_type([survey.types[name] for survey in [one for one in alike if one.filled[name]] or alike])

    def _labels_of(self, name: str) -> _Labels | None:
        filled, counts = [survey for survey in self._surveys if survey.filled[name]], Counter[str]()
        if not all(name in survey.labels for survey in filled):
            return None
        for survey in sorted(filled, key=lambda survey: -len(survey.labels[name])):  # the fullest gives any order
            counts.update(survey.labels[name])
            if len(counts) > MOST_LABELS:
                return None
        spellings = _commonest_spellings(counts)
        distinct, is_ordered = list(dict.fromkeys(spellings)), all(name in survey.ordered for survey in filled)
        dtype = pd.CategoricalDtype(pd.Index(distinct if is_ordered else sorted(distinct), dtype="str"), is_ordered)
        return _Labels(dtype, {label: new for label, new in zip(counts, spellings, strict=True) if new != label})


def _commonest_spellings(counts: Counter[str]) -> list[str]:
    """For each label, the commonest of those that differ from it only as typing makes them differ."""
    labels = [unicodedata.normalize("NFC", label_of(value)) for value in counts]
    key, spellings = sameness(labels), dict[str, str]()
    for _, label in sorted((-rows, label) for label, rows in zip(labels, counts.values(), strict=True)):
        spellings.setdefault(key(label), label)
    return [spellings[key(label)] for label in labels]


@dataclass(frozen=True)
class _Labels:
    dtype: pd.CategoricalDtype
    respelled: dict[str, str]

    def applied_to(self, column: pd.Series) -> pd.Categorical:
        own = column.astype("category").array
        places = self.dtype.categories.get_indexer([self.respelled.get(label, label) for label in own.categories])
        is_the_same = np.array_equal(places, np.arange(len(places)))
        codes = own.codes if is_the_same else np.append(places, -1).take(own.codes)
        return pd.Categorical.from_codes(codes, dtype=self.dtype, validate=False)


def _conformed(
    types: dict[str, ColumnType],
    labels: dict[str, _Labels | None],
    files: tuple[str, ...],
    assumed: tuple[str, ...],
    table: Table,
    start: int,
) -> Table:
    columns = {}
    for name, column in table.frame.items():
        if name in labels:
            columns[name] = its_labels.applied_to(column) if (its_labels := labels[name]) else column.astype("str")
        elif table.types[name].kind == types[name].kind:
            columns[name] = column
        elif column.isna().all():
            columns[name] = pd.Series(None, column.index, DATE_TYPE if types[name].kind == "date" else float)
        else:
            raise DataError(
                f'Column "{name}" holds one kind of value in some rows, and another in others. '
                "Give it the same type in every file and row."
            )
    places = pd.Index(files).get_indexer(table.origin.files).astype(np.int32)
    file_of_row = places.take(table.origin.file_of_row)
    origin = replace(table.origin, files=files, file_of_row=file_of_row, in_an_assumed_encoding=assumed)
    return replace(table, frame=pd.DataFrame(columns, copy=False), origin=origin, types=types, start=start)
