"""The rows of a SQL query. The URL holds a password, so no message or chained error may repeat it."""

import os
from collections.abc import Iterator
from decimal import Decimal

import numpy as np
import pyarrow as pa
import sqlalchemy

from creditglm.errors import DataError
from creditglm.tables.header import column_names
from creditglm.tables.raw import RawRows

_BATCH_ROWS = 100_000
_NAME = "the query"


def read_query(query: str, url_env: str) -> Iterator[RawRows]:
    if not os.environ.get(url_env):
        raise DataError(f"The environment variable {url_env} is not set. Set it to the database's SQLAlchemy URL.")
    cure = f"{url_env} is not a SQLAlchemy URL. Write one like postgresql+psycopg://user:password@host/database."
    try:
        engine = sqlalchemy.create_engine(os.environ[url_env], poolclass=sqlalchemy.NullPool)
        cure = f"The database in {url_env} refused the connection. Check its address, user and password."
        with engine.connect() as connection:  # never committed, so a query cannot change the database
            cure = "The query failed: {reason}. Correct data.query."
            options = connection.execution_options(stream_results=True, no_parameters=True)
            yield from _batches(options.exec_driver_sql(query))
        return
    except ImportError as error:
        message = f"The database in {url_env} needs the Python package {error.name}. Install it."
    except (sqlalchemy.exc.SQLAlchemyError, ValueError) as error:
        if isinstance(error, DataError):
            raise
        message = cure.format(reason=str(getattr(error, "orig", error)).partition("\n")[0])
    raise DataError(message)


def _batches(result: sqlalchemy.CursorResult) -> Iterator[RawRows]:
    names, count = column_names(list(result.keys()), _NAME), 0
    yield RawRows(_NAME, pa.table([pa.nulls(0)] * len(names), names), np.arange(0))
    for rows in result.partitions(_BATCH_ROWS):
        cells = pa.table([_array(column) for column in zip(*rows, strict=True)], names)
        yield RawRows(_NAME, cells, np.arange(len(rows)) + count + 1)
        count += len(rows)


def _array(values: tuple[object, ...]) -> pa.Array:
    """Numbers stay numbers. All else is typed from its text, since SQLite lets a column hold anything."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int}:
        return pa.array(values, pa.int64())
    if kinds <= {int, float}:
        return pa.array(values, pa.float64())
    return pa.array(
        [None if value is None else format(value, "f" if isinstance(value, Decimal) else "") for value in values],
        pa.string(),
    )
