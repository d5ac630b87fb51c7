"""A method that only raises is a sign that its class was given an interface that does not fit."""

import ast
from pathlib import Path

import aiocl


def only_raises(method):
    body = method.body[1:] if ast.get_docstring(method) else method.body
    return len(body) == 1 and isinstance(body[0], ast.Raise)


def test_no_method_only_raises():
    classes = [
        node
        for path in Path(aiocl.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.ClassDef)
    ]
    methods = {
        f"{kind.name}.{node.name}": node
        for kind in classes
        for node in kind.body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    }
    assert "Builder.start" in methods
    assert [name for name, method in methods.items() if only_raises(method)] == []
