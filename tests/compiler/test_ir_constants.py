"""Every kind of constant expression in LLVM, even those that Clang seldom makes of a source."""

from dataclasses import replace

import numpy as np
import pytest
from compiling import built, compiled, failure

import aiocl
from aiocl._compiler import ir
from aiocl._compiler.clang import Supervisor
from aiocl._compiler.ir.parser import EXPRESSION_OPCODES
from aiocl._model import Limits

SPACES = {"global": 1, "constant": 2, "local": 3}
# In these, P is the type of the pointers @a and @b, and A and B are their values as integers.
PAIR = "<2 x i64> <i64 A, i64 B>"
HALVES = "<2 x i32> bitcast (i64 A to <2 x i32>)"
EXPRESSIONS = {
    "add (i64 A, i64 B)": lambda a, b: a + b,
    "sub (i64 A, i64 B)": lambda a, b: a - b,
    "sub nsw (i64 5, i64 A)": lambda a, b: 5 - a,
    "xor (i64 A, i64 add (i64 B, i64 -3))": lambda a, b: a ^ (b - 3),
    "ptrtoaddr (P @b to i64)": lambda a, b: b,
    "ptrtoint (P getelementptr inbounds ({ i8, [3 x i32] }, P @a, i64 1, i32 1, i8 -1) to i64)": (
        lambda a, b: a + 16
    ),
    "ptrtoint (P getelementptr (i16, P @a, i64 B) to i64)": lambda a, b: a + 2 * b,
    "ptrtoint (P getelementptr (i8, P inttoptr (i64 xor (i64 A, i64 8) to P), i64 1) to i64)": (
        lambda a, b: (a ^ 8) + 1
    ),
    "ptrtoint (ptr addrspace(4) addrspacecast (P @a to ptr addrspace(4)) to i64)": lambda a, b: a,
    "bitcast (<4 x i16> <i16 trunc (i64 add (i64 A, i64 B) to i16), i16 0, i16 1, i16 0> to i64)": (
        lambda a, b: (a + b) % 2**16 + 2**32
    ),
    "bitcast (<2 x i32> <i32 ptrtoint (P @b to i32), i32 0> to i64)": lambda a, b: b % 2**32,
    f"bitcast (<2 x i32> shufflevector ({HALVES}, <2 x i32> zeroinitializer,"
    " <2 x i32> <i32 1, i32 2>) to i64)": lambda a, b: a >> 32,
    f"bitcast (<2 x i32> insertelement ({HALVES}, i32 7, i32 1) to i64)": (
        lambda a, b: a % 2**32 + (7 << 32)
    ),
    f"extractelement ({PAIR}, i1 trunc (i64 xor (i64 A, i64 1) to i1))": lambda a, b: b,
}


def with_constant(expression, space, where="instruction"):
    """An object whose kernel writes @a, @b and the value of `expression`."""
    unit = compiled("kernel void k(global ulong *out) { out[0] = 11; out[1] = 22; out[2] = 33; }")
    text, keyword = unit.units[0].ir, "constant" if space == "constant" else "global"
    variables = [
        f"@{name} = internal addrspace({SPACES[space]}) {keyword} [8 x i32] undef, align 4"
        for name in "ab"
    ]

    def expanded(text):
        text = text.replace("A", "ptrtoint (P @a to i64)").replace("B", "ptrtoint (P @b to i64)")
        return text.replace("P", f"ptr addrspace({SPACES[space]})")

    text = text.replace("i64 11", expanded("i64 A")).replace("i64 22", expanded("i64 B"))
    if where == "instruction":
        text = text.replace("i64 33", f"i64 {expanded(expression)}")
    else:
        variables.append(f"@c = addrspace(1) global i64 {expanded(expression)}")
        text = text.replace("store i64 33", "%c = load i64, ptr addrspace(1) @c\n  store i64 %c")
    text = text.replace("\n\n", "\n" + "\n".join(variables) + "\n\n", 1)
    return replace(unit, units=(replace(unit.units[0], ir=text),))


@pytest.mark.parametrize(
    ("space", "where", "options"),
    [
        ("local", "instruction", ""),
        ("local", "instruction", "-cl-opt-disable"),
        ("global", "instruction", "-cl-opt-disable"),
        ("constant", "instruction", ""),
        ("global", "initialiser", ""),
        ("constant", "initialiser", "-cl-opt-disable"),
    ],
)
async def test_the_value_of_a_constant_expression(space, where, options):
    async with aiocl.open_context() as ctx:
        queue, out = ctx.create_queue(), ctx.create_buffer(np.zeros(3, np.uint64))
        for expression, expected in EXPRESSIONS.items():
            program = ctx.load_program(with_constant(expression, space, where).binary)
            await program.build(options)
            await queue.enqueue_kernel(program.create_kernel("k"), (1,), args=[out])
            a, b, found = (await queue.read(out)).tolist()
            assert a != b
            assert found == expected(a, b) % 2**64, expression


def test_no_variable_can_start_with_an_address_that_each_group_has_for_itself():
    log = failure(built, with_constant("A", "local", "initialiser"))
    assert "cannot start with the address of local memory" in log


def test_the_cases_above_have_every_kind():
    assert {word for text in EXPRESSIONS for word in text.split()} >= EXPRESSION_OPCODES


@pytest.mark.parametrize(
    "opcode",
    sorted({*ir.BINARY_OPCODES, *ir.CAST_OPCODES, "icmp", "fcmp", "select"} - EXPRESSION_OPCODES),
)
def test_llvm_has_no_other_kind(opcode):
    with Supervisor(Limits(), None) as supervisor:
        path = supervisor.write(f"@c = global i64 {opcode} (i64 1, i64 2)".encode())
        outcome = supervisor.finish(supervisor.start(["-emit-llvm", "-o", "-", "-x", "ir", path]))
    assert "are no longer supported" in outcome.log
