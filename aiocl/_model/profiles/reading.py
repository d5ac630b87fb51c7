"""Finds and reads profiles."""

import difflib
import functools
import os
import re
import tomllib
from pathlib import Path
from typing import Any

from aiocl._model.enums import ErrorCode
from aiocl._model.errors import Error
from aiocl._model.profiles.record import DEFAULTS, FORMAT, VERSION_FIELDS, DriverProfile
from aiocl._model.semantics import Semantics

SemanticsLike = Semantics | str | os.PathLike[str]

SHIPPED = ("default", "strict", "nvidia", "intel", "pocl", "rusticl", "amd-legacy")
MAX_BYTES = 1 << 20
MAX_BASES = 16

_HEADING = {
    "format": (int, "a whole number"),
    "base": (str, "a string"),
    "description": (str, "a string"),
    "driver": (str, "a string"),
    "measured": (bool, "true or false"),
    "quirks": (dict, "a table"),
}


def profile_names() -> tuple[str, ...]:
    """The names of the profiles that come with aiocl."""
    return SHIPPED


def load_semantics(profile: SemanticsLike) -> Semantics:
    """The semantics of a shipped profile, given its name, or of a TOML file, given its path."""
    return profile if isinstance(profile, Semantics) else load_profile(profile).semantics


def load_profile(profile: str | os.PathLike[str]) -> DriverProfile:
    if not isinstance(profile, str | os.PathLike):
        raise _invalid(f"semantics are a Semantics, a profile's name or a path, not {profile!r}")
    return _find(profile, Path(), 0)


def _find(wanted: str | os.PathLike[str], directory: Path, depth: int) -> DriverProfile:
    if isinstance(wanted, str) and (name := wanted.lower().replace("_", "-")) in SHIPPED:
        return _shipped(name)
    path = directory / wanted
    if not (path.suffix or os.sep in str(wanted) or os.path.isfile(path)):
        raise _invalid(
            f"there is no profile {str(wanted)!r}; give the path of a TOML file, or one of"
            f" {', '.join(SHIPPED)}"
        )
    return _read(path, depth)


@functools.cache
def _shipped(name: str) -> DriverProfile:
    return _read(Path(__file__).with_name(f"{name}.toml"), 0)


def _read(path: Path, depth: int) -> DriverProfile:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise _invalid(f"a profile can have at most {MAX_BYTES} bytes")
        return _interpret(tomllib.loads(data.decode("utf-8-sig")), path, depth)
    except OSError as error:
        raise _invalid(f"cannot read the profile {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise _invalid(f"{path} is not TOML in UTF-8: {error}") from None
    except Error as error:
        raise _invalid(f"{path}: {error}") from None


def _interpret(document: dict[str, Any], path: Path, depth: int) -> DriverProfile:
    fields = _merged(document)
    heading = {key: fields.pop(key) for key in _HEADING if key in fields}
    for key, value in heading.items():
        kind, expected = _HEADING[key]
        if type(value) is not kind:
            raise _invalid(f"{key} must be {expected}, not {value!r}")
    if heading.get("format", FORMAT) != FORMAT:
        raise _invalid(f"it has format {heading['format']}, and this aiocl reads format {FORMAT}")
    if depth == MAX_BASES:
        raise _invalid(f"its bases form a circle, or a chain of more than {MAX_BASES}")
    base = _find(heading["base"], path.parent, depth + 1) if "base" in heading else None
    fields = _merged(fields, heading.get("quirks", {}))
    changes = {name: _value(name, value) for name, value in fields.items()}
    return DriverProfile(
        (base.semantics if base else Semantics()).replace(**changes),
        path.stem,
        heading.get("description", ""),
        heading.get("driver", ""),
        heading.get("measured", False),
    )


def _merged(*tables: dict[str, Any]) -> dict[str, Any]:
    merged = {}
    for table in tables:
        for key, value in table.items():
            name = key.lower().replace("-", "_")
            if name in merged:
                raise _invalid(f"{name} is set twice")
            merged[name] = value
    return merged


def _value(name: str, value: Any) -> Any:
    if name not in DEFAULTS:
        close = difflib.get_close_matches(name, [*DEFAULTS, *_HEADING], 1)
        hint = f" (did you mean {close[0]!r}?)" if close and close[0] != name else ""
        raise _invalid(
            f"there is no field {name!r}{hint}. The fields are {', '.join(DEFAULTS)};"
            f" the top of a file can also have {', '.join(_HEADING)}"
        )
    if name not in VERSION_FIELDS:
        return value.lower().replace("-", "_") if isinstance(value, str) else value
    items = value if isinstance(value, list) else [None]
    found = [re.fullmatch(r"(?:CL)?(\d)\.(\d)", str(item), re.IGNORECASE) for item in items]
    if not all(found):
        raise _invalid(f'{name} must be a list of versions such as ["1.2", "3.0"], not {value!r}')
    return [(int(match[1]), int(match[2])) for match in found if match]


def _invalid(message: str) -> Error:
    return Error(message, ErrorCode.INVALID_VALUE)
