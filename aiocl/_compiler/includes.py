"""The files that a compile can see, and a record of those that it depended on."""

import codecs
import hashlib
import json
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from aiocl._compiler.clang import Supervisor
from aiocl._compiler.dependencies import Dependencies, file_digest
from aiocl._compiler.errors import BuildFailure
from aiocl._compiler.library import PRELUDE
from aiocl._compiler.mentions import Mention, mentions_in, with_plain_lines
from aiocl._compiler.options import Options
from aiocl._compiler.program import Source
from aiocl._compiler.reach import HEADERS, File, Reach, header_path, too_large

# The source and its embedded headers exist only in Clang's virtual file system, so no header's
# name can make us write outside the supervisor's directory.
_VIRTUAL = "/<aiocl>"
_MAIN = f"{_VIRTUAL}/main/source/<source>"
_PREAMBLE = f"{_VIRTUAL}/<preamble>"
# `#embed` must get a header's own bytes, without the `#line` that names it.
_RAW_HEADERS = f"{_VIRTUAL}/raw/headers"
# With any of these, the result depends on more than the files that Clang lists.
_UNREPEATABLE = re.compile(rb"__(DATE__|TIME__|TIMESTAMP__|has_include|has_embed)|#[ \t]*embed")
_CLOCK_SLACK_NS = 10_000_000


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
        virtual = _header_files(headers)
        virtual |= {_MAIN: _with_name(source.name, source.data), _PREAMBLE: preamble.encode()}
        self._virtual = set(virtual)
        files = {path: supervisor.write(data) for path, data in virtual.items()}
        self._listing = supervisor.write(b"")
        quoted = [] if source.directory is None else [source.directory]
        searched = [*options.include_directories, *([] if source.is_confined else ["."])]
        self._directories = [_plain_directory(directory) for directory in quoted + searched]
        self._visible: dict[str, str] | None = None
        self.arguments = []
        folders: Iterable[str] = ()
        if source.is_confined:
            reach = Reach(headers, searched, self._limit)
            texts = [source.data, *map(os.fsencode, options.defines)]
            self._visible = _files_to_show(reach, texts, supervisor) if searched else {}
            files = self._visible | {str(PRELUDE): str(PRELUDE)} | files
            folders = reach.folders
            if not all(map(os.path.isabs, searched)):
                # Clang would go by $PWD, which may be another path to this directory.
                self.arguments += ["-working-directory", os.getcwd()]
        overlay = _overlay(files, folders, hides_the_rest=source.is_confined)
        self.arguments += [
            *("-ivfsoverlay", supervisor.write(overlay)),
            *("-nostdsysteminc", "-nobuiltininc", "-header-include-file", self._listing),
            *(f"-iquote{_plain_directory(directory)}" for directory in (HEADERS, *quoted)),
            *(f"-I{_plain_directory(directory)}" for directory in (HEADERS, *searched)),
            *(f"--embed-dir={directory}" for directory in (_RAW_HEADERS, *quoted, *searched)),
            *("-sys-header-deps", "-include", _PREAMBLE, "-x", "cl", _MAIN),
        ]

    def read_back(self) -> tuple[dict[str, str], Dependencies | None]:
        """After a compile, return each file's text by name, and the result's dependencies.

        The dependencies map each path to its digest, or to None if the result holds only while no
        file is there. They are None altogether if the result must not be cached. aiocl's
        prelude is left out of both the texts and the dependencies.
        """
        listed = dict.fromkeys(os.fsdecode(Path(self._listing).read_bytes()).split("\n"))
        paths = [re.sub(r"\\(.)", r"\1", line) for line in listed if line]
        paths = [p for p in paths if p != str(PRELUDE) and os.path.normpath(p) not in self._virtual]
        on_disk = {path: real for path in paths if (real := self._on_disk(path)) is not None}
        included = {path: self._read(real) for path, real in on_disk.items()}
        contents = included | self._given
        self._check_size(contents)
        texts = {name: _clean(data).decode(errors="replace") for name, data in contents.items()}
        everything = [*contents.values(), os.fsencode(self._options.text)]
        if (
            len(included) < len(paths)
            or any(map(_UNREPEATABLE.search, everything))
            or any(map(self._has_just_changed, on_disk.values()))
        ):
            return texts, None
        digests = {path: hashlib.sha256(data).hexdigest() for path, data in included.items()}
        return texts, {path: file_digest(path) for path in self._hiding_paths(paths)} | digests

    def _on_disk(self, path: str) -> str | None:
        # A source can put any path in Clang's list, with a line marker such as `# 1 "path" 1`.
        if self._visible is not None:
            return self._visible.get(os.path.abspath(path))
        return path if os.path.isfile(path) else None

    def _has_just_changed(self, path: str) -> bool:
        return os.stat(path).st_ctime_ns > self._started - _CLOCK_SLACK_NS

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
        with Path(path).open("rb") as file:
            return file.read(self._limit + 1)

    def _check_size(self, contents: Mapping[str, bytes]) -> None:
        if sum(map(len, contents.values())) > self._limit:
            raise too_large(self._limit)


def _mentions(data: bytes) -> Iterator[Mention]:
    return mentions_in(with_plain_lines(_clean(data).decode("latin-1")))


def _header_files(headers: Mapping[str, bytes]) -> dict[str, bytes]:
    """The content of the embedded headers, by their virtual paths."""
    # An `#embed` in a header looks beside that header first, so there too the bytes must be raw.
    embedded = {
        mention.name and os.path.basename(mention.name)
        for data in headers.values()
        if b"embed" in data
        for mention in _mentions(data)
        if mention.keyword == "embed"
    }
    files = {}
    for name, data in headers.items():
        files[os.path.normpath(os.path.join(_RAW_HEADERS, name))] = data
        is_raw = None in embedded or os.path.basename(name) in embedded
        files[header_path(name)] = data if is_raw else _with_name(name, data)
    return files


def _files_to_show(reach: Reach, texts: list[bytes], supervisor: Supervisor) -> dict[str, str]:
    """The real path of each file on disk that `texts` may come to read, by its absolute path.

    Folders can be huge, so they are listed only if macros make the name of some file.
    """
    pending: list[tuple[bytes, File | None]] = [(text, None) for text in texts]
    shown: dict[str, str] = {}
    searched: set[tuple[str, int]] = set()
    while pending:
        data, includer = pending.pop()
        for mention in _mentions(data):
            supervisor.checkpoint()
            if mention.name is None:
                return dict(reach.every_file())
            for file in reach.find(mention, includer):
                path = os.path.abspath(file.path)
                if not file.is_embedded:
                    shown[path] = file.origin
                if mention.includes_text and (path, file.rank) not in searched:
                    searched.add((path, file.rank))
                    pending.append((reach.read(file), file))
    return shown


def _overlay(files: Mapping[str, str], folders: Iterable[str], hides_the_rest: bool) -> bytes:
    """Describe a virtual file system to Clang. `files` maps its paths to real ones."""
    roots = [
        *({"type": "file", "name": path, "external-contents": files[path]} for path in files),
        *({"type": "directory", "name": folder, "contents": ()} for folder in folders),
    ]
    overlay = {
        "version": 0,
        "use-external-names": False,
        "fallthrough": not hides_the_rest,
        "roots": roots,
    }
    return os.fsencode(json.dumps(overlay, ensure_ascii=False))


def _plain_directory(directory: str) -> str:
    """Spell a directory so that Clang cannot take it for an option, response file or sysroot."""
    return f"./{directory}" if directory.startswith(("-", "=", "@", "$")) else directory


def _with_name(name: str, data: bytes) -> bytes:
    """Make diagnostics and line tables call `data` by `name`."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise BuildFailure(f"{name}: error: the text is UTF-16; save it as UTF-8")
    escaped = "".join(f"\\{byte:03o}" for byte in os.fsencode(name))
    # On a last line that has no end, Clang finds each column by a search back to the line's start.
    return f'#line 1 "{escaped}"\n'.encode() + _clean(data).removesuffix(b"\n") + b"\n"


def _clean(data: bytes) -> bytes:
    # A host program in C often includes the terminating NUL in a source's length.
    return data.removeprefix(codecs.BOM_UTF8).rstrip(b"\0")
