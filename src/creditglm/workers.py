"""Work on parts in this process's threads. Parts that do not fit in memory wait in a private folder."""

import mmap
import pickle
import tempfile
import threading
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from creditglm.errors import StoreError
from creditglm.files import private_folder, remove_abandoned
from creditglm.parts import Task, as_it_is
from creditglm.threads import side_by_side
from creditglm.workspace import Workspace

MOST_BYTES_IN_MEMORY = 2**29
_ALIGNMENT = 64


class Held:
    """A value that knows its size, by which both this process and Dask decide what stays in memory."""

    def __init__(self, value: object) -> None:
        buffers: list[pickle.PickleBuffer] = []
        self.value = value
        self.size = len(pickle.dumps(value, 5, buffer_callback=buffers.append))
        self.size += sum(memoryview(one).nbytes for one in buffers)

    def __sizeof__(self) -> int:
        return self.size


class _OnDisk:
    """Its arrays are mapped and not read, so a pass pays only for the columns that it uses."""

    def __init__(self, value: object, path: Path) -> None:
        buffers: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(value, 5, buffer_callback=buffers.append)
        self._path, self._spans = path, list[slice]()
        weakref.finalize(self, _remove, path)
        with path.open("wb") as file:
            for content in (memoryview(outline), *(buffer.raw() for buffer in buffers)):
                self._spans.append(slice(start := file.tell(), start + file.write(content)))
                file.write(bytes(-file.tell() % _ALIGNMENT))

    @property
    def value(self) -> object:
        with self._path.open("rb") as file:
            mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        outline, *buffers = (mapped[span] for span in self._spans)
        return pickle.loads(outline, buffers=buffers)


def _remove(path: Path) -> None:
    with suppress(OSError):  # Windows keeps a file that is mapped; it then goes with its folder
        path.unlink()


class Threads:
    """The folder is made on first need. It goes with `close`, with this object, or with the next one after a kill."""

    def __init__(self, workspace: Workspace | None = None) -> None:
        self._home = Path(tempfile.gettempdir()) if workspace is None or workspace.is_read_only else workspace.root
        self._workspace, self._folder = workspace, list[Path]()
        self._in_memory = weakref.WeakSet[Held]()
        self._lock, self._cleanup = threading.Lock(), ExitStack()
        self.close = weakref.finalize(self, self._cleanup.close)
        remove_abandoned(self._home)

    def run(self, tasks: Iterable[Task]) -> Iterator[Any]:
        yield from side_by_side(result_of, tasks)  # a generator keeps this object, and so its folder, until it ends

    def hold(self, tasks: Iterable[Task], is_used_often: bool) -> Iterator[object]:
        return side_by_side(lambda task: self._kept(Held(result_of(task)), is_used_often), tasks)

    def can_run(self, test: Callable[[], bool]) -> bool:
        return True

    def handed_over[Value](self, value: Value) -> Callable[[], Value]:
        return partial(as_it_is, value)

    def _kept(self, held: Held, is_used_often: bool) -> Held | _OnDisk:
        try:
            with self._lock:
                if is_used_often and held.size + sum(one.size for one in self._in_memory) <= MOST_BYTES_IN_MEMORY:
                    self._in_memory.add(held)
                    return held
                if not self._folder:
                    if self._workspace and self._home == self._workspace.root:
                        self._workspace.created()
                    self._folder.append(self._cleanup.enter_context(private_folder(self._home, "parts")))
            return _OnDisk(held.value, self._folder[0] / uuid.uuid4().hex)
        except OSError as error:
            raise StoreError(
                f"The parts of the table cannot be kept in {self._home}: {error.strerror}. They need about 250 bytes "
                "for each row of 20 columns. Free some space, or set CREDITGLM_HOME to a folder on a larger disk."
            ) from None


def result_of(task: Task) -> Any:
    return task.make(*(one.value for one in task.inputs))  # type: ignore[attr-defined]
