"""The buffer that a launch's printf calls fill with records, and the text that it yields."""

import mmap
from collections.abc import Callable

import numpy as np

from aiocl._compiler import KernelCode, format_printf
from aiocl._core.bytecode import PRINT_CAPACITY


class PrintBuffer:
    def __init__(self, kernel: KernelCode) -> None:
        self._calls = kernel.prints
        longest = max(sum(count for count, _, _ in call) for call in kernel.prints)
        pages = mmap.mmap(-1, PRINT_CAPACITY + 8 * (longest + 2), flags=mmap.MAP_PRIVATE)
        self._words = np.frombuffer(pages, np.uint64)
        self.region = self._words.ctypes.data, self._words.nbytes, True

    def text(self, read_string: Callable[[int], bytes]) -> bytes:
        words, pieces, at = self._words[1:], [], 0
        used = int(self._words[0]) // 8
        # A launch that was stopped may have left a record unwritten.
        while at < min(used, PRINT_CAPACITY // 8) and 0 < words[at] <= len(self._calls):
            call, arguments = self._calls[int(words[at]) - 1], []
            at += 1
            for count, size, is_float in call:
                bits = words[at : at + count].astype(f"u{size}")
                arguments.append(bits.view(f"f{size}") if is_float else bits)
                at += count
            form, *values = arguments
            pieces.append(format_printf(read_string(int(form[0])), values, read_string))
        if PRINT_CAPACITY // 8 <= at < used:
            pieces.append(b"[aiocl: printf's buffer is full; the rest of the output is lost]\n")
        return b"".join(pieces)
