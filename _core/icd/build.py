"""Describes the OpenCL driver's shared library to setuptools, and generates its entry points.

The entry points come from the same table of the C API that the Python side uses, so the two always
agree on each function's number and arguments. They are written to `entry_points.h`, which shim.c
includes.
"""

import runpy
from pathlib import Path

from setuptools import Extension

HERE = Path(__file__).resolve().parent
HEADERS = ["icd/python", "icd/fork", "icd/leaks", "pool/float_environment"]
TABLES = [
    "aiocl/_model/capi/functions.py",
    "aiocl/_model/capi/queries.py",
    "aiocl/_icd/identity.py",
    "aiocl/_model/extensions.py",
]
_functions, _queries, _identity, _extensions = (
    runpy.run_path(str(HERE.parents[1] / path)) for path in TABLES
)
FUNCTIONS, QUERIES = _functions["FUNCTIONS"], _queries["QUERIES"]
PLATFORM = _identity["PLATFORM"] | _identity["extension_answers"](
    [(row.name, row.version) for row in _extensions["EXTENSIONS"]]
)
# Calls that still succeed after the driver has shut down.
CLEAN_UP = (
    *("clRetain", "clRelease", "clFlush", "clFinish", "clWaitForEvents"),
    *("clEnqueueUnmap", "clEnqueueSVMUnmap", "clEnqueueSVMFree"),
)
# Calls that make no command or object, so the caller's stack is taken only if a tool asks for it.
NO_CALL_SITE = ("clGet", "clSetKernel", "clRetain", "clRelease", "clFlush")
C_TYPES = {
    "int32": "int32_t",
    "uint32": "uint32_t",
    "uint64": "uint64_t",
    "size": "size_t",
    "pointer": "void *",
    None: "void",
}


def entry_points() -> str:
    """C text: for each function a body that passes its arguments on, then the dispatch table."""
    functions = FUNCTIONS.values()
    lines = []
    for index, function in enumerate(functions):
        types = [C_TYPES[scalar] for scalar in function.parameters]
        parameters = ", ".join(f"{name} a{i}" for i, name in enumerate(types)) or "void"
        words = "".join(f"(uint64_t)a{i}, " for i in range(len(types)))
        result = C_TYPES[function.returns]
        errcode = function.position("errcode")
        lines += [
            f"static {result} forward_{function.name}({parameters}) {{",
            f"    uint64_t words[] = {{{words}0}};",
            f"    {f'return ({result})' if function.returns else ''}forward(",
            f"        {index}, words, {len(types)}, {int(function.result == 'code')},",
            f"        {'NULL' if errcode is None else f'a{errcode}'});",
            "}",
        ]
    lines += [
        f"#define MAX_PARAMETERS {max(len(function.parameters) for function in functions)}",
        f"enum {{ {', '.join(f'{function.name}_index' for function in functions)} }};",
        "static void *const dispatch_table[] = {",
        *(f"    forward_{function.name}," for function in functions),
        "};",
        "static const bool is_clean_up[] = {",
        *(f"    {int(function.name.startswith(CLEAN_UP))}," for function in functions),
        "};",
        "static const int new_event_position[] = {",
        *(f"    {function.position('new_event') or 0}," for function in functions),
        "};",
        "static const bool has_call_site[] = {",
        *(f"    {int(not function.name.startswith(NO_CALL_SITE))}," for function in functions),
        "};",
    ]
    return "\n".join(lines) + "\n"


def platform_answers() -> str:
    """C text: the answer to each query of clGetPlatformInfo."""
    lines = [
        "static const struct answer platform_answers[] = {",
    ]
    for name, value in PLATFORM.items():
        data = QUERIES[name].encode(value)
        escaped = "".join(f"\\{byte:o}" for byte in data)
        lines.append(f'    {{{QUERIES[name].code}, {len(data)}, "{escaped}"}},')
    return "\n".join([*lines, "    {0},", "};", ""])


def extensions(build_dir: Path) -> list[Extension]:
    generated = build_dir / "icd" / "entry_points.h"
    generated.parent.mkdir(parents=True, exist_ok=True)
    text = entry_points() + platform_answers()
    if not generated.exists() or generated.read_text() != text:
        generated.write_text(text)
    return [
        Extension(
            "aiocl._icd.libaiocl",
            sources=[f"_core/icd/{name}.c" for name in ("shim", "python", "fork", "leaks")],
            depends=[*(f"_core/{name}.h" for name in HEADERS), *TABLES],
            include_dirs=[str(generated.parent)],
            libraries=["dl", "m", "pthread"],
            extra_compile_args=["-fvisibility=hidden"],
            # A loader may dlclose its drivers, but an interpreter cannot be unloaded.
            extra_link_args=["-Wl,-z,nodelete", "-Wl,-Bsymbolic"],
        )
    ]
