"""Hold a challenger against the champion, on rows that the champion never trained on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from creditglm.arrays import Floats
from creditglm.data.loans import Loans
from creditglm.errors import DataError
from creditglm.metrics.discrimination import auc, auc_difference
from creditglm.metrics.normal import Estimated
from creditglm.metrics.scored import Scored
from creditglm.metrics.segments import swap_set
from creditglm.models.model import Model
from creditglm.registry.footprint import Footprint
from creditglm.scoring.decisions import decisions

_LEAST_OF_EACH_CLASS = 5


@dataclass(frozen=True)
class Champion:
    version: int
    model: Model
    footprint: Footprint


@dataclass(frozen=True)
class LostChampion:
    version: int
    cause: str


@dataclass(frozen=True)
class ChampionComparison:
    rows: int
    auc: float
    champion_auc: float
    difference: Estimated
    swaps: pd.DataFrame


class ChampionScores:
    """Loans that a challenger did not train on, with the champion's scores of those that it did not either."""

    def __init__(self, champion: Champion | LostChampion, loans: Loans) -> None:
        self._loans = loans
        self._obstacle: str | None = None
        if isinstance(champion, LostChampion):
            self._obstacle = f"the champion cannot be opened. {champion.cause}"
        elif (known := champion.footprint.holds(loans.frame)) is None:
            self._obstacle = "the data no longer has the columns that tell which rows the champion trained on"
        else:
            self._champion, self._new = champion.model.record, ~known
            try:
                self._probability = champion.model.prediction(loans.frame).probability
            except DataError as error:
                self._obstacle = f"the champion cannot score this data. {error}"

    def compare(self, challenger: Model, probability: Floats | None = None) -> ChampionComparison | str:
        """The comparison, or why none can be made. `probability` is the challenger's, if it is at hand."""
        if self._obstacle:
            return self._obstacle
        loans, record = self._loans, challenger.record
        if probability is None:
            probability = challenger.prediction(loans.frame).probability
        rows = self._new & ~np.isnan(probability + self._probability)
        event = loans.event[rows]
        if min(np.count_nonzero(event), np.count_nonzero(~event)) < _LEAST_OF_EACH_CLASS:
            return f"only {len(event):,} rows are new to both models and scored by both, with too few of one outcome"
        # In terms of default, since the two models may differ in which outcome is their event.
        pairs = (record, probability), (self._champion, self._probability)
        ours, theirs = (Scored(one.outcome.pds(found), loans.bad, loans.row_weights) for one, found in pairs)
        in_long_run_book = ours.reweighted(record.odds_factor**record.outcome.toward_default).take(self._new)
        swaps = swap_set(
            in_long_run_book, *(decisions(one, found[self._new], one.cutoff or 0.0) for one, found in pairs)
        )
        ours, theirs = ours.take(rows), theirs.take(rows)
        return ChampionComparison(len(event), auc(ours).value, auc(theirs).value, auc_difference(ours, theirs), swaps)
