"""Score a folder of Parquet files, a file to a worker."""

import logging
import tempfile
from dataclasses import replace
from pathlib import Path

import fsspec

from creditglm.cluster.connection import dask_client
from creditglm.data.tables.sources import FolderPart, parquet_parts
from creditglm.errors import DataError, counted
from creditglm.scoring.files import ScoringJob, Tally, score_file

log = logging.getLogger(__name__)


def score_folder(job: ScoringJob, data: str, output: str) -> Tally:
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
        futures = client.map(_score_part, parts, targets, job=replace(job, most_unscored=1.0), pure=False)
        try:
            for done, (_, tally) in enumerate(as_completed(futures, with_results=True), start=1):
                total += tally
                log.info("Scored %d of %s", done, counted(len(parts), "file"))
            total.refuse_above(job.most_unscored)
        except Exception:
            wait(futures)
            for path in system.find(root):
                system.rm_file(path)
            raise
    system.pipe_file(f"{root}/_SUCCESS", b"")
    return total


def _score_part(part: FolderPart, target: str, job: ScoringJob) -> Tally:
    with tempfile.TemporaryDirectory() as scratch:
        tally = score_file(job, part, scored := Path(scratch) / "scored.parquet")
        system, path = fsspec.url_to_fs(target)
        system.put_file(str(scored), path)
    return tally
