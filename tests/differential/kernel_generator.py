"""Seeded random kernels with defined behaviour, whatever the order of their work-items.

Every statement stands on one line, and a block opens at a line's end, so `reduction` can cut lines.
"""

import itertools
import math
import random
from dataclasses import dataclass

from kernel_expressions import FLOATS, SCALARS, VECTORS, Expressions, Scope

# Each work-item owns SLOTS results: 4 to scribble on, its variables, cells, and an early exit's.
SLOTS = 28
FIRST_CELL_SLOT = 20
COUNTERS = 32
LOCAL_SIZES = [
    *((size,) for size in (1, 3, 8, 31, 64, 100, 128, 129, 200, 256, 300)),
    *((4, 4), (16, 16), (7, 5), (32, 3), (1, 9), (130, 2), (3, 2, 5), (8, 4, 2)),
]
MOST_WORK_ITEMS = 700
KERNEL_HEAD = """kernel void test(global const uint *words, global const uchar *bytes,
    constant short *shorts, global const float *reals, global const long *longs,
    global ulong *out, global uint *counters, int n, uint salt) {
INDEX x = get_global_id(0) - get_global_offset(0), y = get_global_id(1) - get_global_offset(1);
int z = get_global_id(2) - get_global_offset(2);
INDEX id = (z * get_global_size(1) + y) * get_global_size(0) + x;
int total = get_global_size(0) * get_global_size(1) * get_global_size(2);
int across = (x * get_global_size(1) + y) * get_global_size(2) + z;
ulong hash = get_global_id(0);"""
GROUP_HEAD = """int size = get_local_size(0) * get_local_size(1) * get_local_size(2);
INDEX lid = (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0)
    + get_local_id(0);
int group = get_group_id(0) + 3 * get_group_id(1) + 7 * get_group_id(2);
SHARED uint shared[300], tallies[4];
SHARED short tile[3][301];"""
# A kernel that never asks about its group may be run in batches of any shape.
NO_GROUP_HEAD = "INDEX lid = x; int group = n / 5;"


@dataclass(frozen=True)
class Case:
    """`lines` holds (text, whether a reduction may cut it)."""

    seed: int
    lines: tuple
    standard: str
    global_size: tuple
    local_size: tuple
    offset: tuple

    @property
    def source(self):
        return "\n".join(text for text, _ in self.lines) + "\n"


class Body:
    """The statements of one function. Its variables are all declared first, for `goto`'s sake."""

    def __init__(self, rng, scope, helpers, leave):
        self.rng, self.scope, self.helpers, self.leave = rng, scope, helpers, leave
        self.values = Expressions(rng, scope)
        self.uniform = Expressions(rng, scope, uniform=True)
        self.declarations = []
        self.numbers = itertools.count()
        self.assignable = []
        self.may_leave = True

    def name(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def declare_variables(self, scalars):
        rng, scope = self.rng, self.scope
        for kind in ["uint", *rng.choices(SCALARS, k=scalars)]:
            name = self.name("v")
            self.declarations.append(f"{kind} {name} = {self.some().scalar(kind, 1)};")
            scope.varying[name] = kind
            self.assignable.append(name)
        for kind in rng.choices(list(VECTORS), k=rng.choice([0, 0, 1, 2])):
            name = self.name("w")
            self.declarations.append(f"{kind} {name} = {self.values.vector(kind, 0)};")
            scope.vectors[name] = kind
        for kind in rng.choices(SCALARS, k=rng.choice([0, 1, 2])):
            name, length = self.name("a"), rng.choice([1, 2, 4, 5, 16, 40])
            first = ", ".join(self.values.leaf(kind, 0) for _ in range(min(length, 4)))
            self.declarations.append(f"{kind} {name}[{length}] = {{{first}}};")
            scope.arrays[name] = (kind, length)
        if rng.random() < 0.4:
            self.declarations.append("struct record r = {1, 2, {3, 4, 5}, {6}}, saved = r;")
            fields = {"r.tag": "char", "r.big": "long", "r.pun.word": "uint"}
            scope.varying |= fields
            self.assignable += fields
            scope.arrays |= {"r.small": ("short", 3), "r.pun.bytes": ("uchar", 4)}

    def some(self):
        return self.uniform if self.scope.uniform and self.rng.random() < 0.3 else self.values

    def counter(self):
        name = self.name("i")
        self.declarations.append(f"int {name} = 0;")
        return name

    def simple(self):
        rng, scope, values = self.rng, self.scope, self.values
        roll = rng.random()
        if roll < 0.12 and scope.vectors:
            name, kind = rng.choice(list(scope.vectors.items()))
            element, width = VECTORS[kind]
            if rng.random() < 0.3:
                return f"PART({name}, {rng.randrange(width)}) = {values.scalar(element, 2)};"
            return f"{name} = {values.vector(kind, 2)};"
        if roll < 0.24 and scope.arrays:
            name, (kind, length) = rng.choice(list(scope.arrays.items()))
            return f"{name}[{self.some().index(length, 1)}] = {self.some().scalar(kind, 2)};"
        words = [name for name in self.assignable if scope.varying[name] == "uint"]
        if roll < 0.32 and self.helpers:
            pointer = f"{values.condition(1)} ? &{rng.choice(words)} : &{rng.choice(words)}"
            arguments = f"{self.some().scalar('int', 1)}, {values.scalar('float', 1)}, {pointer}"
            return f"hash += {rng.choice(self.helpers)}({arguments});"
        if roll < 0.36 and "r.tag" in scope.varying:
            return rng.choice(["saved = r;", "r = saved;", "r = turned(r);"])
        if roll < 0.5 and scope.in_kernel:
            return rng.choice([self.memory, self.cell, self.walk, self.total])()
        if roll < 0.65:
            return f"hash = hash * 31 + {values.scalar('ulong', 1)};"
        name = rng.choice(self.assignable)
        return f"{name} = {self.some().scalar(scope.varying[name], rng.randint(0, 3))};"

    def memory(self):
        rng, values = self.rng, self.values
        slot = f"out[{self.some().index(4, 0)} * total + id]"
        kind, operation = rng.choice(list(enumerate(["add", "xor", "max", "or"])))
        cell = f"counters + {kind * 8} + {self.some().index(8, 1)}"
        return rng.choice(
            [
                f"{slot} = {self.some().scalar('ulong', 1)};",
                f"out[{rng.randrange(4)} * total + id] += hash;",
                f"hash ^= {slot};",
                f"((global uchar *)(out + id))[{values.index(8, 0)}] = (uchar)hash;",
                f"atomic_{operation}({cell}, {self.some().scalar('uint', 1)});",
            ]
        )

    def cell(self):
        """Read or write memory of the work-item's own, laid out in one of several ways."""
        rng = self.rng
        part = self.some().index(2, 0)
        slot, (kind, index) = rng.choice(
            list(
                enumerate(
                    [
                        ("uint", f"{part} * total + id"),
                        ("float", f"id * 2 + {part}"),
                        ("uchar", f"{self.some().index(8, 0)} * total + id"),
                        ("short", "total - 1 - id"),
                        ("int", "across"),
                        ("ushort", f"(size_t)id * 3 + {part}"),
                    ],
                    FIRST_CELL_SLOT,
                )
            )
        )
        place = f"((global {kind} *)(out + {slot} * total))[{index}]"
        if rng.random() < 0.4:
            return f"hash = hash * 5 + {self.values.cast(place, kind, 'ulong')};"
        # The bits of a NaN are not defined.
        source = "short" if kind in FLOATS else kind
        return f"{place} = {self.some().scalar(source, 2)};"

    def walk(self):
        """Pointers that move, and that differ between work-items in what they point into."""
        rng, values = self.rng, self.values
        start, count = values.input_index(0), self.some().index(5, 0)
        other = "(global const uint *)longs"
        return rng.choice(
            [
                f"for (global const uint *p = words + ({start}) % 4000, *end = p + {count} * 2; "
                "p != end; p += 2) hash += p[1];",
                f"for (int k = id; k < {rng.randrange(1500)}; k += total + 50) hash += bytes[k];",
                f"hash += ({self.some().condition(1)} ? words : {other})[{start}];",
                f"hash += PART(((global const uint4 *)words)[({start}) / 4], {rng.randrange(4)});",
            ]
        )

    def total(self):
        """Counted loops whose turns may be spread over the lanes."""
        rng, some = self.rng, self.some()
        kind = rng.choice(["uint", "uint", "ulong", "float", "double"])
        counter, step = rng.choice(["int", "int", "uint", "long", "size_t"]), rng.choice([1, 1, 3])
        low = f"(int)({some.index(50, 0)}) + 3"
        high = rng.choice([f"(int)({some.index(400, 0)}) + 3", "n * 9", "get_global_size(0) + 3"])
        head = rng.choice(
            [
                f"{counter} k = {low}; k {rng.choice(['<', '<='])} {high}; k += {step}",
                f"{counter} k = {high}; k {rng.choice(['>', '>='])} {low}; k -= {step}",
                f"{counter} k = 0; k != {high}; k++",
            ]
        )
        place = rng.choice(["k", "k * 2 + 1", "words[k] & 1023", f"k + ({some.index(900, 0)})"])
        source = "shorts" if kind in FLOATS else rng.choice(["words", "bytes", "longs"])
        term = f"({kind}){source}[{place}]{rng.choice(['', ' * k', ' + n'])}"
        operator = rng.choice("+-" if kind in FLOATS else "+^|*")
        result = "bits_of(t)" if kind in FLOATS else "t"
        if rng.random() < 0.3:  # into the work-item's own bytes, so that turns overwrite each other
            own = f"((global uchar *)(out + id))[k {rng.choice(['& 7', '* 5 % 8'])}]"
            return f"for ({head}) {own} {rng.choice(['=', '=', '+='])} (uchar)(bytes[{place}] + k);"
        return (
            f"{{ {kind} t = ({kind}){some.scalar('uchar', 0)}; uint most = 0; for ({head}) "
            f"{{ t {operator}= {term}; most = most > bytes[k] ? most : bytes[k]; }} "
            f"hash += {result}{rng.choice(['', ' + most'])}; }}"
        )

    def exchange(self):
        rng, values = self.rng, self.values
        other = rng.choice(["size - 1 - lid", "(lid + 1) % size", "0", "(hash >> 3) % size"])
        row, tally = self.uniform.index(3, 0), f"tallies + {self.some().index(4, 1)}"
        amount = self.some().scalar("uint", 1)
        steps = rng.choice(
            [
                [f"shared[lid] = {values.scalar('uint', 1)};", f"hash += shared[{other}];"],
                [
                    f"tile[{row}][lid + 1] = {values.scalar('short', 1)};",
                    f"if (lid > 0) hash += tile[{row}][lid] - tile[{row}][({other}) + 1];",
                ],
                [
                    "for (int k = lid; k < 4; k += size) tallies[k] = k;",
                    f"if {values.condition(1)} atomic_add({tally}, {amount});",
                    "hash += tallies[lid & 3];",
                ],
                [
                    "shared[lid] = hash;",
                    "for (int k = 256; k; k /= 2) { if (lid < k && lid + k < size) "
                    "shared[lid] += shared[lid + k]; barrier(CLK_LOCAL_MEM_FENCE); }",
                    "hash ^= shared[0];",
                ],
            ]
        )
        return " ".join(f"{step} barrier(CLK_LOCAL_MEM_FENCE);" for step in steps)

    def block(self, depth, labels=(), in_loop=False):
        """Barrier-free statements. `labels` are those further on, which any `goto` may take."""
        rng, lines = self.rng, []
        for _ in range(rng.randint(1, 4)):
            roll = rng.random()
            if roll < 0.14 and (jumps := self.jumps(labels, in_loop)):
                lines.append(f"if {self.some().condition(1)} {{ {rng.choice(jumps)} }}")
            elif depth <= 0 or roll < 0.55:
                lines.append(self.simple())
            else:
                form = rng.choice([self.branch] * 3 + [self.loop] * 3 + [self.switch, self.tangle])
                lines += form(depth - 1, labels, in_loop)
        return lines

    def jumps(self, labels, in_loop):
        jumps = [f"goto {label};" for label in labels]
        jumps += ["break;", "continue;"] * (2 if in_loop else 0)
        return jumps + ([self.leave] if self.may_leave and self.rng.random() < 0.4 else [])

    def branch(self, *context):
        lines = [f"if {self.some().condition(2)} {{", *self.block(*context), "}"]
        return [*lines, "else {", *self.block(*context), "}"] if self.rng.random() < 0.5 else lines

    def loop(self, depth, labels, _in_loop):
        rng, i = self.rng, self.counter()
        bound = rng.choice([rng.randint(1, 5), f"(int)({self.some().index(6, 1)})"])
        if depth < 2 and self.scope.in_kernel and rng.random() < 0.3:  # a few lanes stay long
            bound = f"({self.values.index(rng.choice([3, 9]), 0)} == 1 ? 8 : 1)"
        self.scope.counters.append(i)
        body = self.block(depth, labels, in_loop=True)
        if rng.random() < 0.5:  # or else it stays in sight, with each work-item's last value
            self.scope.counters.remove(i)
        return rng.choice(
            [
                [f"for ({i} = 0; {i} < {bound}; {i}++) {{", *body, "}"],
                [f"for ({i} = {bound}; {i} > 0; {i}--) {{", *body, "}"],
                [f"while ({i} < 9 && ++{i} && {self.some().condition(1)}) {{", *body, "}"],
                ["do {", *body, f"}} while ({i} < 9 && ++{i} < {bound});"],
            ]
        )

    def switch(self, depth, labels, in_loop):
        lines = [f"switch ({self.some().index(7, 1)}) {{"]
        for case in self.rng.sample(["default", *(f"case {n}" for n in range(7))], 4):
            lines += [f"{case}:;", *self.block(depth - 1, labels, in_loop)]
            lines += ["break;"] if self.rng.random() < 0.7 else []
        return [*lines, "}"]

    def tangle(self, depth, labels, in_loop):
        """A loop of gotos with two ways in, which no structured statement can express."""
        top, middle, end, turns = (
            self.name("top"),
            self.name("mid"),
            self.name("end"),
            self.counter(),
        )
        return [
            f"if {self.some().condition(1)} goto {middle};",
            f"{top}:;",
            *self.block(depth, (*labels, middle, end), in_loop),
            f"{middle}:;",
            *self.block(depth, (*labels, end), in_loop),
            f"if ({turns} < 3 && ++{turns} && {self.some().condition(1)}) goto {top};",
            f"{end}:;",
        ]

    def together(self, depth):
        """Statements that the whole group reaches, so they may hold barriers."""
        rng, lines = self.rng, []
        for _ in range(rng.randint(1, 3)):
            roll = rng.random()
            if roll < 0.4:
                lines.append(self.exchange())
            elif roll < 0.5:
                lines.append(f"u = {self.uniform.scalar('uint', 2)};")
            elif roll < 0.7 and depth > 0:
                i = self.counter()
                loop = f"for ({i} = 0; {i} < (int)({self.uniform.index(4, 1)}); {i}++) {{"
                head = rng.choice([loop, f"if {self.uniform.condition(1)} {{"])
                lines += [head, *self.together(depth - 1), "}"]
            else:
                lines += self.block(2)
        return lines

    def results(self):
        values = [
            f"bits_of({name})" if kind in FLOATS else name
            for name, kind in self.scope.varying.items()
        ]
        for name, kind in self.scope.vectors.items():
            element, width = VECTORS[kind]
            wrap = "bits_of" if element in FLOATS else ""
            values.append(
                " + ".join(f"{i + 1}UL * {wrap}(PART({name}, {i}))" for i in range(width))
            )
        return values


def _fixed(lines):
    return [(line, False) for line in lines]


def _optional(lines):
    return [(line, True) for line in lines]


def _helper(rng, name, earlier):
    scope = Scope(varying={"p": "int", "q": "float", "(*pointer)": "uint"})
    body = Body(rng, scope, earlier, "return hash + 1;")
    body.declare_variables(2)
    body.assignable.append("(*pointer)")
    statements = body.block(2)
    prefix = rng.choice(["", "static ", "static inline ", "__attribute__((noinline)) "])
    head = [f"{prefix}ulong {name}(int p, float q, uint *pointer) {{", "ulong hash = 0;"]
    ending = [f"hash = hash * 7 + {value};" for value in body.results()]
    return [
        *_fixed(head + body.declarations),
        *_optional(statements + ending),
        *_fixed(["return hash;", "}"]),
    ]


def _kernel(rng, helpers):
    scope = Scope(
        varying={"id": "int", "lid": "int", "x": "int", "y": "int"},
        uniform={"n": "int", "salt": "uint", "group": "int", "u": "uint"},
        in_kernel=True,
    )
    body = Body(rng, scope, helpers, f"out[{SLOTS - 1} * total + id] = hash; return;")
    body.declarations.append("uint u = salt * 3 + group;")
    body.declare_variables(rng.randint(2, 6))
    statements = []
    sees_groups = rng.random() < 0.7
    head = f"{KERNEL_HEAD}\n{GROUP_HEAD if sees_groups else NO_GROUP_HEAD}"
    head = head.replace("INDEX", rng.choice(["int", "int", "uint", "size_t"]))
    if sees_groups:
        scope.fixed |= {"shared": ("uint", 300, "local"), "tile[1]": ("short", 301, "local")}
    if sees_groups and rng.random() < 0.7:
        body.may_leave = False
        statements += body.together(2)
        body.may_leave = True
    statements += body.block(rng.randint(1, 3)) + body.block(rng.randint(0, 2))
    values = ["hash", *body.results()[4:]]
    ending = [f"out[{slot} * total + id] = {value};" for slot, value in enumerate(values, 4)]
    return [
        *_fixed([head, *body.declarations]),
        *_optional(statements + ending),
        *_fixed(["}"]),
    ]


def generate(seed):
    rng = random.Random(seed)
    helpers = [f"helper{number}" for number in range(rng.choice([0, 0, 1, 2]))]
    lines = [line for n, name in enumerate(helpers) for line in _helper(rng, name, helpers[:n])]
    lines += _kernel(rng, helpers)
    standard = rng.choice(["CL1.2", "CL2.0", "CL3.0"])
    local_size = rng.choice(LOCAL_SIZES)
    ragged = standard != "CL1.2" and rng.random() < 0.4
    while True:
        global_size = tuple(
            size * rng.randint(1, 5) - (rng.randrange(size) if ragged else 0) for size in local_size
        )
        if math.prod(global_size) <= MOST_WORK_ITEMS:
            break
    offset = tuple(rng.choice([0, 0, 5, 2**32 - 9]) for _ in local_size)
    return Case(seed, tuple(lines), standard, global_size, local_size, offset)
