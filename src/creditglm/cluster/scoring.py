"""Score a folder of Parquet files, a file to a worker."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import fsspec

from creditglm.cluster.connection import dask_client
from creditglm.data.tables.reading import Reader
from creditglm.data.tables.sources import FolderPart, parquet_parts
from creditglm.errors import DataError, counted
from creditglm.models.model import Model
from creditglm.models.record import ModelRecord
from creditglm.scoring.files import Tally, score_file

log = logging.getLogger(__name__)


def score_folder(
    model: Model,
    version: int,
    data: str,
    output: str,
    reader: Reader,
    most_unscored: float,
    accept_scale: Sequence[str],
) -> Tally:
    """The parts are numbered in the order of the files. `_SUCCESS` is written last, and a failure leaves nothing."""
    from distributed import as_completed, wait

    data, output = (url if "://" in url else str(Path(url).absolute()) for url in (data, output))
    system, root = fsspec.url_to_fs(output, use_listings_cache=False)
    if system.find(root):
        raise DataError("The output folder has files in it already. Name an empty one.")
    parts, total = parquet_parts(data), Tally()
    system.makedirs(root, exist_ok=True)
    with dask_client() as client:
        targets = [f"{output.rstrip('/')}/part-{place:05d}.parquet" for place in range(len(parts))]
        futures = client.map(
            _score_part,
            parts,
            targets,
            record=model.record,
            version=version,
            reader=reader,
            accept_scale=accept_scale,
            pure=False,
        )
        try:
            for done, (_, tally) in enumerate(as_completed(futures, with_results=True), start=1):
                total += tally
                log.info("Scored %d of %s", done, counted(len(parts), "file"))
            total.refuse_above(most_unscored)
        except Exception:
            wait(futures)
            for path in system.find(root):
                system.rm_file(path)
            raise
    system.pipe_file(f"{root}/_SUCCESS", b"")
    return total


def _score_part(
    part: FolderPart, target: str, record: ModelRecord, version: int, reader: Reader, accept_scale: Sequence[str]
) -> Tally:
    with tempfile.TemporaryDirectory() as scratch:
        scored = Path(scratch) / "scored.parquet"
        tally = score_file(Model(record), version, part, scored, reader, accept_scale=accept_scale)
        system, path = fsspec.url_to_fs(target)
        system.put_file(str(scored), path)
    return tally
