import shutil
import subprocess
import sys

import pytest
from debug_support import aiocl_command, debugged, launch, run

import aiocl

SOURCE = """int unused(int n) {
    return n;
}
int halve(int n) { return n / 2; }
kernel void k(global int *x) {
    int i = get_global_id(0);
    int declared;
    if (i > 100) {
        x[0] = 1;
    } else if (i > 0 && i < 3) {
        x[i] = halve(i)
            + halve(7);
    }
    for (int turn = 0; turn < i; turn++) {
        if (turn == 1)
            break;
    }
    switch (i) {
    case 0:
    case 1: return;
    case 9: x[9] = 1;
    }
    while (i) i--;
}
kernel void idle(global int *x) {
    x[0] = 1;
}
"""
LINES = {1: 0, 2: 0, 4: 4, 5: 4, 6: 4, 8: 4, 9: 0, 10: 4, 11: 2, 12: 2, 14: 7, 15: 5, 16: 2}
LINES |= {18: 4, 20: 2, 21: 0, 23: 7, 25: 0, 26: 0}
BRANCHES = {8: [[0, 4]], 10: [[3, 1], [2, 1]], 14: [[5, 2]], 15: [[2, 3]], 18: [[2, 0, 2]]}
BRANCHES |= {23: [[5, 2]]}
PROGRAM = """import multiprocessing, aiocl

def work():
    ctx = aiocl.open_context().__enter__()
    program = aiocl.block_on(ctx.build_program("#define N 1\\n" + open("k.cl").read()))
    queue, x = ctx.create_queue(), ctx.create_buffer(bytes(64))
    aiocl.block_on(queue.enqueue_kernel(program.create_kernel("k"), 4, args=[x]))

def test_it():
    children = [multiprocessing.get_context("fork").Process(target=work) for _ in range(2)]
    for child in children:
        child.start(), child.join()

if __name__ == "__main__":
    test_it()
"""


def counts_in(tracefile):
    found = {}
    for line in tracefile.read_text().splitlines():
        key, _, value = line.partition(":")
        if key == "SF":
            lines = found[value] = {}
        elif key == "DA":
            lines.update([map(int, value.split(","))])
    return found


@pytest.mark.parametrize("check", [False, True])
def test_the_counts_of_lines_and_branches(check):
    coverage = debugged(SOURCE, coverage=True, check=check).coverage
    [name] = coverage.lines
    assert (coverage.lines[name], coverage.branches[name]) == (LINES, BRANCHES)
    assert coverage.missed == [(name, line) for line in (1, 2, 9, 21, 25, 26)]
    assert "13 of 19  13 of 15  1, 2, 9, 21, 25, 26" in str(coverage)
    assert "13 of 19" in coverage._repr_html_()


@pytest.mark.parametrize(
    "saved", [SOURCE, "\ufeff" + SOURCE.replace("\n", "\r\n"), SOURCE.replace("\n", "\r")]
)
@pytest.mark.parametrize("given", ["path", "bytes", "text", "included"])
def test_a_line_is_counted_for_the_file_that_it_came_from(saved, given, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "kernels" / "K.CL").parent.mkdir()
    path.write_bytes(saved.encode())
    text = f"#define A\n#line 50\n{SOURCE}// more"
    sources = {
        "path": path,
        "bytes": path.read_bytes(),
        "text": text,
        "included": '#include "K.CL"',
    }
    coverage = debugged(sources[given], options="-I kernels", coverage=True).coverage
    assert coverage.lines == {str(path): LINES}


def test_the_copy_in_a_build_folder_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("cmake-build-debug", "src"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "k.cl").write_text(SOURCE)
    assert list(debugged(SOURCE, coverage=True).coverage.lines) == [str(tmp_path / "src/k.cl")]


def test_a_case_that_only_breaks_is_a_way_of_its_own():
    source = """kernel void k(global int *x) {
        switch (get_global_id(0)) { case 1: break; case 9: break; case 0: x[0] = 1; } }"""
    [branches] = debugged(source, coverage=True).coverage.branches.values()
    assert branches == {2: [[1, 0, 1, 2]]}


def test_a_generated_source_is_saved_under_a_name_that_follows_from_it(tmp_path):
    for name, others in [("a", []), ("b", ["kernel void k(global int *x) {}"])]:
        with aiocl.open_context(coverage=tmp_path / f"{name}.info") as ctx:
            for source in (*others, SOURCE, SOURCE):
                launch(ctx, source)
    [saved] = (tmp_path / "a-sources").iterdir()
    assert saved.read_text() == SOURCE
    twice = {line: 2 * count for line, count in LINES.items()}
    assert counts_in(tmp_path / "a.info") == {str(saved): twice}
    assert counts_in(tmp_path / "b.info")[str(tmp_path / "b-sources" / saved.name)] == twice


def test_linked_units_and_their_headers():
    with aiocl.open_context(coverage=True) as ctx:
        headers = {"one.h": "static int one(void) {\n    return 1;\n}"}
        sources = [
            '#include "one.h"\nint two(void) { return one() + one(); }',
            '#include "one.h"\nint two(void);\nkernel void k(global int *x) { *x = two()+one(); }',
        ]
        units = [aiocl.block_on(ctx.compile_program(one, headers=headers)) for one in sources]
        kernel = aiocl.block_on(ctx.link_program(units)).create_kernel("k")
        ctx.create_queue().enqueue_kernel(kernel, 1, args=[ctx.create_buffer(bytes(4))])
    assert sorted(ctx.debug.coverage.lines.values(), key=min) == [{1: 3, 2: 3}, {2: 1}, {3: 1}]


@pytest.mark.parametrize("way", ["run", "pytest", "xdist", "both"])
def test_processes_add_up_even_if_they_close_no_context(way, tmp_path):
    (tmp_path / "k.cl").write_text(SOURCE)
    (tmp_path / "test_it.py").write_text(PROGRAM)
    tests = [sys.executable, "-m", "pytest", "--aiocl-coverage=k.info"]
    command = {
        "run": aiocl_command("run", "--coverage=k.info", "--", sys.executable, "test_it.py"),
        "pytest": tests,
        "xdist": [*tests, "-n1"],
        "both": aiocl_command("run", "--coverage=outer.info", "--", *tests),
    }[way]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=170)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "k.cl  13 of 19" in result.stdout + result.stderr
    twice = {line: 2 * count for line, count in LINES.items()}
    for tracefile in tmp_path.glob("*.info"):
        assert counts_in(tracefile) == {str(tmp_path / "k.cl"): twice}


def test_a_source_from_pyopencl_has_the_same_name_under_pytest(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import pyopencl as cl\n"
        f"def test_it(): cl.Program(cl.create_some_context(False), {SOURCE!r}).build()"
    )
    result = run(tmp_path, "--", sys.executable, "-m", "pytest", "--aiocl-coverage=k.info")
    [name] = debugged(SOURCE, coverage=True).coverage.lines
    assert f"{name}  0 of 19" in result.stdout


@pytest.mark.skipif(not shutil.which("genhtml"), reason="needs lcov")
def test_genhtml_shows_the_missed_lines(tmp_path):
    debugged(SOURCE, coverage=tmp_path / "k.info")
    command = ["genhtml", "--branch-coverage", "k.info", "-o", "html"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert result.stderr == ""
    for total in ("13 of 19 lines", "2 of 4 functions", "13 of 15 branches"):
        assert total in result.stdout
    [page] = tmp_path.glob("html/**/*.cl.gcov.html")
    [line] = (line for line in page.read_text().splitlines() if "x[9] = 1" in line)
    assert "lineNoCov" in line or "tlaUNC" in line  # The second is from lcov 2 on.


def test_a_file_that_cannot_be_written_is_refused_at_once(tmp_path):
    with pytest.raises(aiocl.Error, match="cannot save the coverage"):
        aiocl.open_context(coverage=tmp_path / "no" / "k.info")
    result = run(tmp_path, "--coverage", "no/k.info", "--", "touch", "ran")
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [])
