import codecs
import time

import pytest
from compiling import KERNEL, built, compiled, failure, signature

from aiocl._compiler import Source


@pytest.mark.parametrize("name", ["my kernels/blur.cl", '-o "odd";\\é.cl'])
def test_a_syntax_error_names_the_file_and_line(tmp_path, name):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    path.write_text("kernel void k() {\n  int x = ;\n}\n")
    assert f"{path}:2:11: error: expected expression" in failure(built, path)
    path.write_text("\n" + KERNEL)
    kernel = signature(path)
    assert (kernel.file, kernel.line) == (str(path), 2)


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + b"// plain\n#define ONE \\\n 1\n%s\n",
        b"// plain\r\n#define ONE \\\r\n 1\r\n%s\r\n",
        b"// caf\xe9\n#define ONE \\\n 1\n%s",
        b"// terminated\n#define ONE \\\n 1\n%s\0",
    ],
    ids=["bom", "crlf", "latin-1", "nul"],
)
def test_a_file_as_people_save_it_builds_like_a_clean_one(data):
    program = built(data % KERNEL.encode())
    assert program.log == ""
    assert program.executable.kernels["k"].line == 4
    assert program.source_line("<source>", 4) == KERNEL


def test_utf_16_is_refused_by_name():
    assert "UTF-16" in failure(compiled, KERNEL.encode("utf-16"))


def test_an_empty_source_builds_no_kernels():
    assert built("").executable.kernels == {}


def test_the_order_in_which_headers_are_found(tmp_path, monkeypatch):
    def found(**keywords):
        return compiled(tmp_path / "own/main.cl", "-I '../on path'", **keywords).log

    for place in ("own", "on path", "current"):
        (tmp_path / place).mkdir()
        (tmp_path / place / "a.h").write_text(f"#warning {place}\n")
    (tmp_path / "own/main.cl").write_text('#include "a.h"\n')
    monkeypatch.chdir(tmp_path / "current")
    assert "a.h:1:2: warning: embedded" in found(headers={"a.h": b"#warning embedded"})
    for place in ("own", "on path", "current"):
        assert f"warning: {place}" in found()
        (tmp_path / place / "a.h").unlink()
    assert "'a.h' file not found" in failure(found)


def test_embedded_headers_may_have_any_name_and_touch_no_file(tmp_path):
    absolute = str(tmp_path / "absolute.h")
    headers = {
        "deep/a.h": codecs.BOM_UTF8 + b'#include "b.h"',
        "deep/b.h": b"#define A 1",
        "../up é.h": b"#define B 1",
        absolute: b"#define C 1",
    }
    source = f'#include <deep/a.h>\n#include "../up é.h"\n#include "{absolute}"\n'
    program = compiled(source + "constant int x = A + B + C;", headers=headers)
    assert program.source_line("deep/b.h", 1) == "#define A 1"
    assert list(tmp_path.iterdir()) == []


def test_an_included_file_keeps_the_name_that_faults_use(tmp_path):
    (tmp_path / "inner.h").write_text("\n" + KERNEL)
    program = built(Source(b'#include "inner.h"'), f"-I {tmp_path}")
    kernel = program.executable.kernels["k"]
    assert program.source_line(kernel.file, kernel.line) == KERNEL


def test_what_older_compilers_only_warn_of_is_a_warning():
    source = "void f(global uint *p); kernel void k(global float *x) { f(x); }"
    assert "warning: incompatible pointer types" in compiled(source).log
    assert "error: incompatible pointer types" in failure(compiled, source, "-Werror")


def test_a_file_name_given_as_source_is_explained():
    assert "pass a Path" in failure(built, "kernels/my scale.cl")
    assert "pass a Path" not in failure(built, "nonsense; // from scale.cl")


def test_embed_gives_the_bytes_of_a_header_or_of_a_file_in_a_folder(tmp_path):
    (tmp_path / "disk.bin").write_bytes(b"\1\2\0")

    def check(name):
        return f'_Static_assert(sizeof((char[]){{\n#embed "{name}"\n}}) == 3, "");\n'

    (tmp_path / "disk.h").write_text(check("disk.bin"))
    headers = {"given.bin": b"\3\4\0", "given.h": check("given.bin").encode()}
    source = check("disk.bin") + check("given.bin") + '#include "given.h"\n#include "disk.h"'
    compiled(source, f"-I {tmp_path}", headers=headers)


@pytest.mark.parametrize("marker", ['#line 1 "{}"', '# 1 "{}" 1'])
def test_text_cannot_have_a_fault_quote_a_file_by_taking_its_name(tmp_path, marker):
    secret = tmp_path / "secret"
    secret.write_text("hunter2\n")
    program = built(f"{marker.format(secret)}\n{KERNEL}")
    assert program.executable.kernels["k"].file == str(secret)
    assert program.source_line(str(secret), 1) == KERNEL


def test_a_path_does_not_lend_its_cached_result_to_text(tmp_path):
    (tmp_path / "a.h").write_text(KERNEL)
    time.sleep(0.02)  # A file that has only just changed is not cached.
    source = f'#include "{tmp_path}/a.h"'
    compiled(Source(source.encode()))
    assert "file not found" in failure(compiled, source)


def test_a_relative_folder_from_a_current_directory_behind_a_link(tmp_path, monkeypatch):
    (tmp_path / "real/include").mkdir(parents=True)
    (tmp_path / "real/include/a.h").write_text(KERNEL)
    (tmp_path / "link").symlink_to("real")
    monkeypatch.chdir(tmp_path / "link")
    monkeypatch.setenv("PWD", str(tmp_path / "link"))
    program = built('#include "a.h"', "-I include")
    assert program.executable.kernels["k"].file == "include/a.h"
    assert program.source_line("include/a.h", 1) == KERNEL


def test_a_folder_is_listed_only_for_a_name_that_macros_make(tmp_path, monkeypatch):
    monkeypatch.setattr("aiocl._compiler.reach.MAX_FILES", 2)
    for name in "abc":
        (tmp_path / f"{name}.h").touch()
    options = f"""-I {tmp_path} '-DNAME="a.h"'"""
    compiled('#include "a.h"', options)
    assert "at most 2 files" in failure(compiled, "#include NAME", options)
    (tmp_path / "c.h").unlink()
    compiled("#if !__has_include(NAME)\n#error\n#endif", options)
