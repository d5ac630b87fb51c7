"""Turns addresses in native code into files, lines and functions, with the help of binutils."""

import bisect
import ctypes
import functools
import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from aiocl._model import Site

_MOST_ADDRESSES = 1 << 16
_FILE_AND_LINE = re.compile(r"(.+):([1-9]\d*)( \(discriminator \d+\))?")
_SIZED_FUNCTION = re.compile(r"^([0-9a-f]+) ([0-9a-f]+) [TtWwi] (.+)$", re.MULTILINE)
_FIXED_ADDRESSES = b"\x02\x00"  # An ELF file that is not relocated has this (ET_EXEC) at offset 16.


class Frame(NamedTuple):
    module: str
    offset: int


class Source(NamedTuple):
    """What is known of a frame, or of a call that was inlined into it."""

    site: Site
    """Without debug information, its file is an address, with a function if that is certain."""
    function: str


class _ModuleInfo(ctypes.Structure):
    """The C library's `Dl_info`."""

    _fields_ = (
        ("file", ctypes.c_char_p),
        ("base", ctypes.c_void_p),
        ("symbol", ctypes.c_char_p),
        ("symbol_address", ctypes.c_void_p),
    )


_sources: dict[Frame, list[Source]] = {}
_not_looked_up: dict[str, set[int]] = {}


@functools.lru_cache(_MOST_ADDRESSES)
def frame_at(return_address: int) -> Frame | None:
    """The file and offset of a call, or None if it is in no file. This starts no process."""
    # A return address is just after the call, which may already be on the next line.
    address, info = return_address - 1, _ModuleInfo()
    if not ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), ctypes.byref(info)):
        return None
    base = 0 if ctypes.string_at(info.base + 16, 2) == _FIXED_ADDRESSES else info.base
    frame = Frame(_path_of(info.base) or os.fsdecode(info.file), address - base)
    _not_looked_up.setdefault(frame.module, set()).add(frame.offset)
    return frame


@functools.cache
def _path_of(base: int) -> str | None:
    """The full path of a loaded file. dladdr gives only the name as it was typed."""
    with Path("/proc/self/maps").open(errors="surrogateescape") as maps:
        for line in maps:
            if int(line.partition("-")[0], 16) == base and "/" in line:
                return line[line.index("/") :].rstrip("\n")
    return None


def sources_of(frame: Frame) -> list[Source]:
    """A frame's inlined calls, innermost first, and then the frame itself."""
    if frame not in _sources:
        # Most of addr2line's time goes into reading the file, so it is asked about all at once.
        _look_up(frame.module, sorted({frame.offset, *_not_looked_up.pop(frame.module, ())}))
    return _sources[frame]


def _look_up(module: str, offsets: list[int]) -> None:
    command = ["addr2line", "--addresses", "--functions", "--inlines", "--demangle", "-e", module]
    output = _output_of(command, "".join(f"{offset:#x}\n" for offset in offsets))
    _, *parts = re.split(r"^(0x[0-9a-f]+)\n", output, flags=re.MULTILINE)
    answers = {int(at, 16): text for at, text in zip(parts[::2], parts[1::2], strict=True)}
    for offset in offsets:
        frame, lines = Frame(module, offset), answers.get(offset, "").splitlines()
        # Where it knows no line, addr2line names the nearest symbol, even one that ends earlier.
        _sources[frame] = [
            Source((found[1], int(found[2])), function)
            for function, location in zip(lines[::2], lines[1::2], strict=False)
            if (found := _FILE_AND_LINE.fullmatch(location))
        ] or [_without_line(frame)]


def _without_line(frame: Frame) -> Source:
    address = f"{os.path.basename(frame.module)}+{frame.offset:#x}"
    functions = _functions_in(frame.module)
    after = bisect.bisect_right(functions, frame.offset, key=lambda function: function[0])
    if not after or frame.offset >= functions[after - 1][1]:
        return Source((address, 0), "")
    function = functions[after - 1][2].replace("(anonymous namespace)::", "")
    return Source((f"{re.split('[(@]', function)[0]} at {address}", 0), function)


@functools.cache
def _functions_in(module: str) -> list[tuple[int, int, str]]:
    """The start, end and name of each function whose size is known, in order."""
    command = ["nm", "--print-size", "--defined-only", "--demangle", module]
    output = _output_of(command) or _output_of([*command, "--dynamic"])
    return sorted(
        (int(start, 16), int(start, 16) + int(size, 16), name)
        for start, size, name in _SIZED_FUNCTION.findall(output)
    )


def _output_of(command: list[str], given: str = "") -> str:
    try:
        result = subprocess.run(
            command,
            input=given.encode(),
            capture_output=True,
            timeout=30,
            env=os.environ | {"DEBUGINFOD_URLS": "", "LD_PRELOAD": ""},
            start_new_session=True,  # Ctrl-C at the terminal must not reach it.
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return os.fsdecode(result.stdout)
