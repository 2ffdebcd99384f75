"""The rows that all variants of a run are fitted on."""

from contextlib import suppress
from typing import Any

import pandas as pd

from creditglm.arrays import Integers
from creditglm.data.loans import Loans
from creditglm.errors import CreditGLMError, DataError
from creditglm.features.layout import Layout
from creditglm.features.learning import TrainingRows
from creditglm.features.pooling import empty_columns_of_small_groups
from creditglm.features.terms.base import Defaults
from creditglm.features.values import Hats
from creditglm.formula.tree import Node
from creditglm.solver.problem import Problem
from creditglm.study.options import EncodingOptions
from creditglm.threads import for_each_column

_COST_OF_LEARNING = 10  # a term's bins or knots, against reading its column


class Sample:
    """Training loans, and the encoding that they teach."""

    def __init__(self, loans: Loans, options: EncodingOptions, before_dropping: pd.DataFrame | None = None) -> None:
        if loans.event.all() or not loans.event.any():
            only = loans.outcome.labels(of_event=bool(loans.event.any()))
            raise DataError(f"No row that is left for training has any outcome but {only}. Both classes are needed.")
        self.loans = loans
        self.defaults = Defaults(loans.bad, loans.weights)
        self.rows = TrainingRows(loans.frame, options, self.defaults, before_dropping)
        self.shared_work: dict[object, Any] = {}  # small results that several variants need

    def of_rows(self, rows: Integers) -> "Sample":
        """Some of these loans, with an encoding of their own."""
        if len(rows) == len(self.loans):
            return self
        named = self.rows.options.never_pooled.union(*self.rows.options.grouped.values())  # they may lack some
        return Sample(self.loans.take(rows), self.rows.options.model_copy(update={"never_pooled": named}))

    def learn_ahead(self, variables: list[Node]) -> None:
        """Several at once, which is quicker. An error is raised when that variable is asked for."""

        def learn(variable: Node) -> None:
            with suppress(CreditGLMError):
                self.rows.value(variable)

        one_a_column = {columns[0]: one for one in variables if len(columns := one.columns()) == 1}
        for_each_column(learn, one_a_column.values(), _COST_OF_LEARNING * len(self.loans))

    def problem(self, layout: Layout) -> Problem:
        design, _ = layout.design(self.rows)
        if fewest := self.rows.options.smallest_group:
            spans = (
                span for term, span in layout.placed_terms if isinstance(self.rows.value(term.parts[0].node), Hats)
            )
            # A penalty ties these to others.
            smooth = {column for span in spans for column in range(span.start, span.stop)}
            empty_columns_of_small_groups(design, fewest, layout.intercept, smooth)
        return Problem(design, self.loans.event, self.loans.weights, layout.offset(self.rows))
