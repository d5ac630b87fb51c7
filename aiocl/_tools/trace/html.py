"""One self-contained page: the files in `page/`, and the trace as data."""

import base64
import hashlib
import html
import json
from collections.abc import Iterator
from importlib import resources
from typing import Any

from aiocl._tools.trace.advice import Advice
from aiocl._tools.trace.layout import arrows_to, tracks
from aiocl._tools.trace.records import Snapshot
from aiocl._tools.trace.stored import Dump, load_snapshot
from aiocl._tools.trace.summary import failures
from aiocl._tools.trace.timing import overlap_in_words, totals

_SCRIPTS = ("model.js", "timeline.js", "panel.js", "main.js")
_DATA_OPENS = '<script type="application/json" id="aiocl-trace">'


def write_html(snapshot: Snapshot) -> Iterator[str]:
    folder = resources.files("aiocl._tools.trace") / "page"
    script = "".join((folder / name).read_text("utf-8") for name in _SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # Escape every "<", so that no text in the data can close the HTML element that holds it.
    data = json.dumps(_page_data(snapshot), separators=(",", ":")).replace("<", "\\u003c")
    yield (
        (folder / "page.html")
        .read_text("utf-8")
        .format(
            digest=digest,
            style=(folder / "page.css").read_text("utf-8"),
            data=f"{_DATA_OPENS}{data}</script>",
            script=script,
        )
    )


def page_data_in(page: str) -> Any:
    """The data of a page that `write_html` made, or None for any other text."""
    data = page.partition(_DATA_OPENS)[2].partition("</script>")[0]
    return json.loads(data) if data else None


def read_page_data(data: Any) -> Snapshot:
    return load_snapshot(data["aiocl"], data["records"])


def notebook_frame(snapshot: Snapshot) -> str:
    page = html.escape("".join(write_html(snapshot)))
    style = "width:100%;height:560px;border:1px solid #8884"
    attributes = f'title="aiocl trace" sandbox="allow-scripts" style="{style}"'
    return f'<iframe {attributes} srcdoc="{page}"></iframe>'


def _page_data(snapshot: Snapshot) -> dict[str, Any]:
    origin, end = snapshot.span()
    records = snapshot.records.values()
    advice = Advice(snapshot)
    path = advice.path.steps()
    view = {
        "span": end - origin,
        "notes": [*snapshot.all_notes(), *advice.notes],
        "states": {record.id: record.state for record in records if record.status},
        "arrows": [
            [edge.source for edge in arrows_to(record, snapshot.records)] for record in records
        ],
        "critical": [step.record.id for step in path],
        "assumedSteps": [step.record.id for step in path if step.is_assumed],
        "failures": [record.id for record in failures(snapshot)],
        "needless": [
            [(wait.earlier.id, wait.later.id, wait.saving) for wait in alike]
            for alike in advice.needless
        ],
        "needlessVerdict": advice.verdict(),
        "hazards": [
            {"message": one.message, "pairs": [(a.id, b.id) for a, b in one.pairs]}
            for one in advice.hazards
        ],
        "overlap": overlap_in_words(snapshot.records),
        "totals": {
            heading: [(one.name, one.site, one.time, one.count, one.longest.id) for one in rows]
            for heading, rows in totals(snapshot.records).items()
        },
        "tracks": [
            {
                "group": group,
                "name": name,
                "bars": [(b.record.id, b.start - origin, b.end - origin, b.level) for b in bars],
            }
            for group, name, bars in tracks(snapshot)
        ],
    }
    dump = Dump(snapshot)
    return {"aiocl": dump.header(), "records": list(map(dump.record, records)), "view": view}
