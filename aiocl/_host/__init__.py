"""The objects that users hold: contexts, scopes, queues, events, memory, programs and kernels.

*Host* is OpenCL's word for the program that uses a device. `open_context` makes a `Context`. That
and its `Scope`s are each a `Maker`, which makes everything else. A method here checks its arguments
by OpenCL's rules, turns them into plain data, and gives that to the context's scheduler or backend.
For example, `Queue.enqueue_fill` makes a `Fill` operation, puts it in a `Command`, submits that,
and returns an `Event` for it.

These objects refer to each other, and share attributes whose names begin with an underscore, which
keeps those out of the public API. No other package touches them. A tool gets `view_of(context)`,
and the C API gets the functions of `raw.py`.
"""

from aiocl._host.arguments import Local
from aiocl._host.arrays import RawMemory
from aiocl._host.context import Context, view_of
from aiocl._host.event import Event, Profile, UserEvent
from aiocl._host.image_rules import devices_with_images
from aiocl._host.images import Image, ImagePart
from aiocl._host.kernel import Kernel, Parameter
from aiocl._host.mapping import MappedMemory
from aiocl._host.memory import Buffer
from aiocl._host.opening import ContextBlock, devices, find_devices, interpreters, open_context
from aiocl._host.program import BuildInfo, Program
from aiocl._host.program_errors import BuildError, CompileError, LinkError, ProgramError
from aiocl._host.queue import Queue
from aiocl._host.raw import (
    allocation_of,
    argument_error,
    check_argument_index,
    create_raw_buffer,
    create_raw_image,
    create_raw_program,
    free_address,
    is_dead_handle,
    is_svm_address,
    mapped_address,
    program_variable_bytes,
    release_kernel,
    set_svm_argument,
    set_svm_pointer_list,
    signature_of,
    suggested_local_size,
    unmap_address,
    unset_arguments,
)
from aiocl._host.scope import Scope
from aiocl._host.svm import SVM
from aiocl._host.transfers import MAX_PATTERN, Rect, storage_of

__all__ = [
    "MAX_PATTERN",
    "SVM",
    "Buffer",
    "BuildError",
    "BuildInfo",
    "CompileError",
    "Context",
    "ContextBlock",
    "Event",
    "Image",
    "ImagePart",
    "Kernel",
    "LinkError",
    "Local",
    "MappedMemory",
    "Parameter",
    "Profile",
    "Program",
    "ProgramError",
    "Queue",
    "RawMemory",
    "Rect",
    "Scope",
    "UserEvent",
    "allocation_of",
    "argument_error",
    "check_argument_index",
    "create_raw_buffer",
    "create_raw_image",
    "create_raw_program",
    "devices",
    "devices_with_images",
    "find_devices",
    "free_address",
    "interpreters",
    "is_dead_handle",
    "is_svm_address",
    "mapped_address",
    "open_context",
    "program_variable_bytes",
    "release_kernel",
    "set_svm_argument",
    "set_svm_pointer_list",
    "signature_of",
    "storage_of",
    "suggested_local_size",
    "unmap_address",
    "unset_arguments",
    "view_of",
]
