"""Turns this folder into the extension modules of `aiocl._core`."""

from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension

SOURCES = Path("_core")
DIRECTIVES = {"language_level": 3, "boundscheck": False, "wraparound": False, "cdivision": True}
FLAGS = ["-O3", "-g0", "-fno-strict-aliasing"]


def _write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def extensions(build_dir: Path) -> list[Extension]:
    # Cython resolves `cimport aiocl._core.x` by folder, so the sources are staged under that name.
    package = build_dir / "aiocl" / "_core"
    package.mkdir(parents=True, exist_ok=True)
    for folder in (package, package.parent):
        _write_if_changed(folder / "__init__.py", "")
    for source in SOURCES.iterdir():
        if source.suffix in {".pyx", ".pxd", ".pxi", ".h"}:
            _write_if_changed(package / source.name, source.read_text())
    modules = [
        Extension(
            f"aiocl._core.{source.stem}", [str(package / source.name)], extra_compile_args=FLAGS
        )
        for source in sorted(SOURCES.glob("*.pyx"))
    ]
    return cythonize(modules, include_path=[str(build_dir)], compiler_directives=DIRECTIVES)
