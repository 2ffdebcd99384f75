"""A model as one SELECT, in SQL that DuckDB, PostgreSQL and SQLite all take as it is."""
