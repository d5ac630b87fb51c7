"""Puts the C text of a kernel's native code together."""

from collections.abc import Iterator
from importlib.resources import files

from aiocl._compiler.native.control import PhaseWriter
from aiocl._compiler.native.phases import Phase
from aiocl._compiler.native.registers import Slab
from aiocl._compiler.native.spacings import Spacing
from aiocl._core.bytecode import OPERATIONS, UPDATES, VECTOR

_TYPES = ("u16", "u32", "u64", "u128", "i32", "i64", "i128", "f16", "f32", "f64")
_ENTRY = """
#define CALL(phase) \\
    phase(f, f->vectors, f->scalars, f->mask, f->lane, end, f->fuel, f->private_step)
__attribute__((section(".entry"))) int enter(NativeFrame *f) {
    /* If one call has run a whole phase with no event, it can go on to the next by itself. */
    _Bool may_go_on = !f->lane && !f->resume;
    i64 end = f->end;
    for (int event;; f->phase = f->next_phase, f->next_phase = f->lane = 0) {
        switch (f->phase) {"""
_NEXT_PHASE = """}
        if (event || !f->next_phase || !may_go_on || (f->fuel -= 10) < 0) return event;
    }
}
"""


def _header(package: str, name: str) -> str:
    return files(package).joinpath(name).read_text()


def write_source(
    phases: list[Phase], slab: Slab, spacings: dict[int, Spacing | None], fuses_mad: bool
) -> str:
    """This also fills in the layout of `slab`."""
    used: set[str] = set()
    functions = [line for one in phases for line in PhaseWriter(one, slab, spacings, used).lines()]
    return "\n".join(
        [
            f"#define WIDTH {slab.width}",
            f"#define HAS_FMA {int(fuses_mad)}",
            f"#define SCALARS {slab.kernel.code.scalars}",
            f"#define LANE_BYTES {slab.lane_bytes}",
            f"#define VECTOR_BYTES {slab.vector_bytes}",
            f"#define LANE_NUMBERS ((vu32){{{', '.join(map(str, range(slab.width)))}}})",
            _header("aiocl._core.bytecode", "frame.h"),
            _header(__package__, "slabs.h"),
            *_lane_functions(used, slab.width),
            _header(__package__, "memory.h"),
            *functions,
            _ENTRY,
            *(f"case {one.start}: event = CALL(phase{one.start}); break;" for one in phases),
            *_copies(slab),
            _NEXT_PHASE,
        ]
    )


def _lane_functions(used: set[str], width: int) -> Iterator[str]:
    """Each function that is used, for one value and then for a slab."""
    updates = [UPDATES[name].definition for name in sorted(used) if name in UPDATES]
    names = [name for name in OPERATIONS if name in used or f"lane_{name}(" in "".join(updates)]
    text = [_header("aiocl._core.bytecode", "lanes.h"), *(OPERATIONS[x].definition for x in names)]
    yield from ("#define TO TO_ONE", "#define TRUTH(test) (test)", "#define IS_QUICK_DIVISOR(b) 1")
    yield from (*text, *updates, "#undef TO", "#define TO TO_ALL")
    if width > 1:
        yield from ("#undef TRUTH", "#define TRUTH(test) TO(u32, -(test))")
        yield from (
            "#undef IS_QUICK_DIVISOR",
            "#define IS_QUICK_DIVISOR(b) __builtin_constant_p(b[0])",
        )
        yield from (f"#define {type_} v{type_}" for type_ in _TYPES)
        yield from text
        yield from (f"#undef {type_}" for type_ in _TYPES)


def _copies(slab: Slab) -> Iterator[str]:
    kernel = slab.kernel
    for case, changes in (("NATIVE_COPY_ALL", True), ("NATIVE_COPY_PROLOGUE", False)):
        yield f"case {case}: for (i64 lane = 0; lane < f->end; lane += WIDTH) {{"
        yield "char *vectors = f->vectors;"
        yield "u32 lanes = f->end - lane < WIDTH ? (1u << f->end - lane) - 1 : ALL;"
        for register, home in slab.homes.items():
            if bool(slab.changing & kernel.set_of(register)) != changes:
                continue
            if register < VECTOR:
                yield f"{home} = f->scalars[{register}];"
            else:
                start = f"f->interpreter_vectors + {register - VECTOR} * f->interpreter_stride"
                bits = kernel.bits[register]
                yield f"{home} = AT(vu{bits}, {start} + lane * {bits // 8});"
        for (register, step), flag in {} if changes else slab.evenness.items():
            yield f"{flag} = is_even({slab.homes[register]}, {step}, lanes);"
        yield "} return NATIVE_DONE;"
