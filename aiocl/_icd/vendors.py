"""The folder that tells an OpenCL loader about aiocl, and aiocl's library about its Python."""

import contextlib
import importlib.util
import os
import stat
import sys
import sysconfig
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from aiocl._model import Error, data_folder

_PACKAGES = ("aiocl", "numpy", "trio", "ziglang")


def vendors_folder() -> Path:
    """A folder for `OCL_ICD_VENDORS` that names only this installation, and outlasts the process.

    It is made if missing. It is not in the cache, since a copy of its `aiocl.icd` depends on it.
    """
    if folder := _in_data_folder():
        return folder
    try:
        return _fill(_private_temporary_folder())
    except OSError as error:
        raise Error(
            f"there is no place for aiocl.icd ({error}); set XDG_DATA_HOME to a writable folder"
        ) from None


@contextlib.contextmanager
def vendors_folder_for_a_run() -> Iterator[Path]:
    """Like `vendors_folder`, but a folder that has to be temporary is removed after the block."""
    if folder := _in_data_folder():
        yield folder
    else:
        with tempfile.TemporaryDirectory(prefix="aiocl-") as parent:
            yield _fill(Path(parent))


def loader_environment(vendors: Path | None = None) -> dict[str, str]:
    """This process's environment, changed so that loaders offer aiocl and nothing else."""
    environment = dict(os.environ, OCL_ICD_VENDORS=f"{vendors or vendors_folder()}/")
    environment.pop("OCL_ICD_FILENAMES", None)
    return environment


def _in_data_folder() -> Path | None:
    """None if the user has no writable home, as is common in containers."""
    try:
        return _fill(data / "vendors") if (data := data_folder()) else None
    except OSError:
        return None


def _private_temporary_folder() -> Path:
    """One folder for each user, so that they do not pile up."""
    folder = Path(tempfile.gettempdir(), f"aiocl-{os.geteuid()}")
    folder.mkdir(0o700, exist_ok=True)
    # Anybody can guess its name, and programs load the library that it names.
    info = folder.lstat()
    if not stat.S_ISDIR(info.st_mode) or info.st_uid != os.geteuid() or info.st_mode & 0o022:
        raise PermissionError(f"other users can change {folder}")
    return folder


def _fill(parent: Path) -> Path:
    """Make this installation's folder inside `parent`."""
    library = _origin("aiocl._icd.libaiocl")
    search_path = dict.fromkeys(str(_origin(name).parents[1]) for name in _PACKAGES)
    # `read_installation` in _core/icd/python.c reads this format.
    settings = os.fsencode(f"{_libpython()}\0{sys.executable}\0{':'.join(search_path)}\0")
    identity = os.fsencode(library) + settings  # `hashlib` would slow every run down, by loading.
    folder = parent / f"{zlib.crc32(identity):08x}{zlib.adler32(identity):08x}"
    link = folder / "libaiocl.so"
    files = {"libaiocl.so.python": settings, "aiocl.icd": os.fsencode(link) + b"\n"}
    if link.is_symlink() and all((folder / name).exists() for name in files):
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    # Files are renamed into place, because other processes may be reading the folder already.
    with tempfile.TemporaryDirectory(dir=folder) as staging:
        Path(staging, link.name).symlink_to(library)
        for name, content in files.items():
            Path(staging, name).write_bytes(content)
        for name in (link.name, *files):
            Path(staging, name).replace(folder / name)
    return folder


def _origin(module: str) -> Path:
    spec = importlib.util.find_spec(module)
    if spec is None or spec.origin is None:
        raise Error(f"{module} is missing from this installation; install aiocl again")
    return Path(spec.origin).absolute()


def _libpython() -> str:
    """The path of this Python's shared library, or just its name for the system to look for."""
    name = f"libpython{sysconfig.get_config_var('LDVERSION')}.so.1.0"
    folders = (Path(sys.base_prefix, "lib"), Path(sysconfig.get_config_var("LIBDIR")))
    return next((str(folder / name) for folder in folders if (folder / name).exists()), name)
