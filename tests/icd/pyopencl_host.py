"""An ordinary PyOpenCL program. Its first argument names what it does."""

import atexit
import sys

import numpy as np
import pyopencl as cl
import pyopencl.array

what = sys.argv[1]
if what == "atexit":
    atexit.register(lambda: print(numbers.get()[-1]))

context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context)
numbers = pyopencl.array.to_device(queue, np.arange(1000, dtype=np.int32))

if what == "sum":
    print(context.devices[0].platform.name, pyopencl.array.sum(2 * numbers).get())
if what in ("pending", "endless"):
    source = "kernel void k(volatile global int *p) { while (p[1]) p[0]++; }"
    cl.Program(context, source).build().k(queue, (1,), None, numbers.data)
if what == "endless":
    try:
        print("running", flush=True)
        queue.finish()
    except KeyboardInterrupt:
        print("interrupted")
