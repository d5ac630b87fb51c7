import shutil
import signal
import subprocess
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import pytest

# A shell script's `pytest &` starts with SIGINT ignored, which the programs that tests interrupt
# would inherit. A handler is not inherited, so with one they start with the default action.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="session")
def private_caches(tmp_path_factory):
    """Keep the tests, and the programs that they start, out of the user's own caches."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AIOCL_CACHE_DIR", str(tmp_path_factory.mktemp("build-cache")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        patch.delenv("AIOCL_CACHE", raising=False)
        patch.delenv("PYTEST_ADDOPTS", raising=False)  # not meant for a pytest that a test starts
        yield


@pytest.fixture(scope="session")
def build_host(tmp_path_factory):
    """Builds a C program against the system's loader, and gives its path, which ends in /app."""
    if not (shutil.which("cc") and Path("/usr/include/CL/cl.h").exists()):
        pytest.skip("needs a C compiler, OpenCL's headers and a loader (ocl-icd-opencl-dev)")

    def build(source, *flags):
        program = tmp_path_factory.mktemp("host") / "app"
        libraries = ["-lOpenCL", "-lpthread", "-lm"]
        subprocess.run(["cc", *flags, source, "-o", program, *libraries], check=True)
        return str(program)

    return build


def pytest_sessionstart():
    """Python prefers a module's compiled form to its source, so tests would miss a new edit."""
    package = Path(__file__).parents[1] / "aiocl"
    for declarations in package.rglob("*.pxd"):
        source = declarations.with_suffix(".py")
        compiled = declarations.with_suffix(EXTENSION_SUFFIXES[0])
        if compiled.exists() and compiled.stat().st_mtime < source.stat().st_mtime - 1:
            pytest.exit(f"{source} has changed: run `python setup.py build_ext --inplace`")
