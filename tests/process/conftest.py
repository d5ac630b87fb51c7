import os
import subprocess
import sys
import textwrap

import pytest

from aiocl._icd import loader_environment


@pytest.fixture
def python(tmp_path):
    """Runs the pieces of a script as one program, and gives its status, output and errors."""

    def run(*pieces, under=(), with_icd=True):
        (tmp_path / "program.py").write_text("\n".join(map(textwrap.dedent, pieces)))
        prefix = [sys.executable, "-m", "aiocl", "run", *under, "--"] if under else []
        result = subprocess.run(
            [*prefix, sys.executable, "-W", "ignore::DeprecationWarning", "program.py"],
            cwd=tmp_path,
            env=loader_environment() if with_icd else os.environ,
            capture_output=True,
            text=True,
            timeout=120,
        )
        return result.returncode, result.stdout, result.stderr

    return run
