"""An extension has a macro exactly when the device has it and it affects the language."""

import trio

import aiocl

NAMES = ("cl_khr_fp64", "cl_khr_icd")


async def has_macro(ctx: aiocl.Context, name: str) -> bool:
    try:
        await ctx.compile_program(f"#ifndef {name}\n#error\n#endif")
    except aiocl.CompileError:
        return False
    return True


async def main() -> None:
    full = aiocl.Device()
    others = [name for name in full.extensions if name != "cl_khr_fp64"]
    for device in (full, full.replace(name="without doubles", extensions=others)):
        async with aiocl.open_context(device) as ctx:
            for name in NAMES:
                listed, defined = name in device.extensions, await has_macro(ctx, name)
                print(f"{device.name}: {name} listed={listed} macro={defined}")
                assert defined == (listed and name != "cl_khr_icd")


if __name__ == "__main__":
    trio.run(main)
