"""`aiocl run --device-type` and `--devices`."""

import argparse

from aiocl._cli.invocation import Invocation
from aiocl._model import Device, DeviceType, Error
from aiocl._run import Defaults, Tool

_MAX_DEVICES = 64


class ShapeDevices(Tool):
    def configure(self, defaults: Defaults) -> None:
        kind = DeviceType[self.options["type"].upper()]
        defaults.devices = [Device(type=kind) for _ in range(self.options["count"])]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device-type",
        type=str.lower,
        choices=["cpu", "gpu", "accelerator"],
        default="cpu",
        help="what the devices claim to be (default: cpu)",
    )
    parser.add_argument(
        "--devices", type=int, default=1, metavar="N", help="how many there are (default: 1)"
    )


def prepare(arguments: argparse.Namespace, invocation: Invocation) -> None:
    if not 1 <= arguments.devices <= _MAX_DEVICES:
        raise Error(f"--devices must be from 1 to {_MAX_DEVICES}, not {arguments.devices}")
    if (arguments.device_type, arguments.devices) != ("cpu", 1):
        invocation.tools[ShapeDevices] = {"type": arguments.device_type, "count": arguments.devices}
