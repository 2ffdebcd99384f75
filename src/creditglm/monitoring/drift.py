"""Hold new rows against a model's frozen profile.

A reading is an alert only if it is both material and beyond chance. Chance allows for the size of both
samples, and for how many readings there are.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special
from scipy.stats import betabinom
from statsmodels.stats.proportion import binom_test_reject_interval

from creditglm.arrays import Integers
from creditglm.metrics.normal import Estimated
from creditglm.metrics.recalibration import times_odds
from creditglm.metrics.scored import Scored
from creditglm.metrics.stability import Histogram, Profile, Remainder, psi
from creditglm.study.decisions import Monitoring

FALSE_ALARMS = 0.01  # the share of same-population batches that chance alone may flag
_LEAST_EXPECTED = 10  # rows in a bin, for the chi-square distribution to hold
MATERIAL_UNUSABLE = 0.01
_MATERIAL_FACTOR = 1.5  # for the share of rows that do not have a column's usual value
BOOK, OUTCOMES = "(the whole book)", "(outcomes)"


@dataclass(frozen=True)
class DriftMeasure:
    subject: str
    measure: str
    value: float
    reference: float
    threshold: float  # how far from the reference it may be
    alert: bool

    def __str__(self) -> str:
        if self.measure == "psi":
            return f"{self.subject}: PSI is {self.value:.3f}, above {self.threshold:.3f}"
        if self.measure == "psi_of_others":
            return f"{self.subject}: PSI of all but its commonest value is {self.value:.3f}, above {self.threshold:.3f}"
        if self.measure == "others_rate":
            return f"{self.subject}: {self.value:.1%} differ from its commonest value, against {self.reference:.1%}"
        if self.measure == "impact_ratio":
            return f"{self.subject}: impact ratio is {self.value:.2f}, below {1 - self.threshold:.2f}"
        if self.subject == BOOK:
            return f"{self.subject}: default rate is {self.value:.1%}, where the PDs expect {self.reference:.1%}"
        style, name = (".3f", "AUC") if self.measure == "auc" else (".1%", self.measure.replace("_", " "))
        return f"{self.subject}: {name} is {self.value:{style}}, against {self.reference:{style}}"


@dataclass(frozen=True)
class AlertRules:
    rules: Monitoring
    level: float  # of each single test

    def shift(self, subject: str, frozen: Histogram, counts: Integers) -> DriftMeasure:
        before, after = _joined(np.array(frozen.counts), counts, ordered=frozen.edges is not None)
        chance = special.chdtri(max(len(before) - 1, 1), self.level) * (1 / before.sum() + 1 / after.sum())
        value, threshold = psi(before, after), max(self.rules.psi, float(chance))
        return DriftMeasure(subject, "psi", value, 0.0, threshold, value > threshold)

    def column(self, name: str, frozen: Histogram, counts: Integers) -> list[DriftMeasure]:
        rows, training_rows = int(counts.sum()), sum(frozen.counts)
        blank = frozen.counts[-2] / training_rows
        # As many new levels are to be expected as training saw only once (Good and Turing).
        novel = frozen.counts[:-2].count(1) / training_rows if frozen.edges is None else 0.0
        unusable = "unseen_rate" if frozen.edges is None else "unusable_rate"
        return [
            self.shift(name, frozen, counts),
            self.rate(name, "blank_rate", counts[-2], rows, blank, training_rows, self.rules.rate_change, both=True),
            self.rate(name, unusable, counts[-1], rows, novel, training_rows, MATERIAL_UNUSABLE),
        ]

    def remainder(
        self, name: str, frozen: Remainder, counts: Integers, rows: int, training_rows: int
    ) -> list[DriftMeasure]:
        """How many rows differ from the usual value, and how their values are spread."""
        before = sum(frozen.histogram.counts) / training_rows
        has_risen = counts.sum() / rows > before
        material = before * (_MATERIAL_FACTOR - 1 if has_risen else 1 - 1 / _MATERIAL_FACTOR)
        readings = [self.rate(name, "others_rate", int(counts.sum()), rows, before, training_rows, material, both=True)]
        if counts.any():
            readings.append(replace(self.shift(name, frozen.histogram, counts), measure="psi_of_others"))
        return readings

    def rate(
        self,
        subject: str,
        measure: str,
        count: float,
        rows: float,
        rate: float,
        basis: float,
        material: float,
        both: bool = False,
    ) -> DriftMeasure:
        """`rate` is known from `basis` rows, so the count is beta-binomial. Only a rise alerts, unless `both`."""
        sampled = min(round(rows), 100_000)  # beyond this it is chance no longer, and the tails take long to add up
        tails = np.cumsum(betabinom.pmf(np.arange(sampled + 1), sampled, rate * basis + 0.5, (1 - rate) * basis + 0.5))
        low, high = np.searchsorted(tails, [self.level / 2, 1 - self.level / 2]) / sampled
        change = count / rows - rate
        threshold = max(material, float(high - rate if change >= 0 else rate - low))
        alert = (abs(change) if both else change) > threshold + 1e-12
        return DriftMeasure(subject, measure, float(count / rows), rate, threshold, bool(alert))

    def auc(self, now: Estimated, profile: Profile) -> DriftMeasure:
        chance = -special.ndtri(self.level) * np.hypot(now.std_error, profile.auc_std_error)
        threshold = max(self.rules.auc_drop, float(chance))
        return DriftMeasure(OUTCOMES, "auc", now.value, profile.auc, threshold, profile.auc - now.value > threshold)

    def grades(self, table: pd.DataFrame, training_rows: int, tolerance: float) -> list[DriftMeasure]:
        basis = training_rows / len(table)
        return [
            self.rate(
                f"(grade {g.Index})", "default_rate", g.defaults, g.rows, g.mean_pd, basis, g.mean_pd * (tolerance - 1)
            )
            for g in table[table["rows"] >= 1].itertuples()
        ]


def book_default_rate(outcomes: Scored, tolerance: float, level: float) -> DriftMeasure:
    """An exact two-sided binomial test at the mean PD. The odds must also be off by the factor `tolerance`."""
    rows = outcomes.effective_weights.sum()
    return default_rate_reading(rows, outcomes.mean(outcomes.bad), outcomes.mean(outcomes.pd), tolerance, level)


def default_rate_reading(
    loans: float, observed: float, expected: float, tolerance: float, level: float
) -> DriftMeasure:
    too_few, too_many = binom_test_reject_interval(expected, rows := max(round(loans), 1), level)
    if observed >= expected:
        chance, material = (too_many - 1) / rows, times_odds(np.array(expected), tolerance)
    else:
        chance, material = (too_few + 1) / rows, times_odds(np.array(expected), 1 / tolerance)
    threshold = float(max(abs(chance - expected), abs(material - expected)))
    return DriftMeasure(
        BOOK, "default_rate", observed, expected, threshold, abs(observed - expected) > threshold + 1e-12
    )


def _joined(before: Integers, after: Integers, ordered: bool) -> tuple[Integers, Integers]:
    """Join bins until the smaller sample expects enough rows in each: neighbours, or else the rarest levels."""
    expected = before * min(before.sum(), after.sum()) / before.sum()
    order = np.arange(len(before)) if ordered else np.argsort(-before, kind="stable")
    starts, filled = [0], 0.0
    for place, rows in enumerate(expected[order].tolist(), start=1):
        filled += rows
        if filled >= _LEAST_EXPECTED:
            starts, filled = [*starts, place], 0.0
    starts = starts[:-1] or starts  # what is left over goes with the last full bin
    return np.add.reduceat(before[order], starts), np.add.reduceat(after[order], starts)
