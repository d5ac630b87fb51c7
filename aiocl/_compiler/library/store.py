"""Reads the store of compiled built-ins, an SQLite file that `build` writes."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from aiocl._forks import forks_held_back

PRELUDE = Path(__file__).with_name("prelude.h")
CHECKED = "checked/"
"""Comes before the symbol of a built-in's form for checked kernels, if it has one."""
_MATH_UNITS = ("math", "common", "geometric")
_STORE = Path(__file__).with_name("builtins.db")


@contextmanager
def _open_store() -> Iterator[sqlite3.Connection]:
    if not _STORE.exists():
        raise FileNotFoundError(f"{_STORE} is missing: build or reinstall the aiocl package")
    address = f"{_STORE.absolute().as_uri()}?immutable=1"
    # SQLite has locks for the whole process, and holds them without the GIL.
    with forks_held_back(), closing(sqlite3.connect(address, uri=True)) as store:
        yield store


def resolve(symbols: Iterable[str], checked: bool = False) -> dict[str, str]:
    """Return LLVM IR, by symbol, for the built-ins among `symbols` and for all that they use.

    Each text is a `define linkonce_odr ... alwaysinline`, or the `declare` of a primitive or an
    intrinsic. None refers to metadata, attribute groups or named types, so it can join any module
    in place of that module's own declaration. A symbol that the library lacks is left out.
    """
    found: dict[str, str] = {}
    pending = [symbol for symbol in symbols if symbol.isascii()]  # SQLite refuses some others
    with _open_store() as store:
        while pending:
            symbol = pending.pop()
            if symbol in found:
                continue
            query = "SELECT ir, uses FROM functions WHERE symbol = ?"
            row = checked and store.execute(query, (CHECKED + symbol,)).fetchone()
            if row := row or store.execute(query, (symbol,)).fetchone():
                found[symbol] = row[0]
                pending += row[1].split()
    return found


def math_functions(symbols: Iterable[str]) -> list[str]:
    """Those of the built-ins `symbols` that compute with floats, and do not merely move them."""
    query = "SELECT unit FROM functions WHERE symbol = ?"
    with _open_store() as store:
        units = {symbol: store.execute(query, (symbol,)).fetchone()[0] for symbol in symbols}
    return [symbol for symbol, unit in units.items() if unit and unit.startswith(_MATH_UNITS)]
