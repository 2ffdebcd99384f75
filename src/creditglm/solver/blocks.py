"""Work on rows in cache-sized blocks, shared among threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

import numba
import scipy.linalg  # noqa: F401  (loads the BLAS that the controller has to find)
from threadpoolctl import ThreadpoolController

BLOCK_ROWS = 16_384
_MOST_THREADS = 8  # beyond this the passes wait for memory
Result = TypeVar("Result")


def in_threads(work: Callable[[list[slice]], Result], rows: int) -> list[Result]:
    """Give each thread its share of the blocks. The shares are fixed, so sums repeat exactly."""
    count = max(1, -(-rows // BLOCK_ROWS))
    blocks = [slice(rows * index // count, rows * (index + 1) // count) for index in range(count)]
    threads = min(numba.config.NUMBA_NUM_THREADS, _MOST_THREADS, count)  # type: ignore[attr-defined]
    if threads == 1:
        return [work(blocks)]
    with single_threaded_blas(), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, [blocks[thread::threads] for thread in range(threads)]))


def for_each_block(work: Callable[[slice], object], rows: int) -> None:
    in_threads(lambda blocks: [work(block) for block in blocks], rows)


def single_threaded_blas() -> AbstractContextManager[object]:
    """BLAS threads would fight ours for the cores."""
    return _controller().limit(limits=1, user_api="blas")


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()
