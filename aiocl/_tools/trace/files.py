"""Saving a trace in the format that a file's name asks for, and reading one back."""

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from aiocl._model import invalid
from aiocl._tools.trace.dot import write_dot
from aiocl._tools.trace.html import page_data_in, read_page_data, write_html
from aiocl._tools.trace.perfetto import read_json, write_json
from aiocl._tools.trace.records import Snapshot
from aiocl._tools.trace.stored import VERSION, NewerVersion

_WRITERS: dict[str, Callable[[Snapshot], Iterator[str]]] = {
    ".html": write_html,
    ".htm": write_html,
    ".json": write_json,
    ".dot": write_dot,
    ".gv": write_dot,
}


def destination(name: str | os.PathLike[str]) -> Path:
    """Checks a file's name, so that a mistake in it shows before the run and not after."""
    path = Path(name).absolute()
    if path.suffix.lower() not in _WRITERS:
        raise invalid(f"cannot save a trace as {name}: its name must end in .html, .json or .dot")
    if not path.parent.is_dir():
        raise invalid(f"cannot save a trace as {name}: there is no folder {path.parent}")
    if path.is_dir():
        raise invalid(f"cannot save a trace as {name}: it is a folder")
    changed = path if _is_special(path) else path.parent
    if not os.access(changed, os.W_OK):
        raise invalid(f"cannot save a trace as {name}: {changed} is not writable")
    return path


def _is_special(path: Path) -> bool:
    return path.exists() and not path.is_file()


def save(snapshot: Snapshot, name: str | os.PathLike[str]) -> None:
    """An earlier file of that name is replaced only by a whole new one.

    A pipe or a device is written to, and stays what it is.
    """
    path = destination(name)
    lines = _WRITERS[path.suffix.lower()](snapshot)
    if _is_special(path):
        with path.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(lines)
        return
    target = path.resolve()
    partial = target.with_name(f".aiocl-{os.urandom(8).hex()}")
    try:
        with partial.open("x", encoding="utf-8", newline="\n") as file:
            file.writelines(lines)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def load(name: str | os.PathLike[str]) -> Snapshot:
    content = Path(name).read_bytes()
    try:
        text = content.decode(json.detect_encoding(content))
        if text.lstrip().startswith("{"):
            document = json.loads(text)
            if "aiocl" in document.get("metadata", ()):
                return read_json(document)
        elif (data := page_data_in(text)) is not None:
            return read_page_data(data)
    except NewerVersion as version:
        raise invalid(
            f"{name} is a trace of version {version}, and this aiocl reads up to {VERSION}:"
            " upgrade aiocl"
        ) from None
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
        problem = f"it has no {error}" if isinstance(error, KeyError) else error
        raise invalid(f"{name} is damaged, or is not an aiocl trace: {problem}") from None
    raise invalid(f"{name} is not a trace that aiocl saved as .json or .html")
