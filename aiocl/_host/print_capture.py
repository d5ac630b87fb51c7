"""The printf output of a launch that keeps it for the program, instead of writing it out."""

from aiocl._devices import driver_of
from aiocl._model import Device, Error, ErrorCode, PrintCapture
from aiocl._scheduler import waiter_type

MOST_BYTES = 256 << 20
"""The most text that is made. One small record, with a width of 65,535, can ask for 64 KiB."""
_CUT_SHORT = b"[aiocl: the captured output is too long; the rest of it is lost]\n"


def new_capture(device: Device) -> PrintCapture:
    if driver_of(device) is not None:
        raise Error(
            f"printf cannot be captured on {device.name!r}: an installed driver writes the output"
            " of all launches to file descriptor 1, where they cannot be told apart",
            ErrorCode.INVALID_DEVICE,
        )
    return PrintCapture()


async def captured_text(capture: PrintCapture) -> str:
    """Format an ended launch's output. That can take seconds, so other tasks get turns."""
    text, checkpoint = bytearray(), waiter_type().checkpoint
    for chunk in capture.chunks() if capture.chunks else ():
        if len(text) + len(chunk) > MOST_BYTES:
            text += _CUT_SHORT
            break
        text += chunk
        await checkpoint()
    return text.decode(errors="replace")
