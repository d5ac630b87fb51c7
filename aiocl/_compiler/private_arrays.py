"""Keep the accesses to a private array that is used through a pointer.

Clang's own check only sees `array[index]`. Where the optimiser can tell that a pointer overruns the
array, it deletes the access. So the array is shown to a function that the optimiser knows nothing
of, and that lowering drops. Lowering still keeps it in registers if all accesses are in bounds.
"""

import re

KEEP = "__aiocl_keep"
_DECAY = re.compile(r"  %arraydecay\d* = getelementptr .*?, ptr (%[-\w.$]+),")
_ARRAY = re.compile(r"  (%[-\w.$]+) = alloca \[")
_DECLARATION = f"declare void @{KEEP}(ptr captures(none)) nounwind memory(argmem: readwrite)"


def keep_private_accesses(lines: list[str]) -> None:
    """Add to the front end's `lines` of IR, without changing their numbering."""
    arrays: dict[str, int] = {}
    decayed: set[str] = set()
    returns: list[int] = []
    for index, line in enumerate(lines):
        if match := _ARRAY.match(line):
            arrays[match[1]] = index
        elif match := _DECAY.match(line):
            decayed.add(match[1])
        elif line.startswith("  ret "):
            returns.append(index)
        elif line == "}":
            for name in sorted(decayed & arrays.keys()):
                call = f"  call void @{KEEP}(ptr {name})"
                lines[arrays[name]] += f"\n{call}"
                for at in returns:
                    lines[at] = f"{call}\n{lines[at]}"
            arrays, decayed, returns = {}, set(), []
    lines.append(_DECLARATION)
