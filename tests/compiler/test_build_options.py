from dataclasses import replace

import pytest
from compiling import KERNEL, TARGET, built, compiled, failure, linked

from aiocl._compiler import OptionsError, parse_options
from aiocl._compiler.options import COMPILE_SWITCHES, LINK_SWITCHES
from aiocl._model.enums import Stage


def parse(text, stage=Stage.BUILD):
    return parse_options(text, stage, [TARGET])


def test_options_are_split_as_a_shell_splits_them():
    options = parse(
        """-D A -DB=2\t-D 'C=1 + 2'\n-I "my dir" -Iother\\ dir -D"F(x)=x" -DS=\\"s\\" """
    )
    assert options.defines == ("A", "B=2", "C=1 + 2", "F(x)=x", 'S="s"')
    assert options.include_directories == ("my dir", "other dir")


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


def test_math_options_change_the_language():
    source = '_Static_assert(sizeof(1.0) == 4 && __FAST_RELAXED_MATH__, "");'
    assert compiled(source, "-cl-single-precision-constant -cl-fast-relaxed-math").log == ""
    assert "error" in failure(compiled, source)


def test_a_version_that_one_device_lacks_fails_there_alone():
    older = replace(TARGET, versions=TARGET.versions[:3])
    options = parse_options("-cl-std=CL2.0", Stage.BUILD, [older, TARGET])
    assert options.version_for(older) is None
    assert options.version_for(TARGET).number == (2, 0)
