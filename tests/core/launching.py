"""Runs a kernel named k on arrays, below the scheduler."""

import os
from functools import cache

import numpy as np

from aiocl._compiler.lowering import lower
from aiocl._compiler.pipeline import linked_ir
from aiocl._core.bytecode import INSTRUCTIONS
from aiocl._devices.interpreter.faults import read_fault
from aiocl._devices.interpreter.launch import LoadedProgram
from aiocl._devices.interpreter.listing import Listing
from aiocl._devices.interpreter.memory import Pointer, Region
from aiocl._devices.interpreter.tiering import NativeCompiler

PLENTY = 10**9
_SETTING = os.environ.get("AIOCL_NATIVE")
FORCED = NativeCompiler(_SETTING) if _SETTING in ("wide", "narrow") else None


@cache
def load(source):
    return LoadedProgram(lower(linked_ir(source, "-cl-std=CL2.0")), native=FORCED)


def argument(value):
    if isinstance(value, int):  # a size of local memory
        return value
    if not isinstance(value, np.ndarray):
        return value.tobytes()
    return Pointer(value.ctypes.data, Region(value.ctypes.data, value.nbytes, True))


def start(source, size, local, *args, offset=None, **options):
    offset = offset or (0,) * len(size)
    return load(source).launch("k", offset, size, local, [*map(argument, args)], **options)


def run(source, *args, **options):
    launch = start(source, *args, **options)
    assert launch.run(PLENTY)
    return fault_of(launch)


def fault_of(launch):
    listing = Listing(launch.details.code, lambda *place: None)
    return launch.fault and read_fault(launch.fault, listing, (), ())


def instructions_of(launch):
    return {INSTRUCTIONS[words[0]].name for words in launch.details.code.instructions()}


def slices_of(launch, budget):
    """How often a launch pauses, which shows how much work it does."""
    count = 0
    while not launch.run(budget):
        count += 1
    return count
