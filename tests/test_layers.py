"""Imports point one way."""

import ast

import pytest

from tests.problems import ROOT

# A module may import from its own layer and those before it.
LAYERS = [
    {"guards"},
    {"jit"},
    {"kernels"},
    {"solvers"},
    {"compiled", "api", "sequence"},
    {"inference"},
    {"precompile"},
    {"__init__"},
    {"sklearn", "plot"},
]
MODULES = sorted(path.relative_to(ROOT / "fastmom") for path in (ROOT / "fastmom").rglob("*.py"))


def depth(name):
    """A name that is no module is one that the package's `__init__` exports."""
    return next((k for k, layer in enumerate(LAYERS) if name in layer), LAYERS.index({"__init__"}))


@pytest.mark.parametrize("module", MODULES, ids=str)
def test_imports_point_one_way(module):
    own = module.parts[0].removesuffix(".py")
    assert any(own in layer for layer in LAYERS)
    for node in ast.walk(ast.parse((ROOT / "fastmom" / module).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "imports are absolute"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for name in (f"{prefix}{alias.name}.".split(".") for alias in node.names):
                assert name[0] != "fastmom" or depth(name[1]) <= depth(own), ".".join(name)
