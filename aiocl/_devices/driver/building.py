"""One request to compile, link or build, carried out by a driver."""

import functools
import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait

from aiocl._compiler import BuildCancelled, BuildFailure
from aiocl._devices.backend import BuildRequest
from aiocl._devices.driver import signatures
from aiocl._devices.driver.api import Handle, loader, query
from aiocl._devices.driver.artifact import Loaded, Made
from aiocl._devices.driver.kernel import DriverKernel
from aiocl._devices.driver.sources import Unit, parse, unit_of
from aiocl._devices.driver.threads import building, traffic
from aiocl._devices.driver.toolchain import Site
from aiocl._model import BinaryType, Error, ErrorCode, Stage

POLL_SECONDS = 0.02
_REMOTE_LIMIT = "note: PoCL 7.1 can neither link nor take headers on a remote device\n"

Remake = Callable[[Unit, Unit], Handle]
"""Makes the executable again, with a second unit in the place of the first."""


def build(
    request: BuildRequest, site: Site, cancel: threading.Event, check_present: Callable[[], None]
) -> Made:
    """A driver's compiler cannot be stopped. If we stop waiting, it finishes on its own thread."""
    result: Future[Made] = Future()

    def work() -> None:
        try:
            with traffic:
                result.set_result(_carry_out(request, site))
        except BuildFailure as failure:
            unable = site.driver.may_be_remote and (request.stage is Stage.LINK or request.headers)
            result.set_exception(BuildFailure(failure.log + _REMOTE_LIMIT) if unable else failure)
        except Exception as error:
            result.set_exception(error)
        finally:
            building.discard(result)

    check_present()
    building.add(result)
    threading.Thread(target=work, name="aiocl driver build", daemon=True).start()
    while not wait([result], POLL_SECONDS).done:
        if cancel.is_set():
            raise BuildCancelled
        try:
            check_present()
        except BaseException:
            building.discard(result)
            raise
    return result.result()


def _carry_out(request: BuildRequest, site: Site) -> Made:
    options = parse(request.options, request.stage)
    inputs = [one for one in request.inputs if isinstance(one, Loaded | Made)]
    if request.source is not None:
        unit = unit_of(request.source, options, dict(request.headers))
        unit = unit.padded() if site.driver.is_nvidia else unit
        try:
            made = _translate(site, unit, request.stage)
        except BuildFailure as failure:
            raise BuildFailure(unit.relocate(failure.log)) from None
        made.log = unit.relocate(made.log)
        return made
    if isinstance(inputs[0], Loaded) and inputs[0].binary_type is BinaryType.EXECUTABLE:
        return _restore(site, inputs[0])
    try:
        return _link(site, inputs, options.creates_library)
    except Error as error:
        if error.code is not ErrorCode.KERNEL_ARG_INFO_NOT_AVAILABLE:
            raise
    # A driver need describe only kernels that it has seen the source of, and Intel's does no more.
    compiled = [_translate(site, unit, Stage.COMPILE) for one in inputs for unit in one.units]
    return _link(site, compiled, False)


def _translate(site: Site, unit: Unit, stage: Stage) -> Made:
    if stage is Stage.BUILD and not site.driver.has_slow_executable_binaries:
        return _executable(site, site.build(unit), [unit], lambda _, new: site.build(new))
    compiled = Made(site, site.compile(unit), BinaryType.COMPILED_OBJECT, [unit])
    if stage is Stage.COMPILE:
        return compiled
    linked = _link(site, [compiled], False)
    linked.log = compiled.log + linked.log
    return linked


def _link(site: Site, inputs: Sequence[Loaded | Made], creates_library: bool) -> Made:
    units = [unit for one in inputs for unit in one.units]
    programs = [one.program_at(site) for one in inputs]
    # The other options of a link only permit shortcuts, and PoCL refuses them.
    program = site.link(programs, "-create-library" * creates_library, units)
    if creates_library:
        return Made(site, program, BinaryType.LIBRARY, units)
    parts = [one.native for one in inputs] if site.driver.has_slow_executable_binaries else []
    remake = functools.partial(_relink, site, inputs, programs)
    return _executable(site, program, units, remake, parts)


def _restore(site: Site, loaded: Loaded) -> Made:
    if loaded.parts:
        program = site.link([site.from_binary(part) for part in loaded.parts], "", ())
    else:
        program = site.make_executable(loaded.program_at(site), "")
    kernels = _kernels(program)
    return Made(site, program, BinaryType.EXECUTABLE, (), kernels, loaded.signatures, loaded.parts)


def _relink(
    site: Site, inputs: Sequence[Loaded | Made], programs: Sequence[Handle], old: Unit, new: Unit
) -> Handle:
    parts: list[Handle] = []
    for one, program in zip(inputs, programs, strict=True):
        if old in one.units:
            parts += [site.compile(new if unit == old else unit) for unit in one.units]
        else:
            parts.append(program)
    return site.link(parts, "", ())


def _kernels(program: Handle) -> dict[str, DriverKernel]:
    names = query(loader().clGetProgramInfo, "PROGRAM_KERNEL_NAMES", program.value, default="")
    # PoCL renames a kernel that is called as a built-in is, such as `step`.
    return {n.removeprefix("_cl_"): DriverKernel(program, n) for n in names.split(";") if n}


def _executable(
    site: Site, program: Handle, units: Sequence[Unit], remake: Remake, parts: Sequence[bytes] = ()
) -> Made:
    objects = _kernels(program)
    declared = {name: signatures.declared_parameters(name, one) for name, one in objects.items()}
    homes = {name: _home_of(name, units) for name in objects}
    kernels = {}
    for unit in units:
        own = [name for name in objects if homes[name] is unit]
        types = {}
        if unknown := signatures.unknown_types(one for name in own for one in declared[name]):
            try:
                types = signatures.measure(unknown, unit, site, functools.partial(remake, unit))
            except BuildFailure as failure:
                listed = ", ".join(sorted(unknown))
                lead = f"error: the driver would not say what these types are: {listed}"
                raise BuildFailure(f"{lead}\n{failure.log}") from None
        for name in own:
            kernels[name] = signatures.signature_of(
                name, objects[name], site, declared[name], types, unit.allows_non_uniform_groups
            )
    ordered = {name: kernels[name] for name in objects}
    return Made(site, program, BinaryType.EXECUTABLE, (), objects, ordered, parts)


def _home_of(kernel: str, units: Sequence[Unit]) -> Unit:
    """The unit that defines a kernel or, if macros hide that, the likeliest."""
    name = re.escape(kernel)
    for pattern in (rf"\b{name}\s*\([^;{{}}]*\)\s*{{", rf"\b{name}\b", r"kernel\b"):
        for unit in units if len(units) > 1 else ():
            if any(re.search(pattern, text) for text in (unit.text, *unit.headers.values())):
                return unit
    return units[0]
