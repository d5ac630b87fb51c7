"""Keep the accesses to a private variable that Clang's own bounds check does not see.

That check only sees `array[index]`, and not in an array that ends a struct. Where the optimiser can
tell that any other access overruns its variable, it deletes it. So such a variable is shown to a
function that the optimiser knows nothing of, and that lowering drops. Lowering still keeps it in
registers if all accesses are in bounds.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

KEEP = "__aiocl_keep"
_DECLARATION = f"declare void @{KEEP}(ptr captures(none)) nounwind memory(argmem: readwrite)"

_NAME = r'%(?:[-\w.$]+|"[^"]*")'
_ALLOCA = re.compile(rf"  ({_NAME}) = alloca (.+), align")
_POINTER = re.compile(rf"\bptr (?:[a-z_]+(?:\([^)]*\))? |\d+ )*({_NAME})")
_ACCESS = re.compile(rf"  (?:\S+ = load|store) (?:volatile )?(.+?), ptr ({_NAME}), align")
_PART = re.compile(
    rf"  ({_NAME}) = getelementptr (?:inbounds |nuw )*(.+), ptr ({_NAME}), i\d+ 0, i\d+ ([^,]+)"
)
_MEMBER = re.compile(r"(?:\[\d+ x )*(?:<\d+ x \w+>|ptr addrspace\(\d\)|[^,\s\[\]{}<>]+)\]*")
_BY_VALUE = re.compile(r"(?:byval|sret)\(([^)]*)\)")


class _Pointee(NamedTuple):
    """What a pointer is known to lead to."""

    variable: str
    type: str
    may_be_flexible: bool = False


def keep_private_accesses(lines: list[str], types: Mapping[str, str]) -> None:
    """Add to the front end's `lines` of IR, without changing their numbering."""
    declared: dict[str, int] = {}
    pointees: dict[str, _Pointee] = {}
    kept: set[str] = set()
    returns: list[int] = []
    for index, line in enumerate(lines):
        if line == "}":
            for name in sorted(kept):
                call = f"  call void @{KEEP}(ptr {name})"
                lines[declared[name]] += f"\n{call}"
                for at in returns:
                    lines[at] = f"{call}\n{lines[at]}"
            declared, pointees, kept, returns = {}, {}, set(), []
        elif line.startswith("  ret "):
            returns.append(index)
        elif line.startswith("define "):
            for use in _POINTER.finditer(line):
                if by_value := _BY_VALUE.search(use[0]):
                    declared[use[1]], pointees[use[1]] = index + 1, _Pointee(use[1], by_value[1])
        elif " = alloca " in line and (match := _ALLOCA.match(line)):
            declared[match[1]], pointees[match[1]] = index, _Pointee(match[1], match[2])
        elif (access := _ACCESS.match(line)) and not access[1].startswith("ptr %"):
            pointee = pointees.get(access[2])
            if pointee and not _is_same_type(access[1], pointee.type):
                kept.add(pointee.variable)
        elif "ptr %" in line or "call " in line:
            for use in _POINTER.finditer(line):
                pointee = pointees.get(use[1])
                if pointee and not _stays_inside(use, pointee, pointees, types):
                    kept.add(pointee.variable)
    lines.append(_DECLARATION)


def without_keeping(ir: str) -> str:
    """For IR that is linked a second time."""
    return "\n".join(line for line in ir.split("\n") if f" @{KEEP}(" not in line)


def _stays_inside(
    use: re.Match[str], pointee: _Pointee, pointees: dict[str, _Pointee], types: Mapping[str, str]
) -> bool:
    """Whether this use of a pointer cannot overrun unseen. Notes any pointer that it makes."""
    line = use.string
    if access := _ACCESS.match(line):  # a store of one pointer through another
        return access.start(2) == use.start(1) and pointee.type == "ptr"
    if part := _PART.match(line):
        name, whole, _, position = part.groups()
        if whole != pointee.type:
            return False
        if whole.startswith("["):
            pointees[name] = _Pointee(pointee.variable, whole[whole.index(" x ") + 3 : -1])
            return not (pointee.may_be_flexible or name.startswith("%arraydecay"))
        members = _MEMBER.findall(types.get(whole, ""))
        if not position.isdigit() or int(position) >= len(members):
            return False
        is_last = int(position) == len(members) - 1
        pointees[name] = _Pointee(pointee.variable, members[int(position)], is_last)
        return True
    if by_value := _BY_VALUE.search(use[0]):
        return by_value[1] == pointee.type
    return " @llvm.mem" in line and pointee.type.startswith(("[", "%"))


def _is_same_type(typed_value: str, declared: str) -> bool:
    """A vector of three is accessed as one of four, and has the room."""
    spellings = (f"{declared} ", declared.replace("<3 x", "<4 x") + " ")
    return f"{typed_value} ".startswith(spellings)
