"""How a run that was killed is found out."""

from collections.abc import Iterator
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from creditglm.pipelines.instance import kept_open


@dg.resource(description="Holds a lock while its run lives, and marks the runs whose lock was let go as failed.")
def liveness(context: dg.InitResourceContext) -> Iterator[None]:
    assert context.instance is not None
    own = _folder(context.instance) / f"{context.run.run_id if context.run else 'none'}.run"
    with FileLock(own), kept_open(context.instance, own.stem):
        fail_dead_runs(context.instance, but=own)
        yield  # the file stays until a later run finds this one finished


def fail_dead_runs(instance: dg.DagsterInstance, but: Path | None = None) -> None:
    with FileLock((folder := _folder(instance)) / "sweep.lock"):
        for lock_file in (one for one in folder.glob("*.run") if one != but):
            _fail_if_dead(instance, lock_file)


def _folder(instance: dg.DagsterInstance) -> Path:
    folder = Path(instance.storage_directory()) / "alive"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _fail_if_dead(instance: dg.DagsterInstance, lock_file: Path) -> None:
    """Or it would count against Dagster's limit on concurrent runs for ever."""
    try:
        with FileLock(lock_file, timeout=0):
            run = instance.get_run_by_id(lock_file.stem)
            if run and not run.is_finished:
                instance.report_run_failed(run, "The process of this run was killed.")
        lock_file.unlink(missing_ok=True)  # Windows removes no open file
    except Timeout:
        pass
