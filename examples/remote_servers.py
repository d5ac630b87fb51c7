"""Spread work over two servers through PoCL's remote driver, and then lose one.

    micromamba create -p ./pocl -c conda-forge pocl-remote pocl-cpu
    python examples/remote_servers.py ./pocl

It starts two `pocld` on loopback. As each also listens on every other interface, whatever it is
told, all this happens in a private network, which needs `unshare` and `ip`.

First one process uses both servers. PoCL joins a process's servers to each other, so that one's
death ends them all. Work that must survive it needs a process for each server: that is the second
part, in which one is killed.
"""

import asyncio
import contextlib
import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import aiocl

SOURCE = """
kernel void scramble(global uint *out, uint first, int rounds) {
    uint x = first + get_global_id(0);
    for (int i = 0; i < rounds; i++) x = x * 1664525 + 1013904223 ^ x >> 13;
    out[get_global_id(0)] = x;
}
"""
PARTS, SIZE, ROUNDS = 24, 1 << 12, 1000
PORTS = (21000, 21004)  # pocld takes the ports after its own too

Results = dict[int, np.ndarray]


def is_listening(port: int) -> bool:
    """Without connecting, which pocld would take for a client."""
    return f"0100007F:{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()


@contextlib.contextmanager
def server(pocld: Path, port: int) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(
        ["chrt", "--batch", "0", pocld, "-a", "127.0.0.1", "-p", str(port)]
    ) as process:
        try:
            while not is_listening(port + 1):
                if process.poll() is not None:
                    raise SystemExit(f"pocld could not start on port {port}")
                time.sleep(0.05)
            yield process
        finally:
            process.kill()


def use_servers(*ports: int) -> None:
    """Before the process first looks for devices."""
    os.environ["POCL_DEVICES"] = " ".join("remote" for _ in ports)
    for number, port in enumerate(ports):
        os.environ[f"POCL_REMOTE{number}_PARAMETERS"] = f"127.0.0.1:{port}/0"
    os.dup2(os.pipe()[0], 0)  # PoCL 7.1 drops its connections whenever standard input is readable


async def work(device: aiocl.Device | str, parts: Iterator[int]) -> Results:
    """Take parts until none is left."""
    async with aiocl.open_context(device) as ctx:
        kernel = (await ctx.build_program(SOURCE)).create_kernel("scramble")
        queue, out, results = ctx.create_queue(), ctx.create_buffer(SIZE, np.uint32), {}
        for part in parts:
            queue.enqueue_kernel(kernel, SIZE, args=[out, part * SIZE, ROUNDS])
            results[part] = await queue.read(out)
    return results


def check(shares: list[Results]) -> None:
    results = {part: values for share in shares for part, values in share.items()}
    x = np.arange(PARTS * SIZE, dtype=np.uint32)[::97]
    for _ in range(ROUNDS):
        x = x * np.uint32(1664525) + np.uint32(1013904223) ^ x >> 13
    assert np.array_equal(np.concatenate([results[part] for part in range(PARTS)])[::97], x)
    print(f"all {PARTS} parts are right; the servers did", *map(len, shares))


async def spread() -> None:
    use_servers(*PORTS)
    _, *servers = await aiocl.find_devices()
    rest = iter(range(len(servers), PARTS))
    shares = (work(device, itertools.chain([n], rest)) for n, device in enumerate(servers))
    check(await asyncio.gather(*shares))


def work_alone(parts: list[int], victim: int | None) -> Results:
    """In a server's own process. It kills `victim` just before the last launch."""

    def take() -> Iterator[int]:
        yield from parts[:-1]
        if victim is not None:
            os.kill(victim, signal.SIGKILL)
        yield parts[-1]

    return asyncio.run(work("pocl", take()))


async def survive(victim: int) -> None:
    jobs: asyncio.Queue[list[int]] = asyncio.Queue()
    for first in range(0, PARTS, 3):
        jobs.put_nowait([first, first + 1, first + 2])
    shares: list[Results] = [{}, {}]

    async def serve(number: int) -> None:
        spawn, run = (
            multiprocessing.get_context("spawn"),
            asyncio.get_running_loop().run_in_executor,
        )
        with ProcessPoolExecutor(1, spawn, use_servers, (PORTS[number],)) as process:
            while True:
                job = await jobs.get()
                try:
                    shares[number] |= await run(
                        process, work_alone, job, victim if number else None
                    )
                except aiocl.Error as error:
                    print(f"server {number}: {error}")
                    jobs.put_nowait(job)  # for the other one
                    return
                finally:
                    jobs.task_done()

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(serve(number)) for number in range(len(PORTS))]
        await jobs.join()
        for task in tasks:
            task.cancel()
    check(shares)


def main(pocl: Path) -> None:
    if not os.environ.get("IN_PRIVATE_NETWORK"):
        os.environ["IN_PRIVATE_NETWORK"] = "1"
        alone = [
            "unshare",
            "-rnp",
            "--kill-child",
            "sh",
            "-c",
            'ip link set lo up && exec "$@"',
            "sh",
        ]
        os.execvp("unshare", [*alone, sys.executable, *sys.argv])
    # PoCL 7.1's client corrupts its memory if an answer arrives before the sending thread has moved
    # on. Loopback is that quick, unless the servers share its processor and wait for their turn.
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    os.environ["OCL_ICD_VENDORS"] = f"{pocl}/etc/OpenCL/vendors/"
    with server(pocl / "bin/pocld", PORTS[0]), server(pocl / "bin/pocld", PORTS[1]) as second:
        asyncio.run(spread())
        asyncio.run(survive(second.pid))


if __name__ == "__main__":
    if len(sys.argv) == 2:
        main(Path(sys.argv[1]).absolute())
    else:
        print(__doc__)
