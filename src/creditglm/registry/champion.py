"""Hold a challenger against the champion, on rows that the champion never trained on; or against the incumbent."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from creditglm.arrays import Floats
from creditglm.data.labels import Factor
from creditglm.data.loans import Loans
from creditglm.errors import DataError
from creditglm.metrics.discrimination import auc, auc_difference
from creditglm.metrics.normal import Estimated
from creditglm.metrics.scored import Scored
from creditglm.metrics.segments import swap_set
from creditglm.models.model import Model
from creditglm.models.record import ModelRecord
from creditglm.registry.footprint import Footprint
from creditglm.scoring.decisions import decisions
from creditglm.training.incumbent import as_scored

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
    rival: str  # "champion" or "incumbent"


class ChampionScores:
    """Loans that a challenger did not train on, with the champion's scores of those that it did not either."""

    def __init__(self, champion: Champion | LostChampion, loans: Loans) -> None:
        self._loans = loans
        self._outcome = champion.model.record.outcome if isinstance(champion, Champion) else None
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
        loans, record = self._loans, challenger.record
        for outcome in (record.outcome, loans.outcome):
            if self._outcome and not outcome.predicts_the_same_as(self._outcome):
                return (
                    f"the champion predicts {self._outcome.wording}, and not {outcome.wording}. "
                    "If the change is meant, waive the gate champion"
                )
        if self._obstacle:
            return self._obstacle
        if probability is None:
            probability = challenger.prediction(loans.frame).probability
        # In terms of default, since the two models may differ in which outcome is their event.
        theirs = self._champion.outcome.pds(self._probability)[self._new]
        their_decisions = decisions(self._champion, self._probability[self._new], self._champion.cutoff or 0.0)
        return _compared(record, probability[self._new], loans.take(self._new), theirs, their_decisions, "champion")


def against_incumbent(record: ModelRecord, probability: Floats, loans: Loans, risk: Floats) -> ChampionComparison | str:
    """The incumbent has no cutoff, so it approves as many of the loans that both score. Lots decide among its ties."""
    both, weights = ~np.isnan(probability + risk), _in_long_run_book(record, probability, loans).weights
    approved = weights @ (both & decisions(record, probability, record.cutoff or 0.0).is_level("approve"))
    safest_first = np.lexsort([np.random.default_rng(0).random(len(risk)), risk])
    ahead = np.empty(len(risk))
    ahead[safest_first] = np.cumsum((weights * both)[safest_first])
    codes = np.where(np.isnan(risk), -1, ahead - weights * both / 2 >= approved)
    return _compared(record, probability, loans, risk, Factor(codes, ("approve", "decline")), "incumbent")


def _compared(
    record: ModelRecord, probability: Floats, loans: Loans, their_risk: Floats, their_decisions: Factor, rival: str
) -> ChampionComparison | str:
    rows = ~np.isnan(probability + their_risk)
    event = loans.event[rows]
    if min(np.count_nonzero(event), np.count_nonzero(~event)) < _LEAST_OF_EACH_CLASS:
        return f"only {len(event):,} rows are new to both models and scored by both, with too few of one outcome"
    book = _in_long_run_book(record, probability, loans)
    swaps = swap_set(book, decisions(record, probability, record.cutoff or 0.0), their_decisions, rival)
    ours, theirs = (as_scored(risk, loans).take(rows) for risk in (book.probability, their_risk))
    return ChampionComparison(
        len(event), auc(ours).value, auc(theirs).value, auc_difference(ours, theirs), swaps, rival
    )


def _in_long_run_book(record: ModelRecord, probability: Floats, loans: Loans) -> Scored:
    pds = as_scored(record.outcome.pds(probability), loans)
    return pds.reweighted(record.odds_factor**record.outcome.toward_default)
