"""Finds launches whose arguments are not what the program meant to set."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from aiocl._model import (
    Argument,
    Error,
    Finding,
    FindingKind,
    Launch,
    Place,
    Reference,
    Site,
    WeakTable,
    format_site,
)
from aiocl._scheduler import Command, waiter_type
from aiocl._tools.checks.messages import about


class _Setting(NamedTuple):
    actor: object
    value: object
    site: Site


@dataclass(slots=True)
class _Arguments:
    # These have not been in any launch since they were set.
    unused: dict[int, _Setting] = field(default_factory=dict)
    # For each thread or task: its settings that another replaced first, each with that other's.
    replaced: WeakTable[object, dict[int, tuple[_Setting, _Setting]]] = field(
        default_factory=WeakTable
    )
    launchers: WeakTable[object, None] = field(default_factory=WeakTable)


class KernelArguments:
    def __init__(self) -> None:
        self._kernels: WeakTable[object, _Arguments] = WeakTable()

    def set(self, kernel: object, index: int, argument: Argument, site: Site) -> None:
        arguments = self._kernels.setdefault(kernel, _Arguments())
        setting = _Setting(_actor(), _value_of(argument), site)
        arguments.replaced.get(setting.actor, {}).pop(index, None)
        earlier = arguments.unused.get(index)
        if earlier is not None and earlier.actor is not setting.actor:
            lost = earlier._replace(actor=None)
            arguments.replaced.setdefault(earlier.actor, {})[index] = lost, setting
        arguments.unused[index] = setting

    def used(self, kernel: object, command: Command, launch: Launch) -> Iterator[Finding]:
        for index, argument in enumerate(launch.arguments):
            owner = argument.owner if isinstance(argument, Place) else None
            if isinstance(owner, Reference) and owner.released_at is not None:
                yield _released(command, launch, index, owner.released_at)
        if kernel not in self._kernels:
            return
        arguments = self._kernels[kernel]
        arguments.unused.clear()
        arguments.launchers[actor := _actor()] = None
        replaced = arguments.replaced.get(actor, {})
        while replaced:
            index, (lost, other) = replaced.popitem()
            # One that has ended with no launch of its own was setting the kernel up for this one.
            is_rival = other.actor in arguments.launchers or not _has_ended(other.actor)
            if is_rival and lost.value != _value_of(launch.arguments[index]):
                yield _replaced(command, launch, index, lost.site, other.site)


def _actor() -> object:
    with contextlib.suppress(Error):  # There is no event loop here.
        return waiter_type().actor() or threading.current_thread()
    return threading.current_thread()


def _has_ended(actor: Any) -> bool:
    if isinstance(actor, threading.Thread):
        # Python takes a thread that it did not start to be alive for ever.
        is_foreign = actor.name.startswith("Dummy-")
        return not (
            os.path.exists(f"/proc/self/task/{actor.native_id}") if is_foreign else actor.is_alive()
        )
    coroutine = actor.get_coro() if hasattr(actor, "get_coro") else actor.coro  # asyncio, or trio
    return getattr(coroutine, "cr_frame", None) is None


def _value_of(argument: Argument) -> object:
    """It is equal for equal arguments, and keeps no memory alive."""
    if isinstance(argument, Place):
        return argument.storage and argument.storage.allocation, argument.offset
    return argument


def _parameter(launch: Launch, index: int) -> str:
    return f"argument {index} ('{launch.signature.parameters[index].name}')"


def _released(command: Command, launch: Launch, index: int, site: Site) -> Finding:
    place = launch.arguments[index]
    assert isinstance(place, Place)
    assert place.storage is not None
    lines = [
        f"{_parameter(launch, index)} of {command} is {place.storage.allocation},"
        f" which was released at {format_site(site)}",
        "a kernel does not keep its arguments alive: release the buffer only after the enqueue",
    ]
    return about(FindingKind.RELEASED_HANDLE, lines, [command.site, site], [command])


def _replaced(command: Command, launch: Launch, index: int, own: Site, other: Site) -> Finding:
    lines = [
        f"{command} did not get the {_parameter(launch, index)} that its thread or task set at"
        f" {format_site(own)}: another replaced it at {format_site(other)}",
        "give each a clone of the kernel, or hold a lock from the first argument to the enqueue",
    ]
    return about(FindingKind.SHARED_KERNEL, lines, [command.site, own, other], [command])
