"""Writes down each node of the order, with its times and its place in the program.

This is on the path of every command, so it makes flat entries and leaves the wording to readers.
It keeps `site[:2]`, a plain pair that `marshal` can store, without the stack that a site may carry.
"""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Callable, Iterator
from time import monotonic_ns

from aiocl._model import (
    ErrorCode,
    Fill,
    FillImage,
    Launch,
    Map,
    Site,
    Status,
    Transfer,
    Unmap,
    calling_site,
    drop_with,
)
from aiocl._scheduler import Call, Command, CommandKind, QueueState, Wait
from aiocl._tools import order as orders
from aiocl._tools.order import Edges, Ordering
from aiocl._tools.trace.footprints import NO_MEMORY, Footprint, Footprints
from aiocl._tools.trace.log import MANY_EDGE_FIELDS, Log
from aiocl._tools.trace.records import Activity, Entry
from aiocl._tools.view import ContextView

MAX_ERROR_LENGTH = 4000

# Plain values are quicker to reach than an enum's members, and `marshal` takes no others.
_COMPLETE, _RUNNING = Status.COMPLETE.value, Status.RUNNING.value
_QUEUED, _CALLBACK, _WAIT = CommandKind.QUEUED.value, Activity.CALLBACK.value, Activity.WAIT.value


_Begun = tuple[str, str, Site, str | None, str | None, int]
"""The kind, name, site, detail, scope and starting time of a call or a wait in progress."""


class Recorder(orders.Listener):
    """Keeps the `limit` newest finished entries. It can serve several contexts at once."""

    needs_wait_sites = True

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.locate: Callable[[], Site] = calling_site
        self.log = Log(limit)
        self._keep: Callable[[Entry], None] = self.log.add
        # This is quicker, but only for an entry with few edges, and its caller must trim the log.
        self._keep_small: Callable[[Entry], None] = self.log.fields.extend
        self._ordering = Ordering(self, limit)
        self._footprints = Footprints()
        self._begun: dict[int, _Begun] = {}
        self._edges: dict[int, Edges] = {}
        self._queue_names: dict[int, str] = {}
        self._queue_numbers = itertools.count(1)

    def attach(self, view: ContextView) -> None:
        """Record a context that has not been used yet."""
        self._ordering.attach(view)

    # Reading, under the lock

    def entry(self, id: int) -> Entry | None:
        if (begun := self._begun.get(id)) is not None:
            return _entry(id, begun, self._edges[id], _RUNNING, 0, None)
        if (command := self._ordering.unfinished_command(id)) is None:
            return self.log.read().get(id)
        queue = None if command.queue is None else self._queue_names[command.queue.serial]
        head = (id, command.kind.value, command.name, command.label, command.site[:2], queue)
        edges = tuple(self._ordering.edges_of(id))
        times = (command.queued_ns, command.submitted_ns, command.started_ns, 0)
        about = (_detail(command.operation), self._footprint(command), command.scope.name)
        status = int(command.peek_status())
        return (*head, *about, edges, status, *times, None, _error_text(command))

    def unfinished(self) -> Iterator[Entry]:
        """The oldest unfinished entries, which are kept because a hang begins with them."""
        commands = (command.serial for command in self._ordering.unfinished_commands())
        ids = itertools.islice(heapq.merge(commands, self._begun), self.limit)
        return filter(None, map(self.entry, ids))

    @property
    def unfinished_count(self) -> int:
        return len(self._begun) + self._ordering.unfinished_count

    # Commands

    def queue_found(self, queue: QueueState[Command]) -> None:
        number = next(self._queue_numbers)
        name = f"queue {number}" if queue.label is None else str(queue.label)
        self._queue_names[queue.serial] = name
        drop_with(queue, self._queue_names, queue.serial)

    def next_command_done(self, command: Command, previous: int) -> None:
        self._record(command, previous, self._keep_small)

    def command_done(self, command: Command, edges: Edges) -> None:
        keep = self._keep if len(edges) > MANY_EDGE_FIELDS else self._keep_small
        self._record(command, tuple(edges), keep)

    def _record(self, command: Command, edges: Edges | int, keep: Callable[[Entry], None]) -> None:
        queue, failed = command.queue, command.failure is not None
        entry = (
            command.serial,
            command.kind.value if queue is None else _QUEUED,
            command.name,
            command.label,
            command.site[:2],
            None if queue is None else self._queue_names[queue.serial],
            _detail(command.operation),
            self._footprint(command),
            command.scope.name,
            edges,
            int(command.status) if failed else _COMPLETE,
            command.queued_ns,
            command.submitted_ns,
            command.started_ns,
            command.ended_ns,
            None if command.job is None else command.worker,
            _error_text(command) if failed else None,
        )
        keep(entry)
        log = self.log
        if len(log.fields) > log.capacity:
            log.trim()

    def _footprint(self, command: Command) -> Footprint:
        if type(command.operation) is Launch:
            return self._footprints.of_launch(command.operation)
        if command.queue is not None:
            return self._footprints.of_other(command.operation)
        # A user event stands for whatever the program did before it set it.
        return None if command.kind is CommandKind.USER_EVENT else NO_MEMORY

    # Calls and waits

    def call_began(self, call: Call, edges: Edges) -> None:
        head = (_CALLBACK, call.name or call.kind.value, call.site[:2])
        self._begun[call.serial] = (*head, call.kind.value, call.scope.name, monotonic_ns())
        self._edges[call.serial] = edges

    def call_done(self, call: Call, error: BaseException | None) -> None:
        text = None if error is None else f"raised {error!r}"[:MAX_ERROR_LENGTH]
        self._end(call.serial, self._edges.pop(call.serial), text)

    def wait_began(self, id: int, wait: Wait, edges: Edges) -> None:
        queue = None if wait.queue is None else self._queue_names[wait.queue.serial]
        name = "wait" if queue is None else "finish"
        self._begun[id] = (_WAIT, name, wait.site[:2], queue, wait.scope.name, monotonic_ns())
        self._edges[id] = edges

    def wait_done(self, id: int, wait: Wait, edges: Edges) -> None:
        del self._edges[id]
        self._end(id, edges, None if wait.satisfied else "the wait was cancelled")

    def instant(self, id: int, name: str, edges: Edges) -> None:
        self._begun[id] = (_WAIT, name, self.locate()[:2], None, None, monotonic_ns())
        self._end(id, edges, None)

    def _end(self, id: int, edges: Edges, error: str | None) -> None:
        status = _COMPLETE if error is None else int(ErrorCode.INVALID_OPERATION)
        self._keep(_entry(id, self._begun.pop(id), edges, status, monotonic_ns(), error))


def _entry(
    id: int, begun: _Begun, edges: Edges, status: int, ended: int, error: str | None
) -> Entry:
    kind, name, site, detail, scope, started = begun
    footprint = None if kind == _CALLBACK else NO_MEMORY
    head = (id, kind, name, None, site, None, detail, footprint, scope, tuple(edges))
    return (*head, status, started, 0, started, ended, None, error)


def _detail(operation: object) -> object:
    """A launch's global size, paired with its local size if it has one; or the bytes moved."""
    if type(operation) is Launch:
        return operation[3:5] if operation[4] else operation[3]
    if type(operation) is Transfer or type(operation) is FillImage:
        size, rows, slices = operation.region
        return int(size * rows * slices)
    if type(operation) is Fill:
        return int(operation.size)
    if type(operation) is Map or type(operation) is Unmap:
        return math.prod(operation.mapping.region)
    return None


def _error_text(command: Command) -> str | None:
    error = command.error()
    return None if error is None else str(error)[:MAX_ERROR_LENGTH]
