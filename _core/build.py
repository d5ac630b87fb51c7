"""Turns the folders here into the extension modules of the packages of `aiocl._core`.

A `.pyx` file is one module: `pool/workers.pyx` becomes `aiocl._core.pool.workers`. A `.tp` file is
a Tempita template, which sees the instruction table. A `.pyx.tp` file holds handlers, and becomes
one module for each instruction set; a `.pxi.tp` file is a part that one of those includes. The
folders `signals` and `icd` are plain C, and the second has a build script of its own.

The Python modules that every command goes through are compiled too. Each has a `.pxd` file beside
it, which gives C types to its classes' attributes and methods.
"""

import platform
import runpy
from pathlib import Path

from Cython import Tempita
from Cython.Build import cythonize
from setuptools import Extension

SOURCES = Path("_core")
PACKAGE = Path("aiocl")
PLAIN_C = ("icd", "signals")
HEADER_FOLDERS = ["machine", "handlers", "handlers/access", "bytecode"]
TABLE = runpy.run_path("aiocl/_core/bytecode/instructions.py")
LAYOUT = runpy.run_path("aiocl/_core/bytecode/layout.py")
PROBLEMS = runpy.run_path("aiocl/_core/shadow/report.py")["Problem"]
DIRECTIVES = {"language_level": 3, "boundscheck": False, "wraparound": False, "cdivision": True}
# These modules must behave just as Python would run them, so their annotations mean nothing here.
PYTHON_DIRECTIVES = {"language_level": 3, "annotation_typing": False, "nonecheck": True}
FLAGS = ["-g0", "-fno-strict-aliasing"]
# A command makes hundreds of calls into Python, and each one through the PLT has another jump.
USUAL_FLAGS = [*FLAGS, "-O2", "-fno-plt"]
# Cython makes a wrong cast if a `cpdef` method is used as a value, which must not go unseen.
PYTHON_FLAGS = [*USUAL_FLAGS, "-Werror=incompatible-pointer-types"]
# Results stay IEEE 754: these only let the compiler ignore errno and the exception flags.
LOOP_FLAGS = [*FLAGS, "-O3", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off", "-w"]
# The watch's loops pass constants to its rules, which pays only if those are really inlined. And
# they keep their variables in registers only if the loops are not inlined in turn.
WATCH_FLAGS = [
    *FLAGS,
    "-O3",
    "-DCYTHON_INLINE=inline __attribute__((always_inline))",
    "-fno-inline",
]
INSTRUCTION_SETS = {"baseline": []}
if platform.machine() == "x86_64":
    INSTRUCTION_SETS["avx2"] = ["-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mlzcnt", "-mpopcnt"]


def _write_if_changed(path: Path, text: str) -> None:
    """An untouched file keeps its date, so that only what has changed is compiled again."""
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def _constants() -> str:
    """Cython text that gives the native code the numbers and enums of `aiocl._core.bytecode`."""
    values = {name: value for name, value in (TABLE | LAYOUT).items() if isinstance(value, int)}
    tagged = f'    const uint64_t TAGGED "{values.pop("TAGGED")}ULL"\n'
    values["GEOMETRY_ROWS"] = len(TABLE["GEOMETRY"])
    for names in ("ATOMICS", "EXTENTS", "GEOMETRY", "PATTERNS"):
        prefix = names.removesuffix("S")
        values |= {f"{prefix}_{name.upper()}": i for i, name in enumerate(TABLE[names])}
    del values["UNSET"]  # It does not fit a C enum, and only Python needs it.
    for enum in ("Storage", "Mode", "FaultKind", "Note", "Byte", "Alert", "Tap", "Reason"):
        prefix = {"FaultKind": "FAULT", "Reason": "STOP"}.get(enum, enum.upper())
        values |= {f"{prefix}_{member.name}": member.value for member in LAYOUT[enum]}
    members = "".join(f"    {name} = {value}\n" for name, value in values.items())
    return f"cdef enum:\n{members}\ncdef extern from *:\n{tagged}"


def _problems() -> str:
    """Cython text that declares `aiocl._core.shadow.Problem` as a C enum."""
    return "cdef enum Problem:\n" + "".join(f"    {p.name} = {p.value}\n" for p in PROBLEMS)


def _render(template: Path) -> str:
    """Fill in a template, which can use the table's constants and the two functions below."""
    names: list[str] = []

    def handler(name: str) -> str:
        """The first line of the handler of the instruction `name`."""
        names.append(name)
        return (
            f"cdef const Instruction *run_{name}(Machine *m, const Instruction *ins,"
            " Register r0, Register r1, Register r2, Register r3) noexcept nogil:"
        )

    def export_handlers() -> str:
        """Defines `HANDLERS`, the address of each of the module's handlers by its name."""
        # A dict display with hundreds of entries takes long to compile, so a C array is filled.
        entries = "".join(f"table[{i}] = run_{name}\n" for i, name in enumerate(names))
        return (
            f"cdef Handler table[{len(names)}]\n{entries}"
            f"NAMES = {' '.join(names)!r}.split()\n"
            "HANDLERS = {NAMES[i]: <size_t>table[i] for i in range(len(NAMES))}\n"
        )

    table = {name: value for name, value in TABLE.items() if name.isupper()}
    return Tempita.sub(
        template.read_text(), handler=handler, export_handlers=export_handlers, **table
    )


def _stage(package: Path) -> dict[Path, list[str]]:
    """Write plain Cython sources under `package`. Returns each module's file and compiler flags."""
    modules = {}
    _write_if_changed(package.parent / "__init__.py", "")
    _write_if_changed(package / "machine" / "constants.pxi", _constants())
    _write_if_changed(package / "shadow" / "problems.pxi", _problems())
    for header in Path("aiocl/_core/bytecode").glob("*.h"):
        _write_if_changed(package / "bytecode" / header.name, header.read_text())
    for source in sorted(SOURCES.rglob("*")):
        path = source.relative_to(SOURCES)
        if path.parts[0] in PLAIN_C or path.suffix not in {".pyx", ".pxd", ".pxi", ".h", ".tp"}:
            continue
        target = package / path
        _write_if_changed(target.with_name("__init__.py"), "")
        if path.name.endswith(".pyx.tp"):
            text = _render(source)
            for isa, isa_flags in INSTRUCTION_SETS.items():
                module = target.with_name(f"{path.name.removesuffix('.pyx.tp')}_{isa}.pyx")
                _write_if_changed(module, text)
                modules[module] = LOOP_FLAGS + isa_flags
        elif path.suffix == ".tp":
            _write_if_changed(target.with_suffix(""), _render(source))
        else:
            _write_if_changed(target, source.read_text())
            if path.suffix == ".pyx":
                modules[target] = WATCH_FLAGS if path.parts[0] == "shadow" else USUAL_FLAGS
    return modules


def _compiled_python(build_dir: Path) -> list[Extension]:
    modules = [
        Extension(
            ".".join(declarations.with_suffix("").parts),
            [str(declarations.with_suffix(".py"))],
            extra_compile_args=PYTHON_FLAGS,
        )
        for declarations in sorted(PACKAGE.rglob("*.pxd"))
    ]
    return cythonize(
        modules,
        build_dir=str(build_dir.with_name("compiled")),
        include_path=[".", str(build_dir)],
        compiler_directives=PYTHON_DIRECTIVES,
    )


def extensions(build_dir: Path) -> list[Extension]:
    # Cython resolves `cimport aiocl._core.x` by folder, so the sources are staged under that name.
    package = build_dir / "aiocl" / "_core"
    staged = _stage(package)
    headers = sorted(map(str, package.rglob("*.h")))
    modules = [
        Extension(
            ".".join(source.relative_to(build_dir).with_suffix("").parts),
            [str(source)],
            include_dirs=[str(package / folder) for folder in HEADER_FOLDERS],
            depends=headers,
            libraries=["m"],
            extra_compile_args=flags,
        )
        for source, flags in staged.items()
    ]
    modules = cythonize(modules, include_path=[str(build_dir)], compiler_directives=DIRECTIVES)
    modules += _compiled_python(build_dir)
    signals = sorted(map(str, SOURCES.glob("signals/*.c")))
    flags = ["-fvisibility=hidden"]
    return [*modules, Extension("aiocl._core.signals.holding", signals, extra_compile_args=flags)]
