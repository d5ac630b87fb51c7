"""Profiles: named `Semantics`, kept as TOML files."""

from aiocl._profiles.legality import violations
from aiocl._profiles.reading import (
    SHIPPED,
    SemanticsLike,
    load_profile,
    load_semantics,
    profile_names,
)
from aiocl._profiles.record import DriverProfile, changed_fields, profile_text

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
