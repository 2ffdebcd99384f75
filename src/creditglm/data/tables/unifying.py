"""One type for a column whose pieces differ in theirs, such that no value changes."""

from collections.abc import Callable, Iterable
from contextlib import suppress

import pyarrow as pa

from creditglm.data.tables.text import as_text


def common_type(types: Iterable[pa.DataType], pieces: Callable[[], Iterable[pa.ChunkedArray]]) -> pa.DataType:
    """The widest of them if every piece fits it, and otherwise text. The pieces are read only if need be."""
    distinct = {kind for kind in types if not pa.types.is_null(kind)}
    if len(distinct) <= 1:
        return distinct.pop() if distinct else pa.null()
    plain = {kind.value_type if pa.types.is_dictionary(kind) else kind for kind in distinct}
    would_round = any(map(pa.types.is_decimal, plain)) and any(map(pa.types.is_floating, plain))
    with suppress(pa.ArrowException):
        widest = pa.unify_schemas([pa.schema({"": kind}) for kind in plain], promote_options="permissive").types[0]
        if pa.types.is_floating(widest):
            widest = pa.float64()
        if not would_round and not (_is_binary(widest) and not all(map(_is_binary, plain))):
            for piece in pieces():
                converted(piece, widest)
            return widest
    return pa.large_string()


def converted(piece: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    """It raises Arrow's error if a value would change."""
    if piece.type == kind:
        return piece
    if piece.null_count == len(piece):
        return pa.chunked_array([pa.nulls(len(piece), kind)])
    is_text = pa.types.is_string(kind) or pa.types.is_large_string(kind)
    return (as_text(piece) if is_text or piece.type == pa.float32() else piece).cast(kind)


def joined(tables: list[pa.Table]) -> pa.Table:
    """Tables with the same names, as one."""
    tables = [table for table in tables if len(table)] or tables[:1]
    columns = []
    for pieces in zip(*(table.columns for table in tables), strict=True):
        filled = [piece for piece in pieces if piece.null_count < len(piece)] or list(pieces[:1])
        kind = common_type((piece.type for piece in filled), filled.copy)
        columns.append(pa.chunked_array([chunk for piece in pieces for chunk in converted(piece, kind).chunks], kind))
    return pa.table(columns, tables[0].column_names)


def _is_binary(kind: pa.DataType) -> bool:
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind)
