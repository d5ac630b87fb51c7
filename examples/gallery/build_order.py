"""Linking as soon as the last compile has ended, while an earlier one may still be running."""

LIBRARY = "float gain(void) { return 2; }"
MAIN = "float gain(void); kernel void amplify(global float *x) { x[0] *= gain(); }"


async def bug(ctx):
    units = [ctx.start_compile_program(source) for source in (LIBRARY, MAIN)]
    await units[-1].wait()
    assert (await ctx.link_program(units)).kernel_names == ("amplify",)


async def fix(ctx):
    units = [ctx.start_compile_program(source) for source in (LIBRARY, MAIN)]
    for unit in units:
        await unit.wait()
    assert (await ctx.link_program(units)).kernel_names == ("amplify",)


if __name__ == "__main__":
    from _show import show

    show(bug, fix)
