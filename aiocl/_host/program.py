"""Programs, and the rules for when a compile, link or build can begin."""

from __future__ import annotations

import contextlib
import shlex
import weakref
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from aiocl._compiler import InvalidBinary, OptionsError, Source
from aiocl._core.signals import uninterrupted
from aiocl._devices import BuildRequest
from aiocl._host.build import (
    BAD_OPTIONS,
    FAILURES,
    Build,
    Notify,
    SourceLike,
    failure_message,
    join_logs,
    read_source,
)
from aiocl._host.kernel import Kernel
from aiocl._model import (
    Artifact,
    BinaryType,
    BuildStatus,
    Device,
    Error,
    ErrorCode,
    Stage,
    check_callable,
    invalid,
    listed,
    printable,
)
from aiocl._run import HOST_PROCESS
from aiocl._scheduler import Call, CallKind, Command, DroppedCall, wait_for, waiter_type

if TYPE_CHECKING:
    from aiocl._host.maker import Maker

Options = str | Sequence[str]
Headers = Mapping[str, SourceLike] | None
Devices = Iterable[Device] | None

_LINKABLE = (BinaryType.COMPILED_OBJECT, BinaryType.LIBRARY)
_PRECEDENCE = (BuildStatus.IN_PROGRESS, BuildStatus.ERROR, BuildStatus.SUCCESS, BuildStatus.NONE)


@dataclass(frozen=True)
class BuildInfo:
    """A program's state on one device."""

    status: BuildStatus = BuildStatus.NONE
    log: str = ""
    options: str = ""
    _artifact: Artifact | None = field(default=None, repr=False)

    @property
    def binary_type(self) -> BinaryType:
        return self._artifact.binary_type if self._artifact else BinaryType.NONE

    @property
    def binary(self) -> bytes:
        """What `load_program` takes; empty if there is nothing yet."""
        return self._artifact.binary if self._artifact else b""


class Program:
    """Source or binaries, and what has been made of them for each device."""

    def __init__(
        self,
        maker: Maker,
        devices: Sequence[Device],
        source: Source | None = None,
        loaded: Mapping[Device, Artifact] | None = None,
        label: str | None = None,
    ) -> None:
        maker._check_open()
        self.context = maker.context
        self._maker = maker
        self.devices = tuple(devices)
        self.label = label
        self._source = source
        self._unit_name: str | None = None  # What the log of a link calls the compiled source.
        self._loaded = loaded
        self._info = {device: BuildInfo(_artifact=(loaded or {}).get(device)) for device in devices}
        self._builds: dict[Device, Command] = {}
        self._kernels: set[weakref.ref[Kernel]] = set()
        self._is_dead_handle = False

    def __repr__(self) -> str:
        name = self.label or (self._source and self._source.name) or "binary"
        return f"<aiocl.Program {printable(name)}>"

    def __await__(self) -> Generator[Any, None, Self]:
        """As `wait`, but it gives the program, so that a `start_*` call can be awaited."""
        yield from self.wait().__await__()
        return self

    def build_info(self, device: Device | None = None) -> BuildInfo:
        """The state on one device; by default the first. A failure then counts as observed."""
        self._check_alive()
        (device,) = self._chosen_devices([device or self.devices[0]])
        info, command = self._info[device], self._builds.get(device)
        if info.status is BuildStatus.ERROR and command is not None:
            command.observe_status()
        return info

    @property
    def status(self) -> BuildStatus:
        """IN_PROGRESS if it is on any device, or else ERROR if any failed."""
        statuses = (self.build_info(device).status for device in self.devices)
        return min(statuses, key=_PRECEDENCE.index)

    @property
    def log(self) -> str:
        infos = {device: self.build_info(device) for device in self.devices}
        return join_logs({d: i.log for d, i in infos.items() if i.status is not BuildStatus.NONE})

    @property
    def binary(self) -> bytes:
        """The binary of the first device that has one."""
        return self._first_with_binary().binary

    @property
    def binary_type(self) -> BinaryType:
        return self._first_with_binary().binary_type

    @property
    def source(self) -> bytes | None:
        return self._source.data if self._source else None

    @property
    def kernel_names(self) -> tuple[str, ...]:
        names = (name for unit in self._executables().values() for name in unit.kernels or ())
        return tuple(dict.fromkeys(names))

    def create_kernel(self, name: str) -> Kernel:
        if not isinstance(name, str):
            raise invalid(f"a kernel's name is a str, not {name!r}")
        artifacts = self._executables()
        found = [(artifact.kernels or {}).get(name) for artifact in artifacts.values()]
        if not any(found):
            names = ", ".join(self.kernel_names) or "none"
            raise Error(
                f"the program has no kernel {name!r}; it has {names}",
                ErrorCode.INVALID_KERNEL_NAME,
            )
        if len({s and tuple((p.type_name, p.size) for p in s.parameters) for s in found}) > 1:
            raise Error(
                f"kernel {name!r} is not the same on every device",
                ErrorCode.INVALID_KERNEL_DEFINITION,
            )
        kernel = Kernel(self, name, artifacts)
        self._adopt(kernel)
        for tool in HOST_PROCESS.tools:
            tool.kernel_created(kernel)
        return kernel

    async def wait(self) -> None:
        """Wait for the work in progress, and raise if it failed. Cancelling leaves it running."""
        self._check_alive()
        commands = list(dict.fromkeys(self._builds.values()))
        await wait_for(self.context._scheduler, commands)
        for command in commands:
            command.raise_failure()

    def cancel(self) -> None:
        """Stop the work in progress. It ends with the status ERROR, and `notify` still runs."""
        for command in list(self._builds.values()):
            self.context._scheduler.cancel(command)

    async def build(
        self,
        options: Options = "",
        *,
        headers: Headers = None,
        devices: Devices = None,
        notify: Notify | None = None,
    ) -> Self:
        """Make an executable of the source or of the loaded binary."""
        await waiter_type().checkpoint()
        await self._begin(Stage.BUILD, options, headers, devices, notify).finish()
        return self

    async def compile(
        self,
        options: Options = "",
        *,
        headers: Headers = None,
        devices: Devices = None,
        notify: Notify | None = None,
    ) -> Self:
        """Make an object of the source, to be linked."""
        await waiter_type().checkpoint()
        await self._begin(Stage.COMPILE, options, headers, devices, notify).finish()
        return self

    def start_build(
        self,
        options: Options = "",
        *,
        headers: Headers = None,
        devices: Devices = None,
        notify: Notify | None = None,
    ) -> Self:
        self._begin(Stage.BUILD, options, headers, devices, notify).return_to_caller()
        return self

    def start_compile(
        self,
        options: Options = "",
        *,
        headers: Headers = None,
        devices: Devices = None,
        notify: Notify | None = None,
    ) -> Self:
        self._begin(Stage.COMPILE, options, headers, devices, notify).return_to_caller()
        return self

    def _begin(
        self,
        stage: Stage,
        options: Options,
        headers: Headers,
        devices: Devices,
        notify: Notify | None,
    ) -> Build:
        self._check_alive()
        maker = self._maker._heir()
        with _refusal_notified(maker, notify, self):
            chosen = self._chosen_devices(devices)
            text = _options_text(stage, options)
            if self._kernels:
                raise Error("the program cannot be rebuilt while it has kernels")
            if self._source is not None:
                files = _read_headers(headers or {})
                source = maker._source_names.named(self._source, stage)
                self._unit_name = source.name
                requests = dict.fromkeys(chosen, BuildRequest(stage, text, source, files))
            elif self._loaded is not None and stage is Stage.BUILD:
                loaded = self._loaded
                requests = {d: BuildRequest(stage, text, inputs=[loaded[d]]) for d in chosen}
            else:
                raise Error(f"the program has no source to {stage}")
            self._check_options(stage, text, chosen)
            return self._start(stage, requests, notify)

    def _adopt(self, kernel: Kernel) -> None:
        # A WeakSet's callback is Python code, in which the exception of a signal would be lost.
        self._kernels.add(weakref.ref(kernel, self._kernels.discard))

    def _check_options(self, stage: Stage, text: str, devices: list[Device]) -> None:
        """Bad options leave the program as a failed build does, since callers then read its log."""
        try:
            self.context._backend.check_options(stage, text, devices)
            return
        except OptionsError as error:
            log = f"error: {error}\n"

        def fail() -> None:
            self._check_idle(devices)
            for device in devices:
                self._record_failure(device, log, text)
                self._builds.pop(device, None)

        self.context._scheduler.locked(fail)
        raise FAILURES[stage](failure_message(stage, self, log), BAD_OPTIONS[stage], self, log)

    def _check_idle(self, devices: Iterable[Device]) -> None:
        if any(self._info[device].status is BuildStatus.IN_PROGRESS for device in devices):
            raise Error("the program is still being compiled or built")

    @uninterrupted
    def _start(
        self,
        stage: Stage,
        requests: Mapping[Device, BuildRequest],
        notify: Notify | None,
        linked: Sequence[Program] = (),
    ) -> Build:
        build = Build(self, stage, requests, notify, linked)

        def claim() -> None:
            self.context._scheduler.check_open()
            self._check_idle(requests)
            for device, request in requests.items():
                self._info[device] = BuildInfo(BuildStatus.IN_PROGRESS, "", request.options)
                self._builds[device] = build.command

        self.context._scheduler.locked(claim)
        build.begin()
        return build

    def _commit(self, build: Build) -> None:
        """Under the lock, before any callback or wait learns that the build has ended."""
        for device, request in build.requests.items():
            result = build.result_for(device)
            if isinstance(result, str):
                self._record_failure(device, result, request.options)
            else:
                info = BuildInfo(BuildStatus.SUCCESS, result.log, request.options, result)
                self._info[device] = info

    def _record_failure(self, device: Device, log: str, options: str) -> None:
        kept = (self._loaded or {}).get(device)
        self._info[device] = BuildInfo(BuildStatus.ERROR, log, options, kept)

    def _chosen_devices(self, devices: Devices) -> list[Device]:
        chosen = (
            self.context._chosen_devices(devices) if devices is not None else list(self.devices)
        )
        for device in chosen:
            if device not in self._info:
                raise Error(f"the program is not for {device.name!r}", ErrorCode.INVALID_DEVICE)
        return chosen

    def _first_with_binary(self) -> BuildInfo:
        self._check_alive()
        return next((info for info in self._info.values() if info._artifact), BuildInfo())

    def _executables(self) -> dict[Device, Artifact]:
        self._check_alive()
        artifacts = {
            device: info._artifact
            for device, info in self._info.items()
            if info._artifact is not None and info._artifact.kernels is not None
        }
        if not artifacts:
            state = {
                BuildStatus.IN_PROGRESS: "is still being built",
                BuildStatus.ERROR: f"failed to build:\n{self.log.rstrip()}",
                BuildStatus.SUCCESS: "must be linked first",
                BuildStatus.NONE: "must be built or linked first",
            }[self.status]
            raise Error(f"the program {state}", ErrorCode.INVALID_PROGRAM_EXECUTABLE)
        return artifacts

    def _dead_handle(self) -> Program:
        twin = Program(self._maker._heir(), self.devices)
        twin._is_dead_handle = True
        return twin

    def _check_alive(self) -> None:
        if self._is_dead_handle:
            raise Error("this handle of a failed link is not valid", ErrorCode.INVALID_PROGRAM)


def begin_link(
    maker: Maker,
    inputs: Iterable[Program],
    options: Options,
    devices: Devices,
    notify: Notify | None,
    label: str | None,
) -> Build:
    context = maker.context
    with _refusal_notified(maker, notify, None):
        programs = listed(inputs, "the inputs of a link")
        if not programs:
            raise invalid("a link needs at least one input")
        for program in programs:
            if not isinstance(program, Program):
                raise Error(f"a link takes programs, not {program!r}", ErrorCode.INVALID_PROGRAM)
            program._check_alive()
            if program.context is not context:
                raise Error(f"{program!r} is of another context", ErrorCode.INVALID_CONTEXT)
        chosen = context._chosen_devices(devices)
        text = _options_text(Stage.LINK, options)
        try:
            context._backend.check_options(Stage.LINK, text, chosen)
        except OptionsError as error:
            raise Error(str(error), BAD_OPTIONS[Stage.LINK]) from None
        requests = {
            device: BuildRequest(Stage.LINK, text, inputs=units)
            for device in chosen
            if (units := _link_inputs(programs, device))
        }
        if not requests:
            raise Error("no input of the link is a compiled object or a library")
        return Program(maker, chosen, label=label)._start(Stage.LINK, requests, notify, programs)


def _link_inputs(programs: list[Program], device: Device) -> list[Artifact]:
    infos = [program._info.get(device, BuildInfo()) for program in programs]
    for index, info in enumerate(infos):
        if info.status is BuildStatus.IN_PROGRESS:
            raise Error(f"input {index} of the link is still compiling; await its wait() first")
    units = [info._artifact for info in infos if info._artifact and info.binary_type in _LINKABLE]
    if 0 < len(units) < len(infos):
        index = next(i for i, info in enumerate(infos) if info.binary_type not in _LINKABLE)
        raise Error(f"input {index} of the link has no object or library for {device.name!r}")
    return units


def load_program(maker: Maker, binaries: Mapping[Device, bytes], label: str | None) -> Program:
    loaded = {}
    for device, binary in binaries.items():
        if not isinstance(binary, bytes | bytearray | memoryview):
            raise invalid(f"a binary is bytes, not {type(binary).__name__}")
        try:
            loaded[device] = maker.context._backend.load(bytes(binary), device)
        except InvalidBinary as error:
            raise Error(str(error), ErrorCode.INVALID_BINARY) from None
    return Program(maker, list(loaded), loaded=loaded, label=label)


def _read_headers(headers: Mapping[str, SourceLike]) -> dict[str, bytes]:
    if not isinstance(headers, Mapping) or not all(isinstance(name, str) for name in headers):
        raise invalid("headers must map names, as strings, to sources")
    return {name: read_source(header).data for name, header in headers.items()}


def _options_text(stage: Stage, options: Options) -> str:
    try:
        return options if isinstance(options, str) else shlex.join(options or ())
    except TypeError:
        raise Error("options are a string or a list of them", BAD_OPTIONS[stage]) from None


@contextlib.contextmanager
def _refusal_notified(
    maker: Maker, notify: Notify | None, program: Program | None
) -> Iterator[None]:
    """Goes around the checks of a new build. Some semantics call `notify` even if they fail."""
    scheduler = maker._scheduler
    maker._check_open()
    if notify is not None:
        check_callable(notify, "notify")
    try:
        yield
    except Error:
        if notify is not None:
            scheduler.locked(scheduler.observers.build_refused)
        if notify is not None and scheduler.semantics.callback_when_build_cannot_begin:
            call = Call(CallKind.BUILD, notify, (program,), scheduler.locate(), maker._state)
            inside_call = scheduler.semantics.build_callback == "before_return"
            scheduler.locked(scheduler.make_due, call, inside_call)
        elif notify is not None:
            scheduler.locked(scheduler.calls.dropped.append, DroppedCall(scheduler.locate()))
        raise
