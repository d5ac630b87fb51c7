"""SARIF reports: valid by the schema, and in the form that GitHub's code scanning needs."""

import contextlib
import importlib.metadata
import json
import pickle
import sqlite3
import sys

import jsonschema
import pytest
from check_support import found, zeros

import aiocl
from aiocl._model import write_sarif

PROGRAM = """import aiocl
with aiocl.open_context() as ctx:
    source = "kernel void k(global int *x) { *x = get_global_id(0); }"
    kernel = aiocl.block_on(ctx.build_program(source)).create_kernel("k")
    x = ctx.create_buffer(1, "i4")
    ctx.create_queue().enqueue_kernel(kernel, (2,), args=[x])
    ctx.create_queue().enqueue_fill(x, 1)
"""


@pytest.fixture(scope="module")
def results_in():
    """Validates a report, and gives its results."""
    # The package's own functions would go to the network, so this reads its data file instead.
    store = importlib.metadata.distribution("schemastore").locate_file("schemastore/cache.sqlite")
    title = b'"title": "Static Analysis Results Format (SARIF) Version 2.1.0 JSON Schema"'
    with contextlib.closing(sqlite3.connect(f"{store.as_uri()}?immutable=1", uri=True)) as data:
        (row,) = data.execute("SELECT value FROM responses WHERE instr(value, ?)", [title])
    validator = jsonschema.Draft7Validator(json.loads(pickle.loads(row[0])["_content"]))
    assert not validator.is_valid({"version": "2.1.0", "runs": [{"tool": {}}]})

    def read(path):
        validator.validate(report := json.loads(path.read_text()))
        (run,) = report["runs"]
        rules = {rule["id"] for rule in run["tool"]["driver"]["rules"]}
        assert {result["ruleId"] for result in run["results"]} <= rules
        return run["results"]

    return read


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    for name in (".git", "my src"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "my src")


def place(location):
    physical = location["physicalLocation"]
    return physical["artifactLocation"]["uri"], physical.get("region", {}).get("startLine")


def test_a_run_is_reported_with_fingerprints_that_survive_an_edit(checked, results_in, tmp_path):
    def run(text):
        (tmp_path / "my src" / "a.py").write_text(text)
        checked("--check-sarif", tmp_path / "out.sarif", "--", sys.executable, "a.py")
        return results_in(tmp_path / "out.sarif")

    race, hazard = run(PROGRAM)
    assert (race["ruleId"], place(race["locations"][0])) == ("data-race", ("my%20src/a.py", 6))
    assert "<source>:1   kernel void k(global int *x) {{" in race["message"]["text"]
    assert [place(at)[1] for at in hazard["locations"] + hazard["relatedLocations"]] == [6, 7]
    assert [place(stack["frames"][0]["location"])[1] for stack in hazard["stacks"]] == [6, 7]
    moved = run("\n\n" + PROGRAM)
    assert place(moved[0]["locations"][0])[1] == 8
    assert [one["partialFingerprints"] for one in moved] == [
        one["partialFingerprints"] for one in (race, hazard)
    ]


def test_places_without_a_line_or_a_file(results_in, tmp_path):
    (tmp_path / "my src" / "k.cl").touch()
    sites = [("<source>", 3), ("<source>", 4), ("f at app+0x10", 0), (__file__, 1), ("k.cl", 0)]
    write_sarif([aiocl.Finding("hazard", "", (site,)) for site in sites], tmp_path / "out.sarif")
    results = results_in(tmp_path / "out.sarif")
    places = [place(one["locations"][0]) for one in results]
    assert places == [*[(".", None)] * 4, ("my%20src/k.cl", None)]
    assert len({one["partialFingerprints"]["aiocl/v1"] for one in results}) == len(sites)


@pytest.mark.parametrize("file", ["./lib/a.c", "lib/a.c", "/lib/a.c", "./my src/../lib/a.c"])
def test_a_path_that_the_compiler_made_relative_to_the_project(results_in, tmp_path, file):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "a.c").touch()
    write_sarif([aiocl.Finding("hazard", "", ((file, 3),))], tmp_path / "out.sarif")
    (result,) = results_in(tmp_path / "out.sarif")
    assert place(result["locations"][0]) == ("lib/a.c", 3)


@pytest.mark.parametrize("queues", [1, 2])
def test_a_context_writes_what_it_has_shown_while_open(results_in, tmp_path, queues):
    contexts = []

    def scenario(ctx):
        x = zeros(ctx)
        for _ in range(queues):
            assert ctx.findings == []
            ctx.create_queue().enqueue_fill(x, 1)
        contexts.append((ctx, ctx.findings))

    findings = found(scenario, aiocl.Checks(sarif=tmp_path / "out.sarif"))
    ((ctx, while_open),) = contexts
    assert while_open == ctx.findings == findings
    assert len(results_in(tmp_path / "out.sarif")) == len(findings) == queues - 1
