"""Turns addresses in native code into files, lines and functions, with LLVM's tools or binutils."""

import bisect
import ctypes
import functools
import itertools
import os
import re
from pathlib import Path
from typing import NamedTuple

from aiocl._model import Site

_MOST_ADDRESSES = 1 << 16
_FILE_AND_LINE = re.compile(r"(.+):([1-9]\d*)( \(discriminator \d+\))?")
_SIZED_FUNCTION = re.compile(r"^([0-9a-f]+) ([0-9a-f]+) [TtWwi] (.+)$", re.MULTILINE)
_LINE_ROW = re.compile(r"^(\S.*?) +(\d+|-) +(0x[0-9a-f]+|0)(?: +\d+)?(?: +x)? *$", re.MULTILINE)
_FIXED_ADDRESSES = b"\x02\x00"  # An ELF file that is not relocated has this (ET_EXEC) at offset 16.


class Frame(NamedTuple):
    module: str
    offset: int


class Source(NamedTuple):
    """What is known of a frame, or of a call that was inlined into it."""

    site: Site
    """Without debug information, its file is an address, with a function if that is certain."""
    function: str
    """Its symbol, which is mangled in C++."""


class _Span(NamedTuple):
    start: int
    end: int
    name: str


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
    options = ["--addresses", "--functions", "--inlines", "-e", module]
    questions = "".join(f"{offset:#x}\n" for offset in offsets)
    by_llvm = _output_of(["llvm-addr2line", *options], questions)
    output = by_llvm or _output_of(["addr2line", *options], questions)
    _, *parts = re.split(r"^(0x[0-9a-f]+)\n", output, flags=re.MULTILINE)
    answers = {int(at, 16): text for at, text in zip(parts[::2], parts[1::2], strict=True)}
    for offset in offsets:
        frame, lines = Frame(module, offset), answers.get(offset, "").splitlines()
        # Where it knows no line, addr2line names the nearest symbol, even one that ends earlier.
        sources = [
            Source((found[1], int(found[2])), function)
            for function, location in zip(lines[::2], lines[1::2], strict=False)
            if (found := _FILE_AND_LINE.fullmatch(location))
        ]
        if sources and not by_llvm:
            sources[0] = _with_right_file(sources[0], frame)
        _sources[frame] = sources or [_without_line(frame)]


def _with_right_file(source: Source, frame: Frame) -> Source:
    """In DWARF 5, GNU's addr2line can give a header's line the name of the file that includes it.

    readelf reads the same table correctly, though it does not tell the header's folder.
    """
    file, line = source.site
    name = os.path.basename(_name_at(frame.offset, _files_in(frame.module)) or file)
    return source if name == os.path.basename(file) else source._replace(site=(name, line))


def _without_line(frame: Frame) -> Source:
    address = f"{os.path.basename(frame.module)}+{frame.offset:#x}"
    function = _name_at(frame.offset, _functions_in(frame.module)).partition("@")[0]
    return Source((f"{_plain_name(function)} at {address}" if function else address, 0), function)


def _name_at(offset: int, spans: list[_Span]) -> str:
    after = bisect.bisect_right(spans, offset, key=lambda span: span.start)
    return spans[after - 1].name if after and offset < spans[after - 1].end else ""


@functools.cache
def _plain_name(symbol: str) -> str:
    """A function's name as the source has it, without its parameters and its type."""
    name = _output_of(["c++filt", "--no-params", symbol]) if symbol.startswith("_Z") else ""
    return name.strip().replace("(anonymous namespace)::", "") or symbol


@functools.cache
def _files_in(module: str) -> list[_Span]:
    """The stretches of code whose lines are in one source file, in order."""
    spans, sequence = list[_Span](), list[tuple[int, str]]()
    output = _output_of(["readelf", "--wide", "--debug-dump=decodedline", module])
    for name, line, address in map(re.Match.groups, _LINE_ROW.finditer(output)):
        if line == "-" or not sequence or name != sequence[-1][1]:
            sequence.append((int(address, 16), name))
        if line == "-":
            if sequence[0][0]:  # The lines of code that the linker has dropped start at 0.
                pairs = itertools.pairwise(sequence)
                spans += (_Span(start, end, file) for (start, file), (end, _) in pairs)
            sequence.clear()
    return sorted(spans)


@functools.cache
def _functions_in(module: str) -> list[_Span]:
    """The functions whose size is known, in order."""
    command = ["nm", "--print-size", "--defined-only", module]
    output = _output_of(command) or _output_of([*command, "--dynamic"])
    return sorted(
        _Span(int(start, 16), int(start, 16) + int(size, 16), name)
        for start, size, name in _SIZED_FUNCTION.findall(output)
    )


def _output_of(command: list[str], given: str = "") -> str:
    import subprocess  # It is slow to load, and only a message needs it.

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
