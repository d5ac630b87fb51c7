"""The event graph in Graphviz's language."""

import itertools
from collections.abc import Iterator

from aiocl._model import printable
from aiocl._scheduler import CommandKind
from aiocl._tools.order import Strength
from aiocl._tools.trace.critical import CriticalPath
from aiocl._tools.trace.layout import arrows_to, caption
from aiocl._tools.trace.records import Activity, Snapshot, TraceRecord
from aiocl._tools.wording import duration

MAX_LINE = 200  # Graphviz refuses a very long string

_SHAPES: dict[str, str] = {
    CommandKind.USER_EVENT: "hexagon",
    CommandKind.BUILD: "component",
    Activity.CALLBACK: "note",
    Activity.WAIT: "ellipse",
}
_STYLES: dict[str, str] = {Strength.ASSUMED: "dashed", Strength.NONE: "dotted"}
# Graphviz reads backslash escapes and HTML entities in any label.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"})
_CRITICAL = ', color="#d97706", penwidth=2'


def write_dot(snapshot: Snapshot) -> Iterator[str]:
    records = snapshot.records
    path = [record.id for record in CriticalPath(records).records()]
    critical, steps = set(path), set(itertools.pairwise(path))
    yield "digraph aiocl {\n"
    yield f"  graph [fontname=Helvetica, labelloc=t, label={_quoted(*snapshot.all_notes())}];\n"
    yield '  node [fontname=Helvetica, fontsize=10, style=filled, fillcolor="#f1f5f9"];\n'
    yield '  edge [fontname=Helvetica, fontsize=8, color="#64748b"];\n'

    queues: dict[str | None, list[TraceRecord]] = {}
    for id in sorted(records):
        queues.setdefault(records[id].queue, []).append(records[id])
    for number, (queue, members) in enumerate(queues.items()):
        nodes = (_node(record, record.id in critical) for record in members)
        if queue is None:
            yield from nodes
        else:
            yield f'  subgraph cluster_{number} {{\n    label={_quoted(queue)}; color="#cbd5e1";\n'
            yield from (f"  {node}" for node in nodes)
            yield "  }\n"

    for record in records.values():
        for edge in arrows_to(record, records):
            look = f"style={_STYLES.get(edge.strength, 'solid')}"
            look += _CRITICAL if (edge.source, record.id) in steps else ""
            yield f"  {edge.source} -> {record.id} [label={_quoted(caption(edge))}, {look}];\n"

    for number, finding in enumerate(snapshot.findings):
        label = _quoted(finding.kind, finding.message.partition("\n")[0])
        yield f'  finding_{number} [label={label}, shape=octagon, fillcolor="#f5d0fe"];\n'
        for id in filter(records.__contains__, finding.record_ids):
            yield f'  finding_{number} -> {id} [dir=none, style=dotted, color="#c026d3"];\n'
    yield "}\n"


def _node(record: TraceRecord, critical: bool) -> str:
    lines = [record.title, record.name] if record.label else [record.title]
    lines.append(record.site)
    if record.scope is not None:
        lines.append(f"in {record.scope}")
    if record.status:
        lines.append(record.state)
    elif record.duration:
        lines.append(duration(record.duration))
    look = f"shape={_SHAPES.get(record.kind, 'box')}"
    look += ', fillcolor="#fecaca"' if record.status < 0 else ""
    return f"  {record.id} [label={_quoted(*lines)}, {look}{_CRITICAL if critical else ''}];\n"


def _quoted(*lines: str) -> str:
    cut = (line if len(line) <= MAX_LINE else f"{line[:MAX_LINE]}..." for line in lines)
    return '"' + printable("\n".join(cut), keep="\n").translate(_ESCAPES) + '"'
