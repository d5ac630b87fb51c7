"""aiocl calls only the functions that a driver's version has."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
import aiocl
try:
    with aiocl.open_context("old") as ctx:
        queue = ctx.create_queue()
        if ctx.devices[0].svm_capabilities:
            aiocl.block_on(queue.enqueue_svm_migrate([ctx.svm_alloc(4, "i4")]))
            print("has SVM")
        aiocl.block_on(queue.enqueue_marker())
        print("done")
except aiocl.Error as error:
    print(error.code.name, error)
"""
REFUSAL = "aiocl needs OpenCL 1.2 or later, but 'old', its driver or the loader has only"


@pytest.fixture(scope="module")
def run_on(build_host, tmp_path_factory):
    vendors = tmp_path_factory.mktemp("vendors")
    library = build_host(Path(__file__).with_name("old_driver.c"), "-shared", "-fPIC")
    (vendors / "old.icd").write_text(library)

    def run(platform, device, *arguments):
        environment = dict(os.environ, OCL_ICD_VENDORS=f"{vendors}/")
        environment.pop("OCL_ICD_FILENAMES", None)
        environment["PLATFORM_VERSION"] = f"OpenCL {platform} old"
        environment["DEVICE_VERSION"] = f"OpenCL {device} old"
        command = [sys.executable, *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True, cwd=vendors)

    return run


@pytest.mark.parametrize(
    ("platform", "device", "expected"),
    [
        ("1.1", "1.1", f"INVALID_DEVICE {REFUSAL} 1.1\n"),
        ("3.0", "1.0", f"INVALID_DEVICE {REFUSAL} 1.0\n"),
        ("1.2", "1.2", "done\n"),
        ("2.0", "2.0", "has SVM\ndone\n"),
        ("2.0", "2.1", "has SVM\ndone\n"),
        ("2.1", "2.1", "migrated\nhas SVM\ndone\n"),
    ],
)
def test_a_context_keeps_to_its_drivers_version(run_on, platform, device, expected):
    result = run_on(platform, device, "-c", PROGRAM)
    assert (result.returncode, result.stdout, result.stderr) == (0, expected, "")


def test_the_probe_refuses_a_device_that_is_too_old(run_on):
    result = run_on("1.1", "1.1", "-m", "aiocl", "probe", "old")
    assert result.returncode == 2
    assert REFUSAL in result.stderr
