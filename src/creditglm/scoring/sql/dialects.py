"""Translate the query, which is written for DuckDB, PostgreSQL and SQLite alike, for another database."""

from typing import Any

import sqlglot
from sqlglot import exp

from creditglm.errors import FitError, StudyError, suggestion

# These two compare text without regard to case or accents, unless told otherwise.
_BINARY_COLLATIONS = {"mysql": "utf8mb4_bin", "tsql": "Latin1_General_100_BIN2"}


def translated(query: str, dialect: str) -> str:
    known = [one.value for one in sqlglot.Dialects if one.value]
    if dialect not in known:
        raise StudyError(f'There is no SQL dialect "{dialect}". {suggestion(dialect, known)}')
    try:
        tree = sqlglot.parse_one(query, "postgres")
        if dialect in _BINARY_COLLATIONS:
            _with_exact_text(tree, dialect)
        return tree.sql(dialect, pretty=True, unsupported_level=sqlglot.ErrorLevel.RAISE) + "\n"
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        raise FitError(f"The model cannot be written for {dialect}: {error}. Export it for postgres.") from None


def _with_exact_text(tree: Any, dialect: str) -> None:
    for cast in [cast for cast in tree.find_all(exp.Cast) if cast.is_type("text", "varchar")]:
        cell = cast.this.sql(dialect)
        if dialect == "mysql":
            text = f"CAST({cell} AS CHAR CHARACTER SET utf8mb4)"
        else:  # without style 3, a float's text has only six digits
            text = f"CONVERT(NVARCHAR(4000), {cell}{', 3' if cast.is_type('varchar') else ''})"
        cast.replace(exp.Paren(this=exp.var(f"{text} COLLATE {_BINARY_COLLATIONS[dialect]}")))
    if dialect == "tsql":
        for literal in [one for one in tree.find_all(exp.Literal) if one.is_string and not one.name.isascii()]:
            literal.replace(exp.National(this=literal.name))
