"""Turns what the interpreter saw into the error that the user reads."""

from aiocl._compiler import Built
from aiocl._devices.interpreter.launch import Fault
from aiocl._devices.memory import Place
from aiocl._devices.operations import Launch
from aiocl._devices.svm_space import SVMSpace
from aiocl._errors import KernelFault
from aiocl._scheduler.command import Command
from aiocl._scheduler.site import format_site


def kernel_fault(command: Command, fault: Fault, built: Built, svm: SVMSpace) -> KernelFault:
    place = format_site((fault.file, fault.line))
    text = built.source_line(fault.file, fault.line) or ""
    lines = [
        f"kernel '{command.name}' {fault.description}{_about_svm(command.operation, fault, svm)}",
        f"  {place}   {text}".rstrip(),
        f"  work-item {tuple(fault.global_id)}, enqueued at {format_site(command.site)}",
    ]
    error = KernelFault("\n".join(lines))
    error.kernel, error.file, error.line = command.name, fault.file, fault.line
    error.global_id, error.address = tuple(fault.global_id), fault.address
    return error


def _about_svm(launch: Launch, fault: Fault, svm: SVMSpace) -> str:
    given = [value.storage for value in launch.arguments if isinstance(value, Place)]
    given += launch.reachable
    storage = svm.find(fault.address)
    for candidate in filter(None, given):  # these can be too long freed for `svm` to know
        if 0 <= fault.address - candidate.allocation.address < candidate.allocation.size:
            storage = candidate
    if storage is None:
        return ""
    allocation = storage.allocation
    if allocation.freed_at is not None:
        return f": that is in {allocation}, already freed at {format_site(allocation.freed_at)}"
    if storage in given:
        return ""
    return (
        f": that is in {allocation}, which is neither an argument nor in the kernel's set of"
        " SVM pointers (see set_svm_pointers, or clSetKernelExecInfo)"
    )
