"""Python drops a Ctrl-C that lands in a finalizer or a callback of the garbage collector, and the work would go on."""

import _thread
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTIONS = ("KeyboardInterrupt", "DagsterExecutionInterruptedError")  # by name, so as not to import Dagster


@contextmanager
def keeping_interrupts() -> Iterator[None]:
    """Repeat one that is dropped within the block."""
    earlier_hook = sys.unraisablehook

    def repeat(dropped: sys.UnraisableHookArgs) -> None:
        if dropped.exc_type.__name__ in INTERRUPTIONS:
            threading.Timer(0.05, _thread.interrupt_main).start()  # by then the finalizer is over
        else:
            earlier_hook(dropped)

    sys.unraisablehook = repeat
    try:
        yield
    finally:
        sys.unraisablehook = earlier_hook
