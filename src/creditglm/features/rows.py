"""A table seen through an encoding. Each expression is evaluated once, however many variants use it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field, SerializeAsAny, field_validator

from creditglm.arrays import Mask
from creditglm.data.labels import BLANK, Factor, read_numbers, to_factor, to_numbers
from creditglm.errors import DataError, FormulaError
from creditglm.features import causes
from creditglm.features.columns import Coding, Column, NumericCoding
from creditglm.features.faults import Fault
from creditglm.features.functions import TERMS, Function, function_of, keyword_name
from creditglm.features.terms.base import LearnedTerm
from creditglm.features.terms.choice import takes_the_first
from creditglm.features.uses import filled_names, unfilled_arguments
from creditglm.features.values import Basis, Value, column_of_numbers
from creditglm.formula.tree import Call, Constant, Name, Node
from creditglm.frozen import Frozen
from creditglm.names import Headers
from creditglm.threads import for_each


class Encoding(Frozen):
    columns: dict[str, Coding]
    learned: dict[str, SerializeAsAny[LearnedTerm]]  # by the source of the call that learned it
    infinite: list[str] = Field(default_factory=list)  # the sources of those that were infinite in some training row
    blanks_stay_blank: bool = False  # if not, an expression inside woe() or is.na() gets its columns filled

    @field_validator("learned", mode="before")
    @classmethod
    def _typed_by_function(cls, learned: object) -> object:
        if not isinstance(learned, dict):
            return learned
        kinds = {source: TERMS.get(source.partition("(")[0], LearnedTerm) for source in learned}
        return {key: kinds[key].from_stored(one) if isinstance(one, dict) else one for key, one in learned.items()}

    def only_for(self, variables: Iterable[Node]) -> Encoding:
        nodes = {node.source: node for variable in variables for node in variable.walk()}
        return Encoding(
            columns={node.column: self.columns[node.column] for node in nodes.values() if isinstance(node, Name)},
            learned={source: self.learned[source] for source in nodes if source in self.learned},
            infinite=[source for source in nodes if source in self.infinite],
            blanks_stay_blank=self.blanks_stay_blank,
        )

    def blanks_seen_by(self, call: Call, argument: Node) -> list[str]:
        """The numeric columns in which a blank makes this argument of the call blank."""
        if argument not in unfilled_arguments(call) or not (self.blanks_stay_blank or isinstance(argument, Name)):
            return []
        names = dict.fromkeys(name.column for name in filled_names(argument))
        return [name for name in names if self.columns[name].kind == "numeric"]

    def special_codes_of(self, call: Call, argument: Node) -> tuple[float, ...]:
        """The study's codes for a column that this call takes as it stands, if the call tells codes from blanks."""
        kind = TERMS.get(call.function)
        if not (kind and kind.sees_special_codes and isinstance(argument, Name)):
            return ()
        coding = self.columns[argument.column]
        return coding.screen.special if coding.screen and coding.kind == "numeric" else ()


class EncodedRows:
    """Unless it is `extrapolating`, a value far from those of training is a fault."""

    def __init__(self, frame: pd.DataFrame, encoding: Encoding, extrapolating: bool = False) -> None:
        self.frame = frame
        self.encoding = encoding
        self._extrapolating = extrapolating
        self._rows, self._labels = len(frame), frame.columns.tolist()
        self._columns: dict[str, Column] = {}
        self._values: dict[str, Value] = {}
        self._faults: dict[str, Fault] = {}
        self._infinite: dict[str, Mask] = {}

    def __len__(self) -> int:
        return self._rows

    @cached_property
    def _headers(self) -> Headers:
        return Headers(map(str, self._labels))

    def series(self, name: str) -> pd.Series:
        header = self._headers.require(name)
        if self._headers.all.count(header) > 1:
            raise DataError(f'The table has several columns named "{header}". Rename or drop the others.')
        series = self.frame[self._labels[self._headers.all.index(header)]]
        return series.infer_objects() if len(self) == 1 else series

    def column(self, name: str) -> Column:
        return self._columns.get(name) or self._columns.setdefault(name, self._read_column(name))

    def read_columns(self, names: Iterable[str]) -> None:
        """Several at once, which is quicker."""
        if self._rows > 1:
            for_each(self.column, [name for name in names if name not in self._columns], len(self))

    def value(self, node: Node) -> Value:
        """A row that has no finite value gets a harmless one, and `faults` names it."""
        value = self.unbounded_value(node)
        return np.where(self._infinite[node.source], 1.0, value) if node.source in self._infinite else value

    def unbounded_value(self, node: Node) -> Value:
        """As `value`, but it may be infinite."""
        if isinstance(node, Constant):
            return node.value
        if (value := self._values.get(node.source)) is None:
            if isinstance(node, Name):
                value = (column := self.column(node.column)).values
                value = value if column.infinite is None else self._with_infinities_noted(node, value, column.infinite)
            elif isinstance(node, Call):
                value = self._without_faults(node, self._evaluate(node))
            self._values[node.source] = value
        return value

    def faults(self, variables: Sequence[Node], finite: bool = True) -> list[Fault]:
        """Why rows cannot be scored on these variables, root causes first. Unless `finite`, they may be infinite."""
        for variable in variables:
            if variable.source not in self._values:  # a fault shows only once its expression is evaluated
                self.unbounded_value(variable)
        faults: list[Fault] = []
        for name in {name.source: name for variable in variables for name in variable.names}.values():
            faults += self.column(name.column).faults
            if self._faults or not self._extrapolating:
                faults += filter(None, [self._faults.get(name.source), self.far_outside(name.column)])
        if self._faults or self._infinite:
            faults += [fault for variable in variables for fault in self._faults_within(variable, finite)]
        return [fault for fault in faults if fault.rows.any()]

    def column_with_all_faults(self, name: str) -> Column:
        """With the values that are far outside among its faults."""
        column, far = self.column(name), self.far_outside(name)
        return column._replace(faults=(*column.faults, far)) if far else column

    def far_outside(self, name: str) -> Fault | None:
        coding = self.encoding.columns[name]
        if self._extrapolating or not isinstance(coding, NumericCoding):
            return None
        return coding.far_outside(name, self.column(name))

    def supposing(self, values: dict[str, Value]) -> EncodedRows:
        """The same rows, had the expressions with these sources taken these values."""
        supposed = EncodedRows(self.frame, self.encoding, extrapolating=True)
        supposed._columns, supposed._values = self._columns, dict(values)
        return supposed

    def _read_column(self, name: str) -> Column:
        coding, value = self.encoding.columns[name], self._applicant.get(name)
        if not isinstance(coding, NumericCoding):
            return (
                coding.apply(name, to_factor(self.series(name))) if value is None else coding.apply_to_one(name, value)
            )
        if type(value) in (float, int, np.float64, np.int64):
            return coding.apply(name, np.array([value], dtype=np.float64))
        return coding.apply(name, *read_numbers(self.series(name), truths=coding.is_flag))

    @cached_property
    def _applicant(self) -> dict[str, Any]:
        """The values of a lone row, which pandas gives far sooner together than a column at a time."""
        if len(self) != 1 or len(set(self._labels)) < len(self._labels):
            return {}
        row = self.frame.iloc[0].values  # to give a row one type, pandas may have changed some of its values
        return dict(zip(self._labels, row.tolist(), strict=True)) if row.dtype == object else {}

    def _term(
        self, call: Call, kind: type[LearnedTerm], arguments: list[Value], keywords: dict[str, Value]
    ) -> LearnedTerm:
        return self.encoding.learned[call.source]

    def _evaluate(self, call: Call) -> Value:
        function = function_of(call)
        value_of = self.unbounded_value if function.takes_infinity else self.value
        arguments = list(map(value_of, call.arguments))
        keywords = {keyword_name(key): value_of(value) for key, value in call.keywords}
        try:
            for place, argument in enumerate(unfilled_arguments(call)):
                if columns := self.encoding.blanks_seen_by(call, argument):
                    codes = self.encoding.special_codes_of(call, argument)
                    arguments[place] = self._unfilled(arguments[place], columns, codes)
            with np.errstate(all="ignore"):
                if isinstance(function, Function):
                    return function.apply(*arguments, **keywords)
                return self._term(call, function, arguments, keywords).apply(*arguments[: function.applied_arguments])
        except FormulaError as error:
            raise call.place.error(str(error)) from None

    def _unfilled(self, filled: Value, columns: list[str], codes: tuple[float, ...]) -> Value:
        masks = [blank for name in columns if (blank := self.column(name).blank) is not None]
        if isinstance(filled, Factor):  # it has the level with or without such rows, so that its levels never vary
            levels = tuple(dict.fromkeys([*filled.levels, BLANK]))
            return Factor(np.where(np.any(masks, axis=0), levels.index(BLANK), filled.codes.astype(np.intp)), levels)
        if not masks or not isinstance(filled, np.ndarray):
            return filled
        unfilled = np.where(np.any(masks, axis=0), np.nan, column_of_numbers(filled))
        if codes:
            numbers = to_numbers(self.series(columns[0]))
            return np.where(np.isin(numbers, codes), numbers, unfilled)
        return unfilled

    def _without_faults(self, call: Call, value: Value) -> Value:
        """Note the rows that have no usable value, and give them a harmless one."""
        if isinstance(value, Factor):
            if (missed := value.codes < 0).any():
                self._faults[call.source] = _fault(call, missed, causes.NO_LEVEL)
                return Factor(np.maximum(value.codes, 0), value.levels)
            return value
        array = value.columns if isinstance(value, Basis) else value
        if not isinstance(array, np.ndarray | np.generic):
            return value
        if array.ndim == 0:
            return array.item()
        if (finite := np.isfinite(array)).all():
            return value
        if isinstance(value, Basis):
            self._faults[call.source] = _fault(call, ~np.asarray(finite.all(axis=0)))
            return Basis(np.where(finite, array, 1.0))
        cause = TERMS.get(call.function, LearnedTerm).without_a_value
        self._faults[call.source] = _fault(call, np.isnan(array), cause)
        return self._with_infinities_noted(call, np.where(np.isnan(array), 1.0, array), np.isinf(array))

    def _with_infinities_noted(self, node: Node, value: Value, infinite: Mask | None) -> Value:
        """An Inf where training had none is a fault at once; any other only where it meets no cap."""
        if infinite is None or not infinite.any():
            return value
        if self._extrapolating or node.source in self.encoding.infinite:
            self._infinite[node.source] = infinite
            return value
        earlier = self._faults.get(node.source)
        self._faults[node.source] = _fault(node, infinite | earlier.rows if earlier else infinite)
        return np.where(infinite, 1.0, value)

    def _faults_within(self, node: Node, finite: bool) -> Iterator[Fault]:
        """The inner ones first."""
        if isinstance(node, Call):
            for place, child in enumerate(node.children):
                for fault in self._faults_within(child, finite=not function_of(node).takes_infinity):
                    if node.function == "ifelse" and place:  # a branch counts only in the rows that take it
                        takes_it = takes_the_first(self.unbounded_value(node.arguments[0])) == (place == 1)
                        fault = replace(fault, rows=fault.rows & takes_it)
                    yield fault
        if isinstance(node, Call) and node.source in self._faults:
            yield self._faults[node.source]
        if finite and node.source in self._infinite:
            for part in (part for part in node.walk() if part.source in self._infinite):
                yield _fault(part, self._infinite[node.source] & self._infinite[part.source])


def _fault(node: Node, rows: Mask, lacks: str = causes.NOT_FINITE) -> Fault:
    return Fault(rows, *causes.without_a_value(node, lacks))
