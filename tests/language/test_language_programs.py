import numpy as np
import pytest

STANDARDS = ["-cl-std=CL2.0", "-cl-std=CL3.0"]


@pytest.mark.parametrize("options", STANDARDS)
async def test_the_generic_address_space(language, options):
    await language.check(
        """local long shared[150]; long own = 1; shared[i] = 2; out[i] = 3;
        long *places[] = {&own, shared + i, out + i, NULL}, *p = places[i % 4];
        if (p) scale(p);
        result = own + shared[i] + out[i] + 100 * (to_private(p) != NULL)
            + 200 * (to_local(p) != NULL) + 300 * (to_global(p) == out + i);""",
        lambda i: (115, 224, 333, 6)[i % 4],
        before="void scale(long *p) { *p *= 10; }",
        options=options,
    )


@pytest.mark.parametrize("options", STANDARDS)
async def test_program_scope_variables_keep_their_values_and_may_hold_pointers(language, options):
    source = """
        int zeroed; static global long table[3] = {10, 20, 30}; constant int fixed = 7;
        global long *global cursor = &table[1];
        struct link { global struct link *next; constant int *value; float3 v; };
        struct link last = {0, &fixed, (float3)(1, 2, 3)}, first = {&last};
        int *generic_pointer = &zeroed; bool seen;
        kernel void k(global long *out) {
            static global int calls = 1000;
            *out = calls++ + *cursor++ + *first.next->value + (int)first.next->v.z + zeroed + seen;
            *generic_pointer += 100; seen = true; }
        kernel void peek(global long *out) { *out = cursor - table; }"""
    program = await language.build(source, options)
    assert [await language.launch(program, (1,)) for _ in range(2)] == [[1030], [1142]]
    assert await language.launch(program, (1,), name="peek") == [3]
    assert await language.launch(await language.build(source, options), (1,)) == [1030]


async def test_a_kernel_calls_a_kernel(language):
    program = await language.build(
        """struct pair { int a, b; };
        kernel void inner(global long *out, struct pair p) { out[get_global_id(0)] += ++p.a * p.b; }
        kernel void k(global long *out) { struct pair p = {get_global_id(0), 2};
            inner(out, p); inner(out, p); }"""
    )
    assert await language.launch(program, (5,)) == [4, 8, 12, 16, 20]


@pytest.mark.parametrize("keyword", ["kernel", ""])
async def test_a_kernel_calls_another_units_kernel(language, keyword):
    program = await language.link(
        f"{keyword} void fill(global long *, int); kernel void k(global long *o) {{ fill(o, 4); }}",
        "kernel void fill(global long *out, int n) { out[get_global_id(0)] = n; }",
    )
    assert await language.launch(program, (2,)) == [4, 4]
    assert await language.launch(program, (2,), args=[5], name="fill") == [5, 5]


async def test_inline_static_weak_and_extern_across_units(language):
    shared = "inline int twice(int x) { return 2 * x; }\n"
    program = await language.link(
        shared
        + """static int own(void) { return 1; } int other(int); extern constant int table[];
        __attribute__((weak)) int hook(void) { return 0; }
        kernel void k(global long *out) { int i = get_global_id(0);
            out[i] = twice(i) + own() + other(i) + table[i] + hook(); }""",
        shared
        + """static int own(void) { return 10; } constant int table[] = {100, 200};
        int other(int x) { return twice(abs(x)) + own(); } int hook(void) { return 1000; }""",
        "int twice(int); kernel void third(global long *out) { *out = twice(21); }",
    )
    assert await language.launch(program, (2,)) == [1111, 1215]
    assert await language.launch(program, (1,), name="third") == [42]


async def test_a_program_may_reuse_the_names_of_c_and_of_built_ins(language):
    await language.check(
        "result = memcpy(i) + sqrtf(i) + clamp(i, 1) + (int)floor(i + 0.5f);",
        lambda i: 10 * i,
        before="""int memcpy(int x) { return 2 * x; } float sqrtf(float x) { return 3 * x; }
        __attribute__((overloadable)) int clamp(int x, int y) { return 4 * x * y; }""",
    )


async def test_include_with_a_search_path(language, tmp_path):
    folder = tmp_path / "my headers"
    (folder / "deep").mkdir(parents=True)
    (folder / "deep/outer.h").write_text('#pragma once\n#include "inner.h"\n')
    (folder / "deep/inner.h").write_text("inline int scaled(int x) { return x * SCALE; }\n")
    await language.check(
        "result = scaled(i);",
        lambda i: 3 * i,
        before='#include <deep/outer.h>\n#include "deep/outer.h"',
        options=f'-I "{folder}" -D SCALE=3',
    )


async def test_an_exported_function_and_its_static_namesake_stay_apart(language):
    program = await language.link(
        """static int f(void) { return 1; } int g(void), h(void);
        kernel void k(global long *out) { *out = f() + g() + h(); }""",
        "int f(void) { return 10; } int h(void) { return 100 * f(); }",
        "int f(void), h(void); int g(void) { return f() + 10 * h(); }",
    )
    assert await language.launch(program, (1,)) == [11011]


async def test_a_variable_with_long_gaps_starts_with_all_its_values(language):
    await language.check(
        "result = big.first + big.gap[i] + big.last[i % 2] + *big.again;",
        lambda i: 2 + (20, 300)[i % 2],
        before="""constant struct { int first, gap[999], last[2], more[99]; constant int *again; }
            big = {1, .last = {20, 300}, .again = &big.first};""",
    )


async def test_each_work_item_has_its_own_copy_of_a_large_struct_argument(language):
    program = await language.build("""typedef struct { short a[1500]; } S;
        kernel void k(global long *out, S s, int n) {
            int i = get_global_id(0); s.a[i] = 0; out[i] = s.a[i ^ 1] + s.a[i] + s.a[n]; }""")
    values = np.arange(1500, dtype=np.int16).tobytes()
    assert await language.launch(program, (4,), args=[values, 1499]) == [1500, 1499, 1502, 1501]


async def test_a_variable_that_is_only_used_in_a_loop_keeps_its_value_between_turns(language):
    await language.check(
        """long large[4];
        for (int n = 0; n < 3; n++) {
            if (i % 2) { if (n) result += large[1]; else large[1] = i; }
        }""",
        lambda i: 2 * i * (i % 2),
    )


async def test_a_long_chain_of_pointers_to_private_variables(language):
    nodes = "".join(f"struct S s{n + 1} = {{&s{n}, i + {n}}};" for n in range(20))
    await language.check(
        f"struct S s0 = {{0, 7}}; {nodes} result = (&s20){'->up' * 20}->v + s20.up->v;",
        lambda i: 7 + i + 18,
        before="struct S { struct S *up; int v; };",
    )
