"""How much of other people's code goes in unchanged: python tests/benchmarks/pasted.py [PART]

A case goes in if `gradcli grad` passes it with the real library's value, and with gradients that
match differences of the real function. A refusal lowers the count; a wrong number exits 1.
"""

import argparse
import json
import re
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from click.testing import CliRunner

sys.path.insert(0, str(Path(__file__).parents[1]))

from pasted_formulas import FORMULAS
from pasted_passes import PASSES
from support.differential.dialects import DIALECTS
from support.differential.writer import as_numbers

from gradcli.cli.main import main as gradcli

STEP, TOLERANCE = 1e-6, 1e-6


def drawn(inputs, generator, leaves, path=""):
    """The inputs with each shape drawn. `leaves` gains those arrays, by name."""
    if isinstance(inputs, tuple):
        inputs = np.asarray(0.7 * generator.standard_normal(inputs))
    if isinstance(inputs, np.ndarray):
        leaves[path[1:]] = np.array(inputs)
        return leaves[path[1:]]
    if isinstance(inputs, dict):
        return {k: drawn(v, generator, leaves, f"{path}.{k}") for k, v in inputs.items()}
    if isinstance(inputs, list):
        return [drawn(v, generator, leaves, f"{path}[{k}]") for k, v in enumerate(inputs)]
    return inputs


def held(value, dialect):
    """An input as the library's users would hold it."""
    if isinstance(value, dict):
        return {key: held(each, dialect) for key, each in value.items()}
    if isinstance(value, np.ndarray):
        return dialect.array(value)
    if isinstance(value, list) and re.search("array|{", repr(value)):
        return [held(each, dialect) for each in value]
    return dialect.array(np.array(value)) if isinstance(value, list) else value


def real_value(function, point, dialect):
    with dialect.running():
        result = function(**held(point, dialect))
    return as_numbers(result[0] if isinstance(result, tuple) else result)


def is_slope(gradient, leaf, measure, generator):
    direction, start = generator.standard_normal(leaf.shape), leaf.copy()
    sides = []
    for step in (STEP, -STEP):
        leaf[...] = start + step * direction
        sides.append(measure())
    leaf[...] = start
    slope = (sides[0] - sides[1]) / (2 * STEP)
    return np.isclose(np.sum(gradient * direction), slope, TOLERANCE, TOLERANCE)


def outcome(source, function, inputs, dialect, folder):
    generator, leaves = np.random.default_rng(0), {}
    point = drawn(inputs, generator, leaves)
    real = partial(real_value, function, point, dialect)
    expected = real()
    data = folder / "point.json"
    data.write_text(json.dumps(point, default=np.ndarray.tolist))
    options = ["--data", str(data), "--wrt", ",".join(leaves), "--format", "json"]
    result = CliRunner().invoke(gradcli, ["grad", *options, "--", source])
    if result.exit_code != 0:
        said = result.stderr.strip() or " ".join(result.stdout.split()) or repr(result.exception)
        return "refused", f"exit {result.exit_code}: {said[:400]}"
    report = json.loads(result.stdout)
    if np.shape(report["value"]) != expected.shape or not np.allclose(report["value"], expected):
        return "wrong", f"the value is {report['value']}, and really {expected}"
    upstream = np.array(report.get("dout", 1))
    for name, leaf in leaves.items():
        gradient = np.array(report["gradients"][name]["backprop"])
        if not is_slope(gradient, leaf, lambda: np.sum(real() * upstream), generator):
            return "wrong", f"the gradient of {name}"
    return "right", ""


def try_pass(name, folder):
    text, inputs = PASSES[name]
    path = folder / (re.sub(r"\W", "_", name) + ".py")
    path.write_text(text)
    entry, variables = re.findall(r"^def (\w+)", text, re.MULTILINE)[-1], {}
    exec(text, variables)
    dialect = DIALECTS[re.search("import (numpy|torch|jax)", text)[1]]
    return outcome(f"{path}:{entry}", variables[entry], inputs, dialect, folder)


def try_formula(name, folder):
    text, function, inputs = FORMULAS[name]
    inputs = {k: np.array(v) if isinstance(v, float) else v for k, v in inputs.items()}
    return outcome(text, function, inputs, DIALECTS["numpy"], folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", default="", help="only the names that match this")
    part = parser.parse_args().part
    totals = {"forward passes": Counter(), "formulas": Counter()}
    groups = zip(totals.values(), (PASSES, FORMULAS), (try_pass, try_formula), strict=True)
    with tempfile.TemporaryDirectory() as folder:
        for counts, cases, attempt in groups:
            for name in filter(re.compile(part).search, cases):
                kind, detail = attempt(name, Path(folder))
                counts[kind] += 1
                print(f"{kind:8}{name}  {detail}".rstrip(), flush=True)
    for group, counts in totals.items():
        print(f"{group}: {counts['right']} of {counts.total()} go in, {counts['wrong']} wrong")
    sys.exit(any(counts["wrong"] for counts in totals.values()))


if __name__ == "__main__":
    main()
