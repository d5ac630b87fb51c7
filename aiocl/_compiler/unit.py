"""What one source compiles to. A compiled object holds one unit; a linked program, several."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from aiocl._compiler.dependencies import Dependencies
from aiocl._model import KernelSignature, cached_property

OWN_TEXT = ""
"""Stands for the unit's own name among its texts, so that they do not depend on that name."""


@dataclass(frozen=True)
class Unit:
    """One translation unit: IR that no pass has touched, and its kernels' signatures."""

    name: str
    ir: str
    optimise: bool
    kernels: tuple[KernelSignature, ...]
    texts_digest: str
    """Finds `texts` in the cache. Binaries hold this in their place."""
    texts: Mapping[str, str] | None = field(default=None, compare=False)
    """The text of each file by its name, or None if this machine does not have them."""
    allows_non_uniform_groups: bool = True

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.ir.encode()).digest()

    @cached_property
    def files(self) -> list[str]:
        """The names of the files that its code comes from."""
        from aiocl._compiler import ir  # late, to keep start-up quick

        return ir.files_in(self.ir)

    @cached_property
    def code_digest(self) -> bytes:
        """A digest that is the same for units which differ only in the names of their files."""
        from aiocl._compiler import ir  # late, to keep start-up quick

        nameless = ir.rename_files(self.ir, dict.fromkeys(self.files, ""))
        return hashlib.sha256(nameless.encode()).digest()

    def renamed(self, name: str) -> "Unit":
        """The unit as if its source had been given another name."""
        from aiocl._compiler import ir  # late, to keep start-up quick

        if name == self.name:
            return self
        text = ir.rename_files(self.ir, {self.name: name})
        kernels = tuple(_moved(kernel, self.name, name) for kernel in self.kernels)
        return replace(self, name=name, ir=text, kernels=kernels)


class Compiled(NamedTuple):
    """The result of a compile.

    `unit` is None if the source has errors. `dependencies` is None if the result cannot be cached.
    """

    unit: Unit | None
    log: str
    dependencies: Dependencies | None


def _moved(kernel: KernelSignature, old: str, new: str) -> KernelSignature:
    # Clang calls a struct without a name by the place of its definition.
    parameters = tuple(
        replace(parameter, type_name=parameter.type_name.replace(old, new))
        for parameter in kernel.parameters
    )
    return replace(kernel, parameters=parameters, file=new if kernel.file == old else kernel.file)


def by_role(texts: Mapping[str, str], own_name: str) -> dict[str, str]:
    """Turn texts that are all listed by name into the form that `Unit.texts` has."""
    others = {name: text for name, text in texts.items() if name not in (own_name, OWN_TEXT)}
    return others | {OWN_TEXT: texts[own_name]}
