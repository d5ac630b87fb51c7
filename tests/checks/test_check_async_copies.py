# ruff: noqa: E501
"""Async copies in a checked kernel: when they take effect, and each way to misuse them."""

import numpy as np
import pytest
from check_support import build, found, kinds, zeros

import aiocl

HEAD = """#define COPY async_work_group_copy
#define WAIT(e) wait_group_events(1, &e)
#define LOCAL barrier(CLK_LOCAL_MEM_FENCE)
kernel void k(global int *in, global int *all, global atomic_int *a) {
    local int t[16], u[16]; int l = get_local_id(0), w = get_group_id(0); global int *out = all + 32 * w; event_t e = 0, f = 0;
"""
FILL = "t[l] = l + 100; LOCAL;"
SPIN = "while (atomic_exchange(a, 1)); atomic_store(a, 0);"
IN = np.arange(64, dtype=np.int32)


def run(body, strict=False, size=32, group=16, suppress=()):
    """The findings, and what the first group wrote."""
    out = np.empty(128, np.int32)

    def scenario(ctx):
        kernel, queue = build(ctx, HEAD + body + "\n}", "-cl-std=CL2.0")("k"), ctx.create_queue()
        args = [ctx.create_buffer(IN), zeros(ctx, 128), zeros(ctx)]
        queue.enqueue_kernel(kernel, (size,), (group,), args=args)
        out[:] = aiocl.block_on(queue.read(args[1]))

    return found(scenario, aiocl.Checks(strict=strict, suppress=suppress)), out[:16].tolist()


CORRECT = {
    "in": ("e = COPY(t, in, 16, 0); WAIT(e); out[l] = t[15 - l];", IN[15::-1]),
    "out": (FILL + "e = COPY(out, t, 16, 0); WAIT(e); t[15 - l] = 0;", IN[:16] + 100),
    "through": ("e = COPY(t, in, 16, 0); WAIT(e); e = COPY(out, t, 16, 0); WAIT(e); out[15 - l] += 1;", IN[:16] + 1),
    "gather": ("e = async_work_group_strided_copy(t, in + 1, 16, 3, 0); WAIT(e); out[l] = t[l];", IN[1:49:3]),
    "scatter": (FILL + "e = async_work_group_strided_copy(out, t, 8, 2, 0); WAIT(e);", [x for i in range(8) for x in (100 + i, 0)]),
    "vectors": ("local int3 v[4]; e = COPY(v, (global int3 *)in, 4, 0); WAIT(e); out[l] = v[l / 4].z;", IN[2:16:4].repeat(4)),
    "shared-event": ("for (int i = 0; i < 16; i++) e = COPY(t + i, in + 2 * i, 1, e); WAIT(e); out[l] = t[l];", IN[:32:2]),
    "list": ("event_t s[3] = {COPY(t, in, 16, 0), COPY(u, in + 16, 16, 0)}; s[2] = s[0]; wait_group_events(3, s); out[l] = u[l] - t[l];", [16] * 16),
    "source-read-meanwhile": (FILL + "e = COPY(out, t, 16, 0); u[l] = t[15 - l]; WAIT(e);", IN[:16] + 100),
    "double-buffer": ("""e = COPY(t, in, 16, 0);
        for (int i = 1; i <= 4; i++) {
            if (i < 4) f = COPY(i % 2 ? u : t, in + 16 * i, 16, 0);
            WAIT(e); out[l] += (i % 2 ? t : u)[l]; LOCAL; e = f;
        }""", IN.reshape(4, 16).sum(axis=0)),
    "published": (FILL + "e = COPY(out, t, 16, 0); WAIT(e); if (l == 0 && atomic_fetch_add(a, 1) == 1) in[0] = all[9] + all[41];", IN[:16] + 100),
}  # fmt: skip
RACES = {
    "read-before-the-wait": ("e = COPY(t, in, 16, 0); out[l] = t[l]; WAIT(e);", "no wait_group_events"),
    "barrier-for-a-wait": ("e = COPY(t, in, 16, 0); LOCAL; out[l] = t[l]; WAIT(e);", "no wait_group_events"),
    "wrong-wait": ("e = COPY(t, in, 16, 0); f = COPY(u, in, 16, 0); WAIT(e); out[l] = u[l]; WAIT(f);", "no wait_group_events"),
    "source-overwritten": (FILL + "e = COPY(out, t, 16, 0); u[l] = t[0] + t[l] + t[15 - l]; LOCAL; t[l] = 0; WAIT(e);", "no wait_group_events"),
    "two-copies": ("e = COPY(t, in, 16, 0); COPY(out, t, 16, e); WAIT(e);", "two async copies"),
    "source-just-written": ("t[l] = l; e = COPY(out, t, 16, 0); WAIT(e);", "no barrier(CLK_LOCAL_MEM_FENCE)"),
    "target-just-read": (FILL + "out[l] = t[l]; e = COPY(t, in, 16, 0); WAIT(e);", "no barrier(CLK_LOCAL_MEM_FENCE)"),
    "target-just-written": (FILL + "out[l] = l + 100; e = COPY(out, t, 16, 0); WAIT(e);", "no barrier(CLK_GLOBAL_MEM_FENCE)"),
    "two-groups": ("t[l] = w; LOCAL; e = COPY(all, t, 16, 0); WAIT(e);", "different work-groups"),
    "published-before-the-wait": (FILL + "e = COPY(out, t, 16, 0); barrier(CLK_GLOBAL_MEM_FENCE); int last = l == 0 && atomic_fetch_add(a, 1) == 1; WAIT(e); if (last) in[0] = all[9] + all[41];", "different work-groups"),
}  # fmt: skip
MISUSES = {
    "never-waited": (FILL + "COPY(out, t, 16, 0);", "ends with no wait_group_events"),
    "one-of-two-waited": ("e = COPY(t, in, 16, 0); e = COPY(u, in, 16, 0); WAIT(e);", "ends with no wait_group_events"),
    "no-event": ("WAIT(e);", "no async copy has returned"),
    "waited-twice": ("e = COPY(t, in, 16, 0); WAIT(e); WAIT(e);", "an earlier wait has released"),
    "released-event-shared": ("e = COPY(t, in, 16, 0); WAIT(e); e = COPY(u, in, 16, e); WAIT(e);", "an earlier wait has released"),
    "one-caller": ("if (l == 3) e = COPY(t, in, 16, 0); WAIT(e);", "(3, 0, 0) calls it"),
    "one-missing": ("if (l != 3) e = COPY(t, in, 16, 0); WAIT(e);", "(3, 0, 0) does not call it"),
    "counts": ("e = COPY(t, in, l == 9 ? 2 : 16, 0); WAIT(e);", "(9, 0, 0) gives 2 and work-item (0, 0, 0) gives 16"),
    "sources": ("e = COPY(t, in + l, 1, 0); WAIT(e);", "different sources"),
    "sources-after-a-spin": (SPIN + "e = COPY(t, in + l, 1, 0); WAIT(e);", "different sources"),
    "events": ("event_t s[2] = {COPY(t, in, 16, 0), COPY(u, in, 16, 0)}; wait_group_events(1, s + l % 2);", "different events"),
    "no-stride": ("e = async_work_group_strided_copy(t, in, 16, 0, 0); WAIT(e);", "a stride of 0"),
}  # fmt: skip


@pytest.mark.parametrize("name", CORRECT)
def test_correct_copy(name):
    body, expected = CORRECT[name]
    assert run(body) == run(body, strict=True) == ([], list(expected))


@pytest.mark.parametrize("name", RACES)
def test_race_with_a_copy(name):
    body, text = RACES[name]
    findings, _ = run(body)
    assert kinds(findings) == ["data-race"]
    assert text in findings[0].message


@pytest.mark.parametrize("name", MISUSES)
def test_misuse(name):
    body, text = MISUSES[name]
    findings, _ = run(body, size=16)
    assert kinds(findings) == ["async-copy"]
    assert text in findings[0].message


def test_groups_that_are_small_or_run_in_parts():
    assert run("t[0] = 5; e = COPY(out, t, 1, 0); WAIT(e);", strict=True, size=2, group=1)[0] == []
    body, expected = CORRECT["in"]
    assert run(body, size=21) == run(SPIN + body) == ([], list(expected))


def test_a_wait_is_no_barrier_when_strict():
    body = "e = COPY(t, in, 16, 0); u[l] = l; WAIT(e); out[l] = t[l] + u[15 - l];"
    assert run(body)[0] == []
    (race,), _ = run(body, strict=True)
    assert "the wait_group_events at <source>:6 orders only its copies" in race.message


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (RACES["read-before-the-wait"][0], IN[:16] + 100),
        ("e = COPY(out, t, 16, 0); t[l] = 7; WAIT(e);", [7] * 16),
        ("COPY(out, t, 16, 0); out[l] = 1; t[l] = 7;", [7] * 16),
    ],
)
def test_a_copy_takes_effect_as_late_as_it_may(body, expected):
    assert run(FILL + body, suppress=["data-race", "async-copy"]) == ([], list(expected))


def test_a_fault_cuts_a_copy_short_without_a_finding():
    with pytest.raises(aiocl.DependencyError, match="past the end of 't'") as caught:
        run("e = COPY(t, in, 17, 0); WAIT(e);")
    assert "async-copy" not in "".join(getattr(caught.value, "__notes__", ()))
