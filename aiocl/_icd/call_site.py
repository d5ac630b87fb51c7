"""Finds where in a program the current OpenCL call was made, skipping bindings and wrappers.

In a Python program that is a frame of the stack. For any other, the shim records the return
addresses at each call, and addr2line turns them into files and lines.
"""

import contextlib
import ctypes
import functools
import importlib.util
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, cast

from aiocl._model import Site, cached_property

UNKNOWN: Site = ("the host program", 0)

_STACK_DEPTH = 12  # This must equal STACK_DEPTH in the shim.
_MOST_STACKS = 1 << 16
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_BINDINGS = re.compile(r"/(pyopencl|pytools)/(?!(examples|test)/)|^<generated")
_PLUMBING = re.compile(r"libaiocl|libOpenCL")
_WRAPPER_FILES = re.compile(r"/CL/[^/]+$|/(cl2?|opencl)\.hpp$|/boost/compute/|/include/c\+\+/")
_WRAPPER_FUNCTIONS = re.compile(r"(\S+ )?(cl|boost::compute)::")
_FILE_AND_LINE = re.compile(r"(.+):([1-9]\d*)( \(discriminator \d+\))?")
_FIXED_ADDRESSES = b"\x02\x00"  # An ELF file that is not relocated has this (ET_EXEC) at offset 16.


def python_call_site() -> Site:
    frame = sys._getframe(1)
    while _is_binding(frame.f_code.co_filename):
        if frame.f_back is None:
            return UNKNOWN
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


@functools.lru_cache(1024)
def _is_binding(file: str) -> bool:
    return file.startswith((_PACKAGE, contextlib.__file__)) or bool(_BINDINGS.search(file))


def native_call_site() -> Site:
    """A file and line. Without debug information it is a function's name, or else an address."""
    site = _sites.get(_call_stack()(None)) or cast(_LazySite, lazy_native_call_site())
    return site.resolved


def lazy_native_call_site() -> Site:
    """Acts as a `Site`, but runs addr2line only if something looks at it."""
    key = _call_stack()(None)
    if (site := _sites.get(key)) is None:
        addresses = (ctypes.c_void_p * _STACK_DEPTH)()
        _call_stack()(addresses)
        if len(_sites) >= _MOST_STACKS:
            _sites.clear()
        frames = (_frame_at(address) for address in addresses if address)
        site = _sites[key] = _LazySite([frame for frame in frames if frame is not None])
    return cast(Site, site)


class _Frame(NamedTuple):
    module: str
    offset: int


class _LazySite:
    def __init__(self, frames: list[_Frame]) -> None:
        self._frames = frames

    @cached_property
    def resolved(self) -> Site:
        places = (place for frame in self._frames for place in _places(frame))
        return next((site for site, is_wrapper in places if not is_wrapper), UNKNOWN)

    def __iter__(self) -> Iterator[object]:
        return iter(self.resolved)

    def __getitem__(self, index: int) -> object:
        return self.resolved[index]

    def __eq__(self, other: object) -> bool:
        return self.resolved == other

    def __hash__(self) -> int:
        return hash(self.resolved)


_sites: dict[int, _LazySite] = {}


@functools.cache
def _call_stack() -> Callable[[object], int]:
    spec = importlib.util.find_spec("aiocl._icd.libaiocl")
    assert spec is not None
    prototype = ctypes.PYFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p)
    return prototype(("aiocl_call_stack", ctypes.PyDLL(spec.origin)))


class _ModuleInfo(ctypes.Structure):
    """The C library's `Dl_info`."""

    _fields_ = (
        ("file", ctypes.c_char_p),
        ("base", ctypes.c_void_p),
        ("symbol", ctypes.c_char_p),
        ("symbol_address", ctypes.c_void_p),
    )


@functools.lru_cache(_MOST_STACKS)
def _frame_at(return_address: int) -> _Frame | None:
    """The file and offset of a call, or None if it is in the loader or in the shim."""
    # A return address is just after the call, which may already be on the next line.
    address, info = return_address - 1, _ModuleInfo()
    if not ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), ctypes.byref(info)):
        return None
    if _PLUMBING.match(os.path.basename(os.fsdecode(info.file))):
        return None
    base = 0 if ctypes.string_at(info.base + 16, 2) == _FIXED_ADDRESSES else info.base
    return _Frame(_path_of(info.base) or os.fsdecode(info.file), address - base)


@functools.cache
def _path_of(base: int) -> str | None:
    """The full path of a loaded file. dladdr gives only the name as it was typed."""
    with Path("/proc/self/maps").open(errors="surrogateescape") as maps:
        for line in maps:
            if int(line.partition("-")[0], 16) == base and "/" in line:
                return line[line.index("/") :].rstrip("\n")
    return None


@functools.lru_cache(_MOST_STACKS)
def _places(frame: _Frame) -> list[tuple[Site, bool]]:
    """A frame's inlined calls, innermost first, and whether each is in a C++ wrapper."""
    command = ["addr2line", "--functions", "--inlines", "--demangle", "-e", frame.module]
    try:
        output = subprocess.run(
            [*command, hex(frame.offset)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=30,
            env=os.environ | {"DEBUGINFOD_URLS": "", "LD_PRELOAD": ""},
            start_new_session=True,  # Ctrl-C at the terminal must not reach it.
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        output = b""
    lines = os.fsdecode(output).splitlines() or ["??", "??"]
    address = f"{os.path.basename(frame.module)}+{frame.offset:#x}"
    places = []
    for function, location in zip(lines[::2], lines[1::2], strict=False):
        is_wrapper = bool(_WRAPPER_FUNCTIONS.match(function))
        if found := _FILE_AND_LINE.fullmatch(location):
            is_wrapper |= bool(_WRAPPER_FILES.search(found[1]))
            places.append(((found[1], int(found[2])), is_wrapper))
        else:
            name = address if function == "??" else f"{function.partition('(')[0]} at {address}"
            places.append(((name, 0), is_wrapper))
    return places
