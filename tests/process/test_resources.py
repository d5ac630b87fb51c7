"""Contexts are cheap, and running out of descriptors or threads is an error."""

import pytest

HELPERS = """
    import asyncio, contextlib, faulthandler, os, resource, threading
    import trio, aiocl

    faulthandler.dump_traceback_later(100, exit=True)

    def allow_descriptors(count):
        resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))

    async def enter(stack):
        block = aiocl.open_context(aiocl.Device())
        if run is blocking:
            return stack.enter_context(block)
        return await stack.enter_async_context(block)

    blocking = aiocl.block_on
    under_trio = lambda work: trio.run(lambda: work)
    under_asyncio = asyncio.run
"""
WAYS = ["run = blocking", "run = under_trio", "run = under_asyncio"]


@pytest.mark.parametrize("way", WAYS)
def test_a_thousand_contexts_fit_in_1024_descriptors(python, way):
    script = """
        async def main():
            async with contextlib.AsyncExitStack() as stack:
                contexts = [await enter(stack) for _ in range(1000)]
                for ctx in contexts:
                    await ctx.create_queue().enqueue_fill(ctx.create_buffer(4), 1)
                await ctx.build_program("kernel void k(global int *x) { *x = 1000; }")
                print(len(contexts))

        allow_descriptors(1024)
        run(main())
    """
    assert python(HELPERS, way, script) == (0, "1000\n", "")


def test_blocking_contexts_hold_as_many_descriptors_as_the_manual_says(python):
    script = """
        def show(before=len(os.listdir("/proc/self/fd"))):
            print(len(os.listdir("/proc/self/fd")) - before, end=" ")

        with aiocl.open_context(aiocl.Device()):
            show()
            with aiocl.open_context(aiocl.Device()) as ctx:
                show()
                blocking(ctx.create_queue().enqueue_function(trio.sleep, 0))
                show()
            show()
    """
    assert python(HELPERS, script) == (0, "3 4 9 3 ", "")


@pytest.mark.parametrize("way", WAYS)
def test_with_no_descriptor_left_the_open_contexts_go_on(python, way):
    script = """
        async def main():
            async with contextlib.AsyncExitStack() as stack:
                ctx = await enter(stack)
                await ctx.build_program(f"kernel void k{os.getpid()}() {{}}")
                try:
                    while True:
                        await enter(stack)
                except aiocl.Error as error:
                    print(error.code.name, "Too many open files" in str(error))
                try:
                    await ctx.build_program("kernel void out_of_descriptors() {}")
                except aiocl.Error as error:
                    print("Too many open files" in str(error), "Traceback" in str(error))
                queue, x = ctx.create_queue(), ctx.create_buffer(1 << 24)
                queue.enqueue_fill(x, 7)
                print((await queue.read(x))[-1])

        allow_descriptors(64)
        run(main())
    """
    assert python(HELPERS, way, script) == (0, "OUT_OF_HOST_MEMORY True\nTrue False\n7\n", "")


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "use",
    [
        "await enter(stack); await ctx.build_program('kernel void k() {}')",
        "await ctx.create_queue().enqueue_fill(ctx.create_buffer(1 << 26), 1)",
    ],
)
def test_with_no_thread_left(python, way, use):
    script = f"""
        import ctypes

        def refuse_threads():
            libc, attributes = ctypes.CDLL(None), ctypes.create_string_buffer(256)
            libc.pthread_attr_init(attributes)
            libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(1 << 60))
            libc.pthread_setattr_default_np(attributes)

        async def main():
            async with contextlib.AsyncExitStack() as stack:
                ctx = await enter(stack)
                refuse_threads()
                try:
                    {use}
                except aiocl.Error as error:
                    print("thread" in str(error))

        run(main())
    """
    assert python(HELPERS, way, script) == (0, "True\n", "")
