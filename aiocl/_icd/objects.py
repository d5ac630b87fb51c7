"""The kinds of handle, each with the runtime's object and what only the C API remembers."""

from collections.abc import Sequence

from aiocl._host import (
    Buffer,
    Event,
    Image,
    Kernel,
    Program,
    Queue,
    release_kernel,
    signature_of,
    unset_arguments,
)
from aiocl._icd.handles import Handle, handle_kind
from aiocl._icd.sessions import Session
from aiocl._model import Device, Error, ErrorCode, MemFlags, Sampler

Properties = dict[int, int] | None


@handle_kind("platform", ErrorCode.INVALID_PLATFORM)
class PlatformHandle(Handle):
    def __init__(self, address: int, devices: Sequence[Device], out_of_order: bool) -> None:
        super().__init__(address=address)
        self.devices = {device: DeviceHandle(device, self) for device in devices}
        self.out_of_order = out_of_order

    @classmethod
    def only(cls) -> "PlatformHandle":
        platform: PlatformHandle = next(iter(cls.live.values()))
        return platform


@handle_kind("device", ErrorCode.INVALID_DEVICE)
class DeviceHandle(Handle):
    def __init__(self, device: Device, platform: PlatformHandle) -> None:
        self.device = device
        self.platform = platform
        super().__init__()


def addresses_of(devices: Sequence[Device]) -> list[int]:
    return [PlatformHandle.only().devices[device].address for device in devices]


@handle_kind("context", ErrorCode.INVALID_CONTEXT)
class ContextHandle(Handle):
    def __init__(self, session: Session, properties: Properties) -> None:
        self.session = session
        self.context = session.context
        self.properties = properties
        self.svm: dict[int, SVMHandle] = {}
        """The allocations that the program has not freed, by their pointer."""
        super().__init__()

    def destroyed(self) -> None:
        self.session.release()


@handle_kind("queue", ErrorCode.INVALID_COMMAND_QUEUE)
class QueueHandle(Handle):
    def __init__(self, queue: Queue, context: ContextHandle, properties: Properties) -> None:
        self.queue = queue
        self.context = context
        self.properties = properties
        super().__init__(context)

    def released(self) -> None:
        self.queue.flush()


@handle_kind("mem", ErrorCode.INVALID_MEM_OBJECT)
class MemHandle(Handle):
    def __init__(
        self,
        memory: Buffer | Image,
        context: ContextHandle,
        flags: int,
        properties: Properties = None,
        parent: "MemHandle | None" = None,
    ) -> None:
        self.memory = memory
        self.is_image = isinstance(memory, Image)
        self.context = context
        self.properties = properties
        self.flags = flags
        self.parent = parent
        self.has_destructors = False
        self.given_pitches = 0, 0
        """The row pitch and the slice pitch that an image was made with."""
        super().__init__(parent or context)

    @property
    def buffer(self) -> Buffer:
        if isinstance(self.memory, Buffer):
            return self.memory
        raise Error(f"the {self.describe()} is not a buffer", ErrorCode.INVALID_MEM_OBJECT)

    @property
    def image(self) -> Image:
        if isinstance(self.memory, Image):
            return self.memory
        raise Error(f"the {self.describe()} is not an image", ErrorCode.INVALID_MEM_OBJECT)

    def noun(self) -> str:
        return "image" if self.is_image else "buffer"

    def describe(self) -> str:
        return f"{self.noun()} of {self.memory.nbytes} bytes"

    def released(self) -> None:
        if self.flags & MemFlags.USE_HOST_PTR:
            self.context.session.leave_host_memory()

    def destroyed(self) -> None:
        # A kernel normally keeps a released argument alive. That would delay the buffer's
        # destructor callbacks, so if it has any, the kernels let go of it.
        if self.has_destructors:
            for kernel in list(KernelHandle.live.values()):
                unset_arguments(kernel.kernel, self.memory)
        self.memory.release()


@handle_kind("svm", ErrorCode.INVALID_VALUE)
class SVMHandle(Handle):
    """The program never sees it. It lets the tools count an allocation like any other object."""

    def __init__(self, size: int) -> None:
        self._size = size
        super().__init__()

    def describe(self) -> str:
        return f"{super().describe()} of {self._size} bytes"


@handle_kind("program", ErrorCode.INVALID_PROGRAM)
class ProgramHandle(Handle):
    program: Program
    """A link sets this late, since its callback can need the handle before the call returns."""

    def __init__(self, program: Program | None, context: ContextHandle, origin: int = 0) -> None:
        """`origin` is a hash of the sources, binaries or inputs that the program was made from."""
        if program is not None:
            self.program = program
        self.context = context
        self._origin = origin
        super().__init__(context)

    def identity(self) -> object:
        return self._origin


@handle_kind("kernel", ErrorCode.INVALID_KERNEL)
class KernelHandle(Handle):
    def __init__(self, kernel: Kernel, program: ProgramHandle) -> None:
        self.kernel = kernel
        self.program = program
        self.kernel_name = kernel.name
        self.parameters = signature_of(kernel).parameters
        self.shapes = [(one.kind.value, one.size) for one in self.parameters]
        """Each parameter's kind and size. Plain strings are quicker to compare."""
        self.had_argument_refused = False
        self.buffers: dict[int, int] = {}
        """The address of the handle that each pointer or image was set to, by its index."""
        super().__init__(program)

    def describe(self) -> str:
        return f"kernel '{self.kernel.name}'"

    def identity(self) -> object:
        return self.kernel_name, self.program.identity()

    def destroyed(self) -> None:
        # A program with kernels cannot be rebuilt, and Python may keep this object for longer.
        release_kernel(self.kernel)


@handle_kind("event", ErrorCode.INVALID_EVENT)
class EventHandle(Handle):
    def __init__(self, event: Event, context: ContextHandle, queue: QueueHandle | None) -> None:
        self.event = event
        self.context = context
        self.queue = queue
        Handle.__init__(self, queue or context)  # Every command comes here, and `super` is slow.


@handle_kind("sampler", ErrorCode.INVALID_SAMPLER)
class SamplerHandle(Handle):
    def __init__(self, sampler: Sampler, context: ContextHandle, properties: Properties) -> None:
        self.sampler = sampler
        self.context = context
        self.properties = properties
        super().__init__(context)

    def identity(self) -> object:
        return self.sampler
