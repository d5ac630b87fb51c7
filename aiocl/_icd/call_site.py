"""Finds where in a native program the current OpenCL call was made.

The shim gives the return addresses of each call. They become files and lines only if something
looks at the site, because that takes other processes.
"""

import ctypes
import importlib.util
import itertools
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, cast

from aiocl._icd.symbols import Frame, frame_at, sources_of
from aiocl._model import Site, Stack, StackedSite, cached_property, current_test

_STACK_DEPTH = 48  # This must equal STACK_DEPTH in the shim.
_MOST_STACKS = 1 << 16
# A wheel's copy of a library has a hash in its name, and an old C library has its version.
_REST_OF_NAME = r"(-[0-9a-f]{8}|-[\d.]+)?\.so\b[^/]*$"
_PLUMBING = re.compile(rf"/(libaiocl\.[^/]+|libOpenCL){_REST_OF_NAME}")
_RUNTIME = re.compile(
    rf"/(lib(c|pthread|ffi|[at]san|python[\d.]+[a-z]?)|ld(-linux[\w-]*)?){_REST_OF_NAME}"
    r"|/lib-dynload/"
    rf"|^{re.escape(os.path.dirname(os.path.dirname(os.path.realpath(__file__))))}/"
    rf"|^{re.escape(os.path.realpath(sys.executable))}$"  # It may have libpython linked in.
)
_SYSTEM_LIBRARIES = re.compile(r"^(/usr(/local)?)?/lib(32|64)?/|/(site|dist)-packages/")
_SYSTEM_HEADERS = re.compile(r"/usr(/local)?/include/")
_WRAPPER_FILES = re.compile(r"/(Open)?CL/(cl2?|opencl)\.hpp$|/boost/compute/|/include/c\+\+/")
# A mangled name starts with its function's namespace, here `cl`, `boost::compute` or `std`.
_WRAPPER_FUNCTIONS = re.compile(r"_ZZ*(N[rVKRO]*(2cl|5boost7compute|S[tabsiod])|St)")
_AT_ENTRY = 9
_START_BYTES = 64  # `_start` is shorter, and only the compiler's own start-up code follows it.


def native_call_site() -> Site:
    key = _call_stack(None)
    if (site := _sites.get(key)) is None:
        if len(_sites) >= _MOST_STACKS:
            _sites.clear()
        site = _sites[key] = site_of_addresses(_return_addresses())
    return site


def site_of_addresses(addresses: Iterable[int]) -> Site:
    """The site of a native stack, given as return addresses, innermost first.

    The frames of the C library, of Python and of aiocl are skipped. To name the very instruction
    that raised a signal, add 1 to its address.
    """
    return cast(Site, _LazySite(list(_frames_at(addresses)), current_test()))


def calling_module() -> str:
    """The path of the executable or library that made the current call, or ""."""
    return next((frame.module for frame in _frames_at(_return_addresses())), "")


def _return_addresses() -> list[int]:
    addresses = (ctypes.c_void_p * _STACK_DEPTH)()
    _call_stack(addresses)
    return list(filter(None, addresses))


def _frames_at(addresses: Iterable[int]) -> Iterator[Frame]:
    outside_start = (at for at in addresses if not 0 < at - _START <= _START_BYTES)
    frames = filter(None, map(frame_at, outside_start))
    return (frame for frame in frames if not _PLUMBING.search(frame.module))


class _LazySite:
    """Acts as a `StackedSite`."""

    def __init__(self, frames: list[Frame], test: str) -> None:
        self._frames = frames
        self.test = test

    @cached_property
    def _resolved(self) -> StackedSite:
        return StackedSite.of(_stack_of(self._frames), self.test)

    @property
    def stack(self) -> Stack:
        return self._resolved.stack

    def __iter__(self) -> Iterator[object]:
        return iter(self._resolved)

    def __getitem__(self, index: Any) -> object:
        return self._resolved[index]

    def __eq__(self, other: object) -> bool:
        return self._resolved == other

    def __hash__(self) -> int:
        return hash(self._resolved)


class _Call(NamedTuple):
    site: Site
    is_system: bool
    run: int
    """Calls with the same number have no frame of the C library or of Python between them."""


def _stack_of(frames: list[Frame]) -> Stack:
    calls = list(_calls_in(frames))
    candidates = [index for index, call in enumerate(calls) if not call.is_system]
    with_lines = [index for index in candidates if calls[index].site[1]]
    own = next(iter(with_lines or candidates), len(calls))
    # What lies beyond the C library, such as a thread's start, is not a caller that the user wrote.
    callers = [call for call in calls[own:] if call.run == calls[own].run and not call.is_system]
    return Stack.of([call.site for call in calls[:own]], [call.site for call in callers])


def _calls_in(frames: list[Frame]) -> Iterator[_Call]:
    runs = itertools.groupby(frames, lambda frame: bool(_RUNTIME.search(frame.module)))
    for run, (is_runtime, members) in enumerate(runs):
        for frame in () if is_runtime else members:
            for site, function in sources_of(frame):
                if not (_WRAPPER_FUNCTIONS.match(function) or _WRAPPER_FILES.search(site[0])):
                    found = _SYSTEM_LIBRARIES.search(frame.module) or _SYSTEM_HEADERS.match(site[0])
                    yield _Call(site, bool(found), run)


def _entry_point() -> int:
    """The address of the executable's `_start`."""
    getauxval = ctypes.CFUNCTYPE(ctypes.c_ulong, ctypes.c_ulong)(("getauxval", ctypes.CDLL(None)))
    return int(getauxval(_AT_ENTRY))


def _shim_function() -> Callable[[object], int]:
    spec = importlib.util.find_spec("aiocl._icd.libaiocl")
    assert spec is not None
    prototype = ctypes.PYFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p)
    return prototype(("aiocl_call_stack", ctypes.PyDLL(spec.origin)))


_START = _entry_point()
_sites: dict[int, Site] = {}
_call_stack = _shim_function()  # A finaliser may be the first to ask, when nothing can be imported.
