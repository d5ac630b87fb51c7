"""The buffer that a launch's printf calls fill with records, and the text that it yields."""

import functools
import mmap
import select
from collections.abc import Callable, Iterator

from aiocl import _compiler as compiler
from aiocl._compiler import KernelCode
from aiocl._core.blocks import address_of
from aiocl._core.bytecode import PRINT_CAPACITY

_MOST_RECORDS_IN_A_CHUNK = 1024
_MOST_BYTES_COPIED = 1 << 18


class PrintBuffer:
    def __init__(self, kernel: KernelCode, read_string: Callable[[int], bytes]) -> None:
        self._calls = kernel.prints
        self._read_string = read_string
        # A record holds the call's number, counted from 1, and each component of its arguments.
        self._lengths = [1 + sum(count for count, _, _ in call) for call in kernel.prints]
        size = PRINT_CAPACITY + 8 * (max(self._lengths) + 1)
        self._words = memoryview(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)).cast("Q")
        self.region = address_of(self._words), size, True, 0

    @property
    def used(self) -> int:
        """The bytes of all records, including those that did not fit."""
        return self._words[0]

    def shrink(self) -> None:
        """Once the launch has ended, give back the room that it did not use, if that is quick.

        A program may keep the output of thousands of launches, and each buffer is a large mapping.
        """
        if self.used <= _MOST_BYTES_COPIED:
            self._words = memoryview(self._words[: 1 + self.used // 8].tobytes()).cast("Q")

    def chunks(self) -> Iterator[bytes]:
        """The text in pieces, each of which is quick to make, and may be empty.

        A piece holds whole calls, and as far as they allow, no more than a pipe takes at once. So
        the output of other threads and processes does not land in the middle of a call's.
        """
        chunk, records = bytearray(), 0
        for text in self._texts():
            if len(chunk) + len(text) > select.PIPE_BUF or records == _MOST_RECORDS_IN_A_CHUNK:
                yield bytes(chunk)
                chunk, records = bytearray(), 0
            chunk += text
            records += 1
        yield bytes(chunk)

    def _texts(self) -> Iterator[bytes]:
        read_string = functools.lru_cache(self._read_string)

        @functools.lru_cache(len(self._calls) + 128)
        def format_of(call: int, address: int) -> compiler.PrintFormat:
            return compiler.PrintFormat(read_string(address), self._calls[call][1:], read_string)

        words, lengths, at = self._words[1:], self._lengths, 0
        end = min(self.used, PRINT_CAPACITY) // 8
        # A launch that was stopped may have left a record unwritten.
        while at < end and 0 <= (call := words[at] - 1) < len(lengths):
            record, at = at, at + lengths[call]
            # Calls that found no room wrote their records just past the end, over part of this one.
            if not PRINT_CAPACITY < 8 * at < self.used:
                yield format_of(call, words[record + 1]).apply(words[record + 2 : at])
        if PRINT_CAPACITY <= 8 * at < self.used:
            yield b"[aiocl: printf's buffer is full; the rest of the output is lost]\n"
