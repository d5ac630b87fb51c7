"""The example service answers each kind of bad request, and then still serves a good one."""

import asyncio
import contextlib
import importlib.util
import socket
from pathlib import Path

import httpx
import numpy as np
import pytest
from host_support import Asyncio, until

import aiocl

PATH = Path(__file__).parents[1] / "examples" / "request_server.py"
SPECIFICATION = importlib.util.spec_from_file_location("request_server", PATH)
example = importlib.util.module_from_spec(SPECIFICATION)
SPECIFICATION.loader.exec_module(example)

IMAGE = np.arange(12, dtype=np.uint8).reshape(3, 4)
SIZE = {"width": 4, "height": 3}


def body_with(statements, after=""):
    return IMAGE.tobytes() + (example.FILTER.format(statements) + after).encode()


GOOD = body_with("return pixel(image, x + 1, y - 1);")
ENDLESS = body_with("while (true);")
LARGE_ARRAY = "volatile uchar a[5000]; return a[x];"
KERNEL = "kernel void extra() {}"


@pytest.fixture(autouse=True)
def patient_server_on_the_interpreter(monkeypatch):
    """No request ends for lack of time, unless its test asks for that."""
    monkeypatch.setenv("AIOCL_DEVICE", "interpreter")
    for name in ("UPLOAD_SECONDS", "BUILD_SECONDS", "KERNEL_SECONDS"):
        monkeypatch.setattr(example, name, 1000)


@pytest.fixture
def launches(monkeypatch):
    events, enqueue = [], aiocl.Queue.enqueue_kernel

    def record(*arguments, **keywords):
        events.append(enqueue(*arguments, **keywords))
        return events[-1]

    monkeypatch.setattr(aiocl.Queue, "enqueue_kernel", record)
    return events


@contextlib.asynccontextmanager
async def serving():
    """Gives the server, and a function that posts to it."""
    server = example.Server()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/filter"
        task = asyncio.create_task(server.serve([listener]))
        try:
            async with httpx.AsyncClient(timeout=None, trust_env=False) as client:
                yield server, lambda body, query=SIZE: client.post(url, params=query, content=body)
        finally:
            server.should_exit = True
            await task


async def assert_serves(post):
    reply = await post(GOOD)
    assert reply.content == np.pad(IMAGE, 1, "edge")[:-2, 2:].tobytes()


def test_bad_requests_at_once_each_get_their_own_answer(capfd):
    async def chunks():
        for _ in range(2):
            yield bytes(example.MOST_PIXELS)

    cases = [
        (body_with("return x +;"), SIZE, 422, "filter.cl:2:15: error: expected expression"),
        (body_with("return 0;", "int printf(int);"), SIZE, 422, "\naiocl/_compiler/"),
        (IMAGE.tobytes() + b"int other(void);", SIZE, 422, "undefined symbol 'filter'"),
        (body_with('printf("hello"); return image[12];'), SIZE, 422, "past the end of 'image'"),
        (body_with("return *(global uchar *)image = 1;"), SIZE, 422, "which is read-only"),
        (ENDLESS, SIZE | {"seconds": 0.01}, 504, "took too long"),
        (body_with("return 0;", KERNEL), SIZE, 403, "kernels of its own"),
        (body_with(LARGE_ARRAY), SIZE, 403, "4096 bytes of arrays"),
        (body_with(LARGE_ARRAY, KERNEL), SIZE, 403, "a filter may"),
        (GOOD, {"width": 4}, 400, "width and height"),
        (GOOD, SIZE | {"height": -3}, 400, "must be positive"),
        (GOOD, SIZE | {"seconds": "nan"}, 400, "seconds in"),
        (IMAGE.tobytes(), SIZE, 400, "and then a source"),
        (GOOD, SIZE | {"height": 1 << 20}, 413, "at most"),
        (GOOD + b" " * example.MOST_SOURCE_BYTES, SIZE, 413, "at most"),
        (chunks(), SIZE, 413, "Too Large"),
    ]

    async def check(post, body, query, status, text):
        reply = await post(body, query)
        assert (reply.status_code, text in reply.text) == (status, True), reply.text
        assert reply.headers["content-type"].startswith("text/plain")

    async def main():
        async with serving() as (_, post):
            await asyncio.gather(assert_serves(post), *(check(post, *case) for case in cases))
            await assert_serves(post)

    Asyncio.run(main)
    assert capfd.readouterr() == ("serving from aiocl interpreter\n", "")


def test_an_upload_and_a_build_have_timeouts_too(monkeypatch):
    async def main():
        async with serving() as (server, post):
            await assert_serves(post)
            monkeypatch.setattr(example, "BUILD_SECONDS", 0)
            assert (await post(GOOD)).status_code == 504
            monkeypatch.setattr(example, "UPLOAD_SECONDS", 0.01)
            address = server.servers[0].sockets[0].getsockname()
            reader, writer = await asyncio.open_connection(*address)
            with contextlib.closing(writer):
                writer.write(b"POST /filter?width=4&height=3 HTTP/1.1\r\n")
                writer.write(b"Host: 127.0.0.1\r\nContent-Length: 100\r\n\r\n")
                assert await reader.readline() == b"HTTP/1.1 408 Request Timeout\r\n"

    Asyncio.run(main)


def test_a_client_that_leaves_stops_its_kernel(launches):
    async def main():
        async with serving() as (_, post):
            await Asyncio.cancel_when(lambda: launches, lambda: post(ENDLESS))
            await until(Asyncio, launches[0].done)
            assert launches[0].cancelled()
            await assert_serves(post)

    Asyncio.run(main)


def test_shutdown_stops_the_kernels_in_flight(launches):
    async def main():
        async with serving() as (server, post):
            replies = asyncio.gather(post(ENDLESS), post(ENDLESS))
            await until(Asyncio, lambda: len(launches) == 2)
            server.should_exit = True
            assert [reply.status_code for reply in await replies] == [503, 503]
            assert [launch.cancelled() for launch in launches] == [True, True]

    Asyncio.run(main)
