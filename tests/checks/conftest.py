import json
import subprocess
import sys

import pytest


@pytest.fixture
def checked(tmp_path):
    """Runs a command under the checks, and gives its result and findings."""

    def run(*words):
        path = tmp_path / "findings.json"
        command = [sys.executable, "-m", "aiocl", "run", "--check-json", path, *words]
        result = subprocess.run(command, capture_output=True, text=True, timeout=170)
        return result, json.loads(path.read_text())["findings"] if path.exists() else None

    return run
