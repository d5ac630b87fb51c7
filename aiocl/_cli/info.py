"""Describe the devices."""

import argparse
import dataclasses
import enum
import json
import textwrap

import aiocl

_MEMORY = (
    *("global_mem_size", "max_mem_alloc_size", "max_constant_buffer_size"),
    *("max_parameter_size", "local_mem_size"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print a list of JSON objects")
    parser.add_argument("--semantics", metavar="PROFILE", help="show the interpreter under this")


def main(arguments: argparse.Namespace) -> int:
    # The command's help imports this module, and should not have to load the devices.
    from aiocl._devices import with_semantics
    from aiocl._run import HOST_PROCESS

    given = arguments.semantics or HOST_PROCESS.defaults.semantics or "default"
    semantics = aiocl.load_semantics(given)
    devices = [_describe(with_semantics(device, semantics)) for device in aiocl.devices()]
    print(json.dumps(devices, indent=2) if arguments.json else "\n\n".join(map(_table, devices)))
    return 0


def _describe(device: "aiocl.Device") -> dict[str, object]:
    names = (field.name for field in dataclasses.fields(aiocl.Device))
    facts = {name: _plain(getattr(device, name)) for name in names}
    return facts | {"opencl_c_versions": ["{}.{}".format(*v) for v in device.opencl_c_versions]}


def _plain(value: object) -> object:
    return [str(flag.name).lower() for flag in value] if isinstance(value, enum.Flag) else value


def _table(facts: dict[str, object]) -> str:
    lines = [str(facts.pop("name"))]
    for name, value in facts.items():
        text = " ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        if name in _MEMORY:
            text = f"{value:,} bytes"
        label = f"  {name:<26}"
        lines += textwrap.wrap(
            text or "none", 100, initial_indent=label, subsequent_indent=" " * len(label)
        )
    return "\n".join(lines)
