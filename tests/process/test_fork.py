"""The child of a fork can open its own contexts, and gets an error from its parent's."""

import pytest

HELPERS = """
    import faulthandler, os, sys, threading, time
    import aiocl

    def work(number):
        source = f"kernel void k(global int *x) {{ x[get_global_id(0)] = abs({number}); }}"
        with aiocl.open_context(aiocl.Device()) as ctx:
            queue, x = ctx.create_queue(), ctx.create_buffer(1 << 18, "i")
            kernel = aiocl.block_on(ctx.build_program(source)).create_kernel("k")
            queue.enqueue_kernel(kernel, 1 << 18, args=[x]).add_callback(lambda *_: None)
            assert aiocl.block_on(queue.read(x))[-1] == number

    def fork(action):
        if child := os.fork():
            return child
        faulthandler.dump_traceback_later(30, exit=True)
        action()
        sys.exit()

    def succeeds(child):
        return os.waitpid(child, 0)[1] == 0
"""


def test_whatever_another_thread_is_doing(python):
    script = """
        import logging  # Its hook for forks now runs before aiocl's.

        def keep_working():
            for number in range(1000, 2000):
                work(number)
                if len(children) == 8:
                    return

        children = []
        (worker := threading.Thread(target=keep_working)).start()
        for number in range(8):  # The first forks come while the thread is importing.
            time.sleep(0.02 * number)
            children.append(fork(lambda: work(number)))
        worker.join()
        print(sum(map(succeeds, children)))
    """
    assert python(HELPERS, script) == (0, "8\n", "")


def test_while_another_thread_is_in_a_transaction(python):
    script = """
        inside, forked = threading.Event(), threading.Event()
        with aiocl.open_context(aiocl.Device()) as ctx:
            stay = lambda: (inside.set(), forked.wait())
            threading.Thread(target=ctx._scheduler.locked, args=[stay]).start()
            inside.wait()
            print(succeeds(fork(lambda: work(1))), flush=True)
            forked.set()
    """
    assert python(HELPERS, script) == (0, "True\n", "")


def test_a_parents_context_is_refused_and_goes_on_in_the_parent(python):
    script = """
        def misuse():
            waits = (pending.wait, queue.finish, lambda: ctx.build_program("kernel void k() {}"))
            uses = [lambda wait=wait: aiocl.block_on(wait()) for wait in waits]
            uses += [queue.enqueue_marker, gate.complete, lambda: ctx.create_buffer(4)]
            for use in (*uses, lambda: pending.status):
                try:
                    use()
                except aiocl.Error as error:
                    print(error.code.name, "open a new context after the fork" in str(error))

        with aiocl.open_context(aiocl.Device()) as ctx:
            queue, gate = ctx.create_queue(), ctx.create_user_event()
            pending = queue.enqueue_marker(wait_for=[gate])
            assert succeeds(fork(misuse))
            gate.complete()
            aiocl.block_on(pending)
    """
    assert python(HELPERS, script) == (0, "INVALID_CONTEXT True\n" * 7, "")


def test_through_the_c_api_the_refusal_is_explained_once(python):
    pytest.importorskip("pyopencl")
    script = """
        import pyopencl as cl

        def misuse():
            for _ in range(2):
                try:
                    cl.enqueue_marker(queue)
                except cl.Error as error:
                    print(error.code)
            cl.enqueue_marker(cl.CommandQueue(cl.Context(queue.context.devices))).wait()

        queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()))
        assert succeeds(fork(misuse))
    """
    status, output, errors = python(HELPERS, script)
    assert (status, output) == (0, "-34\n-34\n"), errors
    assert errors.count("\n") == errors.count("open a new context after the fork") == 1


def test_a_driver_that_the_parent_loaded_is_refused(python):
    script = """
        def open_it():
            try:
                with aiocl.open_context(device):
                    pass
            except aiocl.Error as error:
                print(error.code.name, "'spawn'" in str(error))
            work(1)

        *_, device = devices = aiocl.devices()
        assert len(devices) == 1 or succeeds(fork(open_it))
    """
    status, output, errors = python(HELPERS, script, with_icd=False)
    assert (status, errors) == (0, "")
    if not output:
        pytest.skip("needs an installed driver")
    assert output == "DEVICE_NOT_AVAILABLE True\n"
