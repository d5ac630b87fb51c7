"""Profiles: named `Semantics`, kept as TOML files."""

from aiocl._model.profiles.legality import violations
from aiocl._model.profiles.reading import (
    SHIPPED,
    SemanticsLike,
    load_profile,
    load_semantics,
    profile_names,
)
from aiocl._model.profiles.record import (
    DEFAULTS,
    DriverProfile,
    changed_fields,
    profile_text,
    setting,
)

__all__ = [
    "DEFAULTS",
    "SHIPPED",
    "DriverProfile",
    "SemanticsLike",
    "changed_fields",
    "load_profile",
    "load_semantics",
    "profile_names",
    "profile_text",
    "setting",
    "violations",
]
