"""The commands and the Python in the README and the docs run, and print what is shown."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from support import ROOT

from gradcli.cli.main import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXIT_CODES = {"fail": 1, "error": 2, "undecided": 3}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def outline(line):
    """Last digits differ between machines, and the layout with them."""
    return " ".join(re.sub(r"-?\d[\d.]*(e-?\d+)?|─+", "#", line).split())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    for code in blocks(page, "python"):
        if saved := re.match(r"# (\w+\.(?:grad|py))\n", code):
            if "import torch" in code:
                pytest.importorskip("torch")
            Path(saved[1]).write_text(code)
        elif re.search(r"^(import|from) gradcli", code, re.MULTILINE) and "scipy" not in code:
            exec(code, {})
    for block in blocks(page, "console"):
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, *shown = step.replace("\\\n", "").splitlines()
            assert command.startswith("gradcli ")
            result = CliRunner().invoke(main, shlex.split(command)[1:], catch_exceptions=False)
            verdicts = [EXIT_CODES.get(re.split("[: ]", line)[0], 0) for line in shown]
            assert result.exit_code == max(verdicts, default=0), command
            printed = set(map(outline, result.output.splitlines()))
            assert {outline(line) for line in shown if line.strip() != "..."} <= printed, command
    for code in blocks(page, "python"):
        if "runpy" in code:  # it uses a module that the page's commands have written
            exec(code, {})
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!http)([^)#]+)", prose):
        assert (page.parent / link).exists(), link


def test_the_table_of_gates_is_current():
    page = runpy.run_path(str(ROOT / "docs" / "make_gates.py"))["page"]
    assert page() == (ROOT / "docs" / "gates.md").read_text("utf-8")
