"""Link units and the built-ins that they use into one module, with every call inlined."""

import re
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress

from aiocl._compiler import ir, library
from aiocl._compiler.clang import Child, Supervisor
from aiocl._compiler.errors import BuildFailure
from aiocl._compiler.resolution import (
    Exports,
    can_be_overridden,
    check_calls,
    check_resolved,
    definition_of,
    find_exports,
    source_name,
)
from aiocl._model import PLAIN_FORM, Coverable, Form, Scrutiny, cpu_count

# Only Clang's driver turns the vectorisers on, and we bypass it, so they stay off. -fno-builtin
# keeps loops from becoming calls of memset and memcpy.
OPTIMISED = ("-O2", "-fno-builtin")
UNOPTIMISED = ("-O0",)
# Clang prints the whole name of a label, but by default reads no more than 1,024 bytes of one.
_FROM_IR = ("-mllvm", "-non-global-value-max-name-size=-1", "-x", "ir")
# The optimiser's time grows with the square of a function's instructions.
MOST_TO_OPTIMISE = 200_000
_SYNCHRONISING = re.compile(r"barrier|fence|atom|work_group|wait_group")


class Linker:
    """Links modules. Making a linker already checks them, and rewrites them in place.

    A function of a module that is not `required` may use undefined symbols, as long as no kernel
    reaches it.
    """

    def __init__(
        self,
        supervisor: Supervisor,
        modules: Sequence[ir.Module],
        required: Collection[ir.Module],
        form: Form = PLAIN_FORM,
        text_at: Callable[[str, int], str | None] = lambda file, line: None,
    ) -> None:
        self._supervisor = supervisor
        scrutiny = form.scrutiny
        self.coverable: list[Coverable] = []
        for module in modules:
            ir.mark_variables(module, form.keeps_variables)
            ir.split_long_longs(module)
        exports = find_exports(modules)
        sizes = check_calls(modules, exports, supervisor.limits)
        self.can_optimise = max(sizes.values(), default=0) <= MOST_TO_OPTIMISE
        wanted = [
            [name for name, symbol in module.symbols.items() if not definition_of(symbol, exports)]
            for module in modules
        ]
        built_ins = [library.resolve(names, bool(scrutiny)) if names else {} for names in wanted]
        roots = [
            symbol
            for module in modules
            for symbol in module.symbols.values()
            if module in required or symbol.is_kernel
        ]
        check_resolved(roots, exports, {ir.VARIABLE}.union(*built_ins))
        imported = {
            defined
            for module in modules
            for symbol in module.symbols.values()
            if (defined := definition_of(symbol, exports)) and defined is not symbol
        }
        self.order_matters = any(map(can_be_overridden, imported))
        """Whether linking the same modules in another order could give other code."""
        synchronises = any(_SYNCHRONISING.search(name) for names in wanted for name in names)
        supervisor.start_clang_early()
        for module in modules:
            _set_linkages(module, exports, imported, synchronises)
        ranks = {function: rank for rank, function in enumerate(reversed(sizes))}
        discardable = _make_discardable(modules, imported, built_ins)
        flushes = any(ir.flushes_denormals(one) for module in modules for one in module.kernels())
        uses_sub_groups = any("sub_group" in name for found in built_ins for name in found)
        for module, found in zip(modules, built_ins, strict=True):
            if uses_sub_groups and not scrutiny:
                ir.mark_turns(module)
            if flushes:
                ir.flush_arguments(module, library.math_functions(found))
            _set_names(module, exports)
            ir.describe_indices(module, bool(scrutiny))
            if form.taps:
                names = {name: source_name(name) for name in found}
                self.coverable += ir.mark_points(module, form.taps, names, text_at)
            _rewrite(module, found, ranks, scrutiny)
        if not self.order_matters:
            # Linking keeps each module's functions together, so callers' modules go first too.
            last = {
                function.module: rank for function, rank in ranks.items() if function in imported
            }
            modules = sorted(modules, key=lambda module: last.get(module, -1))
        for name in discardable:
            # LLVM links a discardable function only if the first module already names it.
            modules[0].declare(name, ir.VOID, ())
        texts = (ir.with_plain_handles(ir.write_module(module)) for module in modules)
        self._paths = [supervisor.write(text) for text in texts]
        self._bitcode: list[str] | None = None

    def link(self, optimise: bool) -> str:
        """The IR of the whole program."""
        text = self.link_once(optimise)
        if ir.has_wide_products(text, self._supervisor.checkpoint):
            # The optimiser has made 128-bit products, and splitting them into 64-bit halves takes a
            # second link. If that fails, the lowering refuses this text, and the build falls back
            # on unoptimised code.
            again = ir.read_module(text, checkpoint=self._supervisor.checkpoint)
            ir.remove_calls(again, ir.KEEP, ir.END_TURN)  # That link adds its own.
            with suppress(BuildFailure):
                return Linker(self._supervisor, [again], [again]).link_once(optimise)
        return text

    def link_once(self, optimise: bool) -> str:
        if self._bitcode is None:
            self._bitcode = [
                self._supervisor.write(data) for data in self._assemble(self._paths[1:])
            ]
        arguments = [
            *(OPTIMISED if optimise and self.can_optimise else UNOPTIMISED),
            *(word for path in self._bitcode for word in ("-mlink-bitcode-file", path)),
            *("-w", "-emit-llvm", "-o", "-", *_FROM_IR, self._paths[0]),
        ]
        return self._output(self._supervisor.start(arguments)).decode()

    def _assemble(self, paths: list[str]) -> Iterator[bytes]:
        """Turn modules into bitcode, in parallel, since Clang can link only one text module."""
        running: deque[Child] = deque()
        for path in paths:
            if len(running) == cpu_count():
                yield self._output(running.popleft())
            arguments = ["-disable-llvm-passes", "-emit-llvm-bc", "-o", "-", *_FROM_IR, path]
            running.append(self._supervisor.start(arguments))
        self._supervisor.start_clang_early()
        yield from map(self._output, running)

    def _output(self, child: Child) -> bytes:
        outcome = self._supervisor.finish(child)
        if not outcome.succeeded:
            raise BuildFailure(outcome.log or "error: Clang could not link the program")
        return outcome.output


def _set_linkages(
    module: ir.Module, exports: Exports, imported: set[ir.Symbol], synchronises: bool
) -> None:
    """Leave only the kernels, and what other modules use, visible outside the module."""
    for function in module.functions():
        if not function.is_defined:
            continue
        if synchronises:
            # LLVM takes `restrict` to mean that no other work-item writes there, even at a barrier.
            ir.drop_restrict(function)
        if function.is_kernel or function in imported:
            function.linkage = ""
        elif definition_of(function, exports) is function:  # or else another module overrides it
            ir.make_internal(function)


def _make_discardable(
    modules: Sequence[ir.Module], imported: set[ir.Symbol], built_ins: Sequence[Mapping[str, str]]
) -> list[str]:
    """Let LLVM delete the functions that other modules call, once it has inlined them.

    Otherwise each would stay, with a copy of all that it calls. A function that has a namesake
    stays all the same, since it would now lose to that one. Return the names of the others.
    """
    definitions = Counter(name for found in built_ins for name in found)
    definitions.update(
        name for module in modules for name, symbol in module.symbols.items() if symbol.is_defined
    )
    functions = [
        function
        for module in modules
        for function in module.functions()
        if function in imported and definitions[function.name] == 1
        if not function.is_kernel and not _has_reserved_name(function)
    ]
    for function in functions:
        function.linkage = "linkonce_odr"
    return [function.name for function in functions]


def _set_names(module: ir.Module, exports: Exports) -> None:
    used = {name for symbol in module.symbols.values() for name in symbol.uses}
    for name, symbol in list(module.symbols.items()):
        defined = definition_of(symbol, exports)
        if symbol.linkage == "private" and name not in used and not symbol.uses:
            del module.symbols[name]  # the sanitiser's type descriptions, which traps do not use
        elif defined is not None and defined.name != name:
            # This is a kernel that was declared without `kernel`, so call the function with its
            # body.
            ir.rename(symbol, defined.name)
        elif _has_reserved_name(symbol):
            ir.rename(symbol, f".{name}")


def _rewrite(
    module: ir.Module,
    built_ins: Mapping[str, str],
    ranks: Mapping[ir.Function, int],
    scrutiny: Scrutiny,
) -> None:
    """Prepare the module for Clang to link, and define its built-ins."""
    for function in module.functions() if scrutiny is not Scrutiny.STRICT else ():
        ir.drop_promises(function)
    ir.mark_lifetimes(module, bool(scrutiny))
    if scrutiny:
        ir.require_alignment(module)
    else:  # These two protect the code from the optimiser.
        ir.define_behaviour(module)
        ir.keep_private_accesses(module)
    ir.inline_everything(module)
    ir.put_callers_first(module, ranks)
    own = {name for name, symbol in module.symbols.items() if symbol.is_defined}
    wanted = "\n".join(text for name, text in built_ins.items() if name not in own)
    added = ir.read_module(wanted)
    # What the optimiser has promised of a built-in's arithmetic is not the program's to keep.
    for function in added.functions() if scrutiny is Scrutiny.STRICT else ():
        ir.drop_promises(function)
    module.symbols |= added.symbols


def _has_reserved_name(symbol: ir.Symbol) -> bool:
    """Whether LLVM could take a symbol of the program for one of its own, which start with "llvm.".

    Clang gives such names to the variables of a function called `llvm`. And that function itself is
    `llvm.1` for a moment, while LLVM links it to a declaration.
    """
    if symbol.name == "llvm":
        return not symbol.is_kernel
    return symbol.is_internal and symbol.name.startswith("llvm.")
