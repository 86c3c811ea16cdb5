"""Distinguishes the names that a Python script evaluates from those that occur only in postponed annotations."""

import ast
import warnings


def find_evaluated_names(content: bytes) -> set[tuple[str, int]]:
    """Return (name, line) for each name in the script `content` that some supported Python version evaluates."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(content)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return set()
    has_postponed_annotations = b"from __future__ import annotations" in content
    names = set()
    nodes: list[ast.AST] = [module]
    for node in nodes:
        if isinstance(node, ast.Name):
            names.add((node.id, node.lineno))
        annotations = (getattr(node, "annotation", None), getattr(node, "returns", None))
        nodes += [
            child for child in ast.iter_child_nodes(node) if not has_postponed_annotations or child not in annotations
        ]
    return names
