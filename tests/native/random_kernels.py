"""Compare the tiers on small generated kernels, many of which fault.

    python tests/native/random_kernels.py FIRST_SEED COUNT

The kernels have no races. They mix the spacings of addresses, the kinds of loop and the barriers
that native code treats differently.
"""

import math
import random
import sys
from collections import Counter

import numpy as np
from tiers_support import Run, native_code

TYPES = {"uchar": "u1", "ushort": "u2", "uint": "u4", "ulong": "u8"}
SHAPES = (
    *(((size,), local) for size, local in [(1, None), (3, (1,)), (70, None), (96, (32,))]),
    *(((size,), local) for size, local in [(72, (12,)), (100, (64,)), (64, (4,)), (1100, None)]),
    *(((size, 6), local) for size, local in [(32, (16, 2)), (15, (5, 3)), (70, None)]),
    ((8, 4, 3), (8, 2, 2)),
)
HEAD = """kernel void k(global const {type} *in, global const {type} *other, global {type} *out,
              global uint *counts, int n) {{
    local uint shared[1024], bins[8];
    int i = get_global_linear_id(), l = get_local_linear_id(), all = {items};
    uint a = i, b = in[i], own[12];
    float x = i - 5;
    for (int j = 0; j < 12; j++) own[j] = i * j;
"""


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.type, (self.size, self.local) = self.pick([*TYPES, "uint"]), self.pick(SHAPES)
        self.cells, self.layout = self.pick([1, 2, 3, 4, 6]), self.random.randrange(4)
        self.cooperates, self.risk = self.random.random() < 0.4, self.pick([0, 0, 0.1, 0.3])
        self.counters = []

    def dares(self):
        return self.random.random() < self.risk

    def small(self):
        return self.pick(["1", "2", "3", "4", "7", "n", *self.counters, *self.counters])

    def index(self):
        """Unless it dares, it stays below 64 times the number of work-items, plus 4096."""
        lane = self.pick(["i", "i", "get_global_id(0)", "(uint)i", "(all - 1 - i)", "(a & 63)"])
        lane = self.pick([lane, lane, "l" if self.cooperates else lane, "get_global_id(1)"])
        if self.dares():
            far = self.pick(["- 3", "* 70", "* 1000", "+ 64 * all + 4090", "+ 0x7FFFFFF0"])
            return f"{lane} {far} + {self.small()} * {self.pick([1, 1, 60])}"
        forms = (
            *(lane, lane, self.small(), f"{lane} / {self.pick([2, 8, 32, 'n'])}", f"{lane} % n"),
            *(f"{lane} + {self.small()}", f"{lane} * {self.pick([2, 3, 4, 'n'])} + {self.small()}"),
            *(f"clamp(i - {self.pick([1, 9])}, 0, n * 3)", f"{lane} ^ 5", f"200 - {self.small()}"),
        )
        return self.pick(forms)

    def value(self):
        return self.pick(
            (
                *("a", "b", self.small(), f"in[{self.index()}]", f"in[{self.index()}]"),
                f"({self.test()} ? in : other)[{self.index()}]",
                f"((global {self.type} *)((ulong)in + n - 23))[i + {self.small()}]",
                f"own[{self.own_index()}]",
                self.pick(["as_uint(x)", "(uint)x", "(int)x", "a / b", "(int)b % (int)(a - 3)"]),
                f"min(in[i + 1], max(in[i], other[{self.index()}]))",
            )
        )

    def own_index(self):
        return f"(uint)({self.pick(['a', 'b', self.small()])}) % {14 if self.dares() else 12}"

    def test(self, is_uniform=False):
        uniform = ("n > 5", "n < 5", f"{self.small()} & 1" if not self.counters else "n & 1")
        varying = ("a & 1", "b % 3", f"i < {self.pick([1, 9, 40])}", "i > 33", "x > 0", "i % 40")
        return self.pick(uniform if is_uniform or self.random.random() < 0.25 else varying)

    def cell(self, cell):
        count = self.cells
        places = f"i * {count} + {cell}", f"{cell} * all + i", f"(all - 1 - i) * {count} + {cell}"
        return f"out[{(*places, f'(size_t)i * {count} + {cell}')[self.layout]}]"

    def loop(self, depth, is_uniform):
        name, type_ = f"k{len(self.counters)}", self.pick(["int", "int", "uint", "long"])
        stays_uniform = self.random.random() < 0.5
        end = self.pick(["n", "40", "n + 9"] if stays_uniform else ["i % 37", "(int)(b & 15)"])
        head = self.pick(
            (
                f"{name} = 0; {name} < {end}; {name} += {self.pick([1, 1, 3])}",
                f"{name} = {end}; {name} > 0; {name}--",
                f"{name} = 0; {name} != {end.replace('b', 'i')}; {name}++",
                f"{name} = 2; {name} <= {end}; {name}++",
            )
        )
        self.counters.append(name)
        body = self.block(depth + 1, is_uniform and stays_uniform)
        self.counters.pop()
        return f"for ({type_} {head}) {body}"

    def statement(self, depth, is_uniform):
        kind, target = self.random.randrange(13 if depth < 3 else 8), self.pick("ab")
        if kind < 2:
            return f"{target} = {target} {self.pick('+^*-')} {self.value()} + 1;"
        if kind == 2:
            count = self.pick([2, 3, 4])
            whole = f"vload{count}({self.index()}, in)"
            return f"{{ {self.type}{count} v = {whole}; a += v.x * 3 + v.y + v.s{count - 1}; }}"
        if kind == 3:
            cells = self.pick([range(self.cells), [self.random.randrange(self.cells)]])
            return " ".join(f"{self.cell(cell)} = {self.pick('ab')} + {cell};" for cell in cells)
        if kind == 4:
            return f"own[{self.own_index()}] += {self.value()};"
        if kind == 5:
            forms = (
                "sqrt(x)",
                "x / (b & 1)",
                "-x * x + 1",
                "exp(x / 9)",
                "as_float(b * 0x7FC001u)",
            )
            return f"x = {self.pick(['', 'x - '])}{self.pick(forms)};"
        if kind == 6:
            place = self.pick(["0", "a % 8", "i % 9" if self.dares() else "7"])
            return f"atomic_add(counts + {place}, b);"
        if kind == 7 and self.cooperates and (is_uniform or self.dares()):
            return (
                "barrier(CLK_LOCAL_MEM_FENCE); shared[l] = a; if (l < 8) bins[l] = 0;"
                " barrier(CLK_LOCAL_MEM_FENCE); if (l > 0) b += shared[l - 1];"
                " atomic_max(bins + a % min(l + 1, 8), b); barrier(CLK_LOCAL_MEM_FENCE);"
                " a += bins[0];"
            )
        if kind == 7:
            may_leave = not self.cooperates or self.dares()
            ways = ["return"] * may_leave + ["break", "continue"] * (
                may_leave and bool(self.counters)
            )
            return f"if ({self.test()}) {self.pick(ways or ['a++'])};"
        if kind < 10:
            stays_uniform = self.random.random() < 0.3
            yes, no = (self.block(depth + 1, is_uniform and stays_uniform) for _ in "ab")
            return f"if ({self.test(stays_uniform)}) {yes} {self.pick(['', f'else {no}'])}"
        return self.loop(depth, is_uniform) if len(self.counters) < 2 else "a++;"

    def block(self, depth, is_uniform):
        count = self.random.randint(1, 3) if depth else self.random.randint(3, 5)
        return "{\n" + "\n".join(self.statement(depth, is_uniform) for _ in range(count)) + "\n}"


def generate(seed):
    """The source, the two sizes and the arguments."""
    made, rng = Generator(seed), np.random.default_rng(seed)
    items, dtype = math.prod(made.size), TYPES[made.type]
    head = HEAD.format(type=made.type, items=items)
    if not made.cooperates:
        head = head.replace("get_local_linear_id()", "0")
    source = f"{head}{made.block(0, True)}\n{made.cell(0)} += a + b + as_uint(x); }}"
    inputs = rng.integers(0, 1 << 64, (2, 64 * items + 4096), np.uint64).astype(dtype)
    out = np.zeros(items * made.cells - made.dares(), dtype)
    return source, made.size, made.local, (*inputs, out, np.zeros(8, np.uint32), np.int32(23))


def compare(seed, options=""):
    """Gives what kinds of run there were. Each form runs from the start, and also takes over."""
    source, size, local, args = generate(seed)
    expected = Run(source, size, local, args, options=options)
    kinds = Counter(["faults" if expected.fault else "ends"])
    for is_wide in (True, False):
        native = native_code(source, size, local, is_wide, options)
        for pauses in (0, 1 + seed % 50):
            run = Run(source, size, local, args, native, pauses, options)
            assert run.outcome == expected.outcome, (
                seed,
                is_wide,
                pauses,
                run.fault,
                expected.fault,
            )
            kinds["switches" if pauses else "native"] += run.native_batches > 0
    return kinds


if __name__ == "__main__":
    total = Counter()
    for seed in range(int(sys.argv[1]), int(sys.argv[1]) + int(sys.argv[2])):
        try:
            total += compare(seed, "-cl-opt-disable" * (seed % 5 == 4))
        except Exception as error:
            total["disagreements"] += 1
            print(f"seed {seed}: {type(error).__name__}: {str(error)[:1000]}", flush=True)
    print(dict(total))
    sys.exit("disagreements" in total)
