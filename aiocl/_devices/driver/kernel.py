"""A driver's kernel object, and the arguments that it holds at the moment."""

import ctypes
import threading

from aiocl._devices.driver.api import DriverObject, check, create, loader, query, words
from aiocl._devices.driver.images import create_sampler
from aiocl._devices.driver.memory import buffer_of
from aiocl._devices.host_memory import address_at
from aiocl._model import AllocationKind, Argument, Launch, Place, Sampler

_SVM_POINTERS = 0x11B6
_POINTER_BYTES = ctypes.sizeof(ctypes.c_void_p)


class DriverKernel:
    """Several queues may share one, so hold `lock` from `bind` until the launch is enqueued."""

    def __init__(self, program: DriverObject, name: str) -> None:
        self.lock = threading.Lock()
        self.enqueues_quickly = False
        """Whether the call that enqueued its last launch returned at once."""
        self._program = program
        self._name = name
        self.samplers: dict[Sampler, DriverObject] = {}
        self._renew()

    def _renew(self) -> None:
        cl, program, name = loader(), self._program, self._name
        value = create(cl.clCreateKernel, f"make kernel '{name}'", program.value, name.encode())
        self.driver_object = DriverObject(value, cl.clReleaseKernel, program)
        self._count: int = query(cl.clGetKernelInfo, "KERNEL_NUM_ARGS", value)
        self._bound: dict[int, object] = {}
        self._svm_parameters: set[int] = set()
        self._has_svm_pointers = False
        self.has_seen_svm = False

    def _must_renew_for(self, launch: Launch) -> bool:
        """Whether the launch needs a new kernel object, because of what earlier ones have set.

        NVIDIA can neither clear a kernel's set of SVM pointers, nor give a buffer to a parameter
        that has held an SVM pointer.
        """
        if self._has_svm_pointers and not launch.reachable:
            return True
        return not all(_is_svm(launch.arguments[index]) for index in self._svm_parameters)

    def bind(self, launch: Launch) -> int:
        """Set whatever differs from the last launch, and return the `cl_kernel`."""
        if self.has_seen_svm and self._must_renew_for(launch):
            self._renew()
        cl, kernel, bound = loader(), self.driver_object.value, self._bound
        for index, argument in enumerate(launch.arguments):
            key: object = argument
            if type(argument) is Place:
                # Remember memory by its serial, which does not keep it alive and is never reused.
                key = (argument.storage and argument.storage.allocation.serial, argument.offset)
            if bound.get(index) == key:
                continue
            bound[index] = None
            if isinstance(argument, bytes):
                code = cl.clSetKernelArg(kernel, index, len(argument), argument)
            elif isinstance(argument, int):
                code = cl.clSetKernelArg(kernel, index, argument, None)
            elif isinstance(argument, Sampler):
                if argument not in self.samplers:
                    self.samplers[argument] = create_sampler(self._program, argument)
                sampler = words([self.samplers[argument].value])
                code = cl.clSetKernelArg(kernel, index, _POINTER_BYTES, sampler)
            elif _is_svm(argument):
                self._svm_parameters.add(index)
                self.has_seen_svm = True
                code = cl.clSetKernelArgSVMPointer(kernel, index, address_at(argument))
            else:
                memory = words([buffer_of(argument.storage)])
                code = cl.clSetKernelArg(kernel, index, _POINTER_BYTES, memory)
            if code:
                check(code, f"set the parameter '{launch.signature.parameters[index].name}'")
            bound[index] = key
        if self._count > len(launch.arguments):  # `SourceUnit.padded` added a parameter.
            cl.clSetKernelArg(kernel, 0, 4, bytes(4))
        if launch.reachable:
            pointers = words([storage.allocation.address for storage in launch.reachable])
            self._has_svm_pointers = self.has_seen_svm = True
            code = cl.clSetKernelExecInfo(kernel, _SVM_POINTERS, ctypes.sizeof(pointers), pointers)
            check(code, "set the kernel's SVM pointers")
        return kernel


def _is_svm(argument: Argument) -> bool:
    storage = argument.storage if isinstance(argument, Place) else None
    return storage is not None and storage.allocation.kind is AllocationKind.SVM
