"""Compile, link and build: the steps in order, each behind its cache.

What only a miss in the cache needs is imported where it is used, so that a hit starts quickly.
"""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

from aiocl._compiler import code_cache, ir, texts
from aiocl._compiler.clang import Supervisor
from aiocl._compiler.device_limits import check_constants, check_kernel, may_lack_local_memory
from aiocl._compiler.errors import BuildFailure
from aiocl._compiler.lowering import LoweringError, ProgramCode, UnsupportedIR
from aiocl._compiler.options import Options, parse_options
from aiocl._compiler.program import Built, Executable, Source
from aiocl._compiler.unit import Unit
from aiocl._compiler.unit_cache import compile_cached
from aiocl._model import NO_TAPPING, PLAIN_FORM, BinaryType, Form, Scrutiny, Stage, Tapping, Target


class _Settings(NamedTuple):
    """What decides the code of some units, besides themselves."""

    optimise: bool
    form: Form
    flushes_denormals: bool


def compile_source(
    source: Source,
    options: Options,
    target: Target,
    *,
    headers: Mapping[str, bytes] | None = None,
    scrutiny: Scrutiny = Scrutiny.PLAIN,
    tapping: Tapping = NO_TAPPING,
    cancel: threading.Event | None = None,
) -> Built:
    """Make a compiled object, or raise BuildFailure."""
    options = options.for_tools(scrutiny, tapping)
    with Supervisor(target.limits, cancel) as supervisor:
        return _compile(supervisor, source, headers or {}, options, target, will_link=False)


def link(
    inputs: Sequence[Built],
    options: Options,
    target: Target,
    *,
    scrutiny: Scrutiny = Scrutiny.PLAIN,
    tapping: Tapping = NO_TAPPING,
    cancel: threading.Event | None = None,
) -> Built:
    """Make an executable or a library of objects and libraries, or raise BuildFailure."""
    with Supervisor(target.limits, cancel) as supervisor:
        from aiocl._compiler.capabilities import refuse_missing
        from aiocl._compiler.resolution import find_exports

        units = tuple(unit for built in inputs for unit in built.units)
        refuse_missing(units, target, supervisor.checkpoint)
        if not options.creates_library:
            return _link(supervisor, inputs, options.warnings, options, scrutiny, tapping)
        find_exports(_modules(supervisor, units))
        return Built(BinaryType.LIBRARY, units, options.warnings)


def build(
    source: Source | Built,
    options: Options,
    target: Target,
    *,
    headers: Mapping[str, bytes] | None = None,
    scrutiny: Scrutiny = Scrutiny.PLAIN,
    tapping: Tapping = NO_TAPPING,
    cancel: threading.Event | None = None,
) -> Built:
    """Make an executable of a source or of a loaded binary, or raise BuildFailure."""
    options = options.for_tools(scrutiny, tapping)
    with Supervisor(target.limits, cancel) as supervisor:
        if isinstance(source, Source):
            compiled = _compile(supervisor, source, headers or {}, options, target, will_link=True)
        else:
            from aiocl._compiler.capabilities import refuse_missing

            units = source.units
            refuse_missing(units, target, supervisor.checkpoint)
            if "-cl-uniform-work-group-size" in options.switches:
                units = tuple(replace(unit, allows_non_uniform_groups=False) for unit in units)
            compiled = replace(source, units=units, log=options.warnings)
        return _link(supervisor, [compiled], compiled.log, options, scrutiny, tapping)


def linked_ir(text: str, options: str = "", optimise: bool = True, form: Form = PLAIN_FORM) -> str:
    """The IR that the lowering is given for a source: for tests and benchmarks of the lowering."""
    from aiocl._compiler.linker import Linker

    target = Target()
    parsed = parse_options(options, Stage.BUILD, [target])
    with Supervisor(target.limits, None) as supervisor:
        compiled = _compile(supervisor, Source(text.encode()), {}, parsed, target, will_link=True)
        modules = _modules(supervisor, compiled.units)
        return Linker(supervisor, modules, modules, form).link(optimise and form.is_plain)


def _modules(supervisor: Supervisor, units: Sequence[Unit]) -> list["ir.Module"]:
    return [ir.read_module(unit.ir, unit.name, supervisor.checkpoint) for unit in units]


def _compile(
    supervisor: Supervisor,
    source: Source,
    headers: Mapping[str, bytes],
    options: Options,
    target: Target,
    will_link: bool,
) -> Built:
    compiled = compile_cached(supervisor, source, headers, options, target, will_link)
    if compiled.unit is None:
        raise BuildFailure(compiled.log)
    return Built(BinaryType.COMPILED_OBJECT, (compiled.unit,), compiled.log)


def _with_texts(unit: Unit) -> Unit:
    """Look for a loaded unit's texts now, so that reporting a fault never waits for the disk."""
    found = texts.recall(unit.texts_digest) if unit.texts is None else None
    return unit if found is None else replace(unit, texts=found)


def _link(
    supervisor: Supervisor,
    inputs: Sequence[Built],
    log: str,
    options: Options,
    scrutiny: Scrutiny,
    tapping: Tapping,
) -> Built:
    units = tuple(_with_texts(unit) for built in inputs for unit in built.units)
    # An executable's libraries may hold unused functions that nothing resolves.
    required = [
        built.binary_type is BinaryType.COMPILED_OBJECT for built in inputs for _ in built.units
    ]
    non_uniform = all(unit.allows_non_uniform_groups for unit in units)
    kernels = {
        kernel.name: replace(kernel, allows_non_uniform_groups=non_uniform)
        for unit in units
        for kernel in unit.kernels
    }
    optimise = "-cl-opt-disable" not in options.switches and all(unit.optimise for unit in units)
    if scrutiny and "-w" not in options.switches:
        from aiocl._compiler.portability import portability_warnings

        log += portability_warnings(supervisor, units)
    try:
        settings = _Settings(optimise and not scrutiny, Form(scrutiny), options.flushes_denormals)
        code = _code(supervisor, units, required, settings)
        local_bytes = {name: code.kernels[name].local_bytes for name in kernels}
        if scrutiny and any(
            may_lack_local_memory(kernel, local_bytes[name], supervisor.limits)
            for name, kernel in kernels.items()
        ):
            # The optimiser can remove a variable, and the checks must not change what fits.
            unchecked = settings._replace(optimise=optimise, form=PLAIN_FORM)
            plain = _code(supervisor, units, required, unchecked)
            local_bytes = {name: plain.kernels[name].local_bytes for name in kernels}
        for name, kernel in kernels.items():
            check_kernel(kernel, local_bytes[name], supervisor.limits)
        tapped = None
        if taps := tapping.taps_for(kernels):
            settings = settings._replace(optimise=False, form=Form(scrutiny, taps))
            tapped = _code(supervisor, units, required, settings)
    except BuildFailure as failure:
        raise BuildFailure(log + failure.log) from None
    return Built(BinaryType.EXECUTABLE, units, log, Executable(kernels, code, local_bytes, tapped))


def _code(
    supervisor: Supervisor,
    units: Sequence[Unit],
    required: Sequence[bool],
    settings: _Settings,
) -> ProgramCode:
    optimise, form, flushes_denormals = settings
    request = (units, list(compress(units, required)), (settings, supervisor.limits))
    if (code := code_cache.find(*request)) is not None:
        return code
    from aiocl._compiler.linker import Linker
    from aiocl._compiler.lowering_process import lower_without_stalling
    from aiocl._compiler.source_lines import SourceLines

    modules = _modules(supervisor, units)
    # The limits are part of the cache's key, so code that was found there has passed this check.
    check_constants(modules, supervisor.limits)
    for module in modules if flushes_denormals else ():
        ir.flush_denormals(module)
    needed = set(compress(modules, required))
    linker = Linker(supervisor, modules, needed, form, SourceLines(units).find)
    try:
        try:
            code = lower_without_stalling(supervisor, linker.link(optimise), form)
        except UnsupportedIR:
            if not (optimise and linker.can_optimise):
                raise
            code = lower_without_stalling(supervisor, linker.link(optimise=False), form)
    except (LoweringError, UnsupportedIR) as error:
        text = str(error)
        raise BuildFailure(text if "error: " in text else f"error: {text}") from error
    code = code._replace(coverable=tuple(dict.fromkeys(linker.coverable)))
    code_cache.keep(*request, linker.order_matters, code)
    return code
