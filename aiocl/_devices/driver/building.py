"""Has a driver carry out one request to compile, link or build."""

import functools
import itertools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait

from aiocl._compiler import BuildCancelled, BuildFailure, Built, Options, check_interfaces
from aiocl._devices.backend import BuildRequest
from aiocl._devices.driver import second_opinion, signatures
from aiocl._devices.driver.api import DriverObject
from aiocl._devices.driver.artifact import BuiltProgram, LoadedBinary
from aiocl._devices.driver.confinement import censor, confine
from aiocl._devices.driver.kernel import DriverKernel
from aiocl._devices.driver.sources import SourceUnit, foreign_options, parse_options, unit_of
from aiocl._devices.driver.threads import builds_in_progress, slow_calls
from aiocl._devices.driver.toolchain import Toolchain
from aiocl._devices.driver.units import UnitRecord, sources_of
from aiocl._model import BinaryType, Error, ErrorCode, KernelSignature, Stage
from aiocl._scheduler import on_spare_thread

POLL_SECONDS = 0.02
_REMOTE_LIMIT = "note: PoCL 7.1 can neither link nor take headers on a remote device\n"
_NO_SOURCE = (
    "note: a binary does not hold its source, and this machine's cache lacks it; compile it here,"
    " or where aiocl's Clang is installed and accepts it\n"
)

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
        is_confined = request.source.is_confined
        unit = confine(unit, toolchain.compile) if is_confined else unit
        unit = unit.padded() if toolchain.driver.is_nvidia else unit
        try:
            made = _translate(toolchain, unit, request.stage)
        except BuildFailure as failure:
            log = censor(failure.log) if is_confined else failure.log
            raise BuildFailure(unit.relocate(log)) from None
        made.log = unit.relocate(made.log)
        made.units = [one.described(toolchain).remembered() for one in made.units]
        return made
    if isinstance(inputs[0], LoadedBinary) and inputs[0].binary_type is BinaryType.EXECUTABLE:
        return _restore(toolchain, inputs[0])
    try:
        return _link(toolchain, inputs, options if request.stage is Stage.LINK else Options())
    except Error as error:
        if error.code is not ErrorCode.KERNEL_ARG_INFO_NOT_AVAILABLE:
            raise
    # A driver need only describe the parameters of kernels whose source it has seen, and Intel's
    # does no more than that. So compile the inputs' sources again, and link those.
    again: list[LoadedBinary | BuiltProgram] = []
    for one in inputs:
        sources = sources_of([record.recalled() for record in one.units])
        again += [_translate(toolchain, unit, Stage.COMPILE) for unit in sources] or [one]
    try:
        return _link(toolchain, again, Options())
    except Error as error:
        if error.code is not ErrorCode.KERNEL_ARG_INFO_NOT_AVAILABLE:
            raise
    raise BuildFailure(f"error: the driver would not describe a kernel's parameters\n{_NO_SOURCE}")


def _translate(toolchain: Toolchain, unit: SourceUnit, stage: Stage) -> BuiltProgram:
    records = [UnitRecord.of(unit)]
    if stage is Stage.BUILD and not toolchain.driver.has_slow_executable_binaries:
        return _executable(
            toolchain, toolchain.build(unit), [unit], [], lambda _, new: toolchain.build(new)
        )
    compiled = BuiltProgram(toolchain, toolchain.compile(unit), BinaryType.COMPILED_OBJECT, records)
    if stage is Stage.COMPILE:
        return compiled
    linked = _link(toolchain, [compiled], Options())
    linked.log = compiled.log + linked.log
    return linked


def _link(
    toolchain: Toolchain, inputs: Sequence[LoadedBinary | BuiltProgram], options: Options
) -> BuiltProgram:
    groups = [[record.recalled() for record in one.units] for one in inputs]
    sources = [sources_of(group) for group in groups]
    if options.creates_library or not all(sources):
        groups = [[record.described(toolchain) for record in group] for group in groups]
    records = [record for group in groups for record in group]
    units = [unit for own in sources for unit in own]
    sealed = [record for group in groups if not sources_of(group) for record in group]
    readings = second_opinion.check_link(units, toolchain) if len(units) > 1 else []
    if sealed:
        check_interfaces([record.interface for record in records if record.interface])
    programs = [one.program_for(toolchain) for one in inputs]
    # The other standard options only permit optimisations. PoCL refuses them, so they are dropped.
    words = ["-create-library"] * options.creates_library + foreign_options(options)
    program = toolchain.link(programs, " ".join(words), () if sealed else units)
    if options.creates_library:
        kept = [record.remembered() for record in records]
        return BuiltProgram(toolchain, program, BinaryType.LIBRARY, kept)
    parts = [one.native for one in inputs] if toolchain.driver.has_slow_executable_binaries else []
    remake = functools.partial(_relink, toolchain, sources, programs)
    return _executable(toolchain, program, units, sealed, remake, parts, readings)


def _restore(toolchain: Toolchain, loaded: LoadedBinary) -> BuiltProgram:
    if loaded.parts:
        program = toolchain.link([toolchain.from_binary(part) for part in loaded.parts], "", ())
    else:
        program = toolchain.make_executable(loaded.program_for(toolchain), "")
    kernels = _kernels(toolchain, program)
    contents = kernels, loaded.signatures, loaded.parts
    return BuiltProgram(
        toolchain, program, BinaryType.EXECUTABLE, (), *contents, may_be_opencl_c_2=True
    )


def _relink(
    toolchain: Toolchain,
    sources: Sequence[Sequence[SourceUnit]],
    programs: Sequence[DriverObject],
    old: SourceUnit,
    new: SourceUnit,
) -> DriverObject:
    parts: list[DriverObject] = []
    for own, program in zip(sources, programs, strict=True):
        if old in own:
            parts += [toolchain.compile(new if unit == old else unit) for unit in own]
        else:
            parts.append(program)
    return toolchain.link(parts, "", ())


def _kernels(toolchain: Toolchain, program: DriverObject) -> dict[str, DriverKernel]:
    # PoCL adds a prefix to a kernel that has the name of a built-in function, such as `step`.
    names = toolchain.kernel_names(program)
    return {name.removeprefix("_cl_"): DriverKernel(program, name) for name in names}


def _executable(
    toolchain: Toolchain,
    program: DriverObject,
    units: Sequence[SourceUnit],
    sealed: Sequence[UnitRecord],
    remake: Remake,
    parts: Sequence[bytes] = (),
    readings: Sequence[Built | None] = (),
) -> BuiltProgram:
    """The program is made of `units`, and of `sealed` ones that cannot be compiled again here.

    `readings` are `units` as Clang compiles them, if it was asked to.
    """
    objects = _kernels(toolchain, program)
    stored = {one.name: one for unit in sealed if unit.interface for one in unit.interface.kernels}
    declared = {name: _declared(name, one, stored.get(name)) for name, one in objects.items()}
    # Each unit has its own typedefs, so a kernel's types are measured in the unit that defines it.
    unknown = {name: signatures.unknown_types(declared[name]) for name in objects}
    types: dict[str, Mapping[str, signatures.ValueType]] = {
        name: signatures.types_in(stored[name], declared[name]) for name in objects.keys() & stored
    }
    try:
        pending = [name for name in objects if unknown[name] and name not in stored]
        owners = _by_defining_unit(pending, units, not sealed, readings, toolchain, remake)
        for unit, own in owners:
            names = {type_name for name in own for type_name in unknown[name]}
            make = functools.partial(remake, unit)
            types |= dict.fromkeys(own, signatures.measure(names, unit, toolchain, make))
    except BuildFailure as failure:
        listed = sorted({one for name in objects.keys() - types for one in unknown[name]})
        lead = f"error: the driver would not say what these types are: {', '.join(listed)}"
        raise BuildFailure(f"{lead}\n{failure.log}") from None
    for name in objects:
        # A pointer can be passed without knowing its elements.
        values = {one for one in unknown[name] if not one.endswith("*")}
        if lacking := sorted(values.difference(types.get(name, ()))):
            raise BuildFailure(
                f"error: kernel '{name}' takes types that only its source can explain: "
                f"{', '.join(lacking)}\n{_NO_SOURCE}"
            )
    non_uniform = all(
        unit.allows_non_uniform_groups for unit in [*map(UnitRecord.of, units), *sealed]
    )
    kernels = {
        name: signatures.signature_of(
            name, kernel, toolchain, declared[name], types.get(name, {}), non_uniform
        )
        for name, kernel in objects.items()
    }
    may_be_opencl_c_2 = bool(sealed) or any("-cl-std=CL2" in unit.switches for unit in units)
    return BuiltProgram(
        toolchain, program, BinaryType.EXECUTABLE, (), objects, kernels, parts, may_be_opencl_c_2
    )


def _declared(
    name: str, kernel: DriverKernel, stored: KernelSignature | None
) -> list[signatures.Declared]:
    try:
        return signatures.declared_parameters(name, kernel)
    except Error as error:
        if stored is None or error.code is not ErrorCode.KERNEL_ARG_INFO_NOT_AVAILABLE:
            raise
        return signatures.declared_in(stored)


def _by_defining_unit(
    kernels: Sequence[str],
    units: Sequence[SourceUnit],
    are_all: bool,
    readings: Sequence[Built | None],
    toolchain: Toolchain,
    remake: Remake,
) -> Iterator[tuple[SourceUnit, set[str]]]:
    """Each unit that defines some of `kernels`, with their names. `are_all` says that no other can.

    Macros can make a kernel's name, so only a compiler can tell. For a unit that Clang has not
    read, the driver is asked: the kernels are renamed in that unit, and its own get the new names.
    """
    left, unread = set(kernels), []
    for unit, reading in itertools.zip_longest(units, readings):
        if reading is None:
            unread.append(unit)
        elif own := left & {kernel.name for kernel in reading.units[0].kernels}:
            left -= own
            yield unit, own
    # A kernel that only the driver's own macros reveal can be in any unit.
    candidates = unread + [unit for unit in units if unit not in unread]
    for unit in candidates[:-1] if are_all else candidates:
        if not left:
            return
        renaming = (f"#undef {name}\n#define {name} aiocl_own_{name}" for name in sorted(left))
        found = toolchain.kernel_names(remake(unit, unit.preceded_by("\n".join(renaming))))
        if own := {name for name in left if f"aiocl_own_{name}" in found}:
            left -= own
            yield unit, own
    if left and are_all:
        yield candidates[-1], left
