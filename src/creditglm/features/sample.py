"""The rows that all variants of a run are fitted on."""

from typing import Any

import pandas as pd

from creditglm.data.loans import Loans
from creditglm.errors import DataError
from creditglm.features.layout import Layout
from creditglm.features.learning import TrainingRows
from creditglm.features.pooling import empty_columns_of_small_groups
from creditglm.features.terms.base import Defaults
from creditglm.features.values import Hats
from creditglm.solver.problem import Problem
from creditglm.study.options import EncodingOptions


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
