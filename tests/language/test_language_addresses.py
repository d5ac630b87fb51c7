"""Arithmetic on addresses that are known when a program is built, which LLVM keeps as constants."""

import pytest

CL2 = "-cl-std=CL2.0"
TYPES = "typedef struct { char tag; int parts[4]; } Record;\n"
# The variables are A (16 ints), G (3 by 5 shorts) and R (2 records), and `i` is the work-item.
EXPRESSIONS = {
    "&A[7] - A": lambda i: 7,
    "A - &A[7]": lambda i: -7,
    "&A[16] - &A[i & 7]": lambda i: 16 - (i & 7),
    "&G[2][1] - &G[2][0] + (&G[2] - G)": lambda i: 3,
    "(size_t)&R[1].parts[2] - (size_t)R": lambda i: 32,
    "(size_t)&A[1] % 4 + ((size_t)&A[1] & 3)": lambda i: 0,
    "((size_t)&A[6] - (size_t)A) / (i % 3 + 1)": lambda i: 24 // (i % 3 + 1),
    "100 / (&A[i & 1] - A + 1) + 100 % (&A[7] - A)": lambda i: 100 // (i % 2 + 1) + 2,
    "(uint)(size_t)&A[3] - (uint)(size_t)A": lambda i: 12,
    "(uchar)((uchar)(size_t)&A[5] - (uchar)(size_t)A)": lambda i: 20,
    "((size_t)A ^ 0x55) ^ (size_t)A": lambda i: 0x55,
    "~(size_t)A + (size_t)&A[1]": lambda i: 3,
    "(size_t)A + (size_t)G - (size_t)&G[0][1] - (size_t)A": lambda i: -2,
    "(&A[3] < &A[4]) + 2 * (&A[3] == A) + 4 * (A != 0)": lambda i: 5,
    "(float)(&A[9] - A) * 2": lambda i: 18,
    "(i & 1 ? &A[9] : &A[2]) - A": lambda i: 9 if i & 1 else 2,
    "((long2)((long)&A[2], (long)A) - (long)A).x": lambda i: 8,
    "as_uint2((size_t)&A[2]).x - as_uint2((size_t)A).x": lambda i: 8,
    "(long long)&A[4] + 1 - (long long)A": lambda i: 17,
    "((size_t)&A[4] - (size_t)A) * 3ULL": lambda i: 48,
    "*(SPACE int *)((size_t)A + 8)": lambda i: 30,
    "*(SPACE int *)((long long)A + 8)": lambda i: 30,
    "*(SPACE int *)(((size_t)&A[2] ^ (size_t)G) ^ (size_t)G)": lambda i: 30,
    "({ SPACE int *p[] = {A, &A[2], A + 1}; *p[i % 3]; })": lambda i: (10, 30, 20)[i % 3],
    "({ size_t n[] = {(size_t)A, (size_t)&A[2]}; n[i & 1] - (size_t)A; })": lambda i: i % 2 * 8,
}
VARIABLES = "SPACE int A[16] = {10, 20, 30}; SPACE short G[3][5] = {0}; SPACE Record R[2] = {0};"
FILL_LOCAL = """local int A[16]; local short G[3][5]; local Record R[2];
    if (get_local_id(0) < 3) A[get_local_id(0)] = 10 * get_local_id(0) + 10;
    barrier(CLK_LOCAL_MEM_FENCE);"""


@pytest.mark.parametrize("space", ["local", "constant", "global", "private"])
async def test_arithmetic_on_the_address_of_a_variable(language, space):
    outside = VARIABLES if space in ("constant", "global") else ""
    inside = {"local": FILL_LOCAL, "private": VARIABLES}.get(space, "")
    cases = "\n".join(f"case {n}: result = {text}; break;" for n, text in enumerate(EXPRESSIONS))
    program = await language.build(
        f"""{TYPES}{outside}
        kernel void k(global long *out, int which) {{
            {inside} int i = get_global_id(0); long result = -1;
            switch (which) {{ {cases} }}
            out[i] = result; }}""",
        f"{CL2} -w -D SPACE={space}",
    )
    for which, (text, expected) in enumerate(EXPRESSIONS.items()):
        found = await language.launch(program, (24,), (8,), args=[which])
        assert found == [expected(i) for i in range(24)], text


async def test_addresses_in_the_initialisers_of_program_scope_variables(language):
    await language.check(
        """result = *last + **indirect + *(constant int *)as_number + *generic_part
            + (holder.ends[i & 1] - table) + (long)nowhere + *inside_text;""",
        lambda i: 4 + 4 + 2 + 7 + 4 * (i & 1) + 64 + ord("c"),
        before=f"""{TYPES} constant int table[4] = {{1, 2, 3, 4}};
        constant int *constant last = &table[3]; constant int *constant *constant indirect = &last;
        constant size_t as_number = (size_t)&table[1];
        global Record record = {{1, {{5, 6, 7}}}}; int *global generic_part = &record.parts[2];
        constant struct {{ char tag; constant int *ends[2]; }} holder = {{1, {{table, table + 4}}}};
        global int *constant nowhere = (global int *)64;
        constant char *constant inside_text = "abcd" + 2;""",
        options=CL2,
    )


@pytest.mark.parametrize(
    "table",
    [
        "local int *both[] = {a, b + 1};",
        "int *both[] = {a, b + 1};",
        "struct { int n; local int *p[2]; } s = {2, {a, b + 1}}; local int **both = s.p;",
    ],
)
async def test_a_table_of_local_addresses_leads_to_each_groups_own_memory(language, table):
    program = await language.build(
        f"""kernel void inner(global long *out) {{
            local int a[8], b[9]; {table}
            int i = get_global_id(0), l = get_local_id(0);
            a[l] = i; b[l + 1] = -i; barrier(CLK_LOCAL_MEM_FENCE);
            out[i] = both[l & 1][7 - l]; }}
        kernel void k(global long *out, global long *unused) {{ inner(out); }}""",
        CL2,
    )
    expected = [(i ^ 7) * (-1 if i & 1 else 1) for i in range(256)]
    assert await language.launch(program, (256,), (8,), name="inner") == expected
    assert await language.launch(program, (256,), (8,), args=[None]) == expected
