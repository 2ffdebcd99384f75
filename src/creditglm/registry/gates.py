"""What a model must pass before a person may approve it. A new gate is a class here, and a line in `own_gates`."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from creditglm.data.validated import Finding
from creditglm.errors import listing
from creditglm.metrics import fairness, groups
from creditglm.metrics.calibration import Calibration
from creditglm.metrics.materiality import LEAST_OF_EACH_OUTCOME, Result, judged, worst_of
from creditglm.models.confirmation import Confirmation
from creditglm.models.effects import rise_across
from creditglm.models.model import Model
from creditglm.models.record import Separated
from creditglm.names import Headers
from creditglm.registry.champion import ChampionComparison
from creditglm.registry.history import GateResult
from creditglm.study.decisions import GateRules
from creditglm.training.evaluation import VariantResult
from creditglm.training.held_out import HeldOut

_MOST_CHARACTERS = 400  # MLflow limits the size of the record that holds the gates
_MOST_DIFFERENCES = {"deviance": 1e-6, "score": 0.01, "std_errors": 1e-3}


class Gate(ABC):
    """It holds its numbers, and decides by them. The approval record keeps its verdict and its words."""

    name: ClassVar[str]

    @abstractmethod
    def judge(self) -> Result:
        """Return whether it passed, failed or could not be assessed. Only a failure blocks approval."""

    @abstractmethod
    def figure(self) -> str: ...

    @abstractmethod
    def threshold(self) -> str: ...

    def result(self) -> GateResult:
        figure, threshold = self.figure()[:_MOST_CHARACTERS], self.threshold()[:_MOST_CHARACTERS]
        found = self.judge()
        return GateResult(
            name=self.name,
            passed=found != "failed",
            assessed=found != "not assessed",
            figure=figure,
            threshold=threshold,
        )


def own_gates(result: VariantResult, held_out: HeldOut, rules: GateRules) -> list[Gate]:
    """The gates that do not depend on the champion."""
    model, metrics, split = result.model, result.metrics, held_out.split
    rarer = min(result.test.count(result.test.bad), result.test.count(~result.test.bad))
    gates = [
        VerifiedFit(result.fit.confirmation, model.record.separated, result.out_of_fold is not None),
        ProhibitedColumns(model.columns, split.data.roles.prohibited),
        Leaks({one.suspect: one.leak for one in split.data.findings if one.leak and one.suspect in model.columns}),
        Outcomes(
            [one for one in split.data.findings if one.check == "bias"],
            bool(split.data.roles.date or split.data.outcome.definition),
        ),
        Auc(metrics["test_auc"], metrics.get("test_auc_lower", 0.0), metrics.get("test_auc_upper", 1.0), rules.min_auc),
        Calibrated(result.calibration, rules.calibration_tolerance, model.record.odds_factor != 1, rarer),
        Groups(held_out.worst_group(result.fit)),
    ]
    if rules.signs:
        gates.append(Signs(dict(rules.signs), _wrong_signs(model, split.train.frame, rules)))
    if rules.min_impact_ratio:
        gates.append(ImpactRatio(result.by_group, rules.min_impact_ratio))
    return gates


@dataclass(frozen=True)
class VerifiedFit(Gate):
    name = "verified_fit"
    confirmation: Confirmation
    separated: Separated | None
    fits_every_fold: bool

    def judge(self) -> Result:
        is_sound = self._agrees() and self.fits_every_fold and not (self.separated and self.separated.complete)
        return "passed" if is_sound else "failed"

    def figure(self) -> str:
        if self.separated and self.separated.complete:
            return f"{listing(self.separated.terms)} predicts every row, as a leak would"
        if not self.fits_every_fold:
            return "it could not be fitted in every fold"
        found, fit = self.confirmation, "Firth's fit" if self.separated else "the fit"
        differences = f"the deviance differs by {found.deviance:.0e}"
        if found.score is not None:
            differences += f", standard errors by {found.std_errors:.0e}, and the score is {found.score:.0e}"
        return (
            f"statsmodels {'confirms' if self._agrees() else 'contradicts'} {fit} on {found.rows:,} rows: {differences}"
        )

    def threshold(self) -> str:
        limits = "deviance within {deviance:.0e}, standard errors within {std_errors:g} and a score under {score:g}"
        return f"{limits.format(**_MOST_DIFFERENCES)}; a fit in every fold; no complete separation"

    def _agrees(self) -> bool:
        return all((getattr(self.confirmation, key) or 0) <= most for key, most in _MOST_DIFFERENCES.items())


@dataclass(frozen=True)
class ProhibitedColumns(Gate):
    name = "prohibited_columns"
    columns: list[str]
    prohibited: tuple[str, ...]

    @property
    def used(self) -> list[str]:
        return list(filter(None, map(Headers(self.columns).find, self.prohibited)))

    def judge(self) -> Result:
        return "failed" if self.used else "passed" if self.prohibited else "not assessed"

    def figure(self) -> str:
        if self.used:
            return f"uses {listing(self.used)}"
        return f"does not use {listing(self.prohibited)}" if self.prohibited else "the study lists no prohibited column"

    def threshold(self) -> str:
        return "no prohibited column in any term"


@dataclass(frozen=True)
class Leaks(Gate):
    """Only a person can know when a column is known, so a validator who has checked that may waive it."""

    name = "leaks"
    signs: dict[str, str]  # by column

    def judge(self) -> Result:
        return "failed" if self.signs else "passed"

    def figure(self) -> str:
        if len(self.signs) > 2:  # the record has no room for each one's sign, which validation reports
            return f"these seem to be known only after the outcome: {listing(self.signs, 12)}"
        return "; ".join(f"{name} {sign}" for name, sign in self.signs.items()) or "no column shows a sign of a leak"

    def threshold(self) -> str:
        return "no column that seems to be known only after the outcome"


@dataclass(frozen=True)
class Outcomes(Gate):
    """This gate fails if the book seems unfinished. A validator who knows that it is not may waive it."""

    name = "outcomes"
    biases: list[Finding]
    has_dates: bool  # or a payment history; most signs of an unfinished book need them

    def judge(self) -> Result:
        return "failed" if self.biases else "passed" if self.has_dates else "not assessed"

    def figure(self) -> str:
        return " ".join(f"{one.problem} {one.cure}" for one in self.biases) or (
            "no sign of an unfinished book"
            if self.has_dates
            else "the study names no date, so young loans cannot be told from old ones"
        )

    def threshold(self) -> str:
        return "open loans are not left out, and young loans do not count as good"


@dataclass(frozen=True)
class Auc(Gate):
    name = "auc"
    area: float
    lower: float
    upper: float
    least: float | None

    def judge(self) -> Result:
        return "passed" if self.lower > 0.5 and self.area >= (self.least or 0) else "failed"

    def figure(self) -> str:
        return f"test AUC {self.area:.4f}, 95% interval {self.lower:.4f} to {self.upper:.4f}"

    def threshold(self) -> str:
        return "an interval above 0.5" + (f", and at least {self.least:g}" if self.least else "")


@dataclass(frozen=True)
class Calibrated(Gate):
    """This gate judges the PDs' level and slope. Each fails if it is outside the tolerance, beyond chance."""

    name = "calibration"
    found: Calibration
    tolerance: float  # a factor
    is_recalibrated: bool
    rarer_outcomes: int  # among the test rows

    def judge(self) -> Result:
        factor, level, slope = self.tolerance, self.found.intercept, self.found.slope
        results = [judged(not abs(level.value) <= math.log(factor), level.lower > 0 or level.upper < 0)]
        if not math.isnan(slope.value):  # PDs that do not vary have no slope
            results.append(judged(not 1 / factor <= slope.value <= factor, slope.lower > 1 or slope.upper < 1))
        if self.rarer_outcomes < LEAST_OF_EACH_OUTCOME:
            results.append("not assessed")
        return worst_of(results)

    def figure(self) -> str:
        level, slope = self.found.intercept, self.found.slope
        figure = (
            f"observed odds {math.exp(level.value):.2f} times the predicted "
            f"({math.exp(level.lower):.2f} to {math.exp(min(level.upper, 99)):.2f}), "
            f"slope {slope.value:.2f} ({slope.lower:.2f} to {slope.upper:.2f})"
        )
        figure += ", before the long-run recalibration" if self.is_recalibrated else ""
        return figure + ("; the test rows are too few to tell" if self.judge() == "not assessed" else "")

    def threshold(self) -> str:
        return f"both from {1 / self.tolerance:.2f} to {self.tolerance:.2f}; a miss fails if its interval excludes 1"


@dataclass(frozen=True)
class Groups(Gate):
    name = "groups"
    worst: groups.MisjudgedGroup | None

    def judge(self) -> Result:
        return "passed" if self.worst is None else "failed"

    def figure(self) -> str:
        if (worst := self.worst) is None:
            return "no level, range or pile of one column is misjudged"
        rates = f"{worst.default_rate:.1%} defaulted, and their mean PD is {worst.mean_pd:.1%}"
        return f"of the {worst.rows:,} held-out rows where {worst.wording}, {rates}"

    def threshold(self) -> str:
        return f"no group whose odds of default are off by over {groups.TOLERANCE:g} times, beyond chance"


@dataclass(frozen=True)
class ImpactRatio(Gate):
    """The study asks for this gate, so it also fails if there are no groups to compare."""

    name = "impact_ratio"
    by_group: dict[str, pd.DataFrame]
    least: float

    def judge(self) -> Result:
        if math.isnan(self._lowest):
            return "failed"
        return judged(self._lowest < self.least, bool(fairness.groups_below(self.by_group, self.least)))

    def figure(self) -> str:
        if math.isnan(self._lowest):
            return f"no prohibited column has two groups of {fairness.ROWS_TO_JUDGE} test rows"
        doubt = ", but the test rows are too few to tell that from chance" if self._lowest < self.least else ""
        below = "; ".join(fairness.groups_below(self.by_group, self.least))
        return below or f"the lowest ratio is {self._lowest:.2f}{doubt}"

    def threshold(self) -> str:
        return f"no group's ratio both below {self.least:g} and different from one at 5%"

    @property
    def _lowest(self) -> float:
        return fairness.lowest_ratio(self.by_group.values())


@dataclass(frozen=True)
class AgainstChampion(Gate):
    name = "champion"
    found: ChampionComparison | str | None  # or why there is no comparison; None if there is no champion or incumbent
    level: float

    def judge(self) -> Result:
        if not isinstance(self.found, ChampionComparison):
            return "not assessed" if self.found is None else "failed"
        is_worse = self.found.difference.value < 0 and self.found.difference.p_value < self.level
        return "failed" if is_worse else "passed"

    def figure(self) -> str:
        if not isinstance(found := self.found, ChampionComparison):
            return found or "there was no champion yet"
        return (
            f"AUC {found.auc:.4f} against the {found.rival}'s {found.champion_auc:.4f} on {found.rows:,} rows "
            f"new to both and scored by both, p = {found.difference.p_value:.3g}"
        )

    def threshold(self) -> str:
        return f"no lower AUC with p below {self.level:g}, by DeLong's paired test"


@dataclass(frozen=True)
class Signs(Gate):
    name = "signs"
    expected: dict[str, str]
    wrong: list[str]

    def judge(self) -> Result:
        return "failed" if self.wrong else "passed"

    def figure(self) -> str:
        return listing(self.wrong) or f"all {len(self.expected)} as expected"

    def threshold(self) -> str:
        return listing((f"{name} {sign}" for name, sign in self.expected.items()), 10)


def _wrong_signs(model: Model, rows: pd.DataFrame, rules: GateRules) -> list[str]:
    """A name that the model lacks fails, so that a typing error cannot pass for a check."""
    estimates, wrong = model.params, []
    numeric = [name for name, coding in model.record.encoding.columns.items() if coding.kind == "numeric"]
    for name, sign in rules.signs.items():
        wanted = 1 if sign == "+" else -1
        if term := Headers(estimates.index).find(name):
            if math.isnan(estimates[term]):
                wrong.append(f"{term} is not estimated")
            elif estimates[term] * wanted <= 0:
                wrong.append(f"{term} is {estimates[term]:+.3g}")
        elif column := Headers(numeric).find(name):
            rise = rise_across(model, rows, column)
            if rise * wanted <= 0:
                movement = "rises" if rise > 0 else "falls" if rise < 0 else "does not move"
                wrong.append(f"the probability {movement} with {column}")
        else:
            wrong.append(f"{name} is neither a coefficient nor a number of the model")
    return wrong
