"""Saved traces: what other programs make of them, and reading them back."""

import codecs
import io
import itertools
import json
import os
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
import trio
from trace_support import HOSTILE, eventful_trace, named, reasons

import aiocl
from aiocl._cli import main

SAMPLE = Path(__file__).with_name("format_1.json")


@pytest.fixture(scope="module")
def trace():
    return trio.run(eventful_trace, HOSTILE)


def saved(trace, path):
    trace.save(path)
    return path


def strengths(trace):
    return {(record.id, edge.strength) for record in trace.records for edge in record.edges}


@pytest.mark.parametrize("name", ["run.json", "run.html", "RUN.JSON"])
def test_a_saved_trace_reads_back_the_same(trace, tmp_path, name):
    loaded = aiocl.Trace.load(saved(trace, tmp_path / name))
    assert loaded.records == trace.records
    assert strengths(loaded) == strengths(trace) >= {(named(trace, "victim").id, "assumed")}
    assert loaded.summary() == trace.summary()
    assert loaded.happens_before(named(loaded, HOSTILE), named(loaded, "overrun"))
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_perfetto_slices_do_not_overlap_and_flows_bind_to_them(trace, tmp_path):
    events = json.loads(saved(trace, tmp_path / "run.json").read_text())["traceEvents"]
    threads, flows = {}, {}
    for event in events:
        if event["ph"] == "X":
            start = round(event["ts"] * 1000)
            span = (start, start + round(event["dur"] * 1000), event["name"])
            threads.setdefault(event["tid"], []).append(span)
    for spans in threads.values():
        assert all(a[1] <= b[0] for a, b in itertools.pairwise(sorted(spans)))
    for event in events:
        if event["ph"] in "sf":
            time = round(event["ts"] * 1000)
            name = next(name for start, end, name in threads[event["tid"]] if start <= time <= end)
            flows.setdefault((event["id"], event["name"]), []).append((time, name))
    assert all(start[0] <= end[0] for start, end in flows.values())
    arrows = {(start[1], reason, end[1]) for (_, reason), (start, end) in flows.items()}
    assert {("gate", "wait list", "overrun"), ("<lambda>", "set by a callback", "gate")} <= arrows
    assert ("overrun", "wait list (assumed)", "victim") in arrows
    assert {HOSTILE, "queue 2"} <= {e["args"]["name"] for e in events if e["name"] == "thread_name"}
    assert [e["name"] for e in events if e.get("cat") == "finding"] == ["hazard", "hazard"]


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_shows_labels_as_text(trace, tmp_path):
    run = subprocess.run(["dot", "-Tsvg", saved(trace, tmp_path / "run.dot")], capture_output=True)
    assert (run.returncode, run.stderr) == (0, b"")
    texts = [node.text for node in ElementTree.fromstring(run.stdout).findall(".//{*}text")]
    first_line = HOSTILE.split("\n")[0].replace("\u2028", "\\u2028").replace("\x1b", "\\x1b")
    assert texts.count(first_line) == 2  # the command and its queue
    assert {"hazard", "set by a callback", "overrun", "wait list (assumed)"} <= set(texts)


def test_the_summary_says_what_went_wrong_and_steers_no_terminal(trace, tmp_path, capsys):
    assert main(["trace", str(saved(trace, tmp_path / "run.html"))]) == 0
    text = capsys.readouterr().out
    assert text.startswith("4 commands, 1 user event, 1 build, 1 callback, 2 waits in ")
    assert text.index("past the end") < text.index("`victim`") < text.index("hazard: ")
    assert "\x1b" not in text


def test_the_summary_prints_on_an_ascii_terminal(trace, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdout", output := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert main(["trace", str(saved(trace, tmp_path / "run.json"))]) == 0
    output.seek(0)
    assert "{a|b} \\xe9" in output.read()


def test_the_command_converts_between_formats(tmp_path):
    assert main(["trace", str(SAMPLE), "-o", str(tmp_path / "run.html")]) == 0
    assert aiocl.Trace.load(tmp_path / "run.html").records == aiocl.Trace.load(SAMPLE).records


@pytest.mark.parametrize("sample", [SAMPLE, SAMPLE.with_suffix(".html")])
def test_the_first_format_still_opens(sample):
    trace = aiocl.Trace.load(sample)
    assert reasons(trace, "overrun")["gate"] == "wait list"
    assert named(trace, "racer").detail == "global size 4, local size 2"
    assert named(trace, "victim").status == -14
    assert "hazard: " in trace.summary()


@pytest.mark.parametrize("sample", [SAMPLE, SAMPLE.with_suffix(".html")])
def test_the_first_format_answers_as_it_did(sample):
    trace = aiocl.Trace.load(sample)
    records = trace.records
    before = {b.id: [a.id for a in records if trace.happens_before(a, b)] for b in records}
    assert before == {
        1: [],
        2: [1],
        7: [1, 2, 8, 10],
        8: [1, 2],
        9: [1, 2],
        10: [1, 2, 8],
        12: [1, 2, 7, 8, 10],
        13: [1, 2, 7, 8, 10, 12],
        14: [1, 2, 7, 8, 10, 12, 13],
    }
    assert [record.id for record in trace.critical_path()] == [1, 8, 10, 7, 12, 13]
    # That format does not say whose wait it was.
    assert not trace.happens_before(records[0], named(trace, "racer"), certain_only=True)


def test_the_second_format_still_opens():
    trace = aiocl.Trace.load(SAMPLE.with_name("format_2.json"))
    assert reasons(trace, "overrun", ["certain"])["gate"] == "wait list"
    assert reasons(trace, "victim", ["assumed"]) == {"overrun": "wait list"}
    assert "hazard: " in trace.summary()


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(json.loads(text), indent=4, sort_keys=True).encode(),
    ],
)
def test_a_file_saved_again_by_an_editor_reads_the_same(tmp_path, resave):
    (tmp_path / "again").write_bytes(resave(SAMPLE.read_text()))
    assert aiocl.Trace.load(tmp_path / "again").records == aiocl.Trace.load(SAMPLE).records


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", "is not a trace that aiocl saved"),
        (lambda text: "digraph aiocl {}", "is not a trace that aiocl saved"),
        (lambda text: '{"traceEvents": []}', "is not a trace that aiocl saved"),
        (lambda text: text[:900], "is damaged"),
        (lambda text: '{"a":' * 100_000, "is damaged"),
        (lambda text: text.replace('"status":0', '"status":"0"'), "a record's status is '0'"),
        (lambda text: text.replace('"version":1', '"version":2'), "is damaged"),
        (lambda text: text.replace('"queued":', '"queued":' + "9" * 400), "a record's queued is"),
        (lambda text: text.replace('"taken":', '"taken":' + "9" * 400), "the time of saving is"),
        (lambda text: text.replace('"origin"', '"other"'), "it has no 'origin'"),
        (lambda text: text.replace('"version":1', '"version":3'), "upgrade aiocl"),
    ],
)
def test_a_bad_file_gets_a_clear_error(tmp_path, capsys, damage, message):
    (tmp_path / "bad.json").write_text(damage(SAMPLE.read_text()))
    assert main(["trace", str(tmp_path / "bad.json")]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"start":0', '"start":"0"', "an access's start is '0'"),
        ('"start":0', '"start":16', "an access starts at 16 and ends at 16"),
        ('"start":0', '"start":0,"rows":[4,0]', "an access has rows of 4 bytes that start 0 apart"),
        ('"writes":[0]', '"writes":[99]', "it has no 99"),
    ],
)
def test_damaged_accesses_get_a_clear_error(trace, tmp_path, old, new, message):
    path = saved(trace, tmp_path / "bad.json")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(aiocl.Error, match=message):
        aiocl.Trace.load(path)


@pytest.mark.parametrize("suffix", [".json", ".html"])
def test_an_empty_trace_is_a_trace(tmp_path, suffix):
    with aiocl.open_context(trace=tmp_path / f"run{suffix}"):
        pass
    assert aiocl.Trace.load(tmp_path / f"run{suffix}").summary() == "The trace is empty."


@pytest.mark.parametrize("name", ["pipe.json", "link.json"])
def test_a_named_pipe_is_written_to_and_not_replaced(tmp_path, name):
    os.mkfifo(pipe := tmp_path / "pipe.json")
    (tmp_path / "link.json").symlink_to(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with aiocl.open_context(trace=tmp_path / name) as ctx:
            ctx.create_queue().enqueue_marker(label="through the pipe")
        assert b"through the pipe" in reader.read()
    assert pipe.is_fifo()
