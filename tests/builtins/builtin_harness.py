"""Evaluates OpenCL C expressions over NumPy arrays, through the public API."""

import itertools

import numpy as np

import aiocl

DTYPES = {
    "char": np.int8,
    "uchar": np.uint8,
    "short": np.int16,
    "ushort": np.uint16,
    "int": np.int32,
    "uint": np.uint32,
    "long": np.int64,
    "ulong": np.uint64,
    "float": np.float32,
    "double": np.float64,
}
WITH_HALF = DTYPES | {"half": np.float16}
NAMES = {np.dtype(dtype): name for name, dtype in WITH_HALF.items()}
ENABLE_HALF = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#line 1\n"
FLOATS = ("float", "double")
REALS = (*FLOATS, "half")
INTEGERS = tuple(name for name in DTYPES if name not in FLOATS)
WIDTHS = (1, 2, 3, 4, 8, 16)


def suffix(width):
    return "" if width == 1 else str(width)


def signed(scalar):
    return NAMES[np.dtype(f"i{np.dtype(WITH_HALF[scalar]).itemsize}")]


def unsigned(scalar):
    return "u" + signed(scalar)


async def run(source, global_size, arrays, local_size=None, options="-cl-std=CL3.0"):
    """Run the kernel `test` on copies of `arrays`, and return them as it left them."""
    async with aiocl.open_context() as ctx:
        program = await ctx.build_program(ENABLE_HALF + source, options=options)
        queue = ctx.create_queue()
        buffers = [ctx.create_buffer(array) for array in arrays]
        kernel = program.create_kernel("test")
        await queue.enqueue_kernel(kernel, global_size, local_size, args=buffers)
        return [await queue.read(buffer) for buffer in buffers]


async def evaluate(expressions, inputs, width=1, locals_="", options="-cl-std=CL3.0"):
    """Evaluate each expression for every `width` elements of the equally long `inputs`.

    `expressions` maps OpenCL C text to the scalar type of its result, and `inputs` maps variables
    to arrays. In the text and in `locals_`, `#` stands for the width: `convert_int#(x)`.
    """
    n = suffix(width)
    count = len(next(iter(inputs.values())))
    padded = -(-count // width) * width
    arrays = [np.resize(array, padded) for array in inputs.values()]
    parameters, lines = [], ["size_t i = get_global_id(0);", locals_]
    for name, array in inputs.items():
        parameters.append(f"global const {NAMES[array.dtype]} *{name}_in")
        load = f"vload#(i, {name}_in)" if n else f"{name}_in[i]"
        lines.append(f"{NAMES[array.dtype]}# {name} = {load};")
    for row, (text, scalar) in enumerate(expressions.items()):
        out = f"(global {scalar} *)(out + {row * padded})"
        lines.append(f'_Static_assert(sizeof({text}) == sizeof({scalar}#), "result type");')
        lines.append(f"vstore#({text}, i, {out});" if n else f"({out})[i] = {text};")
    body = "\n".join(lines).replace("#", n)
    source = f"kernel void test({', '.join(parameters)}, global ulong *out) {{\n{body}\n}}"
    blank = np.zeros((len(expressions), padded), np.uint64)
    *_, out = await run(source, (padded // width,), [*arrays, blank], options=options)
    rows = zip(expressions.items(), out, strict=True)
    return {text: row.view(WITH_HALF[scalar])[:count] for (text, scalar), row in rows}


def assert_same(got, expected, label, **inputs):
    """Equal in every bit, except that any NaN is as good as another."""
    expected = np.asarray(expected).astype(got.dtype)
    same = (got == expected) & (np.signbit(got) == np.signbit(expected))
    wrong = np.flatnonzero(~(same | ((got != got) & (expected != expected))))
    if wrong.size:
        at = wrong[0]
        given = {name: array[at] for name, array in inputs.items()}
        raise AssertionError(f"{label} of {given} is {got[at]!r}, not {expected[at]!r}")


def integer_edges(scalar):
    info = np.iinfo(WITH_HALF[scalar])
    values = {info.min, info.min + 1, -2, -1, 0, 1, 2, info.bits, info.max // 2, info.max - 1}
    return np.array(sorted(v for v in values | {info.max} if v >= info.min), WITH_HALF[scalar])


def float_edges(scalar):
    info = np.finfo(WITH_HALF[scalar])
    values = [0, info.smallest_subnormal, info.tiny, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 1 - info.epsneg]
    values += [1 + info.eps, 1 / info.eps + 1, 2 / info.eps, info.max, np.inf, np.nan]
    positive = np.array(values, WITH_HALF[scalar])
    return np.concatenate([positive, -positive])


def random_bits(rng, scalar, count):
    return np.frombuffer(rng.bytes(count * np.dtype(WITH_HALF[scalar]).itemsize), WITH_HALF[scalar])


def random_values(rng, scalar, count):
    """Values of every size; for floats, most are where functions do something of interest."""
    anything = random_bits(rng, scalar, count)
    if scalar not in REALS:
        return anything >> rng.integers(0, 8 * anything.itemsize, count).astype(anything.dtype)
    spread = rng.uniform(-1, 1, count) * rng.choice([1e-4, 1, 1, 2, 10, 100, 750, 1e6], count)
    return np.where(rng.random(count) < 0.2, anything, spread.astype(anything.dtype))


def operands(scalars, count, seed=0):
    """One array for each type: all combinations of edge values, then `count` random ones."""
    rng = np.random.default_rng(seed)
    edges = [float_edges(s) if s in REALS else integer_edges(s) for s in scalars]
    if len(scalars) > 2:
        edges = [values[:: 1 + len(values) // 16] for values in edges]
    columns = zip(*itertools.product(*edges), strict=True)
    return [
        np.concatenate([np.array(column), random_values(rng, scalar, count)])
        for scalar, column in zip(scalars, columns, strict=True)
    ]
