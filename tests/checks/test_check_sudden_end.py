"""A finding that a later command could explain is not lost if the process just stops."""

import sys

import pytest

PRELUDE = """import aiocl, os, numpy as np
SOURCE = "kernel void garbage(global int *x) { int unset; *x = unset; }"
ctx = (block := aiocl.open_context()).__enter__()
program = aiocl.block_on(ctx.build_program(SOURCE, "-w"))
kept = []
def start():
    kept.extend([ctx.create_buffer(1, "i4"), ctx.create_buffer([0], "i4")])
    return ctx.create_queue(), ctx.create_queue(), *kept[-2:]
def garbage(queue, x): return queue.enqueue_kernel(program.create_kernel("garbage"), 1, args=[x])
def wait(event): aiocl.block_on(event.wait())
"""
FIRST_LINE = PRELUDE.count("\n") + 1
# Each case has the queues `q` and `r`, an unwritten buffer `x` and a written one `y`.
CASES = {
    "wait(q.enqueue_read(x, np.zeros(1, 'i4')))": ["uninitialized-read"],
    "wait(garbage(q, y))": ["uninitialized-read"],
    "wait(q.enqueue_copy(y, x)); wait(q.enqueue_fill(x, 1))": ["uninitialized-read"],
    "garbage(q, x); wait(q.enqueue_fill(x, 1))": [],
    "garbage(q, x); q.enqueue_copy(y, x); wait(q.enqueue_fill(y, 1))": [],
    "copy = q.enqueue_copy(y, x); q.flush(); wait(r.enqueue_fill(x, 1)); wait(copy)": ["hazard"],
}


@pytest.mark.parametrize("ending", ["os._exit(0)", "block.__exit__(None, None, None)"])
def test_what_is_held_back_counts_once_however_the_process_ends(checked, tmp_path, ending):
    cases = "".join(f"q, r, x, y = start(); {case}\n" for case in CASES)
    (script := tmp_path / "it.py").write_text(PRELUDE + cases + ending)
    result, findings = checked("--", sys.executable, script)
    by_case = {case: [] for case in CASES}
    for finding in findings:
        line = max(frame["line"] for frame in finding["stacks"][0])
        by_case[list(CASES)[line - FIRST_LINE]] += [finding["kind"]] * finding["count"]
    assert (result.returncode, by_case) == (1, CASES)


def test_what_is_taken_back_or_suppressed_fails_nothing(checked, tmp_path):
    cases = "".join(f"q, r, x, y = start(); {case}\n" for case in list(CASES)[2:])
    (script := tmp_path / "it.py").write_text(PRELUDE + cases + "os._exit(0)")
    rules = f"hazard,uninitialized-read@it.py:{FIRST_LINE}"
    result, findings = checked("--suppress", rules, "--", sys.executable, script)
    assert (result.returncode, findings) == (0, [])
