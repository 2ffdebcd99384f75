"""The tables by which a validator judges a variant. All but the screening are on the test rows."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from creditglm.metrics.calibration import calibration_curve
from creditglm.metrics.discrimination import gains
from creditglm.metrics.fairness import by_group
from creditglm.metrics.grades import grade_tests
from creditglm.metrics.segments import groups_of, note_on_small_groups
from creditglm.metrics.stability import SCORE, as_column
from creditglm.metrics.strategy import cutoffs_approving, strategy
from creditglm.models.effects import marginal_effects
from creditglm.models.fitted import FittedModel
from creditglm.training.fairness import proxies_of
from creditglm.training.ranking import Comparison
from creditglm.training.screening import screen

_APPROVAL_RATES = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0])
_GAINS_SHARES = np.array([0.05, 0.1, 0.2, 0.3, 0.5])
_OF_A_SEGMENT = ["rows", "default_rate", "mean_pd", "auc", "approval_rate", "goods_declined", "bads_approved"]
_MOST_EFFECTS = 300  # each costs a pass over the rows


@dataclass(frozen=True)
class Analysis:
    screening: pd.DataFrame  # of the training rows
    strategy: pd.DataFrame
    gains: pd.DataFrame
    calibration_curve: pd.DataFrame
    grades: pd.DataFrame
    stability: pd.DataFrame
    effects: pd.DataFrame | None
    inflation: pd.DataFrame | None
    clustered: pd.DataFrame | None  # standard errors that allow for the split's groups
    segments: dict[str, pd.DataFrame]  # by period and by the study's segments
    prohibited: dict[str, pd.DataFrame]
    proxies: dict[str, pd.DataFrame]  # by prohibited column

    def tables(self) -> dict[str, pd.DataFrame]:
        groups = self.segments | self.prohibited
        return {
            "screening": self.screening,
            "strategy": self.strategy,
            "gains": self.gains,
            "calibration": self.calibration_curve.rename_axis("tenth"),
            "grades": self.grades,
            "stability": self.stability,
            **({} if self.effects is None else {"marginal_effects": self.effects}),
            **({} if self.clustered is None else {"clustered_errors": self.clustered}),
            **({"segments": pd.concat(groups, names=["column", "group"])} if groups else {}),
            **({"proxies": pd.concat(self.proxies, names=["prohibited"])} if self.proxies else {}),
        }


def analyse(comparison: Comparison) -> Analysis:
    evaluation, subject = comparison.evaluation, comparison.subject
    split, model, factor = evaluation.split, subject.model, subject.model.record.odds_factor
    cutoff, roles = subject.metrics["cutoff"], split.data.roles
    population = subject.long_run_book
    cutoffs = np.unique(np.append(cutoffs_approving(population, _APPROVAL_RATES), cutoff))
    sampled = subject.sampled_test.in_population(factor)
    approved = ~sampled.declined(cutoff)

    def breakdowns(columns: Iterable[str | None]) -> dict[str, pd.DataFrame]:
        tables = {}
        for name in filter(None, columns):
            groups = groups_of(column := split.test.frame[name][evaluation.test_rows])
            tables[name] = by_group(sampled, approved, groups)
            tables[name].attrs["note"] = note_on_small_groups(column, groups)
        return {name: table for name, table in tables.items() if len(table)}

    return Analysis(
        screening=screen(split),
        strategy=strategy(population, subject.test_stakes, cutoffs).sort_values("approval_rate"),
        gains=gains(population, _GAINS_SHARES),
        calibration_curve=calibration_curve(subject.test),
        grades=grade_tests(subject.test, model.record.grades or {}, factor),
        stability=_stability(comparison),
        effects=marginal_effects(model, split.train, in_words=True)
        if len(model.beta) <= _MOST_EFFECTS and not (model.record.smooths or model.record.whole_points)
        else None,
        inflation=None if model.record.covariance_root is None else model.vif(),
        clustered=_clustered(comparison),
        segments={name: table[_OF_A_SEGMENT] for name, table in breakdowns([roles.date, *roles.segments]).items()},
        prohibited=breakdowns(roles.prohibited),
        proxies=proxies_of(subject.fit, split),
    )


def _clustered(comparison: Comparison) -> pd.DataFrame | None:
    subject, prepared = comparison.subject, comparison.evaluation.prepared
    record, group = subject.model.record, prepared.split.data.roles.group
    if not group or record.covariance_root is None:
        return None
    return FittedModel(record, prepared.final.spec(subject.variant.formula_name), None).clustered_table(group)


def _stability(comparison: Comparison) -> pd.DataFrame:
    subject, unseen = comparison.subject, comparison.evaluation.prepared.final.unseen
    profile = subject.model.record.profile
    assert profile is not None
    columns = {SCORE: as_column(subject.test_probability)}
    columns |= {name: unseen.column_with_all_faults(name) for name in profile.columns}
    if (typical := comparison.evaluation.split.testing.typical) is not None:
        columns = {name: column.take(typical) for name, column in columns.items()}
    indices = {name: frozen.psi(columns[name]) for name, frozen in ({SCORE: profile.score} | profile.columns).items()}
    return pd.DataFrame({"psi": indices}).rename_axis("column")
