"""Keeps a confined source from reading the host's files through a driver's compiler.

A driver's compiler sees the whole file system, and has macros of its own, so nothing can predict
which directives it will act on. Instead, aiocl rewrites them all. It finds each file itself, and
hands a rewritten copy to the driver as an embedded header with a made-up name.

Only the driver can expand `#include MACRO` rightly. So that directive becomes an error that spells
out the expansion. The answer is read from the log, and the compile is tried again.
"""

import codecs
import dataclasses
import hashlib
import os
import re
from collections.abc import Callable

from aiocl._compiler import BuildFailure, File, Mention, Reach, mentions_in, with_plain_lines
from aiocl._devices.driver.literals import in_string
from aiocl._devices.driver.sources import EVERY_VERSION, MADE_UP_NAME, SourceUnit, line_directive

MAX_MACRO_INCLUDES = 100
_ANSWER = re.compile(rf'aiocl_asks ({MADE_UP_NAME}) ("[^"\n]*"|<[^>\n]*>)?')
_POISONED = "poisoned identifier"
# Macros can paste these names together where no search would see them, so the compiler forgets
# them. `_Pragma` can make `#pragma GCC dependency`, which tells whether a file exists: a source
# that has no use for the operator loses it, and any other loses that word.
_PREAMBLE = """\
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Weverything"
#undef __has_include
#undef __has_include_next
#undef __has_embed
#define __has_include aiocl_needs_a_literal_name_in_has_include
#define __has_include_next __has_include
#define aiocl_has(answer) answer
#define aiocl_quote(x) #x
#define aiocl_spell(x) aiocl_quote(x)
{}
#pragma clang diagnostic pop
"""


def confine(unit: SourceUnit, compile_unit: Callable[[SourceUnit], object]) -> SourceUnit:
    """An equal unit that names no file of the host. `compile_unit` has the driver compile one."""
    answers: dict[str, list[str]] = {}
    for _ in range(MAX_MACRO_INCLUDES + 1):
        rewriter = _Rewriter(unit, answers)
        confined = rewriter.unit()
        if not rewriter.asks:
            return confined
        try:
            compile_unit(confined)
        except BuildFailure as failure:
            # Later questions may depend on the file that the first one stands for.
            if _POISONED not in failure.log and (answer := _ANSWER.search(failure.log)):
                operand = os.fsencode(answer[2] or "").decode("latin-1")
                answers.setdefault(answer[1], []).append(operand)
                continue
        return confined
    raise BuildFailure(
        f"error: on an installed driver, macros may name at most {MAX_MACRO_INCLUDES} includes"
    )


def censor(log: str) -> str:
    """A confined unit's log, unless it could tell whether a file exists."""
    if _POISONED not in log:
        return log
    return (
        "error: this source uses a poisoned identifier; on an installed driver, 'dependency' is "
        "one in a source that has _Pragma and is not given as a Path\n"
    )


class _Rewriter:
    def __init__(self, unit: SourceUnit, answers: dict[str, list[str]]) -> None:
        """`answers` has the expansions so far of each `#include MACRO`, one for each time."""
        given = {name: text.encode("latin-1") for name, text in unit.headers.items()}
        self._unit = unit
        self._answers = answers
        self._reach = Reach(given, unit.directories, EVERY_VERSION.limits.source_bytes)
        self._headers: dict[str, str] = {}
        self._pending: list[tuple[str, File]] = []
        self.asks = False

    def unit(self) -> SourceUnit:
        text = self._rewrite(self._unit.text, None)
        while self._pending:
            header, file = self._pending.pop()
            content = self._reach.read(file).removeprefix(codecs.BOM_UTF8).decode("latin-1")
            self._headers[header] = self._rewrite(line_directive(file.name) + content, file)
        has_operator = any("_Pragma" in one for one in (text, *self._headers.values()))
        guard = "#pragma GCC poison dependency" if has_operator else "#undef _Pragma"
        return dataclasses.replace(
            self._unit, text=_PREAMBLE.format(guard) + text, headers=self._headers, directories=[]
        )

    def _rewrite(self, text: str, file: File | None) -> str:
        text = with_plain_lines(text)
        preamble, _, rest = text.partition("#line 1 ")
        name = rest.partition("\n")[0]
        parts, position, counted, line = [], 0, len(preamble), 0
        is_quoted = in_string(text)
        for mention in sorted(mentions_in(text), key=lambda one: one.start):
            line += text.count("\n", counted, mention.start)
            counted = max(counted, mention.start)
            place = f"#line {max(line, 1)} {name}"
            if mention.start < position:
                continue
            if is_quoted(mention.start):
                # With an escape, the string is the same, and no compiler can take it for a
                # directive. The preamble has made the operators harmless.
                if not mention.keyword.startswith("__has_"):
                    parts += [text[position : mention.start], f"\\{ord(mention.keyword[0]):03o}"]
                    position = mention.start + 1
            elif new := self._replacement(mention, file, place):
                same_lines = "\\\n" * text.count("\n", mention.start, mention.end)
                parts += [text[position : mention.start], new, same_lines]
                position = mention.end
        return _checked("".join([*parts, text[position:]]))

    def _replacement(self, mention: Mention, file: File | None, place: str) -> str | None:
        """The text to put for a mention, if any. `place` is a `#line` that says where it is."""
        keyword, name = mention.keyword, mention.name
        if keyword.startswith("__has_"):
            if name is None or keyword == "__has_embed":
                return None  # The preamble has made it harmless.
            return f"aiocl_has({int(any(self._reach.find(mention, file)))}"
        if not mention.includes_text:
            return f"error on an installed driver, this {keyword} needs a Path as the source"
        if name is None:
            return f'include "{self._question(mention, file, place)}"'
        return self._inclusion(mention, file)

    def _inclusion(self, mention: Mention, file: File | None) -> str:
        """What follows the `#` of a directive whose operand is no longer made of macros."""
        if mention.name is None:
            return 'error expected "FILENAME" or <FILENAME>'
        found = next(self._reach.find(mention, file), None)
        if found is None:
            return f"error '{mention.operand[1:-1]}' file not found"
        header = _made_up_name(found.origin, found.is_embedded)
        if header not in self._headers:
            self._headers[header] = ""
            self._pending.append((header, found))
        return f'{"import" if mention.keyword == "import" else "include"} "{header}"'

    def _question(self, mention: Mention, file: File | None, place: str) -> str:
        """Make a header that acts on the next answer each time, and asks when it has no more."""
        self.asks = True
        header = _made_up_name(file and file.origin, mention)
        lines = ["#if 0"]
        for turn, operand in enumerate(self._answers.get(header, ())):
            used = f"{header.removesuffix('.h')}_{turn}"
            inclusion = self._inclusion(mention._replace(operand=operand), file)
            lines += [f"#elif !defined {used}", f"#define {used}", place, f"#{inclusion}"]
        question = f'#pragma GCC error "aiocl_" "asks {header} " aiocl_spell({mention.operand})'
        self._headers[header] = _checked("\n".join([*lines, "#else", question, "#endif"]))
        return header


def _made_up_name(*identity: object) -> str:
    return f"aiocl_{hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]}.h"


def _checked(text: str) -> str:
    """Refuse a rewritten text that still names a file, as when one directive lies in another."""
    text = with_plain_lines(text)
    for mention in mentions_in(text):
        is_ours = re.fullmatch(MADE_UP_NAME, mention.name or "")
        if not is_ours and not mention.keyword.startswith("__has_"):
            raise BuildFailure(f"error: comments make a '#{mention.keyword}' ambiguous")
    return text
