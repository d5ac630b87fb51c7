"""Compile the built-ins into the store that links read.

    python -m aiocl._compiler.library.build OUT_DIR

Each .cl file here is a template, included once for every type and width that `UNITS` gives it,
with that type described by macros (see gentype.h). This runs while the package is being built, so
it can import neither aiocl's native code nor its dependencies.
"""

import hashlib
import os
import re
import sqlite3
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib import metadata, resources
from pathlib import Path
from tempfile import TemporaryDirectory

from aiocl._compiler import ir
from aiocl._compiler.library.store import CHECKED

HERE = Path(__file__).parent
Macros = dict[str, object]

SIGNED = {8: "char", 16: "short", 32: "int", 64: "long"}
BITS = {sign + name: bits for bits, name in SIGNED.items() for sign in ("", "u")}
INTEGERS = tuple(BITS)
FLOATS = ("float", "double")
REALS = (*FLOATS, "half")
BITS |= {"half": 16, "float": 32, "double": 64}
ALL = INTEGERS + REALS
WORDS = ("int", "uint", "long", "ulong", *FLOATS)
WIDTHS = (1, 2, 3, 4, 8, 16)
MEETING = re.compile(r"__aiocl_(barrier|sub_group_(?!size)\w+)")
"""Matches the primitives in which work-items meet."""


def describe(scalar: str, prefix: str = "") -> Macros:
    bits, signed = BITS[scalar], not scalar.startswith("u")
    macros: Macros = {
        "T": scalar,
        "I": SIGNED[bits],
        "U": "u" + SIGNED[bits],
        "BITS": bits,
        "IS_FLOAT": int(scalar in REALS),
        "IS_SIGNED": int(signed),
    }
    if scalar in REALS:
        macros |= {"LOWEST": "(-INFINITY)", "HIGHEST": "INFINITY"}
    else:
        highest = 2 ** (bits - signed) - 1
        macros["LOWEST"] = f"(-{highest}L - 1)" if signed else 0
        macros["HIGHEST"] = f"{highest}L" if highest < 2**63 else "ULONG_MAX"
        macros["WIDE"] = ("" if signed else "u") + SIGNED.get(2 * bits, "")
    return {prefix + name: value for name, value in macros.items()}


def instances(scalars: Sequence[str], widths: Sequence[int] = WIDTHS) -> list[Macros]:
    return [
        describe(scalar) | {"N": width, "SUFFIX": width if width > 1 else ""}
        for scalar in scalars
        for width in widths
    ]


def images() -> list[Macros]:
    types = ("1d", "1d_array", "1d_buffer", "2d", "2d_array", "2d_depth", "2d_array_depth", "3d")
    return [
        {
            "NAME": f"ocl_image{name}_{access}",
            "ACCESS": access.upper(),
            "DIMENSIONS": name[0],
            "AXES": int(name[0]) + ("array" in name),
            "IS_DEPTH": int("depth" in name),
            "IS_BUFFER": int("buffer" in name),
        }
        for name in types
        for access in ("ro", "wo", "rw")
    ]


UNITS: dict[str, list[Macros]] = {
    "convert.cl": [source | describe(to, "TO_") for source in instances(ALL) for to in ALL],
    "integer.cl": instances(INTEGERS),
    "integer_dot.cl": [{}],
    "math.cl": instances(FLOATS),
    "math_parts.cl": instances(FLOATS),
    "math_pi.cl": instances(FLOATS),
    "math_bits.cl": instances(REALS),
    "math_half.cl": instances(["half"]),
    "common.cl": instances(REALS),
    "geometric.cl": instances(FLOATS, (1, 2, 3, 4)),
    "relational.cl": instances(ALL),
    "shuffle.cl": instances(ALL, (2, 4, 8, 16)),
    "vload.cl": instances(ALL, WIDTHS[1:]),
    "vload_half.cl": instances(FLOATS),
    "async_copy.cl": instances(ALL),
    "atomic.cl": instances(WORDS, (1,)),
    "collective.cl": instances((*WORDS, "half"), (1,)),
    "sub_group.cl": instances(["uint"], (1,)),
    "sub_group_values.cl": instances(ALL),
    "image.cl": images(),
    "work_item.cl": [{}],
    "long_long.cl": [{}],
}
# These files are compiled a second time, with CHECKED set, for checked kernels.
UNITS |= {
    CHECKED + name: UNITS[name]
    for name in (
        *("async_copy.cl", "atomic.cl", "collective.cl", "work_item.cl"),
        *("image.cl", "sub_group.cl", "sub_group_values.cl"),
        *("common.cl", "integer.cl", "relational.cl", "vload_half.cl"),
    )
}

CLANG_OPTIONS = (
    *("clang", "-cc1", "-triple", "spir64-unknown-unknown", "-cl-std=CL3.0", "-Wall", "-Werror"),
    *("-O2", "-fwrapv", "-fwrapv-pointer", "-relaxed-aliasing", "-fno-unroll-loops"),
    # Only the primitives that say so are convergent, so the others may move out of loops.
    *("-fno-convergent-functions", "-discard-value-names"),
    # In the interpreter a select costs less than a branch.
    *("-mllvm", "-phi-node-folding-threshold=99"),
    *("-mllvm", "-two-entry-phi-node-folding-threshold=99"),
    *("-emit-llvm", "-o", "-", "-I", str(HERE), "-x", "cl", "-"),
)


def expand(unit: str) -> str:
    lines = [f"#define CHECKED {int(unit.startswith(CHECKED))}"]
    lines += ["#pragma OPENCL EXTENSION cl_khr_fp16 : enable"]
    lines += ["#define __opencl_c_subgroups 1"]
    lines += ['#include "prelude.h"', '#include "primitives.h"', '#include "gentype.h"']
    for macros in UNITS[unit]:
        lines += [f"#define {name} {value}" for name, value in macros.items()]
        lines += [f'#include "{unit.removeprefix(CHECKED)}"']
        lines += [f"#undef {name}" for name in macros]
    return "\n".join(lines)


def compile_unit(unit: str) -> str:
    command = [str(resources.files("ziglang") / "zig"), *CLANG_OPTIONS]
    return subprocess.check_output(command, input=expand(unit), text=True)


def split_functions(unit: str, text: str) -> Iterator[tuple[str | None, str, str, str]]:
    """Yield each function's unit, symbol, IR made to stand alone, and the symbols that it uses."""
    for function in ir.read_module(text).functions():
        if not function.is_defined and function.name.startswith("_Z"):
            continue  # This built-in is another unit's, and its definition must stay in the store.
        ir.make_portable(function)
        if any(map(MEETING.fullmatch, (function.name, *function.uses))):
            # Calls on two sides of a branch must stay two, or other work-items would meet in them.
            function.attributes.append("nomerge")
        owner = unit if function.is_defined else None
        prefix = CHECKED if function.is_defined and unit.startswith(CHECKED) else ""
        yield (
            owner,
            prefix + function.name,
            ir.write_function(function),
            " ".join(sorted(function.uses)),
        )


def digest(unit: str) -> str:
    inputs = [
        HERE / unit.removeprefix(CHECKED),
        Path(__file__),
        HERE.parent / "ir" / "inlining.py",
        *sorted(HERE.glob("*.h")),
    ]
    content = b"".join(path.read_bytes() for path in inputs) + metadata.version("ziglang").encode()
    return hashlib.sha256(content).hexdigest()[:16]


def stored_digests(path: Path) -> dict[str, str]:
    if not path.exists():
        return {}
    with closing(sqlite3.connect(path)) as store:
        return dict(store.execute("SELECT name, digest FROM units"))


def build(folder: Path) -> None:
    path = folder / "builtins.db"
    stored, wanted = stored_digests(path), {unit: digest(unit) for unit in UNITS}
    if stored == wanted:
        return
    stale = [unit for unit in UNITS if stored.get(unit) != wanted[unit]]
    folder.mkdir(parents=True, exist_ok=True)
    # A running program may have the old store open, so the new one replaces it whole.
    with TemporaryDirectory(prefix=path.name, dir=folder) as scratch:
        draft = Path(scratch, path.name)
        with closing(sqlite3.connect(draft)) as store, ThreadPoolExecutor(os.cpu_count()) as pool:
            store.execute("CREATE TABLE units (name, digest)")
            store.execute("CREATE TABLE functions (unit, symbol PRIMARY KEY, ir, uses)")
            store.executemany("INSERT INTO units VALUES (?, ?)", wanted.items())
            if fresh := sorted(wanted.keys() - stale):
                store.execute("ATTACH ? AS old", (str(path),))
                # Declarations belong to no one unit.
                store.executemany(
                    "INSERT INTO functions SELECT * FROM old.functions WHERE unit IS ?",
                    [(unit,) for unit in (*fresh, None)],
                )
            for unit, module in zip(stale, pool.map(compile_unit, stale), strict=True):
                store.executemany(
                    "INSERT OR REPLACE INTO functions VALUES (?, ?, ?, ?)",
                    split_functions(unit, module),
                )
            store.commit()
        draft.replace(path)


if __name__ == "__main__":
    build(Path(sys.argv[1]))
