"""Pick an OpenCL C version from the device's list, and try that code on other devices."""

import numpy as np
import trio

import aiocl

SOURCE = "kernel void version(global int *out) { *out = __OPENCL_C_VERSION__; }"


async def newest_version_on(device: aiocl.Device) -> int:
    async with aiocl.open_context(device) as ctx:
        major, minor = max(device.opencl_c_versions)
        program = await ctx.build_program(SOURCE, f"-cl-std=CL{major}.{minor}")
        queue, out = ctx.create_queue(), ctx.create_buffer(1, np.int32)
        queue.enqueue_kernel(program.create_kernel("version"), (1,), args=[out])
        return int((await queue.read(out))[0])


async def main() -> None:
    for device, expected in [
        (aiocl.Device(), 300),
        (aiocl.Device(opencl_c_versions=[(1, 0), (1, 1), (1, 2)]), 120),
        (aiocl.Device(opencl_c_versions=[(1, 2), (3, 0), (3, 1)]), 310),
    ]:
        version = await newest_version_on(device)
        print(f"{device.opencl_c_version!r} lists {device.opencl_c_versions}: built as {version}")
        assert version == expected


if __name__ == "__main__":
    trio.run(main)
