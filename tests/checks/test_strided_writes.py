"""A write from a strided array counts as a read of exactly that array's bytes."""

import random

import numpy as np
import pytest
from check_support import found, kinds, zeros

from aiocl._tools.checks.ranges import of_array


def test_the_ranges_of_an_array_are_its_bytes():
    chance, memory = random.Random(1), np.zeros(1000, np.int16)
    for _ in range(200):
        shape = [chance.randrange(1, 5) for _ in range(chance.randrange(4))]
        strides = [chance.randrange(-12, 13) for _ in shape]
        view = np.lib.stride_tricks.as_strided(memory[500:], shape, strides)
        starts = {1000 + int(np.dot(index, strides)) for index in np.ndindex(*shape)}
        pairs = np.frombuffer(of_array(1000, view), np.int64).reshape(-1, 2)
        listed = [byte for start, end in pairs for byte in range(start, end)]
        assert listed == sorted(starts | {start + 1 for start in starts})


@pytest.mark.parametrize(("column", "expected"), [(0, []), (2, ["hazard"])])
def test_a_strided_write_clashes_with_a_read_into_its_own_bytes_alone(column, expected):
    def scenario(ctx):
        table = np.zeros((4, 4), np.int32)
        ctx.create_queue().enqueue_read(zeros(ctx, 4), table[1, 1:])
        ctx.create_queue().enqueue_write(zeros(ctx, 4), table[::-1, column])

    assert kinds(found(scenario)) == expected
