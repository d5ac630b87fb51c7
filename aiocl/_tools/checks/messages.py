"""The findings about commands, in words."""

import dataclasses
from collections.abc import Iterable, Sequence

from aiocl._model import (
    CommandType,
    Finding,
    FindingKind,
    KernelFrame,
    Site,
    describe_frames,
    finding_at,
    format_site,
    printable,
)
from aiocl._scheduler import Call, Command, Wait
from aiocl._tools.checks import ranges
from aiocl._tools.checks.memories import Memory, Use

_MAPS = {CommandType.MAP_BUFFER, CommandType.MAP_IMAGE, CommandType.SVM_MAP}
_UNMAPS = {CommandType.UNMAP_MEM_OBJECT, CommandType.SVM_UNMAP}


def about(
    kind: FindingKind, lines: Iterable[str], sites: Iterable[Site], commands: Iterable[Command]
) -> Finding:
    """The finding has the stacks and the tests of the sites, and of the commands' enqueues."""
    commands = list(commands)
    return finding_at(
        kind,
        lines,
        sites,
        (command.name for command in commands if command.type is CommandType.NDRANGE_KERNEL),
        related=(command.site for command in commands),
        record_ids=(command.serial for command in commands),
        scopes=filter(None, (command.scope.name for command in commands)),
    )


def with_values(finding: Finding, frames: tuple[KernelFrame, ...], item: Sequence[int]) -> Finding:
    """`item` is the work-item that the message is about."""
    message = "\n  ".join([finding.message, *describe_frames(frames, item)])
    return dataclasses.replace(finding, message=message, frames=frames)


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def by_item(item: Iterable[int], command: Command) -> str:
    return f"work-item {tuple(item)}, enqueued at {command.place}"


def _title(command: Command) -> str:
    return printable(command.label or command.name)


def _named(command: Command) -> str:
    if command.label and command.type is CommandType.NDRANGE_KERNEL:
        return f"`{_title(command)}` (kernel {command.name}, {format_site(command.site)})"
    return str(command)


def _verb(command: Command, writes: bool) -> str:
    if command.type in _MAPS or command.type in _UNMAPS:
        return "maps" if command.type in _MAPS else "unmaps"
    return "writes" if writes else "reads"


def _wait_for(first: Command, second: Command) -> str:
    return (
        f"add the event of `{_title(first)}` to wait_for (the event wait list)"
        f" of `{_title(second)}` at {format_site(second.site)}"
    )


def hazard(
    one: tuple[Command, bool],
    other: tuple[Command, bool],
    memory: Memory,
    shared: tuple[int, int, int],
    exact: bool,
    is_assumed: bool,
) -> Finding:
    """Describe a hazard between two commands, each given as (command, whether it writes).

    `is_assumed` says that an assumed edge orders them.
    """
    (first, first_writes), (second, second_writes) = sorted((one, other), key=lambda c: c[0].serial)
    queues = "in one out-of-order queue" if first.queue is second.queue else "in different queues"
    lines = [
        f"{_named(second)} {_verb(second, second_writes)} memory that {_named(first)}"
        f" {_verb(first, first_writes)}, and nothing orders them",
        memory.describe(*shared),
        f"they are {queues}: {_wait_for(first, second)}",
    ]
    if is_assumed:
        lines.append(
            "a status query, a callback or another thread's wait came between them,"
            " but OpenCL does not promise that those order anything"
        )
    if not exact and CommandType.NDRANGE_KERNEL in (first.type, second.type):
        lines.append("on this device, a kernel is taken to write all of each argument not const")
    return about(FindingKind.HAZARD, lines, (first.site, second.site), (first, second))


def sub_buffer_hazard(
    one: tuple[Command, bool], other: tuple[Command, bool], memory: Memory
) -> Finding:
    (first, first_writes), (second, second_writes) = sorted((one, other), key=lambda c: c[0].serial)
    lines = [
        f"{_named(second)} {_verb(second, second_writes)} and {_named(first)}"
        f" {_verb(first, first_writes)} {memory.name} through a sub-buffer and through"
        " its parent or an overlapping sub-buffer, and nothing orders them",
        "their bytes differ, but a device may move a buffer as a whole",
        _wait_for(first, second),
    ]
    return about(FindingKind.HAZARD, lines, (first.site, second.site), (first, second))


def used_while_mapped(command: Command, use: Use, mapper: Command) -> Finding:
    lines = [
        f"{_named(command)} {_verb(command, use.writes)} {use.memory.name} while it is mapped",
        f"unmap it first, and order the command after the unmap; {mapper} mapped it",
    ]
    return about(FindingKind.MAPPED_BUFFER, lines, (command.site, mapper.site), (command, mapper))


def wrote_to_read_map(mapper: Command, unmapper: Command, memory: Memory) -> Finding:
    lines = [
        f"the host wrote to {memory.name}, which {mapper} mapped only for reading",
        f"a device need not see that write; it was noticed at {unmapper}",
    ]
    return about(
        FindingKind.READ_ONLY_WRITE, lines, (mapper.site, unmapper.site), (mapper, unmapper)
    )


def freed_too_soon(command: Command, memory: Memory, freed_at: Site) -> Finding:
    lines = [
        f"{memory.name} is freed at {format_site(freed_at)}, but {_named(command)} needs it",
        "wait for the command before the free, or enqueue the free with its event in wait_for",
    ]
    return about(FindingKind.SVM_FREED, lines, (command.site, freed_at), (command,))


def copied_unwritten(command: Command, memory: Memory, read: ranges.Ranges) -> Finding:
    where = memory.describe(*ranges.bounds(read), ranges.size(read))
    line = f"{command} reads {where}, which nothing has written"
    return about(FindingKind.UNINITIALIZED_READ, [line], [command.site], [command])


def blocked_in_callback(wait: Wait, site: Site, call: Call) -> Finding:
    awaited = "a queue to finish" if wait.queue else ", ".join(map(str, wait.commands[:3]))
    lines = [
        f"the {call.kind} added at {format_site(call.site)} blocks at {format_site(site)},"
        f" waiting for {awaited}",
        "that can deadlock a driver: continue in another callback or, in Python, await instead",
    ]
    commands = [call.command] if call.command else []
    return about(FindingKind.BLOCKING_CALLBACK, lines, (site, call.site), commands)
