"""`open_context` and `devices`: where the user's choices meet the tools and the drivers."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

from aiocl._devices import driver_of
from aiocl._host.block import Block
from aiocl._host.context import Context, ContextClosing
from aiocl._host.source_names import source_folder
from aiocl._model import Device, Error, ErrorCode, Semantics, invalid, listed, natural
from aiocl._run import HOST_PROCESS
from aiocl._scheduler import Chooser, Closing, waiter_type

if TYPE_CHECKING:
    from aiocl._host.debug_options import DebugOptions
    from aiocl._model import Checks
    from aiocl._model.profiles import SemanticsLike

Search = Callable[[], Device]
"""Finds a device among the installed drivers', which it may have to load."""


@functools.cache
def _plain_interpreter() -> Device:
    return Device()


def interpreters() -> Sequence[Device]:
    """The interpreter with its own limits, or the devices that `aiocl run` offers in its place."""
    return HOST_PROCESS.defaults.devices or [_plain_interpreter()]


def devices() -> list[Device]:
    """The interpreter, and then every device of the installed drivers.

    The first call loads the drivers, which can take a second. In a task, await `find_devices`.
    """
    from aiocl._devices.driver import installed_devices

    return [*interpreters(), *installed_devices()]


async def find_devices() -> list[Device]:
    """As `devices`, while other tasks go on."""
    return await waiter_type().in_thread(devices)


class ContextBlock(Block[Context]):
    """What `open_context` returns: use it once, in `async with` or, with no loop, in `with`."""

    def __init__(
        self,
        make: Callable[[], Context],
        checks: Checks | None,
        debug_options: DebugOptions | None,
        trace_file: Path | None,
        own: frozenset[str],
        is_slow: bool,
    ) -> None:
        super().__init__("open_context")
        self._make = make
        self._is_slow = is_slow  # Loading a driver and making its context can take a second each.
        self._checks = checks
        self._debug_options = debug_options
        self._trace_file = trace_file
        self._own = own  # These arguments overrule the options of `aiocl run`.

    def _open(self) -> Context:
        context = self._make()
        if self._checks is not None:
            from aiocl._tools.checks import Checker

            self._conclusions.append(Checker(context._view, self._checks).concluding)
        if options := self._debug_options:
            context.debug = options.start(context._view)
            self._conclusions.append(options.concluding)
        HOST_PROCESS.context_opened(context._view, self._own)
        return context

    def _closing(self, opened: Context) -> Closing:
        return ContextClosing(opened, self._trace_file)

    async def _open_in_task(self) -> Context:
        """A slow one opens on a thread. If the caller is cancelled, what that makes is closed."""
        if not self._is_slow:
            return self._open()
        from concurrent.futures import Future  # It is slow to load.

        made: Future[Context] = Future()
        try:
            await waiter_type().in_thread(lambda: made.set_result(self._open()))
        except BaseException:
            made.add_done_callback(lambda _: made.result()._discard())
            raise
        return made.result()


def open_context(
    device: Device | str | Sequence[Device | str] | None = None,
    *,
    semantics: SemanticsLike | None = None,
    seed: int | None = None,
    workers: int | None = None,
    check: bool | Checks | None = None,
    trace: bool | str | os.PathLike[str] | None = None,
    trace_limit: int | None = None,
    line_profile: bool | None = None,
    save_sources: str | os.PathLike[str] | None = None,
    follow: str | Sequence[str] | None = None,
    watch: str | Sequence[str] | None = None,
    first_nan: bool = False,
    coverage: bool | str | os.PathLike[str] = False,
    debug: bool | str | Sequence[str] = False,
) -> ContextBlock:
    """Open a context on the devices given or named in part.

    With none, it is the one that `AIOCL_DEVICE` names, or else the interpreter.
    `semantics` can be the name of a profile or the path of its file.
    `seed` decides what the semantics leave at "any". `workers` is the number of threads that run
    kernels, by default one for each processor. Leaving the block waits for all work and callbacks;
    an exception or a cancellation stops them instead.

    `trace` records `Context.trace`, of at most `trace_limit` records; a path also saves it there
    however the block ends. `line_profile` counts instructions in `Context.line_profile`.
    With `check`, leaving the block raises CheckError if the checks have found a bug.
    `save_sources` is a folder that gets a file for each source text, which messages then name.

    The last five debug kernels, and leave their results in `Context.debug`. `follow` names
    work-items, as "blur:17,3" does, and `watch` names elements, as "blur:out[17]" does. A path as
    `coverage` also saves it there. `debug` opens a prompt, or gives the commands for one.

    Under `aiocl run`, the command's options stand in for the arguments that are left at None.
    """
    wanted = _wanted(device)
    if workers is not None and not 1 <= natural(workers, "workers") <= 1024:
        raise invalid(f"workers must be 1 to 1024, not {workers}")
    if seed is not None and not isinstance(seed, Integral):
        raise invalid(f"seed must be an integer, not {seed!r}")
    behaviour, checks = _behaviour(semantics), _checks(check)
    most_records, trace_file = _tracing(trace, trace_limit)
    sources = source_folder(save_sources) or HOST_PROCESS.defaults.source_folder
    debug_options = None
    if follow is not None or watch is not None or first_nan or coverage or debug:
        from aiocl._host.debug_options import DebugOptions

        debug_options = DebugOptions(follow, watch, first_nan, coverage, debug)

    def make() -> Context:
        chosen = [one if isinstance(one, Device) else one() for one in wanted]
        if (line_profile or debug_options) and driver_of(chosen[0]) is not None:
            deed = "counts instructions" if line_profile else "debugs kernels"
            message = f"only the interpreter {deed}, not {chosen[0].name!r}"
            raise Error(message, ErrorCode.INVALID_DEVICE)
        context = Context(chosen, behaviour, Chooser(int(seed or 0)), workers)
        context._source_names.folder = sources
        if trace:
            from aiocl._tools.trace import start_trace

            context.trace = start_trace(context._view, most_records)
        if line_profile:
            from aiocl._tools.line_profile import LineProfile

            context.line_profile = LineProfile(context._view)
        return context

    needs_driver = any(not isinstance(one, Device) or driver_of(one) for one in wanted)
    overrules = {
        "semantics": semantics is not None,
        "seed": seed is not None,
        "check": check is not None,
        # A program's own recording and the command's do not disturb each other.
        "trace": trace is False,
        "line_profile": line_profile is False,
        "debug": bool(debug),
    }
    own = frozenset(name for name, is_own in overrules.items() if is_own)
    return ContextBlock(make, checks, debug_options, trace_file, own, is_slow=needs_driver)


def _behaviour(semantics: SemanticsLike | None) -> Semantics:
    if semantics is None:
        return HOST_PROCESS.defaults.semantics or Semantics()
    from aiocl._model.profiles import load_semantics

    return load_semantics(semantics)


def _tracing(
    trace: bool | str | os.PathLike[str] | None, limit: int | None
) -> tuple[int, Path | None]:
    """How many records to keep, and where to save them."""
    if not trace:
        return 0, None
    from aiocl._tools.trace import checked_limit, destination

    most = checked_limit(limit, "trace_limit")
    if isinstance(trace, str | os.PathLike):
        return most, destination(trace)
    if trace is not True:
        raise invalid(f"trace must be True, False or a file to save it in, not {trace!r}")
    return most, None


def _checks(check: bool | Checks | None) -> Checks | None:
    if check is None or check is False:
        return None
    from aiocl._model import Checks, with_project_rules

    if not isinstance(check, bool | Checks):
        raise invalid(f"check must be True, False or an aiocl.Checks, not {check!r}")
    return with_project_rules(check if isinstance(check, Checks) else Checks())


def _wanted(device: Device | str | Sequence[Device | str] | None) -> list[Device | Search]:
    if device is None and (offered := HOST_PROCESS.defaults.devices):
        return list(offered)
    if device is None or isinstance(device, Device | str):
        return [_pick(device)]
    if not (several := listed(device, "device", ErrorCode.INVALID_DEVICE)):
        raise invalid("a context needs a device")
    return [_pick(one) for one in several]


def _pick(wanted: Device | str | None) -> Device | Search:
    origin = ""
    if wanted is None:
        wanted, origin = os.environ.get("AIOCL_DEVICE", "").strip(), " (from AIOCL_DEVICE)"
    if isinstance(wanted, Device):
        return wanted
    if not isinstance(wanted, str):
        raise Error(f"{wanted!r} is not a device or a name", ErrorCode.INVALID_DEVICE)
    part, interpreter = wanted.strip().lower(), interpreters()[0]
    # The interpreter goes by its type only where `aiocl run` offers it in place of real devices.
    if part in interpreter.name or (
        HOST_PROCESS.defaults.devices and part == str(interpreter.type.name).lower()
    ):
        return interpreter
    return functools.partial(_installed, wanted, origin)


def _installed(wanted: str, origin: str) -> Device:
    """The first device with `wanted` in its name, its vendor, its driver's name or its type."""
    part = wanted.strip().lower()
    known = devices()
    for device in filter(driver_of, known):
        if part in f"{device.name} {device.vendor} {driver_of(device)} {device.type.name}".lower():
            return device
    names = ", ".join(repr(device.name) for device in known)
    raise Error(
        f"no device is called {wanted!r}{origin}; there are {names}", ErrorCode.DEVICE_NOT_FOUND
    )
