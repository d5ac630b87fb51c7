"""What the checks cost: kernels against peers, hazards as programs grow, and transfers.

    python benchmarks/check_cost.py kernels [--scale 4] [--workloads benchmarks/more_workloads.py]
    python benchmarks/check_cost.py kernels --pocl POCL_DIR [--scale 1] [--only saxpy reduce]
    python benchmarks/check_cost.py hazards [--counts 10000 100000] [--shapes fan_in]
    python benchmarks/check_cost.py transfers [--kib 8192 16384] [--arrays 1000]

Kernels run through run.py and PyOpenCL. With --pocl, the folder of its `.icd` file, checked kernels
are compared with PoCL, which checks nothing. Otherwise they are compared with Oclgrind. That gets a
smaller size, and times are compared per unit of work. Oclgrind looks for races and uninitialised
values; where the second check crashes it, it is timed with the first alone. A finding of aiocl's in
these sound programs ends the benchmark.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import aiocl

HERE = Path(__file__).parent
SOURCE = "kernel void step(global const int *a, global int *b, int i) { b[i] = a[i] + 1; }"
CHECKED = [sys.executable, "-m", "aiocl", "run", "--check", "--"]
OCLGRIND = ["oclgrind", "--data-races"]
# A target of 16 KiB is sure to have whole pages, which the checks then close.
TRANSFER_KIB = [4, 16, 1 << 10, 4 << 10, 64 << 10]
Launch = Callable[..., aiocl.Event]


def time_per_unit(
    checker: list[str], scale: int, workloads: str, *only: str, runs: int = 1
) -> dict[str, float]:
    run = [sys.executable, str(HERE / "run.py"), "pyopencl", f"--runs={runs}", f"--scale={scale}"]
    command = [*checker, *run, "--workloads", workloads, *(["--only", *only] if only else [])]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    rows = [json.loads(line) for line in output.splitlines()]
    if wrong := [row["kernel"] for row in rows if not row["correct"]]:
        sys.exit(f"wrong results from {wrong} under {checker}")
    return {row["kernel"]: row["seconds"] / row["work"] for row in rows}


def kernels_against_pocl(vendors: Path, scale: int, workloads: str, only: list[str]) -> None:
    ours = time_per_unit(CHECKED, scale, workloads, *only, runs=5)
    theirs = time_per_unit(["env", f"OCL_ICD_VENDORS={vendors}"], scale, workloads, *only, runs=5)
    ratios = {name: ours[name] / theirs[name] for name in theirs}
    print(f"{'ns per unit of work':<20}{'checked':>10}{'PoCL':>10}{'ratio':>8}")
    for name, ratio in ratios.items():
        print(f"{name:<20}{ours[name] * 1e9:>10.2f}{theirs[name] * 1e9:>10.2f}{ratio:>8.1f}")
    print(f"{'geometric mean':<40}{statistics.geometric_mean(ratios.values()):>8.1f}")


def kernels_against_oclgrind(scale: int, workloads: str, only: list[str]) -> None:
    ours = time_per_unit(CHECKED, scale, workloads, *only)
    theirs: dict[str, float] = {}
    print(f"{'ns per unit of work':<20}{'aiocl':>10}{'Oclgrind':>12}{'ratio':>8}")
    for name, ns in ours.items():
        try:
            theirs |= time_per_unit([*OCLGRIND, "--uninitialized"], 256, workloads, name)
            note = ""
        except subprocess.CalledProcessError:
            theirs |= time_per_unit(OCLGRIND, 256, workloads, name)
            note = "  races only"
        row = f"{name:<20}{ns * 1e9:>10.1f}{theirs[name] * 1e9:>12.0f}{theirs[name] / ns:>8.0f}"
        print(row + note, flush=True)
    mean = statistics.geometric_mean(theirs[name] / ours[name] for name in ours)
    print(f"{'geometric mean':<42}{mean:>8.0f}")


def one_queue(ctx: aiocl.Context, launch: Launch, count: int) -> None:
    queue = ctx.create_queue()
    for index in range(count):
        launch(queue, index)


def two_queues(ctx: aiocl.Context, launch: Launch, count: int) -> None:
    """Each command waits for the last, in the other queue, and writes the same element."""
    queues, last = [ctx.create_queue(), ctx.create_queue()], []
    for index in range(count):
        last = [launch(queues[index % 2], 0, last)]


def unordered(ctx: aiocl.Context, launch: Launch, count: int) -> None:
    """No order at all; each command writes its own element of one buffer."""
    queue = ctx.create_queue(out_of_order=True)
    for index in range(count):
        launch(queue, index)


def wide_phases(ctx: aiocl.Context, launch: Launch, count: int) -> None:
    """Four unordered phases write the same elements, with barriers between."""
    queue = ctx.create_queue(out_of_order=True)
    for _ in range(4):
        for index in range(count // 4):
            launch(queue, index)
        queue.enqueue_barrier()


def fan_in(ctx: aiocl.Context, launch: Launch, count: int) -> None:
    """A chain of commands, each of which also waits for a new, independent one."""
    queue, last = ctx.create_queue(out_of_order=True), []
    for index in range(count // 2):
        last = [launch(queue, index, [*last, launch(queue, index)])]


SHAPES = {
    shape.__name__: shape for shape in (one_queue, two_queues, unordered, wide_phases, fan_in)
}


def seconds(shape: Callable[[aiocl.Context, Launch, int], None], count: int, check: bool) -> float:
    with aiocl.open_context(check=check) as ctx:
        kernel = aiocl.block_on(ctx.build_program(SOURCE)).create_kernel("step")
        a, b = (ctx.create_buffer(np.zeros(count, np.int32)) for _ in range(2))

        def launch(
            queue: aiocl.Queue, index: int, wait_for: list[aiocl.Event] | None = None
        ) -> aiocl.Event:
            return queue.enqueue_kernel(kernel, (1,), args=[a, b, index], wait_for=wait_for)

        start = time.process_time()
        shape(ctx, launch, count)
    return time.process_time() - start


def hazards(counts: list[int], shapes: list[str]) -> None:
    heads = "".join(f"{count:>10,}" for count in counts)
    print(f"{'CPU us per command':<20}{'unchecked':>10}{heads}{'growth':>8}")
    for shape in map(SHAPES.__getitem__, shapes):
        plain = seconds(shape, counts[0], False) / counts[0]
        each = [seconds(shape, count, True) / count for count in counts]
        cells = "".join(f"{value * 1e6:>10.1f}" for value in [plain, *each])
        print(f"{shape.__name__:<20}{cells}{each[-1] / each[0]:>8.2f}", flush=True)


def transfers(arrays: int, sizes: list[int]) -> None:
    """Processes with and without the checks take turns, and the best time of each counts."""
    run = [sys.executable, "-m", "aiocl", "run"]
    script = [sys.executable, str(HERE / "transfer_times.py"), *map(str, [arrays, *sizes])]
    best: dict[str, list[float]] = {}
    for _ in range(5):
        for column, options in enumerate([[], ["--check"]]):
            command = [*run, *options, "--", *script]
            output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
            for name, time_taken in json.loads(output).items():
                row = best.setdefault(name, [math.inf, math.inf])
                row[column] = min(row[column], time_taken)
    print(f"{'us per transfer':<44}{'plain':>10}{'checked':>10}{'ratio':>8}")
    for name, (plain, checked) in best.items():
        print(f"{name:<44}{plain * 1e6:>10.1f}{checked * 1e6:>10.1f}{checked / plain:>8.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["kernels", "hazards", "transfers"])
    parser.add_argument("--scale", type=int, default=4, help="divides aiocl's work")
    parser.add_argument("--workloads", default=str(HERE / "workloads.py"))
    parser.add_argument("--only", nargs="+", default=[], metavar="KERNEL")
    parser.add_argument("--pocl", type=Path, metavar="DIR")
    parser.add_argument("--counts", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--kib", type=int, nargs="+", default=TRANSFER_KIB)
    parser.add_argument("--arrays", type=int, default=1, help="that the transfers use in turn")
    options = parser.parse_args()
    if options.part == "kernels" and options.pocl:
        kernels_against_pocl(options.pocl, options.scale, options.workloads, options.only)
    elif options.part == "kernels":
        kernels_against_oclgrind(options.scale, options.workloads, options.only)
    elif options.part == "hazards":
        hazards(options.counts, options.shapes)
    else:
        transfers(options.arrays, options.kib)


if __name__ == "__main__":
    main()
