"""Writes lcov's tracefile format, which the manual page of `geninfo` describes."""

from collections import Counter
from collections.abc import Mapping, Sequence


def record_of(
    file: str,
    lines: Mapping[int, int],
    functions: Mapping[tuple[int, str], int],
    branches: Mapping[int, Sequence[Sequence[int]]],
) -> str:
    # lcov knows a function by its name alone, which overloads share.
    uses = Counter(name for _, name in functions)
    named = [
        (line, name if uses[name] == 1 else f"{name}@{line}", count)
        for (line, name), count in functions.items()
    ]
    ways = [
        (f"{line},{branch},{way}", count if lines.get(line) or any(counts) else "-")
        for line, of_line in branches.items()
        for branch, counts in enumerate(of_line)
        for way, count in enumerate(counts)
    ]
    record = [
        *("TN:", "SF:" + file.replace("\n", "?")),
        *(f"FN:{line},{name}" for line, name, _ in named),
        *(f"FNDA:{count},{name}" for _, name, count in named),
        *(f"FNF:{len(named)}", f"FNH:{sum(map(bool, functions.values()))}"),
        *(f"BRDA:{way},{count}" for way, count in ways),
        *(f"BRF:{len(ways)}", f"BRH:{sum(count not in ('-', 0) for _, count in ways)}"),
        *(f"DA:{line},{count}" for line, count in lines.items()),
        *(f"LF:{len(lines)}", f"LH:{sum(map(bool, lines.values()))}", "end_of_record", ""),
    ]
    return "\n".join(record)
