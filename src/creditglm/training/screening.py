"""Rank every candidate column by itself, on the training rows."""

import numpy as np
import pandas as pd

from creditglm.data.splitting import Split
from creditglm.errors import CreditGLMError
from creditglm.features.sample import Sample
from creditglm.features.terms.woe import Woe, WoeOfNumbers
from creditglm.formula.terms import expand
from creditglm.formula.tree import backticked
from creditglm.metrics.discrimination import auc
from creditglm.metrics.periods import Periods
from creditglm.metrics.scored import Scored
from creditglm.models.candidates import Candidate, candidate, overlaps, terms_by_columns
from creditglm.models.selection import periods_of
from creditglm.sampling import sampled_rows

_COLUMNS = ["iv", "gini", "blank_share", "bins", "direction", "psi", "repeats", "correlation", "note"]


def screen(split: Split) -> pd.DataFrame:
    """A row for each column that `.` stands for or a formula uses, the strongest first. Bins are those of woe()."""
    roles, train = split.data.roles, split.train
    columns = [one for one in dict.fromkeys([*roles.candidates, *roles.predictors]) if one not in roles.prohibited]
    options = roles.options.model_copy(update={"missing": "impute"})
    sample = Sample(train.take(sampled_rows(len(train))), options)
    formula = expand(f"{backticked(roles.outcome)} ~ woe(.)", [roles.outcome, *columns])
    sample.learn_ahead(formula.variables())

    periods, lines, usable = periods_of(sample, roles.date), {}, []
    for (name,), terms in terms_by_columns(formula).items():
        try:
            usable.append(one := candidate(terms, formula, sample))
            lines[name] = _figures(one, sample, periods)
        except CreditGLMError as error:
            lines[name] = {"note": str(error).splitlines()[0]}
    for one, its_overlaps in zip(usable, overlaps(usable, sample) if usable else (), strict=True):
        if its_overlaps.max() > 0:
            lines[one.name] |= {"repeats": usable[its_overlaps.argmax()].name, "correlation": its_overlaps.max()}
    table = pd.DataFrame(list(lines.values()), pd.Index(lines, name="column", dtype="str"), _COLUMNS)
    table = table.astype({"bins": "Int64"} | dict.fromkeys(["direction", "repeats", "note"], "str"))
    return table.drop(columns=[] if roles.date else ["psi"]).sort_values("iv", ascending=False, kind="stable")


def _figures(one: Candidate, sample: Sample, periods: Periods | None) -> dict[str, object]:
    assert one.woe is not None
    column, bins = sample.rows.column(one.name), [each for each in one.woe.bins if each.rows]
    risks = np.tile([-(each.woe or 0.0) for each in bins], 2)
    loans = np.array([[each.defaults, each.rows - each.defaults] for each in bins]).T.ravel()
    figures: dict[str, object] = {
        "iv": sum(each.iv for each in bins),
        "gini": 2 * auc(Scored(risks, np.arange(len(risks)) < len(bins), loans)).value - 1,
        "blank_share": np.average(column.is_blank, weights=sample.loans.weights),
        "bins": len(bins),
        "direction": _direction(one.woe),
    }
    if periods:
        stability = periods.stability([column], one.risk)
        figures |= {"psi": stability.psi, "note": stability.problem and f"unstable: {stability.problem}"}
    return figures


def _direction(woe: Woe) -> str | None:
    """Of the default rate, as a number grows."""
    if not isinstance(woe, WoeOfNumbers):
        return None
    first, last = (woe.bins[place].woe or 0.0 for place in (0, len(woe.edges)))
    return "flat" if first == last else "rises" if first > last else "falls"
