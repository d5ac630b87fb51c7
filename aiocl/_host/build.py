"""Compiles, links and builds: each is a node of the graph whose work is done on a thread."""

from __future__ import annotations

import os
import threading
import traceback
from collections import deque
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from aiocl._devices.backend import Artifact, BuildRequest, Stage
from aiocl._model.device import Device, cpu_count
from aiocl._model.enums import ErrorCode
from aiocl._model.errors import BuildError, CompileError, Error, LinkError, ProgramError
from aiocl._model.validation import invalid
from aiocl._scheduler.engine.waits import wait_for
from aiocl._scheduler.graph.calls import Call, CallKind
from aiocl._scheduler.graph.command import Command
from aiocl._scheduler.waiters.waiter import block_on, waiter_type

if TYPE_CHECKING:
    from aiocl._compiler import Source
    from aiocl._core.pool import Job
    from aiocl._host.program import Program

SourceLike = str | bytes | os.PathLike[str]
Notify = Callable[["Program"], object]

FAILURES: dict[Stage, type[ProgramError]] = {
    "compile": CompileError,
    "link": LinkError,
    "build": BuildError,
}
BAD_OPTIONS: dict[Stage, ErrorCode] = {
    "compile": ErrorCode.INVALID_COMPILER_OPTIONS,
    "link": ErrorCode.INVALID_LINKER_OPTIONS,
    "build": ErrorCode.INVALID_BUILD_OPTIONS,
}


def read_source(source: SourceLike) -> Source:
    from aiocl._compiler import Limits, Source

    if not isinstance(source, str | bytes | bytearray | os.PathLike):
        raise invalid(f"a source is text, bytes or a Path, not {type(source).__name__}")
    try:
        return Source.of(source, Limits().source_bytes)
    except OSError as error:
        raise invalid(f"cannot read {error.filename}: {error.strerror}") from error
    except ValueError as error:
        raise invalid(f"cannot read the source: {error}") from error


class Builder:
    """A context's build threads. They exist only while there is something to build."""

    runs_ahead = False

    def __init__(self) -> None:
        self._most = max(4, cpu_count())
        self._lock = threading.Lock()
        self._backlog: deque[Build] = deque()
        self._working = 0
        self._threads: list[threading.Thread] = []

    def submit(self, build: Build) -> None:
        thread = threading.Thread(target=self._work, name="aiocl build", daemon=True)
        with self._lock:
            self._backlog.append(build)
            if self._working == self._most:
                return
            self._working += 1
        thread.start()
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._backlog:
                    self._working -= 1
                    return
                build = self._backlog.popleft()
            build.run()

    def join(self) -> None:
        for thread in self._threads:
            thread.join()

    def start(self, command: Command) -> bool:
        raise AssertionError("a build waits for nothing, so its caller starts it")

    def conclude(self, command: Command, job: Job) -> None:
        raise AssertionError("a build has no job")

    def stop(self, command: Command) -> None:
        build: Build = command.operation
        build.cancel.set()
        with self._lock:
            if build not in self._backlog:
                return
            self._backlog.remove(build)
        build.scheduler.report(command)


class Build:
    """One request for each of some devices. It is the operation of its `command`."""

    def __init__(
        self,
        program: Program,
        stage: Stage,
        requests: Mapping[Device, BuildRequest],
        notify: Notify | None,
    ) -> None:
        self.program = program
        self.stage = stage
        self.requests = requests
        self.scheduler = scheduler = program.context._scheduler
        self.cancel = threading.Event()
        self.results: dict[Device, Artifact | str] = {}  # a failure's is its log
        self._notify = notify
        self._notifies_inside = scheduler.semantics.build_callback == "before_return"
        name = f"{stage} {program._source.name}" if program._source else stage
        self.command = Command(
            None, name, program.label, scheduler.locate(), None, program.context._builder, self
        )
        self.command.on_end = lambda _: program._commit(self)

    def begin(self) -> None:
        scheduler = self.scheduler
        call = None if self._notifies_inside else self._notification()
        scheduler.add_build(self.command, call)
        if scheduler.deterministic:
            self.run()
        else:
            self.program.context._builder.submit(self)

    def return_to_caller(self) -> None:
        """The rest of a `start_*` call: nothing, unless the semantics make it block."""
        semantics = self.scheduler.semantics
        if semantics.builds_block or (self._notifies_inside and self._notify is not None):
            block_on(self._wait())
            if self.stage == "link":
                reports = semantics.failed_link_with_callback == "error" or self._withholds()
            else:
                reports = semantics.failed_build_with_callback == "error"
            if reports:
                self.command.raise_failure()

    async def finish(self) -> None:
        """The rest of an awaited call."""
        await self._wait()
        self.command.raise_failure()

    async def _wait(self) -> None:
        scheduler, commands = self.scheduler, (self.command,)
        blocks = waiter_type().blocks_thread
        try:
            await wait_for(scheduler, commands, covers_callbacks=not blocks)
        except BaseException:
            # The caller may never get the program, so this is its only way to stop the work.
            scheduler.cancel(self.command)
            await waiter_type().shielded(wait_for(scheduler, commands, covers_callbacks=False))
            raise
        finally:
            if self._notifies_inside and (call := self._notification()) is not None:
                scheduler.add_call(call, True)

    def run(self) -> None:
        error: Error | None
        try:
            faults = self.scheduler.faults
            if faults is not None:
                self.cancel.wait(faults.before_start(self.command))
        except Error as injected:
            self.results = dict.fromkeys(self.requests, f"{injected}\n")
            error = self._error(injected.code)
        else:
            self.results = {device: self._run_for(device) for device in self.requests}
            failed = any(isinstance(result, str) for result in self.results.values())
            error = self._error(None) if failed else None
        self.scheduler.report(self.command, error)

    def _run_for(self, device: Device) -> Artifact | str:
        from aiocl._compiler import BuildCancelled, BuildFailure

        try:
            if not self.cancel.is_set():
                backend = self.program.context._backend
                return backend.build(self.requests[device], device, self.cancel)
        except BuildFailure as failure:
            return failure.log
        except BuildCancelled:
            pass
        except Error as error:
            return f"error: {error}\n"
        except Exception:  # a build must end, whatever happens to it
            return f"error: aiocl failed, which is a bug in aiocl:\n{traceback.format_exc()}"
        return "cancelled\n"

    def _error(self, code: int | None) -> ProgramError:
        log = join_logs({d: r if isinstance(r, str) else r.log for d, r in self.results.items()})
        message = f"the {self.stage} failed:\n{log.rstrip()}"
        if self.stage == "link" and self._withholds():
            return LinkError(message, code)
        return FAILURES[self.stage](message, code, self.program, log)

    def _withholds(self) -> bool:
        """Whether a link that fails gives its caller NULL."""
        context = self.program.context
        names = [f"{device.name} {device.type.name}".lower() for device in context.devices]
        return context.semantics.failed_link_returns == "null" or any(
            part.lower() in name for part in context.semantics.null_link_devices for name in names
        )

    def _notification(self) -> Call | None:
        notify, self._notify = self._notify, None
        if notify is None:
            return None
        program, command = self.program, self.command
        gets = self.scheduler.semantics.failed_link_callback_gets

        def call() -> object:
            if self.stage != "link" or command.failure is None or gets == "program":
                return notify(program)
            return notify(None if gets == "null" else program._dead_twin())  # type: ignore[arg-type]

        call.__qualname__ = getattr(notify, "__qualname__", repr(notify))
        return Call(CallKind.BUILD, call, (), command.site, command)


def join_logs(logs: Mapping[Device, str]) -> str:
    """One text for several devices, which names them only if their logs differ."""
    if len(set(logs.values())) <= 1:
        return next(iter(logs.values()), "")
    return "".join(f"{device.name}:\n{log}" for device, log in logs.items() if log)
