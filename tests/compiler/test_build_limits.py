import os
import subprocess
import tempfile
import threading
from dataclasses import replace

import pytest
from compiling import KERNEL, TARGET, built, compiled, failure, linked

from aiocl._compiler import BuildCancelled, Source, clang, frontend, lowering_process
from aiocl._model.target import Limits


def limited(**limits):
    return replace(TARGET, limits=Limits(**limits))


def doubling(first):
    doublings = "".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(60))
    return f"#define A0 {first}\n{doublings}kernel void k(global int *x) {{ A60 }}"


@pytest.fixture(autouse=True)
def nothing_is_left_behind(tmp_path_factory, monkeypatch):
    folder, children, start = tmp_path_factory.mktemp("temporary"), [], subprocess.Popen

    def recorded(*arguments, **keywords):
        children.append(start(*arguments, **keywords))
        return children[-1]

    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr(subprocess, "Popen", recorded)
    monkeypatch.setattr(frontend, "EXPANSION_CHECK_DELAY_SECONDS", 0.05)
    descriptors = len(os.listdir("/proc/self/fd"))
    yield
    assert all(child.returncode is not None for child in children)
    assert list(folder.iterdir()) == []
    assert len(os.listdir("/proc/self/fd")) <= descriptors


def test_source_size(tmp_path):
    small = limited(source_bytes=1000)
    assert "size limit of 1000 bytes" in failure(compiled, " " * 1001, target=small)
    (tmp_path / "big.h").write_text(" " * 1001)
    for source in ('#include "big.h"', Source(b'#include "big.h"')):
        assert "size limit" in failure(compiled, source, f"-I {tmp_path}", target=small)


def test_a_macro_that_expands_exponentially():
    log = failure(built, doubling("*x += 1;"), target=limited(expanded_bytes=1 << 20))
    assert "expand the source past the limit of 1 MiB" in log


def test_compiler_memory():
    source = "#define D(x) x + x\nconstant int n = " + "D(" * 40 + "1" + ")" * 40 + ";"
    assert "memory limit of 400 MiB" in failure(
        built, source, target=limited(memory_bytes=400 << 20)
    )


def test_build_time(tmp_path):
    os.mkfifo(tmp_path / "silent.h")
    (tmp_path / "main.cl").write_text('#include "silent.h"')
    log = failure(built, tmp_path / "main.cl", target=limited(seconds=0.3))
    assert "time limit of 0.3 seconds" in log


def test_a_file_that_includes_itself(tmp_path):
    (tmp_path / "self.cl").write_text('#include "self.cl"\n' * 2)
    assert "#include nested too deeply" in failure(built, tmp_path / "self.cl")


def test_a_constant_that_is_nested_too_deeply():
    terms = " + (size_t)a" * 700
    source = f"constant int a[1] = {{0}}; kernel void k(global long *x) {{ *x = 1 {terms}; }}"
    assert "nested too deeply" in failure(built, source)


def test_calls_that_inline_exponentially():
    chain = "".join(f"void f{n + 1}() {{ f{n}(); f{n}(); }}\n" for n in range(60))
    assert "limit of 4000000 instructions" in failure(built, "void f0() {}\n" + chain)


def test_many_kernels_that_share_a_large_function():
    chain = "".join(f"void f{n + 1}() {{ f{n}(); f{n}(); }}\n" for n in range(16))
    kernels = "".join(f"kernel void k{n}() {{ f16(); }}\n" for n in range(40))
    log = failure(built, "void f0() {}\n" + chain + kernels)
    assert "the 40 kernels have" in log
    assert "limit of 8000000 for a program" in log
    objects = [compiled("void f0() {}\n" + chain), compiled("void f16();" + kernels)]
    assert "limit of 8000000 for a program" in failure(linked, objects)


@pytest.mark.parametrize(
    "loop",
    ["for (; *x; ++*x) { @ }", "while (*x) { if (x[1]) continue; @ }", "do { @ } while (*x);"],
)
def test_loops_that_nest_too_deeply(loop):
    def nest(depth, inside):
        return nest(depth - 1, loop.replace("@", inside)) if depth else inside

    def program(outer):
        # Loops and calls that only follow one another add nothing to the depth.
        body = nest(2, "") + "f(x);" + nest(outer, "do { f(x); } while (0);") + "f(x);"
        return f"void f(global int *x) {{ {nest(2, '')} }}\nkernel void k(global int *x) {{{body}}}"

    built(program(2), target=limited(nested_loops=4))
    log = failure(built, program(3), target=limited(nested_loops=4))
    assert "<source>:2: error: with its calls inlined, 'k' exceeds the limit of 4 nested" in log


def test_a_struct_parameter_whose_fields_double_at_each_level():
    types = "".join(f"typedef struct {{ S{n} a, b; }} S{n + 1};" for n in range(24))
    log = failure(compiled, f"typedef char S0; {types} kernel void k(S24 s) {{}}")
    assert "parameter 's' exceeds the limit of 16384 fields" in log


def test_program_variables():
    source = "global char vast[1L << 40]; kernel void k(global int *x) { vast[*x]++; }"
    log = failure(built, source, "-cl-std=CL2.0")
    assert "need 1099511627776 bytes; the limit is 4294967296, and the largest is 'vast'" in log


@pytest.mark.parametrize(("space", "memory"), [("local", "local memory"), ("", "private memory")])
def test_kernel_memory(space, memory):
    source = f"kernel void k(global int *x) {{ {space} int a[1 << 24]; a[*x] = 1; *x = a[x[1]]; }}"
    assert memory in failure(built, source)


def test_a_large_program_is_lowered_in_a_child(monkeypatch):
    source = "kernel void k(global float *x) { x[get_global_id(0)] += 1; }"
    here = built(source).executable.code
    monkeypatch.setattr(lowering_process, "MOST_CHARACTERS_IN_PROCESS", 0)
    monkeypatch.setattr(lowering_process, "lower", None)
    assert built(source, target=limited(seconds=99)).executable.code == here
    huge = "kernel void k(global int *x) { int b[1 << 20]; b[*x] = 1; *x = b[x[1]]; }"
    assert "private memory" in failure(built, huge)


def test_cancelling_ends_the_children():
    cancel = threading.Event()
    timer = threading.Timer(0.2, cancel.set)
    timer.start()
    with pytest.raises(BuildCancelled):
        built(doubling(""), cancel=cancel)
    timer.join()


def test_a_missing_clang_is_a_build_failure(monkeypatch, tmp_path):
    built(KERNEL)
    monkeypatch.setattr(clang, "executable", lambda: tmp_path / "absent")
    assert "cannot run the compiler" in failure(built, KERNEL + "// never built")
