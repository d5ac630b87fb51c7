import os
import subprocess
import sys

import numpy as np

import aiocl

HALF = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#line 1\n"


def launch(ctx, source, size=4, group=None, args=None, name="k", options="", **more):
    """Runs a kernel, by default on one buffer of 64 zeros, and gives its arguments."""
    kernel = aiocl.block_on(ctx.build_program(source, options)).create_kernel(name)
    given = [bytes(256)] if args is None else args
    args = [ctx.create_buffer(a) if isinstance(a, np.ndarray | bytes) else a for a in given]
    aiocl.block_on(ctx.create_queue().enqueue_kernel(kernel, size, group, args=args, **more))
    return args


def debugged(source, *shape, args=None, options="", **tools):
    with aiocl.open_context(**tools) as ctx:
        launch(ctx, source, *shape, args=args, options=options)
    return ctx.debug


def aiocl_command(*words):
    return [sys.executable, "-m", "aiocl", *map(os.fspath, words)]


def run(folder, *words, commands=""):
    return subprocess.run(
        aiocl_command("run", *words),
        cwd=folder,
        input=commands,
        capture_output=True,
        text=True,
        timeout=170,
    )
