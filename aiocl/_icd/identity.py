"""What the platform says of itself. The shim is built with a copy, so this imports nothing."""

_MAJOR, _MINOR = 3, 0
_EXTENSIONS = ("cl_khr_icd", "cl_khr_extended_versioning")

PLATFORM: dict[str, object] = {
    "PLATFORM_PROFILE": "FULL_PROFILE",
    "PLATFORM_VERSION": f"OpenCL {_MAJOR}.{_MINOR} aiocl",
    "PLATFORM_NUMERIC_VERSION": _MAJOR << 22 | _MINOR << 12,
    "PLATFORM_NAME": "aiocl",
    "PLATFORM_VENDOR": "aiocl",
    "PLATFORM_EXTENSIONS": " ".join(_EXTENSIONS),
    "PLATFORM_EXTENSIONS_WITH_VERSION": [(name, (1, 0)) for name in _EXTENSIONS],
    "PLATFORM_HOST_TIMER_RESOLUTION": 1,
    "PLATFORM_ICD_SUFFIX_KHR": "AIOCL",
}
