"""The observer that decides every edge."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from aiocl import _scheduler as scheduling
from aiocl._model import CommandType, Status, drop_with, next_serial
from aiocl._scheduler import Call, CallKind, Command, QueueState, Wait, current_call
from aiocl._tools.order.edges import (
    ASSUMED_HOST_WAIT,
    BARRIER,
    CALLBACK,
    CALLBACK_START,
    EARLY_CALLBACK,
    HOST_WAIT,
    INNER_WAIT,
    MADE_BY_CALLBACK,
    QUEUE_ORDER,
    SET_BY_CALLBACK,
    WAIT_LIST,
    Edges,
    Link,
    Strength,
    edges_from,
    flattened,
    pairs,
    weakened,
)
from aiocl._tools.order.knowledge import Edge, Knowledge, own_ends
from aiocl._tools.order.listener import Listener
from aiocl._tools.order.observed_queue import ObservedQueue
from aiocl._tools.view import ContextView

_BARRIER_TYPE, _MARKER_TYPE = CommandType.BARRIER, CommandType.MARKER
_QUEUE_REASONS = (QUEUE_ORDER[0], BARRIER[0])
_COMMAND_REASONS = (*_QUEUE_REASONS, WAIT_LIST[0])


class Ordering(scheduling.Observer):
    """Tells `listener` of each node and its edges. It can serve several contexts at once.

    With a `limit`, a marker or a finish has edges from that many commands at most.
    """

    sees_every_step = False

    def __init__(self, listener: Listener, limit: int | None = None) -> None:
        self.needs_wait_sites = listener.needs_wait_sites
        self._listener = listener
        self._needs_certainty = listener.needs_certainty
        self._limit = limit
        self._knowledge = Knowledge()
        self._queues: dict[int, ObservedQueue] = {}
        # Each unfinished command, with its edges and the knowledge of whoever made it.
        self._commands: dict[int, tuple[Command, list[Any], Edge, Edge]] = {}
        # Each wait in progress, with its id and any edge that it leaves out (see `_begin_wait`).
        self._waits: dict[Wait, tuple[int, Edge]] = {}
        self._wait_edges: dict[int, list[Any]] = {}
        # For an unfinished command, the nodes that its queue puts directly after it.
        self._followers: dict[int, list[int]] = {}
        # For a running host function, by its command: the last wait of each of its tasks.
        self._inner_waits: dict[int, dict[int, None]] = {}
        self._last_learnt = 0  # the command that the shared chain last learnt of

    def attach(self, view: ContextView) -> None:
        """Observe a context that has not been used yet."""
        self._knowledge.open_contexts += 1
        view.observe(self)

    def context_closed(self) -> None:
        self._knowledge.open_contexts -= 1

    # Reading, under the lock

    def unfinished_commands(self) -> Iterator[Command]:
        """Commands, user events and builds, oldest first."""
        return (command for command, *_ in self._commands.values())

    @property
    def unfinished_count(self) -> int:
        return len(self._commands)

    def unfinished_command(self, id: int) -> Command | None:
        return self._commands[id][0] if id in self._commands else None

    def edges_of(self, id: int) -> Edges:
        """The edges that an unfinished command has so far."""
        return self._commands[id][1]

    def edges_now(self) -> Edges:
        """The edges that a deed of the current thread or task would get."""
        own = self._knowledge.own()
        return own + self._knowledge.shared_beyond(own)

    def shared_end(self) -> int:
        """The node that all the program's later deeds are assumed to follow; 0 if there is none."""
        shared = self._knowledge.shared
        return shared[0] if shared else 0

    def sources_in_use(self) -> Iterator[int]:
        """Every id that an unfinished node has an edge from, or has kept in store for one."""
        for _, edges, own, shared in self._commands.values():
            yield from (*edges[::2], *own[:1], *shared[:1])
        for edges in self._wait_edges.values():
            yield from edges[::2]
        for waits in self._inner_waits.values():
            yield from waits

    # Commands

    def ran_at_once(self, command: Command, after_all: bool) -> None:
        assert command.queue is not None
        queue = self._queues.get(command.queue.serial) or self._add_queue(command.queue)
        previous, serial = queue.last_gate, command.serial
        if (
            queue.own_ends is own_ends()
            and queue.shared is self._knowledge.shared
            and previous < serial
        ):
            queue.last_gate = serial
            self._listener.next_command_done(command, previous)
        else:
            self._listener.command_done(command, self._enqueue(command, queue, [], after_all))

    def command_added(self, command: Command, wait_for: Sequence[Command], after_all: bool) -> None:
        edges: list[Any] = []
        if (state := command.queue) is None:
            edges += self.edges_now()
            self._commands[command.serial] = (command, edges, (), ())
        else:
            queue = self._queues.get(state.serial) or self._add_queue(state)
            for earlier in wait_for:
                _add_edge(edges, earlier.serial, WAIT_LIST)
            self._enqueue(command, queue, edges, after_all)
            self._commands[command.serial] = (command, edges, queue.own, queue.shared)
        self._listener.command_began(command, edges)

    def command_ended(self, command: Command) -> None:
        _, edges, own, shared = self._commands.pop(command.serial)
        if command.queue is None:
            if command.type is CommandType.USER:
                edges = self._edges_of_setting(edges)
        elif command.failure is not None and self._missed_its_turn(command, edges):
            edges = self._step_aside(command, edges, own, shared)
        if self._followers:
            self._followers.pop(command.serial, None)
        if self._inner_waits:
            edges += edges_from(self._inner_waits.pop(command.serial, ()), INNER_WAIT)
        self._listener.command_done(command, edges)

    def _add_queue(self, state: QueueState[Command]) -> ObservedQueue:
        queue = self._queues[state.serial] = ObservedQueue(state.out_of_order, self._limit)
        drop_with(state, self._queues, state.serial)
        self._listener.queue_found(state)
        return queue

    def _enqueue(
        self, command: Command, queue: ObservedQueue, edges: list[Any], after_all: bool
    ) -> list[Any]:
        """Add to `edges` those from the command's queue and from what the program knows."""
        serial, last_gate, knowledge = command.serial, queue.last_gate, self._knowledge
        earlier = queue.add(command, after_all)
        if last_gate and command.type is _BARRIER_TYPE and last_gate not in earlier:
            # If this barrier fails, later commands must still come after the one before it.
            earlier = (*earlier, last_gate)
        for source in earlier:
            _add_edge(edges, source, queue.link)
            if source in self._commands:
                self._followers.setdefault(source, []).append(serial)
        if queue.gates_behind:
            self._follow_gates_behind(serial, edges, queue)

        ends, shared = own_ends(), knowledge.shared
        own = ends.get(knowledge, ())
        if queue.out_of_order:
            previous, queue.last_added = queue.last_added, serial
            queue.since_finish.append(serial)
            new_own, new_shared = own, shared
        else:
            previous, queue.own_ends = last_gate, ends
            # An edge that the previous command has would add nothing.
            new_own = () if own == queue.own else own
            new_shared = () if shared is queue.shared else shared
        if new_own:
            _add_edge(edges, new_own[0], new_own[1])
        if new_shared and not (own and own[0] == new_shared[0]):
            _add_edge(edges, new_shared[0], new_shared[1])
        queue.own, queue.shared = own, shared
        if serial < previous:
            queue.note_shuffle(previous)
        return edges

    def _follow_gates_behind(self, id: int, edges: list[Any], queue: ObservedQueue) -> None:
        """Put the node `id` after the commands that a failed gate was still waiting for."""
        edges += edges_from(queue.gates_behind, weakened(queue.link, Strength.ASSUMED))
        self._note_follower(id, queue.gates_behind)
        if queue.last_gate == id:
            queue.gates_behind.clear()

    def _note_follower(self, id: int, sources: Iterable[int]) -> None:
        for source in sources:
            if source in self._commands:
                self._followers.setdefault(source, []).append(id)

    def _edges_of_setting(self, made_after: Edges) -> list[Any]:
        """A user event comes after what its maker knew, and after what its setter knows."""
        links = dict(pairs(made_after))
        for source, link in pairs(self.edges_now()):
            if source not in links or link[1] == Strength.CERTAIN:
                links[source] = SET_BY_CALLBACK if link is MADE_BY_CALLBACK else link
        return flattened(links.items())

    # Commands that fail before their turn

    def _missed_its_turn(self, command: Command, edges: Edges) -> bool:
        return not command.started_ns or any(source in self._commands for source in edges[::2])

    def _step_aside(self, command: Command, edges: Edges, own: Edge, shared: Edge) -> list[Any]:
        """The final edges of a command that ended without waiting for its turn.

        Its end proves nothing about what it was waiting for. Its queue still keeps the other
        commands in order, so those that follow it now get edges from those that it followed.
        """
        assert command.queue is not None
        queue = self._queues[command.queue.serial]
        awaited = [(source, link) for source, link in pairs(edges) if link[0] in _COMMAND_REASONS]
        behind = [s for s, link in awaited if link[0] in _QUEUE_REASONS and s in self._commands]
        # An ordinary command of an out-of-order queue stood for nothing but itself.
        if behind and (not queue.out_of_order or command.type in (_BARRIER_TYPE, _MARKER_TYPE)):
            self._bridge(command.serial, list(dict.fromkeys(behind)), queue)
        kept = self._unproven(flattened(awaited))
        return [*kept, *own, *(() if own[:1] == shared[:1] else shared)]

    def _unproven(self, edges: Edges) -> list[Any]:
        """A node gave up waiting. An edge is assumed if its source has ended, or else is none."""
        return flattened(
            (
                source,
                weakened(link, Strength.NONE if source in self._commands else Strength.ASSUMED),
            )
            for source, link in pairs(edges)
        )

    def _bridge(self, failed: int, behind: list[int], queue: ObservedQueue) -> None:
        """Put all that follows `failed` in its queue, now or later, after the commands `behind`."""
        bridges = edges_from(behind, weakened(queue.link, Strength.ASSUMED))
        for follower in dict.fromkeys(self._followers.get(failed, ())):
            if follower in self._commands:
                self._commands[follower][1].extend(bridges)
            elif follower in self._wait_edges:
                self._wait_edges[follower] += edges_from(behind, ASSUMED_HOST_WAIT)
            else:
                continue
            self._note_follower(follower, behind)
        if queue.out_of_order:
            queue.wait_again_for(behind)
            behind = [s for s in behind if self._commands[s][0].type is _BARRIER_TYPE]
        if failed == queue.last_gate or failed in queue.gates_behind:
            queue.gates_behind |= dict.fromkeys(behind)
            queue.own_ends = None

    # Callbacks and host functions

    def call_started(self, call: Call) -> None:
        knowledge, command = self._knowledge, call.about
        # An error callback has the variables of whichever thread happened to meet the failure.
        own = () if call.kind is CallKind.ERROR else call.variables.run(knowledge.own)
        edges: list[Any] = [*own]
        tells_of_an_end = command is not None
        if command is not None and call.kind is CallKind.FUNCTION:
            # It runs inside its command, so it follows only what the command follows.
            edges = list(self.edges_of(command.serial))
            self._inner_waits[command.serial] = {}
        elif command is not None:
            tells_of_an_end = call.trigger == Status.COMPLETE and command.done
            edges[:0] = (command.serial, CALLBACK if tells_of_an_end else EARLY_CALLBACK)
            if tells_of_an_end:
                self._note_learnt(command)
        if tells_of_an_end:
            if knowledge.shared and knowledge.shared[0] not in edges:
                edges += knowledge.shared
            knowledge.shared = (call.serial, CALLBACK_START)
        call.variables.run(knowledge.set_own, (call.serial, MADE_BY_CALLBACK))
        self._listener.call_began(call, edges)

    def call_finished(self, call: Call, error: BaseException | None) -> None:
        self._listener.call_done(call, error)

    # Waits and status queries

    def wait_started(self, wait: Wait) -> None:
        id = next_serial()
        edges: list[Any] = []
        self._wait_edges[id] = edges
        self._waits[wait] = id, self._begin_wait(id, wait, edges)

    def wait_finished(self, wait: Wait) -> None:
        if wait in self._waits:
            id, left_out = self._waits.pop(wait)
            self._end_wait(id, wait, self._wait_edges.pop(id), left_out)

    def waited_at_once(self, wait: Wait) -> None:
        id = next_serial()
        edges: list[Any] = []
        self._end_wait(id, wait, edges, self._begin_wait(id, wait, edges))

    def _begin_wait(self, id: int, wait: Wait, edges: list[Any]) -> Edge:
        """Fill in its `edges`, and return any that it has to leave out."""
        own = self._knowledge.own()
        left_out: Edge = ()
        if wait.queue is None:
            for command in wait.commands:
                _add_edge(edges, command.serial, HOST_WAIT)
        else:
            queue = self._queues.get(wait.queue.serial) or self._add_queue(wait.queue)
            edges += self._edges_of_finish(id, queue)
            # Later finishes of an out-of-order queue follow this one, in place of all its commands.
            # So it must not pass on what its waiter knows, unless the queue has that already.
            if queue.out_of_order and own == (queue.last_finish, HOST_WAIT):
                own = ()
            elif queue.since_finish and own != queue.own:
                own, left_out = (), own
        if own:
            _add_edge(edges, own[0], own[1])
        self._listener.wait_began(id, wait, edges)
        return left_out

    def _edges_of_finish(self, id: int, queue: ObservedQueue) -> list[Any]:
        if queue.out_of_order:
            return edges_from(filter(None, (*queue.since_finish, queue.last_finish)), HOST_WAIT)
        last = [queue.last_gate] if queue.last_gate else []
        self._note_follower(id, [*last, *queue.gates_behind])
        return edges_from(last, HOST_WAIT) + edges_from(queue.gates_behind, ASSUMED_HOST_WAIT)

    def _end_wait(self, id: int, wait: Wait, edges: list[Any], left_out: Edge) -> None:
        if not wait.satisfied:
            self._listener.wait_done(id, wait, self._unproven(edges))
            return
        if wait.queue is not None:
            self._queues[wait.queue.serial].note_finish(id, set(edges[::2]))
        for command in wait.commands:
            self._note_learnt(command)
        self._extend_chains(id, edges)
        self._listener.wait_done(id, wait, edges)
        if left_out:
            self._add_instant("return from finish", [id, HOST_WAIT, *left_out])

    def completion_seen(self, command: Command) -> None:
        """A status query is a wait that takes no time. The program may ignore what it returns."""
        # A cancelled command shows its failure before its work has stopped.
        if command.done and self._is_news(command):
            self._note_learnt(command)
            edges = [command.serial, ASSUMED_HOST_WAIT, *self._knowledge.own()]
            self._add_instant("status query", edges)

    def _is_news(self, command: Command) -> bool:
        """False only if a node for a query of `command` would change nothing, as is common."""
        if (call := current_call()) is not None:
            if call.kind is CallKind.FUNCTION:
                return True  # What follows the function's command does not follow the shared chain.
            if call.about is command and call.trigger == Status.COMPLETE:
                return False
        queue = command.queue and self._queues.get(command.queue.serial)
        if queue and queue.is_known(command.serial):
            return False
        return command.serial != self._last_learnt

    def _note_learnt(self, command: Command) -> None:
        state, self._last_learnt = command.queue, command.serial
        if state is not None and not state.out_of_order and command.failure is None:
            queue = self._queues[state.serial]
            queue.note_known_through(command.serial)

    def _add_instant(self, name: str, edges: list[Any]) -> None:
        id = next_serial()
        self._extend_chains(id, edges)
        self._listener.instant(id, name, edges)

    def _extend_chains(self, id: int, edges: list[Any]) -> None:
        """Make a satisfied wait the end of its waiter's own chain, and of the shared one."""
        knowledge = self._knowledge
        if knowledge.shared and knowledge.shared[0] not in edges:
            _add_edge(edges, knowledge.shared[0], knowledge.shared[1])
        call = current_call() if self._inner_waits else None
        if call is not None and call.kind is CallKind.FUNCTION and call.command is not None:
            waits = self._inner_waits.get(call.command.serial, {})
            for previous in knowledge.own()[:1]:
                waits.pop(previous, None)
            waits[id] = None
        if call is not None or self._needs_certainty:
            knowledge.set_own((id, HOST_WAIT))
        knowledge.shared = (id, ASSUMED_HOST_WAIT)


def _add_edge(edges: list[Any], source: int, link: Link) -> None:
    """Compiled, this is several times as quick as `+=`."""
    edges.append(source)
    edges.append(link)
