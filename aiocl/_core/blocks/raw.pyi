class Block:
    """Memory that holds zeros, and is freed with this object. The system gives pages on demand."""

    @property
    def address(self) -> int: ...
    def __init__(self, size: int) -> None: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...

def address_of(memory: object) -> int:
    """Where the first element lies, of an array or of anything else with the buffer protocol."""

def copy_bytes(target: int, source: int, size: int) -> None:
    """It lets other threads run meanwhile."""

def load_word(address: int) -> int:
    """A word is 64 bits: a pointer, a size or a handle."""

def load_words(address: int, count: int) -> tuple[int, ...]: ...
def store_word(address: int, word: int) -> None: ...
