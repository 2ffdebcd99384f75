"""Learn the encoding once for all variants, and once again in each fold."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from creditglm.encoding.columns import NumericCoding
from creditglm.encoding.rows import EncodedRows
from creditglm.encoding.sample import Loans, Sample
from creditglm.errors import CreditGLMError, counted
from creditglm.formula.tree import backticked
from creditglm.labels import BLANK, Factor
from creditglm.models.fitting import Plan
from creditglm.study.schema import Study
from creditglm.training.roles import Roles
from creditglm.training.splitting import Split
from creditglm.training.variants import penalty_of

OUTCOMES_PER_COEFFICIENT = 5  # of the rarer outcome


class Trial:
    """Rows to learn from, and other rows seen through what was learned."""

    def __init__(self, learn_from: Loans, judge_on: Loans, study: Study, roles: Roles) -> None:
        self.sample = Sample(learn_from, roles.options)
        self.unseen = EncodedRows(judge_on.frame, self.sample.rows.encoding)
        self.plans: dict[str, Plan | CreditGLMError] = {}
        for name, formula in roles.formulas.items():
            try:
                self.plans[name] = Plan(formula, self.sample, penalty_of(study.formulas[name]))
            except CreditGLMError as error:  # it fails this formula's variants, and no others
                self.plans[name] = error

    def plan(self, formula_name: str) -> Plan:
        plan = self.plans[formula_name]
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
            blanks = 0 if blank is None else int(np.count_nonzero(blank))
            if isinstance(coding, NumericCoding):
                is_binned = any(source.startswith(f"woe({backticked(name)}") for source in rows.encoding.learned)
                learned = _fate_of_a_blank(coding, is_binned)
            else:
                learned = f'{len(coding.levels)} levels, of which the first is "{coding.levels[0]}"'
                learned += f"; {len(coding.pooled)} rare ones are pooled" if coding.pooled else ""
            lines.append((name, coding.kind, blanks, learned))
        return pd.DataFrame(lines, columns=["column", "kind", "blanks", "learned"]).set_index("column")

    def thin_formulas(self) -> Iterator[str]:
        for name, plan in self.final.plans.items():
            if (
                isinstance(plan, Plan)
                and not plan.penalty
                and (thin := thin_support(len(plan.names), self.split.train))
            ):
                yield f"The formula {name} has {thin}. Use fewer terms, pool_below, woe() or a penalty."


def thin_support(coefficients: int, loans: Loans) -> str | None:
    rarer, of_event = min((np.count_nonzero(loans.event == side), side) for side in (True, False))
    if rarer >= OUTCOMES_PER_COEFFICIENT * coefficients:
        return None
    return (
        f"{counted(coefficients, 'coefficient')} for {counted(rarer, 'training row')} that are "
        f"{loans.outcome.labels(of_event)}; under {OUTCOMES_PER_COEFFICIENT} rows each, a fit follows noise"
    )


def _fate_of_a_blank(coding: NumericCoding, is_binned: bool) -> str:
    if coding.fill is None:
        return "a blank is not scored"
    median = f"the median, {coding.fill:,.6g}"
    if not coding.had_blanks:
        return f"a blank would take {median}"
    return (
        f"a blank has its own bin in woe(); elsewhere it takes {median}"
        if is_binned
        else f"a blank takes {median}, and a term of its own"
    )


def prepare(split: Split, study: Study) -> Prepared:
    roles, train = split.data.roles, split.train
    used = train.with_columns(roles.predictors)
    folds = [Trial(used.take(~held_out), used.take(held_out), study, roles) for held_out in split.folds]
    return Prepared(split, Trial(train, split.test, study, roles), folds)
