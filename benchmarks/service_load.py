"""examples/request_server.py under load, in a process of its own, with some bad requests.

Every source is different, so no cache helps. The script fails if an answer is wrong, if the
server's memory grows, or if it takes a second to shut down with requests in flight.
"""

import argparse
import asyncio
import os
import random
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np

SERVER = Path(__file__).parents[1] / "examples" / "request_server.py"
WIDTH, HEIGHT = 256, 192
LOOP_SECONDS = 0.25
MOST_GROWTH_MIB = 2
# The server's caches in memory are full after this many requests.
WARM_UP = 400


class Kind(NamedTuple):
    """`body` and `after` go into a source, in which N is the number of the request."""

    status: int
    says: str
    body: str
    after: str = ""


BLEND = "return (pixel(image, x - 1, y) * N + pixel(image, x, y + 1) * 3 + N) / (N + 4);"
ENDLESS = "while (image[0] < 256 + N); return 0;"
KINDS = {
    "good": Kind(200, "", BLEND),
    "a syntax error": Kind(422, "expected expression", "return N +;"),
    "an overrun": Kind(422, "past the end of 'image'", f"return image[y * {WIDTH} + x + N];"),
    "an endless loop": Kind(504, "too long", ENDLESS),
    "a notify that raises": Kind(403, "kernels of its own", BLEND, "kernel void extra() {}"),
    "a client that leaves": Kind(499, "", ENDLESS),
}


class Usage(NamedTuple):
    mebibytes: float
    threads: int
    descriptors: int


def usage_of(pid: int) -> Usage:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    threads, descriptors = (len(os.listdir(f"/proc/{pid}/{name}")) for name in ("task", "fd"))
    return Usage(pages * os.sysconf("SC_PAGE_SIZE") / 2**20, threads, descriptors)


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def image_for(number: int) -> np.ndarray:
    return np.random.default_rng(number).integers(0, 256, (HEIGHT, WIDTH), np.uint8)


def blended(number: int) -> bytes:
    """What BLEND gives."""
    padded = np.pad(image_for(number), 1, "edge").astype(np.int64)
    left, below = padded[1:-1, :-2], padded[2:, 1:-1]
    return ((left * number + below * 3 + number) // (number + 4)).astype(np.uint8).tobytes()


def content_for(kind: Kind, number: int) -> bytes:
    function = f"uchar filter(global const uchar *image, int x, int y) {{ {kind.body} }}"
    source = f"{function}\n{kind.after}".replace("N", str(number))
    return image_for(number).tobytes() + source.encode()


def plan(count: int) -> list[str]:
    """The kind of each request. A fifth are bad, in equal parts."""
    good, *bad = KINDS
    names = [bad[n // 5 % len(bad)] if n % 5 == 4 else good for n in range(count)]
    random.Random(0).shuffle(names)
    return names


def new_client() -> httpx.AsyncClient:
    # uvicorn closes a connection after 5 idle seconds, which could be just as it is used again.
    return httpx.AsyncClient(timeout=60, limits=httpx.Limits(keepalive_expiry=1), trust_env=False)


async def ask(client: httpx.AsyncClient, url: httpx.URL, name: str, number: int) -> None:
    kind = KINDS[name]
    content = content_for(kind, number)
    if name == "a client that leaves":
        # Depending on the delay, the server is then compiling, linking or running the kernel.
        await send_and_leave(url, content, random.Random(number).uniform(0, 2))
        return
    if name == "an endless loop":
        url = url.copy_add_param("seconds", LOOP_SECONDS)
    reply = await client.post(url, content=content)
    is_right = reply.content == blended(number) if name == "good" else kind.says in reply.text
    if reply.status_code != kind.status or not is_right:
        raise AssertionError(f"request {number}, {name}: {reply} {reply.content[:500]!r}")


async def send_and_leave(url: httpx.URL, content: bytes, seconds: float) -> None:
    _, writer = await asyncio.open_connection(url.host, url.port)
    writer.write(b"POST %b HTTP/1.1\r\nHost: %b\r\n" % (url.raw_path, url.netloc))
    writer.write(b"Content-Length: %d\r\n\r\n%b" % (len(content), content))
    await asyncio.sleep(seconds)
    writer.close()
    await writer.wait_closed()


async def load(
    client: httpx.AsyncClient, url: httpx.URL, pid: int, names: list[str], at_once: int
) -> list[Usage]:
    """Make the requests, and return what the server was using as each one ended."""
    waiting, samples, times = enumerate(names, 1), [], defaultdict(list)

    async def one_client() -> None:
        for number, name in waiting:
            start = time.perf_counter()
            await ask(client, url, name, number)
            times[name].append(time.perf_counter() - start)
            samples.append(usage_of(pid))

    start = time.perf_counter()
    await asyncio.gather(*(one_client() for _ in range(at_once)))
    seconds = time.perf_counter() - start
    print(f"{len(names):,} requests in {seconds:.1f} s, {len(names) / seconds:.1f} a second")
    for name in filter(times.get, KINDS):
        median, worst = statistics.median(times[name]), max(times[name])
        print(f"{len(times[name]):6} x {name:22} median {median:.2f} s, worst {worst:.2f} s")
    return samples


def report_growth(samples: list[Usage]) -> float:
    """Print the usage in each fifth of the run, and return the growth in MiB after the warm-up."""
    print("  requests  median MiB  most MiB  most threads  most descriptors")
    done = 0
    for part in np.array_split(np.array(samples), 5):
        done += len(part)
        median, (most, threads, descriptors) = np.median(part[:, 0]), part.max(axis=0)
        print(f"{done:10} {median:11.1f} {most:9.1f} {threads:13.0f} {descriptors:17.0f}")
    if len(samples) < 2 * WARM_UP:
        print(f"growth is judged only with {2 * WARM_UP} requests or more")
        return 0
    sizes = [sample.mebibytes for sample in samples[WARM_UP:]]
    quarter = len(sizes) // 4
    growth = statistics.median(sizes[-quarter:]) - statistics.median(sizes[:quarter])
    print(f"after the first {WARM_UP}, from the first quarter to the last: {growth:+.1f} MiB")
    return growth


async def report_idle(when: str, pid: int) -> float:
    """Return the share of a processor that the server uses. A kernel left running takes it all."""
    await asyncio.sleep(0.5)
    before = processor_seconds(pid)
    await asyncio.sleep(1)
    share, (size, threads, descriptors) = processor_seconds(pid) - before, usage_of(pid)
    print(
        f"idle {when}: {size:.1f} MiB, {threads} threads, {descriptors} descriptors,"
        f" {share:.0%} of a processor"
    )
    return share


async def time_shutdown(
    client: httpx.AsyncClient, url: httpx.URL, server: subprocess.Popen[str], at_once: int
) -> float:
    """From Ctrl-C until the process has gone. Half the requests are running, and half building."""
    requests = []
    for count, seconds in ((at_once // 2, 2), (at_once - at_once // 2, 0.1)):
        for _ in range(count):
            content = content_for(KINDS["an endless loop"], 10**6 + len(requests))
            requests.append(asyncio.create_task(client.post(url, content=content)))
        await asyncio.sleep(seconds)
    start = time.perf_counter()
    server.send_signal(signal.SIGINT)
    status = await asyncio.to_thread(server.wait)
    seconds = time.perf_counter() - start
    assert [reply.status_code for reply in await asyncio.gather(*requests)] == [503] * at_once
    assert status == 0, f"the server's exit status is {status}"
    print(f"shutdown with {at_once} requests in flight: {seconds:.2f} s")
    return seconds


def check_log(log: str, expected: Counter[int]) -> None:
    """Only the log tells what became of a client that left. It must also hold no traceback."""
    outcome = re.compile(r"^request \d+: (\d+)\n", re.MULTILINE)
    assert not (others := outcome.sub("", log)), others
    assert (logged := Counter(map(int, outcome.findall(log)))) == expected, logged


async def measure(server: subprocess.Popen[str], log: Path, count: int, at_once: int) -> None:
    url = httpx.URL(server.stdout.readline().split()[-1], params={"width": WIDTH, "height": HEIGHT})
    names = plan(count)
    # Each step has its own client, so that no connection is open while the server is idle.
    async with new_client() as client:
        await ask(client, url, "good", 0)
    await report_idle("before", server.pid)
    async with new_client() as client:
        growth = report_growth(await load(client, url, server.pid, names, at_once))
    idle_share = await report_idle("after", server.pid)
    async with new_client() as client:
        shutdown_seconds = await time_shutdown(client, url, server, at_once)
    statuses = [200, *(KINDS[name].status for name in names), *[503] * at_once]
    check_log(log.read_text(), Counter(statuses))
    assert idle_share < 0.2, "a kernel was left running"
    assert growth < MOST_GROWTH_MIB, "the server's memory grew"
    assert shutdown_seconds < 1, "the shutdown was slow"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=2000)
    parser.add_argument("--at-once", type=int, default=16)
    arguments = parser.parse_args()
    command = [sys.executable, SERVER, "--port", "0"]
    # A driver would survive neither the overruns nor the endless loops.
    environment = os.environ | {"AIOCL_DEVICE": "interpreter"}
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=log, text=True
        ) as server,
    ):
        try:
            asyncio.run(measure(server, Path(log.name), arguments.requests, arguments.at_once))
        finally:
            server.kill()


if __name__ == "__main__":
    main()
