"""Using the result of a link in a callback that can run before the call has returned it."""

import anyio

SOURCE = "kernel void clear(global int *x) { x[get_global_id(0)] = 0; }"


class Plugin:
    program = None
    kernel = None


async def bug(ctx):
    plugin, ready = Plugin(), anyio.Event()

    def on_linked(_program):
        plugin.kernel = plugin.program.create_kernel("clear")
        ready.set()

    unit = await ctx.compile_program(SOURCE)
    plugin.program = ctx.start_link_program([unit], notify=on_linked)
    await ready.wait()
    assert plugin.kernel.name == "clear"


async def fix(ctx):
    plugin, ready = Plugin(), anyio.Event()

    def on_linked(program):
        plugin.kernel = program.create_kernel("clear")
        ready.set()

    unit = await ctx.compile_program(SOURCE)
    plugin.program = ctx.start_link_program([unit], notify=on_linked)
    await ready.wait()
    assert plugin.kernel.name == "clear"


if __name__ == "__main__":
    from _show import show

    show(bug, fix)
