"""The asyncio tasks and futures of a trial, which are alike in every replay.

asyncio keeps tasks in sets, and a set's order follows the addresses of its members. That order
decides which task of a `TaskGroup` is cancelled first, and how the results of `asyncio.wait` come
out. So these are hashed by a number that counts from the start of the run.
"""

import asyncio
import contextlib
import weakref
from collections import deque
from collections.abc import Coroutine, Generator, Iterator
from typing import Any

from aiocl._explore.director import SCHEDULER_TASK
from aiocl._explore.trial import MAX_TASKS_SHOWN, summary
from aiocl._model import Site


class _Numbered:
    def __init__(self, *arguments: Any, loop: Any, **options: Any) -> None:
        # The number comes first, as asyncio puts a new task in a set.
        tasks = getattr(loop, "tasks", None)
        self._number = tasks.enrol(self) if isinstance(tasks, NumberedTasks) else id(self)
        super().__init__(*arguments, loop=loop, **options)  # type: ignore[call-arg]

    def __hash__(self) -> int:
        return self._number


class Future(_Numbered, asyncio.Future[Any]):
    pass


class Task(_Numbered, asyncio.Task[Any]):
    pass


_PlainGathering: Any = vars(asyncio.tasks)["_GatheringFuture"]


class _GatheringFuture(_Numbered, _PlainGathering):  # type: ignore[misc]
    pass


@contextlib.contextmanager
def numbering_gathers() -> Iterator[None]:
    """`asyncio.gather` does not ask the loop for its future, so its class has to be replaced."""
    names = vars(asyncio.tasks)
    before, names["_GatheringFuture"] = names["_GatheringFuture"], _GatheringFuture
    try:
        yield
    finally:
        names["_GatheringFuture"] = before


class NumberedTasks:
    """Makes the tasks and futures of one loop, which has this as its `tasks`."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.crashes: deque[str] = deque(maxlen=MAX_TASKS_SHOWN)
        """The latest tasks that raised, in words. Another task may still be waiting for one."""
        self._loop = loop
        self._made: list[weakref.ref[Any]] = []

    def enrol(self, future: _Numbered) -> int:
        self._made.append(weakref.ref(future))
        return len(self._made) - 1

    def take_lost_errors(self) -> list[BaseException]:
        """The exceptions that nothing has retrieved, of the tasks and futures that still exist."""
        alive = [one for made in self._made if (one := made()) is not None]
        return [one.exception() for one in alive if one._log_traceback]  # noqa: SLF001

    def make_future(self) -> Future:
        return Future(loop=self._loop)

    def make_task(self, loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> Task:
        if asyncio.iscoroutine(coroutine):  # Anything else is left for asyncio to refuse.
            coroutine = _Interruptible(coroutine, self.crashes)
        return Task(coroutine, loop=loop, **options)

    def stacks(self) -> Iterator[tuple[str, list[Site]]]:
        for task in self._host_tasks():
            name, coroutine = task.get_name(), task.get_coro()
            # asyncio's own names, such as "Task-7", count the tasks of the whole process. Python
            # 3.13.0 gives the name "None" instead.
            is_unnamed = name.startswith("Task-") or name == "None"
            yield _name_of(coroutine) if is_unnamed else name, _await_stack(coroutine)

    def raise_in_tasks(self, error: Exception) -> None:
        """Cancel every task, and put `error` in the place of the cancellation, which it ignores."""
        for task in self._host_tasks():
            if isinstance(coroutine := task.get_coro(), _Interruptible):
                coroutine.interruption = error
            task.cancel()

    def _host_tasks(self) -> list[asyncio.Task[Any]]:
        tasks = sorted(asyncio.all_tasks(self._loop), key=hash)
        return [task for task in tasks if task.get_name() != SCHEDULER_TASK]


class _Interruptible(Coroutine[Any, Any, Any]):
    """Stands in for a task's coroutine, since asyncio has no way to raise an error in a task."""

    def __init__(self, coroutine: Any, crashes: deque[str]) -> None:
        self.interruption: Exception | None = None
        self._coroutine = coroutine
        self._crashes = crashes

    def __getattr__(self, name: str) -> Any:
        return getattr(self._coroutine, name)

    def __await__(self) -> Generator[Any, None, Any]:
        steps: Generator[Any, None, Any] = self._coroutine.__await__()
        return steps

    def send(self, value: Any) -> Any:
        return self._resume(self._coroutine.send, [value])

    def throw(self, *error: Any) -> Any:
        try:
            return self._resume(self._coroutine.throw, list(error))
        finally:
            del error  # Its traceback refers to this frame, and a run collects no cycles.

    def close(self) -> None:
        self._coroutine.close()

    def _resume(self, method: Any, arguments: list[Any]) -> Any:
        if self.interruption is not None:
            method, arguments[:] = self._coroutine.throw, [self.interruption]
            self.interruption = None
        try:
            return method(*arguments)
        except StopIteration:
            raise
        except Exception as error:
            self._crashes.append(f"the task `{_name_of(self)}` has raised {summary(error)}")
            raise
        finally:
            arguments.clear()


def _name_of(coroutine: object) -> str:
    return getattr(coroutine, "__name__", type(coroutine).__name__)


def _await_stack(awaited: Any) -> list[Site]:
    sites = []
    while frame := getattr(awaited, "cr_frame", None) or getattr(awaited, "gi_frame", None):
        sites.append((frame.f_code.co_filename, frame.f_lineno))
        awaited = getattr(awaited, "cr_await", None) or getattr(awaited, "gi_yieldfrom", None)
    return sites
