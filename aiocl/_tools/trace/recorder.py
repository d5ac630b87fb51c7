"""The instrument that writes down what contexts do.

It is on the path of every command, so it makes flat tuples and leaves the wording to readers.
An entry is a head (id, kind, name, label, site, queue, detail, edges) and then a tail (status,
four times, worker, error). Its edges are one tuple: source, reason, source, reason...
or, for a lone edge of queue order, just its source.
"""

from __future__ import annotations

import bisect
import itertools
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from time import monotonic_ns
from typing import Any

from aiocl._model import (
    CommandType,
    ErrorCode,
    Fill,
    Launch,
    Map,
    Site,
    Status,
    Transfer,
    Unmap,
    calling_site,
    next_serial,
)
from aiocl._scheduler import Call, CallKind, Command, Observer, QueueState, Wait, current_call
from aiocl._tools.order import GuaranteedOrder
from aiocl._tools.trace.log import MANY_LINKS, Log
from aiocl._tools.trace.records import Entry, Kind, Reason

MAX_ERROR_LENGTH = 4000
COMPLETE, RUNNING = Status.COMPLETE.value, Status.RUNNING.value

# Plain strings: they are quicker to reach than an enum's members, and `marshal` takes no others.
_COMMAND, _HOST_WAIT, _WAIT_LIST = (
    Kind.COMMAND.value,
    Reason.HOST_WAIT.value,
    Reason.WAIT_LIST.value,
)
_QUEUE_ORDER, _BARRIER = Reason.QUEUE_ORDER.value, Reason.BARRIER.value
_MADE_BY_CALLBACK = Reason.MADE_BY_CALLBACK.value


class _Queue:
    __slots__ = ("after", "last", "name", "order", "seen", "unwaited")

    def __init__(self, name: str, out_of_order: bool, limit: int) -> None:
        self.name = name
        self.seen = 0  # the host knows that all its commands up to this one have ended
        # In order: its last command, and the wait or callback which that one follows.
        self.last, self.after = 0, -1
        # Out of order: its markers' edges, and the commands that a finish would wait for.
        self.order = GuaranteedOrder[int](True, limit) if out_of_order else None
        self.unwaited: deque[int] = deque(maxlen=limit)


class Recorder(Observer):
    """Keeps the `limit` newest finished entries. It can serve several contexts at once."""

    sees_every_step = False

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.locate: Callable[[], Site] = calling_site
        self.log = Log(limit)
        self._keep: Callable[[Entry], None] = self.log.add
        # For an entry with few edges, whose writer trims the log itself.
        self._keep_small: Callable[[Entry], None] = self.log.fields.extend
        self._open: dict[int, tuple[Entry, Command | int]] = {}  # with its command, or its start
        self._queues: dict[int, _Queue] = {}
        self._queue_numbers = itertools.count(1)
        self._waits: dict[Wait, int] = {}
        self._host_wait = 0  # the last to be satisfied
        self._host_waits: list[tuple[int, int]] = []  # each one's id, after the serial at its end
        self._last_seen = 0
        self._call_waits: dict[int, int] = {}  # for each running call, its last wait or itself

    # Reading, under the lock

    def entry(self, id: int) -> Entry | None:
        if id not in self._open:
            return self.log.read().get(id)
        head, state = self._open[id]
        if isinstance(state, int):
            return (*head, RUNNING, state, 0, state, 0, None, None)
        times = (state.queued_ns, state.submitted_ns, state.started_ns, 0)
        return (*head, int(state.peek_status()), *times, None, _error_text(state))

    def unfinished(self) -> Iterator[Entry]:
        """The oldest ones, which is where a hang begins."""
        return filter(None, map(self.entry, itertools.islice(self._open, self.limit)))

    @property
    def unfinished_count(self) -> int:
        return len(self._open)

    # Commands

    def ran_at_once(self, command: Command, after_all: bool) -> None:
        lane, operation = command.queue, command.operation
        assert lane is not None
        queue = self._queues.get(lane.serial) or self._add_queue(lane)
        if queue.after == self._host_wait and not self._call_waits:
            edges: object = queue.last  # the commonest case: just the next of an in-order queue
            queue.last = command.serial
        else:
            edges = self._edges(command, queue, (), after_all)
        if type(operation) is Launch:
            detail: object = operation[3:5] if operation[4] else operation[3]
        else:
            detail = operation and _detail(operation)
        queued, log = command.queued_ns, self.log
        entry = (
            command.serial,
            _COMMAND,
            command.name,
            command.label,
            command.site,
            queue.name,
            detail,
            edges,
            COMPLETE,
            queued,
            queued,
            command.started_ns,
            command.ended_ns,
            None if command.job is None else command.worker,
            None,
        )
        (self._keep if after_all and lane.out_of_order else self._keep_small)(entry)
        if len(log.fields) > log.capacity:
            log.trim()

    def command_added(self, command: Command, wait_for: Sequence[Command], after_all: bool) -> None:
        serial, lane = command.serial, command.queue
        if lane is None:
            self._add_alone(command)
            return
        queue = self._queues.get(lane.serial) or self._add_queue(lane)
        edges, detail = self._edges(command, queue, wait_for, after_all), _detail(command.operation)
        name, label, site = command.name, command.label, command.site
        self._open[serial] = (
            (serial, _COMMAND, name, label, site, queue.name, detail, edges),
            command,
        )

    def _edges(
        self, command: Command, queue: _Queue, wait_for: Sequence[Command], after_all: bool
    ) -> tuple[Any, ...]:
        serial = command.serial
        after = self._latest(current_call()) if self._call_waits else self._host_wait
        if len(wait_for) == 1:
            links: tuple[Any, ...] = (wait_for[0].serial, _WAIT_LIST)
        else:
            links = _links([earlier.serial for earlier in wait_for], _WAIT_LIST) if wait_for else ()
        if queue.order is not None:
            queue.unwaited.append(serial)
            if sources := queue.order.add(command, serial, after_all):
                links += _links(sources, _BARRIER)
        else:
            if queue.last:
                links += (queue.last, _QUEUE_ORDER)
            # Only the first command after a wait needs an edge from it.
            queue.last, queue.after, after = serial, after, 0 if after == queue.after else after
        if after:
            links += (after, _MADE_BY_CALLBACK if after in self._call_waits else _HOST_WAIT)
        return links

    def _add_alone(self, command: Command) -> None:
        after = self._latest(current_call())
        links = (after, self._reason(after, Reason.MADE_BY_CALLBACK)) if after else ()
        name, label, site = command.name, command.label, command.site
        head = (command.serial, command.kind.value, name, label, site, None, None, links)
        self._open[command.serial] = (head, command)

    def command_ended(self, command: Command) -> None:
        head, _ = self._open.pop(command.serial)
        if command.queue is None and command.type is CommandType.USER:
            head = (*head[:7], self._edges_of_setting(head[7]))
        failed = command.failure is not None
        tail = (
            int(command.status) if failed else COMPLETE,
            command.queued_ns,
            command.submitted_ns,
            command.started_ns,
            command.ended_ns,
            None if command.job is None else command.worker,
            _error_text(command) if failed else None,
        )
        (self._keep if len(head[7]) > MANY_LINKS else self._keep_small)(head + tail)
        log = self.log
        if len(log.fields) > log.capacity:
            log.trim()

    def _add_queue(self, lane: QueueState[Command]) -> _Queue:
        number = next(self._queue_numbers)
        name = f"queue {number}" if lane.label is None else str(lane.label)
        queue = self._queues[lane.serial] = _Queue(name, lane.out_of_order, self.limit)
        weakref.finalize(lane, self._queues.pop, lane.serial).atexit = False
        return queue

    def _edges_of_setting(self, edges: tuple[Any, ...]) -> tuple[Any, ...]:
        call = current_call()
        after = self._latest(call)
        if call is not None and after != call.serial and call.serial in self._call_waits:
            edges += (call.serial, Reason.SET_BY_CALLBACK.value)
        if not after:
            return edges
        edges = () if edges[:1] == (after,) else edges
        return (*edges, after, self._reason(after, Reason.SET_BY_CALLBACK))

    def _latest(self, call: Call | None) -> int:
        """The wait or callback that whatever is done now, in `call` or by the host, comes after."""
        if call is None:
            return self._host_wait
        return self._call_waits.get(call.serial, self._host_wait)

    def _reason(self, source: int, for_a_callback: Reason) -> str:
        return for_a_callback.value if source in self._call_waits else _HOST_WAIT

    # Callbacks

    def call_started(self, call: Call) -> None:
        command, links = call.command, list[Any]()
        if command is not None and call.kind is CallKind.FUNCTION:
            links += self._open[command.serial][0][7]  # it runs inside its command, not after it
        elif command is not None:
            reason = Reason.CALLBACK if call.trigger == COMPLETE else Reason.EARLY_CALLBACK
            links += (command.serial, reason.value)
        waits_before = bisect.bisect(self._host_waits, (call.serial, 0))
        if waits_before and call.kind is not CallKind.FUNCTION:
            links += (self._host_waits[waits_before - 1][1], _HOST_WAIT)
        self._call_waits[call.serial] = call.serial
        self._begin(call.serial, Kind.CALLBACK, self._name(call), call.site, call.kind.value, links)

    def _name(self, call: Call) -> str:
        name = str(getattr(call.function, "__qualname__", type(call.function).__name__))
        return name.rpartition("<locals>.")[2]

    def call_finished(self, call: Call, error: BaseException | None) -> None:
        del self._call_waits[call.serial]
        self._end(call.serial, (), None if error is None else f"raised {error!r}")

    # Host waits

    def wait_started(self, wait: Wait) -> None:
        serials: Sequence[int] = [command.serial for command in wait.commands]
        queue = None
        if wait.queue is not None:
            queue = self._queues.get(wait.queue.serial) or self._add_queue(wait.queue)
            serials = [queue.last] if queue.last else queue.unwaited
        links = list(_links(serials, _HOST_WAIT))
        if after := self._latest(wait.call):
            links += (after, self._reason(after, Reason.MADE_BY_CALLBACK))
        id = self._waits[wait] = next_serial()
        name, detail = ("wait", None) if queue is None else ("finish", queue.name)
        self._begin(id, Kind.WAIT, name, wait.site, detail, links)

    def wait_finished(self, wait: Wait) -> None:
        if (id := self._waits.pop(wait, None)) is None:
            return
        if not wait.satisfied:
            self._end(id, (), "the wait was cancelled")
            return
        # Another task's wait may have ended meanwhile, and what follows comes after both.
        after, edges = self._latest(wait.call), self._open[id][0][7]
        self._end(id, (after, _HOST_WAIT) if after and edges[-2:-1] != (after,) else (), None)
        if not self._pass(id, wait.call):
            return
        if wait.queue is None:
            for command in wait.commands:
                self._see(command)
            return
        queue, covered = self._queues[wait.queue.serial], set(edges[::2])
        if queue.order is None and queue.last in covered:
            queue.seen = queue.last
        while queue.unwaited and queue.unwaited[0] in covered:
            queue.seen = queue.unwaited.popleft()

    def completion_seen(self, command: Command) -> None:
        """A status query is a wait that takes no time, unless it tells nothing new."""
        call, lane = current_call(), command.queue
        queue = self._queues.get(lane.serial) if lane else None
        if call is not None and call.command is command and call.trigger == COMPLETE:
            return
        if command.serial == self._last_seen or (queue and command.serial <= queue.seen):
            return
        links: list[Any] = [command.serial, _HOST_WAIT]
        if after := self._latest(call):
            links += (after, self._reason(after, Reason.MADE_BY_CALLBACK))
        id = next_serial()
        self._begin(id, Kind.WAIT, "status query", self.locate(), None, links)
        self._end(id, (), None)
        if self._pass(id, call):
            self._see(command)

    def _pass(self, wait: int, call: Call | None) -> bool:
        """Puts whatever is done from now on after `wait`. True if it was the host's own."""
        if call is not None and call.serial in self._call_waits:
            self._call_waits[call.serial] = wait
            return False
        self._host_wait = wait
        self._host_waits.append((next_serial(), wait))
        if len(self._host_waits) > 2 * self.limit:
            del self._host_waits[: self.limit]
        return True

    def _see(self, command: Command) -> None:
        lane, self._last_seen = command.queue, command.serial
        if lane is not None and not lane.out_of_order and command.failure is None:
            queue = self._queues[lane.serial]
            queue.seen = max(queue.seen, command.serial)

    # Keeping

    def _begin(
        self, id: int, kind: Kind, name: str, site: Site, detail: str | None, links: list[Any]
    ) -> None:
        head = (id, kind.value, name, None, site, None, detail, tuple(links))
        self._open[id] = (head, monotonic_ns())

    def _end(self, id: int, more_edges: tuple[Any, ...], error: str | None) -> None:
        head, start = self._open.pop(id)
        status = COMPLETE if error is None else int(ErrorCode.INVALID_OPERATION)
        tail = (status, start, 0, start, monotonic_ns(), None, error and error[:MAX_ERROR_LENGTH])
        self._keep((*head[:7], head[7] + more_edges, *tail))


def _links(sources: Sequence[int], reason: str) -> tuple[Any, ...]:
    links: list[Any] = [reason] * (2 * len(sources))
    links[::2] = sources
    return tuple(links)


def _detail(operation: object) -> object:
    """A launch's global size, paired with its local size if it has one; or the bytes moved."""
    if type(operation) is Launch:
        return operation[3:5] if operation[4] else operation[3]
    if type(operation) is Transfer:
        size, rows, slices = operation.region
        return int(size * rows * slices)
    if type(operation) is Fill:
        return int(operation.size)
    if type(operation) is Map or type(operation) is Unmap:
        return int(operation.mapping.size)
    return None


def _error_text(command: Command) -> str | None:
    error = command.error()
    return None if error is None else str(error)[:MAX_ERROR_LENGTH]
