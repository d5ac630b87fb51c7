"""The stored form of a program. docs/compiler.md describes it."""

import dataclasses
import hashlib
import json
import struct
import zlib
from collections.abc import Sequence
from typing import Any

from aiocl._compiler.errors import InvalidBinary
from aiocl._compiler.texts import digest_of
from aiocl._compiler.unit import Unit, by_role
from aiocl._model import (
    BinaryType,
    DeclaredParameter,
    IRAddressSpace,
    KernelSignature,
    ParameterKind,
)

MAGIC = b"\x89AIOCL\r\n"
FORMAT_VERSION = 2
_VERSION_WITH_TEXTS = 1
MAX_CONTENT_BYTES = 1 << 30
_HEADER = struct.Struct("<8sI32s")
_LENGTH = struct.Struct("<Q")


def write_binary(binary_type: BinaryType, units: Sequence[Unit]) -> bytes:
    index = {"type": binary_type, "units": [describe_unit(unit) for unit in units]}
    sections = [json.dumps(index).encode(), *(unit.ir.encode() for unit in units)]
    body = zlib.compress(join_sections(sections), 1)
    return _HEADER.pack(MAGIC, FORMAT_VERSION, hashlib.sha256(body).digest()) + body


def read_binary(binary: bytes) -> tuple[BinaryType, tuple[Unit, ...]]:
    if not binary.startswith(MAGIC):
        raise InvalidBinary("this is not an aiocl binary")
    if len(binary) < _HEADER.size:
        raise InvalidBinary("the binary is damaged: it is cut short")
    _, version, checksum = _HEADER.unpack_from(binary)
    if version not in (_VERSION_WITH_TEXTS, FORMAT_VERSION):
        raise InvalidBinary(
            f"the binary has format version {version}; this aiocl reads versions "
            f"{_VERSION_WITH_TEXTS} and {FORMAT_VERSION}"
        )
    body = binary[_HEADER.size :]
    if hashlib.sha256(body).digest() != checksum:
        raise InvalidBinary("the binary is damaged: its checksum does not match")
    try:
        content = zlib.decompressobj().decompress(body, MAX_CONTENT_BYTES)
        head, *irs = split_sections(content)
        index = json.loads(head)
        restore = _restore_with_texts if version == _VERSION_WITH_TEXTS else restore_unit
        units = tuple(restore(*pair) for pair in zip(index["units"], irs, strict=True))
        if not units:
            raise ValueError("it holds no code")
        return BinaryType(index["type"]), units
    except (zlib.error, struct.error, ValueError, KeyError, TypeError) as error:
        raise InvalidBinary(f"the binary is malformed: {error}") from None


def join_sections(sections: list[bytes]) -> bytes:
    return b"".join(part for data in sections for part in (_LENGTH.pack(len(data)), data))


def split_sections(content: bytes) -> list[bytes]:
    sections, position = [], 0
    while position < len(content):
        start = position + _LENGTH.size
        position = start + _LENGTH.unpack_from(content, position)[0]
        if position > len(content):
            raise ValueError("a section is cut short")
        sections.append(content[start:position])
    return sections


def describe_unit(unit: Unit) -> dict[str, Any]:
    """Everything but the IR and the texts, for JSON."""
    return {
        "name": unit.name,
        "optimise": unit.optimise,
        "kernels": [dataclasses.asdict(kernel) for kernel in unit.kernels],
        "texts_digest": unit.texts_digest,
        "non_uniform": unit.allows_non_uniform_groups,
    }


def restore_unit(record: dict[str, Any], ir: bytes) -> Unit:
    kernels = tuple(_restore_kernel(kernel) for kernel in record["kernels"])
    # Version 1 says this only of kernels.
    non_uniform = record.get("non_uniform", all(one.allows_non_uniform_groups for one in kernels))
    name, optimise, digest = record["name"], record["optimise"], record["texts_digest"]
    return Unit(name, ir.decode(), optimise, kernels, digest, allows_non_uniform_groups=non_uniform)


def _restore_with_texts(record: dict[str, Any], ir: bytes) -> Unit:
    texts = by_role(dict(record["sources"]), record["name"])
    unit = restore_unit(record | {"texts_digest": digest_of(texts)}, ir)
    return dataclasses.replace(unit, texts=texts)


def _restore_kernel(record: dict[str, Any]) -> KernelSignature:
    required = record["required_work_group_size"]
    changed: dict[str, Any] = {
        "parameters": tuple(_restore_parameter(item) for item in record["parameters"]),
        "required_work_group_size": required and tuple(required),
    }
    return KernelSignature(**record | changed)


def _restore_parameter(record: dict[str, Any]) -> DeclaredParameter:
    changed: dict[str, Any] = {
        "kind": ParameterKind(record["kind"]),
        "address_space": IRAddressSpace(record["address_space"]),
        "qualifiers": tuple(record["qualifiers"]),
    }
    return DeclaredParameter(**record | changed)
