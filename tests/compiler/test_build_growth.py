"""The work of a build grows no faster than its source. benchmarks/build_growth.py times it."""

import resource

import pytest
from compiling import built, compiled, linked

from aiocl._compiler import ir, lowering_process
from aiocl._compiler.clang import Supervisor
from aiocl._compiler.ir.spelling import read_bytes, write_bytes
from aiocl._compiler.lowering import graph, lower
from aiocl._compiler.pipeline import linked_ir


def steps(count, body):
    return ["int f0(int v) { return v; }"] + [
        f"int f{n}(int); int f{n + 1}(int v) {{ {body.replace('@', str(n))} }}"
        for n in range(count)
    ]


def caller(count):
    return f"int f{count}(int); kernel void k(global int *x) {{ *x = f{count}(*x); }}"


def defined_in(text):
    return [function.name for function in ir.read_module(text).functions() if function.is_defined]


@pytest.mark.parametrize("units", [1, 3])
def test_a_chain_of_calls_is_copied_only_into_its_kernel(monkeypatch, units):
    monkeypatch.setenv("AIOCL_CACHE", "0")
    chain, each = steps(5, "return f@(v) * v + @ + 77;"), 6 // units
    sources = ["\n".join(chain[at : at + each]) for at in range(0, 6, each)]
    objects = [compiled(source) for source in (*sources[:-1], sources[-1] + caller(5))]
    written, write, lowered = [], Supervisor.write, []
    monkeypatch.setattr(Supervisor, "write", lambda s, data: written.append(data) or write(s, data))
    monkeypatch.setattr(
        lowering_process, "lower", lambda text, *rest: lowered.append(text) or lower(text, *rest)
    )
    linked(objects)
    order = [name for data in written[:units] for name in defined_in(data.decode())]
    assert [name for name in order if name[0] == "f"] == ["f5", "f4", "f3", "f2", "f1", "f0"]
    assert defined_in(lowered[0]) == ["k"]


@pytest.mark.parametrize(
    "body", ["if (v > @) v = f@(v / 2); return v + 1;", "if (v < @) return 1; return f@(v) * v;"]
)
def test_a_variable_has_no_phis_outside_its_scope(monkeypatch, body):
    made, add_phi = [], graph.Block.add_phi
    monkeypatch.setattr(graph.Block, "add_phi", lambda *a: made.append(1) or add_phi(*a))
    lower(linked_ir("\n".join([*steps(100, body), caller(100)]), optimise=False))
    assert 100 <= len(made) <= 200


def test_clang_takes_no_longer_over_one_line_than_over_many(monkeypatch):
    def seconds(separator):
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        compiled(separator.join(steps(1600, "return v > @ ? f@(v - 1) + 1 : v * 3;")))
        return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before

    monkeypatch.setenv("AIOCL_CACHE", "0")
    assert seconds(" ") < 3 * seconds("\n") + 0.5


def test_the_zeros_of_a_huge_variable_are_not_stored():
    source = """global struct { int first; char middle[1 << 28]; int last; } big = {1, .last = 2};
        kernel void k(global int *x) { *x = big.middle[*x]++; }"""
    assert len(built(source, "-cl-std=CL2.0").executable.code.to_bytes()) < 10_000


def test_a_huge_struct_parameter_is_copied_by_a_loop():
    source = """typedef struct { char a[20000]; } S;
        kernel void k(S s, global int *x) { s.a[*x] = 1; *x = s.a[x[1]]; }"""
    assert len(built(source).executable.code.kernels["k"].variants[0].instructions()) < 100


def test_every_byte_survives_in_a_string():
    data = bytes(range(256)) + rb"\\\5C\x41\n\N{DASH}" + b"\\"
    assert read_bytes(write_bytes(data)) == data
    assert read_bytes(r'c"\\\\41\5C\\\0aé"') == b"\\\\41\\\\\n" + "é".encode()
