"""Find the hand-written gradients of a module, by their names and by what they return."""

import ast
import inspect
import re
from collections.abc import Iterator
from types import ModuleType
from typing import Any, NamedTuple

from gradcli.adapters.conventions.models import is_model
from gradcli.adapters.conventions.passing import UPSTREAM_NAMES
from gradcli.adapters.conventions.reach import is_custom_op, is_jax_rule
from gradcli.adapters.function_text import local_names, nodes_of, returned_groups, syntax_of
from gradcli.adapters.notebooks import broken_definitions
from gradcli.adapters.targets import name_of

_PASS_WORDS = (("forward", "backward"), ("fwd", "bwd"), ("fprop", "bprop"))
_BACKWARD_NAMES = ("{}_backward", "backward_{}", "{}_bwd", "{}_vjp")
_GRADIENT_WORDS = ("grad", "gradient", "prime", "derivative", "deriv", "der", "jac", "jacobian")
_GRAD_NAMES = (
    *("d{}", "d_{}"),
    *(f"{{}}_{word}" for word in _GRADIENT_WORDS),
    *(f"{word}_{{}}" for word in _GRADIENT_WORDS),
)
_GRADIENT_METHOD = re.compile(r"back(ward|prop).*|gradient|grad|derivative|prime")
_GRADIENT = re.compile(r"d[A-Z_]\w*|d[a-z]\d*|g|(\w+_)?grad(ient)?s?(_\w+|[A-Z]\w*)?|jac")
_LOSS = re.compile(r"loss|cost|objective|grad|entropy|likelihood|nll|mse", re.IGNORECASE)
# Code that uses, estimates or tests gradients.
_UNRELATED = re.compile(
    r"(^|_)(train|fit|optimi[sz]e|descent|update|clip|zero|check|test|plot|main|accuracy"
    r"|num|numeric|numerical|approx|finite)(_|$)"
)
_LONE_GRADIENT = re.compile(r"backward|(^|_)(grad|gradient|derivative|prime)$")


class Discovery(NamedTuple):
    name: str
    inputs: frozenset[str] = frozenset()  # the names that --at and --shape can reach
    grad: str | None = None
    backward: str | None = None
    problem: str = ""  # why it cannot be run


def discoveries_in(module: ModuleType, where: str) -> list[Discovery]:
    """In the order of the file. What it imports from elsewhere is not its own."""
    own = {
        name: code
        for name, code in vars(module).items()
        if callable(code) and getattr(_as_written(code), "__module__", None) == module.__name__
    }
    first_names = {id(code): name for name, code in reversed(own.items())}
    own = {name: code for name, code in own.items() if first_names[id(code)] == name}
    functions = {name: code for name, code in own.items() if not inspect.isclass(code)}
    pairs = {name: pair for name in functions if (pair := _pair(name, functions))}
    partners = {pair.grad or pair.backward for pair in pairs.values()}
    parts = ("fwd", "bwd", "jvp", "_backward_fn")
    rules = [getattr(code, part, None) for code in functions.values() for part in parts]
    called = _names_used(own)
    found: list[Discovery] = []
    for name, code in own.items():
        if name.startswith("_") or any(code is rule for rule in rules):
            continue
        if inspect.isclass(code):
            found += _in_class(name, code)
        elif is_jax_rule(code) or is_custom_op(code):
            found.append(Discovery(name, _inputs(_as_written(code))))
        elif name in pairs:
            found.append(pairs[name])
        elif name in partners or _UNRELATED.search(name):
            continue
        elif _returns_gradients(name, code):
            found.append(Discovery(name, _inputs(code)))
        elif _LONE_GRADIENT.search(name) and name not in called and _is_written(code):
            option = "--backward" if "backward" in name else "--grad"
            problem = f"its function was not found; name it, as in {where}:NAME {option} {name}"
            found.append(Discovery(name, problem=problem))
    broken = broken_definitions(module)
    return found + [Discovery(name, problem=reason) for name, reason in broken.items()]


def _as_written(code: Any) -> Any:
    return code._init_fn if is_custom_op(code) else code


def _pair(name: str, functions: dict[str, Any]) -> Discovery | None:
    code = functions[name]
    backwards = [back.join(name.rsplit(word, 1)) for word, back in _PASS_WORDS if word in name]
    if not any(f"{name}_{word}" in functions for word, _ in _PASS_WORDS):
        backwards += [form.format(name) for form in _BACKWARD_NAMES]
    for other in backwards:
        if other not in functions:
            continue
        if _takes_inputs_again(functions[other], code):
            return Discovery(name, _inputs(code), grad=other)
        return Discovery(name, _inputs(code), backward=other)
    if _returns_gradients(name, code):
        return None
    grads = (form.format(name) for form in _GRAD_NAMES)
    grad = next((other for other in grads if other in functions), None)
    return Discovery(name, _inputs(code), grad=grad) if grad else None


def _takes_inputs_again(backward: Any, forward: Any) -> bool:
    """As `backward(dout, x)` does, beside a `forward(x)` that returns no cache."""
    others = _inputs(backward) - _inputs(forward)
    is_upstream = len(others) == 1 and others <= set(UPSTREAM_NAMES)
    return is_upstream and len(returned_groups(forward)) == 1 and "forward" not in name_of(forward)


def _in_class(name: str, kind: type) -> Iterator[Discovery]:
    methods = {
        method: code
        for method, code in inspect.getmembers(kind, inspect.isroutine)
        if hasattr(code, "__code__") and _is_written(code)
    }
    is_torch = any(base.__module__.startswith("torch.") for base in kind.__mro__)
    has_gradient = is_model(kind) and any(map(_GRADIENT_METHOD.fullmatch, methods))
    if has_gradient or (is_torch and "forward" in methods):
        own = [code for code in methods.values() if not code.__module__.startswith("torch.")]
        yield Discovery(name, _inputs(*own))
        return
    for method, code in methods.items():
        is_open = not method.startswith("_") and not _UNRELATED.search(method)
        if is_open and not is_torch and _returns_gradients(method, code):
            yield Discovery(f"{name}.{method}", _inputs(kind, code))


def _is_written(function: Any) -> bool:
    """A base class's method that only raises or passes is nothing to check."""
    definition = next(iter(syntax_of(function).body), None)
    if not isinstance(definition, ast.FunctionDef):
        return True
    return not all(
        isinstance(line, ast.Raise | ast.Pass)
        or (isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant))
        for line in definition.body
    )


def _returns_gradients(name: str, function: Any) -> bool:
    """Whether it ends as `return loss, dx` does."""
    groups = returned_groups(function)
    if len(groups) < 2 or "backward" in name:
        return False
    assigned, read = local_names(function)

    def is_gradient(variable: str) -> bool:
        is_of_local = variable.startswith("d") and variable[1:] in assigned | read
        return is_of_local or bool(_GRADIENT.fullmatch(variable))

    value, others = groups[0], [variable for group in groups[1:] for variable in group]
    if any(map(is_gradient, value)):
        return False
    return any(map(is_gradient, others)) or (others == [""] and bool(_LOSS.search(name)))


def _names_used(own: dict[str, Any]) -> set[str]:
    """A backward function that another calls is checked through that one."""
    functions = list(own.values())
    for kind in filter(inspect.isclass, own.values()):
        functions += [code for code in vars(kind).values() if inspect.isroutine(code)]
    nodes = (node for function in functions for node in nodes_of(function))
    return {node.id for node in nodes if isinstance(node, ast.Name)}


def _inputs(*functions: Any) -> frozenset[str]:
    plain = (each.__init__ if inspect.isclass(each) else each for each in functions)
    return frozenset(name for each in plain for name in inspect.signature(each).parameters)
