"""Match the uses of symbols with their definitions, and refuse what cannot be linked.

LLVM would link a mismatch in silence, and would turn recursion into a loop.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from aiocl._compiler.errors import BuildFailure
from aiocl._compiler.symbols import KERNEL_TWIN, Module, Symbol, parameter_texts, source_name
from aiocl._compiler.unsupported import notes_for
from aiocl._model import Limits

Exports = Mapping[str, Symbol]
MAX_ERRORS = 50
_TYPE = r"<\d+ x \w+>|\bptr(?: addrspace\(\d\))?|\b(?:void|i\d+|half|float|double)\b"
_VARIABLE = re.compile(r"(addrspace\(\d\)) (?:global|constant) ")
_NAMED_TYPE = re.compile(r'%(?:"[^"]*"|[\w.$]+)')


def find_exports(modules: Sequence[Module]) -> dict[str, Symbol]:
    """The definition that each name has for other units. Refuses duplicates and mismatches."""
    exports: dict[str, Symbol] = {}
    errors = []
    for symbol in _symbols(modules):
        if not symbol.is_defined or symbol.is_local or symbol.name.startswith("llvm."):
            continue
        other = exports.setdefault(symbol.name, symbol)
        if _strength(symbol) > _strength(other):
            exports[symbol.name] = symbol
        elif other is not symbol and _strength(symbol) == 2:
            errors.append(
                f"{symbol.place}: error: duplicate symbol '{source_name(symbol.name)}'\n"
                f"{other.place}: note: first defined here"
            )
    for user in _symbols(modules):
        for name, lines in user.uses.items():
            declared = user.module.symbols[name]
            defined = definition_of(declared, exports)
            if defined and defined is not declared and _shape(declared) != _shape(defined):
                errors.append(
                    f"{user.module.place(lines[0])}: error: '{source_name(name)}' is declared "
                    f"with another type than it is defined with\n"
                    f"{defined.place}: note: defined here"
                )
    _refuse(errors)
    return exports


def definition_of(symbol: Symbol, exports: Exports) -> Symbol | None:
    if symbol.is_defined and not (symbol.linkage.startswith("weak") and symbol.name in exports):
        return symbol
    found = exports.get(symbol.name)
    if found is not None and found.is_kernel and not symbol.is_kernel:
        # Declared without `kernel`: call it as Clang would have with the keyword.
        return exports.get(KERNEL_TWIN + symbol.name)
    return found


def check_resolved(roots: Sequence[Symbol], exports: Exports, built_ins: Collection[str]) -> None:
    """Refuse if anything that `roots` can reach has no definition."""
    errors = []
    seen, pending = set(roots), list(reversed(roots))
    while pending:
        user = pending.pop()
        for name, lines in user.uses.items():
            defined = definition_of(user.module.symbols[name], exports)
            if defined is not None:
                if defined not in seen:
                    seen.add(defined)
                    pending.append(defined)
            elif name not in built_ins and name != "printf" and not name.startswith("llvm."):
                errors.append(
                    f"{user.module.place(lines[0])}: error: undefined symbol "
                    f"'{source_name(name)}', used in '{source_name(user.name)}'"
                )
    _refuse(errors)


def check_calls(modules: Sequence[Module], exports: Exports, limits: Limits) -> int:
    """Refuse recursion and excess. Return the size of the largest function, once inlined."""
    sizes: dict[Symbol, int] = {}
    for root in _symbols(modules):
        path = {root: _callees(root, exports)} if root.length and root not in sizes else {}
        stack = list(path)
        while stack:
            caller = stack[-1]
            callee, lines = next(path[caller], (None, []))
            if callee is None:
                sizes[caller] = _inlined_size(caller, exports, sizes, limits)
                del path[stack.pop()]
            elif callee in path:
                cycle = [source_name(step.name) for step in (*stack[stack.index(callee) :], callee)]
                raise BuildFailure(
                    f"{caller.module.place(lines[0])}: error: recursion is not allowed in "
                    f"OpenCL C: {' calls '.join(repr(name) for name in cycle)}"
                )
            elif callee not in sizes:
                path[callee] = _callees(callee, exports)
                stack.append(callee)
    return max(sizes.values(), default=0)


def _inlined_size(
    function: Symbol, exports: Exports, sizes: Mapping[Symbol, int], limits: Limits
) -> int:
    callees = _callees(function, exports)
    size = function.length + sum(sizes[callee] * len(lines) for callee, lines in callees)
    if size > limits.inlined_instructions:
        raise BuildFailure(
            f"{function.place}: error: with its calls inlined, '{source_name(function.name)}' "
            f"exceeds the limit of {limits.inlined_instructions} instructions"
        )
    return size


def _callees(function: Symbol, exports: Exports) -> Iterator[tuple[Symbol, list[int]]]:
    for name, lines in function.uses.items():
        callee = definition_of(function.module.symbols[name], exports)
        if callee is not None and callee.is_function:
            yield callee, lines


def _symbols(modules: Sequence[Module]) -> Iterator[Symbol]:
    for module in modules:
        yield from module.symbols.values()


def _strength(symbol: Symbol) -> int:
    if symbol.is_plain_inline:
        return 0
    return 1 if symbol.linkage.startswith(("weak", "linkonce")) else 2


def _shape(symbol: Symbol) -> object:
    """What a declaration and its definition must have in common."""
    if not symbol.is_function:
        match = _VARIABLE.search(symbol.header)
        return match and match[1]
    result = re.findall(_TYPE, symbol.header.partition("@")[0])
    return [result, *(_parameter_shape(text, symbol.module) for text in parameter_texts(symbol))]


def _parameter_shape(text: str, module: Module) -> object:
    by_value = re.search(rf"(byval|sret)\(({_NAMED_TYPE.pattern})\)", text)
    members = by_value and (by_value[1], _NAMED_TYPE.sub("%", module.types[by_value[2]]))
    return re.findall(_TYPE, text)[:1], members


def _refuse(errors: list[str]) -> None:
    if errors:
        log = "".join(f"{error}\n" for error in list(dict.fromkeys(errors))[:MAX_ERRORS])
        raise BuildFailure(log + notes_for(log))
