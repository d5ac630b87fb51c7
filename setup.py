"""Builds the native parts; everything else is declared in pyproject.toml."""

import runpy
import subprocess
import sys
from pathlib import Path

from setuptools import setup
from setuptools.command.build_ext import build_ext

GENERATED = Path("build", "generated")
LIBRARY = Path("aiocl", "_compiler", "library")


class BuildNativeParts(build_ext):
    """Also compiles the built-in functions, which are written in OpenCL C."""

    def run(self) -> None:
        in_place = self.inplace or self.editable_mode
        super().run()
        target = LIBRARY if in_place else Path(self.build_lib, LIBRARY)
        subprocess.run([sys.executable, "-m", "aiocl._compiler.library.build", target], check=True)


setup(
    ext_modules=[
        extension
        for script in ("_core/build.py", "_core/icd/build.py")
        for extension in runpy.run_path(script)["extensions"](GENERATED)
    ],
    cmdclass={"build_ext": BuildNativeParts},
    options={"build_ext": {"parallel": 2}},
)
