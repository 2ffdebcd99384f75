"""The library reports progress to the "creditglm" logger. This shows it on standard error."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager


class _Elapsed(logging.Formatter):
    def __init__(self) -> None:
        super().__init__()
        self._started = time.time()

    def format(self, record: logging.LogRecord) -> str:
        mark = "Note: " if record.levelno >= logging.WARNING else ""
        return f"[{record.created - self._started:5.1f}s] {mark}{record.getMessage()}".replace("\n", "\n" + " " * 9)


@contextmanager
def showing_progress() -> Iterator[None]:
    logger = logging.getLogger("creditglm")
    if logger.handlers:  # it is shown already, or the caller has other plans
        yield
        return
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Elapsed())
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(level or logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
