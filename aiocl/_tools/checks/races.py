"""Puts into words what a watch says of two accesses: a race, a spin lock, or aliased arguments."""

from aiocl._core.bytecode import Note
from aiocl._core.shadow import Problem, Report
from aiocl._devices.interpreter import InterpretedLaunch
from aiocl._model import DeclaredParameter, Finding, FindingKind, IRAddressSpace, format_site
from aiocl._tools.checks.messages import about, by_item, indented
from aiocl._tools.checks.places import image_of, is_local

PAIR_PROBLEMS = frozenset({Problem.RACE, Problem.UNFENCED, Problem.SPIN_LOCK, Problem.ALIASED})


def describe_pair(ran: InterpretedLaunch, report: Report, where: str) -> Finding:
    """`where` names the bytes."""
    command = ran.command
    if report["problem"] == Problem.ALIASED:
        return _aliased(ran, report, where)
    site, other_site = ran.location(report["instruction"]), ran.location(report["earlier"])
    own = _deed(report["item"], report["write"], report["by_copy"])
    other = _deed(report["other_item"], report["other_write"], report["other_by_copy"])
    if report["problem"] == Problem.RACE:
        kind, remedy = FindingKind.DATA_RACE, _remedy(report, ran)
        copies = report["by_copy"] + report["other_by_copy"]
        who = ("two work-items", "a work-item and an async copy", "two async copies")[copies]
        heading = f"{who} of kernel '{command.name}' race on {where}"
    elif report["problem"] == Problem.UNFENCED:
        kind = FindingKind.DATA_RACE
        heading = f"kernel '{command.name}' reads {where}, and may not see its earlier write"
        is_own = report["item"] == report["other_item"]
        remedy = "atomic_work_item_fence" if is_own else "barrier"
        remedy = f"no {remedy} with CLK_IMAGE_MEM_FENCE lies between them"
    else:
        kind, other = FindingKind.SPIN_LOCK, f"work-item {tuple(report['other_item'])} spins"
        heading = f"a work-item of kernel '{command.name}' waits for its own group to write {where}"
        remedy = (
            "that hangs a device that runs the two in lockstep: use a barrier, or take and"
            " release the lock within one turn of the loop"
        )
    lines = [
        heading,
        *(other, *indented(ran.quote(report["earlier"]))),
        *(own, *indented(ran.quote(report["instruction"]))),
        f"{remedy}; enqueued at {command.place}",
    ]
    if report["barrier"] >= 0 and len(barrier := ran.quote(report["barrier"])) > 1:
        lines += indented(barrier)  # In a helper, its own line does not tell which call it is.
    return about(kind, lines, (other_site, site), [command])


def _deed(item: list[int], writes: bool, by_copy: bool) -> str:
    who = "the copy in the group of work-item" if by_copy else "work-item"
    return f"{who} {tuple(item)} {'writes' if writes else 'reads'}"


def _remedy(report: Report, ran: InterpretedLaunch) -> str:
    flag = "CLK_LOCAL_MEM_FENCE" if is_local(report, ran) else "CLK_GLOBAL_MEM_FENCE"
    flag = "CLK_IMAGE_MEM_FENCE" if image_of(report, ran) else flag
    if report["narrow"] and not report["other_group"]:
        return "they are in different sub-groups, so both atomics need memory_scope_work_group"
    if report["narrow"]:
        return "they are in different work-groups, so both atomics need memory_scope_device"
    if report["other_group"]:
        text = "they are in different work-groups, which no barrier orders"
    elif report["other_pending"]:
        return "no wait_group_events for the first copy lies between them"
    elif report["barrier"] < 0:
        text = f"no barrier({flag}) lies between them"
    else:
        place = format_site(ran.location(report["barrier"]))
        if report["note"] == Note.WAIT:
            text = f"the wait_group_events at {place} orders only its copies: add barrier({flag})"
        elif report["note"] == Note.COLLECTIVE:
            text = f"the work-group function at {place} orders no memory: add barrier({flag})"
        elif report["note"] != Note.SUB_GROUP_BARRIER:
            text = f"the barrier between them lacks {flag}, at {place}"
        elif report["other_sub_group"]:
            text = (
                f"they are in different sub-groups, and the barrier at {place} orders each"
                f" sub-group alone: use barrier({flag})"
            )
        else:
            text = f"the sub_group_barrier at {place} lacks {flag}"
    if report["atomic"] < 0:
        return text
    if report["has_acquired"]:
        lack = "a release after the first access: an order or a fence before an atomic write"
    else:
        lack = "an acquire: an order of its own or a fence after it"
    reach = ", with memory_scope_device" if report["other_group"] else ""
    reach += ", with a scope beyond the sub-group" if report["other_sub_group"] else ""
    place = format_site(ran.location(report["atomic"]))
    return f"{text}\n  to order them, the atomic at {place} needs {lack}{reach}"


def _aliased(ran: InterpretedLaunch, report: Report, where: str) -> Finding:
    command = ran.command
    own, other = (
        ran.listing.code.regions[region].name
        for region in (report["region"], report["other_region"])
    )
    promises = [
        f"'{parameter.name}' is {promise}"
        for parameter in command.operation.signature.parameters
        if parameter.name in (own, other) and (promise := promise_of(parameter))
    ]
    lines = [
        f"kernel '{command.name}' {'writes' if report['write'] else 'reads'} {where}, and also"
        f" {'writes' if report['other_write'] else 'reads'} it through '{other}'",
        *ran.quote(report["instruction"]),
        f"{' and '.join(promises)}, so a device may read a stale value: pass separate memory",
        by_item(report["item"], command),
    ]
    return about(FindingKind.ALIASING, lines, [ran.location(report["instruction"])], [command])


def promise_of(parameter: DeclaredParameter) -> str:
    """The word, if any, by which a parameter promises to share no written bytes with another."""
    if parameter.address_space is IRAddressSpace.CONSTANT:
        return "constant"
    if parameter.access == "read_only":
        return parameter.access
    return "restrict" if "restrict" in parameter.qualifiers else ""
