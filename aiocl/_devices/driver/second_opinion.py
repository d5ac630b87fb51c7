"""Has aiocl's own Clang read a driver's sources, to learn what the driver will not say.

Clang may be missing, or may refuse a source that the driver accepts. It then has no opinion of that
source, and the build goes on without one.
"""

import dataclasses
import re
from collections.abc import Sequence

from aiocl import _compiler as compiler
from aiocl._compiler import BuildFailure, Built, Interface
from aiocl._devices.driver.info import api_version
from aiocl._devices.driver.sources import EVERY_VERSION, SourceUnit, parse_options
from aiocl._devices.driver.toolchain import Toolchain
from aiocl._model import SUB_GROUP_EXTENSIONS, Stage

_CONDITION = re.compile(r"^[ \t]*#[ \t]*(?:if|elif)(?:n?def)?\b((?:\\\r?\n|.)*)", re.M)


def read(unit: SourceUnit, toolchain: Toolchain) -> Built | None:
    """The unit as Clang compiles it, or None."""
    target = dataclasses.replace(EVERY_VERSION, api_version=api_version(toolchain.device_id))
    # Without one of these, the source may choose other types, or have a `half4` or a
    # `sub_group_shuffle` of its own.
    lacked = {"cl_khr_fp16", *SUB_GROUP_EXTENSIONS}.difference(toolchain.device.extensions)
    lacked |= set() if toolchain.device.sub_group_size else {"__opencl_c_subgroups"}
    target = dataclasses.replace(
        target,
        extensions=tuple(row for row in target.extensions if row.name not in lacked),
        features=tuple(name for name in target.features if name not in lacked),
    )
    headers = {name: header.encode("latin-1") for name, header in unit.headers.items()}
    source = compiler.Source(unit.text.encode("latin-1"))
    try:
        options = dataclasses.replace(
            parse_options(unit.switches, Stage.COMPILE), include_directories=tuple(unit.directories)
        )
        return compiler.compile_source(source, options, target, headers=headers)
    except (BuildFailure, compiler.OptionsError):
        return None


def interface(unit: SourceUnit, toolchain: Toolchain) -> Interface | None:
    """The unit's interface under the driver's macros, or None."""
    if (reading := read(unit, toolchain)) is None:
        return None
    try:
        adapted = _with_drivers_macros(unit, reading, toolchain)
    except (BuildFailure, compiler.OptionsError):
        return None
    reading = reading if adapted is unit else read(adapted, toolchain)
    return None if reading is None else compiler.interface_of(reading.units[0])


def check_link(units: Sequence[SourceUnit], toolchain: Toolchain) -> list[Built | None]:
    """Raise BuildFailure if the units disagree on a symbol, and else return each as Clang read it.

    PoCL would crash the process on a call whose types differ from the function's.
    """
    readings = [read(unit, toolchain) for unit in units]
    try:
        _resolve(readings)
    except BuildFailure:
        # The driver has macros of its own, under which the units may agree after all.
        readings = [
            reading and read(_with_drivers_macros(unit, reading, toolchain), toolchain)
            for unit, reading in zip(units, readings, strict=True)
        ]
        _resolve(readings)
    return readings


def _resolve(readings: Sequence[Built | None]) -> None:
    known = [reading for reading in readings if reading is not None]
    if len(known) > 1:
        compiler.link(known, parse_options("-create-library", Stage.LINK), EVERY_VERSION)


def _with_drivers_macros(unit: SourceUnit, reading: Built, toolchain: Toolchain) -> SourceUnit:
    """The unit, with each macro that it tests made defined or undefined as it is in the driver."""
    texts = [unit.text, *unit.headers.values(), *(reading.units[0].texts or {}).values()]
    conditions = " ".join(line for text in texts for line in _CONDITION.findall(text))
    names = sorted(set(re.findall(r"\b[A-Za-z_]\w*", conditions, re.A)) - {"defined"})
    if not names:
        return unit
    questions = "__kernel void aiocl_macros(int aiocl_unused) {}\n" + "".join(
        f"#ifdef {name}\n__kernel void aiocl_has_{name}(int aiocl_unused) {{}}\n#endif\n"
        for name in names
    )
    program = toolchain.build(dataclasses.replace(unit, text=questions, headers={}))
    kernels = toolchain.kernel_names(program)
    lines = (
        f"#ifndef {name}\n#define {name} 1\n#endif"
        if f"aiocl_has_{name}" in kernels
        else f"#undef {name}"
        for name in names
    )
    return unit.preceded_by("\n".join(lines))
