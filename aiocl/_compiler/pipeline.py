"""Compile, link and build: the steps in order, each behind its cache."""

import json
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from aiocl._compiler import cache
from aiocl._compiler.binary import describe_unit, join_sections, restore_unit, split_sections
from aiocl._compiler.clang import Supervisor, mebibytes
from aiocl._compiler.errors import BuildFailure
from aiocl._compiler.frontend import Compiled, compile_unit
from aiocl._compiler.includes import are_current
from aiocl._compiler.ir import Module, read_module
from aiocl._compiler.linker import Linker
from aiocl._compiler.options import Options, parse_options
from aiocl._compiler.program import Built, Executable, Source
from aiocl._compiler.resolution import find_exports
from aiocl._compiler.unit import Unit
from aiocl._model import BinaryType, Stage, Target

if TYPE_CHECKING:
    from aiocl._compiler.lowering import ProgramCode

recent_units = cache.MemoryCache[Compiled]()
recent_code = cache.MemoryCache["ProgramCode"]()


def compile_source(
    source: Source,
    options: Options,
    target: Target,
    *,
    headers: Mapping[str, bytes] | None = None,
    cancel: threading.Event | None = None,
) -> Built:
    """Make a compiled object, or raise BuildFailure."""
    with Supervisor(target.limits, cancel) as supervisor:
        return _compile(supervisor, source, headers or {}, options, target, will_link=False)


def link(
    inputs: Sequence[Built],
    options: Options,
    target: Target,
    *,
    checked: bool = False,
    cancel: threading.Event | None = None,
) -> Built:
    """Make an executable or a library of objects and libraries, or raise BuildFailure.

    With `checked`, every memory access of the source stays in the code.
    """
    with Supervisor(target.limits, cancel) as supervisor:
        if not options.creates_library:
            return _link(supervisor, inputs, options.warnings, optimise=not checked)
        units = tuple(unit for built in inputs for unit in built.units)
        find_exports(_modules(supervisor, units))
        return Built(BinaryType.LIBRARY, units, options.warnings)


def build(
    source: Source | Built,
    options: Options,
    target: Target,
    *,
    headers: Mapping[str, bytes] | None = None,
    checked: bool = False,
    cancel: threading.Event | None = None,
) -> Built:
    """Make an executable of a source or of a loaded binary, or raise BuildFailure."""
    with Supervisor(target.limits, cancel) as supervisor:
        if isinstance(source, Source):
            compiled = _compile(supervisor, source, headers or {}, options, target, will_link=True)
        else:
            compiled = replace(source, log=options.warnings)
        optimise = not checked and "-cl-opt-disable" not in options.switches
        return _link(supervisor, [compiled], compiled.log, optimise)


def linked_ir(text: str, options: str = "", optimise: bool = True) -> str:
    """The IR that the lowering is given for a source: for tests and benchmarks of the lowering."""
    target = Target()
    parsed = parse_options(options, Stage.BUILD, [target])
    with Supervisor(target.limits, None) as supervisor:
        compiled = _compile(supervisor, Source(text.encode()), {}, parsed, target, will_link=True)
        return Linker(supervisor, _modules(supervisor, compiled.units), []).link(optimise)


def _modules(supervisor: Supervisor, units: Sequence[Unit]) -> list[Module]:
    return [read_module(unit.ir, unit.name, supervisor.checkpoint) for unit in units]


def _compile(
    supervisor: Supervisor,
    source: Source,
    headers: Mapping[str, bytes],
    options: Options,
    target: Target,
    will_link: bool,
) -> Built:
    description = ("unit", source.name, source.directory, list(headers), options.text, target)
    key = cache.make_key(description, source.data, *headers.values())
    compiled = recent_units.get(key) or _stored_unit(key)
    if not compiled or compiled.dependencies is None or not are_current(compiled.dependencies):
        compiled = compile_unit(supervisor, source, headers, options, target, will_link)
        if compiled.unit is not None and compiled.dependencies is not None:
            record = [describe_unit(compiled.unit), compiled.log, compiled.dependencies]
            cache.write(
                key, join_sections([json.dumps(record).encode(), compiled.unit.ir.encode()])
            )
    if compiled.unit is None:
        recent_units.put(key, compiled, len(compiled.log))
        raise BuildFailure(compiled.log)
    recent_units.put(key, compiled, len(compiled.unit.ir) + len(source.data))
    return Built(BinaryType.COMPILED_OBJECT, (compiled.unit,), compiled.log)


def _stored_unit(key: str) -> Compiled | None:
    entry = cache.read(key)
    if entry is None:
        return None
    record, ir = split_sections(entry)
    unit, log, dependencies = json.loads(record)
    return Compiled(restore_unit(unit, ir), log, dependencies)


def _link(supervisor: Supervisor, inputs: Sequence[Built], log: str, optimise: bool) -> Built:
    units = tuple(unit for built in inputs for unit in built.units)
    required: list[Unit] = []
    optional: list[Unit] = []
    for built in inputs:
        # An executable's libraries may hold unused functions that nothing resolves.
        (required if built.binary_type is BinaryType.COMPILED_OBJECT else optional).extend(
            built.units
        )
    kernels = {kernel.name: kernel for unit in units for kernel in unit.kernels}
    try:
        code = _code(
            supervisor, required, optional, optimise and all(unit.optimise for unit in units)
        )
        for name, kernel in kernels.items():
            if (size := code.kernels[name].local_bytes) > supervisor.limits.local_bytes:
                raise BuildFailure(
                    f"{kernel.file}:{kernel.line}: error: kernel '{name}' needs {size} bytes of "
                    f"local memory, past the limit of {mebibytes(supervisor.limits.local_bytes)}"
                )
    except BuildFailure as failure:
        raise BuildFailure(log + failure.log) from None
    return Built(BinaryType.EXECUTABLE, units, log, Executable(kernels, code))


def _code(
    supervisor: Supervisor, required: list[Unit], optional: list[Unit], optimise: bool
) -> "ProgramCode":
    # Imported here to keep `import aiocl` quick.
    from aiocl._compiler.lowering import LoweringError, ProgramCode, UnsupportedIR
    from aiocl._compiler.lowering_process import lower_without_stalling

    description = ("code", len(required), optimise, supervisor.limits)
    key = cache.make_key(description, *(unit.digest for unit in required + optional))
    if (code := recent_code.get(key)) is not None:
        return code
    if (stored := cache.read(key)) is not None:
        code = ProgramCode.from_bytes(stored)
    else:
        linker = Linker(supervisor, _modules(supervisor, required), _modules(supervisor, optional))
        try:
            try:
                code = lower_without_stalling(supervisor, linker.link(optimise))
            except UnsupportedIR:
                if not (optimise and linker.can_optimise):
                    raise
                code = lower_without_stalling(supervisor, linker.link(optimise=False))
        except (LoweringError, UnsupportedIR) as error:
            text = str(error)
            raise BuildFailure(text if "error: " in text else f"error: {text}") from error
        stored = code.to_bytes()
        cache.write(key, stored)
    recent_code.put(key, code, len(stored))
    return code
