"""Profiles: named `Semantics`, kept as TOML files."""

from aiocl._model.profiles.legality import violations
from aiocl._model.profiles.reading import (
    SHIPPED,
    SemanticsLike,
    load_profile,
    load_semantics,
    profile_names,
)
from aiocl._model.profiles.record import DriverProfile, changed_fields, profile_text

__all__ = [
    "SHIPPED",
    "DriverProfile",
    "SemanticsLike",
    "changed_fields",
    "load_profile",
    "load_semantics",
    "profile_names",
    "profile_text",
    "violations",
]
