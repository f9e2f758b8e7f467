"""Writes docs/gates.md from the gates' records: python docs/make_gates.py"""

from pathlib import Path

from gradcli.gates import GATES, MACROS, SPELLINGS
from gradcli.gates.record import Use
from gradcli.read import libraries  # noqa: F401  (they add forms)
from gradcli.read.formulas.forms import FORMS
from gradcli.read.formulas.signatures import signature_of

INTRODUCTION = """\
# Gates

A gate is a function with a forward and a backward rule. `python docs/make_gates.py` writes this
page from the gates' records.

## Elementwise

These work on scalars, and on arrays with NumPy's broadcasting. In the rules, `out` is the gate's
value and `d` is the gradient that arrives at it. The operators `+ - * / **` are the first rows.
"""
FUSING = """
## Fusing

These patterns become one gate, which is short and cannot overflow. `--no-fuse` turns that off.

| typed | gate |
|---|---|
| `1/(1 + exp(-z))`, `exp(z)/(1 + exp(z))` | `sigmoid` |
| `log(1 + exp(z))`, `log1p(exp(z))` | `softplus` |
| `log(sigmoid(z))`, `log(1 - sigmoid(z))` | `log_sigmoid` |
| `log(exp(a) + exp(b))`, `log(sum(exp(z)))` | `logaddexp`, `logsumexp` |
| `exp(z)/sum(exp(z), axis, keepdims)`, shifted by the maximum or not | `softmax` |
| `log(softmax(z))`, `z - logsumexp(z)` | `log_softmax` |
| `log(det(X))` | `logdet` |
| `norm(x)**2`, `abs(x)**2` | `sum(x**2)`, `x**2`, whose Hessians are right at 0 |
| `y*log(a) + (1 - y)*log(1 - a)` of a sigmoid | a loss whose gradient is `a - y` |
| `sum(Y*log(P))` or `log(P[arange(n), y])` of a softmax | a loss whose gradient is `P - Y` |

`cross_entropy` takes scores, with classes on the last axis, and whole-number labels or targets of
the scores' shape. `binary_cross_entropy` takes probabilities. Both are means over the batch.
"""


def _names(spellings: list[str], signature: object) -> str:
    return ", ".join([f"`{spellings[0]}{signature}`", *(f"`{name}`" for name in spellings[1:])])


def _table(headings: str, rows: list[list[str]]) -> str:
    lines = [headings.split(","), *rows]
    lines.insert(1, ["---"] * len(lines[0]))
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def page() -> str:
    elementwise, listed = [], set()
    for gate in GATES.values():
        names, count = gate.spellings.split(), gate.signature.count(",") + 1
        if gate.elementwise and names and gate.result == "real":
            use = Use(((),) * count, {}, (None,) * count)
            rules = [gate.rules(use, at) or ["0"] for at in range(count)]
            needs = gate.domain.needs if gate.domain else ""
            backward = "; ".join(f"`{rule[0]}`".replace("|", "\\|") for rule in rules)
            elementwise.append([_names(names, signature_of(names[0])), backward, needs])
            listed.update(names)
    macros = [[_names(m.spellings.split(), f"({m.signature})"), f"`{m.text}`"] for m in MACROS]
    listed.update(name for macro in MACROS for name in macro.spellings.split())
    others: dict[object, list[str]] = {}
    for name, function in (SPELLINGS | FORMS).items():
        if name not in listed:
            others.setdefault(function, []).append(name)
    calls = sorted(f"- {_names(names, signature_of(names[0]))}\n" for names in others.values())
    return (
        f"{INTRODUCTION}\n{_table('function,gradient of each operand,needs', elementwise)}"
        f"\n## Shorthands\n\n{_table('function,means', macros)}"
        "\n## Arrays and the rest\n\nThese bare names follow NumPy. `@` is `matmul`."
        f"\n\n{''.join(calls)}{FUSING}"
    )


if __name__ == "__main__":
    Path(__file__).with_name("gates.md").write_text(page(), "utf-8")
