"""Turn 128-bit integers into pairs of 64-bit ones.

OpenCL C reserves `long long`, and Clang makes it 128 bits wide. So every literal such as
`6364136223846793005ULL` brings i128 arithmetic, which the interpreter lacks. This runs before the
optimiser, which then drops the high halves that nothing reads.
"""

import re
from collections.abc import Callable

from aiocl._compiler.symbols import line_chunks

PAIR = "<2 x i64>"
_TYPE = re.compile(r'"[^"]*"|(?<![-\w%@.$])i128\b(?!:)(?: (-?\d+)\b)?')
_INSTRUCTION = re.compile(r"  (%\S+) = (\w+)(?: (?:nuw|nsw|exact|disjoint|nneg))* (.*?)(, !.*)?")
_OPERANDS = re.compile(r"(?:(\w+) )?i128 (.+), (.+)")
_CAST = re.compile(r"(ptr addrspace\(\d\)|\w+) (.+) to (\w+)")
_ARITHMETIC = ("add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr")


def split_long_longs(ir: str, checkpoint: Callable[[], None]) -> str:
    """`ir` is as Clang's front end prints it."""
    if "i128" not in ir:
        return ir
    splitter = _Splitter()
    pieces = []
    for lines in line_chunks(ir):
        checkpoint()
        pieces.append("\n".join(splitter.split(line) if "i128" in line else line for line in lines))
    # After the header, since a Module stops reading symbols where the metadata begins.
    head, gap, body = pieces[0].partition("\n\n")
    return "\n".join([head + gap + "".join(splitter.declarations) + body, *pieces[1:]])


def _pair(operand: str) -> str:
    if not re.fullmatch(r"-?\d+", operand):
        return operand
    high, low = divmod(int(operand) % 2**128, 2**64)
    return f"<i64 {low}, i64 {high}>"


def _retype(match: re.Match[str]) -> str:
    if match[0].startswith('"'):
        return match[0]
    return f"{PAIR} {_pair(match[1])}" if match[1] else PAIR


class _Splitter:
    def __init__(self) -> None:
        self.declarations: dict[str, None] = {}
        self._temporaries = 0

    def split(self, line: str) -> str:
        if case := re.fullmatch(r"    i128 (-?\d+)(, label .*)", line):
            return f"    i64 {int(case[1]) % 2**64}{case[2]}"
        self._temporaries += 1
        temporary = f"%half-{self._temporaries}"
        if switch := re.fullmatch(r"  switch i128 ([^,]+)(, .*)", line):
            low = f"extractelement {PAIR} {_pair(switch[1])}, i64 0"
            return f"  {temporary} = {low}\n  switch i64 {temporary}{switch[2]}"
        if instruction := _INSTRUCTION.fullmatch(line):
            result, opcode, rest, metadata = instruction.groups("")
            if steps := self._steps(opcode, rest, temporary):
                names = [temporary, result][-len(steps) :]
                place = "".join(re.findall(r", !dbg !\d+", metadata))
                return "\n".join(f"  {n} = {s}{place}" for n, s in zip(names, steps, strict=True))
        return _TYPE.sub(_retype, line)

    def _steps(self, opcode: str, rest: str, temporary: str) -> list[str]:
        """One or two instructions for one of ours, or none if changing its types is enough."""
        if opcode == "phi" and rest.startswith("i128 "):
            values = re.sub(r"(?<=\[ )-?\d+", lambda match: _pair(match[0]), rest[5:])
            return [f"phi {PAIR} {values}"]
        if opcode in ("icmp", "and", "or", "xor", *_ARITHMETIC):
            operands = _OPERANDS.fullmatch(rest)
            return self._binary(opcode, operands, temporary) if operands else []
        cast = _CAST.fullmatch(rest)
        if not cast or "i128" not in (cast[1], cast[3]):
            return []
        source, value, target = cast.groups()
        if opcode == "trunc":
            low = f"extractelement {PAIR} {_pair(value)}, i64 0"
            return [low] if target == "i64" else [low, f"trunc i64 {temporary} to {target}"]
        if opcode in ("uitofp", "sitofp"):
            return [self._call(target, f"{opcode}_{target}", PAIR, _pair(value))]
        if opcode in ("fptoui", "fptosi"):
            return [self._call(PAIR, f"{opcode}_{source}", source, value)]
        extension = "sext" if opcode == "sext" else "zext"
        if source == "i64":
            return [self._call(PAIR, extension, "i64", value)]
        return [f"{opcode} {source} {value} to i64", self._call(PAIR, extension, "i64", temporary)]

    def _binary(self, opcode: str, operands: re.Match[str], temporary: str) -> list[str]:
        predicate, left, right = operands[1], _pair(operands[2]), _pair(operands[3])
        if opcode in _ARITHMETIC:
            return [self._call(PAIR, opcode, PAIR, left, right)]
        if opcode != "icmp":
            return [f"{opcode} {PAIR} {left}, {right}"]
        order = self._call("i32", "scmp" if predicate[0] == "s" else "ucmp", PAIR, left, right)
        return [order, f"icmp {predicate.replace('u', 's')} i32 {temporary}, 0"]

    def _call(self, result: str, name: str, kind: str, *values: str) -> str:
        callee = f"spir_func {result} @__aiocl_i128_{name}"
        self.declarations[f"declare {callee}({', '.join(kind for _ in values)})\n"] = None
        return f"call {callee}({', '.join(f'{kind} {value}' for value in values)})"
