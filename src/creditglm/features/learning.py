"""Training rows, which teach their encoding whatever an expression first needs."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from creditglm.arrays import Mask
from creditglm.data.labels import Factor, to_factor
from creditglm.features.columns import Column, learn_coding, refuse_id
from creditglm.features.faults import refuse_faults
from creditglm.features.functions import Function
from creditglm.features.pooling import pool_of
from creditglm.features.rows import EncodedRows, Encoding
from creditglm.features.terms import factors
from creditglm.features.terms.woe import Defaults
from creditglm.features.uses import only_tested_for_blanks, special_arguments
from creditglm.features.values import Learned, Value
from creditglm.formula.terms import Formula
from creditglm.formula.tree import Call, Node
from creditglm.study.options import EncodingOptions


def with_formulas(options: EncodingOptions, formulas: Iterable[Formula]) -> EncodingOptions:
    """The options, with what the formulas say about their columns."""
    variables = [variable for formula in formulas for variable in formula.variables()]
    constants, codes = EncodedRows(pd.DataFrame(), Encoding(columns={}, learned={})), dict[str, tuple[float, ...]]()
    for column, node in special_arguments(variables):
        if all(part.function in ("c", "-", "+", "(") for part in node.walk() if isinstance(part, Call)):
            listed = constants.value(node)
            numbers = [one for one in (listed if isinstance(listed, list) else [listed]) if isinstance(one, float)]
            codes[column] = (*codes.get(column, ()), *filter(np.isfinite, numbers))
    kept = tuple(only_tested_for_blanks(variables)) if options.missing == "drop" else ()
    return options.model_copy(update={"codes": codes, "blanks_kept": kept})


class TrainingRows(EncodedRows):
    """`before_dropping` has these rows and also those that were dropped for a blank or for having no weight.

    R works out knots, means and breaks before it drops any row, and so they are learned from all of those.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        options: EncodingOptions,
        defaults: Defaults,
        before_dropping: pd.DataFrame | None = None,
    ) -> None:
        super().__init__(frame, Encoding(columns={}, learned={}, blanks_stay_blank=True), extrapolating=True)
        self.options, self._defaults, self._before_dropping = options, defaults, before_dropping

    def _read_column(self, name: str) -> Column:
        coding, column = learn_coding(name, self.series(name), self.options, self._defaults.weights)
        self.encoding.columns[name] = coding
        return column

    def _with_infinities_noted(self, node: Node, value: Value, infinite: Mask | None) -> Value:
        if infinite is not None and infinite.any():
            self.encoding.infinite.append(node.source)
        return super()._with_infinities_noted(node, value, infinite)

    def _learned(self, call: Call, function: Function, arguments: list[Value], keywords: Learned) -> Learned:
        assert function.learn
        refuse_faults(self.faults(call.children, finite=not function.takes_infinity))
        x = arguments[0]
        if function.teach:
            learned = function.learn(*arguments, **keywords)
            if codes := self._special_codes(call):
                learned["special"] = sorted({*codes, *learned.get("special", ())})
            learned = function.teach(x, self._defaults, **learned)
        elif function.apply is factors.factor:
            learned = function.learn(*arguments, **keywords)
            refuse_id(call.label, len(learned["levels"]), len(self))
            if isinstance(x, np.ndarray) and x.dtype != bool:
                learned |= self._pooled(to_factor(x), learned["levels"])
        else:
            learned = function.learn(self._unsupervised_argument(call, x), *arguments[1:], **keywords)
            if function.apply is factors.cut:  # as in R's glm, an interval with no rows is no level
                found = factors.cut(x, **learned)
                learned["levels"] = [found.levels[code] for code in np.unique(found.codes) if code >= 0]
                refuse_id(call.label, len(learned["levels"]), len(self))
        self.encoding.learned[call.source] = learned
        return learned

    def _pooled(self, found: Factor, levels: list[str]) -> Learned:
        pool = pool_of(found, found.levels, self._defaults.weights, self.options)
        if not pool.labels:
            return {}
        return {"levels": pool.levels_left_of(levels), "pooled": list(pool.labels), "pooled_as": pool.level}

    def _unsupervised_argument(self, call: Call, x: Value) -> Value:
        if self._before_dropping is None or not (isinstance(x, np.ndarray) and x.ndim == 1):
            return x
        rows = EncodedRows(self._before_dropping, self.encoding, extrapolating=True)
        is_unusable = np.zeros(len(rows), dtype=bool)
        for fault in rows.faults(call.arguments[:1]):
            is_unusable |= fault.rows
        return rows.value(call.arguments[0])[~is_unusable]
