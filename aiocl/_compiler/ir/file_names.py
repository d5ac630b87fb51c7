"""Finds and changes the names of the source files in a module's text, without reading the rest."""

import re
from collections.abc import Mapping

from aiocl._compiler.ir.spelling import read_text, write_text

# A quote within a string is always escaped, so no string of the program can look like this.
_FILE = re.compile(r'(!DIFile\(filename: )("[^"\n]*")(?=, directory: ")')


def files_in(text: str) -> list[str]:
    return [read_text(match[2]) for match in _FILE.finditer(text)]


def rename_files(text: str, names: Mapping[str, str]) -> str:
    def renamed(match: re.Match[str]) -> str:
        name = names.get(read_text(match[2]))
        return match[0] if name is None else match[1] + write_text(name)

    return _FILE.sub(renamed, text)
