"""Turns images and samplers into 64-bit integers, which is how the built-ins take them.

LLVM gives them types that no instruction can look into. As an integer, a sampler that is a constant
can be folded into the code of each read.
"""

import re

# No string in the text can hold this, since a string spells its quotes as numbers.
_HANDLE = re.compile(rb'target\("spirv\.(Image|Sampler)"[^)]*\)')


def with_plain_handles(text: bytes) -> bytes:
    return _HANDLE.sub(b"i64", text)
