"""From a device's lists to what its compiler accepts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from aiocl._compiler import KNOWN_VERSIONS, LanguageVersion, Limits, Target
from aiocl._model.enums import ErrorCode, SVMCapabilities
from aiocl._model.errors import Error
from aiocl._model.semantics import Semantics

if TYPE_CHECKING:
    from aiocl._model.device import Device

_SPECIFICATION = Semantics()


def target_of(device: Device, semantics: Semantics = _SPECIFICATION) -> Target:
    full = Target()
    extensions = {row.name: row for row in full.extensions}
    _check_known("extension", device.extensions, extensions)
    _check_known("feature", device.opencl_c_features, full.features)
    if not device.opencl_c_versions:
        raise Error("a device must list an OpenCL C version", ErrorCode.INVALID_VALUE)
    macros = (macro.partition("=") for macro in semantics.macros)
    return Target(
        versions=tuple(map(_row, device.opencl_c_versions)),
        extensions=tuple(extensions[name] for name in device.extensions),
        features=tuple(device.opencl_c_features),
        macros=tuple((name, value if equals else "1") for name, equals, value in macros),
        limits=Limits(local_bytes=device.local_mem_size),
        pointer_argument_versions=semantics.struct_pointer_versions,
    )


def under(device: Device, semantics: Semantics) -> Device:
    """`device` with the language versions and SVM of `semantics`; itself if they are its own."""
    if not (semantics.has_svm or device._driver) and device.svm_capabilities:
        device = device.replace(svm_capabilities=SVMCapabilities(0))
    versions = semantics.opencl_c_versions
    if device._driver or versions is None or set(versions) == set(device.opencl_c_versions):
        return device
    return device.replace(opencl_c_versions=versions)


def _row(number: tuple[int, int]) -> LanguageVersion:
    if number in KNOWN_VERSIONS:
        return KNOWN_VERSIONS[number]
    newest = KNOWN_VERSIONS[max(KNOWN_VERSIONS)]
    if number < newest.number:
        raise Error("there is no OpenCL C {}.{}".format(*number), ErrorCode.INVALID_VALUE)
    major, minor = number
    value = str(100 * major + 10 * minor)
    macros = dict(newest.macros, __OPENCL_C_VERSION__=value)
    macros[f"CL_VERSION_{major}_{minor}"] = value
    return LanguageVersion(number, newest.clang_standard, tuple(macros.items()))


def _check_known(what: str, names: Sequence[str], known: Iterable[str]) -> None:
    for name in names:
        if name not in known:
            raise Error(
                f"the interpreter has no {what} {name!r}; it has {', '.join(known)}",
                ErrorCode.INVALID_VALUE,
            )
