"""A link that fails still makes a program, and its callback gets that program with the log."""

import trio

import aiocl

SOURCE = """
void helper(void);
kernel void k(void) { helper(); }
"""


async def main() -> None:
    notified: list[aiocl.Program] = []
    async with aiocl.open_context() as ctx:
        unit = await ctx.compile_program(SOURCE)
        try:
            await ctx.link_program([unit], notify=notified.append)
        except aiocl.LinkError as error:
            failed = error.program
            print(f"{error.code!r}\n{error.log}")

        # A link that cannot even begin makes no program, and calls nothing.
        try:
            await ctx.link_program([unit], "-no-such-option", notify=notified.append)
        except aiocl.Error as error:
            print(f"{error.code!r}\n{error}")

    assert notified == [failed]
    assert failed.status is aiocl.BuildStatus.ERROR


if __name__ == "__main__":
    trio.run(main)
