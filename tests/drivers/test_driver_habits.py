"""asyncio.wait, exports of SVM and captured printf, on an installed driver."""

import asyncio

import numpy as np
import pytest

import aiocl


def test_capturing_printf_is_refused(real_device):
    with aiocl.open_context(real_device) as ctx:
        program = aiocl.block_on(ctx.build_program('kernel void k(int x) { printf("%d", x); }'))
        kernel, queue = program.create_kernel("k"), ctx.create_queue()
        with pytest.raises(aiocl.Error, match=r"printf cannot be captured on .*descriptor 1"):
            queue.enqueue_kernel(kernel, 1, args=[1], capture_printf=True)


def test_svm_is_waited_for_with_asyncio_and_its_export_outlives_the_context(real_device):
    if aiocl.SVMCapabilities.FINE_GRAIN_BUFFER not in real_device.svm_capabilities:
        pytest.skip("needs fine-grained SVM")

    async def fill():
        async with aiocl.open_context(real_device) as ctx:
            svm = ctx.svm_alloc(1 << 20, np.int32, flags=aiocl.MemFlags.SVM_FINE_GRAIN_BUFFER)
            event = ctx.create_queue().enqueue_svm_fill(svm, 3)
            assert await asyncio.wait([event]) == ({event}, set())
            return np.from_dlpack(svm)

    assert (asyncio.run(fill()) == 3).all()
