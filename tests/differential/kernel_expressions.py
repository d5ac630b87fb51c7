"""Random expressions that mean the same, and are defined, in OpenCL C and in GNU C."""

from dataclasses import dataclass, field

BITS = {"char": 8, "short": 16, "int": 32, "long": 64}
BITS |= {f"u{name}": bits for name, bits in BITS.items()}
INTEGERS = tuple(BITS)
FLOATS = ("float", "double")
SCALARS = (*INTEGERS, "int", "uint", "int", "uint", "float", *FLOATS)
VECTORS = {
    f"{element}{width}": (element, width) for element in (*INTEGERS, "float") for width in (2, 4, 8)
}
INPUT_LENGTH = 4096
INPUTS = {"uint": "words", "uchar": "bytes", "short": "shorts", "float": "reals", "long": "longs"}
CONSTANT_ARRAYS = {"primes": ("uint", 8, "constant"), "squares": ("short", 12, "constant")}
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


def unsigned(kind):
    return kind if kind.startswith("u") else f"u{kind}"


@dataclass
class Scope:
    """The variables in sight, as name -> type. `uniform` ones are alike across a work-group."""

    varying: dict = field(default_factory=dict)
    uniform: dict = field(default_factory=dict)
    counters: list = field(default_factory=list)
    vectors: dict = field(default_factory=dict)
    arrays: dict = field(default_factory=dict)  # name -> (element type, length)
    # The arrays whose addresses are constants, as name -> (element type, length, address space).
    fixed: dict = field(default_factory=lambda: dict(CONSTANT_ARRAYS))
    in_kernel: bool = False


class Expressions:
    """With `uniform`, only values that every work-item of a group agrees on are used."""

    def __init__(self, rng, scope, uniform=False):
        self.rng, self.scope, self.uniform = rng, scope, uniform

    def constant(self, kind):
        rng = self.rng
        if kind in FLOATS:
            return f"({rng.randint(-64, 64) / 8}{'f' if kind == 'float' else ''})"
        bits = BITS[kind]
        power = 2 ** rng.randrange(bits)
        edges = [0, 1, 2**bits - 1, 2 ** (bits - 1), power, power - 1]
        value = rng.choice([rng.randrange(10), rng.choice(edges), rng.getrandbits(bits)])
        return f"(({kind}){value}{'UL' if bits == 64 else 'U'})"

    def cast(self, text, source, kind):
        if source == kind:
            return text
        if source in FLOATS and kind not in FLOATS:
            return f"(({kind})truncated_{source}({text}))"
        return f"(({kind}){text})"

    def index(self, length, depth):
        return f"{self.scalar('uint', depth)} % {length}U"

    def input_index(self, depth):
        """Every shape of address that an interpreter might treat specially."""
        rng, scope = self.rng, self.scope
        small = [str(rng.randrange(9)), "n"]
        shapes = [self.index(INPUT_LENGTH, depth), rng.choice(small)]
        if not self.uniform:
            step = rng.choice(small + scope.counters)
            shapes += [f"id + {step}", f"id * {rng.randint(2, 3)} + {step}", f"2000 - id + {step}"]
            shapes += [f"y * 37 + x + {step}", f"x * 5 + y + {step}", f"lid + group + {step}"]
            shapes += [f"y + {step}", "(uchar)(id + 200)", "id / 2", "(short)(id + 32700) & 4095"]
        return rng.choice(shapes)

    def address_arithmetic(self):
        """A `long` that is computed from constant addresses, but does not depend on them."""
        rng = self.rng
        name, (element, length, space) = rng.choice(list(self.scope.fixed.items()))
        a, b = (f"&{name}[{rng.randrange(length)}]" for _ in range(2))
        other = f"(size_t){rng.choice(list(self.scope.fixed))}"
        narrow, number = rng.choice(["uchar", "ushort", "uint"]), rng.randrange(1, 99)
        forms = [
            f"{a} - {b}",
            f"{a} - {name}",
            f"{a} {rng.choice(COMPARISONS)} {b}",
            f"(size_t){a} % sizeof {name}[0]",
            f"({narrow})(({narrow})(size_t){a} - ({narrow})(size_t){b})",
            f"((size_t){a} ^ {number}) ^ (size_t){a}",
            f"((size_t){a} + {other} + {number}) - ({other} + (size_t){b})",
            f"~(size_t){a} + (size_t){b}",
            f"({self.condition(0)} ? {a} : {b}) - {name}",
        ]
        if space == "constant":  # local memory may be unset, or another work-item's to write
            distance = f"{rng.randrange(length)} * sizeof *{name}"
            forms += [
                f"*(constant {element} *)((size_t){name} + {distance})",
                f"*landmarks[{self.index(3, 0)}]",
                "landmarks[2] - primes",
            ]
        return f"((long)({rng.choice(forms)}))"

    def leaf(self, kind, depth):
        rng, scope = self.rng, self.scope
        roll = rng.random()
        if roll < 0.04:
            return self.cast(self.address_arithmetic(), "long", kind)
        if roll < 0.2:
            return self.constant(kind)
        if roll < 0.33 and scope.in_kernel and depth >= 0:
            source = rng.choice(list(INPUTS))
            return self.cast(f"{INPUTS[source]}[{self.input_index(depth - 1)}]", source, kind)
        if not self.uniform:
            if roll < 0.42 and scope.arrays and depth >= 0:
                name, (source, length) = rng.choice(list(scope.arrays.items()))
                place = rng.choice([rng.randrange(length), self.index(length, depth - 1)])
                return self.cast(f"{name}[{place}]", source, kind)
            if roll < 0.5 and scope.vectors:
                name, vector = rng.choice(list(scope.vectors.items()))
                source, width = VECTORS[vector]
                return self.cast(f"PART({name}, {rng.randrange(width)})", source, kind)
            if roll < 0.6 and scope.counters:
                return self.cast(rng.choice(scope.counters), "int", kind)
        names = scope.uniform if self.uniform or roll > 0.88 else scope.varying
        name, source = rng.choice(list((names or scope.varying).items()))
        return self.cast(name, source, kind)

    def condition(self, depth):
        rng = self.rng
        roll = rng.random()
        if roll < 0.2 and depth > 0:
            operator = rng.choice(["&&", "||", "^", "&"])
            return f"({self.condition(depth - 1)} {operator} {self.condition(depth - 1)})"
        if roll < 0.5:
            return f"({self.index(rng.randint(2, 7), depth - 1)} {rng.choice(['==', '!='])} 1)"
        if roll < 0.6 and self.scope.in_kernel and not self.uniform:
            name = rng.choice(["id", "lid", "x", "y"])
            return f"({name} {rng.choice(COMPARISONS)} {rng.choice(['n', rng.randrange(140)])})"
        kind = rng.choice(SCALARS)
        left, right = self.scalar(kind, depth - 1), self.scalar(kind, depth - 1)
        return f"({rng.choice(['', '', '!'])}({left} {rng.choice(COMPARISONS)} {right}))"

    def scalar(self, kind, depth):
        rng = self.rng
        roll = rng.random()
        if depth <= 0 or roll < 0.12:
            return self.leaf(kind, min(depth, 0))
        if roll < 0.27:
            source = rng.choice(SCALARS)
            return self.cast(self.scalar(source, depth - 1), source, kind)
        if roll < 0.32:
            return self.cast(self.condition(depth - 1), "int", kind)
        a, b = self.scalar(kind, depth - 1), self.scalar(kind, depth - 1)
        if roll < 0.4:
            return f"(({kind})({self.condition(depth - 1)} ? {a} : {b}))"
        forms = self.float_forms(a, b) if kind in FLOATS else self.integer_forms(kind, a, b)
        return f"(({kind})({rng.choice(forms)}))"

    def float_forms(self, a, b):
        # Single-precision division and square roots are exact only by a build option.
        arithmetic = [f"{a} {operator} {b}" for operator in "++--**/"]
        return [*arithmetic, f"-{a}", f"fabs({a})", f"floor({a})", f"sqrt(fabs({a}))"]

    def integer_forms(self, kind, a, b):
        rng, bits = self.rng, BITS[kind]
        wide = "ulong" if bits == 64 else "uint"
        count = rng.choice([f"({b} & {bits - 1})", rng.randrange(bits)])
        divisor = rng.choice([f"(({b} & 63) + 1)", f"(({kind}){rng.choice([2, 3, 7, 8, 100])})"])
        return [
            *(f"({wide}){a} {operator} ({wide}){b}" for operator in "++--**"),
            *(f"{a} {operator} {b}" for operator in "&|^"),
            *(f"{a} {operator} {divisor}" for operator in "/%"),
            f"divide_{kind}({a}, {b})",
            f"({wide}){a} << {count}",
            f"{a} >> {count}",
            f"~{a}",
            f"(short){a} * (char){b} + 3",
            *(f"CALL({name}, {kind}, {a}, {b})" for name in ("min", "max", "rotate", "mul_hi")),
            f"CALL({rng.choice(['add_sat', 'sub_sat', 'hadd'])}, {kind}, {a}, {b})",
            f"CALL1({rng.choice(['popcount', 'clz', 'abs'])}, {kind}, {a})",
        ]

    def vector(self, kind, depth):
        rng = self.rng
        element, width = VECTORS[kind]
        roll = rng.random()
        if depth <= 0 or roll < 0.15:
            names = [name for name, other in self.scope.vectors.items() if other == kind]
            if names and rng.random() < 0.8:
                return rng.choice(names)
            return f"MAKE({kind}, {', '.join(self.leaf(element, 0) for _ in range(width))})"
        if roll < 0.35:
            source = rng.choice(
                [name for name, (e, w) in VECTORS.items() if w == width and e in INTEGERS]
            )
            return f"CONVERT({kind}, {self.vector(source, depth - 1)})"
        if roll < 0.42 and element in INTEGERS:
            size = BITS[element] * width
            same = [name for name, (e, w) in VECTORS.items() if BITS.get(e, 0) * w == size]
            return f"REINTERPRET({kind}, {self.vector(rng.choice(same), depth - 1)})"
        a, b = self.vector(kind, depth - 1), self.vector(kind, depth - 1)
        if roll < 0.55:
            order = ", ".join(str(rng.randrange(width)) for _ in range(width))
            return f"SWIZZLE{width}({a}, {order})"
        if element == "float":
            return f"({a} {rng.choice('+-*')} {b})"
        plain = f"{unsigned(element)}{width}"
        forms = [
            *(f"REINTERPRET({plain}, {a}) {op} REINTERPRET({plain}, {b})" for op in "+-*"),
            *(f"{a} {operator} {b}" for operator in ("&", "|", "^", rng.choice(COMPARISONS))),
            f"{a} >> ({b} & ({element}){BITS[element] - 1})",
            f"{a} / (({b} & ({element})7) + ({element})1)",
            f"CHOOSE({kind}, {a} < {b}, {self.vector(kind, 0)}, {self.vector(kind, 0)})",
        ]
        return f"REINTERPRET({kind}, {rng.choice(forms)})"
