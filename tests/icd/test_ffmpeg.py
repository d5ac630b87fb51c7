"""FFmpeg's OpenCL filters, unmodified, against its filters for the CPU."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

SIZE = 112
PICTURES = ["-f", "lavfi", "-i", f"testsrc2=size={SIZE}x{SIZE}", "-frames:v", "2"]


def filtered(filters, *runner):
    """The result of the run, and the brightness of its first picture."""
    if not shutil.which("ffmpeg"):
        pytest.skip("needs FFmpeg")
    command = [*runner, "ffmpeg", "-v", "error", "-nostdin"]
    command += ["-init_hw_device", "opencl=device", "-filter_hw_device", "device"] * bool(runner)
    command += [*PICTURES, "-vf", f"format=yuv420p,{filters},format=yuv420p", "-f", "rawvideo", "-"]
    result = subprocess.run(command, capture_output=True, timeout=150)
    assert len(result.stdout) == 2 * SIZE * SIZE * 3 // 2, result.stderr.decode()
    return result, np.frombuffer(result.stdout, np.uint8, SIZE * SIZE).reshape(SIZE, -1).astype(int)


def on_aiocl(filter):
    runner = sys.executable, "-m", "aiocl", "run", "--check", "--"
    return filtered(f"hwupload,{filter},hwdownload", *runner)


# FFmpeg's two blurs treat the edges differently, and its two sharpeners have different weights.
@pytest.mark.parametrize(
    ("on_device", "on_cpu", "inside", "tolerance"),
    [
        ("transpose_opencl=clock", "transpose=clock", np.s_[:], 0),
        ("avgblur_opencl=2", "avgblur=2", np.s_[2:-2, 2:-2], 1),
        ("unsharp_opencl=5:5:1", "unsharp=5:5:1", np.s_[:], 12),
    ],
)
def test_a_filter_agrees_with_its_counterpart(on_device, on_cpu, inside, tolerance):
    (result, got), (_, expected), (_, original) = (
        on_aiocl(on_device),
        *map(filtered, (on_cpu, "null")),
    )
    assert (result.returncode, result.stderr) == (0, b"")
    assert abs(got - expected)[inside].max() <= tolerance
    assert abs(got - original)[inside].max() > 2 * tolerance
