"""Kernels, and what they tell of themselves."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from aiocl._host.launcher import Launcher
from aiocl._host.svm import SVMPointer, check_support, describe_pointer, svm_place
from aiocl._host.work_sizes import Sizes, as_sizes
from aiocl._model import (
    AccessQualifier,
    AddressSpace,
    Artifact,
    Device,
    Error,
    ErrorCode,
    Storage,
    SubGroupInfo,
    TypeQualifier,
    WorkGroupInfo,
    invalid,
    listed,
    np,
    printable_lines,
)

if TYPE_CHECKING:
    from aiocl._host.program import Program


@dataclass(frozen=True)
class Parameter:
    """One kernel parameter, as declared."""

    name: str
    type_name: str
    address_space: AddressSpace
    qualifiers: TypeQualifier
    size: int
    """Bytes of the value; 8 for a pointer."""
    dtype: np.dtype[Any] | None
    """The layout of a value, padding and all, or of the numbers that a pointer points to."""
    access: AccessQualifier


class Kernel(Launcher):
    """One kernel of a built program."""

    def __init__(self, program: Program, name: str, artifacts: Mapping[Device, Artifact]) -> None:
        self.program = program
        super().__init__(program.context, name, artifacts)

    def __repr__(self) -> str:
        return f"<aiocl.Kernel {self.name!r}>"

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(
            Parameter(
                parameter.name,
                parameter.type_name,
                AddressSpace[parameter.address_space.name],
                TypeQualifier(sum(TypeQualifier[name.upper()] for name in parameter.qualifiers)),
                parameter.size,
                parameter.dtype,
                AccessQualifier[parameter.access.upper() or "NONE"],
            )
            for parameter in self._signature.parameters
        )

    @property
    def attributes(self) -> str:
        return self._signature.attributes

    @property
    def required_work_group_size(self) -> tuple[int, int, int] | None:
        """What `reqd_work_group_size` says. It is the local size when none is given."""
        return self._signature.required_work_group_size

    def work_group_info(self, device: Device | None = None) -> WorkGroupInfo:
        """Limits and needs on one device, counting the `Local` arguments that are set."""
        info = self._built_for(self._chosen(device))[2]
        sizes = (size for size in self._arguments if isinstance(size, int))
        return info._replace(local_mem_size=info.local_mem_size + sum(sizes))

    def sub_group_info(self, local_size: Sizes, device: Device | None = None) -> SubGroupInfo:
        """How one device cuts a work-group of `local_size` into sub-groups."""
        device = self._chosen(device)
        artifact = self._built_for(device)[0]
        group = as_sizes(local_size, "local_size", ErrorCode.INVALID_VALUE)
        if not 1 <= len(group) <= 3 or 0 in group:
            raise invalid(f"local_size must have 1 to 3 sizes above 0, not {group}")
        if (info := artifact.sub_groups(self.name, group)) is None:
            raise Error(f"{device.name!r} has no sub-groups", ErrorCode.INVALID_OPERATION)
        return info

    def disassemble(self) -> str:
        """The interpreter's bytecode, under its source lines. The text is for people to read."""
        artifact = next(iter(self._by_device.values()))[0]
        if (text := artifact.disassemble(self.name)) is None:
            raise Error("only the interpreter's kernels have bytecode", ErrorCode.INVALID_DEVICE)
        return printable_lines(text)

    def set_svm_pointers(self, pointers: Iterable[SVMPointer]) -> None:
        """Replace the set of SVM allocations that the kernel may reach besides its arguments."""
        check_support(self.context)
        pointers = listed(pointers, "pointers")
        if not pointers and not self.context.semantics.svm_pointers_accept_empty_null:
            raise invalid("these semantics refuse an empty set of SVM pointers")
        self._reachable = self._allocations_of(pointers)

    def clone(self) -> Kernel:
        """Another kernel, with copies of this one's arguments and set of SVM pointers."""
        twin = copy.copy(self)
        twin._arguments = list(self._arguments)
        self.program._adopt(twin)
        return twin

    def _allocations_of(self, pointers: Sequence[object]) -> tuple[Storage, ...]:
        storages: dict[Storage, None] = {}
        for pointer in pointers:
            place = svm_place(self.context, pointer)
            if place is None or place.storage is None:
                raise invalid(f"{describe_pointer(pointer)} is not in an SVM allocation")
            storages[place.storage] = None
        return tuple(storages)

    def _chosen(self, device: Device | None) -> Device:
        if device is None and len(self._by_device) > 1:
            raise Error("the kernel has several devices: say which", ErrorCode.INVALID_DEVICE)
        return self.context._own_device(device) if device else next(iter(self._by_device))
