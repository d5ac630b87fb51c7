"""Memory by its address, with no need for NumPy: blocks, copies, words, and where arrays lie."""

from aiocl._core.blocks.raw import Block, address_of, copy_bytes, load_word, load_words, store_word

__all__ = ["Block", "address_of", "copy_bytes", "load_word", "load_words", "store_word"]
