"""`aiocl run --device-type`, `--devices` and `--sub-group-size`."""

import argparse

from aiocl._cli.invocation import Invocation
from aiocl._model import Device, DeviceType, Error, check_sub_group_size
from aiocl._run import Defaults, Tool

_MAX_DEVICES = 64


class ShapeDevices(Tool):
    def configure(self, defaults: Defaults) -> None:
        kind = DeviceType[self.options["type"].upper()]
        size = self.options["sub_group_size"]
        defaults.devices = [
            Device(type=kind, sub_group_size=size) for _ in range(self.options["count"])
        ]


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
    parser.add_argument(
        "--sub-group-size",
        type=int,
        metavar="N",
        help="work-items in a sub-group, or 0 for none, whatever the profile or the exploration"
        f" would choose (default: {Device.sub_group_size})",
    )


def prepare(arguments: argparse.Namespace, invocation: Invocation) -> None:
    if not 1 <= arguments.devices <= _MAX_DEVICES:
        raise Error(f"--devices must be from 1 to {_MAX_DEVICES}, not {arguments.devices}")
    size = Device.sub_group_size if arguments.sub_group_size is None else arguments.sub_group_size
    check_sub_group_size(size, "--sub-group-size")
    shape = {"type": arguments.device_type, "count": arguments.devices, "sub_group_size": size}
    if shape != {"type": "cpu", "count": 1, "sub_group_size": Device.sub_group_size}:
        invocation.tools[ShapeDevices] = shape


def overruled_fields(arguments: argparse.Namespace) -> dict[str, None]:
    """The fields of `Semantics` that must be None, so that the devices stay as the options say."""
    return {} if arguments.sub_group_size is None else {"sub_group_size": None}
