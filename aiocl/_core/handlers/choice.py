"""Chooses the instruction set, and loads the handlers that were compiled for it."""

import importlib
import os

from aiocl._core.bytecode import INSTRUCTIONS
from aiocl._core.handlers.cpu import has_avx2

_MODULES = (
    *("arithmetic", "atomics", "control", "division"),
    *("math_functions", "members", "memory", "sub_groups", "watching"),
)
AVAILABLE = ("baseline", "avx2") if has_avx2() else ("baseline",)
CHOSEN = os.environ.get("AIOCL_ISA", "").lower() or AVAILABLE[-1]


def load_handlers() -> list[int]:
    """The address of each opcode's handler."""
    if CHOSEN not in AVAILABLE:
        raise ValueError(f"AIOCL_ISA is {CHOSEN!r}; this machine runs {' or '.join(AVAILABLE)}")
    handlers: dict[str, int] = {}
    for name in _MODULES:
        handlers.update(importlib.import_module(f"aiocl._core.handlers.{name}_{CHOSEN}").HANDLERS)
    return [handlers[instruction.name] for instruction in INSTRUCTIONS]
