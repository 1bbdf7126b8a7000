"""The package's modules form layers."""

import ast
import graphlib
from pathlib import Path

import stoker

ROOT = Path(stoker.__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imported_by(path):
    """Imports count wherever they stand, also in a function or under `TYPE_CHECKING`."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            for alias in node.names:
                name = f"{node.module}.{alias.name}"
                yield name if name in MODULES or name == "stoker._core" else node.module


def test_no_modules_import_each_other_in_a_circle():
    graph = {name: set(imported_by(path)) for name, path in MODULES.items()}
    assert "stoker._loader" in graph["stoker"]
    graphlib.TopologicalSorter(graph).prepare()  # Its error names the circle.
