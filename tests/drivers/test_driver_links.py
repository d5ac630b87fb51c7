"""What aiocl must work out for itself when a driver links several units."""

import numpy as np
import pytest

import aiocl
from aiocl._compiler import BuildFailure

PUT = """#define PASTE(a, b) a##b
#define NAME(type) PASTE(put_, type)
typedef T value;  // Not here: kernel void put_int(global value *out, value v) {}
kernel void NAME(T)(global value *out, value v) { *out = v; }
#define value char
"""
TYPES = {"float": np.float32, "int": np.int32, "short": np.int16}


async def link(ctx, *sources, options=""):
    return await ctx.link_program([await ctx.compile_program(one) for one in sources], options)


async def result(ctx, kernel, dtype, *args):
    queue, out = ctx.create_queue(), ctx.create_buffer(1, dtype)
    queue.enqueue_kernel(kernel, 1, args=[out, *args])
    return (await queue.read(out))[0]


@pytest.mark.parametrize("refused", [b"nothing", b"#define T int", b"kernel"])
async def test_a_typedef_is_read_in_its_kernels_own_unit(ctx, monkeypatch, refused):
    def choosy_clang(source, *arguments, real=aiocl._compiler.compile_source, **keywords):
        if refused in source.data:
            raise BuildFailure("error: this Clang does not take that")
        return real(source, *arguments, **keywords)

    monkeypatch.setattr("aiocl._compiler.compile_source", choosy_clang)
    first, *others = [await ctx.compile_program(PUT, f"-D T={name}") for name in TYPES]
    program = await ctx.link_program([first, await ctx.link_program(others, "-create-library")])
    for name, dtype in TYPES.items():
        kernel = program.create_kernel(f"put_{name}")
        assert kernel.parameters[1].dtype == dtype
        assert await result(ctx, kernel, dtype, 5) == 5


CALLER = "int f(int); kernel void k(global int *out) { *out = f(3); }"


@pytest.mark.parametrize("options", ["", "-create-library"])
@pytest.mark.parametrize(
    "definition",
    ["int f(int a, int b) { return a + b; }", "float f(float a) { return a; }", "void f(int a) {}"],
)
async def test_units_that_disagree_on_a_function_do_not_link(ctx, definition, options):
    with pytest.raises(aiocl.LinkError, match="'f' is declared with another type"):
        await link(ctx, CALLER, definition, options=options)


async def test_units_are_compared_under_the_drivers_own_macros(ctx):
    own = sorted(set(ctx.devices[0].extensions) - set(aiocl.Device().extensions))
    tested = " || ".join(f"defined({name})" for name in own)
    right, wrong = "int f(int a) { return a + 1; }", "float f(float a) { return a; }"
    program = await link(ctx, CALLER, f"#if {tested}\n{right}\n#else\n{wrong}\n#endif")
    assert await result(ctx, program.create_kernel("k"), np.int32) == 4
    with pytest.raises(aiocl.LinkError, match="another type"):
        await link(ctx, CALLER, f"#ifdef UNKNOWN\n{right}\n#else\n{wrong}\n#endif")
