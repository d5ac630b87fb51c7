"""Suppressions by place, and those that a project keeps in its pyproject.toml."""

import sys

import pytest
from check_support import build, found, kinds, zeros

import aiocl
from aiocl._model import Findings

TABLE = '[[tool.aiocl.suppress]]\nkind = "hazard"\nreason = "It is harmless, café."\n'


def hazard(ctx):
    x = zeros(ctx)
    ctx.create_queue().enqueue_fill(x, 1)
    ctx.create_queue().enqueue_fill(x, 2)


@pytest.mark.parametrize(
    ("rule", "matches"),
    [
        ("hazard@blur.py", True),
        ("hazard@src/blur.py:12", True),
        ("hazard@./src/*.py:1?", True),
        (r"hazard @ src\blur.py : 12", True),
        ("*:k*@/home/me/", True),
        ("hazard@libfast.so*", True),
        ("hazard@lur.py", False),
        ("hazard@blur.py:1", False),
        ("hazard:other@blur.py", False),
        ("leak@blur.py", False),
    ],
)
def test_a_rule_with_a_place(rule, matches):
    sites = [("/home/me/build/../src/blur.py", 12), ("run at libfast.so.1+0x1f", 0)]
    assert Findings([rule]).suppresses("hazard", ["k"], sites) is matches


def test_sites_are_looked_at_only_for_a_rule_with_a_place():
    class Costly:
        def __iter__(self):
            raise AssertionError

    findings = Findings(["hazard@a.c", "data-race", "data-race@a.c"])
    assert findings.suppresses("data-race", [], [Costly()])
    assert not findings.suppresses("leak", [], [Costly()])


@pytest.mark.parametrize(("rule", "message"), [("leak@", "no file"), ("leak@a.c:x", "for a line")])
def test_a_bad_place_is_refused(rule, message):
    with pytest.raises(aiocl.Error, match=message):
        aiocl.Checks(suppress=rule)


def test_a_fault_is_suppressed_only_at_its_own_line():
    def scenario(ctx):
        kernel = build(ctx, "kernel void k(global int *x) {\nx[900] = 1;\nx[901] = 1; }")("k")
        ctx.create_queue().enqueue_kernel(kernel, (1,), args=[zeros(ctx)])

    (left,) = found(scenario, aiocl.Checks(suppress="out-of-bounds@<source>:2"))
    assert left.locations == (("<source>", 3),)


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "below").mkdir()
    monkeypatch.chdir(tmp_path / "below")
    return tmp_path / "pyproject.toml"


@pytest.mark.parametrize(
    ("content", "left"),
    [
        (TABLE.encode(), []),
        (TABLE.replace("\n", "\r\n").encode("utf-8-sig"), []),
        (TABLE.replace("\n", "\r").encode(), []),
        (TABLE.upper().encode(), []),
        (f'{TABLE}place = "test_check_suppressions.py"'.encode(), []),
        (f'{TABLE}place = "other.py"'.encode(), ["hazard"]),
        (f'{TABLE}kernel = "k"'.encode(), ["hazard"]),
        (b'tool = 3\ndependencies = ["aiocl"]', ["hazard"]),
    ],
)
def test_the_nearest_project_applies(project, content, left):
    project.write_bytes(content)
    assert kinds(found(hazard)) == left


def test_a_nearer_project_hides_one_above(project):
    project.write_text(TABLE, "utf-8")
    (project.parent / "below" / "pyproject.toml").touch()
    assert kinds(found(hazard)) == ["hazard"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TABLE + '[[tool.aiocl.suppress]]\nkind = "leak"', "number 2: it needs a reason"),
        (TABLE.replace("kind", "kernel"), "needs a kind"),
        (TABLE.replace("hazard", "hazzard"), "did you mean 'hazard'"),
        (TABLE + 'file = "a.c"', "no key 'file'"),
        (TABLE + "place = 3", "place must be a string"),
        (TABLE.replace("[[", "[").replace("]]", "]"), "double brackets"),
        (TABLE.replace("suppress", "supress"), "no setting 'supress'"),
        (TABLE + "place = a.c", "not TOML.*line 4"),
        ("[tool]\naiocl.suppress = [", "not TOML"),
        (TABLE.encode("utf-16"), "not UTF-8"),
        (TABLE.encode("latin-1"), "not UTF-8"),
    ],
)
def test_a_bad_table_is_refused_only_by_the_checks(project, content, message):
    project.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(aiocl.Error, match=f"pyproject.toml: .*{message}"):
        aiocl.open_context(check=True)
    assert found(hazard, check=False) == []


def test_the_commands_project_reaches_a_program_in_another_folder(project, checked):
    program = """import aiocl, os
os.chdir("/")
with aiocl.open_context() as ctx:
    x = ctx.create_buffer(1, "i4")
    for _ in range(2): ctx.create_queue().enqueue_fill(x, 1)"""
    assert len(checked("--", sys.executable, "-c", program)[1]) == 1
    project.write_text(TABLE, "utf-8")
    result, findings = checked("--", sys.executable, "-c", program)
    assert (result.returncode, findings) == (0, [])
