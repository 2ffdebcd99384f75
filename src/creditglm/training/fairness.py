"""The prohibited columns of a run: each variant's decisions by group, and the proxies among its columns."""

import numpy as np
import pandas as pd

from creditglm.arrays import Mask
from creditglm.data.loans import Loans
from creditglm.data.splitting import Split
from creditglm.metrics.fairness import fairness_table, group_totals, proxies
from creditglm.metrics.scored import Scored
from creditglm.metrics.segments import groups_of
from creditglm.metrics.stability import SCORE
from creditglm.training.fits import Fit


class ProhibitedGroups:
    """Of some loans. The variants share them."""

    def __init__(self, loans: Loans, rows: Mask, columns: tuple[str, ...]) -> None:
        self._groups = {name: groups_of(loans.frame[name][rows]) for name in columns}

    def tables(self, book: Scored, cutoff: float) -> dict[str, pd.DataFrame]:
        approved = ~book.declined(cutoff)
        return {name: fairness_table(group_totals(groups, book, approved)) for name, groups in self._groups.items()}


def proxies_of(fit: Fit, split: Split) -> dict[str, pd.DataFrame]:
    """By prohibited column, on the training rows."""
    prohibited = split.data.roles.prohibited
    if not prohibited:
        return {}
    frame = split.train.frame.iloc[split.training.typical_rows()]
    columns = {name: frame[name] for name in fit.model.columns} | {SCORE: pd.Series(np.asarray(fit.train))}
    return {name: proxies(groups_of(frame[name]), columns).drop(name, errors="ignore") for name in prohibited}
