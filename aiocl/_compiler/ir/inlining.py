"""Sets functions up to be inlined, since the interpreter has no calls."""

from collections.abc import Mapping

from aiocl._compiler.ir.editing import set_blocks
from aiocl._compiler.ir.module import Function, Module
from aiocl._compiler.ir.reader import Body
from aiocl._compiler.ir.values import Attributes, Instruction

_AGAINST_INLINING = ("noinline", "optnone")


def inline_everything(module: Module) -> None:
    for words in module.attribute_groups.values():
        words[:] = [word for word in words if word not in _AGAINST_INLINING]
    for function in module.functions():
        if function.is_defined and not function.is_kernel:
            function.attributes.insert(0, "alwaysinline")


def put_callers_first(module: Module, ranks: Mapping[Function, int]) -> None:
    """Order the functions by `ranks`, in which each must come after all that call it.

    LLVM goes through the functions in order, and inlines each into its callers. In this order those
    are only kernels, so code is copied once, straight to where it ends up. In the order of a source
    it would be copied again for each level of calls, even into functions that nothing uses.
    """
    called = [function for function in module.functions() if not function.is_kernel]
    for function in sorted(called, key=lambda function: ranks.get(function, 0)):
        module.symbols[function.name] = module.symbols.pop(function.name)


def make_internal(function: Function) -> None:
    """An internal function is deleted once it is inlined, and cannot clash with another unit's."""
    function.linkage = "internal"
    # LLVM refuses a visibility on a symbol that no other module sees.
    function.qualifiers = [w for w in function.qualifiers if w not in ("hidden", "protected")]


def drop_restrict(function: Function) -> None:
    function.parameters = [
        parameter._replace(attributes=_without(parameter.attributes, "noalias"))
        for parameter in function.parameters
    ]


def make_portable(function: Function) -> None:
    """Fit a built-in function to be copied into any module, and inlined there.

    It then refers to no metadata and no group of attributes, whose numbers differ between modules.
    It also loses `noundef`: kernels pass vectors with components that were never set, and with that
    attribute the optimiser could drop the caller.
    """
    dropped = ("dso_local", "noundef")
    function.qualifiers = [word for word in function.qualifiers if word not in dropped]
    function.unnamed_address = ""
    function.parameters = [
        parameter._replace(attributes=_without(parameter.attributes, "noundef"))
        for parameter in function.parameters
    ]
    if not function.is_defined:
        groups = function.module.attribute_groups
        words = (word for named in function.attributes for word in groups.get(named, [named]))
        function.attributes = [word for word in words if not word.startswith('"')]
        return
    function.linkage = "linkonce_odr"
    function.attributes = ["alwaysinline", "convergent", "nounwind"]
    body = Body(function)
    blocks = {
        label: [_portable(body[position]) for position in positions]
        for label, positions in body.blocks().items()
    }
    set_blocks(function, blocks)


def _portable(instruction: Instruction) -> Instruction:
    operation = instruction.operation
    if operation.opcode == "call":
        operation = operation._replace(
            flags=tuple(flag for flag in operation.flags if flag != "noundef"),
            suffix=(),
            argument_attributes=tuple(
                _without(attributes, "noundef") for attributes in operation.argument_attributes
            ),
        )
    return Instruction(instruction.result, operation)


def _without(attributes: Attributes, unwanted: str) -> Attributes:
    return {name: argument for name, argument in attributes.items() if name != unwanted}
