"""Marks the points that the tools for debugging ask about: lines, branches and float results.

This is done before inlining, which would lose the functions that no kernel calls, and would mix the
built-ins' own code with the program's. Each mark is a call that the lowering turns into taps.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from aiocl._compiler.ir import types
from aiocl._compiler.ir.declarations import DESCRIPTION, VARIABLE, is_written
from aiocl._compiler.ir.editing import Edit, add_location, add_metadata
from aiocl._compiler.ir.metadata import DebugRecord, MetadataList, Place, Places
from aiocl._compiler.ir.module import Function, Module, Parameter
from aiocl._compiler.ir.values import (
    Attachments,
    Global,
    Instruction,
    Local,
    Number,
    Operation,
    Value,
)
from aiocl._model import Coverable, Taps

ENTER, STEP = "__aiocl_enter", "__aiocl_step"
"""A function's arguments are set; a line begins."""
BRANCH = "__aiocl_branch"
"""It takes the way that is chosen, the number of ways, and the branch's number in its line."""
RESULT = "__aiocl_result"
"""It takes a float result, and then the operands."""
_OPERATION = "aiocl.operation"
_OPERATORS = {"fadd": "+", "fsub": "-", "fmul": "*", "fdiv": "/"}
_JUMP = re.compile(r"\b(break|continue|goto|return)\b")
_COMMENT = re.compile(r"//.*|/\*.*?(\*/|$)")
_I32 = types.integer(32)
_CLANGS_OWN = ("nosanitize", "annotation")  # They mark its checks, and the zeros of a new variable.


def mark_points(
    module: Module,
    taps: Taps,
    built_ins: Mapping[str, str],
    text_at: Callable[[str, int], str | None],
) -> list[Coverable]:
    """`built_ins` has what the source calls each built-in function, by its symbol."""
    marker = _Marker(module, taps, text_at)
    for function in filter(is_written, module.functions()):
        with Edit(function) as edit:
            # The mark of a result follows it at once, and so comes before the next line's.
            if taps & Taps.NANS:
                marker.mark_results(edit, built_ins)
            if taps & Taps.LINES:
                marker.mark_lines(function, edit)
    return marker.coverable


def operation_of(module: Module, attachments: Attachments) -> str:
    """What a call of `RESULT` is about: an operator, a function, or "" for a constant."""
    return MetadataList(module, attachments[_OPERATION]).texts[0]


def _targets(operation: Operation) -> list[str]:
    labels = (one for one in operation.operands if one.type is types.LABEL)
    return [label.name for label in labels if isinstance(label, Local)]


class _Marker:
    def __init__(
        self, module: Module, taps: Taps, text_at: Callable[[str, int], str | None]
    ) -> None:
        self._module, self._taps, self._text_at = module, taps, text_at
        self._places = Places(module)
        self._branches = Counter[Place]()
        self._operations: dict[str, str] = {}
        self.coverable: list[Coverable] = []

    def _call(self, name: str, location: str, *values: Value) -> Instruction:
        self._module.declare(name, types.VOID, [Parameter(value.type, {}) for value in values])
        call = Operation("call", (Global(types.pointer(0), name), *values))
        return Instruction("", call, {"dbg": location})

    def mark_lines(self, function: Function, edit: Edit) -> None:
        """A line begins wherever a work-item may have come from another one."""
        blocks, find = edit.body.blocks(), self._places.find
        located = {label: list(self._with_lines(edit, blocks[label])) for label in blocks}
        sources: dict[str, list[str]] = {label: [] for label in blocks}
        for label, positions in blocks.items():
            for target in _targets(edit.body[positions[-1]].operation):
                sources[target].append(label)
        ends = {label: found[-1][1] for label, found in located.items() if found}
        # A statement of several lines goes back and forth among them, but each begins only once
        # before the next branch. Clang's check of an index does not count as a branch.
        begun: set[Place] = set()
        marked_at = -1
        for label, positions in blocks.items():
            if marked_at < 0:
                location, marked_at = self._mark_entry(function, edit, positions), positions[0]
            elif sources[label]:
                before = [ends.get(source, "") for source in sources[label]]
                location = before[0] if len(set(map(find, before))) == 1 else ""
            else:
                continue
            for position, following, place in located[label]:
                if place != find(location) and place not in begun:
                    self._mark_step(edit, marked_at := position, following)
                location = following
                begun.add(place)
            ends[label] = location
            _, end, attachments = edit.body[last := positions[-1]]
            location = location or attachments.get("dbg", "")
            starts = [blocks[target][0] for target in _targets(end)]
            if marked_at < max((start for start in starts if start <= last), default=-1):
                self._mark_step(edit, marked_at := last, location)  # The loop has only one line.
            if "nosanitize" not in attachments:
                begun = set()
                if len(starts) > 1 and self._taps & Taps.BRANCHES:
                    self._mark_branch(edit, last, location)

    def _with_lines(self, edit: Edit, positions: list[int]) -> Iterator[tuple[int, str, Place]]:
        """The instructions that the source asks for, with their locations."""
        for position in positions:
            _, operation, attachments = edit.body[position]
            place = self._places.find(attachments.get("dbg", ""))
            is_mark = operation.callee.startswith("__aiocl_") or operation.opcode == "phi"
            if place is None or is_mark or not attachments.keys().isdisjoint(_CLANGS_OWN):
                continue
            # Clang gives the jump at the end of a block, or of a function, the line of the brace.
            if not _only_moves_on(operation) or self._has_jump(place):
                yield position, attachments["dbg"], place

    def _has_jump(self, place: Place) -> bool:
        return bool(_JUMP.search(_COMMENT.sub("", self._text_at(*place) or "")))

    def _mark_entry(self, function: Function, edit: Edit, positions: list[int]) -> str:
        """Put the mark after the arguments' declarations, and return its location."""
        header = function.attachments["dbg"]
        location = add_location(self._module, header)
        position = next(at for at in positions if not self._sets_up(edit.body[at]))
        edit.insert_before(position, self._call(ENTER, location))
        if place := self._places.find(location):
            self.coverable.append(Coverable(*place, self._places.call_of(location)[0]))
        return location

    def _sets_up(self, instruction: Instruction) -> bool:
        _, operation, attachments = instruction
        if operation.callee == VARIABLE:
            return "arg" in DebugRecord(self._module, attachments[DESCRIPTION])
        return "dbg" not in attachments and operation.opcode in ("alloca", "store")

    def _mark_step(self, edit: Edit, position: int, location: str) -> None:
        if place := self._places.find(location):
            edit.insert_before(position, self._call(STEP, location))
            self.coverable.append(Coverable(*place))

    def _mark_branch(self, edit: Edit, position: int, location: str) -> None:
        """The ways are numbered in the order of the source: true before false, `default` last."""
        branch, place = edit.body[position].operation, self._places.find(location)
        value, targets = branch.operands[0], _targets(branch)
        cases: list[tuple[Value, object]] = [(Number(value.type, 1), targets[0])]
        default = targets[branch.opcode == "br"]
        if branch.opcode == "switch":
            # Clang sends each `case N: break;` straight to the end, but they are different ways.
            pairs = zip(branch.operands[2::2], targets[1:], strict=True)
            cases = [(case, case if to.startswith("sw.epilog") else to) for case, to in pairs]
        order = dict.fromkeys([*(target for _, target in cases if target != default), default])
        ways = {target: Number(_I32, way) for way, target in enumerate(order)}
        if place is None or len(ways) == 1 or not isinstance(value, Local):
            return
        way: Value = ways[default]
        for case, target in cases:
            matches, chosen = Local(types.integer(1), edit.new_name()), Local(_I32, edit.new_name())
            edit.insert_before(
                position,
                Instruction(matches.name, Operation("icmp", (value, case), flags=("eq",))),
                Instruction(chosen.name, Operation("select", (matches, ways[target], way))),
            )
            way = chosen
        numbers = Number(_I32, len(ways)), Number(_I32, self._branches[place])
        edit.insert_before(position, self._call(BRANCH, location, way, *numbers))
        self.coverable.append(Coverable(*place, "", self._branches[place], len(ways)))
        self._branches[place] += 1

    def mark_results(self, edit: Edit, built_ins: Mapping[str, str]) -> None:
        for position, instruction in edit.body.with_opcodes("call", "store", *_OPERATORS):
            result, operation, attachments = instruction
            first, *others = operation.operands
            if operation.opcode == "store":  # Clang has already worked out `0.0f / 0.0f`.
                name, values = "", [first] if _is_nan(first) else []
            elif operation.opcode in _OPERATORS:
                name, values = (
                    _OPERATORS[operation.opcode],
                    [Local(first.type, result), first, *others],
                )
            elif operation.callee.startswith("llvm.fmuladd."):
                name, values = "*+", [Local(operation.type, result), *others]
            else:
                name = built_ins.get(operation.callee, "")
                values = [Local(operation.type, result), *others] if name else []
            if values and values[0].type.is_float and "dbg" in attachments:
                edit.insert_after(position, self._result(name, attachments["dbg"], values))

    def _result(self, name: str, location: str, values: list[Value]) -> Instruction:
        self._module.declare(RESULT, types.VOID, ()).is_variadic = True
        if name not in self._operations:
            self._operations[name] = add_metadata(self._module, name, 0)
        callee, type_ = Global(types.pointer(0), RESULT), types.variadic_function(types.VOID, ())
        call = Operation("call", (callee, *values), type_)
        return Instruction("", call, {"dbg": location, _OPERATION: self._operations[name]})


def _only_moves_on(operation: Operation) -> bool:
    if operation.opcode == "load":
        return isinstance(source := operation.operands[0], Local) and source.name == "retval"
    return operation.opcode in ("br", "switch", "ret", "unreachable")


def _is_nan(value: Value) -> bool:
    if not (isinstance(value, Number) and value.type.is_float):
        return False
    infinity = {16: 0x7C00, 32: 0x7F80_0000, 64: 0x7FF << 52}[value.type.bits]
    return value.bits & (1 << value.type.bits - 1) - 1 > infinity
