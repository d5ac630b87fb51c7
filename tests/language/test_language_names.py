"""Names and strings that could be mistaken for IR, and what aiocl takes from Clang's own names."""

import json

import numpy as np
import pytest
from awkward_names import ALL_NAMES

import aiocl

CL2 = "-cl-std=CL2.0"
# Every use of one name that C allows side by side: a struct, a member, a label and a variable.
BODY = """{{ struct {0} {{ int {0}[2]; }} s = {{{{1, 2}}}}; int l = get_local_id(0);
    local long {0}[4]; {0}[l] = get_global_id(0) + extra;
    if (l > 9) goto {0};
    barrier(CLK_LOCAL_MEM_FENCE);
    {0}: out[get_global_id(0)] = {0}[3 - l] * s.{0}[l & 1] / (&{0}[1] - {0}); }}"""
EXPECTED = [((i ^ 3) + 5) * (1 + i % 2) for i in range(64)]


async def test_kernels_local_arrays_structs_and_labels(language):
    program = await language.build(
        "\n".join(
            f"kernel void {name}(global long *out, int extra) {BODY.format(name)}"
            for name in ALL_NAMES
        )
    )
    for name in ALL_NAMES:
        assert await language.launch(program, (64,), (4,), args=[5], name=name) == EXPECTED, name


@pytest.mark.parametrize(
    ("declaration", "definition", "use"),
    [
        ("int NAME(int);", "int NAME(int NAME) { return NAME + 1; }", "NAME(i)"),
        (
            "__attribute__((overloadable)) int NAME(int);",
            "__attribute__((overloadable)) int NAME(int i) { int NAME[2] = {i, 1}, *p = NAME;"
            " return *p + p[1]; }",
            "NAME(i)",
        ),
        ("extern constant int NAME[];", "constant int NAME[] = {0, 1};", "i + NAME[1]"),
    ],
    ids=["function", "overloadable", "variable"],
)
async def test_functions_and_variables_of_another_unit(language, declaration, definition, use):
    def for_each(text):
        return "\n".join(text.replace("NAME", name) for name in ALL_NAMES)

    program = await language.link(
        f"""{for_each(declaration)} kernel void k(global long *out) {{
            int i = get_global_id(0); {for_each(f"out[i] += {use};")} }}""",
        for_each(definition),
    )
    assert await language.launch(program, (3,)) == [len(ALL_NAMES) * (i + 1) for i in range(3)]


async def test_parameters_keep_their_names_and_fields(language):
    members = "".join(f"char {name};" for name in ALL_NAMES)
    parameters = "".join(f", char {name}" for name in ALL_NAMES)
    program = await language.build(
        f"""struct größe {{ {members} }};
        kernel void k(global long *out, struct größe s{parameters}) {{
            *out = {" + ".join(f"s.{name} * {name}" for name in ALL_NAMES)}; }}"""
    )
    _, struct, *others = program.create_kernel("k").parameters
    assert [parameter.name for parameter in others] == list(ALL_NAMES)
    values = [n % 100 for n in range(len(ALL_NAMES))]
    record = np.array(tuple(values), [(name, "i1") for name in ALL_NAMES])[()]
    found = await language.launch(program, (1,), args=[record, *values])
    assert (struct.name, found) == ("s", [sum(n * n for n in values)])


@pytest.mark.parametrize("variable", ["used", "global_ctors", "t"])
async def test_a_function_called_llvm_has_no_variables_of_llvms_own(language, variable):
    program = await language.build(
        f"kernel void llvm(global long *out, int extra) {BODY.format(variable)}"
    )
    assert await language.launch(program, (64,), (4,), args=[5], name="llvm") == EXPECTED


@pytest.mark.parametrize(
    "symbol", ["5", "a b, !dbg !1", 'q\\"(@x) = type {', "ü\\n}", "i128 5", "x.addr"]
)
async def test_an_assembler_label_may_be_any_text(language, symbol):
    await language.check(
        "result = halve(i) + table[i & 1];",
        lambda i: i // 2 + 3 + i % 2,
        before=f"""int halve(int) __asm__("{symbol}"); int halve(int x) {{ return x / 2; }}
        constant int table[] __asm__("{symbol}0") = {{3, 4}};""",
    )


LOOKS_LIKE_IR = [
    "@k = addrspace(3) global i128 5, align 4, !dbg !7",
    '\n}\ndefine spir_kernel void @k() {\n  unreachable\n"',
    "  %1 = mul nuw i128 %a, %b ; call void @__aiocl_keep(ptr %x) @undefined",
    'target("spirv.Image", void) alias c"\\00 \\\\ ü',
    '!0 = !DILocation(line: 9, scope: !1), filename: "x")',
]


def literal(text):
    return json.dumps(text, ensure_ascii=False)  # for these texts, JSON's escapes are C's


@pytest.mark.parametrize("text", LOOKS_LIKE_IR)
async def test_a_string_is_only_data(language, text):
    data = text.encode()
    await language.check(
        f"""char own[] = {literal(text)}; constant char *bare = {literal(text)};
        int n = i % {len(data)};
        result = (uchar)own[n] + (uchar)bare[n] + (uchar)named[n] + (uchar)pair.text[n]
            + pair.n;""",
        lambda i: 4 * data[i % len(data)] + 1,
        before=f"""constant char named[] __attribute__((section({literal(text)})))
            = {literal(text)};
        constant struct {{ long long n; char text[99]; }} pair = {{1, {literal(text)}}};""",
    )


@pytest.mark.parametrize("name", LOOKS_LIKE_IR)
async def test_a_fault_names_a_file_whatever_it_is_called(language, name):
    program = await language.build(
        f"#line 7 {literal(name)}\nkernel void k(global long *out) {{ out[1000] = 1; }}"
    )
    with pytest.raises(aiocl.KernelFault) as caught:
        await language.launch(program)
    assert (caught.value.file, caught.value.line) == (name, 7)


@pytest.mark.parametrize("name", ["tile", "größe", "t$1"])
@pytest.mark.parametrize(
    "declaration",
    [
        "int NAME[4] = {i};",
        "local int NAME[4]; NAME[i & 3] = i;",
        "constant int NAME[4] = {1, 2, 3, 4};",
    ],
)
async def test_a_fault_names_the_variable_that_was_overrun(language, declaration, name):
    """The name comes from what Clang calls the variable's memory."""
    body = f"{declaration} result = *(NAME + out[i] + 4);".replace("NAME", name)
    with pytest.raises(aiocl.KernelFault) as caught:
        await language.run(body)
    assert f"past the end of '{name}'" in str(caught.value)


async def test_an_error_names_an_overloadable_function_as_the_source_does(language):
    with pytest.raises(aiocl.BuildError, match="undefined symbol 'größe', used in 'kö'"):
        await language.build(
            "__attribute__((overloadable)) void größe(int); kernel void kö() { größe(1); }"
        )


async def test_a_function_whose_name_ends_in_trap_is_no_trap(language):
    with pytest.raises(aiocl.KernelFault):
        await language.run(
            "if (i == 3) { bootstrap(); __builtin_unreachable(); }", before="void bootstrap() {}"
        )
