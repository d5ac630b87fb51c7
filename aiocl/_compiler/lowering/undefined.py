"""Adds a checked kernel's tests for the operations that are not defined for all operands."""

import struct

from aiocl._compiler import ir
from aiocl._compiler.lowering import halves
from aiocl._compiler.lowering.builder import Builder
from aiocl._compiler.lowering.computations import Scalars
from aiocl._compiler.lowering.graph import Node, Subject, Unspecified
from aiocl._compiler.lowering.intrinsics import overflows
from aiocl._core.bytecode import ACCESS_TYPES, Alert, Cause
from aiocl._model import Scrutiny


def alert(b: Builder, test: Node, subject: Subject, value: Node | None = None) -> None:
    """Tell the watch of the lanes in which `test` is not 0."""
    if test.op != "const" or test.imm:
        b.block.add(Node("alert", 0, [test, value or b.constant(64, 0)], subject, b.line))


def unspecified_if(b: Builder, test: Node, bits: int, about: Unspecified) -> Node:
    """A zero. Combined with a value by `xor`, it makes that unspecified where `test` holds."""
    is_wanted = about.cause < Cause.MIN_MAX or b.function.scrutiny is Scrutiny.STRICT
    if not is_wanted or (test.op == "const" and not test.imm):
        return b.constant(bits, 0)
    return b.block.add(Node("unspecified", bits, [test], about, b.line))


def mark_undefined(
    b: Builder, operation: ir.Operation, operands: list[Scalars], results: Scalars
) -> Scalars:
    """Return the results of an operation, made unspecified where its operands give it none."""
    op, source = operation.opcode, operation.operands[0].type
    rows = zip(*operands, strict=False)
    if op in ("sdiv", "srem", "udiv", "urem"):
        cause, width = Cause.DIVISION, source.bits
        tests = [_cannot_divide(b, op[0] == "s", width, x, y) for x, y in rows]
    elif op in ("fptosi", "fptoui"):
        cause, width = Cause.CONVERSION, operation.type.bits
        reals = [halves.widen(b, x) if source.bits == 16 else x for [x] in rows]
        tests = [_does_not_fit(b, op == "fptosi", width, x) for x in reals]
    else:
        # Only a strict build leaves the flag, which Clang gives to signed arithmetic.
        for x, y in rows if "nsw" in operation.flags and op in ("add", "sub", "mul") else ():
            alert(b, overflows(f"s{op}", b, source.bits, x, y)[1], Subject(Alert.OVERFLOW, op))
        return results
    about = Unspecified(cause, (1 << width) - 1)
    return [
        b.apply("xor", result, unspecified_if(b, test, result.bits, about))
        for result, test in zip(results, tests, strict=True)
    ]


def _cannot_divide(b: Builder, is_signed: bool, width: int, x: Node, y: Node) -> Node:
    by_zero, by_minus_one = b.apply("eq", y, 0), b.apply("eq", y, (1 << width) - 1)
    if not is_signed or (by_minus_one.op == "const" and not by_minus_one.imm):
        return by_zero
    return b.apply("or", by_zero, b.apply("and", by_minus_one, b.apply("eq", x, 1 << width - 1)))


def _does_not_fit(b: Builder, is_signed: bool, width: int, x: Node) -> Node:
    def real(number: int) -> int:
        return int.from_bytes(struct.pack("<f" if x.bits == 32 else "<d", number), "little")

    # Both limits are exact as floats. NaN fails both comparisons.
    whole, end = b.apply("ftrunc", x), 1 << width - is_signed
    is_high_enough = b.apply("fle", b.constant(x.bits, real(-end * is_signed)), whole)
    return b.apply("xor", b.apply("and", is_high_enough, b.apply("flt", whole, real(end))), 1)


class Types:
    """Finds the type that Clang says an access has. Only a strict build keeps that."""

    def __init__(self, module: ir.Module) -> None:
        self._module = module
        self._known = {"": 0}

    def of(self, attachments: ir.Attachments) -> int:
        tag = attachments.get("tbaa", "")
        if tag not in self._known:
            [name] = ir.MetadataList(self._module, tag).item(0).texts
            name = name.removeprefix("any ")
            self._known[tag] = ACCESS_TYPES.index(name) if name in ACCESS_TYPES else 0
        return self._known[tag]
