"""Learn the encoding once for all variants, and once again in each fold."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from creditglm.encoding.columns import NumericCoding
from creditglm.encoding.rows import EncodedRows
from creditglm.encoding.sample import Loans, Sample
from creditglm.errors import CreditGLMError
from creditglm.formula.tree import backticked
from creditglm.labels import BLANK, Factor
from creditglm.models.fitting import Plan
from creditglm.study.schema import Study
from creditglm.training.roles import Roles
from creditglm.training.splitting import Split
from creditglm.training.variants import penalty_of


class Trial:
    """Rows to learn from, and other rows seen through what was learned."""

    def __init__(self, learn_from: Loans, judge_on: Loans, study: Study, roles: Roles) -> None:
        self.sample = Sample(learn_from, roles.options)
        self.unseen = EncodedRows(judge_on.frame, self.sample.rows.encoding)
        self._plans: dict[str, Plan | CreditGLMError] = {}
        for name, formula in roles.formulas.items():
            try:
                self._plans[name] = Plan(formula, self.sample, penalty_of(study.formulas[name]))
            except CreditGLMError as error:  # it fails this formula's variants, and no others
                self._plans[name] = error

    def plan(self, formula_name: str) -> Plan:
        plan = self._plans[formula_name]
        if isinstance(plan, CreditGLMError):
            raise plan
        return plan


@dataclass(frozen=True)
class Prepared:
    split: Split
    final: Trial  # all training rows, and the test rows
    folds: list[Trial]

    def column_table(self) -> pd.DataFrame:
        """What was learned about each column."""
        rows, lines = self.final.sample.rows, []
        for name in filter(rows.encoding.columns.__contains__, self.split.data.roles.predictors):
            coding, column = rows.encoding.columns[name], rows.column(name)
            blank = column.values.is_level(BLANK) if isinstance(column.values, Factor) else column.blank
            if isinstance(coding, NumericCoding):
                learned = "a blank is not scored" if coding.fill is None else f"a blank takes {coding.fill:,.6g}"
                if any(source.startswith(f"woe({backticked(name)}") for source in rows.encoding.learned):
                    learned += ", but has its own bin in woe()"
            else:
                learned = f"{len(coding.levels)} levels, the first being {coding.levels[0]}"
                learned += f"; {len(coding.pooled)} rare ones pooled" if coding.pooled else ""
            blanks = 0 if blank is None else int(np.count_nonzero(blank))
            lines.append((name, coding.kind, blanks, learned))
        return pd.DataFrame(lines, columns=["column", "kind", "blanks", "learned"]).set_index("column")


def prepare(split: Split, study: Study) -> Prepared:
    roles, train = split.data.roles, split.train
    used = train.with_columns(roles.predictors)
    folds = [Trial(used.take(~held_out), used.take(held_out), study, roles) for held_out in split.folds]
    return Prepared(split, Trial(train, split.test, study, roles), folds)
