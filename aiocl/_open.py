"""`open_context` and `devices`: where the user's choices meet the tools and the drivers."""

import functools
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, nullcontext
from types import TracebackType

from aiocl._block import async_block, sync_block
from aiocl._checks.findings import Checks
from aiocl._context import Context
from aiocl._devices.device import Device
from aiocl._enums import ErrorCode
from aiocl._errors import Error
from aiocl._profiles import SemanticsLike, load_semantics
from aiocl._scheduler.choices import Chooser
from aiocl._scheduler.waiters import waiter_type
from aiocl._semantics import Semantics
from aiocl._validation import invalid, listed, natural


@functools.cache
def _interpreter() -> Device:
    return Device()


def devices() -> list[Device]:
    """The devices that a context can be opened on. The interpreter comes first."""
    return [_interpreter()]


class ContextBlock:
    """What `open_context` returns: use it once, in `async with` or, with no loop, in `with`."""

    _async: AbstractAsyncContextManager[Context]
    _sync: AbstractContextManager[Context]

    def __init__(self, make: Callable[[], Context], checks: Checks | None = None) -> None:
        self._make = make
        self._checks = checks
        self._concluding: Callable[[BaseException | None], AbstractContextManager[object]]
        self._concluding = nullcontext

    def _open(self) -> Context:
        context = self._make()
        if self._checks is not None:
            from aiocl._checks.checker import attach

            self._concluding = attach(context, self._checks).concluding
        return context

    async def __aenter__(self) -> Context:
        await waiter_type().checkpoint()
        self._async = async_block(self._open())
        return await self._async.__aenter__()

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool | None:
        with self._concluding(error):
            return await self._async.__aexit__(kind, error, traceback)

    def __enter__(self) -> Context:
        self._sync = sync_block(self._open())
        return self._sync.__enter__()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool | None:
        with self._concluding(error):
            return self._sync.__exit__(kind, error, traceback)


def open_context(
    device: Device | str | Sequence[Device | str] | None = None,
    *,
    semantics: SemanticsLike | None = None,
    seed: int = 0,
    workers: int | None = None,
    check: bool | Checks = False,
    trace: bool | str | os.PathLike[str] = False,
    trace_limit: int | None = None,
    line_profile: bool = False,
) -> ContextBlock:
    """Open a context on the interpreter, or on the devices given or named in part.

    `semantics` can be the name of a profile or the path of its file.
    `seed` decides what the semantics leave at "any". `workers` is the number of threads that run
    kernels, by default one for each processor. Leaving the block waits for all work and callbacks;
    an exception or a cancellation stops them instead.

    `trace` records `Context.trace`, of at most `trace_limit` records; a path also saves it there
    however the block ends. `line_profile` counts instructions in `Context.line_profile`.
    With `check`, leaving the block raises CheckError if the checks have found a bug.
    """
    if device is None or isinstance(device, Device | str):
        chosen = [_pick(device)]
    else:
        chosen = [_pick(one) for one in listed(device, "device", ErrorCode.INVALID_DEVICE)]
    if not chosen:
        raise invalid("a context needs a device")
    if workers is not None and not 1 <= natural(workers, "workers") <= 1024:
        raise invalid(f"workers must be 1 to 1024, not {workers}")
    behaviour = Semantics() if semantics is None else load_semantics(semantics)
    if not isinstance(check, bool | Checks):
        raise invalid(f"check must be True, False or an aiocl.Checks, not {check!r}")
    checks = Checks() if check is True else check or None
    tools: list[Callable[[Context], None]] = []
    if trace:
        from aiocl._trace.wiring import tracing

        tools.append(tracing(trace, trace_limit))
    if line_profile:
        from aiocl._trace.line_profile import profiling

        tools.append(profiling(chosen[0]))

    def make() -> Context:
        context = Context(chosen, behaviour, Chooser(seed), workers)
        for attach in tools:
            attach(context)
        return context

    return ContextBlock(make, checks)


def _pick(wanted: Device | str | None) -> Device:
    if wanted is None:
        return _interpreter()
    if isinstance(wanted, Device):
        return wanted
    if not isinstance(wanted, str):
        raise Error(f"{wanted!r} is not a device or a name", ErrorCode.INVALID_DEVICE)
    known = devices()
    for device in known:
        if wanted.lower() in f"{device.name} {device.vendor}".lower():
            return device
    names = ", ".join(repr(device.name) for device in known)
    raise Error(f"no device is called {wanted!r}; there are {names}", ErrorCode.DEVICE_NOT_FOUND)
