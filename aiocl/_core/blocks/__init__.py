"""Memory by its address, with no need for NumPy: new blocks, copies, and where an array lies."""

from aiocl._core.blocks.raw import Block, address_of, copy_bytes

__all__ = ["Block", "address_of", "copy_bytes"]
