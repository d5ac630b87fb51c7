"""Spread work over two servers through PoCL's remote driver, and then lose one.

    micromamba create -p ./pocl -c conda-forge pocl-remote pocl-cpu
    PATH=$PWD/pocl/bin:$PATH OCL_ICD_VENDORS=$PWD/pocl/etc/OpenCL/vendors/ \\
        python examples/remote_servers.py

It starts two `pocld` on loopback, and kills one while both have kernels in flight. In PoCL 7.1 the
other then ends its session too, without a word. Each gives an error, and neither a hang.
Each also listens for peers on every interface, whatever it is told: use a trusted network.
"""

import contextlib
import itertools
import os
import random
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import trio

import aiocl

SOURCE = """
kernel void scramble(global uint *out, uint first, int rounds) {
    uint x = first + get_global_id(0);
    for (int i = 0; i < rounds; i++) x = x * 1664525 + 1013904223 ^ x >> 13;
    out[get_global_id(0)] = x;
}
"""
PARTS, SIZE, ROUNDS = 24, 1 << 14, 2000
PORTS_EACH = 4  # pocld takes the ports after its own too


def is_listening(port: int) -> bool:
    """Without connecting, which pocld would take for a client."""
    return f"0100007F:{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()


@contextlib.contextmanager
def server(port: int) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(["pocld", "-a", "127.0.0.1", "-p", str(port)]) as process:
        try:
            while not is_listening(port + 1):
                if process.poll() is not None:
                    raise SystemExit(f"pocld could not start on port {port}")
                time.sleep(0.05)
            yield process
        finally:
            process.kill()


async def work(device: aiocl.Device, parts: Iterator[int], results: dict[int, np.ndarray]) -> int:
    """Take parts until none is left, and return how many."""
    async with aiocl.open_context(device) as ctx:
        kernel = (await ctx.build_program(SOURCE)).create_kernel("scramble")
        queue, out, done = ctx.create_queue(), ctx.create_buffer(SIZE, np.uint32), 0
        for part in parts:
            queue.enqueue_kernel(kernel, SIZE, args=[out, part * SIZE, ROUNDS])
            results[part] = await queue.read(out)
            done += 1
    return done


async def spread(servers: list[aiocl.Device]) -> None:
    results: dict[int, np.ndarray] = {}
    shared = iter(range(len(servers), PARTS))

    async def take_part(number: int) -> None:
        done = await work(servers[number], itertools.chain([number], shared), results)
        print(f"server {number} did {done} parts")

    async with trio.open_nursery() as nursery:
        for number in range(len(servers)):
            nursery.start_soon(take_part, number)
    x = np.arange(PARTS * SIZE, dtype=np.uint32)[::97]
    for _ in range(ROUNDS):
        x = x * np.uint32(1664525) + np.uint32(1013904223) ^ x >> 13
    assert np.array_equal(np.concatenate([results[part] for part in range(PARTS)])[::97], x)
    print(f"all {PARTS} parts are right")


async def lose_one(servers: list[aiocl.Device], victim: "subprocess.Popen[bytes]") -> None:
    results: list[dict[int, np.ndarray]] = [{} for _ in servers]

    async def work_until_error(number: int) -> None:
        try:
            await work(servers[number], itertools.cycle(range(PARTS)), results[number])
        except aiocl.CommandError as error:
            print(f"server {number}, {time.monotonic() - killed:.1f} s later: {error}")

    with trio.move_on_after(60):
        async with trio.open_nursery() as nursery:
            for number in range(len(servers)):
                nursery.start_soon(work_until_error, number)
            while not all(results):
                await trio.sleep(0.01)
            print("killing server 1")
            killed = time.monotonic()
            victim.kill()


if __name__ == "__main__":
    if shutil.which("pocld") is None:
        print("This example needs pocld on the PATH: see the top of its file.")
    else:
        # PoCL 7.1's client drops its connections whenever standard input is readable.
        os.dup2(os.pipe()[0], 0)
        port = random.randrange(20000, 30000)
        with server(port), server(port + PORTS_EACH) as second:
            os.environ["POCL_DEVICES"] = "remote remote"
            os.environ["POCL_REMOTE0_PARAMETERS"] = f"127.0.0.1:{port}/0"
            os.environ["POCL_REMOTE1_PARAMETERS"] = f"127.0.0.1:{port + PORTS_EACH}/0"
            trio.run(spread, aiocl.devices()[1:])
            trio.run(lose_one, aiocl.devices()[1:], second)
