"""Learn the encoding once for all variants, and once again in each fold."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from creditglm.data.evidence import unexplained_weights
from creditglm.data.loans import Loans
from creditglm.data.roles import Roles
from creditglm.data.splitting import Split
from creditglm.errors import CreditGLMError, FormulaError, StudyError, counted
from creditglm.features.columns import NumericCoding
from creditglm.features.functions import check_formula
from creditglm.features.rows import EncodedRows
from creditglm.features.sample import Sample
from creditglm.features.terms.smooth import Smooth
from creditglm.features.terms.woe import Woe
from creditglm.features.uses import constant_labels
from creditglm.formula.terms import sides
from creditglm.formula.tree import backticked
from creditglm.metrics.recalibration import odds_factor
from creditglm.models.fitting import Fitter, ModelSpec
from creditglm.models.selection import learns_from_outcomes, specify
from creditglm.models.variants import penalty_of
from creditglm.names import squeezed
from creditglm.scoring.whole_points import WholePoints
from creditglm.study.schema import Study
from creditglm.threads import for_each
from creditglm.training.incumbent import IncumbentScores, incumbent_scores

log = logging.getLogger(__name__)
_MOST_ADDITIONS = 2
OUTCOMES_PER_COEFFICIENT = 5  # of the rarer outcome


class Fold:
    """Rows to learn from, and other rows seen through what was learned."""

    def __init__(self, sample: Sample, judge_on: Loans, study: Study, roles: Roles) -> None:
        self.sample, self._study, self._roles = sample, study, roles
        self.unseen = EncodedRows(judge_on.frame, sample.rows.encoding)
        self._specs: dict[str, ModelSpec | CreditGLMError] = {}
        self._fitter: Fitter | None = None

    def specs(self) -> dict[str, ModelSpec | CreditGLMError]:
        """Of every formula. An error fails that formula's variants, and no others."""
        for name in self._roles.formulas:
            with suppress(CreditGLMError):
                self.spec(name)
        return self._specs

    def spec(self, formula_name: str) -> ModelSpec:
        if formula_name not in self._specs:
            given, formula = self._study.formulas[formula_name], self._roles.formulas[formula_name]
            try:
                self._specs[formula_name] = specify(formula, self.sample, given, penalty_of(given), self._roles.date)
            except CreditGLMError as error:
                self._specs[formula_name] = error
        if isinstance(spec := self._specs[formula_name], CreditGLMError):
            raise spec
        return spec

    def fitter(self, formula_name: str) -> Fitter:
        """A formula's links share its design. Only the latest is kept, since designs are most of the memory."""
        spec = self.spec(formula_name)
        if self._fitter is None or self._fitter.spec is not spec:
            self.forget_the_design()
            self._fitter = Fitter(spec)
        return self._fitter

    def forget_the_design(self) -> None:
        self._fitter = None


def final_fold(split: Split, study: Study) -> tuple[Split, Fold]:
    """All training rows, and the test rows. Should a sample lack some level or combination, it takes in their rows."""

    def fold_of(split: Split) -> Fold:
        side, roles = split.training, split.data.roles
        return Fold(
            Sample(side.sample, roles.options, side=side if side.is_sampled else None), split.test, study, roles
        )

    if split.training.has_whole_weights and study.weights_are is None:
        for name, formula in split.data.roles.formulas.items():
            if learns_from_outcomes(formula, study.formulas[name]):
                raise unexplained_weights(f"formulas.{name}")
    fold = fold_of(split)
    for _ in range(_MOST_ADDITIONS if split.training.is_sampled else 0):
        layouts = [spec.layout for spec in fold.specs().values() if isinstance(spec, ModelSpec)]
        if not len(positions := fold.sample.rows_it_does_not_cover(layouts)):
            break
        fold = fold_of(split := split.with_training_rows(positions))
    return split, fold


@dataclass(frozen=True)
class Prepared:
    split: Split
    final: Fold  # all training rows, and the test rows
    folds: list[Fold]
    whole_points: WholePoints | None  # for the variants that are cards
    incumbent: IncumbentScores | None

    def column_table(self) -> pd.DataFrame:
        """What was learned about each column that some variant uses."""
        used = {
            name for spec in self.final.specs().values() if isinstance(spec, ModelSpec) for name in spec.layout.columns
        }
        rows, lines = self.final.sample.rows, []
        for name in filter(used.__contains__, self.split.data.roles.predictors):
            coding, blanks = rows.encoding.columns[name], int(np.count_nonzero(rows.column(name).is_blank))
            if (census := self.split.training.census.get(name)) is not None:
                blanks = max(blanks, int(census["rows"][census.index.isna()].sum()))
            if isinstance(coding, NumericCoding):
                learned_terms = rows.encoding.learned.items()
                is_binned = any(
                    isinstance(term, Woe | Smooth) and backticked(name) in source for source, term in learned_terms
                )
                learned = _fate_of_a_blank(coding, is_binned)
                if coding.range:
                    learned = f"from {coding.range}; {learned}"
            else:
                learned = f'{len(coding.levels)} levels, of which the first is "{coding.levels[0]}"'
                if coding.rare_labels:
                    learned += f'; "{coding.pooled_as}" takes in {counted(coding.rare_labels, "rare label")}'
            lines.append((name, coding.kind, blanks, learned))
        return pd.DataFrame(lines, columns=["column", "kind", "blanks", "learned"]).set_index("column")

    def thin_formulas(self) -> Iterator[str]:
        for name, spec in self.final.specs().items():
            if (
                isinstance(spec, ModelSpec)
                and not (spec.penalty or spec.is_smooth)
                and (thin := thin_support(len(spec.names), self.split.train))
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
    if coding.fill is None or not coding.takes_blanks:
        return "a blank is not scored"
    median = f"the median, {coding.fill:,.6g}"
    if not coding.had_blanks:
        return f"a blank takes {median}"
    if is_binned:
        return f"a blank has its own effect in woe() and s(); elsewhere it takes {median}"
    return f"a blank takes {median}, and a term of its own"


def check_formulas(study: Study) -> None:
    """What can be told of the formulas without the data."""
    for name, spec in study.formulas.items():
        try:
            check_formula(spec.formula)
            response, _ = sides(spec.formula)
            if squeezed(response.column) not in (wanted := squeezed(study.target.column), "x" + wanted):
                raise response.place.error(f'The left side must be the target, "{study.target.column}".')
        except FormulaError as error:
            raise StudyError(f"{study.file.name}: formulas.{name}: {error}") from None


def refuse_unusable_formulas(split: Split, study: Study) -> None:
    """What a run would find only once it came to fit them."""
    incumbent_scores(split, study)
    specs = final_fold(split, study)[1].specs()
    if errors := [f"formulas.{name}: {spec}" for name, spec in specs.items() if isinstance(spec, CreditGLMError)]:
        raise FormulaError("\n\n".join(errors))


def prepare(split: Split, study: Study) -> Prepared:
    split, final = final_fold(split, study)
    roles, train, incumbent = split.data.roles, split.train, incumbent_scores(split, study)
    used = replace(train, frame=train.frame[list(dict.fromkeys([*roles.predictors, *filter(None, [roles.date])]))])
    # A fold may have under five rows of a level that a formula names. Nothing of a fold is stored or shown.
    named = frozenset(constant_labels(roles.variables))
    in_folds = replace(roles, options=roles.options.model_copy(update={"never_pooled": named}))

    def fold_at(place: int) -> Fold:
        if any(spec.select or spec.pairs for spec in study.formulas.values()):
            log.info("Choosing terms in fold %d of %d", place + 1, len(split.folds))
        held_out = split.folds[place]
        fold = Fold(Sample(used.take(~held_out), in_folds.options), used.take(held_out), study, in_folds)
        fold.specs()
        return fold

    folds = for_each(fold_at, range(len(split.folds)), len(train) * len(roles.predictors) // 4)
    final.specs()
    whole = None
    if study.points and study.points.whole:
        whole = WholePoints.on(
            study.points, train.outcome.toward_default, odds_factor(split.training, study.long_run_default_rate)
        )
    return Prepared(split, final, folds, whole, incumbent)
