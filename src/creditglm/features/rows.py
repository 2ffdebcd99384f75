"""A table seen through an encoding. Each expression is evaluated once, however many variants use it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from pydantic import Field

from creditglm.arrays import Mask
from creditglm.data.labels import BLANK, Factor, to_numbers
from creditglm.errors import DataError, FormulaError
from creditglm.features.columns import Coding, Column, NumericCoding, apply_coding
from creditglm.features.faults import Fault
from creditglm.features.functions import Function, function_of, keyword_name
from creditglm.features.uses import filled_names, needing_finite_values, sees_blanks
from creditglm.features.values import Basis, Learned, Value, column_of_numbers
from creditglm.formula.tree import Call, Constant, Name, Node
from creditglm.frozen import Frozen
from creditglm.names import Headers
from creditglm.threads import for_each_column

_NOT_FINITE = "is not a finite number"


class Encoding(Frozen):
    columns: dict[str, Coding]
    learned: dict[str, Learned]  # by the source of the call that learned it
    infinite: list[str] = Field(default_factory=list)  # the sources of those that were infinite in some training row
    blanks_stay_blank: bool = False  # if not, an expression inside woe() or is.na() gets its columns filled

    def only_for(self, variables: Iterable[Node]) -> "Encoding":
        nodes = {node.source: node for variable in variables for node in variable.walk()}
        return Encoding(
            columns={node.column: self.columns[node.column] for node in nodes.values() if isinstance(node, Name)},
            learned={source: self.learned[source] for source in nodes if source in self.learned},
            infinite=[source for source in nodes if source in self.infinite],
            blanks_stay_blank=self.blanks_stay_blank,
        )

    def blanks_seen_by(self, call: Call) -> list[str]:
        """The numeric columns in which a blank makes the first argument of this call blank."""
        first = call.arguments[0]
        if not sees_blanks(call) or not (self.blanks_stay_blank or isinstance(first, Name)):
            return []
        names = dict.fromkeys(name.column for name in filled_names(first))
        return [name for name in names if self.columns[name].kind == "numeric"]


class EncodedRows:
    """Unless it is `extrapolating`, a value far from those of training is a fault."""

    def __init__(self, frame: pd.DataFrame, encoding: Encoding, extrapolating: bool = False) -> None:
        self.frame = frame
        self.encoding = encoding
        self._extrapolating = extrapolating
        self._labels = frame.columns.tolist()
        self._headers = Headers(map(str, self._labels))
        self._columns: dict[str, Column] = {}
        self._values: dict[str, Value] = {}
        self._faults: dict[str, Fault] = {}
        self._infinite: dict[str, Mask] = {}

    def __len__(self) -> int:
        return len(self.frame)

    def series(self, name: str) -> pd.Series:
        header = self._headers.require(name)
        if self._headers.all.count(header) > 1:
            raise DataError(f'The table has several columns named "{header}". Rename or drop the others.')
        return self.frame[self._labels[self._headers.all.index(header)]]

    def column(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = self._read_column(name)
        return self._columns[name]

    def read_columns(self, names: Iterable[str]) -> None:
        """Several at once, which is quicker."""
        for_each_column(self.column, [name for name in names if name not in self._columns], len(self))

    def value(self, node: Node) -> Value:
        """A row that has no finite value gets a harmless one, and `faults` names it."""
        value = self.unbounded_value(node)
        return np.where(self._infinite[node.source], 1.0, value) if node.source in self._infinite else value

    def unbounded_value(self, node: Node) -> Value:
        """As `value`, but it may be infinite."""
        if isinstance(node, Constant):
            return node.value
        if node.source not in self._values:
            if isinstance(node, Name):
                column = self.column(node.column)
                self._values[node.source] = self._with_infinities_noted(node, column.values, column.infinite)
            elif isinstance(node, Call):
                self._values[node.source] = self._without_faults(node, self._evaluate(node))
        return self._values[node.source]

    def faults(self, variables: Sequence[Node], finite: bool = True) -> list[Fault]:
        """Why rows cannot be scored on these variables, root causes first. Unless `finite`, they may be infinite."""
        for variable in variables:
            self.unbounded_value(variable)  # a fault shows only once its expression is evaluated
        nodes = {node.source: node for variable in variables for node in variable.walk()}.values()
        faults = [fault for node in nodes if isinstance(node, Name) for fault in self.column(node.column).faults]
        faults += [self._faults[node.source] for node in nodes if node.source in self._faults]
        if self._infinite:
            bounded = [node for variable in variables for node in needing_finite_values(variable)]
            bounded += variables if finite else []
            faults += [fault for node in bounded for fault in self._infinite_origins(node)]
        faults += filter(None, (self.far_outside(node.column) for node in nodes if isinstance(node, Name)))
        return [fault for fault in faults if fault.rows.any()]

    def column_with_all_faults(self, name: str) -> Column:
        """With the values that are far outside among its faults."""
        column, far = self.column(name), self.far_outside(name)
        return replace(column, faults=(*column.faults, far)) if far else column

    def far_outside(self, name: str) -> Fault | None:
        coding = self.encoding.columns[name]
        if self._extrapolating or not isinstance(coding, NumericCoding):
            return None
        return coding.far_outside(name, self.column(name))

    def supposing(self, values: dict[str, Value]) -> "EncodedRows":
        """The same rows, had the expressions with these sources taken these values."""
        supposed = EncodedRows(self.frame, self.encoding, extrapolating=True)
        supposed._columns, supposed._values = self._columns, dict(values)
        return supposed

    def _read_column(self, name: str) -> Column:
        return apply_coding(self.encoding.columns[name], name, self.series(name))

    def _learned(self, call: Call, function: Function, arguments: list[Value], keywords: Learned) -> Learned:
        return self.encoding.learned[call.source]

    def _arguments(self, call: Call) -> tuple[list[Value], Learned]:
        value_of = self.unbounded_value if function_of(call).takes_infinity else self.value
        arguments = list(map(value_of, call.arguments))
        if columns := self.encoding.blanks_seen_by(call):
            arguments[0] = self._unfilled(call, arguments[0], columns)
        return arguments, {keyword_name(key): value_of(value) for key, value in call.keywords}

    def _evaluate(self, call: Call) -> Value:
        function = function_of(call)
        arguments, keywords = self._arguments(call)
        try:
            with np.errstate(all="ignore"):
                if function.learn:
                    return function.apply(arguments[0], **self._learned(call, function, arguments, keywords))
                return function.apply(*arguments, **keywords)
        except FormulaError as error:
            raise call.place.error(str(error)) from None

    def _unfilled(self, call: Call, filled: Value, columns: list[str]) -> Value:
        masks = [blank for name in columns if (blank := self.column(name).blank) is not None]
        if isinstance(filled, Factor):  # it has the level with or without such rows, so that its levels never vary
            levels = tuple(dict.fromkeys([*filled.levels, BLANK]))
            return Factor(np.where(np.any(masks, axis=0), levels.index(BLANK), filled.codes.astype(np.intp)), levels)
        if not masks or not isinstance(filled, np.ndarray):
            return filled
        unfilled = np.where(np.any(masks, axis=0), np.nan, column_of_numbers(filled))
        if codes := self._special_codes(call):
            numbers = to_numbers(self.series(columns[0]))
            return np.where(np.isin(numbers, codes), numbers, unfilled)
        return unfilled

    def _special_codes(self, call: Call) -> tuple[float, ...]:
        """The study's codes for a column that this call bins as it stands."""
        if not (function_of(call).teach and isinstance(first := call.arguments[0], Name)):
            return ()
        coding = self.encoding.columns[first.column]
        return coding.screen.special if coding.screen and coding.kind == "numeric" else ()

    def _without_faults(self, call: Call, value: Value) -> Value:
        """Note the rows that have no usable value, and give them a harmless one."""
        if isinstance(value, Factor):
            if (missed := value.codes < 0).any():
                self._faults[call.source] = _fault(call, missed, "has no level for the value")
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
        cause = "has no training row in the bin of the value" if function_of(call).teach else _NOT_FINITE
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

    def _infinite_origins(self, node: Node) -> list[Fault]:
        """For the rows in which a node is infinite, the parts of it that are so too, the inner ones first."""
        if (rows := self._infinite.get(node.source)) is None:
            return []
        parts = (part for part in node.walk() if part.source in self._infinite)
        return [_fault(part, rows & self._infinite[part.source]) for part in parts]


def _fault(node: Node, rows: Mask, cause: str = _NOT_FINITE) -> Fault:
    columns = node.columns()
    subject = f'"{node.column}"' if isinstance(node, Name) else node.wording
    return Fault(rows, f"{subject} {cause}", shows=columns[0] if len(columns) == 1 else None)
