"""Scopes, each of which answers for a part of a context's work and memory."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from aiocl._host.block import Block
from aiocl._host.maker import Maker
from aiocl._host.mapping import MappedMemory
from aiocl._host.memory import MemoryObject
from aiocl._host.queue import Queue
from aiocl._host.svm import mark_freed
from aiocl._model import MappedRange, Storage, WeakTable, printable
from aiocl._scheduler import Closing, Command, QueueState, ScopeState

if TYPE_CHECKING:
    from aiocl._host.context import Context


class Scope(Maker):
    """Makes whatever a context makes. Its block waits for that work, or stops it."""

    def __init__(self, outer: Maker, label: str | None) -> None:
        context, scheduler = outer.context, outer._scheduler
        self._context = context
        self._outer = outer
        self.label = label
        # The program may drop memory before the block ends, so that is held only weakly.
        self._memories: WeakTable[MemoryObject, None] = WeakTable()
        self._svm_storages: WeakTable[Storage, None] = WeakTable()
        self._backend_queues: WeakTable[object, None] = WeakTable()
        self._maps: dict[MappedMemory, MappedRange] = {}
        self._observed_queues: list[QueueState[Command]] = []
        site = scheduler.locate()

        def open_inside() -> None:
            scheduler.check_open(outer._state)
            state = ScopeState(outer._state, label, site)
            names = outer._source_names.for_scope()
            Maker.__init__(self, scheduler, state, context.devices, names)
            outer._inner[self] = None

        scheduler.locked(open_inside)

    def __repr__(self) -> str:
        return f"<aiocl.Scope {printable(self._state.name or '')}>"

    @property
    def context(self) -> Context:
        return self._context

    def _heir(self) -> Maker:
        maker: Maker = self
        while isinstance(maker, Scope) and maker._state.is_closed:
            maker = maker._outer
        return maker

    # What it keeps track of

    def _made_queue(self, queue: QueueState[Command]) -> None:
        if queue.handle is not None:
            self._backend_queues[queue.handle] = None
        if self._scheduler.observers.hear_waits:
            self._observed_queues.append(queue)

    def _made_memory(self, memory: MemoryObject) -> None:
        self._memories[memory] = None

    def _made_svm(self, storage: Storage) -> None:
        self._svm_storages[storage] = None

    def _made_map(self, mapped: MappedMemory, mapping: MappedRange) -> None:
        self._maps[mapped] = mapping

    def _unmapping(self, mapped: MappedMemory) -> Callable[[Command], None]:
        def forget_if_done(unmap: Command) -> None:
            if unmap.failure is None:
                self._maps.pop(mapped, None)

        return forget_if_done

    # The end

    def _unmap_leftovers(self) -> None:
        """Memory of an outer scope must not stay mapped, just because its unmap was cancelled."""
        self._note_queues_finished()
        maps, self._maps = self._maps, {}
        for mapped, mapping in maps.items():
            mapped._mapping = None
            # Under some semantics, a queue that has had a failure takes no more commands.
            queue = Queue(self, mapped._queue.device, False, False, None)
            queue._unmap(mapped._open_maps, mapping, None, None)

    def _let_go(self) -> None:
        scheduler = self._scheduler
        self._note_queues_finished()
        for memory in self._memories.living():
            if memory._start is not None:
                memory._release(self._state.site)
        for storage in self._svm_storages.living():
            scheduler.locked(mark_freed, self.context, storage, self._state.site)
        scheduler.collect()  # This makes the destructor callbacks of the buffers due.
        scheduler.locked(self._queue_own_destructors)

    def _note_queues_finished(self) -> None:
        """To the checks and the trace, the end of the block is a `finish` of each of its queues."""
        queues, self._observed_queues = self._observed_queues, []
        for queue in queues:
            self._scheduler.note_wait((), queue, self._state.site)


class _ScopeClosing(Closing):
    def __init__(self, scope: Scope) -> None:
        super().__init__(scope._scheduler, scope._state)
        self._own = scope

    def waiting(self) -> AbstractContextManager[None]:
        return self._own.context._slow_closes.watching(self.scope)

    def last_steps(self) -> list[Callable[[], None]]:
        if self.scheduler.closed or self.scope.is_closed:  # An outer block has taken them.
            return []
        scopes = [*self._own._scopes_inside(), self._own]
        return [one._unmap_leftovers for one in scopes] + [one._let_go for one in scopes]

    def release(self) -> None:
        scope = self._own
        scope._block = None
        scope._outer._inner.pop(scope, None)
        # A second Ctrl-C may have left commands with a driver. The context then closes the queues.
        for handle in () if self.scope.work else scope._backend_queues.living():
            scope.context._backend.close_queue(handle)


class ScopeBlock(Block[Scope]):
    """What `scope` returns: use it once, in `async with` or, with no loop, in `with`."""

    def __init__(self, outer: Maker, label: str | None) -> None:
        super().__init__("scope")
        self._outer = outer
        self._label = label

    def _open(self) -> Scope:
        return Scope(self._outer, self._label)

    def _closing(self, opened: Scope) -> Closing:
        return _ScopeClosing(opened)
