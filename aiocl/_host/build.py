"""The work of a compile, link or build, and what its caller and its callback get."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from aiocl._compiler import BuildCancelled, BuildFailure, OptionsError, Source
from aiocl._core.signals import uninterrupted
from aiocl._devices import BuildRequest
from aiocl._host.program_errors import BuildError, CompileError, LinkError, ProgramError
from aiocl._model import Artifact, Device, Error, ErrorCode, Limits, Stage, invalid
from aiocl._scheduler import Call, CallKind, Command, block_on, wait_for, waiter_type

if TYPE_CHECKING:
    from aiocl._host.program import Program

SourceLike = str | bytes | os.PathLike[str]
Notify = Callable[["Program"], object]

FAILURES: dict[Stage, type[ProgramError]] = {
    Stage.COMPILE: CompileError,
    Stage.LINK: LinkError,
    Stage.BUILD: BuildError,
}
BAD_OPTIONS: dict[Stage, ErrorCode] = {
    Stage.COMPILE: ErrorCode.INVALID_COMPILER_OPTIONS,
    Stage.LINK: ErrorCode.INVALID_LINKER_OPTIONS,
    Stage.BUILD: ErrorCode.INVALID_BUILD_OPTIONS,
}
_CONFINED_NOTE = (
    "note: a source given as text reaches only its headers and what lies inside its -I folders\n"
)


def read_source(source: SourceLike) -> Source:
    if not isinstance(source, str | bytes | bytearray | os.PathLike):
        raise invalid(f"a source is text, bytes or a Path, not {type(source).__name__}")
    try:
        return Source.of(source, Limits().source_bytes)
    except OSError as error:
        if error.errno is None:  # It is not the system's, but a signal handler's TimeoutError.
            raise
        raise invalid(f"cannot read {error.filename}: {error.strerror}") from error
    except ValueError as error:
        raise invalid(f"cannot read the source: {error}") from error


class Build:
    """One request for each of some devices. It is the operation, or `BuildWork`, of `command`."""

    def __init__(
        self,
        program: Program,
        stage: Stage,
        requests: Mapping[Device, BuildRequest],
        notify: Notify | None,
        linked: Sequence[Program] = (),
    ) -> None:
        self.program = program
        self.stage = stage
        self.requests = requests
        self._labels = {name: one.label for one in linked if one.label and (name := one._unit_name)}
        self.scheduler = scheduler = program.context._scheduler
        self._cancelled = threading.Event()
        self._results: dict[Device, Artifact | str] = {}  # A failure's result is its log.
        self._code: ErrorCode | None = None  # None stands for the stage's usual one.
        self._notify = notify
        self._notifies_inside = scheduler.semantics.build_callback == "before_return"
        if notify is not None and scheduler.choices.deterministic:
            chooser = scheduler.choices.chooser
            self._notifies_inside |= scheduler.locked(chooser.notifies_inside, stage)
        name = f"{stage} {program._source.name}" if program._source else stage.value
        site, scope = scheduler.locate(), program._maker._state.heir()
        self.command = Command(
            stage, name, program.label, site, scope, None, scheduler.builder, self
        )
        self.command.on_end = lambda _: program._commit(self)

    def begin(self) -> None:
        call = None if self._notifies_inside else self._notification()
        self.scheduler.submit_build(self.command, call)
        if self.scheduler.choices.deterministic and self.scheduler.runners.are_threads:
            # The work is done. If its end were left to the pump, it would race with the caller.
            self.scheduler.collect()

    def return_to_caller(self) -> None:
        """The rest of a `start_*` call: nothing, unless the semantics make it block."""
        semantics = self.scheduler.semantics
        if semantics.builds_block or (self._notifies_inside and self._notify is not None):
            block_on(self._wait())
            if self.stage is Stage.LINK:
                reports = (
                    semantics.failed_link_with_callback == "error" or self._failed_link_gives_null()
                )
            else:
                reports = semantics.failed_build_with_callback == "error"
            if reports:
                self.command.raise_failure()

    async def finish(self) -> None:
        """The rest of an awaited call."""
        await self._wait()
        self.command.raise_failure()

    @uninterrupted
    async def _wait(self) -> None:
        scheduler, commands = self.scheduler, (self.command,)
        blocks = waiter_type().blocks_thread
        try:
            await wait_for(scheduler, commands, covers_callbacks=not blocks)
        except BaseException as raised:
            # The caller may never get the program, so this is its only way to stop the work.
            scheduler.cancel(self.command)
            if not isinstance(raised, GeneratorExit):  # That allows no further await.
                await waiter_type().shielded(
                    lambda: wait_for(scheduler, commands, covers_callbacks=False)
                )
            raise
        finally:
            if self._notifies_inside and (call := self._notification()) is not None:
                scheduler.locked(scheduler.make_due, call, True)

    def run(self) -> ProgramError | None:
        self._results = {device: self._run_for(device) for device in self.requests}
        failed = any(isinstance(result, str) for result in self._results.values())
        return self._error(self._code) if failed else None

    def cancel(self) -> None:
        self._cancelled.set()

    def failure_to_start(self, cause: Error) -> ProgramError:
        self._results = dict.fromkeys(self.requests, f"{cause}\n")
        return self._error(cause.code)

    def result_for(self, device: Device) -> Artifact | str:
        """Once the command is ending: what was made, or else the log of the failure."""
        failure = self.command.failure
        if failure is not None and not isinstance(failure.error, ProgramError):
            return f"{failure.error}\n"  # It was cancelled.
        return self._results[device]

    def _run_for(self, device: Device) -> Artifact | str:
        request = self.requests[device]
        try:
            if not self._cancelled.is_set():
                backend = self.program.context._backend
                return backend.build(request, device, self._cancelled)
        except BuildFailure as failure:
            is_confined = request.source is not None and request.source.is_confined
            return failure.log + _CONFINED_NOTE * (is_confined and "file not found" in failure.log)
        except OptionsError as error:  # An installed driver checks its options only now.
            self._code = BAD_OPTIONS[self.stage]
            return f"error: {error}\n"
        except BuildCancelled:
            pass
        except Error as error:
            return f"error: {error}\n"
        except Exception:  # A build must end, whatever happens to it.
            import traceback

            return f"error: aiocl failed, which is a bug in aiocl:\n{traceback.format_exc()}"
        return "cancelled\n"

    def _error(self, code: int | None) -> ProgramError:
        log = join_logs({d: r if isinstance(r, str) else r.log for d, r in self._results.items()})
        message = failure_message(self.stage, self.program, log)
        for name, label in self._labels.items():
            if name in log:
                message += f"\nnote: {name} is {label!r}"
        if self.stage is Stage.LINK and self._failed_link_gives_null():
            return LinkError(message, code)
        return FAILURES[self.stage](message, code, self.program, log)

    def _failed_link_gives_null(self) -> bool:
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
            if self.stage is not Stage.LINK or command.failure is None or gets == "program":
                return notify(program)
            return notify(None if gets == "null" else program._dead_handle())  # type: ignore[arg-type]

        call.__qualname__ = getattr(notify, "__qualname__", repr(notify))
        call.__module__ = getattr(notify, "__module__", "")
        return Call(CallKind.BUILD, call, (), command.site, command.scope, command)


def failure_message(stage: Stage, program: Program, log: str) -> str:
    subject = f" of {program.label!r}" if program.label else ""
    return f"the {stage}{subject} failed:\n{log.rstrip()}"


def join_logs(logs: Mapping[Device, str]) -> str:
    """One text for several devices, which names them only if their logs differ."""
    if len(set(logs.values())) <= 1:
        return next(iter(logs.values()), "")
    return "".join(f"{device.name}:\n{log}" for device, log in logs.items() if log)
