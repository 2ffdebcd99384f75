"""Judge the rows that are left once a table is cleaned and has its outcomes."""

from dataclasses import replace
from functools import partial

from creditglm.data import repeats
from creditglm.data.tables.table import Table
from creditglm.expectations import sanity, totals
from creditglm.expectations.cleaning import CleanedTable, loans_of
from creditglm.expectations.judging import Judge
from creditglm.expectations.rules import Breach
from creditglm.expectations.runner import broken_rules
from creditglm.metrics.leaks import LEAK_SIGNS

_DOING = "Validating"


def judge_usable_rows(cleaned: CleanedTable, judge: Judge, is_test_file: bool) -> None:
    """Check that there are enough rows of each outcome, and look for repeats, outliers and suspect predictors."""
    table, terms, roles, parts = cleaned.table, cleaned.terms, cleaned.terms.roles, cleaned.parts
    assert terms.outcome is not None
    kept = parts.total(partial(totals.kept, terms, table.glimpsing()), _DOING)
    judge.apply(sanity.size_rules(kept.rows, kept.events, terms.outcome, is_test_file))
    if is_test_file or kept.rows < sanity.LEAST_ROWS:
        return
    judge.apply(sanity.filled_rules(kept.filled))
    count, positions = repeats.repeated(parts.viewed(partial(totals.contents, roles)).held(_DOING), False)
    judge.apply_at(sanity.repeats_rule(count), count, positions)

    loans = loans_of(terms, Table.joined(kept.glimpses).frame)
    bounds = sanity.bounds_of_outliers(loans.frame, roles.predictors)
    judge.rules_run["warnings"] += len(bounds)
    outliers = parts.total(partial(totals.outliers, bounds), _DOING) if bounds else {}
    if len(outliers) > 1:
        judge.findings.append(sanity.outliers_together([outliers[name] for name in bounds if name in outliers]))
    else:
        judge.report(outliers.values())
    constant = {name for name, values in kept.values.items() if len(set(values)) == 1}
    rules, profile = sanity.profile_rules(loans, roles, constant)
    judge.rules_run["warnings"] += len(rules)
    for rule, places in broken_rules(rules, profile):
        for name in (roles.predictors[place] for place in places):
            about_one = Breach.of(replace(rule, column=name, cause=f"it {rule.cause}"), table.first.origin)
            leak = rule.cause if rule.cause in LEAK_SIGNS else None
            judge.findings.append(replace(about_one.finding(len(table)), suspect=name, leak=leak))
