"""The shape of the package, as docs/architecture.md gives it."""

import ast
import subprocess
import sys
from collections import defaultdict

import pytest
from support import ROOT

PACKAGE = ROOT / "gradcli"
# A part may import those that come before it.
ORDER = [
    *("core", "gates", "graph", "read", "transform", "emit", "adapters", "verify"),
    *("diagnose", "workflows", "views", "api", "__init__", "cli", "__main__"),
]
READER_ORDER = ["operations", "formulas", "libraries", "python"]
ONLY_IN = {"click": "cli", "rich": "views"}


def files_of(part, folder=PACKAGE):
    return [*folder.glob(f"{part}.py"), *folder.glob(f"{part}/**/*.py")]


def syntax_of(path):
    return ast.walk(ast.parse(path.read_text("utf-8")))


def imported(path):
    for node in syntax_of(path):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_part_has_its_place():
    parts = {path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("*.py")}
    assert {part.removesuffix(".py") for part in parts} == set(ORDER)


@pytest.mark.parametrize("part", ORDER)
def test_imports_go_one_way(part):
    allowed = ORDER[: ORDER.index(part) + 1]
    for path in files_of(part):
        for name in imported(path):
            library, other, *_ = [*name.split("."), "__init__"]
            assert ONLY_IN.get(library, part) == part, path
            assert library != "gradcli" or other in allowed, (path, name)


@pytest.mark.parametrize("part", READER_ORDER)
def test_imports_go_one_way_in_the_reader(part):
    allowed = READER_ORDER[: READER_ORDER.index(part) + 1]
    for path in files_of(part, PACKAGE / "read"):
        for name in imported(path):
            if name.startswith("gradcli.read."):
                assert name.split(".")[2] in allowed, (path, name)


@pytest.mark.parametrize(("judge", "other"), [("exact", "measured"), ("measured", "exact")])
def test_neither_judge_imports_the_other(judge, other):
    names = [name for path in files_of(f"verify/{judge}") for name in imported(path)]
    assert names
    assert not [name for name in names if name.startswith(f"gradcli.verify.{other}")]


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for path in PACKAGE.rglob("*.py"):
        for node in syntax_of(path):
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(str(path.relative_to(PACKAGE)))
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_a_check_of_python_code_does_without_sympy():
    program = (
        "import sys, gradcli\n"
        "print(gradcli.check_gradient(lambda x: x * x, lambda x: x, 3.0))\n"
        "print('sympy' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-Xutf8", "-c", program], cwd=ROOT)
    assert b"fail" in printed
    assert printed.split()[-1] == b"False"
