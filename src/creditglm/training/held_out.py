"""Every row that a variant scored without having been fitted on it: those of the folds, then the test rows."""

from dataclasses import replace

import numpy as np

from creditglm.metrics.groups import Cells, MisjudgedGroup, worst_group
from creditglm.metrics.scored import Scored
from creditglm.training.fits import Fit
from creditglm.training.preparation import Prepared


class HeldOut:
    """The variants of a run share each column's cells."""

    def __init__(self, prepared: Prepared) -> None:
        self.split, self._final, self._cells = prepared.split, prepared.final, dict[str, Cells]()
        self._rows = np.append(self.split.held_out, np.ones(len(self.split.test), dtype=bool))

    def worst_group(self, fit: Fit) -> MisjudgedGroup | None:
        """By the probabilities of the fit, before any recalibration."""
        train, test = self.split.train, self.split.test
        out_of_fold = np.full(self.split.held_out.sum(), np.nan) if fit.out_of_fold is None else fit.out_of_fold
        event, weights = np.append(train.event, test.event), np.append(train.row_weights, test.row_weights)
        scored = Scored(
            np.append(out_of_fold, fit.test), event[self._rows], weights[self._rows], train.outcome.event_is
        )
        for name in set(fit.model.columns) - set(self._cells):
            cells = Cells.of(self._final.sample.rows.column(name), self._final.unseen.column(name))
            self._cells[name] = replace(cells, codes=cells.codes[self._rows])
        return worst_group(scored, {name: self._cells[name] for name in fit.model.columns})
