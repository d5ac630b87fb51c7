"""The README and the manual, as pages, code blocks and shell commands."""

import re
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = {
    str(path.relative_to(ROOT)): MarkdownIt().enable("table").parse(path.read_text("utf-8"))
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
}

NOT_RUN = {
    "python3 -m venv ": "it installs aiocl, as .ci/run does before it runs these tests",
    "aiocl probe nvidia ": "it needs a GPU; tests/drivers probes PoCL and aiocl itself",
    "pocld|pocl-remote|remote_servers": "it needs servers; tests/drivers runs two",
}
"""Patterns of console blocks, each with the reason."""

BENCHMARK = re.compile(r"(?:\w+=\S+ )*python (benchmarks/\w+\.py)(.*)")
"""These need peers or minutes, so only their scripts and options are looked for."""

SHORTENED = {
    " 2000 --reduce": " 1 --reduce",
    "random_kernels.py 100 2000": "random_kernels.py 100 1",
}

DIAGRAMS = {"docs/architecture.md", "docs/scheduler.md"}
"""The pages on which an indented block is a drawing."""


class Block(NamedTuple):
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    def commands(self):
        """Each `$` line of a console block, with the output that is shown under it."""
        before, *parts = re.split(r"^\$ ", self.text, flags=re.MULTILINE)
        assert before == ""
        return [part.partition("\n")[::2] for part in parts]


BLOCKS = [
    Block(page, token.map[0] + 1, token.info or "indented", token.content)
    for page, tokens in PAGES.items()
    for token in tokens
    if token.type in ("fence", "code_block")
]


def blocks(language):
    return [block for block in BLOCKS if block.language == language]


def inline(page, kind):
    return [part for token in PAGES[page] for part in token.children or () if part.type == kind]


def anchors(page):
    """As GitHub makes them of headings."""
    tokens = PAGES[page]
    titles = (tokens[n + 1].content for n, t in enumerate(tokens) if t.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
