import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "remote_servers.py"


@pytest.mark.skipif(not all(map(shutil.which, ["pocld", "unshare", "ip"])), reason="needs pocld")
def test_two_servers_share_work_and_a_death_is_an_error():
    # In a network of its own, as pocld listens for peers on every interface.
    alone = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    output = subprocess.check_output([*alone, sys.executable, EXAMPLE], text=True, timeout=170)
    print(output)
    assert "all 24 parts are right" in output
    assert "server 1, " in output
