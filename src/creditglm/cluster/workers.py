"""Work on parts with Dask. It knows how each part was made, and makes it again if its worker is lost."""

import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

from distributed import Client, Future, KilledWorker, wait

from creditglm.cluster.connection import PATIENCE_SECONDS
from creditglm.cluster.storage import RunFolder
from creditglm.errors import ServerError
from creditglm.parts import Task, Value
from creditglm.workers import Held, result_of

HANDED_OVER = "parts"
_TASKS_AHEAD = 8  # for each thread of the cluster; their results wait there until they are asked for


class DaskWorkers:
    def __init__(self, client: Client, folder: RunFolder) -> None:
        self._client, self._folder = client, folder

    def run(self, tasks: Iterable[Task]) -> Iterator[Any]:
        return (self._outcome(future, fetch=True) for future in self._submitted(_result, tasks))

    def hold(self, tasks: Iterable[Task], is_used_often: bool) -> Iterator[object]:
        """Dask itself moves what was used longest ago to a worker's disk."""
        return (self._outcome(future, fetch=False) for future in self._submitted(_held, tasks))

    def can_run(self, test: Callable[[], bool]) -> bool:
        return all(self._client.run(test).values())

    def handed_over(self, value: Value) -> Callable[[], Value]:
        """Through the storage, where it outlasts any worker."""
        self._folder.save(name := f"{HANDED_OVER}/{uuid.uuid4().hex}", value)
        return partial(self._folder.load, name)

    def _submitted(self, work: Callable[..., Any], tasks: Iterable[Task]) -> Iterator[Future]:
        under_way, most = deque[Future](), _TASKS_AHEAD * max(sum(self._client.nthreads().values()), 1)
        for task in tasks:
            under_way.append(self._client.submit(work, _Opaque(task.make), *task.inputs, pure=False))
            if len(under_way) > most:
                yield under_way.popleft()
        while under_way:
            yield under_way.popleft()

    def _outcome(self, future: Future, fetch: bool) -> Any:
        """The result, or the future once that is there. It waits for as long as there are workers."""
        last_seen = time.monotonic()
        while time.monotonic() - last_seen < PATIENCE_SECONDS:
            try:
                wait(future, timeout=2)
                return future.result(timeout=2 * PATIENCE_SECONDS) if fetch or future.status != "finished" else future
            except TimeoutError:
                if self._client.status == "running" and self._client.nthreads():
                    last_seen = time.monotonic()
            except KilledWorker:
                raise ServerError(
                    "Several Dask workers were lost on one part of the table. Give each worker at least 2 GB."
                ) from None
            except CancelledError:
                break
        raise ServerError("The Dask cluster lost its scheduler or all its workers. Start them, and run again.")


class _Opaque:
    """Dask would take a partial function apart, and look through its arguments for tasks."""

    def __init__(self, make: Callable[..., Any]) -> None:
        self.make = make


def _result(opaque: _Opaque, *inputs: Held) -> Any:
    return result_of(Task(opaque.make, inputs))


def _held(opaque: _Opaque, *inputs: Held) -> Held:
    return Held(_result(opaque, *inputs))
