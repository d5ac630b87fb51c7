"""Puts into words the problems that one instruction of one work-item makes by itself."""

import dataclasses

from aiocl._core.bytecode import ACCESS_TYPES, Alert, FaultKind
from aiocl._core.shadow import Problem, Report
from aiocl._devices.interpreter import InterpretedLaunch
from aiocl._model import Finding, FindingKind, KernelFault
from aiocl._scheduler import Command
from aiocl._tools.checks.images import misuse_of_image
from aiocl._tools.checks.messages import about, by_item

FAULT_KINDS = {
    FaultKind.OUT_OF_BOUNDS: FindingKind.OUT_OF_BOUNDS,
    FaultKind.STRAY: FindingKind.OUT_OF_BOUNDS,
    FaultKind.ARRAY_INDEX: FindingKind.OUT_OF_BOUNDS,
    FaultKind.NULL: FindingKind.NULL_POINTER,
    FaultKind.READ_ONLY: FindingKind.READ_ONLY_WRITE,
    FaultKind.MISALIGNED: FindingKind.MISALIGNED,
    FaultKind.BARRIER: FindingKind.BARRIER_DIVERGENCE,
    FaultKind.SUB_GROUP: FindingKind.BARRIER_DIVERGENCE,
    FaultKind.UNREACHABLE: FindingKind.UNREACHABLE,
}
"""The faults that a launch can go on after."""
_OPERATIONS = {"add": "an addition", "sub": "a subtraction", "mul": "a multiplication"}


def describe_fault(command: Command, kind: FaultKind, fault: KernelFault) -> Finding:
    finding = about(FAULT_KINDS[kind], [str(fault)], [(fault.file, fault.line)], [command])
    return dataclasses.replace(finding, frames=fault.frames)


def describe_misuse(ran: InterpretedLaunch, report: Report, where: str) -> Finding:
    """`where` names the bytes, if the problem is with an access."""
    kind, deed, *advice = _words(ran, report, where)
    lines = [
        f"kernel '{ran.command.name}' {deed}",
        *ran.quote(report["instruction"]),
        *advice,
        by_item(report["item"], ran.command),
    ]
    return about(FindingKind(kind), lines, [ran.location(report["instruction"])], [ran.command])


def _words(ran: InterpretedLaunch, report: Report, where: str) -> tuple[str, ...]:
    access = f"{'writes' if report['write'] else 'reads'} {where}"
    match report["problem"]:
        case Problem.WRITE_ONLY:
            return FindingKind.WRITE_ONLY_READ, f"{access}, which is WRITE_ONLY"
        case Problem.MISALIGNED if report["other_value"]:
            return (
                FindingKind.MISALIGNED,
                f"{access}, as a type that needs a multiple of {report['value']}",
                f"the variable is aligned only to {report['other_value']}:"
                f" declare it with __attribute__((aligned({report['value']})))",
            )
        case Problem.MISALIGNED:
            return (
                FindingKind.MISALIGNED,
                f"{access}, as a type that needs a multiple of {report['value']}",
                "a GPU may fault or drop the low bits; vloadn and vstoren take such an address",
            )
        case Problem.DANGLING:
            return FindingKind.DANGLING_POINTER, f"{access}, whose function has returned"
        case Problem.PUNNED:
            read, written = ACCESS_TYPES[report["value"]], ACCESS_TYPES[report["other_value"]]
            return (
                FindingKind.TYPE_PUNNING,
                f"{access} as {read}, after it was written as {written}",
                "a compiler may take the two to be different memory: use as_type or a union",
            )
    if report["argument"] == Alert.IMAGE:
        return misuse_of_image(ran.command.operation, report)
    name, _ = ran.listing.code.subjects[report["instruction"]]
    if report["argument"] == Alert.OVERFLOW:
        return FindingKind.SIGNED_OVERFLOW, f"overflows a signed integer in {_OPERATIONS[name]}"
    variable = f"'{name}'" if name else "a temporary value"
    return FindingKind.DANGLING_POINTER, f"uses {variable}, whose function has returned"
