"""A PyOpenCL program with one wait too many and one too few. Tests find lines by their comments."""

import numpy as np
import pyopencl as cl

context = cl.create_some_context(interactive=False)
queues = one, two, three = [cl.CommandQueue(context) for _ in range(3)]
x, y, z = (cl.Buffer(context, cl.mem_flags.READ_WRITE, 16) for _ in range(3))
first, second = np.zeros(4, np.int32), np.zeros(4, np.int32)
got = cl.enqueue_copy(one, first, x, is_blocking=False)  # download
sent = cl.enqueue_copy(two, y, second, is_blocking=False, wait_for=[got])  # needless
passed_on = cl.enqueue_copy(three, z, first, is_blocking=False, wait_for=[got])
cl.enqueue_copy(three, x, y)  # racer
for queue in queues:
    queue.finish()
