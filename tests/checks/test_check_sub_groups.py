# ruff: noqa: E501
"""What the checks say about kernels that use sub-groups. Those have 16 work-items here."""

import pytest
from check_support import build, found, kinds, zeros

import aiocl

HEAD = """kernel void k(global int *x, global int *y, global int *fresh) {
    local int t[64]; local atomic_int flags[64];
    int g = get_global_id(0), l = get_local_id(0), s = get_sub_group_local_id(), n = get_sub_group_size(), id = get_sub_group_id();
"""
LOCAL, GLOBAL = (
    "sub_group_barrier(CLK_LOCAL_MEM_FENCE);",
    "sub_group_barrier(CLK_GLOBAL_MEM_FENCE);",
)
ALL = "barrier(CLK_LOCAL_MEM_FENCE);"
CLEAR = f"atomic_init(flags + l, 0); {ALL}"


def run(body, check=True, size=128, group=64, **options):
    def scenario(ctx):
        kernel = build(ctx, HEAD + body + "\n}", "-cl-std=CL3.0")("k")
        args = [zeros(ctx), zeros(ctx), ctx.create_buffer(256, "i4")]
        queue = ctx.create_queue()
        queue.enqueue_kernel(kernel, size, group, args=args)
        aiocl.block_on(queue.read(args[0]))

    return found(scenario, check, **options)


def hand_over(scope, before=LOCAL, after=LOCAL):
    """Sub-group 0 writes, one of its work-items sets a flag, and sub-group 1 waits and reads."""
    return f"""{CLEAR}
    if (id == 0) {{ t[s] = g; {before} if (s == 0) atomic_store_explicit(flags, 1, memory_order_release, {scope}); }}
    if (id == 1) {{ if (s == 0) while (!atomic_load_explicit(flags, memory_order_acquire, {scope})); {after} x[g] = t[15 - s]; }}"""


VALID = {
    "local exchange": f"t[l] = g; {LOCAL} x[g] = t[l ^ 15]; {LOCAL} t[l] = 0;",
    "global exchange": f"y[g] = g; {GLOBAL} x[g] = y[g ^ 1];",
    "tree": f"t[l] = 1; for (int d = n / 2; d; d /= 2) {{ {LOCAL} if (s < d) t[l] += t[l + d]; }} x[g] = t[l];",
    "one sub-group alone": f"if (id == 2) {{ t[s] = g; {LOCAL} x[g] = sub_group_reduce_add(t[15 - s]); }}",
    "two stages": f"""int sum = sub_group_reduce_add(g); if (s == 0) t[id] = sum; {ALL}
        if (id == 0) x[g] = sub_group_reduce_add(s < get_num_sub_groups() ? t[s] : 0);""",
    "scan that drops what is out of range": "int v = g; for (int d = 1; d < n; d *= 2) { int o = sub_group_shuffle_up(v, d); if (s >= d) v += o; } x[g] = v;",
    "sum that only the first keeps": "int v = g; for (int d = n / 2; d; d /= 2) v += sub_group_shuffle_down(v, d); if (s == 0) x[g] = v;",
    "broadcast of what only one has set": "int v; if (s == 3) v = g; x[g] = sub_group_broadcast(v, 3);",
    "scan before unwritten values": "int v = sub_group_scan_inclusive_add(s < 4 ? 1 : fresh[g]); if (s < 4) x[g] = v;",
    "vote that a written value settles": "if (sub_group_any(s == 0 || fresh[g])) x[g] = 1;",
    "written bit of a ballot": "x[g] = sub_group_ballot(s == 0 || fresh[g]).x & 1;",
    "ids that differ between sub-groups": "x[g] = sub_group_broadcast(g, id) + sub_group_rotate(g, id);",
    "flags that differ between sub-groups": "sub_group_barrier(id ? CLK_LOCAL_MEM_FENCE : 0);",
    "one atomic for a sub-group": """int count = sub_group_reduce_add(1), at;
        if (sub_group_elect()) at = atomic_add(y, count); x[sub_group_broadcast_first(at) + s] = g;""",
    "atomics in a sub-group": f"{CLEAR} atomic_fetch_add_explicit(flags + id, 1, memory_order_relaxed, memory_scope_sub_group);",
    "narrow barrier of the work-group": "t[l] = y[g] = g; work_group_barrier(3, memory_scope_sub_group); x[g] = t[l ^ 16] + y[g ^ 1];",
    "hand-over": hand_over("memory_scope_work_group"),
    "clusters": "x[g] = sub_group_clustered_reduce_add(g, 16) + sub_group_clustered_rotate(g, 1, 2);",
}  # fmt: skip


@pytest.mark.parametrize("name", VALID)
def test_valid_code_has_no_finding(name):
    assert run(VALID[name], aiocl.Checks(strict=True)) == []
    one_at_a_time = aiocl.Semantics(sub_group_size=16)
    assert run(VALID[name], aiocl.Checks(strict=True), semantics=one_at_a_time) == []


def test_a_smaller_last_sub_group_has_no_finding():
    body = f"t[l] = g; {LOCAL} x[g] = t[l - s + n - 1] + sub_group_broadcast(g, n - 1);"
    assert run(body, size=93, group=40) == []


RACE, VALUE, ARGUMENTS = "data-race", "unspecified-value", "group-arguments"
WRONG = {
    "barrier that not all reach": (f"if (l < 20) {LOCAL}", "barrier-divergence", "only 4 of a sub-group's 16"),
    "reduction after a return": ("if (l == 37) return; x[g] = sub_group_reduce_add(1);", "barrier-divergence", "only 15 of"),
    "a call in each branch": ("if (s < 8) x[g] = sub_group_any(1); else x[g] = sub_group_any(1);", "barrier-divergence", "only 8 of"),
    "lockstep without a barrier": ("t[l] = g; x[g] = t[l ^ 1];", RACE, "no barrier(CLK_LOCAL_MEM_FENCE)"),
    "reduction as a barrier": ("t[l] = g; int v = sub_group_reduce_add(1); x[g] = v + t[l ^ 1];", RACE, "no barrier"),
    "other sub-group": (f"t[l] = g; {LOCAL} x[g] = t[l ^ 16];", RACE, "different sub-groups, and the barrier at"),
    "other sub-group, in global memory": (f"y[g] = g; {GLOBAL} x[g] = y[g ^ 16];", RACE, "use barrier(CLK_GLOBAL_MEM_FENCE)"),
    "one reader in another sub-group": (f"t[l] = 0; {ALL} if (l == 3 || l > 47) x[g] = t[0]; {LOCAL} if (l == 63) t[0] = 1;", RACE, "different sub-groups"),
    "barrier of too narrow a scope": ("y[g] = g; work_group_barrier(2, memory_scope_sub_group); x[g] = y[g ^ 16];", RACE, "orders each sub-group alone"),
    "barrier with a work-item's scope": ("y[g] = g; sub_group_barrier(2, memory_scope_work_item); x[g] = y[g ^ 1];", RACE, "race on"),
    "wrong flag": (f"t[l] = g; {GLOBAL} x[g] = t[l ^ 1];", RACE, "lacks CLK_LOCAL_MEM_FENCE"),
    "atomics of too narrow a scope": (f"{CLEAR} atomic_fetch_add_explicit(flags, 1, memory_order_relaxed, memory_scope_sub_group);", RACE, "need memory_scope_work_group"),
    "hand-over of too narrow a scope": (hand_over("memory_scope_sub_group"), RACE, "different sub-groups"),
    "hand-over that leaves out the writers": (hand_over("memory_scope_work_group", before=""), RACE, "race on"),
    "hand-over that leaves out the readers": (hand_over("memory_scope_work_group", after=""), RACE, "race on"),
    "shuffle that assumes 32": ("x[g] = sub_group_shuffle_xor(g, 16);", VALUE, "outside its sub-group"),
    "shuffle off the end": ("x[g] = sub_group_shuffle_down(g, 1);", VALUE, "outside its sub-group"),
    "broadcast that assumes 32": ("x[g] = sub_group_broadcast(g, 31);", VALUE, "outside its sub-group"),
    "shuffle from an inactive one": ("if (s & 1) x[g] = sub_group_shuffle_xor(g, 1);", VALUE, "did not make the call"),
    "broadcast from an inactive one": ("if (s) x[g] = sub_group_non_uniform_broadcast((float2)g, 0).y;", VALUE, "did not make the call"),
    "empty ballot": ("x[g] = sub_group_ballot_find_lsb(sub_group_ballot(g < 0));", VALUE, "ballot that has none"),
    "unwritten value through a shuffle": ("int v; if (s) v = 1; v = sub_group_rotate(v, 1); if (s == 15) x[g] = v;", "uninitialized-read", "'v'"),
    "unwritten value in a sum": ("if (sub_group_reduce_add(s == 9 ? fresh[g] : 1) && !s) x[g] = 1;", "uninitialized-read", "nothing has written"),
    "unwritten index": ("x[g] = sub_group_shuffle(g, fresh[g] & 3);", "uninitialized-read", "nothing has written"),
    "ids that differ": ("x[g] = sub_group_broadcast(g, s / 8);", ARGUMENTS, "different ids within one sub-group"),
    "distances that differ": ("x[g] = sub_group_rotate(g, l == 20 ? -1 : 1);", ARGUMENTS, "(20, 0, 0) gives -1"),
    "ballots that differ": ("x[g] = sub_group_inverse_ballot(get_sub_group_lt_mask());", ARGUMENTS, "different ballots"),
    "flags that differ": ("sub_group_barrier(s ? CLK_LOCAL_MEM_FENCE : 0);", ARGUMENTS, "different flags"),
    "cluster that is too large": ("x[g] = sub_group_clustered_reduce_add(g, 32);", ARGUMENTS, "size 32, in sub-groups of 16"),
    "cluster of three": ("x[g] = sub_group_clustered_reduce_add(g, 3);", ARGUMENTS, "not a power of two"),
    "cluster that is no constant": ("x[g] = sub_group_clustered_reduce_add(g, 2 + y[0]);", ARGUMENTS, "not a constant"),
}  # fmt: skip


@pytest.mark.parametrize("name", WRONG)
def test_a_mistake_is_explained(name):
    body, kind, words = WRONG[name]
    findings = run(body, aiocl.Checks(keep_going=True))
    assert set(kinds(findings)) == {kind}
    assert words in "\n".join(map(str, findings))


def test_the_size_decides_what_a_barrier_orders():
    assert run(WRONG["other sub-group"][0], semantics="nvidia") == []


def test_a_strict_check_refuses_a_broadcast_from_nobody_whose_result_is_unused():
    body = "sub_group_broadcast(g, 16);"
    assert run(body) == []
    (finding,) = run(body, aiocl.Checks(strict=True))
    assert "gives sub_group_broadcast the id 16, in a sub-group of 16" in str(finding)


def test_a_required_size_draws_a_warning():
    source = "__attribute__((intel_reqd_sub_group_size(32))) kernel void k() {}"
    with aiocl.open_context(check=True) as ctx:
        program = aiocl.block_on(ctx.build_program(source))
        assert "warning: intel_reqd_sub_group_size is ignored" in program.log
