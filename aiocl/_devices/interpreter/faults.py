"""Puts a launch's fault into words."""

from typing import NamedTuple

from aiocl._compiler import Bytecode, signed
from aiocl._core.bytecode import FaultKind
from aiocl._core.launch import Launch


class Fault(NamedTuple):
    kind: FaultKind
    description: str
    file: str
    line: int
    global_id: tuple[int, int, int]
    address: int


def _bytes(count: int) -> str:
    return "1 byte" if count == 1 else f"{count} bytes"


def read_fault(launch: Launch, code: Bytecode) -> Fault | None:
    if launch.fault is None:
        return None
    number, instruction, global_id, address, size, write, region, start, extent = launch.fault
    kind = FaultKind(number)
    named = 0 <= region < len(code.regions)
    name = f"'{code.regions[region].name}'" if named else "the memory that its pointer is in"
    access = f"{'wrote' if write else 'read'} {_bytes(size)}"
    offset = signed(address - start, 64)
    if kind == FaultKind.OUT_OF_BOUNDS:
        if not extent:
            text = f"{access} through {name}, which points to no memory that the launch may use"
        else:
            side = "before the start" if offset < 0 else "past the end"
            where = "" if offset == extent else f", at offset {offset}"
            text = f"{access} {side} of {name} ({_bytes(extent)}){where}"
    elif kind == FaultKind.NULL:
        text = f"{access} through a null pointer" + (f" ({name})" if named and not start else "")
    elif kind == FaultKind.STRAY:
        text = f"{access} at {address:#x}, outside all the memory that the launch may use"
    elif kind == FaultKind.READ_ONLY:
        text = f"{access} to {name}, which is read-only"
    elif kind == FaultKind.MISALIGNED:
        text = f"used an atomic of {_bytes(size)} at offset {offset} of {name}, which is misaligned"
    elif kind == FaultKind.ARRAY_INDEX:
        text = "indexed an array out of bounds" + (f", at {signed(address, 64)}" if size else "")
    elif kind == FaultKind.BARRIER:
        text = f"reached a barrier with only {size} of a group's {address} work-items"
        text += "; this one did" if size * 2 < address else "; this one did not"
    elif kind == FaultKind.UNREACHABLE:
        text = "reached code whose behaviour is undefined, or a trap"
    else:
        text = "could not get the private and local memory for a work-group"
    is_access = kind <= FaultKind.MISALIGNED
    return Fault(kind, text, *code.location(instruction), global_id, address * is_access)
