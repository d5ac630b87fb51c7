"""Build options: split into words, then checked against the standard list."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from aiocl._compiler.errors import OptionsError
from aiocl._model import LanguageVersion, Scrutiny, Stage, Tapping, Target

MAX_OPTIONS_CHARACTERS = 1 << 18


# Each standard switch, and whether Clang is given it as it is. The others only permit what aiocl
# never does (strict aliasing), ask for what it always does (exact division, argument names, line
# tables) or are acted on in another way.
COMPILE_SWITCHES = {
    "-cl-single-precision-constant": True,
    "-cl-denorms-are-zero": False,
    "-cl-fp32-correctly-rounded-divide-sqrt": False,
    "-cl-opt-disable": False,
    "-cl-strict-aliasing": False,
    "-cl-uniform-work-group-size": True,
    "-cl-no-subgroup-ifp": False,
    "-cl-mad-enable": True,
    "-cl-no-signed-zeros": True,
    "-cl-unsafe-math-optimizations": True,
    "-cl-finite-math-only": True,
    "-cl-fast-relaxed-math": True,
    "-w": True,
    "-cl-kernel-arg-info": False,
    "-g": False,
}
LINK_SWITCHES = (
    "-create-library",
    "-enable-link-options",
    "-cl-denorms-are-zero",
    "-cl-no-signed-zeros",
    "-cl-unsafe-math-optimizations",
    "-cl-finite-math-only",
    "-cl-fast-relaxed-math",
    "-cl-no-subgroup-ifp",
)
# Options that tune one vendor's code generator cannot change what a correct program computes.
VENDOR_OPTION = re.compile(r"-cl-(nv|intel|amd|arm|qcom|img|ext)-[\w=.,+-]+|-O[0-5s]")
# These reach Clang as they are. None has the comma with which -Wl, -Wp and -Wa carry other options.
WARNING_OPTION = re.compile(r"-W[\w#+=-]*", re.ASCII)
_ASKS_FOR_UNINITIALIZED = frozenset({"-Wuninitialized", "-Wmost", "-Wall", "-Weverything"})
# Specifications before 3.0.7 gave the link option this spelling.
OLD_SPELLINGS = {"-cl-no-signed-zeroes": "-cl-no-signed-zeros"}
MACRO_NAME = re.compile(r"(?![0-9])([\w$]|[^\0-\x7f])+(\([^()]*\))?(=|\Z)")

_DOUBLE_QUOTED = r'"(?:\\.|[^"\\])*+"'
# Drivers keep a character constant as it is, so `-DX='0'` means 48. No macro's name begins with an
# apostrophe, so at the start of a word or of a value it is free to quote as it does in a shell.
_CHARACTER = r"""'(?:\\\S\w*|[^\s'\\])'"""
_WORD = re.compile(
    rf"""(?P<shell>(?=(?:-[DI])?')(?:'[^']*'|{_DOUBLE_QUOTED}|\\.|[^\s'"\\])++)(?!\S)
    |(?P<plain>(?!(?:-[DI])?')(?:{_CHARACTER}|{_DOUBLE_QUOTED}|\\.|[^\s"])++)(?!\S)
    |(?P<unclosed>\S+)""",
    re.ASCII | re.DOTALL | re.VERBOSE,
)
_QUOTING = re.compile(
    rf"""{_CHARACTER}|(?P<quoted>{_DOUBLE_QUOTED})|\\(?P<escaped>[\s"'])|\\.""",
    re.ASCII | re.DOTALL,
)


@dataclass(frozen=True)
class Options:
    """Checked options. `text` is what the user wrote.

    `foreign` are the words that mean nothing to aiocl, in their order. The interpreter ignores
    them, and an installed driver is given them.
    """

    text: str = ""
    switches: frozenset[str] = frozenset()
    defines: tuple[str, ...] = ()
    include_directories: tuple[str, ...] = ()
    standard: str | None = None
    warning_options: tuple[str, ...] = ()
    foreign: tuple[str, ...] = ()
    scrutiny: Scrutiny = Scrutiny.PLAIN
    names_variables: bool = False

    @property
    def creates_library(self) -> bool:
        return "-create-library" in self.switches

    @property
    def flushes_denormals(self) -> bool:
        return "-cl-denorms-are-zero" in self.switches

    @property
    def makes_warnings_errors(self) -> bool:
        choices = [word for word in self.warning_options if word in ("-Werror", "-Wno-error")]
        return choices[-1:] == ["-Werror"]

    @property
    def warnings(self) -> str:
        if "-w" in self.switches:
            return ""
        return "".join(f"warning: ignoring the vendor option '{name}'\n" for name in self.foreign)

    def for_tools(self, scrutiny: Scrutiny, tapping: Tapping) -> "Options":
        """A checked compile adds Clang's warnings of unset variables, which are never errors.

        A program that asks for those itself gets them as it would without the checks.
        """
        warnings = self.warning_options
        if scrutiny and _ASKS_FOR_UNINITIALIZED.isdisjoint(warnings):
            warnings = ("-Wuninitialized", "-Wno-error=uninitialized", *warnings)
        names = bool(scrutiny or tapping.taps)
        return replace(self, warning_options=warnings, scrutiny=scrutiny, names_variables=names)

    def version_for(self, target: Target) -> LanguageVersion | None:
        if self.standard is None:
            return target.default_version
        return target.standards.get(self.standard)


def parse_options(
    text: str, stage: Stage, targets: Sequence[Target], *, allow_unknown: bool = False
) -> Options:
    """Check `text` for a build on `targets`, or raise OptionsError.

    A `-cl-std` that only some of the targets list passes here, and fails on the others.
    """
    switches, defines, directories, warnings, foreign = set(), [], [], [], []
    standard = None
    compiling = stage is not Stage.LINK
    words = iter(_split(text))
    for spelling in filter(None, words):
        word = OLD_SPELLINGS.get(spelling, spelling)
        if word in (COMPILE_SWITCHES if compiling else LINK_SWITCHES):
            switches.add(word)
        elif compiling and WARNING_OPTION.fullmatch(word):
            warnings.append(word)
        elif compiling and word.startswith("-D"):
            defines.append(_definition(_value(word, words)))
        elif compiling and word.startswith("-I"):
            directories.append(_value(word, words))
        elif compiling and word.startswith("-cl-std="):
            standard = word.removeprefix("-cl-std=")
        elif allow_unknown or VENDOR_OPTION.fullmatch(word):
            foreign.append(word)
        else:
            raise OptionsError(_unknown(word, stage))
    if "-enable-link-options" in switches and "-create-library" not in switches:
        raise OptionsError("the option '-enable-link-options' needs '-create-library'")
    options = Options(
        text,
        frozenset(switches),
        tuple(defines),
        tuple(directories),
        standard,
        tuple(warnings),
        tuple(foreign),
    )
    if targets and not any(options.version_for(target) for target in targets):
        raise OptionsError(unlisted_standard(options, targets[0]))
    return options


def unlisted_standard(options: Options, target: Target) -> str:
    listed = ", ".join(target.standards) or "no value"
    return f"'-cl-std={options.standard}' is not supported: this device accepts {listed}"


def _split(text: str) -> list[str]:
    if len(text) > MAX_OPTIONS_CHARACTERS:
        raise OptionsError(f"the options exceed the limit of {MAX_OPTIONS_CHARACTERS} characters")
    if "\0" in text:
        raise OptionsError("the options contain a NUL character")
    return [_unquoted(word) for word in _WORD.finditer(text)]


def _unquoted(word: re.Match[str]) -> str:
    if word["unclosed"]:
        raise OptionsError(f"cannot split the options: no closing quotation in {word[0]!r}")
    if word["shell"]:
        return "".join(shlex.split(word[0]))
    return _QUOTING.sub(
        lambda part: shlex.split(part[0])[0] if part["quoted"] else part["escaped"] or part[0],
        word[0],
    )


def _value(word: str, rest: Iterator[str]) -> str:
    # One item of a list may hold both the option and its value, as in "-I include".
    value = word[2:].lstrip(" ") or next(rest, "")
    if not value:
        raise OptionsError(f"the option '{word}' needs a value")
    return value


def _definition(value: str) -> str:
    if not MACRO_NAME.match(value):
        raise OptionsError(f"{f'-D {value}'!r} does not begin with the name of a macro")
    # A compiler would drop all but the first line.
    return re.sub(r"\\?(\r\n?|\n)", " ", value)


def _unknown(word: str, stage: Stage) -> str:
    if stage is Stage.LINK:
        valid = list(LINK_SWITCHES)
    else:
        valid = ["-D", "-I", "-cl-std=", "-W<warning>", *COMPILE_SWITCHES]
    if not word.startswith("-"):
        return f"{word!r} is not a {stage.value} option; put a value with spaces in double quotes"
    return f"{word!r} is not a {stage.value} option; the valid ones are {', '.join(valid)}"
