"""Has a driver carry out one request to compile, link or build."""

import functools
import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait

from aiocl._compiler import BuildCancelled, BuildFailure
from aiocl._devices.backend import BuildRequest
from aiocl._devices.driver import signatures
from aiocl._devices.driver.api import DriverObject, loader, query
from aiocl._devices.driver.artifact import BuiltProgram, LoadedBinary
from aiocl._devices.driver.kernel import DriverKernel
from aiocl._devices.driver.sources import SourceUnit, parse_options, unit_of
from aiocl._devices.driver.threads import builds_in_progress, slow_calls
from aiocl._devices.driver.toolchain import Toolchain
from aiocl._model import BinaryType, Error, ErrorCode, Stage
from aiocl._scheduler import on_spare_thread

POLL_SECONDS = 0.02
_REMOTE_LIMIT = "note: PoCL 7.1 can neither link nor take headers on a remote device\n"

Remake = Callable[[SourceUnit, SourceUnit], DriverObject]
"""Makes the executable again, with a second unit in the place of the first."""


def build(
    request: BuildRequest,
    toolchain: Toolchain,
    cancel: threading.Event,
    check_present: Callable[[], None],
) -> BuiltProgram:
    """Wait for the result, unless the build is cancelled or `check_present` finds the device lost.

    A driver's compiler cannot be stopped. So it runs on yet another thread, where it can finish
    after this function has given up on it.
    """
    result: Future[BuiltProgram] = Future()

    def work() -> None:
        try:
            with slow_calls:
                result.set_result(_carry_out(request, toolchain))
        except BuildFailure as failure:
            unable = toolchain.driver.may_be_remote and (
                request.stage is Stage.LINK or request.headers
            )
            result.set_exception(BuildFailure(failure.log + _REMOTE_LIMIT) if unable else failure)
        except Exception as error:
            result.set_exception(error)
        finally:
            builds_in_progress.discard(result)

    check_present()
    builds_in_progress.add(result)
    try:
        on_spare_thread(work, "aiocl driver build")
        while not wait([result], POLL_SECONDS).done:
            if cancel.is_set():
                raise BuildCancelled
            check_present()
    except (Error, RuntimeError):
        # The device is lost, or no thread could be started. The exit handler must not wait for it.
        builds_in_progress.discard(result)
        raise
    return result.result()


def _carry_out(request: BuildRequest, toolchain: Toolchain) -> BuiltProgram:
    options = parse_options(request.options, request.stage)
    inputs = [one for one in request.inputs if isinstance(one, LoadedBinary | BuiltProgram)]
    if request.source is not None:
        unit = unit_of(request.source, options, dict(request.headers))
        unit = unit.padded() if toolchain.driver.is_nvidia else unit
        try:
            made = _translate(toolchain, unit, request.stage)
        except BuildFailure as failure:
            raise BuildFailure(unit.relocate(failure.log)) from None
        made.log = unit.relocate(made.log)
        return made
    if isinstance(inputs[0], LoadedBinary) and inputs[0].binary_type is BinaryType.EXECUTABLE:
        return _restore(toolchain, inputs[0])
    try:
        return _link(toolchain, inputs, options.creates_library)
    except Error as error:
        if error.code is not ErrorCode.KERNEL_ARG_INFO_NOT_AVAILABLE:
            raise
    # A driver need only describe the parameters of kernels whose source it has seen, and Intel's
    # does no more than that. So compile the sources that the inputs carry, and link those.
    compiled = [_translate(toolchain, unit, Stage.COMPILE) for one in inputs for unit in one.units]
    return _link(toolchain, compiled, False)


def _translate(toolchain: Toolchain, unit: SourceUnit, stage: Stage) -> BuiltProgram:
    if stage is Stage.BUILD and not toolchain.driver.has_slow_executable_binaries:
        return _executable(
            toolchain, toolchain.build(unit), [unit], lambda _, new: toolchain.build(new)
        )
    compiled = BuiltProgram(toolchain, toolchain.compile(unit), BinaryType.COMPILED_OBJECT, [unit])
    if stage is Stage.COMPILE:
        return compiled
    linked = _link(toolchain, [compiled], False)
    linked.log = compiled.log + linked.log
    return linked


def _link(
    toolchain: Toolchain, inputs: Sequence[LoadedBinary | BuiltProgram], creates_library: bool
) -> BuiltProgram:
    units = [unit for one in inputs for unit in one.units]
    programs = [one.program_for(toolchain) for one in inputs]
    # A link's other options only permit optimisations, and PoCL refuses them, so they are dropped.
    program = toolchain.link(programs, "-create-library" * creates_library, units)
    if creates_library:
        return BuiltProgram(toolchain, program, BinaryType.LIBRARY, units)
    parts = [one.native for one in inputs] if toolchain.driver.has_slow_executable_binaries else []
    remake = functools.partial(_relink, toolchain, inputs, programs)
    return _executable(toolchain, program, units, remake, parts)


def _restore(toolchain: Toolchain, loaded: LoadedBinary) -> BuiltProgram:
    if loaded.parts:
        program = toolchain.link([toolchain.from_binary(part) for part in loaded.parts], "", ())
    else:
        program = toolchain.make_executable(loaded.program_for(toolchain), "")
    kernels = _kernels(program)
    return BuiltProgram(
        toolchain, program, BinaryType.EXECUTABLE, (), kernels, loaded.signatures, loaded.parts
    )


def _relink(
    toolchain: Toolchain,
    inputs: Sequence[LoadedBinary | BuiltProgram],
    programs: Sequence[DriverObject],
    old: SourceUnit,
    new: SourceUnit,
) -> DriverObject:
    parts: list[DriverObject] = []
    for one, program in zip(inputs, programs, strict=True):
        if old in one.units:
            parts += [toolchain.compile(new if unit == old else unit) for unit in one.units]
        else:
            parts.append(program)
    return toolchain.link(parts, "", ())


def _kernels(program: DriverObject) -> dict[str, DriverKernel]:
    names = query(loader().clGetProgramInfo, "PROGRAM_KERNEL_NAMES", program.value, default="")
    # PoCL adds a prefix to a kernel that has the name of a built-in function, such as `step`.
    return {n.removeprefix("_cl_"): DriverKernel(program, n) for n in names.split(";") if n}


def _executable(
    toolchain: Toolchain,
    program: DriverObject,
    units: Sequence[SourceUnit],
    remake: Remake,
    parts: Sequence[bytes] = (),
) -> BuiltProgram:
    objects = _kernels(program)
    declared = {name: signatures.declared_parameters(name, one) for name, one in objects.items()}
    defined_in = {name: _defining_unit(name, units) for name in objects}
    kernels = {}
    for unit in units:
        own = [name for name in objects if defined_in[name] is unit]
        types = {}
        if unknown := signatures.unknown_types(one for name in own for one in declared[name]):
            try:
                types = signatures.measure(
                    unknown, unit, toolchain, functools.partial(remake, unit)
                )
            except BuildFailure as failure:
                listed = ", ".join(sorted(unknown))
                lead = f"error: the driver would not say what these types are: {listed}"
                raise BuildFailure(f"{lead}\n{failure.log}") from None
        for name in own:
            kernels[name] = signatures.signature_of(
                name,
                objects[name],
                toolchain,
                declared[name],
                types,
                unit.allows_non_uniform_groups,
            )
    ordered = {name: kernels[name] for name in objects}
    return BuiltProgram(toolchain, program, BinaryType.EXECUTABLE, (), objects, ordered, parts)


def _defining_unit(kernel: str, units: Sequence[SourceUnit]) -> SourceUnit:
    """The unit that defines a kernel or, if macros hide that, the likeliest."""
    name = re.escape(kernel)
    for pattern in (rf"\b{name}\s*\([^;{{}}]*\)\s*{{", rf"\b{name}\b", r"kernel\b"):
        for unit in units if len(units) > 1 else ():
            if any(re.search(pattern, text) for text in (unit.text, *unit.headers.values())):
                return unit
    return units[0]
