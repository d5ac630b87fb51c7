"""The limits of a container, read from files that stand in for /proc and /sys."""

import os
import subprocess
import sys

import pytest

from aiocl._model import cpu_count, machine, memory_bytes

PHYSICAL = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
MIB = 1 << 20
V2 = "30 23 0:26 {root} {at} rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
V1 = """\
22 1 8:1 / / rw - ext4 /dev/sda1 rw
31 23 0:27 {root} {at}/cpuset rw - cgroup cgroup rw,cpuset
32 23 0:28 {root} {at}/cpu,cpuacct rw master:9 - cgroup cgroup rw,cpu,cpuacct
33 23 0:29 {root} {at}/memory rw - cgroup cgroup rw,memory
34 23 0:30 / {at}/unified rw - cgroup2 cgroup2 rw
"""
IN_V1 = "5:cpuset:/other\n4:memory:/a/b\n3:cpu,cpuacct:/a/b\n1:name=systemd:/other\n0::/\n"


@pytest.fixture
def contain(tmp_path, monkeypatch):
    def set_up(groups, mounts, root, files):
        at = tmp_path / "control groups"
        (tmp_path / "cgroup").write_text(groups)
        escaped = str(at).replace(" ", r"\040")
        (tmp_path / "mountinfo").write_text(mounts.format(root=root, at=escaped))
        for name, value in files.items():
            (at / name).parent.mkdir(parents=True, exist_ok=True)
            (at / name).write_text(f"{value}\n")

    monkeypatch.setattr(machine, "PROCESS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    return set_up


def v1_quota(group, quota):
    folder = f"cpu,cpuacct/{group}"
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100000}


CASES = {
    "v2, in its own namespace": (
        ("0::/\n", V2, "/", {"cpu.max": "150000 100000", "memory.max": 512 * MIB}),
        (2, 512 * MIB),
    ),
    "v2, with no limits": (
        ("0::/a\n", V2, "/", {"a/cpu.max": "max 100000", "a/memory.max": "max"}),
        (64, PHYSICAL),
    ),
    "v2, with more than the machine has": (
        ("0::/\n", V2, "/", {"cpu.max": "9900000 100000", "memory.max": 2 * PHYSICAL}),
        (64, PHYSICAL),
    ),
    "v2, nested": (
        (
            *("0::/a/b:c/d\n", V2, "/"),
            {"a/cpu.max": "30000 10000", "a/b:c/d/cpu.max": "800000 100000"}
            | {"a/memory.max": 900 * MIB, "a/b:c/memory.high": 300 * MIB, "e/memory.max": MIB},
        ),
        (3, 300 * MIB),
    ),
    "v2, outside what is mounted": (
        ("0::/../a\n", V2, "/", {"cpu.max": "1000 100000", "memory.max": MIB}),
        (64, PHYSICAL),
    ),
    "v1, nested": (
        (
            *(IN_V1, V1, "/"),
            v1_quota("a", 400000)
            | v1_quota("a/b", -1)
            | v1_quota("other", 1000)
            | {"memory/a/b/memory.limit_in_bytes": 2**63 - 4096}
            | {"memory/a/memory.limit_in_bytes": 700 * MIB},
        ),
        (4, 700 * MIB),
    ),
    "v1, with only its own group mounted": (
        (
            *(IN_V1, V1, "/a/b"),
            v1_quota("", 5000)
            | {"memory/memory.stat": f"rss 1\nhierarchical_memory_limit {200 * MIB}"},
        ),
        (1, 200 * MIB),
    ),
    "v1, with another group mounted": ((IN_V1, V1, "/c", v1_quota("", 5000)), (64, PHYSICAL)),
    "no groups": (("", "", "/", {}), (64, PHYSICAL)),
}


@pytest.mark.parametrize(("files", "expected"), CASES.values(), ids=CASES)
def test_the_lowest_limit_counts(contain, files, expected):
    contain(*files)
    assert (cpu_count(), memory_bytes()) == expected


SIZES = """
import os, pathlib, sys
import aiocl._model.machine as machine
machine.PROCESS, os.sched_getaffinity = pathlib.Path(sys.argv[1]), lambda _: range(64)
import aiocl, aiocl._host.context as context
from aiocl._tools.checks.launches import SHADOW_LIMIT
scheduler = context.Scheduler
context.Scheduler = lambda *arguments: print(arguments[2]) or scheduler(*arguments)
with aiocl.open_context("interpreter") as ctx:
    (d,) = ctx.devices
print(d.compute_units, d.global_mem_size >> 20, d.max_mem_alloc_size >> 20, SHADOW_LIMIT >> 20)
"""


def test_workers_the_device_and_the_checks_follow_the_limits(contain, tmp_path):
    contain("0::/\n", V2, "/", {"cpu.max": "300000 100000", "memory.max": 512 * MIB})
    output = subprocess.check_output([sys.executable, "-c", SIZES, tmp_path], text=True)
    assert output.split() == ["3", "3", "512", "256", "128"]
