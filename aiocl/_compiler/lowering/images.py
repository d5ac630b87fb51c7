"""Answers the built-ins' questions about an image, from the hidden argument that describes it.

An image's value is the address of its pixels, so its accesses are checked like a buffer's.
"""

from aiocl._compiler.lowering.graph import Function, Node


def read_image_fields(function: Function) -> None:
    """Replace each `image_field` node. By now, every image is a parameter or a choice of them."""
    if not function.descriptions:
        return
    entry, known = function.blocks[0], dict[tuple[Node, int], Node]()
    unfinished: list[tuple[Node, Node, int]] = []

    def field_of(image: Node, number: int) -> Node:
        if (image, number) in known:
            return known[image, number]
        if image.op == "address":
            field = Node("argument", 32, [], (function.descriptions[image.imm] + 4 * number, 4))
            field.block = entry
            entry.nodes.insert(0, field)
        elif image.op == "phi":
            field = image.block.add_phi(32, [], image.sources.copy())
            unfinished.append((field, image, number))
        elif image.op == "select":
            test, *choices = image.args
            choices = [field_of(choice, number) for choice in choices]
            field = Node("select", 32, [test, *choices], None, image.line)
            field.block = image.block
            image.block.nodes.insert(image.block.nodes.index(image), field)
        else:  # No path that gives this value goes on to use it.
            field = function.constant(32, 0)
        known[image, number] = field
        return field

    for node in [node for node in function.nodes() if node.op == "image_field"]:
        node.forward = field_of(node.args[0], node.imm)
    while unfinished:
        field, image, number = unfinished.pop()
        field.args = [field_of(choice, number) for choice in image.args]
    function.apply_replacements()
