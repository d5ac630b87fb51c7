import subprocess
import sys

import aiocl


def test_every_public_name_resolves_and_no_other():
    assert sorted(name for names in aiocl._MODULES.values() for name in names) == dir(aiocl)
    assert [getattr(aiocl, name).__name__ for name in aiocl.__all__] == aiocl.__all__
    assert not hasattr(aiocl, "Scheduler")


def test_importing_loads_nothing_yet():
    script = "import aiocl, sys; print([m for m in sys.modules if m.startswith('aiocl.')])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
