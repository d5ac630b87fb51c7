"""What the prompt shows of a stopped work-group: its source, its variables and its memory."""

from __future__ import annotations

import itertools
import re

import numpy as np

from aiocl._compiler import Frame, TypeKind
from aiocl._core.bytecode import Storage
from aiocl._devices.interpreter import RAW
from aiocl._tools.debug.elements import NotFound
from aiocl._tools.debug.expressions import Evaluator, Expression, parse
from aiocl._tools.debug.group import Group
from aiocl._tools.debug.source_files import Located
from aiocl._tools.wording import counted, table

RANGE = re.compile(r"(.+)\[([^][?:]*):([^][?:]*)\]")
_WIDTH, _USUAL_ELEMENTS, _MOST_ELEMENTS, _SCALARS_IN_A_CELL = 100, 64, 1024, 16


def source(here: Located, first: int, end: int) -> str:
    texts = here.text.lines
    skipped = here.number - here.line  # `#line` may have numbered them otherwise.
    lines = [
        f"{'>' if line == here.line else ' '}{line:5}  {texts[line + skipped - 1]}".rstrip()
        for line in range(first, end)
        if 0 < line + skipped <= len(texts)
    ]
    return "\n".join(lines) or ("the file ends before that" if texts else "the source is not known")


def whereabouts(group: Group) -> str:
    first, last = (group.item_of(int(lane)) for lane in group.lanes[[0, -1]])
    lines = [f"group {group.geometry('group_id')} has the work-items {first} to {last}"]
    for position, lanes in group.by_position.items():
        stack = group.stack_at(position)
        where = f"at {group.inspection.locate(stack[0])}" if stack else "ended"
        lines.append(f"  {len(lanes)} {where}, of which the first is {group.item_of(lanes[0])}")
    return "\n".join(lines)


def variables(group: Group, lane: int, frame: Frame) -> str:
    values, lines = group.inspection.values, []
    for number in values.visible(frame).values():
        _, _, address, size = values.variables[number].part
        [data] = group.read(np.array([lane]), np.array([address], "u8"), min(size, 1 << 12))
        lines.append(values.variable(number, data.tolist()).declaration)
    return "\n".join(lines) or "there are no variables here"


def _columns(cells: list[str]) -> int:
    room = _WIDTH // (max(map(len, cells), default=1) + 2)
    return next((count for count in (16, 8, 4, 2) if count <= room), 1)


def table_of(group: Group, frame: Frame, expression: Expression) -> str:
    """A row of the table is a row of the group, or a part of one."""
    texts = dict.fromkeys(group.lanes.tolist(), "-")
    for position, lanes in group.by_position.items():
        own = next(
            (one for one in group.stack_at(position) if one.function == frame.function), None
        )
        try:
            evaluator = Evaluator(group, np.array(lanes), own or group.entry)
            if own or frame.function == group.entry.function:
                shown = evaluator.shown(expression, _SCALARS_IN_A_CELL)
                texts |= {lane: one.text for lane, one in zip(lanes, shown, strict=True)}
        except NotFound:
            continue
    width = group.geometry("local_size")[0]
    count = min(_columns(list(texts.values())), width)
    rows = [["work-item", *(f"+{x}" for x in range(count))]]
    for row in group.lanes.reshape(-1, width).tolist():
        for start in range(0, width, count):
            cells = [texts[lane] for lane in row[start : start + count]]
            rows.append([str(group.item_of(row[start])), *cells, *[""] * (count - len(cells))])
    legend = ["  a - is for a work-item that is elsewhere, and has no such value"]
    return "\n".join(table(rows, "<" + ">" * count) + legend * ("-" in texts.values()))


def memories(group: Group) -> str:
    values, regions, rows = group.inspection.values, group.inspection.code.regions, []
    for span in (*values.arguments.values(), *values.variables):
        name, type_, *_ = span.part
        if (
            name
            and span.region >= 0
            and (storage := regions[span.region].storage) != Storage.PRIVATE
        ):
            type_name = "" if type_ == RAW else values.types[type_].name
            space = "local" if storage == Storage.LOCAL else "global"
            rows.append((name, space, type_name, span.image or counted(span.bounds.size, "byte")))
    return "\n".join(table(rows, "<<<<")) if rows else "the kernel has no local or global memory"


def elements(group: Group, lane: int, frame: Frame, text: str) -> str:
    """`text` is a pointer or an array, perhaps with a range. The kernel's own names are known."""
    name, first, end = found.groups() if (found := RANGE.fullmatch(text)) else (text, "", "")
    here = Evaluator(group, np.array([lane]), frame)
    start = int(here.numbers(parse(first))[0]) if first.strip() else 0
    stop = int(here.numbers(parse(end))[0]) if end.strip() else start + _USUAL_ELEMENTS
    if problem := here.problems[0]:
        raise NotFound(f"an end of the range is {problem}")
    known = here.values.visible(frame, with_constants=True)
    if name not in known and name in here.values.visible(group.entry, with_constants=True):
        frame = group.entry
    evaluator = Evaluator(group, np.array([lane]), frame)
    type_ = evaluator.values.types[evaluator.evaluate(parse(name)).type]
    if type_.kind not in (TypeKind.POINTER, TypeKind.ARRAY):
        raise NotFound(f"{name} has the type {type_.name}, and is not a pointer or an array")
    # One more than is shown tells whether the memory goes on.
    indices = np.arange(max(min(stop - start, _MOST_ELEMENTS), 0) + 1) + max(
        min(start, 1 << 62), -1 << 62
    )
    shown = Evaluator(group, np.full(len(indices), lane), frame).elements(
        parse(name), indices, _SCALARS_IN_A_CELL
    )
    cells = list(itertools.takewhile(lambda cell: not cell.startswith("<no such"), shown))
    is_cut = len(cells) == len(indices) and (not end.strip() or stop - start > _MOST_ELEMENTS)
    if not (cells := cells[: len(indices) - 1]):
        raise NotFound(f"{name} has no elements from {start} up to {stop}")
    count = min(_columns(cells), len(cells))
    cells += [""] * (-len(cells) % count)
    rows = [
        [f"{name}[{start + at}]", *cells[at : at + count]] for at in range(0, len(cells), count)
    ]
    more = [f"  ... and more, from {name}[{indices[-1]}:]"] * is_cut
    return "\n".join(table(rows, "<" + ">" * count) + more)
