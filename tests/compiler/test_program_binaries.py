import hashlib
import zlib
from pathlib import Path

import numpy as np
import pytest
from compiling import KERNEL, built, compiled, linked

import aiocl
from aiocl._compiler import InvalidBinary, code_cache, load_binary, texts, unit_cache

PRIVATE = """#include "header.h"
#warning SECRET warning
kernel void k(global int *x) {
    x[FAR] = 1; // SECRET comment
}"""
HEADERS = {"header.h": b"#define FAR 9 // SECRET", "SECRET.h": b"SECRET"}


def new_process():
    for module in (unit_cache, code_cache, texts):
        module.recent.clear()


async def fault_of(ctx, program):
    queue, data = ctx.create_queue(), ctx.create_buffer(1, np.int32)
    with pytest.raises(aiocl.KernelFault) as caught:
        await queue.enqueue_kernel(program.create_kernel("k"), 1, args=[data])
    return str(caught.value).splitlines()[1].strip()


def test_objects_libraries_and_executables_survive():
    source = "struct s { char c; float2 v; }; kernel void k(struct s value) {}"
    unit = compiled(source)
    for original in (unit, linked([unit], "-create-library"), linked([unit])):
        loaded = load_binary(original.binary)
        assert (loaded.binary_type, loaded.units) == (original.binary_type, original.units)
        assert loaded.binary == original.binary
        assert built(loaded).executable.kernels == built(source).executable.kernels


def test_no_kind_of_binary_holds_source_text():
    unit = compiled(PRIVATE, "-g -D UNUSED=SECRET", headers=HEADERS)
    for program in (unit, linked([unit], "-create-library"), linked([unit])):
        content = zlib.decompress(program.binary[44:])
        assert b"kernel_arg_name" in content
        assert b"SECRET" not in content
        assert b"FAR" not in content


@pytest.mark.parametrize(
    ("disk", "same_process", "is_quoted"),
    [("1", False, True), ("0", True, True), ("0", False, False)],
)
async def test_a_fault_quotes_its_line_where_the_text_is_known(
    monkeypatch, tmp_path, disk, same_process, is_quoted
):
    monkeypatch.setenv("AIOCL_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("AIOCL_CACHE", disk)
    new_process()
    quoted = "<source>:4   x[FAR] = 1; // SECRET comment"
    async with aiocl.open_context() as ctx:
        program = await ctx.build_program(PRIVATE, headers=HEADERS)
        if not same_process:
            new_process()
        loaded = await ctx.load_program(program.binary).build()
        assert await fault_of(ctx, program) == quoted
        assert await fault_of(ctx, loaded) == (quoted if is_quoted else "<source>:4")


def test_a_line_is_never_quoted_from_another_source(monkeypatch):
    monkeypatch.setenv("AIOCL_CACHE", "0")
    binary = compiled(KERNEL + " // one").binary
    new_process()
    built(KERNEL + " // two")
    assert built(load_binary(binary)).source_line("<source>", 1) is None
    namesake = compiled("int f(void) { return 1; }")
    assert linked([load_binary(binary), namesake]).source_line("<source>", 1) is None


def test_a_binary_of_format_1_quotes_its_lines_and_is_saved_without_them():
    program = built(load_binary(Path(__file__).with_name("format_1.bin").read_bytes()))
    assert program.source_line("scale.cl", 3) == "size_t i = get_global_id(0);"
    assert program.source_line("line.h", 2) == "float along(struct line line, float x);"
    assert b"size_t i" not in zlib.decompress(program.binary[44:])


def test_every_damaged_or_shortened_binary_is_refused():
    binary = compiled(KERNEL).binary
    for position in range(len(binary)):
        flipped = binary[:position] + bytes([binary[position] ^ 1]) + binary[position + 1 :]
        for damaged in (flipped, binary[:position]):
            with pytest.raises(InvalidBinary):
                load_binary(damaged)


def test_refusals_name_their_cause():
    binary = compiled(KERNEL).binary
    body = zlib.compress(b"nonsense")
    for data, cause in [
        (b"\x7fELF" + bytes(100), "not an aiocl binary"),
        (binary[:8] + b"\x63" + binary[9:], "format version 99"),
        (binary + b"\0", "checksum"),
        (binary[:12] + hashlib.sha256(body).digest() + body, "malformed"),
    ]:
        with pytest.raises(InvalidBinary, match=cause):
            load_binary(data)


@pytest.mark.parametrize("check", [False, True])
@pytest.mark.parametrize("version", [1, 2])
async def test_a_stored_binary_still_runs(check, version):
    binary = Path(__file__).with_name(f"format_{version}.bin").read_bytes()
    assert binary[8] == version
    async with aiocl.open_context(check=check) as ctx:
        program = ctx.load_program(binary)
        await program.build()
        queue, data = ctx.create_queue(), ctx.create_buffer(np.float32([1, 4, 9]))
        line = np.array((2, 1), [("slope", "f4"), ("shift", "i4")])[()]
        await queue.enqueue_kernel(program.create_kernel("scale"), (3,), args=[data, line])
        assert list(await queue.read(data)) == [3, 5, 7]
