"""A payment history, reduced to what outcomes need: each loan's first period, last period and first default."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from creditglm.arrays import Integers, Mask
from creditglm.data.outcomes import history_grid
from creditglm.data.outcomes.faults import Fault
from creditglm.data.outcomes.history_rows import Coded, HistoryRows, rows_of_source, rows_of_table
from creditglm.data.outcomes.history_values import DEFAULT, FIRST_BUCKET, NO_ROW, NOT_KNOWN, read_periods, read_states
from creditglm.data.outcomes.months import NEVER, last_day_of, latest_month
from creditglm.data.outcomes.numbering import Numbering
from creditglm.data.tables.reading import Reader
from creditglm.data.tables.table import Origin, Table
from creditglm.errors import DataError, listing
from creditglm.parts import Parts
from creditglm.study.data import AtLeast, Target

_MOST_CELLS_FOR_A_ROW = 50  # the grid has a cell for every period between a loan's first and its last
_HOW_TO_WRITE_PERIODS = (
    "Write each as a date, a month (2024-03, Mar-2024, 202403), a quarter (2024Q1) or a whole number."
)


@dataclass(frozen=True)
class OwnRows:
    """The rows of a history that is the study's own table, in the table's order."""

    loans: Integers
    months: Integers
    is_repeated: Mask


@dataclass(frozen=True)
class History:
    """The facts about each loan, by the loan's number. Periods are given as months."""

    name: str
    rows: int
    numbers: Numbering
    first: Integers
    last: Integers
    defaulted: Integers  # NEVER if the loan has not defaulted
    are_dates: bool  # if not, the months count from the history's own period 0
    step: int  # the months from one period to the next
    latest: int  # the period of the extract
    unknown_share: float  # of the periods up to each loan's end or default, for which no row gives a state
    moves: pd.DataFrame  # how often a loan went from each arrears bucket to each, to default, or closed
    faults: list[Fault]
    own_rows: OwnRows | None

    @property
    def fingerprint(self) -> str:
        """A hash of what the history says. It does not depend on the order of the rows or the kind of file."""
        hashes = self.numbers.keys().view(np.uint64)
        for months in (self.first, self.last, self.defaulted):
            hashes = pd.util.hash_array(hashes + months.astype(np.uint64), categorize=False)
        return hashlib.sha256(hashes.sum().tobytes() + self.moves.to_numpy().tobytes()).hexdigest()[:16]


def read_history(reader: Reader, target: Target, own_table: Parts[Table]) -> History:
    """Read the target's history from its source, or from `own_table` if it names none."""
    assert target.history is not None
    numbers = Numbering()
    if target.history.data is None:
        return _Grid(rows_of_table(own_table, target, numbers), numbers, reader, target).history()
    return _Grid(rows_of_source(reader, target.history.data, target, numbers), numbers, reader, target).history()


class _Grid:
    """Checks the rows of a history while it lays them out by loan and period."""

    def __init__(self, batches: list[HistoryRows], numbers: Numbering, reader: Reader, target: Target) -> None:
        assert target.history is not None
        self._batches, self._numbers, self._target, self._keys = batches, numbers, target, target.history
        self._files = {name: place for place, name in enumerate(dict.fromkeys(one.heading.name for one in batches))}
        self._name, self._rows = listing(self._files, most=2), sum(map(len, batches))
        if not numbers.count:
            raise DataError(f'{self._name} has no rows with a "{self._keys.loan}". Check the extract.')
        self._periods = read_periods(batches, reader, target.history.period_months)
        self._states = read_states(batches, reader, target)
        self._period_columns = [batch.periods for batch in batches]
        self._state_columns = [batch.states for batch in batches]
        self._months = _by_batch(self._periods.months, self._period_columns)

    def history(self) -> History:
        faults = list(self._faults_of_values())
        first, last, rows_by_month = self._spans()
        months = sorted(rows_by_month)
        step = int(np.gcd.reduce(np.diff(months))) or self._keys.period_months
        starts = np.append(0, np.cumsum(np.maximum((last.astype(np.int64) - first) // step + 1, 0)))
        if starts[-1] > _MOST_CELLS_FOR_A_ROW * self._rows:
            raise DataError(
                f'{self._name}, column "{self._keys.period}": the periods of a loan lie far apart. '
                "A history needs a row for every period in which a loan is open. Check target.history.period."
            )
        cells, origins = np.zeros(starts[-1], np.uint8), starts[:-1] - first // step
        periods: list[Integers] = [np.where(own == NEVER, NEVER, own // step).astype(np.int32) for own in self._months]
        repeats, is_repeated = self._fill(cells, origins, periods)

        latest = latest_month(rows_by_month)
        gaps = self._gaps(cells, origins, periods, first // step)
        if self._periods.are_dates and (
            absent := [one for one in range(months[0], latest, step) if one not in rows_by_month]
        ):
            gaps.cure = f"No loan has a row for {listing(f'{last_day_of(one):%Y-%m}' for one in absent)}. {gaps.cure}"
        to_default, moves, unknown = history_grid.follow_loans(
            cells, starts, last < latest, FIRST_BUCKET + len(self._states.buckets)
        )
        return History(
            name=self._name,
            rows=self._rows,
            numbers=self._numbers,
            first=first,
            last=last,
            defaulted=np.where(to_default < 0, NEVER, first + step * to_default).astype(np.int32),
            are_dates=self._periods.are_dates,
            step=step,
            latest=latest,
            unknown_share=unknown / moves[:, NOT_KNOWN:].sum(),
            moves=self._table_of_moves(moves),
            faults=[*faults, *repeats, gaps],
            own_rows=self._own_rows(is_repeated) if self._target.is_behavioural else None,
        )

    def _faults_of_values(self) -> Iterator[Fault]:
        no_id = Fault(self._keys.loan, "are blank", "Every row of a history needs its loan's id.")
        for batch in self._batches:
            self._count(no_id, batch, batch.loans < 0)
        yield no_id
        no_period = Fault(self._keys.period, "are blank, or are not a period", _HOW_TO_WRITE_PERIODS)
        yield self._with_values(no_period, self._periods.months == NEVER, self._period_columns)
        if ambiguity := self._periods.ambiguity:
            is_in_doubt = np.isin(np.arange(len(self._periods.months)), ambiguity.rows)
            in_doubt = Fault(self._keys.period, ambiguity.cause, ambiguity.cure)
            yield self._with_values(in_doubt, is_in_doubt, self._period_columns)

        is_unknown, is_blank = self._states.codes == NOT_KNOWN, self._states.is_blank
        cause = "are not a number" if isinstance(self._target.event, AtLeast) else "have a label that is not listed"
        cure = (
            "Correct them, or list them under target.non_event if they are no default. "
            "If one is a default, list every label of default under target.event."
        )
        yield self._with_values(Fault(self._target.column, cause, cure), is_unknown & ~is_blank, self._state_columns)
        cure = 'A default in such a period is missed. If a blank means no arrears, add "(blank)" to target.non_event.'
        no_state = Fault(self._target.column, "are blank", cure, is_fatal=False)
        yield self._with_values(no_state, is_unknown & is_blank, self._state_columns)

    def _spans(self) -> tuple[Integers, Integers, dict[int, int]]:
        """Return each loan's first and last month, and the number of rows in each month."""
        first, last = (np.full(self._numbers.count, month, np.int32) for month in (NEVER, -NEVER))
        rows_by_month = Counter[int]()
        for batch, months in zip(self._batches, self._months, strict=True):
            rows = np.zeros(len(months), np.int64)
            history_grid.widen_spans(batch.loans, batch.periods.codes, months, first, last, rows)
            for month, count in zip(months[rows > 0].tolist(), rows[rows > 0].tolist(), strict=True):
                rows_by_month[month] += count
        if not rows_by_month:
            raise DataError(
                f'{self._name}, column "{self._keys.period}": no value is a period. {_HOW_TO_WRITE_PERIODS}'
            )
        return first, last, rows_by_month

    def _fill(self, cells: Integers, origins: Integers, periods: list[Integers]) -> tuple[list[Fault], list[Mask]]:
        """Fill the cells. Return the faults of repeated periods, and for a behavioural model the rows that repeat."""
        cause = "repeat the loan and period of an earlier row"
        cure = "Keep one row for each loan and month."
        contradictions = Fault(self._keys.period, f"{cause}, with another {self._target.column}", cure)
        repeats = Fault(self._keys.period, f"{cause}, and agree with it", "Each counts once.", is_fatal=False)
        is_repeated = []
        by_batch = zip(self._batches, periods, _by_batch(self._states.codes, self._state_columns), strict=True)
        for batch, own_periods, states in by_batch:
            kinds = history_grid.fill_cells(
                batch.loans, batch.periods.codes, own_periods, batch.states.codes, states, origins, cells
            )
            if kinds.any():
                self._count(contradictions, batch, kinds == history_grid.CONTRADICTION)
                self._count(repeats, batch, kinds == history_grid.EXACT_REPEAT)
            if self._target.is_behavioural:
                is_repeated.append(kinds != history_grid.NEW)
        return [contradictions, *([] if self._target.is_behavioural else [repeats])], is_repeated

    def _gaps(self, cells: Integers, origins: Integers, periods: list[Integers], first_periods: Integers) -> Fault:
        cure = "A default within a gap is missed or dated late. Add the missing periods if you have them."
        gaps = Fault(self._keys.period, "come after a gap in their loan's history", cure, is_fatal=False)
        for batch, own_periods in zip(self._batches, periods, strict=True) if not cells.all() else ():
            period = own_periods.take(batch.periods.codes)
            after_a_gap = (batch.loans >= 0) & (period != NEVER) & (period > first_periods.take(batch.loans))
            after_a_gap[after_a_gap] = cells[origins[batch.loans[after_a_gap]] + period[after_a_gap] - 1] == NO_ROW
            self._count(gaps, batch, after_a_gap)
        return gaps

    def _table_of_moves(self, moves: Integers) -> pd.DataFrame:
        buckets = self._states.buckets
        destinations = [*range(FIRST_BUCKET, len(moves)), DEFAULT, NO_ROW]
        return pd.DataFrame(moves[FIRST_BUCKET:, destinations], buckets, [*buckets, "(default)", "(closed)"])

    def _own_rows(self, is_repeated: list[Mask]) -> OwnRows:
        months = [own.take(batch.periods.codes) for batch, own in zip(self._batches, self._months, strict=True)]
        loans = np.concatenate([batch.loans for batch in self._batches])
        return OwnRows(loans, np.concatenate(months), np.concatenate(is_repeated))

    def _with_values(self, fault: Fault, is_at_fault: Mask, columns: Sequence[Coded]) -> Fault:
        """Add to the fault every row whose value is marked. `is_at_fault` marks the `Coded.values` of all batches."""
        for batch, column, own in zip(self._batches, columns, _by_batch(is_at_fault, columns), strict=True):
            if own.any():
                self._count(fault, batch, own.take(column.codes))
        return fault

    def _count(self, fault: Fault, batch: HistoryRows, is_at_fault: Mask) -> None:
        if len(rows := np.flatnonzero(is_at_fault)):
            file_of_row = np.full(len(rows), self._files[batch.heading.name])
            origin = Origin(tuple(self._files), file_of_row, batch.lines_of(rows), batch.heading.unit)
            fault.add(origin, np.arange(len(rows)))


def _by_batch(by_value: np.ndarray, columns: Sequence[Coded]) -> list[np.ndarray]:
    """Split an array that follows the `Coded.values` of all batches, so that each batch's codes can index its piece."""
    return np.split(by_value, np.cumsum([len(column.values) for column in columns[:-1]], dtype=np.intp))
