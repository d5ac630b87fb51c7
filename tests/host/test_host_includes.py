"""What a source can read of the host's files. These tests also run on an installed driver."""

import json
import re

import numpy as np
import pytest

import aiocl

SECRET = "hunter2"
STORE = "\nkernel void k(global int *x) { *x = VALUE; }\n"
PRELUDE = "#define QUOTE(x) #x\n#define SPELL(x) QUOTE(x)\n#define PASTE(a, b) a##b\n"


@pytest.fixture
async def ctx():
    async with aiocl.open_context() as context:
        yield context


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A folder for -I. The current directory lies beside it, and holds a secret."""
    inside, outside = tmp_path / "my headers", tmp_path / "my headers too"
    (inside / "deep").mkdir(parents=True)
    outside.mkdir()
    (outside / "secret.h").write_text(f"#error {SECRET}\n")
    (inside / "file_link.h").symlink_to(outside / "secret.h")
    (inside / "folder_link").symlink_to(outside)
    (inside / "relay.h").write_text('#include "folder_link/secret.h"\n')
    monkeypatch.chdir(outside)
    return inside


async def value_of(ctx, source, *options, **keywords):
    program = await ctx.build_program(source, options, **keywords)
    queue, out = ctx.create_queue(), ctx.create_buffer(1, np.int32)
    queue.enqueue_kernel(program.create_kernel("k"), 1, args=[out])
    return (await queue.read(out))[0]


async def outcome(ctx, source, *options, **keywords):
    try:
        program = await ctx.compile_program(source, options, **keywords)
    except aiocl.CompileError as error:
        program = error.program
    # PoCL's logs name its temporary files.
    return program.status, re.sub(r"temp(file|dir)_\w+", "", program.log)


@pytest.mark.parametrize(
    "attempt",
    [
        '#include "PATH"',
        '#include "secret.h"',
        "#include <../my headers too/secret.h>",
        '#include "deep/../../my headers too/secret.h"',
        '#include "file_link.h"',
        '#include "relay.h"',
        '#include "given.h"',
        '#include_next "PATH"',
        '#import "PATH"',
        '#define NAME "PATH"\n#include NAME',
        "#include SPELL(PASTE(folder, _link)/secret.h)",
        '/*\n*/ %: /* # */ inc\\ \r\nlude /*\n*/ "PATH"',
        '//\r??=\xa0inc??/\nlude "PATH"',
        '// */ # /*\n#include "PATH"\n// */ include "relay.h"',
        'constant char text[] = {\n#embed "PATH"\n};',
        'constant char text[] = {\n#embed "file_link.h"\n};',
        '#if __has_include("PATH")\n#error found\n#endif',
        "#if __has_include(<folder_link/secret.h>)\n#error found\n#endif",
        '#if PASTE(__has_, include_next)("PATH")\n#error found\n#endif',
        '#if __has_embed("PATH")\n#error found\n#endif',
        '#pragma GCC dependency "PATH"',
        '_Pragma(SPELL(GCC PASTE(depen, dency) "PATH"))',
        'PASTE(_Prag, ma)(SPELL(GCC PASTE(depen, dency) "PATH"))',
        '#pragma clang module build m\nmodule m { header "PATH" }\n#pragma clang module endbuild',
        '#line 1 "PATH"\nnonsense',
        '#if __has_include(<a/*>)\n#endif\n/* */ "\n/* " */ #include "PATH"',
        '#if 0\n#include <a">/*\n#endif\n#if 0\n*/\n#endif\n/*\n" */ #include "PATH"',
    ],
)
async def test_text_cannot_tell_whether_a_file_outside_exists(ctx, folder, attempt):
    secret = (folder / "file_link.h").resolve()
    source = PRELUDE + attempt.replace("PATH", str(secret))
    headers = {"given.h": f'#include "{secret}"'}
    # The macro keeps the second result from being the first one, out of the cache.
    status, log = await outcome(ctx, source, "-I", str(folder), "-DTRY=1", headers=headers)
    secret.unlink()
    assert SECRET not in log
    assert (status, log) == await outcome(
        ctx, source, "-I", str(folder), "-DTRY=2", headers=headers
    )


async def test_a_path_reaches_every_file_and_bytes_do_not(ctx, folder):
    path = folder / "main.cl"
    path.write_text('#include "file_link.h"\n')
    assert SECRET in (await outcome(ctx, path))[1]
    _, log = await outcome(ctx, path.read_bytes(), f"-I{folder}")
    assert "<source>:1:" in log
    assert "'file_link.h' file not found" in log
    assert "reaches only its headers and what lies inside its -I folders" in log


async def test_text_reaches_all_that_lies_inside(ctx, folder, tmp_path):
    second = tmp_path / "second"
    second.mkdir()
    (tmp_path / "way_in").symlink_to(folder)
    (folder / "once.h").write_bytes(b"\xef\xbb\xbf#pragma once\r\nenum { ONCE = 1 };\r\n")
    (folder / "deep/up.h").write_text('#include "../once.h"\n#include "beside.h"\n')
    (folder / "deep/beside.h").write_text("#define BESIDE 10\n")
    (folder / "next.h").write_text("#include_next <next.h>\n")
    (second / "next.h").write_text("#define NEXT 100\n")
    (second / "target.h").write_text("#define LINKED 1000\n")
    (folder / "link é.h").symlink_to(second / "target.h")
    source = f"""
        /*
        #include "missing.h"
        */
        #include <deep/up.h> // a comment
        #include "{folder}/once.h"
        #include "given.h"
        #include "link é.h"
        #if defined(__has_include) && __has_include("next.h") && !__has_include(<missing.h>)
        #define VALUE ONCE + BESIDE + NEXT + LINKED + (sizeof("#include <x>") - 13) + dependency
        #else
        #include "missing.h"
        #endif
        constant int dependency = __LINE__ - 14;
    """
    options = ("-Werror", "-I../way_in", f"-I{second}")
    headers = {"given.h": '#include "next.h"'}
    assert await value_of(ctx, source + STORE, *options, headers=headers) == 1111


async def test_macros_may_name_what_lies_inside(ctx, folder):
    (folder / "deep/part_1.h").write_text("1 +\n")
    (folder / "deep/part_2.h").write_text("20 +\n")
    (folder / "pick.h").write_text("#include SPELL(deep/PART.h) /* a comment */\n")
    (folder / "deep/circle").symlink_to(folder)
    (folder / 'odd \\ "name" \udcff\n').touch()
    source = """
        constant int VALUE =
        #define PART part_1
        #include PICK
        #undef PART
        #define PART part_2
        #include <pick.h>
        #ifdef ABSENT
        #include ABSENT
        #endif
        300;
        void f(global int *x) {
            _Pragma("unroll") for (int i = 0; i < 2; i++) x[i] = i;
        }
    """
    assert await value_of(ctx, PRELUDE + source + STORE, '-DPICK="pick.h"', f"-I{folder}") == 321


@pytest.mark.parametrize(
    "text",
    [
        "/* x */ #include <b>",
        '*/ # import "b" */ #embed B',
        "*/ #pragma GCC dependency <b>",
        "__has_include(<a>)",
        "kernel void k()",
    ],
)
async def test_a_string_that_looks_like_a_directive_stays_as_it_is(ctx, text):
    source = f"""/* " */ #include "h.h" // it's
        constant char quote = '"', s[] = {json.dumps(text)};
        kernel void k(global char *out) {{ for (int i = 0; s[i]; i += STEP) out[i] = s[i]; }}"""
    program = await ctx.build_program(source, headers={"h.h": "#define STEP 1"})
    queue, out = ctx.create_queue(), ctx.create_buffer(bytes(99))
    queue.enqueue_kernel(program.create_kernel("k"), 1, args=[out])
    assert (await queue.read(out)).tobytes().rstrip(b"\0") == text.encode()


async def test_an_error_in_an_included_file_has_its_name_and_line(ctx, folder):
    (folder / "bad.h").write_text("\n\nnonsense here;\n")
    assert f"{folder}/bad.h:3:" in (await outcome(ctx, '#include "bad.h"', f"-I{folder}"))[1]
    _, log = await outcome(ctx, "\n#include NAME", '-DNAME="missing.h"')
    assert re.search(r"<source 2>:2:.*'missing.h' file not found", log)
