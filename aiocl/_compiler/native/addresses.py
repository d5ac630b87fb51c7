"""Spells the parts of an access's address in C, and the slow way to make the access."""

from aiocl._compiler.native.registers import Registers
from aiocl._compiler.native.steps import Address, Kernel, Step
from aiocl._core.bytecode import VECTOR, Mode, Storage, tagged_start


def region_declaration(kernel: Kernel, number: int) -> str:
    """A phase copies a region once, since Clang cannot know that no store changes it."""
    spec, name = kernel.code.regions[number], f"region{number}"
    text = f"NativeRegion {name} = f->regions[{number}];"
    if spec.storage < Storage.LOCAL:
        return f"{text} {name}.data = (char *){name}.start;"
    sizes = f"{name}.size = {name}.writable_size = {spec.size};" if spec.size else ""
    return f"{text} {name}.start = {tagged_start(number):#x}; {sizes}"


class Site:
    """One load, store or atomic. `as_private` takes a region that is not known for private."""

    def __init__(
        self, kernel: Kernel, registers: Registers, step: Step, as_private: bool = False
    ) -> None:
        self._kernel, self._registers = kernel, registers
        self.step, self.address, self.size = step, Address.of(step), step.number
        self.is_load = step.operation == "load"
        self.is_wide = registers.width > 1 and step.form != "s"
        """Whether it has an address for each of several lanes."""
        self.region = kernel.region_of(step)
        spec = None if self.region is None else kernel.code.regions[self.region]
        self.is_shared = kernel.is_global(step)
        self.unit = (
            spec.unit if spec and spec.storage == Storage.PRIVATE else self.size * as_private
        )
        """In private memory, the size of the pieces in which the lanes' copies are interleaved."""
        self.is_ordered = bool(self.address.mode & (Mode.ATOMIC | Mode.VOLATILE))
        base = kernel.constant(self.address.base) or 0
        is_near = abs(base + self.address.displacement - tagged_start(self.region or 0)) < 1 << 30
        self.has_small_indices = is_near and spec is not None and 0 < spec.size < 1 << 29
        """Whether an index that is in bounds is far from where it could wrap around."""
        self._regions_vary = self.is_wide and self.address.region >= VECTOR
        self.may_be_private = (
            self.region is None
            and not self._regions_vary
            and (self.is_wide or registers.width == 1)
            and any(one.storage == Storage.PRIVATE for one in kernel.code.regions)
        )
        self._base = f"{registers.read(self.address.base, 'u64')} + {self.address.displacement}l"

    def preamble(self) -> str:
        """Declares its `span` of memory, its `base`, and the first lane's index and address."""
        if self.region is not None:
            region = f"region{self.region}"
        elif self._regions_vary:
            region = "(NativeRegion){0}"
        else:
            number = f"(i32){self._registers.read(self.address.region, 'u32')}"
            private = f"private_region(f, {number}, {self.size})"
            region = private if self.unit else f"f->flat_regions[{number}]"
        span = f"{'readable' if self.is_load else 'writable'}({region})"
        span = f"own_copies({span}, lane * private_step)" if self.unit else span
        return (
            f"Span span = {span}; __auto_type first = {self.index(of_all=False)}; vu32 offsets;"
            f" u64 base = {self._base}, at = base + (u64)first * {self.address.scale};"
        )

    def index(self, of_all: bool = True) -> str:
        """That of all lanes, or of the first. Its type says how it is extended to 64 bits."""
        address, v = self.address, "v" * (self.is_wide and of_all)
        read = self._registers.read if of_all else self._registers.read_first
        if address.mode & Mode.WIDE:
            return read(address.bias, f"{v}u64")
        bias = f"({self._registers.read(address.bias, 'u32')} + {address.constant % 2**32}u)"
        type_ = v + ("u32" if address.mode & Mode.UNSIGNED else "i32")
        return f"AS({type_}, {read(address.narrow_index, f'{v}u32')} + {bias})"

    def declaration(self) -> str:
        return f"{'v' * self.is_wide}u{8 * self.size} loaded{self.step.place};"

    def move(self, place: str) -> str:
        """A load's value goes into the variable of its `declaration`, until `finish`."""
        return (
            f"loaded{self.step.place} = {place};" if self.is_load else f"{place} = {self.stored()};"
        )

    def finish(self) -> str:
        value = self._resized(f"loaded{self.step.place}", max(4, self.size))
        return f"{self._registers[self.step.operands[0]]} = {value};"

    def stored(self) -> str:
        type_ = f"{'v' * self.is_wide}u{max(32, 8 * self.size)}"
        return self._resized(self._registers.read(self.step.operands[0], type_), self.size)

    def _resized(self, value: str, size: int) -> str:
        return f"TO(vu{8 * size}, {value})" if self.is_wide else f"(u{8 * size}){value}"

    def _site(self, flags: str) -> str:
        depth = len(self._kernel.loops_around(self.step.place))
        return f"SITE({self.step.place}, {depth}, {self.size} | {flags})"

    def refused(self, exit_: str) -> str:
        """For an access that is sure to fault. All of those in a loop share the call."""
        site = self._site("0" if self.is_load else "NATIVE_WRITE")
        return f"REFUSE({site}, {self.region}, refused{exit_});"

    def served(self, exit_: str) -> str:
        """Has the interpreter check and make the access. For an atomic, it only finds `places`."""
        read, values = self._registers.read, f"AT({'v' * self.is_wide}u{8 * self.size}, f->values)"
        flags, before, after = "0", "", ""
        if self.is_load:
            after = self.move(values)
        elif self.step.operation == "store":
            flags, before = "NATIVE_WRITE", self.move(values)
        else:
            flags, after = "NATIVE_WRITE | NATIVE_ATOMIC", "places = AT(vu64, f->addresses);"
        if self._regions_vary:
            flags += " | NATIVE_REGIONS_VARY"
            before += f"AT(vu32, f->numbers) = {read(self.address.region, 'vu32')};"
        region = "0" if self._regions_vary else read(self.address.region, "u32")
        address = f"{self._base}, {self.index()}, {self.address.scale}"
        call = f"serve(f, {self._site(flags)}, lane, active, {region}, {address})"
        return f"{before} if (!{call}) goto faulted{exit_}; {after}"
