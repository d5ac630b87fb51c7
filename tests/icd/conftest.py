import shutil
import subprocess
from pathlib import Path

import pytest
from c_api import Api, Session

import aiocl
from aiocl._icd.sessions import PROCESS


@pytest.fixture(scope="session", autouse=True)
def private_vendors_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def api(private_vendors_folder):
    return Api()


@pytest.fixture
def cl(api):
    session = Session(api)
    yield session
    session.close()


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    """The path of host.c, built against the system's loader."""
    if not (shutil.which("cc") and Path("/usr/include/CL/cl.h").exists()):
        pytest.skip("needs a C compiler, OpenCL's headers and a loader (ocl-icd-opencl-dev)")
    program = tmp_path_factory.mktemp("host") / "host"
    source = Path(__file__).with_name("host.c")
    subprocess.run(["cc", source, "-o", program, "-lOpenCL", "-lpthread", "-lm"], check=True)
    return str(program)


@pytest.fixture
def cl_under(api, monkeypatch):
    """Makes a session whose semantics have some fields changed."""
    sessions = []

    def make(**fields):
        monkeypatch.setitem(PROCESS.arguments, "semantics", aiocl.Semantics(**fields))
        sessions.append(Session(api))
        return sessions[-1]

    yield make
    for session in sessions:
        session.close()
