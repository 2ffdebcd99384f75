"""Which columns of the design each term fills. It is stored with a model, and builds every design."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

from creditglm.arrays import Floats, Integers
from creditglm.errors import StoreError
from creditglm.features.causes import unseen_cell
from creditglm.features.faults import Fault
from creditglm.features.functions import check_call
from creditglm.features.rows import EncodedRows
from creditglm.features.values import Basis, Hats, Value, as_factor
from creditglm.formula.parser import parse
from creditglm.formula.tree import Call, Node, columns_of
from creditglm.frozen import Frozen
from creditglm.solver.design import CELL_TYPE, Design
from creditglm.threads import for_each_block

_UNSEEN = np.iinfo(CELL_TYPE).max


class Part(Frozen):
    """One variable of a term."""

    expression: str
    label: str
    width: int = Field(ge=0)
    levels: tuple[str, ...] | None = None  # if there is one more than `width`, the first is the reference

    @cached_property
    def node(self) -> Node:
        node = parse(self.expression)
        for part in node.walk():
            if isinstance(part, Call):
                check_call(part)
        return node


class TermLayout(Frozen):
    """The products of its parts' columns, with the first part changing fastest."""

    parts: tuple[Part, ...] = Field(min_length=1)
    unseen: tuple[int, ...] = ()  # the cells, as `cells_of` numbers them, that had no training row

    @property
    def label(self) -> str:
        return ":".join(part.label for part in self.parts)

    @property
    def width(self) -> int:
        return math.prod(part.width for part in self.parts)

    def source_columns(self) -> list[str]:
        return columns_of(part.node for part in self.parts)

    def cells_of(self, rows: EncodedRows) -> Integers | None:
        """Number each row's combination of levels, the first part changing fastest."""
        cells, count = None, 1
        for part in self.parts:
            if part.levels is not None:
                codes = _codes(rows.value(part.node), part.levels)
                cells = codes if cells is None else cells + count * codes.astype(np.int32)
                count *= len(part.levels)
        return cells

    @cached_property
    def cell_columns(self) -> Integers:
        """For each cell, its first column within the term; negative if a reference level is in it."""
        columns, stride = np.zeros(1, dtype=np.int64), 1
        for part in self.parts:
            if part.levels is not None:
                places = np.arange(part.width - len(part.levels), part.width)
                columns = np.add.outer(np.where(places < 0, -_UNSEEN, places * stride), columns).ravel()
            stride *= part.width
        return columns

    def numeric_products(self, rows: EncodedRows) -> list[tuple[int, Floats | None]]:
        """Each product of the numeric parts' columns, with how far it lies from the cell's first column."""
        products: list[tuple[int, Floats | None]] = [(0, None)]
        stride = 1
        for part in self.parts:
            if part.levels is None:
                value = rows.value(part.node)
                products = [
                    (shift + place * stride, column if product is None else product * column)
                    for place, column in enumerate(value.columns if isinstance(value, Basis) else [value])
                    for shift, product in products
                ]
            stride *= part.width
        return products


class Layout(Frozen):
    intercept: bool
    terms: tuple[TermLayout, ...]
    offsets: tuple[Part, ...]

    @cached_property
    def placed_terms(self) -> list[tuple[TermLayout, slice]]:
        """Each term with its columns of the design."""
        ends = np.cumsum([int(self.intercept), *(term.width for term in self.terms)]).tolist()
        return list(zip(self.terms, map(slice, ends[:-1], ends[1:], strict=True), strict=True))

    @cached_property
    def width(self) -> int:
        return self.intercept + sum(term.width for term in self.terms)

    @cached_property
    def parts(self) -> list[Part]:
        parts = [*(part for term in self.terms for part in term.parts), *self.offsets]
        return list({part.expression: part for part in parts}.values())

    @cached_property
    def variables(self) -> list[Node]:
        return [part.node for part in self.parts]

    @cached_property
    def columns(self) -> list[str]:
        return columns_of(self.variables)

    @cached_property
    def shares(self) -> Floats:
        """How each column of the design, and one more that stands for none, divides among the table's columns."""
        shares = np.zeros((self.width + 1, len(self.columns)))
        for term, span in self.placed_terms:
            shares[span] = self.equally(term.source_columns())
        return shares

    def equally(self, sources: list[str]) -> Floats:
        """For each of the table's columns, its share if these have equal ones."""
        shares = np.zeros(len(self.columns))
        shares[[self.columns.index(source) for source in sources]] = 1 / len(sources)
        return shares

    @cached_property
    def _cell_tables(self) -> list[Integers]:
        """For each term, the first column of the design for each of its cells; `width` stands for none."""
        tables = list[Integers]()
        for term, span in self.placed_terms:
            within = term.cell_columns if any(part.levels for part in term.parts) else np.arange(term.width)
            tables.append(np.where(within < 0, self.width, within + span.start).astype(CELL_TYPE))
        return tables

    def offset(self, rows: EncodedRows) -> Floats | None:
        return np.sum([rows.value(part.node) for part in self.offsets], axis=0) if self.offsets else None

    def design(self, rows: EncodedRows) -> tuple[Design, list[Fault]]:
        """The design, and why some of its rows mean nothing."""
        dense: dict[int, Any] = {0: 1.0} if self.intercept else {}
        slots: list[tuple[Integers, Integers, Floats | None]] = []
        rows.read_columns(self.columns)
        for (term, span), table in zip(self.placed_terms, self._cell_tables, strict=True):
            value = rows.value(term.parts[0].node)
            if isinstance(value, Hats):
                slots += [(table, cells, weights) for cells, weights in value.slots]
            elif len(term.parts) == 1 and not isinstance(value, Basis):  # by far the commonest, and so kept short
                if (levels := term.parts[0].levels) is None:
                    dense[span.start] = value
                else:
                    slots.append((table, _codes(value, levels), None))
            elif (cells := term.cells_of(rows)) is None:
                dense |= {span.start + shift: product for shift, product in term.numeric_products(rows)}
            else:
                slots += [
                    (table + (table < self.width) * CELL_TYPE(shift), cells, product)
                    for shift, product in term.numeric_products(rows)
                ]
        return _assembled(self.width, len(rows), dense, slots), self.faults(rows)

    def faults(self, rows: EncodedRows) -> list[Fault]:
        cells = ((term, term.cells_of(rows)) for term in self.terms if term.unseen)
        unseen = (Fault(np.isin(np.asarray(own), term.unseen), *unseen_cell(term.label)) for term, own in cells)
        return rows.faults(self.variables) + [fault for fault in unseen if fault.rows.any()]


def _assembled(
    width: int, rows: int, dense: dict[int, Floats | float], slots: list[tuple[Integers, Integers, Floats | None]]
) -> Design:
    slots, columns = sorted(slots, key=lambda slot: slot[2] is None), sorted(dense)
    products = [product for _, _, product in slots if product is not None]
    numbers, cells = np.empty((len(dense), rows)), np.empty((len(slots), rows), dtype=CELL_TYPE)

    def fill(block: slice) -> None:
        for line, column in enumerate(columns):
            numbers[line, block] = values[block] if isinstance(values := dense[column], np.ndarray) else values
        for line, (table, codes, _) in enumerate(slots):
            table.take(codes[block], None, cells[line, block], "clip")

    for_each_block(fill, rows)
    values = np.array(products).reshape(len(products), rows)
    return Design(width, numbers, np.array(columns, dtype=np.intp), cells, values)


def _codes(value: Value, levels: tuple[str, ...]) -> Integers:
    factor = as_factor(value)
    if factor is None or factor.levels != levels:
        raise StoreError("The model's terms do not match its encoding. Restore its file, or train again.")
    return factor.codes
