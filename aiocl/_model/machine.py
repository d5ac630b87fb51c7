"""How many processors and how much memory this process may use.

A container sees all of its host's processors and memory, but its control group (cgroup) allows it
less. The kernel's manual describes the files: cgroups(7), and Documentation/admin-guide.
"""

import math
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

PROCESS = Path("/proc/self")


def cpu_count() -> int:
    """The processors that the process may run on, or fewer if its quota of time is smaller."""
    return min([len(os.sched_getaffinity(0)), *_cpu_quotas(PROCESS)])


def memory_bytes() -> int:
    """The machine's memory, or the lowest limit that a cgroup sets."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical, *_memory_limits(PROCESS)])


@cache
def _cpu_quotas(process: Path) -> list[int]:
    quotas = []
    for group in _groups(process, "cpu"):
        words = _read(group / "cpu.max") or (
            _read(group / "cpu.cfs_quota_us") + _read(group / "cpu.cfs_period_us")
        )
        # With no limit, the quota is "max" in version 2 and -1 in version 1.
        if times := re.fullmatch(r"([1-9]\d*)\s+([1-9]\d*)\s*", words):
            quotas.append(math.ceil(int(times[1]) / int(times[2])))
    return quotas


@cache
def _memory_limits(process: Path) -> list[int]:
    limits = []
    for group in _groups(process, "memory"):
        # Past `memory.high` a process is not killed, but is slowed almost to a halt.
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limits.append(_read(group / name).strip())
        # Version 1 also tells of the groups above a container's own, which are not mounted in it.
        limits += re.findall(r"hierarchical_memory_limit (\d+)", _read(group / "memory.stat"))
    return [int(limit) for limit in limits if limit.isdecimal() and int(limit)]


def _groups(process: Path, controller: str) -> Iterator[Path]:
    """The folders of the process's group and of each group above it, whose limits all apply."""
    paths = {}
    for names, path in re.findall(r"^\d+:([^:\n]*):(.*)$", _read(process / "cgroup"), re.M):
        if not names or controller in names.split(","):
            paths["cgroup" if names else "cgroup2"] = Path(path)
    for line in _read(process / "mountinfo").split("\n"):
        mount = re.fullmatch(r"\S+ \S+ \S+ (\S+) (\S+) .* - (cgroup2?) \S* (\S+)", line)
        if mount is None or mount[3] not in paths:
            continue
        root, place, kind, options = map(_unescape, mount.groups())
        if kind == "cgroup" and controller not in options.split(","):
            continue
        # A mount may show only a part of the hierarchy, and the process may lie outside that part.
        if paths[kind].is_relative_to(root):
            own = paths[kind].relative_to(root)
            if ".." not in own.parts:
                yield from (place / group for group in (own, *own.parents))


def _unescape(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), field)


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
