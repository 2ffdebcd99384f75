"""The rows that all variants of a run are fitted on."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import chain
from typing import Any, cast

import numpy as np
import pandas as pd

from creditglm.arrays import Integers, Keys
from creditglm.data.evidence import Evidence
from creditglm.data.labels import holds_numbers, to_factor, to_numbers
from creditglm.data.loans import LoanPart, Loans
from creditglm.data.sides import Side
from creditglm.data.tables.table import row_hashes
from creditglm.errors import CreditGLMError, DataError
from creditglm.features.faults import refuse_faults, rows_at_fault
from creditglm.features.layout import Layout
from creditglm.features.learning import TrainingRows
from creditglm.features.rows import EncodedRows, Encoding
from creditglm.features.small_groups import without_small_groups
from creditglm.features.values import Hats
from creditglm.formula.tree import Node
from creditglm.parts import Parts
from creditglm.sampling import keys_of_contents
from creditglm.solver.problem import PartedProblem, Problem, Rows
from creditglm.study.options import EncodingOptions
from creditglm.threads import for_each

_MOST_ROWS_ADDED = 100_000
_COST_OF_LEARNING = 10  # a term's bins or knots, against reading its column


class Sample:
    """Training loans, and the encoding that they teach. They may be the sample of a large `side`."""

    def __init__(
        self,
        loans: Loans,
        options: EncodingOptions,
        before_dropping: pd.DataFrame | None = None,
        side: Side | None = None,
    ) -> None:
        if loans.event.all() or not loans.event.any():
            only = loans.outcome.labels(of_event=bool(loans.event.any()))
            raise DataError(f"No row that is left for training has any outcome but {only}. Both classes are needed.")
        self.loans, self.side = loans, side
        self.evidence = _evidence(loans, options)
        self.rows = TrainingRows(loans.frame, options, self.evidence, before_dropping, side)
        self.shared_work: dict[object, Any] = {}  # small results that several variants need

    def of_rows(self, rows: Integers) -> Sample:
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
        for_each(learn, one_a_column.values(), _COST_OF_LEARNING * len(self.loans))

    def problem(self, layout: Layout) -> Problem:
        """Of the loans in memory."""
        return cast(Problem, self._without_small_groups(_problem(layout, self.rows, self.loans), layout))

    def all_rows(self, layout: Layout) -> Rows:
        """Of every training row."""
        if (side := self.side) is None:
            return self.problem(layout)
        encoded = self._in_use.viewed(
            partial(_problem_of_a_part, layout, self.rows.encoding.only_for(layout.variables))
        )
        problem = PartedProblem(
            encoded.held("Encoding"),
            _problem(layout, self.rows, self.loans),
            side.typical_rows(),
            int(side.counts.rows[1]),
            float(side.counts.weights.sum()),
            side.event_rate,
        )
        return self._without_small_groups(problem, layout)

    def rows_it_does_not_cover(self, layouts: list[Layout]) -> Integers:
        """The positions of some training rows that have a level or a combination that the sample lacks, or a fault."""
        if self.side is None:
            return np.arange(0)
        encoding = self.rows.encoding.only_for(one for layout in layouts for one in layout.variables)
        by_part = self._in_use.each(partial(_positions_at_fault, layouts, encoding), "Checking the formulas")
        return reduce(lambda first, more: np.append(first, more)[:_MOST_ROWS_ADDED], by_part)

    def groups_in_parts(self, names: Sequence[str]) -> Parts[pd.Series]:
        """Return, for every training row, a value that is the same where these columns are."""
        headers = [str(self.rows.series(name).name) for name in names]
        if self.side is None:
            return Parts.whole(_groups(headers, self.loans.frame), len(self.loans))
        return self.side.parts.viewed(partial(_groups_of_a_part, headers))

    def keys(self, columns: Iterable[str]) -> Keys:
        """Return a key for each row to draw subsamples by. It is the borrower's, or else follows from these columns."""
        if self.loans.borrowers is not None:
            return self.loans.borrowers
        written = map(self.rows.series, sorted(columns))
        values = (to_numbers(one) if holds_numbers(one) else to_factor(one).codes for one in written)
        return keys_of_contents(chain([self.loans.event], values))

    @cached_property
    def weight_scale(self) -> float:
        """The factor that puts the weights of all training rows on the scale of their evidence."""
        if self.side is None or self.side.typical is None:
            return self.evidence.weight_scale
        typical = self.loans.take(self.side.typical)
        if typical.event.all() or not typical.event.any():  # an outcome is so rare that the plain draw missed it
            return float(1 / typical.row_weights.mean())
        return _evidence(typical, self.rows.options).weight_scale

    @cached_property
    def _in_use(self) -> Parts[Loans]:
        assert self.side is not None
        return self.side.parts.viewed(partial(_compact, self.side.in_use)).held(
            "Gathering the columns in use", is_used_often=False
        )

    def _without_small_groups(self, problem: Rows, layout: Layout) -> Rows:
        if not (fewest := self.rows.options.smallest_group):
            return problem
        # A penalty ties the columns of a smooth term to others.
        spans = (span for term, span in layout.placed_terms if isinstance(self.rows.value(term.parts[0].node), Hats))
        smooth = {column for span in spans for column in range(span.start, span.stop)}
        return without_small_groups(problem, fewest, layout.intercept, smooth)


def _problem(layout: Layout, rows: EncodedRows, loans: Loans) -> Problem:
    design, faults = layout.design(rows)
    refuse_faults(faults)
    return Problem(design, loans.event, loans.weights, layout.offset(rows))


def _problem_of_a_part(layout: Layout, encoding: Encoding, loans: Loans) -> Problem:
    return _problem(layout, EncodedRows(loans.frame, encoding, extrapolating=True), loans)


def _positions_at_fault(layouts: list[Layout], encoding: Encoding, loans: Loans) -> Integers:
    rows = EncodedRows(loans.frame, encoding, extrapolating=True)
    at_fault = rows_at_fault((fault for layout in layouts for fault in layout.faults(rows)), len(rows))
    return loans.frame.index[at_fault].to_numpy()[:_MOST_ROWS_ADDED]


def _evidence(loans: Loans, options: EncodingOptions) -> Evidence:
    return Evidence(loans.bad, loans.weights, options.weights_are, loans.borrowers)


def _groups(headers: list[str], frame: pd.DataFrame) -> pd.Series:
    return frame[headers[0]] if len(headers) == 1 else pd.Series(row_hashes(frame[headers]))


def _groups_of_a_part(headers: list[str], part: LoanPart) -> pd.Series:
    return _groups(headers, part.loans.frame)


def _compact(columns: tuple[str, ...], part: LoanPart) -> Loans:
    """Whole numbers take fewer bytes."""
    frame = part.loans.frame[list(columns)]
    for name, column in frame.select_dtypes("float").items():
        numbers = column.to_numpy()
        if all((some == some.round()).all() for some in (numbers[:100], numbers)) and np.abs(numbers).max() < 2**31:
            frame[name] = numbers.astype(np.min_scalar_type(-1 - int(np.abs(numbers).max())))
    return replace(part.loans, frame=frame, borrowers=None)
