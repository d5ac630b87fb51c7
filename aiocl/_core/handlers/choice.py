"""Chooses the instruction set, and loads the handlers that were compiled for it."""

import importlib
import os
from typing import NamedTuple

from aiocl._core.bytecode import INSTRUCTIONS
from aiocl._core.handlers.cpu import has_avx2

_MODULES = (
    *("arithmetic", "atomics", "control", "division"),
    *("math_functions", "members", "memory", "sub_groups", "watching"),
)
AVAILABLE = ("baseline", "avx2") if has_avx2() else ("baseline",)
CHOSEN = os.environ.get("AIOCL_ISA", "").lower() or AVAILABLE[-1]


class Handlers(NamedTuple):
    addresses: list[int]
    """Of each opcode's handler."""
    math_functions: tuple[int, int]
    """The addresses of what native code calls for `math32` and `math64`."""
    fuses_mad: bool


def load_handlers() -> Handlers:
    if CHOSEN not in AVAILABLE:
        raise ValueError(f"AIOCL_ISA is {CHOSEN!r}; this machine runs {' or '.join(AVAILABLE)}")
    modules = {name: importlib.import_module(f"{__package__}.{name}_{CHOSEN}") for name in _MODULES}
    by_name = {name: at for module in modules.values() for name, at in module.HANDLERS.items()}
    addresses = [by_name[instruction.name] for instruction in INSTRUCTIONS]
    return Handlers(
        addresses, modules["math_functions"].MATH_FUNCTIONS, modules["arithmetic"].FUSES_MAD
    )
