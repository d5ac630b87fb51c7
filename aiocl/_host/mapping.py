"""Mapped memory."""

from __future__ import annotations

from types import TracebackType
from typing import TYPE_CHECKING

from aiocl._core.signals import run_signal_handlers, uninterrupted
from aiocl._devices import address_of, bytes_at
from aiocl._host.elements import Array, layout_of
from aiocl._host.event import Event
from aiocl._host.images import ImagePart
from aiocl._host.memory import Buffer
from aiocl._host.svm import SVM, element_at
from aiocl._model import Error, MapFlags, MappedRange, np, span_of
from aiocl._scheduler import block_on

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from aiocl._host.queue import Queue


class MappedMemory:
    """A range that `event` maps. As a context manager, it waits, gives `array`, and unmaps."""

    def __init__(self, queue: Queue, memory: object, mapping: MappedRange, event: Event) -> None:
        self.event = event
        self._queue = queue
        self._memory = memory
        self._open_maps = queue._mappings_of(memory)
        self._mapping: MappedRange | None = mapping

    @property
    def array(self) -> Array:
        """A view of the range, from when `event` completes until it is unmapped."""
        mapping, command, memory = self._mapping, self.event._command, self._memory
        command.raise_failure()
        if mapping is None or not command.done:
            raise Error("the memory is not mapped" + (" yet" if mapping else " any more"))
        writable = mapping.flags != MapFlags.READ
        size = span_of(mapping.region, mapping.pitches)
        view = bytes_at(mapping.address, size, mapping.storage, writable)
        if isinstance(memory, ImagePart):
            (width, rows, slices), (row, plane) = mapping.region, mapping.pitches
            view = np.ndarray((slices, rows, width), np.uint8, view, strides=(plane, row, 1))
            return view.view(memory.image.dtype).reshape(memory.shape)
        if isinstance(memory, Buffer | SVM):
            dtype, shape = layout_of(memory.dtype, memory.shape, mapping.offset, mapping.size)
        else:
            skipped = mapping.address - address_of(memory) if isinstance(memory, np.ndarray) else 0
            dtype, shape = layout_of(element_at(memory), (0,), skipped, mapping.size)
        return view.view(dtype).reshape(shape)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.array, dtype) if copy else np.asarray(self.array, dtype)

    @uninterrupted
    async def __aenter__(self) -> Array:
        try:
            await self.event
            array = self.array
            run_signal_handlers()  # After a short block, Python would skip `__aexit__` for them.
        except BaseException:
            self._unmap()
            raise
        return array

    @uninterrupted
    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        unmapped = self._unmap()
        if error is None and unmapped is not None:
            await unmapped

    @uninterrupted
    def __enter__(self) -> Array:
        return block_on(self.__aenter__())

    @uninterrupted
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        block_on(self.__aexit__(kind, error, traceback))

    def _unmap(self) -> Event | None:
        if self._mapping is None:
            return None
        return self._queue.enqueue_unmap(self, wait_for=[self.event])
