import time

import numpy as np
import pytest
from host_support import SCALE, UNDEFINED, on_both_loops, refused, resources

import aiocl
from aiocl import BinaryType, BuildStatus
from aiocl._host import signature_of

LIBRARY = '#include "twice.h"\nint twice(int x) { return FACTOR * x; }'
HEADERS = {"twice.h": "#define FACTOR 2\nint twice(int x);"}
MAIN = '#include "twice.h"\nkernel void k(global int *x) { x[0] = twice(N); }'


def slow_source():
    """Takes Clang many seconds, and is in no cache."""
    doubling = "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(17))
    body = f"kernel void k(global int *x) {{ M17 x[0] = {time.time_ns() % 10**9}; }}"
    return f"#define M0 x[x[1]] += x[2];\n{doubling}{body}"


async def first_result(ctx, program):
    queue, out = ctx.create_queue(), ctx.create_buffer(1, np.int32)
    queue.enqueue_kernel(program.create_kernel("k"), (1,), args=[out])
    return (await queue.read(out))[0]


@on_both_loops
async def test_a_link_returns_at_once_and_notifies_once(loop):
    seen = []

    async def notify(program):
        seen.append((program, program.status))

    async with aiocl.open_context() as ctx:
        library = ctx.start_compile_program(LIBRARY, headers=HEADERS)
        main = ctx.start_compile_program(MAIN, "-DN=21", headers=HEADERS)
        assert library.status is main.status is BuildStatus.IN_PROGRESS
        with refused("INVALID_OPERATION", "still compiling"):
            ctx.start_link_program([library, main], notify=notify)
        await library.wait()
        await main.wait()
        program = ctx.start_link_program([library, main], notify=notify)
        assert (program.status, seen) == (BuildStatus.IN_PROGRESS, [])
        await program.wait()
        assert await first_result(ctx, program) == 42
    assert seen == [(program, BuildStatus.SUCCESS)]


@on_both_loops
async def test_a_failed_link_makes_a_program_with_a_log(loop):
    seen = []
    async with aiocl.open_context() as ctx:
        unit = await ctx.compile_program(UNDEFINED)
        with refused("LINK_PROGRAM_FAILURE", "missing") as caught:
            await ctx.link_program([unit], notify=lambda p: seen.append((p, p.status, p.log)))
        error = caught.value
        assert isinstance(error, aiocl.LinkError)
        assert "missing" in error.log
        assert seen == [(error.program, BuildStatus.ERROR, error.log)]
        with refused("INVALID_PROGRAM_EXECUTABLE", "missing"):
            error.program.create_kernel("k")
        with refused("LINK_PROGRAM_FAILURE"):
            await ctx.start_link_program([unit]).wait()


@on_both_loops
async def test_leaving_raises_a_failed_build_that_nothing_observed(loop):
    with refused("BUILD_PROGRAM_FAILURE"):
        async with aiocl.open_context() as ctx:
            ctx.start_build_program("oops")
    async with aiocl.open_context() as ctx:
        ctx.start_build_program("oops", notify=lambda program: None)


@on_both_loops
async def test_cancelling_a_build_ends_its_child_process(loop):
    seen = []
    async with aiocl.open_context() as ctx:

        async def build():
            await ctx.build_program(slow_source(), notify=lambda p: seen.append((p.status, p.log)))

        await loop.cancel_when(lambda: resources()[3], build)
        assert resources()[3] == []
    assert [(status, "cancelled" in log) for status, log in seen] == [(BuildStatus.ERROR, True)]


@on_both_loops
async def test_builds_overlap_and_stop_with_their_context(loop):
    programs = []

    async def block():
        async with aiocl.open_context() as ctx:
            programs.extend(ctx.start_build_program(slow_source()) for _ in range(40))

    await loop.cancel_when(lambda: len(resources()[3]) >= 2, block)
    assert resources()[3] == []
    assert {program.status for program in programs} == {BuildStatus.ERROR}


@on_both_loops
async def test_a_link_that_cannot_begin_makes_no_program_and_no_call(loop):
    calls = []
    async with aiocl.open_context() as ctx, aiocl.open_context() as other:
        unit, foreign = await ctx.compile_program(SCALE), await other.compile_program(SCALE)
        for code, inputs, options in [
            ("INVALID_VALUE", [], ""),
            ("INVALID_VALUE", unit, ""),
            ("INVALID_PROGRAM", [SCALE], ""),
            ("INVALID_LINKER_OPTIONS", [unit], "-enable-link-options"),
            ("INVALID_CONTEXT", [unit, foreign], ""),
            ("INVALID_OPERATION", [ctx.create_program(SCALE)], ""),
            ("INVALID_OPERATION", [unit, ctx.create_program(SCALE)], ""),
        ]:
            with refused(code):
                ctx.start_link_program(inputs, options, notify=calls.append)
    assert calls == []


async def test_state_is_per_device():
    old, new = aiocl.Device(name="old", opencl_c_versions=[(1, 2)]), aiocl.Device(name="new")
    async with aiocl.open_context([old, new]) as ctx:
        with pytest.raises(aiocl.CompileError, match="old:") as caught:
            await ctx.compile_program(SCALE, "-cl-std=CL3.0")
        unit = caught.value.program
        on_old, on_new = unit.build_info(old), unit.build_info(new)
        assert (on_old.status, on_old.binary, "CL1.2" in on_old.log) == (-2, b"", True)
        assert (on_new.status, on_new.log, on_new.options) == (0, "", "-cl-std=CL3.0")
        program = await ctx.link_program([unit])
        assert program.build_info(old).status is BuildStatus.NONE
        assert program.build_info(new).binary_type is BinaryType.EXECUTABLE
        with refused("INVALID_PROGRAM_EXECUTABLE", "'old'"):
            ctx.create_queue(old).enqueue_kernel(program.create_kernel("scale"), 1, args=[None, 1])
        everywhere = await ctx.compile_program("void f(void) {}")
        with refused("INVALID_OPERATION", "'old'"):
            await ctx.link_program([unit, everywhere])
        await ctx.link_program([unit, everywhere], devices=[new])
        with refused("INVALID_DEVICE"):
            unit.build_info(aiocl.Device())


@on_both_loops
async def test_objects_libraries_and_executables_survive_as_binaries(loop):
    async with aiocl.open_context() as ctx:
        unit = ctx.load_program((await ctx.compile_program(LIBRARY, headers=HEADERS)).binary)
        library = await ctx.link_program([unit], "-create-library -enable-link-options")
        library = ctx.load_program(library.binary)
        main = await ctx.compile_program(MAIN, ["-D", "N=2 + 2"], headers=HEADERS)
        binary = (await ctx.link_program([main, library], "-cl-fast-relaxed-math")).binary
    async with aiocl.open_context() as ctx:
        program = ctx.load_program(binary)
        assert [p.binary_type for p in (unit, library, program)] == [1, 2, 4]
        with refused("INVALID_PROGRAM_EXECUTABLE"):
            program.create_kernel("k")
        assert await first_result(ctx, await program.build()) == 8
        for damaged in (b"", b"\x7fELF" * 30, binary[:-1], binary[:-1] + bytes([binary[-1] ^ 1])):
            with refused("INVALID_BINARY"):
                ctx.load_program(damaged)


@on_both_loops
async def test_a_program_is_rebuilt_in_place_only_without_kernels(loop):
    async with aiocl.open_context() as ctx:
        program = ctx.create_program("kernel void k(global int *x) { x[0] = N; }")
        program.start_build("-DN=1")
        with refused("INVALID_OPERATION", "still being"):
            program.start_build("-DN=2")
        await program.wait()
        kernel = program.create_kernel("k")
        with refused("INVALID_OPERATION", "has kernels"):
            await program.build("-DN=2")
        with refused("INVALID_KERNEL_NAME", "it has k"):
            program.create_kernel("j")
        del kernel
        assert await first_result(ctx, await program.build("-DN=2")) == 2


async def test_bad_sources_and_options(tmp_path):
    path = tmp_path / "my kernel.cl"
    async with aiocl.open_context() as ctx:
        with refused("INVALID_VALUE", "my kernel.cl: No such file"):
            await ctx.build_program(path)
        path.write_text("\nkernel void k(void) { oops; }")
        with refused("BUILD_PROGRAM_FAILURE", "my kernel.cl:2:"):
            await ctx.build_program(path)
        with refused("COMPILE_PROGRAM_FAILURE"):
            await ctx.compile_program(path)
        with refused("INVALID_VALUE"):
            await ctx.build_program(None)
        with refused("INVALID_VALUE", "headers"):
            await ctx.build_program(SCALE, headers={path: ""})
        with refused("INVALID_BUILD_OPTIONS"):
            await ctx.build_program(SCALE, "-O9")
        with refused("INVALID_COMPILER_OPTIONS", "-cl-std=CL1.0"):
            await ctx.compile_program(SCALE, "-cl-std=CL1.0")


async def test_options_mean_what_they_mean_to_drivers():
    source = "kernel void k(global int *x) { *x = é; }"
    async with aiocl.open_context() as ctx:
        for options, value in [
            ("-D é='0' -I /nowhere/o'brien -cl-no-signed-zeroes", 48),
            (r"""-Dé='\n'+'"' """, 10 + 34),
            (["-D", r"""é=' ' + sizeof("it's \\")""", "-DLAST=\\"], 32 + 7),
            (["-D é=1 +\n2"], 3),
        ]:
            assert await first_result(ctx, await ctx.build_program(source, options)) == value
        unit = await ctx.compile_program(source, "-Dé=5")
        assert await first_result(ctx, await ctx.link_program([unit], "-cl-no-signed-zeroes")) == 5
        with refused("INVALID_LINKER_OPTIONS", "-zzz"):
            await ctx.link_program([unit], "-zzz")


@pytest.mark.parametrize("options", ["-zzz", "-D 1=zzz"])
async def test_a_refused_option_leaves_a_log_and_the_status_error(options):
    async with aiocl.open_context() as ctx:
        program = await ctx.build_program(SCALE)
        with pytest.raises(aiocl.BuildError, match="zzz") as caught:
            await program.build(options)
        assert caught.value.code == aiocl.ErrorCode.INVALID_BUILD_OPTIONS
        assert (caught.value.program, caught.value.log) == (program, program.log)
        info = program.build_info()
        assert (info.status, info.options, info.binary) == (BuildStatus.ERROR, options, b"")
        kernel = (await program.build()).create_kernel("scale")
        with refused("INVALID_OPERATION", "has kernels"):
            await program.build(options)
        assert kernel.program.status is BuildStatus.SUCCESS


async def test_non_uniform_groups_need_every_input_of_a_link_to_allow_them():
    main = "int f(void); kernel void k(global int *x) { x[get_global_id(0)] = f(); }"
    later = "-cl-std=CL3.0"
    async with aiocl.open_context() as ctx:
        first = await ctx.compile_program(main, later)
        for options in (later, "", f"{later} -cl-uniform-work-group-size"):
            second = await ctx.compile_program("int f(void) { return 1; }", options)
            linked = await ctx.link_program([first, ctx.load_program(second.binary)])
            for program in (linked, await ctx.load_program(linked.binary).build()):
                signature = signature_of(program.create_kernel("k"))
                assert signature.allows_non_uniform_groups is (options == later)


async def test_a_failure_shows_the_programs_label():
    async with aiocl.open_context() as ctx:
        with refused("COMPILE_PROGRAM_FAILURE", "the compile of 'filter' failed"):
            await ctx.compile_program("int f(void) { return nope; }", label="filter")
        with refused("INVALID_BUILD_OPTIONS", "the build of 'filter' failed"):
            await ctx.build_program(SCALE, "-zzz", label="filter")
        unit = await ctx.compile_program(UNDEFINED, label="caller")
        with refused("LINK_PROGRAM_FAILURE", "the link of 'whole' failed"):
            await ctx.link_program([unit], label="whole")


async def test_a_failed_link_says_which_label_each_source_has():
    async with aiocl.open_context(aiocl.Device()) as ctx:
        sources = {"innocent": SCALE, "caller": UNDEFINED}
        units = [await ctx.compile_program(text, label=label) for label, text in sources.items()]
        with pytest.raises(aiocl.LinkError) as caught:
            await ctx.link_program(units)
        assert str(caught.value).count("note: <source") == 1
        assert "note: <source 2> is 'caller'" in str(caught.value)


async def test_language_versions_are_data():
    (device,) = aiocl.devices()[:1]
    assert device.opencl_c_versions == ((1, 0), (1, 1), (1, 2), (2, 0), (3, 0))
    assert device.opencl_c_version == "OpenCL C 1.2"
    check = "#if __OPENCL_C_VERSION__ != EXPECTED\n#error\n#endif\n"
    async with aiocl.open_context(
        device.replace(opencl_c_versions=[(1, 2), (3, 1), (3, 2)])
    ) as ctx:
        for options in ("-DEXPECTED=120", *(f"-cl-std=CL3.{n} -DEXPECTED=3{n}0" for n in (1, 2))):
            assert (await ctx.compile_program(check, options)).status is BuildStatus.SUCCESS
        with refused("INVALID_COMPILER_OPTIONS", "CL3.1"):
            await ctx.compile_program(check, "-cl-std=CL2.0")


async def test_an_extension_has_a_macro_exactly_when_it_is_listed_and_affects_the_language():
    full = aiocl.Device()
    narrow = full.replace(extensions=["cl_khr_icd", "cl_khr_byte_addressable_store"])
    assert "__opencl_c_fp64" not in narrow.opencl_c_features
    source = "".join(f"#ifdef {name}\n#warning has {name}.\n#endif\n" for name in full.extensions)
    api_only = {"cl_khr_icd", "cl_khr_extended_versioning"}
    api_only |= {"cl_khr_device_uuid", "cl_khr_suggested_local_work_size"}
    for device in (full, narrow):
        async with aiocl.open_context(device) as ctx:
            log = (await ctx.compile_program(source)).log
        defined = {name for name in full.extensions if f"has {name}." in log}
        assert defined == set(device.extensions) - api_only


def test_impossible_devices_are_refused():
    for changes in (
        {"extensions": ["cl_khr_gl_sharing"]},
        {"opencl_c_features": ["__opencl_c_pipes"]},
        {"opencl_c_versions": []},
        {"opencl_c_versions": ["1.2"]},
        {"opencl_c_versions": [(1, 7)]},
        {"max_work_group_size": 4096},
    ):
        with refused("INVALID_VALUE"):
            aiocl.Device(**changes)
    with refused("DEVICE_NOT_FOUND", "aiocl interpreter"), aiocl.open_context("no such device"):
        pass


@pytest.mark.parametrize(
    ("field", "builds_from_2_0"),
    [
        ("union { struct { global int *p; } inner; long n; } u", True),
        ("local int *p", True),
        ("constant int *p", True),
        ("private int *p", False),
        ("int *p", False),
        ("bool b", False),
        ("image2d_t image", False),
    ],
)
async def test_what_a_struct_argument_may_hold(field, builds_from_2_0):
    source = f"typedef struct {{ {field}; }} S; kernel void k(S s) {{}}"
    async with aiocl.open_context() as ctx:
        programs = [
            ctx.start_build_program(source, f"-cl-std=CL{v}", notify=repr) for v in (1.2, 2.0, 3.0)
        ]
    built = [program.status is BuildStatus.SUCCESS for program in programs]
    assert built == [False, builds_from_2_0, builds_from_2_0]
