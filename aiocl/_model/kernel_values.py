"""The variables of a work-item, as a report shows them."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

_WIDTH = 100
_AT_EACH_END = 30  # Generated code can have thousands of variables in one function.


@dataclasses.dataclass(frozen=True)
class KernelVariable:
    """A variable, or a part of one, with its value at some moment."""

    name: str
    type: str
    text: str
    """The value as a message shows it."""
    value: Any = dataclasses.field(default=None, compare=False)
    """A number, a tuple for a vector, a list for an array, a dict for a struct, or the text of a
    pointer. It is None where there is no value yet, and in a finding that was read from JSON."""

    def __str__(self) -> str:
        return f"{self.name} = {self.text}"

    @property
    def declaration(self) -> str:
        """As in C, where an array's lengths follow the name."""
        base, bracket, lengths = self.type.partition("[")
        if "(*" in self.type:
            return f"{self.type.replace(')', f'{self.name})', 1)} = {self.text}"
        space = "" if base.endswith("*") else " "
        return f"{base}{space}{self.name}{bracket}{lengths} = {self.text}"


@dataclasses.dataclass(frozen=True)
class KernelFrame:
    """One call of a work-item. `frame["sum"]` is the value of its variable `sum`."""

    function: str
    file: str
    line: int
    global_id: tuple[int, ...]
    variables: tuple[KernelVariable, ...]
    """Its arguments, and then its other variables that are in scope."""

    def __getitem__(self, name: str) -> Any:
        for variable in self.variables:
            if variable.name == name:
                return variable.value
        known = ", ".join(variable.name for variable in self.variables) or "none"
        raise KeyError(f"'{self.function}' has no variable {name!r} here; it has {known}")

    def _repr_html_(self) -> str:
        from aiocl._model.notebooks import html_table  # late, to keep start-up quick

        caption = f"'{self.function}' at {self.file}:{self.line}, in work-item {self.global_id}"
        rows = ((one.name, one.type, one.text) for one in self.variables)
        return html_table(caption, ("Name", "Type", "Value"), rows)

    def as_dict(self) -> dict[str, Any]:
        shown = [{"name": one.name, "type": one.type, "text": one.text} for one in self.variables]
        return vars(self) | {"global_id": list(self.global_id), "variables": shown}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        variables = tuple(KernelVariable(**one) for one in data["variables"])
        return cls(
            data["function"], data["file"], data["line"], tuple(data["global_id"]), variables
        )


def describe_frames(frames: Sequence[KernelFrame], named: Sequence[int]) -> Iterator[str]:
    """The lines that end a message, which has `named` a work-item."""
    for frame in frames:
        if frame.variables:
            whose = "" if frame.global_id == tuple(named) else f", for work-item {frame.global_id}"
            yield f"values in '{frame.function}'{whose}:"
            declarations = [variable.declaration for variable in frame.variables]
            if (spare := len(declarations) - 2 * _AT_EACH_END) > 1:
                declarations[_AT_EACH_END:-_AT_EACH_END] = [f"... {spare:,} more variables"]
            yield from _filled(declarations)


def _filled(declarations: Sequence[str]) -> Iterator[str]:
    line = ""
    for declaration in declarations:
        if line and len(line) + len(declaration) > _WIDTH - 8:
            yield f" {line}"
            line = ""
        line += f" {declaration};"
    yield f" {line}"
