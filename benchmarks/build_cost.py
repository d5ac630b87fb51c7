"""Time a build of one large kernel against Clang alone, and at ten times the size.

    python benchmarks/build_cost.py [--lines 5000]

"Clang alone" is one run from source to optimised IR, on the smaller kernel. The build goes through
the async API with the caches missing, while a task that ticks every 5 ms records how late it is.
"""

import argparse
import gc
import os
import random
import subprocess
import time

import trio
from host_responsiveness import ticking

import aiocl
from aiocl._compiler import clang, library
from aiocl._compiler.lowering import lower
from aiocl._compiler.pipeline import linked_ir

STATEMENTS = (
    "{a} = {b} * {n}u + ({c} >> {s});",
    "{a} ^= rotate({b}, {s}u) + in[(i + {n}) & 1023];",
    "{f} = {f} * 0.5f + {g} * {n}.25f;",
    "if ({a} & {n}) {{ {b} += {c}; out[i] = {b}; }}",
    "{a} = {b} > {c} ? {b} - {n} : {c} + (uint){f};",
    "{f} = fmin({g}, (float)({a} & {n}));",
    "{a} += {b} ^ {c};",
)


def kernel_of(lines: int) -> str:
    """Mixed arithmetic, loads and branches, with a short loop every fifty lines."""
    rng = random.Random(lines)
    words, reals = [f"w{n}" for n in range(12)], [f"r{n}" for n in range(4)]
    body = [f"uint {name} = in[i + {n}];" for n, name in enumerate(words)]
    body += [f"float {name} = in[i + {n}];" for n, name in enumerate(reals)]
    while len(body) < lines:
        names = dict(zip("abcfg", rng.sample(words, 3) + rng.sample(reals, 2), strict=True))
        line = rng.choice(STATEMENTS).format(**names, n=rng.randrange(1, 999), s=rng.randrange(32))
        body.append(line if len(body) % 50 else f"for (uint n = w0 & 3; n; n--) {{ {line} }}")
    return "\n".join(
        [
            "kernel void k(global const uint *in, global uint *out) { size_t i = get_global_id(0);",
            *body,
            f"out[i] = {' + '.join(words + reals)}; }}",
        ]
    )


def clang_alone(source: str) -> float:
    command = [clang.executable(), "clang", "-cc1", *clang.TRIPLE, "-cl-std=CL1.2", "-O2"]
    command += ["-fdeclare-opencl-builtins", "-include", library.PRELUDE, "-emit-llvm"]
    start = time.perf_counter()
    subprocess.run(
        [*command, "-o", "-", "-x", "cl", "-"],
        input=source.encode(),
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return time.perf_counter() - start


def lowering_alone(source: str) -> float:
    """Of unoptimised IR, which is what a build of the larger kernel lowers."""
    ir = linked_ir(source, optimise=False)
    gc.disable()  # as in the process that lowers large kernels
    start = time.process_time()
    lower(ir, lambda: None)
    seconds = time.process_time() - start
    gc.enable()
    return seconds


async def build(source: str) -> tuple[float, float]:
    """The seconds until the kernel is ready, and the latest tick."""
    async with aiocl.open_context() as ctx:
        await ctx.build_program("kernel void warm() {}")
        async with ticking() as lateness:
            start = time.perf_counter()
            (await ctx.build_program(source)).create_kernel("k")
            seconds = time.perf_counter() - start
    return seconds, max(lateness)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=5000)
    small = parser.parse_args().lines
    os.environ["AIOCL_CACHE"] = "0"
    alone = clang_alone(kernel_of(small))
    print(f"Clang alone on {small} lines: {alone:.2f} s")
    print("  lines    build  / Clang alone  latest tick  lowering  for each line")
    for lines in (small, 10 * small):
        source = kernel_of(lines)
        ready, latest = trio.run(build, source)
        lowering = lowering_alone(source)
        print(
            f"{lines:7} {ready:6.2f} s {ready / alone:14.2f} {latest * 1e3:9.0f} ms"
            f" {lowering:7.2f} s {lowering / lines * 1e6:11.0f} us",
            flush=True,
        )


if __name__ == "__main__":
    main()
