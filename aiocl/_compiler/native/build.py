"""Decides what to compile for a kernel, and has Clang compile it."""

import resource
import threading
from collections.abc import Callable
from math import prod
from pathlib import Path

from aiocl._compiler.clang import Supervisor, executable
from aiocl._compiler.errors import BuildFailure
from aiocl._compiler.native.lockstep import may_be_local, needs_lockstep, reordered_atomics
from aiocl._compiler.native.phases import Phase, cut_into_phases
from aiocl._compiler.native.registers import Slab
from aiocl._compiler.native.request import NativeCode, NativeRequest
from aiocl._compiler.native.source import write_source
from aiocl._compiler.native.spacings import guess_spacings
from aiocl._compiler.native.steps import Kernel
from aiocl._compiler.native.widths import best_width
from aiocl._model import Limits

# Clang's time grows faster than the kernel. So a long compile gives way to the program, and may
# then need much longer by the clock than on the processor.
_SECONDS_AT_FULL_PRIORITY, _PROCESSOR_SECONDS, _LIMITS = 2, 60, Limits(seconds=900)
_MOST_STEPS, _DEEPEST_LOOPS = 20_000, 12  # frame.h has room for that many loops.
_CLANG = (
    *("clang", "-x", "c", "-c", "-O2", "-march=native", "-fPIE", "-ffreestanding"),
    *("-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing", "-fwrapv", "-fwrapv-pointer"),
    *("-fno-stack-protector", "-fno-asynchronous-unwind-tables", "-fomit-frame-pointer"),
    # The code may run on one of the program's own threads, whose stack may be small.
    *("-Wno-everything", "-Wframe-larger-than=32768", "-Werror=frame-larger-than"),
    *("-fno-unroll-loops", "-fno-jump-tables"),
)
# The result is a plain image of the memory, which runs at any address and starts with its entry.
_LAYOUT = b"""SECTIONS {
    .text : { KEEP(*(.entry)) *(.text*) *(.rodata*) }
    .rela.dyn : { *(.rela*) }
    /DISCARD/ : { *(.comment) *(.note*) *(.eh_frame) }
}
ASSERT(SIZEOF(.rela.dyn) == 0, "the code holds an address")
"""
_LINKER = ("ld.lld", "-static", "--oformat=binary", "--entry=enter", "-o", "-")


def compile_native(
    request: NativeRequest, cancel: threading.Event | None = None, zig: Path | None = None
) -> NativeCode | None:
    """None if the kernel must stay on the interpreter. Failing raises `BuildFailure`."""
    zig = zig or executable()
    with Supervisor(_LIMITS, cancel) as supervisor:
        if (written := write_native(request, supervisor.checkpoint)) is None:
            return None
        text, made = written
        simd = ("-fno-slp-vectorize", "-fno-vectorize") if request.is_wide else ()
        source, layout = supervisor.write(text.encode()), supervisor.write(_LAYOUT)
        unlinked = supervisor.write(_run(supervisor, str(zig), *_CLANG, *simd, "-o", "-", source))
        return made._replace(image=_run(supervisor, str(zig), *_LINKER, "-T", layout, unlinked))


def _run(supervisor: Supervisor, *command: str) -> bytes:
    program = supervisor.start_program(command)
    program.limit(resource.RLIMIT_CPU, _PROCESSOR_SECONDS)
    supervisor.wait(program, seconds=_SECONDS_AT_FULL_PRIORITY)
    program.give_way()
    outcome = supervisor.finish(program)
    if not outcome.succeeded:
        raise BuildFailure(outcome.log)
    return outcome.output


def write_native(
    request: NativeRequest, checkpoint: Callable[[], None]
) -> tuple[str, NativeCode] | None:
    """The C text, and all of the result but its image."""
    code = request.code
    # Clang's rewrites assume that denormals are kept.
    if code.flushes_denormals or code.instruction_count > _MOST_STEPS:
        return None
    kernel = Kernel(code, checkpoint)
    deepest = max((len(kernel.loops_around(loop.start)) for loop in kernel.loops), default=0)
    if needs_lockstep(kernel) or deepest > _DEEPEST_LOOPS:
        return None
    phases: list[Phase] = []
    for phase in cut_into_phases(kernel):  # Several may share code, and each gets a copy.
        phases.append(phase)
        if sum(len(one.steps) for one in phases) > _MOST_STEPS:
            return None
    reordered = [step for phase in phases for step in reordered_atomics(phase)]
    if any(may_be_local(kernel, step) for step in reordered):
        return None
    width = best_width(kernel, request.box, request.group) if request.is_wide else 1
    slab = Slab(kernel, width, prod(request.box) % width != 0)
    spacings = guess_spacings(kernel, request.box, request.group, width)
    text = write_source(phases, slab, spacings, request.fuses_mad)
    return text, NativeCode(b"", width, slab.lane_bytes, len(phases) > 1, bool(reordered))
