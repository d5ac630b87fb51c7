"""Every code block of the README and the manual does what its page says."""

import doctest
import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from manual import (
    BENCHMARK,
    BLOCKS,
    DIAGRAMS,
    NOT_RUN,
    PAGES,
    ROOT,
    SHORTENED,
    anchors,
    blocks,
    inline,
)

import aiocl
from aiocl._cli import main
from aiocl._cli.parser import COMMANDS
from aiocl._model import with_project_rules

OUTPUTS = {code: after for code, after in itertools.pairwise(BLOCKS) if after.language == "text"}
PYTHON = shlex.quote(sys.executable)


def assert_prints(shown, printed):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(shown, printed, flags), printed


def run(command, folder, **keywords):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(command, cwd=folder, text=True, timeout=150, **pipes, **keywords)


@pytest.fixture(scope="session")
def app(build_host):
    return build_host(ROOT / "examples" / "app.c", "-g")


@pytest.fixture
def shell(tmp_path):
    """Runs a line as in a checkout with its venv active, but keeps what it writes apart."""
    for name in ("examples", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    scripts = tmp_path / "bin"
    scripts.mkdir()
    for name, words in {"python": PYTHON, "aiocl": f"{PYTHON} -m aiocl"}.items():
        (scripts / name).write_text(f'#!/bin/sh\nexec {words} "$@"\n')
        (scripts / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{scripts}:{os.environ['PATH']}"}
    return lambda line: run(line, tmp_path, shell=True, env=environment)


def test_no_block_escapes_these_tests():
    tested = {*blocks("python"), *blocks("console"), *blocks("toml"), *blocks("yaml")}
    tested |= {output for code, output in OUTPUTS.items() if code.language == "python"}
    tested |= {block for block in blocks("indented") if block.page in DIAGRAMS}
    assert [str(block) for block in BLOCKS if block not in tested] == []


@pytest.mark.parametrize("block", blocks("python"), ids=str)
def test_python_block(block, tmp_path):
    script = tmp_path / "test_block.py"
    script.write_text(block.text, encoding="utf-8")
    holds_tests = re.search(r"^(async )?def test_", block.text, re.MULTILINE)
    runner = ["-m", "pytest", "-o", "addopts=", "--numprocesses=0"] if holds_tests else []
    result = run([sys.executable, *runner, script], tmp_path)
    assert result.returncode == 0, result.stdout
    if block in OUTPUTS:
        assert_prints(OUTPUTS[block].text, result.stdout)


def is_run(block):
    return not any(re.search(pattern, block.text) for pattern in NOT_RUN)


@pytest.mark.parametrize("block", list(filter(is_run, blocks("console"))), ids=str)
def test_console_block(block, shell, tmp_path, request):
    if "./app" in block.text:
        shutil.copy(request.getfixturevalue("app"), tmp_path)
    for command, shown in block.commands():
        if benchmark := BENCHMARK.fullmatch(command):
            source = (ROOT / benchmark[1]).read_text("utf-8")
            assert [o for o in re.findall(r"--[\w-]+", benchmark[2]) if o not in source] == []
            continue
        for long, short in SHORTENED.items():
            command = command.replace(long, short)
        result = shell(command)
        if shown:
            assert_prints(shown, result.stdout)
        else:
            assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("pattern", NOT_RUN)
def test_each_exception_is_still_needed(pattern):
    assert any(re.search(pattern, block.text) for block in blocks("console"))


def test_ci_runs_the_readmes_test_command():
    (line,) = (b.commands()[0][0] for b in blocks("console") if ".venv/bin/pytest" in b.text)
    assert {*line.split(" && ")} <= {*(ROOT / ".ci" / "run").read_text().splitlines()}


@pytest.mark.parametrize("block", blocks("toml"), ids=str)
def test_toml_block(block, tmp_path):
    if count := block.text.count("[[tool.aiocl.suppress]]"):
        (tmp_path / "pyproject.toml").write_text(block.text, encoding="utf-8")
        assert len(with_project_rules(aiocl.Checks(), tmp_path).suppress) == count
        return
    (tmp_path / "profile.toml").write_text(block.text, encoding="utf-8")
    assert aiocl.load_semantics(tmp_path / "profile.toml") != aiocl.Semantics()


@pytest.mark.parametrize("block", blocks("yaml"), ids=str)
def test_a_workflow_writes_the_report_that_it_uploads(block, shell, tmp_path):
    (tmp_path / "test_it.py").write_text("def test_it(aiocl_context): pass")
    (command,) = re.findall(r"run: (aiocl run .*)", block.text)
    result = shell(f"{command} test_it.py")
    assert result.returncode == 0, result.stdout
    assert (tmp_path / re.search(r"sarif_file: (.*)", block.text)[1]).read_text()


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    links = [link.attrs["href"] for link in inline(page, "link_open")]
    links += [image.attrs["src"] for image in inline(page, "image")]
    for link in (link for link in links if "://" not in link):
        path, _, anchor = link.partition("#")
        target = os.path.normpath(os.path.join(os.path.dirname(page), path)) if path else page
        assert (ROOT / target).exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_to_every_page():
    linked = {link.attrs["href"] for link in inline("README.md", "link_open")}
    assert PAGES.keys() - linked == {"README.md"}


def words_in(*pages):
    spans = (span.content for page in pages for span in inline(page, "code_inline"))
    return set(re.findall(r"[\w-]+", " ".join(spans)))


def test_the_reference_has_every_public_name():
    assert set(aiocl.__all__) - words_in("docs/api.md") == set()


def test_the_manual_has_every_public_method():
    classes = [kind for name in aiocl.__all__ if isinstance(kind := getattr(aiocl, name), type)]
    members = {
        name
        for kind in classes
        for name, member in vars(kind).items()
        if not name.startswith("_") and (callable(member) or isinstance(member, property))
    }
    assert members - words_in(*PAGES) == set()


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_has_every_option(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    options = set(re.findall(r"^  (--?[\w-]+)", capsys.readouterr().out, re.MULTILINE)) - {"-h"}
    assert {command, *options} - words_in(*PAGES) == set()
