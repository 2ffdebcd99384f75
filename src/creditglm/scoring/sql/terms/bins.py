"""The terms that sort a number into levels or bins."""

import numpy as np

from creditglm.features.fingerprints import MODULUS
from creditglm.features.terms.bin_search import in_single_precision
from creditglm.features.terms.categories import Categories, Intervals
from creditglm.features.terms.woe import WoeOfNumbers
from creditglm.scoring.sql.terms.argument import Argument
from creditglm.scoring.sql.text import NULL, among, case, double, literal, number_or_null


def categories_sql(term: Categories, x: Argument) -> list[str]:
    numbers = np.array(term.named_numbers(0))
    slack = 0 if x.written else 1e-14  # a database may compute another last digit
    branches = [
        (f"ABS({x.number} - {literal(number)}) <= {literal(slack * abs(number))}", code)
        for number, code in zip(numbers, term.apply(numbers).codes, strict=True)
    ]
    if term.fingerprints:
        thousandths = f"FLOOR({x.number} * 1000 + {literal(0.5)})"
        fingerprint = f"{thousandths} - {MODULUS} * FLOOR({thousandths} / {literal(MODULUS)})"
        branches.append((among(fingerprint, term.fingerprints), term.levels.index(term.pooled_as)))
    return [x.steps.define(x.or_blank(case(branches)))]


def intervals_sql(term: Intervals, x: Argument) -> list[str]:
    branches = []
    for place, name in enumerate(term.names):
        low = ">=" if not term.right or (term.closed and place == 0) else ">"
        high = "<=" if term.right or (term.closed and place == len(term.names) - 1) else "<"
        if name in term.levels:
            bounds = list(map(literal, term.edges[place : place + 2]))
            branches.append(
                (f"{x.number} {low} {bounds[0]} AND {x.number} {high} {bounds[1]}", term.levels.index(name))
            )
    return [x.steps.define(case(branches))]


def woe_sql(term: WoeOfNumbers, x: Argument) -> list[str]:
    evidence, ranges = [number_or_null(one.woe) for one in term.bins], []
    for edge, value in zip(term.edges, evidence, strict=False):
        twin = in_single_precision(edge)
        ranges.append((f"{x.number} <= {literal(edge)}" + (f" OR {x.number} = {literal(twin)}" if twin else ""), value))
    of_codes = zip(term.special, evidence[len(term.edges) + 1 :], strict=False)
    codes = [(f"{x.written or x.number} = {literal(code)}", value) for code, value in of_codes]
    # A column's code may also count as blank, and is still a code. What a blank's median works out to is none.
    first, later = (codes, []) if x.written else ([], codes)
    ordinary = x.or_blank(case([*later, *ranges], evidence[len(term.edges)]))
    return [x.steps.define(double(case([(f"{x.number} IS NULL", NULL), *first], ordinary)))]
