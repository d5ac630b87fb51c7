"""Keeps the code of a loop inside it, in a program that uses sub-groups.

In `while (!done) if (try_lock()) { ...; unlock(); done = true; }`, the optimiser sees that the
branch is taken at most once, and moves it to after the loop. For one work-item that is the same.
But the work-items of a sub-group leave a loop together, so the one that has the lock would wait for
ever for the others. The move must copy the end of the turn, so a call that may not be copied,
`END_TURN`, is put there. The lowering drops those calls.
"""

from aiocl._compiler.ir import types
from aiocl._compiler.ir.editing import Edit
from aiocl._compiler.ir.module import Module
from aiocl._compiler.ir.values import Global, Instruction, Local, Operation

END_TURN = "__aiocl_end_turn"


def mark_turns(module: Module) -> None:
    """Clang writes blocks in the order of the source, so a turn ends where a branch goes back."""
    call = Instruction("", Operation("call", (Global(types.pointer(0), END_TURN),)))
    marker = module.declare(END_TURN, types.VOID, ())
    marker.attributes = ["convergent", "nounwind", "memory(inaccessiblemem: readwrite)"]
    for function in module.functions():
        if not function.is_defined:
            continue
        with Edit(function) as edit:
            passed = set()
            for label, (*_, last) in edit.body.blocks().items():
                passed.add(label)
                operands = edit.body[last].operation.operands
                if any(isinstance(to, Local) and to.name in passed for to in operands):
                    edit.insert_before(last, call)
