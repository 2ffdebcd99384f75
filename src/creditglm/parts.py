"""A table, or anything made from one, as a sequence of parts that are worked on one at a time.

A small table is one part, which is simply held. The parts of a large one are with `Workers`, which are threads or a
cluster. What is sent to them must be picklable, and must not carry a sample along: use functions of a module.
"""

import logging
import operator
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple, Protocol

log = logging.getLogger(__name__)
_SECONDS_BETWEEN_REPORTS = 5
_last_report = 0.0


class Task(NamedTuple):
    """`make` is called with the values that the workers hold under `inputs`."""

    make: Callable[..., Any]
    inputs: tuple[object, ...] = ()


class Workers(Protocol):
    def run(self, tasks: Iterable[Task]) -> Iterator[Any]:
        """Their results, in order."""

    def hold(self, tasks: Iterable[Task], is_used_often: bool) -> Iterator[object]:
        """Keep their results. Each is given, once it is made, as something that can stand among a task's inputs."""

    def can_run(self, test: Callable[[], bool]) -> bool:
        """Whether the test holds wherever tasks run."""

    def handed_over[Value](self, value: Value) -> Callable[[], Value]:
        """A way for a task to get what only this process has."""


@dataclass(frozen=True)
class Parts[Value]:
    tasks: list[Task]
    rows: list[int]  # that each stands for
    workers: Workers | None = None

    @classmethod
    def whole(cls, value: Value, rows: int) -> Parts[Value]:
        return cls([Task(partial(as_it_is, value))], [rows])

    @classmethod
    def made_by(
        cls, workers: Workers, tasks: Iterable[tuple[Task, int]], doing: str, total: int | None, is_used_often: bool
    ) -> Parts[Any]:
        """Each task comes with its rows."""
        rows: list[int] = []

        def counting() -> Iterator[Task]:
            for task, count in tasks:
                rows.append(count)
                yield task

        held = with_progress(workers.hold(counting(), is_used_often), rows, total, doing)
        return cls([Task(as_it_is, (one,)) for one in held], rows, workers)

    @property
    def is_whole(self) -> bool:
        return self.workers is None

    def values(self, doing: str) -> Iterator[Value]:
        """`doing` names the pass, should it take long."""
        if self.workers is None:
            return (task.make() for task in self.tasks)
        return with_progress(self.workers.run(self.tasks), self.rows, sum(self.rows), doing)

    def viewed[Result](self, change: Callable[..., Result], *by_part: Sequence[object]) -> Parts[Result]:
        """Changed anew at each use. Each of `by_part` gives `change` one more argument."""
        tasks = [
            Task(partial(_changed, task.make, change, extras), task.inputs)
            for task, *extras in zip(self.tasks, *by_part, strict=True)
        ]
        return Parts.whole(tasks[0].make(), self.rows[0]) if self.is_whole else Parts(tasks, self.rows, self.workers)

    def held(self, doing: str, is_used_often: bool = True) -> Parts[Value]:
        """Made now, and kept for as long as they are in use."""
        if self.workers is None:
            return self
        tasks = zip(self.tasks, self.rows, strict=True)
        return Parts.made_by(self.workers, tasks, doing, sum(self.rows), is_used_often)

    def each[Result](self, work: Callable[..., Result], doing: str, *by_part: Sequence[object]) -> Iterator[Result]:
        return self.viewed(work, *by_part).values(doing)

    def total[Result](self, work: Callable[[Value], Result], doing: str) -> Result:
        return reduce(added, self.each(work, doing))

    def beside[Result](self, other: Parts[Result]) -> Parts[tuple[Value, Result]]:
        tasks = [
            Task(partial(_both, one.make, len(one.inputs), second.make), one.inputs + second.inputs)
            for one, second in zip(self.tasks, other.tasks, strict=True)
        ]
        return Parts(tasks, self.rows, self.workers)

    def first(self) -> Parts[Value]:
        """Return only the first part."""
        return replace(self, tasks=self.tasks[:1], rows=self.rows[:1])

    def of_sizes(self, rows: Sequence[int]) -> Parts[Value]:
        """With other counts of rows. Parts of a large table that have none are left out."""
        kept = [place for place, count in enumerate(rows) if count or self.is_whole]
        return replace(self, tasks=[self.tasks[place] for place in kept], rows=[rows[place] for place in kept])


def added(one: Any, other: Any) -> Any:
    """Tuples and dicts are added entry by entry, and None stands for nothing."""
    if one is None or other is None:
        return other if one is None else one
    if isinstance(one, tuple):
        entries = map(added, one, other, strict=True)
        return type(one)(*entries) if hasattr(one, "_fields") else tuple(entries)
    if isinstance(one, dict):
        return {key: added(one.get(key), other.get(key)) for key in one | other}
    return operator.add(one, other)


def as_it_is[Value](value: Value) -> Value:
    return value


def _changed(make: Callable[..., Any], change: Callable[..., Any], extras: list[object], *inputs: object) -> Any:
    return change(make(*inputs), *extras)


def _both(make: Callable[..., Any], count: int, make_other: Callable[..., Any], *inputs: object) -> tuple[Any, Any]:
    return make(*inputs[:count]), make_other(*inputs[count:])


def with_progress[Value](results: Iterator[Value], rows: list[int], total: int | None, doing: str) -> Iterator[Value]:
    """A fit is many short passes, so the time since the last report is counted across them."""
    global _last_report
    started, done = time.monotonic(), 0
    _last_report = _last_report or started
    for place, result in enumerate(results):
        done, now = done + rows[place], time.monotonic()
        if now - _last_report > _SECONDS_BETWEEN_REPORTS and now - started > 1 and done != total:
            left = total and f"of {total:,} rows, {(now - started) * (total / done - 1):,.0f} s left in this pass"
            log.info("%s: %s %s", doing, f"{done:,}", left or "rows")
            _last_report = now
        yield result
