import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from compiling import KERNEL, TARGET, built, compiled, failure, linked

from aiocl._compiler import (
    Source,
    cache,
    clang,
    code_cache,
    includes,
    ir,
    load_binary,
    texts,
    unit_cache,
)
from aiocl._model import Scrutiny


def forget():
    for module in (unit_cache, code_cache, texts):
        module.recent.clear()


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
    assert runs_clang(built, KERNEL, scrutiny=Scrutiny.CHECKED)
    assert runs_clang(built, KERNEL, scrutiny=Scrutiny.STRICT)
    assert runs_clang(built, KERNEL, headers={"a.h": b"1"})
    assert runs_clang(built, KERNEL, headers={"a.h": b"2"})
    assert runs_clang(built, KERNEL, target=replace(TARGET, extensions=()))
    assert not runs_clang(built, KERNEL)


def test_headers_in_another_order_are_a_hit(runs_clang):
    assert runs_clang(built, KERNEL, headers={"a.h": b"1", "b.h": b"2"})
    assert not runs_clang(built, KERNEL, headers={"b.h": b"2", "a.h": b"1"})


def files_in_code(program):
    kernels = program.executable.code.kernels.values()
    return {(file, line) for k in kernels for file, line, *_ in k.variants[0].frames if line}


@pytest.mark.parametrize("between", [forget, lambda: None])
def test_sources_in_another_order_are_a_hit_under_their_new_names(runs_clang, between):
    helper = b"#warning help\nvoid set(global int *x) { x[*x] = 1; }"
    kernel = (
        b"void set(global int *);\n\nkernel void k(global struct {int n;} *x) {set(&x[x->n].n);}"
    )

    def link(*sources):
        names = ("<source>", "<source 2>")
        objects = [compiled(Source(*pair)) for pair in zip(sources, names, strict=True)]
        return objects, linked(objects)

    assert {("<source>", 2), ("<source 2>", 3)} <= files_in_code(link(helper, kernel)[1])
    assert "<source 2>:3" in link(helper, kernel)[1].executable.kernels["k"].parameters[0].type_name
    between()
    assert not runs_clang(link, kernel, helper)
    objects, program = link(kernel, helper)
    assert objects[1].log.startswith("<source 2>:1:2: warning: help")
    assert {("<source 2>", 2), ("<source>", 3)} <= files_in_code(program)
    assert ("<source>", 2) not in files_in_code(program)
    assert program.executable.kernels["k"].file == "<source>"
    assert program.source_line("<source 2>", 1) == "#warning help"


@pytest.mark.parametrize("wrong", ["int f() { return nope; }", "int f() { return f(); }"])
def test_an_error_has_the_name_of_this_source(wrong):
    for name in ("<source 2>", "<source 3>"):
        assert failure(compiled, Source(wrong.encode(), name)).startswith(f"{name}:1:")


@pytest.mark.parametrize("text", ["constant char name[] = __FILE__;", '#include "a.h"\nNAME'])
def test_a_source_that_uses_its_name_gets_the_right_one(tmp_path, text):
    (tmp_path / "a.h").write_text("#define NAME constant char name[] = __FILE__;")
    for name in ("<source 2>", "<source 3>"):
        unit = compiled(Source(text.encode(), name), f"-I {tmp_path}").units[0]
        assert f'c"{name}\\00"' in unit.ir


def test_the_order_of_a_link_still_chooses_among_weak_definitions(runs_clang):
    one, two = (compiled(f"__attribute__((weak)) int f(void) {{ return {n}; }}") for n in (1, 2))
    user = compiled("int f(void); kernel void k(global int *x) { *x = f(); }")
    assert linked([user, one, two]).executable.code != linked([user, two, one]).executable.code
    assert not runs_clang(linked, [user, one, two])


@pytest.mark.parametrize("between", [forget, lambda: None])
def test_the_binary_of_what_was_just_built_is_a_hit(runs_clang, between):
    library = linked(["int absent(void); int unused(void) { return absent(); }"], "-create-library")
    for program in (built(KERNEL), linked([library, compiled(KERNEL)])):
        between()
        assert not runs_clang(built, load_binary(program.binary))


def test_a_hit_does_not_excuse_an_undefined_symbol():
    objects = [compiled(KERNEL), compiled("int absent(void); int f(void) { return absent(); }")]
    linked([objects[0], linked(objects[1:], "-create-library")])
    assert "undefined symbol 'absent'" in failure(linked, objects)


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


def test_a_process_does_not_keep_every_type_that_it_has_met():
    def count_types():
        forget()
        gc.collect()
        return sum(type(one) is ir.Type for one in gc.get_objects())

    def compile_new_types(first):
        vector = "typedef char v{0} __attribute__((ext_vector_type({0})));"
        function = "void f{0}(v{0} a, __attribute__((address_space({0}))) int *b) {{}}\n"
        compiled("".join(map((vector + function).format, range(first, first + 300))))

    compile_new_types(100)
    before = count_types()
    compile_new_types(400)
    assert count_types() <= before
