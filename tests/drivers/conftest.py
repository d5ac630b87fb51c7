import os

import pytest

import aiocl


@pytest.fixture(scope="session")
def real_device():
    """The device that AIOCL_DEVICE names, or else the first of an installed driver."""
    if os.environ.get("AIOCL_DEVICE"):
        with aiocl.open_context() as context:
            return context.devices[0]
    installed = aiocl.devices()[1:]
    if not installed:
        assert not os.environ.get("AIOCL_REQUIRE_DRIVER"), "the loader offers no device"
        pytest.skip("no OpenCL driver is installed")
    return installed[0]


@pytest.fixture
async def ctx(real_device):
    async with aiocl.open_context(real_device) as context:
        yield context
