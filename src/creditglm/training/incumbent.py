"""The score that is in use today, which was made elsewhere. It is judged by how it ranks."""

from dataclasses import dataclass, replace

import numpy as np

from creditglm.arrays import Floats, Mask
from creditglm.data.column_rules import under_rule
from creditglm.data.loans import Loans
from creditglm.data.splitting import Split
from creditglm.errors import DataError, counted
from creditglm.metrics.catalogue import measure
from creditglm.metrics.discrimination import auc
from creditglm.metrics.scored import Scored
from creditglm.study.schema import Study

_LEAST_OF_EACH_CLASS = 5


@dataclass(frozen=True)
class IncumbentScores:
    """A higher risk is worse. It is NaN for a loan without a score."""

    column: str
    train: Floats
    test: Floats
    is_a_pd: bool

    def metrics(self, risk: Floats, loans: Loans, rows: Mask) -> dict[str, float]:
        """On those of these rows that have a score."""
        scored = as_scored(risk, loans).take(rows & ~np.isnan(risk))
        if not self.is_a_pd:
            scored = replace(scored, probability=(scored.ranking.rank + 0.5) / len(scored))
        found = measure(scored) if scored.bad.any() and not scored.bad.all() else {}
        return {key: value for key, value in found.items() if self.is_a_pd or key.startswith(("auc", "gini", "ks"))}


def as_scored(risk: Floats, loans: Loans) -> Scored:
    return replace(Scored.of(loans, risk), event=loans.bad, event_is="bad")


def incumbent_scores(split: Split, study: Study) -> IncumbentScores | None:
    """One that ranks the wrong way round is refused, since any model would beat it."""
    roles = split.data.roles
    if study.incumbent is None or (column := roles.incumbent) is None:
        return None
    sign, rule = 1 if study.incumbent.higher_is == "bad" else -1, roles.options.screens.get(column)
    train, test = (sign * under_rule(one.frame[column].to_numpy(float), rule)[0] for one in (split.train, split.test))
    scored = as_scored(train, split.train).take(~np.isnan(train))
    if min(scored.bad.sum(), (~scored.bad).sum()) < _LEAST_OF_EACH_CLASS:
        raise DataError(
            f'The incumbent "{column}" is blank in {counted(np.isnan(train).sum(), "training row")}, which leaves '
            "too few to judge it by. Fill it in, or remove incumbent from the study."
        )
    if (area := auc(scored)).upper < 0.5:
        raise DataError(
            f'The incumbent "{column}" ranks the training rows the wrong way round, with an AUC of {area.value:.3f}. '
            f"Set incumbent.higher_is to {'good' if sign > 0 else 'bad'}."
        )
    both = np.append(train, test)
    is_a_pd = sign > 0 and np.nanmin(both) >= 0 and np.nanmax(both) <= 1
    return IncumbentScores(column, train, test, bool(is_a_pd))
