"""Every row that a variant scored without having been fitted on it: those of the folds, then the test rows."""

from dataclasses import replace

import numpy as np

from creditglm.data.loans import Loans
from creditglm.metrics.groups import Cells, MisjudgedGroup, worst_group
from creditglm.training.fits import Fit
from creditglm.training.preparation import Prepared
from creditglm.training.testing import outcomes


class HeldOut:
    """The variants of a run share each column's cells."""

    def __init__(self, prepared: Prepared) -> None:
        self.split, self._final, self._cells = prepared.split, prepared.final, dict[str, Cells]()
        self._rows = np.append(self.split.held_out, np.ones(len(self.split.test), dtype=bool))
        sides = [replace(side, frame=side.frame.iloc[:, :0]) for side in (self.split.train, self.split.test)]
        self._outcomes = outcomes(Loans.joined(sides).take(self._rows))

    def worst_group(self, fit: Fit) -> MisjudgedGroup | None:
        """By the probabilities of the fit, before any recalibration."""
        out_of_fold = np.full(self.split.held_out.sum(), np.nan) if fit.out_of_fold is None else fit.out_of_fold
        scored = replace(self._outcomes, probability=np.append(out_of_fold, fit.test))
        for name in set(fit.model.columns) - set(self._cells):
            cells = Cells.of(self._final.sample.rows.column(name), self._final.unseen.column(name))
            self._cells[name] = replace(cells, codes=cells.codes[self._rows])
        return worst_group(scored, {name: self._cells[name] for name in fit.model.columns})
