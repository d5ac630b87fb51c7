"""Link units and the built-ins that they use into one module, with every call inlined."""

import os
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from aiocl._compiler import library
from aiocl._compiler.clang import Child, Job
from aiocl._compiler.errors import BuildFailure
from aiocl._compiler.ir.long_long import split_long_longs
from aiocl._compiler.ir.private_variables import keep_private_accesses, without_keeping
from aiocl._compiler.ir.undefined_behaviour import define_behaviour
from aiocl._compiler.program import Unit
from aiocl._compiler.resolution import (
    Exports,
    check_calls,
    check_resolved,
    definition_of,
    find_exports,
)
from aiocl._compiler.symbols import Module, Symbol

# Clang's own driver is what turns the vectorisers on, so they are off here. -fno-builtin keeps
# loops from becoming calls of memset and memcpy.
OPTIMISED = ("-O2", "-fno-builtin")
UNOPTIMISED = ("-O0",)
# The optimiser's time grows with the square of a function's instructions.
MOST_TO_OPTIMISE = 200_000
_LINKAGE = re.compile(r"^define (available_externally |internal |weak |linkonce_odr )?")
_ATTRIBUTE_GROUP = re.compile(r" #\d+( |$)")
_AGAINST_INLINING = re.compile(r" (noinline|optnone)\b")
_SYNCHRONISING = re.compile(r"barrier|fence|atom|work_group|wait_group")


class Linker:
    """Checks the units when made. Units from `optional` count only where the others use them."""

    def __init__(self, job: Job, required: Sequence[Unit], optional: Sequence[Unit]) -> None:
        self._job = job
        modules = [
            Module(unit.name, split_long_longs(unit.ir, job.checkpoint), job.checkpoint)
            for unit in (*required, *optional)
        ]
        exports = find_exports(modules)
        self.can_optimise = check_calls(modules, exports, job.limits) <= MOST_TO_OPTIMISE
        wanted = [
            [name for name, symbol in module.symbols.items() if not definition_of(symbol, exports)]
            for module in modules
        ]
        built_ins = [library.resolve(names) if names else {} for names in wanted]
        roots = [
            symbol
            for position, module in enumerate(modules)
            for symbol in module.symbols.values()
            if position < len(required) or symbol.is_kernel
        ]
        check_resolved(roots, exports, {name for found in built_ins for name in found})
        imported = {
            defined
            for module in modules
            for symbol in module.symbols.values()
            if (defined := definition_of(symbol, exports)) and defined is not symbol
        }
        synchronises = any(_SYNCHRONISING.search(name) for names in wanted for name in names)
        job.start_spare()
        self._paths = [
            job.write(_rewrite(module, exports, imported, found, synchronises))
            for module, found in zip(modules, built_ins, strict=True)
        ]
        self._bitcode: list[str] | None = None

    def link(self, optimise: bool) -> str:
        ir = self._run(optimise)
        if " = mul nuw i128 " in ir:
            # The optimiser has recognised a hand-written mul_hi. If that cannot be split, the
            # lowering refuses it, and the build falls back on unoptimised code.
            again = Unit("", without_keeping(ir), True, (), {})
            with suppress(BuildFailure):
                return Linker(self._job, [again], [])._run(optimise)
        return ir

    def _run(self, optimise: bool) -> str:
        if self._bitcode is None:
            self._bitcode = [self._job.write(data) for data in self._assemble(self._paths[1:])]
        arguments = [
            *(OPTIMISED if optimise and self.can_optimise else UNOPTIMISED),
            *(word for path in self._bitcode for word in ("-mlink-bitcode-file", path)),
            *("-w", "-emit-llvm", "-o", "-", "-x", "ir", self._paths[0]),
        ]
        return self._output(self._job.start(arguments)).decode()

    def _assemble(self, paths: list[str]) -> Iterator[bytes]:
        """Clang links one module of text with any number of bitcode."""
        running: deque[Child] = deque()
        for path in paths:
            if len(running) == len(os.sched_getaffinity(0)):
                yield self._output(running.popleft())
            arguments = ["-disable-llvm-passes", "-emit-llvm-bc", "-o", "-", "-x", "ir", path]
            running.append(self._job.start(arguments))
        self._job.start_spare()
        yield from map(self._output, running)

    def _output(self, child: Child) -> bytes:
        outcome = self._job.finish(child)
        if not outcome.succeeded:
            raise BuildFailure(outcome.log or "error: Clang could not link the program")
        return outcome.output


def _rewrite(
    module: Module,
    exports: Exports,
    imported: set[Symbol],
    built_ins: Mapping[str, str],
    synchronises: bool,
) -> bytes:
    """The module's text, set to be inlined, and with its built-ins defined."""
    lines = module.lines.copy()
    used = {name for symbol in module.symbols.values() for name in symbol.uses}
    for name, symbol in module.symbols.items():
        if symbol.is_function and symbol.is_defined:
            is_overridden = definition_of(symbol, exports) is not symbol
            lines[symbol.index] = _header(symbol, symbol in imported, is_overridden, synchronises)
        elif not symbol.is_defined and name in built_ins:
            lines[symbol.index] = ""
        elif symbol.linkage == "private" and name not in used and not symbol.uses:
            lines[symbol.index] = ""  # the sanitiser's type descriptions, which traps do not use
    for user in module.symbols.values():
        for name, indexes in user.uses.items():
            declared = module.symbols[name]
            defined = definition_of(declared, exports)
            if defined is not None and defined.name != name:
                for index in (*indexes, declared.index):
                    lines[index] = lines[index].replace(f"@{name}(", f"@{defined.name}(")
    define_behaviour(lines)
    keep_private_accesses(lines, module.types)
    for index in module.attribute_groups:
        lines[index] = _AGAINST_INLINING.sub("", lines[index])
    own = {name for name, symbol in module.symbols.items() if symbol.is_defined}
    lines += [text for name, text in built_ins.items() if name not in own]
    step = 1 << 14
    return b"\n".join("\n".join(lines[i : i + step]).encode() for i in range(0, len(lines), step))


def _header(function: Symbol, is_imported: bool, is_overridden: bool, synchronises: bool) -> str:
    header = function.header
    if synchronises:
        # LLVM takes `restrict` to mean that no other work-item writes there, even at a barrier.
        header = header.replace(" noalias ", " ")
    if function.is_kernel:
        return _LINKAGE.sub("define ", header)
    header = _ATTRIBUTE_GROUP.sub(r" alwaysinline\g<0>", header, count=1)
    if is_overridden:
        return header
    if is_imported:
        return _LINKAGE.sub("define ", header)
    # An internal function is deleted once inlined, and cannot clash with another unit's.
    return _LINKAGE.sub("define internal ", re.sub(r" (hidden|protected) ", " ", header, count=1))
