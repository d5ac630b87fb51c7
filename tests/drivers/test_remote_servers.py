import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "remote_servers.py"


def test_two_servers_share_work_and_one_takes_over_when_the_other_dies():
    if not (pocl := os.environ.get("AIOCL_TEST_POCL")):
        pytest.skip("AIOCL_TEST_POCL names no installation of PoCL with pocld")
    if not shutil.which("ip") or subprocess.run(["unshare", "-rn", "true"]).returncode:
        pytest.skip("pocld listens on every interface, and no private network can be made here")
    for _ in range(3):  # the example says how PoCL's client can crash, and makes that rare
        command = [sys.executable, EXAMPLE, pocl]
        result = subprocess.run(command, capture_output=True, text=True, timeout=170)
        if result.returncode in (0, 1) and "BrokenProcessPool" not in result.stderr:
            break
    assert result.returncode == 0, result.stderr
    shared, death, taken_over = result.stdout.splitlines()
    assert re.fullmatch(r"all 24 parts are right; the servers did [1-9]\d* [1-9]\d*", shared)
    assert re.fullmatch(r"server 1: `\w+` .* is gone, or has stopped answering", death)
    assert taken_over == "all 24 parts are right; the servers did 24 0"
