"""The binary of an object or a library holds no source, and links where the cache lacks that."""

import dataclasses
import hashlib
import json
import struct

import numpy as np
import pytest

import aiocl
from aiocl._compiler import BuildFailure, Source, texts
from aiocl._devices.driver import signatures
from aiocl._devices.driver.artifact import MAGIC, unpack
from aiocl._devices.driver.sources import parse_options, unit_of
from aiocl._model import Stage

SECRETIVE = '// SECRET\n#include "h.h"\nint f(int x) { return x + STEP; }'
HEADERS = {"h.h": "#define STEP 1 // SECRET"}
CALLER = "typedef int n; int f(int); kernel void k(global int *out, n x) { *out = f(x); }"
TYPED = """typedef float real; typedef struct { char tag; int n; } S;
kernel void typed(global real *out, real x, S s) { *out = x + s.n; }"""


@pytest.fixture
def elsewhere(ctx, monkeypatch):
    """Loads a program's binary as a machine would that never saw its source."""

    def load(program):
        binary = program.binary
        monkeypatch.setenv("AIOCL_CACHE", "0")
        texts.recent.clear()
        return ctx.load_program(binary)

    return load


def no_clang(*_, **__):
    raise BuildFailure("error: Clang is missing")


async def result(ctx, kernel, dtype, *args):
    queue, out = ctx.create_queue(), ctx.create_buffer(1, dtype)
    queue.enqueue_kernel(kernel, 1, args=[out, *args])
    return (await queue.read(out))[0]


async def check_typed(ctx, program):
    kernel = program.create_kernel("typed")
    assert [one.dtype for one in kernel.parameters[:2]] == [np.float32, np.float32]
    assert await result(ctx, kernel, np.float32, 0.5, struct.pack("bi", 0, 2)) == 2.5


async def test_no_binary_holds_text_and_a_library_links_elsewhere(ctx, elsewhere):
    unit = await ctx.compile_program(SECRETIVE, "-DUNUSED=SECRET", headers=HEADERS)
    library = await ctx.link_program([unit], "-create-library")
    program = await ctx.link_program([elsewhere(library), await ctx.compile_program(CALLER)])
    assert [b"SECRET" in one.binary for one in (unit, library, program)] == [False] * 3
    assert await result(ctx, program.create_kernel("k"), np.int32, 3) == 4


async def test_kernels_keep_their_types_elsewhere(ctx, elsewhere):
    sealed = elsewhere(await ctx.compile_program(TYPED))
    others = [await ctx.compile_program(one, headers=HEADERS) for one in (SECRETIVE, CALLER)]
    mixed = await ctx.link_program([sealed, others[1]], "-create-library")
    for inputs in ([sealed, *others], [mixed, others[0]]):
        await check_typed(ctx, program := await ctx.link_program(inputs))
        assert await result(ctx, program.create_kernel("k"), np.int32, 3) == 4
    await check_typed(ctx, await sealed.build())


async def test_those_are_the_types_under_the_drivers_own_macros(ctx, elsewhere):
    own = sorted(set(ctx.devices[0].extensions) - set(aiocl.Device().extensions))
    tested = " || ".join(f"defined({name})" for name in own)
    source = f"#if !({tested})\n#define float int\n#endif\n{TYPED}"
    await check_typed(ctx, await elsewhere(await ctx.compile_program(source)).build())


@pytest.mark.parametrize("definition", ["int f(int a, int b) {}", "float f(float a) { return a; }"])
async def test_units_that_disagree_do_not_link_elsewhere(ctx, elsewhere, definition):
    sealed = elsewhere(await ctx.compile_program(definition))
    with pytest.raises(aiocl.LinkError, match="'f' is declared with another type"):
        await ctx.link_program([sealed, await ctx.compile_program(CALLER)])


async def test_with_no_clang_a_typedef_needs_the_cache(ctx, elsewhere, monkeypatch):
    monkeypatch.setattr("aiocl._compiler.compile_source", no_clang)
    unit = await ctx.compile_program(TYPED)
    texts.recent.clear()
    await check_typed(ctx, await ctx.load_program(unit.binary).build())
    with pytest.raises(aiocl.LinkError, match="only its source can explain: S, real"):
        await ctx.link_program([elsewhere(unit), await ctx.compile_program("typedef int real;")])


async def test_a_driver_need_not_describe_the_kernels_of_a_binary(ctx, elsewhere, monkeypatch):
    def refuse(*_):
        raise aiocl.Error("no", aiocl.ErrorCode.KERNEL_ARG_INFO_NOT_AVAILABLE)

    sealed = elsewhere(await ctx.compile_program(TYPED))
    monkeypatch.setattr(signatures, "declared_parameters", refuse)
    await check_typed(ctx, await sealed.build())


async def test_an_object_of_format_2_links_and_is_saved_without_its_source(ctx):
    source, device = f"// SECRET\n{TYPED}", ctx.devices[0]
    unit = unit_of(Source(source.encode()), parse_options("", Stage.COMPILE), {})
    native = unpack((await ctx.compile_program(source)).binary, device).native
    description = {"device": device.name, "type": 1, "kernels": [], "parts": []}
    body = json.dumps(description | {"units": [dataclasses.asdict(unit)]}).encode() + b"\n" + native
    old = ctx.load_program(MAGIC + struct.pack("<H", 2) + hashlib.sha256(body).digest() + body)
    assert b"SECRET" not in old.binary
    for loaded in (old, ctx.load_program(old.binary)):
        await check_typed(ctx, await ctx.link_program([loaded]))
