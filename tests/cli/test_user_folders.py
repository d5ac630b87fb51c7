"""Where aiocl keeps its files, and what it does for a user who has no home folder."""

import os
import pwd
import shutil
import uuid
from pathlib import Path

import pytest

import aiocl
from aiocl._cli import main

SHOW_LIBRARY = ["run", "--", "sh", "-c", 'head -c 4 "$(cat "$OCL_ICD_VENDORS"aiocl.icd)"']


@pytest.fixture
def root(tmp_path, monkeypatch):
    """The current folder, which holds the temporary folder and a place for a home."""
    for name in ("AIOCL_CACHE_DIR", "XDG_CACHE_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name)
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "tmp"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(params=["unknown", "empty", "missing", "unwritable", "relative"])
def homeless(request, root, monkeypatch):
    if request.param == "unknown":
        monkeypatch.delenv("HOME")
        monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    elif request.param == "empty":
        monkeypatch.setenv("HOME", "")
    elif request.param == "unwritable":  # Permissions would not stop root, but these files do.
        (root / "home").mkdir()
        (root / "home/.cache").touch()
        (root / "home/.local").touch()
    elif request.param == "relative":
        for name in ("HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"):
            monkeypatch.setenv(name, ".")
    return root


def build_something_new():
    with aiocl.open_context(aiocl.Device()) as ctx:
        aiocl.block_on(ctx.build_program(f"kernel void k{uuid.uuid4().hex}() {{}}"))


def icd_dir(capfd):
    assert main(["icd-dir"]) == 0
    return Path(capfd.readouterr().out.strip())


def names_a_library(entry):
    return Path(entry.strip()).read_bytes().startswith(b"\x7fELF")


def test_with_no_home_all_works_and_nothing_is_left(homeless, capfd):
    before = set(homeless.rglob("*"))
    build_something_new()
    assert main(SHOW_LIBRARY) == 0
    assert capfd.readouterr() == ("\x7fELF", "")
    assert set(homeless.rglob("*")) == before


def test_with_no_home_icd_dir_keeps_to_one_folder(homeless, capfd):
    folder = icd_dir(capfd)
    assert names_a_library((folder / "aiocl.icd").read_text())
    assert icd_dir(capfd) == folder
    assert list((homeless / "tmp").iterdir()) == [folder.parent]


@pytest.mark.parametrize("fault", ["open to all", "a link"])
def test_icd_dir_refuses_a_temporary_folder_that_others_can_change(root, capfd, fault):
    folder = root / f"tmp/aiocl-{os.geteuid()}"
    if fault == "a link":
        folder.symlink_to(root)
    else:
        folder.mkdir()
        folder.chmod(0o777)
    assert main(["icd-dir"]) == 2
    assert "set XDG_DATA_HOME" in capfd.readouterr().err


def test_deleting_the_cache_leaves_the_driver_installed(root, capfd):
    (root / "home").mkdir()
    entry = (icd_dir(capfd) / "aiocl.icd").read_text()
    build_something_new()
    shutil.rmtree(root / "home/.cache/aiocl")
    assert names_a_library(entry)
    assert Path(entry).is_relative_to(root / "home/.local/share/aiocl")
