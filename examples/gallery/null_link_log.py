"""Reading the log of a failed link from a program that the driver never handed out."""

import aiocl

QUIRKS = True  # only a driver that breaks the specification shows it

SOURCE = "float gain(void); kernel void amplify(global float *x) { x[0] *= gain(); }"


async def bug(ctx):
    unit = await ctx.compile_program(SOURCE)
    try:
        await ctx.link_program([unit])
    except aiocl.LinkError as error:
        message = error.program.log
    assert message


async def fix(ctx):
    unit = await ctx.compile_program(SOURCE)
    try:
        await ctx.link_program([unit])
    except aiocl.LinkError as error:
        message = error.program.log if error.program else f"the link failed with {error.code:d}"
    assert message


if __name__ == "__main__":
    from _show import show

    show(bug, fix, QUIRKS)
