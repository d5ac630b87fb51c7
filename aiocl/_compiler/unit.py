"""What one source compiles to. A compiled object holds one unit; a linked program, several."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from aiocl._model import KernelSignature


@dataclass(frozen=True)
class Unit:
    """One translation unit: IR that no pass has touched, and the text of its files by name."""

    name: str
    ir: str
    optimise: bool
    kernels: tuple[KernelSignature, ...]
    sources: Mapping[str, str]

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.ir.encode()).digest()
