"""Each pass shows in the bytecode of a small kernel. Results are checked in tests/differential."""

import pytest

from aiocl._compiler.lowering import LoweringError, ProgramCode, disassemble, lower
from aiocl._compiler.lowering.code import Grouping, Variant
from aiocl._compiler.pipeline import linked_ir
from aiocl._core.bytecode import INSTRUCTIONS


def lowered(body, parameters="global int *a, global int *b, int n", optimise=True):
    source = f"kernel void k({parameters}) {{\nint i = get_global_id(0);\n{body}\n}}"
    return lower(linked_ir(source, optimise=optimise))


def names(program, variant=Variant.GENERAL):
    """The instructions that run for each batch."""
    code = program.kernels["k"].variants[variant]
    return [INSTRUCTIONS[words[0]].name for words in code.instructions()[code.entry :]]


def in_loop(program):
    code = program.kernels["k"].variants[Variant.GENERAL]
    listed = [(INSTRUCTIONS[words[0]].name, words[1]) for words in code.instructions()]
    end, start = max((at, to) for at, (name, to) in enumerate(listed) if name == "loop")
    return [name for name, _ in listed[start:end]]


def on_vectors(instructions):
    return [name for name in instructions if "v" in name.partition("_")[2].rpartition("_")[2]]


def test_an_address_from_the_global_id_needs_no_vector_arithmetic():
    assert on_vectors(names(lowered("a[3 * i + n] = b[i - 1];"))) == ["load4_v", "store4_v"]


def test_uniform_values_are_computed_and_loaded_once():
    found = names(lowered("a[i] = b[n * n] * n;"))
    assert "load4_s" in found
    assert on_vectors(found) == ["store4_v"]


def test_a_uniform_loop_has_a_scalar_counter_and_no_copies():
    loop = in_loop(lowered("int s = 0; for (int j = 0; j < n; j++) s ^= b[i + j * n]; a[i] = s;"))
    assert on_vectors(loop) == ["load4_v", "xor32_vv", "blend32_v"]  # the last, on the way out
    assert "survey32" not in loop


def test_a_counter_that_strides_over_the_grid_is_surveyed_outside_the_loop():
    loop = in_loop(lowered("for (; i < n; i += get_global_size(0)) a[i] = b[i];"))
    assert "load4_v" in loop
    assert "survey32" not in loop


def test_lanes_keep_their_result_as_they_leave_a_loop():
    loop = in_loop(lowered("int turns = 0; while (b[turns] < i) turns++; a[i] = turns;"))
    assert "load4_s" in loop
    assert "blend32_s" in loop


@pytest.mark.parametrize(
    "body",
    [
        "((global int4 *)a)[i] = n * ((global int4 *)b)[i];",
        "for (int j = 0; j < 3; j++) a[3 * i + j] = n * i >> j;",
        "global uchar *p = (global uchar *)a + i * 3; p[0] = i; p[1] = i / n; p[2] = i * n;",
    ],
)
def test_neighbouring_members_are_stored_at_once(body):
    assert names(lowered(body)).count("store_members") == 1


def test_size_t_arithmetic_on_small_values_stays_in_32_bits():
    found = names(lowered("size_t l = get_local_id(0); if (l < 7) a[i] = (l * 3 + b[i]) & 255;"))
    assert not [name for name in on_vectors(found) if "64" in name]


def test_a_select_makes_its_own_comparison():
    found = names(lowered("int x = b[i]; a[i] = x < n ? x << 3 : n;"))
    assert on_vectors(found) == ["load4_v", "shl32_vs", "select_slt32_vsvs", "store4_v"]


def test_a_negation_is_taken_in_by_the_sum_that_follows():
    program = lowered("a[i] = 3 * (-b[i] * b[i]) + n;", "global float *a, global float *b, float n")
    assert on_vectors(names(program))[1:3] == ["fmul32_vv", "nmad32_vss"]


def test_a_mask_from_a_comparison_is_one_select():
    found = on_vectors(names(lowered("a[i] = b[i] > n ? -1 : 0;")))
    assert found == ["load4_v", "select_slt32_svss", "store4_v"]


def test_unoptimised_variables_and_structs_live_in_registers():
    body = "struct { int x; char c[4]; } s = {i}, t, *p = &t; s.c[1] = 2; *p = s; a[i] = t.c[1];"
    assert lowered(body, optimise=False).kernels["k"].private_bytes == 0


def test_an_array_with_a_varying_index_stays_in_memory():
    body = "int w[8] = {0}; w[b[i]] = 1; a[i] = w[n];"
    assert lowered(body).kernels["k"].private_bytes == 32


def test_too_much_private_memory_is_refused():
    with pytest.raises(LoweringError, match=r"800000 bytes of private memory.*limit is 524288"):
        lowered("int w[200000]; w[b[i]] = 1; a[i] = w[n];")


def test_the_row_is_uniform_in_a_batch_that_lies_in_one():
    program = lowered("a[i] = b[get_global_id(1)];")
    assert "load4_v" in names(program, Variant.GENERAL)
    assert "load4_s" in names(program, Variant.ROWS)


@pytest.mark.parametrize(
    ("value", "grouping"),
    [
        ("get_global_size(0)", Grouping.UNSEEN),
        ("get_local_id(0)", Grouping.SHAPE),
        ("get_group_id(0)", Grouping.IDENTITY),
    ],
)
def test_what_a_kernel_sees_of_its_group(value, grouping):
    assert lowered(f"a[i] = {value};").kernels["k"].grouping == grouping


def test_code_survives_the_cache():
    program = lowered('constant char *s = "abc"; a[i] = s[n]; printf("%d", i);')
    assert ProgramCode.from_bytes(program.to_bytes()) == program


def test_the_disassembly_shows_source_lines():
    text = disassemble(lowered("a[i] = 7;").kernels["k"], lambda file, line: f"line {line}")
    assert "store4_v" in text.partition("line 3")[2]


def test_a_checkpoint_cancels():
    def cancel():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lower(linked_ir("kernel void k(global int *a) { a[0] = 1; }"), cancel)


def test_the_members_of_a_vector_move_together():
    found = names(lowered("a[i] = b[i].wzyx * n;", "global int4 *a, global int4 *b, int n"))
    assert {"load_members", "store_members"} <= set(found)


def test_a_vector_of_bytes_moves_as_a_word():
    found = names(lowered("a[i] = b[i].wzyx;", "global uchar4 *a, global uchar4 *b"))
    assert [name for name in found if name.startswith(("load", "store"))] == ["load4_v", "store4_v"]


def test_an_array_that_a_pointer_stays_within_lives_in_registers():
    body = "int w[4], *p = w; for (int j = 0; j < 4; j++) *p++ = b[i + j]; a[i] = w[1] * w[3];"
    assert lowered(body).kernels["k"].private_bytes == 0
