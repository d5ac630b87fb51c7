"""Tells whether a refusal only follows from an earlier one, whose result the program passed on.

A refused call leaves NULL, or leaves the program's variable as it was. Only those values are
excused later, and pointers that were computed from such a NULL.
"""

import ctypes
import mmap
from collections.abc import Sequence

from aiocl._core.blocks import load_word, load_words
from aiocl._icd.handles import KINDS, BadHandle
from aiocl._icd.objects import KernelHandle
from aiocl._model import Error, ErrorCode
from aiocl._model.capi import Function

# These tables give positions among a call's C arguments.
_HANDLES_PUT_AT = {
    "clGetDeviceIDs": ("device", 3),
    "clCreateKernelsInProgram": ("kernel", 2),
    "clEnqueueMarker": ("event", 1),
}
_SIZE_OF_RESULT_AT = {"clSVMAlloc": 2, "clEnqueueMapBuffer": 5}
_POINTERS_AT = {
    **dict.fromkeys(("clSVMFree", "clEnqueueSVMMemFill", "clEnqueueSVMUnmap"), (1,)),
    **dict.fromkeys(("clEnqueueReadBuffer", "clEnqueueWriteBuffer"), (5,)),
    **dict.fromkeys(("clEnqueueReadBufferRect", "clEnqueueWriteBufferRect"), (10,)),
    **dict.fromkeys(("clEnqueueReadImage", "clEnqueueWriteImage"), (7,)),
    "clEnqueueUnmapMemObject": (2,),
    "clEnqueueSVMMemcpy": (2, 3),
    "clEnqueueSVMMap": (3,),
    "clCreateBuffer": (3,),
    "clCreateBufferWithProperties": (4,),
}
_FARTHEST_FROM_NULL = 1 << 40  # A probe may ask for more bytes than there are addresses.

_left_handles: set[tuple[str, int]] = set()
"""The kind and the value of what the program has in place of a handle."""
_missing_sizes: set[int] = set()
"""The size of each block of memory for which the program got NULL."""


def remember(function: Function, words: Sequence[int], kernel: KernelHandle | None) -> None:
    """Call this for every refusal. `words` are the call's arguments, and `kernel` is among them."""
    if function.result in KINDS:
        _left_handles.add((function.result, 0))
    kind, at = _HANDLES_PUT_AT.get(function.name, ("event", function.position("new_event")))
    if at is not None and words[at]:
        _left_handles.update([(kind, 0), (kind, load_word(words[at]))])
    if (at := _SIZE_OF_RESULT_AT.get(function.name)) is not None:
        _missing_sizes.add(min(words[at], _FARTHEST_FROM_NULL))
    elif function.name == "clEnqueueMapImage":
        _missing_sizes.add(0)
    if kernel is not None and function.name.startswith("clSetKernelArg"):
        kernel.had_argument_refused = True


def follows(
    function: Function, words: Sequence[int], error: Error, kernel: KernelHandle | None
) -> bool:
    if isinstance(error, BadHandle):
        return (error.kind, error.address) in _left_handles
    if error.code == ErrorCode.INVALID_KERNEL_ARGS:
        return kernel is not None and kernel.had_argument_refused
    if _missing_sizes and error.code in (ErrorCode.INVALID_VALUE, ErrorCode.INVALID_HOST_PTR):
        return any(map(_comes_from_null, _pointers_given(function.name, words, error)))
    return False


def _pointers_given(name: str, words: Sequence[int], error: Error) -> Sequence[int]:
    if name in ("clEnqueueSVMFree", "clEnqueueSVMMigrateMem"):
        return load_words(words[2], words[1]) if words[2] else ()
    if name == "clSetKernelExecInfo":  # Its list may hold NULL, so that is not why it was refused.
        return list(filter(None, load_words(words[3], words[2] // 8))) if words[3] else ()
    if name.startswith("clCreateBuffer") and error.code != ErrorCode.INVALID_HOST_PTR:
        return ()  # Most buffers have NULL there on purpose.
    return [words[at] for at in _POINTERS_AT.get(name, ())]


def _comes_from_null(pointer: int) -> bool:
    """A program that is not position-independent has real memory at low addresses too."""
    page = ctypes.c_void_p(pointer - pointer % mmap.PAGESIZE)
    is_mapped = _libc.mincore(page, ctypes.c_size_t(1), ctypes.create_string_buffer(1)) == 0
    return pointer <= max(_missing_sizes) and not is_mapped


_libc = ctypes.CDLL(None)
