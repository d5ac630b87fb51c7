import struct
import threading
from pathlib import Path

import numpy as np
import pytest
import trio

import aiocl
from aiocl._compiler import BuildFailure
from aiocl._devices.driver.api import loader
from aiocl._devices.driver.artifact import MAGIC, unpack
from aiocl._devices.driver.sources import SourceUnit
from aiocl._devices.driver.threads import builds_in_progress

TYPES = """
typedef float real; typedef uint2 pair; enum Mode { OFF, ON };
typedef struct { char tag; int table[80]; } Big;
real half_of(real x);
kernel void k(global real *out, real x, pair p, enum Mode mode, Big big) {
    out[0] = half_of(x) + p.y + mode + big.table[79];
}
"""
HALF_OF = "float half_of(float x) { return x / 2; }"
BIG = np.dtype([("tag", "i1"), ("table", "i4", 80)], align=True)


def no_clang(*_, **__):
    raise BuildFailure("error: Clang is missing")


async def result(ctx, program, *args):
    queue, out = ctx.create_queue(), ctx.create_buffer(1, np.float32)
    queue.enqueue_kernel(program.create_kernel("k"), 1, args=[out, *args])
    return (await queue.read(out))[0]


async def test_typedefs_and_structs_need_no_clang_and_survive_in_a_binary(ctx, monkeypatch):
    monkeypatch.setattr("aiocl._compiler.compile_source", no_clang)
    units = [await ctx.compile_program(source) for source in (HALF_OF, TYPES)]
    linked = await ctx.link_program(units)
    big = np.zeros((), BIG)
    big["table"][79] = 1000
    for program in (linked, await ctx.load_program(linked.binary).build()):
        assert [p.size for p in program.create_kernel("k").parameters] == [8, 4, 8, 4, 324]
        assert await result(ctx, program, 1, (7, 20), 1, big) == 1021.5
        with pytest.raises(aiocl.Error, match="takes 324 bytes"):
            await result(ctx, program, 1, (7, 20), 1, b"short")


async def test_a_file_with_a_bom_an_include_and_spaces_in_its_folder(ctx, tmp_path):
    folder = tmp_path / "my kernels"
    folder.mkdir()
    (folder / "value.h").write_text("#define VALUE (N)\n")
    source = '#include "value.h"\r\n// \xe9\r\nkernel void k(global float *x) { x[0] = VALUE; }'
    (folder / "k.cl").write_bytes(b"\xef\xbb\xbf" + source.encode("latin-1"))
    assert await result(ctx, await ctx.build_program(folder / "k.cl", ["-DN=2 + 3"])) == 5


async def test_the_driver_is_given_the_options_that_aiocl_does_not_know(ctx, monkeypatch):
    given, real = [], loader().clCompileProgram
    monkeypatch.setattr(
        loader(), "clCompileProgram", lambda *a: given.append(a[3]) or real(*a[:3], b"", *a[4:])
    )
    await ctx.compile_program(HALF_OF, ["-Wall", "-cl-std=CLC++", "-s", "my file", "-x", "-x"])
    assert given == [b'-cl-kernel-arg-info -Wall -cl-std=CLC++ -s "my file" -x -x']


async def test_a_kernel_may_have_no_parameters(ctx):
    source = """__kernel void first() {}
    kernel __attribute__((reqd_work_group_size(1, 1, 1))) void second(void) {}"""
    program = await ctx.link_program([await ctx.compile_program(source)])
    for kernel in map(program.create_kernel, ("first", "second")):
        assert kernel.parameters == ()
        await ctx.create_queue().enqueue_kernel(kernel, 1, args=[])


def test_the_dummy_parameter_for_nvidia_stays_out_of_strings():
    text = 'constant char s[] = "kernel void k()"; kernel void k(%s) {}'
    assert SourceUnit(text % "", "", {}, []).padded().text == text % "int aiocl_padding"


async def test_a_build_takes_embedded_headers(ctx):
    source = '#include "value.h"\nkernel void k(global float *x) { x[0] = VALUE; }'
    program = await ctx.build_program(source, headers={"value.h": "#define VALUE 7"})
    assert await result(ctx, program) == 7


async def test_the_log_of_a_failed_link_names_what_is_missing_and_not_what_is_there(ctx):
    headers = {"shared.h": "typedef struct { int x; } S;\nint present(int); int absent(int);"}
    sources = [
        '#include "shared.h"\nint present(int x) { return x; }',
        '#include "shared.h"\nkernel void k(global int *x) { x[0] = present(1) + absent(2); }',
    ]
    units = [await ctx.compile_program(source, headers=headers) for source in sources]
    seen = []
    with pytest.raises(aiocl.LinkError) as caught:
        await ctx.link_program(units, notify=lambda program: seen.append((program, program.log)))
    assert seen == [(caught.value.program, caught.value.log)]
    assert "absent" in caught.value.log
    assert "present" not in caught.value.log


async def test_a_link_runs_beside_the_loop_and_can_be_given_up(ctx, monkeypatch):
    unit, seen = await ctx.compile_program("kernel void k(int x) {}"), []
    inside, go, real = threading.Event(), threading.Event(), loader().clLinkProgram
    monkeypatch.setattr(
        loader(), "clLinkProgram", lambda *a: inside.set() or (go.wait(60) and real(*a))
    )
    try:
        program = ctx.start_link_program([unit], notify=lambda p: seen.append(p.status))
        while not inside.is_set():
            await trio.sleep(0.001)
        program.cancel()
        with pytest.raises(aiocl.CommandCancelled):
            await program.wait()
    finally:
        go.set()
    assert seen == [aiocl.BuildStatus.ERROR]


async def test_a_build_that_gets_no_thread_is_not_waited_for_at_exit(ctx, monkeypatch):
    def no_thread(*_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr("aiocl._devices.driver.building.on_spare_thread", no_thread)
    before = set(builds_in_progress)
    with pytest.raises(aiocl.Error, match="can't start new thread"):
        await ctx.compile_program(HALF_OF)
    assert builds_in_progress <= before


async def test_a_loaded_object_with_kernels_links_and_builds(ctx):
    source = "kernel void k(global float *x, int n) { x[0] = n; }"
    binary = (await ctx.compile_program(source)).binary
    linked = await ctx.link_program([ctx.load_program(binary)])
    again = await ctx.load_program(linked.binary).build()
    for program in (linked, await ctx.load_program(binary).build(), again):
        assert await result(ctx, await ctx.load_program(program.binary).build(), 3) == 3


def test_a_stored_binary_still_opens_and_only_for_its_device():
    stored = Path(__file__).with_name("driver_format_2.bin").read_bytes()
    loaded = unpack(stored, aiocl.Device(name="sample"))
    assert (loaded.binary_type, loaded.native) == (aiocl.BinaryType.EXECUTABLE, b"\n\0native")
    assert loaded.parts == [b"\n\0", b"native"]
    assert [p.dtype for p in loaded.signatures["k"].parameters] == [np.float32, np.int32]
    assert loaded.signatures["k"].parameters[0].alignment == 4
    with pytest.raises(Exception, match="is for 'sample', not 'other'"):
        unpack(stored, aiocl.Device(name="other"))


@pytest.mark.parametrize(("version", "advice"), [(1, "from source again"), (4, "a later aiocl")])
async def test_a_binary_of_another_format_is_refused(ctx, version, advice):
    binary = bytearray((await ctx.compile_program(HALF_OF)).binary)
    struct.pack_into("<H", binary, len(MAGIC), version)
    with pytest.raises(aiocl.Error, match=f"has format {version}, .*{advice}") as caught:
        ctx.load_program(bytes(binary))
    assert caught.value.code is aiocl.ErrorCode.INVALID_BINARY


async def test_a_pointer_whose_type_cannot_be_looked_up_takes_any_buffer(ctx):
    source = """
        typedef float real;
        typedef int count;
        kernel void k(global real *x, count n, global atomic_uint *sum) {}
        #pragma GCC poison real
    """
    kernel = (await ctx.build_program(source, "-cl-std=CL3.0")).create_kernel("k")
    assert [parameter.dtype for parameter in kernel.parameters] == [None, np.int32, np.uint32]
    kernel.set_arg(0, ctx.create_buffer(1, np.float64))


def past_a_boundary(memory, offset):
    """256 floats of `memory` that begin `offset` bytes after a multiple of 128."""
    return memory[(-memory.ctypes.data % 128 + offset) // 4 :][:256]


@pytest.mark.parametrize("pointee", ["float8", "wide", "struct S", "Named"])
async def test_memory_must_be_aligned_as_its_parameter_is(ctx, pointee):
    source = f"""typedef float8 wide; typedef struct S {{ float8 x; }} Named;
        kernel void k(global {pointee} *p) {{ ((global float8 *)p)[0] += 1; }}"""
    built, queue = await ctx.build_program(source), ctx.create_queue()
    for program in (built, await ctx.load_program(built.binary).build()):
        kernel, memory = program.create_kernel("k"), np.ones(512, np.float32)
        crooked = ctx.create_buffer(past_a_boundary(memory, 16), copy=False)
        refused = [crooked, crooked.view(np.uint8), crooked.create_sub_buffer(0, 64)]
        if ctx.devices[0].svm_capabilities:
            refused.append(past_a_boundary(ctx.svm_alloc(512, np.float32).array, 16))
        for argument in refused:
            with pytest.raises(aiocl.Error, match=r"'p'.*a multiple of 32"):
                kernel.set_args(argument)
        straight = ctx.create_buffer(past_a_boundary(memory, 32), copy=False)
        queue.enqueue_kernel(kernel, 1, args=[straight])
        assert (await queue.read(straight)).sum() == 256 + 8


async def test_the_interpreter_takes_memory_of_any_alignment():
    async with aiocl.open_context("interpreter") as ctx:
        program = await ctx.build_program("kernel void k(global float8 *p) { p[0] += 1; }")
        memory = past_a_boundary(np.ones(512, np.float32), 4)
        crooked = ctx.create_buffer(memory, copy=False)
        await ctx.create_queue().enqueue_kernel(program.create_kernel("k"), 1, args=[crooked])
    assert memory.sum() == 256 + 8
