"""The findings about the host's own memory, in words."""

from aiocl._model import Allocation, AllocationKind, Finding, FindingKind, Site, format_site
from aiocl._scheduler import Command
from aiocl._tools.checks.messages import about
from aiocl._tools.checks.ranges import PAGE
from aiocl._tools.checks.trips import Trip

_WAIT = "wait for its event first, or make it blocking"
_GARBAGE = "until such a wait, the checks keep garbage in the target, as a device may"
_FETCH = "a device may work on a copy, so map or read the buffer before the host uses the array"
_SYNC = "map the buffer to change the array, or write the array to the buffer afterwards"


def _access(trip: Trip, offset: int) -> str:
    verb = "uses" if trip.writes is None else "writes" if trip.writes else "reads"
    return f"the host {verb} byte {offset}"


def _about_transfer(command: Command, *lines: str) -> Finding:
    return about(FindingKind.PENDING_TRANSFER, lines, [command.site], [command])


def early_use(command: Command, offset: int, trip: Trip) -> Finding:
    line = (
        f"{_access(trip, offset)} of the target of {command} at {format_site(trip.site)},"
        " before it has learnt of that command's end"
    )
    return about(FindingKind.PENDING_TRANSFER, [line, _WAIT], [trip.site, command.site], [command])


def source_changed(command: Command, offset: int, may_be_freed: bool) -> Finding:
    deed = "changed or freed" if may_be_freed else "changed"
    return _about_transfer(
        command,
        f"the host {deed} the source of {command} before it had learnt of that command's end",
        f"the first difference is in byte {offset}; {_WAIT}",
    )


def source_freed(command: Command) -> Finding:
    line = f"the host freed the source of {command} before it had learnt of that command's end"
    return _about_transfer(command, line, _WAIT)


def target_changed(command: Command) -> Finding:
    return _about_transfer(
        command,
        f"the host changed or freed the target of {command} before it had learnt of that"
        " command's end",
        _WAIT,
    )


def never_waited(command: Command) -> Finding:
    return _about_transfer(command, f"nothing ever waited for {command}", f"{_WAIT}; {_GARBAGE}")


def crashed_before_waiting(command: Command) -> Finding:
    return _about_transfer(command, f"the program died before it waited for {command}", _GARBAGE)


def unmapped(
    allocation: Allocation, offset: int, trip: Trip, early: Command | None, unmap: Command | None
) -> Finding:
    """`early` is a map of those bytes whose end the host has not learnt of."""
    line = f"{_access(trip, offset)} of {allocation} at {format_site(trip.site)}"
    kind, advice = FindingKind.UNMAPPED_ACCESS, "map it again to use it"
    if allocation.freed_at is not None:
        kind, sites, commands = FindingKind.SVM_FREED, [allocation.freed_at], []
        lines = [f"{line}, after it was freed at {format_site(allocation.freed_at)}"]
    elif early is not None:
        sites, commands = [early.site], [early]
        lines = [f"{line}, before it has learnt of the end of {early}", _WAIT]
    elif allocation.kind is AllocationKind.SVM:
        sites, commands = [allocation.site], []
        advice = "map coarse-grained SVM for the host to use it, or allocate it fine-grained"
        lines = [f"{line}, which is not mapped", advice]
    else:
        commands = [unmap] if unmap else []
        sites = [unmap.site if unmap else allocation.site]
        lines = [f"{line}, through a pointer that is not mapped any more"]
        lines += [f"{unmap} unmapped it; {advice}"] if unmap else []
    return about(kind, lines, [trip.site, *sites], commands)


def wrote_beside_map(allocation: Allocation, map: Command, unmap: Command) -> Finding:
    lines = [
        f"the host wrote to bytes of {allocation} that were not mapped, beside those of {map}",
        f"that was before {unmap}; a map's size is in bytes, and its pointer ends at its unmap",
    ]
    return about(FindingKind.UNMAPPED_ACCESS, lines, [map.site, unmap.site], [map, unmap])


def _about_array(allocation: Allocation, command: Command | None, *lines: str) -> Finding:
    commands = [command] if command else []
    sites = [*(one.site for one in commands), allocation.site]
    return about(FindingKind.UNMAPPED_ACCESS, lines, sites, commands)


def array_changed(
    allocation: Allocation, offset: int, command: Command, may_be_freed: bool
) -> Finding:
    deed = "changed or freed" if may_be_freed else "changed"
    return _about_array(
        allocation,
        command,
        f"the host {deed} the array behind {allocation} without a map, and {command} needs it",
        f"the first difference is in byte {offset}; a device may work on a copy, so {_SYNC}",
    )


def array_freed(allocation: Allocation, command: Command | None) -> Finding:
    return _about_array(
        allocation,
        command,
        f"the array behind {allocation} is freed"
        + (f", but {command} uses the buffer" * bool(command)),
        "keep the array until the buffer is released and its commands have ended",
    )


def stale_read(allocation: Allocation, command: Command, address: int) -> Finding:
    first = address - allocation.lent_at
    return _about_array(
        allocation,
        command,
        f"the host read the array behind {allocation} without a map after {command} wrote there",
        f"it read in bytes {first} to {first + PAGE - 1}; {_FETCH}",
    )


def results_unused(allocation: Allocation, command: Command) -> Finding:
    return _about_array(
        allocation,
        command,
        f"{command} wrote its results to {allocation}, and nothing ever mapped or read them",
        f"if the host read the array behind that buffer, it got stale data; {_FETCH}",
    )


def two_buffers(
    allocation: Allocation, command: Command, rival: Allocation, writer: Command
) -> Finding:
    lines = [
        f"{command} reads {allocation}, after {writer} wrote the same host memory through {rival}",
        "a device may keep a copy for each buffer: use one buffer, or sub-buffers of it",
    ]
    sites = [command.site, writer.site, allocation.site, rival.site]
    return about(FindingKind.OVERLAPPING_BUFFERS, lines, sites, [command, writer])


def too_large(subject: Allocation | Command, site: Site, limit: int) -> Finding:
    line = f"the host's memory of {subject} is not checked, as it has more than {limit >> 20} MiB"
    return about(FindingKind.INCOMPLETE, [line], [site], [])


def no_view(allocation: Allocation, error: OSError) -> Finding:
    line = f"the host's accesses to {allocation} are not checked: {error}"
    return about(FindingKind.INCOMPLETE, [line], [allocation.site], [])
