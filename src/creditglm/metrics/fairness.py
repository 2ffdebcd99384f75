"""How decisions differ between the groups of a prohibited column, and which other columns stand in for it."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from scipy import special

from creditglm.arrays import Mask
from creditglm.data.labels import BLANK, OTHER, Factor
from creditglm.metrics.discrimination import auc
from creditglm.metrics.scored import Scored, ratio
from creditglm.metrics.screening import strength_alone
from creditglm.metrics.segments import LEAST_ROWS
from creditglm.sampling import sampled_rows

ROWS_TO_JUDGE = 30
FOUR_FIFTHS = 0.8
SIGNIFICANT = 0.05
_STRONG_PROXY, _BEYOND_CHANCE = 0.7, 4.0  # an AUC, and standard errors
_MOST_PROXY_ROWS, _MOST_PROXY_GROUPS = 20_000, 5
TOTALS = ["rows", "applicants", "approved", "loans", "defaults", "expected", "goods_declined", "bads_approved"]


def group_totals(groups: Factor, scored: Scored, approved: Mask, has_outcome: Mask | None = None) -> pd.DataFrame:
    """Sums that can be added up over periods. Within a group, weights add up to Kish's effective number of rows."""
    size, known = len(groups.levels), np.ones(len(scored), dtype=bool) if has_outcome is None else has_outcome

    def sums(amounts: np.ndarray) -> np.ndarray:
        return np.bincount(groups.codes, amounts, size)

    to_effective_rows = np.asarray(ratio(sums(scored.weights), sums(scored.weights**2)), dtype=float)
    weights = scored.weights * to_effective_rows.take(groups.codes)
    known = known & (sums(known) >= LEAST_ROWS).take(groups.codes)  # or they would tell how single borrowers paid
    bad, good = known & scored.bad, known & ~scored.bad
    parts = [np.ones(len(scored)), approved, known, bad, known * scored.pd, good & ~approved, bad & approved]
    table = pd.DataFrame(dict(zip(TOTALS, [groups.counts(), *(sums(weights * one) for one in parts)], strict=True)))
    return table.set_axis(pd.Index(groups.levels, name="group"))[table["rows"].to_numpy() >= LEAST_ROWS]


def fairness_table(totals: pd.DataFrame) -> pd.DataFrame:
    """A group's adverse impact ratio is its approval rate over that of the group that is approved most.

    That group is picked by the data, so the test's p-value is multiplied by the number of pairs of groups.
    """
    from statsmodels.stats.proportion import binom_test

    table = pd.DataFrame({"rows": totals["rows"], "approval_rate": totals["approved"] / totals["applicants"]})
    table[["impact_ratio", "impact_lower", "impact_upper", "impact_p"]] = np.nan
    judged = totals[(totals["rows"] >= ROWS_TO_JUDGE) & ~totals.index.isin([OTHER, BLANK])]
    rates = table["approval_rate"][judged.index]
    if len(judged) > 1 and rates.max() > 0:
        table.loc[judged.index, "impact_ratio"] = rates / rates.max()
        for name in judged.index.drop(reference := rates.idxmax()):
            counts = judged.loc[[name, reference], ["approved", "applicants"]].to_numpy().ravel()
            *interval, p_value = _ratio_of_rates(*counts)
            adjusted = min(p_value * special.comb(len(judged), 2), 1.0)
            table.loc[name, ["impact_lower", "impact_upper", "impact_p"]] = [*interval, adjusted]

    loans, defaults = totals["loans"].where(totals["loans"] > 0), totals["defaults"]
    table["default_rate"], table["mean_pd"] = defaults / loans, totals["expected"] / loans
    table["calibration_p"] = [
        binom_test(round(bad), round(count), mean_pd) if count >= 1 else np.nan
        for bad, count, mean_pd in zip(defaults, loans, table["mean_pd"].clip(0, 1), strict=True)
    ]
    table["goods_declined"] = totals["goods_declined"] / (loans - defaults).where(lambda goods: goods > 1e-9)
    table["bads_approved"] = totals["bads_approved"] / defaults.where(defaults > 0)
    return table


def _ratio_of_rates(
    approved: float, rows: float, other_approved: float, other_rows: float
) -> tuple[float, float, float]:
    """Return the 95% interval of one approval rate over another, and the p-value of their being equal.

    Both come from Koopman's score statistic (Biometrics, 1984), which holds where nobody or everybody is approved.
    """
    from scipy.optimize import brentq

    def z_score(ratio: float) -> float:
        # The other group's most likely rate, given this ratio, is the smaller root of a quadratic.
        a, b = ratio * (rows + other_rows), ratio * (rows + other_approved) + approved + other_rows
        other_rate = 2 * (approved + other_approved) / (b + np.sqrt(max(b**2 - 4 * a * (approved + other_approved), 0)))
        rate = ratio * other_rate
        variance = rate * (1 - rate) / rows + ratio**2 * other_rate * (1 - other_rate) / other_rows
        return float((approved / rows - ratio * other_approved / other_rows) / np.sqrt(max(variance, 1e-300)))

    estimate, z = (approved / rows) / (other_approved / other_rows), special.ndtri(1 - SIGNIFICANT / 2)
    lower = brentq(lambda ratio: z_score(ratio) - z, estimate * 1e-9, estimate) if approved else 0.0
    upper = brentq(lambda ratio: z_score(ratio) + z, max(estimate, 1e-12), 1e6)
    return lower, upper, float(2 * special.ndtr(-abs(z_score(1.0))))


def by_group(scored: Scored, approved: Mask, groups: Factor) -> pd.DataFrame:
    """`fairness_table`, with the AUC within each group."""
    table = fairness_table(group_totals(groups, scored, approved))
    members = (scored.take(groups.is_level(level)) for level in table.index)
    return table.assign(auc=[auc(one).value if 0 < one.bad.sum() < len(one) else np.nan for one in members])


def lowest_ratio(tables: Iterable[pd.DataFrame]) -> float:
    """NaN if no column has two groups that can be judged."""
    return min((one for table in tables for one in table["impact_ratio"].dropna()), default=np.nan)


def groups_below(tables: Mapping[str, pd.DataFrame], least: float) -> list[str]:
    """In words, those whose ratio is below this, and differs from one beyond chance."""
    return [
        f'{column} "{one.Index}" at {one.impact_ratio:.2f} ({one.impact_lower:.2f} to {one.impact_upper:.2f})'
        for column, table in tables.items()
        for one in table[(table["impact_ratio"] < least) & (table["impact_p"] < SIGNIFICANT)].itertuples()
    ]


def proxies(groups: Factor, columns: Mapping[str, pd.Series]) -> pd.DataFrame:
    """For each column, the group that it tells best from the rest, by the AUC on rows that it did not learn from."""
    rows = sampled_rows(len(groups.codes), _MOST_PROXY_ROWS)
    some = Factor(groups.codes[rows], groups.levels)
    counts = pd.Series(some.counts(), some.levels).drop([OTHER, BLANK], errors="ignore")
    counts = counts[(counts >= ROWS_TO_JUDGE) & (counts <= len(rows) - ROWS_TO_JUDGE)]
    largest = counts.nlargest(_MOST_PROXY_GROUPS if counts.sum() < len(rows) or len(counts) > 2 else 1)
    lines = {}
    for name, column in columns.items() if len(largest) else ():
        values = column.iloc[rows]
        area, group = max((strength_alone(values, some.is_level(level)), level) for level in largest.index)
        error = np.sqrt((1 / largest[group] + 1 / (len(rows) - largest[group])) / 12)
        lines[name] = (group, area, bool(area > max(_STRONG_PROXY, 0.5 + _BEYOND_CHANCE * error)))
    table = pd.DataFrame.from_dict(lines, orient="index", columns=["group", "auc", "is_strong"])
    return table.rename_axis("column").sort_values("auc", ascending=False)


def proxy_sentences(prohibited: str, table: pd.DataFrame) -> list[str]:
    return [
        f'{one.Index} can stand in for {prohibited}: it tells "{one.group}" from the rest with an AUC of {one.auc:.2f}.'
        for one in table.itertuples()
        if one.is_strong
    ]
