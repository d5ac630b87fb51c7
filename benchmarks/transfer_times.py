"""Times transfers, each with its wait, and prints the seconds as JSON.

check_cost.py runs this, and gives it a number of arrays and then their sizes in KiB.
"""

import functools
import itertools
import json
import sys
import time
from collections.abc import Callable

import numpy as np
import pyopencl as cl

import aiocl

MOST_BYTES = 64 << 20
SECONDS = 0.3


def median_seconds(transfer: Callable[[], object]) -> float:
    times, end = [], time.perf_counter() + SECONDS
    while len(times) < 5 or time.perf_counter() < end:
        start = time.perf_counter()
        transfer()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def in_turn(size: int, count: int) -> Callable[[], np.ndarray]:
    """Gives one of `count` arrays after another. There are fewer if they would be too large."""
    arrays = [np.ones(size, np.uint8) for _ in range(min(count, MOST_BYTES // size or 1))]
    return itertools.cycle(arrays).__next__


def own_api(array: Callable[[], np.ndarray]) -> dict[str, float]:
    with aiocl.open_context() as ctx:
        queue, x = ctx.create_queue(), ctx.create_buffer(array())
        return {
            "write": median_seconds(lambda: aiocl.block_on(queue.enqueue_write(x, array()))),
            "read": median_seconds(lambda: aiocl.block_on(queue.enqueue_read(x, array()))),
        }


def with_pyopencl(array: Callable[[], np.ndarray]) -> dict[str, float]:
    queue = cl.CommandQueue(ctx := cl.Context(cl.get_platforms()[0].get_devices()))
    x = cl.Buffer(ctx, cl.mem_flags.COPY_HOST_PTR, hostbuf=array())

    def write(blocks: bool) -> None:
        cl.enqueue_copy(queue, x, array(), is_blocking=blocks).wait()

    def read(blocks: bool) -> None:
        cl.enqueue_copy(queue, array(), x, is_blocking=blocks).wait()

    return {
        f"{'blocking ' * blocks}{copy.__name__}": median_seconds(functools.partial(copy, blocks))
        for blocks in (False, True)
        for copy in (write, read)
    }


if __name__ == "__main__":
    count, *sizes = map(int, sys.argv[1:])
    times = {
        f"{api}, {name}, {kib:,} KiB": seconds
        for api, measure in (("aiocl", own_api), ("PyOpenCL", with_pyopencl))
        for kib in sizes
        for name, seconds in measure(in_turn(kib << 10, count)).items()
    }
    print(json.dumps(times))
