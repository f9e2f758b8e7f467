import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "gradcli"
# A part may import those that come before it.
ORDER = [
    *("core", "gates", "graph", "read", "transform", "emit", "adapters", "verify"),
    *("diagnose", "workflows", "views", "api", "__init__", "cli", "__main__"),
]
ONLY_IN = {"click": "cli", "rich": "views"}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize(
    "part",
    sorted(p.stem for p in PACKAGE.iterdir() if p.suffix == ".py" or (p / "__init__.py").exists()),
)
def test_imports_go_one_way(part):
    for path in [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]:
        for name in imported(path):
            library, other, *_ = [*name.split("."), "__init__"]
            assert ONLY_IN.get(library, part) == part, path
            assert library != "gradcli" or ORDER.index(other) <= ORDER.index(part), (path, name)
