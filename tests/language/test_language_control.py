import pytest

import aiocl


async def test_switch(language):
    await language.check(
        """switch ((char)(i * 2)) { case -128: result = 1; case 4: result += 2; break;
            default: result = 9; break; case 10 ... 20: result = 3; }
        switch (i % 8) { case 0: result += 70; break; case 1: result += 30; break;
            case 2: result += 90; break; case 3: result += 10; break; case 5: result += 50; }
        switch (i % 2ULL) { case 1: result = -result; }""",
        lambda i: (
            (
                {64: 3, 2: 2}.get(i % 128, 3 if 5 <= i % 128 <= 10 else 9)
                + (70, 30, 90, 10, 0, 50, 0, 0)[i % 8]
            )
            * (-1) ** i
        ),
    )


async def test_a_switch_into_a_loop(language):
    await language.check(
        """int turns = (i + 4) / 4;
        switch ((i + 1) % 4) { case 0: do { result++; case 3: result++; case 2: result++;
            case 1: result++; } while (--turns > 0); }""",
        lambda i: i + 1,
    )


async def test_goto_into_and_out_of_loops(language):
    def expected(i):
        steps, n = 0, i + 1
        while n != 1 and steps < 60:
            steps, n = steps + 1, 3 * n + 1 if n % 2 else n // 2
        return steps

    await language.check(
        """int n = i + 1; if (n == 1) goto done; if (n & 1) goto odd;
        for (;;) { do { n /= 2; if (++result == 60 || n == 1) goto done; } while (n % 2 == 0);
            odd: n = 3 * n + 1; if (++result == 60) break; }
        done:;""",
        expected,
    )


async def test_early_returns(language):
    await language.check(
        "if (i % 7 == 0) return; result = smallest_factor(i); if (result == 2) return;",
        lambda i: (
            0 if i % 7 == 0 or i % 2 == 0 else next((d for d in range(2, i) if i % d == 0), -1)
        ),
        before="int smallest_factor(int n) { for (int d = 2; d < n; d++) if (n % d == 0) return d;"
        " return n == 2 ? 2 : -1; }",
    )


async def test_inactive_work_items_neither_fault_nor_trap(language):
    await language.check(
        """global long *p = i % 2 ? out + i : 0; int zero = i / 1000;
        if (p && *p == 0 && (i < 1000 || out[1 << 30])) result = 100 / (i % 2);
        volatile int ignored = i / zero + INT_MIN / (zero - 1) + i % zero;""",
        lambda i: 100 * (i % 2),
    )


async def test_barriers_in_loops_and_helpers_with_restrict(language):
    await language.check(
        "local long sums[50]; result = scan(sums, i);",
        lambda i: sum(range(i // 50 * 50, i + 1)),
        before="""long scan(local long *restrict sums, long value) {
            int me = get_local_id(0); sums[me] = value;
            #pragma unroll
            for (int step = 1; step < 50; step *= 2) {
                barrier(CLK_LOCAL_MEM_FENCE); long other = me >= step ? sums[me - step] : 0;
                barrier(CLK_LOCAL_MEM_FENCE); sums[me] += other; }
            return sums[me]; }""",
        local=(50,),
    )


async def test_a_local_scalar_is_one_for_each_group(language):
    await language.check(
        """local int first, flag; if (get_local_id(0) == 0) first = i, flag = 0;
        barrier(CLK_LOCAL_MEM_FENCE); if (i % 20 == 7) flag = 1; barrier(CLK_LOCAL_MEM_FENCE);
        result = first * 2 + flag;""",
        lambda i: i // 10 * 20 + (i % 20 < 10),
        local=(10,),
    )


async def test_non_uniform_work_groups(language):
    program = await language.build(
        """kernel void k(global long *out) { local int count;
            if (get_local_linear_id() == 0) count = 0;
            barrier(CLK_LOCAL_MEM_FENCE); atomic_inc(&count); barrier(CLK_LOCAL_MEM_FENCE);
            out[get_global_linear_id()] = count * 1000 + get_local_size(0) * 100
                + get_enqueued_local_size(0) * 10 + get_num_groups(1); }""",
        "-cl-std=CL2.0",
    )
    assert await language.launch(program, (11, 7), (4, 3)) == [
        [width * height * 1000 + width * 100 + 43 for width in [4] * 8 + [3] * 3]
        for height in [3] * 6 + [1]
    ]


@pytest.mark.parametrize(
    "statement",
    [
        "if (i % 10 < 4) barrier(CLK_LOCAL_MEM_FENCE);",
        "if (i == 77) return; barrier(CLK_LOCAL_MEM_FENCE);",
        "for (int n = 0; n <= i % 3; n++) barrier(CLK_LOCAL_MEM_FENCE);",
        "if (i & 1) barrier(CLK_LOCAL_MEM_FENCE); else barrier(CLK_LOCAL_MEM_FENCE);",
    ],
    ids=["if", "return", "loop", "two-barriers"],
)
async def test_a_barrier_that_only_some_reach_is_a_fault(language, statement):
    with pytest.raises(aiocl.KernelFault, match="barrier") as fault:
        await language.run(f"\n\n{statement}", local=(10,))
    assert fault.value.line == 3


@pytest.mark.parametrize(
    "statement",
    [
        "for (int n = 0; n <= 4; n++) a[n] = n;",
        "a[i == 99 ? -1 : 0] = 1;",
        "put(a, i == 99 ? 4 : 0);",
        "for (int n = 0; n < 8; n++) put(a, n);",
        "int *p = a; result = p[5];",
        "result = *(a + (i == 99) * 1000000);",
        "*(global int *)0 = 1;",
        "__builtin_unreachable();",
    ],
    ids=["loop", "negative", "pointer", "known-write", "known-read", "far", "null", "unreachable"],
)
async def test_a_private_overrun_or_undefined_step_is_a_fault(language, statement):
    with pytest.raises(aiocl.KernelFault) as fault:
        await language.run(
            f"int a[4] = {{i}}, b[4] = {{i}};\n{statement}\nresult += a[i & 3] + b[i & 3];",
            before="#line 2\nvoid put(int *p, int at) { p[at] = 1; }",
        )
    assert fault.value.line == 2
    await language.check("result = i;", lambda i: i)


@pytest.mark.parametrize(
    "statement",
    [
        "int a[4] = {0}, *p = &a[0]; for (int n = 0; n < 4 + past; n++) *p++ = i; result = a[3];",
        "int x = i; result = at(&x, past);",
        "Tail s = {0, {0, 0, 0, i}}; result = s.a[3 + past];",
        "Tail s[2] = {0, {i}}; result = at(s[past].a, 4 * past);",
        "Tail s = {0, {0, 0, 0, i}}; result = of_copy(s, 3 + past);",
        "float4 v = i; result = ((float *)&v)[3 + past];",
        "int x = i; result = past ? *(long *)&x : *(short *)&x;",
        "int x = i; result = past ? ((Tail *)&x)->a[0] : ((Tail *)&x)->n;",
        "int2 v = i; result = vload2(past, &((int *)&v)[0]).x;",
        "Tail s = {0, 0, 0, 0, i}; struct u { int n[5 + past]; } u = *(struct u *)&s;"
        " result = u.n[4 + past];",
        "int a[4] = {0, 0, 0, i}; result = *&a[3 + past];",
    ],
    ids=[
        *("address", "scalar", "last", "member", "copy", "vector", "wider", "cast", "built-in"),
        *("larger", "end"),
    ],
)
@pytest.mark.parametrize("options", ["", "-cl-std=CL2.0"])
async def test_an_overrun_that_the_optimiser_could_delete_is_a_fault(language, statement, options):
    before = """typedef struct { int n; int a[4]; } Tail;
        int at(int *p, int n) { return p[n]; }
        int of_copy(Tail s, int n) { return s.a[n]; }"""
    await language.check(statement, lambda i: i, before=before, options=f"{options} -Dpast=0")
    with pytest.raises(aiocl.KernelFault):
        await language.run(statement, before=before, options=f"{options} -Dpast=1")
