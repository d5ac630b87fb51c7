"""What the platform says of itself. The shim is built with a copy, so this imports nothing."""

_MAJOR, _MINOR = 3, 0

PLATFORM: dict[str, object] = {
    "PLATFORM_PROFILE": "FULL_PROFILE",
    "PLATFORM_VERSION": f"OpenCL {_MAJOR}.{_MINOR} aiocl",
    "PLATFORM_NUMERIC_VERSION": _MAJOR << 22 | _MINOR << 12,
    "PLATFORM_NAME": "aiocl",
    "PLATFORM_VENDOR": "aiocl",
    "PLATFORM_HOST_TIMER_RESOLUTION": 1,
    "PLATFORM_ICD_SUFFIX_KHR": "AIOCL",
}


def extension_answers(extensions: list[tuple[str, tuple[int, int, int]]]) -> dict[str, object]:
    """A platform must list each extension that all its devices have, with its version."""
    return {
        "PLATFORM_EXTENSIONS": " ".join(name for name, _ in extensions),
        "PLATFORM_EXTENSIONS_WITH_VERSION": extensions,
    }
