"""Give a meaning to what LLVM calls undefined behaviour and OpenCL C does not.

In OpenCL C a division by zero, or a float too large for its integer, only gives an unspecified
value. The optimiser would delete the code around them, or turn it into a trap. It may also do
anything on the way to a bare `unreachable`, even loop for ever, so each of those becomes a trap.
"""

import re

_RISKY = re.compile(r"  (?:(%\S+) = ([su]div|[su]rem|fpto[su]i) (?:exact )?|unreachable)")
_DIVISION = re.compile(r"(<(\d+) x (i\d+)>|i\d+) (<[^>]*>|[^,]+), (.*)")


def define_behaviour(lines: list[str]) -> None:
    """Replace some of the front end's `lines` of IR by several."""
    for index, line in enumerate(lines):
        match = _RISKY.match(line)
        if match is None:
            continue
        result, opcode = match.groups()
        operands, comma, metadata = line[match.end() :].partition(", !")
        if result is None:
            if "trap(" in lines[index - 1]:
                continue
            steps = ["call void @llvm.trap()", "unreachable"]
        elif opcode.startswith("fpto"):
            kind, raw = operands.rpartition(" to ")[2], f"%raw-{index}"
            steps = [f"{raw} = {opcode} {operands}", f"{result} = freeze {kind} {raw}"]
        else:
            steps = _division(result, opcode, operands, index)
        if steps:
            lines[index] = "\n".join(f"  {step}{comma}{metadata}" for step in steps)


def _division(result: str, opcode: str, operands: str, index: int) -> list[str]:
    kind, width, element, dividend, divisor = next(_DIVISION.finditer(operands)).groups()
    if divisor.isdigit() and divisor != "0":
        return []
    truth, one = (f"<{width} x i1>", f"splat ({element} 1)") if width else ("i1", "1")
    is_zero, safe, raw = (f"%{name}-{index}" for name in ("zero", "divisor", "raw"))
    return [
        f"{is_zero} = icmp eq {kind} {divisor}, zeroinitializer",
        f"{safe} = select {truth} {is_zero}, {kind} {one}, {kind} {divisor}",
        f"{raw} = {opcode} {kind} {dividend}, {safe}",
        f"{result} = freeze {kind} {raw}",  # the least integer over -1
    ]
