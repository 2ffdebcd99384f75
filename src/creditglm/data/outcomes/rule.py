"""The one rule that gives a row its outcome, whatever form the data has, in training and in monitoring.

A row is bad if its loan defaults within the window after the row is scored, counted in calendar months. Otherwise it is
good. It is left out if its window had not ended when the extract was taken, even if the loan had ended by then: to keep
the loans that ended early would bias the default rate.
"""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from creditglm.arrays import Integers, Mask
from creditglm.study.data import Window


class Verdict(IntEnum):
    """A row's outcome, or the cause for which it has none."""

    GOOD = 0
    BAD = 1
    EXCLUDED = 2
    NO_DATE = 3
    NO_STATUS = 4
    UNKNOWN_STATUS = 5
    UNREADABLE_END = 6
    UNDATED_DEFAULT = 7
    ENDS_BEFORE_IT_STARTS = 8
    NO_HISTORY = 9
    OLDER_THAN_THE_HISTORY = 10
    REPEATED = 11
    IN_DEFAULT = 12
    TOO_YOUNG = 13
    LAST_ROW = 14


CAUSES = {  # each follows "5 rows"
    Verdict.EXCLUDED: "have an outcome that the study excludes",
    Verdict.NO_DATE: "have no date",
    Verdict.NO_STATUS: "have no status",
    Verdict.UNKNOWN_STATUS: "have a status that the study does not list",
    Verdict.UNREADABLE_END: "have an end that is not a date",
    Verdict.UNDATED_DEFAULT: "are defaults that have no date",
    Verdict.ENDS_BEFORE_IT_STARTS: "are of loans that end or default before they start",
    Verdict.NO_HISTORY: "have no rows in the history",
    Verdict.OLDER_THAN_THE_HISTORY: "are of loans whose first months came before the history begins",
    Verdict.REPEATED: "repeat an earlier row, which counts once",
    Verdict.IN_DEFAULT: "come at or after their loan's first default",
    Verdict.TOO_YOUNG: "have a window that had not ended by {known_until}",
    Verdict.LAST_ROW: "are the last before their loan was repaid",
}


@dataclass(frozen=True)
class Timeline:
    """When each row of a table is scored, and when its loan starts, defaults and ends. All are in months."""

    scored: Integers
    started: Integers
    defaulted: Integers  # NEVER if the loan has not defaulted
    ended: Integers  # NEVER for an open loan; in a history, the loan's last period
    unusable: dict[Verdict, Mask] = field(default_factory=dict)  # if a row has several causes, the first counts

    @staticmethod
    def joined(parts: list[Timeline]) -> Timeline:
        """Return the months of all rows of a table, from those of its parts."""
        columns = zip(*((one.scored, one.started, one.defaulted, one.ended) for one in parts), strict=True)
        scored, started, defaulted, ended = map(np.concatenate, columns)
        return Timeline(scored, started, defaulted, ended)

    def take(self, rows: Integers) -> Timeline:
        """Return the months of some rows."""
        return Timeline(self.scored[rows], self.started[rows], self.defaulted[rows], self.ended[rows])


def verdicts(timeline: Timeline, window: Window, known_until: int, is_behavioural: bool) -> Integers:
    """Return each row's `Verdict`. `known_until` is the last month whose defaults are all in the data."""
    scored, end_of_window = timeline.scored, timeline.scored + window.months
    cases = dict(timeline.unusable)
    if is_behavioural:
        cases[Verdict.IN_DEFAULT] = scored >= timeline.defaulted
    cases[Verdict.TOO_YOUNG] = end_of_window > known_until
    if is_behavioural:
        cases[Verdict.LAST_ROW] = scored == timeline.ended
    cases[Verdict.BAD] = timeline.defaulted <= end_of_window
    return np.select(list(cases.values()), list(map(np.int8, cases)), np.int8(Verdict.GOOD))
