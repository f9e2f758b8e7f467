"""What the tests of draw, --explain and Markdown share."""

import os
from functools import cache
from random import Random

from click.testing import CliRunner

import gradcli
from gradcli.cli.main import main
from support import ROOT

SAMPLES = sorted(path.stem for path in (ROOT / "samples").glob("*.grad"))
# These are slow to check at full size, and have the same circuit at any.
_SMALLER = {"two_layer": {"1000": "5", "100": "4", "64": "3"}, "classifier": {"40": "4"}}
AWKWARD_NAMES = ["lambda", "θ", "变量", "__init__", "_a_", "x_1", "x̂", "bold", "node", "né" * 30]
AWKWARD = (
    '# </desc><script>alert(1)</script> ]]> --> & "q" \\N [red]x[/red] $x$ ``` \x1b[2J \x00\n'
    + " + ".join(f"sin({name})*{name}" for name in AWKWARD_NAMES)
)
_FORMS = ["{} + {}", "{} - {}", "{} * {}", "{} * {}", "max({}, {})", "tanh({})", "2 - {}"]
_FORMS += [
    "{} / (2 + sin({}))",
    "where({} > 0, {}, {})",
    "sigmoid({})",
    "sum(stack([{}, {}, {}, {}]))",
]


def run(*words, columns=80):
    plain = {"COLUMNS": str(columns), "FORCE_COLOR": None, "TTY_COMPATIBLE": None}
    return CliRunner().invoke(main, list(map(str, words)), env=plain, catch_exceptions=False)


def sample_path(name):
    return ROOT / "samples" / f"{name}.grad"


@cache
def sample(name, fuse=True):
    source = sample_path(name).read_text("utf-8")
    for size, smaller in _SMALLER.get(name, {}).items():
        source = source.replace(size, smaller)
    return gradcli.differentiate(source, fuse=fuse)


@cache
def tangle(seed):
    """A random program in which values are used again and again."""
    random = Random(seed)
    names = ["a", "weight", "θ", "a_rather_long_name_for_an_input"][: random.randint(1, 4)]
    lines = []
    for number in range(random.randint(2, 12)):
        operands = [names[-1], *random.choices(names, k=3)]
        form = random.choice(_FORMS)
        operands = random.sample(operands[: form.count("{}")], form.count("{}"))
        names.append(f"v{number}")
        lines.append(f"{names[-1]} = {form.format(*operands)}")
    return gradcli.differentiate("\n".join(lines), seed=seed)


def assert_snapshot(name, shown):
    """Set UPDATE_SNAPSHOTS=1 to write them anew."""
    snapshot = ROOT / "tests" / "snapshots" / name
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot.write_text(shown, "utf-8")
    assert shown == snapshot.read_text("utf-8")
