"""Turns this folder into the extension modules of `aiocl._core`.

A `.pyx` file is one module. A `.pyx.tp` file is a Tempita template of instruction handlers, which
sees the instruction table and becomes one module for each instruction set; a `.pxi.tp` file is
a part that one of them includes.
"""

import platform
import runpy
from pathlib import Path

from Cython import Tempita
from Cython.Build import cythonize
from setuptools import Extension

SOURCES = Path("_core")
TABLE = runpy.run_path("aiocl/_core/instructions.py")
LAYOUT = runpy.run_path("aiocl/_core/layout.py")
DIRECTIVES = {"language_level": 3, "boundscheck": False, "wraparound": False, "cdivision": True}
FLAGS = ["-g0", "-fno-strict-aliasing"]
# Results stay IEEE 754: these only let the compiler ignore errno and the exception flags.
LOOP_FLAGS = [*FLAGS, "-O3", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off", "-w"]
INSTRUCTION_SETS = {"baseline": []}
if platform.machine() == "x86_64":
    INSTRUCTION_SETS["avx2"] = ["-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mlzcnt", "-mpopcnt"]


def _write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def _constants() -> str:
    values = {name: value for name, value in TABLE.items() if isinstance(value, int)}
    values["GEOMETRY_ROWS"] = len(TABLE["GEOMETRY"])
    for prefix, names in (("ATOMIC", "ATOMICS"), ("GEOMETRY", "GEOMETRY"), ("PATTERN", "PATTERNS")):
        values |= {f"{prefix}_{name.upper()}": i for i, name in enumerate(TABLE[names])}
    for prefix, enum in (("STORAGE", "Storage"), ("MODE", "Mode"), ("FAULT", "FaultKind")):
        values |= {f"{prefix}_{member.name}": member.value for member in LAYOUT[enum]}
    members = "".join(f"    {name} = {value}\n" for name, value in values.items())
    tagged = f'    const uint64_t TAGGED "{LAYOUT["TAGGED"]}ULL"\n'
    return f"cdef enum:\n{members}\ncdef extern from *:\n{tagged}"


def _render(template: Path) -> str:
    names: list[str] = []

    def handler(name: str) -> str:
        names.append(name)
        return (
            f"cdef const Instruction *run_{name}(Machine *m, const Instruction *ins,"
            " Register r0, Register r1, Register r2, Register r3) noexcept nogil:"
        )

    def export_handlers() -> str:
        # From a C array: as Python expressions, hundreds of entries take long to compile.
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


def extensions(build_dir: Path) -> list[Extension]:
    # Cython resolves `cimport aiocl._core.x` by folder, so the sources are staged under that name.
    package = build_dir / "aiocl" / "_core"
    package.mkdir(parents=True, exist_ok=True)
    for folder in (package, package.parent):
        _write_if_changed(folder / "__init__.py", "")
    _write_if_changed(package / "constants.pxi", _constants())
    for source in SOURCES.iterdir():
        if source.suffix in {".pyx", ".pxd", ".pxi", ".h"}:
            _write_if_changed(package / source.name, source.read_text())
    for template in SOURCES.glob("*.pxi.tp"):
        _write_if_changed(package / template.stem, _render(template))
    flags = {source.stem: [*FLAGS, "-O2"] for source in sorted(SOURCES.glob("*.pyx"))}
    for template in sorted(SOURCES.glob("*.pyx.tp")):
        text = _render(template)
        for isa, isa_flags in INSTRUCTION_SETS.items():
            name = f"{template.name.removesuffix('.pyx.tp')}_{isa}"
            _write_if_changed(package / f"{name}.pyx", text)
            flags[name] = LOOP_FLAGS + isa_flags
    modules = [
        Extension(
            f"aiocl._core.{name}",
            [str(package / f"{name}.pyx")],
            include_dirs=[str(package)],
            libraries=["m"],
            extra_compile_args=arguments,
        )
        for name, arguments in flags.items()
    ]
    return cythonize(modules, include_path=[str(build_dir)], compiler_directives=DIRECTIVES)
