"""A module of IR and its symbols.

The large parts (the bodies of functions, the initialisers of variables and the metadata) stay in
the form in which they were read, in attributes whose names start with `unread_`. Only the reader
looks into those, and the writer copies them out as they are.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from aiocl._compiler.ir.types import Type
from aiocl._compiler.ir.values import NO_ATTACHMENTS, Attachments, Attributes, Value


class Symbol:
    """A function or a variable, which the module defines or only declares."""

    def __init__(self, module: "Module", name: str, is_defined: bool) -> None:
        self.module = module
        self.name = name
        self.is_defined = is_defined
        self.linkage = ""
        """LLVM's keyword, such as `internal` or `weak`, or "" for an ordinary external symbol."""
        self.qualifiers: list[str] = []
        """The words after the linkage, such as `dso_local`, `hidden` or `spir_kernel`."""
        self.uses: dict[str, list[int]] = {}
        """For each symbol that this one names, the positions of the instructions that do."""

    @property
    def is_kernel(self) -> bool:
        return "spir_kernel" in self.qualifiers

    @property
    def is_internal(self) -> bool:
        """Whether other modules cannot see it."""
        return self.linkage in ("private", "internal")


class Parameter(NamedTuple):
    type: Type
    attributes: Attributes
    name: str = ""


class Function(Symbol):
    def __init__(
        self,
        module: "Module",
        name: str,
        is_defined: bool,
        result: Type,
        parameters: Iterable[Parameter],
    ) -> None:
        super().__init__(module, name, is_defined)
        self.result = result
        self.parameters = list(parameters)
        self.is_variadic = False
        self.unnamed_address = ""
        """`unnamed_addr` or `local_unnamed_addr`, which must come before the attributes."""
        self.attributes: list[str] = []
        """Words such as `alwaysinline`, and references such as `#0` to groups of them."""
        self.attachments: Attachments = NO_ATTACHMENTS
        self.unread_body: list[str] = []
        """One line for each position. Labels and the gaps between blocks have positions too."""

    @property
    def length(self) -> int:
        """Roughly the number of its instructions, and 0 for a declaration."""
        return len(self.unread_body) + self.is_defined


class Variable(Symbol):
    def __init__(self, module: "Module", name: str, is_defined: bool, keyword: str) -> None:
        super().__init__(module, name, is_defined)
        self.keyword = keyword
        """`constant`, `global` for one that can be written, `alias` or `ifunc`."""
        self.space = 0
        self.unread_contents = ""

    @property
    def is_writable(self) -> bool:
        return self.keyword == "global"


class Contents(NamedTuple):
    """What a variable holds. `initialiser` is None if it is only declared."""

    type: Type
    initialiser: Value | None
    align: int
    options: tuple[str, ...]
    """Its section or comdat."""
    attachments: Attachments


class Module:
    def __init__(self, name: str, checkpoint: Callable[[], None]) -> None:
        self.name = name
        """What messages call it, where the IR names no file."""
        self.checkpoint = checkpoint
        """Long work on the module calls this often. It raises to cancel the work."""
        self.structs: dict[str, Type] = {}
        self.symbols: dict[str, Symbol] = {}
        self.attribute_groups: dict[str, list[str]] = {}
        self.unread_preamble: list[str] = []
        """The target, the name of the source and the comdats."""
        self.unread_named_metadata: list[str] = []
        self.unread_metadata: list[str] = []
        """Node `!n` is at index n."""

    def functions(self) -> Iterator[Function]:
        return (symbol for symbol in list(self.symbols.values()) if isinstance(symbol, Function))

    def variables(self) -> Iterator[Variable]:
        return (symbol for symbol in list(self.symbols.values()) if isinstance(symbol, Variable))

    def kernels(self) -> list[Function]:
        """The kernels that it defines."""
        return [kernel for kernel in self.functions() if kernel.is_kernel and kernel.is_defined]

    def declare(self, name: str, result: Type, parameters: Iterable[Parameter]) -> Function:
        """The function of that name, which is declared now if the module lacks it."""
        function = self.symbols.get(name)
        if not isinstance(function, Function):
            function = self.symbols[name] = Function(self, name, False, result, parameters)
        return function
