"""A profile as a value, and as the text of its file."""

import dataclasses
import json
from dataclasses import dataclass
from typing import Any

from aiocl._model.profiles.legality import violations
from aiocl._model.semantics import Semantics

FORMAT = 1
DEFAULTS = {field.name: field.default for field in dataclasses.fields(Semantics)}
VERSION_FIELDS = ("opencl_c_versions", "struct_pointer_versions")


@dataclass(frozen=True)
class DriverProfile:
    semantics: Semantics
    name: str = ""
    description: str = ""
    driver: str = ""
    """The driver and version that it imitates, if any."""
    measured: bool = False


def changed_fields(semantics: Semantics) -> dict[str, Any]:
    """The fields that differ from the default."""
    values = {name: getattr(semantics, name) for name in DEFAULTS}
    return {name: value for name, value in values.items() if value != DEFAULTS[name]}


def profile_text(profile: DriverProfile) -> str:
    """A file that `load_profile` reads back. What breaks the specification goes under [quirks]."""
    heading: dict[str, Any] = {"format": FORMAT}
    if profile.description:
        heading["description"] = profile.description
    if profile.driver:
        heading |= {"driver": profile.driver, "measured": profile.measured}
    fields, broken = changed_fields(profile.semantics), violations(profile.semantics)
    legal = [setting(name, value) for name, value in fields.items() if name not in broken]
    quirks = [f"{setting(name, fields[name])}  # {rule}" for name, rule in broken.items()]
    paragraphs = [
        [setting(*item) for item in heading.items()],
        legal,
        ["[quirks]", *quirks] if quirks else [],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"


def setting(name: str, value: Any) -> str:
    """One line of a profile."""
    if name in VERSION_FIELDS:
        value = [f"{major}.{minor}" for major, minor in value]
    # These values are spelt in TOML as in JSON, except that TOML escapes DEL too.
    return f"{name} = {json.dumps(value, ensure_ascii=False)}".replace("\x7f", r"\u007f")
