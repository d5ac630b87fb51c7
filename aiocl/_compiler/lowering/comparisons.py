"""The graph's comparisons. There is no "greater": that is "less" with its operands swapped."""

from collections.abc import Sequence

from aiocl._compiler.lowering.graph import Node

COMPARISONS = frozenset(
    {"eq", "ne", "ult", "ule", "slt", "sle", "feq", "fne", "flt", "fle", "funo"}
)
# `flt` and `fle` have no opposite among these, since a NaN makes them false both ways round.
_OPPOSITES = {
    one: other
    for pair in (("eq", "ne"), ("feq", "fne"), ("ult", "ule"), ("slt", "sle"))
    for one, other in (pair, pair[::-1])
}


def opposite(op: str, args: Sequence[Node]) -> tuple[str, list[Node]] | None:
    """The comparison, with its operands, that holds exactly when this one does not."""
    if op not in _OPPOSITES:
        return None
    is_ordering = op.endswith(("lt", "le"))  # not (a < b) is b <= a
    return _OPPOSITES[op], list(reversed(args) if is_ordering else args)
