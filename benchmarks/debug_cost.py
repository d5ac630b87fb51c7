"""What the tools for debugging cost, as multiples of the time of a checked run.

    python benchmarks/debug_cost.py [--runs 5]

Each kernel has 1,048,576 work-items. The contexts take turns, and the best time of each counts.
"""

import argparse
import contextlib
import time

import numpy as np

import aiocl

SIDE = 1024
SOURCE = """
float pixel(global const float *in, int x, int y) {
    return in[clamp(y, 0, SIDE - 1) * SIDE + clamp(x, 0, SIDE - 1)];
}
kernel void scale(global const float *in, global float *out) {
    int i = get_global_id(1) * SIDE + get_global_id(0);
    out[i] = 2 * in[i];
}
kernel void blur(global const float *in, global float *out) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            sum += pixel(in, x + dx, y + dy);
    out[y * SIDE + x] = sum / 9;
}
kernel void mandelbrot(global const float *in, global float *out) {
    int x = get_global_id(0), y = get_global_id(1), turns = 0;
    float2 c = (float2)(x, y) * 3 / SIDE - (float2)(2, 1.5f), z = 0;
    while (turns < 100 && dot(z, z) < 4) {
        z = (float2)(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
        turns++;
    }
    out[y * SIDE + x] = turns;
}"""


def best_times(name: str, runs: int) -> dict[str, float]:
    settings = {
        "checked": {"check": True},
        "plain": {},
        "follow": {"follow": [f"{name}#{n + 1}:517,300" for n in range(runs)]},
        "watch": {"watch": f"{name}:out[307717]"},
        "first NaN": {"first_nan": True},
        "coverage": {"coverage": True},
        "prompt": {"debug": ["continue"] * runs},
    }
    best, launches = dict.fromkeys(settings, np.inf), {}
    with contextlib.ExitStack() as stack:
        for tool, arguments in settings.items():
            ctx = stack.enter_context(aiocl.open_context(**arguments))
            program = aiocl.block_on(ctx.build_program(SOURCE, f"-D SIDE={SIDE}"))
            buffers = [ctx.create_buffer(np.ones(SIDE * SIDE, np.float32)) for _ in range(2)]
            launches[tool] = ctx.create_queue(), program.create_kernel(name), buffers
        for _ in range(runs):
            for tool, (queue, kernel, buffers) in launches.items():
                start = time.perf_counter()
                aiocl.block_on(queue.enqueue_kernel(kernel, (SIDE, SIDE), args=buffers))
                best[tool] = min(best[tool], time.perf_counter() - start)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    for name in ("scale", "blur", "mandelbrot"):
        times = best_times(name, runs)
        checked = times.pop("checked")
        ratios = "".join(f"  {tool} {taken / checked:.2f}" for tool, taken in times.items())
        print(f"{name:<12}checked {checked * 1e3:6.1f} ms{ratios}", flush=True)


if __name__ == "__main__":
    main()
