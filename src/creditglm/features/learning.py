"""Training rows, which teach their encoding whatever an expression first needs."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from creditglm.arrays import Mask
from creditglm.data.evidence import Evidence
from creditglm.data.sides import Side
from creditglm.features.columns import Column, learn_coding
from creditglm.features.faults import refuse_faults, rows_at_fault
from creditglm.features.rows import EncodedRows, Encoding
from creditglm.features.terms.base import LearnedTerm, Training
from creditglm.features.uses import constant_labels, keyword_arguments, only_tested_for_blanks
from creditglm.features.values import Value
from creditglm.formula.terms import Formula
from creditglm.formula.tree import Call, Name, Node
from creditglm.study.options import EncodingOptions


def with_formulas(options: EncodingOptions, formulas: Iterable[Formula]) -> EncodingOptions:
    """The options, with what the formulas say about their columns."""
    variables = [variable for formula in formulas for variable in formula.variables()]
    constants, codes = EncodedRows(pd.DataFrame(), Encoding(columns={}, learned={})), dict[str, tuple[float, ...]]()
    for column, node in keyword_arguments(variables, "special"):
        listed = constants.value(node)
        numbers = [one for one in (listed if isinstance(listed, list) else [listed]) if isinstance(one, float)]
        codes[column] = (*codes.get(column, ()), *filter(np.isfinite, numbers))
    kept = tuple(only_tested_for_blanks(variables)) if options.missing == "drop" else ()
    grouped = dict[str, tuple[str, ...]]()
    for column, node in keyword_arguments(variables, "groups"):
        grouped[column] = (*grouped.get(column, ()), *sorted(constant_labels([node])))
    return options.model_copy(update={"codes": codes, "blanks_kept": kept, "grouped": grouped})


class TrainingRows(EncodedRows):
    """`before_dropping` has these rows and also those that were dropped for a blank or for having no weight."""

    def __init__(
        self,
        frame: pd.DataFrame,
        options: EncodingOptions,
        evidence: Evidence,
        before_dropping: pd.DataFrame | None,
        side: Side | None,
    ) -> None:
        super().__init__(frame, Encoding(columns={}, learned={}, blanks_stay_blank=True), extrapolating=True)
        self.options, self._evidence, self._side = options, evidence, side
        self._all_rows = None if before_dropping is None else EncodedRows(before_dropping, self.encoding, True)

    def _read_column(self, name: str) -> Column:
        coding, column = learn_coding(name, self.series(name), self.options, self._evidence, self._side)
        self.encoding.columns[name] = coding
        return column

    def _with_infinities_noted(self, node: Node, value: Value, infinite: Mask | None) -> Value:
        if infinite is not None and infinite.any():
            self.encoding.infinite.append(node.source)
        return super()._with_infinities_noted(node, value, infinite)

    def _term(
        self, call: Call, kind: type[LearnedTerm], arguments: list[Value], keywords: dict[str, Value]
    ) -> LearnedTerm:
        branches = call.arguments[1 : kind.applied_arguments]  # whose faults count only in the rows that take them
        refuse_faults(self.faults([one for one in call.children if one not in branches], not kind.takes_infinity))
        first, x = call.arguments[0], arguments[0]
        if self._all_rows and isinstance(x, np.ndarray):
            faults = self._all_rows.faults([first], finite=not kind.takes_infinity)
            x = self._all_rows.unbounded_value(first)[~rows_at_fault(faults, len(self._all_rows))]
        elif self._side and isinstance(x, np.ndarray):
            x = x[self._side.typical]
        codes = [self.encoding.special_codes_of(call, one) for one in call.arguments[: kind.applied_arguments]]
        direction = self.options.directions.get(first.column) if isinstance(first, Name) else None
        training = Training(call.label, self._evidence, self.options, codes, x, direction)
        self.encoding.learned[call.source] = term = kind.learn(training, *arguments, **keywords)
        return term
