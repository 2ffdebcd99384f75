"""Run an exported query on a real database, and hold its answer against `score`."""

import duckdb
import numpy as np
import pandas as pd
import sqlalchemy

from creditglm.scoring.sql.query import model_sql


def in_database(url, query, applicants, **options):
    """`url` is SQLAlchemy's, or "duckdb"."""
    if url == "duckdb":
        return duckdb.connect().register("applicants", applicants).sql(query).df()
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as connection:
        applicants.to_sql("applicants", connection, index=False, if_exists="replace", **options)
        found = connection.execution_options(no_parameters=True).exec_driver_sql(query)
        return pd.DataFrame(found.all(), columns=list(found.keys()))


def scores_in(url, model, applicants, **options):
    """In the order of the column n."""
    query = model_sql(model, dialect="mysql" if url.startswith("mysql") else "duckdb", id_column="n")
    found = in_database(url, query, applicants, **options)
    return found.iloc[np.argsort(found["n"].astype(float))].drop(columns="n")


def assert_same_scores(found, expected):
    assert list(found.columns) == list(expected.columns)
    for name, column in expected.items():
        if name in ("probability", "points"):
            ours, theirs = (one.astype("Float64").to_numpy(float, na_value=np.nan) for one in (found[name], column))
            if name == "points":  # a probability that is nearly one has too few digits left for them
                ours, theirs = (one[~(expected["probability"].to_numpy() > 1 - 1e-7)] for one in (ours, theirs))
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9 if name == "probability" else 1e-4)
        else:
            assert found[name].astype(object).fillna("").tolist() == column.fillna("").tolist(), name
