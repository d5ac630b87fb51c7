"""Walks every overload: the specification lists it, Clang declares it, and the library has it."""

import json
import re
import subprocess
from importlib import resources

import pytest
from builtin_harness import ENABLE_HALF, REALS, WIDTHS, WITH_HALF, suffix

from aiocl._compiler import ir, library
from aiocl._model import SUB_GROUP_EXTENSIONS
from aiocl._model.target import EXTENSIONS, FEATURES

MODES = ("", "_rte", "_rtz", "_rtp", "_rtn")
VECTORS = WIDTHS[1:]
# How many types a gentype stands for.
FLOAT, REAL, INTEGER, ANY = 6, 18, 48, 66


def each(names, count):
    return dict.fromkeys(names.split() if isinstance(names, str) else names, count)


def specified_since_1_2(spaces):
    """The number of overloads of each name, where a pointer can be to this many writable spaces."""
    counts = each(
        """acos acosh acospi asin asinh asinpi atan atan2 atanh atanpi atan2pi cbrt ceil copysign
        cos cosh cospi erfc erf exp exp2 exp10 expm1 fabs fdim floor fma fmod hypot ilogb lgamma
        log log2 log10 log1p logb mad maxmag minmag nan nextafter pow pown powr remainder rint
        rootn round rsqrt sin sinh sinpi sqrt tan tanh tanpi tgamma trunc degrees radians sign
        isequal isnotequal isgreater isgreaterequal isless islessequal islessgreater isfinite
        isinf isnan isnormal isordered isunordered signbit""",
        REAL,
    )
    counts |= each("fmax fmin ldexp mix step smoothstep", REAL + 15)
    counts |= each("fract frexp lgamma_r modf remquo sincos", REAL * spaces)
    reduced = "cos divide exp exp2 exp10 log log2 log10 powr recip rsqrt sin sqrt tan"
    counts |= each([p + name for p in ("half_", "native_") for name in reduced.split()], FLOAT)
    counts |= each("abs abs_diff add_sat hadd rhadd clz mad_hi mad_sat mul_hi", INTEGER)
    counts |= each("rotate sub_sat popcount", INTEGER) | each("upsample", 36)
    counts |= each("mad24 mul24", 12)
    counts |= each("min max clamp", ANY + 55) | each("any all", 24)
    counts |= {"cross": 6} | each("dot distance length normalize", 12)
    counts |= each("fast_distance fast_length fast_normalize", 4)
    counts |= {"bitselect": ANY, "select": 2 * ANY} | each("shuffle shuffle2", 11 * 4 * 4)
    for scalar in WITH_HALF:
        variants = [s + m for s in (("",) if scalar in REALS else ("", "_sat")) for m in MODES]
        counts |= each([f"convert_{scalar}{suffix(n)}{v}" for n in WIDTHS for v in variants], 11)
    counts |= each([f"vload{n}" for n in VECTORS], 11 * (spaces + 1))
    counts |= each([f"vstore{n}" for n in VECTORS], 11 * spaces)
    halves = [f"_half{suffix(n)}" for n in WIDTHS] + [f"a_half{n}" for n in VECTORS]
    counts |= each([f"vload{half}" for half in halves], spaces + 1)
    counts |= each([f"vstore{half}{mode}" for half in halves for mode in MODES], 2 * spaces)
    counts |= each("async_work_group_copy async_work_group_strided_copy", 2 * ANY)
    counts |= {"prefetch": ANY, "wait_group_events": 1}
    counts |= each("barrier mem_fence read_mem_fence write_mem_fence", 1)
    queries = "work_dim global_size global_id local_size local_id num_groups group_id global_offset"
    counts |= each([f"get_{query}" for query in queries.split()], 1)
    for key in ("add", "sub", "xchg", "inc", "dec", "cmpxchg", "min", "max", "and", "or", "xor"):
        counts |= {f"atomic_{key}": 6 if key == "xchg" else 4, f"atom_{key}": 8}
    return counts


def specified_since_2_0(generic):
    spaces, pairs = (1, 1) if generic else (2, 6)
    counts = specified_since_1_2(1 if generic else 3)
    # Half of all overloads are conversions, which are the same in every version.
    counts = {name: count for name, count in counts.items() if not name.startswith("convert_")}
    atomics = each("store load exchange", 6 * spaces) | each("flag_test_and_set flag_clear", spaces)
    atomics |= each("compare_exchange_strong compare_exchange_weak", 6 * pairs)
    atomics |= each("fetch_or fetch_xor fetch_and fetch_min fetch_max", 4 * spaces)
    atomics |= each("fetch_add fetch_sub", 5 * spaces)
    for name, count in atomics.items():
        counts |= {f"atomic_{name}": count, f"atomic_{name}_explicit": 2 * count}
    counts |= {"atomic_init": 6 * spaces, "atomic_work_item_fence": 1, "work_group_barrier": 2}
    counts |= each("get_enqueued_local_size get_global_linear_id get_local_linear_id", 1)
    counts |= each("work_group_all work_group_any", 1) | {"work_group_broadcast": 21}
    for form in ("reduce", "scan_inclusive", "scan_exclusive"):
        counts |= each([f"work_group_{form}_{name}" for name in ("add", "min", "max")], 7)
    counts |= each("ctz bit_reverse bitfield_insert", INTEGER)
    counts |= each("bitfield_extract_signed bitfield_extract_unsigned", INTEGER)
    counts |= {"dot": 16, "dot_acc_sat": 4}
    for signs in ("uu_uint", "ss_int", "us_int", "su_int"):
        counts |= each([f"dot_4x8packed_{signs}", f"dot_acc_sat_4x8packed_{signs}"], 1)
    return counts | specified_for_sub_groups() | ({"get_fence": 2} if generic else {})


def specified_for_sub_groups():
    scalars, forms = 11, ("reduce", "scan_inclusive", "scan_exclusive")
    counts = each(
        """all any elect non_uniform_all non_uniform_any ballot inverse_ballot ballot_bit_extract
        ballot_bit_count ballot_inclusive_scan ballot_exclusive_scan ballot_find_lsb
        ballot_find_msb""",
        1,
    )
    counts |= {"barrier": 2} | each("broadcast non_uniform_broadcast", ANY)
    counts |= each("broadcast_first non_uniform_all_equal rotate clustered_rotate", scalars)
    counts |= each("shuffle shuffle_xor shuffle_up shuffle_down", scalars)
    counts |= each([f"{form}_{key}" for form in forms for key in ("add", "min", "max")], scalars)
    for form in (*(f"non_uniform_{form}" for form in forms), "clustered_reduce"):
        counts |= each([f"{form}_{key}" for key in ("add", "mul", "min", "max")], scalars)
        for key in ("and", "or", "xor"):
            counts |= {f"{form}_{key}": 8, f"{form}_logical_{key}": 1}
    queries = [
        "sub_group_size",
        "max_sub_group_size",
        "num_sub_groups",
        "enqueued_num_sub_groups",
        "sub_group_id",
        "sub_group_local_id",
    ]
    queries += [f"sub_group_{test}_mask" for test in ("eq", "ge", "gt", "le", "lt")]
    counts = {f"sub_group_{name}": count for name, count in counts.items()}
    return counts | each([f"get_{query}" for query in queries], 1)


def clang(source, version, generic, *options):
    names = [row.name for row in EXTENSIONS if row.affects_language] + list(FEATURES)
    enabled = [f"+{name}" for name in names if generic or "generic" not in name]
    command = [resources.files("ziglang") / "zig", "clang", "-cc1", "-triple", "spir64"]
    command += [f"-cl-std={version}", f"-cl-ext=-all,{','.join(enabled)}", "-w", *options]
    command += [f"-D{name}=1" for name in SUB_GROUP_EXTENSIONS]
    command += ["-fdeclare-opencl-builtins", "-include", library.PRELUDE, "-x", "cl", "-"]
    return subprocess.run(command, input=ENABLE_HALF + source, capture_output=True, text=True)


def declared_overloads(names, version, generic):
    """Clang keeps the candidates of a call that matches none, and its AST dump shows them."""
    calls = "".join(f"{name}(0, 0, 0, 0, 0, 0, 0, 0);" for name in names)
    options = ["-fno-spell-checking", "-ast-dump=json", "-ast-dump-filter=probe"]
    overloads = {name: [] for name in names}

    def collect(node):
        only = [node["referencedDecl"]] if "referencedDecl" in node else []
        for candidate in node.get("lookups", only):
            overloads[candidate["name"]].append(parameters(candidate["type"]["qualType"]))

    dump = clang(f"void probe(void) {{ {calls} }}", version, generic, *options).stdout
    json.loads(dump, object_hook=lambda node: collect(node) or node)
    return overloads


def parameters(function_type):
    """Clang prints a vector's width after the whole declarator: move it to the scalar's name."""
    text = re.sub(r" __attribute__\(\(ext_vector_type\((\d+)\)\)\)", r"<\1>", function_type)
    listed = re.search(r"\((.*)\)", text)[1].replace("unsigned ", "u")
    listed = re.sub(r"__(size_t|ptrdiff_t)", r"\1", listed)
    listed = re.sub(r"_Atomic\((\w+)\)", r"atomic_\1", listed).split(", ")
    return [
        re.sub(r"(\w+)(.*)<(\d+)>", r"\1\3\2", one) for one in listed if one not in ("", "void")
    ]


def signature(text):
    """The result and parameter types in a `declare` or a `define`."""
    types = (
        r"<\d+ x \w+>|ptr(?: addrspace\(\d\))?|target\(.*?\)|\b(?:void|half|float|double|i\d+)\b"
    )
    head = re.sub(r"\b(range|nofpclass|initializes)\(+[^)]*\)+", "", text.partition("\n")[0])
    return re.findall(types, re.sub(r"@\w+", "", head))


@pytest.mark.parametrize(
    ("version", "generic"), [("CL1.2", False), ("CL3.0", False), ("CL3.0", True)]
)
def test_every_overload_resolves(version, generic):
    specified = specified_since_1_2(3) if version == "CL1.2" else specified_since_2_0(generic)
    overloads = declared_overloads(specified, version, generic)
    assert not {name for name, count in specified.items() if len(overloads[name]) < count}

    calls = [
        f"{name}({', '.join('event' if t == 'event_t' else f'*({t} *)p' for t in types)});"
        for name, candidates in overloads.items()
        for types in candidates
    ]
    if generic:
        calls += [f"to_{space}(p);" for space in ("global", "local", "private")]
    source = "void walk(void *p, event_t event) {\n" + "\n".join(calls) + "\n}"
    result = clang(source, version, generic, "-O0", "-emit-llvm", "-o", "-")
    assert result.returncode == 0, result.stderr[:2000]
    declarations = re.finditer(r"^declare .*?@(\w+)\(.*", result.stdout, re.M)
    used = {match[1]: signature(match[0]) for match in declarations}
    assert len(used) == len(set(calls))

    resolved = library.resolve(used)
    assert not used.keys() - resolved.keys()
    assert not {symbol for symbol, types in used.items() if signature(resolved[symbol]) != types}
    undefined = {symbol for symbol, text in resolved.items() if text.startswith("declare")}
    assert all(symbol.startswith(("llvm.", "__aiocl_")) for symbol in undefined)


def test_a_link_gets_only_what_it_uses():
    resolved = library.resolve(["_Z3sinf", "printf", "users_own"])
    assert resolved.keys() == {"_Z3sinf", "__aiocl_sin_f32"}


def test_every_overload_for_images_resolves():
    names = [f"{verb}_image{end}" for verb in ("read", "write") for end in ("f", "h", "i", "ui")]
    queries = (
        "width",
        "height",
        "depth",
        "dim",
        "array_size",
        "channel_order",
        "channel_data_type",
    )
    overloads = declared_overloads(names + [f"get_image_{one}" for one in queries], "CL3.0", True)
    source = "".join(
        f"void f{name}{number}({', '.join(f'{type} p{i}' for i, type in enumerate(types))})"
        f"{{ {name}({', '.join(f'p{i}' for i in range(len(types)))}); }}\n"
        for name, candidates in overloads.items()
        for number, types in enumerate(candidates)
    )
    result = clang(source, "CL3.0", True, "-O0", "-emit-llvm", "-o", "-")
    assert result.returncode == 0, result.stderr[:2000]
    plain = ir.with_plain_handles(result.stdout.encode()).decode()
    used = {m[1]: signature(m[0]) for m in re.finditer(r"^declare .*?@(\w+)\(.*", plain, re.M)}
    assert len(used) == sum(map(len, overloads.values())) > 250
    for is_checked in (False, True):
        resolved = library.resolve(used, is_checked)
        assert {symbol: signature(resolved.get(symbol, "")) for symbol in used} == used
