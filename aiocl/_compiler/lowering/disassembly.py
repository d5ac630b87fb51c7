"""Bytecode as text, under the source lines that it came from."""

from array import array
from collections.abc import Callable

from aiocl._compiler.lowering.code import Bytecode, KernelCode, Variant
from aiocl._core.bytecode import INSTRUCTIONS, MATH, VECTOR


def disassemble(
    kernel: KernelCode,
    source_line: Callable[[str, int], str | None] = lambda file, line: None,
    variant: Variant = Variant.GENERAL,
) -> str:
    code = kernel.variants[variant]
    lines = [f"kernel {kernel.name}: {code.vectors} vector and {code.scalars} scalar registers"]
    lines += [f"  region {n}: {region.name}" for n, region in enumerate(code.regions)]
    headings = {0: "traps:", code.prologue: "once for each thread:", code.entry: "each batch:"}
    shown = None
    for index, (opcode, *operands) in enumerate(code.instructions()):
        if index in headings:
            lines.append(headings[index])
        if code.location(index) != shown:
            file, line = shown = code.location(index)
            lines.append(f"  ; {file}:{line}   {source_line(file, line) or ''}".rstrip())
        name, kinds = INSTRUCTIONS[opcode]
        words = [_operand(code, *pair) for pair in zip(kinds, operands, strict=False)]
        if name.startswith("math"):
            words[-1] = MATH[operands[3]]
        lines.append(f"  {index:5}  {name:20} {', '.join(words)}".rstrip())
    return "\n".join(lines)


def _operand(code: Bytecode, kind: str, value: int) -> str:
    if kind in "it":
        return f"@{value}" if kind == "t" else str(value)
    if value >= VECTOR:
        return f"v{value - VECTOR}"
    constants = array("Q", code.constants[value * 8 : value * 8 + 8])
    if not constants:
        return f"s{value}"
    return f"#{constants[0]}" if constants[0] < 1 << 16 else f"#{constants[0]:#x}"
