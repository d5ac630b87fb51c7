"""Every Python block of the README and the manual is a whole program that succeeds."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("README.md"), *sorted((ROOT / "docs").rglob("*.md"))]
PYTHON_BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#\s]+)")


def page_name(page):
    return str(page.relative_to(ROOT))


def python_blocks():
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        for number, match in enumerate(PYTHON_BLOCK.finditer(text), 1):
            yield pytest.param(textwrap.dedent(match[2]), id=f"{page_name(page)}-{number}")


@pytest.mark.parametrize("code", list(python_blocks()))
def test_python_block_runs(code, tmp_path):
    script = tmp_path / "test_block.py"
    script.write_text(code, encoding="utf-8")
    holds_tests = re.search(r"^(async )?def test_", code, re.MULTILINE)
    runner = ["-m", "pytest", "-o", "addopts=", "--numprocesses=0"] if holds_tests else []
    result = subprocess.run(
        [sys.executable, *runner, script], cwd=tmp_path, capture_output=True, text=True, timeout=150
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    assert [path for path in LINK.findall(prose) if not (page.parent / path).exists()] == []
