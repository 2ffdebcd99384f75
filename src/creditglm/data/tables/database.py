"""The rows of a SQL query. The URL holds a password, so no message or chained error may repeat it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import sqlalchemy

from creditglm.data.tables.header import column_names
from creditglm.data.tables.raw import RawRows
from creditglm.errors import DataError

_BATCH_ROWS = 100_000
_NAME = "the query"
_READ_ONLY = {
    "postgresql": "SET TRANSACTION READ ONLY",
    "oracle": "SET TRANSACTION READ ONLY",
    **dict.fromkeys(["mysql", "mariadb"], "SET SESSION TRANSACTION READ ONLY"),
}


def read_query(query: str, url_env: str) -> Iterator[RawRows]:
    if not os.environ.get(url_env):
        raise DataError(f"The environment variable {url_env} is not set. Set it to the database's SQLAlchemy URL.")
    cure = f"{url_env} is not a SQLAlchemy URL. Write one like postgresql+psycopg://user:password@host/database."
    try:
        engine = _read_only_engine(sqlalchemy.make_url(os.environ[url_env]))
        cure = f"The database in {url_env} refused the connection. Check its address, user and password."
        with engine.connect() as connection:  # it is never committed, which is all that some databases offer
            if statement := _READ_ONLY.get(engine.dialect.name):
                connection.exec_driver_sql(statement)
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


def file_of(url: str) -> Path | None:
    """The file that holds a database, if it is of that kind."""
    with suppress(sqlalchemy.exc.ArgumentError, ValueError):
        parsed = sqlalchemy.make_url(url)
        if parsed.get_backend_name() in ("sqlite", "duckdb") and parsed.database not in (None, "", ":memory:"):
            return Path(str(parsed.database).removeprefix("file:"))
    return None


def _read_only_engine(url: sqlalchemy.URL) -> sqlalchemy.Engine:
    """SQLite carries out a statement such as "drop table" outside any transaction."""
    if url.get_backend_name() == "sqlite" and url.database:
        location = url.database if "uri" in url.query else f"file:{quote(url.database)}"
        url = url.set(database=location).update_query_dict({"mode": "ro", "uri": "true"})
    return sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)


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
    if kinds <= {int, float}:
        with suppress(OverflowError, pa.ArrowInvalid):  # a number that neither type holds exactly
            return pa.array(values, pa.float64() if float in kinds else pa.int64() if kinds else pa.null())
    return pa.array(
        [None if value is None else format(value, "f" if isinstance(value, Decimal) else "") for value in values],
        pa.string(),
    )
