"""The folder that tells an OpenCL loader about aiocl, and aiocl's library about its Python."""

import hashlib
import importlib.util
import os
import sys
import sysconfig
import tempfile
from pathlib import Path

from aiocl._model import Error

_PACKAGES = ("aiocl", "numpy", "trio", "ziglang")


def vendors_folder() -> Path:
    """A folder for `OCL_ICD_VENDORS` that names only this installation. It is made if missing."""
    library = _origin("aiocl._icd.libaiocl")
    search_path = dict.fromkeys(str(_origin(name).parents[1]) for name in _PACKAGES)
    # `read_installation` in _core/icd/python.c reads this format.
    settings = os.fsencode(f"{_libpython()}\0{sys.executable}\0{':'.join(search_path)}\0")
    name = hashlib.sha256(os.fsencode(library) + settings).hexdigest()[:16]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    try:
        return _fill(cache.absolute() / "aiocl" / "vendors" / name, library, settings)
    except OSError:  # Containers often have no writable home.
        return _fill(Path(tempfile.mkdtemp(prefix="aiocl-")), library, settings)


def loader_environment() -> dict[str, str]:
    """This process's environment, changed so that loaders offer aiocl and nothing else."""
    environment = dict(os.environ, OCL_ICD_VENDORS=f"{vendors_folder()}/")
    environment.pop("OCL_ICD_FILENAMES", None)
    return environment


def _fill(folder: Path, library: Path, settings: bytes) -> Path:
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
