"""Puts a source and its build options in a form that every driver reads alike."""

import codecs
import contextlib
import dataclasses
import json
import os
import re
import tempfile
from collections.abc import Iterator

from aiocl import _compiler as compiler
from aiocl._devices.driver.literals import in_string
from aiocl._model import KNOWN_VERSIONS, Stage, Target

# A driver may accept a version of OpenCL C that it does not list, as NVIDIA does 2.0.
EVERY_VERSION = Target(versions=tuple(KNOWN_VERSIONS.values()))
PADDING = "aiocl_padding"
MADE_UP_NAME = r"aiocl_[0-9a-f]{16}\.h"
"""Matches the names that `confinement` gives to headers."""
_ATTRIBUTES = r"(?:\s*__attribute__\s*\(\([^;{}]{0,200}?\)\)){0,4}"
_NO_PARAMETERS = re.compile(
    rf"(\b(?:__)?kernel\b{_ATTRIBUTES}\s*void\b{_ATTRIBUTES}\s*[\w#]+\s*\()[ \t]*(?:void[ \t]*)?\)"
)


@dataclasses.dataclass(frozen=True)
class SourceUnit:
    """One source, with all that is needed to compile it.

    The bytes of the source and its headers are held as Latin-1 text, so that JSON can store them.
    """

    text: str
    switches: str
    headers: dict[str, str]
    directories: list[str]

    @property
    def allows_non_uniform_groups(self) -> bool:
        later = "-cl-std=CL2" in self.switches or "-cl-std=CL3" in self.switches
        return later and "-cl-uniform-work-group-size" not in self.switches

    @contextlib.contextmanager
    def options(self) -> Iterator[str]:
        """The options for the driver, which are valid until the block ends.

        Drivers disagree on quoting, so a folder whose name would need quotes is given as a
        temporary symbolic link.
        """
        with contextlib.ExitStack() as stack:
            words = [self.switches]
            for directory in self.directories:
                if re.search(r"""[\s"'\\]""", directory):
                    link = os.path.join(
                        stack.enter_context(tempfile.TemporaryDirectory()), "folder"
                    )
                    os.symlink(directory, link)
                    directory = link
                words += ["-I", directory]
            yield " ".join(words)

    def padded(self) -> "SourceUnit":
        """The unit with a dummy parameter for each kernel that has none.

        NVIDIA's compiler fails on such a kernel when it is given `-cl-kernel-arg-info`.
        """

        def pad(text: str) -> str:
            is_quoted = in_string(text)
            return _NO_PARAMETERS.sub(
                lambda at: at[0] if is_quoted(at.start()) else f"{at[1]}int {PADDING})", text
            )

        headers = {name: pad(text) for name, text in self.headers.items()}
        return dataclasses.replace(self, text=pad(self.text), headers=headers)

    def relocate(self, log: str) -> str:
        """A driver's log, with the user's own file name and line numbers.

        NVIDIA ignores `#line`. It calls the source <kernel> and a header by the name that aiocl
        made up, and counts the lines that aiocl added.
        """
        texts = {"<kernel>": self.text, **self.headers}

        def place(at: re.Match[str]) -> str:
            preamble, found, rest = texts.get(at[1] or at[2], "").partition("#line 1 ")
            if not found:
                return at[0]
            name = rest.partition("\n")[0].encode("latin-1").decode(errors="replace")[1:-1]
            skipped = preamble.count("\n") + 1
            return f"{name}:{max(int(at[3]) - skipped, 1)}"

        log = log.replace(f"int {PADDING}", "void")
        return re.sub(rf"(?:(<kernel>)|(?<!\S)(?:\S*/)?({MADE_UP_NAME})):(\d+)", place, log)

    def preceded_by(self, text: str) -> "SourceUnit":
        return dataclasses.replace(self, text=f"{text}\n{self.text}")

    def followed_by(self, text: str) -> "SourceUnit":
        return dataclasses.replace(self, text=f"{self.text}\n\n{text}")


def parse_options(text: str, stage: Stage) -> compiler.Options:
    """Pick out the options that aiocl acts on. The others are the driver's to take or refuse."""
    return compiler.parse_options(text, stage, [], allow_unknown=True)


def foreign_options(options: compiler.Options) -> list[str]:
    """Spell the options that only the driver knows. Drivers agree on double quotes alone."""
    return [f'"{word}"' if re.search(r"\s", word) else word for word in options.foreign]


def line_directive(name: str) -> str:
    """The line that makes a driver call the following text by `name`."""
    return _text(os.fsencode(f"#line 1 {json.dumps(name, ensure_ascii=False)}\n"))


def unit_of(
    source: compiler.Source, options: compiler.Options, headers: dict[str, bytes]
) -> SourceUnit:
    limit = EVERY_VERSION.limits.source_bytes
    for name, data in {source.name: source.data, **headers}.items():
        if len(data) > limit:
            raise compiler.BuildFailure(f"error: {name} exceeds the limit of {limit >> 20} MiB")
    # Drivers split options at spaces, each in its own way, so definitions go in the source.
    lines = []
    for definition in options.defines:
        name, equals, value = definition.partition("=")
        # The empty line is for a value that ends in a backslash, which joins the next line to it.
        lines.append(f"#define {name} {value if equals else 1}\n\n")
    directories = [source.directory] if source.directory else []
    switches = [*sorted(options.switches | {"-cl-kernel-arg-info"}), *options.warning_options]
    switches += [f"-cl-std={options.standard}"] if options.standard else []
    preamble = "".join(lines).encode(errors="surrogateescape")
    return SourceUnit(
        _text(preamble) + line_directive(source.name) + _text(source.data),
        " ".join([*switches, *foreign_options(options)]),
        {name: _text(data) for name, data in headers.items()},
        [*map(os.path.abspath, (*directories, *options.include_directories))],
    )


def _text(data: bytes) -> str:
    return data.removeprefix(codecs.BOM_UTF8).decode("latin-1")
