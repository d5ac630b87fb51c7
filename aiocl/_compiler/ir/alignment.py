"""Makes the accesses of a checked kernel claim the alignment that their types require.

For `*(float4 *)(array + 1)`, Clang knows how the variable is aligned, and claims no more than that.
Another compiler may rely on the type, as OpenCL C lets it.
"""

from aiocl._compiler.ir.editing import Edit
from aiocl._compiler.ir.module import Module
from aiocl._compiler.ir.values import Expression, Global, Instruction, Local, Value

_KEEPS_VARIABLE = ("getelementptr", "addrspacecast")


def require_alignment(module: Module) -> None:
    # The members of a packed struct need no alignment, and cannot always be told from a cast.
    if any(struct.is_packed for struct in module.structs.values()):
        return
    for function in module.functions():
        with Edit(function) as edit:
            variables = {
                one.result: one.operation.type for _, one in edit.body.with_opcodes("alloca")
            }
            inside = set(variables)
            for position, instruction in edit.body.involving_pointers(variables):
                opcode, operands = instruction.operation[:2]
                if opcode in _KEEPS_VARIABLE and _is_in_variable(operands[0], inside):
                    inside.add(instruction.result)
                elif opcode in ("load", "store") and _is_in_variable(operands[-1], inside):
                    edit.replace(position, _aligned(instruction))


def _is_in_variable(pointer: Value, inside: set[str]) -> bool:
    while isinstance(pointer, Expression) and pointer.operation.opcode in _KEEPS_VARIABLE:
        pointer = pointer.operation.operands[0]
    return isinstance(pointer, Global) or (isinstance(pointer, Local) and pointer.name in inside)


def _aligned(access: Instruction) -> Instruction:
    operation = access.operation
    type_ = operation.type if operation.opcode == "load" else operation.operands[0].type
    suffix = [f"align {type_.align}" if w.startswith("align ") else w for w in operation.suffix]
    return access._replace(operation=operation._replace(suffix=tuple(suffix)))
