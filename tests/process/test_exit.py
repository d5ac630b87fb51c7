"""Exit handlers and finalisers can use OpenCL, as they can with other drivers."""

import pytest

import aiocl

pytest.importorskip("pyopencl")

PYOPENCL = """
    import atexit, sys
    import numpy as np, pyopencl as cl

    SOURCE = '''
        kernel void add(global int *x) { x[get_global_id(0)]++; }
        kernel void slow(volatile global int *x) { for (int i = 0; i < 2000000; i++) x[0]++; }
        kernel void endless(volatile global int *x) { while (!x[1]) x[0]++; }'''
    ctx = cl.Context(cl.get_platforms()[0].get_devices())
    queue = cl.CommandQueue(ctx)
    kernels = {k.function_name: k for k in cl.Program(ctx, SOURCE).build().all_kernels()}
    x = cl.Buffer(ctx, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(1 << 20, np.int32))

    class AtTheEnd:
        def __init__(self, action):
            self.action = action

        def __del__(self):
            self.action()

    def show(size=1 << 20, queue=queue, x=x, out=np.empty(1, np.int32), add=kernels["add"],
             launch=cl._cl.enqueue_nd_range_kernel, read=cl._cl._enqueue_read_buffer):
        add.set_arg(0, x)
        launch(queue, add, (size,), None)
        read(queue, x, out)
        print(out[0])
"""
# Python frees the first when it empties `sys.modules`, and the second only as it wipes modules.
PLACES = ["last = AtTheEnd(show)", "cl.last = AtTheEnd(show)", "atexit.register(show)"]


@pytest.mark.parametrize("place", PLACES)
def test_a_launch_and_a_blocking_read(python, place):
    pending = 'kernels["slow"](queue, (1,), None, x)'
    assert python(PYOPENCL, place, pending) == (0, "2000001\n", "")


@pytest.mark.parametrize("holder", ["sys.modules[__name__]", "cl", "np", "sys"])
def test_memory_that_is_still_mapped_or_allocated(python, holder):
    script = f"""
        mapped, _ = cl.enqueue_map_buffer(queue, x, cl.map_flags.WRITE, 0, 16, np.int32)
        svm = cl.SVMAllocation(ctx, 64, 0, cl.svm_mem_flags.READ_WRITE, queue)
        {holder}.kept = mapped, svm, cl.csvm_empty(ctx, 4, np.int32)
        del mapped, svm
    """
    assert python(PYOPENCL, script) == (0, "", "")


def test_tools_see_the_work_of_a_finaliser(python, tmp_path):
    script = "last = AtTheEnd(lambda: show(1 << 21))"
    status, _, errors = python(PYOPENCL, script, under=["--check", "--trace", "run.json"])
    assert status == 1
    assert "past the end" in errors
    assert errors.count("Traceback") == 1, errors  # It is the finaliser's own.
    assert "add" in [record.name for record in aiocl.Trace.load(tmp_path / "run.json").records]


@pytest.mark.parametrize(
    "memory",
    [
        "cl.Buffer(ctx, cl.mem_flags.USE_HOST_PTR, hostbuf=np.zeros(1 << 24, np.int32))",
        "cl.SVM(cl.fsvm_empty(ctx, 1 << 24, np.int32))",
    ],
)
def test_endless_work_is_stopped_before_its_memory_is_freed(python, memory):
    script = f'memory = {memory}\nkernels["endless"](queue, (1,), None, memory)'
    assert python(PYOPENCL, script, under=["--hang-after", "60"]) == (0, "", "")


def test_an_exception_ends_the_work_that_a_finaliser_would_wait_for(python):
    script = """
        kernels["endless"](queue, (1,), None, x)
        waited_for = cl.enqueue_copy(queue, np.empty(1, np.int32), x, is_blocking=False)
        raise KeyError("why")
    """
    status, _, errors = python(PYOPENCL, script)
    assert status == 1
    assert "KeyError: 'why'" in errors


@pytest.mark.parametrize("call", ["gate.wait", "reads.clear"])
def test_a_daemon_thread_may_be_inside_a_call(python, call):
    """So may one of aiocl's own, since the collector runs PyOpenCL's destructors on any thread."""
    script = f"""
        import threading, time

        gate, out = cl.UserEvent(ctx), np.empty(1, np.int32)
        reads = [cl.enqueue_copy(queue, out, x, is_blocking=False, wait_for=[gate])]
        threading.Thread(target={call}, daemon=True).start()
        time.sleep(0.2)
        last = AtTheEnd(lambda end=gate.set_status, sleep=time.sleep: (end(0), sleep(0.2)))
    """
    assert python(PYOPENCL, script) == (0, "", "")


def test_once_python_is_gone_a_call_that_succeeds_still_fills_its_outputs(python):
    script = """
        import ctypes as C
        from aiocl._icd.process import PROCESS
        from aiocl._model.capi import FUNCTIONS

        table = C.cast(queue.int_ptr, C.POINTER(C.POINTER(C.c_void_p)))[0]
        PROCESS.flags.stopped = True
        for index, function in enumerate(FUNCTIONS.values()):
            if function.result != "code":
                continue
            outputs = [(C.c_size_t * 8)() for _ in function.parameters]
            call = C.CFUNCTYPE(C.c_int, *[C.c_size_t] * len(outputs))(table[index])
            if call(*map(C.addressof, outputs)) == 0:
                assert not {"answer", "found"} & set(function.roles), function.name
                if at := function.position("new_event"):
                    event = C.c_size_t.from_address(outputs[at][0])
                    assert event.value == C.addressof(table.contents)
                    print(function.name)
    """
    names = "clEnqueueUnmapMemObject\nclEnqueueSVMFree\nclEnqueueSVMUnmap\n"
    assert python(PYOPENCL, script) == (0, names, "")


@pytest.mark.parametrize("place", ["last = Service()", "atexit.register(Service().show)"])
def test_aiocls_own_api(python, place):
    script = """
        import atexit
        import numpy as np, aiocl

        class Service:
            def __init__(self):
                self.block = aiocl.open_context(aiocl.Device())
                ctx = self.block.__enter__()
                source = "kernel void k(global int *x) { x[get_global_id(0)]++; }"
                self.kernel = aiocl.block_on(ctx.build_program(source)).create_kernel("k")
                self.queue, self.x = ctx.create_queue(), ctx.create_buffer(np.zeros(1 << 20, "i"))

            def show(self):
                if block := vars(self).pop("block", None):
                    self.queue.enqueue_kernel(self.kernel, 1 << 20, args=[self.x])
                    print(aiocl.block_on(self.queue.read(self.x))[-1])
                    block.__exit__(None, None, None)

            __del__ = show
    """
    assert python(script, place) == (0, "1\n", "")


@pytest.mark.parametrize("before", ["", "aiocl.block_on(last.ctx.build_program('int x();'))"])
def test_a_finaliser_builds_what_is_not_in_the_cache(python, tmp_path, before):
    (tmp_path / "value.h").write_text("#define VALUE 7\n")
    script = f"""
        import aiocl

        class Late:
            def __init__(self):
                self.block = aiocl.open_context(aiocl.Device())
                self.ctx = self.block.__enter__()

            def __del__(self):
                source = '#include "value.h"\\nkernel void k() {{ printf("%d", VALUE); }}'
                program = aiocl.block_on(self.ctx.build_program(source, ["-I{tmp_path}"]))
                self.ctx.create_queue().enqueue_kernel(program.create_kernel("k"), 1)
                self.block.__exit__(None, None, None)

        last = Late()
    """
    assert python(script, before) == (0, "7", "")


def test_a_queue_keeps_its_order_for_the_checks_of_a_finaliser(python):
    script = """
        import aiocl

        class Late:
            def __init__(self):
                self.block = aiocl.open_context(aiocl.Device(), check=True, trace=True)
                ctx = self.block.__enter__()
                self.queue, self.x = ctx.create_queue(), ctx.create_buffer(1, "i4")
                self.queue.enqueue_fill(self.x, 7)

            def __del__(self):
                print(aiocl.block_on(self.queue.read(self.x)))
                self.block.__exit__(None, None, None)

        last = Late()
    """
    assert python(script) == (0, "[7]\n", "")
