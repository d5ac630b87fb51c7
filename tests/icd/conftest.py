from pathlib import Path

import pytest
from c_api import Api, Session

import aiocl
from aiocl._run import HOST_PROCESS


@pytest.fixture(scope="session")
def api():
    return Api()


@pytest.fixture
def cl(api):
    session = Session(api)
    yield session
    session.close()


@pytest.fixture(scope="session")
def host(build_host):
    return build_host(Path(__file__).with_name("host.c"))


@pytest.fixture
def cl_under(api, monkeypatch):
    """Makes a session whose semantics have some fields changed."""
    sessions = []

    def make(**fields):
        monkeypatch.setattr(HOST_PROCESS.defaults, "semantics", aiocl.Semantics(**fields))
        sessions.append(Session(api))
        return sessions[-1]

    yield make
    for session in sessions:
        session.close()
