"""The reader and the writer lose nothing: Clang reads the same module from what they wrote."""

import struct

import pytest
from compiling import compiled

from aiocl._compiler import ir
from aiocl._compiler.clang import Supervisor
from aiocl._compiler.ir.editing import set_blocks, set_contents
from aiocl._compiler.ir.parser import KNOWN_OPCODES
from aiocl._compiler.ir.spelling import read_name, read_number, write_name, write_number
from aiocl._compiler.ir.types import FLOAT
from aiocl._compiler.pipeline import linked_ir
from aiocl._model import Limits

SOURCE = r"""
typedef struct größe { int a; float3 v; char c[3]; struct { short x; } in; long long wide; } größe;
typedef struct __attribute__((packed)) { char a; int b; } Packed;
constant int T[4] = {1, -2, 3, 4};
constant int *constant middle = &T[2];
constant char text[] __attribute__((section("a, !b"))) = "a\"b @x %y \\ \xff";
constant Packed packed = {1, 2};
constant double reals[] = {0.1, -0.0, INFINITY, 0x1p-1074};
constant float4 floats = (float4)(0.1f, NAN, -INFINITY, 0x1p-149f);
global int G; int *global generic_G = &G;
__attribute__((weak)) global long W = 5;
extern constant int elsewhere[];
static größe make(int n) { größe g; g.a = n; g.c[n & 1] = 1; return g; }
inline int ratio(int x) { return x / (x + 1) % 7 + (uint)x / 3 % (uint)G; }
__attribute__((overloadable, visibility("hidden"))) int first(größe g) { return g.a; }
int named(int) __asm__("7");
int named(int x) { return x << 1 >> x ^ (uint)x >> 2 | 1; }
static __attribute__((used)) int never_runs(int x) {
    __asm__ volatile("nop $0, \"" : "+r"(x));
    return x + elsewhere[0];
}
kernel __attribute__((reqd_work_group_size(16, 1, 1), vec_type_hint(uint4)))
void kö(global long *o, größe s, local float *restrict q, float4 f, global half *h, double d) {
    local int L[16]; int l = get_local_id(0); Packed p = {1, 2};
    L[l] = T[l & 3] + *middle + named(l); barrier(CLK_LOCAL_MEM_FENCE);
    switch (l) { case 1: o[1] = 2; break; case -7: goto lä; default: o[2] = ratio(l); }
    for (int i = 0; i < l; i++) o[i] += (int)f[i & 3] + first(make(l)) + p.b;
    f.y = -f.x * f.z / (float)d - (uint)f.w + (double)f.x; f = f > 1 ? f + 2 : (float4)(uint)l;
lä:
    o[l] = L[15 - l] + (&L[7] - L) + (l ? 3ULL * o[4] : 1) + atomic_add(L, 1) + (f.x < l);
    o[1] = __sync_val_compare_and_swap(L, 1, 2) + *(volatile global short *)(size_t)o[3];
    o[2] = __builtin_add_overflow(o[5], o[6], o + 7) + as_long(d) + vload_half(0, h);
    __atomic_store_n(&G, __atomic_load_n(L, __ATOMIC_ACQUIRE), __ATOMIC_SEQ_CST);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    o[3] = (size_t)o;
    int (^add)(int) = ^(int x) { return x + l; };
    __builtin_assume_aligned(o, 16); *o = add(3);
    event_t e = async_work_group_copy(q, (global float *)o, 4, 0); wait_group_events(1, &e);
    printf("%s %v4hlf\n", text, f.wzyx);
}
"""
LINKABLE = SOURCE.replace("extern constant int elsewhere[]", "constant int elsewhere[1] = {0}")
OPTIONS = "-w -cl-std=CL2.0"
STAGES = {
    "compiled": lambda: compiled(SOURCE, OPTIONS).units[0].ir,
    "linked": lambda: linked_ir(LINKABLE, OPTIONS, optimise=False),
    "optimised": lambda: linked_ir(LINKABLE, OPTIONS),
}


def as_clang_prints(data):
    with Supervisor(Limits(), None) as supervisor:
        arguments = ["-disable-llvm-passes", "-emit-llvm", "-o", "-", "-x", "ir"]
        outcome = supervisor.finish(supervisor.start([*arguments, supervisor.write(data)]))
    assert outcome.succeeded, outcome.log
    return outcome.output.decode().split("\n")[1:]  # the first line names the file


def parse_and_write_all(module):
    for variable in module.variables():
        assert ir.read_type(variable) == ir.read_contents(variable).type
        set_contents(variable, ir.read_contents(variable))
    for function in module.functions():
        if function.is_defined:
            body = ir.Body(function)
            set_blocks(function, {n: [body[p] for p in at] for n, at in body.blocks().items()})


@pytest.mark.parametrize("stage", STAGES)
def test_a_module_that_is_written_from_its_structures_is_the_same_module(stage):
    text = STAGES[stage]()
    expected, module = as_clang_prints(text.encode()), ir.read_module(text)
    copied = ir.write_module(module)
    parse_and_write_all(module)
    rewritten = ir.write_module(module)
    assert rewritten != copied
    assert as_clang_prints(copied) == expected
    assert as_clang_prints(rewritten) == expected


def test_the_source_above_has_nearly_every_instruction():
    found = {
        instruction.operation.opcode
        for make in STAGES.values()
        for function in ir.read_module(make()).functions()
        for _, instruction in ir.Body(function).with_opcodes(*KNOWN_OPCODES)
    }
    assert KNOWN_OPCODES - found == {"frem", "insertvalue", "ptrtoaddr"}  # OpenCL C gives none


def test_an_instruction_that_no_kernel_can_run_is_passed_on():
    source = 'int f(int n) { __asm__ goto("" :: "r"(n) :: away); return 1; away: return 2; }'
    text = compiled(source).units[0].ir
    module = ir.read_module(text)
    parse_and_write_all(module)
    assert "callbr" in text
    assert as_clang_prints(ir.write_module(module)) == as_clang_prints(text.encode())


@pytest.mark.parametrize(
    "spelled", ["x.addr", "12", '"12"', '"1x"', '"a b"', '"\\22\\5C\\FF"', "$"]
)
def test_a_name_is_written_as_it_was_read(spelled):
    assert write_name(read_name(spelled)) == spelled


@pytest.mark.parametrize("bits", [0x7FA00001, 0xFFC12345, 0x80000000, 1, 0x3DCCCCCD])
def test_a_float_keeps_every_bit(bits):
    assert read_number(write_number(bits, FLOAT), FLOAT) == bits


def test_a_float_in_decimal():
    assert read_number("-2.500000e-01", FLOAT) == int.from_bytes(struct.pack(">f", -0.25))


def test_a_second_edit_takes_none_of_the_names_of_the_first():
    module = ir.read_module(compiled("int f(int a, int b) { return a / b; }").units[0].ir)
    for _ in range(2):
        ir.define_behaviour(module)
    assert sum(" = freeze " in line for line in as_clang_prints(ir.write_module(module))) == 2


def test_reading_and_editing_can_be_cancelled():
    def cancel():
        raise KeyboardInterrupt

    text = STAGES["compiled"]()
    with pytest.raises(KeyboardInterrupt):
        ir.read_module(text, checkpoint=cancel)
    for step in (
        ir.split_long_longs,
        ir.define_behaviour,
        ir.keep_private_accesses,
        ir.write_module,
    ):
        module = ir.read_module(text)
        module.checkpoint = cancel
        with pytest.raises(KeyboardInterrupt):
            step(module)
