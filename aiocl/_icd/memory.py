"""Reads and writes the program's memory by address."""

import ctypes
import struct
import sys
from collections.abc import Sequence

from aiocl._core.blocks import load_word
from aiocl._model import Error, ErrorCode

# One view of the whole address space is several times as fast as a ctypes object per access.
MEMORY = memoryview((ctypes.c_char * sys.maxsize).from_address(0)).cast("B")

store_int32 = struct.Struct("i").pack_into


def load_bytes(address: int, size: int) -> bytes:
    return MEMORY[address : address + size].tobytes()


def load_string(address: int) -> bytes:
    return ctypes.string_at(address)


def store_bytes(address: int, data: bytes) -> None:
    MEMORY[address : address + len(data)] = data


def store_words(address: int, words: Sequence[int]) -> None:
    struct.pack_into(f"{len(words)}Q", MEMORY, address, *words)


def store_optional_int32(address: int, value: int) -> None:
    if address:
        store_int32(MEMORY, address, value)


def required(address: int, name: str, code: int = ErrorCode.INVALID_VALUE) -> int:
    if not address:
        raise Error(f"{name} is NULL", code)
    return address


def load_properties(address: int, known: Sequence[int], code: int) -> dict[int, int] | None:
    """Read a list of names and values that ends with zero. A NULL list gives None."""
    if not address:
        return None
    properties: dict[int, int] = {}
    while name := load_word(address):
        if name not in known:
            raise Error(f"property {name:#x} is not supported", code)
        if name in properties:
            raise Error(f"property {name:#x} is given twice", code)
        properties[name] = load_word(address + 8)
        address += 16
    return properties


def flatten_properties(properties: dict[int, int] | None) -> list[int]:
    """The list that `load_properties` read, as the info queries give it back."""
    if properties is None:
        return []
    return [*(word for pair in properties.items() for word in pair), 0]
