"""Compare aiocl with the host's C compiler on generated kernels.

    python tests/differential/compare_with_host.py FIRST_SEED COUNT [--reduce]

Set AIOCL_ISA=baseline for the other instruction set. With --reduce, each kernel that disagrees is
cut down and printed.
"""

import argparse
import dataclasses
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import trio
from kernel_expressions import INPUT_LENGTH
from kernel_generator import COUNTERS, SLOTS, generate

import aiocl

HERE = Path(__file__).parent
COMMON = (HERE / "common.h").read_text()
CHECKED = "-DCHECKED"
"""The mode that runs under the checks, which must find nothing."""
TAPPED = "-DTAPPED"
"""The mode that runs under the tools for debugging, which must change nothing."""
MODES = ("", "-cl-opt-disable", CHECKED, TAPPED, f"{CHECKED} {TAPPED}")
NATIVE_MODES = {"-DWIDE": "wide", "-DNARROW": "narrow"}
"""These force a form of native code. Compiling it takes a few seconds."""
N, SALT = 23, 0x9E3779B9
# The sanitiser stops any kernel that the generator wrongly took to be well defined.
HOST_FLAGS = (
    *("-O0", "-w", "-Wno-psabi", "-ffp-contract=off", "-fsigned-char"),
    "-frounding-math",  # without it, GCC 12 takes 0.0f - (float)zero for -0.0f
    *("-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"),
)


def make_inputs(seed):
    rng = np.random.default_rng(seed)

    def integers(dtype):
        limits = np.iinfo(dtype)
        values = rng.integers(limits.min, limits.max, INPUT_LENGTH, dtype, endpoint=True)
        return np.where(rng.random(INPUT_LENGTH) < 0.4, values & 7, values)

    return {
        "longs": integers(np.int64),
        "words": integers(np.uint32),
        "reals": rng.normal(0, 50, INPUT_LENGTH).astype(np.float32),
        "shorts": integers(np.int16),
        "bytes": integers(np.uint8),
    }


def run_on_host(case):
    def triple(values, filler):
        return ",".join(str(value) for value in (*values, filler, filler)[:3])

    macros = {
        "GLOBAL_SIZE": triple(case.global_size, 1),
        "LOCAL_SIZE": triple(case.local_size, 1),
        "OFFSET": triple(case.offset, 0),
        "INPUT_LENGTH": INPUT_LENGTH,
        "OUTPUT_LENGTH": SLOTS * math.prod(case.global_size),
        "COUNTERS": COUNTERS,
        "N": N,
        "SALT": SALT,
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.cl").write_text(case.source)
        program = Path(folder, "run")
        defines = [f"-D{name}={value}" for name, value in macros.items()]
        command = ["cc", *HOST_FLAGS, *defines, "-I", folder, HERE / "host_runner.c", "-lm"]
        subprocess.run([*command, "-o", program], check=True, capture_output=True)
        data = b"".join(array.tobytes() for array in make_inputs(case.seed).values())
        output = subprocess.check_output([program], input=data, timeout=20)
    split = len(output) - 4 * COUNTERS
    return np.frombuffer(output[:split], np.uint64), np.frombuffer(output[split:], np.uint32)


async def run_on_aiocl(case, mode, rename):
    inputs = make_inputs(case.seed)
    options = f"-w -cl-std={case.standard} -cl-fp32-correctly-rounded-divide-sqrt {mode}"
    item = ",".join(map(str, case.offset))
    tools = {"follow": f"{rename('test')}:{item}", "first_nan": True, "coverage": True}
    async with aiocl.open_context(check=CHECKED in mode, **tools if TAPPED in mode else {}) as ctx:
        source = rename(COMMON + "#line 1\n" + case.source)
        kernel = (await ctx.build_program(source, options=options)).create_kernel(rename("test"))
        queue = ctx.create_queue()
        out = ctx.create_buffer(np.zeros(SLOTS * math.prod(case.global_size), np.uint64))
        counters = ctx.create_buffer(np.zeros(COUNTERS, np.uint32))
        order = ("words", "bytes", "shorts", "reals", "longs")
        args = [*(ctx.create_buffer(inputs[name]) for name in order), out, counters, N, SALT]
        await queue.enqueue_kernel(
            kernel, case.global_size, case.local_size, args=args, offset=case.offset
        )
        return await queue.read(out), await queue.read(counters)


async def disagreement(case, mode, expected, rename=str):
    """What went wrong, with its kind before a colon, or None. `rename` changes aiocl's text."""
    try:
        forced = {"AIOCL_NATIVE": NATIVE_MODES[mode]} if mode in NATIVE_MODES else {}
        with trio.fail_after(120), mock.patch.dict(os.environ, forced):
            out, counters = await run_on_aiocl(case, mode, rename)
    except Exception as error:
        return f"{type(error).__name__}: {str(error)[-400:]}"
    if (wrong := np.flatnonzero(out != expected[0])).size:
        slot, item = divmod(int(wrong[0]), math.prod(case.global_size))
        return (
            f"wrong values: {wrong.size}; the first is slot {slot} of work-item {item}, "
            f"{out[wrong[0]]:#x} for {expected[0][wrong[0]]:#x}"
        )
    if (counters != expected[1]).any():
        return f"wrong values: counters {counters} for {expected[1]}"
    return None


def smaller_texts(lines, start):
    """`lines` without the statement at `start`, then without only that block's braces."""
    text, may_cut = lines[start]
    if not may_cut or text.startswith("}"):
        return
    end, depth = start, text.endswith("{")
    while depth:
        end += 1
        depth += lines[end][0].endswith("{") - lines[end][0].startswith("}")
    yield lines[:start] + lines[end + 1 :]
    if end > start:
        yield lines[:start] + lines[start + 1 : end] + lines[end + 1 :]


async def reduce(case, mode, problem):
    async def still_fails(lines):
        candidate = dataclasses.replace(case, lines=lines)
        try:
            expected = run_on_host(candidate)
        except subprocess.SubprocessError:
            return False
        found = await disagreement(candidate, mode, expected)
        return found is not None and found.partition(":")[0] == problem.partition(":")[0]

    lines, position, shrank = case.lines, 0, False
    while position < len(lines):
        for candidate in smaller_texts(lines, position):
            if await still_fails(candidate):
                lines, shrank = candidate, True
                break
        else:
            position += 1
        if position == len(lines) and shrank:
            position, shrank = 0, False
    return dataclasses.replace(case, lines=lines)


async def main(first, count, reducing):
    failures = 0
    for case in map(generate, range(first, first + count)):
        expected = run_on_host(case)
        for mode in (*MODES, *NATIVE_MODES):
            if problem := await disagreement(case, mode, expected):
                failures += 1
                shape = f"global {case.global_size} local {case.local_size} offset {case.offset}"
                print(f"seed {case.seed} {case.standard} {mode} {shape}: {problem}", flush=True)
                if reducing:
                    small = await reduce(case, mode, problem)
                    print(small.source, await disagreement(small, mode, run_on_host(small)))
                break
    print(f"{count - failures} of {count} kernels agree")
    return failures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--reduce", action="store_true")
    arguments = parser.parse_args()
    os.environ["AIOCL_CACHE"] = "0"
    sys.exit(bool(trio.run(main, arguments.first, arguments.count, arguments.reduce)))
