import os
import subprocess
import sys

import pytest

import aiocl

LIST = """
import aiocl
with aiocl.open_context() as ctx:
    print(len(aiocl.devices()), aiocl.block_on(ctx.create_queue().read(ctx.create_buffer([7]))))
"""
NO_LOADER = """
import aiocl._model.capi.prototypes as prototypes
prototypes.Library.__init__.__defaults__ = ("libNoSuchLoader.so.1",)
"""


@pytest.mark.parametrize("prelude", ["", NO_LOADER], ids=["no driver", "no loader"])
def test_the_interpreter_needs_neither_driver_nor_loader(prelude, tmp_path):
    environment = dict(os.environ, OCL_ICD_VENDORS=f"{tmp_path}/", AIOCL_DEVICE="")
    environment.pop("OCL_ICD_FILENAMES", None)
    output = subprocess.check_output([sys.executable, "-c", prelude + LIST], env=environment)
    assert output == b"1 [7]\n"


def test_listing_devices_does_not_load_the_backend():
    script = "import aiocl, sys; aiocl.devices(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    prefix = "aiocl._devices.driver."
    loaded = {name.removeprefix(prefix) for name in modules if name.startswith(prefix)}
    assert loaded == {"api", "discovery", "info", "releases", "sub_groups", "threads"}


def chosen(*arguments):
    with aiocl.open_context(*arguments) as context:
        return context.devices[0]


def test_a_device_is_picked_by_part_of_a_name_or_by_the_environment(real_device, monkeypatch):
    interpreter = aiocl.devices()[0]
    assert real_device in aiocl.devices()[1:]
    assert (1, 2) in real_device.opencl_c_versions
    assert chosen(real_device.name[1:].upper()) is real_device
    monkeypatch.setenv("AIOCL_DEVICE", real_device.name)
    assert (chosen(), chosen("Interpreter")) == (real_device, interpreter)
    monkeypatch.setenv("AIOCL_DEVICE", "abacus")
    with pytest.raises(aiocl.Error, match=r"'abacus' \(from AIOCL_DEVICE\); there are 'aiocl"):
        chosen()
    with pytest.raises(aiocl.Error, match="one driver"):
        chosen([interpreter, real_device])


TWO_DEVICES = """
import aiocl, numpy as np
with aiocl.open_context([d for d in aiocl.devices()[1:] if "PoCL" in str(d.driver)]) as ctx:
    unit = aiocl.block_on(ctx.compile_program("kernel void k(global int *x, int n) { *x += n; }"))
    binaries = aiocl.block_on(ctx.link_program([unit]))
    binaries = {device: binaries.build_info(device).binary for device in ctx.devices}
    kernel = aiocl.block_on(ctx.load_program(binaries).build()).create_kernel("k")
    queues, x = [ctx.create_queue(d) for d in ctx.devices], ctx.create_buffer([0], np.int32)
    before = []
    for n, queue in enumerate(queues * 2):
        before = [queue.enqueue_kernel(kernel, 1, args=[x, 10**n], wait_for=before)]
    print(aiocl.block_on(queues[0].read(x, wait_for=before)))
"""


def test_one_context_holds_two_devices(real_device):
    if "PoCL" not in str(real_device.driver):
        pytest.skip("only PoCL can be told to show two devices")
    environment = dict(os.environ, POCL_DEVICES="pthread pthread")
    output = subprocess.check_output([sys.executable, "-c", TWO_DEVICES], env=environment)
    assert output == b"[1111]\n"
