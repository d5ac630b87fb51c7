# ruff: noqa: E501
"""Which atomics, fences and barriers order two work-items, and what only strict checks report."""

import pytest
from check_support import build, found, kinds, zeros

import aiocl

HEAD = """#define G CLK_GLOBAL_MEM_FENCE
#define L CLK_LOCAL_MEM_FENCE
#define ADD(p, order, scope) atomic_fetch_add_explicit(p, 1, memory_order_##order, memory_scope_##scope)
#define LOAD(p, order, scope) atomic_load_explicit(p, memory_order_##order, memory_scope_##scope)
#define STORE(p, v, order, scope) atomic_store_explicit(p, v, memory_order_##order, memory_scope_##scope)
#define FENCE(flags, order, scope) atomic_work_item_fence(flags, memory_order_##order, memory_scope_##scope)
kernel void k(global int *x, global int *y, global int *n, global atomic_int *a) {
    local int t[64], last; local atomic_int near; int g = get_global_id(0), l = get_local_id(0), w = get_group_id(0);
"""
FIRST_LINE = HEAD.count("\n") + 1
RESET = "if (l == 0) { last = 0; atomic_init(&near, 0); } barrier(L);"


def run(body, strict=False, size=256, group=64):
    def scenario(ctx):
        kernel = build(ctx, HEAD + body + "\n}", "-cl-std=CL2.0")("k")
        args = [zeros(ctx, 1024) for _ in range(4)]
        ctx.create_queue().enqueue_kernel(kernel, (size,), (group,), args=args)

    return found(scenario, aiocl.Checks(strict=strict))


def publish(before, count, after):
    """Each group writes a part, and the one that counts last reads them."""
    return f"if (l == 0) {{ x[w] = 1; {before}; if ({count} == 3) {{ {after}; y[0] = x[0] + x[1] + x[2] + x[3]; }} }}"


def lock(take, release, body="x[0]++"):
    return f"for (int done = 0; !done;) if ({take}) {{ {body}; done = 1; {release}; }}"


def old_lock(after_taking, before_releasing):
    return lock("!atomic_cmpxchg(n, 0, 1)", f"{before_releasing}; atomic_xchg(n, 0)", f"{after_taking}; x[0]++")  # fmt: skip


def swap(success, failure):
    return f"({{ int e = 0; atomic_compare_exchange_strong_explicit(a, &e, 1, memory_order_{success}, memory_order_{failure}); }})"


CORRECT = {
    "default-order": publish("", "atomic_fetch_add(a, 1)", ""),
    "acq-rel": publish("", "ADD(a, acq_rel, device)", ""),
    "fences": publish("FENCE(G, release, device)", "ADD(a, relaxed, device)", "FENCE(G, acquire, device)"),
    "release-then-fence": publish("", "ADD(a, release, device)", "FENCE(G, acquire, device)"),
    "acquire-by-an-ignored-load": publish("", "ADD(a, release, device)", "LOAD(a, acquire, device)"),
    "order-known-at-run-time": publish("", "atomic_fetch_add_explicit(a, 1, n[9] ? memory_order_relaxed : memory_order_acq_rel)", ""),
    "last-group": "x[g] = g; barrier(G); if (l == 0) last = ADD(a, acq_rel, device) == 3; barrier(L | G); if (last) y[l] = x[l] + x[l + 64] + x[l + 192];",
    "barriers-of-the-device": "x[g] = g; work_group_barrier(G, memory_scope_device); if (l == 0) last = ADD(a, relaxed, device) == 3; work_group_barrier(L | G, memory_scope_device); if (last) y[l] = x[l] + x[l + 192];",
    "last-item-of-the-last-group": RESET + "x[g] = 1; if (atomic_fetch_add(&near, 1) == 63 && atomic_fetch_add(a, 1) == 3) for (int i = 0; i < 256; i++) y[0] += x[i];",
    "passed-on-within-the-group": RESET + "if (l == 0) { x[w] = 1; atomic_store(&near, 1 + (atomic_fetch_add(a, 1) == 3)); } barrier(0); if (l == 9 && atomic_load(&near) == 2) y[0] = x[0] + x[1] + x[2];",
    "lock": lock(swap("acquire", "relaxed"), "STORE(a, 0, release, device)"),
    "flag-as-lock": lock("!atomic_flag_test_and_set((global atomic_flag *)a)", "atomic_flag_clear((global atomic_flag *)a)"),
    "lock-of-each-group": lock("!atomic_exchange_explicit(a + w, 1, memory_order_acquire, memory_scope_work_group)", "STORE(a + w, 0, release, work_group)", "x[w]++"),
    "old-lock-within-a-group": RESET + lock("!atomic_xchg(&last, 1)", "mem_fence(G); atomic_xchg(&last, 0)", "mem_fence(G); x[w]++"),
    "one-of-each-group-spins": "if (l == 0) { while (atomic_exchange(a, 1)); x[0]++; atomic_store(a, 0); } barrier(L);",
    "loop-that-ends-anyway": "for (int i = 0; i < 1 + 30 * l; i++) if (atomic_load(a) > 9999) break; atomic_fetch_add(a, 1);",
    "failed-swaps-only-read": "if (atomic_cmpxchg(n + w, 0, 1) == 0) y[w] = n[w];",
    "byte-components": "global uchar4 *p = (global uchar4 *)x; p[g].w = p[(g + 1) % 256].x;",
    "collectives": "x[g] = work_group_broadcast(l, 63) + work_group_reduce_add(l) + work_group_scan_exclusive_max(l) + work_group_all(l);",
    "flags-known-at-run-time": "t[l] = l; barrier(n[0] ? G : L); x[g] = t[63 - l];",
}  # fmt: skip
TOLERATED = {
    "old-fences": publish("mem_fence(G)", "atomic_inc(n)", "mem_fence(G)"),
    "old-write-and-read-fences": publish("write_mem_fence(G)", "atomic_inc(n)", "read_mem_fence(G)"),
    "old-lock": old_lock("mem_fence(G)", "mem_fence(G)"),
    "old-last-group": "x[g] = g; mem_fence(G); barrier(L); if (l == 0) last = atomic_inc(n) == 3; barrier(L); if (last) { mem_fence(G); y[l] = x[l] + x[l + 192]; }",
    "old-barriers-as-fences": "x[g] = g; barrier(G); if (l == 0) last = atomic_inc(n) == 3; barrier(L | G); if (last) y[l] = x[l] + x[l + 192];",
    "fence-then-other-barrier": "x[g] = 1; mem_fence(G); barrier(L); y[g] = x[g ^ 1];",
    "local-lock-of-global-data": RESET + lock("!atomic_exchange_explicit(&near, 1, memory_order_acquire)", "STORE(&near, 0, release, work_group)", "x[w]++"),
    "test-before-the-swap": "for (int old = n[0]; old < g; old = n[0]) atomic_cmpxchg(n, old, g);",
    "last-resets-the-counter": "if (atomic_inc(n) == 255) n[0] = 0;",
    "collective-as-barrier": "t[l] = l; int s = work_group_reduce_add(l); x[g] = t[63 - l] + s;",
}  # fmt: skip
RACES = {
    "no-fences": publish("", "atomic_inc(n)", ""),
    "no-fence-before": publish("", "atomic_inc(n)", "mem_fence(G)"),
    "no-fence-after": publish("mem_fence(G)", "atomic_inc(n)", ""),
    "fences-of-local-memory": publish("mem_fence(L)", "atomic_inc(n)", "mem_fence(L)"),
    "fences-swapped": publish("read_mem_fence(G)", "atomic_inc(n)", "write_mem_fence(G)"),
    "write-after-the-fence": publish("mem_fence(G); x[w] = 2", "atomic_inc(n)", "mem_fence(G)"),
    "relaxed": publish("", "ADD(a, relaxed, device)", ""),
    "only-release": publish("", "ADD(a, release, device)", ""),
    "only-acquire": publish("", "ADD(a, acquire, device)", ""),
    "relaxed-at-run-time": publish("", "atomic_fetch_add_explicit(a, 1, n[9] ? memory_order_acq_rel : memory_order_relaxed)", ""),
    "narrow-release-fence": publish("FENCE(G, release, work_group)", "ADD(a, relaxed, device)", "FENCE(G, acquire, device)"),
    "narrow-acquire-fence": publish("FENCE(G, release, device)", "ADD(a, relaxed, device)", "FENCE(G, acquire, work_group)"),
    "narrow-counter": "ADD(a, relaxed, work_group);",
    "narrow-load": "if (g == 0) STORE(a, 1, relaxed, device); else y[g] = LOAD(a, relaxed, work_group);",
    "lock-without-fences": old_lock("", ""),
    "relaxed-lock": lock(swap("relaxed", "relaxed"), "STORE(a, 0, release, device)"),
    "relaxed-unlock": lock(swap("acquire", "relaxed"), "STORE(a, 0, relaxed, device)"),
    "last-group-without-its-barrier": "x[g] = g; if (l == 0) last = atomic_fetch_add(a, 1) == 3; barrier(L | G); if (last) y[l] = x[l] + x[l + 192];",
    "counter": "t[l] = l; atomic_inc(n); atomic_add(n, l); x[g] = t[63 - l];",
    "counter-with-fences": "t[l] = l; mem_fence(L); atomic_inc(n); atomic_inc(n); mem_fence(L); x[g] = t[63 - l];",
    "ordered-histogram": "t[l] = l; for (int i = 0; i < 4; i++) atomic_fetch_add(a + (l + i) % 8, 1); x[g] = t[63 - l];",
    "tickets": "t[l] = l; y[g] = atomic_inc(n) + atomic_inc(n); x[g] = t[63 - l];",
    "ordered-tickets": "t[l] = l; int slot = atomic_fetch_add(a, 1); x[slot] = l ? t[l - 1] : 0;",
    "tickets-between-barriers": "x[g] = g; barrier(G); int slot = atomic_inc(n); barrier(G); y[slot] = w ? x[g - 64] : 0;",
    "reset-without-a-test": RESET + "x[g] = atomic_inc(&last); if (l == 63) last = 0;",
    "sum-of-floats-read-too-soon": RESET + "int old; do old = last; while (atomic_cmpxchg(&last, old, as_int(as_float(old) + 1)) != old); if (!l) x[w] = last;",
    "table-read-too-soon": "atomic_cmpxchg(n + g, 0, g + 1); x[g] = n[g ^ 1];",
    "sum-read-by-the-last-item": RESET + "atomic_add(&last, l); if (l == 63) x[w] = last;",
    "count-read-by-the-last-item": RESET + "t[atomic_inc(&last)] = l; if (l == 63) x[w] = last;",
    "fence-after-the-race": "x[g] = 1; barrier(L); y[g] = x[g ^ 1]; mem_fence(G);",
    "fence-before-the-write": "mem_fence(G); x[g] = 1; barrier(L); y[g] = x[g ^ 1];",
    "wrong-flag-at-run-time": "t[l] = l; barrier(n[0] ? L : G); x[g] = t[63 - l];",
    "one-byte-component": "global uchar4 *p = (global uchar4 *)x; p[g].w = p[(g + 1) % 256].w + 1;",
}  # fmt: skip


@pytest.mark.parametrize("name", CORRECT)
def test_correct_kernel(name):
    assert run(CORRECT[name]) == run(CORRECT[name], strict=True) == []


@pytest.mark.parametrize("name", TOLERATED)
def test_race_only_when_strict(name):
    assert run(TOLERATED[name]) == []
    assert set(kinds(run(TOLERATED[name], strict=True))) == {"data-race"}


@pytest.mark.parametrize("name", RACES)
def test_race(name):
    assert set(kinds(run(RACES[name]))) == {"data-race"}


def test_locks_hold_among_threads():
    assert run(f"if (l < 2) {CORRECT['lock']} " * 2, strict=True, size=1 << 15, group=8) == []


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("x[g] = 1;\nbarrier(L);\ny[g] = x[g ^ 1];", f"lacks CLK_GLOBAL_MEM_FENCE, at <source>:{FIRST_LINE + 1};"),
        ("t[l] = 1;\nwork_group_any(l);\ny[g] = t[l ^ 1];", f"work-group function at <source>:{FIRST_LINE + 1} orders no"),
        (RACES["only-release"], f"the atomic at <source>:{FIRST_LINE} needs an acquire"),
        (RACES["only-acquire"], f"the atomic at <source>:{FIRST_LINE} needs a release"),
        (RACES["narrow-counter"], "both atomics need memory_scope_device"),
    ],
)  # fmt: skip
def test_a_race_says_what_is_lacking(body, text):
    (race,) = run(body, strict=True)
    assert text in race.message


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("barrier(l == 5 ? G : L);", "(5, 0, 0) gives CLK_GLOBAL_MEM_FENCE and work-item (0, 0, 0) gives CLK_LOCAL"),
        ("barrier(l ? G : 0);", "(0, 0, 0) gives 0 and"),
        ("work_group_barrier(G, l & 1 ? memory_scope_device : memory_scope_work_group);", "different scopes"),
        ("x[g] = work_group_broadcast(l, l == 7);", "different local ids"),
        ("x[g] = work_group_broadcast(l, 64);", "the local id 64, in a group of 64"),
        ("x[g] = work_group_broadcast(l, 0, 1);", "the local id 1 in dimension 1, in a group of 1"),
    ],
)  # fmt: skip
def test_arguments_of_the_whole_group(body, text):
    (finding,) = run(body, size=64)
    assert (finding.kind, finding.locations) == ("group-arguments", (("<source>", FIRST_LINE),))
    assert text in finding.message


@pytest.mark.parametrize(
    ("skips", "item", "ending"), [("l == 5", 5, "did not reach"), ("l != 5", 5, "reached"), ("g == 69", 69, "did not reach")]
)  # fmt: skip
def test_a_barrier_fault_names_the_odd_one_out(skips, item, ending):
    with pytest.raises(aiocl.KernelFault, match=f"that one {ending} it") as caught:
        run(f"if (w < (g == 69) || {skips}) return; barrier(L);", size=70 if item > 63 else 64)
    assert caught.value.global_id == (item, 0, 0)


@pytest.mark.parametrize(
    "body",
    [
        "while (atomic_exchange(a, 1));\nx[0]++; atomic_store(a, 0);",
        "while (true) if (!atomic_exchange(a, 1))\n{ x[0]++; atomic_store(a, 0); break; }",
        "int mine = atomic_fetch_add(a + 1, 1); while (atomic_load(a) != mine);\nx[0]++; atomic_fetch_add(a, 1);",
    ],
)
def test_a_spin_lock_within_a_group(body):
    assert run(body, size=8, group=8) == []
    (finding,) = run(body, strict=True, size=8, group=8)
    assert finding.kind == "spin-lock"
    assert finding.locations == (("<source>", FIRST_LINE), ("<source>", FIRST_LINE + 1))


@pytest.mark.parametrize(
    ("parameters", "body", "expected"),
    [
        ("global int *restrict out, global const int *in", "out[g] = in[g];", "'out' is restrict"),
        ("global int *out, global const int *restrict in", "out[g] = 1; out[g] += in[g];", "'in' is restrict"),
        ("global int *out, constant int *in", "out[g] = in[g];", "'in' is constant"),
        ("global int *restrict out, global int *restrict in", "out[2 * g] = in[2 * g + 1];", None),
        ("global int *restrict out, global int *restrict in", "out[g + 64] = in[g] + out[g];", None),
        ("global int *out, global const int *in", "out[g] = in[g];", None),
    ],
)  # fmt: skip
def test_one_buffer_for_two_parameters(parameters, body, expected):
    source = (
        f"kernel void k(int n, local int *t, {parameters}) {{ int g = get_global_id(0); {body} }}"
    )

    def scenario(ctx):
        args = [1, aiocl.Local(4), *[zeros(ctx)] * 2]
        ctx.create_queue().enqueue_kernel(build(ctx, source)("k"), (64,), args=args)

    assert found(scenario) == []
    findings = found(scenario, aiocl.Checks(strict=True))
    assert set(kinds(findings)) == ({"aliasing"} if expected else set())
    assert all(expected in finding.message for finding in findings)
