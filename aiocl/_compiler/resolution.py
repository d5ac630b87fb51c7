"""Match the uses of symbols with their definitions, and refuse what cannot be linked.

LLVM would link a mismatch in silence, and would turn recursion into a loop.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence

from aiocl._compiler.errors import BuildFailure
from aiocl._compiler.ir import (
    KERNEL_BODY_PREFIX,
    Body,
    Function,
    Kind,
    Module,
    Parameter,
    Symbol,
    Type,
    Variable,
    place_of,
    type_in_memory,
)
from aiocl._compiler.unsupported import notes_for
from aiocl._model import Limits, Target

Exports = Mapping[str, Symbol]
MAX_ERRORS = 50
_INLINE, _WEAK, _STRONG = range(3)


def find_exports(modules: Sequence[Module]) -> dict[str, Symbol]:
    """The definition that each name has for other units. Refuses duplicates and mismatches."""
    exports: dict[str, Symbol] = {}
    errors = []
    for symbol in _symbols(modules):
        if not symbol.is_defined or symbol.is_internal or symbol.linkage == "appending":
            continue
        other = exports.setdefault(symbol.name, symbol)
        if _strength(symbol) > _strength(other):
            exports[symbol.name] = symbol
        elif other is not symbol and _strength(symbol) == _STRONG:
            errors.append(
                f"{place_of(symbol)}: error: duplicate symbol '{source_name(symbol.name)}'\n"
                f"{place_of(other)}: note: first defined here"
            )
    for user in _symbols(modules):
        for name, positions in user.uses.items():
            declared = user.module.symbols[name]
            defined = definition_of(declared, exports)
            if defined and defined is not declared and shape_of(declared) != shape_of(defined):
                errors.append(
                    f"{place_of(user, positions[0])}: error: '{source_name(name)}' is declared "
                    f"with another type than it is defined with\n"
                    f"{place_of(defined)}: note: defined here"
                )
    _refuse(errors)
    return exports


def definition_of(symbol: Symbol, exports: Exports) -> Symbol | None:
    """The definition that a module's symbol stands for, in that module or another."""
    if symbol.is_defined and not (symbol.linkage.startswith("weak") and symbol.name in exports):
        return symbol
    found = exports.get(symbol.name)
    if found is not None and found.is_kernel and not symbol.is_kernel:
        # The kernel was declared without `kernel`. With the keyword, Clang would have called its
        # body.
        return exports.get(KERNEL_BODY_PREFIX + symbol.name)
    return found


def can_be_overridden(definition: Symbol) -> bool:
    """Whether another definition would count in its place, if that came earlier in the link."""
    return _strength(definition) != _STRONG


def check_resolved(roots: Sequence[Symbol], exports: Exports, built_ins: Collection[str]) -> None:
    """Refuse if anything that `roots` can reach has no definition."""
    errors = []
    seen, pending = set(roots), list(reversed(roots))
    while pending:
        user = pending.pop()
        for name, positions in user.uses.items():
            defined = definition_of(user.module.symbols[name], exports)
            if defined is not None:
                if defined not in seen:
                    seen.add(defined)
                    pending.append(defined)
            elif name not in built_ins and name != "printf" and not name.startswith("llvm."):
                errors.append(
                    f"{place_of(user, positions[0])}: error: undefined symbol "
                    f"'{source_name(name)}', used in '{source_name(user.name)}'"
                )
    _refuse(errors)


def check_calls(modules: Sequence[Module], exports: Exports, limits: Limits) -> dict[Function, int]:
    """Refuse recursion, and code that is too large or too deep once its calls are inlined.

    Return the size of each function after inlining. Each comes after all that it calls.
    """
    sizes: dict[Function, int] = {}
    depths: dict[Function, int] = {}
    for root in (function for module in modules for function in module.functions()):
        path = {root: _callees(root, exports)} if root.is_defined and root not in sizes else {}
        stack = list(path)
        while stack:
            caller = stack[-1]
            callee, positions = next(path[caller], (None, []))
            if callee is None:
                sizes[caller] = _inlined_size(caller, exports, sizes, limits)
                depths[caller] = _inlined_loop_depth(caller, exports, depths, limits)
                del path[stack.pop()]
            elif callee in path:
                cycle = [source_name(step.name) for step in (*stack[stack.index(callee) :], callee)]
                raise BuildFailure(
                    f"{place_of(caller, positions[0])}: error: recursion is not allowed in "
                    f"OpenCL C: {' calls '.join(repr(name) for name in cycle)}"
                )
            elif callee not in sizes:
                path[callee] = _callees(callee, exports)
                stack.append(callee)
    _check_total({kernel: size for kernel, size in sizes.items() if kernel.is_kernel}, limits)
    return sizes


def _check_total(kernels: Mapping[Function, int], limits: Limits) -> None:
    """Each kernel gets its own copy of all that it calls, so a short source can make much code."""
    if (total := sum(kernels.values())) > limits.program_instructions:
        largest = max(kernels, key=kernels.__getitem__)
        raise BuildFailure(
            f"{place_of(largest)}: error: with their calls inlined, the {len(kernels)} kernels "
            f"have {total} instructions, past the limit of {limits.program_instructions} for a "
            f"program; the largest is '{largest.name}', with {kernels[largest]}"
        )


def _inlined_size(
    function: Function, exports: Exports, sizes: Mapping[Function, int], limits: Limits
) -> int:
    callees = _callees(function, exports)
    size = function.length + sum(sizes[callee] * len(positions) for callee, positions in callees)
    if size > limits.inlined_instructions:
        raise BuildFailure(
            f"{place_of(function)}: error: with its calls inlined, '{source_name(function.name)}' "
            f"exceeds the limit of {limits.inlined_instructions} instructions"
        )
    return size


def _inlined_loop_depth(
    function: Function, exports: Exports, depths: Mapping[Function, int], limits: Limits
) -> int:
    """How deeply its loops nest. The optimiser's time grows with the cube of that."""
    loops = Body(function).loops()
    starts, ends = sorted(start for start, _ in loops), sorted(end for _, end in loops)

    def depth_at(position: int) -> int:
        return bisect_right(starts, position) - bisect_left(ends, position)

    in_calls = (
        depth_at(position) + depths[callee]
        for callee, positions in _callees(function, exports)
        for position in positions
    )
    depth = max([0, *map(depth_at, starts), *in_calls])
    if depth > limits.nested_loops:
        raise BuildFailure(
            f"{place_of(function)}: error: with its calls inlined, '{source_name(function.name)}' "
            f"exceeds the limit of {limits.nested_loops} nested loops"
        )
    return depth


def _callees(function: Function, exports: Exports) -> Iterator[tuple[Function, list[int]]]:
    for name, positions in function.uses.items():
        callee = definition_of(function.module.symbols[name], exports)
        if isinstance(callee, Function):
            yield callee, positions


def _symbols(modules: Sequence[Module]) -> Iterator[Symbol]:
    for module in modules:
        yield from module.symbols.values()


def source_name(symbol: str) -> str:
    """What the programmer calls a symbol."""
    name = (
        symbol.removeprefix(KERNEL_BODY_PREFIX)
        .removeprefix("\x01")
        .encode(errors="surrogateescape")
    )
    if mangled := re.match(rb"_ZL?(\d+)", name):
        # An overloadable function is mangled as the length of its name in bytes, and then the name.
        name = name[mangled.end() :][: int(mangled[1])]
    return name.decode(errors="replace")


def _strength(symbol: Symbol) -> int:
    """Of several definitions the strongest counts. Two that are `_STRONG` are an error."""
    if symbol.linkage == "available_externally" and not symbol.is_kernel:
        return _INLINE
    return _WEAK if symbol.linkage.startswith(("weak", "linkonce")) else _STRONG


def shape_of(symbol: Symbol) -> object:
    """What a declaration and its definition must have in common."""
    if isinstance(symbol, Variable):
        return symbol.space
    assert isinstance(symbol, Function)
    return symbol.result, symbol.is_variadic, *map(_parameter_shape, symbol.parameters)


def _parameter_shape(parameter: Parameter) -> object:
    struct = type_in_memory(parameter.attributes)
    if struct is None:
        return parameter.type
    return "sret" in parameter.attributes, struct.is_packed, *map(_member_shape, struct.fields)


def _member_shape(type_: Type) -> object:
    """A member's shape. Nested structs are not compared, since their names differ by unit."""
    if type_.element is not None and type_.kind is Kind.ARRAY:
        return type_.count, _member_shape(type_.element)
    return None if type_.kind is Kind.STRUCT else type_


def _refuse(errors: list[str]) -> None:
    if errors:
        log = "".join(f"{error}\n" for error in list(dict.fromkeys(errors))[:MAX_ERRORS])
        raise BuildFailure(log + notes_for(log, Target()))
