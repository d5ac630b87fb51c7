"""Entry points of optional features that no device has, and the codes specified for them."""

from collections.abc import Callable
from typing import NoReturn

from aiocl._icd.dispatch import implements
from aiocl._model import Error, ErrorCode
from aiocl._model.capi import FUNCTIONS

_SHARING = ("GL", "D3D", "DX9")

_ABSENT: list[tuple[str, ErrorCode, str]] = [
    ("pipes", ErrorCode.INVALID_OPERATION, "CreatePipe"),
    ("pipes", ErrorCode.INVALID_MEM_OBJECT, "GetPipeInfo"),
    ("sub-devices", ErrorCode.INVALID_VALUE, "CreateSubDevices CreateSubDevicesEXT"),
    ("on-device queues", ErrorCode.INVALID_OPERATION, "SetDefaultDeviceCommandQueue"),
    ("built-in kernels", ErrorCode.INVALID_VALUE, "CreateProgramWithBuiltInKernels"),
    ("clean-up kernels", ErrorCode.INVALID_OPERATION, "SetProgramReleaseCallback"),
    (
        "programs in an intermediate language",
        ErrorCode.INVALID_OPERATION,
        "CreateProgramWithIL SetProgramSpecializationConstant",
    ),
    ("changes to a queue", ErrorCode.INVALID_OPERATION, "SetCommandQueueProperty"),
    (
        "objects shared with graphics APIs",
        ErrorCode.INVALID_OPERATION,
        " ".join(name[2:] for name in FUNCTIONS if any(api in name for api in _SHARING)),
    ),
]


def _refuser(feature: str, code: ErrorCode) -> Callable[..., NoReturn]:
    def refuse(*_: object) -> NoReturn:
        raise Error(f"aiocl does not support {feature}", code)

    return refuse


for _feature, _code, _names in _ABSENT:
    implements(*(f"cl{name}" for name in _names.split()))(_refuser(_feature, _code))
