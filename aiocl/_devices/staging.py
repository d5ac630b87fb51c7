"""Writes from host arrays that a device cannot read as they are."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeAlias

from aiocl._core.pool import Job
from aiocl._devices.backend import Backend
from aiocl._model import Staging, np
from aiocl._scheduler import Command, Executor, Started

PIECE_BYTES = 1 << 20

_Array: TypeAlias = "np.ndarray[Any, Any]"


class InTurn(Executor):
    """Gives a command to the backend only once all that it waits for has ended.

    A driver is otherwise given commands ahead of time, which is too early to pack their data.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def start(self, command: Command) -> Job | Started:
        return self._backend.start(command)

    def stop(self, command: Command) -> None:
        self._backend.stop(command)


def pack(staging: Staging, command: Command) -> None:
    """Fill `staging.packed`. It gives up as soon as the command is cancelled."""
    for target, source in _pieces(staging.packed, staging.array):
        if command.failure is not None:
            return
        np.copyto(target, source)


def _pieces(target: _Array, source: _Array) -> Iterator[tuple[_Array, _Array]]:
    if target.nbytes <= PIECE_BYTES or target.size == 1:
        yield target, source
        return
    axis = target.shape.index(max(target.shape))
    for halves in zip(*(np.array_split(side, 2, axis) for side in (target, source)), strict=True):
        yield from _pieces(*halves)
