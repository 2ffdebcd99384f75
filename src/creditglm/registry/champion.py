"""Hold a challenger against the champion, on rows that the champion never trained on."""

from dataclasses import dataclass, replace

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
class Duel:
    rows: int
    auc: float
    champion_auc: float
    difference: Estimated
    swaps: pd.DataFrame


class Arena:
    """Loans that a challenger did not train on, with the champion's scores of those that it did not either."""

    def __init__(self, champion: Champion | LostChampion, loans: Loans) -> None:
        self._loans = loans
        self._obstacle: str | None = None
        if isinstance(champion, LostChampion):
            self._obstacle = f"the champion cannot be opened. {champion.cause}"
            return
        self._champion = champion.model
        known = champion.footprint.holds(loans.frame)
        if known is None:
            self._obstacle = "the data no longer has the columns that tell which rows the champion trained on"
            return
        try:
            self._new = ~known
            self._champion_probability = champion.model.probabilities(champion.model.encode(loans.frame))
        except DataError as error:
            self._obstacle = f"the champion cannot score this data. {error}"

    def duel(self, challenger: Model, probability: Floats) -> Duel | str:
        """The comparison, or why none can be made."""
        if self._obstacle:
            return self._obstacle
        loans, record = self._loans, challenger.record
        rows = self._new & ~np.isnan(probability + self._champion_probability)
        event = loans.event[rows]
        if min(np.count_nonzero(event), np.count_nonzero(~event)) < _LEAST_OF_EACH_CLASS:
            return f"only {len(event):,} rows are new to both models and scored by both, with too few of one outcome"
        # In terms of default, since the two models may differ in which outcome is their event.
        pairs = (challenger, probability), (self._champion, self._champion_probability)
        ours, theirs = (Scored(model.pds(found), loans.bad, loans.row_weights) for model, found in pairs)
        # Shares and rates are those of its long-run book, like the rest of its report.
        in_book = replace(
            ours, weights=ours.weights * np.where(loans.bad, record.odds_factor**record.outcome.toward_default, 1)
        )
        decisions = (model.decisions(found[self._new], model.record.cutoff or 0.0) for model, found in pairs)
        swaps = swap_set(in_book.take(self._new), *decisions)
        ours, theirs = ours.take(rows), theirs.take(rows)
        return Duel(len(event), auc(ours).value, auc(theirs).value, auc_difference(ours, theirs), swaps)
