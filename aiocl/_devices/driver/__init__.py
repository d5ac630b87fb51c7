"""Installed OpenCL drivers as devices, reached through the system's loader."""

from aiocl._devices.driver.api import check, create, loader, query, words
from aiocl._devices.driver.discovery import (
    ALL_TYPES,
    OUT_OF_ORDER,
    c_versions,
    found,
    installed_devices,
)

__all__ = [
    "ALL_TYPES",
    "OUT_OF_ORDER",
    "c_versions",
    "check",
    "create",
    "found",
    "installed_devices",
    "loader",
    "query",
    "words",
]
