"""The variables of one launch: which a line can see, where they are, and what they hold."""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from aiocl._compiler import Bytecode, Frame, SourceType, TypeKind
from aiocl._core.bytecode import FIRST_KEPT, SNAPSHOT_BYTES, UNSET, Storage, tagged_start
from aiocl._devices.interpreter.memory import Region, pointer_to
from aiocl._devices.interpreter.source_values import (
    RAW,
    Data,
    Decoder,
    Part,
    bytes_of,
    element_of,
    number_in,
    parts_between,
)
from aiocl._model import (
    KernelFrame,
    KernelVariable,
    Launch,
    Place,
    cached_property,
    format_site,
    image_in,
)

Snapshot = tuple[tuple[int, int, int], bytes]
"""A work-item's global id, and its variables as machine/snapshots.pxd has copied them."""
_SHOWN, _DECODED = 16, 1024  # the most scalars in a value's text, and in its data
_MOST_FRAMES = 16


class Span(NamedTuple):
    """Memory that has a name: a variable, or what an argument points into."""

    part: Part
    """For an argument: its name, its type, and the address that it holds."""
    bounds: Region
    region: int
    """Its number in the bytecode, or -1 for a variable in registers."""
    variable: int = -1
    is_argument: bool = False
    image: str = ""


class LaunchValues:
    """*Variables*, *frames* and *regions* are given by their numbers in the bytecode."""

    def __init__(self, code: Bytecode, launch: Launch, program_variables: Sequence[Region]) -> None:
        self.code = code
        self.types: Sequence[SourceType] = code.symbols.types
        self._program_variables = program_variables
        declared = {one.name: one.type for one in reversed(code.symbols.variables) if not one.line}
        self.arguments: dict[str, Span] = {}
        given = zip(launch.signature.parameters, launch.arguments, code.parameters, strict=False)
        for parameter, argument, (_, _, region) in given:
            if isinstance(argument, Place):
                address, bounds = pointer_to(argument)
            elif isinstance(argument, int):
                address, bounds = tagged_start(region), Region(tagged_start(region), argument, True)
            else:
                continue
            part = Part(parameter.name, declared.get(parameter.name, RAW), address, 0)
            bounds, image = bounds or Region(address, 0, False), str(image_in(argument) or "")
            self.arguments[part.name] = Span(part, bounds, region, -1, True, image)
        self._others = []  # The kernel has no names for these.
        for storage in launch.reachable:
            address, bounds = pointer_to(Place(storage, 0))
            part = Part(f"<SVM from {format_site(storage.allocation.site)}>", RAW, address, 0)
            self._others += [Span(part, bounds, -1, is_argument=True)] if bounds else []

    @cached_property
    def variables(self) -> list[Span]:
        spans = []
        for number, variable in enumerate(self.code.symbols.variables):
            region, size = variable.region, self.types[variable.type].size
            address = tagged_start(FIRST_KEPT + number if region < 0 else region)
            if region >= 0 and (spec := self.code.regions[region]).storage == Storage.VARIABLE:
                address = self._program_variables[spec.reference].address
            part = Part(variable.name, variable.type, address, size)
            spans.append(Span(part, Region(address, size, True), region, number))
        return spans

    @cached_property
    def _by_scope(self) -> dict[int | str, list[int]]:
        """The variables of each scope, and those outside private memory by their function."""
        found = defaultdict(list)
        for number, variable in enumerate(self.code.symbols.variables):
            if variable.name:
                found[variable.scope if variable.scope >= 0 else variable.function].append(number)
        return found

    def visible(self, frame: Frame, with_constants: bool = False) -> dict[str, int]:
        """By their names, in the order of their declarations."""
        variables, scope, found = self.code.symbols.variables, frame.scope, list[int]()
        while scope >= 0:
            inner = self._by_scope.get(scope, ())
            found[:0] = (number for number in inner if variables[number].line <= frame.line)
            scope = self.code.symbols.scopes[scope]
        shared = self._by_scope.get(frame.function, [])
        found += (
            n for n in shared if with_constants or self._space(variables[n].region) == "local "
        )
        found.sort(key=lambda number: variables[number].line)
        outer = self._by_scope.get("", []) if with_constants else []
        return {variables[number].name: number for number in (*outer, *found)}

    def _space(self, region: int) -> str:
        if region < 0 or (spec := self.code.regions[region]).storage == Storage.PRIVATE:
            return ""
        if spec.storage == Storage.LOCAL:
            return "local "
        return "global " if spec.writable else "constant "

    # Addresses

    @cached_property
    def _tagged(self) -> dict[int, Span]:
        spans = (*self.arguments.values(), *self.variables)
        return {
            one.bounds.address >> 32: one for one in spans if one.bounds.address >= tagged_start(0)
        }

    @cached_property
    def _in_host_memory(self) -> list[Span]:
        spans = (*self.arguments.values(), *self.variables, *self._others)
        return [span for span in spans if span.bounds.address < tagged_start(0)]

    def span_at(self, address: int) -> Span | None:
        """Of several arguments with one buffer, it is the first that the kernel can write to."""
        if address >> 32 in self._tagged:
            return self._tagged[address >> 32]
        around = [
            s for s in self._in_host_memory if 0 <= address - s.bounds.address < s.bounds.size
        ]
        return min(around, key=self._is_poor_name, default=None)

    def _is_poor_name(self, span: Span) -> bool:
        return span.part.type == RAW or "const" in self.types[span.part.type].name

    def parts(self, span: Span, low: int, high: int, is_float: bool = False) -> Iterator[Part]:
        """The largest parts of it that lie between two addresses."""
        whole = span.part
        if not span.is_argument:
            yield from parts_between(self.types, whole, low, high, is_float)
        elif size := self._element_size(whole.type):
            first, last = (low - whole.address) // size, (high - 1 - whole.address) // size
            for index in range(first, last + 1):
                element = element_of(self.types, whole, index)
                yield from parts_between(self.types, element, low, high, is_float)
        else:
            yield bytes_of(whole, low, high)

    def _element_size(self, type_: int) -> int:
        element = RAW if type_ == RAW else self.types[type_].element
        return 0 if element == RAW else self.types[element].size

    def _pointer_text(self, target: int, address: int, type_: SourceType) -> str:
        """`target` is the region that the pointer is known to be for, even if it has left it."""
        spans = (*self.arguments.values(), *self.variables) if target >= 0 else ()
        span = next((one for one in spans if one.region == target), None) or self.span_at(address)
        if type_.kind == TypeKind.OPAQUE:
            return f"<{span.image}>" if span and span.image else "<opaque>"
        if span is None or not address or not span.part.address:
            return hex(address) if address else "NULL"
        span = span._replace(part=span.part._replace(name=span.part.name or "<literal>"))
        whole, size = span.part, self.types[type_.element].size
        distance = (address - whole.address + (1 << 63)) % (1 << 64) - (1 << 63)
        if not span.is_argument and self.types[whole.type].kind == TypeKind.ARRAY:
            is_whole = not distance and size == whole.size and self.types[type_.element].length
            span = span if is_whole else span._replace(is_argument=True)  # Any index will do.
        address = whole.address + distance
        for length in (size, *(1 << power for power in range(7, -1, -1) if 1 << power < size)):
            part = next(self.parts(span, address, address + length), None)
            if part and part.type != RAW and part.address == address:
                return f"&{part.name}"
        start = whole.name if span.is_argument else f"&{whole.name}"
        return (
            f"(char *){start} {'-' if distance < 0 else '+'} {abs(distance)}" if distance else start
        )

    # Values

    def value_of(
        self, part: Part, data: Data, shown: int = _SHOWN, is_float: bool = False, target: int = -1
    ) -> KernelVariable:
        if part.type == RAW:
            kind = TypeKind.FLOAT if is_float else TypeKind.UNSIGNED
            value, text = number_in(bytes(data[:8]), kind)
            return KernelVariable(part.name, "", text if is_float else hex(value), value)
        pointer_text = partial(self._pointer_text, target)
        value, text = Decoder(self.types, data, _DECODED, pointer_text).decode(part.type)
        if part.size > shown:
            _, text = Decoder(self.types, data, shown, pointer_text).decode(part.type)
        return KernelVariable(part.name, self.types[part.type].name, text, value)

    def variable(self, number: int, data: Data, shown: int = _SHOWN) -> KernelVariable:
        span, target = self.variables[number], self.code.symbols.variables[number].target
        is_pointer = self.types[span.part.type].kind == TypeKind.POINTER
        made = self.value_of(span.part, data, shown, target=target if is_pointer else -1)
        return KernelVariable(
            made.name, self._space(span.region) + made.type, made.text, made.value
        )

    def frames(self, frame: int, snapshot: Snapshot | None) -> tuple[KernelFrame, ...]:
        """The calls that lead to a frame, with their variables as the snapshot has them."""
        if snapshot is None:
            return ()
        item, read = snapshot[0], self._reader(snapshot[1])
        stack = self.code.stack(frame)
        stack[_MOST_FRAMES - 1 : -1] = []
        return tuple(
            KernelFrame(
                one.function,
                one.file,
                one.line,
                item,
                tuple(self.variable(n, read(n)) for n in self.visible(one).values()),
            )
            for one in stack
        )

    def _reader(self, data: bytes) -> Callable[[int], Data]:
        starts, at = {}, 8 * len(self.code.symbols.slot_sizes)
        for number, spec in enumerate(self.code.regions):
            if spec.storage >= Storage.LOCAL:
                [count] = struct.unpack_from("I", data, at)
                starts[number], at = data[at + 4 : at + 4 + count], at + 4 + count

        def read(number: int) -> Data:
            variable = self.code.symbols.variables[number]
            if variable.region >= 0:
                return starts.get(variable.region, b"")
            found = [-1] * min(self.types[variable.type].size, 16 * SNAPSHOT_BYTES)
            for offset, size, slot in variable.pieces:
                if offset < len(found) and struct.unpack_from("I", data, 8 * slot)[0] != UNSET:
                    found[offset : offset + size] = data[8 * slot : 8 * slot + size]
            return found

        return read
