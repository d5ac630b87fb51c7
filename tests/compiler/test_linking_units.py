import re

import pytest
from compiling import KERNEL, built, compiled, failure, linked

from aiocl._compiler import disassemble, linker
from aiocl._compiler.pipeline import linked_ir
from aiocl._model import Scrutiny
from aiocl._model.enums import BinaryType

CALLER = "int twice(int);\nkernel void k(global int *out) {\n  *out = twice(*out);\n}"
TWICE = "int twice(int x) { return 2 * x; }"


def test_an_undefined_symbol_is_named_with_the_line_that_uses_it():
    assert failure(linked, [CALLER]) == "a.cl:3: error: undefined symbol 'twice', used in 'k'\n"
    variable = "extern constant int n; kernel void k(global int *out) { *out = n; }"
    assert "undefined symbol 'n'" in failure(built, variable)
    assert "undefined symbol 'twice'" in failure(linked, [CALLER, f"static {TWICE}"])


@pytest.mark.parametrize("options", ["", "-create-library"])
@pytest.mark.parametrize(
    ("source", "name"), [(TWICE, "twice"), (KERNEL, "k"), ("constant int n = 1;", "n")]
)
def test_a_duplicate_symbol_is_named_once(source, name, options):
    log = failure(linked, [source, source], options)
    assert re.fullmatch(rf"b\.cl\S* error: duplicate symbol '{name}'\na\.cl\S* note: .*\n", log)


@pytest.mark.parametrize(
    "definition",
    [
        "int twice(long x) { return x; }",
        "float twice(int x) { return x; }",
        "int twice(int x, int y) { return x; }",
        "constant int twice = 2;",
        "kernel void twice(int x) {}",
    ],
)
def test_a_declaration_must_match_its_definition(definition):
    assert "a.cl:3: error: 'twice' is declared with another type" in failure(
        linked, [CALLER, definition]
    )


def test_structs_match_by_their_members():
    caller = "struct a { int n; }; int f(struct a); kernel void k(struct a s) { f(s); }"
    assert linked([caller, "struct b { int m; }; int f(struct b s) { return 0; }"]).log == ""
    other = "struct a { long n; }; int f(struct a s) { return 0; }"
    assert "another type" in failure(linked, [caller, other])


def test_recursion_is_refused_with_its_cycle():
    log = failure(compiled, "int f(int n) {\n return n ? n * f(n - 1) : 1; }")
    assert "<source>:2: error: recursion is not allowed in OpenCL C: 'f' calls 'f'" in log
    halves = [f"int {b}(int); int {a}(int n) {{ return {b}(n); }}" for a, b in ("fg", "gf")]
    assert "'f' calls 'g' calls 'f'" in failure(linked, halves)


def test_a_long_chain_of_calls_is_no_recursion():
    chain = "".join(f"void f{n + 1}() {{ f{n}(); }}\n" for n in range(1500))
    assert compiled("void f0() {}\n" + chain).log == ""


def test_a_library_may_leave_symbols_open_until_a_kernel_needs_them():
    library = linked([TWICE, "int absent(); int unused() { return absent(); }"], "-create-library")
    assert (library.binary_type, library.executable) == (BinaryType.LIBRARY, None)
    program = linked([CALLER, library])
    assert (program.binary_type, list(program.executable.kernels)) == (BinaryType.EXECUTABLE, ["k"])
    assert "'absent'" in failure(linked, ["int unused(); kernel void k() { unused(); }", library])


@pytest.mark.parametrize("optimise", [True, False])
@pytest.mark.parametrize(
    "prefix",
    ["", "inline", "static inline", "__attribute__((noinline))", "__attribute__((optnone))"],
)
def test_every_call_is_inlined(prefix, optimise):
    source = f"{prefix} {TWICE} kernel void k(global int *out) {{ *out = twice(clz(*out)); }}"
    assert "call spir_func" not in linked_ir(source, optimise=optimise)


def test_a_huge_function_is_not_optimised(monkeypatch):
    assert "alloca" not in linked_ir(KERNEL)
    monkeypatch.setattr(linker, "MOST_TO_OPTIMISE", 5)
    assert "alloca" in linked_ir(KERNEL)


def test_checked_code_keeps_the_accesses_that_the_optimiser_would_drop():
    source = "kernel void k(global int *out) { out[0] = 1; out[0] = 2; }"

    def stores(result):
        return disassemble(result.executable.code.kernels["k"], result.source_line).count("store4")

    assert stores(built(source)) == 1
    assert stores(built(source, scrutiny=Scrutiny.CHECKED)) == 2
    assert stores(built(source, "-cl-opt-disable")) == 2
    assert stores(linked([compiled(source, "-cl-opt-disable")])) == 2


def test_an_alias_is_refused_by_name():
    assert "'alias'" in failure(built, f'{TWICE} int other(int) __attribute__((alias("twice")));')


def test_a_hand_written_mul_hi_stays_optimised():
    ir = linked_ir(
        """kernel void k(global ulong *x) {
            ulong a = x[0] >> 32, b = (uint)x[0], c = x[1] >> 32, d = (uint)x[1];
            ulong t = a * d + (b * d >> 32), u = b * c + (uint)t;
            *x = a * c + (t >> 32) + (u >> 32); }"""
    )
    assert "@__aiocl_mul_hi_u64" in ir
    assert " i128 " not in ir
