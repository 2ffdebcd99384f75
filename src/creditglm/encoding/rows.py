"""A table seen through an encoding. Each expression is evaluated once, however many variants use it."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from creditglm.encoding.columns import Coding, Column, apply_coding, learn_coding, refuse_id
from creditglm.encoding.faults import Fault, refuse_faults
from creditglm.errors import DataError, FormulaError
from creditglm.formula.functions import Function, function_of, keyword_name
from creditglm.formula.tree import Call, Constant, Name, Node
from creditglm.formula.values import Basis, Learned, Value
from creditglm.formula.woe import Defaults
from creditglm.frozen import Frozen
from creditglm.labels import Factor, to_numbers
from creditglm.names import Headers
from creditglm.study.options import EncodingOptions
from creditglm.threads import for_each_column


class Encoding(Frozen):
    columns: dict[str, Coding]
    learned: dict[str, Learned]  # by the source of the call that learned it

    def only_for(self, variables: Iterable[Node]) -> "Encoding":
        nodes = [node for variable in variables for node in variable.walk()]
        return Encoding(
            columns={node.column: self.columns[node.column] for node in nodes if isinstance(node, Name)},
            learned={node.source: self.learned[node.source] for node in nodes if node.source in self.learned},
        )


class EncodedRows:
    def __init__(self, frame: pd.DataFrame, encoding: Encoding) -> None:
        self.frame = frame
        self.encoding = encoding
        self._labels = frame.columns.tolist()
        self._headers = Headers(map(str, self._labels))
        self._columns: dict[str, Column] = {}
        self._values: dict[str, Value] = {}
        self._faults: dict[str, Fault] = {}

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
        if isinstance(node, Constant):
            return node.value
        if node.source not in self._values:
            if isinstance(node, Name):
                self._values[node.source] = self.column(node.column).values
            elif isinstance(node, Call):
                self._values[node.source] = self._evaluate(node)
        return self._values[node.source]

    def faults(self, variables: Sequence[Node]) -> list[Fault]:
        """Why rows cannot be scored on these variables, root causes first."""
        for variable in variables:
            self.value(variable)  # a fault shows only once its expression is evaluated
        nodes = {node.source: node for variable in variables for node in variable.walk()}.values()
        faults = [fault for node in nodes if isinstance(node, Name) for fault in self.column(node.column).faults]
        faults += [self._faults[node.source] for node in nodes if node.source in self._faults]
        return [fault for fault in faults if fault.rows.any()]

    def supposing(self, values: dict[str, Value]) -> "EncodedRows":
        """The same rows, had the expressions with these sources taken these values."""
        supposed = EncodedRows(self.frame, self.encoding)
        supposed._columns, supposed._values = self._columns, dict(values)
        return supposed

    def _read_column(self, name: str) -> Column:
        return apply_coding(self.encoding.columns[name], name, self.series(name))

    def _learned(self, call: Call, function: Function, arguments: list[Value], keywords: Learned) -> Learned:
        return self.encoding.learned[call.source]

    def _evaluate(self, call: Call) -> Value:
        function = function_of(call)
        arguments = [self.value(argument) for argument in call.arguments]
        keywords = {keyword_name(key): self.value(value) for key, value in call.keywords}
        if function.sees_blanks and isinstance(first := call.arguments[0], Name):
            arguments[0] = self._unfilled(first.column, arguments[0], keeps_codes=function.teach is not None)
        try:
            with np.errstate(all="ignore"):
                if function.learn:
                    value = function.apply(arguments[0], **self._learned(call, function, arguments, keywords))
                else:
                    value = function.apply(*arguments, **keywords)
        except FormulaError as error:
            raise call.place.error(str(error)) from None
        return self._without_faults(call, value)

    def _unfilled(self, name: str, filled: Value, keeps_codes: bool) -> Value:
        if (blank := self.column(name).blank) is None or isinstance(filled, Factor):
            return filled
        unfilled = np.where(blank, np.nan, filled)
        if keeps_codes and (codes := self._special_codes(name)):
            numbers = to_numbers(self.series(name))
            return np.where(np.isin(numbers, codes), numbers, unfilled)
        return unfilled

    def _special_codes(self, name: str) -> tuple[float, ...]:
        coding = self.encoding.columns[name]
        return coding.screen.special if coding.screen and coding.kind == "numeric" else ()

    def _without_faults(self, call: Call, value: Value) -> Value:
        """Note the rows that have no usable value, and give them a harmless one."""
        columns = call.columns()
        shows = columns[0] if len(columns) == 1 else None
        if isinstance(value, Factor):
            if (missed := value.codes < 0).any():
                self._faults[call.source] = Fault(missed, f"{call.wording} has no level for the value", shows)
                return Factor(np.maximum(value.codes, 0), value.levels)
            return value
        array = value.columns if isinstance(value, Basis) else value
        if not isinstance(array, np.ndarray | np.generic):
            return value
        if array.ndim == 0:
            return array.item()
        if (finite := np.isfinite(array)).all():
            return value
        broken = np.atleast_1d(~np.atleast_2d(finite).all(axis=0))
        self._faults[call.source] = Fault(broken, f"{call.wording} is not a finite number", shows)
        array = np.where(finite, array, 1.0)
        return Basis(array) if isinstance(value, Basis) else array


class TrainingRows(EncodedRows):
    """Rows that teach their encoding whatever an expression first needs."""

    def __init__(self, frame: pd.DataFrame, options: EncodingOptions, defaults: Defaults) -> None:
        super().__init__(frame, Encoding(columns={}, learned={}))
        self.options, self._defaults = options, defaults

    def _read_column(self, name: str) -> Column:
        self.encoding.columns[name], column = learn_coding(name, self.series(name), self.options)
        return column

    def _learned(self, call: Call, function: Function, arguments: list[Value], keywords: Learned) -> Learned:
        assert function.learn
        refuse_faults(self.faults(call.children))
        learned = function.learn(*arguments, **keywords)
        if function.teach:
            if isinstance(first := call.arguments[0], Name) and (codes := self._special_codes(first.column)):
                learned["special"] = sorted({*codes, *learned.get("special", ())})
            learned = function.teach(arguments[0], self._defaults, **learned)
        refuse_id(call.label, len(learned.get("levels", ())), len(self))
        self.encoding.learned[call.source] = learned
        return learned
