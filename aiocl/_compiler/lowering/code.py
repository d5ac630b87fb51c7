"""What lowering produces: plain data, ready for the interpreter and for the disk cache."""

import marshal
from array import array
from bisect import bisect_right
from enum import IntEnum
from typing import Any, NamedTuple

from aiocl._compiler.lowering.symbols import Symbols
from aiocl._core.bytecode import MAX_OPERANDS
from aiocl._model import Coverable

WORDS_PER_INSTRUCTION = MAX_OPERANDS + 1

Formula = tuple[Any, ...]
"""A value that depends on addresses: ("const", bits, value), ("address", 64, a variable's number),
or an operation of the graph, its bits, and a formula for each of its arguments."""


class Variable(NamedTuple):
    """A program-scope variable or constant."""

    name: str
    size: int
    align: int
    writable: bool
    known: tuple[tuple[int, bytes], ...]
    """The offset and bytes of each stretch whose first contents are known. The rest is zero."""
    computed: tuple[tuple[int, int, Formula], ...]
    """The offset, size and value of each part that is known only once variables have addresses."""


class RegionSpec(NamedTuple):
    """A range of memory that a kernel may use. `graph.Region` explains the fields."""

    storage: int
    name: str
    size: int
    """In bytes, or 0 for an argument, whose size only the launch knows."""
    writable: bool
    unit: int
    reference: int
    """For a variable, its number. For a buffer, its offset in the block of arguments."""
    element: int
    pattern: bytes
    align: int
    declaration: int
    """An index into the bytecode's `frames`, or -1."""


class Frame(NamedTuple):
    """A line of the source, as one chain of calls reaches it."""

    file: str
    line: int
    function: str
    caller: int
    """The index of the frame that calls `function`, or -1 in the kernel itself."""
    scope: int = -1
    """A position in `Symbols.scopes`, if the code keeps its variables."""


class Variant(IntEnum):
    """What one form of a kernel's bytecode may assume about its batches."""

    GENERAL = 0
    ROWS = 1  # a batch lies in one row, so the other two ids are uniform
    PACKED = 2  # several groups share a batch, so the group's id varies


class Grouping(IntEnum):
    """How much a kernel depends on its work-groups, which limits how a launch is cut in batches."""

    # The kernel never looks at its work-group, so a batch can be any box of work-items.
    UNSEEN = 0
    # It reads local ids or sizes, or waits for another work-item, so a batch holds whole groups.
    SHAPE = 1
    # It uses group ids, barriers or local memory, so a batch is one group, unless it is `PACKED`.
    IDENTITY = 2


class Bytecode(NamedTuple):
    words: bytes
    """For each instruction an opcode and its operands, as 32-bit integers."""
    prologue: int
    """The first instruction of the prologue, which computes what is the same in every batch."""
    entry: int
    """The first instruction that runs for each batch."""
    constants: bytes
    """The values that the first scalar registers start with, of 64 bits each."""
    scalars: int
    vectors: int
    fixed_cost: int
    """Rough nanoseconds to run every instruction once. `cost` is added for each chunk of lanes."""
    cost: int
    stream_bytes: int
    """Roughly how much memory lies between one work-item's accesses and the next one's."""
    has_loops: bool
    lanes_compete: bool
    """Whether some loop may let lanes out only one at a time, as retrying an atomic does."""
    regions: tuple[RegionSpec, ...]
    parameters: tuple[tuple[int, int, int], ...]
    """For each, its offset and size in the block of arguments, and its region's number or -1."""
    argument_bytes: int
    flushes_denormals: bool
    uses_sub_groups: bool
    frames: tuple[Frame, ...]
    locations: tuple[tuple[int, int], ...]
    """For each run of instructions from one frame: its start, and the frame's index."""
    subjects: dict[int, tuple[str, int]]
    """For a trap or an alert, by its instruction: the variable's name, and the array's length."""
    origins: tuple[tuple[int, str, int], ...]
    """For each source of unspecified values: its `Cause`, the variable's name, and its frame."""
    symbols: Symbols

    @property
    def instruction_count(self) -> int:
        return len(self.words) // (4 * WORDS_PER_INSTRUCTION)

    def frame_of(self, instruction: int) -> int:
        run = bisect_right(self.locations, instruction, key=lambda location: location[0])
        return self.locations[run - 1][1]

    def location(self, instruction: int) -> tuple[str, int]:
        return self.frames[self.frame_of(instruction)][:2]

    def stack(self, frame: int) -> list[Frame]:
        """That frame, and then the calls that lead to it, back to the kernel."""
        frames = [self.frames[frame]]
        while frames[-1].caller >= 0:
            frames.append(self.frames[frames[-1].caller])
        return frames

    def instructions(self) -> list["array[int]"]:
        words, step = array("i", self.words), WORDS_PER_INSTRUCTION
        return [words[at : at + step] for at in range(0, len(words), step)]


PrintArgument = tuple[int, int, bool]
"""An argument of printf: its number of components, their size, and whether they are floats."""


class KernelCode(NamedTuple):
    name: str
    variants: dict[int, Bytecode]
    grouping: int
    local_bytes: int
    private_bytes: int
    splits_groups: bool
    """Whether a batch may be a part of a work-group, so that fewer private arrays exist at once."""
    prints: tuple[tuple[PrintArgument, ...], ...]
    """The arguments of each call of printf, the format first."""


class ProgramCode(NamedTuple):
    kernels: dict[str, KernelCode]
    variables: tuple[Variable, ...]
    coverable: tuple[Coverable, ...] = ()
    """If it has taps for lines: all of those, even in functions that no kernel calls."""

    @property
    def global_bytes(self) -> int:
        return sum(variable.size for variable in self.variables if variable.writable)

    def to_bytes(self) -> bytes:
        return marshal.dumps(_plain(self))  # type: ignore[arg-type]

    @classmethod
    def from_bytes(cls, data: bytes) -> "ProgramCode":
        stored_kernels, variables, coverable = marshal.loads(data)
        kernels = {name: KernelCode(*fields) for name, fields in stored_kernels.items()}
        for kernel in kernels.values():
            for variant, fields in kernel.variants.items():
                code = Bytecode(*fields)
                regions = tuple(RegionSpec(*region) for region in code.regions)
                frames = tuple(Frame(*frame) for frame in code.frames)
                symbols = Symbols.from_tuples(code.symbols)
                code = code._replace(regions=regions, frames=frames, symbols=symbols)
                kernel.variants[variant] = code
        variables, coverable = map(Variable._make, variables), map(Coverable._make, coverable)
        return cls(kernels, tuple(variables), tuple(coverable))


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    return int(value) if isinstance(value, IntEnum) else value
