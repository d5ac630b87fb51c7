"""Where in the user's program something was made.

A site is the user's own line, even if a library made the call. It can also carry a short stack, and
the pytest test that was running. Both are extras: a site always compares as its file and line.
"""

import contextlib
import functools
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from types import FrameType
from typing import Self

from aiocl._core.stacks import NearestLine, StackMemo
from aiocl._model.text import printable

Site = tuple[str, int]
"""A file and a line; the line is 0 for a place that has none, such as a C function."""

UNKNOWN_SITE: Site = ("the host program", 0)
MOST_LIBRARY_FRAMES = 5
MOST_CALLERS = 3

_OURS = (os.path.dirname(os.path.dirname(__file__)) + os.sep, contextlib.__file__)
_BINDINGS = re.compile(r"/(pyopencl|pytools)/(?!(examples|test)/)|^<generated")
_PACKAGES = re.compile(r"/(site|dist)-packages/|^<(frozen|attrs|decorator-gen)\b")
# xdist and multiprocessing start their workers with `python -c`, and these commands.
_WORKER_COMMANDS = ("import sys;exec(eval(sys.stdin.readline()))", "from multiprocessing.")
_INSTALLED = (
    os.path.dirname(os.__file__) + os.sep,
    *(os.path.join(prefix, "bin", "") for prefix in (sys.prefix, "/usr", "/usr/local")),
    os.path.expanduser("~/.local/bin/"),
)
_MOST_REMEMBERED = 4096
_TEST_VARIABLE = "PYTEST_CURRENT_TEST"

# These say whose a file is. They are plain numbers, because every command compares them.
_PLUMBING, _LIBRARY, _USER = range(3)


class Stack(tuple[Site, ...]):
    """Frames, innermost first: a few in libraries, then the user's own line and a few callers."""

    library_frames = 0
    """How many frames come before the user's own. If the user has none, that is all of them."""

    @classmethod
    def of(cls, in_libraries: Sequence[Site], own: Sequence[Site]) -> Self:
        stack = cls((*in_libraries[:MOST_LIBRARY_FRAMES], *own[: 1 + MOST_CALLERS]))
        stack.library_frames = min(len(in_libraries), MOST_LIBRARY_FRAMES)
        return stack

    @property
    def site(self) -> Site:
        """The user's own line, or else the innermost frame."""
        return self[self.library_frames % len(self)] if self else UNKNOWN_SITE


class StackedSite(tuple[str, int]):
    stack: Stack
    test: str

    @classmethod
    def of(cls, stack: Stack, test: str) -> Self:
        site = cls(stack.site)
        site.stack, site.test = stack, test
        return site


def stack_of(site: Site) -> Stack:
    """It is empty for a site that carries none, such as a line of a kernel."""
    return getattr(site, "stack", Stack())


def current_test() -> str:
    """The id of the pytest test that is running, here or in a parent process, or ""."""
    # The variable ends with the phase, as in "test_x.py::test_y (call)".
    return os.environ.get(_TEST_VARIABLE, "").rpartition(" (")[0]


def _is_users_command() -> bool:
    is_worker = any(word.startswith(_WORKER_COMMANDS) for word in sys.orig_argv)
    return sys.argv[:1] == ["-c"] and not is_worker


class _Owners(dict[str, int]):
    def __missing__(self, file: str) -> int:
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        if file.startswith(_OURS) or _BINDINGS.search(file):
            owner = _PLUMBING
        elif file == "<string>":  # That is `python -c`, or else generated code, as in a dataclass.
            owner = _USER if _is_users_command() else _LIBRARY
        else:
            owner = _LIBRARY if file.startswith(_INSTALLED) or _PACKAGES.search(file) else _USER
        self[file] = owner
        return owner


_OWNERS = _Owners()


def _site_of_this_stack() -> Site:
    return site_of_frames(_frames_from(sys._getframe(0)))


calling_site_with_stack = StackMemo(
    _site_of_this_stack, _OWNERS, _USER, 1 + MOST_CALLERS, _TEST_VARIABLE, _MOST_REMEMBERED
).ask
"""The user's line that made the current call, with the stack and the test."""

calling_site = NearestLine(_OWNERS, _USER, calling_site_with_stack, UNKNOWN_SITE).ask
"""The same line, more quickly. It has a stack only if a library is between."""


def entry_into_library() -> FrameType | None:
    """If a library made the current call for the user's code, the frame that this code called."""
    entry = None
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and (owner := _OWNERS[frame.f_code.co_filename]) != _USER:
        entry = frame if owner == _LIBRARY else entry
        frame = frame.f_back
    return None if frame is None else entry


def _frames_from(frame: FrameType | None) -> Iterator[Site]:
    while frame is not None:
        if _OWNERS[file := frame.f_code.co_filename]:  # Working out a line number takes time.
            yield file, frame.f_lineno or 0
        frame = frame.f_back


def site_of_frames(frames: Iterable[Site]) -> Site:
    """The site of a Python stack, which is given innermost first and may have aiocl's frames."""
    in_libraries: list[Site] = []
    own: list[Site] = []
    for frame in frames:
        owner = _OWNERS[frame[0]]
        if owner == _USER:
            own.append(frame)
            if len(own) > MOST_CALLERS:
                break
        elif owner == _LIBRARY and not own and len(in_libraries) < MOST_LIBRARY_FRAMES:
            in_libraries.append(frame)
    return _shared_site(tuple(in_libraries), tuple(own), current_test())


@functools.lru_cache(_MOST_REMEMBERED)
def _shared_site(in_libraries: Sequence[Site], own: Sequence[Site], test: str) -> Site:
    """The checks keep the sites of many commands and handles, most of which are alike."""
    return StackedSite.of(Stack.of(in_libraries, own), test)


def format_site(site: Site) -> str:
    file, line = site
    return printable(f"{os.path.basename(file)}:{line}" if line else file)


def format_stack(stack: Stack) -> str:
    """One line on what the stack adds to its site, or "" if it adds nothing."""
    if len(stack) < 2:
        return ""
    frames, own = [format_site(frame) for frame in stack], stack.library_frames % len(stack)
    parts = [f"calls through {' < '.join(frames[:own])}"] if own else []
    parts += [f"is called from {' < '.join(frames[own + 1 :])}"] if frames[own + 1 :] else []
    return f"{frames[own]} {', and '.join(parts)}"
