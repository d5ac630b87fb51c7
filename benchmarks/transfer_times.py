"""Times transfers, each with its wait, and prints the seconds as JSON. check_cost.py runs this."""

import functools
import json
import time
from collections.abc import Callable

import numpy as np
import pyopencl as cl

import aiocl

# A target of 16 KiB is about the smallest that has whole pages, which the checks then close.
SIZES = {
    "4 KiB": 4 << 10,
    "16 KiB": 16 << 10,
    "1 MiB": 1 << 20,
    "4 MiB": 4 << 20,
    "64 MiB": 64 << 20,
}
SECONDS = 0.3


def median_seconds(transfer: Callable[[], object]) -> float:
    times, end = [], time.perf_counter() + SECONDS
    while len(times) < 5 or time.perf_counter() < end:
        start = time.perf_counter()
        transfer()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def own_api(size: int) -> dict[str, float]:
    array = np.ones(size, np.uint8)
    with aiocl.open_context() as ctx:
        queue, x = ctx.create_queue(), ctx.create_buffer(array)
        return {
            "write": median_seconds(lambda: aiocl.block_on(queue.enqueue_write(x, array))),
            "read": median_seconds(lambda: aiocl.block_on(queue.enqueue_read(x, array))),
        }


def with_pyopencl(size: int) -> dict[str, float]:
    array = np.ones(size, np.uint8)
    queue = cl.CommandQueue(ctx := cl.Context(cl.get_platforms()[0].get_devices()))
    x = cl.Buffer(ctx, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)

    def copy(target: object, source: object, blocks: bool) -> None:
        cl.enqueue_copy(queue, target, source, is_blocking=blocks).wait()

    return {
        f"{'blocking ' * blocks}{name}": median_seconds(functools.partial(copy, *sides, blocks))
        for blocks in (False, True)
        for name, sides in (("write", (x, array)), ("read", (array, x)))
    }


if __name__ == "__main__":
    times = {
        f"{api}, {name}, {label}": seconds
        for api, measure in (("aiocl", own_api), ("PyOpenCL", with_pyopencl))
        for label, size in SIZES.items()
        for name, seconds in measure(size).items()
    }
    print(json.dumps(times))
