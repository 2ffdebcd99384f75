"""Lay a formula out on training rows, with R's treatment contrasts and R's coefficient names."""

import math
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np

from creditglm.errors import FormulaError
from creditglm.features.columns import NumericCoding
from creditglm.features.faults import refuse_faults
from creditglm.features.functions import keyword_name
from creditglm.features.layout import Layout, Part, TermLayout
from creditglm.features.learning import TrainingRows
from creditglm.features.uses import filled_names
from creditglm.features.values import Basis, Hats, as_factor
from creditglm.formula.terms import MOST_COLUMNS, Formula, Term
from creditglm.formula.tree import Call, Name, Node

INTERCEPT = "(Intercept)"
_MOST_CELLS = 20 * MOST_COLUMNS


def with_blank_indicators(formula: Formula, rows: TrainingRows) -> Formula:
    """Add is.na(x) for each numeric column whose training blanks take the median."""
    present = {term[0].source for term in formula.terms if len(term) == 1}
    indicators: dict[str, Term] = {}
    rows.read_columns(formula.columns())
    for name in (name for variable in formula.variables() for name in filled_names(variable)):
        coding = rows.encoding.columns[name.column]
        indicator = Call(name.place, "is.na", (name,))
        if isinstance(coding, NumericCoding) and coding.had_blanks and indicator.source not in present:
            indicators.setdefault(indicator.source, (indicator,))
    return replace(formula, terms=tuple(sorted([*formula.terms, *indicators.values()], key=len)))


def lay_out(formula: Formula, rows: TrainingRows, one_hot: bool = False) -> Layout:
    """With `one_hot`, every level has a column, as a penalty needs in order to treat them alike."""
    labels = _labels(formula.variables())
    whole = {one.source: _whole_part(one, labels[one.source], rows) for one in formula.variables()}
    refuse_faults(rows.faults(formula.variables()))

    needs_constant = not formula.intercept
    margins: set[frozenset[str]] = {frozenset()}
    earlier: list[frozenset[str]] = []
    terms = []
    for term in formula.terms:
        sources = frozenset(variable.source for variable in term)
        parts = []
        for variable in term:
            if len(term) > 1 and isinstance(rows.value(variable), Hats):
                raise variable.place.error("A smooth term cannot be crossed with another. For a pair, write s(x, z).")
            part, margin = whole[variable.source], sources - {variable.source}
            # R's rule: a factor loses its first level if the rest of the term is in an earlier one.
            if part.levels and not one_hot and (margin in margins or any(margin < other for other in earlier)):
                part = part if needs_constant else part.model_copy(update={"width": part.width - 1})
                needs_constant = False
            parts.append(part)
        margins.add(sources)
        earlier.append(sources)
        terms.append(TermLayout(parts=tuple(parts)))

    _refuse_too_wide(terms, formula.intercept)
    return Layout(
        intercept=formula.intercept,
        terms=tuple(_with_unseen_cells(term, rows) for term in terms),
        offsets=tuple(whole[offset.source] for offset in formula.offsets),
    )


def coefficient_names(layout: Layout, before_level: str = "") -> list[str]:
    names = [INTERCEPT] if layout.intercept else []
    for term in layout.terms:
        choices = [_column_names(part, before_level) for part in reversed(term.parts)]
        names += [":".join(reversed(chosen)) for chosen in product(*choices)]
    return _made_unique(names)


def _labels(variables: list[Node]) -> dict[str, str]:
    """By source. Bins that were set by hand stay out of a name, unless they alone tell two terms apart."""

    def short_label(node: Node) -> str:
        if isinstance(node, Call) and node.function == "woe":
            settings = {keyword_name(key) for key, _ in node.keywords}
            if node.arguments[1:] or settings & {"edges", "groups", "max_bins"}:
                return f"woe({node.arguments[0].label})"
        return node.label

    short = {one.source: short_label(one) for one in variables}
    uses = Counter(short.values())
    return {one.source: short[one.source] if uses[short[one.source]] == 1 else one.label for one in variables}


def _whole_part(variable: Node, label: str, rows: TrainingRows) -> Part:
    value = rows.value(variable)
    if isinstance(value, Hats):
        return Part(expression=variable.source, label=label, width=value.width)
    factor = as_factor(value)
    if factor is None and not isinstance(value, Basis | np.ndarray):
        raise variable.place.error("This is the same for every row. A term needs a column in it.")
    width = len(factor.levels) if factor else len(value.columns) if isinstance(value, Basis) else 1
    levels = factor.levels if factor else None
    return Part(expression=variable.source, label=label, width=width, levels=levels)


def _with_unseen_cells(term: TermLayout, rows: TrainingRows) -> TermLayout:
    if len(term.parts) == 1 and isinstance(term.parts[0].node, Name):
        return term  # a column's levels are those that occur
    cells = term.cells_of(rows)
    if cells is None:
        return term
    counts = np.bincount(cells, minlength=len(term.cell_columns))
    return TermLayout(parts=term.parts, unseen=tuple(np.flatnonzero(counts == 0).tolist()))


def _refuse_too_wide(terms: list[TermLayout], intercept: bool) -> None:
    width = intercept + sum(term.width for term in terms)
    cells = max((math.prod(len(part.levels or "1") for part in term.parts) for term in terms), default=0)
    if width <= MOST_COLUMNS and cells <= _MOST_CELLS:
        return
    widest = max((part for term in terms for part in term.parts), key=lambda part: part.width)
    levels = len(widest.levels or ())
    if levels > MOST_COLUMNS / 5:
        cure = f'"{widest.label}" has {levels:,} levels and is probably an id. Leave it out, or set pool_below.'
    else:
        cure = f"The widest term is {max(terms, key=lambda term: term.width).label}. Use fewer interactions."
    raise FormulaError(f"The formula needs {max(width, cells):,} columns; the limit is {MOST_COLUMNS:,}. {cure}")


def _column_names(part: Part, before_level: str) -> list[str]:
    if part.levels is not None:
        return [part.label + before_level + level for level in part.levels[len(part.levels) - part.width :]]
    return [part.label] if part.width == 1 else [f"{part.label}{place + 1}" for place in range(part.width)]


def _made_unique(names: list[str]) -> list[str]:
    """As R's make.unique: level "1" of "x1" and level "11" of "x" become x11 and x11.1."""
    taken, repeats, unique = set(names), Counter[str](), []
    for name in names:
        candidate = name
        while repeats[name] and candidate in taken:
            candidate = f"{name}.{repeats[name]}"
            repeats[name] += 1
        repeats[name] = repeats[name] or 1
        taken.add(candidate)
        unique.append(candidate)
    return unique
