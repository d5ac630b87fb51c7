import pytest


@pytest.fixture(autouse=True, scope="session")
def private_build_cache(tmp_path_factory):
    """Keep the tests, and the programs that they start, out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AIOCL_CACHE_DIR", str(tmp_path_factory.mktemp("build-cache")))
        patch.delenv("AIOCL_CACHE", raising=False)
        patch.delenv("PYTEST_ADDOPTS", raising=False)  # not meant for a pytest that a test starts
        yield
