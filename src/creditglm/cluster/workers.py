"""Work on parts with Dask. It knows how each part was made, and makes it again if its worker is lost."""

import ctypes
import platform
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from functools import cache, partial
from itertools import chain, islice
from typing import Any

from distributed import Client, Future, KilledWorker, wait

from creditglm.cluster.connection import PATIENCE_SECONDS
from creditglm.cluster.storage import RunFolder
from creditglm.errors import ServerError
from creditglm.parts import Task
from creditglm.workers import Held, result_of

HANDED_OVER = "parts"
_TASKS_OF_A_THREAD = 10  # in a batch
# M_TRIM_THRESHOLD and M_MMAP_THRESHOLD. A block's arrays are reused, and a part's columns go back to the system.
_MALLOC_SETTINGS = {-1: 2**25, -3: 5 * 2**19}


class DaskWorkers:
    def __init__(self, client: Client, folder: RunFolder) -> None:
        self._client, self._folder = client, folder
        self._batch_size = _TASKS_OF_A_THREAD * max(sum(client.nthreads().values()), 1)

    def run(self, tasks: Iterable[Task]) -> Iterator[Any]:
        for futures in self._submitted(_result, tasks):
            yield from self._client.gather(futures)

    def hold(self, tasks: Iterable[Task], is_used_often: bool) -> Iterator[object]:
        """Dask itself moves what was used longest ago to a worker's disk."""
        return chain.from_iterable(self._submitted(_held, tasks))

    def can_run(self, test: Callable[[], bool]) -> bool:
        return all(self._client.run(test).values())

    def handed_over[Value](self, value: Value) -> Callable[[], Value]:
        """Through the storage, where it outlasts any worker."""
        self._folder.save(name := f"{HANDED_OVER}/{uuid.uuid4().hex}", value)
        return partial(self._folder.load, name)

    def _submitted(self, work: Callable[..., Any], tasks: Iterable[Task]) -> Iterator[list[Future]]:
        """In batches, since each message costs about as much as a pass over a part. The next runs during each wait."""
        left, before = iter(tasks), list[Future]()
        while batch := list(islice(left, self._batch_size)):
            futures = self._client.map(
                work, [_Opaque(one.make) for one in batch], [[*one.inputs] for one in batch], pure=False
            )
            yield self._finished(before)
            before = futures
        yield self._finished(before)

    def _finished(self, futures: list[Future]) -> list[Future]:
        """It waits for as long as there are workers, and raises what a task raised."""
        last_seen = time.monotonic()
        while time.monotonic() - last_seen < PATIENCE_SECONDS:
            try:
                wait(futures, timeout=2)
                for future in futures:
                    if future.status in ("error", "cancelled"):
                        future.result()
                return futures
            except TimeoutError:
                if self._has_a_worker_at_work():
                    last_seen = time.monotonic()
            except KilledWorker:
                raise ServerError(
                    "Several Dask workers were lost on one part of the table. Give each worker at least 2 GB."
                ) from None
            except CancelledError:
                break
        raise ServerError(
            "The Dask cluster has lost its scheduler, or its workers are all gone or out of memory. "
            "Start them with at least 2 GB each, and run again."
        )

    def _has_a_worker_at_work(self) -> bool:
        workers = self._client.scheduler_info(n_workers=-1)["workers"] if self._client.status == "running" else {}
        return any(worker["status"] == "running" for worker in workers.values())


class _Opaque:
    """Dask would take a partial function apart, and look through its arguments for tasks."""

    def __init__(self, make: Callable[..., Any]) -> None:
        self.make = make


def _result(opaque: _Opaque, inputs: list[Held]) -> Any:
    _let_malloc_reuse_memory()
    return result_of(Task(opaque.make, tuple(inputs)))


def _held(opaque: _Opaque, inputs: list[Held]) -> Held:
    return Held(_result(opaque, inputs))


@cache
def _let_malloc_reuse_memory() -> None:
    """Dask has glibc return every freed array to the system, which makes a pass take half as long again."""
    if platform.libc_ver()[0] == "glibc":
        for setting, size in _MALLOC_SETTINGS.items():
            ctypes.CDLL(None).mallopt(setting, size)
