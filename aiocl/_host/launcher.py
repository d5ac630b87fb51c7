"""The arguments that are set on a kernel, and the checks of a launch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from aiocl._devices import driver_of
from aiocl._host.arguments import Refusal, binder
from aiocl._host.image_rules import check_parameter_counts, check_usable
from aiocl._host.work_sizes import Geometry, Sizes, as_sizes, checked_geometry, is_plain
from aiocl._model import (
    Argument,
    Artifact,
    Device,
    Error,
    ErrorCode,
    KernelSignature,
    Launch,
    Place,
    Storage,
    WorkGroupInfo,
    listed,
    natural,
)

if TYPE_CHECKING:
    from aiocl._host.context import Context

_BAD_GLOBAL_SIZE, _BAD_INDEX = ErrorCode.INVALID_GLOBAL_WORK_SIZE, ErrorCode.INVALID_ARG_INDEX
_new_tuple = tuple.__new__  # A named tuple's own constructor is written in Python, and is slow.


class Launcher:
    """The part of a `Kernel` that every launch goes through, and that is therefore compiled."""

    def __init__(self, context: Context, name: str, artifacts: Mapping[Device, Artifact]) -> None:
        self.context = context
        self.name = name
        self._observers = context._scheduler.observers
        self._by_device = {
            device: (artifact, artifact.kernels[name], artifact.work_groups[name])
            for device, artifact in artifacts.items()
            if artifact.kernels is not None
        }
        self._signature = signature = next(iter(self._by_device.values()))[1]
        parameters = signature.parameters
        self._binders = [binder(self.context, parameter) for parameter in parameters]
        self._arguments: list[Argument | None] = [None] * len(parameters)
        self._locals = [i for i, parameter in enumerate(parameters) if parameter.kind == "local"]
        self._constants = [
            i
            for i, parameter in enumerate(parameters)
            if parameter.address_space.name == "CONSTANT"
        ]
        self._has_images = any(parameter.kind in ("image", "sampler") for parameter in parameters)
        self._reachable: tuple[Storage, ...] = ()
        self._last_geometry: tuple[object, Geometry] = (None, ((), (), None))
        self._several_devices = len(self.context.devices) > 1

    def set_arg(self, index: int, value: object) -> None:
        """Capture one argument, for launches that are given no `args`."""
        self._set(index, self._bind(self._check_index(index), value))

    def set_args(self, *values: object) -> None:
        for index, argument in enumerate(self._bind_all(values)):
            self._set(index, argument)

    def _set(self, index: int, argument: Argument) -> None:
        self._arguments[index] = argument
        if self._observers.hear_arguments:
            self.context._scheduler.locked(self._observers.argument_set, self, index, argument)

    def _check_index(self, index: int) -> int:
        if natural(index, "index", _BAD_INDEX) >= len(self._binders):
            raise Error(f"{self._declaration} has no argument {index}", _BAD_INDEX)
        return index

    @property
    def _declaration(self) -> str:
        parameters = (f"{p.type_name} {p.name}" for p in self._signature.parameters)
        return f"kernel '{self.name}'({', '.join(parameters)})"

    def _refusal(self, index: int, refusal: Refusal) -> Error:
        parameter = self._signature.parameters[index]
        return Error(
            f"parameter '{parameter.name}' ({parameter.type_name}, argument {index})"
            f" of kernel '{self.name}' {refusal}",
            refusal.code,
        )

    def _bind(self, index: int, value: object) -> Argument:
        try:
            return self._binders[index](value)
        except Refusal as refusal:
            raise self._refusal(index, refusal) from None

    def _bind_all(self, values: Sequence[object]) -> list[Argument]:
        binders = self._binders
        if len(values) != len(binders):
            missing = ", ".join([f"'{p.name}'" for p in self._signature.parameters[len(values) :]])
            raise Error(
                f"{self._declaration} takes {len(binders)} arguments, not {len(values)}"
                + (f": nothing is given for {missing}" if missing else ""),
                ErrorCode.INVALID_KERNEL_ARGS,
            )
        bound: list[Argument] = []
        try:
            for value in values:
                bound.append(binders[len(bound)](value))
        except Refusal as refusal:
            raise self._refusal(len(bound), refusal) from None
        return bound

    def _arguments_set_earlier(self) -> list[Argument]:
        bound: list[Any] = list(self._arguments)
        if None in bound:
            unset = Refusal("has no argument", ErrorCode.INVALID_KERNEL_ARGS)
            raise self._refusal(bound.index(None), unset)
        return bound

    def _built_for(self, device: Device) -> tuple[Artifact, KernelSignature, WorkGroupInfo]:
        try:
            return self._by_device[device]
        except KeyError:
            raise Error(
                f"kernel '{self.name}' is not built for {device.name!r}",
                ErrorCode.INVALID_PROGRAM_EXECUTABLE,
            ) from None

    def _launch(
        self,
        device: Device,
        global_size: Sizes,
        local_size: Sizes | None,
        offset: Sizes | None,
        args: Sequence[object] | None,
    ) -> Launch:
        artifact, signature, info = self._built_for(device)
        if args is None:
            bound = self._arguments_set_earlier()
        elif type(args) is list:
            bound = self._bind_all(args)
        elif isinstance(args, Mapping):
            raise Error("args is a list, in the parameters' order", ErrorCode.INVALID_KERNEL_ARGS)
        else:
            bound = self._bind_all(listed(args, "args", ErrorCode.INVALID_KERNEL_ARGS))
        if self._locals or self._constants or self._has_images or self._several_devices:
            self._check_memory(device, info, bound)
        asked = (device, as_sizes(global_size, "global_size", _BAD_GLOBAL_SIZE), local_size, offset)
        if offset is None and (local_size is None or is_plain(local_size)):
            known, geometry = self._last_geometry
            if known != asked:
                geometry = checked_geometry(*asked, signature, info)
                self._last_geometry = asked, geometry
        else:
            geometry = checked_geometry(*asked, signature, info)
        start, sizes, group = geometry
        fields = artifact, signature, start, sizes, group, bound, self._reachable, None
        return _new_tuple(Launch, fields)

    def _check_memory(self, device: Device, info: WorkGroupInfo, bound: list[Argument]) -> None:
        # Drivers run kernels with more than they report, so a driver is left to refuse for itself.
        if len(self._constants) > device.max_constant_args and driver_of(device) is None:
            raise Error(
                f"kernel '{self.name}' takes {len(self._constants)} constant arguments, past the"
                f" device's max_constant_args of {device.max_constant_args}",
                ErrorCode.OUT_OF_RESOURCES,
            )
        if self._has_images and driver_of(device) is None:
            check_parameter_counts(self._signature, device)
        local_bytes = info.local_mem_size
        for index, argument in enumerate(bound):
            problem, code = None, ErrorCode.OUT_OF_RESOURCES
            if isinstance(argument, int):
                local_bytes += argument
                if local_bytes > device.local_mem_size:
                    problem = (
                        f"brings local memory to {local_bytes} bytes, past the device's"
                        f" local_mem_size of {device.local_mem_size}"
                    )
            elif isinstance(argument, Place) and argument.storage is not None:
                allocation, most = argument.storage.allocation, device.max_constant_buffer_size
                if allocation.image is not None:
                    check_usable(device, allocation.image)
                elif index in self._constants and allocation.size > most:
                    problem = (
                        f"was given {allocation.size} bytes of constants, past the device's"
                        f" max_constant_buffer_size of {most}"
                    )
                elif allocation.offset % device.buffer_alignment:
                    problem = f"was given a sub-buffer that is not aligned for {device.name!r}"
                    code = ErrorCode.MISALIGNED_SUB_BUFFER_OFFSET
            if problem is not None:
                raise self._refusal(index, Refusal(problem, code))
