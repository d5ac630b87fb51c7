"""What native code is asked for, what comes back, and the cache that maps one to the other."""

import marshal
from functools import cache as once
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from aiocl._compiler import cache
from aiocl._compiler.lowering import Bytecode

Triple = tuple[int, int, int]


class NativeRequest(NamedTuple):
    code: Bytecode
    is_wide: bool
    """Whether to run several work-items at a time, in SIMD lanes."""
    box: Triple
    group: Triple
    """These are the shapes that the code is tuned for. It is right for any."""
    fuses_mad: bool


class NativeCode(NamedTuple):
    image: bytes
    width: int
    lane_bytes: int
    """The memory for registers that each lane needs."""
    has_barriers: bool
    reorders_atomics: bool
    """Whether results may show that atomics on global memory ran in another order."""


@once
def _processor() -> list[str]:
    """What kind of core the first one is."""
    with Path("/proc/cpuinfo").open() as file:
        lines = takewhile(str.strip, file)
        return [x for x in lines if x.startswith(("vendor", "model", "flags", "Features", "CPU "))]


def _key(request: NativeRequest) -> str:
    code, form = request.code, request[1:]
    regions = [(int(one.storage), one.size, one.unit) for one in code.regions]
    layout = regions, code.entry, code.scalars, code.flushes_denormals
    return cache.make_key(("native", _processor(), form, layout), code.words, code.constants)


def cached_native(request: NativeRequest) -> NativeCode | None:
    stored = cache.read(_key(request))
    return NativeCode(*marshal.loads(stored)) if stored else None


def cache_native(request: NativeRequest, native: NativeCode) -> None:
    cache.write(_key(request), marshal.dumps(tuple(native)))
