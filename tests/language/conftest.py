import numpy as np
import pytest

import aiocl

ITEMS = 150


class Language:
    """Builds and runs kernels named `k`, whose first parameter is `global long *out`."""

    def __init__(self, ctx, mode):
        self.ctx, self.mode, self.queue = ctx, mode, ctx.create_queue()

    async def launch(self, program, size=(ITEMS,), local=None, args=(), name="k"):
        out = self.ctx.create_buffer(np.zeros(size[::-1], np.int64))
        await self.queue.enqueue_kernel(program.create_kernel(name), size, local, args=[out, *args])
        return (await self.queue.read(out)).tolist()

    async def build(self, source, options=""):
        return await self.ctx.build_program(source, options=f"{options} {self.mode}")

    async def link(self, *sources, options=""):
        options = f"{options} {self.mode}"
        units = [await self.ctx.compile_program(source, options=options) for source in sources]
        return await self.ctx.link_program(units)

    async def run(self, body, before="", options="", local=None):
        """What `body` leaves in `result`, for each work-item `i`. It must start on line 1."""
        source = (
            f"{before}\n#line 1\nkernel void k(global long *out) {{ int i = get_global_id(0); "
            f"long result = 0; {body}\nout[i] = result; }}"
        )
        return await self.launch(await self.build(source, options), local=local)

    async def check(self, body, expected, **keywords):
        assert await self.run(body, **keywords) == [expected(i) for i in range(ITEMS)]


@pytest.fixture(params=["", "-cl-opt-disable"], ids=["optimised", "unoptimised"])
async def language(request):
    async with aiocl.open_context() as ctx:
        yield Language(ctx, request.param)
