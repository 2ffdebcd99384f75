"""The functions that make or compare categories. A code of -1 marks a row that has no level."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from creditglm.arrays import Floats, Integers, Mask
from creditglm.data.labels import BLANK, OTHER, Factor, label_of, match_levels, to_factor
from creditglm.errors import FormulaError, suggestion
from creditglm.features.values import Basis, Learned, Value, column_of_numbers, number_list, truth, whole_number


def learn_factor(x: Value, levels: Value = None) -> Learned:
    found = _as_factor(x)
    if levels is None:
        return {"levels": list(found.levels)}
    listed = [label_of(level) for level in (levels if isinstance(levels, list) else [levels])]
    return {"levels": [level for level in dict.fromkeys([*listed, BLANK]) if level in found.levels]}


def factor(x: Value, levels: list[str], pooled: Sequence[str] = (), pooled_as: str = OTHER) -> Factor:
    found = _as_factor(x)
    places = {level: place for place, level in enumerate(levels)}
    places |= dict.fromkeys(pooled, places.get(pooled_as, -1))
    return found.recoded([places.get(level, -1) for level in found.levels], levels)


def learn_relevel(x: Value, ref: Value) -> Learned:
    if not isinstance(x, Factor):
        raise FormulaError("relevel needs categories. Wrap numbers in factor().")
    if isinstance(ref, str):
        first = known_level(x, ref)
    else:  # as in R, a number is a place among the levels
        first = x.levels[whole_number(ref, "ref, unless it is in quotes,", 1, len(x.levels)) - 1]
    return {"levels": [first, *(level for level in x.levels if level != first)]}


def learn_cut(
    x: Value,
    breaks: Value,
    labels: Value = None,
    include_lowest: Value = False,
    right: Value = True,
    dig_lab: Value = 3.0,
) -> Learned:
    column = column_of_numbers(x)
    if isinstance(breaks, list):
        edges = sorted(number_list(breaks, "breaks"))
    else:
        if np.isinf(column).any():
            raise FormulaError("Equal intervals cannot reach to Inf. Give the breaks, as in c(0, 30, 60, Inf).")
        edges = np.linspace(column.min(), column.max(), whole_number(breaks, "breaks", 2, 1000) + 1).tolist()
        margin = (edges[-1] - edges[0]) / 1000
        edges[0], edges[-1] = edges[0] - margin, edges[-1] + margin
    if len(set(edges)) < max(len(edges), 2):
        raise FormulaError("cut needs two or more breaks, all different.")
    right, closed = truth(right, "right"), truth(include_lowest, "include.lowest")
    if labels is None:
        labels = _interval_labels(edges, right, closed, whole_number(dig_lab, "dig.lab", 1, 15))
    if not isinstance(labels, list) or not len(labels) == len(set(map(label_of, labels))) == len(edges) - 1:
        raise FormulaError(f"labels must give {len(edges) - 1} different names, one for each interval.")
    names = list(map(label_of, labels))
    return {"edges": edges, "names": names, "levels": names, "right": right, "closed": closed}


def cut(x: Floats, edges: list[float], names: list[str], levels: list[str], right: bool, closed: bool) -> Factor:
    slots = Factor(_slots(x, edges, right, closed), ("", *names, ""))
    return factor(slots, levels)


def _slots(x: Floats, edges: list[float], right: bool, closed: bool) -> Integers:
    """Number the intervals from 1; 0 is below them all."""
    slots = np.searchsorted(np.array(edges, dtype=float), x, side="left" if right else "right")
    if closed:
        slots[x == float(edges[0 if right else -1])] = 1 if right else len(edges) - 1
    return slots


def is_blank(x: Value) -> Mask:
    return x.is_level(BLANK) if isinstance(x, Factor) else np.isnan(column_of_numbers(x))


def is_among(x: Value, choices: Value) -> Mask:
    choices = choices if isinstance(choices, list) else [choices]
    if not isinstance(x, Factor):
        return np.isin(column_of_numbers(x), number_list(choices, "What numbers are compared with"))
    return np.isin(x.codes, [x.levels.index(known_level(x, choice)) for choice in choices])


def known_level(x: Factor, wanted: Value) -> str:
    if not isinstance(wanted, str | float | bool):
        raise FormulaError('Categories can be compared only with a level, as in grade == "A".')
    [level] = match_levels([label_of(wanted)], x.levels)
    if level is None:
        label = label_of(wanted)
        cause = f'No training row has the level "{label}", or so few have it that it is pooled.'
        raise FormulaError(f"{cause} {suggestion(label, x.levels)}")
    return level


def _as_factor(x: Value) -> Factor:
    if isinstance(x, Basis) or not (isinstance(x, Factor) or np.ndim(x) == 1) or isinstance(x, list):
        raise FormulaError("This needs one column.")
    return x if isinstance(x, Factor) else to_factor(x)


def _interval_labels(edges: list[float], right: bool, closed: bool, least_digits: int) -> list[str]:
    for digits in range(least_digits, 18):
        texts = [f"{edge:.{digits}g}".replace("inf", "Inf") for edge in edges]
        if len(set(texts)) == len(texts):
            break
    if (edges[0], edges[-1]) == (-np.inf, np.inf):
        texts[-1] = " Inf"  # R pads it to the width of -Inf
    labels = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(texts)]
    if closed and right:
        labels[0] = "[" + labels[0][1:]
    elif closed:
        labels[-1] = labels[-1][:-1] + "]"
    return labels
