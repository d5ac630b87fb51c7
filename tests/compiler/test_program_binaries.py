import hashlib
import zlib
from pathlib import Path

import numpy as np
import pytest
from compiling import KERNEL, built, compiled, linked

import aiocl
from aiocl._compiler import InvalidBinary, load_binary


def test_objects_libraries_and_executables_survive():
    source = "struct s { char c; float2 v; }; kernel void k(struct s value) {}"
    unit = compiled(source)
    for original in (unit, linked([unit], "-create-library"), linked([unit])):
        loaded = load_binary(original.binary)
        assert (loaded.binary_type, loaded.units) == (original.binary_type, original.units)
        assert loaded.binary == original.binary
        assert built(loaded).executable.kernels == built(source).executable.kernels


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
async def test_a_stored_binary_of_format_1_still_runs(check):
    binary = Path(__file__).with_name("format_1.bin").read_bytes()
    async with aiocl.open_context(check=check) as ctx:
        program = ctx.load_program(binary)
        await program.build()
        queue, data = ctx.create_queue(), ctx.create_buffer(np.float32([1, 4, 9]))
        line = np.array((2, 1), [("slope", "f4"), ("shift", "i4")])[()]
        await queue.enqueue_kernel(program.create_kernel("scale"), (3,), args=[data, line])
        assert list(await queue.read(data)) == [3, 5, 7]
