import random
import shlex
from dataclasses import replace

import pytest
from compiling import KERNEL, TARGET, built, compiled, failure, linked

from aiocl._compiler import OptionsError, parse_options
from aiocl._compiler.options import COMPILE_SWITCHES, LINK_SWITCHES
from aiocl._model.enums import Stage


def parse(text, stage=Stage.BUILD):
    return parse_options(text, stage, [TARGET])


def test_quotes_and_backslashes_keep_a_value_together():
    options = parse(
        """-D A -DB=2\t-D 'C=1 + 2'\n-I "my dir" -Iother\\ dir -D"F(x)=x" -DS=\\"s\\" """
    )
    assert options.defines == ("A", "B=2", "C=1 + 2", "F(x)=x", 'S="s"')
    assert options.include_directories == ("my dir", "other dir")


@pytest.mark.parametrize(
    "value", ["'0'", r"'\n'", r"'\\'", r"'\''", "'\"'", r"'\x41'+'b'", "o'brien", "'ab'", r"a\b"]
)
def test_inside_a_word_an_apostrophe_is_an_ordinary_character(value):
    assert parse(f"-DX={value} -D Y={value} -DZ").defines == (f"X={value}", f"Y={value}", "Z")


def test_an_apostrophe_quotes_at_the_start_of_a_value():
    options = parse("-I'my dir' -D'A=1 + 2' -D 'B=\"text\"'")
    assert options.include_directories == ("my dir",)
    assert options.defines == ("A=1 + 2", 'B="text"')


def test_any_list_survives_being_joined():
    choose = random.Random(1)
    for _ in range(2000):
        folders = [
            "".join(choose.choices("a'\"\\ \n-Ié\xa0$", k=choose.randint(1, 6))) for _ in "ab"
        ]
        text = shlex.join(["-I", folders[0], "-I", folders[1]])
        assert list(parse(text).include_directories) == folders


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("-o /tmp/x", "'-o' is not a build option"),
        ("-load plugin.so", "'-load' is not"),
        ("@options.txt", "'@options.txt' is not"),
        ("-create-library", "'-create-library' is not"),
        ("-cl-fast-relaxed-maths", "the valid ones are .*-cl-fast-relaxed-math,"),
        ("-D", "'-D' needs a value"),
        ("-I", "'-I' needs a value"),
        ("-D -w", "name of a macro"),
        ("-D'A", "no closing quotation"),
        ('-DA="1', "no closing quotation"),
        ("-DA='1 + 2'", "double quotes"),
        ("-D 1A", "name of a macro"),
        *((f"-W{tool},-load,x.so", "is not a build option") for tool in "lpa"),
        ("'-Wall -load x.so'", "is not a build option"),
        ("-Wall=/etc/hostname", "is not a build option"),
        ("-DA\0", "NUL"),
        pytest.param("-w " * 100_000, "limit", id="long"),
        *(
            (f"-cl-std={value}", "accepts CL1.1, CL1.2, CL2.0, CL3.0$")
            for value in ("CL1.0", "CL2.1", "CL3.1", "CLC++", "")
        ),
    ],
)
def test_bad_options_are_refused(text, message):
    with pytest.raises(OptionsError, match=message):
        parse(text)


@pytest.mark.parametrize("text", ["-DA", "-cl-opt-disable", "-enable-link-options"])
def test_bad_link_options_are_refused(text):
    with pytest.raises(OptionsError, match=text):
        parse(text, Stage.LINK)


def test_every_standard_option_is_accepted():
    assert built(KERNEL, " ".join(COMPILE_SWITCHES) + " -cl-std=CL2.0").log == ""
    library = linked([KERNEL], " ".join(LINK_SWITCHES))
    assert "k" in linked([library], " ".join(LINK_SWITCHES[2:])).executable.kernels


def test_vendor_options_are_ignored_with_a_warning():
    log = built(KERNEL, "-cl-nv-verbose -cl-nv-maxrregcount=32 -O3 -Werror").log
    assert log.count("ignoring the vendor option") == 3
    assert "'-cl-nv-verbose'" in log
    assert built(KERNEL, "-cl-nv-verbose -w").log == ""


def test_values_reach_clang_as_values():
    source = r'_Static_assert(sizeof(TEXT) == 8 && LATER == 2, "");'
    options = r"""-w -D 'TEXT="a\" -w \\"' -DLATER=1 -DLATER=2 -I @x -I - -I=y -I '-o z'"""
    assert compiled(source, options).log == ""


def test_warning_options():
    source = "#warning careful\n" + KERNEL
    assert "warning: careful" in compiled(source).log
    assert compiled(source, "-w").log == ""
    assert "error: careful" in failure(compiled, source, "-Werror")


def test_options_choose_warnings_in_their_order():
    source = "kernel void k(global int *out) { int idle; *out = 1; }"
    assert compiled(source).log == ""
    assert "warning: unused variable" in compiled(source, "-Wall").log
    assert compiled(source, "-Wall -Wno-unused-variable").log == ""
    assert "warning: unused variable" in compiled(source, "-Wno-unused-variable -Wall").log
    assert "error: unused variable" in failure(compiled, source, "-Werror=unused-variable")
    assert "unknown warning option '-Wnew'" in compiled(source, "-Wnew").log


def test_no_warning_is_about_what_aiocl_adds():
    assert compiled(KERNEL + "\n", "-Weverything -Werror").log == ""


def test_a_binary_built_for_uniform_groups_has_only_those():
    unit = compiled(KERNEL, "-cl-std=CL2.0")
    for options, allowed in [("", True), ("-cl-uniform-work-group-size", False)]:
        assert built(unit, options).executable.kernels["k"].allows_non_uniform_groups is allowed


def test_math_options_change_the_language():
    source = '_Static_assert(sizeof(1.0) == 4 && __FAST_RELAXED_MATH__, "");'
    assert compiled(source, "-cl-single-precision-constant -cl-fast-relaxed-math").log == ""
    assert "error" in failure(compiled, source)


def test_a_version_that_one_device_lacks_fails_there_alone():
    older = replace(TARGET, versions=TARGET.versions[:3])
    options = parse_options("-cl-std=CL2.0", Stage.BUILD, [older, TARGET])
    assert options.version_for(older) is None
    assert options.version_for(TARGET).number == (2, 0)
