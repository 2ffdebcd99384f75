"""Each kind of learned term in SQL. A function here gives one expression for each of the term's columns."""

from collections.abc import Callable
from typing import Any

from creditglm.features.terms import categories, polynomial, splines, summaries, woe
from creditglm.features.terms.base import LearnedTerm
from creditglm.scoring.sql.terms import bases, bins
from creditglm.scoring.sql.terms.argument import Argument

# A term of one category needs no entry: it is a table, which the term itself fills in.
TERM_SQL: dict[type[LearnedTerm], Callable[[Any, Argument], list[str]]] = {
    **dict.fromkeys([summaries.Mean, summaries.Median, summaries.StandardDeviation], bases.summary_sql),
    summaries.Scaled: bases.scaled_sql,
    polynomial.Polynomial: bases.polynomial_sql,
    splines.BSpline: bases.spline_sql,
    splines.NaturalSpline: bases.spline_sql,
    categories.Categories: bins.categories_sql,
    categories.Intervals: bins.intervals_sql,
    woe.WoeOfNumbers: bins.woe_sql,
}
