"""Share work among threads: rows in cache-sized blocks, whole columns, or the parts of a table."""

import ctypes
import platform
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from itertools import islice

import pyarrow
from threadpoolctl import ThreadpoolController

BLOCK_ROWS = 32_768
_MOST_THREADS = 8  # beyond this the passes wait for memory
_this_thread = threading.local()


def in_threads[Result](work: Callable[[list[slice]], Result], rows: int, is_heavy: bool = False) -> list[Result]:
    """Give each thread its share of the blocks. The shares are fixed, so sums repeat exactly.

    Heavy work is shared even where the rows are few.
    """
    count = max(thread_count() if is_heavy else 1, -(-rows // BLOCK_ROWS))
    blocks = [slice(rows * index // count, rows * (index + 1) // count) for index in range(count)]
    threads = min(thread_count(), count)
    if threads == 1:
        return [work(blocks)]
    with single_threaded_blas(), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, [blocks[thread::threads] for thread in range(threads)]))


def for_each_block[Result](work: Callable[[slice], Result], rows: int) -> list[Result]:
    if rows <= BLOCK_ROWS:
        return [work(slice(0, rows))]
    return [result for share in in_threads(lambda blocks: list(map(work, blocks)), rows) for result in share]


def for_each[Item, Result](work: Callable[[Item], Result], items: Collection[Item], rows: int) -> list[Result]:
    """Columns, folds or variants, in order. Work on few rows is not worth a thread."""
    is_worth_threads = rows >= BLOCK_ROWS and len(items) > 1 and thread_count() > 1
    return list(side_by_side(work, items, len(items)) if is_worth_threads else map(work, items))


def in_rounds[Item, Result](work: Callable[[Item], Result], items: Sequence[Item], rows: int) -> list[Result]:
    """As `for_each`, for work that can share itself among threads. Items too few for a last round do that."""
    in_full_rounds = len(items) - len(items) % thread_count()
    return [*for_each(work, items[:in_full_rounds], rows), *map(work, items[in_full_rounds:])]


def ahead[Item](items: Iterator[Item]) -> Iterator[Item]:
    """The same items, each made in a thread while the one before is being used. That has half the cores."""
    with ThreadPoolExecutor(1, initializer=_keep_to, initargs=(-(-thread_count() // 2),)) as pool:
        coming = pool.submit(list, islice(items, 1))
        while made := coming.result():
            coming = pool.submit(list, islice(items, 1))
            yield made[0]


def side_by_side[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], most_ahead: int = 0
) -> Iterator[Result]:
    """In order, and by default few at a time. Each has one thread, and does not share its work further."""
    threads, under_way = thread_count(), deque[Future[Result]]()
    with single_threaded_blas(), ThreadPoolExecutor(threads, initializer=_keep_to, initargs=(1,)) as pool:
        for item in items:
            under_way.append(pool.submit(work, item))
            if len(under_way) > max(threads, most_ahead):
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()


def _keep_to(threads: int) -> None:
    _this_thread.threads = threads


def thread_count() -> int:
    return getattr(_this_thread, "threads", 0) or min(pyarrow.cpu_count(), _MOST_THREADS)  # it follows OMP_NUM_THREADS


def return_freed_memory() -> None:
    """glibc keeps what threads have freed, which is a tenth of the memory of a million-row run."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def single_threaded_blas() -> AbstractContextManager[object]:
    """BLAS threads would fight ours for the cores."""
    return _controller().limit(limits=1, user_api="blas")


@cache
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (loads the BLAS that the controller has to find)

    return ThreadpoolController()
