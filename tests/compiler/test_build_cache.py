import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from compiling import KERNEL, TARGET, built, compiled, failure

from aiocl._compiler import cache, clang, includes, pipeline


def forget():
    pipeline.recent_units.clear()
    pipeline.recent_code.clear()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("AIOCL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(includes, "_CLOCK_SLACK_NS", 0)
    forget()
    return tmp_path / "cache"


@pytest.fixture
def runs_clang(monkeypatch):
    started, child = [], clang.Child
    monkeypatch.setattr(clang, "Child", lambda *arguments: started.append(1) or child(*arguments))

    def runs_clang(step, *arguments, **keywords):
        started.clear()
        step(*arguments, **keywords)
        return bool(started)

    return runs_clang


def entries(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_processes_share_the_cache(runs_clang):
    command = [sys.executable, "-c", "from compiling import *; built(KERNEL)"]
    processes = [subprocess.Popen(command, cwd=Path(__file__).parent) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert not runs_clang(built, KERNEL)


def test_a_hit_gives_the_same_result():
    source = "#warning kept\nstruct s { int n; }; kernel void k(struct s value) {}"
    first = built(source)
    forget()
    second = built(source)
    assert (second.log, second.units) == (first.log, first.units)


def test_the_key_covers_every_input(runs_clang):
    assert runs_clang(built, KERNEL)
    assert runs_clang(built, KERNEL + " ")
    assert runs_clang(built, KERNEL, "-DA")
    assert runs_clang(built, KERNEL, checked=True)
    assert runs_clang(built, KERNEL, headers={"a.h": b"1"})
    assert runs_clang(built, KERNEL, headers={"a.h": b"2"})
    assert runs_clang(built, KERNEL, target=replace(TARGET, extensions=()))
    assert not runs_clang(built, KERNEL)


def test_a_header_that_changes_or_is_hidden_is_a_miss(tmp_path, runs_clang):
    arguments = ('#include "sub/a.h"', f"-I {tmp_path}/first -I {tmp_path}/second")
    for place in ("first", "second"):
        (tmp_path / place / "sub").mkdir(parents=True)
    assert "not found" in failure(compiled, *arguments)
    for place, text in [("second", "one"), ("second", "two"), ("first", "three")]:
        (tmp_path / place / "sub/a.h").write_text(f"#warning {text}")
        assert text in compiled(*arguments).log
        forget()
        assert not runs_clang(compiled, *arguments)


def test_a_source_that_reads_the_clock_is_not_cached(runs_clang):
    assert all(runs_clang(compiled, "constant char now[] = __TIME__;") for _ in range(2))


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], bytes.swapcase])
def test_damaged_entries_are_replaced(folder, runs_clang, damage):
    built(KERNEL)
    for path in entries(folder):
        path.write_bytes(damage(path.read_bytes()))
    forget()
    assert runs_clang(built, KERNEL)
    forget()
    assert not runs_clang(built, KERNEL)


def test_an_unwritable_cache_leaves_the_one_in_memory(folder, runs_clang):
    folder.write_text("a file, where a directory should be")
    assert runs_clang(built, KERNEL)
    assert not runs_clang(built, KERNEL)
    assert runs_clang(failure, built, "wrong")
    assert not runs_clang(failure, built, "wrong")


def test_the_disk_cache_can_be_turned_off(folder, monkeypatch):
    monkeypatch.setenv("AIOCL_CACHE", "0")
    built(KERNEL)
    assert not folder.exists()


def test_the_disk_cache_is_bounded(folder, monkeypatch):
    monkeypatch.setattr(cache, "SHARD_BYTES", 3500)
    keys = [f"00{number}" for number in range(5)]
    for age, key in enumerate(keys):
        cache.write(key, os.urandom(1000))
        os.utime(next(folder.rglob(key)), (age, age))
    assert [cache.read(key) is not None for key in keys] == [False, False, True, True, True]


def test_the_memory_cache_is_bounded():
    recent = cache.MemoryCache()
    for key in "abc":
        recent.put(key, key, cache.MEMORY_BYTES // 2)
        recent.get("a")
    assert [recent.get(key) for key in "abc"] == ["a", None, "c"]


def test_threads_build_side_by_side():
    sources = [f"kernel void k{number % 3}() {{}}" for number in range(6)]
    with ThreadPoolExecutor(6) as pool:
        names = [list(program.executable.kernels) for program in pool.map(built, sources)]
    assert names == [["k0"], ["k1"], ["k2"]] * 2
