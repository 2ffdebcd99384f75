"""Each term's part of the linear predictor, or its whole points; and their total."""

from collections import defaultdict
from functools import cached_property
from itertools import product

import numpy as np

from creditglm.arrays import Floats
from creditglm.features.layout import TermLayout
from creditglm.features.rows import Encoding
from creditglm.features.terms.smooth import Smooth
from creditglm.models.record import ModelRecord
from creditglm.scoring.contributions import parts_by_column
from creditglm.scoring.sql.expressions import Expressions
from creditglm.scoring.sql.steps import Steps
from creditglm.scoring.sql.terms.smooth import smooth_effect
from creditglm.scoring.sql.text import LARGEST, case, double, literal, total
from creditglm.scoring.whole_points import woe_of


class Predictor:
    def __init__(self, record: ModelRecord, steps: Steps) -> None:
        self.record, self.steps = record, steps
        encoding, self._beta = _in_whole_points(record) if record.whole_points else (record.encoding, record.beta())
        self.expressions = Expressions(encoding, steps)
        self.terms: list[str] = []  # the value of each
        self.parts: dict[str, list[str]] = defaultdict(list)  # each column's, of the total

        layout, shared_out = record.layout, parts_by_column(record.layout, self._beta, encoding)
        for term, span in layout.placed_terms:
            node, columns = term.parts[0].node, term.source_columns()
            if isinstance(smooth := encoding.learned.get(node.source), Smooth):
                betas = (shared_out[span, layout.columns.index(column)] for column in columns)
                values = [steps.define(smooth_effect(smooth, beta, self.expressions.values(node))) for beta in betas]
                self.terms.append(total(values))
                for column, value in zip(columns, values, strict=True):
                    self.parts[column].append(value)
            else:
                self.terms.append(self._shared(steps.define(self._effect(term, self._beta[span])), columns))
        self._offsets = [
            self._shared(self.expressions.values(one.node)[0], one.node.columns()) for one in layout.offsets
        ]

    @cached_property
    def total(self) -> str:
        """NULL for a row that cannot be scored."""
        constant = self._beta[0] if self.record.layout.intercept else 0.0
        if whole := self.record.whole_points:
            constant = whole.base(self.record.layout, self.record.beta())
        found = self.steps.define(double(total([literal(constant), *self.terms, *self._offsets], "\n      ")))
        return self.steps.define(case([(f"ABS({found}) <= {literal(LARGEST)}", found)]))

    @cached_property
    def eta(self) -> str:
        if (whole := self.record.whole_points) is None:
            return self.total
        return self.steps.define(f"({self.total} - {literal(whole.origin)}) / {literal(whole.per_unit)}")

    def _shared(self, value: str, columns: list[str]) -> str:
        for column in columns:
            self.parts[column].append(value if len(columns) == 1 else f"{value} / {literal(len(columns))}")
        return value

    def _effect(self, term: TermLayout, beta: Floats) -> str:
        numeric: list[list[tuple[int, str]]] = []
        cell, stride, cells = [], 1, 1
        for part in term.parts:
            values = self.expressions.values(part.node)
            if part.levels is None:
                numeric.append([(place * stride, value) for place, value in enumerate(values)])
            else:
                cell.append(values[0] if cells == 1 else f"{cells} * {values[0]}")
                cells *= len(part.levels)
            stride *= part.width
        products = [(sum(shift for shift, _ in one), [value for _, value in one]) for one in product(*numeric)]

        def effect(first: int) -> str:
            weights = [0.0 if first < 0 else beta[first + shift] for shift, _ in products]
            return total([" * ".join([literal(b), *values]) for b, (_, values) in zip(weights, products, strict=True)])

        if not cell:
            return effect(0)
        seen = sorted(set(range(cells)).difference(term.unseen))
        return case(((number, effect(term.cell_columns[number])) for number in seen), of=" + ".join(cell))


def _in_whole_points(record: ModelRecord) -> tuple[Encoding, Floats]:
    """Each bin's points stand in place of its weight of evidence, so that they can be read in the query."""
    whole, beta, learned = record.whole_points, record.beta(), dict(record.encoding.learned)
    assert whole is not None
    points = whole.of_effects(beta)
    for term, span in record.layout.placed_terms:
        if woe := woe_of(term, record.encoding):
            of_bins = whole.of_effects(beta[span.start] * np.array([one.woe for one in woe.bins], dtype=float))
            bins = [
                one if one.woe is None else one.model_copy(update={"woe": its_points})
                for one, its_points in zip(woe.bins, of_bins.tolist(), strict=True)
            ]
            learned[term.parts[0].expression], points[span] = woe.model_copy(update={"bins": bins}), 1
    return record.encoding.model_copy(update={"learned": learned}), points
