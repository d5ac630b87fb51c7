"""Build options: split as a shell splits them, then checked against the standard list."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from aiocl._compiler.errors import OptionsError
from aiocl._model import LanguageVersion, Stage, Target

MAX_OPTIONS_CHARACTERS = 1 << 18


# Each standard switch, and whether Clang is given it. The others only permit what aiocl never
# does (flush denormals), ask for what it always does (exact division, argument names, line
# tables) or are acted on later.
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
    "-Werror": True,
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
MACRO_NAME = re.compile(r"[A-Za-z_$][\w$]*(\([^()]*\))?(=|\Z)")


@dataclass(frozen=True)
class Options:
    """Checked options. `text` is what the user wrote."""

    text: str = ""
    switches: frozenset[str] = frozenset()
    defines: tuple[str, ...] = ()
    include_directories: tuple[str, ...] = ()
    standard: str | None = None
    ignored: tuple[str, ...] = ()

    @property
    def creates_library(self) -> bool:
        return "-create-library" in self.switches

    @property
    def warnings(self) -> str:
        if "-w" in self.switches:
            return ""
        return "".join(f"warning: ignoring the vendor option '{name}'\n" for name in self.ignored)

    def version_for(self, target: Target) -> LanguageVersion | None:
        if self.standard is None:
            return target.default_version
        return target.standards.get(self.standard)


def parse_options(text: str, stage: Stage, targets: Sequence[Target]) -> Options:
    """Check `text` for a build on `targets`, or raise OptionsError.

    A `-cl-std` that only some of the targets list passes here, and fails on the others.
    """
    switches, defines, directories, ignored = set(), [], [], []
    standard = None
    compiling = stage is not Stage.LINK
    words = iter(_split(text))
    for word in words:
        if word in (COMPILE_SWITCHES if compiling else LINK_SWITCHES):
            switches.add(word)
        elif VENDOR_OPTION.fullmatch(word):
            ignored.append(word)
        elif compiling and word.startswith("-D"):
            defines.append(_definition(_value(word, words)))
        elif compiling and word.startswith("-I"):
            directories.append(_value(word, words))
        elif compiling and word.startswith("-cl-std="):
            standard = word.removeprefix("-cl-std=")
        else:
            raise OptionsError(_unknown(word, stage))
    if "-enable-link-options" in switches and "-create-library" not in switches:
        raise OptionsError("the option '-enable-link-options' needs '-create-library'")
    options = Options(
        text, frozenset(switches), tuple(defines), tuple(directories), standard, tuple(ignored)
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
    try:
        return shlex.split(text)
    except ValueError as error:
        raise OptionsError(f"cannot split the options: {str(error).lower()}") from None


def _value(word: str, rest: Iterator[str]) -> str:
    value = word[2:] or next(rest, "")
    if not value:
        raise OptionsError(f"the option '{word}' needs a value")
    return value


def _definition(value: str) -> str:
    if not MACRO_NAME.match(value):
        raise OptionsError(f"'-D {value}' does not begin with the name of a macro")
    return value


def _unknown(word: str, stage: Stage) -> str:
    if stage is Stage.LINK:
        valid = list(LINK_SWITCHES)
    else:
        valid = ["-D", "-I", "-cl-std=", *COMPILE_SWITCHES]
    return f"'{word}' is not a {stage.value} option; the valid ones are {', '.join(valid)}"
