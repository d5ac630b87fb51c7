"""A PyOpenCL program that never sets its user event. Tests find lines by their comments."""

import sys
import time

import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
gate = cl.UserEvent(context)  # gate
cl.enqueue_marker(queue, wait_for=[gate])  # second
print("waiting", flush=True)
if sys.argv[1] == "sleep":
    time.sleep(100)
queue.finish()
