"""Plant one slip at a time in right backward passes, and count those traced to their line.

python tests/benchmarks/slips.py [--each N] [--seed N] [--skip SAMPLE] [--misses] [GROUP...]
"""

import argparse
import ast
import copy
import random
import re
import runpy
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from gradcli import differentiate
from gradcli.core.point import Point, parse_shape
from gradcli.workflows.check import check_job
from gradcli.workflows.jobs import Job

HERE = Path(__file__).parent
SAMPLES = HERE.parents[1] / "samples"
LAYER_SHAPES = {
    "two_layer_loss": {"X": (5, 4), "W1": (4, 6), "b1": (6,), "W2": (6, 3), "b2": (3,)},
    "columns_cost": {"X": (3, 5), "W1": (4, 3), "b1": (4, 1), "W2": (1, 4), "b2": (1, 1)},
    "batch_norm_forward": {"x": (5, 3), "gamma": (3,), "beta": (3,)},
    "recurrent_loss": {"xs": (4, 2), "Wx": (3, 2), "Wh": (3, 3), "b": (3,)},
    "GatedUnit": {"x": (3, 3), "w": (3, 3), "v": (3, 3)},
    "stack_forward": {"x": (3, 3), "w1": (3, 3), "b1": (3,), "w2": (3, 3), "b2": (3,)},
}
ENTRY_POINTS = {"function": "value_and_grad", "layer": "forward", "gate": "Gate"}
HELPERS = """\
pick = lambda scores, labels: scores[arange(len(labels)), labels]
one_hot = lambda labels, classes: labels[:, None] == arange(classes)
"""
SWAPS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}


@dataclass
class Original:
    """A right backward pass. `job.target` holds {} in place of the file."""

    name: str
    text: str
    suffix: str
    job: Job
    lines: list[int]


@dataclass
class Slip:
    original: Original
    kind: str
    line: int
    statement: str

    def check(self, folder):
        lines = self.original.text.split("\n")
        lines[self.line - 1] = re.match(r"\s*", lines[self.line - 1])[0] + self.statement
        file = Path(folder, "slip" + self.original.suffix)
        file.write_text("\n".join(lines), encoding="utf-8")
        job = self.original.job
        return check_job(replace(job, target=job.target.format(file)))


def misspellings(node, names):
    """(kind, replacement) for each way to get one part of an expression wrong."""
    if isinstance(node, ast.BinOp):
        if type(node.op) in SWAPS:
            yield "wrong operator", ast.BinOp(node.left, SWAPS[type(node.op)](), node.right)
        if not isinstance(node.op, ast.MatMult):
            yield "dropped operand", node.left
        if isinstance(node.op, ast.Mult | ast.Add):
            yield "dropped operand", node.right
    elif isinstance(node, ast.Attribute) and node.attr == "T":
        yield "dropped transpose", node.value
    elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "sum":
        is_method = ast.unparse(node.func) != "np.sum"
        yield "dropped sum", node.func.value if is_method else node.args[0]
        mean = ast.Attribute(node.func.value, "mean")
        yield "mean for sum", ast.Call(mean, node.args, node.keywords)
    elif isinstance(node, ast.keyword) and node.arg == "axis":
        other = ast.Constant(int(ast.unparse(node.value) == "0"))
        yield "wrong axis", ast.keyword("axis", other)
    elif isinstance(node, ast.Name) and node.id in names and len(names) > 1:
        yield "wrong variable", ast.Name(names[names.index(node.id) - 1])


def mutations(statement, names):
    value = statement.value
    changes = [
        ("sign", value, ast.UnaryOp(ast.USub(), value)),
        ("factor", value, ast.BinOp(ast.Constant(2), ast.Mult(), value)),
        *((kind, node, new) for node in ast.walk(value) for kind, new in misspellings(node, names)),
    ]
    for kind, old, new in changes:
        yield kind, ast.unparse(copy.deepcopy(statement, {id(old): new}))
    if isinstance(statement, ast.AugAssign) and isinstance(statement.op, ast.Add):
        yield "= for +=", f"{ast.unparse(statement.target)} = {ast.unparse(value)}"


def slips_in(original):
    lines, names, slips = original.text.split("\n"), [], {}
    for number in original.lines:
        try:
            (statement,) = ast.parse(lines[number - 1].strip()).body
        except (SyntaxError, ValueError):  # part of a longer statement, or a blank
            continue
        if not isinstance(statement, ast.Assign | ast.AugAssign):
            continue
        # A wrong variable is the one that the backward pass last brought up before it.
        read = (node.id for node in ast.walk(statement.value) if isinstance(node, ast.Name))
        names = list(
            dict.fromkeys([*names, *(name for name in read if name not in ("np", "math"))])
        )
        if not re.search(
            r"= (cache|self\.cache|as_arrays|len\(|\w+\.shape|\{|np\.zeros)", lines[number - 1]
        ):
            for kind, text in mutations(statement, names):
                slips.setdefault((number, text), Slip(original, kind, number, text))
    return list(slips.values())


def backward_lines(text, names):
    """The lines of the backward passes within the named functions and classes."""
    lines, found = text.split("\n"), []
    tops = [node for node in ast.parse(text).body if getattr(node, "name", "") in names]
    for node in (each for top in tops for each in ast.walk(top)):
        if isinstance(node, ast.FunctionDef):
            span = range(node.lineno + 1, node.end_lineno + 1)
            marks = (n for n in span if lines[n - 1].strip() == "# backward")
            start = node.lineno if "backward" in node.name else next(marks, span[-1])
            found += [n for n in span if n > start]
    return found


def python_original(label, text, name, point, helpers=()):
    lines = backward_lines(text, {name, name.replace("forward", "backward"), *helpers})
    return Original(label, text, ".py", Job("{}:" + name, point), lines)


def free_hand():
    text = (HERE / "slips_layers.py").read_text()
    for name, shapes in LAYER_SHAPES.items():
        helpers = ("affine_backward", "tanh_backward") if name == "stack_forward" else ()
        yield python_original(name, text, name, Point(shapes=shapes), helpers)


def listed_passes(module):
    """The passes of a module's PASSES. Each must pass as it stands, or its slips say nothing."""
    file = HERE / f"{module}.py"
    text = file.read_text()
    for name, (options, *helpers) in runpy.run_path(str(file))["PASSES"].items():
        flags = dict(re.findall(r"--(\w+) (\S+)", options))
        sizes = (each.split("=") for each in flags["shape"].split(","))
        wrt = tuple(flags["wrt"].split(",")) if "wrt" in flags else None
        point = Point(shapes={key: parse_shape(key, size) for key, size in sizes}, wrt=wrt)
        original = python_original(name, text, name, point, helpers)
        original.job = replace(original.job, loss=flags.get("loss"))
        report = check_job(replace(original.job, target=f"{file}:{name}"))
        if report.status == "pass":
            yield original
        else:
            print(f"  {name} is right, but its check gives {report.status}: {report.problem}")


def sample_layer():
    point = Point(shapes={"x": (4, 6), "gamma": (6,), "beta": (6,)})
    text = (SAMPLES / "layer_norm.py").read_text()
    yield python_original("layer_norm.py", text, "layer_norm_forward", point)


def samples(names):
    """Each sample, with one of the three styles by turns."""
    for number, file in enumerate(sorted(SAMPLES.glob("*.grad"))):
        if names is None or file.stem in names:
            style = list(ENTRY_POINTS)[number % 3]
            source = file.read_text(encoding="utf-8")
            yield file.stem, style, source


def point_of(report):
    values = {
        each.name: each.value if each.value.ndim else each.value.item() for each in report.inputs
    }
    return Point(values, wrt=tuple(report.checks))


def samples_in_python(names=None):
    for name, style, source in samples(names):
        report = differentiate(source, style=style)
        yield python_original(name, report.code, ENTRY_POINTS[style], point_of(report))


def samples_in_grad(names=None):
    """The generated statements as a .grad file, without guards, and with helpers respelt."""
    for name, _, source in samples(names):
        report = differentiate(source)
        body = HELPERS + report.listing.partition("# forward\n")[2].rpartition("return")[0]
        body = re.sub(r"unbroadcast\((.*), (\w+)\.shape\)", partial(spelt_sum, report), body)
        lines = [line.strip() for line in body.split("\n") if "expect_shape" not in line]
        start = lines.index("# backward")
        lines[start] = f"backward({report.stages[-1].name})"
        numbers = list(range(start + 2, len(lines) + 1))
        yield Original(name, "\n".join(lines), ".grad", Job("{}", point_of(report)), numbers)


def spelt_sum(report, match):
    shapes = {each.name: each.value.shape for each in [*report.inputs, *report.stages]}
    axes = tuple(axis for axis, size in enumerate(shapes[match[2]]) if size == 1)
    return f"({match[1]}).sum(axis={axes}, keepdims=True)"


GROUPS = {
    "grad": samples_in_grad,
    "python": samples_in_python,
    "layer": sample_layer,
    "free-hand": free_hand,
    "models": partial(listed_passes, "slips_models"),
    "held-out": partial(listed_passes, "slips_held_out"),
}


def measure(originals, each=None, seed=0):
    """Counts of the outcomes, and the slips that failed the check but were not traced."""
    counts, misses = Counter(), []
    with tempfile.TemporaryDirectory() as folder:
        for original in originals:
            slips = slips_in(original)
            for slip in random.Random(seed).sample(slips, min(each or len(slips), len(slips))):
                report = slip.check(folder)
                counts[report.status] += 1
                if report.status != "fail":
                    continue
                if report.wrong_line and report.wrong_line.line == slip.line:
                    counts["traced"] += 1
                else:
                    misses.append((slip, report))
    return counts, misses


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}")
    parser.add_argument("--each", type=int, help="the most slips for each backward pass")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--skip", action="append", default=[], help="a sample to leave out")
    parser.add_argument("--misses", action="store_true", help="list the slips not traced")
    options = parser.parse_args()
    print("| group | planted | cannot run | not failed | failed | traced to the line |")
    print("|---|---|---|---|---|---|")
    for group in options.groups or GROUPS:
        originals = (each for each in GROUPS[group]() if each.name not in options.skip)
        counts, misses = measure(originals, options.each, options.seed)
        failed, unfailed = counts["fail"], counts["pass"] + counts["undecided"]
        traced = f"{counts['traced']} ({counts['traced'] / failed:.1%})"
        cells = [group, failed + unfailed + counts["error"], counts["error"], unfailed, failed]
        print("|", " | ".join(map(str, [*cells, traced])), "|", flush=True)
        for slip, report in misses if options.misses else ():
            blamed = report.wrong_line and f"{report.wrong_line.line}: {report.wrong_line.text}"
            print(f"  {slip.original.name} {slip.line}: {slip.statement}  ->  {blamed}")


if __name__ == "__main__":
    main()
