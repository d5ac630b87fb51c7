"""The files that a compile can see, and a record of those that it depended on."""

import codecs
import hashlib
import json
import os
import re
import time
from collections.abc import Mapping
from pathlib import Path

from aiocl._compiler.clang import Supervisor, mebibytes
from aiocl._compiler.errors import BuildFailure
from aiocl._compiler.options import Options
from aiocl._compiler.program import Source

# The source and its embedded headers exist only in Clang's virtual file system, so no header's
# name can make us write outside the supervisor's directory.
_VIRTUAL = "/<aiocl>"
_MAIN = f"{_VIRTUAL}/main/source/<source>"
_PREAMBLE = f"{_VIRTUAL}/<preamble>"
_HEADERS = f"{_VIRTUAL}/embedded/headers"
# With any of these, the result depends on more than the files that Clang lists.
_UNREPEATABLE = (b"__DATE__", b"__TIME__", b"__TIMESTAMP__", b"__has_include", b"#embed")
_CLOCK_SLACK_NS = 10_000_000

Dependencies = Mapping[str, str | None]


def file_digest(path: str) -> str | None:
    """Return a digest of the file's content, or None if it is not a readable, ordinary file."""
    try:
        if not os.path.isfile(path):
            return None
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def are_current(dependencies: Dependencies) -> bool:
    return all(file_digest(path) == digest for path, digest in dependencies.items())


class CompileFiles:
    """Writes out the files of one compile. With `arguments`, Clang finds them."""

    def __init__(
        self,
        supervisor: Supervisor,
        source: Source,
        headers: Mapping[str, bytes],
        preamble: str,
        options: Options,
    ) -> None:
        self._limit = supervisor.limits.source_bytes
        self._started = time.time_ns()
        self._options = options
        self._given = {**headers, source.name: source.data}
        self._check_size(self._given)
        virtual = {
            os.path.normpath(os.path.join(_HEADERS, name)): _with_name(name, data)
            for name, data in headers.items()
        }
        virtual |= {_MAIN: _with_name(source.name, source.data), _PREAMBLE: preamble.encode()}
        self._virtual = set(virtual)
        roots = [
            {"type": "file", "name": name, "external-contents": supervisor.write(data)}
            for name, data in virtual.items()
        ]
        overlay = {"version": 0, "use-external-names": False, "roots": roots}
        self._listing = supervisor.write(b"")
        quoted = [] if source.directory is None else [source.directory]
        searched = [*options.include_directories, "."]
        self._directories = [_plain_directory(directory) for directory in quoted + searched]
        self.arguments = [
            *(
                "-ivfsoverlay",
                supervisor.write(os.fsencode(json.dumps(overlay, ensure_ascii=False))),
            ),
            *("-nostdsysteminc", "-nobuiltininc", "-header-include-file", self._listing),
            *(f"-iquote{_plain_directory(directory)}" for directory in (_HEADERS, *quoted)),
            *(f"-I{_plain_directory(directory)}" for directory in (_HEADERS, *searched)),
            *("-sys-header-deps", "-include", _PREAMBLE, "-x", "cl", _MAIN),
        ]

    def read_back(self, own: Path) -> tuple[dict[str, str], Dependencies | None]:
        """After a compile, return each file's text by name, and the result's dependencies.

        The dependencies map each path to its digest, or to None if the result holds only while no
        file is there. They are None altogether if the result must not be cached. `own` is aiocl's
        prelude, which is left out of both the texts and the dependencies.
        """
        listed = dict.fromkeys(os.fsdecode(Path(self._listing).read_bytes()).split("\n"))
        paths = [re.sub(r"\\(.)", r"\1", line) for line in listed if line]
        paths = [p for p in paths if p != str(own) and os.path.normpath(p) not in self._virtual]
        included = {path: self._read(path) for path in paths if os.path.isfile(path)}
        contents = included | self._given
        self._check_size(contents)
        texts = {name: _clean(data).decode(errors="replace") for name, data in contents.items()}
        everything = [*contents.values(), os.fsencode(self._options.text)]
        if (
            len(included) < len(paths)
            or any(word in data for data in everything for word in _UNREPEATABLE)
            or any(os.stat(path).st_ctime_ns > self._started - _CLOCK_SLACK_NS for path in paths)
        ):
            return texts, None
        digests = {path: hashlib.sha256(data).hexdigest() for path, data in included.items()}
        return texts, {path: file_digest(path) for path in self._hiding_paths(paths)} | digests

    def _hiding_paths(self, paths: list[str]) -> set[str]:
        """Every path at which a new file could hide one that was included."""
        directories = {*self._directories, *(os.path.dirname(path) for path in paths)}
        prefixes = [os.path.join(directory, "") for directory in directories]
        names = {
            path.removeprefix(prefix)
            for path in paths
            for prefix in prefixes
            if path.startswith(prefix)
        }
        return {prefix + name for prefix in prefixes for name in names}

    def _read(self, path: str) -> bytes:
        with open(path, "rb") as file:
            return file.read(self._limit + 1)

    def _check_size(self, contents: Mapping[str, bytes]) -> None:
        if sum(map(len, contents.values())) > self._limit:
            raise BuildFailure(
                f"error: the source and its headers exceed the size limit of "
                f"{mebibytes(self._limit)}"
            )


def _plain_directory(directory: str) -> str:
    """Spell a directory so that Clang cannot take it for an option, response file or sysroot."""
    return f"./{directory}" if directory.startswith(("-", "=", "@", "$")) else directory


def _with_name(name: str, data: bytes) -> bytes:
    """Make diagnostics and line tables call `data` by `name`."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise BuildFailure(f"{name}: error: the text is UTF-16; save it as UTF-8")
    escaped = "".join(f"\\{byte:03o}" for byte in os.fsencode(name))
    return f'#line 1 "{escaped}"\n'.encode() + _clean(data)


def _clean(data: bytes) -> bytes:
    # A host program in C often includes the terminating NUL in a source's length.
    return data.removeprefix(codecs.BOM_UTF8).rstrip(b"\0")
