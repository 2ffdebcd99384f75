"""A Parquet file gives the same rows however it is cut into row groups, and is never held whole."""

import time
from itertools import pairwise

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fsspec.implementations.local import LocalFileSystem

from creditglm.data.tables import parquet
from creditglm.data.tables.locations import DataFile


def opened(path):
    return parquet.ParquetFile(DataFile(LocalFileSystem(), str(path), False))


@pytest.mark.parametrize("seed", range(10))
def test_any_range_of_rows_is_read_as_it_was_written(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(parquet, "_BATCH_ROWS", 40)
    rng, path = np.random.default_rng(seed), tmp_path / "loans.parquet"
    grades = pa.array(rng.choice(list("ABCDE"), 300)).dictionary_encode()
    table = pa.table({"id": np.arange(300), "grade": grades, "nested": pa.StructArray.from_arrays([grades], ["grade"])})
    cuts = np.sort([0, 300, *rng.integers(0, 300, rng.integers(0, 60))])
    with pq.ParquetWriter(path, table.schema) as writer:
        for start, stop in pairwise(cuts):
            writer.write_table(table[start:stop])  # some are empty

    for rows in (None, range(0), *(range(*sorted(rng.integers(0, 301, 2))) for _ in range(20))):
        batches, wanted = list(opened(path).read(rows)), range(300) if rows is None else rows
        assert [row for batch in batches for row in batch.cells.to_pylist()] == table.to_pylist()[
            wanted.start : wanted.stop
        ]
        assert [line for batch in batches for line in batch.lines] == [row + 1 for row in wanted]


def test_small_row_groups_come_as_one_batch(tmp_path):
    pq.write_table(pa.table({"id": np.arange(5000)}), tmp_path / "loans.parquet", row_group_size=10)
    assert [len(batch.cells) for batch in opened(tmp_path / "loans.parquet").read()] == [0, 5000]


def test_a_slow_consumer_does_not_fill_the_memory(tmp_path):
    amounts = np.zeros(20 * 2**18)
    pq.write_table(pa.table({"amount": amounts}), tmp_path / "loans.parquet", row_group_size=2**18)
    before, most = pa.total_allocated_bytes(), 0
    for _ in opened(tmp_path / "loans.parquet").read():
        time.sleep(0.01)
        most = max(most, pa.total_allocated_bytes() - before)
    assert most < amounts.nbytes / 4


def test_a_uuid_stays_its_bytes_on_which_stored_fingerprints_rest(tmp_path):
    duckdb.sql("SELECT '00000000-0000-0000-0000-0000000000ff'::UUID AS id").write_parquet(str(tmp_path / "a.parquet"))
    _, batch = opened(tmp_path / "a.parquet").read()
    assert batch.cells["id"].to_pylist() == [bytes(15) + b"\xff"]
