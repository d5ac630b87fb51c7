"""Puts into words the misuse of a function that a work-group or a sub-group calls together."""

from aiocl._core.bytecode import Note
from aiocl._core.shadow import Problem, Report
from aiocl._devices.interpreter import InterpretedLaunch
from aiocl._model import Finding, FindingKind
from aiocl._tools.checks.messages import about

CALL_PROBLEMS = frozenset(
    {Problem.ARGUMENTS_DIFFER, Problem.CALLERS_DIFFER, Problem.NEVER_WAITED}
    | {Problem.NO_SUCH_EVENT, Problem.ZERO_STRIDE, Problem.NO_SUCH_ITEM, Problem.BAD_CLUSTER}
)

_COPY = "an async copy", ("destinations", "sources", "counts", "strides", "events")
# The function that each note describes, and what its arguments are.
_CALLS: dict[int, tuple[str, tuple[str, ...]]] = {
    Note.BARRIER: ("a barrier", ("flags", "scopes")),
    Note.LEGACY_BARRIER: ("a barrier", ("flags",)),
    Note.LEGACY_FENCE: ("a memory fence", ("flags",)),
    Note.BROADCAST: ("work_group_broadcast", ("local ids",) * 3),
    Note.COPY_IN: _COPY,
    Note.COPY_OUT: _COPY,
    Note.WAIT: ("wait_group_events", ("counts",)),
    Note.EVENT: ("wait_group_events", ("events",)),
    Note.CLUSTER: ("a clustered function", ()),
    Note.SUB_GROUP_BARRIER: ("sub_group_barrier", ("flags", "scopes")),
    Note.SUB_GROUP_BROADCAST: ("sub_group_broadcast", ("ids",)),
    Note.NON_UNIFORM_BROADCAST: ("sub_group_non_uniform_broadcast", ("ids",)),
    Note.INVERSE_BALLOT: ("sub_group_inverse_ballot", ("ballots",) * 4),
    Note.ROTATE: ("a rotation", ("distances",)),
}
_FLAGS = {1: "CLK_LOCAL_MEM_FENCE", 2: "CLK_GLOBAL_MEM_FENCE", 4: "CLK_IMAGE_MEM_FENCE"}


def describe_call(ran: InterpretedLaunch, report: Report) -> Finding:
    command, (deed, detail) = ran.command, _words(report)
    lines = [
        f"kernel '{command.name}' {deed}",
        *ran.quote(report["instruction"]),
        f"work-item {tuple(report['item'])}{detail}, enqueued at {command.place}",
    ]
    is_about_copies = report["note"] in (Note.COPY_IN, Note.COPY_OUT, Note.WAIT, Note.EVENT)
    kind = FindingKind.ASYNC_COPY if is_about_copies else FindingKind.GROUP_ARGUMENTS
    return about(kind, lines, [ran.location(report["instruction"])], [command])


def _words(report: Report) -> tuple[str, str]:
    """What the kernel does, and what to add about the work-item."""
    (function, arguments), value, other = (
        _CALLS[report["note"]],
        report["value"],
        report["other_value"],
    )
    in_sub_group = report["note"] >= Note.SUB_GROUP_BARRIER
    match report["problem"]:
        case Problem.ARGUMENTS_DIFFER:
            what = arguments[report["argument"]]
            group = "sub-group" if in_sub_group else "work-group"
            deed = f"gives {function} different {what} within one {group}"
            return deed, _difference(what, value, other, report["other_item"])
        case Problem.CALLERS_DIFFER:
            deed = f"calls {function} with only {value} of a group's {other} work-items"
            return deed, " calls it" if 2 * value < other else " does not call it"
        case Problem.NEVER_WAITED:
            return f"ends with no wait_group_events for {function}", ""
        case Problem.NO_SUCH_EVENT if 0 < value <= other:
            return f"gives {function} an event that an earlier wait has released", ""
        case Problem.NO_SUCH_EVENT:
            return f"gives {function} an event that no async copy has returned", ""
        case Problem.ZERO_STRIDE:
            return f"gives {function} a stride of 0", ""
        case Problem.BAD_CLUSTER if not report["argument"]:
            return f"gives {function} a cluster size that is not a constant", ""
        case Problem.BAD_CLUSTER if value > other:
            return f"gives {function} the cluster size {value}, in sub-groups of {other}", ""
        case Problem.BAD_CLUSTER:
            return f"gives {function} the cluster size {value}, which is not a power of two", ""
        case _ if in_sub_group:
            return f"gives {function} the id {value}, in a sub-group of {other}", ""
        case _:
            axis = f" in dimension {report['argument']}" if report["argument"] else ""
            return f"gives {function} the local id {value}{axis}, in a group of {other}", ""


def _difference(what: str, value: int, other: int, other_item: list[int]) -> str:
    other_gives = f"work-item {tuple(other_item)}"
    if what in ("destinations", "sources"):
        side = "after" if value > other else "before"
        return f" points {abs(value - other)} bytes {side} {other_gives}"
    if what in ("events", "scopes", "ballots"):
        return f" differs from {other_gives}"
    if what == "distances":
        value, other = (word - (word >> 63 << 64) for word in (value, other))
    spell = _spell_flags if what == "flags" else str
    return f" gives {spell(value)} and {other_gives} gives {spell(other)}"


def _spell_flags(flags: int) -> str:
    return " | ".join(name for bit, name in _FLAGS.items() if flags & bit) or str(flags)
