"""Profiles: `Semantics` with a name, kept as TOML files.

The files beside this one describe real drivers. A user can write more, and `aiocl probe` writes one
for an installed driver. `violations` says where a profile departs from the specification.
"""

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
