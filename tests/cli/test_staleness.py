import subprocess
import sys
import zlib

import pytest
from click.testing import CliRunner

from gradcli.cli.grad import grad
from gradcli.core.seals import is_sealed, sealed

MODULE = '''"""Words.

    More words."""
from b import y, x
import a

def f(p):
    q = (p + 1) * 2     # (1)  (3, 4)
    return q, f'{p!r:>{q}} # no comment'


'''


@pytest.fixture
def file(tmp_path):
    return tmp_path / "out.py"


def emit(source, file, *options):
    return CliRunner().invoke(grad, [source, "--emit", str(file), *options])


def test_check_writes_nothing_and_says_what_to_run(file):
    missing = emit("x**2", file, "--check")
    assert (missing.exit_code, file.exists()) == (1, False)
    assert f"gradcli grad 'x**2' --emit {file}\n" in missing.output
    emit("x**2", file)
    before = file.read_bytes()
    assert emit("x**2", file, "--check").exit_code == 0
    assert emit("x**4", file, "--check").exit_code == 1
    assert file.read_bytes() == before


def test_formatting_is_no_edit(file):
    source = "sum(tanh(W @ x)**2)"
    options = ["--shape", "W=2x3,x=3"]
    emit(source, file, *options)
    before = file.read_text()
    style = ["--line-length", "40", "--config", "format.quote-style='single'"]
    subprocess.run([sys.executable, "-m", "ruff", "format", "-n", *style, file], check=True)
    assert file.read_text() != before
    assert emit(source, file, *options, "--check").exit_code == 0
    assert emit("x**2", file).exit_code == 0


def test_a_released_seal_is_up_to_date(file):
    emit("x**2", file)
    body = file.read_text()[:-65]
    seal = f"gradcli replaces this file only while it is unedited: {zlib.crc32(body.encode()):08x}"
    file.write_text(f"{body}# {seal}\n")
    assert emit("x**2", file, "--check").exit_code == 0


def test_the_seal_is_the_same_in_every_version_and_for_sorted_imports():
    text = sealed(MODULE, ".py")
    assert text.endswith(": df74ff2c\n")
    reordered = "import a\nfrom b import x\nfrom b import y"
    assert is_sealed(text.replace("from b import y, x\nimport a", reordered), ".py")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("(p + 1)", "p + 1"),
        ("* 2", "* 2.0"),
        ("# (1)", "# mine (1)"),
        ("def f", "# mine\ndef f"),
        ("More", "Other"),
        ("import a", "import a, c"),
        ("    return", "return"),
        ("no comment", "no  comment"),
        ("def f", "def ("),
    ],
)
def test_real_edits_break_the_seal(old, new):
    assert not is_sealed(sealed(MODULE, ".py").replace(old, new), ".py")
