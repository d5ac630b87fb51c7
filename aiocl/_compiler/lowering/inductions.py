"""Rewrites a varying counter with a uniform step as its start plus a uniform count.

In `for (i = get_global_id(0); i < n; i += stride)`, the varying part of an address such as `&x[i]`
is then the same in every turn, and is surveyed only once.
"""

from aiocl._compiler.lowering.graph import Function, Node


def split_inductions(function: Function) -> None:
    for block in function.blocks:
        loop = block.loop
        if loop.parent is None or block is not loop.header:
            continue
        for phi in block.phis.copy():
            inputs = dict(zip(phi.sources, phi.args, strict=True))
            start, following = inputs[loop.preheader], inputs[loop.latch]
            if not phi.varying or following.op not in ("add", "offset"):
                continue
            steps = [arg for arg in following.args if arg is not phi]
            if len(steps) != 1 or steps[0].varying:
                continue
            count = block.add_phi(phi.bits, [], [loop.preheader, loop.latch])
            advanced = loop.latch.add(
                Node("add", phi.bits, [count, steps[0]], None, following.line)
            )
            count.args = [function.constant(phi.bits, 0), advanced]
            block.phis.remove(phi)
            phi.op, phi.args = "add", [start, count]
            block.nodes.insert(0, phi)
